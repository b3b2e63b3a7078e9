//! Sorted-set operations that are no Redis commands. Each saves a leaderboard cache misses over the
//! commands that would give the same result.

use super::scores::{add, check_score};
use super::{find, remove};
use crate::algo::sorted_set::SortedSet;
use crate::db::{Reader, Writer};
use crate::error::Result;

impl Reader<'_> {
    /// The score of the member at `rank`. Unlike `zrange`, it does not read the member's name.
    pub(crate) fn zscore_at(&self, key: &[u8], rank: u64) -> Result<Option<f64>> {
        self.read_sorted_set(key, |set| set.score_at(rank.try_into().ok()?))
    }

    /// The rank that a member with this score and name would have. O(log n).
    pub(crate) fn zcount_before(&self, key: &[u8], score: f64, name: &[u8]) -> Result<u64> {
        let count = self.read_sorted_set(key, |set| Some(set.count_before(score, name)))?;
        Ok(count.unwrap_or(0) as u64)
    }

    /// Reads two sorted sets at once. A missing key gives `None`.
    #[inline]
    pub(crate) fn read_two_sorted_sets<T>(
        &self,
        keys: [&[u8]; 2],
        read: impl Fn([Option<&SortedSet>; 2]) -> Result<T>,
    ) -> Result<T> {
        self.with_sets(|view| {
            let set = |key| find(view, key)?.map(|id| view.sorted_set(key, id)).transpose();
            let [first, second] = [set(keys[0])?, set(keys[1])?];
            read([first.as_deref(), second.as_deref()])
        })
    }

    /// Gives the sorted sets at `keys` to `prefetch`, if all of them are in memory. It loads nothing.
    #[inline]
    pub(crate) fn prefetch_sorted_sets(
        &self,
        keys: [&[u8]; 3],
        prefetch: impl FnOnce([&SortedSet; 3]),
    ) -> Result<()> {
        self.with_view(|view| {
            if let [Some(a), Some(b), Some(c)] = keys.map(|key| view.resident_set(key)) {
                prefetch([a, b, c]);
            }
            Ok(())
        })
    }
}

impl Writer<'_> {
    /// ZADD of the member `new`, and then ZREM of another member, `old`.
    pub(crate) fn zreplace(&self, key: &[u8], old: &[u8], new: &[u8], score: f64) -> Result<()> {
        check_score(score)?;
        self.with_txn(|txn| {
            if let Some(id) = find(txn.view(), key)?
                && let [Some(slot), None] = txn.sorted_set(key, id)?.slots_of([old, new])
            {
                txn.touch(key);
                return txn.replace_member(id, slot, new, score);
            }
            add(txn, key, new, score)?;
            let id = find(txn.view(), key)?.expect("it has a member");
            remove(txn, key, id, [old].into_iter()).map(drop)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::seeded;
    use crate::{Bytes, Db, Error, Reader, Result};

    /// The members in the order of their slots, and in that of their ranks.
    fn contents(db: &Reader, key: &str) -> Result<[Vec<(Bytes, f64)>; 2]> {
        let by_slot = db.read_sorted_set(key.as_bytes(), |set| {
            (0..set.columns().len()).map(|slot| super::super::member(set, slot)).collect()
        })?;
        Ok([by_slot, db.zrange(key, 0, -1)?])
    }

    #[test]
    fn replacing_a_member_is_zadd_and_zrem_in_memory_in_a_rollback_and_in_the_wal() -> Result<()> {
        let mut random = seeded();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let db = Db::options().durability(crate::Durability::Periodic).open(&path)?;
        for _ in 0..3000 {
            let numbers = [random.usize(..200), random.usize(200..400)];
            let [mut old, mut new] = numbers.map(|it| it.to_string().repeat(1 + it % 23));
            if random.bool() {
                std::mem::swap(&mut old, &mut new);
            }
            let score = f64::from(random.i8(-3..3));
            let commits = random.u8(..4) > 0;
            let outcome = db.transaction(|tx| {
                tx.zreplace(b"replaced", old.as_bytes(), new.as_bytes(), score)?;
                tx.zadd("plain", &new, score)?;
                tx.zrem("plain", &old)?;
                if commits { Ok(()) } else { Err(Error::invalid("rolled back")) }
            });
            assert_eq!(outcome.is_ok(), commits);
        }
        let expected = contents(&db, "plain")?;
        assert!(expected[0].len() > 100);
        assert_eq!(contents(&db, "replaced")?, expected);
        let follower = Db::options().read_only(true).open(&path)?;
        assert_eq!(contents(&follower, "replaced")?, expected);
        Ok(())
    }
}
