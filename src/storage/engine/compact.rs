//! Compaction: giving back all free space and, when that was asked for, *scrubbing* the file of every
//! trace of what has been deleted.

use std::time::{Duration, Instant};

use super::Engine;
use crate::error::{ErrorKind, Result};
use crate::format::row::{self, Id, Part, STRING_SEGMENT_LEN};
use crate::storage::checkpoint::Checkpointer;
use crate::storage::env::panics;
use crate::storage::state::DbState;
use crate::storage::store::{self, StoreUpdate};
use crate::storage::txn::WriteTxn;

const RETRY_PAUSE: Duration = Duration::from_millis(1);

impl Engine {
    /// Gives back all free space. Reads and writes wait while pages move.
    pub fn compact(&self) -> Result<()> {
        let role = self.attached()?;
        let checkpointer = role.checkpointer()?;
        checkpointer.wal.file.check_not_replaced()?;
        let _no_loads = self.loading.write();
        let _turn = self.take_turn(&role)?;
        WriteTxn::begin(&self.shared, checkpointer)?.commit_after_full_sweep()?;
        let _writer_lock = self.shared.writer.lock();
        self.shared.checkpoint(checkpointer)?;
        let mut guard = self.shared.state.write();
        let state = guard.get_mut()?;
        // Whatever happens, the state must get a store again.
        let compacted = panics::catch("compacting", || Ok(self.compact_store(checkpointer, state)))
            .unwrap_or_else(|panic| Err(checkpointer.wal.file.fail(panic)));
        match checkpointer.store.snapshot() {
            Ok(store) => _ = state.set_store(store),
            Err(error) => _ = guard.replace(Err(checkpointer.wal.file.fail(error))),
        }
        compacted
    }

    /// Compacts the store, for which the WAL must be empty. It leaves `state` without a snapshot,
    /// as pages cannot move while one exists.
    fn compact_store(&self, checkpointer: &Checkpointer, state: &mut DbState) -> Result<()> {
        let wal = &checkpointer.wal;
        let must_scrub = state.uncached(row::SCRUB_REQUEST)?.is_some();
        state.set_store(store::nothing());
        commit(checkpointer, state, usize::MAX, |_| Ok(()))?;
        // Without a ring in the way, the file ends where the store does.
        wal.resize(0)?;
        let move_pages = || self.move_pages(checkpointer);
        let compacted = move_pages().and_then(|()| {
            if must_scrub { scrub(checkpointer, state, move_pages) } else { Ok(()) }
        });
        wal.resize(self.shared.config.smallest_ring).and(compacted)
    }

    /// Has redb compact the store. That is refused while anybody reads it, as the other handles of a
    /// shared file do only for the length of a call.
    fn move_pages(&self, Checkpointer { wal, store, .. }: &Checkpointer) -> Result<()> {
        let start = Instant::now();
        loop {
            let may_wait = wal.is_shared && start.elapsed() < self.shared.config.busy_timeout;
            match store.compact() {
                Err(error) if error.kind() == ErrorKind::Busy && may_wait => {
                    std::thread::sleep(RETRY_PAUSE)
                }
                outcome => return outcome,
            }
        }
    }
}

/// Commits `change` as a checkpoint that also deletes up to `reclaimed` rows of dropped collections.
fn commit(
    checkpointer: &Checkpointer,
    state: &DbState,
    reclaimed: usize,
    change: impl FnOnce(&StoreUpdate) -> Result<()>,
) -> Result<()> {
    checkpointer.run_step(|| {
        let update = checkpointer.store.begin()?;
        change(&update)?;
        checkpointer.commit(&update, reclaimed, state.counters, checkpointer.wal.head()).map(drop)
    })
}

/// Deleted bytes can be left in a B-tree's separator keys, in the slack of its pages, and in free pages.
/// So this builds the tree anew, and then overwrites all free pages with a collection of zeros, which it
/// drops again. The request stays until the end, so the next compaction takes over after a crash.
fn scrub(
    checkpointer: &Checkpointer,
    state: &mut DbState,
    move_pages: impl Fn() -> Result<()>,
) -> Result<()> {
    let wal = &checkpointer.wal;
    commit(checkpointer, state, 0, StoreUpdate::rewrite)?;
    move_pages()?;

    let filler = Id(state.counters.next_id);
    state.counters.next_id += 1;
    let store_len = wal.file.header().store_len;
    commit(checkpointer, state, 0, |update| {
        update.edit(|table| {
            table.put(&row::with_id(row::GARBAGE, filler, &[]), &[])?;
            // Each row takes a page. redb grows the store only once it has no free one.
            let numbers = 0..=(store_len / STRING_SEGMENT_LEN as u64) as u32;
            numbers.take_while(|_| wal.file.header().store_len <= store_len).try_for_each(
                |number| {
                    table
                        .put(
                            &row::element(filler, Part::StringSegments, number),
                            &[0; STRING_SEGMENT_LEN],
                        )
                        .map(drop)
                },
            )
        })
    })?;
    commit(checkpointer, state, usize::MAX, |update| {
        update.edit(|table| table.delete(row::SCRUB_REQUEST))
    })?;
    move_pages()
}
