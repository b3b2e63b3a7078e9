//! Commands on keys of any type.

mod expiry;
#[cfg(feature = "server")]
mod foreign;
mod listing;
mod sort;

use std::borrow::Cow;

use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::format::codec;
use crate::format::row::{self, Id, KeyEntry, Value};
use crate::storage::Txn;
use crate::types::KeyType;
pub(super) use expiry::put_expiring;
pub(super) use listing::scan_step;

/// How many bytes of a collection COPY reads at a time.
const COPY_BATCH_BYTES: usize = 256 << 10;

/// # Keys
impl Reader<'_> {
    /// Returns the number of keys in the database.
    pub fn dbsize(&self) -> Result<u64> {
        self.with_view(|view| view.key_count())
    }

    /// Returns whether `key` exists, whatever its type.
    pub fn exists(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        let key = key.as_ref();
        self.with_view(|view| Ok(view.peek_entry(key)?.is_some()))
    }

    /// Returns how many of `keys` exist. A key that is given twice counts twice.
    pub fn exists_many(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<u64> {
        let keys = Vec::from_iter(keys);
        self.with_view(|view| {
            keys.iter().map(|key| Ok(u64::from(view.entry(key.as_ref())?.is_some()))).sum()
        })
    }

    /// Returns the type of the value at `key`, or `None` if the key is missing: Redis's `TYPE`.
    pub fn key_type(&self, key: impl AsRef<[u8]>) -> Result<Option<KeyType>> {
        let key = key.as_ref();
        self.with_view(|view| Ok(view.entry(key)?.map(|entry| entry.value.key_type())))
    }

    /// Estimates how many bytes `key` and its value take in the file, not counting free space in
    /// its pages. Returns `None` if the key is missing. O(n).
    pub fn memory_usage(&self, key: impl AsRef<[u8]>) -> Result<Option<u64>> {
        // Each row also has a checksum, and two lengths in its page: 12 bytes in all.
        let size = |row: &[u8], value: &[u8]| (row.len() + value.len() + 12) as u64;
        let key = key.as_ref();
        self.with_view(|view| {
            let Some(entry) = view.entry(key)? else { return Ok(None) };
            let elements = match (&entry.value, entry.value.id()) {
                (&Value::SortedSet(id), _) => {
                    let set = view.sorted_set_once(id)?;
                    (0..set.columns().len())
                        .map(|slot| set.columns().name(slot).len() as u64 + 9)
                        .sum()
                }
                (_, Some(id)) => {
                    let rows = view.rows(row::all_elements(id), false);
                    rows.map(|pair| pair.map(|(row, value)| size(&row, &value)))
                        .sum::<Result<_>>()?
                }
                (_, None) => 0,
            };
            Ok(Some(size(&row::key(key), &codec::encode(&entry)) + elements))
        })
    }

    /// The name of the way in which the value at `key` is stored, for OBJECT ENCODING.
    pub(crate) fn encoding(&self, key: &[u8]) -> Result<Option<&'static str>> {
        let name = |entry: KeyEntry| match entry.value {
            Value::ShortString(_) => "inline",
            Value::LongString { .. } => "pieces",
            Value::SortedSet(_) => "columns",
            other => other.id().map_or("packed", |_| "rows"),
        };
        self.with_view(|view| Ok(view.entry(key)?.map(name)))
    }
}

/// # Keys
impl Writer<'_> {
    /// Removes `key`, whatever its type, and returns whether it existed. O(1), however large the
    /// value is.
    pub fn del(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.del_many([key])? == 1)
    }

    /// Removes `keys`, and returns how many existed.
    pub fn del_many(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<u64> {
        let keys = Vec::from_iter(keys);
        self.with_txn(|txn| {
            keys.iter().try_fold(0, |removed, key| {
                let existed = txn.view().entry(key.as_ref())?.is_some();
                txn.remove_entry(key.as_ref())?;
                Ok(removed + u64::from(existed))
            })
        })
    }

    /// Removes every key.
    pub fn flushall(&self) -> Result<()> {
        self.with_txn(|txn| {
            // A server's note is about other files, and so stays. One that is damaged does not.
            let note = txn.view().row(&row::TRANSFER_NOTE.into()).ok().flatten();
            let note = note.map(Cow::into_owned);
            txn.clear();
            if let Some(note) = note {
                txn.put_row(row::TRANSFER_NOTE.into(), note);
            }
            Ok(())
        })
    }

    /// Moves the value and deadline of `key` to `new_key`, replacing any value there. O(1). A
    /// missing `key` is a [`NotFound`](crate::ErrorKind::NotFound) error.
    pub fn rename(&self, key: impl AsRef<[u8]>, new_key: impl AsRef<[u8]>) -> Result<()> {
        self.with_txn(|txn| rename(txn, key.as_ref(), new_key.as_ref(), true)).map(drop)
    }

    /// Like [`rename`](Self::rename), but only if `new_key` does not exist. Returns whether the key
    /// was renamed.
    pub fn renamenx(&self, key: impl AsRef<[u8]>, new_key: impl AsRef<[u8]>) -> Result<bool> {
        self.with_txn(|txn| rename(txn, key.as_ref(), new_key.as_ref(), false))
    }

    /// Copies the value and deadline of `source` to `destination`. Returns false, and copies
    /// nothing, if `source` is missing or `destination` exists. Giving the same key for both is an
    /// error.
    pub fn copy(&self, source: impl AsRef<[u8]>, destination: impl AsRef<[u8]>) -> Result<bool> {
        self.with_txn(|txn| copy(txn, source.as_ref(), destination.as_ref(), false))
    }

    /// Like [`copy`](Self::copy), but replaces any value at `destination`: `COPY ... REPLACE`.
    pub fn copy_replace(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
    ) -> Result<bool> {
        self.with_txn(|txn| copy(txn, source.as_ref(), destination.as_ref(), true))
    }
}

fn rename(txn: &mut Txn, key: &[u8], new_key: &[u8], replace: bool) -> Result<bool> {
    let missing = || Error::no_such_key(key);
    let entry = txn.view().entry(key)?.ok_or_else(missing)?;
    if key == new_key || (!replace && txn.view().entry(new_key)?.is_some()) {
        return Ok(false);
    }
    txn.detach_entry(key)?;
    txn.put_entry(new_key, &entry)?;
    Ok(true)
}

fn copy(txn: &mut Txn, source: &[u8], destination: &[u8], replace: bool) -> Result<bool> {
    if source == destination {
        return Err(Error::invalid("source and destination objects are the same").at_key(source));
    }
    let Some(mut entry) = txn.view().entry(source)? else { return Ok(false) };
    if !replace && txn.view().entry(destination)?.is_some() {
        return Ok(false);
    }
    match &mut entry.value {
        Value::SortedSet(id) => *id = super::sorted_set::duplicate(txn, source, *id)?,
        other => {
            if let Some(id) = other.id_mut() {
                *id = copy_elements(txn, *id)?;
            }
        }
    }
    txn.put_entry(destination, &entry)?;
    Ok(true)
}

/// Copies a collection's rows in batches, between which the transaction can spill.
fn copy_elements(txn: &mut Txn, id: Id) -> Result<Id> {
    let copy = txn.new_id();
    let mut uncopied = row::all_elements(id);
    loop {
        let mut batch = Vec::new();
        let mut bytes = 0;
        for pair in txn.view().rows(uncopied.clone(), false) {
            let (row, value) = pair?;
            bytes += row.len() + value.len();
            batch.push((row, value));
            if bytes >= COPY_BATCH_BYTES {
                break;
            }
        }
        let Some((last, _)) = batch.last() else { return Ok(copy) };
        uncopied.start = row::after(last);
        for (row, value) in batch {
            txn.command(|txn| row::with_other_id(&row, copy).map(|row| txn.put_row(row, value)))?;
        }
    }
}
