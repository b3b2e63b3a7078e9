//! What a command reads: keys, rows and sorted sets, at one moment.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::config::Clock;
use super::scan_cursors::ScanCursors;
use super::state::{CachedValue, DbState, RowScan};
use super::zset::{LoadCounts, SalvagedSet, SetRef, WantedSet};
use crate::algo::sorted_set::{Indexes, SortedSet};
use crate::error::{Error, Result};
use crate::format::board::ranking_prefix;
use crate::format::codec;
use crate::format::row::{self, Counters, Id, KeyEntry, Value};
use crate::types::{Bytes, unix_millis};

/// What all views of a database share besides the data.
pub(crate) struct ViewContext {
    clock: Clock,
    cursors: Mutex<ScanCursors>,
}

impl ViewContext {
    pub fn new(clock: Clock) -> Self {
        Self { clock, cursors: Mutex::default() }
    }

    #[inline]
    pub fn scope(&self) -> ViewScope<'_> {
        ViewScope { context: self, now: OnceLock::new(), deferred: DeferredLoad::default() }
    }
}

/// What the views of one read or transaction share.
pub(crate) struct ViewScope<'a> {
    context: &'a ViewContext,
    /// The clock is read at most once, and only if a command needs the time.
    now: OnceLock<i64>,
    deferred: DeferredLoad,
}

/// For [`View::deferring_loads`]. Only one thread uses it; it is atomic so that views are `Sync`.
#[derive(Default)]
struct DeferredLoad {
    is_enabled: AtomicBool,
    /// The id of a set that was needed and is not in memory, plus one. Zero if there is none.
    missing: AtomicU64,
    /// Whether that set is to get a rank tree.
    needs_tree: AtomicBool,
}

/// How many sets one command loads outside the state lock. Each costs it another attempt.
pub(crate) const MAX_DEFERRED_LOADS: usize = 8;

impl ViewScope<'_> {
    /// A scope whose clock shows so early a time that no key has expired.
    pub(super) fn before_all_deadlines(&self) -> Self {
        Self { now: OnceLock::from(i64::MIN / 2), ..self.context.scope() }
    }
}

/// The data at one moment. It borrows the state, so the state lock is held while it lives.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) state: &'a DbState,
    pub(super) scope: &'a ViewScope<'a>,
}

impl<'a> View<'a> {
    /// The time of this read or transaction, in milliseconds since the Unix epoch.
    pub fn now(self) -> i64 {
        *self.scope.now.get_or_init(|| unix_millis((self.scope.context.clock)()))
    }

    /// The entry of a key that exists, and so has not expired.
    #[inline]
    pub fn entry(self, key: &[u8]) -> Result<Option<KeyEntry>> {
        Ok(self.peek_entry(key)?.map(Cow::into_owned))
    }

    /// Like [`Self::entry`], without copying an entry that is cached.
    #[inline]
    pub fn peek_entry(self, key: &[u8]) -> Result<Option<Cow<'a, KeyEntry>>> {
        Ok(self.state.entry(key)?.filter(|entry| self.is_live(key, entry)))
    }

    /// A fast path for GET: the value, if the row cache shows that `key` is a short string with no
    /// deadline.
    #[inline]
    pub fn plain_string(self, key: &[u8]) -> Option<&'a Bytes> {
        if let CachedValue::Bytes(value) = self.state.cached_key(key)? { Some(value) } else { None }
    }

    /// A fast path for HGET: the encoded fields, if the row cache shows that `key` is a packed hash
    /// with no deadline. A key that is cached as missing gives no fields.
    #[inline]
    pub fn plain_hash(self, key: &[u8]) -> Option<&'a [u8]> {
        match self.state.cached_key(key)? {
            CachedValue::Fields(fields) => Some(fields),
            CachedValue::Absent => Some(&[]),
            _ => None,
        }
    }

    /// A fast path for sorted sets: the id, if the row cache shows that `key` is one that has not
    /// expired, and `Some(None)` if it shows that the key is missing.
    #[inline]
    pub fn cached_set_id(self, key: &[u8]) -> Option<Option<Id>> {
        match self.state.cached_key(key)? {
            CachedValue::Absent => Some(None),
            CachedValue::Entry(entry) => match entry.value {
                Value::SortedSet(id) if !self.has_expired(entry) => Some(Some(id)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The sorted set at `key`, if the row cache shows it and it is resident. This does not count as
    /// a use.
    #[inline]
    pub fn resident_set(self, key: &[u8]) -> Option<&'a SortedSet> {
        self.state.sets.peek(self.cached_set_id(key)??)
    }

    /// The keys that exist in `rows`, a range of [`row::key`]s, with their entries.
    pub fn entries(
        self,
        rows: Range<Bytes>,
        reverse: bool,
    ) -> impl Iterator<Item = Result<(Bytes, KeyEntry)>> + 'a {
        self.scan_keys(rows, reverse)
            .filter_map(|pair| pair.map(|(key, entry)| entry.map(|entry| (key, entry))).transpose())
    }

    /// Like [`Self::entries`], for a caller that limits its work: each expired key that the scan
    /// has to step over comes too, with no entry.
    pub fn scan_keys(
        self,
        rows: Range<Bytes>,
        reverse: bool,
    ) -> impl Iterator<Item = Result<(Bytes, Option<KeyEntry>)>> + 'a {
        let decode = |_: &Bytes, value: &Bytes| {
            let entry: KeyEntry = codec::decode(value)?;
            let deadline = entry.effective_deadline();
            Ok((entry, deadline))
        };
        self.expiring_rows(rows, reverse, decode).map(move |pair| {
            let (row, entry) = pair?;
            if entry.is_none() {
                self.note_expired(&row[1..]);
            }
            Ok((row[1..].into(), entry))
        })
    }

    /// Scans keys or hash fields as of now. See [`DbState::expiring_rows`].
    pub fn expiring_rows<T>(
        self,
        range: Range<Bytes>,
        reverse: bool,
        decode: impl Fn(&Bytes, &Bytes) -> Result<(T, Option<i64>)>,
    ) -> impl Iterator<Item = Result<(Bytes, Option<T>)>> {
        self.state.expiring_rows(range, reverse, self.now(), decode)
    }

    /// The number of rows in a part of an index of deadlines. See [`DbState::count_deadline_rows`].
    pub fn count_deadline_rows(self, range: Range<Bytes>) -> Result<u64> {
        self.state.count_deadline_rows(range)
    }

    /// Expiry happens here: an expired key is hidden, and left for the sweep to delete.
    #[inline]
    fn is_live(self, key: &[u8], entry: &KeyEntry) -> bool {
        let expired = self.has_expired(entry);
        if expired {
            self.note_expired(key);
        }
        !expired
    }

    /// Asks the sweep to delete an expired key, unless it is one that the sweep holds back.
    fn note_expired(self, key: &[u8]) {
        if ranking_prefix(key).is_none() {
            self.state.request_removal(key);
        }
    }

    #[inline]
    pub(super) fn has_expired(self, entry: &KeyEntry) -> bool {
        entry.effective_deadline().is_some_and(|deadline| deadline < self.now())
    }

    /// The entry of a key that is still stored, whether or not it has expired.
    #[inline]
    pub fn stored_entry(self, key: &[u8]) -> Result<Option<KeyEntry>> {
        Ok(self.state.entry(key)?.map(Cow::into_owned))
    }

    /// The number of keys that exist. It has to count the expired keys that are not yet removed.
    pub fn key_count(self) -> Result<u64> {
        let expired = match self.state.sweep.first_row() {
            Some(first) => self.count_deadline_rows(first.clone()..row::expiry(self.now(), &[]))?,
            None => 0,
        };
        let count = self.state.counters.keys.checked_sub(expired);
        count.ok_or_else(|| Error::corrupt("the key count is wrong"))
    }

    /// When the sweep next has a key to delete, at the earliest.
    #[cfg(feature = "server")]
    pub fn earliest_deadline(self) -> Result<Option<i64>> {
        let deadline = |row: &Bytes| Ok(if row.len() > 1 { row::parse_expiry(row)?.0 } else { 0 });
        self.state.sweep.next.as_ref().map(deadline).transpose()
    }

    /// The value of one row, through the row cache. Keys are read with [`Self::entry`].
    #[inline]
    pub fn row(self, row: &Bytes) -> Result<Option<Cow<'a, Bytes>>> {
        self.state.row(row)
    }

    /// The rows in `range` and their values, in order. A scan does not use the row cache.
    pub fn rows(self, range: Range<Bytes>, reverse: bool) -> RowScan<'a> {
        self.state.rows(range, reverse)
    }

    /// The sorted set `id` at `key`, loaded now if it is not in memory.
    #[inline]
    pub fn sorted_set(self, key: &[u8], id: Id) -> Result<SetRef<'a>> {
        self.state.sorted_set(id, Some(key)).map_or_else(|| self.load_set(id, Some(key)), Ok)
    }

    /// The same for one pass over a set, as in a backup, which does not put its leaderboard in
    /// active use.
    pub fn sorted_set_once(self, id: Id) -> Result<SetRef<'a>> {
        self.state.sorted_set(id, None).map_or_else(|| self.load_set(id, None), Ok)
    }

    #[cold]
    fn load_set(self, id: Id, key: Option<&[u8]>) -> Result<SetRef<'a>> {
        let DeferredLoad { is_enabled, missing, needs_tree } = &self.scope.deferred;
        if !is_enabled.load(Relaxed) {
            return self.state.load_set(id, key);
        }
        missing.store(id.0 + 1, Relaxed);
        needs_tree.store(WantedSet::new(id, key).indexes == Indexes::Both, Relaxed);
        Err(Error::invalid("the sorted set is not loaded yet"))
    }

    /// Runs `body`, but loads no sorted set for it. If it needs one that is not in memory, it fails,
    /// and that set is returned in place of its result.
    #[inline]
    pub(super) fn deferring_loads<T>(self, body: impl FnOnce(Self) -> T) -> Result<T, WantedSet> {
        let DeferredLoad { is_enabled, missing, needs_tree } = &self.scope.deferred;
        missing.store(0, Relaxed);
        is_enabled.store(true, Relaxed);
        let result = body(self);
        is_enabled.store(false, Relaxed);
        let Some(id) = missing.load(Relaxed).checked_sub(1) else { return Ok(result) };
        let indexes = if needs_tree.load(Relaxed) { Indexes::Both } else { Indexes::ByName };
        Err(WantedSet { id: Id(id), indexes })
    }

    /// The number of members of a sorted set, without loading it.
    pub fn set_len(self, id: Id) -> Result<u64> {
        self.state.set_len(id)
    }

    /// What a damaged file has left of a sorted set. `is_lost` tells whether rows of a range may be
    /// missing.
    pub fn salvage_set(
        self,
        id: Id,
        is_lost: &dyn Fn(&Range<Bytes>) -> bool,
    ) -> Result<SalvagedSet> {
        self.state.salvage_set(id, is_lost)
    }

    /// Roughly the bytes that resident sets, the caches and the memtables take.
    #[cfg(feature = "server")]
    pub fn memory(self) -> usize {
        self.state.memory()
    }

    /// The bytes by which sorted sets, the caches and the memtables are over the memory budget.
    pub fn memory_over_budget(self) -> usize {
        self.state.memory_over_budget()
    }

    pub fn load_counts(self) -> LoadCounts {
        self.state.sets.counts()
    }

    /// The number of stored keys, and the next id for a collection.
    pub fn counters(self) -> Counters {
        self.state.counters
    }

    /// The sorted sets that are in memory.
    pub fn loaded_sets(self) -> Vec<Id> {
        self.state.sets.resident_ids()
    }

    /// A sorted set, if it is in memory.
    pub fn loaded_set(self, id: Id) -> Option<&'a SortedSet> {
        self.state.sets.peek(id)
    }

    /// Makes a SCAN cursor, never zero, for which [`Self::recall`] gives back `start_row` for a
    /// while.
    pub fn remember(self, start_row: Bytes) -> u64 {
        self.scope.context.cursors.lock().remember(start_row)
    }

    /// The row at which a SCAN cursor goes on, unless the cursor is unknown.
    pub fn recall(self, cursor: u64) -> Option<Bytes> {
        self.scope.context.cursors.lock().recall(cursor)
    }
}
