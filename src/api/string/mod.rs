//! The string commands that read a value, or write all or part of it.

mod conditional;
mod counters;
pub(super) mod integrity;
mod value;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::pick;
use crate::algo::lcs::{CommonRun, longest_common_subsequence};
use crate::api::allowance::charged;
use crate::db::{Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::View;
use crate::types::{Bytes, Expiry, Lcs, LcsMatch};
pub(super) use counters::to_long_double;
pub(crate) use counters::{Number, bounds};
pub(super) use value::{StringValue, write};

/// MGET reads a value of at least this many bytes only once, however often its key is given.
const SHARED_LEN: usize = 4096;

/// The string at `key`, with a fast path for a short cached string that has no deadline.
#[inline]
fn get(view: View, key: &[u8]) -> Result<Option<Bytes>> {
    match view.plain_string(key) {
        Some(value) => Ok(Some(value.clone())),
        None => get_any(view, key),
    }
}

/// The slow path of [`get`], which handles every kind of string.
#[inline(never)]
fn get_any(view: View, key: &[u8]) -> Result<Option<Bytes>> {
    StringValue::find(view, key)?.map(|string| string.read_all(view)).transpose()
}

fn digest(value: &[u8]) -> Bytes {
    format!("{:016x}", xxh3_64(value)).into()
}

/// # Strings
///
/// A key of another type is an error, unless a method says otherwise.
impl Reader<'_> {
    /// Returns the string at `key`, or `None` if the key is missing.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.set("motd", "hello")?;
    /// assert_eq!(db.get("motd")?.unwrap(), "hello");
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        self.with_view(|view| get(view, key))
    }

    /// Returns the string at each of `keys`, or `None` for a key that is missing or of another
    /// type.
    pub fn mget(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Option<Bytes>>> {
        let keys = Vec::from_iter(keys);
        let lenient = |error: Error| match error.kind() {
            ErrorKind::WrongType => Ok(None),
            _ => Err(error),
        };
        self.with_view(|view| {
            let mut long_values = HashMap::<&[u8], Bytes>::new();
            let read = |key| {
                if let Some(value) = long_values.get(key) {
                    return Ok(Some(value.clone()));
                }
                let value = get(view, key).or_else(lenient)?;
                if let Some(value) = value.as_ref().filter(|it| it.len() >= SHARED_LEN) {
                    long_values.insert(key, value.clone());
                }
                Ok(value)
            };
            keys.iter().map(AsRef::as_ref).map(read).map(charged).collect()
        })
    }

    /// Returns the length of a string in bytes, or 0 if the key is missing.
    pub fn strlen(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        let key = key.as_ref();
        self.with_view(|view| Ok(StringValue::find(view, key)?.unwrap_or_default().len() as u64))
    }

    /// Returns the bytes of a string from `start` to `end` inclusive. Negative offsets count from
    /// the end. A missing key gives an empty result.
    pub fn getrange(&self, key: impl AsRef<[u8]>, start: i64, end: i64) -> Result<Bytes> {
        let key = key.as_ref();
        self.with_view(|view| {
            let string = StringValue::find(view, key)?.unwrap_or_default();
            // Unlike in other ranges, an end before the first byte means the first byte.
            let is_reversed = start < 0 && start > end;
            let end = if is_reversed { i64::MIN } else { end.max(-(string.len() as i64)) };
            let range = pick::positions(start, end, string.len() as u64);
            string.read(view, range.start as usize..range.end as usize).map(Bytes::from)
        })
    }

    /// Returns the XXH3 hash of a string as 16 hex digits, or `None` if the key is missing.
    pub fn digest(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        Ok(self.get(key)?.map(|value| digest(&value)))
    }

    /// Returns the longest common subsequence of the strings at two keys. A missing key counts as
    /// empty. The product of the strings' lengths must not exceed about 134 million.
    pub fn lcs(&self, first: impl AsRef<[u8]>, second: impl AsRef<[u8]>) -> Result<Lcs> {
        let keys = [first.as_ref(), second.as_ref()];
        let [first, second] = self.with_view(|view| Ok(keys.map(|key| get(view, key))))?;
        let first = first?.unwrap_or_default();
        let second = second?.unwrap_or_default();
        let found = longest_common_subsequence(&first, &second).ok_or_else(|| {
            let cause = "Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len";
            Error::new(ErrorKind::TooLarge, cause)
        })?;
        let located = |run: &CommonRun| {
            let from = |start: usize| start as u64..(start + run.len) as u64;
            LcsMatch { first: from(run.a_start), second: from(run.b_start) }
        };
        Ok(Lcs { text: found.text.into(), matches: found.runs.iter().map(located).collect() })
    }
}

/// # Strings
///
/// A string holds at most 512 MiB. A key of another type is an error, unless it is replaced whole.
impl Writer<'_> {
    /// Sets `key` to the string `value`, replacing any value of any type and removing any deadline.
    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        let key = key.as_ref();
        let value = value.as_ref();
        self.with_txn(|txn| write(txn, key, value, None, Expiry::NEVER))
    }

    /// Removes `key` and returns its string, or `None` if the key is missing.
    pub fn getdel(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        self.atomically(|db| {
            let value = db.get(key)?;
            db.del(key)?;
            Ok(value)
        })
    }

    /// Returns the string at `key`, or `None` if the key is missing, and sets when the key expires.
    pub fn getex(&self, key: impl AsRef<[u8]>, expiry: impl Into<Expiry>) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        let expiry = expiry.into();
        self.atomically(|db| {
            let value = db.get(key)?;
            if expiry == Expiry::NEVER {
                db.persist(key)?;
            } else if expiry != Expiry::KEEP {
                db.expire(key, expiry)?;
            }
            Ok(value)
        })
    }

    /// Appends `value` to a string, and returns the new length. A missing key counts as empty.
    pub fn append(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<u64> {
        let key = key.as_ref();
        let value = value.as_ref();
        self.with_txn(|txn| {
            let mut string = StringValue::find(txn.view(), key)?.unwrap_or_default();
            string.splice(txn, key, string.len() as u64, value)?;
            Ok(string.len() as u64)
        })
    }

    /// Overwrites a string's bytes starting at `offset`, and returns the new length. A string that
    /// is too short or missing is padded with zero bytes, which take no space. An empty `value`
    /// changes nothing.
    pub fn setrange(
        &self,
        key: impl AsRef<[u8]>,
        offset: u64,
        value: impl AsRef<[u8]>,
    ) -> Result<u64> {
        let key = key.as_ref();
        let value = value.as_ref();
        self.with_txn(|txn| {
            let mut string = StringValue::find(txn.view(), key)?.unwrap_or_default();
            if !value.is_empty() {
                string.splice(txn, key, offset, value)?;
            }
            Ok(string.len() as u64)
        })
    }
}
