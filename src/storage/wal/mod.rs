//! The write-ahead log (WAL): a ring of records after the store, one for each transaction.
//!
//! A *position* counts the bytes logged since the file was created, so positions only grow, and
//! `tail <= synced <= head <= tail + size`. Only the holder of the writer lock appends.

mod end_marker;
mod group_commit;
mod layout;
mod tail;

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::env::panics;
use super::file::WritableFile;
use crate::encryption::SEAL_LEN;
use crate::error::Result;
use crate::format::header::{Features, Header, Ring};
use crate::format::record::{self, END_MARKER_LEN, Stamp};
pub(crate) use end_marker::has_end_marker;
use group_commit::GroupCommit;
pub(crate) use tail::{WalTail, read_tail};

/// How a writer comes to its file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    Exclusive,
    /// As a shared writer, while the file has no other.
    FirstShared,
    /// As a shared writer beside others, whose epoch it shares.
    Joining,
}

pub(crate) struct Wal {
    pub file: WritableFile,
    /// From the header. It goes into the checksum of each record.
    salt: u32,
    /// How often the file has been opened for writing. Each record carries it.
    pub epoch: u32,
    /// Whether other handles write the file too. This one then changes it only during its turn.
    pub is_shared: bool,
    was_marker_withdrawn: AtomicBool,
    /// Where records go: the ring and, while the WAL is being moved, the one that replaces it.
    rings: Mutex<[Option<Ring>; 2]>,
    /// The size of the ring in bytes. Zero while the file has none.
    size: AtomicU64,
    /// The records before this position are in the store, so their space is free.
    tail: AtomicU64,
    /// The records before this position survive power loss.
    synced: AtomicU64,
    /// Where the next record goes.
    head: AtomicU64,
    group_commit: GroupCommit,
}

impl Wal {
    /// Starts a new epoch, with all of the WAL that recovery found made durable. One who joins must
    /// update the header before it appends.
    pub fn open(
        file: WritableFile,
        opening: Opening,
        tail: u64,
        synced: u64,
        head: u64,
    ) -> Result<Self> {
        let header = file.header();
        let wal = Self {
            file,
            salt: header.salt,
            epoch: header.epoch + u32::from(opening != Opening::Joining),
            is_shared: opening != Opening::Exclusive,
            was_marker_withdrawn: AtomicBool::new(false),
            rings: Mutex::new([header.ring, None]),
            size: header.ring.map_or(0, |ring| ring.size).into(),
            tail: tail.into(),
            synced: head.into(),
            head: head.into(),
            group_commit: GroupCommit::default(),
        };
        // Even if all writers were killed, a read-only handle may still trust their marker.
        if header.features.has(Features::SHARED) {
            wal.write_at_end(&[0; END_MARKER_LEN])?;
        }
        // Written again for the reason given at `WritableFile::open`. Updating the header syncs it.
        header.ring.map_or(Ok(()), |ring| wal.copy(synced..head, ring, ring))?;
        if opening != Opening::Joining {
            wal.file.update_header(|header| {
                header.epoch = wal.epoch;
                header.features = header.features.with(Features::SHARED, wal.is_shared);
            })?;
        }
        Ok(wal)
    }

    /// Passes the records that other writers have appended, up to `head`.
    #[inline]
    pub fn advance_to(&self, head: u64) {
        self.head.fetch_max(head, Release);
    }

    /// Goes on from a `header` that another writer has written.
    pub fn adopt(&self, header: &Header) {
        self.file.adopt_header(*header);
        *self.rings.lock() = [header.ring, None];
        self.size.store(header.ring.map_or(0, |ring| ring.size), Release);
        self.release(header.position);
    }

    #[inline]
    pub fn head(&self) -> u64 {
        self.head.load(Acquire)
    }

    pub fn synced(&self) -> u64 {
        self.synced.load(Acquire)
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.size.load(Acquire)
    }

    /// The bytes of records that no checkpoint holds yet.
    #[inline]
    pub fn used(&self) -> u64 {
        let tail = self.tail.load(Acquire);
        self.head() - tail
    }

    /// The bytes that can be appended. Only an append makes this smaller.
    #[inline]
    pub fn free(&self) -> u64 {
        self.size() - self.used()
    }

    /// The free space that appending a record needs, given its length including its header.
    #[inline]
    pub fn space_for(&self, len: usize) -> u64 {
        let seal_len = self.file.disk.cipher().map_or(0, |_| SEAL_LEN);
        record::padded(len + seal_len + if self.is_shared { END_MARKER_LEN } else { 0 })
    }

    /// Writes `record` to the file without syncing, so that it survives the death of this process.
    /// It must fit in [`Self::free`].
    pub fn append(&self, record: &mut Vec<u8>) -> Result<()> {
        let position = self.head();
        let stamp = Stamp { position, epoch: self.epoch, synced: self.synced.load(Acquire) };
        let record = match self.file.disk.cipher() {
            Some(cipher) => &mut record::seal_encrypted(record, self.salt, stamp, cipher)?,
            None => {
                record::seal(record, self.salt, stamp);
                record
            }
        };
        let end = position + record.len() as u64;
        if self.is_shared {
            record.extend_from_slice(&self.end_marker_at(end));
        }
        let rings = self.rings.lock();
        for &ring in rings.iter().flatten() {
            write_at(ring, position, record, |offset, part| self.file.append(offset, part))?;
        }
        self.head.store(end, Release);
        Ok(())
    }

    /// Returns once everything before `position` survives power loss.
    #[inline]
    pub fn sync_to(&self, position: u64) -> Result<()> {
        let is_done = || self.synced.load(Acquire) >= position;
        if is_done() {
            return Ok(());
        }
        self.group_commit.sync_together(is_done, || {
            let head = self.head();
            // Other threads wait for this one to finish, so it must not unwind.
            let synced = panics::catch("a sync", || self.file.sync_anyway());
            synced.map_err(|error| self.file.fail(error))?;
            self.synced.fetch_max(head, Release);
            Ok(())
        })
    }

    /// Frees the WAL before `position`, which a durable checkpoint now covers.
    pub fn release(&self, position: u64) {
        self.synced.fetch_max(position, Release);
        self.tail.store(position, Release);
    }
}

/// Has `write` put `bytes` at a WAL position: in two parts, if they wrap around the ring.
#[inline]
fn write_at(
    ring: Ring,
    position: u64,
    bytes: &[u8],
    write: impl Fn(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let at = position % ring.size;
    let (first, wrapped) = bytes.split_at(bytes.len().min((ring.size - at) as usize));
    write(ring.offset + at, first)?;
    if wrapped.is_empty() { Ok(()) } else { write(ring.offset, wrapped) }
}
