//! redb's errors and panics, turned into our errors.
//!
//! Damaged pages never reach redb, but it may panic on a damaged header, or on a file that was
//! made to pass the checksums.

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, ErrorKind, Result};
use crate::storage::file::read_failed;

/// Runs code that calls redb, and turns a panic in it into an error.
pub(super) fn catch_redb_panic<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(Error::corrupt("a page of the store makes no sense")))
}

/// Turns one of redb's errors into ours.
pub(super) fn from_redb(error: impl Into<redb::Error>) -> Error {
    use redb::Error as Redb;
    match error.into() {
        Redb::Io(source) => read_failed(source),
        Redb::PreviousIo => Error::corrupt("an earlier read met a page that is bad or unreadable"),
        Redb::DatabaseClosed => Error::closed(),
        Redb::DatabaseAlreadyOpen | Redb::LockProtocolMismatch | Redb::RepairAborted => {
            Error::new(ErrorKind::Busy, "the file is in use by another process")
        }
        Redb::TransactionInProgress => {
            Error::new(ErrorKind::Busy, "the file is busy: it is being read elsewhere")
        }
        Redb::Corrupted(what) => Error::corrupt(format_args!("the store fails a check ({what})")),
        other => Error::corrupt(format_args!("the store fails a check ({other})")),
    }
}

/// Holds a redb object whose destructor reads pages and so may panic, and catches that panic.
pub(super) struct PanicGuard<T>(Option<T>);

impl<T> PanicGuard<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("present until dropped")
    }
}

impl<T> Deref for PanicGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("present until dropped")
    }
}

impl<T> DerefMut for PanicGuard<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("present until dropped")
    }
}

impl<T> Drop for PanicGuard<T> {
    fn drop(&mut self) {
        _ = catch_unwind(AssertUnwindSafe(|| self.0 = None));
    }
}
