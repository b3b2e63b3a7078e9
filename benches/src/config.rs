//! The settings that every measurement takes: the peers, the size, the rounds and the folder.

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;

use crate::contenders::{Contender, Mode};
use crate::jobs;
use crate::workload::MAX_MEMBERS;

#[derive(clap::Args, Clone)]
pub struct Config {
    /// The peers to run beside rungdb; kevy-plain is kevy without transactions, and rungdb-unverified
    /// is rungdb without the check of its file on opening
    #[arg(long, value_name = "PEER,...", value_delimiter = ',')]
    #[arg(value_parser = ["sqlite", "redis", "kevy", "kevy-plain", "rungdb-unverified", "none"], default_value = "sqlite,redis,kevy")]
    pub peers: Vec<String>,

    /// Members on the board, and string keys; the table of boards has --sizes instead
    #[arg(long, value_name = "N", default_value_t = jobs::STANDARD_MEMBERS)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_MEMBERS)))]
    pub members: u32,

    /// Turns that each contender takes at each row
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,

    /// Least length of a round of writes; synced writes take half of it, and reads a quarter
    #[arg(long = "seconds", value_name = "S", default_value = "2", value_parser = parse_seconds)]
    pub round_length: Duration,

    /// A folder on the disk to test [default: the one holding this program]
    #[arg(long, value_name = "PATH")]
    pub dir: Option<PathBuf>,
}

impl Config {
    /// The databases to run: rungdb first, then the chosen peers.
    pub fn contenders(&self) -> Vec<Contender> {
        let chosen = |peer: &Contender| self.peers.iter().any(|id| id == peer.id());
        [Contender::Rungdb].into_iter().chain(Contender::PEERS.into_iter().filter(chosen)).collect()
    }

    pub fn round_length_in(&self, mode: Mode) -> Duration {
        match mode {
            Mode::Periodic => self.round_length,
            Mode::Synced => self.round_length / 2,
            Mode::Reading => self.round_length / 4,
        }
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let length = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    length.filter(|length| !length.is_zero()).ok_or("expected a positive number of seconds")
}
