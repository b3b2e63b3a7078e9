//! The one implementation of each command. A command that only reads is a method of `Reader`, and
//! any other is a method of `Writer`. A method's body runs inside `Reader::with_view`, on a `View`, or
//! inside `Writer::with_txn`, on a `Txn`.
//!
//! A body must not run the caller's code, so methods collect iterator arguments before they enter it.
//!
//! Most modules hold one family of commands. These hold shared code:
//!
//! - `allowance`: the server's limit on the size of a result.
//! - `field_map`: the storage that hashes and sets share.
//! - `pick`: index ranges, random selection and scan cursors.
//! - `integrity` and `salvage`: checking, copying and salvaging values.
//! - `portable` and `value_chunk`: values as chunks, for export and import.

pub(crate) mod allowance;
mod bitmap;
mod blocking;
#[cfg(test)]
mod cost_tests;
mod field_map;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
pub(crate) mod integrity;
mod iter;
mod list;
mod pick;
pub(crate) mod portable;
mod salvage;
mod set;
mod sorted_set;
mod stream;
mod string;
mod typed;
pub(crate) mod value_chunk;

#[cfg(feature = "async")]
pub(crate) use blocking::{owned_keys, single_member};
pub use iter::Iter;
pub(crate) use stream::{IN_XREADGROUP, MAX_TOKENS_PER_PRODUCER, TOKEN_LIFETIME_SECONDS};
pub(crate) use string::{Number, bounds};

/// A command's arguments, collected before it takes a lock, as the caller's iterator must not run under
/// one. The usual single argument takes no allocation.
type Arguments<T> = smallvec::SmallVec<[T; 1]>;
