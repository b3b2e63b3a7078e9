//! An all-time `Leaderboard` beside the commands of a bare sorted set.

use std::hint::black_box;
use std::path::Path;

use anyhow::{Result, ensure};

use super::sums;
use crate::config::Config;
use crate::paired::{alternate, time_sustained, time_writes};
use crate::report::time;
use crate::scale::setup::{in_batches, load_board, periodic_options};
use crate::scale::table::print_row;
use crate::workload::{BOARD, Pick, Picks};

/// The scores of a board, and the targets on it.
struct Case {
    title_suffix: &'static str,
    score: fn(&Pick) -> u32,
    increment: fn(&Pick) -> u32,
    max_standing_ratio: Option<f64>,
    max_submit_ratio: Option<f64>,
}

pub fn random_scores(config: &Config, folder: &Path) -> Result<()> {
    let case = Case {
        title_suffix: "",
        score: Pick::score,
        increment: Pick::increment,
        max_standing_ratio: Some(2.0),
        max_submit_ratio: Some(2.5),
    };
    run(config, folder, &case)
}

pub fn all_tied(config: &Config, folder: &Path) -> Result<()> {
    let case = Case {
        title_suffix: ", all tied",
        score: |_| 0,
        increment: |_| 1,
        max_standing_ratio: None,
        max_submit_ratio: None,
    };
    run(config, folder, &case)
}

fn run(config: &Config, folder: &Path, case: &Case) -> Result<()> {
    let board_db = periodic_options().open(folder.join("board"))?;
    let set_db = periodic_options().open(folder.join("set"))?;
    let board = sums().open(&board_db, "b")?;
    in_batches(&board_db, config.members, |tx, pick| {
        board.submit_in(tx, pick.name, (case.score)(&pick)).map(drop)
    })?;
    load_board(&set_db, config.members, case.score)?;
    let sample = Pick::initial(config.members / 2).name;
    ensure!(board.standing(sample)?.map(|found| found.score) == set_db.zscore(BOARD, sample)?);

    let picks = |seed| Picks::new(seed, config.members);
    let costs = alternate(config, |variant, seed| match variant {
        0 => time_sustained(config, &board_db, picks(seed), |pick| {
            board.standing(pick.name).map(|standing| _ = black_box(standing))
        }),
        _ => time_sustained(config, &set_db, picks(seed), |pick| {
            set_db.zrevrank(BOARD, pick.name).map(|rank| _ = black_box(rank))
        }),
    })?;
    let title = format!("`standing`{}", case.title_suffix);
    print_row(&title, "ZREVRANK", case.max_standing_ratio, time, costs);

    let costs = alternate(config, |variant, seed| match variant {
        0 => time_writes(config, &board_db, picks(seed), |pick| {
            board.submit(pick.name, (case.increment)(pick)).map(drop)
        }),
        _ => time_writes(config, &set_db, picks(seed), |pick| {
            set_db.zincrby(BOARD, pick.name, (case.increment)(pick).into()).map(drop)
        }),
    })?;
    let title = format!("`submit`{}", case.title_suffix);
    print_row(&title, "ZINCRBY", case.max_submit_ratio, time, costs);
    Ok(())
}
