//! Writing rows to the store: one redb transaction.

use std::ops::{Bound, ControlFlow, Range};

use parking_lot::Mutex;
use redb::{AccessGuard, CursorError, ReadableTable, Table, TableDefinition, WriteTransaction};

use super::errors::{PanicGuard, catch_redb_panic, from_redb};
use super::journal::{Journal, JournalMark};
use super::snapshot::{self, ROWS, RawBytes};
use crate::error::{Error, Result};
use crate::format::codec;
use crate::format::row::{self, Meta};
use crate::storage::store::source::{RowSource, RowVisitor};
use crate::types::Bytes;

/// After this many new rows in a row, the next are likely to be their neighbours.
const STREAK: usize = 8;

/// An open write transaction of redb, which can be read too. Dropping it aborts it.
pub(crate) struct StoreUpdate(Mutex<Option<OpenUpdate>>);

struct OpenUpdate {
    transaction: PanicGuard<WriteTransaction>,
    /// What undoes the changes since the first [mark](StoreUpdate::mark_journal), if there is one.
    journal: Option<Journal>,
}

/// The table of rows in a [`StoreUpdate`], open for a run of changes.
pub(crate) struct TableWriter<'a> {
    table: Table<'a, RawBytes, RawBytes>,
    stored: Vec<u8>,
    journal: JournalWriter<'a>,
}

/// The journal of an update, if it has one.
struct JournalWriter<'a>(Option<&'a mut Journal>, &'a WriteTransaction);

impl JournalWriter<'_> {
    #[inline]
    fn note(&mut self, row: &[u8], old: Option<&[u8]>) -> Result<()> {
        self.0.as_mut().map_or(Ok(()), |journal| journal.note(self.1, row, old))
    }
}

impl TableWriter<'_> {
    /// Writes a row, and tells whether it is new.
    pub fn put(&mut self, row: &[u8], value: &[u8]) -> Result<bool> {
        row::seal(row, value, &mut self.stored);
        let old = self.table.insert(row, &*self.stored).map_err(from_redb)?;
        self.journal.note(row, old.as_ref().map(AccessGuard::value))?;
        Ok(old.is_none())
    }

    /// Puts rows, which are in order, and deletes those with no value. New ones that are neighbours go
    /// through a cursor, which finds their place once.
    pub fn apply(&mut self, changes: &[&(Bytes, Option<Bytes>)]) -> Result<()> {
        let mut changes = changes.iter().peekable();
        let mut streak = 0;
        let mut needed = STREAK;
        while let Some((row, value)) = changes.next() {
            let is_new = match value {
                Some(value) => self.put(row, value)?,
                None => self.delete(row).map(|()| false)?,
            };
            streak = if is_new { streak + 1 } else { 0 };
            if streak < needed {
                continue;
            }
            let mut cursor =
                self.table.upper_bound_mut(Bound::Included(&**row)).map_err(from_redb)?;
            let mut run = 0;
            while let Some((row, Some(value))) = changes.peek() {
                row::seal(row, value, &mut self.stored);
                match cursor.insert_before(&**row, &*self.stored) {
                    Err(CursorError::UnorderedKey) => break,
                    inserted => inserted.map_err(from_redb)?,
                }
                self.journal.note(row, None)?;
                changes.next();
                run += 1;
            }
            cursor.close().map_err(from_redb)?;
            streak = 0;
            needed = if run < STREAK { (2 * needed).min(1024) } else { STREAK };
        }
        Ok(())
    }

    pub fn delete(&mut self, row: &[u8]) -> Result<()> {
        let old = self.table.remove(row).map_err(from_redb)?;
        old.map_or(Ok(()), |old| self.journal.note(row, Some(old.value())))
    }

    /// Deletes at most `limit` rows from the start of `rows`, and returns how many.
    pub fn delete_range(&mut self, rows: &Range<Bytes>, limit: usize) -> Result<usize> {
        self.delete_where(rows, limit, |_| true)
    }

    /// Like [`Self::delete_range`], for only the rows whose names pass `is_doomed`.
    pub fn delete_where(
        &mut self,
        rows: &Range<Bytes>,
        limit: usize,
        is_doomed: impl Fn(&[u8]) -> bool,
    ) -> Result<usize> {
        let mut deleted = 0;
        let doomed = self.table.extract_if(&*rows.start..&*rows.end, |row, _| is_doomed(row));
        let mut doomed = doomed.map_err(from_redb)?;
        for pair in doomed.by_ref().take(limit) {
            let (row, old) = pair.map_err(from_redb)?;
            self.journal.note(row.value(), Some(old.value()))?;
            deleted += 1;
        }
        doomed.close().map_err(from_redb)?;
        Ok(deleted)
    }

    /// Deletes about `limit` elements of dropped collections, and tells whether that was all.
    pub fn reclaim(&mut self, mut limit: usize) -> Result<bool> {
        while limit > 0 {
            let mut first = None;
            snapshot::scan(
                &self.table,
                &row::starting_with(&[row::GARBAGE]),
                false,
                &mut |row, _| {
                    first = Some(Bytes::from(row));
                    Ok(ControlFlow::Break(()))
                },
            )?;
            let Some(garbage) = first else { return Ok(true) };
            limit -= self.delete_range(&row::all_elements(row::parse_id(&garbage)?.0), limit)?;
            if limit > 0 {
                self.delete(&garbage)?;
                limit -= 1;
            }
        }
        Ok(false)
    }
}

impl StoreUpdate {
    pub(super) fn new(mut transaction: WriteTransaction) -> Self {
        transaction.set_quick_repair(true);
        let transaction = PanicGuard::new(transaction);
        Self(Mutex::new(Some(OpenUpdate { transaction, journal: None })))
    }

    fn with<T>(
        &self,
        call: impl FnOnce(&WriteTransaction, &mut Option<Journal>) -> Result<T>,
    ) -> Result<T> {
        let mut open = self.0.lock();
        let OpenUpdate { transaction, journal } = open.as_mut().ok_or_else(Error::closed)?;
        catch_redb_panic(|| call(transaction, journal))
    }

    pub fn edit<T>(&self, edit: impl FnOnce(&mut TableWriter) -> Result<T>) -> Result<T> {
        self.with(|transaction, journal| {
            let table = transaction.open_table(ROWS).map_err(from_redb)?;
            let journal = JournalWriter(journal.as_mut(), transaction);
            edit(&mut TableWriter { table, stored: Vec::new(), journal })
        })
    }

    pub fn delete_all(&self) -> Result<()> {
        self.with(|transaction, journal| match journal {
            Some(journal) => journal.set_rows_aside(transaction),
            None => transaction.delete_table(ROWS).map(drop).map_err(from_redb),
        })
    }

    /// Copies all rows into a new tree, which shares no page or separator key with the old one.
    pub fn rewrite(&self) -> Result<()> {
        const OLD_ROWS: TableDefinition<RawBytes, RawBytes> = TableDefinition::new("old rows");
        self.with(|transaction, _| {
            transaction.rename_table(ROWS, OLD_ROWS).map_err(from_redb)?;
            let old = transaction.open_table(OLD_ROWS).map_err(from_redb)?;
            let mut new = transaction.open_table(ROWS).map_err(from_redb)?;
            let mut cursor = new.upper_bound_mut(Bound::<&[u8]>::Unbounded).map_err(from_redb)?;
            for pair in old.iter().map_err(from_redb)? {
                let (row, stored) = pair.map_err(from_redb)?;
                cursor.insert_before(row.value(), stored.value()).map_err(from_redb)?;
            }
            cursor.close().map_err(from_redb)?;
            transaction.delete_table(old).map(drop).map_err(from_redb)
        })
    }

    /// Marks a point to [roll back](Self::roll_back) to. From the first mark on, all changes are
    /// journalled.
    pub fn mark_journal(&self) -> Result<JournalMark> {
        self.with(|transaction, journal| journal.get_or_insert_default().mark(transaction))
    }

    /// Undoes the changes since `mark`.
    pub fn roll_back(&self, mark: JournalMark) -> Result<()> {
        self.with(|transaction, journal| {
            journal.as_mut().expect("a mark has its journal").roll_back(transaction, mark)
        })
    }

    /// Gives up all marks, and stops journalling.
    pub fn discard_journal(&self) -> Result<()> {
        self.with(|transaction, journal| {
            journal.take().map_or(Ok(()), |it| it.discard(transaction))
        })
    }

    /// Aborts the transaction. Unlike dropping it, this frees its pages even while a panic unwinds.
    pub fn abort(&self) -> Result<()> {
        let Some(open) = self.0.lock().take() else { return Ok(()) };
        catch_redb_panic(|| open.transaction.into_inner().abort().map_err(from_redb))
    }

    /// Writes `meta` and commits. Success means only that redb saw no failure: the caller must also
    /// check the writable file, which keeps I/O failures from redb.
    pub(super) fn commit(&self, meta: &Meta) -> Result<()> {
        self.edit(|table_writer| {
            row::META
                .iter()
                .try_for_each(|row| table_writer.put(row, &codec::encode(meta)).map(drop))
        })?;
        let open = self.0.lock().take().ok_or_else(Error::closed)?;
        assert!(open.journal.is_none(), "no journal is committed");
        catch_redb_panic(|| open.transaction.into_inner().commit().map_err(from_redb))
    }
}

impl RowSource for StoreUpdate {
    fn get(&self, row: &[u8]) -> Result<Option<Bytes>> {
        self.edit(|table_writer| snapshot::get(&table_writer.table, row))
    }

    fn scan(&self, rows: &Range<Bytes>, reverse: bool, each: RowVisitor) -> Result<()> {
        self.edit(|table_writer| snapshot::scan(&table_writer.table, rows, reverse, each))
    }
}
