//! Reading rows through redb.

use std::ops::Range;
use std::sync::Arc;

use redb::{ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};

use super::errors::{catch_redb_panic, from_redb};
use crate::error::Result;
use crate::format::row;
use crate::storage::store::pages::io::PageReader;
use crate::storage::store::pages::lookup::{PageLookup, TreeRoot};
use crate::storage::store::pin::SnapshotPin;
use crate::storage::store::source::{RowSource, RowVisitor};
use crate::types::Bytes;

pub(super) type RawBytes = &'static [u8];
pub(super) const ROWS: TableDefinition<RawBytes, RawBytes> = TableDefinition::new("rows");

/// The rows as of one commit. redb reuses none of its pages while it lives.
pub(super) struct StoreSnapshot<Owner> {
    table: ReadOnlyTable<RawBytes, RawBytes>,
    root: Option<TreeRoot>,
    pin: Option<Arc<SnapshotPin>>,
    /// Whatever keeps the database open. It is dropped after the table.
    _owner: Owner,
}

impl<Owner> StoreSnapshot<Owner> {
    /// Takes a snapshot of the latest commit. `owner` is whatever keeps `database` open.
    pub fn take(
        database: &impl ReadableDatabase,
        pages: &PageReader,
        owner: Owner,
    ) -> Result<Self> {
        let table = catch_redb_panic(|| {
            database.begin_read().map_err(from_redb)?.open_table(ROWS).map_err(from_redb)
        })?;
        // The latest commit may be another by now. No two checkpoints have the same record.
        let has_same_rows = |root: &TreeRoot| {
            let theirs =
                PageLookup::new(root.clone()).find(row::META[0]).and_then(|found| found.value);
            theirs.is_some() && catch_redb_panic(|| get(&table, row::META[0])).ok() == Some(theirs)
        };
        let root = TreeRoot::current(pages).filter(has_same_rows);
        Ok(Self { table, root, pin: None, _owner: owner })
    }

    pub fn with_pin(self, pin: Option<Arc<SnapshotPin>>) -> Self {
        Self { pin, ..self }
    }
}

impl<Owner: Send + Sync> RowSource for StoreSnapshot<Owner> {
    fn get(&self, row: &[u8]) -> Result<Option<Bytes>> {
        catch_redb_panic(|| get(&self.table, row))
    }

    fn scan(&self, rows: &Range<Bytes>, reverse: bool, each: RowVisitor) -> Result<()> {
        catch_redb_panic(|| scan(&self.table, rows, reverse, each))
    }

    fn page_lookup(&self) -> Option<PageLookup> {
        self.root.clone().map(PageLookup::new)
    }

    fn pin(&self) -> Option<Arc<SnapshotPin>> {
        self.pin.clone()
    }
}

pub(super) fn get(
    table: &impl ReadableTable<RawBytes, RawBytes>,
    row: &[u8],
) -> Result<Option<Bytes>> {
    let Some(stored) = table.get(row).map_err(from_redb)? else { return Ok(None) };
    Ok(Some(row::unseal(row, stored.value())?.into()))
}

pub(super) fn scan(
    table: &impl ReadableTable<RawBytes, RawBytes>,
    rows: &Range<Bytes>,
    reverse: bool,
    each: RowVisitor,
) -> Result<()> {
    let mut found = table.range(&*rows.start..&*rows.end).map_err(from_redb)?;
    while let Some(pair) = if reverse { found.next_back() } else { found.next() } {
        let (row, stored) = pair.map_err(from_redb)?;
        let row = row.value();
        if each(row, row::unseal(row, stored.value())?)?.is_break() {
            break;
        }
    }
    Ok(())
}
