//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use crate::contenders::Contender;
use crate::measure::ChildTask;
use crate::workload::MAX_MEMBERS;
use crate::{jobs, scale};

/// Times rungdb beside SQLite, Redis and kevy-embedded, and prints the speed table as Markdown.
///
/// Redis is `redis-server` from PATH, or the program that the REDIS_SERVER variable names.
#[derive(Parser, Clone)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    /// The rows to measure [default: all]
    #[arg(long, value_name = "ROW,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(jobs::ALL.iter().map(|job| job.id).chain(scale::PARTS.iter().map(|part| part.0))))]
    pub only: Vec<String>,

    /// What to measure
    #[arg(long, value_enum, default_value_t)]
    pub table: Table,

    /// The peers to run beside rungdb
    #[arg(long, value_name = "PEER,...", value_delimiter = ',')]
    #[arg(value_parser = ["sqlite", "redis", "kevy", "none"], default_value = "sqlite,redis,kevy")]
    pub peers: Vec<String>,

    /// Members on the board, and string keys
    #[arg(long, value_name = "N", default_value_t = jobs::STANDARD_MEMBERS)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_MEMBERS)))]
    pub members: u32,

    /// Turns that each contender takes at each row
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,

    /// Length of a round of writes; synced writes take half of it, and reads a quarter
    #[arg(long = "seconds", value_name = "S", default_value = "2", value_parser = seconds)]
    pub round_length: Duration,

    /// A folder on the disk to test [default: the one holding this program]
    #[arg(long, value_name = "PATH")]
    pub dir: Option<PathBuf>,

    /// Also draw the speed table's ratios, into this SVG file
    #[arg(long, value_name = "PATH")]
    pub chart: Option<PathBuf>,

    #[command(subcommand)]
    pub child: Option<ChildTask>,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub enum Table {
    /// rungdb beside its peers
    #[default]
    Speed,
    /// Sizes, ties, latency, the other types, memory, recovery and wear
    Scale,
    /// Collections of 10,000,000 elements beside those of 1,000
    Collections,
    /// A Leaderboard beside a bare sorted set
    Leaderboard,
    /// Our server beside Redis, under redis-benchmark
    Server,
}

impl Args {
    pub fn selects(&self, wanted: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|id| id == wanted)
    }

    /// rungdb, then the chosen peers.
    pub fn contenders(&self) -> Vec<Contender> {
        let chosen = |peer: &Contender| self.peers.iter().any(|id| id == peer.id());
        [Contender::Rungdb].into_iter().chain(Contender::PEERS.into_iter().filter(chosen)).collect()
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let length = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    length.filter(|length| !length.is_zero()).ok_or("expected a positive number of seconds")
}
