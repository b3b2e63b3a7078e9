//! Which sorted sets stay in memory, as `Info` shows it.

use std::path::Path;
use std::time::Duration;

use rungdb::leaderboard::{Keep, Period, SubmitOptions};
use rungdb::{Db, Indexing, Leaderboard, Reader, Result};

use crate::{Clock, scratch};

const BUDGET: usize = 1 << 20;

fn open(path: &Path) -> Result<Db> {
    let options = Clock::at("2027-01-06T12:00Z").options();
    options.memory_budget(BUDGET).indexing(Indexing::FirstUse).open(path)
}

/// Writes 100 sets, which take several times the budget, and evicts them.
fn write_many_sets(db: &Db) -> Result<()> {
    for set in 0..100 {
        db.zadd_many(set.to_string(), (0..2000).map(|member| (member.to_string(), 1.0)))?;
    }
    db.release_memory()
}

fn read_many_sets(db: &Reader) -> Result<()> {
    (0..100).try_for_each(|set| db.zrank(set.to_string(), "0").map(|it| assert_eq!(it, Some(0))))
}

#[test]
fn a_board_in_use_stays_beyond_the_budget_and_goes_once_other_sets_are_used() -> Result<()> {
    let (_folder, path) = scratch();
    let db = open(&path)?;
    let periods = [Period::Day, Period::Week, Period::Month, Period::AllTime];
    let board = Leaderboard::settings().keep(Keep::Sum).periods(periods).open(&db, "steps")?;
    db.transaction(|tx| {
        (0..10_000).try_for_each(|member| board.submit_in(tx, member.to_string(), 1).map(drop))
    })?;
    write_many_sets(&db)?;

    let use_board = || {
        periods.iter().try_for_each(|&period| board.period(period)?.standing("7").map(drop))?;
        board.submit("7", 1)?;
        db.info()
    };
    let first = use_board()?;
    assert!(first.bytes_over_budget > BUDGET as u64, "{first:?}");
    for _ in 0..20 {
        assert_eq!(use_board()?.sorted_set_loads, first.sorted_set_loads);
    }

    // Changed sets can go once a checkpoint has them, which ordinary writes bring about.
    while db.info()?.checkpoints < first.checkpoints + 2 {
        db.set("filler", vec![0; 10_000]).and_then(|()| db.del("filler"))?;
    }
    read_many_sets(&db)?;
    db.del("filler")?;
    let last = db.info()?;
    assert!(last.bytes_over_budget < BUDGET as u64 / 2, "{last:?}");
    assert!(last.sorted_set_evictions > first.sorted_set_evictions + 50, "{last:?}");
    Ok(())
}

#[test]
fn a_removal_loads_the_order_of_only_those_rankings_that_have_the_member() -> Result<()> {
    let (_folder, path) = scratch();
    let db = open(&path)?;
    let board = Leaderboard::settings().periods([Period::Day]).open(&db, "steps")?;
    let days_ago = |days: u32| db.time().map(|now| now - Duration::from_secs(86_400) * days);
    for days in 0..20 {
        board.submit_with("ada", 1, &SubmitOptions::new().at(days_ago(days)?))?;
    }
    board.submit("bo", 1)?;
    db.close()?;

    let db = open(&path)?;
    assert!(Leaderboard::find(&db, "steps")?.unwrap().remove("bo")?);
    // The list of rankings, each ranking's `turns`, and today's `order`.
    assert_eq!(db.info()?.sorted_set_loads, 1 + 20 + 1);
    Ok(())
}

#[test]
fn sets_are_evicted_within_one_read_and_within_one_transaction() -> Result<()> {
    let (_folder, path) = scratch();
    let db = open(&path)?;
    write_many_sets(&db)?;
    let excess = |db: &Reader| read_many_sets(db).and_then(|()| Ok(db.info()?.bytes_over_budget));
    for excess in [db.read(excess)?, db.transaction(|tx| excess(tx))?] {
        assert!(excess < BUDGET as u64 / 2, "{excess} bytes over the budget");
    }
    Ok(())
}
