//! A hash table from a member's name to its slot. A lookup usually reads one cache line of it.
//!
//! It uses open addressing with linear probing. A cell is zero if it is empty. Otherwise its low
//! bits hold a slot plus one, its top bits its distance from the start of its probe sequence, and
//! the bits between part of the name's hash. So neither a lookup nor a removal often has to read
//! another member's name. The table stores no names: callers pass the hash, and a closure that
//! compares.

use super::slab::{self, Slab};

/// The lowest of the bits of a cell that hold its probe distance.
const DISTANCE_SHIFT: u32 = 29;

pub(super) struct SlotTable {
    /// The number of cells is a power of two or halfway between two, and at most three quarters of them
    /// are in use.
    cells: Slab<u32>,
    /// The bits of a cell that hold the slot.
    slot_mask: u32,
    /// The bits of a cell that hold part of the hash.
    tag_mask: u32,
    /// The highest probe distance that a cell can hold, which also stands for any higher one. Zero
    /// if the slots need those bits.
    max_distance: u32,
}

impl SlotTable {
    /// An empty table with room for at least `members`.
    pub fn with_capacity(members: usize) -> Self {
        let needed = (members + members.div_ceil(3)).max(4);
        let power = needed.next_power_of_two();
        // `capacity` needs a multiple of four.
        let len = if power > 8 && needed <= power / 4 * 3 { power / 4 * 3 } else { power };
        let mut cells = slab::with_capacity(len);
        cells.resize(len, 0);
        let slot_mask = u32::try_from(power - 1).unwrap_or(u32::MAX);
        let max_distance =
            if power <= 1 << DISTANCE_SHIFT { u32::MAX >> DISTANCE_SHIFT } else { 0 };
        let tag_mask = !slot_mask & !(max_distance << DISTANCE_SHIFT);
        Self { cells, slot_mask, tag_mask, max_distance }
    }

    pub fn capacity(&self) -> usize {
        self.cells.len() / 4 * 3
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&self.cells[..])
    }

    /// The index at which the probe sequence for `hash` starts. It comes from the low half of the
    /// hash, and the tag from the high half.
    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash.rotate_left(32)) * self.cells.len() as u128) >> 64) as usize
    }

    #[inline]
    fn next(&self, index: usize) -> usize {
        if index + 1 == self.cells.len() { 0 } else { index + 1 }
    }

    /// The number of steps of a probe from one index to another.
    #[inline]
    fn distance(&self, from: usize, to: usize) -> usize {
        if from <= to { to - from } else { to + self.cells.len() - from }
    }

    /// `cell` with another probe distance.
    #[inline]
    fn with_distance(&self, cell: u32, distance: usize) -> u32 {
        let distance = distance.min(self.max_distance as usize) as u32;
        cell & (self.tag_mask | self.slot_mask) | distance << DISTANCE_SHIFT
    }

    #[inline]
    fn slot_at(&self, index: usize) -> u32 {
        (self.cells[index] & self.slot_mask) - 1
    }

    /// Returns `Ok` with the index of the cell whose slot passes `is_match`, or `Err` with the
    /// index of the empty cell that ends the probe sequence.
    #[inline]
    fn search(&self, hash: u64, is_match: impl Fn(u32) -> bool) -> Result<usize, usize> {
        let mut index = self.home(hash);
        let tag = (hash >> 32) as u32;
        while self.cells[index] != 0 {
            if (self.cells[index] ^ tag) & self.tag_mask == 0 && is_match(self.slot_at(index)) {
                return Ok(index);
            }
            index = self.next(index);
        }
        Err(index)
    }

    #[inline]
    pub fn find(&self, hash: u64, is_match: impl Fn(u32) -> bool) -> Option<u32> {
        self.search(hash, is_match).ok().map(|index| self.slot_at(index))
    }

    /// Adds `slot`, unless a slot in the table passes `is_duplicate`. Returns whether it did. The
    /// table must have room.
    #[inline]
    pub fn insert(&mut self, hash: u64, slot: u32, is_duplicate: impl Fn(u32) -> bool) -> bool {
        let Err(index) = self.search(hash, is_duplicate) else { return false };
        let cell = (hash >> 32) as u32 & self.tag_mask | (slot + 1);
        self.cells[index] = self.with_distance(cell, self.distance(self.home(hash), index));
        true
    }

    /// Starts to fetch the cell at which a search for `hash` begins.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        std::hint::black_box(self.cells[self.home(hash)]);
    }

    /// Replaces `slot`, which must be in the table, with `new`.
    pub fn renumber(&mut self, hash: u64, slot: u32, new: u32) {
        let index = self.search(hash, |other| other == slot).expect("indexed");
        self.cells[index] = self.cells[index] & !self.slot_mask | (new + 1);
    }

    /// Removes `slot`, which must be in the table. Later cells shift back into the hole, so that no
    /// probe sequence is cut off by an empty cell.
    pub fn remove(&mut self, slot: u32, hash_of: impl Fn(u32) -> u64) {
        let mut hole = self.search(hash_of(slot), |other| other == slot).expect("indexed");
        let mut index = self.next(hole);
        while self.cells[index] != 0 {
            let distance = match self.cells[index] >> DISTANCE_SHIFT {
                known if known < self.max_distance => known as usize,
                _ => self.distance(self.home(hash_of(self.slot_at(index))), index),
            };
            if let Some(left) = distance.checked_sub(self.distance(hole, index)) {
                self.cells[hole] = self.with_distance(self.cells[index], left);
                hole = index;
            }
            index = self.next(index);
        }
        self.cells[hole] = 0;
    }
}
