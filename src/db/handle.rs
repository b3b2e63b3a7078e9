//! The database handle: opening, transactions, flushing and closing.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use super::nesting::{self, Inside};
use super::owner::Owner;
use super::{Options, Reader, Tx, Writer};
use crate::error::{Error, Result};
use crate::storage::Engine;
use crate::types::Event;

/// An open database. Clones are cheap, share it, and can go to other threads.
///
/// It derefs to [`Writer`] and on to [`Reader`], which have the commands. Each command called on
/// a `Db` is a transaction of its own. Dropping the last clone closes the database.
pub struct Db {
    writer: Writer<'static>,
    pub(super) owner: Arc<Owner>,
}

impl Db {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self::sharing(Arc::new(Owner::new(engine)))
    }

    fn sharing(owner: Arc<Owner>) -> Self {
        Self { writer: Writer::owning(owner.clone()), owner }
    }

    /// Opens the database in the file at `path` for writing, creating it if need be, with the
    /// default [`Options`]. See [`Options::open`] for what can go wrong.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(path)
    }

    /// Makes an empty database that has no file, and is gone when closed.
    pub fn in_memory() -> Result<Self> {
        Self::options().in_memory()
    }

    /// The default options, to change and then open a database with.
    pub fn options() -> Options {
        Options::default()
    }

    /// Runs `body` as one transaction: after a crash too, all of its writes are there or none.
    ///
    /// It is rolled back if `body` returns an error or panics. Other threads neither read nor write
    /// while `body` runs, and the clock stands still for it. Using this `Db` in `body`, in place of
    /// the [`Tx`], is an [error](crate::ErrorKind::Reentrant).
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// let votes = db.transaction(|tx| {
    ///     tx.set("voted:ada", "bo")?;
    ///     tx.zincrby("votes", "bo", 1.0)
    /// })?;
    /// assert_eq!(votes, 1.0);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn transaction<T>(&self, body: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.try_transaction(body)
    }

    /// Like [`transaction`](Self::transaction), with an error type of your own.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// let result: Result<(), Box<dyn std::error::Error>> = db.try_transaction(|tx| {
    ///     if tx.zincrby("coins", "ada", -5.0)? < 0.0 {
    ///         return Err("not enough coins".into());
    ///     }
    ///     Ok(())
    /// });
    /// assert!(result.is_err());
    /// assert_eq!(db.zscore("coins", "ada")?, None);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn try_transaction<T, E: From<Error>>(
        &self,
        body: impl FnOnce(&Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let engine = self.engine();
        let _inside = Inside::enter(engine)?;
        self.owner.write(|txn| body(&Tx::within(engine, txn.reborrow())))
    }

    /// Runs `body` on one consistent view. Writers wait until it returns, so keep it short.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// # db.zadd("board", "bo", 7.0)?;
    /// let (rank, of) = db.read(|r| Ok((r.zrevrank("board", "bo")?, r.zcard("board")?)))?;
    /// assert_eq!((rank, of), (Some(0), 1));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn read<T>(&self, body: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let engine = self.engine();
        let _inside = Inside::enter(engine)?;
        let result = engine.read(|view| Ok(body(&Reader::within(engine, view))));
        result.map_err(|error| engine.name(error))?
    }

    /// Makes every write so far survive power loss. Only [`Periodic`](crate::Durability::Periodic)
    /// durability needs it.
    pub fn flush(&self) -> Result<()> {
        self.with_engine(Engine::flush)
    }

    /// Brings a [read-only](Options::read_only) handle up to date with all that a writer has
    /// committed, and tells whether there was anything new. Other handles are always up to date.
    pub fn refresh(&self) -> Result<bool> {
        let is_new = self.with_engine(Engine::refresh)?;
        if is_new {
            self.owner.subscribers.deliver(&Event::Missed)?;
        }
        Ok(is_new)
    }

    /// Closes the database for all clones, and reports what dropping it would have to ignore.
    ///
    /// The log goes into the store, its space is given back, and the file is unlocked. After an
    /// error the file is unlocked too, and is as a crash would have left it. Waiting and later commands fail as
    /// [`Closed`](crate::ErrorKind::Closed); closing again does nothing.
    pub fn close(&self) -> Result<()> {
        self.with_engine(|_| self.owner.close())
    }

    pub(crate) fn with_engine<T>(&self, call: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        let engine = self.engine();
        nesting::check(engine)?;
        call(engine).map_err(|error| engine.name(error))
    }
}

impl Clone for Db {
    fn clone(&self) -> Self {
        Self::sharing(self.owner.clone())
    }
}

impl Deref for Db {
    type Target = Writer<'static>;

    #[inline]
    fn deref(&self) -> &Writer<'static> {
        &self.writer
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.engine().path()).finish()
    }
}
