//! The nodes of the rank tree: searches and edits within one node, and the pools that hold nodes.

use std::cmp::Ordering;
use std::hint::black_box;
use std::ops::{Index, IndexMut};

use super::SearchKey;
use crate::algo::slab::{self, Slab};

/// The most entries in a leaf, or children in a branch.
pub(super) const CAPACITY: usize = 64;
/// The number of scores in a cache line.
const SCORES_PER_LINE: usize = 8;

/// Entries in order: a whole leaf, or the separator keys of a branch. Scores and slots are separate
/// arrays, so that a search reads only scores, and a rank only slots.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct SortedEntries {
    pub len: usize,
    pub slots: [u32; CAPACITY],
    /// The scores past `len` are infinite, so that a search need not check the length.
    pub scores: [f64; CAPACITY],
}

#[derive(Clone, Copy)]
pub(super) struct Branch {
    /// The first entry beneath each child.
    pub first_entries: SortedEntries,
    /// The number of entries beneath each child.
    pub counts: [u32; CAPACITY],
    pub children: [u32; CAPACITY],
}

impl SortedEntries {
    pub const EMPTY: Self =
        Self { len: 0, slots: [0; CAPACITY], scores: [f64::INFINITY; CAPACITY] };

    /// The number of entries at or before `key`.
    #[inline]
    pub fn count_up_to(&self, key: &SearchKey<impl Fn(u32) -> Ordering>) -> usize {
        // Counting is faster than a binary search here: its cache misses overlap, and it has no
        // branches.
        let blocks = self.scores.as_chunks::<SCORES_PER_LINE>().0;
        let is_below = |score: f64| usize::from(score < key.score);
        let block: usize = blocks[1..].iter().map(|block| is_below(block[0])).sum();
        let below = block * SCORES_PER_LINE + blocks[block].map(is_below).iter().sum::<usize>();
        if self.scores.get(below) != Some(&key.score) {
            return below;
        }
        below + self.count_ties(below, key)
    }

    /// The number of entries at or before `key`, among those from `first` on that have its score.
    #[inline(never)]
    fn count_ties(&self, first: usize, key: &SearchKey<impl Fn(u32) -> Ordering>) -> usize {
        let ties = self.scores[first..self.len].partition_point(|&score| score == key.score);
        let tied = &self.slots[first..first + ties];
        let is_before =
            |at: usize| tied.get(at).is_some_and(|&slot| (key.compare_tie)(slot).is_le());
        // The last is tried first, as in a leaderboard whoever reaches a score follows all who have it.
        if is_before(ties.wrapping_sub(1)) {
            return ties;
        }
        // Reading a name is a cache miss. So this is a four-way search: the three reads of a step
        // overlap, and leave a quarter of the entries.
        let mut count = 0;
        for step in [16, 4, 1] {
            count += step * (1..4).filter(|nth| is_before(count + nth * step - 1)).count();
        }
        count
    }

    /// The number of leading entries for which `before` holds, by binary search.
    pub fn count_while(&self, before: impl Fn(f64, u32) -> bool) -> usize {
        let mut low = 0;
        let mut high = self.len;
        while low < high {
            let middle = (low + high) / 2;
            if before(self.scores[middle], self.slots[middle]) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// The index of `slot`, which must be in this node.
    #[inline]
    pub fn position_of(&self, slot: u32) -> usize {
        // Scanning the whole array leaves no branch to mispredict. Stale copies of the slot can
        // only come after the live one, so the first match is right.
        let positions = self.slots.iter().zip(0..);
        positions
            .fold(u8::MAX, |first, (&other, at)| {
                first.min(if other == slot { at } else { u8::MAX })
            })
            .into()
    }

    /// Starts to fetch every cache line at once.
    #[inline]
    pub fn prefetch(&self) {
        let slots = self
            .slots
            .as_chunks::<{ 2 * SCORES_PER_LINE }>()
            .0
            .iter()
            .map(|line| u64::from(line[0]));
        let scores = self
            .scores
            .as_chunks::<SCORES_PER_LINE>()
            .0
            .iter()
            .map(|line| line[SCORES_PER_LINE - 1].to_bits());
        black_box(slots.chain(scores).fold(self.scores[0].to_bits(), |a, b| a ^ b));
    }

    #[inline]
    pub fn insert(&mut self, at: usize, score: f64, slot: u32) {
        self.scores.copy_within(at..self.len, at + 1);
        self.slots.copy_within(at..self.len, at + 1);
        self.scores[at] = score;
        self.slots[at] = slot;
        self.len += 1;
    }

    #[inline]
    pub fn remove(&mut self, at: usize) {
        self.scores.copy_within(at + 1..self.len, at);
        self.slots.copy_within(at + 1..self.len, at);
        self.len -= 1;
        self.scores[self.len] = f64::INFINITY;
    }

    /// Moves entries between this node and the next, so that this one is left with `keep`.
    pub fn redistribute(&mut self, next: &mut Self, keep: usize) {
        redistribute(&mut self.scores, self.len, &mut next.scores, next.len, keep);
        redistribute(&mut self.slots, self.len, &mut next.slots, next.len, keep);
        next.len = self.len + next.len - keep;
        self.len = keep;
        for entries in [self, next] {
            entries.scores[entries.len..].fill(f64::INFINITY);
        }
    }
}

fn redistribute<T: Copy>(
    left: &mut [T],
    left_len: usize,
    right: &mut [T],
    right_len: usize,
    keep: usize,
) {
    let moved = left_len.abs_diff(keep);
    if keep < left_len {
        right.copy_within(..right_len, moved);
        right[..moved].copy_from_slice(&left[keep..left_len]);
    } else {
        left[left_len..keep].copy_from_slice(&right[..moved]);
        right.copy_within(moved..right_len, 0);
    }
}

impl Branch {
    pub const EMPTY: Self = Self {
        first_entries: SortedEntries::EMPTY,
        counts: [0; CAPACITY],
        children: [0; CAPACITY],
    };

    /// The index of the child beneath which `key` belongs.
    #[inline]
    pub fn child_for(&self, key: &SearchKey<impl Fn(u32) -> Ordering>) -> usize {
        self.first_entries.count_up_to(key).saturating_sub(1)
    }

    /// The number of entries beneath the children before `at`.
    #[inline]
    pub fn count_before(&self, at: usize) -> usize {
        let counts = self.counts.iter().zip(0u32..);
        counts
            .map(|(&count, child)| if child < at as u32 { count } else { 0 })
            .fold(0, u32::wrapping_add) as usize
    }

    /// Inserts `child` at index `at`. The caller must then set its first entry and its count.
    pub fn insert(&mut self, at: usize, child: u32) {
        self.counts.copy_within(at..self.first_entries.len, at + 1);
        self.children.copy_within(at..self.first_entries.len, at + 1);
        self.first_entries.insert(at, 0.0, 0);
        self.children[at] = child;
    }

    pub fn remove(&mut self, at: usize) {
        self.counts.copy_within(at + 1..self.first_entries.len, at);
        self.children.copy_within(at + 1..self.first_entries.len, at);
        self.first_entries.remove(at);
    }

    pub fn redistribute(&mut self, next: &mut Self, keep: usize) {
        redistribute(
            &mut self.counts,
            self.first_entries.len,
            &mut next.counts,
            next.first_entries.len,
            keep,
        );
        redistribute(
            &mut self.children,
            self.first_entries.len,
            &mut next.children,
            next.first_entries.len,
            keep,
        );
        self.first_entries.redistribute(&mut next.first_entries, keep);
    }
}

/// An arena of nodes of one kind, addressed by number, with a free list.
pub(super) struct Pool<T> {
    nodes: Slab<T>,
    free: Vec<u32>,
}

impl<T> Pool<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { nodes: slab::with_capacity(capacity), free: Vec::new() }
    }

    pub fn add(&mut self, node: T) -> u32 {
        let Some(number) = self.free.pop() else {
            self.nodes.push(node);
            return self.nodes.len() as u32 - 1;
        };
        self[number] = node;
        number
    }

    pub fn release(&mut self, number: u32) {
        self.free.push(number);
    }

    pub fn is_mostly_free(&self) -> bool {
        self.free.len() > self.nodes.len() / 2 + 1
    }

    pub fn heap_size(&self) -> usize {
        slab::heap_size(&self.nodes)
    }

    pub fn pair(&mut self, numbers: [u32; 2]) -> [&mut T; 2] {
        self.nodes.get_disjoint_mut(numbers.map(|number| number as usize)).expect("two nodes")
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, number: u32) -> &T {
        &self.nodes[number as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, number: u32) -> &mut T {
        &mut self.nodes[number as usize]
    }
}
