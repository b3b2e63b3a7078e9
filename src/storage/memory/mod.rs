//! The current contents of the database: a snapshot of the store, and all that has changed since.
//!
//! A row is looked up in the cache, the active layer, the layer that a checkpoint is writing, and
//! the snapshot, in that order. Readers share a [`State`] and cannot change it, so they leave
//! [`Requests`] for the next holder of the write lock.

mod batch;
mod cache;
mod layer;
mod sets;
mod stored_set;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::store::Source;
use crate::error::Result;
use crate::format::codec;
use crate::format::row::{self, Counters, Entry, Id};
use crate::types::Bytes;
pub(crate) use batch::Batch;
use cache::Cache;
pub(crate) use cache::Content;
pub(crate) use layer::{Layer, Rows};
use sets::Sets;
pub(crate) use sets::{Load, SetRef};
pub(crate) use stored_set::SetRemains;

/// Requests of one kind beyond this are dropped. All are only hints.
const MOST_REQUESTS: usize = 256;

pub(crate) struct State {
    pub store: Arc<dyn Source>,
    frozen: Option<Arc<Layer>>,
    active: Layer,
    cache: Cache,
    pub sets: Sets,
    pub counters: Counters,
    /// No expiry row is before this one. `None` if there is none at all.
    pub first_expiry: Option<Bytes>,
    requests: Mutex<Requests>,
    untidy: AtomicBool,
    budget: usize,
}

#[derive(Default)]
struct Requests {
    /// Rows to cache. They are current, since every change first moves them to the cache.
    rows: Vec<(Bytes, Content)>,
    /// Keys that were found expired.
    expired: Vec<Bytes>,
}

impl State {
    pub fn new(store: Arc<dyn Source>, counters: Counters, budget: usize) -> Self {
        Self {
            store,
            frozen: None,
            active: Layer::default(),
            cache: Cache::new(budget / 8 * 7),
            sets: Sets::default(),
            counters,
            first_expiry: Some([row::EXPIRY][..].into()),
            requests: Mutex::default(),
            untidy: AtomicBool::new(false),
            budget,
        }
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        std::iter::once(&self.active).chain(self.frozen.as_deref())
    }

    /// Any row but a key's.
    #[inline]
    pub fn row(&self, row: &Bytes) -> Result<Option<Cow<'_, Bytes>>> {
        match self.cache.get(row[0], &row[1..]) {
            Some(Content::Bytes(value)) => Ok(Some(Cow::Borrowed(value))),
            Some(_) => Ok(None),
            None => {
                let value = self.uncached(row)?;
                self.request_caching(row.clone(), value.clone().into());
                Ok(value.map(Cow::Owned))
            }
        }
    }

    #[inline]
    pub fn entry(&self, key: &[u8]) -> Result<Option<Cow<'_, Entry>>> {
        match self.cache.get(row::KEY, key) {
            Some(content) => Ok(content.as_key()),
            None => Ok(self.fetch_entry(key)?.map(Cow::Owned)),
        }
    }

    #[cold]
    fn fetch_entry(&self, key: &[u8]) -> Result<Option<Entry>> {
        let row = row::key(key);
        let entry = self.uncached(&row)?.map(|value| codec::decode::<Entry>(&value)).transpose()?;
        self.request_caching(row, entry.as_ref().map_or(Content::Absent, Content::of_key));
        Ok(entry)
    }

    fn request_caching(&self, row: Bytes, content: Content) {
        let rows = &mut self.requests.lock().rows;
        if rows.len() < MOST_REQUESTS {
            rows.push((row, content));
        }
        self.untidy.store(true, Relaxed);
    }

    pub fn uncached(&self, row: &[u8]) -> Result<Option<Bytes>> {
        match self.layers().find_map(|layer| layer.get(row)) {
            Some(value) => Ok(value.cloned()),
            None => self.store.get(row),
        }
    }

    pub fn rows(&self, range: Range<Bytes>, reverse: bool) -> Rows<'_> {
        Rows::new(self.layers(), &*self.store, range, reverse)
    }

    /// Sets or deletes a row. Returns what [`Self::restore_row`] needs to undo that, and the old
    /// content if it was cached.
    ///
    /// Only a key comes into the cache by being written: most elements are not read again soon.
    #[inline]
    pub fn set_row(
        &mut self,
        row: &Bytes,
        value: Option<Bytes>,
        content: Content,
    ) -> (Option<Option<Bytes>>, Option<Content>) {
        self.admit_rows();
        let old = match content {
            Content::Absent if row[0] != row::KEY => self.cache.remove(row),
            content => self.cache.replace(row, content, row[0] == row::KEY),
        };
        (self.active.replace(row.clone(), Some(value)), old)
    }

    /// Puts a row of the active layer, or its absence, in place without caching it.
    pub fn restore_row(&mut self, row: Bytes, change: Option<Option<Bytes>>) {
        self.admit_rows();
        self.cache.remove(&row);
        self.active.replace(row, change);
    }

    pub fn replace_layer(&mut self, layer: Layer) -> Layer {
        self.requests.get_mut().rows.clear();
        self.cache.clear();
        std::mem::replace(&mut self.active, layer)
    }

    #[inline]
    fn admit_rows(&mut self) {
        while let Some((row, value)) = self.requests.get_mut().rows.pop() {
            self.cache.insert(row, value);
        }
    }

    #[inline]
    pub fn set(&self, id: Id) -> Result<SetRef<'_>> {
        if let Some(set) = self.sets.peek(id) {
            return Ok(set);
        }
        let set = self.sets.load(id, &self.store);
        self.untidy.store(true, Relaxed);
        set
    }

    /// The number of members of a set, without loading it.
    pub fn set_len(&self, id: Id) -> Result<u64> {
        match self.sets.peek(id) {
            Some(set) => Ok(set.len() as u64),
            None => stored_set::len(&*self.store, id, self.sets.replayed.get(&id).map(|r| &**r)),
        }
    }

    pub fn set_remains(
        &self,
        id: Id,
        is_lost: &dyn Fn(&Range<Bytes>) -> bool,
    ) -> Result<SetRemains> {
        stored_set::remains(&*self.store, id, self.sets.replayed.get(&id).map(|r| &**r), is_lost)
    }

    /// Brings a set into memory, where it stays at least until the next [`Self::tidy`].
    #[inline]
    pub fn heat(&mut self, id: Id) -> Result<()> {
        *self.untidy.get_mut() |= self.sets.heat(id, &self.store)?;
        Ok(())
    }

    /// How to load a set without holding any lock, unless it is in memory.
    pub fn plan_load(&self, id: Id) -> Option<Load> {
        self.sets.peek(id).is_none().then(|| self.sets.plan(id, &self.store))
    }

    pub fn request_removal(&self, expired_key: &[u8]) {
        let expired = &mut self.requests.lock().expired;
        if expired.len() < MOST_REQUESTS && expired.last().is_none_or(|last| last != expired_key) {
            expired.push(expired_key.into());
        }
    }

    pub fn take_requested_removal(&mut self) -> Option<Bytes> {
        self.requests.get_mut().expired.pop()
    }

    /// Whether [`Self::tidy`] has work to do.
    #[inline]
    pub fn is_untidy(&self) -> bool {
        self.untidy.load(Relaxed)
    }

    /// Takes in what readers have fetched, and gets back within the memory budget.
    pub fn tidy(&mut self) {
        *self.untidy.get_mut() = false;
        self.sets.tidy(self.set_budget());
        // The last eighth is for redb, the buffers, and what the allocator wastes.
        self.cache.limit = self.budget / 8 * 7 - self.sets.bytes().min(self.set_budget());
        self.admit_rows();
    }

    /// Forgets all that can be read again.
    pub fn release(&mut self) {
        self.tidy();
        self.sets.evict(0, 0);
        self.cache.clear();
    }

    pub fn memory(&self) -> usize {
        self.sets.bytes()
            + self.cache.bytes()
            + self.layers().map(|layer| layer.bytes).sum::<usize>()
    }

    /// Sorted sets have first claim on this much of the budget; the cache gets what they leave.
    pub fn set_budget(&self) -> usize {
        self.budget / 8 * 6
    }

    /// Whether only a checkpoint would bring memory back within the budget.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.sets.is_crowded(self.set_budget()) || self.bloat() >= 1
    }

    /// How many times over the changed rows have used up their room. A small record in the log can
    /// leave a large row here.
    #[inline]
    pub fn bloat(&self) -> usize {
        let room = (self.budget / 4).max(2 << 20);
        if self.active.bytes < room { 0 } else { self.active.bytes / room }
    }

    /// Whether a batch is out, so that another cannot be taken.
    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }

    /// Takes all changes for writing to the store. They stay readable until [`Self::thaw`].
    pub fn freeze(&mut self) -> Batch {
        assert!(!self.is_frozen(), "one batch at a time");
        let layer = self.frozen.insert(Arc::new(std::mem::take(&mut self.active))).clone();
        let (replayed, chunks) = (self.sets.replayed.clone(), self.sets.freeze());
        Batch { layer, replayed, chunks, counters: self.counters }
    }

    /// Switches to `store`, which holds the last batch. Returns that batch's layer, which takes a
    /// while to free.
    pub fn thaw(&mut self, store: Arc<dyn Source>) -> Option<Arc<Layer>> {
        self.store = store;
        self.sets.thaw();
        self.tidy();
        self.frozen.take()
    }
}
