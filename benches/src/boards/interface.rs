//! What each contender's leaderboard must do, and the form of its answers.

use anyhow::Result;

use crate::contenders::Digest;
use crate::workload::Pick;

/// The entries of a top list, and of the list around a member.
pub const LIST_LENGTH: u64 = 10;

#[derive(Clone, Copy)]
pub enum Period {
    Day,
    Week,
    AllTime,
}

#[derive(Clone, Copy)]
pub struct Shape {
    /// The periods that a submission counts in. Reads use the first.
    pub periods: &'static [Period],
    /// The members of each ranking.
    pub members: u32,
}

impl Shape {
    /// The numbers by which a peer knows the rankings of a day, one for each period. Only days
    /// have a past, so `days_ago` must be 0 on a board with weeks.
    pub fn ranking_ids(self, days_ago: u32) -> Vec<u32> {
        let id = |period: &Period| match period {
            Period::AllTime => 0,
            Period::Week => 1,
            Period::Day => 2 + days_ago,
        };
        self.periods.iter().map(id).collect()
    }
}

/// One of the methods of [`Board`] that send a request for each pick.
pub type Request = fn(&mut dyn Board, &[Pick], &mut Digest) -> Result<()>;

/// A leaderboard. Apart from the load, each pick is a request and a transaction of its own.
pub trait Board {
    /// Fills the empty rankings of a day with the picks' initial points, in any way that is quick.
    /// Tied members rank in the order of the picks, which is that of their indexes.
    fn load(&mut self, days_ago: u32, picks: &[Pick]) -> Result<()>;

    /// Adds each pick's points in all periods. Answers with [`Digest::outcome`] for each period.
    fn submit(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;

    /// Answers with [`Digest::standing`] for each pick.
    fn standing(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;

    /// Answers with [`Digest::entry`] for each member of the list around each pick.
    fn around(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;

    /// Answers with [`Digest::entry`] for each member of the top list.
    fn top(&mut self, answers: &mut Digest) -> Result<()>;
}

/// The first rank of the list around `rank`. At either end of the ranking the list stays full.
pub fn first_rank_around(rank: u64, members: u64) -> u64 {
    rank.saturating_sub(LIST_LENGTH / 2).min((members + 1).saturating_sub(LIST_LENGTH)).max(1)
}

/// Ranks are counted from 1.
impl Digest {
    pub fn outcome(&mut self, rank: u64, score: f64) {
        self.number(rank);
        self.score(score);
    }

    pub fn standing(&mut self, rank: u64, score: f64, members: u64) {
        self.outcome(rank, score);
        self.number(members);
    }

    pub fn entry(&mut self, rank: u64, member: &[u8], score: f64) {
        self.outcome(rank, score);
        self.bytes(member);
    }
}
