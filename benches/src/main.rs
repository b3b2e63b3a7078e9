//! Times rungdb beside SQLite, Redis and kevy-embedded, and prints the speed table as Markdown.
//!
//! `jobs` lists the rows and their targets, `contenders` drives each database, `measure` takes
//! the figures and `report` prints them. Every answer that is timed is checked against `model`.
//! It runs on Linux only, as it reads memory use and thread states from `/proc`.

mod args;
mod chart;
mod contenders;
mod interrupt;
mod jobs;
mod measure;
mod model;
mod own;
mod process;
mod report;
mod scale;
mod workload;

use anyhow::{Context, Result};
use clap::Parser;

use crate::args::{Args, Table};
use crate::contenders::Contender;
use crate::measure::{Bench, Floor};

fn main() -> Result<()> {
    let args = Args::parse();
    interrupt::install()?;
    if let Some(task) = &args.child {
        return task.run(args.members);
    }

    match args.table {
        Table::Speed => {}
        Table::Scale => return scale::run(&args, Bench::new(&args)?.folder()),
        Table::Collections => return own::collections::run(&args, Bench::new(&args)?.folder()),
        Table::Leaderboard => return own::leaderboard::run(&args, Bench::new(&args)?.folder()),
        Table::Server => return own::server::run(&args, Bench::new(&args)?.folder()),
    }

    // Asking first finds a missing Redis before any time is spent.
    let releases =
        args.contenders().into_iter().map(Contender::release).collect::<Result<Vec<_>>>()?;
    let mut bench = Bench::new(&args)?;
    let floor = Floor::measure(bench.folder())?;
    let mut rows = Vec::new();
    for job in jobs::ALL.iter().filter(|job| args.selects(job.id)) {
        eprintln!("{} ...", job.title);
        rows.push((job, bench.run(job).with_context(|| format!("in the row `{}`", job.id))?));
    }
    report::print(&args, &releases, &rows, &floor);
    args.chart.iter().try_for_each(|path| Ok(std::fs::write(path, chart::draw(&args, &rows))?))
}
