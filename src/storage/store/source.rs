//! The trait by which the rows of the store are read.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::pages::lookup::PageLookup;
use super::pin::SnapshotPin;
use crate::error::{Error, Result};
use crate::format::codec;
use crate::format::row::{self, Meta};
use crate::types::Bytes;

/// Called by a scan with each row and its value. It can end the scan.
pub(crate) type RowVisitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>;

/// One version of the store's rows: a snapshot, an open update, or what is left after damage.
/// Whatever it returns has passed its checksum.
pub(crate) trait RowSource: Send + Sync {
    fn get(&self, row: &[u8]) -> Result<Option<Bytes>>;

    /// Calls `each` for the rows in a range, in order. `each` must not use this source.
    fn scan(&self, rows: &Range<Bytes>, reverse: bool, each: RowVisitor) -> Result<()>;

    /// A faster way to look up single rows than [`Self::get`], if this source has one.
    fn page_lookup(&self) -> Option<PageLookup> {
        None
    }

    /// The pin, if this is a snapshot that is [pinned only for calls](super::Pinning::DuringCalls).
    fn pin(&self) -> Option<Arc<SnapshotPin>> {
        None
    }

    /// The record of the checkpoint that these rows belong to.
    fn meta(&self) -> Result<Meta> {
        self.meta_at(row::META[0])
    }

    /// One of the two copies of that record.
    fn meta_at(&self, row: &[u8]) -> Result<Meta> {
        let stored = self.get(row)?;
        let meta = stored.map(|stored| codec::decode::<Meta>(&stored)).transpose()?;
        let counts = |meta: &Meta| [meta.checkpoint, meta.position, meta.counters.next_id];
        meta.filter(|meta| meta.position % 4 == 0 && counts(meta).iter().all(|&n| n < 1 << 60))
            .ok_or_else(|| Error::corrupt("the store has no record of its last checkpoint"))
    }
}

/// A store with no rows.
pub(crate) fn nothing() -> Arc<dyn RowSource> {
    struct Nothing;
    impl RowSource for Nothing {
        fn get(&self, _: &[u8]) -> Result<Option<Bytes>> {
            Ok(None)
        }

        fn scan(&self, _: &Range<Bytes>, _: bool, _: RowVisitor) -> Result<()> {
            Ok(())
        }
    }
    Arc::new(Nothing)
}
