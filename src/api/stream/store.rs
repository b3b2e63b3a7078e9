//! How a stream is stored: one row for its counts and ids, and one row for each entry.

use std::ops::{Bound, Range, RangeBounds};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::allowance::charged;
use crate::error::{Error, Result};
use crate::format::codec;
use crate::format::row::{self, Id, KeyEntry, Part, Value};
use crate::format::stream::{StreamMeta, id_bytes, parse_id_suffix};
use crate::storage::{Txn, View};
use crate::types::{Bytes, StreamEntry, StreamId};

/// A stream that is being read or changed. Changes to `meta` are written by [`Self::save`].
pub(super) struct StreamValue {
    pub id: Id,
    pub meta: StreamMeta,
}

pub(super) fn inconsistent_rows() -> Error {
    Error::corrupt("the rows of a stream do not agree")
}

pub(super) fn read<T: DeserializeOwned>(view: View, row: &Bytes) -> Result<Option<T>> {
    view.row(row)?.map(|stored| codec::decode(&stored)).transpose()
}

pub(super) fn write(txn: &mut Txn, row: Bytes, value: &impl Serialize) {
    txn.put_row(row, codec::encode(value));
}

/// Decodes `rows`. Yields the suffix of each row's name, after its part and `skip` more bytes, and
/// its value.
pub(super) fn named_rows<T: DeserializeOwned>(
    view: View,
    rows: Range<Bytes>,
    skip: usize,
) -> impl Iterator<Item = Result<(Bytes, T)>> {
    view.rows(rows, false).map(move |pair| {
        let (row, stored) = pair?;
        Ok((row::name_in(&row, skip)?.into(), codec::decode(&stored)?))
    })
}

/// The range of rows for `ids`, where `name` gives the row of one id.
pub(super) fn id_rows(
    ids: &impl RangeBounds<StreamId>,
    name: impl Fn(StreamId) -> Bytes,
) -> Range<Bytes> {
    let start = match ids.start_bound() {
        Bound::Included(&id) => name(id),
        Bound::Excluded(&id) => row::after(&name(id)),
        Bound::Unbounded => name(StreamId::MIN),
    };
    start..match ids.end_bound() {
        Bound::Included(&id) => row::after(&name(id)),
        Bound::Excluded(&id) => name(id),
        Bound::Unbounded => row::after(&name(StreamId::MAX)),
    }
}

/// The range of all ids above `id`.
pub(super) fn after(id: StreamId) -> (Bound<StreamId>, Bound<StreamId>) {
    (Bound::Excluded(id), Bound::Unbounded)
}

/// Converts an optional COUNT to an argument for `Iterator::take`.
pub(super) fn count_limit(count: Option<u64>) -> usize {
    count.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
}

fn entry(id: StreamId, stored: &[u8]) -> Result<StreamEntry> {
    let fields = codec::decode_all::<(&[u8], &[u8])>(stored)
        .map(|pair| pair.map(|(name, value)| (name.into(), value.into())));
    Ok(StreamEntry { id, fields: fields.collect::<Result<_>>()? })
}

impl StreamValue {
    pub fn meta_row(id: Id) -> Bytes {
        row::named(id, Part::StreamMeta, &[], &[])
    }

    /// Reads the stream whose collection is `id`. Counts that are impossibly large are an error.
    pub fn open(view: View, id: Id) -> Result<Self> {
        let meta: StreamMeta = read(view, &Self::meta_row(id))?.ok_or_else(inconsistent_rows)?;
        let counts = [meta.len, meta.groups, meta.next_number, meta.idempotent, meta.duplicates];
        if counts.iter().any(|&count| count >= 1 << 62) {
            return Err(inconsistent_rows());
        }
        Ok(Self { id, meta })
    }

    /// The stream at `key`, if the key exists.
    pub fn find(view: View, key: &[u8]) -> Result<Option<Self>> {
        match view.peek_entry(key)?.as_deref() {
            None => Ok(None),
            Some(&KeyEntry { value: Value::Stream(id), .. }) => Self::open(view, id).map(Some),
            Some(_) => Err(Error::wrong_type(key)),
        }
    }

    pub fn require(view: View, key: &[u8]) -> Result<Self> {
        Self::find(view, key)?.ok_or_else(|| Error::no_such_key(key))
    }

    /// Creates an empty stream at `key`. The caller must then [`save`](Self::save) it.
    pub fn create(txn: &mut Txn, key: &[u8]) -> Result<Self> {
        let stream = Self { id: txn.new_id(), meta: StreamMeta::default() };
        txn.put_entry(key, &KeyEntry { deadline: None, value: Value::Stream(stream.id) })?;
        Ok(stream)
    }

    pub fn save(&self, txn: &mut Txn, key: &[u8]) {
        write(txn, Self::meta_row(self.id), &self.meta);
        txn.touch(key);
    }

    pub fn entry_row(&self, id: StreamId) -> Bytes {
        row::named(self.id, Part::Entries, &id_bytes(id), &[])
    }

    pub fn get(&self, view: View, id: StreamId) -> Result<Option<StreamEntry>> {
        view.row(&self.entry_row(id))?.map(|stored| entry(id, &stored)).transpose()
    }

    /// The rows of the entries in `ids`. The scan starts no earlier than the first entry, so that
    /// it need not skip rows that were just trimmed.
    fn rows<'a>(
        &self,
        view: View<'a>,
        ids: impl RangeBounds<StreamId>,
        reverse: bool,
    ) -> impl Iterator<Item = Result<(Bytes, Bytes)>> {
        let Range { start, end } = id_rows(&ids, |id| self.entry_row(id));
        let start = if self.meta.len == 0 {
            end.clone()
        } else {
            start.max(self.entry_row(self.meta.first))
        };
        view.rows(start..end, reverse)
    }

    pub fn entries(
        &self,
        view: View,
        ids: impl RangeBounds<StreamId>,
        reverse: bool,
        count: Option<u64>,
    ) -> Result<Vec<StreamEntry>> {
        self.iter_entries(view, ids, reverse).take(count_limit(count)).map(charged).collect()
    }

    pub fn iter_entries(
        &self,
        view: View,
        ids: impl RangeBounds<StreamId>,
        reverse: bool,
    ) -> impl Iterator<Item = Result<StreamEntry>> {
        self.rows(view, ids, reverse)
            .map(|pair| pair.and_then(|(row, stored)| entry(parse_id_suffix(&row)?, &stored)))
    }

    /// The id of the first entry above `id`.
    pub fn next_id(&self, view: View, id: StreamId) -> Result<Option<StreamId>> {
        let mut rows = self.rows(view, (Bound::Excluded(id), Bound::Unbounded), false);
        rows.next().map(|pair| parse_id_suffix(&pair?.0)).transpose()
    }

    /// Adds an entry whose fields are already encoded. `id` must be above every other id.
    pub fn append(&mut self, txn: &mut Txn, id: StreamId, stored: Bytes) {
        txn.put_row(self.entry_row(id), stored);
        if self.meta.len == 0 {
            self.meta.first = id;
        }
        self.meta.last = id;
        self.meta.len += 1;
    }

    /// Removes an entry, which must exist.
    pub fn remove(&mut self, txn: &mut Txn, id: StreamId) -> Result<()> {
        txn.delete_row(self.entry_row(id));
        self.meta.len = self.meta.len.checked_sub(1).ok_or_else(inconsistent_rows)?;
        if id == self.meta.first {
            self.meta.first = self.next_id(txn.view(), id)?.unwrap_or_default();
        }
        Ok(())
    }
}
