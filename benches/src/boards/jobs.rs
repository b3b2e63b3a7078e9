//! The rows of the table of boards, each of which is measured at every size.

use std::time::Duration;

use super::interface::Period::{self, AllTime, Day, Week};
use super::interface::Request;
use crate::config::Config;
use crate::contenders::Contender::{Kevy, Redis, Sqlite};
use crate::contenders::Mode;
use crate::jobs::Target;

/// The smallest board that has a target.
const LARGE_BOARD: u32 = 100_000;

pub struct Job {
    /// The row's name for `--only`.
    pub id: &'static str,
    pub title: &'static str,
    pub periods: &'static [Period],
    pub mode: Mode,
    pub request: Request,
}

const SUBMIT: Request = |board, picks, answers| board.submit(picks, answers);
const STANDING: Request = |board, picks, answers| board.standing(picks, answers);
pub const AROUND: Request = |board, picks, answers| board.around(picks, answers);

const ONE_PERIOD: &[Period] = &[AllTime];
const THREE_PERIODS: &[Period] = &[Day, Week, AllTime];

const fn submits(
    id: &'static str,
    title: &'static str,
    periods: &'static [Period],
    mode: Mode,
) -> Job {
    Job { id, title, periods, mode, request: SUBMIT }
}

const fn reads(id: &'static str, title: &'static str, request: Request) -> Job {
    Job { id, title, periods: ONE_PERIOD, mode: Mode::Reading, request }
}

pub const JOBS: &[Job] = &[
    submits("submit", "Submit and rank", ONE_PERIOD, Mode::Periodic),
    submits("submit3", "Submit to 3 periods", THREE_PERIODS, Mode::Periodic),
    submits("submit-synced", "Submit and rank, synced", ONE_PERIOD, Mode::Synced),
    submits("submit3-synced", "Submit to 3 periods, synced", THREE_PERIODS, Mode::Synced),
    reads("standing", "Standing", STANDING),
    reads("around", "Ten around a member", AROUND),
];

/// On a large board, each job must be twice as fast as on the fastest peer.
pub fn targets(members: u32) -> &'static [Target] {
    match members {
        LARGE_BOARD.. => {
            &[Target::Peer(2.0, Sqlite), Target::Peer(2.0, Redis), Target::Peer(2.0, Kevy)]
        }
        _ => &[],
    }
}

impl Job {
    /// Rounds are half as long as in the speed table, but for periodic writes to a large board,
    /// whose background work takes longest.
    pub fn round_length(&self, config: &Config, members: u32) -> Duration {
        let length = config.round_length_in(self.mode);
        if self.mode == Mode::Periodic && members >= LARGE_BOARD { length } else { length / 2 }
    }

    /// The chart shows two kinds of app: one that syncs each write to a board of the smallest
    /// size, and one with a board of the largest.
    pub fn is_charted(&self, members: u32, sizes: &[u32]) -> bool {
        let sizes = sizes.iter().copied();
        Some(members) == if self.mode == Mode::Synced { sizes.min() } else { sizes.max() }
    }
}
