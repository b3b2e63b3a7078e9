//! Rebuilding the rankings that fail their [audit](super::audit), from the scores that remain, or
//! from the board's history.

use std::collections::BTreeMap;

use super::bucket::{Bucket, MemberEntry};
use super::history_upkeep;
use super::key_names::{RankingKeys, WindowKeys, hidden_members_key};
use super::layout::BoardLayout;
use super::parked::read_chunk;
use super::position::{Position, SEQUENCE_LIMIT};
use super::stored_board::{StoredBoard, unless_malformed};
use super::stored_ranking::{RankingState, StoredRanking, set_deadline};
use super::window_clock::WindowClock;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, unix_millis};

/// Repairs every board in `db` whose settings can be read. `now` is the real time.
pub(crate) fn repair_boards(db: &Writer, now: i64) -> Result<()> {
    db.including_expired(|db| {
        let mut boards = StoredBoard::all(db)?.into_iter().filter_map(|(_, board)| board);
        boards.try_for_each(|board| board.repair(db, now).map(drop))
    })
}

/// The value that was read, or an empty one if the key is malformed or of another type.
fn or_empty<T: Default>(read: Result<T>) -> Result<T> {
    Ok(unless_malformed(read)?.unwrap_or_default())
}

impl StoredBoard {
    /// Rebuilds the broken rankings, and returns their number. No key may have expired in `db`.
    pub fn repair(&self, db: &Writer, now: i64) -> Result<u64> {
        if unless_malformed(db.zcard(self.ranking_list()))?.is_err() {
            db.del(self.ranking_list())?;
        }
        let has_lost_hidden_members = self.find_hidden_members_fault(db)?.is_some();
        if has_lost_hidden_members {
            self.restore_hidden_members(db)?;
        }
        let has_lost_endings =
            db.del_many(self.mistyped_ending_keys(db)?.into_iter().map(|it| it.0))? > 0;
        let has_lost_board_key = has_lost_hidden_members || has_lost_endings;
        let mut broken = Vec::new();
        for label in self.labels(db)? {
            broken.extend(self.find_fault(db, &label)?.map(|_| label));
        }
        let Some(layout) = self.layout_with_history() else {
            broken.iter().try_for_each(|label| self.rebuild(db, label))?;
            return Ok(broken.len() as u64 + u64::from(has_lost_board_key));
        };
        if has_lost_endings {
            history_upkeep::restore_endings(db, &layout)?;
        }
        if broken.is_empty()
            && !has_lost_board_key
            && history_upkeep::find_fault(db, &layout, now)?.is_none()
        {
            return Ok(0);
        }
        history_upkeep::repair(db, &layout)?;
        db.zcard(self.ranking_list())
    }

    /// Replaces the set of hidden members by those for whom any ranking keeps a hidden entry.
    fn restore_hidden_members(&self, db: &Writer) -> Result<()> {
        let key = hidden_members_key(&self.prefix);
        db.del(&key)?;
        for label in self.labels(db)? {
            for member in or_empty(db.hkeys(RankingKeys::new(&self.prefix, &label).hidden))? {
                db.sadd(&key, member)?;
            }
        }
        Ok(())
    }

    /// Rebuilds a ranking that had expired by `now`, if `member` cannot be looked up in it. Release 0.1.0
    /// may have deleted only some of its keys.
    pub fn mend_if_partly_expired(
        &self,
        db: &Writer,
        label: &[u8],
        member: &[u8],
        now: i64,
    ) -> Result<()> {
        if db.zscore(self.ranking_list(), label)?.is_some_and(|expiry| expiry < now as f64) {
            let keys = &RankingKeys::new(&self.prefix, label);
            if unless_malformed(StoredRanking { keys, settings: &self.settings }.find(db, member))?
                .is_err()
            {
                self.rebuild(db, label)?;
            }
        }
        Ok(())
    }

    /// Rebuilds the ranking that has this label. No key may have expired in `db`.
    pub fn rebuild(&self, db: &Writer, label: &[u8]) -> Result<()> {
        let keys = &RankingKeys::new(&self.prefix, label);
        let ranking = StoredRanking { keys, settings: &self.settings };
        let deadline = self.deadline_of(db, keys)?;
        let mut members = ranked_submissions(db, ranking)?;
        let peaks = or_empty(db.zrange(&keys.peaks, 0, -1))?;
        let mut last_sequence = or_empty(ranking.state(db))?.sequence;
        let is_window = self.is_window(label);
        if is_window {
            use_stored_buckets(db, ranking, &mut members)?;
            last_sequence =
                last_sequence.max(repair_parked(db, &WindowKeys::new(&self.prefix, label))?);
        }
        last_sequence =
            members.values().flatten().map(|it| it.position.sequence).fold(last_sequence, u64::max);

        let mut hidden = or_empty(db.hgetall(&keys.hidden))?;
        hidden.retain(|(_, text)| MemberEntry::parse(text).is_some());

        db.del_many(keys.all())?;
        hidden
            .into_iter()
            .try_for_each(|(member, text)| db.hset(&keys.hidden, member, text).map(drop))?;
        let mut state = RankingState { sequence: last_sequence + 1, ..RankingState::default() };
        for (member, submissions) in &members {
            if is_window {
                ranking.set_buckets(db, &mut state, member, submissions)?;
            } else if let Some(combined) = Bucket::combined(submissions, &self.settings) {
                ranking.set_total(db, &mut state, member, &combined)?;
            }
        }
        for (member, peak) in peaks {
            if ranking.find(db, &member)?.is_some_and(|position| peak < position.sort_key) {
                db.zadd(&keys.peaks, member, peak)?;
            }
        }
        ranking.enforce_cap(db, &mut state)?;
        ranking.save_state(db, &state)?;

        set_deadline(db, &self.ranking_list(), keys, deadline)
    }

    /// When a ranking expires: as the board's list says or, if it is not listed, as the settings do. Only
    /// on a system that lacks the board's time zone do its keys decide, which anybody may have given a deadline.
    fn deadline_of(&self, db: &Reader, keys: &RankingKeys) -> Result<Option<i64>> {
        if let Some(listed) = db.zscore(self.ranking_list(), &keys.label)? {
            return Ok(listed.is_finite().then_some(listed as i64));
        }
        if let Ok(layout) = BoardLayout::new(&self.name, &self.settings)
            && let Ok(Some(ranking)) = unless_malformed(layout.stored_instance(db, &keys.label, 0))?
        {
            return Ok(ranking.expiry.map(unix_millis));
        }
        let mut latest = None;
        for key in keys.all() {
            latest = latest.max(db.deadline(key, false)?.flatten());
        }
        Ok(latest)
    }
}

/// Each member's entries in the `order` key, oldest first, as if they were submissions. A member
/// has several if they submitted while they were missing from the `turns` key.
fn ranked_submissions(db: &Reader, ranking: StoredRanking) -> Result<BTreeMap<Bytes, Vec<Bucket>>> {
    let mut members = BTreeMap::<Bytes, Vec<Bucket>>::new();
    for (order_name, sort_key) in or_empty(db.zrange(&ranking.keys.order, 0, -1))? {
        let is_possible = |(position, _): &(Position, _)| {
            sort_key.is_finite()
                && position.tie_breakers.sort_keys().count() <= ranking.settings.tie_breakers.len()
        };
        let Some((position, member)) =
            Position::parse_strictly(&order_name, sort_key).filter(is_possible)
        else {
            continue;
        };
        let metadata = or_empty(db.hget(&ranking.keys.metadata, member))?;
        let entry = Bucket { position, metadata, ..Bucket::default() };
        members.entry(member.into()).or_default().push(entry);
    }
    members.values_mut().for_each(|entries| entries.sort_by_key(|entry| entry.position.sequence));
    Ok(members)
}

/// Replaces each member's entries with their stored buckets, which are what counts in a window. A
/// member who has lost their buckets keeps their score in their oldest bucket, if its number is
/// known.
fn use_stored_buckets(
    db: &Reader,
    ranking: StoredRanking,
    members: &mut BTreeMap<Bytes, Vec<Bucket>>,
) -> Result<()> {
    for (member, entries) in members.iter_mut() {
        match or_empty(db.zscore(&ranking.keys.oldest, member))? {
            Some(oldest) => entries.iter_mut().for_each(|entry| entry.number = oldest as i64),
            None => entries.clear(),
        }
    }
    for (member, text) in or_empty(db.hgetall(&ranking.keys.buckets))? {
        if let Some(buckets) = Bucket::read_all(&text) {
            members.insert(member, buckets);
        }
    }
    Ok(())
}

/// Keeps the parked chunks that are listed and can be parsed, and makes the window's next roll read
/// all members. Returns the last sequence number that a chunk has taken.
fn repair_parked(db: &Writer, keys: &WindowKeys) -> Result<u64> {
    let mut intact = Vec::new();
    for list in [&keys.outside, &keys.capped] {
        for (name, number) in or_empty(db.zrange(list, 0, -1))? {
            let chunk = or_empty(db.hget(&keys.parked, &name))?;
            if let Some(chunk) = chunk.filter(|chunk| read_chunk(chunk).is_some()) {
                intact.push((list, name, number, chunk));
            }
        }
    }
    db.del_many(keys.all())?;
    let mut last_sequence = 0;
    for (list, name, number, chunk) in intact {
        last_sequence = last_sequence
            .max(name.parse().ok().filter(|&sequence| sequence < SEQUENCE_LIMIT).unwrap_or(0));
        if db.hset(&keys.parked, &name, chunk)? {
            db.zadd(list, name, number)?;
        }
    }
    WindowClock::unknown().save(db, keys)?;
    Ok(last_sequence)
}
