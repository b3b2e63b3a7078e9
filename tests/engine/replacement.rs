//! A file that is deleted, moved, replaced or overwritten while it is open.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rungdb::interchange::{Format, Transfer};
use rungdb::{Db, Durability, ErrorKind, Event, Indexing, Options, Upkeep};
use tempfile::TempDir;

use crate::{periodic, read_only};

/// Longer than the time between two checks of the file.
const PAUSE: Duration = Duration::from_millis(50);

/// The path of a database in a folder that can be moved, and of a backup outside that folder.
struct Device {
    root: TempDir,
    path: PathBuf,
    backup: PathBuf,
}

impl Device {
    /// The backup has `keys` keys, and the database has as many with other values.
    fn with_keys(keys: u32) -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("app")).unwrap();
        let path = root.path().join("app/game.db");
        let backup = root.path().join("backup.db");
        for (file, version) in [(&backup, "old"), (&path, "new")] {
            let pairs = (0..keys).map(|key| (key.to_string(), value(version, key)));
            periodic().open(file).unwrap().mset(pairs).unwrap();
        }
        Self { root, path, backup }
    }

    /// Opens the database, and makes a write that only its log holds.
    fn play(&self, options: Options) -> Db {
        let db = options.open(&self.path).unwrap();
        db.zadd("board", "ada", 12.0).unwrap();
        db
    }

    #[cfg(unix)]
    fn folder(&self) -> &Path {
        self.path.parent().unwrap()
    }

    fn elsewhere(&self) -> PathBuf {
        self.root.path().join("elsewhere")
    }

    /// The bytes at the database's path, if there is a file.
    fn bytes(&self) -> Option<Vec<u8>> {
        fs::read(&self.path).ok()
    }

    fn assert_backup_is_whole(&self, db: &Db) {
        let rescued = self.root.path().join("rescued.db");
        Upkeep::new().overwrite(true).backup(db, &rescued).unwrap();
        let rescued = Db::open(rescued).unwrap();
        assert_eq!(rescued.zscore("board", "ada").unwrap(), Some(12.0));
        assert_eq!(rescued.get("7").unwrap().unwrap(), value("new", 7).as_str());

        let mut exported = Vec::new();
        Transfer::new().export(db, Format::Resp, &mut exported).unwrap();
        let exported = String::from_utf8(exported).unwrap();
        assert!(exported.contains("ada") && exported.contains(&value("new", 7)));
    }
}

fn value(version: &str, key: u32) -> String {
    format!("{version} {key:0500}")
}

/// A word that the error must have, and what happens to the file.
type Accident = (&'static str, fn(&Device));

/// The handle's file keeps its bytes, and loses its path.
const REMOVALS: &[Accident] = &[
    // Wine puts off deleting an open file until it is closed, and gives no sign of that.
    #[cfg(not(all(windows, rungdb_cross)))]
    ("deleted", |device| fs::remove_file(&device.path).unwrap()),
    ("moved", |device| fs::rename(&device.path, device.elsewhere()).unwrap()),
    REPLACING,
    // Windows does not move a folder with an open file in it, and not every version deletes one.
    #[cfg(unix)]
    ("deleted", |device| fs::remove_dir_all(device.folder()).unwrap()),
    #[cfg(unix)]
    ("moved", |device| fs::rename(device.folder(), device.elsewhere()).unwrap()),
];

const REPLACING: Accident = ("replaced", |device| {
    // Windows does not rename over an open file.
    if cfg!(windows) {
        fs::rename(&device.path, device.elsewhere()).unwrap();
    }
    fs::rename(&device.backup, &device.path).unwrap();
});

/// The handle's file keeps its path, and loses its bytes.
const OVERWRITES: [Accident; 4] = [
    ("overwritten", |device| copy_over(&device.backup, &device.path)),
    ("overwritten", |device| fs::write(&device.path, "no database").unwrap()),
    ("overwritten", |device| truncate(&device.path, 0)),
    ("overwritten", |device| truncate(&device.path, 20_000)),
];

/// Unlike `fs::copy`, it writes into the file that is at `to` on every platform, even if that is open.
fn copy_over(from: &Path, to: &Path) {
    fs::write(to, fs::read(from).unwrap()).unwrap();
}

fn truncate(path: &Path, len: u64) {
    fs::File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}

#[track_caller]
fn assert_replaced<T: std::fmt::Debug>(result: rungdb::Result<T>, word: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Replaced, "{error}");
    let message = error.to_string();
    assert!(message.contains("game.db: ") && message.contains(word), "{message}");
}

#[test]
fn every_call_that_saves_notices_and_leaves_the_new_file_alone() {
    type Call = fn(&Db) -> rungdb::Result<()>;
    let calls: [Call; 6] = [
        Db::flush,
        Db::suspend,
        Db::close,
        Db::compact,
        Db::release_memory,
        // Too large for the log, so it commits as a checkpoint.
        |db| db.set("large", vec![1; 300_000]),
    ];
    for (word, accident) in REMOVALS.iter().copied().chain(OVERWRITES) {
        for call in calls {
            let device = Device::with_keys(100);
            let db = device.play(periodic());
            accident(&device);
            let bytes = device.bytes();
            assert_replaced(call(&db), word);
            assert!(db.set("k", "v").is_err());
            drop(db);
            assert!(device.bytes() == bytes, "the {word} file was written to");
        }
    }
}

#[test]
fn the_first_write_after_a_pause_is_refused_and_changes_nothing() {
    for (word, accident) in REMOVALS.iter().copied().chain(OVERWRITES) {
        for durability in [Durability::Sync, Durability::Periodic] {
            let device = Device::with_keys(100);
            let db = device.play(Db::options().durability(durability));
            accident(&device);
            let bytes = device.bytes();
            std::thread::sleep(PAUSE);
            assert_replaced(db.zadd("board", "ada", 13.0), word);
            assert_eq!(db.zscore("board", "ada").unwrap(), Some(12.0));
            drop(db);
            assert!(device.bytes() == bytes, "the {word} file was written to");
        }
    }
}

#[test]
fn writing_without_a_pause_is_refused_too() {
    for (word, accident) in REMOVALS.iter().copied().chain(OVERWRITES) {
        let device = Device::with_keys(100);
        let db = device.play(Db::options());
        accident(&device);
        let start = Instant::now();
        let mut outcome = Ok(0.0);
        while outcome.is_ok() && start.elapsed() < Duration::from_secs(5) {
            outcome = db.zincrby("board", "ada", 1.0);
        }
        assert_replaced(outcome, word);
    }
}

#[test]
fn dropping_the_handle_leaves_a_restored_backup_alone() {
    let device = Device::with_keys(100);
    let db = device.play(periodic());
    copy_over(&device.backup, &device.path);
    drop(db);
    assert!(device.bytes() == fs::read(&device.backup).ok());
}

#[test]
fn an_earlier_copy_with_the_same_header_is_noticed() {
    for writes_go_on in [false, true] {
        let device = Device::with_keys(100);
        let db = device.play(periodic());
        copy_over(&device.path, &device.backup);
        db.zadd("board", "bo", 7.0).and(db.flush()).unwrap();
        copy_over(&device.backup, &device.path);
        if writes_go_on {
            // It may come before the next check, and must not hide that the one before it is gone.
            _ = db.zadd("board", "cy", 3.0);
        }
        assert_replaced(db.flush(), "overwritten");
    }
}

#[test]
fn what_a_removed_file_held_can_be_saved_even_after_suspending_or_closing() {
    for &(word, accident) in REMOVALS {
        for notice in [Db::flush, Db::suspend, Db::close] {
            let device = Device::with_keys(100);
            let db = device.play(periodic());
            accident(&device);
            assert_replaced(notice(&db), word);
            device.assert_backup_is_whole(&db);
        }
    }
}

#[test]
fn what_memory_holds_of_an_overwritten_file_can_be_saved() {
    let device = Device::with_keys(100);
    fs::remove_file(&device.path).unwrap();
    let db = device.play(periodic());
    db.set("7", value("new", 7)).unwrap();
    copy_over(&device.backup, &device.path);
    device.assert_backup_is_whole(&db);
}

#[test]
fn no_answer_comes_from_the_bytes_that_overwrote_the_file() {
    // More than the caches hold. The two files have the same layout, so each page finds a likeness.
    const KEYS: u32 = 10_000;
    for options in [periodic(), read_only()] {
        let device = Device::with_keys(KEYS);
        let options = options.memory_budget(1 << 20).indexing(Indexing::FirstUse);
        let db = options.open(&device.path).unwrap();
        assert_eq!(db.keys("*").unwrap().len(), KEYS as usize);
        copy_over(&device.backup, &device.path);

        for key in 0..KEYS {
            match db.get(key.to_string()) {
                Ok(found) => assert!(found.unwrap() == value("new", key).as_str(), "key {key}"),
                failed => assert_replaced(failed, "overwritten"),
            }
        }
        assert_replaced(db.backup(device.elsewhere()), "overwritten");
        assert_replaced(db.check(), "overwritten");
        assert!(!device.elsewhere().exists());
    }
}

#[test]
fn rolling_back_a_large_transaction_survives_truncation() {
    let device = Device::with_keys(100);
    let db = device.play(periodic().memory_budget(1 << 20));
    let outcome = db.transaction(|tx| {
        (0..100).try_for_each(|key| tx.set(key.to_string(), [1; 20_000]))?;
        truncate(&device.path, 0);
        Ok(())
    });
    assert_replaced(outcome, "overwritten");
    drop(db);
    assert_eq!(device.bytes().unwrap().len(), 0);
}

#[test]
fn a_read_only_handle_keeps_its_state_when_the_file_is_removed() {
    for &(word, accident) in REMOVALS {
        let device = Device::with_keys(100);
        let _writer = device.play(periodic());
        let reader = read_only().open(&device.path).unwrap();
        accident(&device);
        let error = reader.refresh().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains(word), "{error}");
        device.assert_backup_is_whole(&reader);
    }
}

#[test]
fn a_read_only_handle_notices_another_database_or_an_earlier_copy() {
    for is_same_database in [false, true] {
        let device = Device::with_keys(100);
        if is_same_database {
            copy_over(&device.path, &device.backup);
            drop(device.play(periodic()));
        }
        let reader = read_only().open(&device.path).unwrap();
        copy_over(&device.backup, &device.path);
        assert_replaced(reader.refresh(), "overwritten");
    }
}

#[test]
fn suspending_and_resuming_switches_to_the_restored_file() {
    for (word, accident) in [REPLACING, OVERWRITES[0]] {
        for is_suspended_first in [false, true] {
            let device = Device::with_keys(100);
            let db = device.play(periodic());
            let changes = db.changes("*").unwrap();
            if is_suspended_first {
                db.suspend().unwrap();
                accident(&device);
            } else {
                accident(&device);
                assert_replaced(db.suspend(), word);
            }
            db.resume().unwrap();
            assert_eq!(changes.recv(Duration::ZERO).unwrap(), Some(Event::Missed));
            assert_eq!(db.get("7").unwrap().unwrap(), value("old", 7).as_str());
            db.set("k", "v").and(db.close()).unwrap();
            assert_eq!(Db::open(&device.path).unwrap().dbsize().unwrap(), 101);
        }
    }
}

#[test]
#[cfg(unix)] // On Windows, making one takes a privilege.
fn a_symbolic_link_that_is_pointed_elsewhere_counts_as_a_replacement() {
    let device = Device::with_keys(100);
    fs::rename(&device.path, device.elsewhere()).unwrap();
    std::os::unix::fs::symlink(device.elsewhere(), &device.path).unwrap();
    let db = device.play(periodic());
    db.flush().unwrap();
    fs::remove_file(&device.path).unwrap();
    std::os::unix::fs::symlink(&device.backup, &device.path).unwrap();
    assert_replaced(db.flush(), "replaced");
}

#[cfg(feature = "server")]
#[test]
fn a_server_refuses_to_save_and_goes_on_reading() {
    use redis::Commands;

    let device = Device::with_keys(100);
    let db = device.play(periodic());
    let server = rungdb::server::Server::options().tcp(([127, 0, 0, 1], 0)).start(&db).unwrap();
    let client = redis::Client::open(format!("redis://{}", server.addresses()[0])).unwrap();
    let save = || redis::cmd("SAVE").exec(&mut client.get_connection().unwrap());
    save().unwrap();
    fs::rename(&device.path, device.elsewhere()).unwrap();
    for _ in 0..2 {
        assert!(save().unwrap_err().to_string().contains("moved"));
    }
    let score: f64 = client.get_connection().unwrap().zscore("board", "ada").unwrap();
    assert_eq!(score, 12.0);
}

/// The copy has the same header and a shorter WAL, so the reader looks for new records too far on.
#[test]
fn a_reader_follows_the_writer_of_an_earlier_copy_that_was_put_back() {
    let (_folder, mut path) = crate::scratch();
    let first = periodic().open(&path).unwrap();
    first.set("kept", "1").unwrap();
    let earlier = fs::read(&path).unwrap();
    first.set("lost", "a value that makes for a longer record").unwrap();
    let reader = crate::read_only().open(crate::crash(&mut path)).unwrap();
    assert!(reader.exists("lost").unwrap());

    fs::write(&path, earlier).unwrap();
    let writer = periodic().open(&path).unwrap();
    writer.set("new", "2").unwrap();
    assert!(reader.refresh().unwrap());
    assert_eq!(reader.keys("*").unwrap(), ["kept", "new"]);
}

#[test]
fn a_reader_tells_a_newer_format_from_an_overwritten_file() {
    let (_folder, path) = crate::scratch();
    periodic().open(&path).unwrap().set("k", "v").unwrap();
    let reader = crate::read_only().open(&path).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    for version_at in [8, 4096 + 8] {
        bytes[version_at] = 3;
    }
    fs::write(&path, bytes).unwrap();
    assert_eq!(reader.refresh().unwrap_err().kind(), ErrorKind::NewerFormat);
}
