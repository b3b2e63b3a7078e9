//! `dbtool` inspects a rungdb file, runs commands on it, imports and exports its data, and
//! maintains it.
//!
//! Results go to stdout, and messages and progress to stderr. The exit code is 0 for success, 1 for
//! a failure, and 2 for wrong usage.
//!
//! The doc comments of the types that derive clap's traits are the `--help` text, and the names of
//! their fields and variants are the flags and subcommands. Both are released API.

mod arguments;
mod board;
mod browse;
mod decode;
mod diff;
mod exec;
mod export;
mod file_name;
#[path = "../../file_system.rs"]
mod file_system;
mod gzip;
mod import;
mod key;
mod live;
mod look;
#[path = "../../server/multi.rs"]
mod multi;
mod open;
mod ranking;
mod redis_files;
mod rekey;
mod secrets;
mod serve;
mod session;
mod settings_flags;
mod shell;
mod show;
mod spreadsheet;
mod suggest;
#[cfg(test)]
mod surface;
mod unsupported_input;
mod upkeep;
#[path = "../../leaderboard/zone.rs"]
mod zone;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use arguments::Flags;

const EXAMPLES: &str = "\
Examples:
  dbtool game.db                      the shell
  dbtool browse game.db
  dbtool info game.db
  dbtool top game.db board --watch
  dbtool board member game.db steps ada
  dbtool exec game.db ZINCRBY board 5 ada
  dbtool import game.db scores.csv --key board
  dbtool export game.db --format jsonl -o game.jsonl";

/// Looks into a rungdb file, runs commands on it, moves its data, and looks after it.
#[derive(Parser)]
#[command(name = "dbtool", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    subcommand: CliCommand,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    key: key::KeyFlags,
}

#[derive(Subcommand)]
enum CliCommand {
    #[command(flatten)]
    Inspect(look::InspectCommand),
    Board(board::Board),
    Browse(browse::Browse),
    Diff(diff::Diff),
    Shell(shell::Shell),
    Exec(exec::Exec),
    Import(Box<import::Import>),
    Export(export::Export),
    Push(live::Push),
    Pull(live::Pull),
    Serve(serve::Serve),
    Check(upkeep::Check),
    /// Make a consistent, compact copy, even beside a writer
    #[command(after_help = "Example:\n  dbtool backup game.db monday.db")]
    Backup(upkeep::Copy),
    /// Copy what is intact in a damaged file, and list what is lost
    #[command(after_help = "Example:\n  dbtool recover game.db rescued.db")]
    Recover(upkeep::Copy),
    Repair(upkeep::Repair),
    Compact(upkeep::Compact),
    Encrypt(rekey::Encrypt),
    Rekey(rekey::Rekey),
    Decrypt(rekey::Decrypt),
    /// Print a script that completes dbtool's arguments
    #[command(after_help = "Example:\n  source <(dbtool completions bash)")]
    Completions {
        /// Your shell
        shell: clap_complete::Shell,
    },
}

impl CliCommand {
    /// Runs the subcommand. Returns false if the exit code must be 1 although there is no error to
    /// print, as after an error reply or a difference.
    fn run(self, flags: Flags) -> Result<bool> {
        match self {
            Self::Diff(diff) => return diff.run(flags),
            Self::Shell(shell) => return shell.run(flags),
            Self::Exec(exec) => return exec.run(flags),
            Self::Push(push) => return push.run(flags),
            Self::Pull(pull) => return pull.run(flags),
            Self::Check(check) => return check.run(flags),
            Self::Recover(copy) => return copy.recover(flags),
            Self::Inspect(command) => command.run(flags)?,
            Self::Board(board) => board.run(flags)?,
            Self::Browse(browse) => browse.run(flags)?,
            Self::Import(import) => import.run(flags)?,
            Self::Export(export) => export.run(flags)?,
            Self::Serve(serve) => serve.run(flags)?,
            Self::Backup(copy) => copy.backup(flags)?,
            Self::Repair(repair) => repair.run(flags)?,
            Self::Compact(compact) => compact.run(flags)?,
            Self::Encrypt(encrypt) => encrypt.run(flags)?,
            Self::Rekey(rekey) => rekey.run(flags)?,
            Self::Decrypt(decrypt) => decrypt.run(flags)?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "dbtool", &mut script);
                io::stdout().write_all(&script)?;
            }
        }
        Ok(true)
    }
}

fn main() -> ExitCode {
    let is_subcommand = |name: &str| name == "help" || CliCommand::has_subcommand(name);
    let parsed =
        arguments::parse(arguments::normalize(std::env::args_os().collect(), is_subcommand));
    let run = |Cli { subcommand, flags, key }| key.install().and_then(|()| subcommand.run(flags));
    match parsed.and_then(run) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if show::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            show::note(error);
            ExitCode::FAILURE
        }
    }
}
