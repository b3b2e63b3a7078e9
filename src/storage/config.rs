//! The engine's settings and limits.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::env::disk::Locking;
use crate::encryption::Key;
use crate::types::{Durability, Indexing};

const MIB: u64 = 1 << 20;

/// The most bytes in a key, a member or a field name.
pub(crate) const LONGEST_NAME: usize = 1 << 20;
/// The most bytes in a string or another value, as in Redis.
pub(crate) const LONGEST_STRING: usize = 512 << 20;

/// Gives the wall-clock time, by which keys expire.
pub(crate) type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// The settings of one open database. `Options` documents those that users can change.
#[derive(Clone)]
pub(crate) struct Config {
    pub durability: Durability,
    pub flush_interval: Duration,
    pub read_only: bool,
    pub shared: bool,
    pub busy_timeout: Duration,
    pub create: bool,
    pub locking: Locking,
    pub key: Option<Key>,
    pub verify_up_to: u64,
    pub memory_budget: usize,
    pub indexing: Indexing,
    pub clock: Clock,
    /// Whether to start background threads. Without them, a checkpoint runs only when a writer
    /// needs room in the WAL, and `Periodic` never syncs by itself.
    pub threads: bool,
    /// The size that the WAL starts with, a multiple of a page.
    pub smallest_ring: u64,
    /// The size that the WAL may grow to, if the memory budget allows. A multiple of a page.
    pub largest_ring: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            durability: Durability::default(),
            flush_interval: Duration::from_secs(1),
            read_only: false,
            shared: false,
            busy_timeout: Duration::from_secs(5),
            create: true,
            locking: Locking::NATIVE,
            key: None,
            verify_up_to: 128 * MIB,
            memory_budget: 256 << 20,
            indexing: Indexing::default(),
            clock: Arc::new(SystemTime::now),
            threads: true,
            smallest_ring: MIB / 8,
            largest_ring: 32 * MIB,
        }
    }
}

impl Config {
    /// The settings for copying and checking a file. The clock stands at the Unix epoch, so no key
    /// has expired.
    pub fn timeless() -> Self {
        let durability = Durability::Periodic;
        let indexing = Indexing::FirstUse;
        Self { durability, indexing, clock: Arc::new(|| SystemTime::UNIX_EPOCH), ..Self::default() }
    }

    /// The memory budget of an engine that makes one pass over this one's data, as for a backup. It
    /// gains little from caches, and its memory comes on top of this one's.
    pub fn budget_for_a_pass(&self) -> usize {
        self.memory_budget / 8
    }

    /// How large the WAL may grow. The changes that it holds are in memory too, so the budget
    /// bounds it.
    pub fn ring_limit(&self) -> u64 {
        let affordable = (self.memory_budget as u64 / 8).max(MIB) / MIB * MIB;
        affordable.min(self.largest_ring)
    }
}
