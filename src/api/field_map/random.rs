//! Drawing random fields of a hash, or members of a set.

use hashbrown::HashSet;

use super::{FieldMap, OwnedField, is_live};
use crate::api::allowance::{Weight, charge};
use crate::api::pick;
use crate::error::Result;
use crate::format::field_map::{FieldRows, FieldStorage};
use crate::storage::View;
use crate::types::Bytes;

/// Charges a field's name and value. The value of a set's member is empty, and is not returned.
fn charged_pair((name, value): (Bytes, Bytes)) -> Result<(Bytes, Bytes)> {
    charge(name.weight() + value.len()).map(|()| (name, value))
}

impl FieldMap {
    /// The names and values of uniformly random live fields. See [`pick::random_indexes`] for
    /// `count`.
    pub fn random_fields(&self, view: View, count: i64) -> Result<Vec<(Bytes, Bytes)>> {
        let FieldStorage::Rows(rows) = self.body else { return self.draw_from_all(view, count) };
        let stored = u64::from(rows.len);
        let live = self.len(view)?;
        if live == stored {
            let slots = pick::random_indexes(count, stored)?.into_iter();
            let fields = slots.map(|slot| self.field_at(view, rows, slot as u32));
            return fields
                .map(|field| field.and_then(|it| charged_pair((it.name, it.value))))
                .collect();
        }
        // Trying slots takes `stored / live` tries for each field, and listing takes `live` steps.
        let is_trying_cheaper = count.unsigned_abs().saturating_mul(2 * stored) < live * live;
        if is_trying_cheaper && let Some(drawn) = self.draw_by_trying_slots(view, rows, count)? {
            return Ok(drawn);
        }
        self.draw_from_all(view, count)
    }

    fn field_at(&self, view: View, rows: FieldRows, slot: u32) -> Result<OwnedField> {
        self.field_named(view, Self::name_at(view, rows.id, slot)?)
    }

    fn draw_from_all(&self, view: View, count: i64) -> Result<Vec<(Bytes, Bytes)>> {
        let fields = self
            .fields(view)
            .map(|field| field.and_then(|it| charged_pair((it.name, it.value))))
            .collect::<Result<Vec<_>>>()?;
        let drawn = pick::random_indexes(count, fields.len() as u64)?.into_iter();
        drawn.map(|index| charged_pair(fields[index as usize].clone())).collect()
    }

    /// Draws random slots, and rejects those whose fields have expired. It gives up after as many
    /// tries as there are slots, so that it ends even if a damaged hash has no live field.
    fn draw_by_trying_slots(
        &self,
        view: View,
        rows: FieldRows,
        count: i64,
    ) -> Result<Option<Vec<(Bytes, Bytes)>>> {
        pick::check_draw(count)?;
        let mut drawn = Vec::new();
        let mut slots = HashSet::new();
        for _ in 0..rows.len {
            if drawn.len() as u64 == count.unsigned_abs() {
                return Ok(Some(drawn));
            }
            let slot = fastrand::u32(..rows.len);
            let field = self.field_at(view, rows, slot)?;
            if is_live(view, field.deadline) && (count < 0 || slots.insert(slot)) {
                drawn.push(charged_pair((field.name, field.value))?);
            }
        }
        Ok(None)
    }
}
