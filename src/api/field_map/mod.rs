//! Field maps: the storage that hashes and sets share. A field is found by name, or by slot for
//! random selection and scan cursors.
//!
//! Reads hide fields that have expired. Each [edit](FieldMap::edit) removes a bounded number of them.

mod edit;
pub(super) mod integrity;
mod random;

use std::ops::Range;

use crate::api::allowance::charged;
use crate::error::{Error, Result};
use crate::format::codec;
use crate::format::field_map::{self, FieldRef, FieldRowValue, FieldRows, FieldStorage};
use crate::format::row::{self, Id, KeyEntry, Part, Value};
use crate::storage::View;
use crate::types::{Bytes, Page, Scan};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldMapKind {
    Hash,
    Set,
}

impl FieldMapKind {
    fn part(self) -> Part {
        if self == Self::Hash { Part::Fields } else { Part::Members }
    }
}

/// A field that owns its name and value, so that it can outlive the read.
pub(super) struct OwnedField {
    pub name: Bytes,
    pub value: Bytes,
    pub deadline: Option<i64>,
}

impl From<FieldRef<'_>> for OwnedField {
    fn from(FieldRef { name, value, deadline }: FieldRef) -> Self {
        Self { name: name.into(), value: value.into(), deadline }
    }
}

/// A hash or set that is being read or edited.
pub(super) struct FieldMap {
    kind: FieldMapKind,
    body: FieldStorage,
    /// How many fields an edit has changed. If any, the map must be saved.
    changes: usize,
}

fn inconsistent_rows() -> Error {
    Error::corrupt("the rows of a hash or set do not agree")
}

fn is_live(view: View, deadline: Option<i64>) -> bool {
    deadline.is_none_or(|deadline| deadline >= view.now())
}

fn deadline_row(id: Id, deadline: i64, name: &[u8]) -> Bytes {
    row::named(id, Part::Deadlines, &row::signed(deadline), name)
}

/// The part of the deadline index whose deadlines have passed. `None` if no field can have expired.
fn expired_deadline_rows(view: View, rows: FieldRows) -> Option<Range<Bytes>> {
    let has_any = rows.expiring > 0 && rows.earliest_deadline < view.now();
    has_any.then(|| {
        deadline_row(rows.id, rows.earliest_deadline, &[])..deadline_row(rows.id, view.now(), &[])
    })
}

/// Decodes a field's own row.
fn field_in(row: &Bytes, stored: &Bytes) -> Result<OwnedField> {
    let FieldRowValue { deadline, value, .. } = codec::decode(stored)?;
    Ok(FieldRef { name: row::name_in(row, 0)?, value, deadline }.into())
}

/// Finds a field of a packed map by name, and returns it with its slot.
#[inline]
fn find_packed<'a>(packed: &'a [u8], name: &[u8]) -> Result<Option<(u32, FieldRef<'a>)>> {
    for (slot, field) in (0..).zip(field_map::unpack(packed)) {
        let field = field?;
        // Most names that differ do so in the last byte, and comparing that avoids a call to
        // `memcmp`.
        if field.name.last() == name.last() && field.name == name {
            return Ok(Some((slot, field)));
        }
    }
    Ok(None)
}

/// The value of one field of the hash at `key`. For a small cached hash, it copies only that value.
#[inline]
pub(super) fn hash_value(view: View, key: &[u8], name: &[u8]) -> Result<Option<Bytes>> {
    let Some(packed) = view.plain_hash(key) else {
        return Ok(FieldMap::find(view, key, FieldMapKind::Hash)?
            .get(view, name)?
            .map(|field| field.value));
    };
    let found = find_packed(packed, name)?.filter(|(_, field)| is_live(view, field.deadline));
    Ok(found.map(|(_, field)| field.value.into()))
}

impl FieldMap {
    fn new(kind: FieldMapKind, body: FieldStorage) -> Self {
        Self { kind, body, changes: 0 }
    }

    pub fn empty(kind: FieldMapKind) -> Self {
        Self::new(kind, FieldStorage::Packed(Bytes::default()))
    }

    /// The map at `key`, which is empty if the key is missing.
    #[inline]
    pub fn find(view: View, key: &[u8], kind: FieldMapKind) -> Result<Self> {
        Self::in_entry(view.entry(key)?, key, kind)
    }

    #[inline]
    fn in_entry(entry: Option<KeyEntry>, key: &[u8], kind: FieldMapKind) -> Result<Self> {
        match (entry.map(|entry| entry.value), kind) {
            (None, _) => Ok(Self::empty(kind)),
            (Some(Value::Hash(map)), FieldMapKind::Hash)
            | (Some(Value::Set(map)), FieldMapKind::Set) => Ok(Self::new(kind, map.body)),
            _ => Err(Error::wrong_type(key)),
        }
    }

    fn field_row(&self, id: Id, name: &[u8]) -> Bytes {
        row::named(id, self.kind.part(), name, &[])
    }

    /// The field with this name and its slot, even if it has expired.
    fn stored_field(&self, view: View, name: &[u8]) -> Result<Option<(u32, OwnedField)>> {
        self.read_stored_field(view, name, |slot, field| (slot, field.into()))
    }

    /// Like [`Self::stored_field`], but lends the field to `read` instead of copying it.
    #[inline]
    fn read_stored_field<T>(
        &self,
        view: View,
        name: &[u8],
        read: impl FnOnce(u32, FieldRef) -> T,
    ) -> Result<Option<T>> {
        match &self.body {
            FieldStorage::Packed(packed) => {
                Ok(find_packed(packed, name)?.map(|(slot, field)| read(slot, field)))
            }
            FieldStorage::Rows(rows) => {
                let Some(stored) = view.row(&self.field_row(rows.id, name))? else {
                    return Ok(None);
                };
                let FieldRowValue { slot, deadline, value } = codec::decode(&stored)?;
                Ok(Some(read(slot, FieldRef { name, value, deadline })))
            }
        }
    }

    /// The field with this name, unless it is missing or has expired.
    pub fn get(&self, view: View, name: &[u8]) -> Result<Option<OwnedField>> {
        Ok(self
            .stored_field(view, name)?
            .map(|found| found.1)
            .filter(|field| is_live(view, field.deadline)))
    }

    /// The length of the value of the field with this name. Zero if it is missing or has expired.
    pub fn value_len(&self, view: View, name: &[u8]) -> Result<usize> {
        let len = |_, field: FieldRef| is_live(view, field.deadline).then_some(field.value.len());
        Ok(self.read_stored_field(view, name, len)?.flatten().unwrap_or(0))
    }

    /// Sorts `names`, the fields of a map that will replace this one, by their slots here. Fields
    /// that stay must not move to a higher slot, or a scan in progress would miss them. A packed
    /// map needs no sorting, because it is scanned in one call.
    pub fn in_slot_order(&self, view: View, names: Vec<Bytes>) -> Result<Vec<Bytes>> {
        let FieldStorage::Rows(_) = self.body else { return Ok(names) };
        let slotted = |name: Bytes| {
            Ok((self.stored_field(view, &name)?.map_or(u32::MAX, |(slot, _)| slot), name))
        };
        let mut names = names.into_iter().map(slotted).collect::<Result<Vec<_>>>()?;
        names.sort_by_key(|(slot, _)| *slot);
        Ok(names.into_iter().map(|(_, name)| name).collect())
    }

    /// The number of live fields. It has to count the expired fields that are not yet removed.
    pub fn len(&self, view: View) -> Result<u64> {
        match &self.body {
            FieldStorage::Packed(packed) => field_map::unpack(packed)
                .map(|field| Ok(u64::from(is_live(view, field?.deadline))))
                .sum(),
            FieldStorage::Rows(rows) => {
                let expired = expired_deadline_rows(view, *rows)
                    .map_or(Ok(0), |range| view.count_deadline_rows(range))?;
                u64::from(rows.len).checked_sub(expired).ok_or_else(inconsistent_rows)
            }
        }
    }

    /// The earliest deadline that has not passed.
    pub fn earliest_deadline(&self, view: View) -> Result<Option<i64>> {
        if matches!(self.body, FieldStorage::Rows(rows) if rows.expiring == 0) {
            return Ok(None);
        }
        self.fields(view).try_fold(None, |earliest_deadline, field| {
            Ok(field?.deadline.into_iter().chain(earliest_deadline).min())
        })
    }

    /// The live fields: in insertion order for a packed map, and by name for a map in rows.
    pub fn fields<'a>(
        &'a self,
        view: View<'a>,
    ) -> Box<dyn Iterator<Item = Result<OwnedField>> + 'a> {
        match self.body {
            FieldStorage::Packed(_) => Box::new(self.stored_fields(view).filter(move |field| {
                field.as_ref().map_or(true, |field| is_live(view, field.deadline))
            })),
            FieldStorage::Rows(rows) if expired_deadline_rows(view, rows).is_some() => {
                let decode = |row: &Bytes, stored: &Bytes| {
                    let field = field_in(row, stored)?;
                    let deadline = field.deadline;
                    Ok((field, deadline))
                };
                let all = view.expiring_rows(row::part(rows.id, Part::Fields), false, decode);
                Box::new(all.filter_map(|pair| pair.map(|(_, field)| field).transpose()))
            }
            FieldStorage::Rows(_) => self.stored_fields(view),
        }
    }

    /// All stored fields, including expired ones.
    fn stored_fields<'a>(
        &'a self,
        view: View<'a>,
    ) -> Box<dyn Iterator<Item = Result<OwnedField>> + 'a> {
        match &self.body {
            FieldStorage::Packed(packed) => {
                Box::new(field_map::unpack(packed).map(|field| field.map(OwnedField::from)))
            }
            FieldStorage::Rows(rows) => {
                let pairs = view.rows(row::part(rows.id, self.kind.part()), false);
                Box::new(pairs.map(|pair| pair.and_then(|(row, stored)| field_in(&row, &stored))))
            }
        }
    }

    /// The name of the field in `slot` of the map whose rows have this `id`.
    fn name_at(view: View, id: Id, slot: u32) -> Result<Bytes> {
        Ok(view
            .row(&row::element(id, Part::Slots, slot))?
            .ok_or_else(inconsistent_rows)?
            .into_owned())
    }

    /// The field with this name, which must exist. For a set this needs no lookup.
    fn field_named(&self, view: View, name: Bytes) -> Result<OwnedField> {
        match self.kind {
            FieldMapKind::Set => Ok(OwnedField { name, value: Bytes::default(), deadline: None }),
            FieldMapKind::Hash => {
                Ok(self.stored_field(view, &name)?.ok_or_else(inconsistent_rows)?.1)
            }
        }
    }

    /// One call of HSCAN or SSCAN.
    pub fn scan(&self, view: View, cursor: u64, scan: &Scan) -> Result<Page<(Bytes, Bytes)>> {
        let mut page = Page::default();
        let mut add_if_matching = |field: OwnedField| {
            if is_live(view, field.deadline) && scan.matches_name(&field.name) {
                page.items.push(charged(Ok((field.name, field.value)))?);
            }
            Ok::<_, Error>(())
        };
        let FieldStorage::Rows(rows) = self.body else {
            for field in self.stored_fields(view) {
                add_if_matching(field?)?;
            }
            return Ok(page);
        };
        let Range { start, end } = scan.slots(cursor, rows.len.into());
        for pair in view.rows(row::elements(rows.id, Part::Slots, start as u32..end as u32), false)
        {
            add_if_matching(self.field_named(view, pair?.1)?)?;
        }
        Ok(Page { cursor: start, ..page })
    }
}
