//! The arguments that name a board, and opening it to read, to change, or for a dry run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail, ensure};
use rungdb::{Db, Leaderboard};

use super::copy;
use super::report::Report;
use crate::arguments::Flags;
use crate::show::progress;
use crate::{open, show, suggest};

#[derive(clap::Args)]
pub struct BoardArgs {
    /// The database
    pub file: PathBuf,
    /// The leaderboard
    board: OsString,
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    pub board: BoardArgs,
    /// Say what would change, and leave the file as it is
    #[arg(long, display_order = 99)]
    pub dry_run: bool,
}

/// The board called `name` in `db`, which is the file `file`. It is an error if there is none.
pub fn find(db: &Db, file: &Path, name: &[u8]) -> Result<Leaderboard> {
    if let Some(board) = Leaderboard::find(db, name)? {
        return Ok(board);
    }
    let hint =
        match (db.key_type(name)?, suggest::nearest(name, Leaderboard::names(db)?.into_iter())) {
            (Some(key_type), _) => format!(", only a {key_type} of that name"),
            (None, similar) if similar.is_empty() => "; `dbtool board list` lists them".into(),
            (None, similar) => similar,
        };
    bail!("{}: there is no leaderboard {}{hint}", file.display(), show::quoted(name))
}

/// The message for a member of whom the board has nothing.
pub fn unknown_member(board: &Leaderboard, member: &[u8]) -> String {
    format!("{} has no member {}", show::quoted(board.name()), show::quoted(member))
}

/// Fails unless the board has history, which `what` needs.
pub fn require_history(board: &Leaderboard, what: &str) -> Result<()> {
    ensure!(
        board.has_history(),
        "{what} needs a history, and {} has none; `dbtool board migrate --history` starts one",
        show::quoted(board.name())
    );
    Ok(())
}

impl BoardArgs {
    pub fn name(&self) -> &[u8] {
        self.board.as_encoded_bytes()
    }

    pub fn find_in(&self, db: &Db) -> Result<Leaderboard> {
        find(db, &self.file, self.name())
    }

    /// The board as it is at this moment, read-only.
    pub fn snapshot(&self) -> Result<(Db, Leaderboard)> {
        let db = open::snapshot(&self.file)?;
        let board = self.find_in(&db)?;
        Ok((db, board))
    }
}

impl ChangeArgs {
    /// Runs `work` on the board, or in a dry run on a copy of it, and prints its report.
    pub fn change(
        &self,
        flags: Flags,
        work: impl FnOnce(&Db, &Leaderboard) -> Result<Report>,
    ) -> Result<()> {
        self.run(flags, false, |db| work(db, &self.board.find_in(db)?))
    }

    /// Like [`change`](Self::change), for work that creates the board if it is missing.
    pub fn change_or_create(
        &self,
        flags: Flags,
        work: impl FnOnce(&Db) -> Result<Report>,
    ) -> Result<()> {
        self.run(flags, true, work)
    }

    fn run(
        &self,
        flags: Flags,
        may_be_missing: bool,
        work: impl FnOnce(&Db) -> Result<Report>,
    ) -> Result<()> {
        let spinner = progress::spinner("working");
        let report = if self.dry_run {
            work(&self.copy(may_be_missing)?)
        } else {
            open::visit(&open::writing(flags.writing).create(false), &self.board.file, work)
        };
        drop(spinner);
        report?.print(flags, self.dry_run)
    }

    fn copy(&self, may_be_missing: bool) -> Result<Db> {
        // A ranking stays in the file for some days after it has expired, where a migration or a
        // repair can still reach it. In 1970 none has expired.
        let db = open::with(&open::reading().clock(|| UNIX_EPOCH), &self.board.file)?;
        if may_be_missing && Leaderboard::find(&db, self.board.name())?.is_none() {
            return Ok(Db::in_memory()?);
        }
        Ok(copy::in_memory(&db, &self.board.find_in(&db)?)?.0)
    }
}
