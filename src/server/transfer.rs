//! The commands that write to several databases, and so to several files: MOVE, SWAPDB and FLUSHALL.
//!
//! Each takes effect with its first commit, which also stores a note of what remains to be done in
//! the other files. Those are written next, and then the note is deleted. Every one of these commits
//! is synced before the next. A server that starts and finds a note does what remains.
//!
//! Where files are shared, another server may have gone on writing since the crash. So there SWAPDB
//! is refused, and an interrupted FLUSHALL is left as it is.

use super::databases::Databases;
use crate::db::{Db, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Bytes, Event};

/// The name of the file that holds one database's keys during a SWAPDB.
const SWAP_FILE: &str = "db-swap";

/// What remains to be done after a transfer's first commit.
enum Remainder {
    /// Deleting a key from the database that it was moved from.
    Delete(usize, Bytes),
    /// Replacing a database's keys with those in the swap file.
    Refill(usize),
    /// Emptying all further databases.
    Clear,
}

impl Remainder {
    fn encode(&self) -> Bytes {
        match self {
            Self::Delete(index, key) => Bytes::concat(&[&[b'd', *index as u8], key]),
            Self::Refill(index) => Bytes::concat(&[&[b'r', *index as u8]]),
            Self::Clear => "c".into(),
        }
    }

    fn decode(note: &[u8]) -> Result<Self> {
        match *note {
            [b'd', index, ref key @ ..] => Ok(Self::Delete(index.into(), key.into())),
            [b'r', index] => Ok(Self::Refill(index.into())),
            [b'c'] => Ok(Self::Clear),
            _ => Err(Error::corrupt("the note of an unfinished command is malformed")),
        }
    }
}

/// One such command. This thread must not have locked any database.
pub(super) struct Transfer<'a> {
    databases: &'a mut Databases,
    /// The changes that it has committed, each with its database, if the server tracks changes.
    pub changes: Vec<(usize, Event)>,
    /// Whether it has made its first commit.
    pub has_taken_effect: bool,
    /// Whether a note may be stored.
    is_unfinished: bool,
}

impl<'a> Transfer<'a> {
    pub fn new(databases: &'a mut Databases) -> Self {
        Self { databases, changes: Vec::new(), has_taken_effect: false, is_unfinished: false }
    }

    /// Runs `command`. If that fails half way, the further databases are refused from then on:
    /// finishing it later would overwrite whatever had been written to them.
    pub fn run<T>(&mut self, command: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        command(self).map_err(|error| {
            if !self.is_unfinished && !error.is_outcome_unknown() {
                return error;
            }
            let error = error.noting("restart the server to finish a MOVE, SWAPDB or FLUSHALL");
            self.databases.refusal.insert(error).clone()
        })
    }

    /// Runs `body` as a transaction on a database, and syncs it.
    fn commit<T>(
        &mut self,
        index: usize,
        body: impl FnOnce(&mut Self, &Writer) -> Result<T>,
    ) -> Result<T> {
        let (value, events) = self.databases.find_or_create(index)?.transaction(|tx| {
            let value = body(self, tx)?;
            tx.with_txn(|txn| txn.flush_on_commit())?;
            Ok((value, self.databases.take_own_events(index, tx)))
        })?;
        self.changes.extend(events.into_iter().map(|event| (index, event)));
        Ok(value)
    }

    /// Makes the first commit, in which `body` runs.
    fn begin(
        &mut self,
        index: usize,
        remainder: &Remainder,
        body: impl FnOnce(&mut Self, &Writer) -> Result<()>,
    ) -> Result<()> {
        self.commit(index, |this, db| {
            body(this, db)?;
            db.set_transfer_note(Some(remainder.encode()))
        })?;
        self.has_taken_effect = true;
        self.is_unfinished = true;
        Ok(())
    }

    /// Deletes the note in a database, once nothing remains to be done.
    fn end(&mut self, index: usize) -> Result<()> {
        self.commit(index, |_, db| db.set_transfer_note(None))?;
        self.is_unfinished = false;
        Ok(())
    }

    /// MOVE. Tells whether the key was in `from` and not in `to`.
    pub fn move_key(&mut self, key: &[u8], from: usize, to: usize) -> Result<bool> {
        if self.databases.find(from)?.is_none() {
            return Ok(false);
        }
        // The source stays locked throughout, so that the app cannot change the key meanwhile.
        let is_moved = self.commit(from, |this, source| {
            if !source.exists(key)? || this.databases.read(to, |db| db.exists(key))? {
                return Ok(false);
            }
            let remainder = Remainder::Delete(from, key.into());
            this.begin(to, &remainder, |_, db| {
                db.require_free(key)?;
                db.copy_from(source, key, key).map(drop)
            })?;
            source.del(key).map(|_| true)
        })?;
        if is_moved { self.end(to).map(|()| true) } else { Ok(false) }
    }

    /// SWAPDB. The lower database is written first, so that the app's is never left to be finished.
    pub fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        if self.databases.is_shared() {
            return Err(Error::invalid(
                "SWAPDB cannot be atomic while other processes share the files",
            ));
        }
        let lower = first.min(second);
        let higher = first.max(second);
        let mut size = |index| self.databases.read(index, |db| db.dbsize());
        if lower == higher || size(lower)? + size(higher)? == 0 {
            return Ok(());
        }
        let other = self.databases.find_or_create(higher)?;
        let saved = self.databases.open_beside(SWAP_FILE)?;
        let swapped = self
            .begin(lower, &Remainder::Refill(higher), |_, db| {
                saved.transaction(|tx| tx.replace_all_from(db))?;
                saved.flush()?;
                db.replace_all_from(&other)
            })
            .and_then(|()| self.refill(higher, &saved))
            .and_then(|()| self.end(lower));
        drop(saved);
        if !self.is_unfinished && !swapped.as_ref().is_err_and(Error::is_outcome_unknown) {
            self.remove_swap_file();
        }
        swapped
    }

    fn refill(&mut self, index: usize, saved: &Db) -> Result<()> {
        self.commit(index, |_, db| db.replace_all_from(saved))
    }

    /// Removes the swap file. One that stays only takes space, until the next SWAPDB or start.
    fn remove_swap_file(&self) {
        _ = self.databases.path_beside(SWAP_FILE).map(std::fs::remove_file);
    }

    /// FLUSHALL.
    pub fn clear(&mut self) -> Result<()> {
        self.databases.existing()?;
        self.begin(0, &Remainder::Clear, |_, db| db.flushall())?;
        self.clear_further()?;
        self.end(0)
    }

    fn clear_further(&mut self) -> Result<()> {
        let mut further = self.databases.existing()?.into_iter().skip(1);
        further.try_for_each(|index| self.commit(index, |_, db| db.flushall()))
    }

    /// Opens the further databases, and finishes the command that a crash has interrupted, if any.
    pub fn recover(&mut self) -> Result<()> {
        let existing = self.databases.existing()?;
        if self.databases.count() == 1 || self.databases.is_read_only() {
            return Ok(());
        }
        for index in existing {
            let Some(note) = self.databases.read(index, |db| db.transfer_note())? else { continue };
            self.is_unfinished = true;
            self.finish(index, Remainder::decode(&note)?)?;
            self.end(index)?;
        }
        self.remove_swap_file();
        Ok(())
    }

    /// Does what the note in a database says. It may have been done already.
    fn finish(&mut self, noted_in: usize, remainder: Remainder) -> Result<()> {
        match remainder {
            Remainder::Delete(index, _) | Remainder::Refill(index)
                if index >= self.databases.count() =>
            {
                Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("an interrupted command needs database {index}, which is not served"),
                ))
            }
            Remainder::Delete(from, key) => self.commit(from, |this, source| {
                // The app or another server may have written the key since the crash.
                let is_rewritten = (from == 0 || this.databases.is_shared())
                    && source.dump(&key)? != this.databases.read(noted_in, |db| db.dump(&key))?;
                if is_rewritten { Ok(()) } else { source.del(&key).map(drop) }
            }),
            Remainder::Refill(index) => match self.databases.path_beside(SWAP_FILE) {
                Some(path) if path.exists() => {
                    let saved = self.databases.open_beside(SWAP_FILE)?;
                    self.refill(index, &saved)
                }
                // The user has removed the files, or copied this one without them.
                _ => Ok(()),
            },
            Remainder::Clear if self.databases.is_shared() => Ok(()),
            Remainder::Clear => self.clear_further(),
        }
    }
}
