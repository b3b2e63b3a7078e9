//! The table of sharing: several processes on one file, beside SQLite and beside an exclusive handle.

pub mod jobs;
mod team;
pub mod worker;

use anyhow::{Context, Result};

use self::jobs::SharedJob;
use self::team::Team;
use crate::config::Config;
use crate::contenders::Contender::{Rungdb, RungdbShared};
use crate::measure::Bench;
use crate::report::time;
use crate::scale::table::print_row;

/// Measures `job`, and prints its rows. A cost is the time for one request of all processes together.
pub fn run(config: &Config, bench: &Bench, job: &'static SharedJob) -> Result<()> {
    let chosen = config.contenders();
    let rivals: Vec<_> = job.rivals.iter().filter(|(rival, _)| chosen.contains(rival)).collect();
    if rivals.is_empty() {
        return Ok(());
    }
    let mut teams = Vec::new();
    for contender in [RungdbShared].into_iter().chain(rivals.iter().map(|(rival, _)| *rival)) {
        let folder = bench.copy(contender, job.load.data)?;
        teams.push(Team::warmed_up(contender, job, folder, config).context(contender.title())?);
    }
    let costs = bench.interleave(teams.len(), |turn| teams[turn].round())?;
    teams.into_iter().try_for_each(Team::finish)?;
    for (&(rival, max_ratio), theirs) in rivals.into_iter().zip(&costs[1..]) {
        let against = if rival == Rungdb { "exclusive" } else { rival.title() };
        print_row(job.title, against, max_ratio, time, [costs[0].clone(), theirs.clone()]);
    }
    Ok(())
}
