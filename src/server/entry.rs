//! The entries of the server's command table: each command's signature, flags, keys and handler.

use hashbrown::HashMap;

use super::call::ClientCall;
use super::clients::Lane;
use crate::command::args::{Args, Signature, Subcommands};
use crate::command::keys::{self, KeySpec};
use crate::command::{Answer, Command, flags};
use crate::error::Result;

/// Gives the lane in whose transaction a call must run, if in any, from the selected database and
/// the call's arguments.
type TransactionLane = fn(&mut ClientCall, usize, Args) -> Option<Lane>;

/// The entry of a command that is about the connection or the server, and not the data.
pub(super) struct ServerCommand {
    pub signature: Signature,
    pub handler: fn(&mut ClientCall, &mut Args) -> Result<Answer>,
    pub summary: &'static str,
    flags: u8,
    keys: KeySpec,
    pub transaction: Option<TransactionLane>,
}

impl ServerCommand {
    /// The command is allowed before the client has authenticated.
    pub const BEFORE_AUTH: u8 = 1;
    /// The command is allowed in RESP2's subscriber mode.
    pub const WHILE_SUBSCRIBED: u8 = 2;
    /// The command runs at once inside MULTI.
    pub const NEVER_QUEUED: u8 = 4;
    /// A script may call the command.
    pub const IN_SCRIPTS: u8 = 8;
    /// The command is rejected inside MULTI.
    pub const NOT_IN_MULTI: u8 = 16;
    /// The command writes keys.
    pub const WRITES: u8 = 32;
    /// The command is for operators, and MONITOR does not show it.
    pub const ADMIN: u8 = 64;
    /// The command may block its client.
    pub const BLOCKS: u8 = 128;

    pub const fn new(
        name: &'static str,
        arity: i8,
        handler: fn(&mut ClientCall, &mut Args) -> Result<Answer>,
        summary: &'static str,
    ) -> Self {
        Self {
            signature: Signature { name, arity, subcommands: &[] },
            handler,
            summary,
            flags: 0,
            keys: KeySpec::fixed(keys::NONE),
            transaction: None,
        }
    }

    pub const fn flags(self, flags: u8) -> Self {
        Self { flags, ..self }
    }

    pub const fn keys(self, keys: KeySpec) -> Self {
        Self { keys, ..self }
    }

    /// Says where the command needs a transaction: to write, or to start tracking changes.
    pub const fn transaction(self, lane: TransactionLane) -> Self {
        Self { transaction: Some(lane), ..self }
    }

    pub const fn subcommands(mut self, subcommands: Subcommands) -> Self {
        self.signature.subcommands = subcommands;
        self
    }
}

/// The entry of any command that the server runs.
#[derive(Clone, Copy)]
pub(super) enum CommandEntry {
    Data(&'static Command),
    Server(&'static ServerCommand),
}

impl CommandEntry {
    pub fn signature(self) -> &'static Signature {
        match self {
            Self::Data(command) => &command.signature,
            Self::Server(command) => &command.signature,
        }
    }

    /// The key positions of the command, or of its `command|subcommand`, that is called `name`.
    pub fn keys(self, name: &str) -> KeySpec {
        let keys = match self {
            Self::Data(command) => command.server.keys,
            Self::Server(command) => command.keys,
        };
        keys.of_name(name, !self.signature().subcommands.is_empty())
    }

    /// Whether the command has one of [`ServerCommand`]'s flags. A data command has only
    /// `IN_SCRIPTS`.
    pub fn has_flag(self, flag: u8) -> bool {
        match self {
            Self::Data(_) => flag == ServerCommand::IN_SCRIPTS,
            Self::Server(command) => command.flags & flag != 0,
        }
    }

    pub fn may_block(self) -> bool {
        match self {
            Self::Data(command) => command.server.has(flags::BLOCKING),
            Self::Server(_) => self.has_flag(ServerCommand::BLOCKS),
        }
    }

    /// Whether the command, or its `command|subcommand`, that is called `name` is for operators.
    pub fn is_admin(self, name: &str) -> bool {
        matches!(name, "client|kill" | "client|list" | "client|unblock")
            || (self.has_flag(ServerCommand::ADMIN) && !name.ends_with("|help"))
    }

    pub fn is_write(self) -> bool {
        match self {
            Self::Data(command) => command.is_write(),
            Self::Server(_) => self.has_flag(ServerCommand::WRITES),
        }
    }
}

/// Every command, by its name in lower case.
pub(super) type CommandTable = HashMap<&'static [u8], CommandEntry>;
