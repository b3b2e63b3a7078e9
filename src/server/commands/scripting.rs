//! EVAL and SCRIPT.

use crate::command::Answer;
use crate::command::args::{Args, Words, require};
use crate::command::keys::{self, KeySpec};
use crate::error::{Error, Result};
use crate::server::call::{ClientCall, ServerCommand, not_atomic};
use crate::server::clients::Lane;

/// The keys of EVAL and its variants, which take `script numkeys key...`.
const KEYS: KeySpec = KeySpec { range: keys::NONE, movable: Some(keys::after_numkeys::<2>) };

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("eval", -3, eval, "Run a Lua script as one commit")
        .transaction(script_lane)
        .keys(KEYS),
    ServerCommand::new("eval_ro", -3, eval, "Run a Lua script that only reads").keys(KEYS),
    ServerCommand::new("evalsha", -3, eval, "EVAL, by a script's SHA-1")
        .transaction(script_lane)
        .keys(KEYS),
    ServerCommand::new("evalsha_ro", -3, eval, "EVAL_RO, by a script's SHA-1").keys(KEYS),
    ServerCommand::new("script", -2, script, "Remember and forget scripts").subcommands(&[
        ("script|exists", -3),
        ("script|flush", -2),
        ("script|help", 2),
        ("script|kill", 2),
        ("script|load", 3),
    ]),
];

fn script_lane(call: &mut ClientCall, selected: usize, _: Args) -> Option<Lane> {
    Some(Lane::Database(call.client().script_database.unwrap_or(selected)))
}

fn script(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let time = call.state.settings.script_time;
    let scripts = &mut call.state.scripts;
    Ok(match args.subcommand {
        "exists" => Answer::array(args.remaining().iter().map(|digest| scripts.has(digest))),
        "load" => scripts.add(args.word()?, true, time)?.into(),
        "flush" => {
            // Both modes do the same here.
            if !args.flag("sync") {
                args.flag("async");
            }
            require(args.is_empty(), "SCRIPT FLUSH only support SYNC|ASYNC option")?;
            *scripts = Default::default();
            ().into()
        }
        "kill" => Answer::error("NOTBUSY No scripts in execution right now."),
        _ => call.help(args),
    })
}

fn eval(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let source = args.word()?;
    let count = args.int()?;
    require(count <= args.len() as i64, "Number of keys can't be greater than number of args")?;
    require(count >= 0, "Number of keys can't be negative")?;
    let inputs = [args.words(count as usize)?, args.remaining()];
    let time = call.state.settings.script_time;
    let digest = match args.command.starts_with("evalsha") {
        true => source.into(),
        false => call.state.scripts.add(source, false, time)?,
    };
    let Some(script) = call.state.scripts.prepare(&digest, time)? else {
        return Ok(Answer::error("NOSCRIPT No matching script. Please use EVAL."));
    };
    let must_only_read = args.command.ends_with("_ro");
    require(
        !(must_only_read && script.declares_writes == Some(true)),
        "Can not execute a script with write flag using *_ro command.",
    )?;
    let may_write = !must_only_read && script.declares_writes != Some(false);
    let unsent = call.state.channels.outbox.len();
    let selected = call.selected();
    let mut host = ScriptHost { may_write, has_written: false, stray_write: None };
    // As in Redis, a script that raises an error keeps its writes. One that passes a limit, or
    // writes to a second database, is rolled back.
    let outcome = call.db.undo_on_error(|db| {
        let mut call = ClientCall { db, state: call.state, ..*call };
        let answer = script.run(inputs, time, &mut |words| host.run(&mut call, words));
        if answer.is_err() {
            call.state.scripts.restart();
        }
        if host.stray_write.is_some() { Err(not_atomic()) } else { answer }
    });
    // A script's SELECT lasts only as long as the script.
    call.client().session.database = selected;
    if outcome.is_err() {
        call.state.channels.outbox.truncate(unsent);
    }
    let client = call.client();
    if let Some(Lane::Database(index)) = host.stray_write
        && !host.has_written
        && client.last_command == args.command
    {
        // All its writes may go to that database. Inside EXEC it cannot be run again.
        client.script_database.get_or_insert(index);
    }
    outcome
}

/// Runs the commands of one script.
struct ScriptHost {
    may_write: bool,
    /// Whether the script has run a write in the batch's lane.
    has_written: bool,
    /// The other lane that one of its writes has needed. No command is run after that.
    stray_write: Option<Lane>,
}

impl ScriptHost {
    fn run(&mut self, call: &mut ClientCall, words: Words) -> Answer {
        let refusal = match call.resolve(words) {
            _ if self.stray_write.is_some() => return not_atomic().into(),
            Err(error) if error.to_string().starts_with("wrong") => {
                "Wrong number of args calling Redis command from script"
            }
            Err(_) => "Unknown Redis command called from script",
            Ok((entry, _)) if !entry.has_flag(ServerCommand::IN_SCRIPTS) => {
                "This Redis command is not allowed from script"
            }
            Ok((entry, args))
                if !self.may_write && (entry.is_write() || args.command == "publish") =>
            {
                "Write commands are not allowed from read-only scripts."
            }
            Ok((entry, args)) => {
                // FLUSHALL finds out itself whether it needs another database.
                let lane = match args.command {
                    "flushall" => Some(call.lane),
                    _ => call.transaction_lane(entry, call.selected(), &args),
                };
                self.stray_write = lane.filter(|&lane| lane != call.lane);
                if self.stray_write.is_some() {
                    return not_atomic().into();
                }
                self.has_written |= lane.is_some();
                return call.run(entry, args, words);
            }
        };
        Error::invalid(refusal).into()
    }
}
