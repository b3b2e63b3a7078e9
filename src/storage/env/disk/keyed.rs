//! A disk that carries the cipher of its file, so that whoever reads or writes the file has it.
//!
//! It encrypts nothing itself: the header, the WAL and the store each have their own form.

use std::io;
use std::sync::Arc;

use super::{Disk, LockMode, LockRange, Mapped, Replacement};
use crate::encryption::{Cipher, Key};

struct KeyedDisk {
    disk: Arc<dyn Disk>,
    /// Shared with the disks that are reopened from this one.
    cipher: Arc<Cipher>,
}

/// Makes `disk` that of a file which is encrypted with `key`, if there is one.
pub(crate) fn with_key(disk: Arc<dyn Disk>, key: Option<&Key>) -> Arc<dyn Disk> {
    match key {
        Some(key) => Arc::new(KeyedDisk { disk, cipher: Arc::new(Cipher::new(key)) }),
        None => disk,
    }
}

#[deny(clippy::missing_trait_methods, reason = "a default would hide the inner disk's method")]
impl Disk for KeyedDisk {
    fn cipher(&self) -> Option<&Cipher> {
        Some(&self.cipher)
    }

    fn reopen(&self) -> io::Result<Arc<dyn Disk>> {
        Ok(Arc::new(Self { disk: self.disk.reopen()?, cipher: self.cipher.clone() }))
    }

    fn len(&self) -> io::Result<u64> {
        self.disk.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.disk.read(offset, out)
    }

    fn read_checksummed(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.disk.read_checksummed(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.disk.write(offset, data)
    }

    fn append(&self, offset: u64, record: &[u8]) -> io::Result<()> {
        self.disk.append(offset, record)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.disk.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.sync()
    }

    fn sync_name(&self) -> io::Result<()> {
        self.disk.sync_name()
    }

    fn copy(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        self.disk.copy(offset, len)
    }

    fn map(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        self.disk.map(offset, len)
    }

    fn descriptor(&self) -> Option<&std::fs::File> {
        self.disk.descriptor()
    }

    fn replacement(&self) -> Option<Replacement> {
        self.disk.replacement()
    }

    fn is_check_due(&self) -> bool {
        self.disk.is_check_due()
    }

    fn has_whole_file_lock(&self) -> bool {
        self.disk.has_whole_file_lock()
    }

    fn may_have_unaware_writer(&self) -> bool {
        self.disk.may_have_unaware_writer()
    }

    fn try_lock(&self, range: LockRange, lock: LockMode) -> io::Result<bool> {
        self.disk.try_lock(range, lock)
    }

    fn lock(&self, range: LockRange, lock: LockMode) -> io::Result<()> {
        self.disk.lock(range, lock)
    }

    fn unlock(&self, range: LockRange) -> io::Result<()> {
        self.disk.unlock(range)
    }

    fn is_locked(&self, range: LockRange) -> io::Result<bool> {
        self.disk.is_locked(range)
    }

    fn unlock_all(&self) -> io::Result<()> {
        self.disk.unlock_all()
    }
}
