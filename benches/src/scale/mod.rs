//! The table of scale: sizes, ties, latency, the other types, memory, recovery and wear.
//!
//! Each row has a cost of ours (variant 0) and one to compare it with (variant 1), taken in turns.

mod boards;
pub mod child;
mod footprint;
mod latency;
pub mod setup;
pub mod table;
mod types;

use std::path::Path;

use anyhow::Result;

use crate::config::Config;

pub const HEADING: &[&str] = &["job", "rungdb", "against", "ours over that", "at most", "result"];

/// Measures and prints a group of rows, with its files in the given folder.
pub type Part = fn(&Config, &Path) -> Result<()>;

/// The groups of rows in the table, with their names for `--only`.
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
