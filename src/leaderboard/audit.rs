//! Verifying that the keys of a board agree with each other.

use super::bucket::{Bucket, MemberEntry};
use super::history_upkeep;
use super::key_names::{self, ALL_RANKING_LISTS, REPAIR_ADVICE, RankingKeys, WindowKeys};
use super::layout::BoardLayout;
use super::position::Position;
use super::score::RunningTotal;
use super::settings::{Keep, Ties};
use super::stored_board::{StoredBoard, unless_malformed};
use super::stored_ranking::{StoredRanking, listed_score};
use super::tie_breakers::TieBreakers;
use super::window_clock::WindowClock;
use crate::db::Reader;
use crate::error::{Error, Result};
use crate::types::{Bytes, ZRange};

/// The first fault of each ranking, and of each board as a whole: the board's settings key, and a
/// description.
/// No key may have expired in `db`; `now` is the real time, in milliseconds since the epoch.
pub(crate) fn audit_boards(db: &Reader, now: i64) -> Result<Vec<(Bytes, String)>> {
    let mut faults = Vec::new();
    for (name, board) in StoredBoard::all(db)? {
        let key = key_names::settings_key(&name);
        let Some(board) = board else {
            faults.push((key, format!("the settings of the leaderboard {name:?} are malformed")));
            continue;
        };
        let earlier_faults = faults.len();
        for label in board.labels(db)? {
            if let Some(fault) = board.find_fault(db, &label)?
                && !board.is_expired_remnant(db, &label, now)?
            {
                let place = format!("the leaderboard {name:?} is broken in its ranking {label:?}");
                faults.push((key.clone(), format!("{place}: {fault}; {REPAIR_ADVICE}")));
            }
        }
        let mistyped = board.mistyped_ending_keys(db)?.pop().map(|(_, fault)| fault);
        let mut board_fault = board.find_hidden_members_fault(db)?.or(mistyped);
        if board_fault.is_none()
            && faults.len() == earlier_faults
            && let Some(layout) = board.layout_with_history()
        {
            board_fault = history_upkeep::find_fault(db, &layout, now)?;
        }
        if let Some(fault) = board_fault {
            faults.push((
                key,
                format!("the leaderboard {name:?} is broken: {fault}; {REPAIR_ADVICE}"),
            ));
        }
    }
    for ranking_list in db.keys(ALL_RANKING_LISTS)? {
        let Some(key) =
            key_names::board_prefix(&ranking_list).map(key_names::settings_key_with_prefix)
        else {
            continue;
        };
        if !db.exists(&key)? {
            let advice = "open it with the settings that it had";
            faults.push((key, format!("a leaderboard has rankings but no settings; {advice}")));
        }
    }
    Ok(faults)
}

/// Fails with the description of a fault unless the rule `holds`.
fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(fault())) }
}

/// Whether two sums of the same terms differ by no more than rounding can explain. `magnitude` is
/// the sum of the terms' absolute values.
fn sums_agree(a: f64, b: f64, magnitude: f64) -> bool {
    (a - b).abs() <= 1e-6 + 1e-12 * magnitude
}

impl StoredBoard {
    /// The first fault in the ranking that has this label, or `None` if it is sound.
    pub fn find_fault(&self, db: &Reader, label: &[u8]) -> Result<Option<Error>> {
        let ranking = StoredRanking {
            keys: &RankingKeys::new(&self.prefix, label),
            settings: &self.settings,
        };
        let audit = || {
            audit_order(db, ranking)?;
            audit_details(db, ranking)?;
            audit_deadlines(db, ranking.keys, &self.ranking_list())?;
            if self.is_window(label) {
                audit_buckets(db, ranking)?;
                audit_parked(db, &WindowKeys::new(&self.prefix, label))?;
            }
            Ok(())
        };
        Ok(unless_malformed(audit())?.err())
    }

    /// The fault if the key of the board's hidden members holds anything but a set.
    pub fn find_hidden_members_fault(&self, db: &Reader) -> Result<Option<Error>> {
        Ok(unless_malformed(db.scard(key_names::hidden_members_key(&self.prefix)))?.err())
    }

    /// Those of the keys for the board's resets and settled rankings that hold anything but a sorted
    /// set, each with its fault.
    pub fn mistyped_ending_keys(&self, db: &Reader) -> Result<Vec<(Bytes, Error)>> {
        let mut mistyped = Vec::new();
        for key in [key_names::resets_key(&self.prefix), key_names::settled_key(&self.prefix)] {
            mistyped.extend(unless_malformed(db.zcard(&key))?.err().map(|fault| (key, fault)));
        }
        Ok(mistyped)
    }

    /// Whether the ranking had expired by `now`, and is partly deleted or no longer listed. Release
    /// 0.1.0 deleted expired keys one by one, so its sound files have such remnants.
    fn is_expired_remnant(&self, db: &Reader, label: &[u8], now: i64) -> Result<bool> {
        let keys = RankingKeys::new(&self.prefix, label);
        for key in keys.all() {
            if let Some(deadline) = db.deadline(key, false)?
                && deadline.is_none_or(|deadline| deadline >= now)
            {
                return Ok(false);
            }
        }
        let mut required = vec![&keys.state, &keys.order, &keys.turns];
        if self.settings.ties == Ties::Dense {
            required.push(&keys.levels);
        }
        let is_unlisted =
            matches!(unless_malformed(db.zscore(self.ranking_list(), label))?, Ok(None));
        let is_partly_deleted = db.exists_many(&required)? < required.len() as u64;
        Ok(!self.is_window(label) && (is_unlisted || is_partly_deleted))
    }
}

/// Checks the `order` key against the sequence numbers, the dense ranks, the total and the cap.
fn audit_order(db: &Reader, ranking: StoredRanking) -> Result<()> {
    let RankingKeys { order, turns, levels, breakers, .. } = ranking.keys;
    let mut with_tie_breakers = 0;
    let state = ranking.state(db)?;
    let is_dense = ranking.settings.ties == Ties::Dense;
    let mut total = RunningTotal::default();
    let mut magnitude = 0.0;
    for pair in db.zscan_iter(order, "*") {
        let (order_name, sort_key) = pair?;
        let (position, member) = Position::parse_strictly(&order_name, sort_key)
            .ok_or_else(|| key_names::malformed_key(order))?;
        let Position { tie_breakers, sequence, .. } = position;
        let member = Bytes::from(member);
        require(sort_key.is_finite(), || format!("the score of {member:?} is infinite"))?;
        require(db.zscore(turns, &member)? == Some(sequence as f64), || {
            format!("{member:?} is ranked twice, or cannot be looked up")
        })?;
        require(sequence <= state.sequence, || "its state is missing or outdated".into())?;
        if !tie_breakers.is_empty() {
            let fits = tie_breakers.sort_keys().count() <= ranking.settings.tie_breakers.len();
            let name = db.hget(breakers, &member)?.unwrap_or_default();
            require(fits && tie_breakers.name().eq(name.iter().copied()), || {
                format!("the tie-breakers of {member:?} cannot be looked up")
            })?;
            with_tie_breakers += 1;
        }
        let level = || db.zscore(levels, position.level_name(ranking.settings));
        require(!is_dense || level()? == Some(sort_key), || {
            format!("the score of {member:?} has no dense rank")
        })?;
        total.add(ranking.score(sort_key));
        magnitude += sort_key.abs();
    }
    let count = ranking.count(db)?;
    require(db.zcard(turns)? == count, || "some of its members have no score".into())?;
    require(db.hlen(breakers)? == with_tie_breakers, || "it has tie-breakers of nobody".into())?;
    for pair in db.zscan_iter(levels, "*") {
        let (name, sort_key) = pair?;
        let before_bits = &name[..name.len().saturating_sub(16)];
        let tie_breakers = TieBreakers::split_name(before_bits).unwrap_or_default().0;
        let level = Position { sort_key, tie_breakers, sequence: 0 };
        let is_in_use = is_dense
            && *name == *level.level_name(ranking.settings)
            && ranking.has_level(db, level)?;
        require(is_in_use, || "it has a dense rank that nobody holds".into())?;
    }
    require(sums_agree(state.total.rounded, total.rounded, magnitude), || {
        format!("its total is {}, and its scores come to {}", state.total.rounded, total.rounded)
    })?;
    require(ranking.settings.cap.is_none_or(|cap| count <= cap), || "it is over its cap".into())
}

/// Checks that best scores and metadata belong to ranked members, and that hidden ones can be read.
fn audit_details(db: &Reader, ranking: StoredRanking) -> Result<()> {
    for pair in db.zscan_iter(&ranking.keys.peaks, "*") {
        let (member, peak) = pair?;
        require(
            ranking.find(db, &member)?.is_some_and(|position| peak < position.sort_key),
            || format!("the best score of {member:?} does not fit their score"),
        )?;
    }
    for pair in db.hscan_iter(&ranking.keys.metadata, "*") {
        let (member, _) = pair?;
        require(ranking.find(db, &member)?.is_some(), || {
            format!("{member:?} has metadata but no score")
        })?;
    }
    for pair in db.hscan_iter(&ranking.keys.hidden, "*") {
        MemberEntry::parse(&pair?.1)
            .ok_or_else(|| key_names::malformed_key(&ranking.keys.hidden))?;
    }
    Ok(())
}

/// Checks that the board lists the ranking, with the deadline that all of its keys have.
fn audit_deadlines(db: &Reader, keys: &RankingKeys, ranking_list: &[u8]) -> Result<()> {
    let listed = db.zscore(ranking_list, &keys.label)?;
    require(listed.is_some(), || "the board does not list it".into())?;
    for key in keys.all() {
        let Some(deadline) = db.deadline(key, false)? else { continue };
        // The list holds deadlines as doubles, which round those beyond 2^53.
        let as_listed = listed_score(deadline);
        require(listed == Some(as_listed), || "its keys do not expire together".into())?;
    }
    Ok(())
}

/// Checks that each member of a window has the score that their buckets combine to.
fn audit_buckets(db: &Reader, ranking: StoredRanking) -> Result<()> {
    let RankingKeys { turns, buckets, oldest, .. } = ranking.keys;
    let count = ranking.count(db)?;
    require(db.hlen(buckets)? == count && db.zcard(oldest)? == count, || {
        "its buckets are not those of its members".into()
    })?;
    for pair in db.zscan_iter(turns, "*") {
        let (member, _) = pair?;
        let buckets = ranking.buckets(db, &member)?;
        let first = buckets.iter().map(|bucket| bucket.number as f64).reduce(f64::min);
        let magnitude = buckets.iter().map(|bucket| bucket.position.sort_key.abs()).sum();
        let agrees = |(all, position): (Bucket, Position)| match ranking.settings.keep {
            Keep::Sum => sums_agree(all.position.sort_key, position.sort_key, magnitude),
            _ => all.position.level() == position.level(),
        };
        let combined = Bucket::combined(&buckets, ranking.settings);
        let is_right = combined.zip(ranking.find(db, &member)?).is_some_and(agrees);
        require(is_right && db.zscore(oldest, &member)? == first, || {
            format!("the buckets of {member:?} do not come to their score")
        })?;
    }
    Ok(())
}

/// Checks that a window's parked chunks are all listed, and can be parsed.
fn audit_parked(db: &Reader, keys: &WindowKeys) -> Result<()> {
    let has_clock = WindowClock::load(db, keys)?.is_some();
    let mut listed = 0;
    for parked in keys.all_parked() {
        for name in parked.names(db, ..)? {
            parked.read(db, &name)?;
            listed += 1;
        }
    }
    require(db.hlen(&keys.parked)? == listed && (has_clock || listed == 0), || {
        "it has lost track of its parked buckets".into()
    })
}

/// Whether a ranking that expires shows the signs of having lost some of its keys, as release 0.1.0
/// let happen when the clock went back. It takes O(1) for each such ranking, and reads no member.
pub(super) fn has_partly_expired_ranking(db: &Reader, layout: &BoardLayout) -> Result<bool> {
    let is_partial = |keys: &RankingKeys| -> Result<bool> {
        let ranking = StoredRanking { keys, settings: &layout.settings };
        let state = ranking.state(db)?;
        let count = ranking.count(db)?;
        let lacks_levels = || Ok(ranking.settings.ties == Ties::Dense && !db.exists(&keys.levels)?);
        Ok::<_, Error>(match count {
            _ if db.zcard(&keys.turns)? != count => true,
            0 => state.total.rounded != 0.0,
            _ => state.sequence == 0 || lacks_levels()?,
        })
    };
    for (number, &period) in layout.settings.periods.iter().enumerate() {
        if period.is_calendar() && layout.settings.retention(period).is_some() {
            let keys = layout.instance(number, || db.time(), 0)?.keys;
            if db.exists(&keys.turns)? && db.zscore(&layout.ranking_list, &keys.label)?.is_none() {
                return Ok(true);
            }
        }
    }
    let expiring = ZRange::by_score(db.now()? as f64..f64::INFINITY);
    for (label, _) in db.zrange_with(&layout.ranking_list, &expiring)? {
        if is_partial(&layout.keys(&label))? {
            return Ok(true);
        }
    }
    Ok(false)
}
