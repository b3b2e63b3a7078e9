//! Unions, intersections and differences.

use std::cmp::Ordering;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{Scored, find, member, store};
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::storage::{SetRef, View};
use crate::types::{Aggregate, Bytes};

/// The order of a sorted set.
pub(super) fn by_score(a: &(Bytes, f64), b: &(Bytes, f64)) -> Ordering {
    a.1.total_cmp(&b.1).then_with(|| a.0.cmp(&b.0))
}

/// One of the sets to combine.
struct Operand<'a> {
    set: Option<SetRef<'a>>,
    weight: f64,
}

impl Operand<'_> {
    fn len(&self) -> u64 {
        self.set.as_ref().map_or(0, |set| set.len() as u64)
    }

    fn score(&self, name: &[u8]) -> Result<Option<f64>> {
        Ok(self.set.as_ref().and_then(|set| set.score(name)))
    }

    fn members(&self) -> impl Iterator<Item = Result<(Bytes, f64)>> {
        let sets = self.set.iter();
        sets.flat_map(|set| (0..set.columns().len()).map(|slot| Ok(member(set, slot))))
    }

    fn weigh(&self, score: f64, aggregate: Aggregate) -> f64 {
        if aggregate == Aggregate::Count { self.weight } else { score * self.weight }
    }
}

fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score + 0.0 }
}

fn fold(aggregate: Aggregate, so_far: f64, score: f64) -> f64 {
    or_zero(match aggregate {
        Aggregate::Sum | Aggregate::Count => so_far + score,
        Aggregate::Min => so_far.min(score),
        Aggregate::Max => so_far.max(score),
    })
}

#[derive(Clone, Copy)]
enum Operation {
    Union(Aggregate),
    /// It stops at this many members.
    Intersection(Aggregate, u64),
    Difference,
}

type Weighted = Vec<(Bytes, f64)>;

fn weighted(keys: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>) -> Weighted {
    keys.into_iter().map(|(key, weight)| (key.as_ref().into(), weight)).collect()
}

fn unweighted(keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Weighted {
    weighted(keys.into_iter().map(|key| (key, 1.0)))
}

/// The resulting members, in order.
fn combine(view: View, keys: &Weighted, operation: Operation) -> Result<Scored> {
    let operand = |(key, weight): &(Bytes, f64)| {
        Ok(Operand { set: find(view, key)?.map(|id| view.set(id)).transpose()?, weight: *weight })
    };
    let mut operands = keys.iter().map(operand).collect::<Result<Vec<_>>>()?;
    // Smallest first, as in Redis: the order of a sum shows in its last digit.
    if !matches!(operation, Operation::Difference) {
        operands.sort_by_key(Operand::len);
    }
    let mut members = match (operation, operands.split_first()) {
        (_, None) => Scored::new(),
        (Operation::Union(aggregate), _) => union(&operands, aggregate)?,
        (Operation::Intersection(aggregate, limit), Some((first, rest))) => {
            let kept = first.members().filter_map(|member| {
                member.and_then(|member| common(member, first, rest, aggregate)).transpose()
            });
            kept.take(limit.try_into().unwrap_or(usize::MAX)).collect::<Result<_>>()?
        }
        (Operation::Difference, Some((first, rest))) => difference(first, rest)?,
    };
    members.sort_unstable_by(by_score);
    Ok(members)
}

fn union(operands: &[Operand], aggregate: Aggregate) -> Result<Scored> {
    let mut scores = HashMap::with_capacity(operands.last().map_or(0, Operand::len) as usize);
    for operand in operands {
        for member in operand.members() {
            let (name, score) = member?;
            let score = or_zero(operand.weigh(score, aggregate));
            match scores.entry(name) {
                Entry::Occupied(mut entry) => {
                    _ = entry.insert(fold(aggregate, *entry.get(), score))
                }
                Entry::Vacant(entry) => _ = entry.insert(score),
            }
        }
    }
    Ok(scores.into_iter().collect())
}

/// A member of `first` with its combined score, if all the `rest` have it too.
fn common(
    (name, score): (Bytes, f64),
    first: &Operand,
    rest: &[Operand],
    aggregate: Aggregate,
) -> Result<Option<(Bytes, f64)>> {
    let mut so_far = or_zero(first.weigh(score, aggregate));
    for operand in rest {
        let Some(score) = operand.score(&name)? else { return Ok(None) };
        so_far = fold(aggregate, so_far, operand.weigh(score, aggregate));
    }
    Ok(Some((name, so_far)))
}

fn difference(first: &Operand, rest: &[Operand]) -> Result<Scored> {
    let mut members = Scored::new();
    'members: for member in first.members() {
        let member = member?;
        for operand in rest {
            if operand.score(&member.0)?.is_some() {
                continue 'members;
            }
        }
        members.push(member);
    }
    Ok(members)
}

/// # Sorted sets: combining
///
/// Members come with their scores, lowest first. A missing key reads as an empty set, and a key of
/// another type is an error.
impl Reader<'_> {
    /// The members that are in any of `keys`, with the sums of their scores.
    pub fn zunion(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<(Bytes, f64)>> {
        self.zunion_with(unweighted(keys), Aggregate::Sum)
    }

    /// Like [`zunion`](Self::zunion). Each key comes with a weight that multiplies its scores.
    pub fn zunion_with(
        &self,
        keys: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>,
        aggregate: Aggregate,
    ) -> Result<Vec<(Bytes, f64)>> {
        self.combined(&weighted(keys), Operation::Union(aggregate))
    }

    /// The members that are in all of `keys`, with the sums of their scores.
    pub fn zinter(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<(Bytes, f64)>> {
        self.zinter_with(unweighted(keys), Aggregate::Sum)
    }

    /// Like [`zinter`](Self::zinter). Each key comes with a weight that multiplies its scores.
    pub fn zinter_with(
        &self,
        keys: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>,
        aggregate: Aggregate,
    ) -> Result<Vec<(Bytes, f64)>> {
        self.combined(&weighted(keys), Operation::Intersection(aggregate, u64::MAX))
    }

    /// The number of members that are in all of `keys`. Counting stops at `limit`, if there is one.
    pub fn zintercard(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: Option<u64>,
    ) -> Result<u64> {
        let operation = Operation::Intersection(Aggregate::Sum, limit.unwrap_or(u64::MAX));
        Ok(self.combined(&unweighted(keys), operation)?.len() as u64)
    }

    /// The members of the first of `keys` that are in none of the others.
    pub fn zdiff(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<(Bytes, f64)>> {
        self.combined(&unweighted(keys), Operation::Difference)
    }

    fn combined(&self, keys: &Weighted, operation: Operation) -> Result<Scored> {
        self.look(|view| combine(view, keys, operation))
    }
}

/// # Sorted sets: storing combinations
///
/// Each replaces whatever `destination` held, deadline too, and returns the number of members.
impl Writer<'_> {
    /// Stores what [`zunion`](Reader::zunion) gives.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd("monday", "ada", 4.0)?;
    /// db.zadd("tuesday", "ada", 6.0)?;
    /// db.zunionstore("week", ["monday", "tuesday"])?;
    /// assert_eq!(db.zscore("week", "ada")?, Some(10.0));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zunionstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.zunionstore_with(destination, unweighted(keys), Aggregate::Sum)
    }

    /// Stores what [`zunion_with`](Reader::zunion_with) gives.
    pub fn zunionstore_with(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>,
        aggregate: Aggregate,
    ) -> Result<u64> {
        self.store_combined(destination.as_ref(), &weighted(keys), Operation::Union(aggregate))
    }

    /// Stores what [`zinter`](Reader::zinter) gives.
    pub fn zinterstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.zinterstore_with(destination, unweighted(keys), Aggregate::Sum)
    }

    /// Stores what [`zinter_with`](Reader::zinter_with) gives.
    pub fn zinterstore_with(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>,
        aggregate: Aggregate,
    ) -> Result<u64> {
        let operation = Operation::Intersection(aggregate, u64::MAX);
        self.store_combined(destination.as_ref(), &weighted(keys), operation)
    }

    /// Stores what [`zdiff`](Reader::zdiff) gives.
    pub fn zdiffstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.store_combined(destination.as_ref(), &unweighted(keys), Operation::Difference)
    }

    fn store_combined(&self, key: &[u8], keys: &Weighted, operation: Operation) -> Result<u64> {
        self.change(|txn| {
            let members = combine(txn.view(), keys, operation)?;
            store(txn, key, &members)
        })
    }
}
