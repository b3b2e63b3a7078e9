//! A limit on the memory of a command's result, which the server sets for each request. The app's
//! own calls have none.
//!
//! A result can be far larger than the request and than the memory: a key can be named many times,
//! and a collection lives on disk. So commands charge each element as they collect it.

use std::cell::Cell;

use crate::error::{Error, ErrorKind, Result};
use crate::types::{Bytes, StreamEntry};

const UNLIMITED: usize = usize::MAX;
/// The bytes that one element counts for besides its contents, on its way into a reply.
pub(crate) const ELEMENT_WEIGHT: usize = 64;

thread_local! {
    /// The limit of this thread's request, and the bytes that are left of it. None are left once it
    /// has been passed.
    static ALLOWANCE: Cell<(usize, usize)> = const { Cell::new((UNLIMITED, UNLIMITED)) };
}

/// Runs `request` with a limit of so many bytes.
#[cfg(feature = "server")]
pub(crate) fn within<T>(limit: usize, request: impl FnOnce() -> T) -> T {
    let outer = ALLOWANCE.replace((limit, limit));
    let value = request();
    ALLOWANCE.set(outer);
    value
}

/// Runs one command of a request, and then refunds its charges, unless they passed the limit.
#[cfg(feature = "server")]
pub(crate) fn refunding<T>(command: impl FnOnce() -> T) -> T {
    let before = ALLOWANCE.get();
    let value = command();
    if ALLOWANCE.get().1 > 0 {
        ALLOWANCE.set(before);
    }
    value
}

/// Counts `bytes` against the limit, and fails if that has been passed.
#[inline]
pub(crate) fn charge(bytes: usize) -> Result<()> {
    let (limit, left) = ALLOWANCE.get();
    if cfg!(not(feature = "server")) || limit == UNLIMITED {
        return Ok(());
    }
    ALLOWANCE.set((limit, left.saturating_sub(bytes)));
    if bytes < left { Ok(()) } else { Err(passed(limit)) }
}

#[cold]
fn passed(limit: usize) -> Error {
    Error::new(ErrorKind::TooLarge, format!("the result would take over {limit} bytes"))
}

/// Charges an element that has been read, and passes it on.
#[inline]
pub(crate) fn charged<T: Weight>(element: Result<T>) -> Result<T> {
    element.and_then(|element| charge(element.weight()).map(|()| element))
}

/// A part of a result.
pub(crate) trait Weight {
    /// Roughly the bytes that it takes on its way into a reply.
    fn weight(&self) -> usize;
}

impl Weight for Bytes {
    fn weight(&self) -> usize {
        ELEMENT_WEIGHT + self.len()
    }
}

impl Weight for f64 {
    fn weight(&self) -> usize {
        ELEMENT_WEIGHT / 2
    }
}

impl Weight for StreamEntry {
    fn weight(&self) -> usize {
        3 * ELEMENT_WEIGHT + self.fields.weight()
    }
}

impl<T: Weight> Weight for Option<T> {
    fn weight(&self) -> usize {
        self.as_ref().map_or(ELEMENT_WEIGHT / 2, T::weight)
    }
}

impl<T: Weight> Weight for Vec<T> {
    fn weight(&self) -> usize {
        self.iter().map(T::weight).fold(0, usize::saturating_add)
    }
}

impl<A: Weight, B: Weight> Weight for (A, B) {
    fn weight(&self) -> usize {
        self.0.weight().saturating_add(self.1.weight())
    }
}
