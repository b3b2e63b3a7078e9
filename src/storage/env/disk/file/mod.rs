//! A real file. redb's `FileBackend` supplies positioned I/O on each platform.

mod flock_guard;
#[cfg_attr(any(target_os = "android", target_os = "linux"), path = "linux_locks.rs")]
#[cfg_attr(not(any(target_os = "android", target_os = "linux")), path = "redb_locks.rs")]
mod range_locks;
#[cfg(unix)]
mod uninherited;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};
use same_file::Handle;

use super::{Disk, LockMode, LockRange, Mapped};
use crate::error::{Error, Result};
use crate::file_system::{patiently, sync_file, sync_folder_of};

pub(super) struct FileDisk {
    /// For the descriptors of `backend` and `file`, and so declared before them.
    #[cfg(unix)]
    _uninherited: [uninherited::Uninherited; 2],
    backend: FileBackend,
    file: File,
    /// The absolute path, as the working directory may change.
    path: PathBuf,
    /// On Windows, a writer's second opening of the file, for syncs alone. Windows runs the calls on
    /// one handle and its duplicates one at a time, so reads and appends would wait for each sync.
    file_for_syncs: Option<File>,
    /// Whether [`Self::guard_with_flock`] has been called.
    is_guarded_by_flock: bool,
    /// Locked while a range lock is tried or queried. On Windows, redb does those under a lock byte
    /// of its own, for which two threads of one handle must not wait on each other.
    #[cfg(not(any(target_os = "android", target_os = "linux")))]
    lock_calls: parking_lot::Mutex<()>,
}

impl FileDisk {
    pub fn named(path: &Path, write: bool, create: bool) -> Result<Self> {
        Self::open(path, write, create)
            .map_err(|source| Error::io("open the file", source).in_file(path))
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    fn open(path: &Path, write: bool, create: bool) -> io::Result<Self> {
        // Checked first because opening a named pipe would block.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = patiently(|| File::options().read(true).write(write).create(create).open(path))?;
        // Some Windows volumes, such as RAM disks, cannot resolve a path that they can open.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let file_for_syncs = (cfg!(windows) && write).then(|| {
            let again = patiently(|| File::options().write(true).open(&path))?;
            require_same_file(&again, &file).map(|()| again)
        });
        let file_for_syncs = file_for_syncs.transpose()?;
        let duplicate = file.try_clone()?;
        Ok(Self {
            #[cfg(unix)]
            _uninherited: [&duplicate, &file].map(uninherited::Uninherited::new),
            backend: FileBackend::new(duplicate),
            file_for_syncs,
            file,
            path,
            is_guarded_by_flock: false,
            #[cfg(not(any(target_os = "android", target_os = "linux")))]
            lock_calls: Default::default(),
        })
    }
}

/// Fails unless opening the path of `first` a second time has led to the same file.
fn require_same_file(again: &File, first: &File) -> io::Result<()> {
    if Handle::from_file(again.try_clone()?)? != Handle::from_file(first.try_clone()?)? {
        return Err(io::Error::new(io::ErrorKind::NotFound, "another has taken its name"));
    }
    Ok(())
}

fn to_io(error: BackendError) -> io::Error {
    match error {
        BackendError::Io(error) => error,
        BackendError::Unsupported => io::ErrorKind::Unsupported.into(),
        other => io::Error::other(other.to_string()),
    }
}

impl Disk for FileDisk {
    fn descriptor(&self) -> Option<&File> {
        Some(&self.file)
    }

    fn len(&self) -> io::Result<u64> {
        self.backend.len().map_err(to_io)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        patiently(|| self.backend.read(offset, out).map_err(to_io))
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        patiently(|| self.backend.write(offset, data).map_err(to_io))
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        patiently(|| self.file.set_len(len))
    }

    fn sync(&self) -> io::Result<()> {
        sync_file(self.file_for_syncs.as_ref().unwrap_or(&self.file))
    }

    fn sync_name(&self) -> io::Result<()> {
        sync_folder_of(&self.path)
    }

    #[allow(unsafe_code)]
    fn map(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        // SAFETY: the caller holds the writer lock, which keeps every other rungdb from changing or
        // truncating the file, and does not change these bytes itself while the map lives.
        let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(len).map(&self.file) };
        match map {
            Ok(map) => Ok(Box::new(map)),
            // Not every file system can map a file. If the disk has failed, reading fails too.
            Err(_) => self.copy(offset, len),
        }
    }

    fn reopen(&self) -> io::Result<Arc<dyn Disk>> {
        let mut again = Self::open(&self.path, false, false)?;
        require_same_file(&again.file, &self.file)?;
        if self.is_guarded_by_flock {
            again.guard_with_flock(false).map_err(io::Error::other)?;
        }
        Ok(Arc::new(again))
    }

    fn may_have_unaware_writer(&self) -> bool {
        self.is_guarded_by_flock
    }

    fn try_lock(&self, range: LockRange, lock: LockMode) -> io::Result<bool> {
        range_locks::try_lock(self, range, lock)
    }

    fn lock(&self, range: LockRange, lock: LockMode) -> io::Result<()> {
        range_locks::lock(self, range, lock)
    }

    fn unlock(&self, range: LockRange) -> io::Result<()> {
        range_locks::unlock(self, range)
    }

    fn is_locked(&self, range: LockRange) -> io::Result<bool> {
        range_locks::is_locked(self, range)
    }

    fn unlock_all(&self) -> io::Result<()> {
        self.release_flock().and(range_locks::unlock_all(self))
    }
}

impl Drop for FileDisk {
    fn drop(&mut self) {
        // Closing the file is not enough: a child that is being spawned shares it.
        _ = self.unlock_all();
    }
}
