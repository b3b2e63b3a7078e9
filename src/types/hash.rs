//! Options and results of the hash commands.

use std::time::SystemTime;

use super::Expiry;

/// How [`hset_with`](crate::Writer::hset_with) writes.
#[derive(Clone, Debug)]
#[must_use]
pub struct HSetOptions {
    /// Whether all of the fields must exist, or none.
    pub(crate) presence: Option<bool>,
    pub(crate) expiry: Expiry,
}

impl HSetOptions {
    /// In any case, and with no deadline.
    pub fn new() -> Self {
        Self { presence: None, expiry: Expiry::NEVER }
    }

    /// Writes only if none of the fields exists: `FNX`.
    pub fn if_absent(self) -> Self {
        Self { presence: Some(false), ..self }
    }

    /// Writes only if all of the fields exist: `FXX`.
    pub fn if_present(self) -> Self {
        Self { presence: Some(true), ..self }
    }

    /// When the fields expire. A time that has passed removes them.
    pub fn expiry(self, expiry: impl Into<Expiry>) -> Self {
        Self { expiry: expiry.into(), ..self }
    }
}

impl Default for HSetOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// What [`hexpire`](crate::Writer::hexpire) did to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FieldExpired {
    /// Nothing: there is no such field.
    Missing,
    /// Nothing: the condition does not hold.
    Unchanged,
    /// It has the new deadline.
    Set,
    /// It is removed, as the time has passed.
    Removed,
}

/// When a field expires, from [`hexpiretime`](crate::Reader::hexpiretime).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldDeadline {
    /// There is no such field.
    Missing,
    /// It has no deadline.
    Never,
    /// It goes after this time.
    At(SystemTime),
}
