//! The exported `Db`. Its typed commands are in `commands`.

use std::sync::Arc;

use rungdb::Upkeep;

use crate::board::{BoardSettings, Leaderboard};
use crate::changes::{ChangeListener, ChangeSubscription};
use crate::clock::TestClock;
use crate::convert::{Argument, export};
use crate::encryption::EncryptionKey;
use crate::error::Result;
use crate::options::Options;
use crate::reply::Reply;
use crate::report::CheckReport;
use crate::shared_db::SharedDb;
use crate::text::text_to_bytes;

/// An open database. Any number of threads may share it. Every call blocks until it is done, so keep
/// calls off the UI thread, or use an `AsyncDb`.
///
/// A command is a method with Redis's name. A missing key counts as empty unless the method says otherwise,
/// and a key of another type fails as `WrongType`.
#[derive(uniffi::Object)]
pub struct Db(pub(crate) Arc<SharedDb>);

impl Db {
    fn new(db: rungdb::Db) -> Self {
        Self(Arc::new(SharedDb::new(db)))
    }
}

#[uniffi::export]
impl Db {
    /// Opens the database file at `path`, and by default creates it if it does not exist. A file that
    /// was not closed is recovered. Fails as `Busy` if another handle has it open for writing, unless
    /// both are shared. A test can give it a `clock` in place of the system's.
    ///
    /// With a `key`, a new file is encrypted, and an existing one must have been encrypted with it.
    #[uniffi::constructor(default(clock = None, key = None, options))]
    fn open(
        path: String,
        options: Options,
        clock: Option<Arc<TestClock>>,
        key: Option<Arc<EncryptionKey>>,
    ) -> Result<Self> {
        let mut options = options.into_native(clock)?;
        if let Some(key) = key {
            options = options.key(key.native());
        }
        Ok(Self::new(options.open(path)?))
    }

    /// Creates an empty database that lives only in memory. A test can give it a `clock` in place of the
    /// system's.
    #[uniffi::constructor(default(clock = None, options))]
    fn in_memory(options: Options, clock: Option<Arc<TestClock>>) -> Result<Self> {
        Ok(Self::new(options.into_native(clock)?.in_memory()?))
    }

    /// Closes the file and all subscriptions. Later calls on the database or its boards fail as
    /// `Closed`, and closing again does nothing. If closing fails, the file is left as a crash would
    /// have left it.
    fn close(&self) -> Result<()> {
        Ok(self.0.close()?)
    }

    /// Syncs every write so far to the disk, so that it survives power loss. This is needed only with
    /// periodic durability.
    fn flush(&self) -> Result<()> {
        Ok(self.0.db.flush()?)
    }

    /// Makes every write durable, and releases the file, its locks and the memory. Call it when the
    /// app goes to the background. Boards and subscriptions stay valid, but calls fail as `Suspended`
    /// until `resume`. It does not wait for a running backup, so let that end first.
    fn suspend(&self) -> Result<()> {
        Ok(self.0.db.suspend()?)
    }

    /// Opens the file again after `suspend`. If it was written meanwhile, listeners are told that
    /// they missed changes. While another handle has the file and the two do not share it, this fails as
    /// `Busy` and the database stays suspended.
    fn resume(&self) -> Result<()> {
        Ok(self.0.db.resume()?)
    }

    /// Frees the caches and indexes. Call it when the system is short of memory. What was freed is
    /// read from the file again on its next use.
    fn release_memory(&self) -> Result<()> {
        Ok(self.0.db.release_memory()?)
    }

    /// Brings a read-only handle up to date with the file, and returns whether anything had changed.
    /// A shared handle is always up to date.
    fn refresh(&self) -> Result<bool> {
        Ok(self.0.db.refresh()?)
    }

    /// Copies a consistent snapshot of the database to the file at `path`, while writes go on. An
    /// existing file is replaced only if `overwrite` is true. The copy appears whole or not at all.
    /// A backup still works after the open file was deleted or replaced, even if it was `close` or
    /// `suspend` that reported that.
    #[uniffi::method(default(overwrite = false))]
    fn backup(&self, path: String, overwrite: bool) -> Result<()> {
        Ok(Upkeep::new().overwrite(overwrite).backup(&self.0.db, path)?)
    }

    /// Shrinks the file: removes expired and deleted data, and gives the free space back to the file system.
    /// Other threads wait while it runs, and a crash meanwhile loses nothing. It fails as `Busy` while a
    /// read-only handle is open, or a backup or a check is running.
    fn compact(&self) -> Result<()> {
        Ok(self.0.db.compact()?)
    }

    /// Reads the whole file, and checks its checksums, its keys and its leaderboards. Damage is listed in the
    /// report, and not thrown.
    fn check(&self) -> Result<CheckReport> {
        Ok(export(self.0.db.check()?))
    }

    /// Runs one Redis command, given as its name followed by its arguments, and returns the reply
    /// that Redis would give. An error reply is thrown.
    fn execute(&self, words: Vec<String>) -> Result<Reply> {
        let words = words.native("words")?;
        self.0.with_writer(|db| db.execute(words)).map(Reply::from)
    }

    /// Runs several commands as one transaction, and returns their replies. If one fails, its
    /// error is thrown and nothing is changed.
    fn execute_all(&self, commands: Vec<Vec<String>>) -> Result<Vec<Reply>> {
        let commands = commands.native("commands")?;
        self.0.with_writer(|db| {
            db.transaction(|tx| {
                commands.iter().map(|words| tx.execute(words).map(Reply::from)).collect()
            })
        })
    }

    /// Calls `listener` for each key that a commit changes and that matches the glob `pattern`.
    /// The calls come in order, until the subscription or the database is closed.
    fn changes(
        &self,
        pattern: String,
        listener: Box<dyn ChangeListener>,
    ) -> Result<Arc<ChangeSubscription>> {
        self.0.subscriptions.add(&self.0.db, text_to_bytes(pattern)?, listener)
    }

    /// Opens the leaderboard called `name`, and creates it if it does not exist. The settings are
    /// stored with the board, and opening it with different settings is an error: to change them,
    /// migrate the board.
    #[uniffi::method(default(settings))]
    fn leaderboard(&self, name: String, settings: BoardSettings) -> Result<Leaderboard> {
        let name = name.native("name")?;
        let settings = settings.into_native()?;
        let board = self.0.with_transaction(|tx| match tx {
            Some(tx) => settings.open_in(&self.0.db, tx, name),
            None => settings.open(&self.0.db, name),
        })?;
        Ok(Leaderboard::new(board, &self.0))
    }

    /// Opens the leaderboard called `name`, and first brings it to these settings if it has others. That is
    /// one commit, after which handles with the old settings fail. A missing board is created.
    ///
    /// With history, the rankings are worked out again from the submissions. Without it, a new period starts
    /// empty, and it is an error to change what the stored totals depend on. Either way, a period that is
    /// left out is deleted, and so is the history if that is turned off.
    fn migrate_leaderboard(&self, name: String, settings: BoardSettings) -> Result<Leaderboard> {
        let board = settings.into_native()?.migrate(&self.0.db, name.native("name")?)?;
        Ok(Leaderboard::new(board, &self.0))
    }

    /// Opens the leaderboard called `name` with its stored settings. Returns nothing if there is no
    /// such board.
    fn find_leaderboard(&self, name: String) -> Result<Option<Arc<Leaderboard>>> {
        let board = rungdb::Leaderboard::find(&self.0.db, text_to_bytes(name)?)?;
        Ok(board.map(|board| Arc::new(Leaderboard::new(board, &self.0))))
    }

    /// Returns the names of all leaderboards in the database.
    fn leaderboard_names(&self) -> Result<Vec<String>> {
        Ok(export(rungdb::Leaderboard::names(&self.0.db)?))
    }
}
