//! Reading a stream through a consumer group.

use std::ops::{Bound, RangeBounds};
use std::time::{Duration, SystemTime};

use super::{StreamEntry, StreamId};
use crate::types::{Bounds, Bytes, unix_millis};

/// Where a consumer group reads on from.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GroupStart {
    pub(crate) after: Option<StreamId>,
    pub(crate) entries_read: Option<u64>,
    pub(crate) creates_stream: bool,
}

impl GroupStart {
    /// The first entry: `0`.
    pub const BEGINNING: Self = Self::after(StreamId::MIN);
    /// The next entry to be added: `$`.
    pub const END: Self = Self { after: None, ..Self::BEGINNING };

    /// The first entry above `id`.
    pub const fn after(id: StreamId) -> Self {
        Self { after: Some(id), entries_read: None, creates_stream: false }
    }

    /// How many entries were ever added before there, from which the group's lag is worked out.
    pub fn entries_read(self, count: u64) -> Self {
        Self { entries_read: Some(count), ..self }
    }

    /// For [`xgroup_create`](crate::Writer::xgroup_create): a missing stream is made. `MKSTREAM`.
    pub fn creating_stream(self) -> Self {
        Self { creates_stream: true, ..self }
    }
}

/// What a consumer reads of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupRead {
    /// Entries that the group has not delivered yet: `>`.
    New,
    /// Its own pending entries above this id, again.
    PendingAfter(StreamId),
}

/// How [`xreadgroup`](crate::Writer::xreadgroup) reads.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct XReadGroupOptions {
    pub(crate) count: Option<u64>,
    pub(crate) no_ack: bool,
    pub(crate) claim: Option<Duration>,
}

impl XReadGroupOptions {
    /// All that there is, which is then pending.
    pub fn new() -> Self {
        Self::default()
    }

    /// At most this many entries of each stream.
    pub fn count(self, count: u64) -> Self {
        Self { count: Some(count), ..self }
    }

    /// New entries count as acknowledged at once.
    pub fn no_ack(self) -> Self {
        Self { no_ack: true, ..self }
    }

    /// Before new entries, takes over those that have been pending this long, the longest first.
    pub fn claim(self, min_idle: Duration) -> Self {
        Self { claim: Some(min_idle), ..self }
    }
}

/// An entry that a consumer has been given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// It has no fields if it was deleted while pending.
    pub entry: StreamEntry,
    /// How long it had been pending.
    pub idle: Duration,
    /// How often it had been delivered before.
    pub earlier_deliveries: u64,
}

/// How [`xclaim`](crate::Writer::xclaim) and [`xautoclaim`](crate::Writer::xautoclaim) take over
/// pending entries.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct XClaimOptions {
    pub(crate) min_idle: Duration,
    pub(crate) time: Option<ClaimTime>,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
    pub(crate) just_ids: bool,
    pub(crate) last_delivered: StreamId,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ClaimTime {
    Ago(i64),
    At(i64),
}

impl XClaimOptions {
    /// Those that have been pending for at least `min_idle`, or were handed back.
    pub fn new(min_idle: Duration) -> Self {
        Self { min_idle, ..Self::default() }
    }

    /// They count as delivered this long ago: `IDLE`.
    pub fn idle(self, idle: Duration) -> Self {
        Self { time: Some(ClaimTime::Ago(idle.as_millis().try_into().unwrap_or(i64::MAX))), ..self }
    }

    /// They count as delivered then: `TIME`.
    pub fn time(self, time: SystemTime) -> Self {
        Self { time: Some(ClaimTime::At(unix_millis(time))), ..self }
    }

    /// They count as delivered this often: `RETRYCOUNT`.
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Entries that are named and not pending become so.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// They come without fields, and it counts as no delivery: `JUSTID`.
    pub fn just_ids(self) -> Self {
        Self { just_ids: true, ..self }
    }

    /// The group has delivered all up to this id at least: `LASTID`.
    pub fn last_delivered(self, last_delivered: StreamId) -> Self {
        Self { last_delivered, ..self }
    }
}

/// What [`xautoclaim`](crate::Writer::xautoclaim) did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AutoClaimed {
    /// The entries taken over.
    pub entries: Vec<StreamEntry>,
    /// Pending entries that had been deleted, and are no longer pending.
    pub deleted: Vec<StreamId>,
    /// Where to go on, unless it has reached the end.
    pub next: Option<StreamId>,
}

/// Why a consumer hands an entry back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nack {
    /// It never tried, so the delivery does not count.
    Silent,
    /// It tried and failed.
    Fail,
    /// Nobody will succeed. The count of deliveries becomes `i64::MAX`.
    Fatal,
}

/// How [`xnack`](crate::Writer::xnack) hands entries back.
#[derive(Clone, Debug)]
#[must_use]
pub struct XNackOptions {
    pub(crate) reason: Nack,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
}

impl XNackOptions {
    /// For this reason.
    pub fn new(reason: Nack) -> Self {
        Self { reason, deliveries: None, force: false }
    }

    /// They count as delivered this often, whatever the reason: `RETRYCOUNT`.
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Entries that are not pending become so.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }
}

/// Which entries [`xpending_with`](crate::Reader::xpending_with) lists.
#[derive(Clone, Debug)]
#[must_use]
pub struct XPendingOptions {
    pub(crate) ids: Bounds<StreamId>,
    pub(crate) count: u64,
    pub(crate) consumer: Option<Bytes>,
    pub(crate) min_idle: Duration,
}

impl XPendingOptions {
    /// The first `count`.
    pub fn new(count: u64) -> Self {
        Self {
            ids: (Bound::Unbounded, Bound::Unbounded),
            count,
            consumer: None,
            min_idle: Duration::ZERO,
        }
    }

    /// Among these ids.
    pub fn ids(self, ids: impl RangeBounds<StreamId>) -> Self {
        Self { ids: (ids.start_bound().cloned(), ids.end_bound().cloned()), ..self }
    }

    /// Of this consumer.
    pub fn consumer(self, consumer: impl AsRef<[u8]>) -> Self {
        Self { consumer: Some(consumer.as_ref().into()), ..self }
    }

    /// That have been pending for at least this long, or were handed back.
    pub fn min_idle(self, min_idle: Duration) -> Self {
        Self { min_idle, ..self }
    }
}
