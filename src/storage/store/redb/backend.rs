//! The store's part of the file, presented to redb as a file of its own.
//!
//! redb never sees a write fail, since it would then fail every read too. Writes that cannot go to
//! the disk are kept in an overlay in memory instead, and whoever commits asks the writable file
//! whether all is well. The same overlay lets redb repair a crashed store without changing a byte
//! of it.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::{Mutex, RwLock};
use redb::{BackendError, StorageBackend};

use crate::format::header::PAGE;
use crate::storage::env::disk::{Disk, LockMode, LockRange};
use crate::storage::store::pages::format::HEADER_LEN;
use crate::storage::store::pages::io::{PageReader, PageWriter, SIGNAL_LOCKS, TRANSACTION_LOCKS};
use crate::storage::store::pages::verify::PageVerifier;
use crate::storage::store::pin::SnapshotPin;

type BackendResult<T> = Result<T, BackendError>;

pub(super) enum BackendMode {
    /// This handle is the writer.
    Write(PageWriter),
    /// This handle reads beside a writer, which may grow the store.
    Follow,
    /// Writes go to the overlay alone, and no lock is taken.
    Overlay,
}

pub(super) struct RedbBackend {
    pages: PageReader,
    mode: BackendMode,
    overlay: Arc<RwLock<Overlay>>,
    verifier: Mutex<PageVerifier>,
    /// It takes over the lock of redb's read transaction, if there is one.
    pin: Option<Arc<SnapshotPin>>,
}

/// The length of a backend's store, which another writer of a shared file can change.
pub(super) struct StoreLen(Arc<RwLock<Overlay>>);

impl StoreLen {
    pub fn set(&self, len: u64) {
        let mut overlay = self.0.write();
        overlay.len = len;
        overlay.disk_len = len;
    }
}

/// What redb has written that is not on the disk.
struct Overlay {
    /// The length of the store as redb sees it.
    len: u64,
    /// How much of the store is on the disk. The rest reads as zeros, except for `pages`.
    disk_len: u64,
    /// Whole pages, by number.
    pages: BTreeMap<u64, Vec<u8>>,
}

impl RedbBackend {
    pub fn new(pages: PageReader, len: u64, mode: BackendMode) -> Self {
        Self::with_pin(pages, len, mode, None)
    }

    /// A backend for one snapshot, whose lock `pin` may release between calls.
    pub fn with_pin(
        pages: PageReader,
        len: u64,
        mode: BackendMode,
        pin: Option<Arc<SnapshotPin>>,
    ) -> Self {
        let len = if let BackendMode::Follow = mode { SIGNAL_LOCKS } else { len };
        let overlay = Arc::new(RwLock::new(Overlay { len, disk_len: len, pages: BTreeMap::new() }));
        let is_following = matches!(mode, BackendMode::Follow);
        let is_reader = !matches!(mode, BackendMode::Write(_));
        // An older version of an encrypted page, put back while the file is open, would decrypt.
        let verifies_rereads =
            pages.is_encrypted() || pin.is_some() || (is_reader && pages.may_have_unaware_writer());
        let verifier = Mutex::new(PageVerifier::new(is_following, verifies_rereads));
        Self { pages, mode, overlay, verifier, pin }
    }

    pub fn store_len(&self) -> StoreLen {
        StoreLen(self.overlay.clone())
    }

    /// The pin, if `range` is the lock of a read transaction, which it is to hold.
    fn pin_for(&self, (start, _): LockRange) -> Option<&SnapshotPin> {
        let is_transaction =
            matches!(start, Bound::Included(at) if TRANSACTION_LOCKS.contains(&at));
        self.pin.as_deref().filter(|_| is_transaction)
    }

    /// Whether `range` is the lock on the header, and there is a pin, which does without that.
    fn skips_lock(&self, range: LockRange) -> bool {
        self.pin.is_some() && range.contains(&0)
    }

    fn writer(&self) -> Option<&PageWriter> {
        if let BackendMode::Write(writer) = &self.mode { Some(writer) } else { None }
    }

    fn read_disk(&self, disk_len: u64, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let on_disk = disk_len.saturating_sub(offset).min(out.len() as u64) as usize;
        out[on_disk..].fill(0);
        if on_disk == 0 { Ok(()) } else { self.pages.read(offset, &mut out[..on_disk]) }
    }

    fn locking<T>(
        &self,
        range: LockRange,
        call: impl FnOnce(&dyn Disk, LockRange) -> io::Result<T>,
    ) -> BackendResult<T> {
        if let BackendMode::Overlay = self.mode {
            return Err(BackendError::Unsupported);
        }
        Ok(self.pages.with_lock_range(range, call)?)
    }
}

/// Where page number `page` and the `len` bytes at `offset` overlap: in the page, and in the bytes.
fn overlap(page: u64, offset: u64, len: usize) -> [std::ops::Range<usize>; 2] {
    let start = offset.max(page * PAGE);
    let end = (offset + len as u64).min((page + 1) * PAGE);
    [page * PAGE, offset].map(|base| (start - base) as usize..(end - base) as usize)
}

fn pages(offset: u64, len: usize) -> std::ops::Range<u64> {
    offset / PAGE..(offset + len as u64).div_ceil(PAGE)
}

impl Overlay {
    fn check_bounds(&self, offset: u64, len: usize) -> io::Result<()> {
        let fits = offset.checked_add(len as u64).is_some_and(|end| end <= self.len);
        if fits { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl StorageBackend for RedbBackend {
    fn len(&self) -> BackendResult<u64> {
        match self.mode {
            BackendMode::Follow => Ok(self.pages.readable_len()?),
            _ => Ok(self.overlay.read().len),
        }
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> BackendResult<()> {
        let overlay = self.overlay.read();
        overlay.check_bounds(offset, out.len())?;
        self.read_disk(overlay.disk_len, offset, out)?;
        for (&page, bytes) in overlay.pages.range(pages(offset, out.len())) {
            let [in_page, in_out] = overlap(page, offset, out.len());
            out[in_out].copy_from_slice(&bytes[in_page]);
        }
        Ok(self.verifier.lock().check_read(offset, out)?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> BackendResult<()> {
        self.overlay.read().check_bounds(offset, data.len())?;
        self.verifier.lock().note_write(offset, data);
        if self.writer().is_some_and(|writer| writer.write(offset, data)) {
            return Ok(());
        }
        let mut overlay = self.overlay.write();
        for page in pages(offset, data.len()) {
            let mut bytes = vec![0; PAGE as usize];
            let [in_page, in_data] = overlap(page, offset, data.len());
            match overlay.pages.get(&page) {
                Some(kept) => bytes.copy_from_slice(kept),
                // Nothing of it is needed. If it has never been written, it would not decrypt.
                None if in_page == (0..if page == 0 { HEADER_LEN } else { bytes.len() }) => {}
                None => self.read_disk(overlay.disk_len, page * PAGE, &mut bytes)?,
            }
            bytes[in_page].copy_from_slice(&data[in_data]);
            overlay.pages.insert(page, bytes);
        }
        Ok(())
    }

    /// redb asks that new space read as zeros, but here it may hold an old WAL. Zeroing it would
    /// write the whole store a second time as it grows.
    ///
    /// That is safe in the pinned version of redb, which never reads a byte that it has not written:
    /// - It starts a newly allocated page from zeros in memory, and writes all of it
    ///   (`PagedCachedFile::write` with `overwrite`).
    /// - It reads only its header and pages that a commit links to. Its allocator's state is in such
    ///   pages, and not at fixed places in the new space.
    /// - It tells a new store by a length of zero, which is what our header gives until the first
    ///   checkpoint.
    /// - After a crash it may follow a link to a page whose write was lost. The page's checksum
    ///   fails on an old WAL as it does on zeros, or on what a reused page held before.
    ///
    /// The test `redb_reads_no_byte_that_it_has_not_written` holds redb to this.
    fn set_len(&self, len: u64) -> BackendResult<()> {
        let resized = self.writer().is_some_and(|writer| writer.set_len(len));
        let mut overlay = self.overlay.write();
        overlay.disk_len = if resized { len } else { len.min(overlay.disk_len) };
        overlay.len = len;
        overlay.pages.split_off(&len.div_ceil(PAGE));
        Ok(())
    }

    fn sync_data(&self) -> BackendResult<()> {
        if let Some(writer) = self.writer() {
            writer.sync();
        }
        Ok(())
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        // redb then closes without a last commit, which could only go to the overlay.
        if self.writer().is_some_and(PageWriter::has_left_shared_file) {
            return Ok(false);
        }
        self.locking((start, end), |disk, range| disk.try_lock(range, LockMode::Exclusive))
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        if self.pin_for((start, end)).is_some() {
            return self.lock_shared_range(start, end).map(|()| true);
        }
        self.locking((start, end), |disk, range| disk.try_lock(range, LockMode::Shared))
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        self.locking((start, end), |disk, range| disk.lock(range, LockMode::Exclusive))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        if !self.skips_lock((start, end)) {
            self.locking((start, end), |disk, range| disk.lock(range, LockMode::Shared))?;
            self.pin_for((start, end)).inspect(|pin| pin.adopt((start, end)));
        }
        Ok(())
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        if self.pin_for((start, end)).inspect(|pin| pin.forget()).is_some()
            || self.skips_lock((start, end))
        {
            return Ok(());
        }
        self.locking((start, end), |disk, range| disk.unlock(range))
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        self.locking((start, end), |disk, range| disk.is_locked(range))
    }
}

impl fmt::Debug for RedbBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Backend")
    }
}
