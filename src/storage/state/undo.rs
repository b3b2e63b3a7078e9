//! The changes that a transaction makes to the state, and the log that undoes them.
//!
//! A transaction changes the state in place. Undoing a step gives the step that makes the change
//! again, so the log serves for more than a rollback: while the writer waits for the disk, a reader
//! can *hide* the uncommitted changes, and the writer redoes them afterwards.

use smallvec::SmallVec;

use super::memtable::{RowChange, RowUndo};
use super::{CachedValue, DbState, Memtable};
use crate::format::row::{Counters, Id};
use crate::storage::zset::WantedSet;
use crate::types::Bytes;

/// A log that a large transaction has grown beyond this many steps is shrunk afterwards.
const KEPT_STEPS: usize = 4096;

#[derive(Default)]
pub(super) struct UndoLog {
    /// The steps that undo the uncommitted changes, oldest first.
    steps: Vec<Undo>,
    lending: Lending,
}

/// Whether the transaction under way has lent the state to readers.
#[derive(Default)]
enum Lending {
    #[default]
    NotLent,
    /// The uncommitted changes are still in the state. It has the committed counters.
    Exposed(Counters),
    /// The uncommitted changes are undone. It has them, and the transaction's counters.
    Hidden(RedoLog, Counters),
}

/// Holds the usual name in a leaderboard's order without an allocation.
type MemberName = SmallVec<[u8; 32]>;

/// What undoes one change to the state.
enum Undo {
    Row(RowUndo),
    /// The memtable before a FLUSHALL, and the first id allocated after it.
    Clear(Box<Memtable>, Id),
    CreateSet(WantedSet),
    /// A dropped set stays in memory until the commit, so there is nothing to undo.
    DropSet(Id),
    /// A member was added in the last slot.
    Push(Id),
    /// The slot whose score changed, and its old score.
    Score(Id, u32, f64),
    /// The slot, name and score of a removed member.
    Remove(Id, u32, MemberName, f64),
    /// The slot, name and score of a member that was replaced.
    Replace(Id, u32, MemberName, f64),
}

/// What makes an undone change again.
enum Redo {
    Row(RowChange),
    Clear(Id),
    CreateSet(WantedSet),
    DropSet(Id),
    Push(Id, Bytes, f64),
    Score(Id, u32, f64),
    Remove(Id, u32),
    Replace(Id, u32, MemberName, f64),
}

/// Changes that have been undone, newest first.
pub(crate) struct RedoLog(Vec<Redo>);

/// # Changes
///
/// A sorted set must be resident to be changed.
impl DbState {
    /// Sets or deletes a row. Returns its old content, if that was cached.
    ///
    /// No row comes into the cache by being written: most are not read again soon.
    #[inline]
    pub fn set_row(
        &mut self,
        row: Bytes,
        value: Option<Bytes>,
        content: impl FnOnce() -> CachedValue,
    ) -> Option<CachedValue> {
        self.admit_rows();
        let old = match value {
            Some(_) => self.cache.replace(&row, content),
            None => self.cache.remove(&row),
        };
        self.undo.steps.push(Undo::Row(self.active.set(row, value)));
        old
    }

    /// Deletes every row, and every sorted set with an id below `first_kept`.
    pub fn clear(&mut self, first_kept: Id) {
        let memtable = Box::new(self.replace_memtable(Memtable::cleared()));
        self.undo.steps.push(Undo::Clear(memtable, first_kept));
    }

    pub fn create_set(&mut self, set: WantedSet) {
        self.sets.create(set);
        self.undo.steps.push(Undo::CreateSet(set));
    }

    /// Drops a set, which need not be resident.
    pub fn drop_set(&mut self, id: Id) {
        self.undo.steps.push(Undo::DropSet(id));
    }

    #[inline]
    pub fn push_member(&mut self, id: Id, name: &[u8], score: f64) {
        self.sets.get_mut(id).push(name, score);
        self.undo.steps.push(Undo::Push(id));
    }

    #[inline]
    pub fn set_score(&mut self, id: Id, slot: u32, score: f64) {
        let set = self.sets.get_mut(id);
        self.undo.steps.push(Undo::Score(id, slot, set.columns().score(slot)));
        set.set_score(slot, score);
    }

    #[inline]
    pub fn remove_member(&mut self, id: Id, slot: u32) {
        let set = self.sets.get_mut(id);
        let columns = set.columns();
        let step =
            Undo::Remove(id, slot, MemberName::from_slice(columns.name(slot)), columns.score(slot));
        self.undo.steps.push(step);
        set.swap_remove(slot);
    }

    #[inline]
    pub fn replace_member(&mut self, id: Id, slot: u32, name: &[u8], score: f64) {
        let (old_name, old_score) = self.exchange_member(id, slot, name, score);
        self.undo.steps.push(Undo::Replace(id, slot, old_name, old_score));
    }

    /// Puts a member in `slot`, and returns the one who was there.
    #[inline]
    fn exchange_member(&mut self, id: Id, slot: u32, name: &[u8], score: f64) -> (MemberName, f64) {
        let set = self.sets.get_mut(id);
        let old = (MemberName::from_slice(set.columns().name(slot)), set.columns().score(slot));
        set.replace(slot, name, score);
        old
    }
}

/// # Undoing and redoing
impl DbState {
    /// The number of changes that can be undone.
    #[inline]
    pub fn undo_len(&self) -> usize {
        self.undo.steps.len()
    }

    /// Undoes all changes but the first `len`, for good.
    pub fn roll_back_to(&mut self, len: usize) {
        while self.undo_last(len).is_some() {}
    }

    /// Undoes all changes but the first `len`, so that they can be redone.
    pub fn rewind_to(&mut self, len: usize) -> RedoLog {
        RedoLog(std::iter::from_fn(|| self.undo_last(len)).collect())
    }

    /// Undoes the last change, unless only `kept` are left.
    fn undo_last(&mut self, kept: usize) -> Option<Redo> {
        if self.undo_len() <= kept {
            return None;
        }
        Some(match self.undo.steps.pop()? {
            Undo::Row(before) => {
                self.admit_rows();
                let change = self.active.undo(before);
                self.cache.remove(&change.0);
                Redo::Row(change)
            }
            Undo::Clear(memtable, first_kept) => {
                self.replace_memtable(*memtable);
                Redo::Clear(first_kept)
            }
            Undo::CreateSet(set) => {
                self.sets.remove(set.id);
                Redo::CreateSet(set)
            }
            Undo::DropSet(id) => Redo::DropSet(id),
            Undo::Push(id) => {
                let set = self.sets.get_mut(id);
                let columns = set.columns();
                let last = columns.len() - 1;
                let redo = Redo::Push(id, columns.name(last).into(), columns.score(last));
                set.swap_remove(last);
                redo
            }
            Undo::Score(id, slot, score) => {
                let set = self.sets.get_mut(id);
                let redo = Redo::Score(id, slot, set.columns().score(slot));
                set.set_score(slot, score);
                redo
            }
            Undo::Remove(id, slot, name, score) => {
                self.sets.get_mut(id).swap_insert(slot, &name, score);
                Redo::Remove(id, slot)
            }
            Undo::Replace(id, slot, name, score) => {
                let (name, score) = self.exchange_member(id, slot, &name, score);
                Redo::Replace(id, slot, name, score)
            }
        })
    }

    /// Redoes the oldest `count` changes in `log`. No set may have been evicted since they were
    /// undone.
    pub fn redo(&mut self, log: &mut RedoLog, count: usize) {
        for step in std::iter::from_fn(|| log.0.pop()).take(count) {
            match step {
                Redo::Row((row, value)) => {
                    // Readers may have asked for the old value to be cached.
                    self.admit_rows();
                    self.cache.remove(&row);
                    self.undo.steps.push(Undo::Row(self.active.set(row, value)));
                }
                Redo::Clear(first_kept) => self.clear(first_kept),
                Redo::CreateSet(set) => self.create_set(set),
                Redo::DropSet(id) => self.drop_set(id),
                Redo::Push(id, name, score) => self.push_member(id, &name, score),
                Redo::Score(id, slot, score) => self.set_score(id, slot, score),
                Redo::Remove(id, slot) => self.remove_member(id, slot),
                Redo::Replace(id, slot, name, score) => self.replace_member(id, slot, &name, score),
            }
        }
    }

    /// Makes the changes so far final in memory: it forgets how to undo them, and retires what they
    /// dropped.
    #[inline]
    pub fn settle(&mut self) {
        for step in self.undo.steps.drain(..) {
            match step {
                Undo::Clear(memtable, first_kept) => {
                    self.garbage.push(memtable);
                    self.sets.remove_before(first_kept);
                }
                Undo::DropSet(id) => self.sets.remove(id),
                _ => {}
            }
        }
        self.undo.steps.shrink_to(KEPT_STEPS);
    }
}

/// # Lending the state to readers
impl DbState {
    /// Records that readers may see the state, though a transaction is under way that began with
    /// the counters `committed`.
    #[inline]
    pub(super) fn begin_lending(&mut self, committed: Counters) {
        self.undo.lending = Lending::Exposed(committed);
    }

    /// Whether a transaction is under way. Nothing may then be evicted, frozen or installed.
    #[inline]
    pub(super) fn is_lent(&self) -> bool {
        !matches!(self.undo.lending, Lending::NotLent)
    }

    /// Whether [`Self::hide_uncommitted`] must come before a read.
    #[inline]
    pub(super) fn exposes_uncommitted(&self) -> bool {
        matches!(self.undo.lending, Lending::Exposed(_))
    }

    pub(super) fn hide_uncommitted(&mut self) {
        if let Lending::Exposed(committed) = self.undo.lending {
            let counters = std::mem::replace(&mut self.counters, committed);
            self.undo.lending = Lending::Hidden(self.rewind_to(0), counters);
        }
    }

    /// Gives the state back to the transaction, with all of its changes.
    #[inline]
    pub(super) fn end_lending(&mut self) {
        if let Lending::Hidden(mut log, counters) = std::mem::take(&mut self.undo.lending) {
            self.redo(&mut log, usize::MAX);
            self.counters = counters;
        }
    }
}
