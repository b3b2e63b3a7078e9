//! The database handle: opening, flushing and closing.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use super::nesting;
use super::owner::Owner;
use super::{Options, Writer};
use crate::error::Result;
use crate::storage::Engine;
use crate::types::Event;

/// An open database. Clones are cheap, share it, and can go to other threads.
///
/// It derefs to [`Writer`] and on to [`Reader`](crate::Reader), which have the commands,
/// [`transaction`](Writer::transaction) and [`read`](crate::Reader::read). Each command called on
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
            self.spread(&Event::Missed, None)?;
        }
        Ok(is_new)
    }

    /// Closes the database for all clones, and reports what dropping it would have to ignore.
    ///
    /// The log goes into the store, its space is given back, and the file is unlocked. After an
    /// error the file is unlocked too, and is as a crash would have left it. Waiting and later
    /// commands fail as [`Closed`](crate::ErrorKind::Closed); closing again does nothing.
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
