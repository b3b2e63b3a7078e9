//! Options of SORT.

use super::Bytes;

/// How [`sort`](crate::Reader::sort) orders elements, and what it returns for each.
///
/// In a pattern the first `*` stands for the element, and the result names a string: `price:*`. A
/// later `->` names a field of a hash: `item:*->price`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SortOptions {
    pub(crate) by: Option<Bytes>,
    pub(crate) gets: Vec<Bytes>,
    pub(crate) alpha: bool,
    pub(crate) reverse: bool,
    pub(crate) offset: u64,
    pub(crate) count: Option<u64>,
}

impl SortOptions {
    /// The elements themselves, as numbers, lowest first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Orders by what `pattern` names. One without `*` leaves the order as it is.
    pub fn by(self, pattern: impl AsRef<[u8]>) -> Self {
        Self { by: Some(pattern.as_ref().into()), ..self }
    }

    /// Returns what `pattern` names, after what earlier calls asked for. `#` is the element.
    pub fn get(mut self, pattern: impl AsRef<[u8]>) -> Self {
        self.gets.push(pattern.as_ref().into());
        self
    }

    /// Compares bytes, and not numbers.
    pub fn alpha(self) -> Self {
        Self { alpha: true, ..self }
    }

    /// Highest first.
    pub fn rev(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Skips `offset` elements, and takes at most `count`.
    pub fn limit(self, offset: u64, count: u64) -> Self {
        Self { offset, count: Some(count), ..self }
    }
}
