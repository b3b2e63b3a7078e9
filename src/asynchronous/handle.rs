//! The async handle: opening, calls, reads and transactions.

use std::path::Path;

use crate::db::{Db, Options, Pool, Reader, Tx};
use crate::error::{Error, Result};

/// A [`Db`] whose calls are awaited. Clones are cheap, and share it.
///
/// A closure that panics on the database's thread panics the task that awaits it. Dropping the last
/// handle closes the database, which blocks: await [`close`](Self::close) first.
#[derive(Clone, Debug)]
pub struct AsyncDb(pub(super) Db);

impl From<Db> for AsyncDb {
    fn from(db: Db) -> Self {
        Self(db)
    }
}

impl AsyncDb {
    /// Opens the database in the file at `path`, as [`Db::open`] does.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Db::options()).await
    }

    /// Opens the database in the file at `path`, as [`Options::open`] does.
    pub async fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let options = options.clone();
        Pool::new(1).spawn(move || options.open(path))?.await.map(Self)
    }

    /// The same database, with calls that block.
    pub fn blocking(&self) -> &Db {
        &self.0
    }

    /// Runs any blocking code, such as a command, a method of a leaderboard or a backup.
    ///
    /// Up to 32 calls and reads run at a time, in no set order, and further ones wait. So do not wait
    /// for a long time in one: await the blocking pops and the streams instead.
    pub async fn call<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.spawn(body)?.await
    }

    /// Runs `body` on one consistent view, as [`Reader::read`] does.
    pub async fn read<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|db| db.read(body)).await
    }

    /// Runs `body` as one transaction, as [`Writer::transaction`](crate::Writer::transaction) does. It is
    /// as durable as the mode promises when this returns.
    ///
    /// Transactions run in the order in which they were first polled. Those that wait at the same time
    /// share one sync, so this is the fastest way to write from many tasks. A result can therefore wait for a
    /// few transactions that came later, so `body` must not wait for another task.
    pub async fn transaction<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.try_transaction(body).await
    }

    /// Like [`transaction`](Self::transaction), with an error type of your own.
    pub async fn try_transaction<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        body: impl FnOnce(&Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.0.await_transaction(body).await
    }

    /// Closes the database for all clones, as [`Db::close`] does. That ends its streams and pops.
    pub async fn close(&self) -> Result<()> {
        // A thread of its own, as all others may be in blocking commands that only closing ends.
        let db = self.0.clone();
        Pool::new(1).spawn(move || db.close())?.await
    }
}
