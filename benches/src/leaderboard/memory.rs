//! The memory that a member of an all-time `Leaderboard` takes. Each figure comes from a child
//! process, with a fresh heap.

use std::path::Path;

use anyhow::{Context, Result};

use super::sums;
use crate::config::Config;
use crate::measure::child::spawn_for_figures;
use crate::process::{self, Baseline};
use crate::scale::setup::{periodic_options, submit_all};
use crate::scale::table::print_bytes;
use crate::workload::Pick;

const MAX_BYTES_PER_MEMBER: f64 = 100.0;

pub fn run(config: &Config, folder: &Path) -> Result<()> {
    let task = ["--members", &config.members.to_string(), "board-memory"];
    // A round's first child loads its file, and the second reopens it.
    for title in ["Memory a member, loaded board", "Memory a member, reopened board"] {
        let round = |round: u32| {
            let [bytes] = spawn_for_figures(&task, &folder.join(round.to_string()))?;
            Ok(bytes / f64::from(config.members))
        };
        let bytes = (0..config.rounds).map(round).collect::<Result<_>>()?;
        print_bytes(title, MAX_BYTES_PER_MEMBER, bytes);
    }
    Ok(())
}

/// Runs in the child process. Loads the board if `file` is new, and uses it once for a write and a
/// read. Returns the growth of resident memory, once background work has settled.
pub fn resident_growth(file: &Path, members: u32) -> Result<u64> {
    let is_new = !file.exists();
    let baseline = Baseline::now(std::process::id())?;
    let db = periodic_options().open(file)?;
    let board = sums().open(&db, "b")?;
    if is_new {
        submit_all(&db, &board, members)?;
    }
    let pick = Pick::initial(0);
    board.submit(pick.name, pick.increment())?;
    board.standing(pick.name)?.context("a member is missing")?;
    db.flush()?;
    process::wait_until_idle(baseline.pid)?;
    let bytes = baseline.resident_growth()?;
    db.close()?;
    Ok(bytes)
}
