//! The sorted-set commands that add members and change their scores.

use super::find;
use crate::db::Writer;
use crate::error::{Error, Result};
use crate::format::row::{Id, KeyEntry, Value};
use crate::storage::Txn;
use crate::types::{ZAddMode, ZAdded};

impl ZAddMode {
    /// Whether the mode allows adding a new member.
    fn adds(self) -> bool {
        !matches!(self, Self::Existing | Self::Higher | Self::Lower)
    }

    /// Whether the mode allows changing a member's score from `old` to `new`.
    fn updates(self, old: f64, new: f64) -> bool {
        match self {
            Self::Always | Self::Existing => true,
            Self::New => false,
            Self::NewOrHigher | Self::Higher => new > old,
            Self::NewOrLower | Self::Lower => new < old,
        }
    }
}

/// The set at `key`. If the key is missing and `create` is set, it creates an empty set, to which
/// the caller must add a member.
#[inline]
fn find_or_create(txn: &mut Txn, key: &[u8], create: bool) -> Result<Option<Id>> {
    match find(txn.view(), key)? {
        None if create => {
            let id = txn.create_set(Some(key));
            txn.put_entry(key, &KeyEntry { deadline: None, value: Value::SortedSet(id) })?;
            Ok(Some(id))
        }
        found => Ok(found),
    }
}

/// Sets the score of `member` or, with `increment`, adds `score` to it. Returns the old score, if
/// there was one, and the new score; or `None` if `mode` does not allow the change.
#[inline]
fn update(
    txn: &mut Txn,
    key: &[u8],
    id: Id,
    member: &[u8],
    score: f64,
    increment: bool,
    mode: ZAddMode,
) -> Result<Option<(Option<f64>, f64)>> {
    let set = txn.sorted_set(key, id)?;
    let Some(slot) = set.slot(member) else {
        if !mode.adds() {
            return Ok(None);
        }
        txn.push_member(id, member, score)?;
        txn.touch(key);
        return Ok(Some((None, score)));
    };
    let old = set.columns().score(slot);
    let new = if increment { old + score } else { score };
    if new.is_nan() && mode != ZAddMode::New {
        return Err(Error::invalid("resulting score is not a number (NaN)"));
    }
    if !mode.updates(old, new) {
        return Ok(None);
    }
    if new != old {
        txn.set_score(id, slot, new);
        txn.touch(key);
    }
    Ok(Some((Some(old), new)))
}

/// Sets the score of `member`, and returns their old one unless they are new.
#[inline]
pub(super) fn add(txn: &mut Txn, key: &[u8], member: &[u8], score: f64) -> Result<Option<f64>> {
    let id = find_or_create(txn, key, true)?.expect("it has been created");
    let scores = update(txn, key, id, member, score, false, ZAddMode::Always)?;
    Ok(scores.and_then(|(old, _)| old))
}

pub(super) fn check_score(score: f64) -> Result<f64> {
    if score.is_nan() { Err(Error::invalid("value is not a valid float")) } else { Ok(score) }
}

/// # Sorted sets: adding and scoring
///
/// A missing key counts as an empty set, and a key of another type is an error. So is a score that
/// is NaN. A score of -0 is stored as 0.
impl Writer<'_> {
    /// Adds `member` to a sorted set or updates its score, and returns whether the member is new.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// assert!(db.zadd("board", "ada", 12.0)?);
    /// assert!(!db.zadd("board", "ada", 15.0)?);
    /// assert_eq!(db.zscore("board", "ada")?, Some(15.0));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zadd(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
        score: f64,
    ) -> Result<bool> {
        Ok(self.zgetset(key.as_ref(), member.as_ref(), score)?.is_none())
    }

    /// Like [`zadd`](Self::zadd), but returns the member's old score, unless they are new.
    pub(crate) fn zgetset(&self, key: &[u8], member: &[u8], score: f64) -> Result<Option<f64>> {
        check_score(score)?;
        self.with_txn(|txn| add(txn, key, member, score))
    }

    /// Sets the scores of many members at once, and returns how many are new.
    pub fn zadd_many(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>,
    ) -> Result<u64> {
        Ok(self.zadd_with(key, members, ZAddMode::Always)?.added)
    }

    /// Sets the scores of those `members` that `mode` allows, and returns how many were added and
    /// updated.
    ///
    /// ```
    /// use rungdb::ZAddMode;
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd("best", "ada", 12.0)?;
    /// let done = db.zadd_with("best", [("ada", 9.0), ("bo", 7.0)], ZAddMode::NewOrHigher)?;
    /// assert_eq!((done.added, done.updated), (1, 0));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zadd_with(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>,
        mode: ZAddMode,
    ) -> Result<ZAdded> {
        let key = key.as_ref();
        let members = Vec::from_iter(members);
        members.iter().try_for_each(|(_, score)| check_score(*score).map(drop))?;
        self.with_txn(|txn| {
            let mut counts = ZAdded::default();
            let Some(id) = find_or_create(txn, key, mode.adds() && !members.is_empty())? else {
                return Ok(counts);
            };
            for (member, score) in &members {
                match update(txn, key, id, member.as_ref(), *score, false, mode)? {
                    Some((None, _)) => counts.added += 1,
                    Some((Some(old), new)) if old != new => counts.updated += 1,
                    _ => {}
                }
            }
            Ok(counts)
        })
    }

    /// Adds `by` to the score of `member`, and returns the new score. A new member starts at zero.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zincrby("board", "ada", 12.0)?;
    /// assert_eq!(db.zincrby("board", "ada", -2.5)?, 9.5);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn zincrby(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>, by: f64) -> Result<f64> {
        Ok(self.zincrby_with(key, member, by, ZAddMode::Always)?.unwrap_or(by))
    }

    /// Like [`zincrby`](Self::zincrby), but returns `None` and changes nothing unless `mode` allows
    /// the change: `ZADD ... INCR`.
    pub fn zincrby_with(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
        by: f64,
        mode: ZAddMode,
    ) -> Result<Option<f64>> {
        self.increment_score(key.as_ref(), member.as_ref(), check_score(by)?, mode)
    }

    fn increment_score(
        &self,
        key: &[u8],
        member: &[u8],
        by: f64,
        mode: ZAddMode,
    ) -> Result<Option<f64>> {
        let scores = self.with_txn(|txn| match find_or_create(txn, key, mode.adds())? {
            Some(id) => update(txn, key, id, member, by, true, mode),
            None => Ok(None),
        });
        Ok(scores.map_err(|error| error.at_key(key))?.map(|(_, new)| new))
    }
}
