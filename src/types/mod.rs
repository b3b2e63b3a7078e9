//! The public data types that commands take and return: options, results, and `Bytes`. They hold
//! plain data and know nothing of storage.

mod bitmap;
mod bytes;
mod event;
mod geo;
mod hash;
mod keys;
mod list;
mod settings;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod time;

pub use bitmap::{BitField, BitFieldOp, BitOp, BitRange, Overflow};
pub use bytes::Bytes;
pub use event::Event;
pub(crate) use geo::{Center, GeoOrder, GeoShape};
pub use geo::{GeoMatch, GeoPoint, GeoSearch, GeoUnit};
pub use hash::{FieldDeadline, FieldExpired, HSetOptions};
pub use keys::{KeyType, Page, Popped, Scan};
pub use list::{LPosOptions, ListEnd};
pub use settings::{Durability, Indexing};
pub use sort::SortOptions;
pub use sorted_set::{Aggregate, ZAddMode, ZAdded, ZEnd, ZRange};
pub(crate) use sorted_set::{Bounds, ZRangeBounds};
pub use stream::*;
pub use string::{Condition, IncrOptions, Incremented, Lcs, LcsMatch, SetOptions};
pub use time::{ExpireIf, Expiry};
pub(crate) use time::{system_time, unix_millis};
