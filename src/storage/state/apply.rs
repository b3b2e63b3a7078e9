//! Applying a committed WAL record to the state.
//!
//! This is the one way in which a transaction that ran elsewhere gets into memory: in recovery, in
//! salvage, and when a handle follows another. The state may be live. Cached rows,
//! resident sets and the expiry sweep are kept in step, and a checkpoint may be under way.

use super::{DbState, Memtable};
use crate::error::{Error, Result};
use crate::format::effect::{self, Effect};
use crate::format::row::{self, Id};
use crate::types::Bytes;

impl DbState {
    /// Applies a whole record. After an error the record may be half applied, so the caller must
    /// not let the state be read.
    pub fn apply_record(&mut self, record: &[u8]) -> Result<()> {
        for effect in effect::in_record(record) {
            self.apply_effect(effect?)?;
        }
        Ok(())
    }

    /// Reads the rows that `record` patches or checks. That is all the I/O of applying it to a state with no
    /// changes of its own, so a caller can find a read error before it changes anything.
    pub fn read_patched_rows(&self, record: &[u8]) -> Result<()> {
        for effect in effect::in_record(record) {
            match effect? {
                Effect::Patch { row, .. } => self.uncached(row)?,
                Effect::Lineage(_) => self.uncached(row::LINEAGE)?,
                _ => None,
            };
        }
        Ok(())
    }

    /// Moves onto the store of `other`, which has the same contents over a later checkpoint, and
    /// keeps the resident sets and the row cache. `other` may have no changes of its own, and no
    /// checkpoint may be under way.
    /// `other` is left with what is no longer needed, and must only be dropped.
    pub fn rebase(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.store, &mut other.store);
        std::mem::swap(&mut self.page_lookup, &mut other.page_lookup);
        std::mem::swap(&mut self.active, &mut other.active);
        self.sets.rebase(&mut other.sets);
        self.maintain();
    }

    #[inline]
    pub fn apply_effect(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Put { row, value } => self.apply_row(row, Some(value)),
            Effect::Delete { row } => self.apply_row(row, None),
            Effect::Patch { row, front, back, middle } => {
                let old = self.uncached(row)?;
                let value = old.and_then(|old| effect::patch(&old, front, back, middle));
                let value = value.ok_or_else(|| Error::corrupt("the log changes a missing row"))?;
                self.apply_row(row, Some(&value));
            }
            Effect::Clear => {
                self.replace_memtable(Memtable::cleared());
                self.sets.remove_before(Id(u64::MAX));
            }
            Effect::Lineage(id) if self.uncached(row::LINEAGE)?.as_deref() == Some(id) => {}
            Effect::Lineage(_) => {
                return Err(Error::corrupt("the log has a record from another copy of the file"));
            }
            Effect::Counters(counters) => self.counters = counters,
            Effect::CreateSet(id) => self.sets.apply_create(id, self.is_frozen()),
            Effect::DropSet(id) => self.sets.remove(id),
            Effect::EditSet(id, edit) => {
                self.sets.apply_edit(id, edit, &self.store, self.frozen.is_some())?
            }
        }
        Ok(())
    }

    /// Sets or deletes a row, with no way to undo it.
    fn apply_row(&mut self, row: &[u8], value: Option<&[u8]>) {
        let row = Bytes::from(row);
        self.admit_rows();
        self.cache.remove(&row);
        if row == row::CLOCK_MARKS {
            self.sweep.marks = None;
        } else if row.first() == Some(&row::EXPIRY) && value.is_some() {
            self.sweep.note_expiry_row(&row);
        }
        self.active.set(row, value.map(Bytes::from));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::effect::Edit;
    use crate::format::row::Counters;
    use crate::storage::store;
    use crate::storage::zset::WantedSet;

    const SET: Id = Id(1);

    fn state_with_a_set() -> DbState {
        let mut state = DbState::new(store::nothing(), Counters::default(), 1 << 20);
        state.apply_effect(Effect::CreateSet(SET)).unwrap();
        push(&mut state, b"ada");
        state
    }

    fn push(state: &mut DbState, name: &[u8]) {
        state.apply_effect(Effect::EditSet(SET, Edit::Push { name, score: 1.0 })).unwrap();
    }

    /// After evicting all that can be evicted.
    fn members(state: &mut DbState) -> Vec<(Bytes, f64)> {
        state.release();
        let set = state.load_set(SET, None).unwrap();
        let mut members = Vec::new();
        set.visit(0..set.len(), false, |name, score| members.push((name.into(), score)));
        members
    }

    #[test]
    fn an_edit_comes_after_the_states_own_changes_to_the_set() {
        let mut state = state_with_a_set();
        state.make_resident(WantedSet::new(SET, None)).unwrap();
        state.sets.get_mut(SET).push(b"bo", 2.0);
        state.apply_effect(Effect::EditSet(SET, Edit::Score { slot: 1, score: 0.5 })).unwrap();
        assert_eq!(members(&mut state), [("bo".into(), 0.5), ("ada".into(), 1.0)]);
    }

    #[test]
    fn an_edit_during_a_checkpoint_outlasts_it() {
        let mut state = state_with_a_set();
        state.freeze();
        push(&mut state, b"bo");
        state.finish_checkpoint(store::nothing());
        assert_eq!(members(&mut state), [("ada".into(), 1.0), ("bo".into(), 1.0)]);
    }

    #[test]
    fn a_preload_that_an_edit_has_overtaken_is_dropped() {
        let mut state = state_with_a_set();
        let load = state.plan_preload(WantedSet::new(SET, None), 0).unwrap();
        push(&mut state, b"bo");
        load.run().unwrap();
        state.maintain();
        assert_eq!(state.load_set(SET, None).unwrap().len(), 2);
    }

    #[test]
    fn an_edit_that_does_not_fit_a_resident_set_is_an_error() {
        let edits = [
            Edit::Push { name: b"ada", score: 1.0 },
            Edit::Push { name: b"bo", score: f64::NAN },
            Edit::Score { slot: 1, score: 1.0 },
            Edit::Remove { slot: 1 },
        ];
        for edit in edits {
            let mut state = state_with_a_set();
            state.make_resident(WantedSet::new(SET, None)).unwrap();
            let error = state.apply_effect(Effect::EditSet(SET, edit)).unwrap_err();
            assert_eq!(error.kind(), crate::ErrorKind::Corrupt);
        }
    }
}
