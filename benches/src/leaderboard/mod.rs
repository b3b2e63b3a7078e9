//! The table of what a `Leaderboard` costs: beside a bare sorted set, in memory, with several
//! periods and with history. Every board sums its scores, and has the default rule for ties.
//!
//! The rows have the form of the scale table's.

mod commands;
mod history;
pub mod memory;
pub mod periods;

use rungdb::Leaderboard;
use rungdb::leaderboard::{Keep, Settings};

use crate::scale::Part;

/// The groups of rows in the table, with their names for `--only`.
pub const PARTS: &[(&str, Part)] = &[
    ("random", commands::random_scores),
    ("tied", commands::all_tied),
    ("memory", memory::run),
    ("periods", periods::run),
    ("history", history::time_taken),
    ("history-disk", history::disk_used),
];

fn sums() -> Settings {
    Leaderboard::settings().keep(Keep::Sum)
}
