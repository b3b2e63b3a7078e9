//! The commands that are about the connection or the server.

mod admin;
mod caching;
mod client;
mod command_info;
mod config;
mod connection;
mod databases;
mod info;
mod pubsub;
mod scripting;
mod transaction;

use std::sync::LazyLock;

use super::entry::{CommandEntry, CommandTable, ServerCommand};
use crate::command::Command;

const SERVER_COMMANDS: [&[ServerCommand]; 10] = [
    admin::COMMANDS,
    command_info::COMMANDS,
    client::COMMANDS,
    config::COMMANDS,
    connection::COMMANDS,
    databases::COMMANDS,
    info::COMMANDS,
    pubsub::COMMANDS,
    scripting::COMMANDS,
    transaction::COMMANDS,
];

/// Every command. The server's COPY, FLUSHALL and INFO take the place of the database's, as they
/// know of the numbered databases.
pub(super) static TABLE: LazyLock<CommandTable> = LazyLock::new(|| {
    let entries = Command::all()
        .map(CommandEntry::Data)
        .chain(SERVER_COMMANDS.into_iter().flatten().map(CommandEntry::Server));
    entries.map(|entry| (entry.signature().name.as_bytes(), entry)).collect()
});
