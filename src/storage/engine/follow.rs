//! Bringing a read-only or shared engine up to date with the writers. A refresh has up to three steps:
//!
//! - *Catching up* applies the WAL's new records to the live state, so resident sets and cached rows
//!   stay. It passes over checkpoints, if the header says that every commit has had a record.
//! - *Rebasing*, after a checkpoint, moves the state onto the new snapshot of the store. That frees
//!   the changes which the snapshot holds, and lets the writer reuse the old one's pages.
//! - *Reloading* recovers a new state. It is the fallback for whatever keeps the others from
//!   working, and so it is the step that reports errors.

use std::sync::Arc;

use hashbrown::HashSet;

use super::Engine;
use super::record_events::KeysById;
use crate::error::Result;
use crate::format::header::{Features, Header};
use crate::format::record;
use crate::storage::config::Config;
use crate::storage::env::disk::Disk;
use crate::storage::recovery::{self, CommitPoint, Recovered};
use crate::storage::state::DbState;
use crate::storage::store::RowSource;
use crate::storage::wal::{WalTail, read_tail};
use crate::sync::{Mutex, MutexGuard};
use crate::types::{Bytes, Event};

/// About how many bytes of records are applied before readers get in again.
const SLICE_BYTES: usize = 8 << 10;
/// At this [memory pressure](DbState::memory_pressure), records that a checkpoint holds already are
/// no longer applied. The writer's budget bounds only the changes since its last checkpoint.
const MAX_MEMORY_PRESSURE: usize = 4;

/// How far an engine has read what other handles have written.
pub(super) struct Follower {
    pub disk: Arc<dyn Disk>,
    /// The last commit that the state shows, but for those of a turn that is under way.
    pub seen: Mutex<CommitPoint>,
    /// Locked for the whole of a refresh.
    refresh: Mutex<FollowedFile>,
}

/// What one refresh leaves for the next.
#[derive(Default)]
pub(super) struct FollowedFile {
    /// The header as it was last read.
    pub header: Header,
    /// The checkpoint whose snapshot the state has.
    pub base_checkpoint: u64,
    pub keys_by_id: KeysById,
    /// Whether the WAL's end marker, if it follows the last record seen, shows that nothing is new.
    pub is_marked: bool,
    /// Whether this handle has the turn, so that nobody else can commit.
    pub has_turn: bool,
    /// Whether the state is known to have had nothing from other handles since this one's last turn.
    pub has_only_own_commits: bool,
    /// In a shared handle, the keys of the events that the watcher has not dealt with.
    pub changed_keys: ChangedKeys,
}

/// The keys that other handles have changed. `None` stands for all keys.
pub(crate) type ChangedKeys = HashSet<Option<Bytes>>;

impl Follower {
    /// Starts from a state that shows the commit `seen`, over the snapshot of that one's checkpoint.
    pub fn new(disk: Arc<dyn Disk>, header: Header, seen: CommitPoint) -> Self {
        let file = FollowedFile { header, base_checkpoint: seen.checkpoint, ..Default::default() };
        Self { disk, seen: Mutex::new(seen), refresh: Mutex::new(file) }
    }
}

impl Engine {
    /// Applies what other handles have committed, and tells whether there was anything. The caller must
    /// announce the events.
    pub fn refresh(&self) -> Result<bool> {
        let role = self.attached()?;
        let Some(follower) = role.follower() else { return self.check_open().map(|()| false) };
        let mut refresh = self.begin_refresh(follower);
        if self.shared.config.shared {
            refresh.follow_writers()?;
        } else if refresh.follow().is_none() {
            refresh.reload()?;
        }
        Ok(refresh.has_changed)
    }

    #[inline]
    pub(super) fn begin_refresh<'a>(&'a self, follower: &'a Follower) -> Refresh<'a> {
        Refresh { engine: self, follower, file: follower.refresh.lock(), has_changed: false }
    }

    /// `None` if another thread is refreshing.
    pub(super) fn try_begin_refresh<'a>(&'a self, follower: &'a Follower) -> Option<Refresh<'a>> {
        Some(Refresh {
            engine: self,
            follower,
            file: follower.refresh.try_lock()?,
            has_changed: false,
        })
    }
}

/// One refresh. A step that returns `None` has left the state at some commit, and needs a reload.
pub(super) struct Refresh<'a> {
    pub engine: &'a Engine,
    pub follower: &'a Follower,
    pub file: MutexGuard<'a, FollowedFile>,
    has_changed: bool,
}

impl Refresh<'_> {
    #[inline]
    pub fn seen(&self) -> CommitPoint {
        *self.follower.seen.lock()
    }

    /// The settings for reading the file again. Pages are verified as they are read.
    fn config(&self) -> Config {
        Config { verify_up_to: 0, ..self.engine.shared.config.clone() }
    }

    fn follow(&mut self) -> Option<()> {
        if self.engine.check_open().is_err() || self.follower.disk.replacement().is_some() {
            return None;
        }
        self.catch_up()?;
        if self.file.base_checkpoint < self.file.header.checkpoint {
            self.rebase()
        } else {
            Some(())
        }
    }

    fn read_tail(&self, start: u64) -> Option<WalTail> {
        read_tail(&*self.follower.disk, self.file.header, start)
    }

    /// Applies the records that the state has not seen. Tells whether the end marker follows them.
    pub fn catch_up(&mut self) -> Option<bool> {
        let seen = self.seen();
        let tail = self.read_tail(seen.head)?;
        if !tail.header.has_logged_all_since(seen.checkpoint) {
            return None;
        }
        self.file.header = tail.header;
        let mut unseen = &tail.records[..];
        while !unseen.is_empty() {
            unseen = &unseen[self.apply_slice(unseen)?..];
        }
        self.follower.seen.lock().checkpoint = seen.checkpoint.max(tail.header.checkpoint);
        Some(tail.is_marked())
    }

    /// Applies the first few of `records` under one lock, and returns how many bytes they took.
    fn apply_slice(&mut self, records: &[u8]) -> Option<usize> {
        let shared = &self.engine.shared;
        // A record's events follow from the state just before it, so listeners get one at a time.
        let has_listeners = shared.change_feed.has_listeners();
        let slice = leading_records(records, if has_listeners { 1 } else { SLICE_BYTES });
        let is_checkpointed = self.seen().head < self.file.header.position;
        self.file.has_only_own_commits = false;
        let keys_by_id = &mut self.file.keys_by_id;

        // A failing disk is met here, while the state can still be left as it is.
        let prepared = self.engine.read(|view| {
            if is_checkpointed && view.state.memory_pressure() >= MAX_MEMORY_PRESSURE {
                return Ok(None);
            }
            let mut events = Vec::new();
            for record in each_record(slice) {
                view.state.read_patched_rows(record)?;
                if has_listeners {
                    events = keys_by_id.events_of(record, view, shared.config.memory_budget)?;
                }
            }
            Ok(Some(events))
        });
        let events = prepared.ok()??;

        let mut guard = shared.state.write();
        if !has_listeners && shared.change_feed.has_listeners() {
            return Some(0);
        }
        let state = guard.get_mut().ok()?;
        self.has_changed = true;
        let applied = each_record(slice).try_for_each(|record| {
            state.apply_record(record)?;
            keys_by_id.note(record)
        });
        if applied.is_err() {
            // No reader may see half of a damaged record, so the lock is held until the state is
            // replaced.
            let recovered = recovery::as_reader(&*self.follower.disk, &self.config());
            guard.replace(recovered.map(|recovered| self.adopt(recovered)));
            return None;
        }
        state.maintain();
        self.follower.seen.lock().head += slice.len() as u64;
        if !events.is_empty() {
            self.relay(events);
        }
        Some(slice.len())
    }

    fn relay(&mut self, events: Vec<Event>) {
        let shared = &self.engine.shared;
        if shared.config.shared && shared.change_feed.has_listeners() {
            self.file.changed_keys.extend(events.iter().map(|event| event.key().cloned()));
        }
        shared.change_feed.relay(events);
    }

    /// Moves the state onto the latest snapshot of the store.
    pub fn rebase(&mut self) -> Option<()> {
        let config = self.config();
        let store = recovery::latest_store(&*self.follower.disk, &config).ok()?;
        let meta = store.meta().ok()?;
        self.catch_up()?;
        let seen = self.seen();
        if meta.checkpoint > seen.checkpoint {
            // The header does not have that checkpoint yet. A snapshot that is pinned for good can stay.
            if !config.shared {
                return Some(());
            }
            // Only shared writers tell beforehand of a commit that has no record.
            let header = Header { checkpoint: meta.checkpoint, ..self.file.header };
            (header.features.has(Features::SHARED) && header.has_logged_all_since(seen.checkpoint))
                .then_some(())?;
        } else if meta.checkpoint == self.file.base_checkpoint {
            return self.switch_to(store.clone(), |state| state.set_store(store));
        }

        // The state has seen records that came after the checkpoint. They are applied again, to the
        // new store, while readers go on.
        let since_checkpoint = self.read_tail(meta.position)?;
        let seen_len = seen.head.checked_sub(meta.position)? as usize;
        let mut rebased = DbState::new(store.clone(), meta.counters, config.memory_budget);
        for record in each_record(since_checkpoint.records.get(..seen_len)?) {
            rebased.apply_record(record).ok()?;
        }
        self.switch_to(store, |state| state.rebase(&mut rebased))?;
        self.file.base_checkpoint = meta.checkpoint;
        self.follower.seen.lock().checkpoint = seen.checkpoint.max(meta.checkpoint);
        Some(())
    }

    /// Has `switch` put `store` under the state, and frees what that returns outside the lock. A state
    /// whose own checkpoint has failed cannot be moved.
    fn switch_to<T>(
        &self,
        store: Arc<dyn RowSource>,
        switch: impl FnOnce(&mut DbState) -> T,
    ) -> Option<()> {
        let mut guard = self.engine.shared.state.write();
        let retired = switch(guard.get_mut().ok().filter(|state| !state.is_frozen())?);
        self.engine.read_pins.switch_to(&*store);
        drop(guard);
        drop(retired);
        Some(())
    }

    /// Recovers the file, and replaces the state unless that shows the same commit.
    pub fn reload(&mut self) -> Result<()> {
        self.engine.check_open()?;
        let recovered = recovery::as_reader(&*self.follower.disk, &self.config())?;
        // A shared handle's snapshot may have lost pages, whatever its checkpoint.
        let is_same_base = recovered.meta.checkpoint == self.file.base_checkpoint
            && !self.engine.shared.config.shared;
        if is_same_base && recovered.commit_point() == self.seen() {
            self.file.header = recovered.header;
            return Ok(());
        }
        let mut guard = self.engine.shared.state.write();
        guard.get()?;
        let old = guard.replace(Ok(self.adopt(recovered)));
        drop(guard);
        drop(old);
        Ok(())
    }

    /// Moves to the position of `recovered`, and returns its state. The caller has write-locked the
    /// state, to replace it.
    fn adopt(&mut self, recovered: Recovered) -> DbState {
        *self.follower.seen.lock() = recovered.commit_point();
        let base_checkpoint = recovered.meta.checkpoint;
        *self.file =
            FollowedFile { header: recovered.header, base_checkpoint, ..Default::default() };
        self.engine.read_pins.switch_to(&**recovered.state.store());
        self.has_changed = true;
        self.relay(vec![Event::Missed]);
        recovered.state
    }
}

fn each_record(mut records: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || record::take(&mut records))
}

/// The fewest whole records at the start of `records` that take `len` bytes, or else all of them.
fn leading_records(records: &[u8], len: usize) -> &[u8] {
    let mut rest = records;
    while records.len() - rest.len() < len && record::take(&mut rest).is_some() {}
    &records[..records.len() - rest.len()]
}
