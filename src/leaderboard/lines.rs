//! What reads are made of, wherever the ranking is. Positions count from 0.

use super::table::Table;
use crate::db::Reader;
use crate::error::Result;
use crate::types::Bytes;

/// All that a read will look at, for a ranking that must be fetched first.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "redis"), expect(dead_code))]
pub(super) enum Wanted<'a> {
    Totals,
    Page {
        offset: u64,
        count: u64,
    },
    /// The lines within `reach` of each member, and the last that is cheaper.
    Near {
        members: &'a [&'a [u8]],
        reach: u64,
    },
}

/// A ranking at one moment.
pub(super) trait Lines {
    fn count(&self) -> Result<u64>;
    fn total(&self) -> Result<f64>;
    /// A member's cost and position.
    fn locate(&self, member: &[u8]) -> Result<Option<(f64, u64)>>;
    /// How many members have a lower cost.
    fn cheaper(&self, cost: f64) -> Result<u64>;
    fn cost(&self, position: u64) -> Result<Option<f64>>;
    /// The rank of whoever has `cost` and `position`.
    fn rank(&self, cost: f64, position: u64) -> Result<u64>;
    /// Members and costs.
    fn run(&self, offset: u64, count: u64) -> Result<Vec<(Bytes, f64)>>;
    fn metadata(&self, member: &[u8]) -> Result<Option<Bytes>>;
}

pub(super) struct InFile<'a, 'b>(pub Table<'a>, pub &'a Reader<'b>);

impl Lines for InFile<'_, '_> {
    fn count(&self) -> Result<u64> {
        self.0.count(self.1)
    }

    fn total(&self) -> Result<f64> {
        Ok(self.0.state(self.1)?.total.rounded)
    }

    fn locate(&self, member: &[u8]) -> Result<Option<(f64, u64)>> {
        Ok(self.0.locate(self.1, member)?.map(|(spot, position)| (spot.cost, position)))
    }

    fn cheaper(&self, cost: f64) -> Result<u64> {
        self.1.zcount(&self.0.keys.order, ..cost)
    }

    fn cost(&self, position: u64) -> Result<Option<f64>> {
        self.1.zscore_at(&self.0.keys.order, position)
    }

    fn rank(&self, cost: f64, position: u64) -> Result<u64> {
        self.0.rank(self.1, cost, position)
    }

    fn run(&self, offset: u64, count: u64) -> Result<Vec<(Bytes, f64)>> {
        self.0.run(self.1, offset, count)
    }

    fn metadata(&self, member: &[u8]) -> Result<Option<Bytes>> {
        self.1.hget(&self.0.keys.metadata, member)
    }
}
