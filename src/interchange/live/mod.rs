//! Moving keys between a database and a running Redis.
//!
//! Nothing records how far a run got. Each compares the two sides, copies the keys that differ, and
//! compares again. A key arrives whole or not at all, so the next run carries on from any point.

mod digest;
mod fetch;
mod length;
mod plan;
mod push;
mod rest;
mod side;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::load::Loader;
use crate::db::Db;
use crate::error::Result;
use crate::remote::Redis;
use crate::types::Bytes;
use crate::upkeep::Progress;
use plan::{Job, Run};
use side::Side;

/// Moves keys to or from a running [`Redis`], in pieces. Needs the `redis` feature.
///
/// A key appears under its name only once it is whole, and a leaderboard's keys appear together.
/// One that is there with the same value is left alone, so after an error, running it again
/// finishes the job. It holds the names of all keys in memory.
///
/// ```no_run
/// # let db = rungdb::Db::in_memory()?;
/// let redis = rungdb::Redis::connect("redis://localhost")?;
/// let copied = rungdb::interchange::Live::new(&redis).pattern("user:*").push(&db)?;
/// assert!(copied.differing.is_empty());
/// # Ok::<(), rungdb::Error>(())
/// ```
#[must_use]
pub struct Live<'a> {
    redis: &'a Redis,
    pattern: Bytes,
    overwrite: bool,
    skip_unsupported: bool,
    listener: Box<dyn FnMut(Progress) + 'a>,
}

/// What a push or a pull did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Copied {
    /// The keys that it copied.
    pub keys: u64,
    /// Those that were there already, with the same value.
    pub same: u64,
    /// Those that expired, or were deleted, before they arrived.
    pub expired: u64,
    /// What a pull left out, named as [for an import](super::Moved::skipped): keys that it
    /// [skipped](Live::skip_unsupported) for their type, other databases, and function libraries.
    pub skipped: BTreeMap<String, u64>,
    /// Why the source may not be all of the data, in words for people.
    pub warnings: Vec<String>,
    /// Those that the comparison at the end found to differ, as a write to either side makes them.
    pub differing: Vec<Bytes>,
}

impl<'a> Live<'a> {
    /// Of all keys, overwriting none.
    pub fn new(redis: &'a Redis) -> Self {
        let listener = Box::new(|_| {});
        Self { redis, pattern: "*".into(), overwrite: false, skip_unsupported: false, listener }
    }

    /// Only the keys that match a [glob](crate::Scan::pattern).
    pub fn pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        Self { pattern: pattern.as_ref().into(), ..self }
    }

    /// Whether to replace a key that has another value, and remove those of a leaderboard that the
    /// source's has not. Otherwise either is an error, before anything is written.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Whether a pull leaves out keys of types that rungdb lacks. Otherwise one is an error.
    pub fn skip_unsupported(self, skip_unsupported: bool) -> Self {
        Self { skip_unsupported, ..self }
    }

    /// `listener` is called for every piece of a key. It should be quick, and not use the database.
    pub fn on_progress(self, listener: impl FnMut(Progress) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Copies `db` as it is at one moment, while writes to it go on. It is an error if the server
    /// evicts a key before it is whole.
    pub fn push(&mut self, db: &Db) -> Result<Copied> {
        let (redis, now) = (self.redis, db.time()?);
        let db = Db::new(Arc::new(db.with_engine(|engine| engine.snapshot(now))?));
        let run = Run::new(self, Side::File(&db), Side::Redis(redis));
        run.copy(|jobs, send| push::deliver(&db, redis, jobs, send))
    }

    /// Copies into `db`, some hundred keys to a transaction. Redis has no snapshots, so nothing
    /// should write to those keys meanwhile. One that goes, or changes its length, while it is read
    /// is left out.
    pub fn pull(&mut self, db: &Db) -> Result<Copied> {
        let redis = self.redis;
        let Copied { skipped, warnings, .. } = rest::look(redis, &self.pattern)?;
        let mut copied =
            Run::new(self, Side::Redis(redis), Side::File(db)).copy(|jobs, send| {
                db.transaction(|tx| {
                    tx.del_many(jobs.iter().filter(|job| job.replaces).map(|Job { key, .. }| key))?;
                    let mut loader = Loader::new(tx, b"*", false);
                    send(&mut loader).map(|()| loader.moved.keys)
                })
            })?;
        copied.skipped.extend(skipped);
        Ok(Copied { warnings, ..copied })
    }
}

impl fmt::Debug for Live<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live").field("redis", self.redis).finish_non_exhaustive()
    }
}
