//! Commands among very many expired or deleted rows.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use rungdb::{Db, Reply, Scan};

use super::probe::{ManualClock, probe, timed};
use super::table::Rounds;
use crate::config::Config;
use crate::scale::setup::{execute, in_batches, periodic_options};

const MINUTE: Duration = Duration::from_secs(60);
/// How many entries or keys are deleted. They are too few to start a checkpoint in a large WAL.
const DELETED: u32 = 20_000;
/// How many calls are timed together, where one would be too quick.
const CALLS: u32 = 1000;

/// The mean seconds of [`CALLS`] calls.
fn mean_time<T>(call: impl Fn() -> rungdb::Result<T>) -> Result<f64> {
    Ok(timed(|| (0..CALLS).try_for_each(|_| call().map(drop)))? / f64::from(CALLS))
}

pub fn expired_fields(config: &Config, folder: &Path) -> Result<()> {
    let clock = ManualClock::default();
    let path = folder.join("hash");
    let db = clock.options().open(&path)?;
    db.hset("hash", "stays", "1")?;
    in_batches(&db, config.members, |tx, pick| {
        tx.hset("hash", pick.name, "1")?;
        tx.hexpire("hash", [pick.name], MINUTE).map(drop)
    })?;
    db.close()?;
    clock.advance(2 * MINUTE);
    let rounds = Rounds::of(config, |round| {
        let db = clock.options().open(&path)?;
        probe(&db, || timed(|| db.hset("hash", round.to_string(), "1")))
    })?;
    rounds.print_within("HSET after 1,000,000 fields have expired", 0.02);
    Ok(())
}

pub fn expired_keys(config: &Config, folder: &Path) -> Result<()> {
    let clock = ManualClock::default();
    let path = folder.join("keys");
    let db = clock.options().open(&path)?;
    db.set("stays", "1")?;
    in_batches(&db, config.members, |tx, pick| {
        tx.set(pick.name, "1")?;
        tx.expire(pick.name, MINUTE).map(drop)
    })?;
    db.close()?;
    clock.advance(2 * MINUTE);
    let row = |title, job: &dyn Fn(&Db) -> Result<f64>| {
        let rounds = Rounds::of(config, |_| {
            let db = clock.options().open(&path)?;
            probe(&db, || job(&db))
        });
        rounds.map(|rounds| rounds.print(title))
    };
    row("`SCAN 0 COUNT 10` among 1,000,000 expired keys", &|db| {
        timed(|| db.scan(0, &Scan::new().count(10)))
    })?;
    row("RANDOMKEY among them: the first call", &|db| timed(|| db.randomkey()))?;
    row("RANDOMKEY among them: later calls", &|db| {
        ensure!(db.randomkey()?.is_some_and(|key| key == "stays"), "a wrong key");
        mean_time(|| db.randomkey())
    })
}

/// Scans that meet rows which were deleted since the last checkpoint, beside the same scans on a
/// database that never had those rows.
pub fn rows(config: &Config, folder: &Path) -> Result<()> {
    let commands = [
        ("XPENDING after 20,000 acknowledgements", "XPENDING jobs g"),
        ("XAUTOCLAIM after them", "XAUTOCLAIM jobs g c 3600000 0 COUNT 1"),
        ("XREADGROUP CLAIM after them", "XREADGROUP GROUP g c CLAIM 3600000 STREAMS jobs >"),
        ("XREVRANGE after 20,000 XDELs", "XREVRANGE log + - COUNT 1"),
        ("KEYS after 20,000 DELs", "KEYS player:*"),
    ];
    let dbs = [after_deleting(&folder.join("a"), DELETED)?, after_deleting(&folder.join("b"), 0)?];
    for (title, line) in commands {
        let command = rungdb::split_command(line)?;
        let (ours, other) = Rounds::paired(config, |variant, _| {
            probe(&dbs[variant], || mean_time(|| dbs[variant].execute(&command)))
        })?;
        ours.print_against(title, "with none", 3.0, other);
    }
    Ok(())
}

/// A database with one pending entry, one entry in a log and one key, beside `count` deleted ones
/// of each.
fn after_deleting(path: &Path, count: u32) -> Result<Db> {
    let db = periodic_options().memory_budget(1 << 30).open(path)?;
    // A large record grows the WAL to its full size, and a checkpoint then empties it.
    db.set("filler", vec![1; 20 << 20])?;
    db.del("filler")?;
    db.release_memory()?;
    let checkpoints = db.info()?.checkpoints;
    execute(&db, "XGROUP CREATE jobs g 0 MKSTREAM")?;
    execute(&db, "XADD log 0-1 a b")?;
    execute(&db, "SET player:stays 1")?;
    for id in 1..=count + 1 {
        execute(&db, &format!("XADD jobs {id} a b"))?;
        execute(&db, "XREADGROUP GROUP g c STREAMS jobs >")?;
        if id <= count {
            ensure!(execute(&db, &format!("XACK jobs g {id}"))? == Reply::Integer(1));
            execute(&db, &format!("XADD log {id} a b"))?;
            execute(&db, &format!("XDEL log {id}"))?;
            execute(&db, &format!("SET player:{id} 1"))?;
            execute(&db, &format!("DEL player:{id}"))?;
        }
    }
    ensure!(db.info()?.checkpoints == checkpoints, "a checkpoint took the deleted rows away");
    Ok(db)
}
