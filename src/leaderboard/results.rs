//! What a leaderboard answers.

use std::ops::Deref;

use super::Period;
use crate::types::Bytes;

/// A line of a ranking.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// From 1, by the board's rule for [ties](super::Ties).
    pub rank: u64,
    /// Who.
    pub member: Bytes,
    /// Their score.
    pub score: f64,
    /// What came with the submission that set the score.
    pub metadata: Option<Bytes>,
}

/// How a member is doing. It derefs to their [`Entry`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Standing {
    /// Their rank and score.
    pub entry: Entry,
    /// How many members the ranking has.
    pub count: u64,
    /// The percentage of members who do not rank higher: 100 for the leader.
    pub percentile: f64,
    /// How far their score is from that of the next higher rank. `None` for the leader.
    pub gap: Option<f64>,
}

impl Deref for Standing {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

/// What a submission did in one period.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// Which.
    pub period: Period,
    /// The member's rank before. `None` if they are new.
    pub old_rank: Option<u64>,
    /// And now. `None` if they did not get within the [cap](super::Settings::cap).
    pub rank: Option<u64>,
    /// Their score before.
    pub old_score: Option<f64>,
    /// And now.
    pub score: f64,
    /// Whether that is better than any that they have had in this period; in a rolling window,
    /// than the one before. A first score is, if it gets within the cap.
    pub is_new_best: bool,
}

/// What a submission did. It derefs to the [`Outcome`] in the board's first period.
#[derive(Clone, Debug, PartialEq)]
pub struct Submitted(pub(super) Vec<Outcome>);

impl Submitted {
    /// In each of the board's periods, in their order.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.0
    }

    /// In `period`, if the board has it.
    pub fn outcome(&self, period: Period) -> Option<&Outcome> {
        self.0.iter().find(|outcome| outcome.period == period)
    }
}

impl Deref for Submitted {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.0[0]
    }
}
