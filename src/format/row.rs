//! The names and values of rows. The store is one ordered table that maps byte strings to byte
//! strings. A row's key in that table is called its *name*, to keep it apart from the user's keys.
//! The first byte of the name says what kind of row it is:
//!
//! ```text
//! 'a'                the last checkpoint: Meta
//! 'c'                the clock marks, by which expired rankings are deleted
//! 'e' id part ...    an element of a collection
//! 'g' id             a dropped collection whose elements are still to be reclaimed
//! 'k' key            the key directory: a KeyEntry
//! 't'                what a server has still to do in other files
//! 'x' deadline key   the keys that expire, soonest first
//! 'z' id             the number of members of a sorted set
//! '~'                a copy of 'a', at the other end of the table so that it is in another page
//! ```

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::codec;
use super::field_map::{FieldStorage, NEVER, StoredFieldMap};
pub(crate) use super::id::Id;
use crate::error::{Error, Result};
use crate::types::{Bytes, KeyType};

/// The name of the row that holds the clock marks: see `algo::clock_marks`.
pub(crate) const CLOCK_MARKS: &[u8] = b"c";
/// The name of an empty row that asks the next compaction to leave no trace of deleted data.
pub(crate) const SCRUB_REQUEST: &[u8] = b"d";
pub(crate) const ELEMENT: u8 = b'e';
pub(crate) const GARBAGE: u8 = b'g';
pub(crate) const KEY: u8 = b'k';
/// The name of the row that tells diverged copies of an encrypted file apart: see `storage::txn::lineage`.
pub(crate) const LINEAGE: &[u8] = b"l";
pub(crate) const META: [&[u8]; 2] = [b"a", b"~"];
/// The name of the row that says what a server has still to do in other files: see
/// `server::transfer`.
pub(crate) const TRANSFER_NOTE: &[u8] = b"t";
pub(crate) const EXPIRY: u8 = b'x';
pub(crate) const SET_LEN: u8 = b'z';

/// The number of bytes in each row of a long string. One such row fills a 4 KiB page of the store.
pub(crate) const STRING_SEGMENT_LEN: usize = 4000;

/// A key's row in the key directory: its deadline, and its value or where to find it.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub(crate) struct KeyEntry {
    /// When the key expires, in milliseconds since the Unix epoch. The key is gone once the clock
    /// is past this time.
    pub deadline: Option<i64>,
    pub value: Value,
}

/// A key's value. Small values are held inline, and others name the collection that holds their
/// elements.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub(crate) enum Value {
    ShortString(#[serde(with = "codec::bytes")] Bytes),
    /// A string stored in [`Part::StringSegments`] rows. Any part of its length that no row covers
    /// reads as zero bytes.
    LongString {
        id: Id,
        len: u64,
    },
    SortedSet(Id),
    Hash(StoredFieldMap),
    Set(StoredFieldMap),
    List(List),
    Stream(Id),
}

/// A list. Its items are rows at consecutive positions, which can be negative.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub(crate) struct List {
    pub id: Id,
    /// The position of the leftmost item.
    pub first: i64,
    pub len: u64,
    /// A running total of how far edits in the middle have moved items to the left. No item has
    /// moved further than this. Iterators use it so as to miss no item. It wraps around.
    pub drift: u32,
}

impl KeyEntry {
    /// When the key disappears if nothing writes to it: at its own deadline or, for a hash, when
    /// its last field expires if that is sooner.
    #[inline]
    pub fn effective_deadline(&self) -> Option<i64> {
        match self.value {
            Value::Hash(StoredFieldMap { until, .. }) if until != NEVER => {
                Some(self.deadline.map_or(until, |deadline| deadline.min(until)))
            }
            _ => self.deadline,
        }
    }
}

impl Value {
    pub fn key_type(&self) -> KeyType {
        match self {
            Self::ShortString(_) | Self::LongString { .. } => KeyType::String,
            Self::SortedSet(_) => KeyType::SortedSet,
            Self::Hash(_) => KeyType::Hash,
            Self::Set(_) => KeyType::Set,
            Self::List(_) => KeyType::List,
            Self::Stream(_) => KeyType::Stream,
        }
    }

    /// Roughly how many bytes of heap memory the value uses.
    pub fn heap_size(&self) -> usize {
        match self {
            Self::ShortString(bytes)
            | Self::Hash(StoredFieldMap { body: FieldStorage::Packed(bytes), .. })
            | Self::Set(StoredFieldMap { body: FieldStorage::Packed(bytes), .. }) => {
                bytes.heap_size()
            }
            _ => 0,
        }
    }

    /// The id of the collection that holds the value's elements, or `None` if the value is inline.
    pub fn id(&self) -> Option<Id> {
        match self {
            Self::ShortString(_) => None,
            other => other.clone().id_mut().copied(),
        }
    }

    pub fn id_mut(&mut self) -> Option<&mut Id> {
        match self {
            Self::LongString { id, .. }
            | Self::SortedSet(id)
            | Self::Stream(id)
            | Self::List(List { id, .. }) => Some(id),
            Self::Hash(StoredFieldMap { body: FieldStorage::Rows(rows), .. })
            | Self::Set(StoredFieldMap { body: FieldStorage::Rows(rows), .. }) => {
                Some(&mut rows.id)
            }
            _ => None,
        }
    }
}

/// The kinds of element row. The part is the byte that follows the collection's id in a row's name.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    /// The segments of a long string, numbered by offset divided by [`STRING_SEGMENT_LEN`].
    StringSegments = 0,
    /// The names of a sorted set's members, numbered by the first slot in the row.
    Names = 1,
    /// The scores of a sorted set's members, numbered by the first slot in the row.
    Scores = 2,
    /// The fields of a hash, by name.
    Fields = 3,
    /// The members of a set, by name.
    Members = 4,
    /// The names of a hash's fields or a set's members, by slot.
    Slots = 5,
    /// An index of the hash fields that expire, by deadline and name.
    Deadlines = 6,
    /// The items of a list, by position.
    Items = 7,
    /// The single row that holds a stream's counts and ids.
    StreamMeta = 8,
    /// The entries of a stream, by id.
    Entries = 9,
    /// The consumer groups of a stream, by name.
    Groups = 10,
    /// The consumers of a stream, by group number and name.
    Consumers = 11,
    /// The pending entries of a stream, by group number and id.
    Pending = 12,
    /// An index of the pending entries, by consumer number and id.
    PendingByConsumer = 13,
    /// An index of the pending entries, by group number, delivery time and sequence number.
    PendingByTime = 14,
    /// The recent idempotent additions to a stream, by producer name.
    Producers = 15,
}

/// The counters of the whole database.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counters {
    /// The number of entries in the key directory, including expired keys that are not yet removed.
    pub keys: u64,
    /// The [`Id`] that the next new collection gets.
    pub next_id: u64,
}

/// The value of the [`META`] rows, which describes the last checkpoint.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Meta {
    /// The checkpoint's number. The first checkpoint is number one.
    pub checkpoint: u64,
    /// The store holds the effects of all WAL records before this position.
    pub position: u64,
    /// The epoch of the writer that made the checkpoint. No later WAL record has a lower epoch.
    pub epoch: u32,
    pub counters: Counters,
}

/// The name of the row of `key` in the key directory.
#[inline]
pub(crate) fn key(key: &[u8]) -> Bytes {
    Bytes::concat(&[&[KEY], key])
}

/// The name of the row of `key` in the expiry index.
pub(crate) fn expiry(deadline: i64, key: &[u8]) -> Bytes {
    Bytes::concat(&[&[EXPIRY], &signed(deadline), key])
}

/// Encodes a signed number as bytes that sort in numeric order.
pub(crate) fn signed(number: i64) -> [u8; 8] {
    (number ^ i64::MIN).to_be_bytes()
}

/// The deadline and key of an expiry row.
pub(crate) fn parse_expiry(row: &[u8]) -> Result<(i64, &[u8])> {
    let (deadline, key) = row[1..].split_first_chunk().ok_or_else(malformed)?;
    Ok((i64::from_be_bytes(*deadline) ^ i64::MIN, key))
}

/// Builds a row name: `kind`, then the id as a length byte and that many big-endian bytes, then
/// `rest`.
pub(crate) fn with_id(kind: u8, id: Id, rest: &[u8]) -> Bytes {
    let digits = &id.0.to_be_bytes()[id.0.leading_zeros() as usize / 8..];
    Bytes::concat(&[&[kind, digits.len() as u8], digits, rest])
}

/// The name that `row` would have in the collection `id`.
pub(crate) fn with_other_id(row: &[u8], id: Id) -> Result<Bytes> {
    Ok(with_id(row[0], id, parse_id(row)?.1))
}

/// Splits the name of a row that has an id into that id and the bytes after it.
pub(crate) fn parse_id(row: &[u8]) -> Result<(Id, &[u8])> {
    let [_, len @ 0..=8, rest @ ..] = row else { return Err(malformed()) };
    let (digits, rest) = rest.split_at_checked(usize::from(*len)).ok_or_else(malformed)?;
    // An id with a leading zero would put the row outside its collection's range.
    if digits.first() == Some(&0) {
        return Err(malformed());
    }
    Ok((Id(digits.iter().fold(0, |id, &digit| id << 8 | u64::from(digit))), rest))
}

/// The name of the row of `part` that has this number.
pub(crate) fn element(id: Id, part: Part, number: u32) -> Bytes {
    named(id, part, &number.to_be_bytes(), &[])
}

/// The name of the row of `part` whose suffix is `first` followed by `second`.
#[inline]
pub(crate) fn named(id: Id, part: Part, first: &[u8], second: &[u8]) -> Bytes {
    let digits = &id.0.to_be_bytes()[id.0.leading_zeros() as usize / 8..];
    Bytes::concat(&[&[ELEMENT, digits.len() as u8], digits, &[part as u8], first, second])
}

/// The suffix of an element row's name: what follows its part and `skip` more bytes.
pub(crate) fn name_in(row: &[u8], skip: usize) -> Result<&[u8]> {
    parse_id(row)?.1.get(1 + skip..).ok_or_else(malformed)
}

/// The rows of `part` whose number is in `numbers`.
pub(crate) fn elements(id: Id, part: Part, numbers: Range<u32>) -> Range<Bytes> {
    element(id, part, numbers.start)..element(id, part, numbers.end)
}

/// Every element row of a collection.
pub(crate) fn all_elements(id: Id) -> Range<Bytes> {
    starting_with(&with_id(ELEMENT, id, &[]))
}

/// Every row of one part of a collection.
pub(crate) fn part(id: Id, part: Part) -> Range<Bytes> {
    starting_with(&with_id(ELEMENT, id, &[part as u8]))
}

/// The number of an [`element`] row.
pub(crate) fn element_number(row: &[u8]) -> Result<u32> {
    let [_, a, b, c, d] = *parse_id(row)?.1 else { return Err(malformed()) };
    Ok(u32::from_be_bytes([a, b, c, d]))
}

/// The range of all rows whose names start with `prefix`, which must start with a row kind.
pub(crate) fn starting_with(prefix: &[u8]) -> Range<Bytes> {
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX).expect("no kind of row is 0xff");
    prefix.into()..Bytes::concat(&[&prefix[..last], &[prefix[last] + 1]])
}

/// The first possible row after `row`.
pub(crate) fn after(row: &[u8]) -> Bytes {
    Bytes::concat(&[row, &[0]])
}

/// The range that holds `row` alone.
pub(crate) fn only(row: &[u8]) -> Range<Bytes> {
    row.into()..after(row)
}

/// The number of classes of rows. The memtable sorts each class separately, when a scan first needs
/// it. There is a class for each [`Part`], one for rows before the garbage rows that have no known
/// part, and one each for the rows from the garbage, key and expiry rows on.
pub(crate) const CLASSES: usize = UNKNOWN_PART + 4;
const UNKNOWN_PART: usize = Part::Producers as usize + 1;

/// The class of `row`: see [`CLASSES`]. A scan seldom covers more than one class.
#[inline]
pub(crate) fn class(row: &[u8]) -> usize {
    match row.first() {
        None | Some(..=ELEMENT) => split_at_part(row).map_or(UNKNOWN_PART, |(_, part)| part),
        Some(kind) => UNKNOWN_PART + 1 + [KEY, EXPIRY].partition_point(|first| first <= kind),
    }
}

/// For an element row, returns the bytes before its part, and the class of that part.
#[inline]
fn split_at_part(row: &[u8]) -> Option<(&[u8], usize)> {
    let [ELEMENT, len, ..] = *row else { return None };
    let (before, rest) = row.split_at_checked(2 + usize::from(len))?;
    Some((before, usize::from(*rest.first()?).min(UNKNOWN_PART)))
}

/// The classes to which the rows in the range `rows` can belong.
pub(crate) fn classes(rows: &Range<Bytes>) -> RangeInclusive<usize> {
    let first_class = |class| if class > UNKNOWN_PART { class } else { 0 };
    match (split_at_part(&rows.start), split_at_part(&rows.end)) {
        (Some((one, first)), Some((other, last))) if one == other => {
            let ends_before_last =
                rows.end.len() == one.len() + 1 && (1..UNKNOWN_PART).contains(&last);
            first..=last - usize::from(ends_before_last)
        }
        _ => first_class(class(&rows.start))..=class(&rows.end).max(UNKNOWN_PART),
    }
}

fn malformed() -> Error {
    Error::corrupt("a row has a malformed name")
}

/// Fills `stored` with the bytes that the store holds for a row: `value`, and then a checksum of
/// the row's name and value.
pub(crate) fn seal(row: &[u8], value: &[u8], stored: &mut Vec<u8>) {
    stored.clear();
    stored.extend_from_slice(value);
    stored.extend(checksum(row, value));
}

/// Verifies the checksum that [`seal`] added, and returns the value without it.
pub(crate) fn unseal<'a>(row: &[u8], stored: &'a [u8]) -> Result<&'a [u8]> {
    match stored.split_last_chunk() {
        Some((value, &found)) if found == checksum(row, value) => Ok(value),
        _ => Err(Error::corrupt("a row fails its checksum")),
    }
}

fn checksum(row: &[u8], value: &[u8]) -> [u8; 4] {
    // The name's length is included, or moving the boundary between name and value would go
    // undetected.
    let mut hasher = crc32fast::Hasher::new_with_initial(row.len() as u32);
    hasher.update(row);
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}
