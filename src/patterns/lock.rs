//! A lock with a lease: a string with a deadline, which holds a token that only its holder has.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::time;
use crate::db::{Db, Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, Condition, SetOptions};

/// A lock that frees itself when its lease runs out, so that a holder who dies blocks nobody.
///
/// ```
/// use std::time::Duration;
/// # let db = rungdb::Db::in_memory()?;
/// let lock = rungdb::patterns::Lock::new("lock:stock", Duration::from_secs(30));
/// let lease = lock.try_acquire(&db)?.unwrap();
/// assert!(lock.try_acquire(&db)?.is_none());
/// assert!(lock.release(&db, &lease)?);
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lock {
    key: Bytes,
    lease: Duration,
}

/// The proof of having acquired a [`Lock`]. Dropping it releases nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "without it, the lock is held until its lease runs out"]
pub struct Lease(Bytes);

impl Lock {
    /// The lock at `key`, which is held for `lease` at a time. Zero makes acquiring it an error.
    pub fn new(key: impl AsRef<[u8]>, lease: Duration) -> Self {
        Self { key: key.as_ref().into(), lease }
    }

    fn put(&self, db: &Writer, token: &Bytes, condition: Condition) -> Result<bool> {
        let lease = time::length(time::positive("a lease", self.lease)?);
        db.set_with(&self.key, token, &SetOptions::new().when(condition).expiry(lease))
    }

    /// Takes the lock, unless somebody has it.
    pub fn try_acquire(&self, db: &Writer) -> Result<Option<Lease>> {
        // The standard library keys these from the system, and no program can seed them.
        let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
        let token = format!("{high:016x}{low:016x}").into();
        Ok(self.put(db, &token, Condition::Absent)?.then_some(Lease(token)))
    }

    /// Waits up to `timeout` for the lock, without polling. Waiters get it in no particular order.
    pub fn acquire(&self, db: &Db, timeout: Duration) -> Result<Option<Lease>> {
        let patience = |db: &Reader| match db.exists(&self.key)? {
            true => Ok(db.ttl(&self.key)?.map(|left| left + Duration::from_millis(1))),
            false => Ok(Some(Duration::ZERO)),
        };
        time::wait(db, &self.key, timeout, || self.try_acquire(db), || db.read(patience))
    }

    /// Whether `lease` still holds the lock. Ask in the transaction that writes what it guards.
    pub fn is_held(&self, db: &Reader, lease: &Lease) -> Result<bool> {
        Ok(db.get(&self.key)?.as_ref() == Some(&lease.0))
    }

    /// Starts the lease anew, and tells whether it still held the lock. If not, nothing changes.
    pub fn extend(&self, db: &Writer, lease: &Lease) -> Result<bool> {
        self.put(db, &lease.0, Condition::Equal(lease.0.clone()))
    }

    /// Frees the lock, and tells whether `lease` still held it. If not, nothing changes.
    pub fn release(&self, db: &Writer, lease: &Lease) -> Result<bool> {
        db.delex(&self.key, &Condition::Equal(lease.0.clone()))
    }
}
