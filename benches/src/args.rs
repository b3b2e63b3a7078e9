//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum, value_parser};

use crate::config::Config;
use crate::subprocess::ChildTask;
use crate::workload::MAX_MEMBERS;
use crate::{boards, jobs, leaderboard, pauses, scale, sharing};

/// Times rungdb beside SQLite, Redis and kevy-embedded, and prints a table as Markdown.
///
/// Redis is `redis-server` from PATH, or the program that the REDIS_SERVER variable names.
#[derive(Parser, Clone)]
#[command(disable_help_subcommand = true)]
pub struct Args {
    /// The rows to measure [default: all]
    #[arg(long, value_name = "ROW,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Table::value_variants().iter().flat_map(|table| table.row_ids())))]
    pub only: Vec<String>,

    /// What to measure
    #[arg(long, value_enum, default_value_t)]
    pub table: Table,

    /// The numbers of members at which the table of boards measures each job
    #[arg(
        long,
        value_name = "N,...",
        value_delimiter = ',',
        default_value = "1000,100000,1000000"
    )]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_MEMBERS)))]
    pub sizes: Vec<u32>,

    #[command(flatten)]
    pub config: Config,

    /// Also draw the ratios of the boards or speed table, into this SVG file
    #[arg(long, value_name = "PATH")]
    pub chart: Option<PathBuf>,

    #[command(subcommand)]
    pub child: Option<ChildTask>,
}

#[derive(ValueEnum, Clone, Copy, Default)]
pub enum Table {
    /// A Leaderboard's jobs, beside the same jobs on each peer
    #[default]
    Boards,
    /// Single commands, beside each peer
    Speed,
    /// Sizes, ties, latency, the other types, memory, recovery and wear
    Scale,
    /// Jobs at their worst, and how long they keep an unrelated GET waiting
    Pauses,
    /// Collections of 10,000,000 elements beside those of 1,000
    Collections,
    /// An encrypted file beside a plain one, and beside SQLCipher
    Encryption,
    /// What a Leaderboard costs: over a sorted set, in memory, with periods and with history
    Leaderboard,
    /// Our server beside Redis, under redis-benchmark
    Server,
    /// Several processes on one file, beside SQLite and beside an exclusive handle
    Sharing,
}

impl Table {
    /// The names by which `--only` selects this table's rows.
    fn row_ids(self) -> Vec<&'static str> {
        let part_ids =
            |parts: &[(&'static str, scale::Part)]| parts.iter().map(|it| it.0).collect();
        match self {
            Self::Boards => boards::jobs::JOBS
                .iter()
                .map(|job| job.id)
                .chain([boards::cold_start::ID])
                .collect(),
            Self::Speed => jobs::ALL.iter().map(|job| job.id).collect(),
            Self::Scale => part_ids(scale::PARTS),
            Self::Pauses => part_ids(pauses::PARTS),
            Self::Leaderboard => part_ids(leaderboard::PARTS),
            Self::Sharing => sharing::jobs::JOBS.iter().map(|job| job.id).collect(),
            Self::Collections | Self::Encryption | Self::Server => Vec::new(),
        }
    }
}

impl Args {
    /// Fails if `--only` names a row of another table.
    pub fn check(&self) -> Result<()> {
        let ids = self.table.row_ids();
        for id in &self.only {
            ensure!(ids.contains(&id.as_str()), "the row `{id}` needs another --table");
        }
        Ok(())
    }

    /// Whether `--only` selects the row with this id.
    pub fn selects(&self, wanted: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|id| id == wanted)
    }
}
