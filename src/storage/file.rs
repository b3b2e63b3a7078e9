//! The database file as a writer has it: its header, fsync, and the first I/O failure.
//!
//! After a failed write or fsync nobody knows what the disk holds, and a second fsync could report
//! success for pages that the system has dropped. So the first failure is final: nothing more is
//! written, which leaves the file as a crash at that moment would. Unless it was an fsync that
//! failed, the WAL can still be synced, as its writes were acknowledged.
//!
//! Finding that the file has been deleted, replaced or overwritten is such a failure too.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::env::disk::Disk;
use crate::error::{Error, ErrorKind, Result};
use crate::format::header::{FileStart, Header, SLOT_LEN, SLOT_OFFSETS, STORE_START};

pub(crate) struct WritableFile {
    pub disk: Arc<dyn Disk>,
    /// The first failure, with which all later writes fail.
    failure: OnceLock<Error>,
    /// Locked during an fsync, as the system reports a lost write to only one of several that run
    /// at once. It holds whether an fsync has failed.
    syncing: Mutex<bool>,
    /// The header as it is on the disk. Locked for the whole of an update.
    header: Mutex<Header>,
    /// The header's generation, which each commit to a shared file needs.
    generation: AtomicU64,
    /// The slot that the header was read from, which is overwritten last.
    trusted_slot: AtomicUsize,
}

/// The error for a failed call to a disk. One that the disk made itself is passed on as it is.
pub(crate) fn disk_failed(action: &str, source: io::Error) -> Error {
    source.downcast().unwrap_or_else(|source| Error::io(action, source))
}

/// The error for a failed read. A file that ends too soon, or has a page that fails its check, is
/// damaged.
pub(crate) fn read_failed(source: io::Error) -> Error {
    match source.kind() {
        io::ErrorKind::UnexpectedEof => Error::corrupt("it ends too soon"),
        io::ErrorKind::InvalidData => Error::corrupt(source),
        _ => disk_failed("read the file", source),
    }
}

pub(crate) fn lock_failed(source: io::Error) -> Error {
    Error::io("lock the file", source)
}

/// Reads both header slots, and tells what kind of file this is. It fails unless the disk has the
/// file's key, or neither has one.
pub(crate) fn read_header(disk: &dyn Disk) -> Result<FileStart> {
    let mut start = vec![0; disk.len().map_err(read_failed)?.min(STORE_START) as usize];
    disk.read(0, &mut start).map_err(read_failed)?;
    let found = Header::find(&start)?;
    if let FileStart::Header(header, _) = &found {
        header.authenticate(disk.cipher())?;
    }
    Ok(found)
}

impl WritableFile {
    fn new(disk: Arc<dyn Disk>, header: Header, trusted_slot: usize) -> Self {
        let generation = header.generation.into();
        let header = Mutex::new(header);
        let trusted_slot = trusted_slot.into();
        Self {
            disk,
            failure: OnceLock::new(),
            syncing: Mutex::new(false),
            header,
            generation,
            trusted_slot,
        }
    }

    /// Makes the header that was found durable, or else a first one, before anything relies on it.
    ///
    /// What was read may be in the system's cache alone. After a failed sync Linux even takes it
    /// for written, so it is written again, and not only synced.
    pub fn open(disk: Arc<dyn Disk>, found: FileStart) -> Result<Self> {
        let file = match found {
            FileStart::Header(header, slot) => Self::new(disk, header, slot),
            FileStart::Empty => Self::new(disk, Header::default(), 0),
        };
        if found == FileStart::Empty {
            // At this length, any part of the next write is recognised.
            file.set_len(SLOT_LEN as u64)?;
            file.sync()?;
        }
        file.rewrite_header().map(|()| file)
    }

    fn rewrite_header(&self) -> Result<()> {
        self.write(SLOT_OFFSETS[self.trusted_slot.load(Relaxed)], &self.header().encode())?;
        self.sync()
    }

    /// Goes on from a header that another writer of a shared file has made durable in both slots.
    pub fn adopt_header(&self, header: Header) {
        *self.header.lock() = header;
        self.generation.store(header.generation, Relaxed);
    }

    /// Goes on from the header that was `found` after another writer has failed, as [`Self::open`] would.
    pub fn take_over(&self, found: FileStart) -> Result<()> {
        if let FileStart::Header(header, slot) = found {
            self.adopt_header(header);
            self.trusted_slot.store(slot, Relaxed);
        }
        self.rewrite_header()
    }

    /// Fails with the first I/O failure, if there has been one.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Fails if anything has failed, or if the file has been deleted, replaced or overwritten. It
    /// takes a few system calls.
    pub fn check_not_replaced(&self) -> Result<()> {
        self.check()?;
        self.disk.replacement().map_or(Ok(()), |replacement| Err(self.fail(replacement.error())))
    }

    /// [`Self::check_not_replaced`], unless a commit has done so within the last few milliseconds.
    #[inline]
    pub fn check_not_replaced_if_due(&self) -> Result<()> {
        if self.disk.is_check_due() { self.check_not_replaced() } else { Ok(()) }
    }

    /// Refuses all further writes, and returns the error that they get.
    pub fn fail(&self, error: Error) -> Error {
        let noted = || match error.kind() {
            ErrorKind::Replaced => error,
            _ => error.noting("writes are refused until the database is reopened"),
        };
        self.failure.get_or_init(noted).clone()
    }

    #[inline]
    fn attempt(&self, action: &str, call: impl FnOnce() -> io::Result<()>) -> Result<()> {
        self.check()?;
        call().map_err(|source| self.fail(disk_failed(action, source)))
    }

    #[inline]
    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.attempt("write to the file", || self.disk.write(offset, data))
    }

    /// Writes a WAL record.
    #[inline]
    pub fn append(&self, offset: u64, record: &[u8]) -> Result<()> {
        self.attempt("write to the file", || self.disk.append(offset, record))
    }

    pub fn set_len(&self, len: u64) -> Result<()> {
        self.attempt("resize the file", || self.disk.set_len(len))
    }

    /// Makes all writes so far survive power loss. It fails after any earlier failure.
    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        self.check()?;
        self.sync_anyway()?;
        self.check()
    }

    /// Syncs even after a failed write, so that acknowledged commits become durable. It fails after
    /// a failed fsync.
    #[track_caller]
    pub fn sync_anyway(&self) -> Result<()> {
        let mut has_failed = self.syncing.lock();
        if *has_failed {
            // The first failure stands, if the thread that met it has recorded it yet.
            return Err(self.fail(Error::new(ErrorKind::Io, "an earlier sync did not finish")));
        }
        // A sync that panics has failed too.
        *has_failed = true;
        self.disk.sync().map_err(|source| self.fail(disk_failed("sync the file", source)))?;
        *has_failed = false;
        Ok(())
    }

    /// Makes the file's entry in its folder survive power loss.
    pub fn sync_name(&self) -> Result<()> {
        self.attempt("sync the file's folder", || self.disk.sync_name())
    }

    pub fn header(&self) -> Header {
        *self.header.lock()
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    /// Changes the header durably, one slot after the other. A crash meanwhile may leave either
    /// header, so both must describe the file correctly until this returns.
    pub fn update_header(&self, change: impl FnOnce(&mut Header)) -> Result<()> {
        self.check_not_replaced()?;
        let mut current = self.header.lock();
        let mut header = *current;
        change(&mut header);
        header.generation += 1;
        self.disk.cipher().map_or(Ok(()), |cipher| header.sign(cipher))?;
        let slot = header.encode();
        let trusted_slot = self.trusted_slot.load(Relaxed);
        self.write(SLOT_OFFSETS[1 - trusted_slot], &slot)?;
        self.sync()?;
        self.write(SLOT_OFFSETS[trusted_slot], &slot)?;
        self.sync()?;
        *current = header;
        self.generation.store(header.generation, Relaxed);
        Ok(())
    }
}
