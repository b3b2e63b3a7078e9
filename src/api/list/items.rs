//! How a list is stored: one row for each item, at consecutive positions.
//!
//! So reading either end or any index takes one lookup. Inserting or removing in the middle moves
//! the items between that point and one end. The search for the point has to pass over items
//! anyway.

use std::ops::Range;

use crate::api::allowance::charged;
use crate::api::salvage::{Salvaged, count_rows};
use crate::error::{Error, Result};
use crate::format::row::{self, Id, KeyEntry, List, Part, Value};
use crate::storage::{Txn, View, check_value};
use crate::types::{Bytes, ListEnd};

fn missing_items() -> Error {
    Error::corrupt("part of a list is missing")
}

/// Rejects a list whose length or position is so large that it must be corrupt.
fn checked(list: List) -> Result<List> {
    if list.len < 1 << 60 && list.first.unsigned_abs() < 1 << 62 {
        Ok(list)
    } else {
        Err(missing_items())
    }
}

/// The list at `key`, if the key exists.
#[inline]
pub(super) fn find(view: View, key: &[u8]) -> Result<Option<List>> {
    match view.peek_entry(key)?.as_deref() {
        None => Ok(None),
        Some(&KeyEntry { value: Value::List(list), .. }) => checked(list).map(Some),
        Some(_) => Err(Error::wrong_type(key)),
    }
}

pub(super) fn new(txn: &mut Txn) -> List {
    List { id: txn.new_id(), first: 0, len: 0, drift: 0 }
}

/// Stores `list` at `key`, keeping the key's deadline. An empty list removes the key.
pub(super) fn save(txn: &mut Txn, key: &[u8], list: List) -> Result<()> {
    if list.len == 0 {
        return txn.remove_entry(key);
    }
    let deadline = txn.view().peek_entry(key)?.and_then(|entry| entry.deadline);
    txn.put_entry(key, &KeyEntry { deadline, value: Value::List(list) })
}

impl List {
    fn row(self, index: u64) -> Bytes {
        row::named(self.id, Part::Items, &row::signed(self.first + index as i64), &[])
    }

    /// The index of the item that is `steps` from `end`.
    pub(super) fn index(self, end: ListEnd, steps: u64) -> u64 {
        if end == ListEnd::Left { steps } else { self.len - 1 - steps }
    }

    pub(super) fn get(self, view: View, index: u64) -> Result<Bytes> {
        Ok(view.row(&self.row(index))?.ok_or_else(missing_items)?.into_owned())
    }

    /// The items at `indexes`, starting with the one nearest to `end`.
    pub(in crate::api) fn items(
        self,
        view: View,
        indexes: Range<u64>,
        end: ListEnd,
    ) -> impl Iterator<Item = Result<Bytes>> {
        let mut rows =
            view.rows(self.row(indexes.start)..self.row(indexes.end), end == ListEnd::Right);
        indexes.map(move |_| Ok(rows.next().ok_or_else(missing_items)??.1))
    }

    pub(super) fn set(self, txn: &mut Txn, index: u64, item: Bytes) -> Result<()> {
        check_value("an item", item.len())?;
        txn.put_row(self.row(index), item);
        Ok(())
    }

    pub(super) fn push(&mut self, txn: &mut Txn, end: ListEnd, item: Bytes) -> Result<()> {
        if end == ListEnd::Left {
            self.first -= 1;
        }
        self.len += 1;
        self.set(txn, self.index(end, 0), item)
    }

    /// Removes `count` items from `end`. The list must have that many.
    pub(super) fn shorten(&mut self, txn: &mut Txn, end: ListEnd, count: u64) {
        for steps in 0..count {
            txn.delete_row(self.row(self.index(end, steps)));
        }
        if end == ListEnd::Left {
            self.first += count as i64;
        }
        self.len -= count;
    }

    /// Removes up to `count` items from `end`, and returns them in that order.
    pub(super) fn pop(&mut self, txn: &mut Txn, end: ListEnd, count: u64) -> Result<Vec<Bytes>> {
        let count = count.min(self.len);
        let items = (0..count).map(|steps| self.get(txn.view(), self.index(end, steps)));
        let items = items.map(charged).collect::<Result<_>>()?;
        self.shorten(txn, end, count);
        Ok(items)
    }
}

pub(in crate::api) fn check(view: View, list: List) -> Result<()> {
    checked(list)?.items(view, 0..list.len, ListEnd::Left).try_for_each(|item| item.map(drop))?;
    if list.len == 0 || count_rows(view, row::all_elements(list.id))? != list.len {
        return Err(missing_items());
    }
    Ok(())
}

/// Salvages the items that are left, in order and with the gaps closed. `len` is the list's
/// original length, if that is known.
pub(in crate::api) fn salvage(
    view: View,
    id: Id,
    len: Option<u64>,
    txn: &mut Txn,
) -> Result<Salvaged> {
    let mut copy = new(txn);
    for pair in view.rows(row::part(id, Part::Items), false) {
        let item = pair?.1;
        txn.command(|txn| copy.push(txn, ListEnd::Right, item))?;
    }
    let value = (copy.len > 0).then_some(Value::List(copy));
    Ok(Salvaged::partial(value, copy.len, len.map(|len| len.saturating_sub(copy.len)), "items"))
}
