//! What can be read of a stream and its groups.

use std::time::SystemTime;

use super::StreamId;
use crate::types::Bytes;

/// An entry of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamEntry {
    /// Its place in the stream.
    pub id: StreamId,
    /// Names and values, as they were given.
    pub fields: Vec<(Bytes, Bytes)>,
}

/// What [`xread`](crate::Reader::xread) reads of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamRead {
    /// The entries above this id.
    After(StreamId),
    /// Those that are added from now on: `$`.
    New,
    /// The last entry, and those that are added from now on: `+`.
    Last,
}

/// From [`xinfo_stream`](crate::Reader::xinfo_stream).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The number of entries.
    pub len: u64,
    /// The id of the first, or zero if there is none.
    pub first_id: StreamId,
    /// The highest id ever given out.
    pub last_id: StreamId,
    /// The highest id that was deleted, other than by trimming.
    pub max_deleted_id: StreamId,
    /// The number of entries ever added.
    pub entries_added: u64,
    /// The number of consumer groups.
    pub groups: u64,
    /// How many [producers](super::XAddOptions::once) have tokens that are remembered.
    pub producers: u64,
    /// How many tokens those are.
    pub tokens: u64,
    /// How many entries were ever added with a token.
    pub tokens_added: u64,
    /// How many were turned away for theirs.
    pub duplicates: u64,
}

/// From [`xinfo_groups`](crate::Reader::xinfo_groups).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// Its name.
    pub name: Bytes,
    /// The number of its consumers.
    pub consumers: u64,
    /// The number of entries that it has delivered, and that are not acknowledged.
    pub pending: u64,
    /// It reads on above this id.
    pub last_delivered: StreamId,
    /// How many of the entries ever added it has passed, if that is known.
    pub entries_read: Option<u64>,
    /// How many entries it has still to deliver, if that is known. As in Redis, it is negative if
    /// the group was [said](crate::GroupStart::entries_read) to have read more than were added.
    pub lag: Option<i64>,
}

/// From [`xinfo_consumers`](crate::Reader::xinfo_consumers).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerInfo {
    /// Its name.
    pub name: Bytes,
    /// The number of its pending entries.
    pub pending: u64,
    /// When it last tried to read or claim.
    pub seen: SystemTime,
    /// When it last got an entry.
    pub active: Option<SystemTime>,
}

/// From [`xpending`](crate::Reader::xpending).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingSummary {
    /// The number of pending entries.
    pub count: u64,
    /// The lowest and the highest of their ids.
    pub ids: Option<(StreamId, StreamId)>,
    /// The consumers that have any, and how many.
    pub consumers: Vec<(Bytes, u64)>,
}

/// From [`xpending_with`](crate::Reader::xpending_with).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// Which entry.
    pub id: StreamId,
    /// Who got it last, and when. `None` if it was [handed back](crate::Writer::xnack).
    pub holder: Option<(Bytes, SystemTime)>,
    /// How often it has been delivered.
    pub deliveries: u64,
}
