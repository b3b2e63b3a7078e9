//! The databases under test, behind one interface.

mod digest;
mod interface;
pub mod kevy;
pub mod redis;
pub mod rungdb;
pub mod sqlite;

use std::path::Path;

use ::rungdb::{Db, Options};
use anyhow::{Context, Result};

pub use self::digest::Digest;
pub use self::interface::{Checkpoints, Client, MISSING, Mode, Request, Store};
use self::kevy::Kevy;
use self::redis::Redis;
use self::rungdb::Rungdb;
use self::sqlite::Sqlite;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Contender {
    Rungdb,
    /// rungdb with `Options::shared`.
    RungdbShared,
    /// rungdb with `Options::verify_up_to(0)`, which differs only in opening.
    RungdbUnverified,
    Sqlite,
    Redis,
    Kevy,
    /// kevy without transactions, which differs only in the table of boards.
    KevyPlain,
}

impl Contender {
    pub const PEERS: [Self; 5] =
        [Self::Sqlite, Self::Redis, Self::Kevy, Self::KevyPlain, Self::RungdbUnverified];

    /// The contender's name on the command line.
    pub fn id(self) -> &'static str {
        match self {
            Self::Rungdb => "rungdb",
            Self::RungdbShared => "rungdb-shared",
            Self::RungdbUnverified => "rungdb-unverified",
            Self::Sqlite => "sqlite",
            Self::Redis => "redis",
            Self::Kevy => "kevy",
            Self::KevyPlain => "kevy-plain",
        }
    }

    /// The contender's name in the report.
    pub fn title(self) -> &'static str {
        match self {
            Self::Sqlite => "SQLite",
            Self::Redis => "Redis",
            Self::KevyPlain => "kevy, not atomic",
            Self::RungdbUnverified => "rungdb, `verify_up_to(0)`",
            Self::Rungdb | Self::RungdbShared | Self::Kevy => self.id(),
        }
    }

    /// The contender's name, with the version if that is not fixed by this package.
    pub fn release(self) -> Result<String> {
        Ok(match self {
            Self::Sqlite => format!("SQLite {}", rusqlite::version()),
            Self::Redis => format!("Redis {}", redis::version()?),
            _ => self.title().to_owned(),
        })
    }

    /// The options that set this contender apart, if it is rungdb.
    pub fn rungdb_options(self) -> Options {
        match self {
            Self::RungdbShared => Db::options().shared(true),
            Self::RungdbUnverified => Db::options().verify_up_to(0),
            _ => Db::options(),
        }
    }

    /// Opens the database in `folder`, or creates it if the folder is empty.
    pub fn open(self, folder: &Path, mode: Mode) -> Result<Box<dyn Store>> {
        fn boxed(store: impl Store + 'static) -> Box<dyn Store> {
            Box::new(store)
        }
        match self {
            Self::Rungdb | Self::RungdbShared | Self::RungdbUnverified => {
                Rungdb::open(self.rungdb_options(), folder, mode).map(boxed)
            }
            Self::Sqlite => Sqlite::open(folder, mode, sqlite::SCHEMA).map(boxed),
            Self::Redis => Redis::open(folder, mode).map(boxed),
            Self::Kevy | Self::KevyPlain => Kevy::open(folder, mode).map(boxed),
        }
        .with_context(|| format!("cannot open {}", self.title()))
    }
}
