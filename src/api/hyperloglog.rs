//! The HyperLogLog commands. A HyperLogLog is stored as a string, in Redis's encoding.

use hashbrown::HashSet;

use super::string::{StringValue, write};
use crate::algo::hyperloglog::{self, HEADER_LEN, HyperLogLogHeader, Sketch};
use crate::db::{Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::{Txn, View};
use crate::types::Expiry;

/// The string at `key` and its HyperLogLog header, if the key exists. Any other value is an error.
fn find(view: View, key: &[u8]) -> Result<Option<(StringValue, HyperLogLogHeader)>> {
    let Some(string) = StringValue::find(view, key)? else { return Ok(None) };
    let not_hyperloglog = || {
        Error::new(ErrorKind::WrongType, "Key is not a valid HyperLogLog string value.").at_key(key)
    };
    let header = HyperLogLogHeader::read(&string.read(view, 0..HEADER_LEN)?, string.len())
        .ok_or_else(not_hyperloglog)?;
    Ok(Some((string, header)))
}

/// Decodes the HyperLogLog at `key`. A missing key gives an empty one.
fn load(view: View, key: &[u8]) -> Result<Sketch> {
    let Some((string, header)) = find(view, key)? else { return Ok(Sketch::default()) };
    let corrupted = || {
        Error::coded(ErrorKind::InvalidInput, "INVALIDOBJ", "Corrupted HLL object detected", key)
    };
    Sketch::decode(header, &string.read_all(view)?).ok_or_else(corrupted)
}

/// Merges the HyperLogLogs at `keys` into `sketch`. A key that is named again is not read again.
fn merge(view: View, sketch: &mut Sketch, keys: &[impl AsRef<[u8]>]) -> Result<()> {
    let mut seen = HashSet::<&[u8]>::new();
    let distinct = keys.iter().map(AsRef::as_ref).filter(|&key| seen.insert(key));
    sketch.merge(distinct.map(|key| load(view, key)))
}

/// Stores `sketch` at `key`. Where possible it overwrites the old bytes in place, so that the WAL
/// gets only the bytes that differ.
fn save(txn: &mut Txn, key: &[u8], sketch: &Sketch) -> Result<()> {
    let mut string = StringValue::find(txn.view(), key)?.unwrap_or_default();
    let bytes = sketch.encode();
    if bytes.len() >= string.len() {
        string.splice(txn, key, 0, &bytes)
    } else {
        write(txn, key, &bytes, string.deadline, Expiry::KEEP)
    }
}

/// # HyperLogLogs
///
/// A HyperLogLog estimates the number of distinct elements, in at most 12 KiB and with a standard
/// error of 0.81%. It is stored as a string in Redis's encoding, so each can read the other's. A
/// missing key counts as empty, and any other value is an error.
impl Reader<'_> {
    /// Estimates how many distinct elements were added to the HyperLogLog at `key`.
    pub fn pfcount(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        self.pfcount_many([key])
    }

    /// Estimates how many distinct elements were added to any of the HyperLogLogs at `keys`.
    pub fn pfcount_many(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<u64> {
        let keys = Vec::from_iter(keys);
        self.with_view(|view| {
            if let [key] = &keys[..]
                && let Some(count) =
                    find(view, key.as_ref())?.and_then(|(_, header)| header.count())
            {
                return Ok(count);
            }
            let mut union = Sketch::default();
            union.make_dense();
            merge(view, &mut union, &keys)?;
            Ok(union.count())
        })
    }
}

/// # HyperLogLogs
///
/// A missing key counts as empty, and any value but a HyperLogLog is an error.
impl Writer<'_> {
    /// Adds `element` to a HyperLogLog, and returns whether its estimate may have changed.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.pfadd_many("visitors", ["ada", "bo"])?;
    /// assert!(!db.pfadd("visitors", "ada")?);
    /// assert_eq!(db.pfcount("visitors")?, 2);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn pfadd(&self, key: impl AsRef<[u8]>, element: impl AsRef<[u8]>) -> Result<bool> {
        self.pfadd_many(key, [element])
    }

    /// Adds `elements` to a HyperLogLog, and returns whether the key is new or its estimate may
    /// have changed.
    pub fn pfadd_many(
        &self,
        key: impl AsRef<[u8]>,
        elements: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<bool> {
        let key = key.as_ref();
        let updates = Vec::from_iter(
            elements.into_iter().map(|element| hyperloglog::locate(element.as_ref())),
        );
        self.with_txn(|txn| {
            let found = find(txn.view(), key)?;
            let mut is_changed = found.is_none();
            let Some((mut string, header)) = found.filter(|(_, header)| header.is_dense()) else {
                let mut sketch = load(txn.view(), key)?;
                for &(register, value) in &updates {
                    is_changed |= sketch.raise(register, value);
                }
                if is_changed {
                    save(txn, key, &sketch)?;
                }
                return Ok(is_changed);
            };
            for &(register, value) in &updates {
                let range = hyperloglog::dense_bytes(register);
                let mut bytes = string.read(txn.view(), range.clone())?;
                if hyperloglog::raise_dense(&mut bytes, register, value) {
                    string.splice(txn, key, range.start as u64, &bytes)?;
                    is_changed = true;
                }
            }
            if is_changed && header.count().is_some() {
                string.splice(txn, key, 0, &header.stale().0)?;
            }
            Ok(is_changed)
        })
    }

    /// Merges the HyperLogLogs at `sources` into the one at `destination`, which keeps its own
    /// elements.
    pub fn pfmerge(
        &self,
        destination: impl AsRef<[u8]>,
        sources: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<()> {
        let key = destination.as_ref();
        let sources = Vec::from_iter(sources);
        self.with_txn(|txn| {
            let mut sketch = load(txn.view(), key)?;
            merge(txn.view(), &mut sketch, &sources)?;
            save(txn, key, &sketch)
        })
    }
}
