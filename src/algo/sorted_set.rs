//! A sorted set in memory: its columns, and the two indexes derived from them.
//!
//! A hash table finds a member's slot from its name in O(1); the rank tree keeps the slots in order
//! of score and then name. Both hold slot numbers only, so a name is stored once. Scores are never
//! NaN or -0.
//!
//! A set that is only looked up by name can do without the tree, until a rank is asked of it.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::OnceLock;
use std::thread;

use foldhash::fast::RandomState;

use super::columns::{Changed, Columns};
use super::rank_tree::{RankTree, SearchKey};
use super::slab;
use super::slot_table::SlotTable;

/// From this many members on, the two indexes are built in parallel.
const PARALLEL_BUILD_MIN_LEN: u32 = 100_000;

/// Which indexes of a set are built at once.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Indexes {
    Both,
    /// Only the hash table. The first call that needs the rank tree builds that.
    ByName,
}

pub(crate) struct SortedSet {
    columns: Columns,
    slots: SlotTable,
    hasher: RandomState,
    tree: OnceLock<RankTree>,
}

impl SortedSet {
    pub fn new(indexes: Indexes) -> Self {
        Self::index(Columns::default(), indexes).expect("no members, so none repeats")
    }

    /// Builds the indexes over `columns`. Returns `None` if a name occurs twice.
    pub fn index(columns: Columns, indexes: Indexes) -> Option<Self> {
        let hasher = RandomState::default();
        let slots = || build_slot_table(&columns, &hasher, columns.len() as usize);
        let has_tree = indexes == Indexes::Both;
        let (tree, (slots, names_are_unique)) = thread::scope(|scope| {
            let is_large = has_tree && columns.len() >= PARALLEL_BUILD_MIN_LEN;
            let helper = is_large.then(|| thread::Builder::new().spawn_scoped(scope, slots).ok());
            let tree = if has_tree { build_rank_tree(&columns).into() } else { OnceLock::new() };
            // Without a helper thread, the slot table is built on this one.
            (tree, helper.flatten().and_then(|helper| helper.join().ok()).unwrap_or_else(slots))
        });
        names_are_unique.then_some(Self { columns, slots, hasher, tree })
    }

    /// The indexes that the set has now.
    pub fn indexes(&self) -> Indexes {
        if self.tree.get().is_some() { Indexes::Both } else { Indexes::ByName }
    }

    #[inline]
    fn tree(&self) -> &RankTree {
        self.tree.get_or_init(|| build_rank_tree(&self.columns))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.columns.len() as usize
    }

    /// The members by slot.
    #[inline]
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    pub fn heap_size(&self) -> usize {
        // The struct counts twice, because it is stored in a hash table that is about half full.
        2 * size_of::<Self>()
            + self.columns.heap_size()
            + self.slots.heap_size()
            + self.tree.get().map_or(0, RankTree::heap_size)
    }

    #[inline]
    pub fn slot(&self, name: &[u8]) -> Option<u32> {
        self.slots.find(hash(&self.hasher, name), |slot| self.columns.name(slot) == name)
    }

    /// Like [`Self::slot`], and quicker if the member is in the slot `guess`.
    #[inline]
    pub fn slot_guessing(&self, name: &[u8], guess: u32) -> Option<u32> {
        let is_right = guess < self.columns.len() && self.columns.name(guess) == name;
        if is_right { Some(guess) } else { self.slot(name) }
    }

    /// The slots of two members. Their cache misses overlap.
    #[inline]
    pub fn slots_of(&self, names: [&[u8]; 2]) -> [Option<u32>; 2] {
        names.iter().for_each(|name| self.slots.prefetch(hash(&self.hasher, name)));
        names.map(|name| self.slot(name))
    }

    /// For each set and name, the slot that the member very likely has. It reads no record, and the
    /// cache misses overlap.
    #[inline]
    pub fn likely_slots(lookups: [(&Self, &[u8]); 2]) -> [Option<u32>; 2] {
        let hashes = lookups.map(|(set, name)| (&set.slots, hash(&set.hasher, name)));
        hashes.iter().for_each(|(slots, hash)| slots.prefetch(*hash));
        hashes.map(|(slots, hash)| slots.find(hash, |_| true))
    }

    #[inline]
    pub fn score(&self, name: &[u8]) -> Option<f64> {
        self.slot(name).map(|slot| self.columns.score(slot))
    }

    /// The number of members before the one in `slot`.
    #[inline]
    pub fn rank(&self, slot: u32) -> usize {
        self.tree().rank(&search_key(&self.columns, slot), slot)
    }

    /// The rank of the member in `slot`, and the score of the one before it. This also brings its
    /// neighbours' entries into the processor's cache.
    #[inline]
    pub fn rank_and_previous_score(&self, slot: u32) -> (usize, Option<f64>) {
        let (rank, in_leaf) =
            self.tree().rank_and_previous_score(&search_key(&self.columns, slot), slot);
        (rank, in_leaf.or_else(|| self.score_at(rank.checked_sub(1)?)))
    }

    /// The score of the member with `rank` members before it. It reads no name.
    #[inline]
    pub fn score_at(&self, rank: usize) -> Option<f64> {
        let mut found = None;
        self.tree().visit(rank..rank.saturating_add(1), false, |score, _| found = Some(score));
        found
    }

    /// The number of leading members whose score passes `before`, which must hold for a prefix.
    pub fn count_by_score(&self, before: impl Fn(f64) -> bool) -> usize {
        self.tree().count_while(|score, _| before(score))
    }

    /// The number of leading members whose name passes `before`, which must hold for a prefix. This
    /// is meaningful only if all scores are equal.
    pub fn count_by_name(&self, before: impl Fn(&[u8]) -> bool) -> usize {
        self.tree().count_while(|_, slot| before(self.columns.name(slot)))
    }

    /// The number of members that would come before one with this score and name.
    pub fn count_before(&self, score: f64, name: &[u8]) -> usize {
        self.tree().count_while(|other, slot| {
            other < score || (other == score && self.columns.name(slot) < name)
        })
    }

    /// Calls `each` with the name and score of the members whose rank is in `ranks`, in order.
    /// With `reverse`, ranks count from the highest member, and so does the order.
    #[inline]
    pub fn visit(&self, ranks: Range<usize>, reverse: bool, mut each: impl FnMut(&[u8], f64)) {
        let columns = &self.columns;
        let each = |score, slot| each(columns.name(slot), score);
        self.tree().visit_prefetching(ranks, reverse, |slots| columns.prefetch(slots), each);
    }

    /// Adds a member that must be absent, in the next slot.
    pub fn push(&mut self, name: &[u8], score: f64) {
        self.grow_if_full();
        let slot = self.columns.push(name, score);
        self.add_to_indexes(slot);
    }

    pub fn set_score(&mut self, slot: u32, score: f64) {
        if let Some(tree) = self.tree.get_mut().filter(|_| score != self.columns.score(slot)) {
            let to = SearchKey { score, ..search_key(&self.columns, slot) };
            tree.move_entry(&search_key(&self.columns, slot), &to, slot);
        }
        self.columns.set_score(slot, score);
    }

    /// Puts a member that must be absent in the place of the one in `slot`. The result is that of
    /// [`Self::push`] and then [`Self::swap_remove`].
    pub fn replace(&mut self, slot: u32, name: &[u8], score: f64) {
        if let Some(tree) = self.tree.get_mut() {
            let to = SearchKey { score, compare_tie: |other| self.columns.name(other).cmp(name) };
            tree.move_entry(&search_key(&self.columns, slot), &to, slot);
        }
        self.slots.remove(slot, |slot| hash(&self.hasher, self.columns.name(slot)));
        self.slots.insert(hash(&self.hasher, name), slot, |_| false);
        self.columns.replace(slot, name, score);
    }

    /// Removes a member. The last one takes its slot.
    pub fn swap_remove(&mut self, slot: u32) {
        if let Some(tree) = self.tree.get_mut() {
            tree.remove(&search_key(&self.columns, slot), slot);
        }
        self.slots.remove(slot, |slot| hash(&self.hasher, self.columns.name(slot)));
        let last = self.columns.len() - 1;
        if slot != last {
            self.renumber(last, slot);
        }
        self.columns.swap_remove(slot);
        if self.len() < self.slots.capacity() / 8 {
            self.rebuild_slot_table();
        }
    }

    /// The inverse of [`Self::swap_remove`]: every member is back in the slot that it had.
    pub fn swap_insert(&mut self, slot: u32, name: &[u8], score: f64) {
        self.grow_if_full();
        if slot != self.columns.len() {
            self.renumber(slot, self.columns.len());
        }
        self.columns.swap_insert(slot, name, score);
        self.add_to_indexes(slot);
    }

    /// Whether the indexes agree with the columns.
    pub fn is_consistent(&self) -> bool {
        let is_named = |slot| self.slot(self.columns.name(slot)) == Some(slot);
        let is_in_order = |tree: &RankTree| {
            let mut order = Vec::with_capacity(self.len());
            tree.visit(0..usize::MAX / 2, false, |_, slot| order.push(slot));
            let member = |&slot: &u32| (self.columns.score(slot), self.columns.name(slot));
            order.len() == self.len()
                && order.is_sorted_by(|a, b| member(a) < member(b))
                && order.iter().enumerate().all(|(rank, &slot)| self.rank(slot) == rank)
        };
        (0..self.columns.len()).all(is_named) && self.tree.get().is_none_or(is_in_order)
    }

    /// See [`Columns::take_changes`].
    pub fn take_changes(&mut self) -> Vec<(u32, Changed)> {
        self.columns.take_changes()
    }

    fn add_to_indexes(&mut self, slot: u32) {
        self.slots.insert(hash(&self.hasher, self.columns.name(slot)), slot, |_| false);
        if let Some(tree) = self.tree.get_mut() {
            tree.insert(&search_key(&self.columns, slot), slot);
        }
    }

    /// Points the indexes at the slot to which the member in `slot` is about to move.
    fn renumber(&mut self, slot: u32, new: u32) {
        if let Some(tree) = self.tree.get_mut() {
            tree.renumber(&search_key(&self.columns, slot), slot, new);
        }
        self.slots.renumber(hash(&self.hasher, self.columns.name(slot)), slot, new);
    }

    #[inline]
    fn grow_if_full(&mut self) {
        if self.len() == self.slots.capacity() {
            self.rebuild_slot_table();
        }
    }

    /// Resizes the table to suit the members, without holding both tables at once.
    #[cold]
    fn rebuild_slot_table(&mut self) {
        self.slots = SlotTable::with_capacity(0);
        self.slots =
            build_slot_table(&self.columns, &self.hasher, self.len() + self.len() / 4 + 1).0;
    }
}

#[inline]
fn hash(hasher: &RandomState, name: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(name);
    hasher.finish()
}

/// The key that finds the member in `slot` in the rank tree.
#[inline]
fn search_key(columns: &Columns, slot: u32) -> SearchKey<impl Fn(u32) -> Ordering> {
    let compare_tie = move |other| columns.compare_names(other, slot);
    SearchKey { score: columns.score(slot), compare_tie }
}

/// Builds a slot table with room for `capacity` members. Also returns whether all names were
/// unique: a repeated name is left out.
fn build_slot_table(columns: &Columns, hasher: &RandomState, capacity: usize) -> (SlotTable, bool) {
    const BATCH: u32 = 32;
    let mut slots = SlotTable::with_capacity(capacity);
    let mut names_are_unique = true;
    let mut hashes = [0; BATCH as usize];
    // Hash and prefetch a batch before inserting it, so that the cache misses overlap.
    for first in (0..columns.len()).step_by(BATCH as usize) {
        let batch = first..columns.len().min(first + BATCH);
        batch
            .clone()
            .zip(&mut hashes)
            .for_each(|(slot, kept)| *kept = hash(hasher, columns.name(slot)));
        hashes.iter().for_each(|&hash| slots.prefetch(hash));
        for (slot, &hash) in batch.zip(&hashes) {
            names_are_unique &=
                slots.insert(hash, slot, |other| columns.name(other) == columns.name(slot));
        }
    }
    (slots, names_are_unique)
}

fn build_rank_tree(columns: &Columns) -> RankTree {
    // Flipping all but the sign of a negative float makes floats order as integers do.
    let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let key = |slot| (flip(columns.score(slot).to_bits() as i64), slot);
    let mut entries = slab::with_capacity(columns.len() as usize);
    entries.extend((0..columns.len()).map(key));
    entries.sort_unstable_by_key(|entry| entry.0);
    for ties in entries.chunk_by_mut(|a, b| a.0 == b.0) {
        ties.sort_unstable_by(|a, b| columns.compare_names(a.1, b.1));
    }
    let entry = |(key, slot)| (f64::from_bits(flip(key) as u64), slot);
    RankTree::from_sorted(entries.into_iter().map(entry))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::testing::seeded;

    fn by_slot(set: &SortedSet) -> Vec<(Vec<u8>, f64)> {
        let columns = set.columns();
        (0..columns.len()).map(|slot| (columns.name(slot).to_vec(), columns.score(slot))).collect()
    }

    fn assert_holds(set: &SortedSet, model: &BTreeMap<Vec<u8>, f64>) {
        let mut expected: Vec<_> =
            model.iter().map(|(name, &score)| (name.clone(), score)).collect();
        expected.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut found = Vec::new();
        set.visit(0..set.len(), false, |name, score| found.push((name.to_vec(), score)));
        assert_eq!(found, expected);
        for (rank, (name, score)) in expected.iter().enumerate() {
            assert_eq!(set.slot(name).map(|slot| set.rank(slot)), Some(rank));
            assert_eq!(set.score_at(rank), Some(*score));
            let previous = rank.checked_sub(1).map(|before| expected[before].1);
            assert_eq!(set.rank_and_previous_score(set.slot(name).unwrap()), (rank, previous));
        }
        assert_eq!(set.score_at(set.len()), None);
    }

    #[test]
    fn the_set_agrees_with_a_map_and_with_its_own_rebuilt_indexes() {
        let mut rng = seeded();
        let mut set = SortedSet::new(Indexes::Both);
        let mut model = BTreeMap::new();
        for step in 0..80_000 {
            let number = rng.usize(..8000);
            let name = number.to_string().repeat(number % 7).into_bytes();
            let score = f64::from(rng.i8(-9..9));
            match set.slot(&name) {
                Some(slot) if step > 30_000 || rng.bool() => {
                    set.swap_remove(slot);
                    model.remove(&name);
                }
                Some(slot) => {
                    set.set_score(slot, score);
                    model.insert(name, score);
                }
                None if step > 30_000 => assert!(!model.contains_key(&name)),
                None if set.len() > 0 && rng.u8(..3) == 0 => {
                    let slot = rng.u32(..set.columns.len());
                    model.remove(set.columns.name(slot));
                    set.replace(slot, &name, score);
                    model.insert(name, score);
                }
                None => {
                    set.push(&name, score);
                    assert_eq!(model.insert(name, score), None);
                }
            }
            if step % 5000 == 0 {
                assert_holds(&set, &model);
                let indexes = if step % 10_000 == 0 { Indexes::Both } else { Indexes::ByName };
                set = SortedSet::index(set.columns, indexes).unwrap();
                assert!(set.is_consistent());
                assert_eq!(set.indexes(), indexes);
            }
        }
    }

    #[test]
    fn undoing_removals_puts_every_member_back_in_its_slot() {
        let mut rng = seeded();
        let mut set = SortedSet::new(Indexes::Both);
        for number in 0..5000 {
            set.push(
                format!("{number:0width$}", width = number % 30).as_bytes(),
                rng.f64().round(),
            );
        }
        let before = by_slot(&set);
        let mut removed = Vec::new();
        while set.len() > 0 {
            let slot = rng.u32(..set.columns.len());
            removed.push((slot, set.columns.name(slot).to_vec(), set.columns.score(slot)));
            set.swap_remove(slot);
        }
        for (slot, name, score) in removed.into_iter().rev() {
            set.swap_insert(slot, &name, score);
        }
        assert_eq!(by_slot(&set), before);
        assert_holds(&set, &before.into_iter().collect());
    }

    #[test]
    fn a_repeated_name_is_not_indexed() {
        let mut columns = Columns::default();
        columns.push(b"twice", 1.0);
        columns.push(b"twice", 2.0);
        assert!(SortedSet::index(columns, Indexes::ByName).is_none());
    }
}
