//! The account of a transfer.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::types::Bytes;

/// What a [`Transfer`](super::Transfer) did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// The keys that it copied.
    pub keys: u64,
    /// Those that a push or a pull found there already, with the same value.
    pub same: u64,
    /// Those that it left out because they had expired, were deleted meanwhile, or held nothing.
    pub expired: u64,
    /// What else an import of RDB or a pull left out, in words for people, and how many of each:
    /// keys of a type that rungdb lacks, those of other databases, function libraries.
    pub skipped: BTreeMap<String, u64>,
    /// Why the source may not be all of the data, in words for people.
    pub warnings: Vec<String>,
    /// The keys that still differ after a push or a pull, as a write to either side makes them.
    pub differing: Vec<Bytes>,
    /// The version in which an export wrote RDB. Redis 6.2 loads 9, Redis 7.2 and Valkey up to 11,
    /// Redis 7.4 up to 12, and Redis 8.8 all.
    pub rdb_version: Option<u16>,
}

/// How [`Copied::skipped`] names those of a type that we lack.
pub(super) fn keys_of_type(name: impl Display) -> String {
    format!("keys of type {name}")
}

pub(super) fn keys_of_database(number: impl Display) -> String {
    format!("keys of database {number}")
}

pub(super) const LIBRARIES: &str = "function libraries";
