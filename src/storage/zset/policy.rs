//! Which sorted sets are resident, that is, loaded and indexed in memory. This is the whole rule:
//!
//! - A set is loaded when a command needs its members, whatever its size.
//! - It gets a rank tree then, unless it is one in which a leaderboard only looks up names.
//! - After opening, a background thread also preloads sets for as long as they fit. Of a
//!   leaderboard's rankings, it takes only the latest in each period.
//! - Sets in *active use* stay, even beyond the memory budget. They are:
//!   - the two that were used last;
//!   - of the leaderboard that was used last, the sets of the ranking last used in each period;
//!   - up to eight that had to be loaded again within eight loads of their eviction.
//! - A set's active use ends once a quarter of the budget has been loaded for other sets since its
//!   last use.
//! - The other sets share what the active ones leave of three quarters of the budget, and have at
//!   least an eighth of it. Beyond that, the least recently used are evicted.
//! - A set with changes that no checkpoint holds yet cannot be evicted. If such sets keep memory
//!   over the budget, a checkpoint is started.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::FixedState;

use crate::algo::sorted_set::Indexes;
use crate::format::board::{RankingKey, is_looked_up_by_name};
use crate::format::row::Id;

/// The sets used last stay whatever their size: reloading one for each command would be worse.
const LAST_USED: usize = 2;
/// How many sets stay for having been loaded again soon, and within how many loads that is.
pub(super) const RELOADS: usize = 8;
/// A guess at a member's size in memory, for a set that is not loaded yet.
const MEMBER_BYTES: u64 = 60;
/// The same at the peak of a load, while the members are being sorted.
const LOADING_MEMBER_BYTES: u64 = 80;
/// Smaller sets are quick to load on first use, and only a few are preloaded: the allocator would
/// keep their memory for the preloading thread after they were evicted.
const SMALL_SET: u64 = 1000;

/// The indexes to build for the set at `key`, if that is known.
pub(super) fn indexes_for(key: Option<&[u8]>) -> Indexes {
    if key.is_some_and(is_looked_up_by_name) { Indexes::ByName } else { Indexes::Both }
}

/// How a set in memory has been used. Readers keep it up to date.
///
/// Time is told by the *load clock*: the bytes of all sets that have come into memory so far.
pub(super) struct Usage {
    /// The load clock at the last use.
    used: AtomicU64,
    /// The ranking that the set belongs to, if any. It is known from the first use by key.
    ranking: OnceLock<Option<RankingTag>>,
    /// Whether the set was loaded soon after its eviction.
    is_reloaded: bool,
}

impl Usage {
    pub fn new(clock: u64, is_reloaded: bool) -> Self {
        Self { used: clock.into(), ranking: OnceLock::new(), is_reloaded }
    }

    #[inline]
    pub fn note_use(&self, clock: u64, key: Option<&[u8]>) {
        // Readers that only read can share the cache line.
        if self.used.load(Relaxed) != clock {
            self.used.store(clock, Relaxed);
        }
        if let Some(key) = key {
            self.ranking.get_or_init(|| RankingTag::of(key));
        }
    }

    pub fn candidate(&self, id: Id, bytes: usize, is_clean: bool) -> Candidate {
        let used = self.used.load(Relaxed);
        let ranking = self.ranking.get().copied().flatten();
        Candidate { id, bytes, used, ranking, is_reloaded: self.is_reloaded, is_clean }
    }
}

/// Hashes of the parts of a ranking's name. A collision at worst keeps or evicts the wrong set.
#[derive(Clone, Copy)]
struct RankingTag {
    board: u32,
    period: u32,
    label: u32,
}

impl RankingTag {
    fn of(key: &[u8]) -> Option<Self> {
        let RankingKey { board, period, label } = RankingKey::parse(key)?;
        let hash = |part: &[u8]| FixedState::default().hash_one(part) as u32;
        Some(Self { board: hash(board), period: hash(period), label: hash(label) })
    }
}

/// A set in memory, as the policy sees it.
pub(super) struct Candidate {
    id: Id,
    bytes: usize,
    used: u64,
    ranking: Option<RankingTag>,
    is_reloaded: bool,
    /// Whether the store can give the set back.
    is_clean: bool,
}

/// What an eviction is to do.
#[derive(Default)]
pub(super) struct Eviction {
    pub victims: Vec<Id>,
    /// The bytes that should go too, and must wait for a checkpoint.
    pub dirty_bytes: usize,
    /// The size of all sets at which the next eviction is due. It leaves a margin, as each one
    /// sorts the sets.
    pub next_at: usize,
}

#[derive(Clone, Copy)]
pub(super) struct ResidencyPolicy {
    memory_budget: usize,
}

impl ResidencyPolicy {
    pub fn new(memory_budget: usize) -> Self {
        Self { memory_budget }
    }

    /// The part of the memory budget on which sorted sets have first claim.
    #[inline]
    pub fn share(self) -> usize {
        self.memory_budget / 8 * 6
    }

    /// The room for sets that readers have loaded and that are not resident yet, while `used` bytes
    /// of the memory budget are taken.
    pub fn room_for_loaded(self, used: usize) -> usize {
        (self.share() + self.memory_budget / 8).saturating_sub(used).max(self.memory_budget / 4)
    }

    /// The memory that the load of a set of `members` counts for. That of a small set counts for
    /// nothing, so that it never waits.
    pub fn load_cost(members: u64) -> u64 {
        if members < 10 * SMALL_SET { 0 } else { members * LOADING_MEMBER_BYTES }
    }

    /// Whether another load may start while loads that cost `in_progress` are under way.
    pub fn allows_load(self, in_progress: u64) -> bool {
        in_progress <= self.memory_budget as u64 / 8
    }

    /// Whether to preload a set of `members` while resident sets take `bytes`.
    pub fn allows_preload(self, bytes: usize, members: u64) -> bool {
        let room = if members < SMALL_SET { self.share() / 16 } else { self.share() };
        members * MEMBER_BYTES < room.saturating_sub(bytes) as u64
    }

    /// How urgent a checkpoint is for `dirty_bytes` that wait to be evicted, on the scale of
    /// `DbState::memory_pressure`.
    pub fn pressure(self, dirty_bytes: usize) -> usize {
        dirty_bytes.div_ceil((self.memory_budget / 8).max(1 << 20))
    }

    /// Chooses which of `sets` to evict, so that they fit in `room`. `clock` is the load clock.
    pub fn evict(self, mut sets: Vec<Candidate>, room: usize, clock: u64) -> Eviction {
        // Of sets used at the same time, the larger would cost more to load again.
        sets.sort_unstable_by_key(|set| Reverse((set.used, set.bytes, set.id)));
        let active_bytes = self.remove_active(&mut sets, clock);
        let margin = room / 8;
        let allowed = room.saturating_sub(active_bytes).max(self.memory_budget / 8);
        let target = allowed.saturating_sub(margin);
        let mut bytes: usize = sets.iter().map(|set| set.bytes).sum();
        let mut victims = Vec::new();
        for set in sets.iter().rev().filter(|set| set.is_clean) {
            if bytes <= target {
                break;
            }
            bytes -= set.bytes;
            victims.push(set.id);
        }
        let dirty_bytes = bytes.saturating_sub(allowed);
        Eviction { victims, dirty_bytes, next_at: room.max(active_bytes + bytes + margin) }
    }

    /// Takes the sets in active use out of `sets`, the most recently used first, and returns their
    /// size.
    fn remove_active(self, sets: &mut Vec<Candidate>, clock: u64) -> usize {
        let mut active_bytes = 0;
        let mut seen = 0;
        let mut reloaded = 0;
        // The ranking last used in each period of the board that was used last.
        let mut current: Vec<RankingTag> = Vec::new();
        let mut is_current = |tag: RankingTag| {
            if current.first().is_some_and(|first| first.board != tag.board) {
                return false;
            }
            let known = current.iter().find(|known| known.period == tag.period).copied();
            current.extend(known.is_none().then_some(tag));
            known.is_none_or(|known| known.label == tag.label)
        };
        sets.retain(|set| {
            seen += 1;
            let loaded_since = clock.saturating_sub(set.used).saturating_sub(active_bytes as u64);
            let is_recent = loaded_since < self.memory_budget as u64 / 4;
            let mut is_active = is_recent && set.ranking.is_some_and(&mut is_current);
            is_active |= seen <= LAST_USED;
            if !is_active && is_recent && set.is_reloaded && reloaded < RELOADS {
                reloaded += 1;
                is_active = true;
            }
            active_bytes += if is_active { set.bytes } else { 0 };
            !is_active
        });
        active_bytes
    }
}
