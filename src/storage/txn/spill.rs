//! Spilling: a transaction that is too large for memory or for the WAL writes its changes into an
//! open update of the store, and commits that as a checkpoint.
//!
//! A spill may come inside savepoints. The changes since the oldest of them are then journalled in
//! the store, so that each savepoint can still be rolled back to.

use std::sync::Arc;

use super::Txn;
use super::buffer::{Savepoint, Spill};
use crate::error::{Error, Result};
use crate::storage::checkpoint::reclaimed_after;
use crate::storage::state::DbState;
use crate::storage::state::pressure::TRANSACTION_SPILLS;
use crate::storage::store::{JournalMark, StoreUpdate};

impl Txn<'_> {
    /// The size of the transaction's changes so far, as WAL effects.
    pub fn bytes_written(&self) -> u64 {
        self.buffer.spill.as_ref().map_or(0, |spill| spill.bytes) + self.buffer.record.len() as u64
    }

    #[inline]
    pub(super) fn spill_if_large(&mut self) -> Result<()> {
        let is_large = self.buffer.record.len() as u64 > self.shared.config.ring_limit() / 2
            || self.state.memory_pressure() >= TRANSACTION_SPILLS;
        if is_large { self.spill().map(drop) } else { Ok(()) }
    }

    /// Moves all changes, this transaction's among them, into an open update of the store.
    #[cold]
    fn spill(&mut self) -> Result<Arc<StoreUpdate>> {
        let checkpointer = self.checkpointer;
        let update = self.open_update()?;
        let written = checkpointer.run_step(|| self.write_savepoint_by_savepoint(&update));
        written.inspect_err(|_| self.abandon_update(&update))?;
        let bytes = self.bytes_written();
        self.buffer.spill.as_mut().expect("the update is open").bytes = bytes;
        self.buffer.reset();
        self.state.maintain();
        self.state.take_garbage();
        checkpointer.wal.file.check().map(|()| update)
    }

    fn open_update(&mut self) -> Result<Arc<StoreUpdate>> {
        if let Some(spill) = &self.buffer.spill {
            return Ok(spill.update.clone());
        }
        let checkpointer = self.checkpointer;
        checkpointer.finish();
        checkpointer.install(self.state);
        checkpointer.wal.file.check()?;
        checkpointer.wal.file.check_not_replaced()?;
        let update = Arc::new(checkpointer.store.begin()?);
        let before = self.state.store().clone();
        self.buffer.spill = Some(Spill { update: update.clone(), rows: 0, bytes: 0, before });
        Ok(update)
    }

    /// Writes the changes up to each savepoint that is still in memory, marks the journal there, and
    /// then writes the rest. No set is evicted in between, as later changes to it are yet to be redone.
    fn write_savepoint_by_savepoint(&mut self, update: &Arc<StoreUpdate>) -> Result<()> {
        let savepoints = &self.buffer.savepoints;
        let spilled = savepoints.partition_point(|savepoint| savepoint.journal.is_some());
        if spilled == 0 {
            update.discard_journal()?;
        }
        let mut written = savepoints.get(spilled).map_or(usize::MAX, |first| first.undo);
        let mut later = self.state.rewind_to(written);
        for depth in spilled..savepoints.len() {
            let undo = self.buffer.savepoints[depth].undo;
            self.state.redo(&mut later, undo - written);
            written = undo;
            self.write_changes(update)?;
            self.buffer.savepoints[depth].journal = Some(update.mark_journal()?);
        }
        self.state.redo(&mut later, usize::MAX);
        self.write_changes(update)
    }

    fn write_changes(&mut self, update: &Arc<StoreUpdate>) -> Result<()> {
        self.state.settle();
        let frozen = self.state.freeze();
        let rows = self.state.copy_chunks(frozen).write(update)?;
        self.buffer.spill.as_mut().expect("the update is open").rows += rows;
        self.state.forget_frozen(update.clone());
        Ok(())
    }

    /// Rolls back to a savepoint that a spill has passed. Nothing that is in memory can be kept.
    #[cold]
    pub(super) fn roll_back_spilled(&mut self, savepoint: Savepoint, mark: JournalMark) {
        let update = self.buffer.spill.as_ref().expect("it has spilled").update.clone();
        self.state.counters = savepoint.counters;
        self.buffer.truncate_events(savepoint.events);
        match self.checkpointer.run_step(|| update.roll_back(mark)) {
            Ok(()) => self.restart_from(&update),
            Err(_) => self.abandon_update(&update),
        }
    }

    /// Replaces the state by one that has only what is in `update`.
    fn restart_from(&mut self, update: &Arc<StoreUpdate>) {
        let budget = self.shared.config.memory_budget;
        let state = DbState::new(update.clone(), self.state.counters, budget);
        self.state.replace(Ok(state));
        self.buffer.reset();
    }

    /// Makes all further reads of this transaction fail, after an error that has left its update
    /// half written. The file refuses further writes already.
    fn abandon_update(&mut self, update: &Arc<StoreUpdate>) {
        _ = update.abort();
        self.restart_from(update);
    }

    /// Spills the remaining changes, and commits the update of the store as a checkpoint.
    #[cold]
    pub(super) fn commit_spill(&mut self) -> Result<()> {
        self.buffer.savepoints.clear();
        self.start_lineage()?;
        let update = self.spill()?;
        let checkpointer = self.checkpointer;
        let reclaimed = reclaimed_after(self.buffer.spill.as_ref().expect("it has spilled").rows);
        let wal = &checkpointer.wal;
        wal.file.check_not_replaced()?;
        let commit = || checkpointer.commit(&update, reclaimed, self.state.counters, wal.head());
        let store = checkpointer.run_step(commit).map_err(Error::with_unknown_outcome)?;
        self.state.set_store(store);
        self.buffer.spill = None;
        Ok(())
    }
}
