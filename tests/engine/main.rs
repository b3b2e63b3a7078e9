//! The engine through the public API, on real files.

mod blocking;
mod collections;
mod events;
mod full_disk;
mod inspection;
mod opening;
mod transactions;
mod upkeep;

use std::path::PathBuf;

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
