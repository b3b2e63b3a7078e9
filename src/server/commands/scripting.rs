//! EVAL and SCRIPT.

use crate::command::Answer;
use crate::command::args::{Args, Words, require};
use crate::command::keys::{self, KeySpec};
use crate::error::{Error, Result};
use crate::server::call::{Caller, ClientCall, not_atomic};
use crate::server::clients::Lane;
use crate::server::entry::ServerCommand;
use crate::server::quota::WriteQuota;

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
    let selected = call.selected();
    let quota = WriteQuota::start(call.state, call.db);
    let mut host =
        ScriptHost { may_write, quota, has_written: false, stray_write: None, stop: None };
    // As in Redis, a script that raises an error keeps its writes. One that passes a limit, or
    // writes to a second database, is rolled back.
    let outcome = call.db.undo_on_error(|db| {
        let mut call = ClientCall { db, state: call.state, caller: Caller::Script, ..*call };
        let answer = script.run(inputs, time, &mut |words| host.run(&mut call, words));
        if answer.is_err() {
            call.state.scripts.restart();
        }
        host.stop.take().map_or(answer, Err)
    });
    // A script's SELECT lasts only as long as the script.
    call.client().session.database = selected;
    if outcome.is_err() {
        host.quota.drop_messages(call.state);
    }
    if let Some(Lane::Database(index)) = host.stray_write
        && !host.has_written
        && call.caller == Caller::Client
    {
        // All its writes may go to that database. Inside EXEC it cannot be run again.
        call.client().script_database.get_or_insert(index);
    }
    outcome
}

/// Runs the commands of one script.
struct ScriptHost {
    may_write: bool,
    quota: WriteQuota,
    /// Whether the script has run a write in the batch's lane.
    has_written: bool,
    /// The other lane that one of its writes has needed.
    stray_write: Option<Lane>,
    /// Why the script is to be undone. Each further command gets this error.
    stop: Option<Error>,
}

impl ScriptHost {
    fn run(&mut self, call: &mut ClientCall, words: Words) -> Answer {
        if let Some(error) = &self.stop {
            return error.clone().into();
        }
        let refusal = match call.resolve(words) {
            Err(error) if error.to_string().starts_with("wrong") => {
                "Wrong number of args calling Redis command from script"
            }
            Err(_) => "Unknown Redis command called from script",
            Ok((entry, _)) if !entry.has_flag(ServerCommand::IN_SCRIPTS) => {
                "This Redis command is not allowed from script"
            }
            Ok((entry, args))
                if !self.may_write && (entry.is_write() || args.command.ends_with("publish")) =>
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
                    return self.stop.insert(not_atomic()).clone().into();
                }
                self.has_written |= lane.is_some();
                let answer = call.run(entry, args, words);
                let Err(excess) = self.quota.check(call.state, call.db) else { return answer };
                let error = excess.noting("the script was stopped, and its writes were undone");
                return self.stop.insert(error).clone().into();
            }
        };
        Error::invalid(refusal).into()
    }
}
