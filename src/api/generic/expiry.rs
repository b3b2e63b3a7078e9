//! The commands that set and read the expiry of keys.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::format::row::{KeyEntry, Value};
use crate::storage::Txn;
use crate::types::{Bytes, ExpireIf, Expiry, system_time};

/// Stores `value` at `key` with an expiry. `old` is the key's previous deadline. An expiry that has
/// already passed removes the key.
#[inline]
pub(in crate::api) fn put_expiring(
    txn: &mut Txn,
    key: &[u8],
    value: Value,
    old: Option<i64>,
    expiry: Expiry,
) -> Result<()> {
    let deadline = expiry.deadline(old, || txn.view().now());
    txn.put_entry(key, &KeyEntry { deadline, value })?;
    let is_due = expiry != Expiry::KEEP && deadline.is_some_and(|at| at <= txn.view().now());
    if is_due { txn.remove_entry(key) } else { Ok(()) }
}

/// Gives `key` an expiry if it exists and `condition` holds, and returns whether it did.
#[inline]
fn expire(txn: &mut Txn, key: &[u8], expiry: Expiry, condition: ExpireIf) -> Result<bool> {
    let view = txn.view();
    let is_allowed = |old| condition.allows(old, expiry.deadline(old, || view.now()));
    let entry = view.peek_entry(key)?.filter(|entry| is_allowed(entry.deadline));
    let Some(KeyEntry { deadline, value }) = entry.map(Cow::into_owned) else { return Ok(false) };
    put_expiring(txn, key, value, deadline, expiry).map(|()| true)
}

/// # Expiry
impl Reader<'_> {
    /// Returns the time to live of `key`, or `None` if it is missing or has no deadline.
    pub fn ttl(&self, key: impl AsRef<[u8]>) -> Result<Option<Duration>> {
        let left = self.deadline(key.as_ref(), true)?.flatten();
        Ok(left.map(|millis| Duration::from_millis(millis.unsigned_abs())))
    }

    /// Returns when `key` expires, or `None` if it is missing or has no deadline.
    pub fn expiretime(&self, key: impl AsRef<[u8]>) -> Result<Option<SystemTime>> {
        self.deadline(key.as_ref(), false)?.flatten().map(system_time).transpose()
    }

    /// Returns `None` if `key` is missing, `Some(None)` if it has no deadline, and otherwise its
    /// deadline in milliseconds: counted from now if `from_now` is set, or else from the Unix
    /// epoch.
    pub(crate) fn deadline(&self, key: &[u8], from_now: bool) -> Result<Option<Option<i64>>> {
        self.with_view(|view| {
            let shift = |at: i64| if from_now { at.saturating_sub(view.now()) } else { at };
            Ok(view.entry(key)?.map(|entry| entry.deadline.map(shift)))
        })
    }

    /// Returns the current time by the database's [clock](crate::Options::clock), to the
    /// millisecond.
    pub fn time(&self) -> Result<SystemTime> {
        system_time(self.now()?)
    }

    /// Milliseconds since the epoch, by the database's clock.
    pub(crate) fn now(&self) -> Result<i64> {
        self.with_view(|view| Ok(view.now()))
    }
}

/// # Expiry
///
/// A key's *deadline* is the time at which it expires. The key is gone once the clock has passed
/// that time, whether or not the database was open then. These methods work on every type. For a
/// missing key they change nothing and return false.
impl Writer<'_> {
    /// Sets when `key` expires, and returns whether the key exists. A time that has passed removes
    /// the key.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// let hour = std::time::Duration::from_secs(3600);
    /// db.set("session", "ada")?;
    /// assert!(db.expire("session", hour)?);
    /// assert!(db.ttl("session")?.is_some_and(|left| left <= hour));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn expire(&self, key: impl AsRef<[u8]>, expiry: impl Into<Expiry>) -> Result<bool> {
        self.expire_with(key, expiry, ExpireIf::Always)
    }

    /// Like [`expire`](Self::expire), but only if `condition` holds. Returns whether the deadline
    /// was set.
    pub fn expire_with(
        &self,
        key: impl AsRef<[u8]>,
        expiry: impl Into<Expiry>,
        condition: ExpireIf,
    ) -> Result<bool> {
        let key = key.as_ref();
        let expiry = expiry.into();
        self.with_txn(|txn| expire(txn, key, expiry, condition))
    }

    /// [`expire_with`](Self::expire_with) for each of `keys`, as one command.
    pub(crate) fn expire_all(
        &self,
        keys: &[&Bytes],
        expiry: Expiry,
        condition: ExpireIf,
    ) -> Result<()> {
        self.with_txn(|txn| {
            keys.iter().try_for_each(|key| expire(txn, key, expiry, condition).map(drop))
        })
    }

    /// Removes the deadline of `key`, so that it never expires. Returns whether it had one.
    pub fn persist(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.expire_with(key, Expiry::NEVER, ExpireIf::HasDeadline)
    }
}
