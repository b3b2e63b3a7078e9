//! The names and scores of a sorted set's members, in an unordered array. A member's index in the
//! array is its *slot*. This is the part of a set that is stored; the indexes are derived from it.
//!
//! Slots are dense. Removing a member moves the last one into its slot, so a cursor that counts
//! slots downwards meets every member that stays. Slots are stored in chunks, and the chunks that
//! have changed are tracked here.
//!
//! Each slot has a *record* with the score and the name, so that one cache miss reads both. All
//! records of a set have the width that takes the least memory for its names. A name that does not
//! fit is in an arena.

use std::cmp::Ordering;
use std::ops::Range;

use super::slab::{self, Slab};

/// The number of slots in a chunk. One chunk's scores fill a 4 KiB page of the store.
pub(crate) const CHUNK: u32 = 500;

/// A record is a word for the score, and then words for the name. Those hold either the name,
/// padded with zeros and with its length in the last byte; or the offset (u64) and length (u32) of
/// the name in the arena, with [`IN_ARENA`] in the last byte.
type Word = [u8; 8];

/// The range of a record's width, in words: for names of up to 15 and up to 55 bytes.
const MIN_WIDTH: usize = 3;
const MAX_WIDTH: usize = 8;
const IN_ARENA: u8 = u8::MAX;

/// The narrowest record that holds `name`, or one more than [`MAX_WIDTH`] if none does.
#[inline]
fn width_for(name: &[u8]) -> usize {
    (2 + name.len() / size_of::<Word>()).clamp(MIN_WIDTH, MAX_WIDTH + 1)
}

/// Where the name is, if the `field` for it in a record says that it is in the arena.
#[inline]
fn arena_range(field: &[u8]) -> Option<Range<usize>> {
    (field.last() == Some(&IN_ARENA)).then(|| {
        let packed =
            u128::from_le_bytes(*field.first_chunk().expect("a name field has at least 16 bytes"));
        let start = packed as u64 as usize;
        start..start + (packed >> 64) as u32 as usize
    })
}

#[inline]
fn store_name(field: &mut [u8], name: &[u8], arena: &mut Vec<u8>) {
    field.fill(0);
    let (last, room) = field.split_last_mut().expect("a name field has at least 16 bytes");
    if name.len() <= room.len() {
        room[..name.len()].copy_from_slice(name);
        *last = name.len() as u8;
    } else {
        room[..8].copy_from_slice(&(arena.len() as u64).to_le_bytes());
        room[8..12].copy_from_slice(&(name.len() as u32).to_le_bytes());
        *last = IN_ARENA;
        arena.extend_from_slice(name);
    }
}

/// What has changed in one chunk.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) enum Changed {
    #[default]
    Nothing,
    Scores,
    NamesAndScores,
}

pub(crate) struct Columns {
    records: Slab<Word>,
    /// The number of words in a record.
    width: usize,
    len: u32,
    /// The names that are too long for a record.
    arena: Vec<u8>,
    /// How many bytes of the arena belong to no member any more.
    dead_bytes: usize,
    /// For each width from [`MIN_WIDTH`] on, the total length of the names that need it. The last
    /// entry is for the names that fit in no record.
    name_bytes: [usize; MAX_WIDTH + 2 - MIN_WIDTH],
    /// What has changed in each chunk. It covers every chunk that has a member, or had one at the
    /// last `take_changes`.
    changed: Vec<Changed>,
}

impl Default for Columns {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Columns {
    pub fn with_capacity(members: usize) -> Self {
        Self {
            records: slab::with_capacity(members * MIN_WIDTH),
            width: MIN_WIDTH,
            len: 0,
            arena: Vec::new(),
            dead_bytes: 0,
            name_bytes: Default::default(),
            changed: Vec::new(),
        }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// The indexes in `records` of the words of one record.
    #[inline]
    fn words(&self, slot: u32) -> Range<usize> {
        let start = slot as usize * self.width;
        start..start + self.width
    }

    #[inline]
    fn name_field(&self, slot: u32) -> &[u8] {
        self.records[self.words(slot)][1..].as_flattened()
    }

    #[inline]
    pub fn score(&self, slot: u32) -> f64 {
        f64::from_ne_bytes(self.records[self.words(slot).start])
    }

    #[inline]
    pub fn name(&self, slot: u32) -> &[u8] {
        let field = self.name_field(slot);
        match arena_range(field) {
            None => &field[..usize::from(field[field.len() - 1])],
            Some(range) => &self.arena[range],
        }
    }

    /// Starts to fetch the records of `slots`, so that their cache misses overlap.
    #[inline]
    pub fn prefetch(&self, slots: &[u32]) {
        let ends = slots.iter().map(|&slot| self.words(slot)).map(|words| {
            // A record can lie across two cache lines.
            self.records[words.start][0] ^ self.records[words.end - 1][0]
        });
        std::hint::black_box(ends.fold(0, |a, b| a ^ b));
    }

    /// How the names in two slots compare.
    #[inline]
    pub fn compare_names(&self, slot: u32, other: u32) -> Ordering {
        let [ours, theirs] = [slot, other].map(|slot| self.name_field(slot));
        // This needs no call, so the processor can fetch the next names meanwhile.
        let start = |field: &[u8]| field.first_chunk().copied().map(u128::from_be_bytes);
        let order = start(ours).cmp(&start(theirs));
        let is_undecided = order.is_eq() && self.width > MIN_WIDTH;
        if is_undecided || ours.last() == Some(&IN_ARENA) || theirs.last() == Some(&IN_ARENA) {
            return self.compare_long_names(slot, other);
        }
        order
    }

    /// A separate function, so that the comparison of short names is small enough to be inlined.
    #[inline(never)]
    fn compare_long_names(&self, slot: u32, other: u32) -> Ordering {
        self.name(slot).cmp(self.name(other))
    }

    /// The mean length of the names, rounded down.
    pub fn mean_name_len(&self) -> usize {
        self.name_bytes.iter().sum::<usize>() / self.len.max(1) as usize
    }

    pub fn heap_size(&self) -> usize {
        slab::heap_size(&self.records) + self.arena.len()
    }

    /// Adds a member in the next slot, and returns that slot.
    #[inline]
    pub fn push(&mut self, name: &[u8], score: f64) -> u32 {
        let slot = self.len;
        self.len += 1;
        self.records.resize(self.words(slot).end, Word::default());
        if self.changed.len() == (slot / CHUNK) as usize {
            self.changed.push(Changed::Nothing);
        }
        self.fill_record(slot, name, score);
        slot
    }

    #[inline]
    pub fn set_score(&mut self, slot: u32, score: f64) {
        let words = self.words(slot);
        self.records[words.start] = score.to_ne_bytes();
        let changed = &mut self.changed[(slot / CHUNK) as usize];
        if *changed == Changed::Nothing {
            *changed = Changed::Scores;
        }
    }

    /// Puts another member in the place of the one in `slot`.
    pub fn replace(&mut self, slot: u32, name: &[u8], score: f64) {
        let in_arena = arena_range(self.name_field(slot));
        if let Some(range) = in_arena.filter(|range| range.len() == name.len()) {
            self.arena[range].copy_from_slice(name);
            self.set_score(slot, score);
            return self.mark_names_changed(slot);
        }
        self.release_name(slot);
        self.fill_record(slot, name, score);
        self.compact_arena_if_due();
    }

    /// Removes a member. The last one takes its slot.
    pub fn swap_remove(&mut self, slot: u32) {
        self.release_name(slot);
        self.len -= 1;
        let [hole, last] = [slot, self.len].map(|slot| self.words(slot));
        self.records.copy_within(last.clone(), hole.start);
        self.records.truncate(last.start);
        self.mark_names_changed(slot);
        self.mark_names_changed(self.len);
        self.compact_arena_if_due();
        if self.records.len() < self.records.capacity() / 4 {
            self.records.shrink_to(self.records.len() * 2);
        }
    }

    /// The inverse of [`Self::swap_remove`].
    pub fn swap_insert(&mut self, slot: u32, name: &[u8], score: f64) {
        let last = self.push(name, score);
        self.words(slot).zip(self.words(last)).for_each(|(a, b)| self.records.swap(a, b));
        self.mark_names_changed(slot);
    }

    /// Lists the chunks that have changed since the last call, each by its first slot, and marks
    /// them as unchanged. A listed chunk may be empty now.
    pub fn take_changes(&mut self) -> Vec<(u32, Changed)> {
        let chunks = (0..).step_by(CHUNK as usize).zip(self.changed.iter_mut().map(std::mem::take));
        let changes = chunks.filter(|(_, changed)| *changed != Changed::Nothing).collect();
        self.changed.truncate(self.len().div_ceil(CHUNK) as usize);
        changes
    }

    #[inline]
    fn mark_names_changed(&mut self, slot: u32) {
        self.changed[(slot / CHUNK) as usize] = Changed::NamesAndScores;
    }

    /// Writes the record in `slot`, which is new or whose name has been released.
    #[inline]
    fn fill_record(&mut self, slot: u32, name: &[u8], score: f64) {
        let words = self.words(slot);
        let record = &mut self.records[words];
        record[0] = score.to_ne_bytes();
        store_name(record[1..].as_flattened_mut(), name, &mut self.arena);
        self.mark_names_changed(slot);
        self.name_bytes[width_for(name) - MIN_WIDTH] += name.len();
        if width_for(name) != self.width {
            self.choose_width();
        }
    }

    /// Stops counting the name in `slot`, whose record is about to be overwritten.
    #[inline]
    fn release_name(&mut self, slot: u32) {
        let name = self.name(slot);
        let (len, width) = (name.len(), width_for(name));
        self.name_bytes[width - MIN_WIDTH] -= len;
        self.dead_bytes += if width > self.width { len } else { 0 };
    }

    /// Changes the width of the records if that saves an eighth of the memory. The margin makes
    /// the number of edits between two changes proportional to the size of the set.
    fn choose_width(&mut self) {
        let size = |width: usize| {
            let in_arena: usize = self.name_bytes[width + 1 - MIN_WIDTH..].iter().sum();
            self.len as usize * width * size_of::<Word>() + in_arena
        };
        let best = (MIN_WIDTH..=MAX_WIDTH).min_by_key(|&width| size(width)).unwrap_or(self.width);
        if size(best) + 128 < size(self.width) / 8 * 7 {
            self.repack(best);
        }
    }

    #[cold]
    fn repack(&mut self, width: usize) {
        let mut records = slab::with_capacity(self.records.capacity() / self.width * width);
        records.resize(self.len as usize * width, Word::default());
        let mut arena = Vec::new();
        for (slot, record) in (0..).zip(records.chunks_exact_mut(width)) {
            record[0] = self.score(slot).to_ne_bytes();
            store_name(record[1..].as_flattened_mut(), self.name(slot), &mut arena);
        }
        (self.records, self.width, self.arena, self.dead_bytes) = (records, width, arena, 0);
    }

    /// Compacting visits every member, so it waits until the bytes that it frees outweigh that cost.
    #[inline]
    fn compact_arena_if_due(&mut self) {
        if self.dead_bytes > self.arena.len() / 2 + self.len as usize {
            self.compact_arena();
        }
    }

    #[cold]
    fn compact_arena(&mut self) {
        let mut arena = Vec::with_capacity(self.arena.len() - self.dead_bytes);
        for record in self.records.chunks_exact_mut(self.width) {
            let field = record[1..].as_flattened_mut();
            if let Some(range) = arena_range(field) {
                store_name(field, &self.arena[range], &mut arena);
            }
        }
        self.arena = arena;
        self.dead_bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_compare_as_their_bytes_do_at_every_width() {
        let mut columns = Columns::default();
        for len in [0, 1, 2, 14, 15, 16, 17, 23, 24, 55, 56] {
            for (byte, last) in [(0, 0), (0, 1), (1, 0), (255, 0), (255, 255)] {
                columns.push(&[vec![byte; len], vec![last]].concat()[1..], 0.0);
            }
        }
        for width in MIN_WIDTH..=MAX_WIDTH {
            columns.repack(width);
            for (a, b) in (0..columns.len()).flat_map(|a| (0..columns.len()).map(move |b| (a, b))) {
                assert_eq!(columns.compare_names(a, b), columns.name(a).cmp(columns.name(b)));
            }
        }
    }

    #[test]
    fn the_width_follows_the_names_and_no_member_changes() {
        let mut random = crate::testing::seeded();
        let mut columns = Columns::default();
        let mut model: Vec<(Vec<u8>, f64)> = Vec::new();
        for (lens, width) in [(0..16, 3), (20..24, 4), (36..37, 6), (90..92, 3), (50..56, 8)] {
            for _ in 0..6000 {
                let len = random.usize(lens.clone());
                let member = (vec![random.u8(..); len], random.f64());
                let slot = random.usize(..model.len().max(1));
                if model.len() < 300 {
                    columns.swap_insert(slot as u32, &member.0, member.1);
                    model.push(member);
                    let last = model.len() - 1;
                    model.swap(slot, last);
                } else if random.bool() {
                    columns.replace(slot as u32, &member.0, member.1);
                    model[slot] = member;
                } else {
                    columns.swap_remove(slot as u32);
                    model.swap_remove(slot);
                }
            }
            let member = |slot| (columns.name(slot).to_vec(), columns.score(slot));
            assert_eq!(Vec::from_iter((0..columns.len()).map(member)), model);
            assert_eq!(columns.width, width, "names of {lens:?} bytes");
            let in_arena = model.iter().filter(|(name, _)| width_for(name) > width);
            let live_bytes: usize = in_arena.map(|(name, _)| name.len()).sum();
            assert_eq!(columns.arena.len() - columns.dead_bytes, live_bytes);
        }
    }
}
