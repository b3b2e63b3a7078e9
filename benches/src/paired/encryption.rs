//! An encrypted file beside a plain one, and beside SQLCipher.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use rungdb::{Db, Key, Options};

use super::sqlcipher::SqlCipher;
use super::{alternate, print_heading, print_row, time_per_pick, time_sustained};
use crate::config::Config;
use crate::scale::setup::{load_board, periodic_options};
use crate::workload::{BOARD, Pick, Picks};

fn raw_key() -> Key {
    Key::raw([7; 32])
}

/// The seconds from opening a closed file until its first rank.
fn time_opening(options: &Options, path: &Path) -> Result<f64> {
    let start = Instant::now();
    let db = options.open(path)?;
    ensure!(db.zrevrank(BOARD, Pick::initial(0).name)?.is_some());
    let seconds = start.elapsed().as_secs_f64();
    db.close()?;
    Ok(seconds)
}

fn zincrby(db: &Db, pick: &Pick) -> rungdb::Result<()> {
    db.zincrby(BOARD, pick.name, pick.increment().into()).map(drop)
}

fn zrevrank(db: &Db, pick: &Pick) -> rungdb::Result<()> {
    db.zrevrank(BOARD, pick.name).map(|rank| _ = black_box(rank))
}

/// Prints the two tables.
pub fn run(config: &Config, folder: &Path) -> Result<()> {
    let sqlcipher = SqlCipher::create(&folder.join("sqlcipher"), config.members)?;
    let paths = ["plain", "raw key", "passphrase"].map(|name| folder.join(name));
    // Each opening gets a new `Key`, as one that has been used remembers what it has derived.
    let options = |file| match file {
        0 => periodic_options(),
        1 => periodic_options().key(raw_key()),
        _ => periodic_options().key(Key::passphrase("correct horse")),
    };
    for (file, path) in paths.iter().enumerate() {
        let db = options(file).open(path)?;
        load_board(&db, config.members, Pick::score)?;
        db.close()?;
    }

    print_heading(["plain", "encrypted"]);
    for (encrypted, title) in [(1, "raw key"), (2, "passphrase")] {
        let costs = alternate(config, |variant, _| {
            time_opening(&options(variant * encrypted), &paths[variant * encrypted])
        });
        print_row(&format!("Open until the first rank, {title}"), costs?);
    }
    let dbs = [options(0).open(&paths[0])?, options(1).open(&paths[1])?];
    let picks = |seed| Picks::new(seed, config.members);
    let time = |db, seed, step: fn(&Db, &Pick) -> _| {
        time_sustained(config, db, picks(seed), |pick| step(db, pick))
    };
    print_row("ZREVRANK", alternate(config, |variant, seed| time(&dbs[variant], seed, zrevrank))?);
    print_row("ZINCRBY", alternate(config, |variant, seed| time(&dbs[variant], seed, zincrby))?);

    println!();
    print_heading(["encrypted", &format!("SQLCipher, on SQLite {}", sqlcipher.sqlite_release())]);
    let costs = alternate(config, |variant, seed| match variant {
        0 => time(&dbs[1], seed, zincrby),
        _ => time_per_pick(config, picks(seed), |batch| {
            batch.iter().try_for_each(|pick| sqlcipher.zincrby(pick))
        }),
    });
    print_row("ZINCRBY", costs?);
    Ok(())
}
