//! A sorted set that is not resident: its rows in the store, and its pending edits from the WAL.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use crate::algo::columns::Columns;
use crate::algo::slab;
use crate::error::{Error, Result};
use crate::format::effect::Edit;
use crate::format::row::{self, Id, Part};
use crate::format::{chunk, codec};
use crate::storage::store::RowSource;
use crate::types::Bytes;

/// The edits to one set that were found in the WAL. Keeping them aside spares recovery from loading
/// sets.
#[derive(Default, Clone)]
pub(crate) struct PendingEdits {
    /// Whether the set was created after the last checkpoint, so that the store has none of it.
    pub is_new: bool,
    /// The encoded [`Edit`]s, in order.
    edits: Vec<u8>,
    /// How many members the edits add, less those that they remove.
    len_change: i64,
}

impl PendingEdits {
    #[inline]
    pub fn add(&mut self, edit: &Edit) {
        codec::append(edit, &mut self.edits);
        self.len_change += match edit {
            Edit::Push { .. } => 1,
            Edit::Score { .. } => 0,
            Edit::Remove { .. } => -1,
        };
    }
}

#[inline]
fn each_edit(
    pending_edits: Option<&PendingEdits>,
    mut each: impl FnMut(Edit) -> Result<()>,
) -> Result<()> {
    let mut edits = pending_edits.map_or(&[][..], |pending_edits| &pending_edits.edits);
    while !edits.is_empty() {
        each(Edit::take(&mut edits)?)?;
    }
    Ok(())
}

fn incomplete() -> Error {
    Error::corrupt("part of a sorted set is missing")
}

fn stored_len(store: &dyn RowSource, id: Id, pending_edits: Option<&PendingEdits>) -> Result<u32> {
    if pending_edits.is_some_and(|pending_edits| pending_edits.is_new) {
        return Ok(0);
    }
    codec::decode(&store.get(&row::with_id(row::SET_LEN, id, &[]))?.ok_or_else(incomplete)?)
}

/// The number of members, without reading them.
pub(super) fn len(
    store: &dyn RowSource,
    id: Id,
    pending_edits: Option<&PendingEdits>,
) -> Result<u64> {
    let len_change = pending_edits.map_or(0, |pending_edits| pending_edits.len_change);
    u64::from(stored_len(store, id, pending_edits)?)
        .checked_add_signed(len_change)
        .ok_or_else(incomplete)
}

/// Reads a set's members and applies its pending edits. The chunks that those change are marked as
/// changed.
pub(crate) fn read_set(
    store: &dyn RowSource,
    id: Id,
    pending_edits: Option<&PendingEdits>,
) -> Result<Columns> {
    let len = stored_len(store, id, pending_edits)?;
    let mut scores = slab::with_capacity(0);
    store.scan(&row::elements(id, Part::Scores, 0..len), false, &mut |row, value| {
        if row::element_number(row)? as usize != scores.len() {
            return Err(incomplete());
        }
        chunk::scores(value).try_for_each(|score| score.map(|score| scores.push(score)))?;
        Ok(ControlFlow::Continue(()))
    })?;

    let mut columns = Columns::with_capacity(scores.len());
    store.scan(&row::elements(id, Part::Names, 0..len), false, &mut |row, value| {
        if row::element_number(row)? != columns.len() {
            return Err(incomplete());
        }
        for name in chunk::names(value) {
            columns.push(name?, *scores.get(columns.len() as usize).ok_or_else(incomplete)?);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if columns.len() != len {
        return Err(incomplete());
    }

    drop(scores);
    columns.take_changes();
    each_edit(pending_edits, |edit| chunk::apply(edit, &mut columns))?;
    Ok(columns)
}

/// The members of a damaged set that still have both name and score, and the number of the others
/// if that is known.
pub(crate) type SalvagedSet = (Vec<(Bytes, f64)>, Option<u64>);

/// Reads what is left of a damaged set. `is_lost` tells whether rows of a range may be missing.
pub(super) fn salvage(
    store: &dyn RowSource,
    id: Id,
    pending_edits: Option<&PendingEdits>,
    is_lost: &dyn Fn(&Range<Bytes>) -> bool,
) -> Result<SalvagedSet> {
    let mut slots = BTreeMap::<u32, (Option<Bytes>, Option<f64>)>::new();
    let [names, scores] =
        [Part::Names, Part::Scores].map(|part| row::elements(id, part, 0..u32::MAX));
    store.scan(&names, false, &mut |row, value| {
        for (slot, name) in (row::element_number(row)?..u32::MAX).zip(chunk::names(value)) {
            slots.entry(slot).or_default().0 = Some(name?.into());
        }
        Ok(ControlFlow::Continue(()))
    })?;
    store.scan(&scores, false, &mut |row, value| {
        for (slot, score) in (row::element_number(row)?..u32::MAX).zip(chunk::scores(value)) {
            slots.entry(slot).or_default().1 = Some(score?);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    let seen = slots.last_key_value().map_or(0, |(last, _)| last + 1);
    let has_end =
        [Part::Names, Part::Scores].map(|part| !is_lost(&row::elements(id, part, seen..u32::MAX)));
    let mut len =
        stored_len(store, id, pending_edits).ok().or(has_end.contains(&true).then_some(seen));

    each_edit(pending_edits, |edit| {
        match (edit, &mut len) {
            (Edit::Score { slot, score }, _) => {
                slots.entry(slot).or_default().1 = Some(score + 0.0)
            }
            (Edit::Push { name, score }, Some(len)) => {
                slots.insert(*len, (Some(name.into()), Some(score + 0.0)));
                *len = len.saturating_add(1);
            }
            (Edit::Remove { slot }, Some(len)) => {
                *len = len.saturating_sub(1);
                let last = slots.remove(len).unwrap_or_default();
                slots.extend((slot < *len).then_some((slot, last)));
            }
            // The last slot is somewhere among the lost ones.
            (Edit::Push { .. }, None) => {}
            (Edit::Remove { slot }, None) => {
                slots.remove(&slot);
                slots.pop_last();
            }
        }
        Ok(())
    })?;
    let is_whole =
        |(name, score): (Option<Bytes>, Option<f64>)| name.zip(score.filter(|n| !n.is_nan()));
    let members: Vec<_> = slots.into_values().filter_map(is_whole).collect();
    let lost = len.map(|len| u64::from(len).saturating_sub(members.len() as u64));
    Ok((members, lost))
}
