//! The stored form of hashes and sets. Both are *field maps*: a set is a map whose fields have
//! neither values nor deadlines.

use serde::{Deserialize, Serialize};

use super::codec;
use super::id::Id;
use crate::error::Result;
use crate::types::Bytes;

/// The latest deadline that a hash field can have, as in Redis.
pub(crate) const LATEST_DEADLINE: i64 = (1 << 46) - 1;
/// The deadline that stands for "never expires".
pub(crate) const NEVER: i64 = i64::MAX;

/// A hash or set, as its key's entry holds it.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub(crate) struct StoredFieldMap {
    pub body: FieldStorage,
    /// When the last field expires, and the key with it. [`NEVER`] if any field has no deadline.
    #[serde(with = "or_never")]
    pub until: i64,
}

/// Where the fields of a hash or set are stored.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub(crate) enum FieldStorage {
    /// In the key's entry, as a sequence of [`FieldRef`]s in the order in which they were added.
    Packed(#[serde(with = "codec::bytes")] Bytes),
    /// In rows of their own.
    Rows(FieldRows),
}

/// A hash or set whose fields are stored in rows. Each field has a [`FieldRowValue`] row, a row
/// that maps its slot to its name and, if it expires, a row in the deadline index. Slots are
/// numbered from zero without gaps, as a sorted set's are.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub(crate) struct FieldRows {
    pub id: Id,
    /// The number of fields, including expired ones that are not yet removed.
    pub len: u32,
    /// The number of fields that have a deadline.
    pub expiring: u32,
    /// A lower bound on the fields' deadlines.
    #[serde(with = "or_never")]
    pub earliest_deadline: i64,
}

/// A field that borrows its name and value.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub(crate) struct FieldRef<'a> {
    #[serde(with = "serde_bytes")]
    pub name: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub value: &'a [u8],
    pub deadline: Option<i64>,
}

/// The value of a field's own row. The field's name is part of the row's name.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub(crate) struct FieldRowValue<'a> {
    pub slot: u32,
    pub deadline: Option<i64>,
    #[serde(with = "serde_bytes")]
    pub value: &'a [u8],
}

impl FieldRowValue<'_> {
    /// Encodes the row as [`codec::encode`] would with `suffix` added to its value, and copies the
    /// value only once.
    #[inline]
    pub fn encode_with_suffix(&self, suffix: &[u8]) -> Bytes {
        let len = (self.value.len() + suffix.len()) as u64;
        Bytes::concat(&[&codec::encode(&(self.slot, self.deadline, len)), self.value, suffix])
    }
}

/// Decodes the fields of a [`FieldStorage::Packed`] map.
#[inline]
pub(crate) fn unpack(mut packed: &[u8]) -> impl Iterator<Item = Result<FieldRef<'_>>> {
    std::iter::from_fn(move || {
        // This is a fast path for the usual field, which is short and has no deadline.
        if let Some((name, rest)) = codec::short_bytes(packed)
            && let Some((value, [0, rest @ ..])) = codec::short_bytes(rest)
        {
            packed = rest;
            return Some(Ok(FieldRef { name, value, deadline: None }));
        }
        if packed.is_empty() {
            return None;
        }
        let field = codec::take(&mut packed);
        if field.is_err() {
            packed = &[];
        }
        Some(field)
    })
}

/// Encodes a deadline as an optional number, so that [`NEVER`] takes one byte.
mod or_never {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(time: &i64, to: S) -> Result<S::Ok, S::Error> {
        Some(*time).filter(|&time| time != super::NEVER).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<i64, D::Error> {
        Option::deserialize(from).map(|time| time.unwrap_or(super::NEVER))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_fields_of_any_length_and_deadline_come_back() {
        let bytes = [0; 300];
        let lens = [0, 1, 250, 251, 300];
        let mut fields = Vec::new();
        for (name, value) in lens.into_iter().flat_map(|name| lens.map(|value| (name, value))) {
            let name = &bytes[..name];
            let value = &bytes[..value];
            fields.extend([None, Some(0)].map(|deadline| FieldRef { name, value, deadline }));
        }
        let mut packed = Vec::new();
        fields.iter().for_each(|field| codec::append(field, &mut packed));
        assert_eq!(unpack(&packed).collect::<Result<Vec<_>>>().unwrap(), fields);
    }
}
