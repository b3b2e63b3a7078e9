//! `dbtool check`, `backup`, `recover` and `compact`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use rungdb::{ErrorKind, Report, Upkeep};
use serde_json::json;

use crate::{Flags, open, show};

/// Verify all checksums and cross-references, and name the damaged keys
#[derive(clap::Args)]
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
pub struct Compact {
    /// The database
    file: PathBuf,
}

/// On stderr, if that is a terminal. It goes when dropped.
fn bar() -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

fn upkeep() -> Upkeep<'static> {
    let (bar, mut step) = (bar(), "");
    Upkeep::new().on_progress(move |progress| {
        if std::mem::replace(&mut step, progress.step) != step {
            let layout =
                progress.total.map_or("{msg} {spinner}", |_| "{msg} {wide_bar} {percent}%");
            bar.set_style(ProgressStyle::with_template(layout).expect("a valid template"));
            bar.set_length(progress.total.unwrap_or(0));
            bar.set_message(step);
        }
        bar.set_position(progress.done);
    })
}

fn len(file: &Path) -> io::Result<u64> {
    Ok(file.metadata()?.len())
}

fn print(flags: Flags, json: serde_json::Value, text: String) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", if flags.json { json.to_string() } else { text })?)
}

/// Prints the problems and then `summary`, and tells whether there were none.
fn print_report(flags: Flags, report: &Report, summary: &str) -> Result<bool> {
    let problems = report.problems.iter().map(|problem| {
        json!({ "key": problem.key.as_deref().map(show::exact), "description": problem.description })
    });
    let lines = report.problems.iter().map(|problem| show::text(problem.to_string()) + "\n");
    let json = json!({ "keys": report.keys, "problems": Vec::from_iter(problems) });
    print(flags, json, lines.collect::<String>() + &show::text(summary))?;
    Ok(report.problems.is_empty())
}

fn tally(report: &Report) -> (String, String) {
    (show::count(report.keys, "key"), show::count(report.problems.len() as u64, "problem"))
}

impl Check {
    pub fn run(self, flags: Flags) -> Result<bool> {
        let report = upkeep().check(&self.file)?;
        let summary = match tally(&report) {
            (keys, _) if report.problems.is_empty() => format!("ok: {keys}"),
            (keys, problems) => {
                format!("damaged: {problems}, {keys} intact; `dbtool recover` saves what is left")
            }
        };
        print_report(flags, &report, &summary)
    }
}

fn hinted(error: rungdb::Error) -> anyhow::Error {
    let is_unasked =
        error.kind() == ErrorKind::AlreadyExists && error.to_string().ends_with("unasked");
    if is_unasked { anyhow!("{error}; give --overwrite") } else { error.into() }
}

impl Copy {
    pub fn backup(self, flags: Flags) -> Result<()> {
        let db = open::for_reading(&self.file)?;
        upkeep().overwrite(self.overwrite).backup(&db, &self.out).map_err(hinted)?;
        let (bytes, out) = (len(&self.out)?, show::text(self.out.as_os_str().as_encoded_bytes()));
        print(flags, json!({ "bytes": bytes }), format!("wrote {out} ({})", HumanBytes(bytes)))
    }

    /// Tells whether there was nothing to lose, or some key is intact.
    pub fn recover(self, flags: Flags) -> Result<bool> {
        let report =
            upkeep().overwrite(self.overwrite).recover(&self.file, &self.out).map_err(hinted)?;
        let ((keys, problems), out) = (tally(&report), self.out.display());
        print_report(flags, &report, &format!("wrote {out}: {keys} intact, {problems}"))
            .map(|is_sound| is_sound || report.keys > 0)
    }
}

impl Compact {
    pub fn run(self, flags: Flags) -> Result<()> {
        let before = len(&self.file).unwrap_or(0);
        let db = open::options(flags.durability).create(false).open(&self.file)?;
        let bar = bar().with_message("compacting");
        db.compact().and(db.close())?;
        drop(bar);
        let after = len(&self.file)?;
        let text = format!("compacted from {} to {}", HumanBytes(before), HumanBytes(after));
        print(flags, json!({ "before": before, "after": after }), text)
    }
}
