//! How to open a database.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Db;
use crate::error::Result;
use crate::storage::{Config, Engine};
use crate::types::{Durability, Indexing};

/// Settings for opening a database, from [`Db::options`]. None of them is stored in the file.
///
/// ```
/// use rungdb::{Db, Durability};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("game.db");
/// let db = Db::options().durability(Durability::Periodic).open(path)?;
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options(Config);

impl Options {
    /// Sets what an acknowledged write survives. The default is [`Durability::Sync`].
    pub fn durability(self, durability: Durability) -> Self {
        Self(Config { durability, ..self.0 })
    }

    /// With [`Durability::Periodic`], sets the age from which a write survives power loss. The
    /// default is one second. The fsync starts at half of it, which leaves the other half for the
    /// disk.
    pub fn flush_interval(self, flush_interval: Duration) -> Self {
        Self(Config { flush_interval, ..self.0 })
    }

    /// Opens the file without ever creating or changing it, beside a writer if there is one.
    ///
    /// Unless it is [shared](Self::shared), the handle shows the database as it was when opened or
    /// last [refreshed](Db::refresh). While it does, a writer cannot reuse space in the file; so
    /// beside a busy one, refresh the handle now and then, or close it.
    pub fn read_only(self, read_only: bool) -> Self {
        Self(Config { read_only, ..self.0 })
    }

    /// Lets any number of handles, in this process or others, write the file, if all of them set this.
    ///
    /// They take turns, one transaction at a time. Each read sees all that was acknowledged anywhere
    /// before it began, and blocked commands and [subscriptions](Db::changes) wake for the others'
    /// commits. That costs each call a few system calls, and a checkpoint is written by the call that
    /// makes it due. A [read-only](Self::read_only) handle with this set needs no refreshing.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("game.db");
    /// let options = rungdb::Db::options().shared(true);
    /// let app = options.open(&path)?;
    /// let widget = options.open(&path)?;
    /// widget.zincrby("steps", "ada", 500.0)?;
    /// assert_eq!(app.zincrby("steps", "ada", 250.0)?, 750.0);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn shared(self, shared: bool) -> Self {
        Self(Config { shared, ..self.0 })
    }

    /// Sets how long a [shared](Self::shared) handle waits for its turn to write, or to open the file,
    /// before it fails as [`Busy`](crate::ErrorKind::Busy). The default is five seconds.
    pub fn busy_timeout(self, busy_timeout: Duration) -> Self {
        Self(Config { busy_timeout, ..self.0 })
    }

    /// Sets whether a missing file is created, which is the default, or is an error.
    pub fn create(self, create: bool) -> Self {
        Self(Config { create, ..self.0 })
    }

    /// Sets the key with which a new file is encrypted, and an existing one is opened. Its backups
    /// and temporary files are encrypted too.
    ///
    /// Opening fails as [`WrongKey`](crate::ErrorKind::WrongKey) if the file has another key, and
    /// as [`NotEncrypted`](crate::ErrorKind::NotEncrypted) if it has none. To give a file a key or
    /// change it, use [`Upkeep::encrypt`](crate::Upkeep::encrypt).
    #[cfg(feature = "encryption")]
    pub fn key(self, key: crate::Key) -> Self {
        Self(Config { key: Some(key), ..self.0 })
    }

    /// Sets the key to that of `db`, for a temporary file that will hold its data.
    pub(crate) fn key_of(self, db: &Db) -> Self {
        Self(Config { key: db.engine().config().key.clone(), ..self.0 })
    }

    /// Opening verifies every checksum of a store up to this size, by default 128 MiB. In a larger
    /// one, each page is checked when it is first read. Once one fails, reads of other pages may
    /// fail too, and the next checkpoint does. Writes are refused from then on; those before it
    /// stay in the WAL. [`Recover`](crate::Upkeep::recover) the file.
    pub fn verify_up_to(self, bytes: u64) -> Self {
        Self(Config { verify_up_to: bytes, ..self.0 })
    }

    /// Sets the memory for sorted sets, caches and changes, by default 256 MiB. The least recently
    /// used are evicted first.
    ///
    /// The sorted sets in active use stay even beyond the budget: the two that were used last, the
    /// current rankings of the leaderboard that was used last, and up to eight that were needed
    /// again just after their eviction. [`Info`](crate::Info) shows by how much.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self(Config { memory_budget: bytes, ..self.0 })
    }

    /// Sets when sorted sets are loaded and indexed. The default is [`Indexing::Background`].
    pub fn indexing(self, indexing: Indexing) -> Self {
        Self(Config { indexing, ..self.0 })
    }

    /// Sets the clock by which keys expire and leaderboards pick their periods, in place of the
    /// system's. It is read at most once in a transaction, and must not use the database.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Config { clock: Arc::new(clock), ..self.0 })
    }

    /// Opens the database in the file at `path`, recovering it if it was not closed.
    ///
    /// Fails as [`Busy`](crate::ErrorKind::Busy) if another handle has it open for writing, unless
    /// both are [shared](Self::shared). A file that is [something else](crate::ErrorKind::NotADatabase), of a
    /// [newer format](crate::ErrorKind::NewerFormat) or [damaged](crate::ErrorKind::Corrupt) is
    /// refused and left unchanged.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Db> {
        Engine::open_file(path.as_ref(), self.0.clone()).map(Db::new)
    }

    /// Makes an empty database that has no file. The options that concern files are ignored.
    pub fn in_memory(&self) -> Result<Db> {
        Engine::in_memory(self.0.clone()).map(Db::new)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("durability", &self.0.durability)
            .field("flush_interval", &self.0.flush_interval)
            .field("read_only", &self.0.read_only)
            .field("shared", &self.0.shared)
            .field("busy_timeout", &self.0.busy_timeout)
            .field("create", &self.0.create)
            .field("has_key", &self.0.key.is_some())
            .field("verify_up_to", &self.0.verify_up_to)
            .field("memory_budget", &self.0.memory_budget)
            .field("indexing", &self.0.indexing)
            .finish_non_exhaustive()
    }
}
