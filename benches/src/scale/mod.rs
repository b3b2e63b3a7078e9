//! The table of scale: sizes, ties, latency, the other types, memory, recovery and wear.
//!
//! Each row has a cost of ours and one to compare it with, taken in turns.

mod boards;
pub mod child;
mod footprint;
mod latency;
mod types;

use std::path::Path;

use anyhow::Result;
use rungdb::{Db, Durability, Options};

use crate::args::Args;
use crate::own::Costs;
use crate::report::{Spread, number};
use crate::workload::{BOARD, Pick};

type Part = fn(&Args, &Path) -> Result<()>;

/// With their names for `--only`.
pub const PARTS: &[(&str, Part)] = &[
    ("sizes", boards::sizes),
    ("boards", boards::many),
    ("ties", boards::ties),
    ("latency", latency::run),
    ("hot", types::hot),
    ("types", types::beside_redis),
    ("budget", footprint::budget),
    ("killed", footprint::killed),
    ("empty", footprint::empty),
    ("wear", footprint::wear),
];

/// Prints the table.
pub fn run(args: &Args, parent: &Path) -> Result<()> {
    println!(
        "| job | rungdb | against | ours over that | at most | result |\n{}|",
        "|---".repeat(6)
    );
    for (_, part) in PARTS.iter().filter(|(id, _)| args.selects(id)) {
        part(args, tempfile::tempdir_in(parent)?.path())?;
    }
    Ok(())
}

/// `most` is the aim for the ratio of the two costs, if there is one.
fn print_row(title: &str, against: &str, most: Option<f64>, show: fn(f64) -> String, costs: Costs) {
    let ratio = Spread::ratio(&costs[0], &costs[1]);
    let [ours, other] = costs.map(|costs| show(Spread::of(costs).median));
    let [median, low, high] = [ratio.median, ratio.low, ratio.high].map(number);
    let result = most.map_or("", |most| if ratio.median <= most { "met" } else { "**short**" });
    let most = most.map(number).unwrap_or_default();
    println!(
        "| {title} | {ours} | {against}: {other} | **{median}** ({low} to {high}) | {most} | {result} |"
    );
}

/// A row whose aim is a number of bytes.
fn print_memory(title: &str, limit: usize, bytes: Vec<f64>) {
    let limits = vec![limit as f64; bytes.len()];
    print_row(
        title,
        "the limit",
        Some(1.0),
        |bytes| format!("{} MiB", number(bytes / 1048576.0)),
        [bytes, limits],
    );
}

fn periodic() -> Options {
    Db::options().durability(Durability::Periodic)
}

fn load_board(db: &Db, members: u32, score: impl Fn(&Pick) -> u32) -> Result<()> {
    for first in (0..members).step_by(1000) {
        let picks = (first..members.min(first + 1000)).map(Pick::initial);
        db.zadd_many(BOARD, picks.map(|pick| (pick.name, score(&pick).into())))?;
    }
    Ok(())
}
