//! The rows of the speed table: what each measures, and the figure that rungdb must reach.
//!
//! To add a row, add it to [`ALL`]. A new command also needs a method on `Client`.

use crate::contenders::Contender::{self, Kevy, Redis, Sqlite};
use crate::contenders::{Mode, Request};
use crate::report::Unit;

/// The size at which the targets are set.
pub const STANDARD_MEMBERS: u32 = 1_000_000;

/// One row of the speed table.
pub struct Job {
    /// The row's name for `--only`.
    pub id: &'static str,
    pub title: &'static str,
    pub measure: Measure,
    pub targets: &'static [Target],
}

/// What a row measures. Every measure is a cost: less is better.
pub enum Measure {
    /// Seconds per request, under sustained load.
    Requests(Load),
    /// Seconds per member, to fill an empty board.
    LoadTime,
    /// Seconds from opening a closed board until a rank is answered.
    OpenTime,
    /// Resident bytes per member, after the load.
    LoadedMemory,
    /// Resident bytes per member, after reopening and one rank.
    ReopenedMemory,
    /// Bytes on disk, after the load and a close.
    FileSize,
}

impl Measure {
    pub fn unit(&self) -> Unit {
        match self {
            Self::Requests(_) | Self::LoadTime | Self::OpenTime => Unit::Seconds,
            Self::LoadedMemory | Self::ReopenedMemory => Unit::BytesPerMember,
            Self::FileSize => Unit::Megabytes,
        }
    }
}

/// A sustained load: requests for random members, sent without pause.
#[derive(Clone, Copy)]
pub struct Load {
    pub data: Data,
    pub mode: Mode,
    pub threads: u32,
    pub request: Request,
}

/// What the database holds when a job starts.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Data {
    Board,
    Strings,
}

impl Data {
    /// The name of this data set on a child process's command line.
    pub fn id(self) -> &'static str {
        match self {
            Self::Board => "board",
            Self::Strings => "strings",
        }
    }

    /// The request that shows whether a write took effect.
    pub fn read_back(self) -> Request {
        match self {
            Self::Board => ZSCORE,
            Self::Strings => GET,
        }
    }
}

/// A figure that rungdb must reach in a row.
pub enum Target {
    /// At least this many times the peer's rate.
    Peer(f64, Contender),
    /// At least this many times rungdb's rate under another load, which joins the same rounds.
    OwnRate(f64, &'static str, Load),
    /// At most this many bytes for each member.
    BytesPerMember(f64),
}

pub const ZINCRBY: Request = |client, picks, answers| client.zincrby(picks, answers);
pub const ZREVRANK: Request = |client, picks, answers| client.zrevrank(picks, answers);
pub const ZSCORE: Request = |client, picks, answers| client.zscore(picks, answers);
pub const TOP_TEN: Request = |client, picks, answers| client.top_ten(picks, answers);
const SET: Request = |client, picks, answers| client.set(picks, answers);
const GET: Request = |client, picks, answers| client.get(picks, answers);

const fn reads(data: Data, request: Request) -> Measure {
    Measure::Requests(Load { data, mode: Mode::Reading, threads: 1, request })
}

const fn writes(data: Data, request: Request) -> Measure {
    Measure::Requests(Load { data, mode: Mode::Periodic, threads: 1, request })
}

const SYNCED: Load = Load { data: Data::Board, mode: Mode::Synced, threads: 1, request: ZINCRBY };

const RANKS: Load = Load { data: Data::Board, mode: Mode::Reading, threads: 1, request: ZREVRANK };

pub const ALL: &[Job] = &[
    Job {
        id: "zincrby",
        title: "ZINCRBY",
        measure: writes(Data::Board, ZINCRBY),
        targets: &[Target::Peer(15.0, Sqlite), Target::Peer(3.0, Redis), Target::Peer(1.5, Kevy)],
    },
    Job {
        id: "synced",
        title: "ZINCRBY, synced, 1 thread",
        measure: Measure::Requests(SYNCED),
        targets: &[Target::Peer(1.2, Sqlite)],
    },
    Job {
        id: "synced8",
        title: "ZINCRBY, synced, 8 threads",
        measure: Measure::Requests(Load { threads: 8, ..SYNCED }),
        targets: &[Target::OwnRate(3.0, "our 1 thread", SYNCED)],
    },
    Job {
        id: "zrevrank",
        title: "ZREVRANK",
        measure: Measure::Requests(RANKS),
        targets: &[Target::Peer(4.0, Redis), Target::Peer(3.0, Kevy)],
    },
    Job {
        id: "zrevrank2",
        title: "ZREVRANK, 2 threads",
        measure: Measure::Requests(Load { threads: 2, ..RANKS }),
        targets: &[Target::OwnRate(1.6, "our 1 thread", RANKS)],
    },
    Job {
        id: "zscore",
        title: "ZSCORE",
        measure: reads(Data::Board, ZSCORE),
        targets: &[Target::Peer(1.0, Kevy)],
    },
    Job {
        id: "top10",
        title: "Top 10",
        measure: reads(Data::Board, TOP_TEN),
        targets: &[Target::Peer(8.0, Sqlite)],
    },
    Job {
        id: "load",
        title: "Load, 1,000 members a call; per member",
        measure: Measure::LoadTime,
        targets: &[Target::Peer(2.0, Sqlite), Target::Peer(2.0, Redis), Target::Peer(2.0, Kevy)],
    },
    Job {
        id: "open",
        title: "Open until the first rank",
        measure: Measure::OpenTime,
        targets: &[Target::Peer(3.0, Redis)],
    },
    Job {
        id: "set",
        title: "SET, 32-byte values",
        measure: writes(Data::Strings, SET),
        targets: &[Target::Peer(5.0, Sqlite)],
    },
    Job {
        id: "get",
        title: "GET, 32-byte values",
        measure: reads(Data::Strings, GET),
        targets: &[Target::Peer(2.0, Sqlite)],
    },
    Job {
        id: "memory",
        title: "Memory per member, loaded board",
        measure: Measure::LoadedMemory,
        targets: &[Target::BytesPerMember(60.0)],
    },
    Job {
        id: "memory-reopened",
        title: "Memory per member, reopened board",
        measure: Measure::ReopenedMemory,
        targets: &[],
    },
    Job {
        id: "file",
        title: "File, after load and close",
        measure: Measure::FileSize,
        targets: &[Target::BytesPerMember(40.0)],
    },
];
