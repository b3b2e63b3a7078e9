//! MULTI, EXEC and WATCH. The commands of an EXEC run on one view, or within one commit.

use crate::api::allowance::{self, charged};
use crate::command::Answer;
use crate::command::args::{Args, require};
use crate::command::keys::{self, KeySpec};
use crate::error::Result;
use crate::server::call::{Caller, ClientCall, borrowed};
use crate::server::client_index::weight_of;
use crate::server::clients::{Lane, QueuedCommands};
use crate::server::entry::ServerCommand;
use crate::server::quota::WriteQuota;
use crate::server::watches;

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("discard", 1, discard, "Drop the queued commands")
        .flags(ServerCommand::NEVER_QUEUED),
    ServerCommand::new("exec", 1, exec, "Run the queued commands as one commit")
        .flags(ServerCommand::NEVER_QUEUED)
        .transaction(|call, _, _| {
            let session = &call.client().session;
            session.queued.written.filter(|_| session.multi.is_open()).map(Lane::Database)
        }),
    ServerCommand::new("multi", 1, multi, "Start to queue commands")
        .flags(ServerCommand::NEVER_QUEUED),
    ServerCommand::new("unwatch", 1, unwatch, "Forget the watched keys"),
    ServerCommand::new("watch", -2, watch, "Have EXEC fail if keys change")
        .flags(ServerCommand::NEVER_QUEUED)
        .transaction(|_, selected, _| (selected == 0).then_some(Lane::Database(0)))
        .keys(KeySpec::fixed(keys::ALL)),
];

fn multi(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    let session = &mut call.client().session;
    if let Err(error) = session.multi.begin() {
        return Ok(Answer::error(error));
    }
    session.queued = QueuedCommands { selected: session.database, ..QueuedCommands::default() };
    Ok(().into())
}

fn discard(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    match call.client().session.multi.discard() {
        Ok(()) => unwatch(call, args),
        Err(error) => Ok(Answer::error(error)),
    }
}

fn watch(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    require(!call.client().session.multi.is_open(), "WATCH inside MULTI is not allowed")?;
    call.track_changes();
    let selected = call.selected();
    let keys = args.remaining();
    allowance::charge(weight_of(keys))?;
    keys.iter()
        .try_for_each(|key| call.state.watches[selected].add(call.id, key, call.db))
        .map(Answer::from)
}

fn unwatch(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    call.state.unwatch(call.id);
    Ok(().into())
}

fn are_watched_keys_unchanged(call: &mut ClientCall) -> Result<bool> {
    let id = call.id;
    for index in 0..call.state.watches.len() {
        if call.state.watches[index].count_of(id) == 0 {
            continue;
        }
        let keys = call.state.watches[index].present_keys(id);
        let expiry_count = call.read(index, |db| watches::total_expiry_count(&keys, db))?;
        if call.lane != Lane::Database(index) {
            call.state.handle_external_events(index);
        }
        if !call.state.watches[index].are_unchanged(id, expiry_count) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn exec(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    let mut is_unchanged = Ok(true);
    if call.client().session.multi.is_open() {
        is_unchanged = are_watched_keys_unchanged(call);
        call.state.unwatch(call.id);
    }
    let requests = match call.client().session.multi.exec() {
        Ok(requests) => requests,
        Err(error) => return Ok(Answer::error(error)),
    };
    if !is_unchanged? {
        return Ok(Answer::NilArray);
    }
    // As in Redis, a command that fails leaves the others their effect. Passing a limit does not.
    let selected = call.selected();
    let mut quota = WriteQuota::start(call.state, call.db);
    let answers = call.db.undo_on_error(|db| {
        let mut call = ClientCall { db, state: call.state, caller: Caller::Exec, ..*call };
        let run = |request: Vec<_>| {
            let words = borrowed(&request);
            let answer = call.resolve(&words).map(|(entry, args)| call.run(entry, args, &words));
            quota.check(call.state, db).and(charged(answer))
        };
        requests.into_iter().map(run).collect()
    });
    Ok(answers.map(Answer::Array).unwrap_or_else(|error| {
        quota.drop_messages(call.state);
        call.client().session.database = selected;
        let cause = error.noting("its writes were undone").into_reply().to_string();
        Answer::error(call.client().session.multi.reject_exec(cause.as_bytes()))
    }))
}
