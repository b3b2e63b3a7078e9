//! An open database file that notices when it is deleted, replaced or overwritten, and that a forked
//! child cannot harm.
//!
//! | call | is checked against an overwrite |
//! |---|---|
//! | A read | Afterwards, so that it never returns another file's bytes, unless the caller has their checksum |
//! | A write or a resize | Beforehand, so that it does not damage another file's bytes |
//! | An append to the WAL | Not each time: a commit asks [`Disk::is_check_due`] |
//!
//! Errors travel inside an `io::Error`, and `file` takes them out again.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::fingerprint::Fingerprint;
use super::{Disk, LockMode, LockRange, Mapped, Replacement};
use crate::storage::env::fork::Process;

/// Commits share one check of the file, of a few microseconds, for this many milliseconds. Those
/// that follow an overwrite so closely still write their WAL records into the new bytes.
const CHECK_INTERVAL_MS: u64 = 10;

pub(crate) struct WatchedDisk {
    disk: Arc<dyn Disk>,
    /// The path that the app would open again: absolute, with its symbolic links unresolved.
    path: Arc<Path>,
    /// Shared with the disks that are reopened from this one.
    fingerprint: Arc<Fingerprint>,
    opener: Process,
    /// When a commit is next to check the file, by [`monotonic_millis`].
    next_check: AtomicU64,
}

impl WatchedDisk {
    /// Watches `disk`, which has just been opened at `path`.
    pub fn new(disk: Arc<dyn Disk>, path: &Path, is_only_writer: bool) -> Self {
        Self {
            disk,
            path: path.into(),
            fingerprint: Arc::new(Fingerprint::new(is_only_writer)),
            opener: Process::current(),
            next_check: AtomicU64::new(0),
        }
    }

    /// The file, unless this is a forked child.
    #[inline]
    fn disk_unless_forked(&self) -> io::Result<&dyn Disk> {
        self.opener.check().map_err(io::Error::other)?;
        Ok(&*self.disk)
    }

    fn path_replacement(&self) -> Option<Replacement> {
        Replacement::at(&self.path, self.disk.descriptor()?)
    }
}

#[inline]
fn require_match(is_match: bool) -> io::Result<()> {
    if is_match { Ok(()) } else { Err(io::Error::other(Replacement::Overwritten.error())) }
}

/// This clock is a few times quicker to read than the precise one, and never takes a system call.
#[cfg(any(target_os = "linux", target_os = "android"))]
#[allow(unsafe_code)]
fn monotonic_millis() -> u64 {
    // SAFETY: a `timespec` is plain integers, so zeros are valid, and it is valid for writing.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time);
        time
    };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn monotonic_millis() -> u64 {
    use std::sync::LazyLock;
    use std::time::Instant;
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_millis() as u64
}

impl Disk for WatchedDisk {
    fn len(&self) -> io::Result<u64> {
        self.disk.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let disk = self.disk_unless_forked()?;
        let outcome = disk.read(offset, out);
        require_match(self.fingerprint.matches_header(disk)?).and(outcome)
    }

    fn read_checksummed(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.disk_unless_forked()?.read(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        let disk = self.disk_unless_forked()?;
        require_match(self.fingerprint.matches_header(disk)?)?;
        self.fingerprint.write(disk, offset, data)
    }

    fn append(&self, offset: u64, record: &[u8]) -> io::Result<()> {
        let disk = self.disk_unless_forked()?;
        require_match(!self.fingerprint.has_mismatched())?;
        self.fingerprint.append(disk, offset, record)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        let disk = self.disk_unless_forked()?;
        require_match(self.fingerprint.matches(disk)?)?;
        self.fingerprint.set_len(disk, len)
    }

    fn sync(&self) -> io::Result<()> {
        self.disk_unless_forked()?.sync()
    }

    fn sync_name(&self) -> io::Result<()> {
        self.disk_unless_forked()?.sync_name()
    }

    /// It is the WAL that is copied, so the header alone cannot vouch for it.
    fn copy(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        let disk = self.disk_unless_forked()?;
        let copied = disk.copy(offset, len);
        require_match(self.fingerprint.matches(disk)?).and(copied)
    }

    /// Only opening maps: reading a map of a file that has been truncated kills the process.
    fn map(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        let disk = self.disk_unless_forked()?;
        if self.fingerprint.has_baseline() { self.copy(offset, len) } else { disk.map(offset, len) }
    }

    fn reopen(&self) -> io::Result<Arc<dyn Disk>> {
        if let Some(replacement) = self.path_replacement() {
            return Err(io::Error::new(io::ErrorKind::NotFound, replacement.describe()));
        }
        Ok(Arc::new(Self {
            disk: self.disk_unless_forked()?.reopen()?,
            path: self.path.clone(),
            fingerprint: self.fingerprint.clone(),
            opener: self.opener,
            next_check: AtomicU64::new(0),
        }))
    }

    fn replacement(&self) -> Option<Replacement> {
        // A file that cannot be read is not known to be overwritten, and the next read says why.
        match self.disk_unless_forked().and_then(|disk| self.fingerprint.matches(disk)) {
            Ok(false) => Some(Replacement::Overwritten),
            _ => self.path_replacement(),
        }
    }

    fn is_check_due(&self) -> bool {
        let now = monotonic_millis();
        let is_due = now >= self.next_check.load(Relaxed);
        if is_due {
            self.next_check.store(now + CHECK_INTERVAL_MS, Relaxed);
        }
        is_due || self.fingerprint.has_mismatched()
    }

    fn has_whole_file_lock(&self) -> bool {
        self.disk.has_whole_file_lock()
    }

    fn may_have_unaware_writer(&self) -> bool {
        self.disk.may_have_unaware_writer()
    }

    fn try_lock(&self, range: LockRange, lock: LockMode) -> io::Result<bool> {
        self.disk_unless_forked()?.try_lock(range, lock)
    }

    fn lock(&self, range: LockRange, lock: LockMode) -> io::Result<()> {
        self.disk_unless_forked()?.lock(range, lock)
    }

    fn unlock(&self, range: LockRange) -> io::Result<()> {
        self.disk_unless_forked()?.unlock(range)
    }

    fn is_locked(&self, range: LockRange) -> io::Result<bool> {
        self.disk.is_locked(range)
    }

    fn unlock_all(&self) -> io::Result<()> {
        self.disk_unless_forked()?.unlock_all()
    }
}

impl Drop for WatchedDisk {
    fn drop(&mut self) {
        if !self.opener.is_current() {
            // Dropping the file would release its locks, which are the parent's.
            std::mem::forget(self.disk.clone());
        }
    }
}
