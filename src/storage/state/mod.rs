//! The current contents of the database: a snapshot of the store, and all that has changed since.
//!
//! A row is looked up in the row cache, the active memtable, the frozen memtable that a checkpoint
//! is writing, and the snapshot, in that order. Readers share a [`DbState`] and cannot change it.
//! So they leave [`ReaderRequests`] for the next holder of the write lock, who calls
//! [`DbState::maintain`].

mod apply;
mod checkpoint_batch;
mod expiring;
mod lock;
mod memtable;
mod range_cache;
mod row_cache;
mod scan;
mod scan_hints;
#[cfg(test)]
mod scan_tests;
mod sweep_state;
mod undo;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::Mutex;

use super::store::{LookupResult, PageLookup, RowSource};
use super::zset::{ResidentSets, SalvagedSet, SetLoad, SetRef, WantedSet};
use crate::error::Result;
use crate::format::chunk::Rewrite;
use crate::format::codec;
use crate::format::effect::MIN_PATCH_LEN;
use crate::format::row::{self, Counters, Id, KeyEntry};
use crate::types::Bytes;
pub(crate) use checkpoint_batch::{CheckpointBatch, FrozenChanges};
pub(crate) use lock::{Checkout, OwnedState, Patience, StateLock, StateReadGuard};
use memtable::Memtable;
pub(crate) use row_cache::CachedValue;
use row_cache::RowCache;
#[cfg(test)]
pub(crate) use scan::ROWS_SCANNED;
pub(crate) use scan::RowScan;
pub(crate) use sweep_state::SweepState;
use undo::UndoLog;

/// Requests of one kind beyond this many are dropped, which is safe as all are only hints.
const MAX_REQUESTS: usize = 256;

/// A short row that can be found again without a disk read is cached on one miss in this many. So
/// rows in steady use are soon cached, and the rest cost little.
const MISSES_TO_CACHE: u32 = 8;

/// What happens from each [memory pressure](DbState::memory_pressure) on.
pub(crate) mod pressure {
    pub const CHECKPOINT_STARTS: usize = 1;
    pub const WRITERS_WAIT: usize = 2;
    pub const TRANSACTION_SPILLS: usize = 3;
}

/// The memtable and page cache that a checkpoint has made needless, and that take a while to free.
pub(crate) type RetiredState = (Option<Arc<Memtable>>, Option<PageLookup>);

/// Sorted sets, caches and memtables that are no longer needed, and take a while to free.
pub(crate) type Garbage = Vec<Box<dyn Send + Sync>>;

pub(crate) struct DbState {
    /// The rows as of the last checkpoint.
    store: Arc<dyn RowSource>,
    /// The fast way to single rows of `store`, if it has one.
    page_lookup: Option<PageLookup>,
    /// The changes that the checkpoint under way is writing.
    frozen: Option<Arc<Memtable>>,
    /// The changes since the last checkpoint began.
    active: Memtable,
    cache: RowCache,
    pub sets: ResidentSets,
    pub counters: Counters,
    pub sweep: SweepState,
    /// The lineage id that a transaction on this state last drew.
    pub own_lineage: Option<Bytes>,
    undo: UndoLog,
    garbage: Garbage,
    requests: Mutex<ReaderRequests>,
    /// Counts the misses of the row cache, for [`MISSES_TO_CACHE`].
    misses: AtomicU32,
    needs_maintenance: AtomicBool,
    /// The memory budget in bytes.
    budget: usize,
}

#[derive(Default)]
struct ReaderRequests {
    /// Rows to cache. They are current, since every change to a row first moves these to the cache.
    rows: Vec<(Bytes, CachedValue)>,
    /// Keys that were found expired.
    expired: Vec<Bytes>,
}

impl DbState {
    pub fn new(store: Arc<dyn RowSource>, counters: Counters, budget: usize) -> Self {
        let mut state = Self {
            page_lookup: store.page_lookup(),
            store,
            frozen: None,
            active: Memtable::default(),
            cache: RowCache::new(0),
            sets: ResidentSets::new(budget),
            counters,
            sweep: SweepState::default(),
            own_lineage: None,
            undo: UndoLog::default(),
            garbage: Garbage::new(),
            requests: Mutex::default(),
            needs_maintenance: AtomicBool::new(false),
            misses: AtomicU32::new(0),
            budget,
        };
        state.share_budget();
        state
    }

    /// The same contents over the same store, for reading only. It reads nothing from the file.
    pub fn duplicate(&self) -> Self {
        Self {
            frozen: self.frozen.clone(),
            active: self.active.duplicate(),
            sets: self.sets.duplicate(),
            ..Self::new(self.store.clone(), self.counters, self.budget)
        }
    }

    pub fn store(&self) -> &Arc<dyn RowSource> {
        &self.store
    }

    /// Switches to another snapshot, which must give the same rows under the memtables. Returns the
    /// old page cache.
    pub fn set_store(&mut self, store: Arc<dyn RowSource>) -> Option<PageLookup> {
        let old = std::mem::replace(&mut self.page_lookup, store.page_lookup());
        self.store = store;
        self.share_budget();
        old
    }

    /// The memtables, newest first.
    fn memtables(&self) -> impl Iterator<Item = &Memtable> {
        std::iter::once(&self.active).chain(self.frozen.as_deref())
    }

    /// The value of any row but a key's, for which there is [`Self::entry`].
    #[inline]
    pub fn row(&self, row: &Bytes) -> Result<Option<Cow<'_, Bytes>>> {
        match self.cache.get(row[0], &row[1..]) {
            Some(CachedValue::Bytes(value)) => Ok(Some(Cow::Borrowed(value))),
            Some(_) => Ok(None),
            None => {
                let found = self.find(row)?;
                if self.is_worth_caching(&found) {
                    self.request_caching(row.clone(), found.value.clone().into());
                }
                Ok(found.value.map(Cow::Owned))
            }
        }
    }

    /// The entry of a key, expired or not.
    #[inline]
    pub fn entry(&self, key: &[u8]) -> Result<Option<Cow<'_, KeyEntry>>> {
        match self.cache.get(row::KEY, key) {
            Some(content) => Ok(content.as_key()),
            None => Ok(self.fetch_entry(key)?.map(Cow::Owned)),
        }
    }

    /// What the row cache has for a key.
    #[inline]
    pub fn cached_key(&self, key: &[u8]) -> Option<&CachedValue> {
        self.cache.get(row::KEY, key)
    }

    #[inline(never)]
    fn fetch_entry(&self, key: &[u8]) -> Result<Option<KeyEntry>> {
        let row = row::key(key);
        let found = self.find(&row)?;
        let entry = found.value.as_deref().map(codec::decode::<KeyEntry>).transpose()?;
        if self.is_worth_caching(&found) {
            self.request_caching(
                row,
                entry.as_ref().map_or(CachedValue::Absent, CachedValue::of_key),
            );
        }
        Ok(entry)
    }

    /// Whether to cache a row that was just looked up. A long row always is, since a change to a
    /// cached one is logged as a patch.
    fn is_worth_caching(&self, LookupResult { value, is_cached }: &LookupResult) -> bool {
        // Readers may lose each other's updates of this count, which does no harm.
        let misses = self.misses.load(Relaxed).wrapping_add(1);
        self.misses.store(misses, Relaxed);
        let is_long = value.as_ref().is_some_and(|value| value.len() >= MIN_PATCH_LEN);
        !is_cached || is_long || misses.is_multiple_of(MISSES_TO_CACHE)
    }

    fn request_caching(&self, row: Bytes, content: CachedValue) {
        let rows = &mut self.requests.lock().rows;
        if rows.len() < MAX_REQUESTS {
            rows.push((row, content));
        }
        self.needs_maintenance.store(true, Relaxed);
    }

    /// The value of a row, without using or filling the row cache.
    pub fn uncached(&self, row: &[u8]) -> Result<Option<Bytes>> {
        self.find(&row.into()).map(|found| found.value)
    }

    fn find(&self, row: &Bytes) -> Result<LookupResult> {
        if let Some(value) = self.memtables().find_map(|memtable| memtable.get(row)) {
            return Ok(LookupResult { value: value.cloned(), is_cached: true });
        }
        match self.page_lookup.as_ref().and_then(|page_lookup| page_lookup.find(row)) {
            Some(found) => Ok(found),
            None => Ok(LookupResult { value: self.store.get(row)?, is_cached: false }),
        }
    }

    pub fn rows(&self, range: Range<Bytes>, reverse: bool) -> RowScan<'_> {
        RowScan::new(self.memtables(), &*self.store, range, reverse)
    }

    /// The rows that have been written since the last checkpoint, with their values, in no order. A row
    /// may come twice, and may have been deleted since.
    pub fn written_rows(&self) -> impl Iterator<Item = (&Bytes, &Bytes)> {
        let changes = self.memtables().flat_map(Memtable::unsorted);
        changes.filter_map(|(row, value)| Some((row, value.as_ref()?)))
    }

    /// Whether the row has been deleted since the last checkpoint. It reads nothing from the store.
    pub fn has_deleted(&self, row: &Bytes) -> bool {
        self.memtables().find_map(|memtable| memtable.get(row)) == Some(None)
    }

    /// Swaps the active memtable for another, and empties the row cache.
    fn replace_memtable(&mut self, memtable: Memtable) -> Memtable {
        self.requests.get_mut().rows.clear();
        self.clear_row_cache();
        std::mem::replace(&mut self.active, memtable)
    }

    fn clear_row_cache(&mut self) {
        let empty = RowCache::new(self.cache.limit);
        self.garbage.push(Box::new(std::mem::replace(&mut self.cache, empty)));
    }

    /// Takes what the state no longer needs, for the caller to free once others can go on.
    #[inline]
    pub fn take_garbage(&mut self) -> Option<Garbage> {
        if self.sets.has_garbage() {
            self.garbage.push(Box::new(self.sets.take_garbage()));
        }
        (!self.garbage.is_empty()).then(|| std::mem::take(&mut self.garbage))
    }

    /// Moves the rows that readers have asked for into the row cache.
    #[inline]
    fn admit_rows(&mut self) {
        while let Some((row, value)) = self.requests.get_mut().rows.pop() {
            self.cache.insert(row, value);
        }
    }

    /// A sorted set, if it is in memory. It counts as a use, through `key` if that is known.
    #[inline]
    pub fn sorted_set(&self, id: Id, key: Option<&[u8]>) -> Option<SetRef<'_>> {
        self.sets.use_resident(id, key).or_else(|| {
            let set = self.sets.use_loaded(id, key);
            set.inspect(|_| self.needs_maintenance.store(true, Relaxed))
        })
    }

    /// A sorted set, loaded now if it is not in memory.
    #[cold]
    pub fn load_set(&self, id: Id, key: Option<&[u8]>) -> Result<SetRef<'_>> {
        loop {
            self.plan_load(WantedSet::new(id, key)).map(SetLoad::run).transpose()?;
            if let Some(set) = self.sorted_set(id, key) {
                return Ok(set);
            }
        }
    }

    /// How to load a set without holding any lock, unless it is resident.
    pub fn plan_load(&self, wanted: WantedSet) -> Option<SetLoad> {
        self.sets.plan_load(wanted, &self.store, self.cache.bytes() + self.page_bytes())
    }

    /// The number of members of a set, without loading it.
    pub fn set_len(&self, id: Id) -> Result<u64> {
        self.sets.len_of(id, &*self.store)
    }

    pub fn salvage_set(
        &self,
        id: Id,
        is_lost: &dyn Fn(&Range<Bytes>) -> bool,
    ) -> Result<SalvagedSet> {
        self.sets.salvage(id, &*self.store, is_lost)
    }

    /// Brings a set into memory, where it stays at least until the next [`Self::maintain`].
    pub fn make_resident(&mut self, wanted: WantedSet) -> Result<()> {
        *self.needs_maintenance.get_mut() = true;
        self.sets.make_resident(wanted, &self.store)
    }

    /// How to load a set without holding any lock, if it is to be preloaded.
    pub fn plan_preload(&self, wanted: WantedSet, preloaded_bytes: usize) -> Option<SetLoad> {
        let fits = self.sets.should_preload(wanted.id, &*self.store, preloaded_bytes);
        fits.then(|| self.plan_load(wanted))?
    }

    /// Asks the next sweep to delete a key that a read found expired.
    pub fn request_removal(&self, expired_key: &[u8]) {
        let expired = &mut self.requests.lock().expired;
        if expired.len() < MAX_REQUESTS && expired.last().is_none_or(|last| last != expired_key) {
            expired.push(expired_key.into());
        }
    }

    pub fn take_requested_removal(&mut self) -> Option<Bytes> {
        self.requests.get_mut().expired.pop()
    }

    /// Whether [`Self::maintain`] has work to do.
    #[inline]
    pub fn needs_maintenance(&self) -> bool {
        self.needs_maintenance.load(Relaxed)
    }

    /// Takes in the rows and sets that readers have fetched, and gets back within the memory
    /// budget.
    pub fn maintain(&mut self) {
        *self.needs_maintenance.get_mut() = false;
        self.sets.maintain();
        self.share_budget();
        self.admit_rows();
    }

    /// Divides what sorted sets leave of the budget: up to five eighths for the page cache, and the
    /// rest for the row cache.
    fn share_budget(&mut self) {
        // The last eighth is for redb, the buffers, and what the allocator wastes.
        let left = self.budget / 8 * 7 - self.sets.claimed_bytes();
        if let Some(page_lookup) = &mut self.page_lookup {
            page_lookup.limit = left / 8 * 5;
            if page_lookup.bytes() > page_lookup.limit {
                self.garbage.push(Box::new(page_lookup.take()));
            }
        }
        self.cache.limit = left - self.page_bytes();
    }

    pub fn page_bytes(&self) -> usize {
        self.page_lookup.as_ref().map_or(0, PageLookup::bytes)
    }

    /// Frees all that can be read from the store again.
    pub fn release(&mut self) {
        self.maintain();
        self.sets.evict_all();
        self.clear_row_cache();
        self.garbage.push(Box::new(self.page_lookup.as_mut().map(PageLookup::take)));
    }

    /// Roughly the bytes that resident sets, the caches and the memtables take.
    pub fn memory(&self) -> usize {
        self.sets.bytes()
            + self.cache.bytes()
            + self.page_bytes()
            + self.memtables().map(|memtable| memtable.bytes).sum::<usize>()
    }

    /// The bytes by which [`Self::memory`] is over the budget.
    pub fn memory_over_budget(&self) -> usize {
        self.memory().saturating_sub(self.budget)
    }

    /// How urgently memory needs a checkpoint, on the scale of [`pressure`].
    ///
    /// It is how many times over the active memtable has used up its quarter of the budget, or the
    /// like for dirty sets. The size of the WAL bounds neither, as a small record can leave a large
    /// row or set.
    #[inline]
    pub fn memory_pressure(&self) -> usize {
        let room = (self.budget / 4).max(2 << 20);
        let of_rows = if self.active.bytes < room { 0 } else { self.active.bytes / room };
        of_rows.max(self.sets.pressure())
    }

    /// Whether a checkpoint is under way, so that another cannot start.
    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }

    /// Freezes all changes for a checkpoint. They stay readable until [`Self::finish_checkpoint`].
    pub fn freeze(&mut self) -> FrozenChanges {
        assert!(!self.is_frozen(), "one batch at a time");
        let memtable = self.frozen.insert(Arc::new(self.active.take_changes())).clone();
        let pending_edits = self.sets.pending_edits.clone();
        let counters = self.counters;
        let batch =
            CheckpointBatch { memtable, pending_edits, chunks: Default::default(), counters };
        FrozenChanges { batch, sets: self.sets.freeze() }
    }

    /// Copies the changed chunks of sorted sets into the batch. This is the slow half of freezing,
    /// and needs only the read lock.
    pub fn copy_chunks(&self, FrozenChanges { mut batch, sets }: FrozenChanges) -> CheckpointBatch {
        let sizes = sets
            .iter()
            .map(|(id, changes)| Rewrite::estimated_len(self.sets.get(*id).columns(), changes));
        batch.chunks = Rewrite::with_capacity(sizes.sum());
        for (id, changes) in sets {
            batch.chunks.add(id, self.sets.get(id).columns(), &changes);
        }
        batch
    }

    /// Switches to `store`, which holds the frozen changes, and drops those from memory.
    pub fn finish_checkpoint(&mut self, store: Arc<dyn RowSource>) -> RetiredState {
        let retired = self.forget_frozen(store);
        self.maintain();
        retired
    }

    /// The same, without evicting any set.
    pub fn forget_frozen(&mut self, store: Arc<dyn RowSource>) -> RetiredState {
        let page_lookup = self.set_store(store);
        self.sets.finish_checkpoint();
        (self.frozen.take(), page_lookup)
    }
}
