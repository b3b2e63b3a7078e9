//! The set commands. A set is a field map whose fields have no values.

use super::field_map::{FieldMap, FieldMapKind};
use super::sorted_set::algebra::{SetOperation, WeightedKeys, combine, unweighted};
use crate::api::Arguments;
use crate::api::allowance::charged;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::format::field_map::FieldRef;
use crate::format::row::KeyEntry;
use crate::storage::{Txn, View};
use crate::types::{Aggregate, Bytes, KeyType, Page, Scan};

const UNION: SetOperation = SetOperation::Union(Aggregate::Max);
const INTERSECTION: SetOperation = SetOperation::Intersection(Aggregate::Max, u64::MAX);

fn names<T>(pairs: Vec<(Bytes, T)>) -> Vec<Bytes> {
    pairs.into_iter().map(|(name, _)| name).collect()
}

fn add(set: &mut FieldMap, txn: &mut Txn, members: &[impl AsRef<[u8]>]) -> Result<u64> {
    let member = |name| FieldRef { name, value: &[], deadline: None };
    members.iter().map(|name| set.put(txn, member(name.as_ref())).map(u64::from)).sum()
}

fn remove(set: &mut FieldMap, txn: &mut Txn, members: &[impl AsRef<[u8]>]) -> Result<u64> {
    members.iter().map(|name| Ok(u64::from(set.remove(txn, name.as_ref())?.is_some()))).sum()
}

/// Combines plain sets. Unlike in ZUNION and the like, a sorted set among `keys` is an error.
fn combine_sets(view: View, keys: &WeightedKeys, operation: SetOperation) -> Result<Vec<Bytes>> {
    keys.iter().try_for_each(|(key, _)| FieldMap::find(view, key, FieldMapKind::Set).map(drop))?;
    combine(view, keys, operation).map(names)
}

/// # Sets
///
/// A missing key reads as an empty set, and a key of another type is an error.
impl Reader<'_> {
    #[inline]
    fn read_set<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(&FieldMap, View) -> Result<T>,
    ) -> Result<T> {
        self.with_view(|view| read(&FieldMap::find(view, key, FieldMapKind::Set)?, view))
    }

    /// Returns the number of members of a set.
    pub fn scard(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        self.read_set(key.as_ref(), |set, view| set.len(view))
    }

    /// Returns whether `member` is in the set.
    pub fn sismember(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<bool> {
        let member = member.as_ref();
        self.read_set(key.as_ref(), |set, view| Ok(set.get(view, member)?.is_some()))
    }

    /// Returns whether each of `members` is in the set.
    pub fn smismember(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<bool>> {
        let members = Vec::from_iter(members);
        self.read_set(key.as_ref(), |set, view| {
            members.iter().map(|member| Ok(set.get(view, member.as_ref())?.is_some())).collect()
        })
    }

    /// Returns all members of a set, in no particular order.
    pub fn smembers(&self, key: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        self.read_set(key.as_ref(), |set, view| {
            set.fields(view).map(|item| charged(Ok(item?.name))).collect()
        })
    }

    /// Returns up to `count` distinct random members, in random order. Every member is equally
    /// likely. A negative `count` returns that many with repeats allowed, 10,000,000 at most. The
    /// randomness is not cryptographically secure.
    pub fn srandmember(&self, key: impl AsRef<[u8]>, count: i64) -> Result<Vec<Bytes>> {
        self.read_set(key.as_ref(), |set, view| set.random_fields(view, count).map(names))
    }

    /// Returns one page of a set's members. Start with cursor 0, and pass each page's cursor to the
    /// next call until it is 0 again. The guarantees are those of [`zscan`](Self::zscan).
    pub fn sscan(&self, key: impl AsRef<[u8]>, cursor: u64, scan: &Scan) -> Result<Page<Bytes>> {
        let page = self.read_set(key.as_ref(), |set, view| set.scan(view, cursor, scan))?;
        Ok(Page { items: names(page.items), cursor: page.cursor })
    }

    /// Returns the members that are in any of the sets at `keys`, in byte order.
    pub fn sunion(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Bytes>> {
        self.combined_sets(&unweighted(keys), UNION)
    }

    /// Returns the members that are in all of the sets at `keys`, in byte order.
    pub fn sinter(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Bytes>> {
        self.combined_sets(&unweighted(keys), INTERSECTION)
    }

    /// Returns the number of members that are in all of the sets at `keys`. Counting stops at
    /// `limit`, if there is one.
    pub fn sintercard(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: Option<u64>,
    ) -> Result<u64> {
        let operation = SetOperation::Intersection(Aggregate::Max, limit.unwrap_or(u64::MAX));
        Ok(self.combined_sets(&unweighted(keys), operation)?.len() as u64)
    }

    /// Returns the members of the first set that are in none of the others, in byte order.
    pub fn sdiff(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Bytes>> {
        self.combined_sets(&unweighted(keys), SetOperation::Difference)
    }

    fn combined_sets(&self, keys: &WeightedKeys, operation: SetOperation) -> Result<Vec<Bytes>> {
        self.with_view(|view| combine_sets(view, keys, operation))
    }
}

/// # Sets
///
/// A missing key counts as an empty set, and a key of another type is an error. A set that loses
/// its last member is removed.
impl Writer<'_> {
    /// Adds `member` to a set, and returns whether it is new.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.transaction(|tx| {
    ///     if tx.sadd("voters", "ada")? {
    ///         tx.zincrby("votes", "bo", 1.0)?;
    ///     }
    ///     Ok(())
    /// })?;
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn sadd(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.sadd_many(key, [member])? == 1)
    }

    /// Adds `members` to a set, and returns how many are new.
    pub fn sadd_many(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        let key = key.as_ref();
        let members = Arguments::from_iter(members);
        self.with_txn(|txn| {
            FieldMap::edit(txn, key, FieldMapKind::Set, |set, txn| add(set, txn, &members))
        })
    }

    /// Removes `member` from a set, and returns whether it was there.
    pub fn srem(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.srem_many(key, [member])? == 1)
    }

    /// Removes `members` from a set, and returns how many were there.
    pub fn srem_many(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        let key = key.as_ref();
        let members = Vec::from_iter(members);
        self.with_txn(|txn| {
            FieldMap::edit(txn, key, FieldMapKind::Set, |set, txn| remove(set, txn, &members))
        })
    }

    /// Removes and returns a random member, or `None` if the key is missing.
    pub fn spop(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        Ok(self.spop_many(key, 1)?.pop())
    }

    /// Removes and returns up to `count` random members, chosen as by
    /// [`srandmember`](Reader::srandmember).
    pub fn spop_many(&self, key: impl AsRef<[u8]>, count: u64) -> Result<Vec<Bytes>> {
        let key = key.as_ref();
        self.atomically(|db| {
            let drawn = db.srandmember(key, count.try_into().unwrap_or(i64::MAX))?;
            db.srem_many(key, &drawn)?;
            Ok(drawn)
        })
    }

    /// Moves `member` from one set to another, and returns whether `source` had it.
    pub fn smove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<bool> {
        let source = source.as_ref();
        let destination = destination.as_ref();
        let member = member.as_ref();
        self.atomically(|db| {
            if db.scard(source)? == 0 {
                return Ok(false);
            }
            // A destination of another type is an error even if the member is not in the source.
            db.scard(destination)?;
            let is_there = db.sismember(source, member)?;
            if is_there && source != destination {
                db.srem(source, member)?;
                db.sadd(destination, member)?;
            }
            Ok(is_there)
        })
    }

    /// Replaces `destination` with the result of [`sunion`](Reader::sunion), and returns the number
    /// of members.
    pub fn sunionstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.store_sets(destination.as_ref(), &unweighted(keys), UNION)
    }

    /// Replaces `destination` with the result of [`sinter`](Reader::sinter), and returns the number
    /// of members.
    pub fn sinterstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.store_sets(destination.as_ref(), &unweighted(keys), INTERSECTION)
    }

    /// Replaces `destination` with the result of [`sdiff`](Reader::sdiff), and returns the number
    /// of members.
    pub fn sdiffstore(
        &self,
        destination: impl AsRef<[u8]>,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.store_sets(destination.as_ref(), &unweighted(keys), SetOperation::Difference)
    }

    fn store_sets(&self, key: &[u8], keys: &WeightedKeys, operation: SetOperation) -> Result<u64> {
        self.with_txn(|txn| {
            let members = combine_sets(txn.view(), keys, operation)?;
            let mut set = FieldMap::empty(FieldMapKind::Set);
            let members = match txn.view().entry(key)?.map(|entry| entry.value.key_type()) {
                Some(KeyType::Set) => FieldMap::find(txn.view(), key, FieldMapKind::Set)?
                    .in_slot_order(txn.view(), members)?,
                _ => members,
            };
            if add(&mut set, txn, &members)? == 0 {
                txn.remove_entry(key)?;
                return Ok(0);
            }
            let value = set.into_value(txn.view())?;
            txn.put_entry(key, &KeyEntry { deadline: None, value })?;
            Ok(members.len() as u64)
        })
    }
}
