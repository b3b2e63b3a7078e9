//! The commands that choose among the numbered databases, or concern several of them.

use crate::algo::number::parse_int;
use crate::command::args::{Args, database_number, require};
use crate::command::keys::{self, KeySpec};
use crate::command::{Answer, Command, CopyArgs, parse_flush};
use crate::error::{Error, Result};
use crate::server::call::{ClientCall, not_atomic};
use crate::server::clients::Lane;
use crate::server::entry::ServerCommand;
use crate::server::notifications::Notification;
use crate::server::transfer::Transfer;

const FLAGS: u8 = ServerCommand::IN_SCRIPTS | ServerCommand::WRITES;

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("copy", -3, copy, "Copy a key")
        .flags(FLAGS)
        .keys(KeySpec::fixed(keys::FIRST_TWO))
        .transaction(|call, selected, mut args| {
            let copy = CopyArgs::parse(&mut args, call.state.databases.count()).ok();
            Some(Lane::Database(copy.and_then(|it| it.database).unwrap_or(selected)))
        }),
    ServerCommand::new("flushall", -1, flushall, "Remove every key of every database")
        .flags(FLAGS)
        .transaction(flushall_lane),
    ServerCommand::new("move", 3, move_key, "Move a key to another database")
        .flags(FLAGS)
        .keys(KeySpec::fixed(keys::FIRST))
        .transaction(|_, _, _| Some(Lane::Several)),
    ServerCommand::new("select", 2, select, "Choose a database").flags(ServerCommand::IN_SCRIPTS),
    ServerCommand::new("swapdb", 3, swapdb, "Exchange the keys of two databases")
        .flags(FLAGS)
        .transaction(|_, _, _| Some(Lane::Several)),
];

fn select(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    call.client().session.database = database_number(args.word()?, call.state.databases.count())?;
    Ok(().into())
}

/// Runs the data command that `words` call, on a database.
fn delegate(call: &mut ClientCall, index: usize, words: &[&[u8]]) -> Result<Answer> {
    let command = Command::of(words)?;
    call.run_data(index, command, Args::of(&command.signature, words)?, words)
}

fn copy(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let CopyArgs { source, destination, database, replace } =
        CopyArgs::parse(args, call.state.databases.count())?;
    let from = call.selected();
    let to = database.unwrap_or(from);
    if from == to {
        let words = [b"copy", source, destination, b"replace"];
        return delegate(call, to, &words[..3 + usize::from(replace)]);
    }
    let db = call.writer(to)?;
    if !replace && db.exists(destination)? {
        return Ok(false.into());
    }
    let is_copied = call.read(from, |other| db.copy_from(other, source, destination))?;
    call.state.changes_since_save += u64::from(is_copied);
    if is_copied && call.state.databases.is_tracking() {
        for change in call.state.databases.take_own_events(to, db) {
            call.state.note_transferred(to, change, call.id);
        }
        call.state.notify(to, arrival(destination, "copy_to"));
    }
    Ok(is_copied.into())
}

/// The notifications of a key that has come from another database.
fn arrival(key: &[u8], event: &'static str) -> [Notification; 2] {
    [Notification(b'n', "new", key.into()), Notification(b'g', event, key.into())]
}

/// Runs a command that writes to several databases, and passes its changes on.
fn transfer<T>(
    call: &mut ClientCall,
    command: impl FnOnce(&mut Transfer) -> Result<T>,
) -> Result<T> {
    if call.lane != Lane::Several {
        return Err(not_atomic());
    }
    call.state.databases.main.with_engine(|engine| engine.check_writable())?;
    let mut transfer = Transfer::new(&mut call.state.databases);
    let outcome = transfer.run(command);
    let Transfer { changes, has_taken_effect, .. } = transfer;
    call.state.changes_since_save += u64::from(has_taken_effect);
    for (index, change) in changes {
        call.state.note_transferred(index, change, call.id);
    }
    call.state.databases.wake_all();
    outcome
}

fn move_key(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let key = args.word()?;
    let from = call.selected();
    let to = database_number(args.word()?, call.state.databases.count())?;
    require(from != to, "source and destination objects are the same")?;
    let is_moved = transfer(call, |it| it.move_key(key, from, to))?;
    if is_moved {
        let [new, move_to] = arrival(key, "move_to");
        call.state.notify(to, [new]);
        call.state.notify(from, [Notification(b'g', "move_from", key.into())]);
        call.state.notify(to, [move_to]);
    }
    Ok(is_moved.into())
}

fn swapdb(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let words = args.remaining();
    for (word, which) in words.iter().zip(["first", "second"]) {
        if parse_int(word).is_none_or(|it| i32::try_from(it).is_err()) {
            return Err(Error::invalid(format!("invalid {which} DB index")));
        }
    }
    let first = database_number(words[0], call.state.databases.count())?;
    let second = database_number(words[1], call.state.databases.count())?;
    transfer(call, |it| it.swap(first, second)).map(Answer::from)
}

/// Whether no database but `index` has any key.
fn are_others_empty(call: &mut ClientCall, index: usize) -> Result<bool> {
    let others = call.state.databases.existing()?.into_iter().filter(|&other| other != index);
    Ok(others.map(|other| call.read(other, |db| db.dbsize())).sum::<Result<u64>>()? == 0)
}

/// FLUSHALL needs only one database if no other exists or, inside MULTI, if no other has keys.
fn flushall_lane(call: &mut ClientCall, selected: usize, _: Args) -> Option<Lane> {
    let is_queued = call.client().session.multi.is_open();
    let only = match is_queued {
        true => are_others_empty(call, selected).map(|yes| yes.then_some(selected)),
        false => call.state.databases.existing().map(|all| (all.len() == 1).then_some(0)),
    };
    Some(only.ok().flatten().map_or(Lane::Several, Lane::Database))
}

fn flushall(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    parse_flush(args)?;
    let lane = call.lane;
    match lane {
        Lane::Database(index) if are_others_empty(call, index)? => {
            delegate(call, index, &[b"flushdb"])
        }
        _ => transfer(call, |it| it.clear()).map(Answer::from),
    }
}
