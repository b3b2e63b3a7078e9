//! Redis's data types in one durable file, embedded the way SQLite is.
//!
//! ```
//! use rungdb::Db;
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("game.db");
//! let db = Db::open(path)?;
//! db.zadd_many("board", [("ada", 12.0), ("bo", 7.0)])?;
//! db.zincrby("board", "bo", 6.0)?;
//! assert_eq!(db.zrevrank("board", "bo")?, Some(0));
//! assert_eq!(db.zrevrange("board", 0, 0)?, [("bo".into(), 13.0)]);
//! # Ok::<(), rungdb::Error>(())
//! ```
//!
//! # Commands
//!
//! Each command is a method with Redis's name, in lower case. Commands that read are methods of
//! [`Reader`], and commands that write are methods of [`Writer`]. A [`Db`] has both. Arguments come
//! in the order key, member, value.
//!
//! Keys and members are any bytes. They come back as [`Bytes`], which you can display or
//! [parse](Bytes::parse). To store a number, give its text. To store your own types, use
//! [`Bytes::from_bincode`] or, with the `json` feature, `Bytes::from_json`.
//!
//! Many commands have several forms, which their names tell apart:
//!
//! | a name such as | is the form that |
//! |---|---|
//! | [`sadd_many`](Writer::sadd_many), [`lpop_many`](Writer::lpop_many) | takes or returns several items, where the plain form has one |
//! | [`set_with`](Writer::set_with), [`zrange_with`](Reader::zrange_with) | takes Redis's options |
//! | [`scan_iter`](Reader::scan_iter) | is an iterator |
//!
//! Unless a method says otherwise, a missing key counts as empty: a read returns `None`, zero or an
//! empty list, and a write creates the key. A key of another type is a
//! [`WrongType`](ErrorKind::WrongType) error.
//!
//! [`execute`](Writer::execute) runs a command that is given as text, and replies as Redis would.
//! With the `server` feature, `server::Server` lets Redis's clients use the database too.
//!
//! [`Leaderboard`] builds rankings with exact tie-breaking, periods such as days and weeks, and
//! each member's standing. [`patterns`] has a lock, rate limiters, a job queue and a history. Both
//! are made of ordinary keys.
//!
//! # Transactions and threads
//!
//! Each command is a transaction of its own. To commit several commands together, use
//! [`transaction`](Writer::transaction). To run several reads on one consistent view, use
//! [`read`](Reader::read). A command that fails changes nothing, unless the disk fails during its
//! commit and leaves the [outcome unknown](Error::is_outcome_unknown).
//!
//! Clone a `Db` to use it from other threads. Reads run in parallel, and writes run one at a time.
//! Every call blocks. For async code, the `async` feature has `asynchronous::AsyncDb`.
//!
//! # Waiting, listening and iterating
//!
//! [`Db::blpop`] and the other blocking commands wait for a commit, without polling.
//! [`Db::changes`] reports the keys that each commit changes, and [`Db::subscribe`] receives
//! [published](Db::publish) messages. [`scan_iter`](Reader::scan_iter) and the other `_iter`
//! methods go through keys and large collections a few at a time.
//!
//! # Durability
//!
//! A write that has returned survives a killed process and, by default, power loss.
//! [`Durability::Periodic`] is much faster. With it a write still survives a killed process, but
//! power loss can lose the last second of writes. Other threads can see a commit a moment before it
//! is fsynced, but its own caller waits for the fsync.
//!
//! Only one handle at a time can have a file open for writing. Any number of
//! [read-only](Options::read_only) handles can read it meanwhile, from any process. [`Upkeep`]
//! checks, backs up and recovers files.
//!
//! With the `encryption` feature, `Options::key` encrypts and authenticates a file.
//!
//! A mobile app should [suspend](Db::suspend) its database when it goes to the background, and
//! [release memory](Db::release_memory) when the system asks.
//!
//! # Errors
//!
//! There is one error type, [`Error`]. Its [`kind`](Error::kind) is for programs, and its message
//! names the cause. After a write to the disk or an fsync has failed, a handle can still read, but
//! refuses writes until the file is reopened.
//!
//! # Stability
//!
//! A program written against a release keeps working in every later one, and a file written by a
//! release opens in every later one. The wording of messages and of `Debug` output may change.

mod algo;
mod api;
#[cfg(feature = "async")]
pub mod asynchronous;
mod command;
mod db;
mod encryption;
mod error;
mod file_system;
mod format;
mod info;
pub mod interchange;
pub mod leaderboard;
pub mod patterns;
#[cfg(feature = "redis")]
mod remote;
#[cfg(feature = "server")]
pub mod server;
#[cfg(test)]
mod simulation;
mod storage;
mod sync;
#[cfg(test)]
mod testing;
mod types;
mod upkeep;

pub use api::Iter;
pub use command::{Command, Reply, split_command};
pub use db::{Closer, Db, Options, Reader, Subscription, Tx, Writer};
#[cfg(feature = "encryption")]
pub use encryption::Key;
pub use error::{Error, ErrorKind, Result};
pub use info::Info;
pub use leaderboard::Leaderboard;
#[cfg(feature = "redis")]
pub use remote::{Redis, RedisOptions};
pub use types::*;
pub use upkeep::{Problem, Progress, Report, Upkeep};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../docs/leaderboards.md")]
struct Leaderboards;

#[cfg(doctest)]
#[doc = include_str!("../docs/competitions.md")]
struct Competitions;

#[cfg(all(doctest, feature = "async"))]
#[doc = include_str!("../docs/apps.md")]
struct Apps;

#[cfg(all(doctest, feature = "encryption"))]
#[doc = include_str!("../docs/encryption.md")]
struct Encryption;

#[cfg(all(doctest, feature = "redis"))]
#[doc = include_str!("../docs/redis.md")]
struct OnRedis;

#[cfg(all(doctest, feature = "server"))]
#[doc = include_str!("../docs/server.md")]
struct Serving;
