//! The loads in the table of sharing, and their targets.

use crate::contenders::Contender::{self, Rungdb, Sqlite};
use crate::contenders::{Mode, Request};
use crate::jobs::{Data, Load, TOP_TEN, ZINCRBY, ZREVRANK, ZSCORE};

/// One load on a shared file. It gives a row of the table for each of its rivals.
pub struct SharedJob {
    /// The job's name for `--only`.
    pub id: &'static str,
    pub title: &'static str,
    pub processes: usize,
    /// What each process sends.
    pub load: Load,
    /// Who else runs the load, with the target for our cost over theirs.
    pub rivals: &'static [(Contender, Option<f64>)],
}

const fn on_board(mode: Mode, request: Request) -> Load {
    Load { data: Data::Board, mode, threads: 1, request }
}

const fn increments(
    id: &'static str,
    title: &'static str,
    processes: usize,
    mode: Mode,
    rivals: &'static [(Contender, Option<f64>)],
) -> SharedJob {
    SharedJob { id, title, processes, load: on_board(mode, ZINCRBY), rivals }
}

const fn reads(id: &'static str, title: &'static str, request: Request) -> SharedJob {
    let load = on_board(Mode::Reading, request);
    SharedJob { id, title, processes: 1, load, rivals: &[(Rungdb, None), (Sqlite, None)] }
}

const ALONE: &[(Contender, Option<f64>)] = &[(Rungdb, Some(2.0)), (Sqlite, None)];

pub const JOBS: &[SharedJob] = &[
    increments("periodic-1", "ZINCRBY, 1 process", 1, Mode::Periodic, ALONE),
    increments("periodic-2", "ZINCRBY, 2 processes", 2, Mode::Periodic, &[(Sqlite, Some(0.2))]),
    increments("periodic-4", "ZINCRBY, 4 processes", 4, Mode::Periodic, &[(Sqlite, Some(0.2))]),
    increments("synced-1", "ZINCRBY, synced, 1 process", 1, Mode::Synced, ALONE),
    increments("synced-2", "ZINCRBY, synced, 2 processes", 2, Mode::Synced, &[(Sqlite, Some(1.0))]),
    increments("synced-4", "ZINCRBY, synced, 4 processes", 4, Mode::Synced, &[(Sqlite, Some(1.0))]),
    reads("shared-zscore", "ZSCORE", ZSCORE),
    reads("shared-zrevrank", "ZREVRANK", ZREVRANK),
    reads("shared-top", "Top 10", TOP_TEN),
];
