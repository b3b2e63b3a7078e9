//! Tests of Android's locking on this system's real files. The first release is played by
//! [`Locking::WholeFile`], which takes the same `flock` and no range lock.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use tempfile::TempDir;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use super::system_calls::{FLOCK, RANGE_LOCKS, failing};
use crate::storage::{Config, Engine, Locking};
use crate::{Db, Durability, ErrorKind, Result};

const NOW: Locking = Locking::RangesAndFlock;
const FIRST_RELEASE: Locking = Locking::WholeFile;

fn open(path: &Path, locking: Locking, read_only: bool) -> Result<Db> {
    let durability = Durability::Periodic;
    let config = Config { locking, durability, read_only, ..Config::default() };
    Engine::open_file(path, Config { memory_budget: 1 << 20, ..config }).map(Db::new)
}

/// Whether a writer, and whether a reader, can open the file.
fn admits(path: &Path, locking: Locking) -> [bool; 2] {
    [false, true].map(|read_only| match open(path, locking, read_only) {
        Ok(_) => true,
        Err(error) if error.kind() == ErrorKind::Busy => false,
        Err(error) => panic!("{error}"),
    })
}

fn new_file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.db");
    open(&path, NOW, false).unwrap();
    (folder, path)
}

#[test]
fn a_reader_follows_a_writer_and_keeps_none_out() {
    let (_folder, path) = new_file();
    let reader = open(&path, NOW, true).unwrap();
    let writer = open(&path, NOW, false).unwrap();
    writer.set("k", "v").unwrap();
    assert_eq!(admits(&path, NOW), [false, true]);
    assert!(reader.refresh().unwrap() && reader.exists("k").unwrap());
    assert_eq!(writer.check().unwrap().problems, []);
    assert_eq!(writer.compact().unwrap_err().kind(), ErrorKind::Busy);
    writer.suspend().unwrap();
    assert_eq!(admits(&path, NOW), [true, true]);
}

#[test]
fn no_writer_shares_the_file_with_the_other_version() {
    let (_folder, path) = new_file();
    let writer = open(&path, NOW, false).unwrap();
    assert_eq!(admits(&path, FIRST_RELEASE), [false, false]);
    writer.suspend().unwrap();

    let old_writer = open(&path, FIRST_RELEASE, false).unwrap();
    assert_eq!(admits(&path, NOW), [false, false]);
    old_writer.close().unwrap();

    let old_reader = open(&path, FIRST_RELEASE, true).unwrap();
    assert_eq!(admits(&path, NOW), [false, true]);
    old_reader.close().unwrap();
    writer.resume().unwrap();
}

#[test]
fn a_reader_that_a_writer_of_the_first_release_overtakes_gives_no_wrong_answer() {
    // More than redb caches, so that a second scan reads the pages again.
    const KEYS: usize = 6000;
    let (_folder, path) = new_file();
    let fill = |db: &Db, version: &str| {
        db.flushall().unwrap();
        db.mset((0..KEYS).map(|n| (format!("{n:05} {version}"), [7; 1000]))).unwrap();
        db.release_memory().unwrap();
    };
    fill(&open(&path, NOW, false).unwrap(), "old");
    let reader = open(&path, NOW, true).unwrap();
    let keys = reader.keys("*").unwrap();

    let old_writer = open(&path, FIRST_RELEASE, false).unwrap();
    (0..4).for_each(|_| fill(&old_writer, "new"));
    match reader.keys("*") {
        Ok(again) => assert!(again == keys),
        Err(error) => assert!(error.to_string().contains("fails its checksum"), "{error}"),
    }
    assert_eq!(reader.refresh().unwrap_err().kind(), ErrorKind::Busy);
    old_writer.close().unwrap();
    assert!(reader.refresh().unwrap());
    assert_eq!(reader.keys("* new").unwrap().len(), KEYS);
}

#[test]
fn a_writer_and_readers_that_come_and_go_never_refuse_each_other() {
    let (_folder, path) = new_file();
    let is_over = AtomicBool::new(false);
    let reopenings = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                NOW.open(&path, false, false).unwrap();
            }
        });
        let reopenings = (0..5000).try_for_each(|_| NOW.open(&path, true, false).map(drop));
        is_over.store(true, SeqCst);
        reopenings
    });
    reopenings.unwrap();
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_file_system_without_flock_has_live_readers_too() {
    failing(&[(FLOCK, libc::ENOSYS)], a_reader_follows_a_writer_and_keeps_none_out);
}

/// Kernels before 3.15 answer so, and some devices with Android 8 have one.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn on_a_kernel_without_ofd_locks_a_writer_has_the_file_to_itself() {
    failing(&[(RANGE_LOCKS, libc::EINVAL)], || {
        let (_folder, path) = new_file();
        let _writer = open(&path, NOW, false).unwrap();
        assert_eq!(admits(&path, NOW), [false, false]);
        assert_eq!(admits(&path, FIRST_RELEASE), [false, false]);
    });
}

#[test]
fn shared_writers_admit_each_other_and_no_writer_or_earlier_reader_of_the_first_release() {
    let (_folder, path) = new_file();
    let share = |locking| {
        let config = Config { locking, shared: true, ..Config::default() };
        Engine::open_file(&path, config).map(Db::new)
    };
    for read_only in [false, true] {
        let _old = open(&path, FIRST_RELEASE, read_only).unwrap();
        assert_eq!(share(NOW).unwrap_err().kind(), ErrorKind::Busy);
    }
    let [first, second] = [NOW; 2].map(|locking| share(locking).unwrap());
    first.set("k", "v").and(first.close()).unwrap();
    assert_eq!(second.get("k").unwrap().unwrap(), "v");
    assert_eq!(admits(&path, NOW), [false, true]);
    assert!(!admits(&path, FIRST_RELEASE)[0]);
    // A kernel without range locks.
    assert!(share(Locking::WholeFile).unwrap_err().to_string().contains("no byte-range locks"));
}
