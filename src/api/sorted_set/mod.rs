//! The sorted-set commands, and the helpers that they share. A set's members and its two indexes
//! are in memory: see `algo::sorted_set`. A stored set is never empty.

pub(super) mod algebra;
mod combine;
mod for_leaderboards;
pub(super) mod integrity;
mod members;
mod ranges;
mod scores;

use crate::algo::sorted_set::SortedSet;
use crate::db::Reader;
use crate::error::{Error, Result};
use crate::format::row::{Id, KeyEntry, Value};
use crate::storage::{Txn, View};
use crate::types::Bytes;

/// Members with their scores.
pub(super) type ScoredMembers = Vec<(Bytes, f64)>;

/// The sorted set at `key`, if the key exists.
#[inline]
pub(super) fn find(view: View, key: &[u8]) -> Result<Option<Id>> {
    view.cached_set_id(key).map_or_else(|| find_any(view, key), Ok)
}

/// The slow path of [`find`], which handles every kind of key.
#[inline(never)]
fn find_any(view: View, key: &[u8]) -> Result<Option<Id>> {
    match view.peek_entry(key)?.as_deref() {
        None => Ok(None),
        Some(&KeyEntry { value: Value::SortedSet(id), .. }) => Ok(Some(id)),
        Some(_) => Err(Error::wrong_type(key)),
    }
}

/// The name and score of the member in `slot`.
pub(super) fn member(set: &SortedSet, slot: u32) -> (Bytes, f64) {
    (set.columns().name(slot).into(), set.columns().score(slot))
}

/// Creates a set of `members`, whose names must be distinct.
fn create(txn: &mut Txn, members: &ScoredMembers) -> Result<Id> {
    let id = txn.create_set(None);
    members.iter().try_for_each(|(name, score)| txn.push_member(id, name, *score))?;
    Ok(id)
}

/// Copies the set `id`, and returns the id of the copy.
pub(super) fn duplicate(txn: &mut Txn, key: &[u8], id: Id) -> Result<Id> {
    let len = txn.sorted_set(key, id)?.columns().len();
    let copy = txn.create_set(None);
    for slot in 0..len {
        let (name, score) = member(txn.sorted_set(key, id)?, slot);
        txn.command(|txn| txn.push_member(copy, &name, score))?;
    }
    Ok(copy)
}

/// Replaces any value at `key` with a sorted set of `members`, and returns their number. No members
/// remove the key.
pub(super) fn store(txn: &mut Txn, key: &[u8], mut members: ScoredMembers) -> Result<u64> {
    // Members that stay must not move to a higher slot, or a scan in progress would miss them.
    if let Some(Value::SortedSet(id)) = txn.view().entry(key)?.map(|entry| entry.value) {
        let old = txn.sorted_set(key, id)?;
        members.sort_by_cached_key(|(name, _)| old.slot(name).unwrap_or(u32::MAX));
    }
    if members.is_empty() {
        txn.remove_entry(key)?;
    } else {
        let value = Value::SortedSet(create(txn, &members)?);
        txn.put_entry(key, &KeyEntry { deadline: None, value })?;
    }
    Ok(members.len() as u64)
}

/// Removes the members `names` from the set `id` at `key`, and returns how many were there. A set
/// that is left empty is removed.
fn remove<'a>(
    txn: &mut Txn,
    key: &[u8],
    id: Id,
    names: impl Iterator<Item = &'a [u8]>,
) -> Result<u64> {
    let before = txn.sorted_set(key, id)?.len();
    for name in names {
        if let Some(slot) = txn.sorted_set(key, id)?.slot(name) {
            txn.remove_member(id, slot);
            txn.touch(key);
        }
    }
    let after = txn.sorted_set(key, id)?.len();
    if after == 0 {
        txn.remove_entry(key)?;
    }
    Ok((before - after) as u64)
}

impl Reader<'_> {
    /// Reads the sorted set at `key`. A missing key gives the default.
    #[inline]
    pub(crate) fn read_sorted_set<T: Default>(
        &self,
        key: &[u8],
        mut read: impl FnMut(&SortedSet) -> T,
    ) -> Result<T> {
        self.with_sets(|view| read_sorted_set(view, key, &mut read))
    }
}

#[inline]
pub(super) fn read_sorted_set<T: Default>(
    view: View,
    key: &[u8],
    read: impl FnOnce(&SortedSet) -> T,
) -> Result<T> {
    match find(view, key)? {
        Some(id) => Ok(read(&*view.sorted_set(key, id)?)),
        None => Ok(T::default()),
    }
}
