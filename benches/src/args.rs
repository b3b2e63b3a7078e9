//! The command line.

use std::path::PathBuf;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::config::Config;
use crate::subprocess::ChildTask;
use crate::{jobs, pauses, scale, sharing};

/// Times rungdb beside SQLite, Redis and kevy-embedded, and prints the speed table as Markdown.
///
/// Redis is `redis-server` from PATH, or the program that the REDIS_SERVER variable names.
#[derive(Parser, Clone)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    /// The rows to measure [default: all]
    #[arg(long, value_name = "ROW,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(jobs::ALL.iter().map(|job| job.id).chain(scale::PARTS.iter().chain(pauses::PARTS).map(|part| part.0)).chain(sharing::jobs::JOBS.iter().map(|job| job.id))))]
    pub only: Vec<String>,

    /// What to measure
    #[arg(long, value_enum, default_value_t)]
    pub table: Table,

    #[command(flatten)]
    pub config: Config,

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
    /// Jobs at their worst, and how long they keep an unrelated GET waiting
    Pauses,
    /// Collections of 10,000,000 elements beside those of 1,000
    Collections,
    /// An encrypted file beside a plain one, and beside SQLCipher
    Encryption,
    /// A Leaderboard beside a bare sorted set
    Leaderboard,
    /// Our server beside Redis, under redis-benchmark
    Server,
    /// Several processes on one file, beside SQLite and beside an exclusive handle
    Sharing,
}

impl Args {
    /// Whether `--only` selects the row with this id.
    pub fn selects(&self, wanted: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|id| id == wanted)
    }
}
