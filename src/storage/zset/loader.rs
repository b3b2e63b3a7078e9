//! Loading sorted sets, which needs no lock on the state.
//!
//! A load is *planned* under the state lock, and may run outside it. Readers cannot add to the
//! state, so the set then stays here until a holder of the write lock makes it resident. That can
//! take long, as during one `read` of many sets, so the residency policy applies here too.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::{HashMap, HashSet};

use super::policy::{RELOADS, ResidencyPolicy, Usage, indexes_for};
use super::stored::{self, PendingEdits};
use crate::algo::sorted_set::{Indexes, SortedSet};
use crate::error::{Error, Result};
use crate::format::row::Id;
use crate::storage::env::panics;
use crate::storage::store::RowSource;
use crate::sync::{Condvar, Mutex, MutexGuard};

pub(super) struct SetLoader {
    policy: ResidencyPolicy,
    /// The load clock: see [`Usage`].
    clock: AtomicU64,
    loads: Mutex<Loads>,
    /// Wakes those who wait for another thread's load of their set, or for their turn to load.
    load_ended: Condvar,
}

/// A set in memory.
pub(super) struct LoadedSet {
    pub set: SortedSet,
    pub usage: Usage,
    /// The size of the set when it came into memory.
    pub bytes: usize,
}

/// A set to load, and the indexes to give it.
#[derive(Clone, Copy)]
pub(crate) struct WantedSet {
    pub id: Id,
    pub indexes: Indexes,
}

impl WantedSet {
    /// The set `id`, which is at `key` if that is known.
    pub fn new(id: Id, key: Option<&[u8]>) -> Self {
        Self { id, indexes: indexes_for(key) }
    }
}

/// How often sets have been loaded and evicted.
#[derive(Clone, Copy, Default)]
pub(crate) struct LoadCounts {
    pub loads: u64,
    pub evictions: u64,
}

#[derive(Default)]
struct Loads {
    /// The loads that are planned or running, each with its ticket, and whether it is running.
    /// Removing one cancels it.
    planned: HashMap<Id, (u64, bool)>,
    last_ticket: u64,
    /// The cost of the running loads.
    in_progress: u64,
    /// The sets that wait to become resident. They are shared only under the state lock.
    loaded: HashMap<Id, Arc<LoadedSet>>,
    /// The size of `loaded`, and the size beyond which the last eviction from it asked for another.
    bytes: usize,
    evict_above: usize,
    /// The sets of recent evictions, each with the count of loads at the time.
    evicted: VecDeque<(u64, HashSet<Id>)>,
    counts: LoadCounts,
}

impl Loads {
    fn note_evictions(&mut self, ids: &[Id]) {
        self.counts.evictions += ids.len() as u64;
        if self.evicted.back().is_none_or(|(loads, _)| *loads != self.counts.loads) {
            self.evicted.push_back((self.counts.loads, HashSet::new()));
        }
        self.evicted.back_mut().expect("just made").1.extend(ids);
    }

    /// Counts a load, and tells whether it comes soon after the set's eviction.
    fn note_load(&mut self, id: Id) -> bool {
        self.counts.loads += 1;
        let horizon = self.counts.loads.saturating_sub(RELOADS as u64);
        self.evicted.retain(|(loads, _)| *loads >= horizon);
        self.evicted.iter().any(|(_, ids)| ids.contains(&id))
    }

    fn take(&mut self, id: Id) -> Option<Arc<LoadedSet>> {
        self.loaded.remove(&id).inspect(|loaded| self.bytes -= loaded.bytes)
    }
}

impl SetLoader {
    pub fn new(policy: ResidencyPolicy) -> Self {
        Self { policy, clock: 0.into(), loads: Mutex::default(), load_ended: Condvar::new() }
    }

    #[inline]
    pub fn clock(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    /// Advances the load clock for a set that has come into memory.
    pub fn admit(&self, set: SortedSet, is_reloaded: bool) -> LoadedSet {
        let bytes = set.heap_size();
        let clock = self.clock.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        LoadedSet { set, usage: Usage::new(clock, is_reloaded), bytes }
    }

    /// A set that is loaded, and not resident yet. The caller holds the state lock while it has it.
    pub fn loaded(&self, id: Id) -> Option<Arc<LoadedSet>> {
        self.loads.lock().loaded.get(&id).cloned()
    }

    /// Plans the load of a set that is not resident. Loaded sets may take `room` bytes here.
    pub fn plan(
        self: &Arc<Self>,
        WantedSet { id, indexes }: WantedSet,
        store: Arc<dyn RowSource>,
        pending_edits: Option<Arc<PendingEdits>>,
        room: usize,
    ) -> SetLoad {
        let loads = &mut *self.loads.lock();
        loads.last_ticket += 1;
        let mut ticket = loads.last_ticket;
        if !loads.loaded.contains_key(&id) {
            ticket = loads.planned.entry(id).or_insert((ticket, false)).0;
        }
        SetLoad { loader: self.clone(), id, indexes, ticket, store, pending_edits, room }
    }

    /// Takes the loaded sets, and cancels the loads of those that `is_changing`. Also returns whether
    /// any load is left. The caller holds the state's write lock.
    pub fn take_loaded(&self, is_changing: impl Fn(Id) -> bool) -> (Vec<(Id, LoadedSet)>, bool) {
        let mut loads = self.loads.lock();
        loads.planned.retain(|&id, _| !is_changing(id));
        loads.bytes = 0;
        loads.evict_above = 0;
        let own = |(id, loaded)| (id, Arc::into_inner(loaded).expect("no reader has the state"));
        let loaded = std::mem::take(&mut loads.loaded).into_iter().map(own).collect();
        (loaded, !loads.planned.is_empty())
    }

    pub fn note_evictions(&self, ids: &[Id]) {
        self.loads.lock().note_evictions(ids);
    }

    /// The size of the sets that are loaded, and not resident yet.
    pub fn bytes(&self) -> usize {
        self.loads.lock().bytes
    }

    pub fn counts(&self) -> LoadCounts {
        self.loads.lock().counts
    }

    pub fn set_counts(&self, counts: LoadCounts) {
        self.loads.lock().counts = counts;
    }
}

/// All that it takes to load a set.
pub(crate) struct SetLoad {
    loader: Arc<SetLoader>,
    id: Id,
    indexes: Indexes,
    /// Tells this load from a later one, should this be cancelled.
    ticket: u64,
    store: Arc<dyn RowSource>,
    pending_edits: Option<Arc<PendingEdits>>,
    room: usize,
}

impl SetLoad {
    /// Loads the set, unless another thread does or the load has been cancelled. Returns the bytes
    /// that it loaded. Other loads may have evicted the set again by the time the caller looks.
    pub fn run(self) -> Result<usize> {
        let SetLoader { policy, loads, load_ended, .. } = &*self.loader;
        let members = stored::len(&*self.store, self.id, self.pending_edits.as_deref());
        // If the length cannot be read, the load fails too.
        let cost = members.map_or(0, ResidencyPolicy::load_cost);
        let mut loads = loads.lock();
        loop {
            let has_turn = cost == 0 || policy.allows_load(loads.in_progress);
            match loads.planned.get_mut(&self.id).filter(|(ticket, _)| *ticket == self.ticket) {
                None => return Ok(0),
                Some((_, is_running @ false)) if has_turn => break *is_running = true,
                Some(_) => load_ended.wait(&mut loads),
            }
        }
        loads.in_progress += cost;
        // Other threads wait for this one to finish, so it must not unwind.
        let read = || panics::catch("loading a sorted set", || self.read());
        let set = MutexGuard::unlocked(&mut loads, read);
        loads.in_progress -= cost;
        load_ended.notify_all();
        let is_wanted = loads.planned.get(&self.id) == Some(&(self.ticket, true));
        if !is_wanted {
            drop(loads);
            return Ok(0);
        }
        loads.planned.remove(&self.id);
        let set = set?;
        let bytes = set.heap_size();
        let evicted = self.keep(&mut loads, set);
        drop(loads);
        drop(evicted);
        Ok(bytes)
    }

    fn read(&self) -> Result<SortedSet> {
        let mut columns = stored::read_set(&*self.store, self.id, self.pending_edits.as_deref())?;
        // A checkpoint writes `pending_edits` by itself, so the set starts clean.
        columns.take_changes();
        SortedSet::index(columns, self.indexes)
            .ok_or_else(|| Error::corrupt("a sorted set holds a member twice"))
    }

    /// Adds `set` to the loaded sets, and returns those that must go for it.
    fn keep(&self, loads: &mut Loads, set: SortedSet) -> Vec<Arc<LoadedSet>> {
        loads.bytes += set.heap_size();
        let loaded = self.loader.admit(set, loads.note_load(self.id));
        loads.loaded.insert(self.id, Arc::new(loaded));
        if loads.bytes <= self.room.max(loads.evict_above) {
            return Vec::new();
        }
        let sets = loads.loaded.iter();
        let sets = sets.map(|(&id, it)| it.usage.candidate(id, it.bytes, true));
        let eviction = self.loader.policy.evict(sets.collect(), self.room, self.loader.clock());
        loads.evict_above = eviction.next_at;
        loads.note_evictions(&eviction.victims);
        eviction.victims.iter().filter_map(|&id| loads.take(id)).collect()
    }
}
