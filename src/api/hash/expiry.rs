//! The commands that set and read the expiry of hash fields.

use std::time::Duration;

use crate::api::allowance::{Weight, charge};
use crate::api::field_map::FieldMap;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::format::field_map::{FieldRef, LATEST_DEADLINE};
use crate::storage::Txn;
use crate::types::{Bytes, ExpireIf, Expiry, FieldDeadline, FieldExpired, system_time};

/// The deadline that `expiry` gives a field whose deadline was `old`, capped at Redis's limit.
fn deadline(txn: &Txn, expiry: Expiry, old: Option<i64>) -> Option<i64> {
    expiry.deadline(old, || txn.view().now()).map(|deadline| deadline.min(LATEST_DEADLINE))
}

/// Whether `expiry` is a time that has already come.
fn is_due(txn: &Txn, expiry: Expiry) -> bool {
    deadline(txn, expiry, None).is_some_and(|deadline| deadline <= txn.view().now())
}

/// Sets a field's value and expiry, and returns whether the field is new. An expiry that has
/// already passed removes the field instead.
pub(super) fn put(
    hash: &mut FieldMap,
    txn: &mut Txn,
    name: &[u8],
    value: &[u8],
    expiry: Expiry,
) -> Result<bool> {
    if is_due(txn, expiry) {
        return Ok(hash.remove(txn, name)?.is_none());
    }
    let old = if expiry == Expiry::KEEP { hash.get(txn.view(), name)? } else { None };
    let deadline = deadline(txn, expiry, old.and_then(|old| old.deadline));
    hash.put(txn, FieldRef { name, value, deadline })
}

/// # Expiry of hash fields
///
/// A missing key has no fields, and a key of another type is an error.
impl Reader<'_> {
    /// Returns the time to live of each of `fields`, or `None` for one that is missing or has no
    /// deadline.
    pub fn httl(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<Duration>>> {
        let left = self.field_deadlines(key.as_ref(), fields, true)?.into_iter();
        Ok(left.map(|left| Some(Duration::from_millis(left??.unsigned_abs()))).collect())
    }

    /// Returns when each of `fields` expires.
    pub fn hexpiretime(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<FieldDeadline>> {
        let typed = |deadline: Option<Option<i64>>| match deadline {
            None => Ok(FieldDeadline::Missing),
            Some(None) => Ok(FieldDeadline::Never),
            Some(Some(millis)) => system_time(millis).map(FieldDeadline::At),
        };
        self.field_deadlines(key.as_ref(), fields, false)?.into_iter().map(typed).collect()
    }

    /// Returns the deadline of each of `fields`, in the form that [`Self::deadline`] gives for a
    /// key.
    pub(crate) fn field_deadlines(
        &self,
        key: &[u8],
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        from_now: bool,
    ) -> Result<Vec<Option<Option<i64>>>> {
        self.each_field(key, fields, |field, view| {
            Ok(field.deadline.map(|at| if from_now { at.saturating_sub(view.now()) } else { at }))
        })
    }
}

/// # Expiry of hash fields
///
/// A hash is removed once all of its fields have expired. A deadline after the year 4199 is capped
/// at that limit. A missing key has no fields, and a key of another type is an error.
impl Writer<'_> {
    /// Sets when each of `fields` expires, and returns what happened to each. A time that has
    /// passed removes the fields.
    ///
    /// ```
    /// use rungdb::FieldExpired;
    /// # let db = rungdb::Db::in_memory()?;
    /// db.hset("boosts", "speed", "2")?;
    /// let minute = std::time::Duration::from_secs(60);
    /// let done = db.hexpire("boosts", ["speed", "luck"], minute)?;
    /// assert_eq!(done, [FieldExpired::Set, FieldExpired::Missing]);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn hexpire(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        expiry: impl Into<Expiry>,
    ) -> Result<Vec<FieldExpired>> {
        self.hexpire_with(key, fields, expiry, ExpireIf::Always)
    }

    /// Like [`hexpire`](Self::hexpire), but changes only the fields for which `condition` holds.
    pub fn hexpire_with(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        expiry: impl Into<Expiry>,
        condition: ExpireIf,
    ) -> Result<Vec<FieldExpired>> {
        let expiry = expiry.into();
        self.change_fields(key.as_ref(), fields, |hash, txn, name| {
            let Some(old) = hash.get(txn.view(), name)? else { return Ok(FieldExpired::Missing) };
            if !condition.allows(old.deadline, deadline(txn, expiry, old.deadline)) {
                return Ok(FieldExpired::Unchanged);
            }
            put(hash, txn, name, &old.value, expiry)?;
            Ok(if is_due(txn, expiry) { FieldExpired::Removed } else { FieldExpired::Set })
        })
    }

    /// Removes the deadline of each of `fields`. A field that has none is reported as unchanged.
    pub fn hpersist(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<FieldExpired>> {
        self.hexpire_with(key, fields, Expiry::NEVER, ExpireIf::HasDeadline)
    }

    /// Returns the value of each of `fields`, and sets when it expires.
    pub fn hgetex(
        &self,
        key: impl AsRef<[u8]>,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        expiry: impl Into<Expiry>,
    ) -> Result<Vec<Option<Bytes>>> {
        let expiry = expiry.into();
        self.change_fields(key.as_ref(), fields, |hash, txn, name| {
            let Some(old) = hash.get(txn.view(), name)? else { return Ok(None) };
            charge(old.value.weight())?;
            put(hash, txn, name, &old.value, expiry)?;
            Ok(Some(old.value))
        })
    }
}
