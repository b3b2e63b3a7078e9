//! Any value as a run of pieces of bounded size, from which it can be made again. Export and import
//! formats are written on these.

pub(crate) use super::stream::portable as stream;
use super::string::Stored;
use super::table::{Kind, Table};
use crate::db::Writer;
use crate::error::Result;
use crate::format::row::Value;
use crate::storage::View;
use crate::types::{Bytes, Expiry, HSetOptions, KeyType, ListEnd, StreamEntry, StreamId};

const MOST_ELEMENTS: usize = 1000;
pub(crate) const MOST_BYTES: usize = 1 << 20;

/// What comes before the pieces of a key.
#[derive(Clone, PartialEq)]
pub(crate) struct Heading {
    pub key: Bytes,
    pub key_type: KeyType,
    pub deadline: Option<i64>,
}

pub(crate) enum Piece {
    /// Of a string, at an offset. Zeros may be left out before the last.
    Bytes(u64, Bytes),
    Items(Vec<Bytes>),
    Members(Vec<Bytes>),
    Scored(Vec<(Bytes, f64)>),
    Fields(Vec<(Bytes, Bytes, Option<i64>)>),
    Entries(Vec<StreamEntry>),
    /// After the entries.
    Counts {
        last: StreamId,
        added: u64,
        max_deleted: StreamId,
    },
    /// After the counts.
    Group {
        name: Bytes,
        last_delivered: StreamId,
        read: Option<u64>,
    },
    /// Of the group so named, which has come: names, when seen and when active.
    Consumers(Bytes, Vec<(Bytes, i64, Option<i64>)>),
    /// After the consumers that hold them. Those of one time are in the order in which they came.
    Pending(Bytes, Vec<Held>),
}

/// A pending entry.
pub(crate) struct Held {
    pub id: StreamId,
    /// Who has it, and since when.
    pub holder: Option<(Bytes, i64)>,
    pub deliveries: u64,
}

pub(crate) type Taker<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

/// Hands `elements` to `take` in bounded pieces.
pub(crate) fn batched<T>(
    elements: impl Iterator<Item = Result<T>>,
    size: impl Fn(&T) -> usize,
    piece: impl Fn(Vec<T>) -> Piece,
    take: Taker,
) -> Result<()> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for element in elements {
        let element = element?;
        bytes += size(&element);
        batch.push(element);
        if batch.len() == MOST_ELEMENTS || bytes >= MOST_BYTES {
            take(piece(std::mem::take(&mut batch)))?;
            bytes = 0;
        }
    }
    if batch.is_empty() { Ok(()) } else { take(piece(batch)) }
}

/// Roughly what an entry takes in memory.
pub(crate) fn entry_size(entry: &StreamEntry) -> usize {
    entry.fields.iter().map(|(name, value)| name.len() + value.len() + 48).sum()
}

/// How many bytes or elements the pieces of the `value` at `key` cover.
pub(crate) fn len(view: View, key: &[u8], value: &Value) -> Result<u64> {
    match *value {
        Value::ShortString(ref bytes) => Ok(bytes.len() as u64),
        Value::LongString { len, .. } => Ok(len),
        Value::List(list) => Ok(list.len),
        Value::Set(_) => Table::find(view, key, Kind::Set)?.len(view),
        Value::Hash(_) => Table::find(view, key, Kind::Hash)?.len(view),
        Value::SortedSet(id) => view.set_len(id),
        Value::Stream(id) => Ok(stream::head(view, id)?.len),
    }
}

/// The soonest deadline among the fields of the hash at `key`.
pub(crate) fn soonest_field(view: View, key: &[u8]) -> Result<Option<i64>> {
    Table::find(view, key, Kind::Hash)?.soonest(view)
}

/// The pieces of the `value` at `key`: at least one.
pub(crate) fn pieces(view: View, key: &[u8], value: &Value, take: Taker) -> Result<()> {
    match *value {
        Value::ShortString(_) | Value::LongString { .. } => {
            string(view, &Stored::find(view, key)?.unwrap_or_default(), take)
        }
        Value::List(list) => batched(
            list.items(view, 0..list.len, ListEnd::Left),
            |item| item.len(),
            Piece::Items,
            take,
        ),
        Value::Set(_) => {
            let set = Table::find(view, key, Kind::Set)?;
            batched(
                set.items(view).map(|item| Ok(item?.name)),
                |name| name.len(),
                Piece::Members,
                take,
            )
        }
        Value::Hash(_) => {
            let hash = Table::find(view, key, Kind::Hash)?;
            let fields =
                hash.items(view).map(|item| item.map(|it| (it.name, it.value, it.deadline)));
            batched(fields, |field| field.0.len() + field.1.len(), Piece::Fields, take)
        }
        Value::SortedSet(id) => {
            let set = view.set(id)?;
            let members = (0..set.len()).step_by(MOST_ELEMENTS).flat_map(|first| {
                let mut page = Vec::new();
                let ranks = first..set.len().min(first + MOST_ELEMENTS);
                set.visit(ranks, false, |name, score| page.push(Ok((Bytes::from(name), score))));
                page
            });
            batched(members, |member| member.0.len(), Piece::Scored, take)
        }
        Value::Stream(id) => stream::pieces(view, id, take),
    }
}

fn string(view: View, stored: &Stored, take: Taker) -> Result<()> {
    let (mut start, len) = (0, stored.len());
    loop {
        let mut bytes = stored.read(view, start..len.min(start + MOST_BYTES))?;
        let is_last = start + bytes.len() == len;
        // Text is cut between characters.
        match str::from_utf8(&bytes) {
            Err(cut) if cut.error_len().is_none() && !is_last => bytes.truncate(cut.valid_up_to()),
            _ => {}
        }
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        let skipped = if len > MOST_BYTES { zeros.min(len - 1 - start) } else { 0 };
        if skipped < bytes.len() || is_last {
            take(Piece::Bytes((start + skipped) as u64, bytes[skipped..].into()))?;
        }
        start += bytes.len();
        if is_last {
            return Ok(());
        }
    }
}

impl Writer<'_> {
    /// Adds a piece to the value at `key`.
    pub(crate) fn add_piece(&self, key: &[u8], piece: Piece) -> Result<()> {
        match piece {
            Piece::Bytes(_, bytes) if bytes.is_empty() => self.append(key, bytes).map(drop),
            Piece::Bytes(offset, bytes) => self.setrange(key, offset, bytes).map(drop),
            Piece::Items(items) => self.rpush_many(key, items).map(drop),
            Piece::Members(members) => self.sadd_many(key, members).map(drop),
            Piece::Scored(members) => self.zadd_many(key, members).map(drop),
            Piece::Fields(fields) => fields.chunk_by(|a, b| a.2 == b.2).try_for_each(|run| {
                let expiry = run[0].2.map_or(Expiry::NEVER, Expiry::at_millis);
                let pairs = run.iter().map(|(name, value, _)| (name, value));
                self.hset_with(key, pairs, &HSetOptions::new().expiry(expiry)).map(drop)
            }),
            other => self.add_stream_piece(key, other),
        }
    }
}
