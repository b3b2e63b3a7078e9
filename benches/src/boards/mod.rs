//! The table of boards: the jobs that an app gives a leaderboard, on rungdb's `Leaderboard` and on
//! each peer.
//!
//! A board sums each member's points, and ranks first whoever reached a score first. A submission
//! is one atomic commit over all of the board's periods. Every answer is checked against `model`.

pub mod cold_start;
mod contenders;
mod interface;
pub mod jobs;
mod model;
mod runner;

use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

use self::contenders::OpenBoard;
use self::interface::Shape;
use self::jobs::{JOBS, Job};
use self::runner::Runner;
use crate::args::Args;
use crate::contenders::{Contender, Mode};
use crate::measure::{Bench, RowCosts};
use crate::report::{Row, Unit, grouped};
use crate::workload::Pick;

/// Measures the rows that `--only` and `--sizes` select.
pub fn measure(args: &Args, bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &members in &args.sizes {
        let mut boards = Boards { args, bench, members, readers: Vec::new() };
        for job in JOBS.iter().filter(|job| args.selects(job.id)) {
            let title = format!("{}, {} members", job.title, grouped(members));
            eprintln!("{title} ...");
            let costs = boards.run(job).with_context(|| format!("in the row `{title}`"))?;
            rows.push(Row {
                title,
                unit: Unit::Seconds,
                targets: jobs::targets(members),
                is_charted: job.is_charted(members, &args.sizes),
                costs: RowCosts::of(costs),
            });
        }
    }
    if args.selects(cold_start::ID) {
        eprintln!("Cold start ...");
        rows.extend(cold_start::measure(&args.config, bench).context("in the cold start")?);
    }
    Ok(rows)
}

/// The boards of one size. Each is loaded once, and every job that writes gets a copy.
struct Boards<'a> {
    args: &'a Args,
    bench: &'a Bench<'a>,
    members: u32,
    /// The boards of the last job, left open if it only read. All reading jobs use the same ones.
    readers: Vec<Runner>,
}

impl Boards<'_> {
    /// Returns the seconds per request, by contender and then round.
    fn run(&mut self, job: &Job) -> Result<Vec<Vec<f64>>> {
        let config = &self.args.config;
        let mut runners = std::mem::take(&mut self.readers);
        if runners.is_empty() || job.mode != Mode::Reading {
            let shape = Shape { periods: job.periods, members: self.members };
            let open =
                |contender| Runner::open(contender, self.copy(contender, shape)?, job.mode, shape);
            runners = config.contenders().into_iter().map(open).collect::<Result<_>>()?;
        }
        let length = job.round_length(config, self.members);
        for runner in &mut runners {
            runner.warm_up(job.request, length / 4)?;
        }
        let costs = self
            .bench
            .interleave(runners.len(), |turn| runners[turn].round(job.request, length))?;
        if job.mode == Mode::Reading {
            self.readers = runners;
        }
        Ok(costs)
    }

    /// A copy of the closed board, which is loaded first if need be.
    fn copy(&self, contender: Contender, shape: Shape) -> Result<TempDir> {
        let original = self.original(contender, shape);
        if !original.exists() {
            std::fs::create_dir(&original)?;
            let mut open = OpenBoard::open(contender, &original, Mode::Reading, shape)?;
            open.board.load(0, &Vec::from_iter((0..shape.members).map(Pick::initial)))?;
            open.close()?;
        }
        self.bench.copy_of(&original)
    }

    fn original(&self, contender: Contender, shape: Shape) -> PathBuf {
        let name = format!("{}-{}-{}", contender.id(), shape.members, shape.periods.len());
        self.bench.folder().join(name)
    }
}
