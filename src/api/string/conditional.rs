//! The string commands that write or remove a key under a condition.

use super::{digest, get, write};
use crate::api::Arguments;
use crate::db::Writer;
use crate::error::{Error, Result};
use crate::storage::View;
use crate::types::{Bytes, Condition, SetOptions};

fn condition_holds(condition: &Condition, view: View, key: &[u8]) -> Result<bool> {
    let has_value = |wanted: &Bytes| Ok(get(view, key)?.as_ref() == Some(wanted));
    let has_digest = |wanted: &Bytes| match get(view, key)? {
        Some(_) if wanted.len() != 16 => {
            Err(Error::invalid("must be exactly 16 hexadecimal characters"))
        }
        value => Ok(value.is_some_and(|value| digest(&value).eq_ignore_ascii_case(wanted))),
    };
    match condition {
        Condition::Absent => Ok(view.entry(key)?.is_none()),
        Condition::Present => Ok(view.entry(key)?.is_some()),
        Condition::Equal(value) => has_value(value),
        Condition::NotEqual(value) => has_value(value).map(|equal| !equal),
        Condition::DigestEqual(digest) => has_digest(digest),
        Condition::DigestNotEqual(digest) => has_digest(digest).map(|equal| !equal),
    }
}

/// # Strings, with conditions and expiry
///
/// A missing key has no old string. A key of another type is an error if its value is compared or
/// returned. Otherwise it is replaced or removed like any other key.
impl Writer<'_> {
    /// Like [`set`](Self::set), with a condition or an expiry. Returns whether the key was written.
    ///
    /// ```
    /// use rungdb::{Condition, SetOptions};
    /// # use std::time::Duration;
    /// # let db = rungdb::Db::in_memory()?;
    /// let lease = SetOptions::new().when(Condition::Absent).expiry(Duration::from_secs(30));
    /// assert!(db.set_with("lock", "ada", &lease)?);
    /// assert!(!db.set_with("lock", "bo", &lease)?);
    /// assert!(db.delex("lock", &Condition::Equal("ada".into()))?);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn set_with(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        options: &SetOptions,
    ) -> Result<bool> {
        self.mset_with([(key, value)], options)
    }

    /// Like [`set`](Self::set), but returns the old string, or `None` if the key was missing. A key
    /// of another type is an error.
    pub fn getset(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.getset_with(key, value, &SetOptions::new())
    }

    /// Like [`set_with`](Self::set_with), but returns the old string, whether or not the key was
    /// written: `SET ... GET`.
    pub fn getset_with(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        options: &SetOptions,
    ) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        let value = value.as_ref();
        self.atomically(|db| {
            let old = db.get(key)?;
            db.set_with(key, value, options)?;
            Ok(old)
        })
    }

    /// Sets many keys at once, each as [`set`](Self::set) does.
    pub fn mset(
        &self,
        pairs: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        self.mset_with(pairs, &SetOptions::new()).map(drop)
    }

    /// Sets all of the keys if the conditions hold for every one, and otherwise none. Returns
    /// whether they were set.
    pub fn mset_with(
        &self,
        pairs: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        options: &SetOptions,
    ) -> Result<bool> {
        let pairs = Arguments::from_iter(pairs);
        self.with_txn(|txn| {
            for (key, _) in &pairs {
                for condition in &options.conditions {
                    if !condition_holds(condition, txn.view(), key.as_ref())? {
                        return Ok(false);
                    }
                }
            }
            for (key, value) in &pairs {
                let old = txn.view().peek_entry(key.as_ref())?.and_then(|entry| entry.deadline);
                write(txn, key.as_ref(), value.as_ref(), old, options.expiry)?;
            }
            Ok(true)
        })
    }

    /// Removes `key` if it exists and `condition` holds, and returns whether it was removed.
    pub fn delex(&self, key: impl AsRef<[u8]>, condition: &Condition) -> Result<bool> {
        let key = key.as_ref();
        self.atomically(|db| {
            Ok(db.with_view(|view| condition_holds(condition, view, key))? && db.del(key)?)
        })
    }
}
