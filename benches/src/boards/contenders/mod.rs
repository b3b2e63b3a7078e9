//! A leaderboard on each of the databases under test, which are set up as in the speed table.

mod kevy;
mod labels;
mod redis;
mod rungdb;
mod sqlite;

use std::path::Path;

use anyhow::{Context, Result};

use self::kevy::Commit;
use super::interface::{Board, Shape};
use crate::contenders::{Contender, Mode, Store};

pub struct OpenBoard {
    // Fields drop in this order: the board, then its database.
    pub board: Box<dyn Board>,
    pub store: Box<dyn Store>,
}

impl OpenBoard {
    /// Opens the board in `folder`, or creates it if the folder is empty.
    pub fn open(contender: Contender, folder: &Path, mode: Mode, shape: Shape) -> Result<Self> {
        match contender {
            Contender::Rungdb | Contender::RungdbShared | Contender::RungdbUnverified => {
                rungdb::open(folder, mode, shape, contender.rungdb_options())
            }
            Contender::Sqlite => sqlite::open(folder, mode, shape),
            Contender::Redis => redis::open(folder, mode, shape),
            Contender::Kevy => kevy::open(folder, mode, shape, Commit::Atomic),
            Contender::KevyPlain => kevy::open(folder, mode, shape, Commit::Plain),
        }
        .with_context(|| format!("cannot open a board on {}", contender.title()))
    }

    pub fn close(self) -> Result<()> {
        drop(self.board);
        self.store.close()
    }
}
