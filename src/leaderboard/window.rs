//! Rolling windows. Beside the ranking, each member has what they submitted in each bucket. When
//! their oldest bucket leaves the window, their place is worked out again from the others.

use std::io::Write;

use super::layout::foreign;
use super::score::check_sum;
use super::settings::Keep;
use super::table::{Spot, State, Table};
use crate::db::{Db, Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, ZRange};

/// What a member's submissions in one bucket, or in several, come to.
#[derive(Clone)]
pub(super) struct Bucket {
    pub number: i64,
    pub spot: Spot,
    /// Whether one after the first changed the cost.
    pub has_moved: bool,
    pub metadata: Option<Bytes>,
}

impl Bucket {
    fn absorb(&mut self, later: Self, keep: Keep) {
        let Some(cost) = keep.combine(Some(self.spot.cost), later.spot.cost) else { return };
        if cost != self.spot.cost || later.has_moved {
            (self.spot, self.has_moved) = (Spot { cost, ..later.spot }, true);
        }
        self.metadata = later.metadata;
    }

    /// A line: number, cost, turn, 0 or 1, and the metadata after its length, or else `-`.
    fn write(&self, text: &mut Vec<u8>) {
        let Self { number, spot: Spot { cost, turn }, has_moved, metadata } = self;
        let len = metadata.as_ref().map_or("-".into(), |metadata| metadata.len().to_string());
        _ = write!(text, "{number} {cost} {turn} {} {len} ", u8::from(*has_moved));
        text.extend(metadata.as_deref().unwrap_or_default().iter().chain(b"\n"));
    }

    fn read(text: &mut &[u8]) -> Option<Self> {
        let mut words = text.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(words.next()?).ok();
        let (number, cost, turn) =
            (word()?.parse().ok()?, word()?.parse().ok()?, word()?.parse().ok()?);
        let (has_moved, len) = (word()? == "1", word()?.parse().ok());
        let (metadata, rest) = words.next()?.split_at_checked(len.unwrap_or(0))?;
        *text = rest.strip_prefix(b"\n")?;
        Some(Self {
            number,
            spot: Spot { cost, turn },
            has_moved,
            metadata: len.map(|_| metadata.into()),
        })
    }
}

impl Table<'_> {
    /// In the order of their submissions, which is not that of their numbers if the clock went back.
    fn buckets(self, db: &Reader, member: &[u8]) -> Result<Vec<Bucket>> {
        let stored = db.hget(&self.keys.buckets, member)?.unwrap_or_default();
        let (mut text, mut buckets) = (&*stored, Vec::new());
        while !text.is_empty() {
            buckets.push(Bucket::read(&mut text).ok_or_else(|| foreign(&self.keys.buckets))?);
        }
        Ok(buckets)
    }

    /// There must be at least one.
    fn save_buckets(self, db: &Writer, member: &[u8], buckets: &[Bucket]) -> Result<()> {
        let mut text = Vec::new();
        buckets.iter().for_each(|bucket| bucket.write(&mut text));
        db.hset(&self.keys.buckets, member, text)?;
        let oldest = buckets.iter().map(|bucket| bucket.number).fold(i64::MAX, i64::min);
        db.zadd(&self.keys.oldest, member, oldest as f64).map(drop)
    }

    /// Adds one submission.
    pub fn record(self, db: &Writer, member: &[u8], submission: Bucket) -> Result<()> {
        let mut buckets = self.buckets(db, member)?;
        // Whatever will be left of the sum as buckets go must be within the limit too.
        let mut sum = 0.0;
        for bucket in buckets.iter().rev().filter(|_| self.settings.keep == Keep::Sum) {
            sum += bucket.spot.cost;
            check_sum(sum, submission.spot.cost)?;
        }
        match buckets.last_mut().filter(|last| last.number == submission.number) {
            Some(last) => last.absorb(submission, self.settings.keep),
            None => buckets.push(submission),
        }
        self.save_buckets(db, member, &buckets)
    }

    /// Whether it still counts buckets before `first`.
    pub fn is_behind(self, db: &Reader, first: i64) -> Result<bool> {
        Ok(db.zcount(&self.keys.oldest, ..first as f64)? > 0)
    }

    /// Drops the buckets before `first`.
    pub fn roll(self, db: &Writer, first: i64) -> Result<()> {
        const STEP: u64 = 1000;
        while self.is_behind(db, first)? {
            let (mut state, due) =
                (self.state(db)?, ZRange::by_score(..first as f64).limit(0, STEP));
            for (member, _) in db.zrange_with(&self.keys.oldest, &due)? {
                self.replace(db, &mut state, &member, self.buckets(db, &member)?, first)?;
            }
            state.turn += 1;
            self.save(db, &state)?;
        }
        Ok(())
    }

    /// The ranking as [`Self::roll`] would leave it, for a reader who cannot do that.
    pub fn rolled_copy(self, db: &Reader, first: i64) -> Result<Db> {
        let (copy, mut state) = (Db::in_memory()?, State::default());
        copy.transaction(|tx| {
            for pair in db.zscan_iter(&self.keys.oldest, "*") {
                let (member, _) = pair?;
                self.replace(tx, &mut state, &member, self.buckets(db, &member)?, first)?;
            }
            self.save(tx, &state)
        })?;
        Ok(copy)
    }

    /// Gives a member the place that those of `buckets` from `first` on come to.
    fn replace(
        self,
        db: &Writer,
        state: &mut State,
        member: &[u8],
        mut buckets: Vec<Bucket>,
        first: i64,
    ) -> Result<()> {
        buckets.retain(|bucket| bucket.number >= first);
        let Some((oldest, later)) = buckets.split_first() else {
            return self.forget(db, state, member).map(drop);
        };
        let mut all = oldest.clone();
        later.iter().for_each(|bucket| all.absorb(bucket.clone(), self.settings.keep));
        self.shift(db, state, member, (self.find(db, member)?, Some(all.spot)))?;
        self.describe(db, member, all.metadata.as_ref())?;
        self.save_buckets(db, member, &buckets)
    }
}
