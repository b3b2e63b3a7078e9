//! The memtable: the rows that have changed since a checkpoint began.
//!
//! Most are written and looked up, and never scanned. So they are kept in a hash table, and put in
//! order only when a scan asks for their class of row.

use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use parking_lot::Mutex;

use super::scan_hints::ScanHints;
use crate::format::row::{self, CLASSES};
use crate::types::Bytes;

/// A row and its value. `None` is a deleted row.
pub(crate) type RowChange = (Bytes, Option<Bytes>);

#[derive(Default)]
pub(crate) struct Memtable {
    /// The changes, in the order in which their rows were first changed.
    changes: Vec<RowChange>,
    /// The index of each change in `changes`, with the hash of its row, so that growing the table
    /// need not read the rows.
    indexes: HashTable<(u32, u32)>,
    hasher: RandomState,
    /// Brought up to date by scans, which only have the read lock on the state.
    order: Mutex<SortedIndex>,
    /// What scans have learnt about the rows in this memtable and beneath it. Only the active
    /// memtable has any.
    pub(super) hints: ScanHints,
    /// Whether all rows beneath this memtable are deleted, as after FLUSHALL.
    pub(super) cleared: bool,
    /// Roughly the memory that the changes take.
    pub(super) bytes: usize,
}

/// The index of each change in `Memtable::changes`, in the order of the rows.
#[derive(Default)]
struct SortedIndex {
    indexes: BTreeMap<Bytes, u32>,
    /// For each class of row: its changes before this index are in `indexes`.
    sorted_up_to: [u32; CLASSES],
}

/// What undoes a [`Memtable::set`], once all later ones are undone.
pub(crate) struct RowUndo {
    index: u32,
    /// What the memtable had for the row before. `None` if it had no change to it.
    value: Option<Option<Bytes>>,
}

/// Repeats a 32-bit hash, as the hash table uses bits at both ends of 64.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline]
fn value_size(value: &Option<Bytes>) -> usize {
    value.as_ref().map_or(0, Bytes::heap_size)
}

#[inline]
fn size((row, value): &RowChange) -> usize {
    size_of::<RowChange>() + size_of::<Bytes>() + row.heap_size() + value_size(value)
}

impl Memtable {
    /// An empty memtable that hides all rows beneath it.
    pub fn cleared() -> Self {
        Self { cleared: true, ..Self::default() }
    }

    pub(super) fn duplicate(&self) -> Self {
        Self {
            changes: self.changes.clone(),
            indexes: self.indexes.clone(),
            hasher: self.hasher.clone(),
            order: Mutex::default(),
            hints: ScanHints::default(),
            ..*self
        }
    }

    /// Moves all changes to another memtable, which is to lie directly beneath this one. The hints
    /// stay here.
    pub(super) fn take_changes(&mut self) -> Self {
        let mut taken = std::mem::take(self);
        std::mem::swap(&mut self.hints, &mut taken.hints);
        self.hints.forget_unused();
        taken
    }

    #[inline]
    fn hash(&self, row: &Bytes) -> u32 {
        self.hasher.hash_one(row) as u32
    }

    /// The row's value, or `Some(None)` if it is deleted. `None` if this memtable has no change to
    /// it.
    #[inline]
    pub(super) fn get(&self, row: &Bytes) -> Option<Option<&Bytes>> {
        let hash = self.hash(row);
        let is_it = |it: &(u32, u32)| it.1 == hash && self.changes[it.0 as usize].0 == *row;
        let found = self.indexes.find(widen(hash), is_it);
        found.map(|it| self.changes[it.0 as usize].1.as_ref()).or(self.cleared.then_some(None))
    }

    #[inline]
    pub(super) fn set(&mut self, row: Bytes, value: Option<Bytes>) -> RowUndo {
        self.hints.note_change(&row, value.is_some());
        let hash = self.hash(&row);
        let is_it = |it: &(u32, u32)| it.1 == hash && self.changes[it.0 as usize].0 == row;
        match self.indexes.entry(widen(hash), is_it, |it| widen(it.1)) {
            Entry::Occupied(found) => {
                let index = found.get().0;
                RowUndo { index, value: Some(self.swap(index, value)) }
            }
            Entry::Vacant(vacant) => {
                let index = self.changes.len() as u32;
                let change = (row, value);
                vacant.insert((index, hash));
                self.bytes += size(&change);
                self.changes.push(change);
                RowUndo { index, value: None }
            }
        }
    }

    #[inline]
    fn swap(&mut self, index: u32, value: Option<Bytes>) -> Option<Bytes> {
        self.bytes += value_size(&value);
        let old = std::mem::replace(&mut self.changes[index as usize].1, value);
        self.bytes -= value_size(&old);
        old
    }

    /// Undoes a [`Self::set`], and returns the change that it had made.
    pub(super) fn undo(&mut self, RowUndo { index, value }: RowUndo) -> RowChange {
        self.hints.note_change(&self.changes[index as usize].0, value != Some(None));
        if let Some(value) = value {
            let undone = self.swap(index, value);
            return (self.changes[index as usize].0.clone(), undone);
        }
        let change = self.changes.pop().expect("the last change is undone first");
        self.bytes -= size(&change);
        let found = self.indexes.find_entry(widen(self.hash(&change.0)), |it| it.0 == index);
        found.map(|entry| entry.remove()).expect("every change has its place");
        let order = self.order.get_mut();
        order.indexes.remove(&change.0);
        order
            .sorted_up_to
            .iter_mut()
            .for_each(|sorted_up_to| *sorted_up_to = index.min(*sorted_up_to));
        change
    }

    pub(super) fn unsorted(&self) -> &[RowChange] {
        &self.changes
    }

    /// All changes, in the order of their rows.
    pub(super) fn sorted(&self) -> Vec<&RowChange> {
        let mut sorted = Vec::from_iter(&self.changes);
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        sorted
    }

    /// Appends the first `count` changes in `rows`, or the last ones, to `page`.
    pub(super) fn read<'a>(
        &'a self,
        rows: &Range<Bytes>,
        reverse: bool,
        count: usize,
        page: &mut VecDeque<&'a RowChange>,
    ) {
        let SortedIndex { indexes, sorted_up_to } = &mut *self.order.lock();
        for class in row::classes(rows) {
            let start = std::mem::replace(&mut sorted_up_to[class], self.changes.len() as u32);
            let fresh = (start..).zip(&self.changes[start as usize..]);
            let fresh = fresh.filter(|(_, (row, _))| row::class(row) == class);
            indexes.extend(fresh.map(|(index, (row, _))| (row.clone(), index)));
        }
        let found = indexes.range::<Bytes, _>(&rows.start..&rows.end);
        let found = found.map(|(_, &index)| &self.changes[index as usize]);
        if reverse { page.extend(found.rev().take(count)) } else { page.extend(found.take(count)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::row::{Id, Part};

    #[test]
    fn lookups_and_scans_agree_with_an_ordered_map_through_writes_and_undos() {
        let mut random = crate::testing::seeded();
        let mut rows = vec![row::key(b"a"), row::key(b"b"), row::expiry(5, b"a")];
        rows.extend(
            [&b"e"[..], b"e\x01", b"e\x01\x02", b"e\x01\x02\xff", b"e\xff"].map(Bytes::from),
        );
        for (id, part) in [1, 2, 300]
            .into_iter()
            .flat_map(|id| [Part::Fields, Part::Slots, Part::Producers].map(|part| (Id(id), part)))
        {
            rows.extend([row::element(id, part, 0), row::element(id, part, 1)]);
            rows.extend([row::part(id, part).start, row::part(id, part).end]);
        }
        let mut memtable = Memtable::default();
        let mut model = BTreeMap::new();
        let mut undo = Vec::new();
        for step in 0..20_000 {
            let [row, other] = [(); 2].map(|()| random.choice(&rows).unwrap().clone());
            match random.u8(..5) {
                0 | 1 => {
                    let value = random.bool().then(|| step.to_string().repeat(8).into());
                    undo.push((memtable.set(row.clone(), value.clone()), model.clone()));
                    model.insert(row, value);
                }
                2 | 3 => {
                    let Some((before, old)) = undo.pop() else { continue };
                    memtable.undo(before);
                    model = old;
                }
                _ => {
                    assert_eq!(memtable.get(&row), model.get(&row).map(Option::as_ref));
                    let range = row.clone().min(other.clone())..row.max(other);
                    let mut page = VecDeque::new();
                    memtable.read(&range, false, usize::MAX, &mut page);
                    let found = page.iter().map(|(row, value)| (row, value));
                    assert_eq!(Vec::from_iter(found), Vec::from_iter(model.range(range)));
                }
            }
        }
        undo.into_iter().rev().for_each(|(before, _)| _ = memtable.undo(before));
        assert_eq!(memtable.bytes, 0);
    }
}
