//! The commands that write to several databases, and so to several files: MOVE, SWAPDB and FLUSHALL.
//!
//! Each takes effect with its first commit, which also stores a note of what remains to be done in
//! the other files. Those are written next, and then the note is deleted. Every one of these commits
//! is synced before the next. A server that starts and finds a note does what remains.
//!
//! The app, or another process that shares database 0, may write to it between the crash and that
//! start. So no note ever asks for a change to its keys: a command takes effect with its commit there.

#[cfg(test)]
mod tests;

use super::databases::{Databases, file_name};
use super::limits::MAX_DATABASES;
use crate::db::{Db, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Bytes, Event};

/// The name of the file that holds one database's keys during a SWAPDB.
const SWAP_FILE: &str = "db-swap";

/// What remains to be done after a transfer's first commit. Each names a further database.
enum Remainder {
    /// Deleting the copy of a moved key that is not to stay.
    Delete(usize, Bytes),
    /// Dropping a database's note, so that it keeps the key that was moved there from database 0.
    Keep(usize),
    /// Replacing a database's keys with those in the swap file.
    Refill(usize),
    /// Emptying the further databases up to and including this one.
    Clear(usize),
}

impl Remainder {
    fn encode(&self) -> Bytes {
        let (kind, index, key): (u8, _, &[u8]) = match self {
            Self::Delete(index, key) => (b'd', index, key),
            Self::Keep(index) => (b'k', index, &[]),
            Self::Refill(index) => (b'r', index, &[]),
            Self::Clear(last) => (b'c', last, &[]),
        };
        Bytes::concat(&[&[kind, *index as u8], key])
    }

    fn decode(note: &[u8]) -> Result<Self> {
        const LAST: u8 = MAX_DATABASES as u8 - 1;
        match *note {
            [b'd', index @ 1..=LAST, ref key @ ..] => Ok(Self::Delete(index.into(), key.into())),
            [b'k', index @ 1..=LAST] => Ok(Self::Keep(index.into())),
            [b'r', index @ 1..=LAST] => Ok(Self::Refill(index.into())),
            [b'c', last @ 0..=LAST] => Ok(Self::Clear(last.into())),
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
            // A move from database 0 is undone after a crash, unless that database has committed.
            let remainder = Remainder::Delete(if from == 0 { to } else { from }, key.into());
            this.begin(to, &remainder, |_, db| {
                db.require_free(key)?;
                db.copy_from(source, key, key).map(drop)
            })?;
            if from == 0 {
                source.set_transfer_note(Some(Remainder::Keep(to).encode()))?;
            }
            source.del(key).map(|_| true)
        })?;
        if is_moved && from == 0 {
            self.finish(0, Remainder::Keep(to))?;
        } else if is_moved {
            self.end(to)?;
        }
        Ok(is_moved)
    }

    /// SWAPDB. The lower database is written first, so that the app's is never left to be finished.
    pub fn swap(&mut self, first: usize, second: usize) -> Result<()> {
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
        let remainder = Remainder::Clear(self.databases.count() - 1);
        self.begin(0, &remainder, |_, db| db.flushall())?;
        self.finish(0, remainder)
    }

    /// Opens the further databases, and finishes the command that a crash has interrupted, if any,
    /// even in those that are not served. A server with one database leaves their files alone.
    pub fn recover(&mut self) -> Result<()> {
        if self.databases.count() == 1 || self.databases.is_read_only() {
            return self.databases.existing().map(drop);
        }
        let existing = self.databases.claim()?;
        // Database 0 comes first, as its note may drop that of another.
        for &index in &existing {
            if let Some(note) = self.databases.read(index, |db| db.transfer_note())? {
                self.finish(index, Remainder::decode(&note)?)?;
            }
        }
        // Without a further file's lock, the swap file could be another server's.
        if existing.len() > 1 {
            self.remove_swap_file();
        }
        Ok(())
    }

    /// Does what the note in a database says, which may have been done already, and deletes it.
    fn finish(&mut self, noted_in: usize, remainder: Remainder) -> Result<()> {
        match remainder {
            Remainder::Delete(index, key) => self.commit(index, |_, db| db.del(&key).map(drop))?,
            Remainder::Keep(index) => self.commit(index, |_, db| db.set_transfer_note(None))?,
            Remainder::Refill(index) => self.refill_from_file(index)?,
            Remainder::Clear(last) => {
                for index in self.databases.existing_below(last + 1)?.into_iter().skip(1) {
                    self.commit(index, |_, db| db.flushall())?;
                }
            }
        }
        self.end(noted_in)
    }

    fn refill_from_file(&mut self, index: usize) -> Result<()> {
        let has_file = self.databases.find(index)?.is_some();
        match self.databases.path_beside(SWAP_FILE) {
            Some(path) if path.exists() => {
                let saved = self.databases.open_beside(SWAP_FILE)?;
                self.refill(index, &saved)
            }
            Some(path) if has_file => {
                let cause = format!(
                    "an interrupted SWAPDB left the keys of database {index} in {}, which is \
                     missing: put it back, or move {} away to go on without them",
                    path.display(),
                    path.with_extension(file_name(index)).display()
                );
                Err(Error::new(ErrorKind::Corrupt, cause))
            }
            // The file with the note has been copied or restored without the others.
            _ => Ok(()),
        }
    }
}
