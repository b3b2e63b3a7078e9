//! Adding and removing the entries of a stream.

use super::StreamId;
use crate::types::Bytes;

/// How [`xadd_with`](crate::Writer::xadd_with) adds an entry.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct XAddOptions {
    pub(crate) id: NewId,
    pub(crate) if_present: bool,
    pub(crate) trim: Option<Trim>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum NewId {
    #[default]
    Now,
    In(u64),
    Exactly(StreamId),
    /// As `Now`, unless the producer has lately sent this token, or else these fields.
    Once(Bytes, Option<Bytes>),
}

impl XAddOptions {
    /// With an id from the clock.
    pub fn new() -> Self {
        Self::default()
    }

    /// With this id, which must be above every earlier one.
    pub fn id(self, id: StreamId) -> Self {
        Self { id: NewId::Exactly(id), ..self }
    }

    /// With the next id of this millisecond: `ms-*`.
    pub fn id_in(self, ms: u64) -> Self {
        Self { id: NewId::In(ms), ..self }
    }

    /// With an id from the clock, unless `token` is among the last 100 that `producer` has sent in
    /// the last 100 seconds. Then nothing is added, and the result is the earlier id: `IDMP`.
    pub fn once(self, producer: impl AsRef<[u8]>, token: impl AsRef<[u8]>) -> Self {
        Self { id: NewId::Once(producer.as_ref().into(), Some(token.as_ref().into())), ..self }
    }

    /// Like [`once`](Self::once), with the fields in any order as the token: `IDMPAUTO`.
    pub fn once_by_content(self, producer: impl AsRef<[u8]>) -> Self {
        Self { id: NewId::Once(producer.as_ref().into(), None), ..self }
    }

    /// Only if the stream exists: `NOMKSTREAM`.
    pub fn if_present(self) -> Self {
        Self { if_present: true, ..self }
    }

    /// Trims the stream afterwards.
    pub fn trim(self, trim: Trim) -> Self {
        Self { trim: Some(trim), ..self }
    }
}

/// Which of its oldest entries a stream loses.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Trim {
    pub(crate) threshold: Threshold,
    pub(crate) limit: u64,
    pub(crate) references: References,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Threshold {
    MaxLen(u64),
    MinId(StreamId),
}

impl Trim {
    pub(crate) fn new(threshold: Threshold) -> Self {
        Self { threshold, limit: u64::MAX, references: References::Keep }
    }

    /// All but `len`.
    pub fn max_len(len: u64) -> Self {
        Self::new(Threshold::MaxLen(len))
    }

    /// Those below `id`.
    pub fn min_id(id: StreamId) -> Self {
        Self::new(Threshold::MinId(id))
    }

    /// At most this many at once.
    pub fn limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    /// What becomes of those that consumer groups still want.
    pub fn references(self, references: References) -> Self {
        Self { references, ..self }
    }
}

/// What deleting an entry means for consumer groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum References {
    /// Where it is pending, it stays so: `KEEPREF`.
    #[default]
    Keep,
    /// It is no longer pending in any group: `DELREF`.
    Remove,
    /// It is deleted only if every group has read and acknowledged it: `ACKED`.
    Respect,
}

/// What [`xdelex`](crate::Writer::xdelex) or [`xackdel`](crate::Writer::xackdel) did to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryDeleted {
    /// It was not there or, for `xackdel`, not pending.
    Missing,
    /// It is gone.
    Deleted,
    /// It stays, as a group still wants it.
    Referenced,
}

/// What [`xsetid`](crate::Writer::xsetid) sets besides the last id.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct XSetIdOptions {
    pub(crate) entries_added: Option<u64>,
    pub(crate) max_deleted: StreamId,
}

impl XSetIdOptions {
    /// Nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of entries ever added.
    pub fn entries_added(self, count: u64) -> Self {
        Self { entries_added: Some(count), ..self }
    }

    /// The highest id that was deleted.
    pub fn max_deleted(self, max_deleted: StreamId) -> Self {
        Self { max_deleted, ..self }
    }
}
