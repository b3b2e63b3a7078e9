//! A file under one `flock`, for Android, where redb has no byte-range locks.
//!
//! A writer has the file to itself, and readers share it with each other only. The locks on ranges
//! then have nobody to keep out, and do nothing.

use std::io;
use std::sync::Arc;

use rustix::fs::{FlockOperation, flock};

use super::{Disk, FileDisk, Mapped};
use crate::error::{Error, ErrorKind, Result};

pub(super) struct WholeFile {
    disk: Arc<FileDisk>,
    /// One that was reopened relies on the lock of the first.
    has_lock: bool,
}

impl WholeFile {
    pub fn lock(disk: FileDisk, write: bool) -> Result<Self> {
        let (operation, cause) = match write {
            true => (FlockOperation::NonBlockingLockExclusive, "the database is already open"),
            false => (FlockOperation::NonBlockingLockShared, "the database is open for writing"),
        };
        match flock(disk.file(), operation) {
            Ok(()) => Ok(Self { disk: Arc::new(disk), has_lock: true }),
            Err(rustix::io::Errno::WOULDBLOCK) => {
                Err(Error::new(ErrorKind::Busy, format!("{cause}, in this process or another")))
            }
            Err(source) => Err(Error::io("lock the file", source.into())),
        }
    }
}

impl Disk for WholeFile {
    fn len(&self) -> io::Result<u64> {
        self.disk.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.disk.read(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.disk.write(offset, data)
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

    fn map(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        self.disk.map(offset, len)
    }

    fn reopen(&self) -> io::Result<Arc<dyn Disk>> {
        Ok(Arc::new(Self { disk: self.disk.clone(), has_lock: false }))
    }

    fn is_blind(&self) -> bool {
        true
    }

    fn unlock_all(&self) -> io::Result<()> {
        if self.has_lock { Ok(flock(self.disk.file(), FlockOperation::Unlock)?) } else { Ok(()) }
    }
}

impl Drop for WholeFile {
    fn drop(&mut self) {
        _ = self.unlock_all();
    }
}
