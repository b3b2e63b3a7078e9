//! Moving a whole database into and out of other formats. `docs/dbtool.md` describes them.
//!
//! ```
//! use rungdb::interchange::{Format, Transfer};
//! # let db = rungdb::Db::in_memory()?;
//! db.zadd("board", "ada", 12.0)?;
//! let mut commands = Vec::new();
//! assert_eq!(Transfer::new(Format::Resp).pattern("b*").export(&db, &mut commands)?.keys, 1);
//! # Ok::<(), rungdb::Error>(())
//! ```

#[cfg(feature = "json")]
mod jsonl;
#[cfg(feature = "redis")]
mod live;
mod load;
mod rdb;
mod resp;
mod sink;
mod transfer;

#[cfg(feature = "redis")]
pub use live::{Copied, Live};
pub use load::Moved;
pub use transfer::{Format, Transfer};
