//! Changes to a field map. A small map is packed into its key's entry. One that outgrows the limits
//! here moves to rows, and stays there.

use super::{
    FieldMap, FieldMapKind, OwnedField, deadline_row, expired_deadline_rows, inconsistent_rows,
    is_live,
};
use crate::error::{Error, ErrorKind, Result};
use crate::format::chunk::MAX_MEMBERS;
use crate::format::codec;
use crate::format::field_map::{
    self, FieldRef, FieldRowValue, FieldRows, FieldStorage, NEVER, StoredFieldMap,
};
use crate::format::row::{self, KeyEntry, Part, Value};
use crate::storage::{Txn, View, check_name, check_value};
use crate::types::Bytes;

const MAX_PACKED_BYTES: usize = 1024;
const MAX_PACKED_FIELDS: usize = 128;
/// How many expired fields an edit removes from a map in rows, beyond one for each of its own
/// changes. So they cannot pile up.
const PURGE_LIMIT: usize = 64;

impl FieldMap {
    /// Runs `body` on the map at `key`, and saves the map. If the map is left with no live field,
    /// the key is removed.
    #[inline]
    pub fn edit<T>(
        txn: &mut Txn,
        key: &[u8],
        kind: FieldMapKind,
        body: impl FnOnce(&mut Self, &mut Txn) -> Result<T>,
    ) -> Result<T> {
        let old = txn.view().entry(key)?;
        let mut map = Self::in_entry(old.clone(), key, kind)?;
        let may_have_more_expired = map.remove_expired(txn, PURGE_LIMIT)?;
        let purged = map.changes;
        let outcome = body(&mut map, txn).map_err(|error| {
            if error.kind() == ErrorKind::InvalidInput { error.at_key(key) } else { error }
        })?;
        if map.changes == 0 {
            return Ok(outcome);
        }
        if may_have_more_expired {
            map.remove_expired(txn, map.changes - purged)?;
        }
        let deadline = old.as_ref().and_then(|old| old.deadline);
        let is_empty = map.is_empty();
        let entry = KeyEntry { deadline, value: map.into_value(txn.view())? };
        // Only expired fields are left. Writing the entry would report that the key has expired.
        if may_have_more_expired && !is_live(txn.view(), entry.effective_deadline()) {
            txn.remove_entry(key)?;
            return Ok(outcome);
        }
        // An empty map is written too, so that removing its key drops any collection that the
        // edit created.
        if Some(&entry) == old.as_ref() {
            txn.touch(key)
        } else {
            txn.put_entry(key, &entry)?
        }
        if is_empty {
            txn.remove_entry(key)?;
        }
        Ok(outcome)
    }

    pub(super) fn is_empty(&self) -> bool {
        match &self.body {
            FieldStorage::Packed(packed) => packed.is_empty(),
            FieldStorage::Rows(rows) => rows.len == 0,
        }
    }

    /// When the last field expires, or [`NEVER`] if any field has no deadline.
    pub(super) fn last_field_deadline(&self, view: View) -> Result<i64> {
        match &self.body {
            _ if self.kind == FieldMapKind::Set || self.is_empty() => Ok(NEVER),
            FieldStorage::Packed(packed) => field_map::unpack(packed)
                .try_fold(i64::MIN, |latest, field| {
                    Ok(latest.max(field?.deadline.unwrap_or(NEVER)))
                }),
            FieldStorage::Rows(rows) if rows.expiring < rows.len => Ok(NEVER),
            FieldStorage::Rows(rows) => {
                let last = view.rows(row::part(rows.id, Part::Deadlines), true).next();
                Ok(parse_deadline_row(&last.ok_or_else(inconsistent_rows)??.0)?.0)
            }
        }
    }

    pub fn into_value(self, view: View) -> Result<Value> {
        let map = StoredFieldMap { until: self.last_field_deadline(view)?, body: self.body };
        Ok(if self.kind == FieldMapKind::Hash { Value::Hash(map) } else { Value::Set(map) })
    }

    /// Removes expired fields: all of a packed map's, or else the `limit` that expired first.
    /// Returns whether more may be left.
    fn remove_expired(&mut self, txn: &mut Txn, limit: usize) -> Result<bool> {
        let view = txn.view();
        match &self.body {
            _ if self.kind == FieldMapKind::Set => Ok(false),
            FieldStorage::Packed(packed) => {
                let mut expired = Vec::new();
                for field in field_map::unpack(packed) {
                    let FieldRef { name, deadline, .. } = field?;
                    if !is_live(view, deadline) {
                        expired.push(Bytes::from(name));
                    }
                }
                expired.iter().try_for_each(|name| self.remove(txn, name).map(drop))?;
                Ok(false)
            }
            FieldStorage::Rows(rows) => {
                let Some(range) = expired_deadline_rows(view, *rows) else { return Ok(false) };
                let due = view.rows(range, false).take(limit).collect::<Result<Vec<_>>>()?;
                for (row, _) in &due {
                    self.remove(txn, parse_deadline_row(row)?.1)?;
                }
                let may_have_more = due.len() == limit;
                // Raising the bound lets later searches skip the rows that were just deleted.
                if let (FieldStorage::Rows(rows), Some((last, _))) = (&mut self.body, due.last())
                    && rows.expiring > 0
                {
                    rows.earliest_deadline =
                        if may_have_more { parse_deadline_row(last)?.0 } else { txn.view().now() };
                }
                Ok(may_have_more)
            }
        }
    }

    /// Adds or replaces a field, and returns whether it is new. One that had expired counts as new.
    pub fn put(&mut self, txn: &mut Txn, field: FieldRef) -> Result<bool> {
        check_name(
            if self.kind == FieldMapKind::Hash { "a field" } else { "a member" },
            field.name,
        )?;
        check_value("a value", field.value.len())?;
        let old = self.stored_field(txn.view(), field.name)?;
        if old
            .as_ref()
            .is_some_and(|(_, old)| old.value == field.value && old.deadline == field.deadline)
        {
            return Ok(false);
        }
        self.changes += 1;
        match self.body.clone() {
            FieldStorage::Rows(rows) => self.put_row(txn, rows, field, old.as_ref())?,
            FieldStorage::Packed(packed) => {
                let mut fields = field_map::unpack(&packed).collect::<Result<Vec<_>>>()?;
                match &old {
                    Some((slot, _)) => fields[*slot as usize] = field,
                    None => fields.push(field),
                }
                self.repack(txn, &fields)?;
            }
        }
        Ok(old.is_none_or(|(_, old)| !is_live(txn.view(), old.deadline)))
    }

    /// Adds `suffix` to the value of a field, and returns whether the field is new. As after HSET, the
    /// field has no deadline.
    pub fn append(&mut self, txn: &mut Txn, name: &[u8], suffix: &[u8]) -> Result<bool> {
        // Here only the field's own row changes, so the value is copied straight into the new one.
        if let FieldStorage::Rows(rows) = self.body
            && let row = self.field_row(rows.id, name)
            && let Some(stored) = txn.view().row(&row)?
            && let old = codec::decode::<FieldRowValue>(&stored)?
            && old.deadline.is_none()
        {
            check_value("a value", old.value.len() + suffix.len())?;
            let new = old.encode_with_suffix(suffix);
            txn.put_row(row, new);
            self.changes += 1;
            return Ok(false);
        }
        let old = self.get(txn.view(), name)?;
        let value = Bytes::concat(&[old.as_ref().map_or(&[], |old| &old.value), suffix]);
        self.put(txn, FieldRef { name, value: &value, deadline: None })
    }

    /// Makes `fields` the map's contents: packed if they fit, and otherwise in rows.
    fn repack(&mut self, txn: &mut Txn, fields: &[FieldRef]) -> Result<()> {
        let size: usize = fields.iter().map(|field| field.name.len() + field.value.len()).sum();
        if size <= MAX_PACKED_BYTES && fields.len() <= MAX_PACKED_FIELDS {
            let mut packed = Vec::with_capacity(size + 4 * fields.len());
            fields.iter().for_each(|field| codec::append(field, &mut packed));
            self.body = FieldStorage::Packed(packed.into());
            return Ok(());
        }
        self.body = FieldStorage::Rows(FieldRows {
            id: txn.new_id(),
            len: 0,
            expiring: 0,
            earliest_deadline: NEVER,
        });
        fields.iter().try_for_each(|&field| self.put(txn, field).map(drop))
    }

    /// Writes a field of a map in rows. `old` is the field that it replaces, with its slot.
    fn put_row(
        &mut self,
        txn: &mut Txn,
        mut rows: FieldRows,
        field: FieldRef,
        old: Option<&(u32, OwnedField)>,
    ) -> Result<()> {
        let FieldRef { name, value, deadline } = field;
        let slot = old.map_or(rows.len, |old| old.0);
        if old.is_none() {
            if rows.len >= MAX_MEMBERS {
                let cause = format!("a hash or set holds at most {MAX_MEMBERS} elements");
                return Err(Error::new(ErrorKind::TooLarge, cause));
            }
            txn.put_row(row::element(rows.id, Part::Slots, slot), name.into());
            rows.len += 1;
        }
        move_deadline(txn, &mut rows, name, old.and_then(|old| old.1.deadline), deadline);
        txn.put_row(
            self.field_row(rows.id, name),
            FieldRowValue { slot, deadline, value }.encode_with_suffix(&[]),
        );
        self.body = FieldStorage::Rows(rows);
        Ok(())
    }

    /// Removes a field, and returns it unless it had expired. In a map in rows, the last field
    /// moves into its slot.
    pub fn remove(&mut self, txn: &mut Txn, name: &[u8]) -> Result<Option<OwnedField>> {
        let Some((slot, old)) = self.stored_field(txn.view(), name)? else { return Ok(None) };
        self.changes += 1;
        match self.body.clone() {
            FieldStorage::Packed(packed) => {
                let mut fields = field_map::unpack(&packed).collect::<Result<Vec<_>>>()?;
                fields.remove(slot as usize);
                self.repack(txn, &fields)?;
            }
            FieldStorage::Rows(mut rows) => {
                rows.len = rows.len.checked_sub(1).ok_or_else(inconsistent_rows)?;
                if slot != rows.len {
                    let last = Self::name_at(txn.view(), rows.id, rows.len)?;
                    let OwnedField { name, value, deadline } =
                        self.field_named(txn.view(), last)?;
                    let moved = codec::encode(&FieldRowValue { slot, deadline, value: &value });
                    txn.put_row(self.field_row(rows.id, &name), moved);
                    txn.put_row(row::element(rows.id, Part::Slots, slot), name);
                }
                txn.delete_row(row::element(rows.id, Part::Slots, rows.len));
                txn.delete_row(self.field_row(rows.id, name));
                move_deadline(txn, &mut rows, name, old.deadline, None);
                self.body = FieldStorage::Rows(rows);
            }
        }
        Ok(Some(old).filter(|old| is_live(txn.view(), old.deadline)))
    }
}

/// The deadline and the field's name in a row of the deadline index.
fn parse_deadline_row(row: &[u8]) -> Result<(i64, &[u8])> {
    let (digits, name) = row::name_in(row, 0)?.split_first_chunk().ok_or_else(inconsistent_rows)?;
    Ok((i64::from_be_bytes(*digits) ^ i64::MIN, name))
}

/// Updates the deadline index, and its summary in `rows`, when a field's deadline changes.
fn move_deadline(
    txn: &mut Txn,
    rows: &mut FieldRows,
    name: &[u8],
    old: Option<i64>,
    new: Option<i64>,
) {
    if let Some(old) = old.filter(|_| old != new) {
        txn.delete_row(deadline_row(rows.id, old, name));
        rows.expiring = rows.expiring.saturating_sub(1);
    }
    if let Some(new) = new.filter(|_| old != new) {
        txn.put_row(deadline_row(rows.id, new, name), Bytes::default());
        rows.earliest_deadline =
            if rows.expiring == 0 { new } else { rows.earliest_deadline.min(new) };
        rows.expiring = rows.expiring.saturating_add(1);
    }
}
