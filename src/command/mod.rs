//! The command table: Redis's commands as text, for `execute`, dbtool and the server.
//!
//! Each data type has a file or folder of entries. An entry (`spec`, `server_spec`) holds all that
//! is known about a command: its arity, handler, docs, key positions, flags and keyspace events. A
//! handler only parses its arguments, calls a typed method of `api`, and shapes the reply. It
//! reports errors in the order in which Redis finds them.

mod answer;
pub(crate) mod args;
mod bitmap;
pub(crate) mod database;
pub(crate) mod events;
pub(crate) mod flags;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
pub(crate) mod keys;
mod line;
mod list;
#[cfg(test)]
mod manual;
mod replay;
mod reply;
mod scan;
mod server_spec;
mod set;
mod sorted_set;
mod spec;
mod stream;
mod string;
mod table;
mod time;

#[cfg(feature = "server")]
pub(crate) use answer::Answer;
#[cfg(feature = "server")]
pub(crate) use generic::{CopyArgs, parse_flush};
pub use line::split_command;
pub use reply::Reply;
pub use spec::Command;
#[cfg(feature = "server")]
pub(crate) use table::{GROUPS, REDIS_VERSION, by_name, unknown_command};
