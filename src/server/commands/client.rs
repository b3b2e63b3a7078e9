//! CLIENT, which names, lists, unblocks and closes connections.

use std::fmt::Write;

use super::caching;
use super::connection::printable_name;
use crate::api::allowance;
use crate::command::Answer;
use crate::command::args::{Args, at_least, int, is_keyword, require, syntax_error};
use crate::error::{Error, Result};
use crate::server::call::ClientCall;
use crate::server::clients::{Client, ClientId, ClientStatus};
use crate::server::entry::ServerCommand;
use crate::server::state::ServerState;

pub(super) const COMMANDS: &[ServerCommand] =
    &[ServerCommand::new("client", -2, client, "Name, list, unblock and close connections")
        .subcommands(&[
            ("client|caching", 3),
            ("client|getname", 2),
            ("client|getredir", 2),
            ("client|help", 2),
            ("client|id", 2),
            ("client|info", 2),
            ("client|kill", -3),
            ("client|list", -2),
            ("client|reply", 3),
            ("client|setinfo", 4),
            ("client|setname", 3),
            ("client|tracking", -3),
            ("client|trackinginfo", 2),
            ("client|unblock", -3),
        ])];

fn client(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    match args.subcommand {
        "id" => return Ok((call.id as u64).into()),
        "getname" => {
            return Ok(Some(call.client().session.name.clone()).filter(|it| !it.is_empty()).into());
        }
        "info" => return describe(call.state, [call.id]),
        "tracking" => return caching::tracking(call, args),
        "caching" => return caching::caching(call, args),
        "trackinginfo" => return Ok(caching::tracking_info(call)),
        "getredir" => {
            return Ok(caching::redirect_id(call.state.tracking.trackers.get(&call.id)).into());
        }
        "list" => return list(call.state, args),
        "kill" => return kill(call, args),
        "unblock" => return unblock(call.state, args),
        "setname" => call.client().session.name = printable_name(args.word()?, "Client names")?,
        "setinfo" => {
            let what = Error::quote(args.word()?, 128);
            let at =
                ["lib-name", "lib-ver"].iter().position(|known| is_keyword(what.as_bytes(), known));
            let at = at.ok_or_else(|| Error::invalid(format!("Unrecognized option '{what}'")))?;
            call.client().library[at] = printable_name(args.word()?, &what)?;
        }
        "reply" => {
            // SKIP suppresses two replies: its own, and the next command's.
            let muted = args.choice(&[("on", 0), ("off", u64::MAX), ("skip", 2)]);
            let muted = muted.ok_or_else(syntax_error)?;
            let session = &mut call.client().session;
            session.muted = if muted == 0 { 0 } else { session.muted.max(muted) };
        }
        _ => return Ok(call.help(args)),
    }
    Ok(().into())
}

/// The lines of CLIENT LIST for these clients.
fn describe(state: &ServerState, ids: impl IntoIterator<Item = ClientId>) -> Result<Answer> {
    let mut text = String::new();
    for id in ids {
        let Client {
            connection,
            session,
            addresses,
            library,
            connected_at,
            last_active,
            last_command,
            ..
        } = &state.clients[id];
        let tracker = state.tracking.trackers.get(&id);
        let flags = [
            (state.monitors.contains(&id), 'O'),
            (state.channels.count_of(id) > 0, 'P'),
            (session.multi.is_open(), 'x'),
            (state.blocked_client(id).is_some(), 'b'),
            (tracker.is_some(), 't'),
        ];
        let flags = String::from_iter(flags.iter().filter(|it| it.0).map(|it| it.1));
        let len_before = text.len();
        _ = writeln!(
            text,
            "id={id} addr={} laddr={} name={} age={} idle={} flags={} db={} sub={} psub={} \
             ssub={} multi={} watch={} qbuf={} omem={} cmd={last_command} user=default redir={} \
             resp={} lib-name={} lib-ver={}",
            addresses[0],
            addresses[1],
            session.name,
            connected_at.elapsed().as_secs(),
            last_active.elapsed().as_secs(),
            if flags.is_empty() { "N" } else { &flags },
            session.database,
            state.channels.named.count_of(id),
            state.channels.patterns.count_of(id),
            state.channels.sharded.count_of(id),
            session.multi.queued().map_or(-1, |commands| commands.len() as i64),
            state.watches.iter().map(|watches| watches.count_of(id)).sum::<usize>(),
            connection.pending(),
            connection.output.len(),
            caching::redirect_id(tracker),
            session.protocol as u8,
            library[0],
            library[1],
        );
        // The text is copied on its way into the reply.
        allowance::charge(4 * (text.len() - len_before))?;
    }
    Ok(Answer::Text(text.into()))
}

/// Takes the value of a TYPE filter, and keeps only the clients of that type in `ids`.
fn retain_type(state: &ServerState, ids: &mut Vec<ClientId>, args: &mut Args) -> Result<()> {
    let types = [
        ("normal", Some(false)),
        ("pubsub", Some(true)),
        ("master", None),
        ("replica", None),
        ("slave", None),
    ];
    let Some(subscribes) = args.choice(&types) else {
        return Err(Error::invalid(format!(
            "Unknown client type '{}'",
            Error::quote(args.word()?, 128)
        )));
    };
    ids.retain(|&id| Some(state.channels.count_of(id) > 0) == subscribes);
    Ok(())
}

fn list(state: &ServerState, args: &mut Args) -> Result<Answer> {
    let mut ids = state.clients.ids();
    if args.option("type", 1) {
        retain_type(state, &mut ids, args)?;
    } else if args.option("id", 1) {
        let wanted =
            (0..args.len()).map(|_| args.int_or("Invalid client ID").map(|id| id as ClientId));
        let wanted = wanted.collect::<Result<Vec<_>>>()?;
        ids = wanted.into_iter().filter(|id| ids.binary_search(id).is_ok()).collect();
    }
    args.end()?;
    describe(state, ids)
}

fn kill(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let state = &mut *call.state;
    let is_old_form = args.len() == 1;
    let mut ids = state.clients.ids();
    let mut skips_caller = !is_old_form;
    while !args.is_empty() {
        if let Some(end) =
            if is_old_form { Some(0) } else { args.choice(&[("addr", 0), ("laddr", 1)]) }
        {
            let address = args.word()?;
            ids.retain(|&id| state.clients[id].addresses[end].as_bytes() == address);
        } else if args.option("id", 1) {
            let wanted = at_least(args.word()?, 1, "client-id should be greater than 0")?;
            ids.retain(|&id| id as u64 == wanted);
        } else if args.option("type", 1) {
            retain_type(state, &mut ids, args)?;
        } else if args.option("maxage", 1) {
            let age = args.int_or("maxage is not an integer or out of range")?;
            require(age > 0, "maxage should be greater than 0")?;
            ids.retain(|&id| state.clients[id].connected_at.elapsed().as_secs() >= age as u64);
        } else if args.option("user", 1) {
            let user = Error::quote(args.word()?, 128);
            if user != "default" {
                return Err(Error::invalid(format!("No such user '{user}'")));
            }
        } else {
            require(args.flag("skipme"), "syntax error")?;
            skips_caller = args.choice(&[("yes", true), ("no", false)]).ok_or_else(syntax_error)?;
        }
    }
    ids.retain(|&id| id != call.id || !skips_caller);
    for &id in &ids {
        state.close(id, if id == call.id { ClientStatus::Closing } else { ClientStatus::Dead });
    }
    match is_old_form {
        true => require(!ids.is_empty(), "No such client").map(Answer::from),
        false => Ok((ids.len() as u64).into()),
    }
}

fn unblock(state: &mut ServerState, args: &mut Args) -> Result<Answer> {
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let id = args.word()?;
    let is_error = args.choice(&[("timeout", false), ("error", true)]);
    require(args.is_empty(), "CLIENT UNBLOCK reason should be TIMEOUT or ERROR")?;
    let id = int(id)? as ClientId;
    Ok(match is_error {
        Some(true) => {
            state.unblock(id, Answer::error("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
        }
        _ => state.time_out(id),
    }
    .into())
}
