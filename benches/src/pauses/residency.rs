//! Sorted sets that do not fit in the memory budget together, or are not in memory yet.

use std::path::Path;

use anyhow::{Context, Result};
use rungdb::Indexing;

use super::probe::{probe, timed};
use super::table::Rounds;
use crate::config::Config;
use crate::leaderboard::periods::{self, PERIODS};
use crate::paired::{time_per_pick, time_writes};
use crate::scale::setup::{load_board, periodic_options};
use crate::workload::{BOARD, Pick, Picks};

/// A board whose three periods together exceed the default memory budget.
pub fn three_periods(config: &Config, folder: &Path) -> Result<()> {
    let path = folder.join("board");
    periods::load(&path, config.members)?;
    let options = periods::options();
    let settings = periods::settings();

    let picks = |seed| Picks::new(seed, config.members);
    let (by_turns, one_period) = Rounds::paired(config, |variant, seed| {
        let db = options.open(&path)?;
        let board = settings.open(&db, "b")?;
        let periods = PERIODS[..[3, 1][variant]].iter().map(|&period| board.period(period));
        let rankings = periods.collect::<rungdb::Result<Vec<_>>>()?;
        let standings = |batch: &[Pick]| {
            for (pick, ranking) in batch.iter().zip(rankings.iter().cycle()) {
                ranking.standing(pick.name)?.context("a member is missing")?;
            }
            Ok(())
        };
        // The first call to each period loads it.
        standings(&picks(0).batch(rankings.len()))?;
        probe(&db, || time_per_pick(config, picks(seed), standings))
    })?;
    let title = "`standing` on day, week and all-time by turns";
    by_turns.print_against(title, "one period", 2.0, one_period);

    let db = options.open(&path)?;
    let board = settings.open(&db, "b")?;
    let submit = |pick: &Pick| board.submit(pick.name, pick.increment()).map(drop);
    // The first submission loads all three periods.
    submit(&Pick::initial(0))?;
    let rounds = Rounds::of(config, |round| {
        probe(&db, || time_writes(config, &db, picks(round.into()), submit))
    })?;
    // The GETs take a core from the checkpoints, so the time of a submission is not reported here.
    rounds.pauses().print("A GET beside submissions to those periods");
    Ok(())
}

/// A write to a large set that is not in memory.
pub fn loading(config: &Config, folder: &Path) -> Result<()> {
    let options = periodic_options().indexing(Indexing::FirstUse);
    let db = options.open(folder.join("board"))?;
    load_board(&db, config.members, Pick::score)?;
    let rounds = Rounds::of(config, |_| {
        db.release_memory()?;
        probe(&db, || timed(|| db.zincrby(BOARD, "new", 1.0)))
    })?;
    let title = "A GET while a write loads a sorted set";
    rounds.pauses().print_against(title, "the write", 0.1, rounds.costs());
    Ok(())
}
