//! The store as redb opens, reads and writes it.

mod backend;
mod errors;
mod journal;
mod snapshot;
#[cfg(test)]
mod tests;
mod update;

use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{Builder, CompactionMode, ConcurrencyMode, Database, ReadOnlyDatabase};

use super::pages::format::HEADER_LEN;
use super::pages::io::{PageReader, PageWriter, TRANSACTION_LOCKS};
use super::pin::SnapshotPin;
use super::source::RowSource;
use crate::error::{Error, ErrorKind, Result};
use crate::format::row::Meta;
use crate::storage::env::disk::{Disk, LockMode, LockRange};
use crate::storage::file::{lock_failed, read_failed};
use crate::storage::wal::Wal;
use backend::{BackendMode, RedbBackend, StoreLen};
use errors::{PanicGuard, catch_redb_panic, from_redb};
pub(crate) use journal::JournalMark;
use snapshot::StoreSnapshot;
pub(crate) use update::StoreUpdate;

/// The size of redb's page cache, which is enough for the branch pages of scans and checkpoints.
/// Single rows come through our own page lookup.
const REDB_CACHE_BYTES: usize = 2 << 20;

/// The bytes of the store that redb locks while it reads or writes its header.
const HEADER_LOCK: LockRange = (Included(0), Excluded(HEADER_LEN as u64));

/// For how long a reader's snapshot keeps writers from reusing its pages.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pinning {
    UntilDropped,
    /// Only while its [`SnapshotPin`] is held, as it is at first.
    DuringCalls,
}

impl Pinning {
    fn new_pin(self, pages: &PageReader) -> Option<Arc<SnapshotPin>> {
        (self == Self::DuringCalls).then(|| Arc::new(SnapshotPin::new(pages.clone())))
    }
}

fn builder(mode: ConcurrencyMode, verify: bool) -> Builder {
    let mut builder = Builder::new();
    builder
        .set_cache_size(REDB_CACHE_BYTES)
        .set_concurrency_mode(mode)
        .set_check_integrity_on_open(verify);
    builder
}

/// Reads a store of `len` bytes that nobody is writing, repairing it in memory if it needs that.
pub(crate) fn inspect(disk: Arc<dyn Disk>, len: u64, verify: bool) -> Result<Arc<dyn RowSource>> {
    open_in_overlay(PageReader::new(disk), len, verify, None)
}

/// Like [`inspect`], for a store that a writer may open at any time.
pub(crate) fn inspect_pinned(
    disk: Arc<dyn Disk>,
    len: u64,
    verify: bool,
    pinning: Pinning,
) -> Result<Arc<dyn RowSource>> {
    let header = pin(&disk)?;
    let pages = PageReader::new(disk);
    let pin = pinning.new_pin(&pages).inspect(|pin| {
        pin.adopt(TRANSACTION_LOCKS);
        pin.set_header(header);
    });
    open_in_overlay(pages, len, verify, pin)
}

fn open_in_overlay(
    pages: PageReader,
    len: u64,
    verify: bool,
    pin: Option<Arc<SnapshotPin>>,
) -> Result<Arc<dyn RowSource>> {
    let backend = RedbBackend::with_pin(pages.clone(), len, BackendMode::Overlay, pin.clone());
    let builder = builder(ConcurrencyMode::ExclusiveWriter, verify);
    let database = catch_redb_panic(|| builder.create_with_backend(backend).map_err(from_redb))?;
    let database = Arc::new(PanicGuard::new(database));
    Ok(Arc::new(StoreSnapshot::take(&**database, &pages, database.clone())?.with_pin(pin)))
}

/// Keeps any writer from reusing a page until `disk` is dropped, and returns the store's header as
/// of then, or zeros if it cannot be read.
///
/// In redb's locking protocol ("Lock bytes" in its design document) this is a reader of every
/// transaction. redb takes no such lock itself for a store that it repairs in memory.
pub(crate) fn pin(disk: &Arc<dyn Disk>) -> Result<[u8; HEADER_LEN]> {
    let pages = PageReader::new(disk.clone());
    let lock_shared = |disk: &dyn Disk, range| disk.lock(range, LockMode::Shared);
    pages.with_lock_range(HEADER_LOCK, lock_shared).map_err(lock_failed)?;
    let pinned = pages.with_lock_range(TRANSACTION_LOCKS, lock_shared);
    let mut header = [0; HEADER_LEN];
    if pages.read(0, &mut header).is_err() {
        header.fill(0);
    }
    let unlocked = pages.with_lock_range(HEADER_LOCK, |disk, range| disk.unlock(range));
    unlocked.and(pinned).map_err(lock_failed)?;
    Ok(header)
}

/// A store that another handle is writing.
pub(crate) struct ReadOnlyStore {
    database: Arc<ReadOnlyDatabase>,
    pages: PageReader,
    pin: Option<Arc<SnapshotPin>>,
}

impl ReadOnlyStore {
    /// Opens the store for reading. It fails as busy while the writer is still recovering, or if
    /// the writer has gone.
    pub fn open(disk: Arc<dyn Disk>, verify: bool, pinning: Pinning) -> Result<Self> {
        // Verifying takes so long that the header would change meanwhile, so that is done with its lock.
        if verify && pinning == Pinning::DuringCalls {
            Self::open(disk.clone(), true, Pinning::UntilDropped)?;
            return Self::open(disk, false, pinning);
        }
        let pages = PageReader::new(disk);
        let pin = pinning.new_pin(&pages);
        let backend = RedbBackend::with_pin(pages.clone(), 0, BackendMode::Follow, pin.clone());
        let builder = builder(ConcurrencyMode::SingleWriter, verify);
        let open =
            || catch_redb_panic(|| builder.open_read_only_with_backend(backend).map_err(from_redb));
        let database = if pin.is_some() { while_header_stands(&pages, open)?.0 } else { open()? };
        Ok(Self { database: Arc::new(database), pages, pin })
    }

    pub fn snapshot(self) -> Result<Arc<dyn RowSource>> {
        let take = || StoreSnapshot::take(&*self.database, &self.pages, self.database.clone());
        let Some(pin) = &self.pin else { return Ok(Arc::new(take()?)) };
        let (snapshot, header) = while_header_stands(&self.pages, take)?;
        pin.set_header(header);
        Ok(Arc::new(snapshot.with_pin(self.pin)))
    }
}

/// Runs `read` without the lock on the store's header, and returns the header too. It fails as busy if
/// that changes meanwhile, or is locked, as it is for the whole of a compaction.
fn while_header_stands<T>(
    pages: &PageReader,
    read: impl FnOnce() -> Result<T>,
) -> Result<(T, [u8; HEADER_LEN])> {
    let busy = || Error::new(ErrorKind::Busy, "another handle is changing or compacting the store");
    let read_header = || {
        let mut header = [0; HEADER_LEN];
        match pages
            .with_lock_range(HEADER_LOCK, |disk, it| disk.is_locked(it))
            .map_err(lock_failed)?
        {
            true => Err(busy()),
            false => pages.read(0, &mut header).map(|()| header).map_err(read_failed),
        }
    };
    let header = read_header()?;
    let outcome = read();
    if read_header()? == header { Ok((outcome?, header)) } else { Err(busy()) }
}

/// The store, open for writing.
pub(crate) struct WritableStore {
    database: Mutex<Option<PanicGuard<Database>>>,
    len: StoreLen,
    wal: Arc<Wal>,
}

impl WritableStore {
    /// Opens the store, or creates it if its length is zero.
    pub fn open(wal: Arc<Wal>) -> Result<Self> {
        let pages = PageReader::new(wal.file.disk.clone());
        let len = wal.file.header().store_len;
        let backend =
            RedbBackend::new(pages, len, BackendMode::Write(PageWriter::new(wal.clone())));
        let len = backend.store_len();
        let mode = if wal.is_shared {
            ConcurrencyMode::MultiWriter
        } else {
            ConcurrencyMode::SingleWriter
        };
        let builder = builder(mode, false);
        let database =
            catch_redb_panic(|| builder.create_with_backend(backend).map_err(from_redb))?;
        let store = Self { database: Mutex::new(Some(PanicGuard::new(database))), len, wal };
        store.wal.file.check().map(|()| store)
    }

    /// Goes on with the length that another writer has given the store. redb finds its commits by itself.
    pub fn adopt_len(&self, len: u64) {
        self.len.set(len);
    }

    fn with<T>(&self, call: impl FnOnce(&mut Database) -> Result<T>) -> Result<T> {
        let mut database = self.database.lock();
        catch_redb_panic(|| call(database.as_mut().ok_or_else(Error::closed)?))
    }

    pub fn snapshot(&self) -> Result<Arc<dyn RowSource>> {
        let pages = PageReader::new(self.wal.file.disk.clone());
        self.with(|database| Ok(Arc::new(StoreSnapshot::take(database, &pages, ())?) as _))
    }

    /// Begins a write transaction. No other may be open.
    pub fn begin(&self) -> Result<StoreUpdate> {
        self.wal.withdraw_end_marker()?;
        self.with(|database| Ok(StoreUpdate::new(database.begin_write().map_err(from_redb)?)))
    }

    /// Makes `update` the durable checkpoint that `meta` describes, and frees the WAL before it.
    /// `logged_since` goes into the header's field of that name.
    pub fn commit(&self, update: &StoreUpdate, meta: &Meta, logged_since: u64) -> Result<()> {
        update.commit(meta)?;
        self.record_in_header(meta, logged_since)
    }

    /// The second half of [`Self::commit`], for a checkpoint that is durable in the store.
    pub fn record_in_header(&self, meta: &Meta, logged_since: u64) -> Result<()> {
        // The WAL is overwritten only once the header rules out the previous checkpoint. So damage
        // that revives that one is caught, and readers in other processes can tell that it passed.
        self.wal.file.update_header(|header| {
            header.checkpoint = meta.checkpoint;
            header.position = meta.position;
            header.logged_since = logged_since;
        })?;
        self.wal.release(meta.position);
        Ok(())
    }

    /// Moves pages to the front of the store and shrinks it. It fails as busy while any snapshot
    /// exists, in this process or another.
    pub fn compact(&self) -> Result<()> {
        match self.with(|database| database.compact(CompactionMode::Maximum).map_err(from_redb)) {
            Err(error) if error.kind() == ErrorKind::Busy => Err(error),
            Err(error) => Err(self.wal.file.fail(error)),
            Ok(_) => self.wal.file.check(),
        }
    }

    pub fn close(&self) -> Result<()> {
        let Some(database) = self.database.lock().take() else { return Ok(()) };
        catch_redb_panic(|| database.into_inner().close().map_err(from_redb))?;
        self.wal.file.check()
    }
}
