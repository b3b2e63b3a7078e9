//! Running the user's own code as one transaction, or on one view.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::access::Access;
use super::nesting::ReentryGuard;
use super::{Reader, Tx, Writer};
use crate::error::{Error, Result};

/// # Transactions
impl Writer<'_> {
    /// Runs `body` as one transaction: after a crash too, all of its writes are there or none.
    ///
    /// It is rolled back if `body` returns an error or panics. Other writers wait while `body` runs,
    /// so keep it short. Readers wait briefly, and then go on with the data from before it. The clock
    /// stands still for it. Using `self` in `body`, in place of the [`Tx`], is an
    /// [error](crate::ErrorKind::Reentrant).
    ///
    /// Inside another transaction, `body` is a part of that one which is undone alone if it fails.
    /// Neither a transaction nor a part has to fit in memory.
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
        if let Access::Db(shared) = self.access() {
            let _reentry_guard = ReentryGuard::enter(&shared.engine)?;
            return shared.write(|txn| body(&Tx::within(&shared.engine, txn.reborrow())));
        }
        let mut ending = None;
        let part = self.atomically(|db| {
            let run = || db.with_txn(|txn| Ok(body(&Tx::within(db.engine(), txn.reborrow()))));
            let ending = ending.insert(catch_unwind(AssertUnwindSafe(run)));
            // Any error has the part undone. It is `ending` that the caller gets.
            if matches!(ending, Ok(Ok(Ok(_)))) { Ok(()) } else { Err(Error::closed()) }
        });
        match ending {
            Some(ending) => ending.unwrap_or_else(|panic| resume_unwind(panic))?,
            None => Err(part.expect_err("it never began").into()),
        }
    }
}

/// # Consistent reads
impl Reader<'_> {
    /// Runs `body` on one consistent view. Writers wait until it returns, so keep it short. In a
    /// [shared](crate::Options::shared) handle other readers do too, once another handle has committed.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// # db.zadd("board", "bo", 7.0)?;
    /// let (rank, of) = db.read(|r| Ok((r.zrevrank("board", "bo")?, r.zcard("board")?)))?;
    /// assert_eq!((rank, of), (Some(0), 1));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn read<T>(&self, body: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let Access::Db(shared) = self.access() else { return self.with_reader(|db| Ok(body(db)))? };
        let engine = &*shared.engine;
        let _reentry_guard = ReentryGuard::enter(engine)?;
        let result = engine.read_for_user(|view| Ok(body(&Reader::within(engine, view))));
        result.map_err(|error| engine.name_file_in(error))?
    }
}
