//! Fuzzes opening an encrypted file that is overwritten in places, has parts copied over others, or
//! is truncated. Nothing may panic or hang, and a closed file must give an error or else its data. A
//! crashed file's data is not compared, since it may lose the end of its WAL.
//!
//! It also fuzzes the cost of hashing a passphrase, which a header states before it is authenticated.
#![no_main]

use std::sync::LazyLock;

use rungdb::{Bytes, Db, ErrorKind, Key, Options, Upkeep};
use rungdb_fuzz::{Damage, edit_header, options, specimens};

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

/// Opens a file whose header asks for a passphrase, hashed in `passes` over `mebibytes`.
fn open_with_cost(passes: u8, mebibytes: u16) {
    let is_allowed = (1..=10).contains(&passes) && (1..=256).contains(&mebibytes);
    // Higher costs run the same code, for up to minutes in an instrumented build.
    if is_allowed && u16::from(passes) * mebibytes > 2 {
        return;
    }
    let mut bytes = SPECIMENS[0].clone();
    let [low, high] = mebibytes.to_le_bytes();
    edit_header(&mut bytes, |slot| slot[80..84].copy_from_slice(&[2, passes, low, high]));
    let file = file_of(&bytes);
    let error = options().key(Key::passphrase("guess")).open(&file).unwrap_err();
    assert_eq!(error.kind(), if is_allowed { ErrorKind::WrongKey } else { ErrorKind::Corrupt });
}

libfuzzer_sys::fuzz_target!(|input: (Option<(u8, u16)>, bool, bool, Vec<Move>, Damage)| {
    let (cost, is_closed, is_verified, moves, damage) = input;
    if let Some((passes, mebibytes)) = cost {
        open_with_cost(passes, mebibytes);
    }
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
    if is_closed && let Ok(found) = found {
        assert!(found == *CLOSED_CONTENTS);
    }
});
