//! The engine through the public API, on real files.

#[cfg(feature = "async")]
mod asynchronous;
mod blocking;
mod collections;
#[cfg(feature = "encryption")]
mod encryption;
mod events;
mod exchange;
mod following;
#[cfg(unix)]
mod forking;
mod full_disk;
mod inspection;
mod leaderboard;
mod lifecycle;
mod opening;
mod patterns;
mod released;
mod replacement;
mod residency;
#[cfg(feature = "redis")]
#[path = "../servers/mod.rs"]
mod servers;
mod sharing;
mod sharing_processes;
mod shorthands;
mod transactions;
mod upkeep;
#[cfg(windows)]
mod windows;
mod word_size;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rungdb::{Db, Durability, Options};
use tempfile::TempDir;

/// A path in a folder of its own, which goes when the first value is dropped.
fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    (folder, path)
}

fn periodic() -> Options {
    Db::options().durability(Durability::Periodic)
}

fn read_only() -> Options {
    Db::options().read_only(true)
}

/// Goes on in a copy of the open file, which is what a kill would leave.
fn crash(path: &mut PathBuf) -> PathBuf {
    let copy = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap().keep().unwrap().1;
    // A checkpoint may be under way, so it is copied until it stands still.
    // On Windows a read fails while the checkpoint has the store's header locked.
    let read = || std::fs::read(&*path).map_err(|e| assert!(cfg!(windows) && path.exists(), "{e}"));
    let bytes =
        std::iter::repeat_with(read).flatten().find(|it| read().as_ref() == Ok(it)).unwrap();
    std::fs::write(&copy, bytes).unwrap();
    *path = copy.clone();
    copy
}

/// From `RUNGDB_SEED` or afresh. A failed test shows the seed.
fn seeded() -> fastrand::Rng {
    let seed = std::env::var("RUNGDB_SEED").map_or(fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("RUNGDB_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// Whether `RUNGDB_QUICK` is set, as it is under emulators and on servers. The longest tests then do less.
fn is_quick() -> bool {
    std::env::var_os("RUNGDB_QUICK").is_some()
}

/// A number of rounds or elements, or a tenth of it in a [quick](is_quick) run.
fn scaled(count: u32) -> u32 {
    if is_quick() { count / 10 } else { count }
}

const HOUR: Duration = Duration::from_secs(3600);

fn time(text: &str) -> SystemTime {
    text.parse::<jiff::Timestamp>().unwrap().try_into().unwrap()
}

/// It moves only when the test says so.
#[derive(Clone)]
struct Clock(Arc<Mutex<SystemTime>>);

impl Clock {
    fn at(text: &str) -> Self {
        Self(Arc::new(Mutex::new(time(text))))
    }

    fn now(&self) -> SystemTime {
        *self.0.lock().unwrap()
    }

    fn set(&self, time: SystemTime) {
        *self.0.lock().unwrap() = time;
    }

    fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    fn options(&self) -> Options {
        let clock = self.clone();
        periodic().clock(move || clock.now())
    }
}
