//! The files in `tests/released`, which every later version must open. They are never made again,
//! and what is expected of them never changes.

mod contents;
#[cfg(feature = "encryption")]
mod encrypted;
mod layout_1;
mod layout_2;
mod patterns;
mod stages;
pub mod writing;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rungdb::{Db, Indexing, Leaderboard, Options};

use crate::{Clock, HOUR, scratch};

/// The clock stood here while the files were written.
const WRITTEN: &str = "2026-01-05T12:00Z";
/// The files have every key twice. In the crashed one, the first were made in the store and the
/// second in the log, and the edits to both are in the log.
const PREFIXES: [&str; 2] = ["old", "new"];

/// The formats whose files are tested here. The files are compiled in, as a phone has no checkout.
const TESTED_VERSIONS: [u32; 1] = [1];

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

/// With `RUNGDB_RECORD=1`, keeps `bytes` as a released file, unless there is one of that name.
fn record(name: &str, bytes: &[u8]) {
    if std::env::var_os("RUNGDB_RECORD").is_some() && !released(name).exists() {
        fs::write(released(name), bytes).unwrap();
    }
}

/// Reads a file with `bytes`, and then goes on in it.
pub fn is_whole(bytes: &[u8], has_log: bool) {
    is_whole_with(|options| options, bytes, has_log);
}

/// [`is_whole`], for a file that needs the options which `adjust` adds.
fn is_whole_with(adjust: fn(Options) -> Options, bytes: &[u8], has_log: bool) {
    let (_folder, path) = scratch();
    let clock = Clock::at(WRITTEN);
    let options = adjust(clock.options());
    fs::write(&path, bytes).unwrap();
    clock.advance(Duration::from_secs(10));
    let assert_whole = |db: &Db| {
        contents::assert_all(db);
        assert_eq!(db.check().unwrap().problems, []);
    };

    let db = options.clone().read_only(true).indexing(Indexing::FirstUse).open(&path).unwrap();
    assert_eq!(db.info().unwrap().log_used_bytes > 20_000, has_log);
    assert_whole(&db);
    db.close().unwrap();
    assert!(fs::read(&path).unwrap() == bytes, "reading changed the file");

    // The second time it is as this version has closed it.
    for _ in 0..2 {
        let db = options.open(&path).unwrap();
        assert_whole(&db);
        db.close().unwrap();
    }

    let db = options.open(&path).unwrap();
    for prefix in PREFIXES {
        contents::assert_replies(&db, prefix, contents::LATER_WRITES);
        let board = Leaderboard::find(&db, prefix).unwrap().unwrap();
        let cy = board.submit("cy", 5).unwrap();
        assert_eq!((cy.old_rank, cy.rank, cy.score, cy.is_new_best), (Some(2), Some(1), 9.0, true));
        assert_eq!(board.top(3).unwrap()[2].member, "cy", "the last to reach 9");
    }
    clock.advance(2 * HOUR);
    for prefix in PREFIXES {
        contents::assert_replies(&db, prefix, contents::AFTER_THE_DEADLINES);
    }
    assert_eq!(db.check().unwrap().problems, []);
}

#[test]
fn a_closed_file_of_version_1_is_whole() {
    is_whole(include_bytes!("../../released/1-closed.db"), false);
}

#[test]
fn a_crashed_file_of_version_1_is_whole() {
    is_whole(include_bytes!("../../released/1-crashed.db"), true);
}

/// The last writer has returned it to version 1.
#[test]
fn a_closed_shared_file_is_whole() {
    let (_, closed, _) = writing::files_with(|options| options.shared(true));
    record("2-shared-closed.db", &closed);
    for bytes in [&closed[..], include_bytes!("../../released/2-shared-closed.db")] {
        is_whole(bytes, false);
        is_whole_with(|options| options.shared(true), bytes, false);
    }
}

#[test]
fn a_crashed_shared_file_of_version_2_is_whole() {
    let (version, _, crashed) = writing::files_with(|options| options.shared(true));
    assert_eq!(version, 2);
    record("2-shared-crashed.db", &crashed);
    for bytes in [&crashed[..], include_bytes!("../../released/2-shared-crashed.db")] {
        is_whole(bytes, true);
        is_whole_with(|options| options.shared(true), bytes, true);
    }
}

/// With `RUNGDB_RECORD=1` it keeps them, if their format has none yet.
#[test]
fn the_same_files_are_whole_when_written_now() {
    let (version, closed, crashed) = writing::files();
    for (name, bytes, has_log) in [("closed", closed, false), ("crashed", crashed, true)] {
        is_whole(&bytes, has_log);
        record(&format!("{version}-{name}.db"), &bytes);
    }
    assert!(
        TESTED_VERSIONS.contains(&version),
        "format {version} has no files: run this with RUNGDB_RECORD=1, and add tests for them"
    );
}
