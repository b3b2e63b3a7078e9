//! The resident sorted sets: tracking their changes, and evicting them.
//!
//! A set that is not resident equals its rows in the store plus its pending edits. A transaction
//! changes only resident sets, which then are *dirty*, and stay resident until a checkpoint holds
//! the change.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::loader::{LoadCounts, LoadedSet, SetLoad, SetLoader, WantedSet};
use super::policy::{ResidencyPolicy, Usage};
use super::stored::{self, PendingEdits, SalvagedSet};
use crate::algo::columns::{Changed, Columns};
use crate::algo::sorted_set::SortedSet;
use crate::error::{Error, Result};
use crate::format::effect::Edit;
use crate::format::row::Id;
use crate::storage::store::RowSource;
use crate::types::Bytes;

pub(crate) struct ResidentSets {
    policy: ResidencyPolicy,
    resident: HashMap<Id, Resident>,
    /// For each set, the edits from WAL records that were applied and that no checkpoint holds yet.
    pub pending_edits: BTreeMap<Id, Arc<PendingEdits>>,
    loader: Arc<SetLoader>,
    /// Whether `loader` may have loads or loaded sets. It spares a lock.
    has_loads: AtomicBool,
    /// The sets that have changed since the last checkpoint began.
    dirty: Vec<Id>,
    /// The sets whose changes the checkpoint under way is writing.
    in_flight: Vec<Id>,
    /// The sets that have been evicted or dropped, and wait to be freed outside the state lock.
    garbage: Vec<SortedSet>,
    /// The size of all resident sets, as last measured.
    bytes: usize,
    /// The size beyond which the next eviction is due.
    evict_above: usize,
    /// How urgently the last eviction needed a checkpoint, to evict sets that are dirty.
    pressure: usize,
}

struct Resident {
    set: SortedSet,
    usage: Usage,
    bytes: usize,
    dirty: bool,
    in_flight: bool,
}

impl Resident {
    fn is_clean(&self) -> bool {
        !self.dirty && !self.in_flight
    }
}

/// A sorted set that is borrowed for reading.
pub(crate) struct SetRef<'a>(SetBorrow<'a>);

enum SetBorrow<'a> {
    Resident(&'a SortedSet),
    Loaded(Arc<LoadedSet>),
}

impl Deref for SetRef<'_> {
    type Target = SortedSet;

    #[inline]
    fn deref(&self) -> &SortedSet {
        match &self.0 {
            SetBorrow::Resident(set) => set,
            SetBorrow::Loaded(loaded) => &loaded.set,
        }
    }
}

/// Makes the borrow last until the drop, so that no `Arc` is shared once [`ResidentSets`] is mutable.
impl Drop for SetRef<'_> {
    #[inline]
    fn drop(&mut self) {}
}

impl ResidentSets {
    pub fn new(memory_budget: usize) -> Self {
        Self::with_policy(ResidencyPolicy::new(memory_budget))
    }

    fn with_policy(policy: ResidencyPolicy) -> Self {
        Self {
            policy,
            resident: HashMap::new(),
            pending_edits: BTreeMap::new(),
            loader: Arc::new(SetLoader::new(policy)),
            has_loads: AtomicBool::new(false),
            dirty: Vec::new(),
            in_flight: Vec::new(),
            garbage: Vec::new(),
            bytes: 0,
            evict_above: policy.share(),
            pressure: 0,
        }
    }

    /// The memory that sets take now. It takes a step for each dirty set.
    pub fn bytes(&self) -> usize {
        let dirty = self.dirty.iter().filter_map(|id| self.resident.get(id));
        let grown =
            |bytes: usize, it: &Resident| (bytes + it.set.heap_size()).saturating_sub(it.bytes);
        dirty.fold(self.bytes, grown) + self.loader.bytes()
    }

    pub fn counts(&self) -> LoadCounts {
        self.loader.counts()
    }

    /// Goes on counting loads and evictions from where the sets of an earlier state left off.
    pub fn continue_counts(&self, earlier: &Self) {
        self.loader.set_counts(earlier.counts());
    }

    /// The part of the memory budget that resident sets take from the caches. What they take beyond
    /// their share does not shrink the caches further.
    pub fn claimed_bytes(&self) -> usize {
        self.bytes.min(self.policy.share())
    }

    fn pending_edits_of(&self, id: Id) -> Option<&PendingEdits> {
        self.pending_edits.get(&id).map(|edits| &**edits)
    }

    /// The number of members of a set, without loading it.
    pub fn len_of(&self, id: Id, store: &dyn RowSource) -> Result<u64> {
        match self.resident.get(&id) {
            Some(resident) => Ok(resident.set.len() as u64),
            None => stored::len(store, id, self.pending_edits_of(id)),
        }
    }

    /// What a damaged store has left of a set. `is_lost` tells whether rows of a range may be missing.
    pub fn salvage(
        &self,
        id: Id,
        store: &dyn RowSource,
        is_lost: &dyn Fn(&Range<Bytes>) -> bool,
    ) -> Result<SalvagedSet> {
        stored::salvage(store, id, self.pending_edits_of(id), is_lost)
    }

    /// Whether to load a set in the background: the policy has room for it.
    /// `preloaded_bytes` is the size of all that the caller has preloaded so far.
    pub fn should_preload(&self, id: Id, store: &dyn RowSource, preloaded_bytes: usize) -> bool {
        let fits = |members| self.policy.allows_preload(self.bytes.max(preloaded_bytes), members);
        self.len_of(id, store).is_ok_and(fits)
    }

    /// A copy whose resident sets are all dirty, so that none is evicted.
    pub(crate) fn duplicate(&self) -> Self {
        let mut copy =
            Self { pending_edits: self.pending_edits.clone(), ..Self::with_policy(self.policy) };
        for (&id, resident) in &self.resident {
            let members = resident.set.columns();
            let mut columns = Columns::with_capacity(resident.set.len());
            for slot in 0..members.len() {
                columns.push(members.name(slot), members.score(slot));
            }
            let set = SortedSet::index(columns, resident.set.indexes());
            copy.insert_dirty(id, set.expect("a set holds no member twice"));
        }
        copy
    }

    pub fn resident_ids(&self) -> Vec<Id> {
        self.resident.keys().copied().collect()
    }

    /// The set, if it is resident. It counts as a use, through `key` if that is known.
    #[inline]
    pub fn use_resident(&self, id: Id, key: Option<&[u8]>) -> Option<SetRef<'_>> {
        let resident = self.resident.get(&id)?;
        resident.usage.note_use(self.loader.clock(), key);
        Some(SetRef(SetBorrow::Resident(&resident.set)))
    }

    /// The same for a set that is loaded, and not resident yet.
    #[cold]
    pub fn use_loaded(&self, id: Id, key: Option<&[u8]>) -> Option<SetRef<'_>> {
        let loaded = self.loader.loaded(id)?;
        loaded.usage.note_use(self.loader.clock(), key);
        Some(SetRef(SetBorrow::Loaded(loaded)))
    }

    /// The set, if it is resident. It does not count as a use.
    pub fn peek(&self, id: Id) -> Option<&SortedSet> {
        Some(&self.resident.get(&id)?.set)
    }

    /// Plans the load of a set, unless it is resident. The caches take `cache_bytes`.
    pub fn plan_load(
        &self,
        wanted: WantedSet,
        store: &Arc<dyn RowSource>,
        cache_bytes: usize,
    ) -> Option<SetLoad> {
        let id = wanted.id;
        if self.resident.contains_key(&id) {
            return None;
        }
        self.has_loads.store(true, Relaxed);
        let room = self.policy.room_for_loaded(self.bytes + cache_bytes);
        Some(self.loader.plan(wanted, store.clone(), self.pending_edits.get(&id).cloned(), room))
    }

    /// Makes resident the sets that have been loaded. It cancels the loads of those that
    /// `is_changing`, which would lack the change.
    #[inline]
    fn adopt_loaded(&mut self, is_changing: impl Fn(Id) -> bool) {
        if *self.has_loads.get_mut() {
            let (loaded, has_loads) = self.loader.take_loaded(is_changing);
            *self.has_loads.get_mut() = has_loads;
            loaded.into_iter().for_each(|(id, loaded)| self.insert_loaded(id, loaded));
        }
    }

    /// Makes the set resident, and loads it first if nobody has.
    pub fn make_resident(&mut self, wanted: WantedSet, store: &Arc<dyn RowSource>) -> Result<()> {
        loop {
            self.adopt_loaded(|_| false);
            let Some(load) = self.plan_load(wanted, store, 0) else { return Ok(()) };
            load.run()?;
        }
    }

    /// The set, which must be resident.
    #[inline]
    pub fn get(&self, id: Id) -> &SortedSet {
        &self.resident[&id].set
    }

    /// The set, which must be resident, for changing. It becomes dirty.
    #[inline]
    pub fn get_mut(&mut self, id: Id) -> &mut SortedSet {
        let resident = self.resident.get_mut(&id).expect("the set is resident");
        if !resident.dirty {
            resident.dirty = true;
            self.dirty.push(id);
        }
        &mut resident.set
    }

    /// Adds an empty set.
    pub fn create(&mut self, WantedSet { id, indexes }: WantedSet) {
        self.insert_dirty(id, SortedSet::new(indexes));
    }

    fn insert_dirty(&mut self, id: Id, set: SortedSet) {
        self.insert_loaded(id, self.loader.admit(set, false));
        self.get_mut(id);
    }

    fn insert_loaded(&mut self, id: Id, LoadedSet { set, usage, .. }: LoadedSet) {
        // A reader may have built its rank tree since it was loaded.
        let bytes = set.heap_size();
        self.bytes += bytes;
        self.resident.insert(id, Resident { set, usage, bytes, dirty: false, in_flight: false });
    }

    /// Applies the creation of a set that a WAL record describes. See [`Self::apply_edit`].
    pub fn apply_create(&mut self, id: Id, is_checkpointing: bool) {
        if is_checkpointing {
            self.create(WantedSet::new(id, None));
        } else {
            Arc::make_mut(self.pending_edits.entry(id).or_default()).is_new = true;
        }
    }

    /// Applies an edit from a WAL record.
    ///
    /// It normally joins the set's pending edits, so that the set need not be loaded and stays free
    /// to be evicted. That is not possible once the set is dirty, as pending edits come before a
    /// set's own changes; nor during a checkpoint, whose end discards them. Then the set is changed
    /// as a transaction would change it.
    #[inline]
    pub fn apply_edit(
        &mut self,
        id: Id,
        edit: Edit,
        store: &Arc<dyn RowSource>,
        is_checkpointing: bool,
    ) -> Result<()> {
        if is_checkpointing || self.resident.get(&id).is_some_and(|resident| resident.dirty) {
            self.make_resident(WantedSet::new(id, None), store)?;
            return edit_in_memory(self.get_mut(id), edit);
        }
        Arc::make_mut(self.pending_edits.entry(id).or_default()).add(&edit);
        self.adopt_loaded(|loading| loading == id);
        if let Some(resident) = self.resident.get_mut(&id) {
            edit_in_memory(&mut resident.set, edit)?;
            self.bytes -= resident.bytes;
            resident.bytes = resident.set.heap_size();
            self.bytes += resident.bytes;
        }
        Ok(())
    }

    /// Forgets a set that no longer exists.
    pub fn remove(&mut self, id: Id) {
        self.adopt_loaded(|loading| loading == id);
        let before = self.bytes;
        self.retire(id);
        self.evict_above =
            (self.evict_above.saturating_sub(before - self.bytes)).max(self.policy.share());
        self.pending_edits.remove(&id);
    }

    fn retire(&mut self, id: Id) {
        if let Some(resident) = self.resident.remove(&id) {
            self.bytes -= resident.bytes;
            self.garbage.push(resident.set);
        }
    }

    #[inline]
    pub fn has_garbage(&self) -> bool {
        !self.garbage.is_empty()
    }

    pub fn take_garbage(&mut self) -> Vec<SortedSet> {
        std::mem::take(&mut self.garbage)
    }

    /// Forgets all sets with an id below `first_kept`.
    pub fn remove_before(&mut self, first_kept: Id) {
        self.adopt_loaded(|loading| loading < first_kept);
        let dropped = self.resident.extract_if(|&id, _| id < first_kept);
        self.garbage.extend(dropped.map(|(_, resident)| resident.set));
        self.bytes = self.resident.values().map(|resident| resident.bytes).sum();
        self.evict_above = self.policy.share();
        self.pending_edits.clear();
    }

    /// Makes resident what readers have loaded, and evicts as the policy asks.
    pub(crate) fn maintain(&mut self) {
        self.adopt_loaded(|_| false);
        if self.bytes > self.evict_above {
            let sets = self.resident.iter();
            let sets = sets.map(|(&id, it)| it.usage.candidate(id, it.bytes, it.is_clean()));
            let eviction =
                self.policy.evict(sets.collect(), self.policy.share(), self.loader.clock());
            self.evict_above = eviction.next_at;
            self.pressure = self.policy.pressure(eviction.dirty_bytes);
            self.evict(&eviction.victims);
        }
    }

    /// Evicts every set that the store can give back.
    pub fn evict_all(&mut self) {
        let clean = self.resident.iter().filter(|(_, resident)| resident.is_clean());
        self.evict(&Vec::from_iter(clean.map(|(&id, _)| id)));
        self.evict_above = self.policy.share();
    }

    fn evict(&mut self, ids: &[Id]) {
        self.loader.note_evictions(ids);
        ids.iter().for_each(|&id| self.retire(id));
    }

    /// How urgently dirty sets need a checkpoint, on the scale of `DbState::memory_pressure`.
    #[inline]
    pub fn pressure(&self) -> usize {
        self.pressure
    }

    /// Tells a checkpoint which chunks of which sets have changed. Those sets stay resident until
    /// [`Self::finish_checkpoint`].
    pub(crate) fn freeze(&mut self) -> Vec<(Id, Vec<(u32, Changed)>)> {
        let mut changes = Vec::new();
        self.in_flight = std::mem::take(&mut self.dirty);
        self.in_flight.sort_unstable();
        for &id in &self.in_flight {
            let Some(resident) = self.resident.get_mut(&id).filter(|resident| resident.dirty)
            else {
                continue;
            };
            changes.push((id, resident.set.take_changes()));
            resident.dirty = false;
            resident.in_flight = true;
            self.bytes -= resident.bytes;
            resident.bytes = resident.set.heap_size();
            self.bytes += resident.bytes;
        }
        changes
    }

    /// Takes the pending edits of `other`, which with its store hold all that has changed here. So every
    /// set is clean. `other` gets the old ones, to free.
    pub(crate) fn rebase(&mut self, other: &mut Self) {
        let old = std::mem::take(&mut self.pending_edits);
        self.freeze();
        self.finish_checkpoint();
        self.pending_edits = std::mem::replace(&mut other.pending_edits, old);
    }

    /// Records that the store now holds the frozen changes and all pending edits.
    pub(crate) fn finish_checkpoint(&mut self) {
        self.pending_edits.clear();
        self.evict_above = self.policy.share();
        self.pressure = 0;
        for id in self.in_flight.drain(..) {
            self.resident.entry(id).and_modify(|resident| resident.in_flight = false);
        }
    }
}

/// Makes a logged edit to a set and its indexes, having checked that it fits the set. Adding 0.0 turns a
/// score of -0 into 0.
fn edit_in_memory(set: &mut SortedSet, edit: Edit) -> Result<()> {
    let len = set.columns().len();
    match edit {
        Edit::Push { name, score } if !score.is_nan() && set.slot(name).is_none() => {
            set.push(name, score + 0.0)
        }
        Edit::Score { slot, score } if !score.is_nan() && slot < len => {
            set.set_score(slot, score + 0.0)
        }
        Edit::Remove { slot } if slot < len => set.swap_remove(slot),
        _ => return Err(Error::corrupt("the log has a change that does not fit its sorted set")),
    }
    Ok(())
}
