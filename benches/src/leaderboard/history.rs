//! What a leaderboard's history costs: in time, on disk, and when a few submissions are merged.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use rungdb::{Db, Leaderboard};

use super::sums;
use crate::config::Config;
use crate::paired::{alternate, time_writes};
use crate::report::time;
use crate::scale::setup::{in_batches, periodic_options, submit_all};
use crate::scale::table::{print_bytes, print_row};
use crate::workload::{Pick, Picks};

/// How many merges a round has.
const MERGES: u32 = 100;

const MAX_BYTES_PER_SUBMISSION: f64 = 100.0;

fn open_board(path: &Path, has_history: bool) -> Result<(Db, Leaderboard)> {
    let db = periodic_options().open(path)?;
    let board = sums().history(has_history).open(&db, "b")?;
    Ok((db, board))
}

pub fn time_taken(config: &Config, folder: &Path) -> Result<()> {
    let open = |name: &str, has_history| open_board(&folder.join(name), has_history);
    let variants = [open("with", true)?, open("without", false)?];
    variants.iter().try_for_each(|(db, board)| submit_all(db, board, config.members))?;

    let (empty_db, empty) = open("empty", true)?;
    let (_, phone) = open("phone", true)?;
    let targets = [&variants[0].1, &empty];
    let mut picks = Picks::new(0, config.members);
    let costs = alternate(config, |variant, _| {
        targets[variant].merge_from(&phone)?;
        let mut seconds = 0.0;
        for _ in 0..MERGES {
            picks
                .batch(10)
                .iter()
                .try_for_each(|it| phone.submit(it.name, it.increment()).map(drop))?;
            let start = Instant::now();
            ensure!(targets[variant].merge_from(&phone)? == 10, "a merge has missed submissions");
            seconds += start.elapsed().as_secs_f64();
        }
        Ok(seconds / f64::from(MERGES))
    })?;
    print_row(
        "Merging 10 submissions into a history of 1,000,000",
        "a new board",
        None,
        time,
        costs,
    );
    empty_db.close()?;

    let costs = alternate(config, |variant, seed| {
        let (db, board) = &variants[variant];
        let submit = |pick: &Pick| board.submit(pick.name, pick.increment()).map(drop);
        time_writes(config, db, Picks::new(seed, config.members), submit)
    })?;
    print_row("`submit` with history", "without", Some(1.6), time, costs);
    Ok(())
}

pub fn disk_used(config: &Config, folder: &Path) -> Result<()> {
    for (title, members) in [("1,000 members", 1000), ("each by another member", config.members)] {
        let size = |has_history| {
            let (db, board) =
                open_board(&folder.join(format!("{title} {has_history}")), has_history)?;
            let submit = |tx: &rungdb::Tx, pick: Pick| {
                board.submit_in(tx, Pick::initial(pick.index % members).name, 1)
            };
            in_batches(&db, config.members, |tx, pick| submit(tx, pick).map(drop))?;
            compacted_size(&db)
        };
        let bytes = (size(true)? - size(false)?) / f64::from(config.members);
        let title = format!("Disk for a submission in history, {title}");
        print_bytes(&title, MAX_BYTES_PER_SUBMISSION, vec![bytes]);
    }
    Ok(())
}

fn compacted_size(db: &Db) -> Result<f64> {
    db.compact()?;
    Ok(db.info()?.store_bytes as f64)
}
