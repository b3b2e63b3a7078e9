//! All I/O on the store's pages: by redb, the page lookup, the salvage reader and pinning.
//!
//! Only this and `encrypted` know where a page of the store lies in the database file, and in what
//! form. Its callers use redb's own offsets, from the start of the store.

use std::io;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use super::encrypted::{self, EncryptedWriter};
use crate::format::header::STORE_START;
use crate::storage::env::disk::{Disk, LockRange};
use crate::storage::wal::Wal;

/// redb's locks from this offset on are signals between processes, and cover no bytes.
pub(crate) const SIGNAL_LOCKS: u64 = 1 << 62;

/// The bytes that redb's readers lock, one for each transaction that is being read. redb's range goes
/// on to 2^63, but no store will see 2^61 transactions.
pub(crate) const TRANSACTION_LOCKS: LockRange =
    (Included(SIGNAL_LOCKS + 1024), Excluded(SIGNAL_LOCKS / 2 * 3));

/// Reads the store's part of the database file.
#[derive(Clone)]
pub(crate) struct PageReader {
    disk: Arc<dyn Disk>,
}

impl PageReader {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk }
    }

    /// Fills `out` from `offset` in the store, or fails.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.read_by(|at, out| self.disk.read(at, out), offset, out)
    }

    /// Like [`Self::read`], for a page that the caller will verify against its parent's checksum.
    pub fn read_checksummed(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.read_by(|at, out| self.disk.read_checksummed(at, out), offset, out)
    }

    fn read_by(
        &self,
        read_file: impl Fn(u64, &mut [u8]) -> io::Result<()>,
        offset: u64,
        out: &mut [u8],
    ) -> io::Result<()> {
        match self.disk.cipher() {
            Some(cipher) => encrypted::read(cipher, &read_file, offset, out),
            None => read_file(STORE_START + offset, out),
        }
    }

    /// How many bytes the file has from the start of the store on. That includes the WAL.
    pub fn readable_len(&self) -> io::Result<u64> {
        let len = self.disk.len()?;
        Ok(match self.disk.cipher() {
            Some(_) => encrypted::capacity(len),
            None => len.saturating_sub(STORE_START),
        })
    }

    pub fn is_encrypted(&self) -> bool {
        self.disk.cipher().is_some()
    }

    /// See [`Disk::may_have_unaware_writer`].
    pub fn may_have_unaware_writer(&self) -> bool {
        self.disk.may_have_unaware_writer()
    }

    /// Runs a locking `call` on the bytes of the file that stand for a range of the store. On
    /// Windows locks are mandatory, so redb's lock on its header must not land on ours.
    pub fn with_lock_range<T>(
        &self,
        (start, end): LockRange,
        call: impl FnOnce(&dyn Disk, LockRange) -> io::Result<T>,
    ) -> io::Result<T> {
        let in_file = |at: u64| if at < SIGNAL_LOCKS { at + STORE_START } else { at };
        call(&*self.disk, (start.map(in_file), end.map(in_file)))
    }
}

/// Writes the store's part of the database file. Each method tells whether it succeeded: the cause
/// of a failure stays in the writable file, which reports it to whoever commits.
pub(crate) struct PageWriter {
    /// It owns the file, and moves out of the way when the store grows.
    wal: Arc<Wal>,
    encrypted: EncryptedWriter,
}

impl PageWriter {
    pub fn new(wal: Arc<Wal>) -> Self {
        Self { wal, encrypted: EncryptedWriter::default() }
    }

    pub fn write(&self, offset: u64, data: &[u8]) -> bool {
        let file = &self.wal.file;
        let written = match file.disk.cipher() {
            Some(cipher) => self.encrypted.write(file, cipher, offset, data),
            None => file.write(STORE_START + offset, data),
        };
        written.map_err(|error| file.fail(error)).is_ok()
    }

    /// Whether the file is shared, and this handle will never have another turn.
    pub fn has_left_shared_file(&self) -> bool {
        self.wal.is_shared && self.wal.file.check().is_err()
    }

    pub fn set_len(&self, len: u64) -> bool {
        self.wal.resize_store(len).is_ok()
    }

    pub fn sync(&self) -> bool {
        self.encrypted.noting_sync(|| self.wal.file.sync()).is_ok()
    }
}
