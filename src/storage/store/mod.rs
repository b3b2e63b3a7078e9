//! The store: all rows as of the last checkpoint, in one ordered table of a redb database.
//!
//! | module | job |
//! |---|---|
//! | `pages` | All I/O on the store's pages, and reading them without redb |
//! | `pin` | Holding a snapshot's lock only while it is read |
//! | `source` | [`RowSource`], the trait by which any version of the rows is read |
//! | `salvage_reader` | The rows that are left in a damaged store |
//! | `redb` | Opening, reading and writing the store through redb |

mod pages;
mod pin;
mod redb;
mod salvage_reader;
mod source;

pub(crate) use self::redb::{
    JournalMark, Pinning, ReadOnlyStore, StoreUpdate, WritableStore, inspect, inspect_pinned, pin,
};
pub(crate) use pages::format::HEADER_LEN;
pub(crate) use pages::lookup::{LookupResult, PageLookup};
pub(crate) use pin::SnapshotPin;
pub(crate) use salvage_reader::SalvageReader;
#[cfg(test)]
pub(crate) use source::RowVisitor;
pub(crate) use source::{RowSource, nothing};
