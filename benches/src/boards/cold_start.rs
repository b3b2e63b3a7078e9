//! A cold start: a new process opens a year of daily rankings, none of which is in the page cache,
//! and reads today's top ten.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::contenders::OpenBoard;
use super::interface::{Board, Period, Shape};
use super::model::Model;
use crate::config::Config;
use crate::contenders::{Contender, Digest, Mode};
use crate::measure::child::spawn_for_figures;
use crate::measure::{Bench, RowCosts, disk};
use crate::process::{self, Baseline};
use crate::report::{Row, Unit};
use crate::workload::Pick;

/// The name of these rows for `--only`.
pub const ID: &str = "cold";

const DAYS: u32 = 365;
const SHAPE: Shape = Shape { periods: &[Period::Day], members: 1000 };
/// How many of a day's members did not play on the day before.
const NEW_MEMBERS_A_DAY: u32 = 100;

/// The rows, in the order of the figures that [`run`] returns.
const ROWS: [(&str, Unit); 4] = [
    ("Cold start: today's top 10 of 365 days", Unit::Seconds),
    ("Cold start: read from disk by then", Unit::Megabytes),
    ("Cold start: read from disk once idle", Unit::Megabytes),
    ("Cold start: peak memory once idle", Unit::Megabytes),
];

pub fn measure(config: &Config, bench: &Bench) -> Result<Vec<Row>> {
    let contenders = config.contenders();
    let originals =
        contenders.iter().map(|&each| load_year(each, bench)).collect::<Result<Vec<_>>>()?;
    let samples = bench.interleave(contenders.len(), |turn| {
        let copy = bench.copy_of(&originals[turn])?;
        disk::drop_from_page_cache(copy.path())?;
        spawn_for_figures::<{ ROWS.len() }>(&["cold-start", contenders[turn].id()], copy.path())
    })?;
    let row = |(figure, (title, unit)): (usize, (&str, Unit))| {
        let by_round = |rounds: &Vec<[f64; 4]>| rounds.iter().map(|it| it[figure]).collect();
        Row {
            title: title.to_owned(),
            unit,
            targets: &[],
            is_charted: figure == 0,
            costs: RowCosts::of(samples.iter().map(by_round).collect()),
        }
    };
    Ok(ROWS.into_iter().enumerate().map(row).collect())
}

/// Loads and closes a year of rankings, and returns their folder.
fn load_year(contender: Contender, bench: &Bench) -> Result<PathBuf> {
    let folder = bench.folder().join(format!("{}-year", contender.id()));
    std::fs::create_dir(&folder)?;
    let mut open = OpenBoard::open(contender, &folder, Mode::Reading, SHAPE)?;
    for days_ago in (0..DAYS).rev() {
        let first = days_ago * NEW_MEMBERS_A_DAY;
        let picks = Vec::from_iter((first..first + SHAPE.members).map(Pick::initial));
        open.board.load(days_ago, &picks)?;
    }
    open.close()?;
    Ok(folder)
}

/// Runs in the child process. The figures are those of the process that holds the data, which for
/// Redis is the server.
pub fn run(contender: Contender, folder: &Path) -> Result<[f64; 4]> {
    let mut answer = Digest::default();
    let this_process = Baseline::now(std::process::id())?;
    let mut open = OpenBoard::open(contender, folder, Mode::Reading, SHAPE)?;
    open.board.top(&mut answer)?;
    // A server's clock starts once it listens, which leaves out the start of its process.
    let baseline = open.store.server().unwrap_or(this_process);
    let seconds = baseline.at.elapsed().as_secs_f64();
    let read_by_then = process::bytes_read(baseline.pid)?;
    ensure!(read_by_then > 0, "nothing was read from a disk: choose another folder with --dir");

    process::wait_until_idle(baseline.pid)?;
    let read_once_idle = process::bytes_read(baseline.pid)?;
    let peak_memory = baseline.peak_growth()?;

    let mut expected = Digest::default();
    Model::loaded(SHAPE)?.top(&mut expected)?;
    ensure!(answer == expected, "{}: the top ten are wrong", contender.title());
    Ok([seconds, read_by_then as f64, read_once_idle as f64, peak_memory as f64])
}
