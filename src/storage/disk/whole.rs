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
    /// One that was reopened shares the lock of the first, and keeps it if that one is dropped.
    disk: Arc<Locked>,
    is_first: bool,
}

struct Locked(FileDisk);

impl Locked {
    fn unlock(&self) -> io::Result<()> {
        Ok(flock(self.0.file(), FlockOperation::Unlock)?)
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        _ = self.unlock();
    }
}

impl WholeFile {
    pub fn lock(disk: FileDisk, write: bool) -> Result<Self> {
        let (operation, cause) = match write {
            true => (FlockOperation::NonBlockingLockExclusive, "the database is already open"),
            false => (FlockOperation::NonBlockingLockShared, "the database is open for writing"),
        };
        match flock(disk.file(), operation) {
            Ok(()) => Ok(Self { disk: Arc::new(Locked(disk)), is_first: true }),
            Err(rustix::io::Errno::WOULDBLOCK) => {
                Err(Error::new(ErrorKind::Busy, format!("{cause}, in this process or another")))
            }
            Err(source) => Err(Error::io("lock the file", source.into())),
        }
    }
}

impl Disk for WholeFile {
    fn len(&self) -> io::Result<u64> {
        self.disk.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.disk.0.read(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.disk.0.write(offset, data)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.disk.0.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.0.sync()
    }

    fn sync_name(&self) -> io::Result<()> {
        self.disk.0.sync_name()
    }

    fn map(&self, offset: u64, len: usize) -> io::Result<Mapped> {
        self.disk.0.map(offset, len)
    }

    fn reopen(&self) -> io::Result<Arc<dyn Disk>> {
        Ok(Arc::new(Self { disk: self.disk.clone(), is_first: false }))
    }

    fn is_blind(&self) -> bool {
        true
    }

    fn unlock_all(&self) -> io::Result<()> {
        if self.is_first { self.disk.unlock() } else { Ok(()) }
    }
}
