//! How a sorted set's members are stored as rows.
//!
//! The set's slots are divided into chunks of [`CHUNK`] slots. A chunk has one row of scores. Its
//! names are split into rows of about a page, always between two names, so that each row can be
//! decoded without the others.

use std::ops::Range;

use super::codec;
use super::effect::Edit;
use super::row::{self, Id, Part};
use crate::algo::columns::{CHUNK, Changed, Columns};
use crate::algo::slab::{self, Slab};
use crate::error::{Error, Result};
use crate::types::Bytes;

/// The most members that a sorted set, set or hash can have. Slot numbers are `u32`s, and this
/// leaves room to number the end of the last chunk.
pub(crate) const MAX_MEMBERS: u32 = 4_000_000_000;

/// The most bytes in a row of several names, so that the row fits in a page of the store.
const MAX_NAMES_LEN: usize = 4060;

/// The changes that bring stored sorted sets up to date, in the order in which to make them.
pub(crate) struct Rewrite {
    /// For each step, the range of rows that it replaces, if any, and the index in `rows` of the
    /// first row that it writes.
    steps: Vec<(Option<Range<Bytes>>, usize)>,
    /// The name of each row to write, and the range of its value in `values`.
    rows: Vec<(Bytes, Range<usize>)>,
    /// The values of all rows, in one allocation so that it returns to the operating system as a
    /// whole.
    values: Slab<u8>,
}

/// Some rows to write, with their values.
pub(crate) struct Step<'a, R> {
    /// A range in which only these rows are to remain.
    pub replaced: Option<&'a Range<Bytes>>,
    pub rows: R,
}

impl Default for Rewrite {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

/// Those of `changes` in which names have changed.
fn renamed(changes: &[(u32, Changed)]) -> impl Iterator<Item = &(u32, Changed)> {
    changes.iter().filter(|(_, what)| *what == Changed::NamesAndScores)
}

impl Rewrite {
    /// An empty rewrite with room for `bytes` of values. Growing would copy them while writers wait.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { steps: Vec::new(), rows: Vec::new(), values: slab::with_capacity(bytes) }
    }

    /// About how many bytes of values [`Self::add`] adds.
    pub fn estimated_len(columns: &Columns, changes: &[(u32, Changed)]) -> usize {
        let slots = |chunks: usize| (chunks * CHUNK as usize).min(columns.len() as usize);
        let name_bytes = slots(renamed(changes).count()) * (columns.mean_name_len() + 2);
        name_bytes + (slots(changes.len()) + 1) * size_of::<f64>()
    }

    pub fn steps(
        &self,
    ) -> impl Iterator<Item = Step<'_, impl Iterator<Item = (&[u8], &[u8])> + Clone>> {
        let ends = self.steps.iter().skip(1).map(|step| step.1).chain([self.rows.len()]);
        self.steps.iter().zip(ends).map(|((replaced, start), end)| {
            let rows = self.rows[*start..end].iter();
            let rows = rows.map(|(row, value)| (&**row, &self.values[value.clone()]));
            Step { replaced: replaced.as_ref(), rows }
        })
    }

    /// Adds the changes that bring the stored set `id` up to date with `columns`. `changes` lists
    /// the first slot of each changed chunk.
    pub fn add(&mut self, id: Id, columns: &Columns, changes: &[(u32, Changed)]) {
        let slots = |first: u32| first..columns.len().min(first + CHUNK);
        let mut value = Vec::new();
        // Names come before scores because writing rows in order leaves the store's pages full.
        for &(first, _) in renamed(changes) {
            self.begin_step(Some(row::elements(id, Part::Names, first..first + CHUNK)));
            self.add_names(id, columns, slots(first), &mut value);
        }
        for &(first, _) in changes {
            if first < columns.len() {
                self.begin_step(None);
                value.extend(slots(first).flat_map(|slot| columns.score(slot).to_le_bytes()));
                self.add_row(row::element(id, Part::Scores, first), &mut value);
            } else {
                self.begin_step(Some(row::elements(id, Part::Scores, first..first + 1)));
            }
        }
        self.begin_step(None);
        codec::append(&columns.len(), &mut value);
        self.add_row(row::with_id(row::SET_LEN, id, &[]), &mut value);
    }

    /// `value` is scratch space, which must be empty and is left so.
    fn add_names(&mut self, id: Id, columns: &Columns, slots: Range<u32>, value: &mut Vec<u8>) {
        // Rows with equal numbers of names mostly start at the same slots as the last time. They
        // then replace the old rows in place, which spares the store splitting its pages.
        let total_len: usize = slots.clone().map(|slot| columns.name(slot).len() + 1).sum();
        let names_per_row = slots.len().div_ceil(total_len.div_ceil(MAX_NAMES_LEN).max(1));
        let mut first = slots.start;
        for slot in slots.clone() {
            codec::append_bytes(columns.name(slot), value);
            let next = slot + 1;
            if next == slots.end
                || (next - first) as usize == names_per_row
                || value.len() + columns.name(next).len() >= MAX_NAMES_LEN
            {
                self.add_row(row::element(id, Part::Names, first), value);
                first = next;
            }
        }
    }

    fn begin_step(&mut self, replaced: Option<Range<Bytes>>) {
        self.steps.push((replaced, self.rows.len()));
    }

    /// Adds a row to write, and empties `value`.
    fn add_row(&mut self, row: Bytes, value: &mut Vec<u8>) {
        let start = self.values.len();
        // A slab's `extend_from_slice` would copy one byte at a time.
        self.values.resize(start + value.len(), 0);
        self.values[start..].copy_from_slice(value);
        self.rows.push((row, start..self.values.len()));
        value.clear();
    }
}

/// The names in a row of names.
pub(crate) fn names(mut value: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
    std::iter::from_fn(move || match codec::short_bytes(value) {
        Some((name, rest)) => {
            value = rest;
            Some(Ok(name))
        }
        None if value.is_empty() => None,
        None => Some(codec::take(&mut value).inspect_err(|_| value = &[])),
    })
}

/// The scores in a row of scores.
pub(crate) fn scores(value: &[u8]) -> impl Iterator<Item = Result<f64>> {
    value.as_chunks().0.iter().map(|&bytes| valid(f64::from_le_bytes(bytes)))
}

/// Rejects NaN, and turns -0 into 0.
#[inline]
fn valid(score: f64) -> Result<f64> {
    if score.is_nan() { Err(Error::corrupt("a score is not a number")) } else { Ok(score + 0.0) }
}

/// Replays an edit from the WAL on a sorted set's columns.
#[inline]
pub(crate) fn apply(edit: Edit, columns: &mut Columns) -> Result<()> {
    match edit {
        Edit::Push { name, score } => {
            columns.push(name, valid(score)?);
        }
        Edit::Score { slot, score } if slot < columns.len() => {
            columns.set_score(slot, valid(score)?)
        }
        Edit::Remove { slot } if slot < columns.len() => columns.swap_remove(slot),
        _ => return Err(Error::corrupt("the log changes a member that is not there")),
    }
    Ok(())
}
