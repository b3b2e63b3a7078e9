//! Options and results of the string commands.

use std::ops::Range;

use super::{Bytes, Expiry};

/// What must be true of a key for a command to go ahead.
///
/// A missing key is equal to nothing. Comparing with a key that is not a string is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// It does not exist: `NX`.
    Absent,
    /// It exists: `XX`.
    Present,
    /// It holds this value: `IFEQ`.
    Equal(Bytes),
    /// It does not hold this value: `IFNE`.
    NotEqual(Bytes),
    /// Its value has this [`digest`](crate::Reader::digest): `IFDEQ`.
    DigestEqual(Bytes),
    /// Its value does not have this digest: `IFDNE`.
    DigestNotEqual(Bytes),
}

/// How [`set_with`](crate::Writer::set_with) and [`mset_with`](crate::Writer::mset_with) write.
#[derive(Clone, Debug)]
#[must_use]
pub struct SetOptions {
    pub(crate) conditions: Vec<Condition>,
    pub(crate) expiry: Expiry,
}

impl SetOptions {
    /// In any case, and with no deadline.
    pub fn new() -> Self {
        Self { conditions: Vec::new(), expiry: Expiry::NEVER }
    }

    /// Writes only if `condition` holds, as well as any given before.
    pub fn when(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// When the key expires. A time that has passed removes it.
    pub fn expiry(self, expiry: impl Into<Expiry>) -> Self {
        Self { expiry: expiry.into(), ..self }
    }
}

impl Default for SetOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The bounds and deadline of a counter, for [`increx`](crate::Writer::increx).
#[derive(Clone, Debug)]
#[must_use]
pub struct IncrOptions<N> {
    pub(crate) min: Option<N>,
    pub(crate) max: Option<N>,
    pub(crate) saturate: bool,
    pub(crate) expiry: Expiry,
    pub(crate) keep_deadline: bool,
}

impl<N> IncrOptions<N> {
    /// No bounds, and no change to the deadline.
    pub fn new() -> Self {
        Self { min: None, max: None, saturate: false, expiry: Expiry::KEEP, keep_deadline: false }
    }

    /// The least value: `LBOUND`.
    pub fn min(self, min: N) -> Self {
        Self { min: Some(min), ..self }
    }

    /// The greatest value: `UBOUND`.
    pub fn max(self, max: N) -> Self {
        Self { max: Some(max), ..self }
    }

    /// A result beyond a bound becomes that bound: `SATURATE`. Otherwise it changes nothing.
    pub fn saturate(self) -> Self {
        Self { saturate: true, ..self }
    }

    /// When the key expires.
    pub fn expiry(self, expiry: impl Into<Expiry>) -> Self {
        Self { expiry: expiry.into(), keep_deadline: false, ..self }
    }

    /// When the key expires, unless it has a deadline already: `ENX`.
    pub fn first_expiry(self, expiry: impl Into<Expiry>) -> Self {
        Self { expiry: expiry.into(), keep_deadline: true, ..self }
    }
}

impl<N> Default for IncrOptions<N> {
    fn default() -> Self {
        Self::new()
    }
}

/// What [`increx`](crate::Writer::increx) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incremented<N> {
    /// The counter's value now.
    pub value: N,
    /// How much was added to it.
    pub applied: N,
}

/// The longest common subsequence of two strings, from [`lcs`](crate::Reader::lcs).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lcs {
    /// Its bytes.
    pub text: Bytes,
    /// Its unbroken stretches, the last one first.
    pub matches: Vec<LcsMatch>,
}

/// A stretch of bytes that two strings share.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LcsMatch {
    /// Where it lies in the first string.
    pub first: Range<u64>,
    /// Where it lies in the second.
    pub second: Range<u64>,
}
