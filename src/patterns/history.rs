//! A history: a sorted set by time. A score counts thousandths of a millisecond, and each new one
//! is above the last, so the order holds whatever the clock does.

use std::time::{Duration, SystemTime};

use super::time;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::{Bytes, ZRange, system_time};

const TICKS: f64 = 1000.0;

/// The latest so many entries, newest first and each once: recent searches, or items viewed.
///
/// ```
/// # let db = rungdb::Db::in_memory()?;
/// let searches = rungdb::patterns::History::new("searches:ada", 100);
/// for term in ["tea", "cups", "tea"] {
///     searches.record(&db, term)?;
/// }
/// let latest = searches.page(&db, 0, 10)?;
/// assert!(latest.iter().map(|(term, _)| term).eq(["tea", "cups"]));
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct History {
    key: Bytes,
    cap: u64,
    max_age: Option<Duration>,
}

impl History {
    /// The history at `key`, of `cap` entries at most.
    pub fn new(key: impl AsRef<[u8]>, cap: u64) -> Self {
        Self { key: key.as_ref().into(), cap, max_age: None }
    }

    /// Each entry goes once it is this old, and the key with the last.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }

    /// The lowest score that is not too old.
    fn threshold(&self, db: &Reader) -> Result<f64> {
        let Some(age) = self.max_age else { return Ok(f64::NEG_INFINITY) };
        Ok((time::now(db)? - time::millis(age) + 1) as f64 * TICKS)
    }

    /// Puts `entry` first, moving it there if it is in the history already.
    pub fn record(&self, db: &Writer, entry: impl AsRef<[u8]>) -> Result<()> {
        db.transaction(|tx| {
            let (now, newest) = (time::now(tx)?, tx.zrevrange(&self.key, 0, 0)?.pop());
            let score = newest.map_or(f64::MIN, |(_, score)| score + 1.0).max(now as f64 * TICKS);
            tx.zadd(&self.key, entry, score)?;
            tx.zremrange(&self.key, &ZRange::by_rank(0, -1).rev().limit(self.cap, u64::MAX))?;
            tx.zremrange(&self.key, &ZRange::by_score(..self.threshold(tx)?))?;
            let ahead = ((score / TICKS) as i64).saturating_sub(now);
            match self.max_age {
                Some(age) => {
                    tx.expire(&self.key, time::length(ahead.saturating_add(time::millis(age))))
                }
                None => tx.persist(&self.key),
            }
            .map(drop)
        })
    }

    /// Up to `count` entries after the newest `offset`, each with when it was last recorded.
    pub fn page(&self, db: &Reader, offset: u64, count: u64) -> Result<Vec<(Bytes, SystemTime)>> {
        let count = count.min(self.cap.saturating_sub(offset));
        let range = ZRange::by_score(self.threshold(db)?..).rev().limit(offset, count);
        let timed = |(entry, score): (Bytes, f64)| {
            Ok((entry, system_time((score / TICKS).floor() as i64)?))
        };
        db.zrange_with(&self.key, &range)?.into_iter().map(timed).collect()
    }

    /// The number of entries.
    pub fn count(&self, db: &Reader) -> Result<u64> {
        Ok(db.zcount(&self.key, self.threshold(db)?..)?.min(self.cap))
    }

    /// Removes one entry, and tells whether it was there.
    pub fn remove(&self, db: &Writer, entry: impl AsRef<[u8]>) -> Result<bool> {
        db.transaction(|tx| {
            tx.zremrange(&self.key, &ZRange::by_score(..self.threshold(tx)?))?;
            tx.zrem(&self.key, entry)
        })
    }

    /// Removes all entries.
    pub fn clear(&self, db: &Writer) -> Result<()> {
        db.del(&self.key).map(drop)
    }
}
