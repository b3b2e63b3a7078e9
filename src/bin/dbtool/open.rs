//! Opening the file for a short visit.

use std::path::Path;

use rungdb::{Db, Durability, Indexing, Options, Result};

#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub enum Mode {
    /// A killed process, and power loss
    #[default]
    Sync,
    /// A killed process; and power loss after a second, or once dbtool has ended
    Periodic,
}

/// Never creates or changes the file, and works beside a writer.
pub fn for_reading(file: &Path) -> Result<Db> {
    Db::options().indexing(Indexing::FirstUse).read_only(true).open(file)
}

pub fn for_writing(file: &Path, mode: Mode) -> Result<Db> {
    options(mode).open(file)
}

pub fn options(mode: Mode) -> Options {
    let durability = match mode {
        Mode::Sync => Durability::Sync,
        Mode::Periodic => Durability::Periodic,
    };
    Db::options().indexing(Indexing::FirstUse).durability(durability)
}
