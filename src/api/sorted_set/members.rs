//! The sorted-set commands that look up members by name, at random or by cursor, and that remove
//! them by name.

use super::algebra::by_score;
use super::{ScoredMembers, find, member, remove};
use crate::api::allowance::charged;
use crate::api::pick;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, Page, Scan};

/// # Sorted sets
///
/// Members are ordered by score, and those with equal scores by their bytes. A missing key reads
/// as an empty set, and a key of another type is an error.
impl Reader<'_> {
    /// Returns the number of members of a sorted set.
    pub fn zcard(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        let key = key.as_ref();
        self.with_view(|view| find(view, key)?.map_or(Ok(0), |id| view.set_len(id)))
    }

    /// Returns the score of `member`, or `None` if it is not in the set.
    pub fn zscore(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<f64>> {
        let member = member.as_ref();
        self.read_sorted_set(key.as_ref(), |set| set.score(member))
    }

    /// Returns the score of each of `members`, or `None` for one that is not in the set.
    pub fn zmscore(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<f64>>> {
        let members = Vec::from_iter(members);
        let mut scores: Vec<_> = self.read_sorted_set(key.as_ref(), |set| {
            members.iter().map(|member| set.score(member.as_ref())).collect()
        })?;
        scores.resize(members.len(), None);
        Ok(scores)
    }

    /// Returns the rank of `member`, where the lowest score has rank 0, or `None` if it is not in
    /// the set. O(log n).
    pub fn zrank(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<u64>> {
        Ok(self.rank_and_score(key.as_ref(), member.as_ref(), false)?.map(|found| found.0))
    }

    /// Returns the rank of `member`, where the highest score has rank 0, or `None` if it is not in
    /// the set. O(log n).
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd_many("board", [("ada", 12.0), ("bo", 7.0)])?;
    /// assert_eq!(db.zrevrank("board", "ada")?, Some(0));
    /// assert_eq!(db.zrevrank("board", "cy")?, None);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zrevrank(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<u64>> {
        Ok(self.rank_and_score(key.as_ref(), member.as_ref(), true)?.map(|found| found.0))
    }

    /// Like [`zrank`](Self::zrank), but also returns the member's score: `WITHSCORE`.
    pub fn zrank_with_score(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<Option<(u64, f64)>> {
        self.rank_and_score(key.as_ref(), member.as_ref(), false)
    }

    /// Like [`zrevrank`](Self::zrevrank), but also returns the member's score: `WITHSCORE`.
    pub fn zrevrank_with_score(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<Option<(u64, f64)>> {
        self.rank_and_score(key.as_ref(), member.as_ref(), true)
    }

    fn rank_and_score(
        &self,
        key: &[u8],
        member: &[u8],
        reverse: bool,
    ) -> Result<Option<(u64, f64)>> {
        self.read_sorted_set(key, |set| {
            let slot = set.slot(member)?;
            let rank = if reverse { set.len() - 1 - set.rank(slot) } else { set.rank(slot) };
            Some((rank as u64, set.columns().score(slot)))
        })
    }

    /// Returns up to `count` distinct random members with their scores. Every member is equally
    /// likely. A negative `count` returns that many with repeats allowed, 10,000,000 at most.
    pub fn zrandmember(&self, key: impl AsRef<[u8]>, count: i64) -> Result<Vec<(Bytes, f64)>> {
        let drawn = self.read_sorted_set(key.as_ref(), |set| {
            let slots = pick::random_indexes(count, set.len() as u64);
            let drawn = |slot| charged(Ok(member(set, slot as u32)));
            Some(slots.and_then(|slots| slots.into_iter().map(drawn).collect()))
        })?;
        drawn.unwrap_or(Ok(ScoredMembers::new()))
    }

    /// Returns one page of a sorted set's members and scores. Start with cursor 0, and pass each
    /// page's cursor to the next call until it is 0 again.
    ///
    /// A member that is in the set for the whole scan is returned at least once, whatever is
    /// written meanwhile.
    pub fn zscan(
        &self,
        key: impl AsRef<[u8]>,
        cursor: u64,
        scan: &Scan,
    ) -> Result<Page<(Bytes, f64)>> {
        self.read_sorted_set(key.as_ref(), |set| {
            let slots = scan.slots(cursor, set.len() as u64);
            let members = slots.clone().map(|slot| member(set, slot as u32));
            let mut items: ScoredMembers =
                members.filter(|(name, _)| scan.matches_name(name)).collect();
            items.sort_by(by_score);
            Page { items, cursor: slots.start }
        })
    }
}

/// # Sorted sets: removing members
///
/// A missing key counts as an empty set, and a key of another type is an error.
impl Writer<'_> {
    /// Removes `member` from a sorted set, and returns whether it was there. A set that loses its
    /// last member is removed.
    pub fn zrem(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.zrem_many(key, [member])? == 1)
    }

    /// Removes `members` from a sorted set, and returns how many were there.
    pub fn zrem_many(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        let key = key.as_ref();
        let members = Vec::from_iter(members);
        self.with_txn(|txn| match find(txn.view(), key)? {
            Some(id) => remove(txn, key, id, members.iter().map(AsRef::as_ref)),
            None => Ok(0),
        })
    }
}
