//! Checks, copies and salvages sorted sets.

use crate::api::salvage::Salvaged;
use crate::error::{Error, Result};
use crate::format::row::{Id, Value};
use crate::storage::{Damage, Txn, View};

pub(in crate::api) fn check(view: View, id: Id) -> Result<()> {
    let stated = view.set_len(id)?;
    match view.sorted_set_once(id)? {
        set if set.len() as u64 != stated || stated == 0 => {
            Err(Error::corrupt("a sorted set does not have its stated size"))
        }
        set if !set.is_consistent() => Err(Error::corrupt("a sorted set's index is wrong")),
        _ => Ok(()),
    }
}

pub(in crate::api) fn copy(view: View, id: Id, txn: &mut Txn) -> Result<Id> {
    let set = view.sorted_set_once(id)?;
    let copy = txn.create_set(None);
    let columns = set.columns();
    for slot in 0..columns.len() {
        txn.command(|txn| txn.push_member(copy, columns.name(slot), columns.score(slot)))?;
    }
    Ok(copy)
}

pub(in crate::api) fn salvage(
    view: View,
    id: Id,
    damage: &Damage,
    txn: &mut Txn,
) -> Result<Salvaged> {
    let (members, lost) = view.salvage_set(id, &|rows| damage.touches(rows))?;
    let copy = if members.is_empty() { None } else { Some(txn.create_set(None)) };
    if let Some(copy) = copy {
        for (name, score) in &members {
            if txn.new_set(copy)?.slot(name).is_none() {
                txn.command(|txn| txn.push_member(copy, name, *score))?;
            }
        }
    }
    Ok(Salvaged::partial(copy.map(Value::SortedSet), members.len() as u64, lost, "members"))
}
