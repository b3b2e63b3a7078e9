//! One ranking as it is stored in its keys: finding, moving and removing members, each of whom has a
//! [position](super::position).

use smallvec::SmallVec;

use super::key_names::{RankingKeys, inconsistent_key, malformed_key};
use super::position::{OrderBound, Position, SEQUENCE_LIMIT};
use super::score::RunningTotal;
use super::settings::{Settings, Ties};
use super::tie_breakers::TieBreakers;
use crate::algo::sorted_set::SortedSet;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, Expiry, SetOptions};

/// The value of a ranking's `state` key.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct RankingState {
    /// The last sequence number that a change to the ranking has taken. Zero for a new ranking.
    pub sequence: u64,
    pub total: RunningTotal,
}

/// A member's place in a ranking.
pub(super) struct Placing {
    pub position: Position,
    pub index: u64,
    /// The sort key of the member at the index before. `None` for the first.
    pub previous_sort_key: Option<f64>,
    /// The number of members in the ranking.
    pub count: u64,
}

/// The keys of one ranking, and the settings by which they are read and written.
#[derive(Clone, Copy)]
pub(super) struct StoredRanking<'a> {
    pub keys: &'a RankingKeys,
    pub settings: &'a Settings,
}

impl StoredRanking<'_> {
    pub fn score(self, sort_key: f64) -> f64 {
        self.settings.score(sort_key)
    }

    pub fn state(self, db: &Reader) -> Result<RankingState> {
        let Some(text) = db.get(&self.keys.state)? else { return Ok(RankingState::default()) };
        let parse = || {
            let mut words = text.to_str().ok()?.split(' ');
            let sequence =
                words.next()?.parse().ok().filter(|&sequence| sequence < SEQUENCE_LIMIT)?;
            let mut number = || words.next()?.parse().ok();
            Some(RankingState {
                sequence,
                total: RunningTotal { rounded: number()?, remainder: number()? },
            })
        };
        parse().ok_or_else(|| malformed_key(&self.keys.state))
    }

    pub fn save_state(
        self,
        db: &Writer,
        RankingState { sequence, total }: &RankingState,
    ) -> Result<()> {
        let total = if self.count(db)? == 0 { RunningTotal::default() } else { *total };
        let mut text = SmallVec::<[u8; 64]>::new();
        text.extend_from_slice(itoa::Buffer::new().format(*sequence).as_bytes());
        for number in [total.rounded, total.remainder] {
            text.push(b' ');
            // Formatting an integer gives the same digits, without the work of formatting a float.
            let integer = number as i64;
            if integer.unsigned_abs() < 1 << 53 && (integer as f64).to_bits() == number.to_bits() {
                text.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
            } else {
                text.extend_from_slice(number.to_string().as_bytes());
            }
        }
        db.set_with(&self.keys.state, text, &SetOptions::new().expiry(Expiry::KEEP)).map(drop)
    }

    pub fn count(self, db: &Reader) -> Result<u64> {
        db.zcard(&self.keys.order)
    }

    /// Gives `read` a member's position, the sorted set `order`, and their slot in it. `None` if they
    /// are not ranked.
    #[inline]
    fn look_up<T>(
        self,
        db: &Reader,
        member: &[u8],
        read: impl Fn(Position, &SortedSet, u32) -> T,
    ) -> Result<Option<T>> {
        let keys = self.keys;
        let mut position = Position::default();
        if !self.settings.tie_breakers.is_empty() {
            let name = db.hget(&keys.breakers, member)?.unwrap_or_default();
            position.tie_breakers =
                TieBreakers::split_name(&name).ok_or_else(|| inconsistent_key(&keys.breakers))?.0;
        }
        db.read_two_sorted_sets([&keys.order, &keys.turns], |[order, turns]| {
            let Some((turns, slot)) = turns.and_then(|turns| Some((turns, turns.slot(member)?)))
            else {
                return Ok(None);
            };
            let order = order.ok_or_else(|| inconsistent_key(&keys.order))?;
            // The two sets gain and lose members together, so a member has the same slot in both,
            // unless they were imported.
            if slot < order.columns().len() {
                order.columns().prefetch(&[slot]);
            }
            let position = Position { sequence: turns.columns().score(slot) as u64, ..position };
            let slot = order.slot_guessing(&position.order_name(member), slot);
            let slot = slot.ok_or_else(|| inconsistent_key(&keys.order))?;
            let sort_key = order.columns().score(slot);
            Ok(Some(read(Position { sort_key, ..position }, order, slot)))
        })
    }

    /// Fetches into the processor's cache what two lookups will read, so that their misses overlap:
    /// that of `member` in this ranking, and that of `name` in the sorted set `key`.
    #[inline]
    pub fn prefetch_with(self, db: &Reader, member: &[u8], key: &[u8], name: &[u8]) -> Result<()> {
        db.prefetch_sorted_sets(
            [&self.keys.order, &self.keys.turns, key],
            |[order, turns, other]| {
                let [slot, other_slot] = SortedSet::likely_slots([(turns, member), (other, name)]);
                for (set, slot) in [(order, slot), (turns, slot), (other, other_slot)] {
                    set.columns()
                        .prefetch(slot.filter(|&slot| slot < set.columns().len()).as_slice());
                }
            },
        )
    }

    /// A member's position, or `None` if they are not ranked.
    #[inline]
    pub fn find(self, db: &Reader, member: &[u8]) -> Result<Option<Position>> {
        // A removal looks in every past ranking, and must not load the order of those that lack them.
        if db.zscore(&self.keys.turns, member)?.is_none() {
            return Ok(None);
        }
        self.look_up(db, member, |position, _, _| position)
    }

    /// A member's position and index, or `None` if they are not ranked.
    #[inline]
    pub fn locate(self, db: &Reader, member: &[u8]) -> Result<Option<(Position, u64)>> {
        Ok(self.placing(db, member)?.map(|found| (found.position, found.index)))
    }

    /// A member's place in the ranking, or `None` if they are not ranked.
    #[inline]
    pub fn placing(self, db: &Reader, member: &[u8]) -> Result<Option<Placing>> {
        self.look_up(db, member, |position, order, slot| {
            let (index, previous_sort_key) = order.rank_and_previous_score(slot);
            Placing { position, index: index as u64, previous_sort_key, count: order.len() as u64 }
        })
    }

    /// The number of elements of `key`, which is `order` or `levels`, that come before `bound`.
    pub fn count_before(db: &Reader, key: &[u8], bound: &OrderBound) -> Result<u64> {
        db.zcount_before(key, bound.sort_key, &bound.name)
    }

    /// The number of elements of `key`, which is `order` or `levels`, with a better level.
    #[inline]
    pub fn count_better(self, db: &Reader, key: &[u8], position: Position) -> Result<u64> {
        // That spares comparing the names of all who are tied.
        if self.settings.tie_breakers.is_empty() {
            return db.zcount(key, ..position.sort_key);
        }
        Self::count_before(db, key, &position.level_start())
    }

    /// Whether any member has the level of `position`.
    pub fn has_level(self, db: &Reader, position: Position) -> Result<bool> {
        let order = &self.keys.order;
        Ok(Self::count_before(db, order, &position.level_end())?
            > self.count_better(db, order, position)?)
    }

    /// The rank of the member who has this position and index.
    #[inline]
    pub fn rank(self, db: &Reader, position: Position, index: u64) -> Result<u64> {
        Ok(1 + match self.settings.ties {
            Ties::First => index,
            Ties::Shared => self.count_better(db, &self.keys.order, position)?,
            Ties::Dense => self.count_better(db, &self.keys.levels, position)?,
        })
    }

    pub fn rank_of(self, db: &Reader, member: &[u8], position: Position) -> Result<u64> {
        let index = db.zrank(&self.keys.order, position.order_name(member))?;
        self.rank(db, position, index.ok_or_else(|| inconsistent_key(&self.keys.order))?)
    }

    /// Up to `count` members with their positions, from the index `offset` on.
    pub fn range(self, db: &Reader, offset: u64, count: u64) -> Result<Vec<(Bytes, Position)>> {
        let order = &self.keys.order;
        let (members, is_malformed) = db.read_sorted_set(order, |set| {
            let rank = |index: u64| index.min(set.len() as u64) as usize;
            let ranks = rank(offset)..rank(offset.saturating_add(count));
            let mut members = Vec::with_capacity(ranks.len());
            set.visit(ranks.clone(), false, |name, sort_key| {
                let parsed = Position::parse(name, sort_key);
                members.extend(parsed.map(|(position, member)| (member.into(), position)));
            });
            let is_malformed = members.len() < ranks.len();
            (members, is_malformed)
        })?;
        if is_malformed { Err(inconsistent_key(order)) } else { Ok(members) }
    }

    /// Moves a member from the position `old` to `new`, where `None` stands for not being ranked.
    pub fn move_member(
        self,
        db: &Writer,
        state: &mut RankingState,
        member: &[u8],
        old: Option<Position>,
        new: Option<Position>,
    ) -> Result<()> {
        let RankingKeys { order, turns, levels, breakers, .. } = self.keys;
        let is_dense = self.settings.ties == Ties::Dense;
        if old == new {
            return Ok(());
        }
        let [before, after] = [old, new].map(Option::unwrap_or_default);
        let keeps_sequence = old.is_some() == new.is_some() && before.sequence == after.sequence;
        let keeps_tie_breakers = before.tie_breakers == after.tie_breakers;
        let name = |position: Position| position.order_name(member);
        match (old, new) {
            (Some(old), Some(new)) if !(keeps_sequence && keeps_tie_breakers) => {
                db.zreplace(order, &name(old), &name(new), new.sort_key)?
            }
            (_, Some(new)) => _ = db.zadd(order, name(new), new.sort_key)?,
            (_, None) => _ = db.zrem(order, name(before))?,
        }
        // Add before removing, or moving the only member would delete `levels` and its deadline.
        if let Some(new) = new {
            if !keeps_sequence {
                db.zadd(turns, member, new.sequence as f64)?;
            }
            state.total.add(self.score(new.sort_key));
            if is_dense {
                db.zadd(levels, new.level_name(self.settings), new.sort_key)?;
            }
        }
        if let Some(old) = old {
            state.total.add(-self.score(old.sort_key));
            if is_dense && !self.has_level(db, old)? {
                db.zrem(levels, old.level_name(self.settings))?;
            }
        }
        match keeps_tie_breakers {
            true => Ok(()),
            false if after.tie_breakers.is_empty() => db.hdel(breakers, member).map(drop),
            false => db.hset(breakers, member, Vec::from_iter(after.tie_breakers.name())).map(drop),
        }
    }

    pub fn set_metadata(self, db: &Writer, member: &[u8], metadata: Option<&Bytes>) -> Result<()> {
        match metadata {
            Some(metadata) => db.hset(&self.keys.metadata, member, metadata).map(drop),
            None if db.exists(&self.keys.metadata)? => {
                db.hdel(&self.keys.metadata, member).map(drop)
            }
            None => Ok(()),
        }
    }

    /// Records that a member's sort key goes from `old` to `new`, and returns whether `new` is the
    /// best that they have had.
    pub fn update_peak(self, db: &Writer, member: &[u8], old: f64, new: f64) -> Result<bool> {
        let peak = db.zscore(&self.keys.peaks, member)?;
        match peak {
            None if new > old => {
                db.zadd(&self.keys.peaks, member, old)?;
            }
            Some(peak) if new <= peak => {
                db.zrem(&self.keys.peaks, member)?;
            }
            _ => {}
        }
        Ok(new < peak.unwrap_or(old))
    }

    /// The members who rank beyond the board's cap.
    #[inline]
    pub fn beyond_cap(self, db: &Reader) -> Result<Vec<Bytes>> {
        let Some(cap) = self.settings.cap else { return Ok(Vec::new()) };
        Ok(self.range(db, cap, u64::MAX)?.into_iter().map(|(member, _)| member).collect())
    }

    /// Takes the members beyond the cap off the ranking, and returns them.
    #[inline]
    pub fn enforce_cap(self, db: &Writer, state: &mut RankingState) -> Result<Vec<Bytes>> {
        let members = self.beyond_cap(db)?;
        for member in &members {
            self.remove_member(db, state, member)?;
        }
        Ok(members)
    }

    /// Removes a member from every key of the ranking, and returns whether they were ranked.
    pub fn remove_member(
        self,
        db: &Writer,
        state: &mut RankingState,
        member: &[u8],
    ) -> Result<bool> {
        let RankingKeys { turns, peaks, metadata, buckets, oldest, .. } = self.keys;
        let old = self.find(db, member)?;
        self.move_member(db, state, member, old, None)?;
        for key in [turns, peaks, oldest] {
            db.zrem(key, member)?;
        }
        for key in [metadata, buckets] {
            db.hdel(key, member)?;
        }
        Ok(old.is_some())
    }
}

/// A ranking's score in its board's list of rankings: its deadline in Unix milliseconds, or infinity.
pub(super) fn listed_score(deadline: Option<i64>) -> f64 {
    deadline.map_or(f64::INFINITY, |time| time as f64)
}

/// Gives a ranking's keys this deadline, or none, and records that in the board's `ranking_list`.
pub(super) fn set_deadline(
    db: &Writer,
    ranking_list: &[u8],
    keys: &RankingKeys,
    deadline: Option<i64>,
) -> Result<()> {
    db.zadd(ranking_list, &keys.label, listed_score(deadline))?;
    let expiry = deadline.map_or(Expiry::NEVER, Expiry::at_millis);
    keys.all().into_iter().try_for_each(|key| db.expire(key, expiry).map(drop))
}
