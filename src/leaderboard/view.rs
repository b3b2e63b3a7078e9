//! The lookups that every read is built from, whether the ranking is in a file or on Redis.
//!
//! An index is a member's offset in the ranking's order, counted from 0.

use std::ops::Range;

use super::position::{OrderBound, Position};
use super::stored_ranking::{Placing, StoredRanking};
use crate::db::Reader;
use crate::error::Result;
use crate::types::Bytes;

/// Everything that a read will look at, so that a ranking on Redis is fetched in one round trip.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "redis"), expect(dead_code))]
pub(super) enum ReadScope<'a> {
    /// The number of members and the total of their scores.
    Totals,
    /// Up to `count` entries from the index `offset` on.
    Page { offset: u64, count: u64 },
    /// The indexes of `bounds`, and up to `count` entries from the first plus `offset` until the second.
    Between { bounds: &'a Range<OrderBound>, offset: i64, count: u64 },
    /// The entries within `radius` of each member, and the last entry with a better level than
    /// theirs.
    Near { members: &'a [&'a [u8]], radius: u64 },
}

/// A consistent view of one ranking.
pub(super) trait RankingView {
    fn count(&self) -> Result<u64>;
    fn total(&self) -> Result<f64>;
    /// A member's position and index, or `None` if they are not ranked.
    fn locate(&self, member: &[u8]) -> Result<Option<(Position, u64)>>;
    /// The same, with what a standing needs besides.
    fn placing(&self, member: &[u8]) -> Result<Option<Placing>> {
        let Some((position, index)) = self.locate(member)? else { return Ok(None) };
        let previous_sort_key =
            index.checked_sub(1).map_or(Ok(None), |last| self.sort_key_at(last))?;
        Ok(Some(Placing { position, index, previous_sort_key, count: self.count()? }))
    }
    /// The number of members with a better level than that of `position`.
    fn count_better(&self, position: Position) -> Result<u64>;
    /// The number of members before each of the bounds.
    fn indexes(&self, bounds: &Range<OrderBound>) -> Result<Range<u64>>;
    fn sort_key_at(&self, index: u64) -> Result<Option<f64>>;
    /// The rank of the member who has this position and index.
    fn rank(&self, position: Position, index: u64) -> Result<u64>;
    /// Up to `count` members with their positions, from the index `offset` on.
    fn range(&self, offset: u64, count: u64) -> Result<Vec<(Bytes, Position)>>;
    /// Whether any member may have metadata.
    fn may_have_metadata(&self) -> Result<bool> {
        Ok(true)
    }
    fn metadata(&self, member: &[u8]) -> Result<Option<Bytes>>;
}

/// A ranking in a file, read straight from its keys.
pub(super) struct FileView<'a, 'b> {
    pub ranking: StoredRanking<'a>,
    pub db: &'a Reader<'b>,
}

impl RankingView for FileView<'_, '_> {
    fn count(&self) -> Result<u64> {
        self.ranking.count(self.db)
    }

    fn total(&self) -> Result<f64> {
        Ok(self.ranking.state(self.db)?.total.rounded)
    }

    fn locate(&self, member: &[u8]) -> Result<Option<(Position, u64)>> {
        self.ranking.locate(self.db, member)
    }

    fn placing(&self, member: &[u8]) -> Result<Option<Placing>> {
        self.ranking.placing(self.db, member)
    }

    fn count_better(&self, position: Position) -> Result<u64> {
        self.ranking.count_better(self.db, &self.ranking.keys.order, position)
    }

    fn indexes(&self, bounds: &Range<OrderBound>) -> Result<Range<u64>> {
        let index = |bound| StoredRanking::count_before(self.db, &self.ranking.keys.order, bound);
        Ok(index(&bounds.start)?..index(&bounds.end)?)
    }

    fn sort_key_at(&self, index: u64) -> Result<Option<f64>> {
        self.db.zscore_at(&self.ranking.keys.order, index)
    }

    fn rank(&self, position: Position, index: u64) -> Result<u64> {
        self.ranking.rank(self.db, position, index)
    }

    fn range(&self, offset: u64, count: u64) -> Result<Vec<(Bytes, Position)>> {
        self.ranking.range(self.db, offset, count)
    }

    fn may_have_metadata(&self) -> Result<bool> {
        self.db.exists(&self.ranking.keys.metadata)
    }

    fn metadata(&self, member: &[u8]) -> Result<Option<Bytes>> {
        self.db.hget(&self.ranking.keys.metadata, member)
    }
}
