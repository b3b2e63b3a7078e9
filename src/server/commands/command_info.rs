//! COMMAND, which reports what the command table says of each command.

use crate::algo::glob;
use crate::api::allowance::charged;
use crate::command::args::{Args, Words, is_keyword, require, syntax_error};
use crate::command::{Answer, Command, GROUPS};
use crate::error::{Error, Result};
use crate::server::call::ClientCall;
use crate::server::entry::{CommandEntry, ServerCommand};

pub(super) const COMMANDS: &[ServerCommand] =
    &[ServerCommand::new("command", -1, command, "What commands there are")
        .flags(ServerCommand::IN_SCRIPTS)
        .subcommands(&[
            ("command|count", 2),
            ("command|docs", -2),
            ("command|getkeys", -3),
            ("command|help", 2),
            ("command|info", -2),
            ("command|list", -2),
        ])];

/// A command or a subcommand, with its name and arity.
type NamedCommand = (CommandEntry, &'static str, i8);

fn command(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let mut all = Vec::from_iter(call.table.values().map(|&entry| top_level(entry)));
    all.sort_by_key(|named| named.1);
    if args.subcommand == "list" {
        return list(all, args);
    }
    let words = args.remaining();
    let chosen: Vec<_> = match words {
        [] => all.into_iter().map(Some).collect(),
        names => names.iter().map(|name| find(call, name)).collect(),
    };
    Ok(match args.subcommand {
        "" | "info" => {
            let infos = chosen.into_iter().map(|named| charged(Ok(named.map(info).into())));
            Answer::Array(infos.collect::<Result<_>>()?)
        }
        "docs" => {
            let pairs = chosen.into_iter().flatten().map(|it| charged(Ok((it.1.into(), docs(it)))));
            Answer::Map(pairs.collect::<Result<_>>()?)
        }
        "count" => (chosen.len() as u64).into(),
        "getkeys" => getkeys(call, words)?,
        _ => call.help(args),
    })
}

/// Redis's ACL categories that the command table says nothing about.
const UNKNOWN_CATEGORIES: &[&str] =
    &["connection", "dangerous", "fast", "pubsub", "scripting", "slow", "transaction"];

fn list(all: Vec<NamedCommand>, args: &mut Args) -> Result<Answer> {
    let mut listed =
        Vec::from_iter(all.into_iter().flat_map(|it| [it].into_iter().chain(subcommands(it))));
    if args.option("filterby", 2) {
        let filter = args.word()?;
        let value = args.word()?.to_ascii_lowercase();
        if is_keyword(filter, "pattern") {
            listed.retain(|named| glob::matches(&value, named.1.as_bytes()));
        } else if is_keyword(filter, "aclcat") {
            let is_known = !UNKNOWN_CATEGORIES.iter().any(|it| is_keyword(&value, it));
            require(is_known, "commands have no such category here, as there are no ACLs")?;
            listed.retain(|&named| is_in_category(named, &value));
        } else if is_keyword(filter, "module") {
            listed.clear();
        } else {
            return Err(syntax_error());
        }
    }
    args.end()?;
    Ok(Answer::array(listed.into_iter().map(|named| named.1)))
}

/// Whether a command is in one of Redis's ACL categories.
fn is_in_category(named @ (entry, name, _): NamedCommand, category: &[u8]) -> bool {
    let group = match entry {
        _ if subcommands(named).next().is_some() => return false,
        CommandEntry::Data(command) => group_of(command),
        CommandEntry::Server(_) if entry.is_write() => "generic",
        CommandEntry::Server(_) => "",
    };
    let has_data = !group.is_empty() && name != "time" && !name.ends_with("|help");
    match (category, group) {
        (b"admin", _) => entry.is_admin(name) || name == "lastsave",
        (b"blocking", _) => entry.may_block(),
        (b"read", _) => has_data && !entry.is_write(),
        (b"write", _) => has_data && entry.is_write(),
        _ if name.starts_with("sort") => matches!(category, b"list" | b"set" | b"sortedset"),
        (_, "" | "server") => false,
        (_, "generic") => category == b"keyspace",
        (_, "sorted-set") => category == b"sortedset",
        _ => category == group.as_bytes(),
    }
}

/// The name of a data command's group in COMMAND DOCS.
fn group_of(command: &Command) -> &'static str {
    let is_it = |files: &[&[Command]]| {
        files.iter().copied().flatten().any(|it| it.name() == command.name())
    };
    GROUPS.iter().find(|(.., files)| is_it(files)).map_or("", |(name, ..)| name)
}

fn top_level(entry: CommandEntry) -> NamedCommand {
    (entry, entry.signature().name, entry.signature().arity)
}

fn subcommands((entry, name, _): NamedCommand) -> impl Iterator<Item = NamedCommand> {
    let subcommands = if name.contains('|') { &[] } else { entry.signature().subcommands };
    subcommands.iter().map(move |&(name, arity)| (entry, name, arity))
}

fn find(call: &ClientCall, name: &[u8]) -> Option<NamedCommand> {
    let top_level = top_level(call.find(name.split(|&byte| byte == b'|').next()?)?);
    subcommands(top_level)
        .chain([top_level])
        .find(|named| name.eq_ignore_ascii_case(named.1.as_bytes()))
}

fn info(named @ (entry, name, arity): NamedCommand) -> Answer {
    let keys = entry.keys(name);
    let (first, last, step) = keys.range;
    let is_write =
        (entry.is_write() || matches!(entry, CommandEntry::Data(_))).then(|| entry.is_write());
    let flags = [
        (is_write == Some(true), "write"),
        (is_write == Some(false), "readonly"),
        (entry.is_admin(name), "admin"),
        (!entry.has_flag(ServerCommand::IN_SCRIPTS), "noscript"),
        (entry.may_block(), "blocking"),
        (entry.has_flag(ServerCommand::BEFORE_AUTH), "no_auth"),
        (entry.has_flag(ServerCommand::NOT_IN_MULTI), "no_multi"),
        (keys.movable.is_some(), "movablekeys"),
    ];
    let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| Answer::status(flag.1));
    let mut fields = vec![name.into(), i64::from(arity).into(), Answer::set(flags)];
    fields.extend([first.into(), last.into(), step.into()].map(Answer::Integer));
    // The ACL categories, tips and key specifications are empty.
    fields.extend([(); 3].map(|()| Answer::Set(Vec::new())));
    fields.push(Answer::array(subcommands(named).map(info)));
    Answer::Array(fields)
}

fn docs(named @ (entry, ..): NamedCommand) -> Answer {
    let mut fields: Vec<(_, Answer)> =
        match Command::find(entry.signature().name).map_or(entry, CommandEntry::Data) {
            CommandEntry::Server(command) => {
                vec![("summary", command.summary.into()), ("group", "server".into())]
            }
            CommandEntry::Data(command) => {
                // One argument stands for all of them, which is enough for redis-cli's help.
                let arguments = [Answer::map([("name", command.syntax()), ("type", "string")])];
                vec![
                    ("summary", command.summary().into()),
                    ("group", group_of(command).into()),
                    ("arguments", Answer::array(arguments)),
                ]
            }
        };
    if subcommands(named).next().is_some() {
        fields.push(("subcommands", Answer::map(subcommands(named).map(|it| (it.1, docs(it))))));
    }
    Answer::map(fields)
}

fn getkeys(call: &ClientCall, words: Words) -> Result<Answer> {
    require(call.find(words[0]).is_some(), "Invalid command specified")?;
    let (entry, args) = call
        .resolve(words)
        .map_err(|_| Error::invalid("Invalid number of arguments specified for command"))?;
    let spec = entry.keys(args.command);
    // A shard channel has the position of a key only so that a cluster can route it.
    let is_sharded = matches!(args.command, "spublish" | "ssubscribe" | "sunsubscribe");
    require(spec.has_keys() && !is_sharded, "The command has no key arguments")?;
    let keys = spec
        .find(words)
        .filter(|keys| !keys.is_empty() || matches!(entry, CommandEntry::Server(_)));
    let keys = keys.ok_or_else(|| Error::invalid("Invalid arguments specified for command"))?;
    Ok(Answer::array(keys.into_iter().map(|key| Answer::Bulk(key.into()))))
}
