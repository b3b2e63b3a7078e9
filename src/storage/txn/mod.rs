//! Transactions. Each change is made to the state at once, which logs how to undo it, and is
//! recorded in the transaction buffer as an effect for the WAL record.

mod buffer;
mod commit;
mod keys;
mod lineage;
mod spill;
mod sweep;

use super::checkpoint::Checkpointer;
use super::config::{LONGEST_NAME, LONGEST_STRING};
#[cfg(feature = "server")]
use super::notify::{CommitHook, TakenEvents};
use super::state::{CachedValue, OwnedState};
use super::view::{MAX_DEFERRED_LOADS, View, ViewScope};
use super::zset::WantedSet;
use crate::algo::sorted_set::SortedSet;
use crate::error::{Error, ErrorKind, Result};
use crate::format::chunk::MAX_MEMBERS;
use crate::format::effect::{Edit, Effect};
use crate::format::row::{self, Counters, Id};
use crate::types::{Bytes, Event};
pub(crate) use buffer::TxnBuffer;
pub(crate) use commit::{SharedState, WriteTxn};

/// The most changes that a reader undoes, so as not to wait. Beyond that a stand-in is quicker.
const MAX_HIDDEN_CHANGES: usize = 1 << 16;

/// What a command writes through. It borrows a [`WriteTxn`], which holds the locks.
pub(crate) struct Txn<'a> {
    state: &'a mut OwnedState,
    buffer: &'a mut TxnBuffer,
    scope: &'a ViewScope<'a>,
    checkpointer: &'a Checkpointer,
    shared: &'a SharedState,
    /// The counters as the last commit left them.
    committed: Counters,
}

/// Refuses a key, member, field or other name that is over the limit.
#[inline]
pub(crate) fn check_name(what: &str, name: &[u8]) -> Result<()> {
    check_size(what, name.len(), LONGEST_NAME)
}

/// Refuses an element of `len` bytes that is over the limit.
#[inline]
pub(crate) fn check_value(what: &str, len: usize) -> Result<()> {
    check_size(what, len, LONGEST_STRING)
}

#[inline]
fn check_size(what: &str, len: usize, limit: usize) -> Result<()> {
    if len <= limit {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::TooLarge,
        format!("{what} of {len} bytes is over the limit of {limit}"),
    ))
}

impl Txn<'_> {
    /// The database with this transaction's changes.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View { state: self.state, scope: self.scope }
    }

    /// Runs one command of the transaction. If it fails, it is rolled back alone. A transaction
    /// that has grown too large spills first.
    pub fn command<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.checkpointer.wal.file.check()?;
        self.maintain();
        self.spill_if_large()?;
        let depth = self.buffer.savepoints.len();
        self.buffer.savepoints.push(self.buffer.savepoint(self.state));
        let result = body(self);
        if result.is_err() {
            let savepoint = self.buffer.savepoints[depth];
            match savepoint.journal {
                None => self.buffer.roll_back(savepoint, self.state),
                Some(mark) => self.roll_back_spilled(savepoint, mark),
            }
        }
        // A panic that `body` has caught may have left deeper savepoints.
        self.buffer.savepoints.truncate(depth);
        result
    }

    /// Runs `wait`, and lends the state to readers meanwhile if they can hide this transaction's
    /// changes. They cannot after a spill, as those changes are no longer in memory.
    #[inline]
    fn admitting_readers<T>(&mut self, wait: impl FnOnce(&mut TxnBuffer) -> T) -> T {
        if self.state.undo_len() > MAX_HIDDEN_CHANGES || self.buffer.spill.is_some() {
            return wait(self.buffer);
        }
        self.shared.state.lend(self.state, self.committed, || wait(self.buffer))
    }

    /// Runs `body` as a nested part of this transaction in which no key has expired.
    pub fn ignoring_deadlines<T>(&mut self, body: impl FnOnce(Txn<'_>) -> T) -> T {
        let scope = self.scope.before_all_deadlines();
        body(Txn { scope: &scope, ..self.reborrow() })
    }

    /// The same transaction, as a value with a shorter lifetime.
    pub fn reborrow(&mut self) -> Txn<'_> {
        Txn { state: self.state, buffer: self.buffer, ..*self }
    }

    /// Records for the change feed that the elements of `key` have changed. Writing its entry does
    /// so by itself.
    #[inline]
    pub fn touch(&mut self, key: &[u8]) {
        self.record_event(|| Event::Written(key.into()));
    }

    #[inline]
    fn record_event(&mut self, event: impl FnOnce() -> Event) {
        if let Some(event) = self.buffer.records_events.then(event)
            && self.buffer.last_event() != Some(&event)
        {
            self.buffer.events.push(event);
        }
    }

    /// The changes to keys so far, if anybody is listening.
    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.buffer.events
    }

    /// Takes the events since the last call, which `hook` then will not get at the commit. From now
    /// on the transaction records events.
    #[cfg(feature = "server")]
    pub fn take_events(&mut self, hook: &CommitHook) -> Vec<Event> {
        let TxnBuffer { events, taken, records_events, .. } = self.buffer;
        let fresh = events[taken.count..].to_vec();
        *taken = TakenEvents { count: events.len(), by: hook.id() };
        *records_events = true;
        fresh
    }

    /// Makes the commit a flush too: once it returns, it and all before it survive power loss. Unlike
    /// a flush that follows the commit, suspending cannot come between the two.
    #[cfg(feature = "server")]
    pub fn flush_on_commit(&mut self) -> Result<()> {
        self.checkpointer.wal.file.check_not_replaced()?;
        self.buffer.must_sync = Some(true);
        Ok(())
    }

    /// Leaves the fsync of this transaction to a later commit, for work that is simply done again if
    /// it is lost. It has no effect inside another transaction, or on one whose events anybody awaits.
    pub fn skip_sync(&mut self) {
        // The one savepoint is that of the calling command.
        if self.buffer.savepoints.len() <= 1 && !self.buffer.records_events {
            self.buffer.must_sync.get_or_insert(false);
        }
    }

    /// Allocates the id of a new collection.
    pub fn new_id(&mut self) -> Id {
        self.state.counters.next_id += 1;
        Id(self.state.counters.next_id - 1)
    }

    /// Writes an element row. Keys are written with [`Self::put_entry`].
    pub fn put_row(&mut self, row: Bytes, value: Bytes) {
        let old = self
            .state
            .set_row(row.clone(), Some(value.clone()), || CachedValue::Bytes(value.clone()));
        let old = if let Some(CachedValue::Bytes(old)) = &old { Some(&**old) } else { None };
        Effect::write(&row, old, &value, |effect| self.buffer.record_effect(effect));
    }

    pub fn delete_row(&mut self, row: Bytes) {
        self.buffer.record_effect(&Effect::Delete { row: &row });
        self.state.set_row(row, None, || CachedValue::Absent);
    }

    /// Has the next compaction leave no trace of what has been deleted by then.
    pub fn request_scrub(&mut self) {
        self.put_row(row::SCRUB_REQUEST.into(), Bytes::default());
    }

    /// Removes every key.
    pub fn clear(&mut self) {
        let must_scrub = !matches!(self.state.uncached(row::SCRUB_REQUEST), Ok(None));
        let lineage = self.state.uncached(row::LINEAGE).ok().flatten();
        self.buffer.record_effect(&Effect::Clear);
        self.record_event(|| Event::Cleared);
        let first_kept = Id(self.state.counters.next_id);
        self.state.clear(first_kept);
        self.state.counters.keys = 0;
        if must_scrub {
            self.request_scrub();
        }
        if let Some(id) = lineage {
            self.put_row(row::LINEAGE.into(), id);
        }
    }

    /// Makes an empty sorted set. The command must give it a key, which is `key` if that is known,
    /// and at least one member.
    pub fn create_set(&mut self, key: Option<&[u8]>) -> Id {
        let id = self.new_id();
        self.buffer.record_effect(&Effect::CreateSet(id));
        self.state.create_set(WantedSet::new(id, key));
        id
    }

    /// The sorted set `id` at `key`, loaded now if it is not in memory. It stays there until the end
    /// of the command.
    #[inline]
    pub fn sorted_set(&mut self, key: &[u8], id: Id) -> Result<&SortedSet> {
        if self.state.sets.use_resident(id, Some(key)).is_none() {
            self.load_set(WantedSet::new(id, Some(key)))?;
            self.state.sets.use_resident(id, Some(key));
        }
        Ok(self.state.sets.get(id))
    }

    /// The same for a set that the command has created, and not yet given a key.
    #[inline]
    pub fn new_set(&mut self, id: Id) -> Result<&SortedSet> {
        if self.state.sets.use_resident(id, None).is_none() {
            self.load_set(WantedSet::new(id, None))?;
        }
        Ok(self.state.sets.get(id))
    }

    /// Makes a set resident. Readers go on while it loads.
    #[cold]
    fn load_set(&mut self, wanted: WantedSet) -> Result<()> {
        if let Some(load) = self.state.plan_load(wanted) {
            self.admitting_readers(|_| load.run())?;
        }
        self.state.make_resident(wanted)
    }

    /// Runs `body`, which reads sorted sets and may be run again, so that other threads do not wait
    /// for the loading of those.
    #[inline]
    pub fn read_sets<T>(&mut self, mut body: impl FnMut(View) -> Result<T>) -> Result<T> {
        for _ in 0..MAX_DEFERRED_LOADS {
            match self.view().deferring_loads(&mut body) {
                Ok(result) => return result,
                Err(wanted) => self.load_set(wanted)?,
            }
        }
        body(self.view())
    }

    /// Gets back within the memory budget. No command may be in the middle of changing a set.
    #[inline]
    pub fn maintain(&mut self) {
        if self.state.needs_maintenance() {
            self.state.maintain();
            self.state.take_garbage();
        }
    }

    /// Adds a member that is not in the set. `score` must not be NaN; -0 is stored as 0.
    pub fn push_member(&mut self, id: Id, name: &[u8], score: f64) -> Result<()> {
        check_name("a member", name)?;
        if self.new_set(id)?.columns().len() == MAX_MEMBERS {
            let cause = format!("a sorted set holds at most {MAX_MEMBERS} members");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let score = score + 0.0;
        self.buffer.record_effect(&Effect::EditSet(id, Edit::Push { name, score }));
        self.state.push_member(id, name, score);
        Ok(())
    }

    /// Changes the score of the member at `slot`, which must have come from [`Self::sorted_set`]. `score`
    /// must not be NaN; -0 is stored as 0.
    #[inline]
    pub fn set_score(&mut self, id: Id, slot: u32, score: f64) {
        let score = score + 0.0;
        self.buffer.record_effect(&Effect::EditSet(id, Edit::Score { slot, score }));
        self.state.set_score(id, slot, score);
    }

    /// Puts a member that is not in the set in the place of the one at `slot`, which must have come
    /// from [`Self::sorted_set`]. `score` must not be NaN; -0 is stored as 0.
    #[inline]
    pub fn replace_member(&mut self, id: Id, slot: u32, name: &[u8], score: f64) -> Result<()> {
        check_name("a member", name)?;
        let score = score + 0.0;
        // The new member is the last, and so moves into the slot that the removal frees.
        self.buffer.record_effect(&Effect::EditSet(id, Edit::Push { name, score }));
        self.buffer.record_effect(&Effect::EditSet(id, Edit::Remove { slot }));
        self.state.replace_member(id, slot, name, score);
        Ok(())
    }

    /// Removes the member at `slot`, which must have come from [`Self::sorted_set`]. The last member moves
    /// into the slot. If none is left, the command must remove the key.
    pub fn remove_member(&mut self, id: Id, slot: u32) {
        self.buffer.record_effect(&Effect::EditSet(id, Edit::Remove { slot }));
        self.state.remove_member(id, slot);
    }
}
