//! The sorted-set commands that read, count, store or remove a range of members. A range is located
//! in O(log n).

use std::ops::{Bound, Range, RangeBounds};

use super::{ScoredMembers, find, read_sorted_set, remove, store};
use crate::algo::sorted_set::SortedSet;
use crate::api::allowance::charged;
use crate::api::pick;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::storage::Txn;
use crate::types::{Bounds, Bytes, Popped, ZEnd, ZRange, ZRangeBounds};

/// The ranks of the members within `bounds`, in a set of `len` members. `count(value, inclusive)`
/// must return the number of members below `value`, or up to and including it.
fn ranks_between<T>(
    bounds: &Bounds<T>,
    len: usize,
    count: impl Fn(&T, bool) -> usize,
) -> Range<usize> {
    let rank = |bound: &Bound<T>, is_end: bool| match bound {
        Bound::Included(value) => count(value, is_end),
        Bound::Excluded(value) => count(value, !is_end),
        Bound::Unbounded => usize::from(is_end) * len,
    };
    let start = rank(&bounds.0, false);
    start..rank(&bounds.1, true).max(start)
}

impl ZRange {
    /// Returns the range, or an error if a bound is NaN.
    fn checked(&self) -> Result<&Self> {
        let is_nan =
            |bound| matches!(bound, Bound::Included(n) | Bound::Excluded(n) if f64::is_nan(n));
        match self.bounds {
            ZRangeBounds::Scores((min, max)) if is_nan(min) || is_nan(max) => {
                Err(Error::invalid("min or max is not a float"))
            }
            _ => Ok(self),
        }
    }

    /// The ranks that the range selects, counted from the highest member if it is reversed.
    #[inline]
    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let len = set.len();
        let oriented = |ranks: Range<usize>| match self.reverse {
            true => len - ranks.end..len - ranks.start,
            false => ranks,
        };
        let ranks = match &self.bounds {
            ZRangeBounds::Ranks(start, stop) => {
                let ranks = pick::positions(*start, *stop, len as u64);
                ranks.start as usize..ranks.end as usize
            }
            ZRangeBounds::Scores(bounds) => {
                oriented(ranks_between(bounds, len, |&bound, inclusive| {
                    set.count_by_score(|score| score < bound || (inclusive && score == bound))
                }))
            }
            ZRangeBounds::Names(bounds) => {
                oriented(ranks_between(bounds, len, |bound, inclusive| {
                    set.count_by_name(|name| *name < **bound || (inclusive && *bound == name))
                }))
            }
        };
        let start = ranks.start + self.offset.min(ranks.len() as u64) as usize;
        start..start + self.count.min((ranks.end - start) as u64) as usize
    }

    #[inline]
    fn members(&self, set: &SortedSet) -> ScoredMembers {
        let ranks = self.ranks(set);
        let mut members = Vec::with_capacity(ranks.len());
        set.visit(ranks, self.reverse, |name, score| members.push((name.into(), score)));
        members
    }
}

/// # Sorted sets: ranges
///
/// Members come with their scores. A missing key reads as an empty set, and a key of another type
/// is an error.
impl Reader<'_> {
    /// Returns the members from rank `start` to `stop` inclusive with their scores, lowest first.
    /// Negative ranks count from the end.
    pub fn zrange(
        &self,
        key: impl AsRef<[u8]>,
        start: i64,
        stop: i64,
    ) -> Result<Vec<(Bytes, f64)>> {
        self.zrange_with(key, &ZRange::by_rank(start, stop))
    }

    /// Returns the members from rank `start` to `stop` inclusive with their scores, highest first.
    /// Rank 0 is the highest score, and negative ranks count from the lowest.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd_many("board", [("ada", 12.0), ("bo", 7.0), ("cy", 9.0)])?;
    /// assert_eq!(db.zrevrange("board", 0, 1)?, [("ada".into(), 12.0), ("cy".into(), 9.0)]);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zrevrange(
        &self,
        key: impl AsRef<[u8]>,
        start: i64,
        stop: i64,
    ) -> Result<Vec<(Bytes, f64)>> {
        self.zrange_with(key, &ZRange::by_rank(start, stop).rev())
    }

    /// Returns the members in `range` with their scores. A [`ZRange`] selects by rank, score or
    /// name.
    pub fn zrange_with(&self, key: impl AsRef<[u8]>, range: &ZRange) -> Result<Vec<(Bytes, f64)>> {
        let range = range.checked()?;
        charged(self.read_sorted_set(key.as_ref(), |set| range.members(set)))
    }

    /// Returns the number of members whose scores are in `scores`. O(log n).
    pub fn zcount(&self, key: impl AsRef<[u8]>, scores: impl RangeBounds<f64>) -> Result<u64> {
        self.count_range(key.as_ref(), &ZRange::by_score(scores))
    }

    /// Returns the number of members whose names are in `names`, in a set whose scores are all
    /// equal. O(log n).
    pub fn zlexcount<M: AsRef<[u8]>>(
        &self,
        key: impl AsRef<[u8]>,
        names: impl RangeBounds<M>,
    ) -> Result<u64> {
        self.count_range(key.as_ref(), &ZRange::by_lex(names))
    }

    fn count_range(&self, key: &[u8], range: &ZRange) -> Result<u64> {
        let range = range.checked()?;
        self.read_sorted_set(key, |set| range.ranks(set).len() as u64)
    }
}

/// Removes the members in `range`, and returns them.
fn remove_range(txn: &mut Txn, key: &[u8], range: &ZRange) -> Result<ScoredMembers> {
    let Some(id) = find(txn.view(), key)? else { return Ok(ScoredMembers::new()) };
    let members = range.members(txn.sorted_set(key, id)?);
    remove(txn, key, id, members.iter().map(|(name, _)| &**name))?;
    Ok(members)
}

/// # Sorted sets: removing and storing ranges
///
/// A missing key counts as an empty set, and a key of another type is an error. A set that loses
/// its last member is removed.
impl Writer<'_> {
    /// Removes the members in `range`, and returns how many were removed: `ZREMRANGEBYRANK`,
    /// `ZREMRANGEBYSCORE` and `ZREMRANGEBYLEX`.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd_many("board", [("ada", 12.0), ("bo", 7.0), ("cy", 9.0)])?;
    /// let all_but_the_best_two = rungdb::ZRange::by_rank(2, -1).rev();
    /// assert_eq!(db.zremrange("board", &all_but_the_best_two)?, 1);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zremrange(&self, key: impl AsRef<[u8]>, range: &ZRange) -> Result<u64> {
        let key = key.as_ref();
        let range = range.checked()?;
        self.with_txn(|txn| Ok(remove_range(txn, key, range)?.len() as u64))
    }

    /// Removes and returns the member with the lowest score, or `None` if the key is missing.
    pub fn zpopmin(&self, key: impl AsRef<[u8]>) -> Result<Option<(Bytes, f64)>> {
        Ok(self.zpopmin_many(key, 1)?.pop())
    }

    /// Removes and returns the member with the highest score, or `None` if the key is missing.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd_many("bids", [("ada", 12.0), ("bo", 7.0), ("cy", 9.0)])?;
    /// assert_eq!(db.zpopmax("bids")?, Some(("ada".into(), 12.0)));
    /// assert_eq!(db.zpopmin("bids")?, Some(("bo".into(), 7.0)));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zpopmax(&self, key: impl AsRef<[u8]>) -> Result<Option<(Bytes, f64)>> {
        Ok(self.zpopmax_many(key, 1)?.pop())
    }

    /// Removes and returns up to `count` members, lowest first.
    pub fn zpopmin_many(&self, key: impl AsRef<[u8]>, count: u64) -> Result<Vec<(Bytes, f64)>> {
        self.with_txn(|txn| {
            remove_range(txn, key.as_ref(), &ZRange::by_rank(0, -1).limit(0, count))
        })
    }

    /// Removes and returns up to `count` members, highest first.
    pub fn zpopmax_many(&self, key: impl AsRef<[u8]>, count: u64) -> Result<Vec<(Bytes, f64)>> {
        self.with_txn(|txn| {
            remove_range(txn, key.as_ref(), &ZRange::by_rank(0, -1).rev().limit(0, count))
        })
    }

    /// Pops up to `count` members from one `end` of the first sorted set among `keys` that exists.
    /// Returns `None` if none exists.
    pub fn zmpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        end: ZEnd,
        count: u64,
    ) -> Result<Option<Popped<(Bytes, f64)>>> {
        let keys = Vec::from_iter(keys);
        self.atomically(|db| {
            for key in keys.iter().map(AsRef::as_ref) {
                if db.zcard(key)? > 0 {
                    let items = match end {
                        ZEnd::Min => db.zpopmin_many(key, count)?,
                        ZEnd::Max => db.zpopmax_many(key, count)?,
                    };
                    return Ok(Some(Popped { key: key.into(), items }));
                }
            }
            Ok(None)
        })
    }

    /// Replaces `destination` with the members of `source` that are in `range`, and returns their
    /// number.
    pub fn zrangestore(
        &self,
        destination: impl AsRef<[u8]>,
        source: impl AsRef<[u8]>,
        range: &ZRange,
    ) -> Result<u64> {
        let range = range.checked()?;
        self.with_txn(|txn| {
            let members = txn.read_sets(|view| {
                read_sorted_set(view, source.as_ref(), |set| range.members(set))
            })?;
            store(txn, destination.as_ref(), members)
        })
    }
}
