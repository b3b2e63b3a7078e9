//! What upkeep needs of each type: to check a value, to copy it to another database, and to save
//! what is left of a damaged one.

use super::{sorted_set, string};
use crate::error::Result;
use crate::format::row::{self, Id, Part, Value};
use crate::storage::{Damage, Txn, View};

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
    }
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
        Value::ShortString(_) => Ok(Rescued { value: None, loss: None, is_altered: false }),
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
    if rest.first() == Some(&(Part::Pieces as u8)) {
        string::integrity::rescue(view, id, None, txn)
    } else {
        sorted_set::integrity::rescue(view, id, damage, txn)
    }
}
