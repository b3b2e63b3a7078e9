//! What upkeep needs of each type: to check a value, to copy it to another database, and to save
//! what is left of a damaged one.

use std::ops::Range;

use super::table::{self, Kind};
use super::{list, sorted_set, stream, string};
use crate::error::Result;
use crate::format::row::{self, Id, Part, Value};
use crate::format::table::{Body, Table};
use crate::storage::{Damage, Txn, View};
use crate::types::Bytes;

/// What was saved of a damaged value.
pub(crate) struct Rescued {
    pub value: Option<Value>,
    /// What is missing, if anything.
    pub loss: Option<String>,
    /// The value is not merely incomplete, and must not pass for the original.
    pub is_altered: bool,
}

impl Rescued {
    /// `kept` of a collection's `things`, of which `lost` are missing if that is known.
    pub(super) fn some(value: Option<Value>, kept: u64, lost: Option<u64>, things: &str) -> Self {
        let loss = match lost {
            Some(0) => None,
            Some(lost) => Some(format!("{lost} of its {} {things} are lost", kept + lost)),
            None => Some(format!("some of its {things} may be lost; {kept} are intact")),
        };
        Self { value, loss, is_altered: false }
    }
}

/// Fails unless the value is all there, and its rows agree with each other.
pub(crate) fn audit(view: View, value: &Value, damage: &Damage) -> Result<()> {
    match *value {
        Value::ShortString(_) => Ok(()),
        Value::LongString { id, len } => string::integrity::audit(view, id, len, damage),
        Value::SortedSet(id) => sorted_set::integrity::audit(view, id),
        Value::Hash(ref stored) => table::integrity::audit(view, Kind::Hash, stored),
        Value::Set(ref stored) => table::integrity::audit(view, Kind::Set, stored),
        Value::List(stored) => list::items::audit(view, stored),
        Value::Stream(id) => stream::integrity::audit(view, id),
    }
}

pub(super) fn count_rows(view: View, rows: Range<Bytes>) -> Result<u64> {
    view.rows(rows, false).map(|pair| pair.map(|_| 1)).sum()
}

/// Copies a value into the database of `txn`, in commands small enough to spill between.
pub(crate) fn transfer(view: View, mut value: Value, txn: &mut Txn) -> Result<Value> {
    match &mut value {
        Value::SortedSet(id) => *id = sorted_set::integrity::transfer(view, *id, txn)?,
        other => {
            if let Some(id) = other.id_mut() {
                *id = transfer_rows(view, *id, txn)?;
            }
        }
    }
    Ok(value)
}

pub(super) fn transfer_rows(view: View, id: Id, txn: &mut Txn) -> Result<Id> {
    let copy = txn.new_id();
    for pair in view.rows(row::all_elements(id), false) {
        let (row, value) = pair?;
        txn.command(|txn| row::with_other_id(&row, copy).map(|row| txn.put_row(row, value)))?;
    }
    Ok(copy)
}

/// Saves what is left of a value that fails its [`audit`].
pub(crate) fn rescue(view: View, value: &Value, damage: &Damage, txn: &mut Txn) -> Result<Rescued> {
    match *value {
        Value::LongString { id, len } => string::integrity::rescue(view, id, Some(len), txn),
        Value::SortedSet(id) => sorted_set::integrity::rescue(view, id, damage, txn),
        Value::Hash(Table { body: Body::Rows(rows), .. }) => {
            table::integrity::rescue(view, Kind::Hash, rows.id, Some(rows.len), txn)
        }
        Value::Set(Table { body: Body::Rows(rows), .. }) => {
            table::integrity::rescue(view, Kind::Set, rows.id, Some(rows.len), txn)
        }
        Value::List(stored) => list::items::rescue(view, stored.id, Some(stored.len), txn),
        Value::Stream(id) => stream::integrity::rescue(view, id, damage, txn),
        _ => Ok(Rescued::some(None, 0, None, "elements")),
    }
}

/// Saves a collection whose key is lost. Its first row tells its type.
pub(crate) fn adopt(
    view: View,
    first_row: &[u8],
    damage: &Damage,
    txn: &mut Txn,
) -> Result<Rescued> {
    let (id, rest) = row::parse_id(first_row)?;
    let is_up_to = |part: Part| rest.first().is_some_and(|&found| found <= part as u8);
    if is_up_to(Part::Pieces) {
        string::integrity::rescue(view, id, None, txn)
    } else if is_up_to(Part::Scores) {
        sorted_set::integrity::rescue(view, id, damage, txn)
    } else if is_up_to(Part::Deadlines) {
        let kind = if is_up_to(Part::Fields) { Kind::Hash } else { Kind::Set };
        table::integrity::rescue(view, kind, id, None, txn)
    } else if is_up_to(Part::Items) {
        list::items::rescue(view, id, None, txn)
    } else {
        stream::integrity::rescue(view, id, damage, txn)
    }
}
