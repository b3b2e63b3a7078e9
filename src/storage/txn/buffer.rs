//! The transaction buffer: what a transaction has done so far, as effects for the WAL and as events.

use std::sync::Arc;

use crate::format::codec;
use crate::format::effect::Effect;
use crate::format::record::RECORD_HEADER_LEN;
use crate::format::row::Counters;
#[cfg(feature = "server")]
use crate::storage::notify::TakenEvents;
use crate::storage::state::DbState;
use crate::storage::store::{JournalMark, RowSource, StoreUpdate};
use crate::types::Event;

/// Buffers that a large transaction has grown beyond this many bytes are shrunk afterwards.
const KEPT_BYTES: usize = 256 << 10;

/// There is one for a database, which each transaction reuses. Its mutex is the writer lock.
pub(crate) struct TxnBuffer {
    /// The WAL record: room for its header, and then the effects.
    pub(super) record: Vec<u8>,
    pub(super) spill: Option<Spill>,
    /// Where each command that is under way began, outermost first.
    pub(super) savepoints: Vec<Savepoint>,
    /// The changes to keys, if anybody is listening.
    pub(super) events: Vec<Event>,
    /// Whether anybody is listening for `events`.
    pub(super) records_events: bool,
    #[cfg(feature = "server")]
    pub(super) taken: TakenEvents,
    /// Whether the commit is synced before it returns. `None` leaves that to the durability.
    pub(super) must_sync: Option<bool>,
}

/// The part of a transaction that has outgrown memory, and was written to the store without
/// committing.
pub(super) struct Spill {
    pub update: Arc<StoreUpdate>,
    /// How many rows it has changed in `update`.
    pub rows: usize,
    /// The bytes of WAL effects that those changes had come to.
    pub bytes: u64,
    /// The last checkpoint. With the WAL, it gives back the state before the transaction.
    pub before: Arc<dyn RowSource>,
}

/// A point in a transaction to roll back to.
#[derive(Clone, Copy)]
pub(super) struct Savepoint {
    record: usize,
    pub undo: usize,
    pub events: usize,
    pub counters: Counters,
    /// Its place in the store's journal, once a spill has passed it. That replaces `record` and `undo`.
    pub journal: Option<JournalMark>,
}

impl Default for TxnBuffer {
    fn default() -> Self {
        Self {
            record: vec![0; RECORD_HEADER_LEN],
            spill: None,
            savepoints: Vec::new(),
            events: Vec::new(),
            records_events: false,
            #[cfg(feature = "server")]
            taken: TakenEvents::default(),
            must_sync: None,
        }
    }
}

impl TxnBuffer {
    #[inline]
    pub(super) fn record_effect(&mut self, effect: &Effect) {
        codec::append(effect, &mut self.record);
    }

    #[inline]
    pub(super) fn savepoint(&self, state: &DbState) -> Savepoint {
        Savepoint {
            record: self.record.len(),
            undo: state.undo_len(),
            events: self.events.len(),
            counters: state.counters,
            journal: None,
        }
    }

    /// Keeps only the first `len` events.
    #[inline]
    pub(super) fn truncate_events(&mut self, len: usize) {
        self.events.truncate(len);
        #[cfg(feature = "server")]
        {
            self.taken.count = self.taken.count.min(len);
        }
    }

    /// The latest event, unless the server has taken it already.
    #[inline]
    pub(super) fn last_event(&self) -> Option<&Event> {
        #[cfg(feature = "server")]
        if self.events.len() == self.taken.count {
            return None;
        }
        self.events.last()
    }

    pub(super) fn roll_back(&mut self, savepoint: Savepoint, state: &mut DbState) {
        self.record.truncate(savepoint.record);
        self.truncate_events(savepoint.events);
        state.counters = savepoint.counters;
        state.roll_back_to(savepoint.undo);
    }

    /// Makes the changes so far final in memory.
    #[inline]
    pub(super) fn settle(&mut self, state: &mut DbState) {
        state.settle();
        self.reset();
    }

    /// Empties the buffer for the next transaction.
    #[inline]
    pub(super) fn reset(&mut self) {
        self.record.truncate(RECORD_HEADER_LEN);
        self.record.shrink_to(KEPT_BYTES);
    }
}
