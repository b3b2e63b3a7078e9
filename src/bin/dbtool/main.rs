//! `dbtool`: runs commands on a rungdb file, fills it, and looks after it.
//!
//! Results go to stdout, messages and progress to stderr. It exits with 0, with 1 for a failure,
//! and with 2 for wrong usage.

mod exec;
mod import;
mod open;
mod show;
mod spreadsheet;
mod top;
mod upkeep;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  dbtool exec game.db ZINCRBY board 5 ada
  dbtool top game.db board
  dbtool import game.db scores.csv --key board --member name --score points";

/// Runs commands on a rungdb file, fills it, and looks after it.
#[derive(Parser)]
#[command(name = "dbtool", version, after_help = EXAMPLES)]
struct Call {
    #[command(subcommand)]
    job: Job,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args, Clone, Copy)]
struct Flags {
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// What a write survives once it is acknowledged
    #[arg(long, global = true, value_enum, default_value_t, value_name = "MODE")]
    durability: open::Mode,
}

#[derive(Subcommand)]
enum Job {
    Exec(exec::Exec),
    Top(top::Top),
    Import(import::Import),
    Check(upkeep::Check),
    /// Make a consistent, compact copy, even while the file is being written
    Backup(upkeep::Copy),
    /// Copy all that is intact in a damaged file to a new one, and list what is lost
    Recover(upkeep::Copy),
    Compact(upkeep::Compact),
}

fn main() -> ExitCode {
    let Call { job, flags } = Call::parse_from(exec::words_last(std::env::args_os().collect()));
    let succeeded = match job {
        Job::Exec(exec) => exec.run(flags),
        Job::Top(top) => top.run(flags).map(|()| true),
        Job::Import(import) => import.run(flags).map(|()| true),
        Job::Check(check) => check.run(flags),
        Job::Backup(copy) => copy.backup(flags).map(|()| true),
        Job::Recover(copy) => copy.recover(flags),
        Job::Compact(compact) => compact.run(flags).map(|()| true),
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match succeeded {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            show::note(error);
            ExitCode::FAILURE
        }
    }
}
