//! Hashes: reading and writing their fields.

mod expiry;

use super::field_map::{self, FieldMap, FieldMapKind, OwnedField};
use super::string::{Number, to_long_double};
use crate::algo::long_double::LongDouble;
use crate::api::Arguments;
use crate::api::allowance::charged;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::format::field_map::FieldRef;
use crate::storage::{Txn, View};
use crate::types::{Bytes, HSetOptions, Page, Scan};

impl Reader<'_> {
    #[inline]
    fn read_hash<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(&FieldMap, View) -> Result<T>,
    ) -> Result<T> {
        self.with_view(|view| read(&FieldMap::find(view, key, FieldMapKind::Hash)?, view))
    }

    /// Calls `read` on each of `fields`. A field that does not exist gives `None`.
    fn each_field<T>(
        &self,
        key: &[u8],
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        read: impl Fn(OwnedField, View) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let fields = Vec::from_iter(fields);
        self.read_hash(key, |hash, view| {
            fields
                .iter()
                .map(|field| {
                    hash.get(view, field.as_ref())?.map(|field| read(field, view)).transpose()
                })
                .collect()
        })
    }
}

impl Writer<'_> {
    /// Calls `change` with each of `fields` in order, as one edit of the hash at `key`.
    fn change_fields<T>(
        &self,
        key: &[u8],
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        change: impl Fn(&mut FieldMap, &mut Txn, &[u8]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let fields = Vec::from_iter(fields);
        self.with_txn(|txn| {
            FieldMap::edit(txn, key, FieldMapKind::Hash, |hash, txn| {
                fields.iter().map(|field| change(hash, txn, field.as_ref())).collect()
            })
        })
    }

    /// HSET of `field` to its present value followed by `suffix`. Returns whether the field is new.
    pub(crate) fn happend(&self, key: &[u8], field: &[u8], suffix: &[u8]) -> Result<bool> {
        self.with_txn(|txn| {
            FieldMap::edit(txn, key, FieldMapKind::Hash, |hash, txn| {
                hash.append(txn, field, suffix)
            })
        })
    }
}

/// # Hashes
///
/// A missing key reads as an empty hash, and a key of another type is an error.
impl Reader<'_> {
    /// Returns the value of a hash's `field`, or `None` if there is no such field.
    pub fn hget(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        let field = field.as_ref();
        self.with_view(|view| field_map::hash_value(view, key, field))
    }

    /// Returns the value of each of `fields`, or `None` for one that does not exist.
    pub fn hmget(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<Bytes>>> {
        self.each_field(key.as_ref(), fields, |field, _| charged(Ok(field.value)))
    }

    /// Returns whether the hash has `field`.
    pub fn hexists(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.hget(key, field)?.is_some())
    }

    /// Returns the length in bytes of the value of `field`, or 0 if there is no such field.
    pub fn hstrlen(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<u64> {
        let field = field.as_ref();
        self.read_hash(key.as_ref(), |hash, view| Ok(hash.value_len(view, field)? as u64))
    }

    /// Returns the number of fields in a hash.
    pub fn hlen(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        self.read_hash(key.as_ref(), |hash, view| hash.len(view))
    }

    /// Returns all fields of a hash with their values, in no particular order.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.hset_many("player:ada", [("level", "7"), ("guild", "red")])?;
    /// let player: std::collections::HashMap<_, _> = db.hgetall("player:ada")?.into_iter().collect();
    /// assert_eq!(player[b"level".as_slice()].parse::<u8>()?, 7);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn hgetall(&self, key: impl AsRef<[u8]>) -> Result<Vec<(Bytes, Bytes)>> {
        self.read_hash(key.as_ref(), |hash, view| {
            hash.fields(view)
                .map(|field| field.map(|field| (field.name, field.value)))
                .map(charged)
                .collect()
        })
    }

    /// Returns the names of all fields, in the order of [`hgetall`](Self::hgetall).
    pub fn hkeys(&self, key: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        self.read_hash(key.as_ref(), |hash, view| {
            hash.fields(view).map(|field| charged(Ok(field?.name))).collect()
        })
    }

    /// Returns the values of all fields, in the order of [`hgetall`](Self::hgetall).
    pub fn hvals(&self, key: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        self.read_hash(key.as_ref(), |hash, view| {
            hash.fields(view).map(|field| charged(Ok(field?.value))).collect()
        })
    }

    /// Returns up to `count` distinct random fields with their values. A negative `count` allows
    /// repeats, as in [`srandmember`](Self::srandmember).
    pub fn hrandfield(&self, key: impl AsRef<[u8]>, count: i64) -> Result<Vec<(Bytes, Bytes)>> {
        self.read_hash(key.as_ref(), |hash, view| hash.random_fields(view, count))
    }

    /// Returns one page of a hash's fields and values. Start with cursor 0, and pass each page's
    /// cursor to the next call until it is 0 again. The guarantees are those of
    /// [`zscan`](Self::zscan).
    pub fn hscan(
        &self,
        key: impl AsRef<[u8]>,
        cursor: u64,
        scan: &Scan,
    ) -> Result<Page<(Bytes, Bytes)>> {
        self.read_hash(key.as_ref(), |hash, view| hash.scan(view, cursor, scan))
    }
}

/// # Hashes
///
/// A missing key counts as an empty hash, and a key of another type is an error. A hash that loses
/// its last field is removed.
impl Writer<'_> {
    /// Sets a hash's `field` to `value`, and returns whether the field is new. Any deadline of the
    /// field is removed.
    pub fn hset(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Result<bool> {
        Ok(self.hset_many(key, [(field, value)])? == 1)
    }

    /// Sets many fields at once, and returns how many are new.
    pub fn hset_many(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<u64> {
        Ok(self.hset_with(key, fields, &HSetOptions::new())?.unwrap_or_default())
    }

    /// Sets `field` only if it does not exist, and returns whether it was set.
    pub fn hsetnx(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Result<bool> {
        Ok(self.hset_with(key, [(field, value)], &HSetOptions::new().if_absent())?.is_some())
    }

    /// Like [`hset_many`](Self::hset_many), with a condition or an expiry: `HSETEX`. Returns `None`
    /// if the condition does not hold.
    pub fn hset_with(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        options: &HSetOptions,
    ) -> Result<Option<u64>> {
        let key = key.as_ref();
        let fields = Arguments::from_iter(fields);
        let set = |hash: &mut FieldMap, txn: &mut Txn| {
            if let Some(must_exist) = options.presence {
                for (name, _) in &fields {
                    if hash.get(txn.view(), name.as_ref())?.is_some() != must_exist {
                        return Ok(None);
                    }
                }
            }
            let mut added = 0;
            for (name, value) in &fields {
                let is_new = expiry::put(hash, txn, name.as_ref(), value.as_ref(), options.expiry)?;
                added += u64::from(is_new);
            }
            Ok(Some(added))
        };
        self.with_txn(|txn| FieldMap::edit(txn, key, FieldMapKind::Hash, set))
    }

    /// Removes `field` from a hash, and returns whether it existed.
    pub fn hdel(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.hdel_many(key, [field])? == 1)
    }

    /// Removes `fields` from a hash, and returns how many existed.
    pub fn hdel_many(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        Ok(self.hgetdel(key, fields)?.iter().flatten().count() as u64)
    }

    /// Removes `fields`, and returns the value of each, or `None` for one that did not exist.
    pub fn hgetdel(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<Bytes>>> {
        self.change_fields(key.as_ref(), fields, |hash, txn, name| {
            charged(Ok(hash.remove(txn, name)?.map(|field| field.value)))
        })
    }

    /// Adds `by` to the integer in `field` as [`incrby`](Self::incrby) does for a string, and
    /// returns the new value. The field keeps its deadline.
    pub fn hincrby(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>, by: i64) -> Result<i64> {
        self.add_to_field(key.as_ref(), field.as_ref(), by)
    }

    /// Adds `by` to the number in `field` as [`incrbyfloat`](Self::incrbyfloat) does for a string,
    /// and returns the new value.
    pub fn hincrbyfloat(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        by: f64,
    ) -> Result<f64> {
        self.add_to_field(key.as_ref(), field.as_ref(), to_long_double(by)?).map(LongDouble::to_f64)
    }

    /// Implements HINCRBY and HINCRBYFLOAT.
    pub(crate) fn add_to_field<N: Number>(&self, key: &[u8], name: &[u8], by: N) -> Result<N> {
        if !(N::limits().0..=N::limits().1).contains(&by) {
            return Err(Error::invalid("value is NaN or Infinity"));
        }
        let add = |hash: &mut FieldMap, txn: &mut Txn| {
            let old = hash.get(txn.view(), name)?;
            let number = old.as_ref().map_or(Some(N::ZERO), |old| N::read(&old.value));
            let error = || Error::invalid(format!("hash value is not {}", N::SHORT_NAME));
            let sum = number.ok_or_else(error)?.sum(by)?;
            let deadline = old.and_then(|old| old.deadline);
            hash.put(txn, FieldRef { name, value: sum.to_string().as_bytes(), deadline })?;
            Ok(sum)
        };
        self.with_txn(|txn| FieldMap::edit(txn, key, FieldMapKind::Hash, add))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use crate::{Bytes, Db, Durability, Error, FieldDeadline, Result};

    #[test]
    fn appending_to_a_field_holds_in_memory_in_a_rollback_and_in_the_wal() -> Result<()> {
        let mut random = crate::testing::seeded();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let db = Db::options().durability(Durability::Periodic).open(&path)?;
        let mut model = BTreeMap::<Bytes, Bytes>::new();
        // The hash outgrows its packed form, and its values pass each width of an encoded length.
        for step in 0..1500 {
            let field = Bytes::from(random.u8(..3).to_string());
            let suffix = vec![random.u8(..); random.usize(..=step.min(600))];
            let old = model.get(&field).cloned();
            let commits = random.u8(..4) > 0;
            let outcome = db.transaction(|tx| {
                assert_eq!(tx.happend(b"h", &field, &suffix)?, old.is_none());
                if commits { Ok(()) } else { Err(Error::invalid("rolled back")) }
            });
            assert_eq!(outcome.is_ok(), commits);
            if commits {
                model
                    .insert(field.clone(), [&old.unwrap_or_default(), &suffix[..]].concat().into());
            }
            assert_eq!(db.hget("h", &field)?.as_ref(), model.get(&field));
            assert_eq!(db.hstrlen("h", &field)?, model.get(&field).map_or(0, |it| it.len() as u64));
        }
        assert!(model.values().all(|value| value.len() > usize::from(u16::MAX)));
        db.hexpire("h", ["0"], Duration::from_secs(3600))?;
        assert!(!db.happend(b"h", b"0", b"")?);
        assert_eq!(db.hexpiretime("h", ["0"])?, [FieldDeadline::Never]);
        let follower = Db::options().read_only(true).open(&path)?;
        assert_eq!(BTreeMap::from_iter(follower.hgetall("h")?), model);
        Ok(())
    }
}
