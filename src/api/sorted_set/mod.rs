//! Sorted sets.

use std::ops::Range;

use crate::algo::sorted_set::SortedSet;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::format::row::{Entry, Id, Value};
use crate::storage::{Txn, View};
use crate::types::Bytes;

/// The sorted set at `key`, if the key exists.
#[inline]
fn find(view: View, key: &[u8]) -> Result<Option<Id>> {
    match view.entry(key)? {
        None => Ok(None),
        Some(Entry { value: Value::SortedSet(id), .. }) => Ok(Some(id)),
        Some(_) => Err(Error::wrong_type(key)),
    }
}

/// The sorted set at `key`. A new one must be given a member before the command ends.
#[inline]
fn find_or_create(txn: &mut Txn, key: &[u8]) -> Result<Id> {
    if let Some(id) = find(txn.view(), key)? {
        return Ok(id);
    }
    let id = txn.create_set();
    txn.put_entry(key, &Entry { deadline: None, value: Value::SortedSet(id) })?;
    Ok(id)
}

/// Gives `member` the score that `new` makes of its old one. Returns both.
#[inline]
fn update(
    txn: &mut Txn,
    id: Id,
    member: &[u8],
    new: impl FnOnce(Option<f64>) -> Result<f64>,
) -> Result<(Option<f64>, f64)> {
    let set = txn.set(id)?;
    let slot = set.slot(member);
    let old = slot.map(|slot| set.columns().score(slot));
    let score = new(old)?;
    match slot {
        Some(_) if old == Some(score) => {}
        Some(slot) => txn.set_score(id, slot, score),
        None => txn.push_member(id, member, score)?,
    }
    Ok((old, score))
}

fn valid(score: f64) -> Result<f64> {
    if score.is_nan() { Err(Error::invalid("value is not a valid float")) } else { Ok(score) }
}

/// The ranks from `start` to `stop` inclusive among `len`. Negative ones count from the end.
fn ranks(start: i64, stop: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let from_start = |rank: i64| if rank < 0 { rank + len } else { rank };
    let (start, stop) = (from_start(start).max(0), from_start(stop).min(len - 1));
    if start > stop { 0..0 } else { start as usize..stop as usize + 1 }
}

impl Reader<'_> {
    /// Reads the sorted set at `key`. A missing key gives the default.
    #[inline]
    fn in_set<T: Default>(&self, key: &[u8], read: impl FnOnce(&SortedSet) -> T) -> Result<T> {
        self.look(|view| match find(view, key)? {
            Some(id) => Ok(read(&*view.set(id)?)),
            None => Ok(T::default()),
        })
    }
}

/// # Sorted sets
///
/// Members are ordered by score, and those with equal scores by their bytes. A missing key reads
/// as an empty set, and a key of another type is an error.
impl Reader<'_> {
    /// The number of members.
    pub fn zcard(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        let key = key.as_ref();
        self.look(|view| find(view, key)?.map_or(Ok(0), |id| view.set_len(id)))
    }

    /// The score of `member`, or `None` if it is not in the set.
    pub fn zscore(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<f64>> {
        let member = member.as_ref();
        self.in_set(key.as_ref(), |set| set.score(member))
    }

    /// The number of members above `member`, or `None` if it is not in the set. O(log n).
    pub fn zrevrank(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<u64>> {
        let member = member.as_ref();
        self.in_set(key.as_ref(), |set| Some((set.len() - 1 - set.rank(set.slot(member)?)) as u64))
    }

    /// The members from rank `start` to `stop` inclusive, highest first, with their scores.
    /// Negative ranks count from the end.
    pub fn zrevrange(
        &self,
        key: impl AsRef<[u8]>,
        start: i64,
        stop: i64,
    ) -> Result<Vec<(Bytes, f64)>> {
        self.in_set(key.as_ref(), |set| {
            let ranks = ranks(start, stop, set.len());
            let mut members = Vec::with_capacity(ranks.len());
            set.visit(ranks, true, |name, score| members.push((name.into(), score)));
            members
        })
    }
}

/// # Sorted sets
///
/// A missing key counts as an empty set, and a key of another type is an error. So is a score that
/// is NaN. A set that loses its last member is removed.
impl Writer<'_> {
    /// Sets the score of `member`, and tells whether the member is new.
    pub fn zadd(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
        score: f64,
    ) -> Result<bool> {
        Ok(self.zadd_many(key, [(member, score)])? == 1)
    }

    /// Sets the scores of many members at once, and returns how many are new.
    pub fn zadd_many<M: AsRef<[u8]>>(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item = (M, f64)>,
    ) -> Result<u64> {
        let (key, members) = (key.as_ref(), Vec::from_iter(members));
        self.change(|txn| {
            if members.is_empty() {
                return find(txn.view(), key).map(|_| 0);
            }
            let id = find_or_create(txn, key)?;
            members.iter().try_fold(0, |added, (member, score)| {
                let (old, _) = update(txn, id, member.as_ref(), |_| valid(*score))?;
                Ok(added + u64::from(old.is_none()))
            })
        })
    }

    /// Adds `by` to the score of `member`, which starts at zero, and returns the new score.
    pub fn zincrby(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>, by: f64) -> Result<f64> {
        let (key, member, by) = (key.as_ref(), member.as_ref(), valid(by)?);
        self.change(|txn| {
            let id = find_or_create(txn, key)?;
            let sum = |old: Option<f64>| match old.map_or(by, |old| old + by) {
                sum if sum.is_nan() => Err(Error::invalid("resulting score is not a number (NaN)")),
                sum => Ok(sum),
            };
            Ok(update(txn, id, member, sum).map_err(|error| error.at_key(key))?.1)
        })
    }
}
