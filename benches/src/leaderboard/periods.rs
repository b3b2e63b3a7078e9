//! A board with a day, a week and an all-time ranking, at the default memory budget and a roomy one.

use std::path::Path;

use anyhow::Result;
use rungdb::Options;
use rungdb::leaderboard::{Period, Settings};

use super::sums;
use crate::config::Config;
use crate::paired::{alternate, time_writes};
use crate::report::time;
use crate::scale::setup::{periodic_options, submit_all};
use crate::scale::table::print_row;
use crate::workload::{Picks, wednesday_noon};

pub const PERIODS: [Period; 3] = [Period::Day, Period::Week, Period::AllTime];

pub fn settings() -> Settings {
    sums().periods(PERIODS)
}

/// The default budget, and a clock that stands still, so that no period ends.
pub fn options() -> Options {
    periodic_options().clock(wednesday_noon)
}

fn roomy_options() -> Options {
    options().memory_budget(4 << 30)
}

/// Loads the board "b" into a new file, and closes it.
pub fn load(path: &Path, members: u32) -> Result<()> {
    let db = roomy_options().open(path)?;
    submit_all(&db, &settings().open(&db, "b")?, members)?;
    Ok(db.close()?)
}

pub fn run(config: &Config, folder: &Path) -> Result<()> {
    let [default, roomy] = ["default", "roomy"].map(|name| folder.join(name));
    load(&default, config.members)?;
    std::fs::copy(&default, &roomy)?;
    let dbs = [options().open(default)?, roomy_options().open(roomy)?];
    let costs = alternate(config, |variant, seed| {
        let board = settings().open(&dbs[variant], "b")?;
        time_writes(config, &dbs[variant], Picks::new(seed, config.members), |pick| {
            board.submit(pick.name, pick.increment()).map(drop)
        })
    })?;
    print_row("`submit` to day, week and all-time", "a 4 GiB budget", Some(1.5), time, costs);
    Ok(())
}
