//! Computes unions, intersections and differences of sets and sorted sets. Every member of a plain
//! set has the score 1.
//!
//! The sets are read one after another, so that they need not all be in memory at once.

use std::cmp::Ordering;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{ScoredMembers, find, member};
use crate::api::allowance::{Weight, charge, charged};
use crate::api::field_map::{FieldMap, FieldMapKind};
use crate::error::Result;
use crate::format::row::Id;
use crate::storage::{MAX_DEFERRED_LOADS, View};
use crate::types::{Aggregate, Bytes, KeyType};

/// Compares members in the order of a sorted set: by score, and then by name.
pub(super) fn by_score(a: &(Bytes, f64), b: &(Bytes, f64)) -> Ordering {
    a.1.total_cmp(&b.1).then_with(|| a.0.cmp(&b.0))
}

/// One of the sets to combine. It holds no members, as a command can name millions of sets.
struct Operand<'a> {
    view: View<'a>,
    key: &'a [u8],
    /// The id of a sorted set, or `None` for a plain one.
    sorted: Option<Id>,
    len: u64,
    weight: f64,
}

type MemberScan<'a> = Box<dyn Iterator<Item = Result<(Bytes, f64)>> + 'a>;

enum OperandSet<'a> {
    Sorted(&'a [u8], Id),
    Plain(FieldMap),
}

impl<'a> OperandSet<'a> {
    fn members(&self, view: View<'a>) -> Result<MemberScan<'_>> {
        Ok(match self {
            &Self::Sorted(key, id) => {
                let set = view.sorted_set(key, id)?;
                Box::new((0..set.columns().len()).map(move |slot| Ok(member(&set, slot))))
            }
            Self::Plain(set) => Box::new(set.fields(view).map(|item| Ok((item?.name, 1.0)))),
        })
    }
}

impl<'a> Operand<'a> {
    fn find(view: View<'a>, key: &'a [u8], weight: f64) -> Result<Self> {
        let is_sorted =
            view.peek_entry(key)?.is_some_and(|entry| entry.value.key_type() == KeyType::SortedSet);
        if is_sorted && let Some(id) = find(view, key)? {
            return Ok(Self { view, key, sorted: Some(id), len: view.set_len(id)?, weight });
        }
        let set = FieldMap::find(view, key, FieldMapKind::Set)?;
        Ok(Self { view, key, sorted: None, len: set.len(view)?, weight })
    }

    fn open(&self) -> Result<OperandSet<'a>> {
        match self.sorted {
            Some(id) => Ok(OperandSet::Sorted(self.key, id)),
            None => FieldMap::find(self.view, self.key, FieldMapKind::Set).map(OperandSet::Plain),
        }
    }

    fn len(&self) -> u64 {
        self.len
    }

    /// Keeps the `members` for which `keep` holds. It is given each one's score, which it may
    /// change, and its score in this set.
    fn filter(
        &self,
        members: &mut ScoredMembers,
        keep: impl Fn(&mut f64, Option<f64>) -> bool,
    ) -> Result<()> {
        if members.is_empty() {
            return Ok(());
        }
        match self.open()? {
            OperandSet::Sorted(key, id) => {
                let set = self.view.sorted_set(key, id)?;
                members.retain_mut(|(name, score)| keep(score, set.score(name)));
            }
            OperandSet::Plain(set) => {
                for (name, mut score) in std::mem::take(members) {
                    let is_kept = keep(&mut score, set.get(self.view, &name)?.map(|_| 1.0));
                    members.extend(is_kept.then_some((name, score)));
                }
            }
        }
        Ok(())
    }

    /// What a member with this `score` contributes to the aggregate.
    fn weigh(&self, score: f64, aggregate: Aggregate) -> f64 {
        if aggregate == Aggregate::Count { self.weight } else { score * self.weight }
    }
}

/// Turns NaN and -0 into 0.
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score + 0.0 }
}

fn aggregate_scores(aggregate: Aggregate, so_far: f64, score: f64) -> f64 {
    zero_if_nan(match aggregate {
        Aggregate::Sum | Aggregate::Count => so_far + score,
        Aggregate::Min => so_far.min(score),
        Aggregate::Max => so_far.max(score),
    })
}

#[derive(Clone, Copy)]
pub(in crate::api) enum SetOperation {
    Union(Aggregate),
    /// An intersection, which stops once it has found this many members.
    Intersection(Aggregate, u64),
    Difference,
}

/// Keys, each with the weight that multiplies its scores.
pub(in crate::api) type WeightedKeys = Vec<(Bytes, f64)>;

pub(super) fn weighted(keys: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>) -> WeightedKeys {
    keys.into_iter().map(|(key, weight)| (key.as_ref().into(), weight)).collect()
}

pub(in crate::api) fn unweighted(keys: impl IntoIterator<Item: AsRef<[u8]>>) -> WeightedKeys {
    weighted(keys.into_iter().map(|key| (key, 1.0)))
}

/// Applies `operation` to the sets at `keys`, and returns the result in sorted-set order.
pub(in crate::api) fn combine(
    view: View,
    keys: &WeightedKeys,
    operation: SetOperation,
) -> Result<ScoredMembers> {
    let operands = keys.iter().map(|(key, weight)| Operand::find(view, key, *weight));
    let mut operands = operands.collect::<Result<Vec<_>>>()?;
    // The command starts again after a load outside the lock, so those come before any work.
    for operand in operands.iter().take(MAX_DEFERRED_LOADS) {
        if let Some(id) = operand.sorted {
            view.sorted_set(operand.key, id)?;
        }
    }
    // The smallest set goes first, as in Redis, because the order of additions affects the last
    // digit of a sum.
    if !matches!(operation, SetOperation::Difference) {
        operands.sort_by_key(Operand::len);
    }
    let mut members = match (operation, operands.split_first()) {
        (_, None) => ScoredMembers::new(),
        (SetOperation::Union(aggregate), _) => union(&operands, aggregate)?,
        (SetOperation::Intersection(aggregate, limit), Some((first, rest))) => {
            intersection(first, rest, aggregate, limit.try_into().unwrap_or(usize::MAX))?
        }
        (SetOperation::Difference, Some((first, rest))) => {
            let set = first.open()?;
            let mut members = set.members(view)?.map(charged).collect::<Result<_>>()?;
            for operand in rest {
                operand.filter(&mut members, |_, found| found.is_none())?;
            }
            members
        }
    };
    members.sort_unstable_by(by_score);
    Ok(members)
}

fn union(operands: &[Operand], aggregate: Aggregate) -> Result<ScoredMembers> {
    let mut scores = HashMap::with_capacity(operands.last().map_or(0, Operand::len) as usize);
    for operand in operands {
        let set = operand.open()?;
        for member in set.members(operand.view)? {
            let (name, score) = member?;
            let score = zero_if_nan(operand.weigh(score, aggregate));
            match scores.entry(name) {
                Entry::Occupied(mut entry) => {
                    entry.insert(aggregate_scores(aggregate, *entry.get(), score));
                }
                Entry::Vacant(entry) => {
                    charge(entry.key().weight())?;
                    entry.insert(score);
                }
            }
        }
    }
    Ok(scores.into_iter().collect())
}

/// Up to `limit` members of `first` that all of `rest` have too, with their aggregated scores.
fn intersection(
    first: &Operand,
    rest: &[Operand],
    aggregate: Aggregate,
    limit: usize,
) -> Result<ScoredMembers> {
    let weigh = |(name, score)| (name, zero_if_nan(first.weigh(score, aggregate)));
    let set = first.open()?;
    let mut unread = set.members(first.view)?.map(|member| member.map(weigh)).peekable();
    let mut members = ScoredMembers::new();
    // Batches double, so that a low limit is reached with little work, and in few passes if not.
    let mut batch_len = limit;
    while members.len() < limit && unread.peek().is_some() {
        let mut batch = unread.by_ref().take(batch_len).map(charged).collect::<Result<_>>()?;
        for operand in rest {
            operand.filter(&mut batch, |so_far, found| {
                let Some(score) = found else { return false };
                *so_far = aggregate_scores(aggregate, *so_far, operand.weigh(score, aggregate));
                true
            })?;
        }
        members.append(&mut batch);
        batch_len = batch_len.saturating_mul(2);
    }
    members.truncate(limit);
    Ok(members)
}
