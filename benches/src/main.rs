//! Times rungdb beside SQLite, Redis and kevy-embedded, and prints a table as Markdown.
//!
//! `boards` holds the default table, of a leaderboard's jobs. For the speed table, of single
//! commands, `jobs` lists the rows and their targets. In both, `contenders` drives each database,
//! `measure` takes the figures, `report` prints them, and every timed answer is checked against a
//! model. `leaderboard`, `scale`, `pauses`, `paired` and `sharing` hold the other tables, which
//! `--table` selects.
//!
//! The benchmark runs on Linux only, as it reads memory use and thread states from `/proc`.

mod args;
mod boards;
mod chart;
mod config;
mod contenders;
mod interrupt;
mod jobs;
mod leaderboard;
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
use crate::report::Row;

fn main() -> Result<()> {
    let args = Args::parse();
    let config = &args.config;
    interrupt::install()?;
    if let Some(task) = &args.child {
        return task.run(config.members);
    }

    args.check()?;
    match args.table {
        Table::Boards => print_beside_peers(&args, |bench| boards::measure(&args, bench)),
        Table::Speed => print_speed(&args),
        Table::Scale => print_parts(&args, scale::HEADING, scale::PARTS),
        Table::Pauses => print_parts(&args, pauses::HEADING, pauses::PARTS),
        Table::Collections => paired::collections::run(config, Bench::new(config)?.folder()),
        Table::Encryption => paired::encryption::run(config, Bench::new(config)?.folder()),
        Table::Leaderboard => print_parts(&args, scale::HEADING, leaderboard::PARTS),
        Table::Server => paired::server::run(config, Bench::new(config)?.folder()),
        Table::Sharing => print_sharing(&args),
    }
}

/// Prints a table with a column for each peer, and draws its chart if one is wanted.
fn print_beside_peers(
    args: &Args,
    measure: impl FnOnce(&mut Bench) -> Result<Vec<Row>>,
) -> Result<()> {
    let config = &args.config;
    // Asking for the versions first finds a missing Redis before any time is spent measuring.
    let releases =
        config.contenders().into_iter().map(Contender::release).collect::<Result<Vec<_>>>()?;
    let mut bench = Bench::new(config)?;
    let floor = DiskFloor::measure(bench.folder())?;
    let rows = measure(&mut bench)?;
    report::print(config, &releases, &rows, &floor);
    if let Some(path) = &args.chart {
        std::fs::write(path, chart::draw(config, &rows))?;
    }
    Ok(())
}

fn print_speed(args: &Args) -> Result<()> {
    print_beside_peers(args, |bench| {
        let mut rows = Vec::new();
        for job in jobs::ALL.iter().filter(|job| args.selects(job.id)) {
            eprintln!("{} ...", job.title);
            rows.push(Row {
                title: job.title.to_owned(),
                unit: job.measure.unit(),
                targets: job.targets,
                is_charted: true,
                costs: bench.run(job).with_context(|| format!("in the row `{}`", job.id))?,
            });
        }
        Ok(rows)
    })?;
    let [members, standard] = [args.config.members, jobs::STANDARD_MEMBERS].map(report::grouped);
    println!("\nMembers: {members}. The targets are set for {standard}.");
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
