//! Times rungdb beside SQLite, Redis and kevy-embedded, and prints the speed table as Markdown.
//!
//! For the speed table, `jobs` lists the rows and their targets, `contenders` drives each database,
//! `measure` takes the figures and `report` prints them. Every answer that it times is checked
//! against `model`. `scale`, `pauses`, `paired` and `sharing` hold the other tables, which `--table`
//! selects.
//!
//! The benchmark runs on Linux only, as it reads memory use and thread states from `/proc`.

mod args;
mod chart;
mod config;
mod contenders;
mod interrupt;
mod jobs;
mod measure;
mod model;
mod paired;
mod pauses;
mod process;
mod report;
mod scale;
mod sharing;
mod subprocess;
mod workload;

use anyhow::{Context, Result};
use clap::Parser;

use crate::args::{Args, Table};
use crate::contenders::Contender;
use crate::measure::{Bench, DiskFloor};

fn main() -> Result<()> {
    let args = Args::parse();
    let config = &args.config;
    interrupt::install()?;
    if let Some(task) = &args.child {
        return task.run(config.members);
    }

    match args.table {
        Table::Speed => {}
        Table::Scale => return print_parts(&args, scale::HEADING, scale::PARTS),
        Table::Pauses => return print_parts(&args, pauses::HEADING, pauses::PARTS),
        Table::Collections => {
            return paired::collections::run(config, Bench::new(config)?.folder());
        }
        Table::Encryption => return paired::encryption::run(config, Bench::new(config)?.folder()),
        Table::Leaderboard => {
            return paired::leaderboard::run(config, Bench::new(config)?.folder());
        }
        Table::Server => return paired::server::run(config, Bench::new(config)?.folder()),
        Table::Sharing => return print_sharing(&args),
    }

    // Asking for the versions first finds a missing Redis before any time is spent measuring.
    let releases =
        config.contenders().into_iter().map(Contender::release).collect::<Result<Vec<_>>>()?;
    let mut bench = Bench::new(config)?;
    let floor = DiskFloor::measure(bench.folder())?;
    let mut rows = Vec::new();
    for job in jobs::ALL.iter().filter(|job| args.selects(job.id)) {
        eprintln!("{} ...", job.title);
        rows.push((job, bench.run(job).with_context(|| format!("in the row `{}`", job.id))?));
    }
    report::print(config, &releases, &rows, &floor);
    if let Some(path) = &args.chart {
        std::fs::write(path, chart::draw(config, &rows))?;
    }
    Ok(())
}

/// Prints a table from those of its `parts` that `--only` selects. Each gets a folder of its own.
fn print_parts(args: &Args, heading: &[&str], parts: &[(&str, scale::Part)]) -> Result<()> {
    let bench = Bench::new(&args.config)?;
    print_heading(heading);
    for (_, part) in parts.iter().filter(|(id, _)| args.selects(id)) {
        part(&args.config, tempfile::tempdir_in(bench.folder())?.path())?;
    }
    Ok(())
}

fn print_sharing(args: &Args) -> Result<()> {
    let bench = Bench::new(&args.config)?;
    print_heading(scale::HEADING);
    for job in sharing::jobs::JOBS.iter().filter(|job| args.selects(job.id)) {
        sharing::run(&args.config, &bench, job)
            .with_context(|| format!("in the row `{}`", job.id))?;
    }
    Ok(())
}

fn print_heading(heading: &[&str]) {
    println!("| {} |\n{}|", heading.join(" | "), "|---".repeat(heading.len()));
}
