//! Tests of the locking: several threads and the engine's own, in interleavings that shuttle picks.
//!
//! Shuttle's threads share their thread-local values, by which `transaction` and `read` detect
//! reentry. So these tests use the calls beneath those two.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use shuttle::rand::Rng as _;
use shuttle::thread::{JoinHandle, spawn};

use super::disk::{FaultPlan, SimFile};
use super::lifecycle::{ExpectedStates, ProcessLifecycle, small_config};
use super::process_disk::ProcessDisk;
use crate::storage::{Config, Engine};
use crate::sync::explore;
use crate::{Db, Durability, Error, ErrorKind, Indexing, Reader, Result};

const SETS: [&str; 2] = ["first", "second"];

/// Runs `test` in many interleavings. Each gets a process on a file whose counter is zero.
fn in_many_interleavings(config: Config, test: fn(&ProcessLifecycle, &mut Rng) -> Result<()>) {
    let creator = ProcessLifecycle::on_new_file(&small_config(Durability::Sync));
    let db = creator.open().unwrap();
    db.set("count", "0").unwrap();
    SETS.iter().for_each(|key| _ = db.zadd(key, "count", 0.0).unwrap());
    db.close().unwrap();
    let file = creator.file();
    let interleavings = super::scale("RUNGDB_INTERLEAVINGS", 200) as usize;
    explore(crate::testing::seed(), interleavings, move || {
        let mut rng = Rng::with_seed(shuttle::rand::thread_rng().r#gen());
        test(&process_on(file.clone(), &config), &mut rng).unwrap();
    });
}

fn process_on(file: SimFile, config: &Config) -> ProcessLifecycle {
    ProcessLifecycle::new(file, &ExpectedStates::empty(), config, FaultPlan::default())
}

fn with_threads() -> Config {
    Config { threads: true, ..small_config(Durability::Sync) }
}

/// Starts a thread that runs `step` a few times. A step may find the database suspended.
fn repeat(
    db: &Db,
    rng: &mut Rng,
    mut step: impl FnMut(&Db, &mut Rng) -> Result<()> + Send + 'static,
) -> JoinHandle<()> {
    let db = db.clone();
    let mut rng = rng.fork();
    spawn(move || {
        for _ in 0..3 {
            if let Err(error) = step(&db, &mut rng) {
                assert_eq!(error.kind(), ErrorKind::Suspended, "{error}");
            }
        }
    })
}

fn join_all(threads: impl IntoIterator<Item = JoinHandle<()>>) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Raises the counter, which a string and both sets hold, and returns its new value. `padding` more
/// bytes are written with it.
fn count_up(db: &Db, padding: usize, commits: bool) -> Result<i64> {
    db.atomically(|tx| {
        let count = tx.incr("count")?;
        tx.zincrby(SETS[0], "count", 1.0)?;
        tx.set("padding", vec![count as u8; padding])?;
        tx.zincrby(SETS[1], "count", 1.0)?;
        if commits { Ok(count) } else { Err(Error::suspended()) }
    })
}

/// Reads the counter, and asserts that its three copies agree.
fn read_count(db: &Reader) -> Result<i64> {
    db.read_sets(|db| {
        let count = String::from_utf8_lossy(&db.get("count")?.unwrap()).parse().unwrap();
        for key in SETS {
            assert_eq!(db.zscore(key, "count")?, Some(count as f64), "half of a transaction");
        }
        Ok(count)
    })
}

#[test]
fn readers_see_whole_commits_that_a_kill_cannot_lose_whatever_other_threads_do() {
    in_many_interleavings(with_threads(), |process, rng| {
        let db = process.open_as(false)?;
        let acknowledged = Arc::new(AtomicI64::new(0));
        let mut threads = Vec::new();
        for _ in 0..2 {
            let commits = acknowledged.clone();
            threads.push(repeat(&db, rng, move |db, rng| {
                // A small record, one that starts a checkpoint, one that grows the WAL, or a spill.
                let padding = rng.choice([0, 0, 0, 5 << 10, 10 << 10, 20 << 10]).unwrap();
                count_up(db, padding, rng.u8(..4) > 0).map(|_| _ = commits.fetch_add(1, Relaxed))
            }));
            let commits = acknowledged.clone();
            let process = process.clone();
            threads.push(repeat(&db, rng, move |db, _| {
                let at_least = commits.load(Relaxed);
                let seen = read_count(db)?;
                assert!(seen >= at_least, "an acknowledged commit is missing");
                if seen > commits.load(Relaxed) {
                    let killed = process_on(process.file(), &small_config(Durability::Sync));
                    let reopened = killed.open_as(true)?;
                    assert!(read_count(&reopened)? >= seen, "a kill loses it");
                }
                Ok(())
            }));
        }
        threads.push(repeat(&db, rng, |db, rng| match rng.u8(..6) {
            0 => db.engine().compact(),
            1 => db.suspend().and_then(|()| db.resume().map(drop)),
            2 => db.file_info().map(drop),
            _ => db.release_memory(),
        }));
        join_all(threads);
        assert_eq!(read_count(&db)?, acknowledged.load(Relaxed));
        db.close()
    });
}

#[test]
fn a_set_that_loads_during_a_refresh_misses_no_change() {
    // The simulated disk has no locks, so the writer must not checkpoint under the reader.
    let config = Config { indexing: Indexing::FirstUse, ..small_config(Durability::Sync) };
    in_many_interleavings(config, |process, rng| {
        let writer = process.open_as(false)?;
        let reader = process.open_as(true)?;
        let mut threads = vec![repeat(&reader, rng, |db, _| db.release_memory())];
        for _ in 0..2 {
            let writer = writer.clone();
            threads.push(repeat(&reader, rng, move |reader, _| {
                let written = count_up(&writer, 0, true)?;
                reader.refresh()?;
                read_count(reader).map(|seen| assert!(seen >= written))
            }));
            threads.push(repeat(&reader, rng, |db, _| read_count(db).map(drop)));
        }
        join_all(threads);
        read_count(&reader).map(|count| assert_eq!(count, 6))
    });
}

#[test]
fn each_pushed_item_wakes_one_blocked_pop() {
    in_many_interleavings(with_threads(), |process, rng| {
        let db = process.open_as(false)?;
        let pop = |db: &Db, _: &mut Rng| {
            db.blpop(["jobs"], Duration::MAX).map(|popped| assert!(popped.is_some()))
        };
        let push = |db: &Db, _: &mut Rng| db.rpush_many("jobs", ["a", "b"]).map(drop);
        let read = |db: &Db, _: &mut Rng| read_count(db).map(drop);
        let steps: [fn(&Db, &mut Rng) -> Result<()>; 4] = [pop, pop, push, read];
        join_all(steps.map(|step| repeat(&db, rng, step)));
        assert_eq!(db.llen("jobs")?, 0);
        db.close()
    });
}

#[test]
fn the_threads_of_shared_handles_see_every_commit_of_the_others() {
    let config =
        Config { shared: true, busy_timeout: Duration::MAX, ..small_config(Durability::Sync) };
    in_many_interleavings(config, |process, rng| {
        let kernel = Arc::default();
        let acknowledged = Arc::new(AtomicI64::new(0));
        let mut threads = Vec::new();
        let mut handles = Vec::new();
        for id in 0..2 {
            let disk = ProcessDisk::open(&process.disk, &kernel, id);
            let db = Db::new(Engine::open(disk, Path::new("simulated"), process.config.clone())?);
            let commits = acknowledged.clone();
            threads.push(repeat(&db, rng, move |db, rng| {
                let padding = rng.choice([0, 0, 0, 5 << 10, 10 << 10, 20 << 10]).unwrap();
                count_up(db, padding, rng.u8(..4) > 0).map(|_| _ = commits.fetch_add(1, Relaxed))
            }));
            let commits = acknowledged.clone();
            threads.push(repeat(&db, rng, move |db, rng| {
                let at_least = commits.load(Relaxed);
                match rng.u8(..8) {
                    0 => db.suspend().and_then(|()| db.resume()),
                    1 => db.release_memory(),
                    _ => {
                        read_count(db).map(|seen| assert!(seen >= at_least, "a commit is missing"))
                    }
                }
            }));
            handles.push(db);
        }
        join_all(threads);
        handles.iter().try_for_each(|db| {
            assert_eq!(read_count(db)?, acknowledged.load(Relaxed));
            db.close()
        })
    });
}
