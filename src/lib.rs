//! Redis's data types in one durable file.

mod algo;
mod api;
mod command;
mod db;
mod error;
mod format;
#[cfg(test)]
mod simulation;
mod storage;
#[cfg(test)]
mod testing;
mod types;

pub use command::{Command, Reply, split_command};
pub use db::{Db, Options, Reader, Tx, Writer};
pub use error::{Error, ErrorKind, Result};
pub use types::*;
