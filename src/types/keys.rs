//! What is common to keys of several types: their names, scanning and popping.

use std::fmt;

use super::Bytes;

/// What a key holds. It displays as Redis's `TYPE` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum KeyType {
    /// Bytes.
    String,
    /// Members in order of their scores.
    SortedSet,
    /// Fields with values.
    Hash,
    /// Members in no order.
    Set,
    /// Items in a row.
    List,
    /// Entries in order of their ids.
    Stream,
}

impl KeyType {
    pub(crate) const ALL: &[Self] =
        &[Self::String, Self::SortedSet, Self::Hash, Self::Set, Self::List, Self::Stream];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::SortedSet => "zset",
            Self::Hash => "hash",
            Self::Set => "set",
            Self::List => "list",
            Self::Stream => "stream",
        }
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a step of [`scan`](crate::Reader::scan) or one of its kin looks for.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    pub(crate) pattern: Option<Bytes>,
    pub(crate) count: usize,
    pub(crate) key_type: Option<KeyType>,
}

impl Scan {
    /// Everything, ten at a step.
    pub fn new() -> Self {
        Self { pattern: None, count: 10, key_type: None }
    }

    /// Only names that match a glob: `*`, `?`, `[a-z]`, `[^a]`, and `\` before a literal.
    pub fn pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        Self { pattern: Some(pattern.as_ref().into()), ..self }
    }

    /// About how many names a step looks at, whether or not they match.
    pub fn count(self, count: u64) -> Self {
        Self { count: count.max(1).try_into().unwrap_or(usize::MAX), ..self }
    }

    /// Only keys of this type. Scans within a key ignore it.
    pub fn key_type(self, key_type: KeyType) -> Self {
        Self { key_type: Some(key_type), ..self }
    }
}

impl Default for Scan {
    fn default() -> Self {
        Self::new()
    }
}

/// What a step of a scan found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<T> {
    /// Possibly none, though the scan is not over.
    pub items: Vec<T>,
    /// Where the next step starts. Zero when the scan is over.
    pub cursor: u64,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), cursor: 0 }
    }
}

/// What a pop from the first of several keys took.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Popped<T> {
    /// The key that it took from.
    pub key: Bytes,
    /// In the order in which they were taken.
    pub items: Vec<T>,
}

impl<T> Popped<T> {
    /// The key and the item, of a pop of one.
    pub(crate) fn into_single(mut self) -> Option<(Bytes, T)> {
        self.items.pop().map(|item| (self.key, item))
    }
}
