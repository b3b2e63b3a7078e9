//! Public plain data.

mod bytes;
mod keys;
mod settings;
mod sorted_set;
mod string;
mod time;

pub use bytes::Bytes;
pub use keys::{KeyType, Page, Popped, Scan};
pub use settings::{Durability, Indexing};
pub use sorted_set::{Aggregate, ZAddMode, ZAdded, ZEnd, ZRange};
pub(crate) use sorted_set::{Bounds, Span};
pub use string::{Condition, IncrOptions, Incremented, Lcs, LcsMatch, SetOptions};
pub use time::{ExpireIf, Expiry};
pub(crate) use time::{system_time, unix_millis};
