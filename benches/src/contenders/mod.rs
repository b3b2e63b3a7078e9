//! The databases under test, behind one interface.

mod digest;
mod interface;
mod kevy;
pub mod redis;
mod rungdb;
mod sqlite;

use std::path::Path;

use anyhow::{Context, Result};

pub use self::digest::Digest;
pub use self::interface::{Client, Mode, Request, Store};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Contender {
    Rungdb,
    /// rungdb with `Options::shared`.
    RungdbShared,
    Sqlite,
    Redis,
    Kevy,
}

impl Contender {
    pub const PEERS: [Self; 3] = [Self::Sqlite, Self::Redis, Self::Kevy];

    /// The contender's name on the command line.
    pub fn id(self) -> &'static str {
        match self {
            Self::Rungdb => "rungdb",
            Self::RungdbShared => "rungdb-shared",
            Self::Sqlite => "sqlite",
            Self::Redis => "redis",
            Self::Kevy => "kevy",
        }
    }

    /// The contender's name in the report.
    pub fn title(self) -> &'static str {
        match self {
            Self::Sqlite => "SQLite",
            Self::Redis => "Redis",
            Self::Rungdb | Self::RungdbShared | Self::Kevy => self.id(),
        }
    }

    /// The contender's name, with the version if that is not fixed by this package.
    pub fn release(self) -> Result<String> {
        Ok(match self {
            Self::Sqlite => format!("SQLite {}", rusqlite::version()),
            Self::Redis => format!("Redis {}", redis::version()?),
            Self::Rungdb | Self::RungdbShared | Self::Kevy => self.title().to_owned(),
        })
    }

    /// Opens the database in `folder`, or creates it if the folder is empty.
    pub fn open(self, folder: &Path, mode: Mode) -> Result<Box<dyn Store>> {
        match self {
            Self::Rungdb => rungdb::open(folder, mode, false),
            Self::RungdbShared => rungdb::open(folder, mode, true),
            Self::Sqlite => sqlite::open(folder, mode),
            Self::Redis => redis::open(folder, mode),
            Self::Kevy => kevy::open(folder, mode),
        }
        .with_context(|| format!("cannot open {}", self.title()))
    }
}
