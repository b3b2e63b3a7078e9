//! The one trait through which all I/O passes, so that tests can supply a simulated disk.

mod file;
mod file_lock;
mod fingerprint;
mod keyed;
mod locks;
mod memory;
mod replacement;
mod watched;
mod whole;

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::encryption::Cipher;
use crate::error::{Error, ErrorKind, Result};
use crate::file_system::is_unsupported;
use file::FileDisk;
use file_lock::is_without_lock_service;
pub(crate) use keyed::with_key;
#[cfg(windows)]
pub(crate) use locks::LISTENER_LOCK;
pub(crate) use locks::{JOINED_LOCK, LockRange, TICKETS, TURN_LOCK, WRITER_LOCK};
pub(crate) use memory::MemoryDisk;
pub(crate) use replacement::Replacement;
pub(crate) use watched::WatchedDisk;
use whole::WholeFile;

/// Bytes of the file, either mapped or copied into memory.
pub(crate) type Mapped = Box<dyn AsRef<[u8]>>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LockMode {
    Shared,
    Exclusive,
}

/// How the handles of a file exclude each other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Locking {
    /// Byte-range locks, under which readers can work beside a writer.
    Ranges,
    /// Byte-range locks, and also the `flock` that the first release takes on Android.
    RangesAndFlock,
    /// One lock on the whole file, which a writer holds alone. The others fall back on it where the
    /// file system has no byte-range locks.
    #[cfg(all(test, unix))]
    WholeFile,
    /// No locks, for a temporary file that no other handle will open.
    Private,
}

impl Locking {
    /// Tests give Linux the locks of Android with `--cfg rungdb_android_locks`.
    pub const NATIVE: Self = match cfg!(any(target_os = "android", rungdb_android_locks)) {
        true => Self::RangesAndFlock,
        false => Self::Ranges,
    };

    /// Opens the file at `path`. A whole-file lock is taken now.
    pub fn open(self, path: &Path, write: bool, create: bool) -> Result<Arc<dyn Disk>> {
        let mut disk = FileDisk::named(path, write, create)?;
        Ok(match self {
            Self::Private => Arc::new(WholeFile::unlocked(disk)),
            Self::Ranges if has_range_locks(&disk) => Arc::new(disk),
            Self::RangesAndFlock if has_range_locks(&disk) => {
                disk.guard_with_flock(write).map_err(|error| error.in_file(path))?;
                Arc::new(disk)
            }
            _ => Arc::new(WholeFile::lock(disk, write).map_err(|error| error.in_file(path))?),
        })
    }

    /// Like [`Self::open`], for one of the writers of a shared file.
    pub fn open_shared(self, path: &Path, create: bool) -> Result<Arc<dyn Disk>> {
        let mut disk = FileDisk::named(path, true, create)?;
        if !matches!(self, Self::Ranges | Self::RangesAndFlock) || !has_range_locks(&disk) {
            let cause = "the file cannot be shared: its file system has no byte-range locks";
            return Err(Error::new(ErrorKind::Io, cause).in_file(path));
        } else if self == Self::RangesAndFlock {
            disk.share_flock().map_err(|error| error.in_file(path))?;
        }
        // Every call reads the file, and a sixth of such a read is the time of access. Only the file's
        // owner may turn that off.
        #[cfg(any(target_os = "android", target_os = "linux"))]
        let _ = rustix::fs::fcntl_setfl(disk.file(), rustix::fs::OFlags::NOATIME);
        Ok(Arc::new(disk))
    }
}

/// The error for an exclusive writer that cannot have [`WRITER_LOCK`].
pub(crate) fn already_open_for_writing(disk: &dyn Disk) -> Error {
    let cause = match disk.is_locked(JOINED_LOCK) {
        Ok(true) => "the database is open as shared, so every writer must open it as shared",
        _ => "the database is already open for writing, in this process or another",
    };
    Error::new(ErrorKind::Busy, cause)
}

/// The same for a shared writer.
pub(crate) fn not_open_as_shared() -> Error {
    let cause = "the database is already open for writing, by a handle that does not share it";
    Error::new(ErrorKind::Busy, cause)
}

/// Finds out by querying a lock, as SQLite does. A real failure is left for the first lock to report.
fn has_range_locks(disk: &FileDisk) -> bool {
    !disk
        .is_locked(WRITER_LOCK)
        .is_err_and(|error| is_unsupported(&error) || is_without_lock_service(&error))
}

/// Whether a handle has the file at `path` open for writing.
pub(crate) fn has_writer(path: &Path) -> Result<bool> {
    match Locking::NATIVE.open(path, false, false) {
        Err(error) if error.kind() == ErrorKind::Busy => Ok(true),
        disk => disk?.is_locked(WRITER_LOCK).map_err(|source| Error::io("lock the file", source)),
    }
}

/// An open file. The lock methods' defaults suit a disk that nobody else can open.
pub(crate) trait Disk: Send + Sync {
    fn len(&self) -> io::Result<u64>;

    /// Fills `out`, or fails.
    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()>;

    /// Like `read`, for a caller who verifies the bytes against a checksum that it already trusts.
    /// That makes it needless to check that the file has not been overwritten.
    fn read_checksummed(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.read(offset, out)
    }

    /// Writes all of `data`, or fails having written any part of it.
    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()>;

    /// Like `write`, for a WAL record or the part of one that wraps around.
    fn append(&self, offset: u64, record: &[u8]) -> io::Result<()> {
        self.write(offset, record)
    }

    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Makes all completed writes and resizes survive power loss. A simulated disk tells
    /// syncs apart by their caller.
    #[track_caller]
    fn sync(&self) -> io::Result<()>;

    /// Makes the file's entry in its folder survive power loss.
    #[track_caller]
    fn sync_name(&self) -> io::Result<()> {
        Ok(())
    }

    /// Reads `len` bytes into memory.
    fn copy(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        let mut bytes = vec![0; len];
        self.read(offset, &mut bytes)?;
        Ok(Box::new(bytes))
    }

    /// Like `copy`. The caller must be the file's one writer or have the turn, and leave these bytes alone meanwhile.
    fn map(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        self.copy(offset, len)
    }

    /// Opens the same file again for reading, with locks of its own.
    fn reopen(&self) -> io::Result<Arc<dyn Disk>>;

    /// The cipher, if the file was opened [with a key](with_key).
    fn cipher(&self) -> Option<&Cipher> {
        None
    }

    /// The operating system's file, if there is one.
    fn descriptor(&self) -> Option<&std::fs::File> {
        None
    }

    /// Checks whether the file has been deleted, replaced or overwritten since it was opened.
    fn replacement(&self) -> Option<Replacement> {
        None
    }

    /// Whether this commit is the one to call `replacement`. It makes no system call.
    fn is_check_due(&self) -> bool {
        false
    }

    /// Whether one lock covers the file. Then the range locks of a reopened file do nothing, and
    /// keep no writer off the pages that it reads.
    fn has_whole_file_lock(&self) -> bool {
        false
    }

    /// Whether a writer that ignores range locks could open the file, and reuse pages that a reader
    /// has pinned. A reader must then verify a page every time that it reads it.
    fn may_have_unaware_writer(&self) -> bool {
        false
    }

    fn try_lock(&self, _range: LockRange, _lock: LockMode) -> io::Result<bool> {
        Ok(true)
    }

    fn lock(&self, _range: LockRange, _lock: LockMode) -> io::Result<()> {
        Ok(())
    }

    fn unlock(&self, _range: LockRange) -> io::Result<()> {
        Ok(())
    }

    /// Whether another opener holds any lock in `range`.
    fn is_locked(&self, _range: LockRange) -> io::Result<bool> {
        Ok(false)
    }

    fn unlock_all(&self) -> io::Result<()> {
        Ok(())
    }
}
