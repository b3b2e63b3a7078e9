//! Commands as text. A handler parses its arguments, calls one typed method, and shapes the reply.

mod answer;
pub(crate) mod args;
mod bitmap;
pub(crate) mod database;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
mod line;
mod list;
#[cfg(test)]
mod manual;
mod reply;
mod scan;
mod set;
mod sorted_set;
mod spec;
mod stream;
mod string;
mod table;
mod time;

#[cfg(feature = "server")]
pub(crate) use answer::Answer;
pub use line::split_command;
pub use reply::Reply;
pub use spec::Command;
#[cfg(feature = "server")]
pub(crate) use table::{GROUPS, REDIS_VERSION, by_name, unknown};
