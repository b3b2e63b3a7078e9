//! The commands that are about the connection or the server.

mod catalogue;
mod client;
mod config;
mod connection;
mod info;
mod pubsub;
mod scripting;
mod transaction;

use std::sync::LazyLock;

use super::call::{Entry, Own, Table};
use crate::command::Command;

const OWN: [&[Own]; 8] = [
    catalogue::COMMANDS,
    client::COMMANDS,
    config::COMMANDS,
    connection::COMMANDS,
    info::COMMANDS,
    pubsub::COMMANDS,
    scripting::COMMANDS,
    transaction::COMMANDS,
];

/// Every command. The server's INFO takes the place of the database's, and includes it.
pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let entries = Command::all().map(Entry::Data).chain(OWN.into_iter().flatten().map(Entry::Own));
    entries.map(|entry| (entry.form().name.as_bytes(), entry)).collect()
});
