//! Beginning, committing and rolling back a transaction. It commits as a WAL record. If it is too
//! large for that, it [spills](super::spill).
//!
//! Writers take turns by the writer lock, and then check out the state. Readers have the state
//! while the record is written, and the fsync comes after both locks are released.

use std::sync::Arc;

use super::Txn;
use super::buffer::{Savepoint, TxnBuffer};
use crate::error::{Error, Result};
use crate::format::effect::Effect;
use crate::format::record::RECORD_HEADER_LEN;
use crate::storage::checkpoint::Checkpointer;
use crate::storage::config::Config;
use crate::storage::notify::ChangeFeed;
use crate::storage::recovery;
use crate::storage::state::pressure::WRITERS_WAIT;
use crate::storage::state::{Checkout, DbState, FrozenChanges, StateLock};
use crate::storage::store::RowSource;
use crate::storage::view::{ViewContext, ViewScope};
use crate::sync::{Mutex, MutexGuard};
use crate::types::Durability;

/// How many expired keys a commit deletes, beyond one for each of its own changes. So they cannot
/// pile up.
const SWEEP_LIMIT: usize = 4;
/// How many more a commit deletes if it starts a checkpoint.
const SWEEP_BEFORE_CHECKPOINT: usize = 1000;

/// What readers and writers share.
pub(crate) struct SharedState {
    /// The data, under the state lock.
    pub state: StateLock,
    /// The transaction buffer, under the writer lock.
    pub writer: Mutex<TxnBuffer>,
    pub context: ViewContext,
    pub change_feed: ChangeFeed,
    pub config: Config,
}

impl SharedState {
    /// Writes all changes to the store now. The caller holds the writer lock.
    pub fn checkpoint(&self, checkpointer: &Checkpointer) -> Result<()> {
        self.finish_checkpoint(checkpointer)?;
        let frozen = self.state.write().get_mut()?.freeze();
        self.start_checkpoint(frozen, checkpointer);
        self.finish_checkpoint(checkpointer)
    }

    /// Queues a checkpoint of `frozen`. The caller has held the writer lock since it froze the
    /// state.
    fn start_checkpoint(&self, frozen: FrozenChanges, checkpointer: &Checkpointer) {
        let state = self.state.read();
        let copy = || Ok(state.get()?.copy_chunks(frozen));
        // After a failure the state stays frozen, and whoever finishes the checkpoint is told why.
        if let Ok(batch) = checkpointer.run_step(copy) {
            checkpointer.start(batch);
        }
    }

    /// Completes the checkpoint under way, if any. The caller holds the writer lock.
    pub fn finish_checkpoint(&self, checkpointer: &Checkpointer) -> Result<()> {
        checkpointer.finish();
        let mut guard = self.state.write();
        let state = guard.get_mut()?;
        let retired = checkpointer.install(state);
        let is_frozen = state.is_frozen();
        drop(guard);
        drop(retired);
        if is_frozen { checkpointer.wal.file.check() } else { Ok(()) }
    }

    /// Builds the state afresh from `store` and the WAL, which drops whatever is in neither.
    pub fn reload(
        &self,
        store: Arc<dyn RowSource>,
        checkpointer: &Checkpointer,
    ) -> Result<DbState> {
        let file = &checkpointer.wal.file;
        let recovered = recovery::replay_over(store, &*file.disk, &file.header(), &self.config);
        recovered.map(|recovered| recovered.state).map_err(|error| file.fail(error))
    }
}

/// A transaction under way, which holds the writer lock and the state lock. Dropping it rolls it
/// back.
pub(crate) struct WriteTxn<'a> {
    /// Declared before the writer lock, so that it is released first.
    checkout: Checkout<'a>,
    buffer: MutexGuard<'a, TxnBuffer>,
    shared: &'a SharedState,
    checkpointer: &'a Checkpointer,
    scope: ViewScope<'a>,
    /// Where the transaction began.
    start: Savepoint,
    is_committed: bool,
}

impl<'a> WriteTxn<'a> {
    /// Takes the locks, having first waited for a checkpoint if the WAL or the memtable is full.
    pub fn begin(shared: &'a SharedState, checkpointer: &'a Checkpointer) -> Result<Self> {
        let mut buffer = shared.writer.lock();
        let wal = &checkpointer.wal;
        let is_wal_full = || wal.free() < wal.size() / 8;
        if is_wal_full() {
            checkpointer.note_wal_full();
            shared.finish_checkpoint(checkpointer)?;
            if is_wal_full() {
                shared.checkpoint(checkpointer)?;
            }
        }
        let mut checkout = shared.state.check_out()?;
        if checkout.state.memory_pressure() >= WRITERS_WAIT {
            drop(checkout);
            shared.finish_checkpoint(checkpointer)?;
            checkout = shared.state.check_out()?;
        }
        wal.file.check()?;
        buffer.truncate_events(0);
        buffer.must_sync = None;
        buffer.savepoints.clear();
        buffer.records_events = shared.change_feed.has_listeners();
        let start = buffer.savepoint(&checkout.state);
        let scope = shared.context.scope();
        Ok(Self { checkout, buffer, shared, checkpointer, scope, start, is_committed: false })
    }

    /// The transaction, for commands to write through.
    #[inline]
    pub fn txn(&mut self) -> Txn<'_> {
        Txn {
            state: &mut self.checkout.state,
            buffer: &mut self.buffer,
            scope: &self.scope,
            checkpointer: self.checkpointer,
            shared: self.shared,
            committed: self.start.counters,
        }
    }

    /// Whether the commit is to be synced before it returns.
    #[inline]
    pub fn must_sync(&self) -> bool {
        self.buffer.must_sync.unwrap_or(self.shared.config.durability == Durability::Sync)
    }

    /// Commits, and returns the WAL position that must be synced for the commit to be durable.
    pub fn commit(self) -> Result<u64> {
        self.commit_showing(|_| ())
    }

    /// Like [`Self::commit`]. It first shows the WAL record to `show`.
    #[inline]
    pub fn commit_showing(self, show: impl FnOnce(&[u8])) -> Result<u64> {
        self.commit_sweeping(SWEEP_LIMIT, show)
    }

    /// Commits, having deleted every expired key that the sweep does not hold back.
    pub fn commit_after_full_sweep(self) -> Result<u64> {
        self.commit_sweeping(usize::MAX / 2, |_| ())
    }

    /// Commits, having deleted up to `sweep` expired keys beyond one for each change.
    fn commit_sweeping(mut self, sweep: usize, show: impl FnOnce(&[u8])) -> Result<u64> {
        let checkpointer = self.checkpointer;
        let wal = &checkpointer.wal;
        wal.file.check()?;
        let mut txn = self.txn();
        let sweep_quota = sweep + txn.state.undo_len();
        let is_due = checkpointer.is_due(txn.state);
        let swept =
            txn.sweep(if is_due { sweep_quota + SWEEP_BEFORE_CHECKPOINT } else { sweep_quota })?;
        if txn.state.counters != txn.committed {
            txn.buffer.record_effect(&Effect::Counters(txn.state.counters));
        }

        show(&txn.buffer.record);
        txn.write_to_file()?;
        txn.buffer.settle(txn.state);
        if let Some(swept) = swept {
            txn.state.sweep = swept;
        }
        if txn.state.needs_maintenance() {
            txn.state.maintain();
        }
        if let Some(retired) = checkpointer.install(txn.state) {
            checkpointer.discard(retired);
        }
        let frozen = checkpointer.is_due(txn.state).then(|| txn.state.freeze());
        self.is_committed = true;
        if !self.buffer.events.is_empty() {
            let events = std::mem::take(&mut self.buffer.events);
            #[cfg(feature = "server")]
            self.shared.change_feed.run_hooks(&events, self.buffer.taken);
            // Another thread may announce the events at once. A read must then show the commit.
            self.checkout.check_in();
            self.shared.change_feed.queue_commit(events, wal.head());
        }
        if let Some(frozen) = frozen {
            self.checkout.check_in();
            self.shared.start_checkpoint(frozen, checkpointer);
        }
        Ok(wal.head())
    }
}

impl Drop for WriteTxn<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_committed {
            return;
        }
        let state = &mut self.checkout.state;
        match self.buffer.spill.take() {
            None => self.buffer.roll_back(self.start, state),
            Some(spill) => {
                _ = spill.update.abort().map_err(|error| self.checkpointer.wal.file.fail(error));
                state.replace(self.shared.reload(spill.before, self.checkpointer));
            }
        }
        self.buffer.reset();
    }
}

impl Txn<'_> {
    /// Puts the transaction in the file, which commits it.
    #[inline]
    fn write_to_file(&mut self) -> Result<()> {
        let checkpointer = self.checkpointer;
        let wal = &checkpointer.wal;
        if self.buffer.spill.is_some() {
            return self.commit_spill();
        } else if self.buffer.record.len() == RECORD_HEADER_LEN {
            return Ok(());
        } else if wal.file.disk.cipher().is_some() {
            self.bind_to_lineage()?;
        }
        let len = wal.space_for(self.buffer.record.len());
        if len > wal.free() && !self.admitting_readers(|_| checkpointer.make_room(len))? {
            return self.commit_spill();
        }
        self.admitting_readers(|buffer| {
            wal.file.check_not_replaced_if_due()?;
            // A write that fails may have left the whole record in the file.
            wal.append(&mut buffer.record).map_err(Error::with_unknown_outcome)
        })
    }
}
