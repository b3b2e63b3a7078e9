//! Commands with which an operator saves, watches and stops the server.

use crate::algo::number::parse_int;
use crate::api::allowance::charged;
use crate::command::Answer;
use crate::command::args::{Args, require};
use crate::db::WaitCondition;
use crate::error::{Error, Result};
use crate::server::call::{Caller, ClientCall};
use crate::server::clients::{ClientStatus, Lane};
use crate::server::command_log::unix_time;
use crate::server::entry::ServerCommand;

const ADMIN: u8 = ServerCommand::ADMIN;

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("bgsave", -1, bgsave, "The same as SAVE")
        .flags(ADMIN)
        .transaction(|_, _, _| Some(Lane::Database(0))),
    ServerCommand::new(
        "lastsave",
        1,
        |call, _| Ok(call.state.saved_at.into()),
        "The time of the last SAVE",
    )
    .flags(ServerCommand::IN_SCRIPTS),
    ServerCommand::new("module", -2, module, "List the modules, of which there are none")
        .flags(ADMIN)
        .subcommands(&[("module|help", 2), ("module|list", 2)]),
    ServerCommand::new("monitor", 1, monitor, "See every command that is run").flags(ADMIN),
    ServerCommand::new("save", 1, save, "Make every write so far survive power loss")
        .flags(ADMIN | ServerCommand::NOT_IN_MULTI)
        .transaction(|_, _, _| Some(Lane::Database(0))),
    ServerCommand::new("shutdown", -1, shutdown, "Stop the server")
        .flags(ADMIN | ServerCommand::NOT_IN_MULTI),
    ServerCommand::new("slowlog", -2, slowlog, "The latest commands that took long")
        .flags(ADMIN | ServerCommand::IN_SCRIPTS)
        .subcommands(&[
            ("slowlog|get", -2),
            ("slowlog|help", 2),
            ("slowlog|len", 2),
            ("slowlog|reset", 2),
        ]),
    ServerCommand::new("wait", 3, wait, "Wait for replicas, of which there are none")
        .flags(ServerCommand::IN_SCRIPTS | ServerCommand::BLOCKS),
];

fn save(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    if !call.state.databases.is_read_only() {
        call.db.with_txn(|txn| txn.flush_on_commit())?;
        for index in 1..call.state.databases.count() {
            call.state.databases.find(index)?.map_or(Ok(()), |db| db.flush())?;
        }
    }
    call.state.saved_at = unix_time().as_secs();
    call.state.changes_since_save = 0;
    Ok(().into())
}

fn bgsave(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    args.flag("schedule");
    args.end()?;
    save(call, args)?;
    Ok(Answer::status(match call.caller {
        Caller::Client => "Background saving started",
        _ => "Background saving scheduled",
    }))
}

fn module(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    Ok(if args.subcommand == "list" { Answer::Array(Vec::new()) } else { call.help(args) })
}

fn monitor(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    require(call.caller == Caller::Client, "MONITOR isn't allowed for DENY BLOCKING client")?;
    Ok(if call.state.monitors.insert(call.id) { ().into() } else { Answer::Several(Vec::new()) })
}

/// SHUTDOWN. Every write is in its file already, so the options make no difference.
fn shutdown(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let names = ["save", "nosave", "now", "force", "abort"];
    let mut given = [false; 5];
    while let Some(at) = names.iter().position(|name| args.flag(name)) {
        given[at] = true;
    }
    args.end()?;
    let [save, nosave, now, force, abort] = given;
    require(!(save && nosave || abort && (save || nosave || now || force)), "syntax error")?;
    require(!abort, "No shutdown in progress.")?;
    require(call.state.settings.allows_shutdown, "only the app that runs this server can stop it")?;
    call.state.is_shutting_down = true;
    call.state.close(call.id, ClientStatus::Closing);
    Ok(Answer::Several(Vec::new()))
}

fn slowlog(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let log = &mut call.state.slow_log;
    let count = match (args.subcommand, args.remaining()) {
        ("len", _) => return Ok((log.len() as u64).into()),
        ("reset", _) => {
            log.clear();
            return Ok(().into());
        }
        ("get", []) => Some(10),
        ("get", [count]) => parse_int(count).filter(|&count| count >= -1),
        ("get", _) => return Err(args.bad_subcommand()),
        _ => return Ok(call.help(args)),
    };
    let count =
        count.ok_or_else(|| Error::invalid("count should be greater than or equal to -1"))?;
    let entries = log.answers().take(count.try_into().unwrap_or(usize::MAX));
    entries.map(Ok).map(charged).collect::<Result<_>>().map(Answer::Array)
}

/// WAIT. As on a Redis without replicas, asking for any blocks the client until its timeout.
fn wait(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let replicas = args.int()?;
    let timeout = args.timeout_in_millis(call.db)?;
    if replicas > 0 {
        let nothing = WaitCondition { keys: Vec::new(), key_type: None, retry_delay: None };
        call.db.blocking(nothing, timeout, |_| Ok(None::<()>))?;
    }
    Ok(Answer::Integer(0))
}
