//! The database handle: opening, flushing, suspending and closing.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::nesting;
use super::shared::SharedDb;
use super::{Options, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::Engine;
use crate::types::Event;

/// An open database. Clones are cheap, share it, and can go to other threads.
///
/// It derefs to [`Writer`] and on to [`Reader`](crate::Reader), which have the commands,
/// [`transaction`](Writer::transaction) and [`read`](crate::Reader::read). Each command called on
/// a `Db` is a transaction of its own. Dropping the last clone closes the database.
///
/// In a child process that inherits it through `fork`, a handle to a file is
/// [closed](crate::ErrorKind::Closed), and leaves the file and its locks to the parent.
pub struct Db {
    writer: Writer<'static>,
    pub(super) shared: Arc<SharedDb>,
}

impl Db {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self::sharing(Arc::new(SharedDb::new(engine)))
    }

    fn sharing(shared: Arc<SharedDb>) -> Self {
        Self { writer: Writer::owning(shared.clone()), shared }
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
    /// durability needs it. It fails if the file has been [replaced](crate::ErrorKind::Replaced).
    pub fn flush(&self) -> Result<()> {
        self.with_engine(Engine::flush)
    }

    /// Brings a [read-only](Options::read_only) handle up to date with all that a writer has
    /// committed, and tells whether there was anything new. Writers and [shared](Options::shared)
    /// handles are always up to date.
    ///
    /// It reads the writer's new WAL records and applies them to what is loaded, so its cost is in
    /// proportion to what has changed. It opens the file afresh if those records are overwritten
    /// or gone, after a transaction too large for the WAL, and after another writer has opened the
    /// file. Other threads go on reading meanwhile, and see whole commits in their order.
    pub fn refresh(&self) -> Result<bool> {
        // Even a refresh that fails may have applied some commits.
        self.with_engine(|engine| {
            let refreshed = engine.refresh();
            self.announce();
            refreshed
        })
    }

    /// Makes every write durable, and gives up the file, its locks, the threads and the memory, for
    /// an app that goes to the background.
    ///
    /// It waits for the transactions and checks under way, but not for a backup or export: let those
    /// end first. Clones, leaderboards and subscriptions stay valid. Waiting and later commands fail
    /// as [`Suspended`](crate::ErrorKind::Suspended) until [`resume`](Self::resume). After an error
    /// it is suspended too, and the file is as a crash would have left it. Suspending again does
    /// nothing.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("game.db");
    /// let db = rungdb::Db::open(&path)?;
    /// db.suspend()?;
    /// rungdb::Db::open(&path)?.set("from", "the widget")?;
    /// db.resume()?;
    /// assert_eq!(db.get("from")?.unwrap(), "the widget");
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn suspend(&self) -> Result<()> {
        self.with_engine(|_| self.shared.suspend())
    }

    /// Opens the file of a [suspended](Self::suspend) database again, with whatever has been written
    /// to it meanwhile. If anything has, those who listen for [changes](Self::changes) get
    /// [`Event::Missed`].
    ///
    /// It fails as [`Options::open`] does, but never creates the file: as
    /// [`Busy`](crate::ErrorKind::Busy) while another handle has it. The database then stays
    /// suspended, so try again later. On one that is not suspended it does nothing.
    pub fn resume(&self) -> Result<()> {
        if self.with_engine(|_| self.shared.resume())? {
            self.broadcast(&Event::Missed)?;
        }
        Ok(())
    }

    /// Frees the caches and the indexes of sorted sets, for when the system is short of memory.
    ///
    /// It first moves the latest writes from the WAL into the store, while other writers wait. What
    /// was freed is read again on its next use. A suspended or closed database has nothing to free.
    pub fn release_memory(&self) -> Result<()> {
        self.with_engine(Engine::release_memory)
    }

    /// Closes the database for all clones, and reports what dropping it would have to ignore.
    ///
    /// The WAL goes into the store, its space is given back, and the file is unlocked. While other
    /// [shared](Options::shared) writers have the file, the WAL is only synced. After an
    /// error the file is unlocked too, and is as a crash would have left it. Waiting and later
    /// commands fail as [`Closed`](crate::ErrorKind::Closed); closing again does nothing.
    ///
    /// If it fails because the file was deleted or [replaced](crate::ErrorKind::Replaced), a
    /// [`backup`](Self::backup) or an export can still save the data. The same holds after a
    /// failed `suspend`.
    pub fn close(&self) -> Result<()> {
        if self.engine().check_process().is_err() {
            // To a forked child it is closed already.
            return Ok(());
        }
        self.with_engine(|_| self.shared.close())
    }

    /// Runs `call` on the engine, unless this thread is inside one of its transactions, and names
    /// the file in any error.
    pub(crate) fn with_engine<T>(&self, call: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        let engine = self.engine();
        nesting::check(engine)?;
        call(engine).map_err(|error| engine.name_file_in(error))
    }

    /// Tells the subscribers of what the engine has committed by itself.
    pub(crate) fn announce(&self) {
        self.shared.announce();
    }

    /// Runs `job` on the database as it is now, with a clock that stands at `time`.
    pub(crate) fn with_snapshot<T>(
        &self,
        time: SystemTime,
        job: impl FnOnce(&Db) -> Result<T>,
    ) -> Result<T> {
        let snapshot = Self::new(Arc::new(self.with_engine(|engine| engine.snapshot(time))?));
        let engine = self.engine();
        job(&snapshot).map_err(|error| match error.kind() {
            // The snapshot reads the store, which suspending closes.
            ErrorKind::Closed if !engine.is_closed() => engine.name_file_in(Error::suspended()),
            ErrorKind::Corrupt => engine.name_file_in(error),
            _ => error,
        })
    }
}

impl Clone for Db {
    fn clone(&self) -> Self {
        Self::sharing(self.shared.clone())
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
