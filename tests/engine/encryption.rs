//! Encrypted files. The simulations crash and damage them, and `released` has their fixtures.

use std::fs;
use std::ops::Range;
use std::path::Path;

use rungdb::ErrorKind::{Busy, Corrupt, InvalidInput, NewerFormat, NotEncrypted, WrongKey};
use rungdb::interchange::Transfer;
use rungdb::{Db, ErrorKind, Key, Options, Upkeep};

use crate::{crash, periodic, scratch};

/// It is in every key, member and value that these tests write.
const SECRET: &str = "ada-lovelace";
const SEALED_PAGE: usize = 4128;

fn key(number: u8) -> Key {
    Key::raw([number; 32])
}

fn keyed() -> Options {
    periodic().key(key(1))
}

fn fill(db: &Db, members: u32) {
    db.zadd_many(SECRET, (0..members).map(|n| (format!("{SECRET}{n}"), n.into()))).unwrap();
    db.set(format!("{SECRET}:long"), SECRET.repeat(2000)).unwrap();
}

fn shows_secret(path: &Path) -> bool {
    shows(path, SECRET)
}

/// Whether any file at or under `path` has `text` in it.
fn shows(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(folder) => folder.flatten().any(|entry| shows(&entry.path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| contains(&bytes, text.as_bytes())),
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// How opening a file of `bytes` fails, which must be the same for a reader, and change nothing.
#[track_caller]
fn refusal(options: &Options, bytes: &[u8]) -> ErrorKind {
    let (_folder, path) = scratch();
    fs::write(&path, bytes).unwrap();
    let kind = options.open(&path).unwrap_err().kind();
    assert_eq!(options.clone().read_only(true).open(&path).unwrap_err().kind(), kind);
    assert!(fs::read(&path).unwrap() == bytes, "the file was changed");
    kind
}

/// A closed file, and one with three more commits in its WAL. The last two are of equal length.
fn specimens(options: &Options) -> [Vec<u8>; 2] {
    let (_folder, mut path) = scratch();
    let db = options.open(&path).unwrap();
    fill(&db, 500);
    db.compact().and_then(|()| db.close()).unwrap();
    let closed = fs::read(&path).unwrap();
    let db = options.open(&path).unwrap();
    (0..3).for_each(|n| _ = db.zincrby(SECRET, format!("{SECRET}{n}"), 1.0).unwrap());
    [closed, fs::read(crash(&mut path)).unwrap()]
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> usize {
    bytes[at..][..N].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Changes both header slots, and corrects their checksums.
fn with_header(bytes: &[u8], change: impl Fn(&mut [u8])) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for slot in bytes.chunks_mut(4096).take(2) {
        change(slot);
        let checksum = crc32fast::hash(&slot[..124]);
        slot[124..128].copy_from_slice(&checksum.to_le_bytes());
    }
    bytes
}

/// Where the WAL record with `index` is in a crashed specimen, without its padding.
fn record(bytes: &[u8], index: usize) -> Range<usize> {
    let start = match index {
        0 => number::<8>(bytes, 48) + number::<8>(bytes, 64),
        _ => record(bytes, index - 1).end.next_multiple_of(4),
    };
    start..start + 20 + number::<4>(bytes, start + 12)
}

/// Changes a WAL record, and corrects its checksum.
fn with_record(bytes: &[u8], index: usize, change: impl Fn(&mut [u8])) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    let record = &mut changed[record(bytes, index)];
    change(record);
    let mut checksum = crc32fast::Hasher::new_with_initial(number::<4>(bytes, 16) as u32);
    checksum.update(&record[4..]);
    record[..4].copy_from_slice(&checksum.finalize().to_le_bytes());
    changed
}

#[test]
fn nothing_is_readable_while_open_spilling_crashed_closed_or_copied() {
    for (options, is_readable) in [(periodic(), true), (keyed(), false)] {
        let (folder, path) = scratch();
        let assert_readability = || assert_eq!(shows_secret(folder.path()), is_readable);
        let db = options.memory_budget(1 << 20).open(&path).unwrap();
        fill(&db, 100);
        assert_readability();
        let before = db.info().unwrap();
        db.transaction(|tx| {
            (0..300).try_for_each(|n| tx.set(format!("{SECRET}{n}"), SECRET.repeat(1000)))?;
            assert_readability();
            Ok(())
        })
        .unwrap();
        assert!(db.info().unwrap().checkpoints > before.checkpoints);
        assert_eq!(before.is_encrypted, !is_readable);
        db.del_many((0..300).map(|n| format!("{SECRET}{n}"))).unwrap();
        db.compact().unwrap();
        let mut upkeep = Upkeep::new().on_progress(|_| assert_readability());
        upkeep.backup(&db, folder.path().join("backup.db")).unwrap();
        db.close().unwrap();
        assert_readability();
    }
}

#[test]
fn the_temporary_databases_of_a_replay_are_encrypted() {
    /// Looks at the temporary files once all commands before it have run.
    struct Probe<'a>(&'a mut Option<bool>, &'a str);
    impl std::io::Read for Probe<'_> {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            let entries = std::env::temp_dir().read_dir()?.flatten();
            let mut replays =
                entries.filter(|it| it.file_name().to_string_lossy().starts_with("rungdb-replay-"));
            self.0.get_or_insert_with(|| replays.any(|it| shows(&it.path(), self.1)));
            Ok(0)
        }
    }
    for (options, is_readable) in [(keyed(), false), (periodic(), true)] {
        let (_folder, path) = scratch();
        let db = options.open(&path).unwrap();
        let mut was_readable = None;
        // Other runs of this test share the temporary folder.
        let secret = format!("{SECRET}-{}", fastrand::u64(..));
        let commands =
            format!("*3\r\n$3\r\nSET\r\n$4\r\nname\r\n${}\r\n{secret}\r\n", secret.len());
        let source = std::io::Read::chain(commands.as_bytes(), Probe(&mut was_readable, &secret));
        Transfer::new().replay(&db, [("", source)]).unwrap();
        assert_eq!(db.get("name").unwrap().unwrap(), &*secret);
        assert_eq!(was_readable, Some(is_readable));
    }
}

#[test]
fn a_wrong_missing_or_needless_key_is_refused() {
    for bytes in specimens(&keyed()) {
        for options in [periodic(), periodic().key(key(2)), periodic().key(Key::passphrase("a"))] {
            assert_eq!(refusal(&options, &bytes), WrongKey);
        }
    }
    for bytes in specimens(&periodic()) {
        assert_eq!(refusal(&keyed(), &bytes), NotEncrypted);
    }
    let (_folder, path) = scratch();
    assert_eq!(periodic().key(Key::passphrase("")).open(&path).unwrap_err().kind(), InvalidInput);
    assert!(!path.exists());

    let options = periodic().key(Key::passphrase(SECRET));
    let db = options.open(&path).unwrap();
    let error = Upkeep::new().key(Key::passphrase("ada")).check(&path).unwrap_err();
    assert_eq!(
        (error.kind(), Upkeep::new().check(&path).unwrap_err().kind()),
        (WrongKey, WrongKey)
    );
    let shown = format!("{options:?} {db:?} {error:?} {:?}", Key::passphrase(SECRET));
    assert!(!shown.contains("ada") && !shown.contains("97, 100"), "{shown}");
}

#[test]
fn a_changed_header_is_refused() {
    let [_, crashed] = specimens(&keyed());
    // The epoch, salt, generation, checkpoint, position, hint and MAC.
    for at in [12, 16, 24, 32, 64, 72, 108] {
        assert_eq!(
            refusal(&keyed(), &with_header(&crashed, |slot| slot[at] ^= 4)),
            Corrupt,
            "{at}"
        );
    }
    let without_wal = with_header(&crashed, |slot| slot[48..64].fill(0));
    assert_eq!(refusal(&keyed(), &without_wal), Corrupt);
    let called_plain = with_header(&crashed, |slot| (slot[8], slot[20]) = (1, 0));
    assert_eq!(refusal(&keyed(), &called_plain), NotEncrypted);
    let called_new = with_header(&called_plain, |slot| slot[32..40].fill(0));
    assert_eq!(refusal(&keyed(), &called_new), NotEncrypted);
    assert_eq!(refusal(&keyed(), &with_header(&crashed, |slot| slot[80] = 3)), NewerFormat);

    let passphrase = periodic().key(Key::passphrase("a"));
    for cost in [[2, 1, 1, 1], [2, 11, 1, 0], [2, 0, 1, 0], [2, 1, 0, 0], [2, 255, 255, 255]] {
        let costly = with_header(&crashed, |slot| slot[80..84].copy_from_slice(&cost));
        assert_eq!(refusal(&passphrase, &costly), Corrupt);
    }
}

#[test]
fn a_record_cannot_be_changed_moved_or_taken_from_another_file() {
    let [_, crashed] = specimens(&keyed());
    let [_, other] = specimens(&keyed());
    let replacing = |source: &[u8], index| {
        let new = &source[record(source, index)];
        with_record(&crashed, 2, |record| record[8..].copy_from_slice(&new[8..]))
    };
    assert!(replacing(&crashed, 2) == crashed);
    assert_eq!(refusal(&keyed(), &replacing(&crashed, 1)), Corrupt);
    assert_eq!(refusal(&keyed(), &replacing(&other, 2)), Corrupt);
    for at in [8, 16, 20, 33, 50, 60] {
        let changed = with_record(&crashed, 2, |record| record[at] ^= 4);
        assert_eq!(refusal(&keyed(), &changed), Corrupt, "{at}");
    }
}

#[test]
fn a_record_or_a_header_cannot_be_taken_from_a_copy_that_has_diverged() {
    let [closed, _] = specimens(&keyed());
    let go_on = |bytes: &[u8], member: &str, closes: bool| {
        let (_folder, mut path) = scratch();
        fs::write(&path, bytes).unwrap();
        let db = keyed().open(&path).unwrap();
        db.zadd(SECRET, member, 1.0).and(db.zadd(SECRET, member, 999_999.0)).unwrap();
        if closes {
            db.compact().and_then(|()| db.close()).unwrap();
        }
        fs::read(crash(&mut path)).unwrap()
    };
    let mine = go_on(&closed, "me", false);
    let mut spliced = go_on(&closed, "bo", false);
    spliced[record(&mine, 0)].copy_from_slice(&mine[record(&mine, 0)]);
    assert_eq!(refusal(&keyed(), &spliced), Corrupt);

    let mut later = go_on(&closed, "me", true);
    later[..8192].copy_from_slice(&closed[..8192]);
    assert_eq!(refusal(&keyed(), &later), Corrupt);
}

#[test]
fn a_page_cannot_be_changed_moved_or_taken_from_another_file() {
    let [closed, _] = specimens(&keyed());
    let [other, _] = specimens(&keyed());
    let page = |number| 12288 + number * SEALED_PAGE..12288 + (number + 1) * SEALED_PAGE;
    let (_folder, path) = scratch();
    let pages = 2..number::<8>(&closed, 40) / 4096;
    let mut refusals = 0;
    for number in pages.clone() {
        let mut flipped = closed[page(number)].to_vec();
        // The unused end of a page, which no checksum of the store covers.
        flipped[4095] ^= 1;
        let outcomes = [&flipped, &closed[page(number - 1)], &other[page(number)]].map(|new| {
            let mut changed = closed.clone();
            changed[page(number)].copy_from_slice(new);
            fs::write(&path, changed).unwrap();
            keyed().read_only(true).open(&path).err().map(|error| error.kind())
        });
        // A free page does not matter.
        assert!(outcomes == [Some(Corrupt); 3] || outcomes == [None; 3], "{outcomes:?}");
        refusals += usize::from(outcomes[0].is_some());
    }
    assert!(refusals >= 10, "{refusals} of {pages:?}");
}

#[test]
fn a_reader_follows_a_writer_through_checkpoints_and_suspension() {
    let (_folder, path) = scratch();
    let db = keyed().open(&path).unwrap();
    let reader = keyed().read_only(true).open(&path).unwrap();
    for round in 1..=30 {
        fill(&db, 40 * round);
        db.set("padding", format!("{round:020000}")).unwrap();
        if round % 10 == 0 {
            db.suspend().and_then(|()| db.resume()).unwrap();
        }
        assert!(reader.refresh().unwrap());
        assert_eq!(reader.zcard(SECRET).unwrap(), u64::from(40 * round));
    }
    // One more commit reaches it as a record, which leaves its sorted set in memory.
    reader.zscore(SECRET, "last").unwrap();
    let loads = reader.info().unwrap().sorted_set_loads;
    db.zadd(SECRET, "last", 1.5).and_then(|_| reader.refresh()).unwrap();
    assert_eq!(reader.zscore(SECRET, "last").unwrap(), Some(1.5));
    assert_eq!(reader.info().unwrap().sorted_set_loads, loads);
    assert_eq!(db.check().unwrap().problems, []);
}

#[test]
fn shared_writers_see_each_other_s_commits_through_checkpoints() {
    let (_folder, path) = scratch();
    let options = keyed().shared(true).busy_timeout(crate::HOUR);
    let writers = [(); 3].map(|()| options.open(&path).unwrap());
    std::thread::scope(|scope| {
        for db in &writers {
            scope.spawn(|| {
                for round in 0..100 {
                    db.zincrby(SECRET, SECRET, 1.0).unwrap();
                    db.set("padding", format!("{round}{SECRET}").repeat(100)).unwrap();
                }
            });
        }
    });
    assert!(writers[0].info().unwrap().checkpoints > 2 && !shows_secret(&path));
    assert_eq!(periodic().shared(true).open(&path).unwrap_err().kind(), WrongKey);
    assert_eq!(Upkeep::new().key(key(1)).decrypt(&path).unwrap_err().kind(), Busy);
    for db in writers {
        assert_eq!(db.zscore(SECRET, SECRET).unwrap(), Some(300.0));
        db.close().unwrap();
    }
    assert_eq!(keyed().open(&path).unwrap().check().unwrap().problems, []);
}

#[test]
fn a_file_is_whole_at_every_step_of_encrypting_rekeying_and_decrypting() {
    let (folder, path) = scratch();
    let [_, crashed] = specimens(&periodic());
    fs::write(&path, crashed).unwrap();
    let open = |key: &Option<Key>| {
        let options = key.iter().cloned().fold(periodic(), Options::key);
        let db = options.read_only(true).open(&path)?;
        assert_eq!(db.zscore(SECRET, format!("{SECRET}2"))?, Some(3.0));
        db.info()
    };
    for [old, new] in [[None, Some(1)], [Some(1), Some(2)], [Some(2), None]] {
        let [old, new] = [old, new].map(|number| number.map(key));
        let mut steps = 0;
        let upkeep = Upkeep::new().on_progress(|_| steps += usize::from(open(&old).is_ok()));
        let mut upkeep = old.iter().cloned().fold(upkeep, Upkeep::key);
        match &new {
            Some(new) => upkeep.encrypt(&path, new.clone()).unwrap(),
            None => upkeep.decrypt(&path).unwrap(),
        }
        drop(upkeep);
        assert_eq!(steps, 3);
        assert!(open(&old).is_err());
        assert_eq!(open(&new).unwrap().format_version, if new.is_some() { 2 } else { 1 });
        assert_eq!(shows_secret(&path), new.is_none());
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
    let _writer = periodic().open(&path).unwrap();
    assert_eq!(Upkeep::new().encrypt(&path, key(1)).unwrap_err().kind(), Busy);
}

#[cfg(unix)]
#[test]
fn encrypting_through_a_symbolic_link_encrypts_the_file_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, path) = scratch();
    let link = folder.path().join("link.db");
    fill(&periodic().open(&path).unwrap(), 1);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, &link).unwrap();
    Upkeep::new().encrypt(&link, key(1)).unwrap();
    assert!(link.is_symlink() && !shows_secret(&path));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_plain_file_without_its_header_is_not_recovered_as_an_encrypted_one() {
    let (folder, path) = scratch();
    let [mut closed, _] = specimens(&periodic());
    closed[..8192].fill(0);
    fs::write(&path, closed).unwrap();
    let output = folder.path().join("recovered.db");
    assert!(Upkeep::new().key(key(1)).recover(&path, &output).is_err());
    assert_eq!(Upkeep::new().recover(&path, &output).unwrap().keys, 2);
}
