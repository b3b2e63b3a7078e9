//! Checkpoints: writing the changes in memory to the store, which frees their space in the WAL.
//!
//! A writer freezes the changes under the state lock, and queues them here as a batch. Whichever
//! thread gets to the batch first writes it, without that lock. Whoever next holds the lock
//! installs the resulting snapshot of the store. So a checkpoint never waits for the state lock,
//! and the holder of that lock may wait for a checkpoint.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::env::panics;
use super::recovery::CommitPoint;
use super::state::pressure::CHECKPOINT_STARTS;
use super::state::{CheckpointBatch, DbState, RetiredState};
use super::store::{RowSource, StoreUpdate, WritableStore};
use super::wal::Wal;
use crate::error::Result;
use crate::format::header::Header;
use crate::format::row::{Counters, Meta};
use crate::sync::{Condvar, Mutex, MutexGuard};

/// By what factor the WAL grows at a time.
const WAL_GROWTH_FACTOR: u64 = 4;

/// How many rows of dropped collections a checkpoint deletes, if it writes `rows` rows.
pub(super) fn reclaimed_after(rows: usize) -> usize {
    2 * rows + 10_000
}

/// Writes checkpoints. It owns the WAL and the store of a file that is open for writing.
pub(crate) struct Checkpointer {
    pub wal: Arc<Wal>,
    pub store: WritableStore,
    /// The number of the last checkpoint.
    last: AtomicU64,
    /// Every commit after the checkpoint with this number has had a WAL record.
    logged_since: AtomicU64,
    /// The size beyond which the WAL does not grow.
    ring_limit: u64,
    /// Whether a writer has had to wait for room in the WAL since it last grew.
    wal_was_full: AtomicBool,
    queue: Mutex<CheckpointQueue>,
    queue_changed: Condvar,
}

/// The one checkpoint that can be under way, at whichever stage it is.
#[derive(Default)]
struct CheckpointQueue {
    /// A batch that waits to be written, and the WAL position at which it was frozen.
    queued: Option<(CheckpointBatch, u64)>,
    /// Whether a thread is writing a batch.
    is_running: bool,
    /// The snapshot of the store that holds the batch, until it is installed. After a failure there
    /// is none, and the state stays frozen.
    written: Option<Arc<dyn RowSource>>,
    /// What the last checkpoint made needless, for the checkpoint thread to free.
    retired: Option<RetiredState>,
    /// Whether the checkpoint thread is to end.
    is_closing: bool,
}

impl Checkpointer {
    pub fn new(wal: Arc<Wal>, store: WritableStore, last: u64, ring_limit: u64) -> Self {
        // Shared writers go on from each other's checkpoints, and keep what the header promises.
        let promised = wal.file.header().logged_since;
        let logged_since = if wal.is_shared && promised > 0 { promised } else { last };
        Self {
            wal,
            store,
            last: last.into(),
            logged_since: logged_since.into(),
            ring_limit,
            wal_was_full: AtomicBool::new(false),
            queue: Mutex::default(),
            queue_changed: Condvar::new(),
        }
    }

    /// The last commit.
    pub(super) fn commit_point(&self) -> CommitPoint {
        let salt = self.wal.file.header().salt;
        let checkpoint = self.last.load(Relaxed);
        CommitPoint { salt, checkpoint, head: self.wal.head() }
    }

    /// Goes on from where the other writers of a shared file have left it: with `header`, and with the
    /// WAL ending at `head`.
    #[inline]
    pub fn adopt(&self, header: &Header, head: u64) {
        self.wal.advance_to(head);
        if header.generation != self.wal.file.generation() {
            self.wal.adopt(header);
            self.store.adopt_len(header.store_len);
            self.last.store(header.checkpoint, Relaxed);
            self.logged_since.store(header.logged_since, Relaxed);
        }
    }

    /// Has the header of a shared file describe the store's checkpoint `meta`, which a killed writer may
    /// not have got to, and gives the file a WAL of `ring_size` if it has none.
    pub fn publish(&self, meta: &Meta, ring_size: u64) -> Result<()> {
        self.wal.withdraw_end_marker()?;
        self.last.store(meta.checkpoint, Relaxed);
        self.store.record_in_header(meta, self.logged_since.load(Relaxed))?;
        if self.wal.size() == 0 { self.wal.resize(ring_size) } else { Ok(()) }
    }

    /// Whether a checkpoint waits for a thread to write it.
    #[inline]
    pub fn has_queued(&self) -> bool {
        self.queue.lock().queued.is_some()
    }

    /// Whether it is time to start a checkpoint: the WAL is half full, or memory needs one.
    #[inline]
    pub fn is_due(&self, state: &DbState) -> bool {
        !state.is_frozen()
            && (self.wal.used() >= self.wal.size() / 2
                || state.memory_pressure() >= CHECKPOINT_STARTS)
    }

    /// Records that a writer had to wait for room, so that the WAL grows after the next checkpoint.
    pub fn note_wal_full(&self) {
        self.wal_was_full.store(true, Relaxed);
    }

    /// Makes room in the WAL for a record of `len` bytes, by waiting for the checkpoint under way and
    /// then by growing the WAL. Returns whether that was enough. The caller holds the writer lock.
    #[cold]
    pub fn make_room(&self, len: u64) -> Result<bool> {
        if len > self.ring_limit {
            return Ok(false);
        }
        self.note_wal_full();
        self.finish();
        let needed = self.wal.used() + len;
        if needed > self.wal.size() && needed <= self.ring_limit {
            self.wal.file.check_not_replaced()?;
            self.run_step(|| self.wal.resize(self.ring_limit.min(needed.next_power_of_two())))?;
        }
        self.wal.file.check().map(|()| len <= self.wal.free())
    }

    /// Queues `batch`, which must hold all that is in the WAL, and no unfinished transaction.
    pub fn start(&self, batch: CheckpointBatch) {
        self.queue.lock().queued = Some((batch, self.wal.head()));
        self.queue_changed.notify_all();
    }

    /// Returns once no checkpoint is queued or running. If one is queued, this thread writes it.
    pub fn finish(&self) {
        let mut queue = self.queue.lock();
        self.queue_changed.wait_while(&mut queue, |queue| queue.is_running);
        self.run_queued(&mut queue);
    }

    /// The checkpoint thread's loop body: waits for a batch and writes it. After [`Self::stop`] it
    /// returns false at once.
    pub fn run_next(&self) -> bool {
        let mut queue = self.queue.lock();
        while queue.queued.is_none() && !queue.is_closing {
            match queue.retired.take() {
                Some(retired) => MutexGuard::unlocked(&mut queue, || drop(retired)),
                None => self.queue_changed.wait(&mut queue),
            }
        }
        self.run_queued(&mut queue);
        !queue.is_closing
    }

    /// Has the checkpoint thread end.
    pub fn stop(&self) {
        self.queue.lock().is_closing = true;
        self.queue_changed.notify_all();
    }

    /// Switches `state` to a checkpoint that has been written, if there is one. Returns what that
    /// made needless, which is slow to free and should be dropped after releasing the state lock.
    #[inline]
    pub fn install(&self, state: &mut DbState) -> Option<RetiredState> {
        if !state.is_frozen() {
            return None;
        }
        let written = self.queue.lock().written.take()?;
        Some(state.finish_checkpoint(written))
    }

    /// Leaves `retired` for the checkpoint thread to free.
    #[cold]
    pub fn discard(&self, retired: RetiredState) {
        self.queue.lock().retired = Some(retired);
        self.queue_changed.notify_all();
    }

    fn run_queued(&self, queue: &mut MutexGuard<CheckpointQueue>) {
        let Some((batch, position)) = queue.queued.take() else { return };
        queue.is_running = true;
        let retired = queue.retired.take();
        let written = MutexGuard::unlocked(queue, || {
            let written = self.run_step(|| {
                drop(retired);
                self.write(batch, position)
            });
            // If growing fails, the writable file refuses further writes, but this checkpoint stands.
            written.inspect(|_| _ = self.run_step(|| self.grow_wal())).ok()
        });
        queue.written = written;
        queue.is_running = false;
        self.queue_changed.notify_all();
    }

    /// Runs a part of a checkpoint. If it fails or panics, all further writes are refused with that
    /// error, and those who wait for the checkpoint go on.
    pub fn run_step<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        panics::catch("a checkpoint", step).map_err(|error| self.wal.file.fail(error))
    }

    fn write(&self, batch: CheckpointBatch, position: u64) -> Result<Arc<dyn RowSource>> {
        self.wal.file.check_not_replaced()?;
        let update = self.store.begin()?;
        let rows = batch.write(&update)?;
        let counters = batch.counters;
        drop(batch);
        self.commit_update(&update, reclaimed_after(rows), counters, position)
    }

    /// Commits an `update` that may hold changes for which the WAL has no record, and tells
    /// followers so. No other checkpoint may be under way.
    pub fn commit(
        &self,
        update: &StoreUpdate,
        reclaimed: usize,
        counters: Counters,
        position: u64,
    ) -> Result<Arc<dyn RowSource>> {
        let checkpoint = self.last.load(Relaxed) + 1;
        self.logged_since.store(checkpoint, Relaxed);
        if self.wal.is_shared {
            // Another handle can meet this commit in the store before the header has its number.
            self.wal.file.update_header(|header| header.logged_since = checkpoint)?;
        }
        self.commit_update(update, reclaimed, counters, position)
    }

    /// Commits `update`, as the checkpoint at WAL position `position`. It also deletes up to
    /// `reclaimed` rows of dropped collections.
    fn commit_update(
        &self,
        update: &StoreUpdate,
        reclaimed: usize,
        counters: Counters,
        position: u64,
    ) -> Result<Arc<dyn RowSource>> {
        update.edit(|edits| edits.reclaim(reclaimed))?;
        let checkpoint = self.last.fetch_add(1, Relaxed) + 1;
        let meta = Meta { checkpoint, position, epoch: self.wal.epoch, counters };
        self.store.commit(update, &meta, self.logged_since.load(Relaxed))?;
        self.store.snapshot()
    }

    /// Grows the WAL if a writer has waited for room, or if it is small beside the store, whose
    /// pages would then be rewritten too often. If both hold, it grows to half the store at once:
    /// each step on the way would cost a checkpoint that the writer waits for.
    fn grow_wal(&self) -> Result<()> {
        let size = self.wal.size();
        let suited_size = self.wal.file.header().store_len / 2;
        let was_full = self.wal_was_full.swap(false, Relaxed);
        let is_wanted = (was_full || size < suited_size) && !self.queue.lock().is_closing;
        if is_wanted && size < self.ring_limit {
            let at_least = if was_full { suited_size.next_power_of_two() } else { 0 };
            self.wal.resize(self.ring_limit.min(at_least.max(size * WAL_GROWTH_FACTOR)))?;
        }
        Ok(())
    }
}
