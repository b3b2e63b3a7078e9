//! The data that every contender is given.
//!
//! All of it is computed from a seed or an index, with no allocation and no table, so that making
//! a request costs a few nanoseconds and evicts nothing from the processor's caches.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The most members that a run can have, since a name has room for seven digits.
pub const MAX_MEMBERS: u32 = 10_000_000;

/// The key of the sorted set.
pub const BOARD: &[u8] = b"board";

/// The time at which the boards with periods are used. It is far from the end of a day or a week.
pub fn wednesday_noon() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_799_841_600)
}

/// One member or string key, with the random bits that its request needs.
#[derive(Clone, Copy)]
pub struct Pick {
    /// `player:` and the index in seven digits, so names sort as their indexes do.
    pub name: [u8; 14],
    pub index: u32,
    bits: u32,
}

impl Pick {
    /// The member at `index`, as it is first loaded.
    pub fn initial(index: u32) -> Self {
        Self::new(index, mix(u64::from(index)) as u32)
    }

    fn new(index: u32, bits: u32) -> Self {
        let mut name = *b"player:0000000";
        let mut higher_digits = index;
        for digit in name[7..].iter_mut().rev() {
            *digit += (higher_digits % 10) as u8;
            higher_digits /= 10;
        }
        Self { name, index, bits }
    }

    /// A score below 2^30. Whole numbers add exactly, and are the cheapest for a peer to print.
    pub fn score(&self) -> u32 {
        self.bits >> 2
    }

    /// How far the score is from the middle of the range of scores.
    pub fn distance_from_middle(&self) -> u32 {
        self.score().abs_diff(1 << 29)
    }

    /// An increment for ZINCRBY. It passes 0.8% of the board on average, so the member has to move.
    pub fn increment(&self) -> u32 {
        (self.bits >> 8) + 1
    }

    /// The points with which a member starts on a leaderboard, from 1 to 10,000. On a board of
    /// 1,000,000, a hundred members share each score.
    pub fn initial_points(&self) -> u32 {
        self.bits % 10_000 + 1
    }

    /// The points of a submission, from 1 to 100. They pass 0.5% of the board on average.
    pub fn points(&self) -> u32 {
        self.bits % 100 + 1
    }

    /// A string value that does not compress.
    pub fn value(&self) -> [u8; 32] {
        let mut value = [0; 32];
        for (word, word_index) in value.chunks_exact_mut(8).zip(0..) {
            word.copy_from_slice(&mix(u64::from(self.bits) << 2 | word_index).to_le_bytes());
        }
        value
    }
}

/// An endless run of uniformly random picks, the same for the same seed.
#[derive(Clone)]
pub struct Picks {
    counter: u64,
    members: u32,
}

impl Picks {
    pub fn new(seed: u64, members: u32) -> Self {
        Self { counter: mix(seed), members }
    }

    /// Replaces the contents of `batch` with the next `count` picks.
    pub fn refill(&mut self, batch: &mut Vec<Pick>, count: usize) {
        batch.clear();
        batch.extend((0..count).map(|_| self.draw()));
    }

    pub fn batch(&mut self, count: usize) -> Vec<Pick> {
        (0..count).map(|_| self.draw()).collect()
    }

    fn draw(&mut self) -> Pick {
        self.counter = self.counter.wrapping_add(1);
        let random = mix(self.counter);
        let index = ((random >> 32) * u64::from(self.members)) >> 32;
        Pick::new(index as u32, random as u32)
    }
}

/// The SplitMix64 output at position `n`.
fn mix(n: u64) -> u64 {
    let mut x = n.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
