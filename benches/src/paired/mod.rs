//! The tables that compare two variants of a job, and the timing loops that other tables share.
//!
//! The variants are numbered 0 and 1. They take turns, after one round to warm up.

pub mod collections;
pub mod encryption;
pub mod server;
mod sqlcipher;

use std::time::Instant;

use anyhow::Result;
use rungdb::Db;

use crate::config::Config;
use crate::contenders::Mode;
use crate::contenders::rungdb::checkpoints;
use crate::measure::sender::Sender;
use crate::report::{Spread, number, time};
use crate::workload::{Pick, Picks};
use crate::{interrupt, process};

/// The costs of each of two variants, by round.
pub type PairedCosts = [Vec<f64>; 2];

/// Measures both variants in each round, with a different one first each time. `cost` is given
/// the variant and a seed. Round 0 is the warm-up, and is not recorded.
pub fn alternate(
    config: &Config,
    mut cost: impl FnMut(usize, u64) -> Result<f64>,
) -> Result<PairedCosts> {
    let mut costs = PairedCosts::default();
    for round in 0..=config.rounds as usize {
        for variant in [round % 2, 1 - round % 2] {
            let measured = cost(variant, round as u64)?;
            if round > 0 {
                costs[variant].push(measured);
            }
        }
    }
    Ok(costs)
}

/// Calls `run` with batches of 100 picks for one round, and returns the seconds per pick.
pub fn time_per_pick(
    config: &Config,
    mut picks: Picks,
    mut run: impl FnMut(&[Pick]) -> Result<()>,
) -> Result<f64> {
    let start = Instant::now();
    let mut steps = 0;
    let mut batch = Vec::new();
    while start.elapsed() < config.round_length {
        interrupt::check()?;
        picks.refill(&mut batch, 100);
        run(&batch)?;
        steps += 100;
    }
    Ok(start.elapsed().as_secs_f64() / f64::from(steps))
}

/// Repeats `step` for one round, waits until `db` is idle again, and returns the seconds per step.
pub fn time_sustained(
    config: &Config,
    db: &Db,
    picks: Picks,
    step: impl Fn(&Pick) -> rungdb::Result<()>,
) -> Result<f64> {
    let cost = time_per_pick(config, picks, |batch| Ok(batch.iter().try_for_each(&step)?))?;
    settle(db)?;
    Ok(cost)
}

/// Like [`time_sustained`], but over whole checkpoint cycles. Every `write` must change something.
pub fn time_writes(
    config: &Config,
    db: &Db,
    picks: Picks,
    write: impl Fn(&Pick) -> rungdb::Result<()>,
) -> Result<f64> {
    let cost = Sender::new(Mode::Periodic, picks).time(
        config.round_length,
        || checkpoints(db).map(Some),
        |batch, _| Ok(batch.iter().try_for_each(&write)?),
    )?;
    settle(db)?;
    Ok(cost)
}

fn settle(db: &Db) -> Result<()> {
    db.flush()?;
    process::wait_until_idle(std::process::id())
}

fn print_heading([first, second]: [&str; 2]) {
    println!("| job | {first} | {second} | ratio of costs |\n|---|---|---|---|");
}

fn print_row(title: &str, costs: PairedCosts) {
    let ratio = Spread::ratio(&costs[1], &costs[0]);
    let [first, second] = costs.map(|costs| time(Spread::of(costs).median));
    let [median, low, high] = [ratio.median, ratio.low, ratio.high].map(number);
    println!("| {title} | {first} | {second} | **{median}** ({low} to {high}) |");
}
