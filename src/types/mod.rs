//! Public plain data.

mod bytes;
mod settings;
mod time;

pub use bytes::Bytes;
pub use settings::{Durability, Indexing};
pub(crate) use time::unix_millis;
