//! Changing one ranking in a file: counting a submission, and reading or replacing all that it holds
//! of a member. `remote/entry.lua` does the same on Redis.
//!
//! A window must have been rolled. A hidden member's entry is kept as text in the `hidden` key, and
//! in no other.

use super::bucket::{Bucket, MemberEntry};
use super::key_names::malformed_key;
use super::layout::{BoardLayout, PeriodInstance};
use super::parked::NewChunks;
use super::position::Position;
use super::results::Outcome;
use super::score::{check_sum, check_sums};
use super::settings::Keep;
use super::stored_ranking::{RankingState, StoredRanking, listed_score, set_deadline};
use super::window::RollingWindow;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, ExpireIf, ZRange, unix_millis};

/// The most buckets that a hidden member keeps in a window, as those are not rolled.
const MAX_HIDDEN_BUCKETS: usize = 4000;

/// One ranking of a board, at the time `now`.
#[derive(Clone, Copy)]
pub(super) struct OpenRanking<'a> {
    pub layout: &'a BoardLayout,
    pub instance: &'a PeriodInstance<'a>,
    /// In milliseconds since 1970. The database may have another time, so as to show expired keys.
    pub now: i64,
}

impl<'a> OpenRanking<'a> {
    fn stored(self) -> StoredRanking<'a> {
        StoredRanking { keys: &self.instance.keys, settings: &self.layout.settings }
    }

    fn window(self) -> Option<RollingWindow<'a>> {
        RollingWindow::of(self.instance, &self.layout.settings)
    }

    /// Adds a submission, or only reports the member's rank if there is none. With `checks_sum`, a sum
    /// beyond the limit is an error.
    #[inline]
    pub fn count(
        self,
        db: &Writer,
        member: &[u8],
        submission: Option<Bucket>,
        is_hidden: bool,
        checks_sum: bool,
    ) -> Result<Option<Outcome>> {
        let ranking = self.stored();
        let settings = ranking.settings;
        let found = ranking.locate(db, member)?;
        let old = found.map(|(old, _)| old);
        let old_rank = found.map(|(old, index)| ranking.rank(db, old, index)).transpose()?;
        let Some(shown) = old.or(submission.as_ref().map(|it| it.position)) else {
            return Ok(None);
        };
        let mut outcome = Outcome::unranked(self.instance.period, ranking.score(shown.sort_key));
        outcome.old_rank = old_rank;
        outcome.rank = old_rank;
        outcome.old_score = old.map(|_| outcome.score);
        let Some(mut submission) = submission else { return Ok(Some(outcome)) };
        let checks_sum = checks_sum && settings.keep == Keep::Sum;
        let window = self.window();
        let is_beaten = old.is_some_and(|old| old.level() < submission.position.level());
        if let Some(old) = old.filter(|_| checks_sum) {
            check_sums(old.tie_breakers.sort_keys(), submission.position.tie_breakers.sort_keys())?;
        }
        // A window records even a score that does not count now, as it may once better ones have left.
        if settings.keep == Keep::Best && is_beaten && window.is_none() {
            return Ok(Some(outcome));
        }

        let mut state = self.begin(db)?;
        if !settings.has_history {
            submission.position.sequence = state.sequence;
        }
        state.sequence = state.sequence.max(submission.position.sequence);
        let new = match window {
            _ if is_hidden => {
                let total = self.count_hidden(db, member, submission, checks_sum)?;
                outcome.score = total.map_or(outcome.score, |sort_key| ranking.score(sort_key));
                None
            }
            Some(window) if !window.counts(&submission) => {
                window.park(db, &mut state, member, [submission])?;
                None
            }
            Some(window) => Some(window.record(db, member, submission, checks_sum)?),
            None => match self.count_in_period(db, member, old, submission, checks_sum)? {
                None => return Ok(Some(outcome)),
                new => new,
            },
        };
        if let Some(new) = new.filter(|&new| Some(new) != old) {
            ranking.move_member(db, &mut state, member, old, Some(new))?;
            outcome.score = ranking.score(new.sort_key);
            outcome.is_new_best = match old {
                Some(old) if window.is_none() && old.sort_key != new.sort_key => {
                    ranking.update_peak(db, member, old.sort_key, new.sort_key)?
                }
                Some(old) if settings.keep == Keep::Best => new.level() < old.level(),
                _ => old.is_none_or(|old| new.sort_key < old.sort_key),
            };
            let has_fallen = self.enforce_cap(db, &mut state)?.iter().any(|it| it == member);
            outcome.is_new_best &= !has_fallen;
            outcome.rank = if has_fallen { None } else { Some(ranking.rank_of(db, member, new)?) };
        }
        self.finish(db, &state)?;
        Ok(Some(outcome))
    }

    /// Adds a submission to a ranking that is no window, and returns the member's new position. `None`
    /// if it does not count.
    #[inline]
    fn count_in_period(
        self,
        db: &Writer,
        member: &[u8],
        old: Option<Position>,
        submission: Bucket,
        checks_sum: bool,
    ) -> Result<Option<Position>> {
        let ranking = self.stored();
        let (total, decides) = match old {
            None => (submission, true),
            Some(old) => {
                if checks_sum {
                    check_sum(old.sort_key, submission.position.sort_key)?;
                }
                let mut total = ranking.total_without_metadata(db, member, old)?;
                let decides = total.merge(submission, ranking.settings);
                (total, decides)
            }
        };
        if decides {
            ranking.set_metadata(db, member, total.metadata.as_ref())?;
        } else if ranking.settings.keep != Keep::Sum {
            return Ok(None);
        }
        ranking.save_details(db, member, &total)?;
        Ok(Some(total.position))
    }

    /// Adds a submission to a hidden member's entry, and returns the sort key that they would have.
    #[cold]
    fn count_hidden(
        self,
        db: &Writer,
        member: &[u8],
        submission: Bucket,
        checks_sum: bool,
    ) -> Result<Option<f64>> {
        let settings = &self.layout.settings;
        let window = self.window();
        let total = |entry: &MemberEntry| {
            let mut buckets = entry.buckets.clone();
            buckets.retain(|bucket| window.is_none_or(|window| window.counts(bucket)));
            Bucket::combined(&buckets, settings).map(|total| total.position.sort_key)
        };
        let mut entry = self.hidden_entry(db, member)?;
        let old = total(&entry);
        if let Some(old) = old.filter(|_| checks_sum) {
            check_sum(old, submission.position.sort_key)?;
        }
        entry.peak =
            entry.peak.into_iter().chain(old.filter(|_| window.is_none())).reduce(f64::min);
        Bucket::add_to(&mut entry.buckets, submission, 0, settings);
        if entry.buckets.len() > MAX_HIDDEN_BUCKETS {
            let oldest = entry.buckets.iter().map(|bucket| bucket.number).min();
            entry.buckets.retain(|bucket| Some(bucket.number) != oldest);
        }
        db.hset(&self.instance.keys.hidden, member, entry.to_text())?;
        Ok(total(&entry))
    }

    pub fn hidden_entry(self, db: &Reader, member: &[u8]) -> Result<MemberEntry> {
        let key = &self.instance.keys.hidden;
        MemberEntry::parse(&db.hget(key, member)?.unwrap_or_default())
            .ok_or_else(|| malformed_key(key))
    }

    /// What the ranking shows of a member.
    pub fn ranked_entry(self, db: &Reader, member: &[u8]) -> Result<MemberEntry> {
        let ranking = self.stored();
        if self.window().is_some() {
            return Ok(MemberEntry { buckets: ranking.buckets(db, member)?, peak: None });
        }
        let Some(position) = ranking.find(db, member)? else { return Ok(MemberEntry::default()) };
        let metadata = db.hget(&ranking.keys.metadata, member)?;
        let total = Bucket { metadata, ..ranking.total_without_metadata(db, member, position)? };
        Ok(MemberEntry { buckets: vec![total], peak: db.zscore(&ranking.keys.peaks, member)? })
    }

    /// All that the ranking holds of a member: shown, hidden or parked.
    pub fn entry(self, db: &Reader, member: &[u8]) -> Result<MemberEntry> {
        let mut entry = self.ranked_entry(db, member)?;
        entry.join(self.hidden_entry(db, member)?);
        if let Some(window) = self.window() {
            let buckets = window.keys.outside().buckets_of(db, member)?;
            entry.join(MemberEntry { buckets, peak: None });
        }
        Ok(entry)
    }

    /// Replaces all that the ranking holds of a member.
    pub fn replace(
        self,
        db: &Writer,
        member: &[u8],
        entry: MemberEntry,
        is_hidden: bool,
    ) -> Result<()> {
        if !db.exists(&self.instance.keys.state)? && entry.buckets.is_empty() {
            return Ok(());
        }
        for parked in self.window().iter().flat_map(|window| window.keys.all_parked()) {
            parked.remove_member(db, member, &Default::default())?;
        }
        self.put(db, member, entry, is_hidden)
    }

    /// Like [`Self::replace`], for a member who has no parked buckets.
    pub fn put(
        self,
        db: &Writer,
        member: &[u8],
        mut entry: MemberEntry,
        is_hidden: bool,
    ) -> Result<()> {
        let ranking = self.stored();
        let keys = ranking.keys;
        let mut state = self.begin(db)?;
        for bucket in &mut entry.buckets {
            if bucket.position.sequence == 0 {
                bucket.position.sequence = state.sequence;
            }
            // The entry may come from a history that the board is giving up.
            if !ranking.settings.has_history {
                bucket.precedence = None;
                bucket.exact = None;
                bucket.exact_tie_breakers.clear();
            }
        }
        Bucket::sort(&mut entry.buckets);
        state.sequence =
            state.sequence.max(entry.buckets.last().map_or(0, |it| it.position.sequence));
        db.hdel(&keys.hidden, member)?;
        let window = self.window();
        if let Some(window) = window {
            window.keep_clock(db)?;
            window.drop_needless(db, &mut entry.buckets)?;
        }
        match window {
            _ if is_hidden || entry.buckets.is_empty() => {
                ranking.remove_member(db, &mut state, member)?;
                if !entry.buckets.is_empty() {
                    db.hset(&keys.hidden, member, entry.to_text())?;
                }
            }
            Some(window) => {
                let outside = Vec::from_iter(entry.buckets.extract_if(.., |it| !window.counts(it)));
                ranking.set_buckets(db, &mut state, member, &entry.buckets)?;
                window.park(db, &mut state, member, outside)?;
            }
            None => {
                let total = Bucket::combined(&entry.buckets, ranking.settings).expect("not empty");
                ranking.set_total(db, &mut state, member, &total)?;
                ranking.save_details(db, member, &Bucket { number: 0, ..total.clone() })?;
                match entry.peak.filter(|&peak| peak < total.position.sort_key) {
                    Some(peak) => db.zadd(&keys.peaks, member, peak)?,
                    None => db.zrem(&keys.peaks, member)?,
                };
            }
        }
        self.enforce_cap(db, &mut state)?;
        self.finish(db, &state)
    }

    /// Lists the ranking if it is new, and returns its state with the next sequence number.
    #[inline]
    pub fn begin(self, db: &Writer) -> Result<RankingState> {
        let mut state = self.stored().state(db)?;
        if state.sequence == 0 {
            self.add_to_ranking_list(db)?;
        }
        state.sequence += 1;
        Ok(state)
    }

    /// Saves the state, and gives any new keys the ranking's deadline.
    #[inline]
    pub fn finish(self, db: &Writer, state: &RankingState) -> Result<()> {
        self.stored().save_state(db, state)?;
        let keys = self.instance.keys.all();
        self.instance
            .expiry
            .map_or(Ok(()), |expiry| db.expire_all(&keys, expiry.into(), ExpireIf::NoDeadline))
    }

    /// Gives a ranking that exists its expiry, in place of the one that it had.
    pub fn apply_expiry(self, db: &Writer) -> Result<()> {
        let keys = &*self.instance.keys;
        if !db.exists(&keys.state)? {
            return Ok(());
        }
        set_deadline(db, &self.layout.ranking_list, keys, self.instance.expiry.map(unix_millis))
    }

    /// Adds a new ranking to the board's list, and removes the rankings that the expiry sweep has
    /// deleted. An expired ranking whose keys are still stored stays listed.
    fn add_to_ranking_list(self, db: &Writer) -> Result<()> {
        let Self { layout, instance, now } = self;
        let expiry = listed_score(instance.expiry.map(unix_millis));
        // The sweep deletes the oldest first.
        let expired = ZRange::by_score(..now as f64).limit(0, 64);
        let expired = db.zrange_with(&layout.ranking_list, &expired)?;
        db.including_expired(|db| {
            for (label, _) in expired {
                if db.exists_many(layout.keys(&label).all())? == 0 {
                    db.zrem(&layout.ranking_list, label)?;
                }
            }
            Ok(())
        })?;
        db.zadd(&layout.ranking_list, &instance.keys.label, expiry).map(drop)
    }

    /// Removes the members beyond the cap, and returns them. A window parks their earlier buckets.
    #[inline]
    pub fn enforce_cap(self, db: &Writer, state: &mut RankingState) -> Result<Vec<Bytes>> {
        match self.window() {
            Some(window) => window.enforce_cap(db, state),
            None => self.stored().enforce_cap(db, state),
        }
    }
}

impl RollingWindow<'_> {
    /// Parks those of a member's `buckets`, which are outside the window, that it may yet count.
    fn park(
        self,
        db: &Writer,
        state: &mut RankingState,
        member: &[u8],
        buckets: impl Into<Vec<Bucket>>,
    ) -> Result<()> {
        let mut buckets = buckets.into();
        self.keep_clock(db)?;
        self.drop_needless(db, &mut buckets)?;
        let mut chunks = NewChunks::default();
        buckets.iter().for_each(|bucket| chunks.add(bucket.number, member, bucket));
        self.keys.outside().store(db, state, chunks)
    }
}
