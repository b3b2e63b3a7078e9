//! The hidden subcommands with which the benchmark runs itself as a child process.

use std::path::PathBuf;

use anyhow::Result;

use crate::contenders::Contender;
use crate::jobs::Data;
use crate::measure::child::{run_load, run_open};

/// A measurement for a child process to take. `Load` and `Open` print the seconds taken and the
/// growth of resident memory.
#[derive(clap::Subcommand, Clone)]
pub enum ChildTask {
    #[command(hide = true)]
    Load { contender: Contender, data: Data, folder: PathBuf },
    #[command(hide = true)]
    Open { contender: Contender, folder: PathBuf },
    /// Prints the figures of a cold start, for the table of boards.
    #[command(hide = true)]
    ColdStart { contender: Contender, folder: PathBuf },
    /// Prints the growth of resident memory, for the leaderboard table.
    #[command(hide = true)]
    BoardMemory { file: PathBuf },
    /// Prints one figure for the scale table.
    #[command(hide = true)]
    Scale { task: crate::scale::child::Task, file: PathBuf },
    /// Prints the peak memory and the longest pause, for the table of pauses.
    #[command(hide = true)]
    Peak { task: crate::pauses::memory::Task, file: PathBuf },
    /// Runs rounds for the table of sharing, as standard input asks for them.
    #[command(hide = true)]
    Worker { contender: Contender, job: String, folder: PathBuf },
}

impl ChildTask {
    pub fn run(&self, members: u32) -> Result<()> {
        let (seconds, resident) = match self {
            Self::Load { contender, data, folder } => run_load(*contender, *data, folder, members),
            Self::Open { contender, folder } => run_open(*contender, folder, members),
            Self::ColdStart { contender, folder } => {
                let figures = crate::boards::cold_start::run(*contender, folder)?;
                println!("{}", figures.map(|figure| figure.to_string()).join(" "));
                return Ok(());
            }
            Self::BoardMemory { file } => {
                println!("{}", crate::leaderboard::memory::resident_growth(file, members)?);
                return Ok(());
            }
            Self::Scale { task, file } => {
                println!("{}", task.run(file)?);
                return Ok(());
            }
            Self::Peak { task, file } => {
                let (bytes, pause) = task.run(file)?;
                println!("{bytes} {pause}");
                return Ok(());
            }
            Self::Worker { contender, job, folder } => {
                return crate::sharing::worker::run(*contender, job, folder, members);
            }
        }?;
        println!("{seconds} {resident}");
        Ok(())
    }
}
