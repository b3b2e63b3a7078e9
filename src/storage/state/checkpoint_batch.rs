//! What one checkpoint writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::memtable::Memtable;
use crate::algo::columns::Changed;
use crate::error::Result;
use crate::format::chunk::{Rewrite, Step};
use crate::format::row::{Counters, Id};
use crate::storage::store::StoreUpdate;
use crate::storage::zset::{PendingEdits, read_set};

/// All changes up to one moment, in a form that later writes do not touch.
pub(crate) struct CheckpointBatch {
    pub(super) memtable: Arc<Memtable>,
    pub(super) pending_edits: BTreeMap<Id, Arc<PendingEdits>>,
    pub(super) chunks: Rewrite,
    pub counters: Counters,
}

/// A batch whose chunks of sorted sets are still to be copied. No write may happen until they are.
pub(crate) struct FrozenChanges {
    pub(super) batch: CheckpointBatch,
    pub(super) sets: Vec<(Id, Vec<(u32, Changed)>)>,
}

impl CheckpointBatch {
    /// Writes the batch into `update`, and returns the number of rows that it changed.
    pub fn write(&self, update: &StoreUpdate) -> Result<usize> {
        if self.memtable.cleared {
            update.delete_all()?;
        }
        let changes = self.memtable.sorted();
        let mut rows = changes.len();
        for (&id, pending_edits) in &self.pending_edits {
            let mut columns = read_set(update, id, Some(pending_edits))?;
            let changes = columns.take_changes();
            let mut rewrite = Rewrite::with_capacity(Rewrite::estimated_len(&columns, &changes));
            rewrite.add(id, &columns, &changes);
            rows += write_chunks(&rewrite, update)?;
        }
        rows += write_chunks(&self.chunks, update)?;
        update.edit(|edits| edits.apply(&changes))?;
        Ok(rows)
    }
}

fn write_chunks(rewrite: &Rewrite, update: &StoreUpdate) -> Result<usize> {
    update.edit(|edits| {
        let mut written = 0;
        for Step { replaced, rows } in rewrite.steps() {
            if let Some(range) = replaced {
                let is_stale = |old: &[u8]| rows.clone().all(|(row, _)| row != old);
                edits.delete_where(range, usize::MAX, is_stale)?;
            }
            for (row, value) in rows {
                edits.put(row, value)?;
                written += 1;
            }
        }
        Ok(written)
    })
}
