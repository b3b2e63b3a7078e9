//! Opening, refusing and closing files.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use rungdb::{Db, ErrorKind, Upkeep};

use crate::{periodic, read_only, scratch};

#[test]
fn there_is_one_file_while_open_and_a_small_one_after() {
    let (folder, path) = scratch();
    let db = Db::open(&path).unwrap();
    db.zadd("board", "ada", 1.0).unwrap();
    db.del("board").unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    db.close().unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert!(fs::metadata(&path).unwrap().len() <= 256 << 10);
}

#[test]
fn a_second_writer_is_refused_until_the_first_has_closed_or_been_dropped() {
    let (_folder, path) = scratch();
    let db = Db::open(&path).unwrap();
    let error = Db::open(&path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(error.to_string().contains("test.db: the database is already open for writing"));
    db.set("k", "still writable").unwrap();

    let clone = db.clone();
    db.close().unwrap();
    assert_eq!(clone.get("k").unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(clone.set("k", "").unwrap_err().kind(), ErrorKind::Closed);
    clone.close().unwrap();
    drop(Db::open(&path).unwrap());
    assert_eq!(Db::open(&path).unwrap().get("k").unwrap().unwrap(), "still writable");
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, cause: &str) {
    let (_folder, path) = scratch();
    fs::write(&path, bytes).unwrap();
    for options in [Db::options(), read_only()] {
        let error = options.open(&path).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(
            error.to_string().contains(cause) && error.to_string().contains("test.db"),
            "{error}"
        );
        assert!(fs::read(&path).unwrap() == bytes);
    }
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_unchanged() {
    for bytes in [&b"x"[..], b"name,score\nada,12\n", &[0; 4096], &[0; 100_000], &[7; 128]] {
        assert_refused(bytes, ErrorKind::NotADatabase, "not a rungdb database");
    }
}

#[test]
fn a_newer_or_truncated_file_is_refused_and_left_unchanged() {
    let (_folder, path) = scratch();
    Db::open(&path).unwrap().set("k", "v").unwrap();
    let bytes = fs::read(&path).unwrap();
    for len in [8, 128, 5000, bytes.len() - 1] {
        assert_refused(&bytes[..len], ErrorKind::Corrupt, "damaged");
    }
    // One slot is enough: an upgrade may have been cut short.
    let changed = |changes: &[(usize, u8)]| {
        let mut bytes = bytes.clone();
        changes.iter().for_each(|&(at, byte)| bytes[4096 + at] = byte);
        let checksum = crc32fast::hash(&bytes[4096..][..124]);
        bytes[4096 + 124..][..4].copy_from_slice(&checksum.to_le_bytes());
        bytes
    };
    assert_refused(&changed(&[(8, 3)]), ErrorKind::NewerFormat, "format version 3");
    // The version, a feature's flag and the generation.
    let unknown_feature = changed(&[(8, 2), (23, 1), (28, 1)]);
    assert_refused(&unknown_feature, ErrorKind::NewerFormat, "a feature that this rungdb lacks");
}

#[test]
fn a_missing_file_is_created_only_on_request() {
    let (folder, path) = scratch();
    for options in [read_only(), Db::options().create(false)] {
        assert_eq!(options.open(&path).unwrap_err().kind(), ErrorKind::NotFound);
    }
    assert!(!path.exists());
    assert!(Db::open(&folder).unwrap_err().to_string().contains("not a regular file"));
}

#[test]
fn expired_keys_that_nobody_touches_are_removed_by_later_writes() {
    let (_folder, path) = scratch();
    let seconds = Arc::new(AtomicU64::new(1000));
    let shown = seconds.clone();
    let clock = move || UNIX_EPOCH + Duration::from_secs(shown.load(Ordering::Relaxed));
    let db = periodic().clock(clock).open(&path).unwrap();
    for number in 0..500 {
        db.execute(["SET", &format!("session:{number}"), "v", "EX", "10"]).unwrap();
    }
    seconds.store(2000, Ordering::Relaxed);
    for _ in 0..200 {
        db.zincrby("board", "ada", 1.0).unwrap();
    }
    // A key that was only hidden would show again.
    seconds.store(1000, Ordering::Relaxed);
    assert_eq!(db.dbsize().unwrap(), 1);
}

#[test]
fn names_up_to_the_limit_are_kept_and_longer_ones_refused() {
    let (_folder, path) = scratch();
    let longest = vec![b'x'; 1 << 20];
    let too_long = vec![b'x'; (1 << 20) + 1];
    let db = Db::open(&path).unwrap();
    db.zadd_many(&longest, [(&longest[..], 1.0), (b"", 2.0), (&longest[1..], 3.0)]).unwrap();
    assert_eq!(db.set(&too_long, "v").unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(db.zadd("board", &too_long, 1.0).unwrap_err().kind(), ErrorKind::TooLarge);
    db.close().unwrap();
    let db = Db::open(&path).unwrap();
    assert_eq!((db.dbsize().unwrap(), db.zrevrank(&longest, &longest).unwrap()), (1, Some(2)));
}

#[test]
fn a_bad_page_of_an_unverified_file_stops_checkpoints_and_loses_no_later_write() {
    let (_folder, path) = scratch();
    let db = periodic().open(&path).unwrap();
    let value = |n| format!("value {n:04} ").repeat(10);
    (0..2000).try_for_each(|n| db.set(format!("{n:04}"), value(n))).and(db.close()).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    while let Some(at) = bytes.windows(10).position(|it| it == b"value 1000") {
        bytes[at] ^= 1;
    }
    fs::write(&path, bytes).unwrap();

    let db = periodic().verify_up_to(0).open(&path).unwrap();
    db.set("before", "v").unwrap();
    assert_eq!(db.get("1000").unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(db.get("0500").unwrap().unwrap(), value(500));
    db.set("after", "v").unwrap();
    assert_eq!(db.release_memory().unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(db.set("too late", "v").unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(db.close().unwrap_err().kind(), ErrorKind::Corrupt);

    let saved = path.with_extension("saved");
    assert_ne!(Upkeep::new().recover(&path, &saved).unwrap().problems, []);
    assert_eq!(Db::open(&saved).unwrap().get("after").unwrap().unwrap(), "v");
}
