//! `dbtool check`, `backup`, `recover`, `repair` and `compact`.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::HumanBytes;
use rungdb::{Key, Leaderboard, Report, Upkeep};
use serde_json::json;

use crate::arguments::Flags;
use crate::show::progress;
use crate::{key, open, show, suggest};

/// Verify all checksums and counts, and name the damaged keys
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbtool check game.db")]
pub struct Check {
    /// The database
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Copy {
    /// The database
    file: PathBuf,
    /// The new file
    out: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    overwrite: bool,
}

/// Give the file's free space back to the system
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbtool compact game.db")]
pub struct Compact {
    /// The database
    file: PathBuf,
}

/// Rebuild the leaderboard rankings that `check` reports as broken
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbtool repair game.db")]
pub struct Repair {
    /// The database
    file: PathBuf,
}

/// For a job on a file that has `key`, with a progress bar until it is dropped.
pub fn with_progress(key: Option<Key>) -> Upkeep<'static> {
    key.into_iter().fold(Upkeep::new().on_progress(progress::of_steps()), Upkeep::key)
}

fn file_size(file: &Path) -> io::Result<u64> {
    Ok(file.metadata()?.len())
}

/// Prints a result as `json` or as `text`, whichever the flags ask for.
pub fn print(flags: Flags, json: serde_json::Value, text: String) -> Result<()> {
    show::print(if flags.json { show::json(&json) } else { text })
}

/// Prints the problems and then `summary`, and returns whether there were none.
fn print_report(flags: Flags, report: &Report, summary: &str) -> Result<bool> {
    let problems = report.problems.iter().map(|problem| {
        json!({ "key": problem.key.as_deref().map(show::exact), "description": problem.description })
    });
    let lines = report.problems.iter().map(|problem| show::text(problem.to_string()) + "\n");
    let json = json!({ "keys": report.keys, "problems": Vec::from_iter(problems) });
    let printed = print(flags, json, lines.collect::<String>() + &show::text(summary));
    show::verdict(printed, report.problems.is_empty())
}

/// The report's numbers of keys and of problems, each with its noun.
fn counts(report: &Report) -> (String, String) {
    (show::count(report.keys, "key"), show::count(report.problems.len() as u64, "problem"))
}

impl Check {
    pub fn run(self, flags: Flags) -> Result<bool> {
        let report = key::unlocking(&self.file, |key| with_progress(key).check(&self.file))?
            .map_err(|error| open::hinted(error, &self.file))?;
        let summary = match counts(&report) {
            (keys, _) if report.problems.is_empty() => format!("ok: {keys}"),
            (keys, problems) => {
                format!("damaged: {problems}, {keys} intact; `dbtool recover` saves what is left")
            }
        };
        print_report(flags, &report, &summary)
    }
}

impl Copy {
    pub fn backup(self, flags: Flags) -> Result<()> {
        let db = open::with(&open::reading(), &self.file)?;
        with_progress(None)
            .overwrite(self.overwrite)
            .backup(&db, &self.out)
            .map_err(suggest::flag)?;
        let bytes = file_size(&self.out)?;
        let out = show::text(self.out.as_os_str().as_encoded_bytes());
        print(flags, json!({ "bytes": bytes }), format!("wrote {out} ({})", HumanBytes(bytes)))
    }

    /// Returns whether the file had no damage, or at least one key was recovered.
    pub fn recover(self, flags: Flags) -> Result<bool> {
        let recover =
            |key| with_progress(key).overwrite(self.overwrite).recover(&self.file, &self.out);
        let report = key::unlocking(&self.file, recover)?.map_err(suggest::flag)?;
        let (keys, problems) = counts(&report);
        let out = self.out.display();
        print_report(flags, &report, &format!("wrote {out}: {keys} intact, {problems}"))
            .map(|is_intact| is_intact || report.keys > 0)
    }
}

impl Repair {
    pub fn run(self, flags: Flags) -> Result<()> {
        let db = open::or_join(&open::writing(flags.writing).create(false), &self.file)?;
        let bar = progress::spinner("repairing");
        let mut rebuilt = 0;
        for name in Leaderboard::names(&db)? {
            if let Some(board) = Leaderboard::find(&db, name)? {
                rebuilt += board.repair()?;
            }
        }
        db.close()?;
        drop(bar);
        let text = format!("rebuilt {}", show::count(rebuilt, "ranking"));
        print(flags, json!({ "rankings": rebuilt }), text)
    }
}

impl Compact {
    pub fn run(self, flags: Flags) -> Result<()> {
        let before = file_size(&self.file).unwrap_or(0);
        let db = open::or_join(&open::writing(flags.writing).create(false), &self.file)?;
        let bar = progress::spinner("compacting");
        // The file is closed even if compacting fails.
        let compacted = db.compact();
        let closed = db.close();
        compacted?;
        closed?;
        drop(bar);
        let after = file_size(&self.file)?;
        let text = format!("compacted from {} to {}", HumanBytes(before), HumanBytes(after));
        print(flags, json!({ "before": before, "after": after }), text)
    }
}
