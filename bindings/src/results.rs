//! What a leaderboard answers. A ranking has fewer than 2^32 members, so the casts are exact.

use std::ops::Range;
use std::time::SystemTime;

use rungdb::leaderboard as native;

use crate::error::{DbError, Result};
use crate::period::Period;
use crate::text::show;
use crate::time::Moment;

/// A line of a ranking.
#[derive(uniffi::Record)]
pub struct Entry {
    /// From 1, by the board's rule for ties.
    rank: i64,
    /// Who.
    member: String,
    /// Their score.
    score: f64,
    /// What came with the submission that set the score.
    #[uniffi(default)]
    metadata: Option<String>,
}

impl From<native::Entry> for Entry {
    fn from(native::Entry { rank, member, score, metadata, .. }: native::Entry) -> Self {
        let metadata = metadata.as_deref().map(show);
        Self { rank: rank as i64, member: show(&member), score, metadata }
    }
}

/// How a member is doing.
#[derive(uniffi::Record)]
pub struct Standing {
    /// Their rank and score.
    entry: Entry,
    /// How many members the ranking has.
    count: i64,
    /// The percentage of members who do not rank higher: 100 for the leader.
    percentile: f64,
    /// How far their score is from that of the next higher rank. The leader has none.
    gap: Option<f64>,
}

impl From<native::Standing> for Standing {
    fn from(native::Standing { entry, count, percentile, gap, .. }: native::Standing) -> Self {
        Self { entry: entry.into(), count: count as i64, percentile, gap }
    }
}

/// A member's place among friends.
#[derive(uniffi::Record)]
pub struct Placing {
    /// Their rank among those who were asked about.
    rank: i64,
    /// Their line in the whole ranking.
    entry: Entry,
}

impl From<(u64, native::Entry)> for Placing {
    fn from((rank, entry): (u64, native::Entry)) -> Self {
        Self { rank: rank as i64, entry: entry.into() }
    }
}

/// The times that a ranking covers.
#[derive(uniffi::Record)]
pub struct TimeSpan {
    /// The first moment in it.
    start: Moment,
    /// The first moment after it.
    end: Moment,
}

impl From<Range<SystemTime>> for TimeSpan {
    fn from(times: Range<SystemTime>) -> Self {
        Self { start: times.start.into(), end: times.end.into() }
    }
}

/// What a submission did in one period.
#[derive(uniffi::Record)]
pub struct Outcome {
    /// Which.
    period: Period,
    /// The member's rank before, unless they are new.
    old_rank: Option<i64>,
    /// And now, unless they did not get within the cap.
    rank: Option<i64>,
    /// Their score before, unless they are new.
    old_score: Option<f64>,
    /// And now.
    score: f64,
    /// Whether that is better than any that they have had in this period.
    is_new_best: bool,
}

impl TryFrom<&native::Outcome> for Outcome {
    type Error = DbError;

    fn try_from(outcome: &native::Outcome) -> Result<Self> {
        let native::Outcome { period, old_rank, rank, old_score, score, is_new_best, .. } =
            *outcome;
        let [old_rank, rank] = [old_rank, rank].map(|rank| rank.map(|rank| rank as i64));
        Ok(Self { period: period.try_into()?, old_rank, rank, old_score, score, is_new_best })
    }
}

/// What a submission did in the board's first period, and in all of them.
#[derive(uniffi::Record)]
pub struct Submitted {
    /// The member's rank before, unless they are new.
    old_rank: Option<i64>,
    /// And now, unless they did not get within the cap.
    rank: Option<i64>,
    /// Their score before, unless they are new.
    old_score: Option<f64>,
    /// And now.
    score: f64,
    /// Whether that is better than any that they have had in the period.
    is_new_best: bool,
    /// The same for each of the board's periods, in their order.
    outcomes: Vec<Outcome>,
}

impl TryFrom<native::Submitted> for Submitted {
    type Error = DbError;

    fn try_from(submitted: native::Submitted) -> Result<Self> {
        let Outcome { old_rank, rank, old_score, score, is_new_best, .. } =
            (&*submitted).try_into()?;
        let outcomes = submitted.outcomes().iter().map(Outcome::try_from).collect::<Result<_>>()?;
        Ok(Self { old_rank, rank, old_score, score, is_new_best, outcomes })
    }
}
