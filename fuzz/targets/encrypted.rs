//! Fuzzes opening an encrypted file that is overwritten in places, has parts copied over others, or
//! is truncated. It must give an error, or else data that the file has held.
#![no_main]

use std::sync::LazyLock;

use rungdb::{Bytes, Db, Key, Options, Upkeep};
use rungdb_fuzz::{Damage, options, specimens};

type Contents = Vec<(Bytes, Option<Bytes>)>;

/// A page of the store to copy over another, by their numbers.
type Move = (u8, u8);

fn key() -> Key {
    Key::raw([7; 32])
}

fn keyed() -> Options {
    options().key(key())
}

fn contents(db: &Db) -> rungdb::Result<Contents> {
    let mut keys = db.keys("*")?;
    keys.sort();
    keys.into_iter().map(|key| db.dump(&key).map(|value| (key, value))).collect()
}

fn file_of(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

static SPECIMENS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| specimens(&keyed()));

static CLOSED_CONTENTS: LazyLock<Contents> = LazyLock::new(|| {
    let file = file_of(&SPECIMENS[0]);
    contents(&keyed().open(&file).unwrap()).unwrap()
});

libfuzzer_sys::fuzz_target!(|input: (bool, bool, Vec<Move>, Damage)| {
    let (is_closed, is_verified, moves, damage) = input;
    let mut bytes = SPECIMENS[usize::from(!is_closed)].clone();
    let pages = (bytes.len() - 12288) / 4128;
    for (from, to) in moves {
        let [from, to] = [from, to].map(|number| 12288 + usize::from(number) % pages * 4128);
        bytes.copy_within(from..from + 4128, to);
    }
    damage.apply(&mut bytes);
    let file = file_of(&bytes);
    _ = Upkeep::new().key(key()).check(&file);
    let options = keyed().create(false).verify_up_to(if is_verified { u64::MAX } else { 0 });
    let found = options.open(&file).and_then(|db| contents(&db));
    // The crashed file may lose the end of its WAL, and so hold any of its earlier states.
    if is_closed && let Ok(found) = found {
        assert!(found == *CLOSED_CONTENTS);
    }
});
