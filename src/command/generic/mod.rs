//! Commands on keys of any type.

mod dump;
mod expiry;
mod sort;

use super::answer::Answer;
use super::args::{Args, database_number, syntax_error};
use super::events::{self, EventNames, KeyChange};
use super::scan;
use super::spec::Command;
use super::{flags, keys};
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::KeyType;

pub(super) const COMMANDS: &[&[Command]] =
    &[KEYS, dump::COMMANDS, expiry::COMMANDS, sort::COMMANDS];

const KEYS: &[Command] = &[
    Command::write("copy", -3, copy)
        .about("source destination [DB 0] [REPLACE]", "Copy a key")
        .typed("copy copy_replace", "O(n)")
        .keys(keys::FIRST_TWO)
        .flags(flags::REPLACES_KEY)
        .event("copy_to"),
    Command::read("dbsize", 1, |db, _| Ok(db.dbsize()?.into()))
        .about("", "The number of keys")
        .typed("dbsize", "O(1), plus expired keys not yet removed")
        .keys(keys::NONE),
    Command::write("del", -2, del)
        .about("key...", "Remove keys")
        .typed("del del_many", "O(1) a key")
        .keys(keys::ALL)
        .events(events::only_del),
    Command::read("exists", -2, exists)
        .about("key...", "How many of the keys exist")
        .typed("exists exists_many", "O(1) a key")
        .keys(keys::ALL),
    Command::write("flushall", -1, flush)
        .about("[ASYNC|SYNC]", "Remove every key")
        .typed("flushall", "O(keys)")
        .keys(keys::NONE),
    Command::write("flushdb", -1, flush)
        .about("[ASYNC|SYNC]", "The same as FLUSHALL")
        .typed("flushall", "O(keys)")
        .keys(keys::NONE),
    Command::read("keys", 2, |db, args| Ok(db.keys(args.word()?)?.into()))
        .about("pattern", "The keys that match")
        .typed("keys", "O(keys with the pattern's literal prefix)")
        .keys(keys::NONE),
    Command::read("object", -2, object)
        .subcommands(&[("object|encoding", 3), ("object|help", 2)])
        .about("ENCODING key", "How a value is stored")
        .typed("", "O(1)")
        .keys(keys::SECOND),
    Command::read("randomkey", 1, |db, _| Ok(db.randomkey()?.into()))
        .about("", "Any key")
        .typed("randomkey", "O(log keys)")
        .keys(keys::NONE),
    Command::write("rename", 3, |db, args| Ok(db.rename(args.word()?, args.word()?)?.into()))
        .about("key newkey", "Rename a key")
        .typed("rename", "O(1)")
        .keys(keys::FIRST_TWO)
        .flags(flags::REPLACES_KEY)
        .events(rename_events),
    Command::write("renamenx", 3, |db, args| Ok(db.renamenx(args.word()?, args.word()?)?.into()))
        .about("key newkey", "Rename a key unless the new name is taken")
        .typed("renamenx", "O(1)")
        .keys(keys::FIRST_TWO)
        .flags(flags::REPLACES_KEY)
        .events(rename_events),
    Command::read("scan", -2, scan)
        .about("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Step through the keys")
        .typed("scan scan_iter", "O(count)")
        .keys(keys::NONE),
    Command::read("touch", -2, exists)
        .about("key...", "The same as EXISTS")
        .typed("exists_many", "O(1) a key")
        .keys(keys::ALL),
    Command::read("type", 2, key_type).about("key", "What a key holds").typed("key_type", "O(1)"),
    Command::write("unlink", -2, del)
        .about("key...", "The same as DEL")
        .typed("del_many", "O(1) a key")
        .keys(keys::ALL)
        .events(events::only_del),
];

/// The arguments of COPY.
pub(crate) struct CopyArgs<'a> {
    pub source: &'a [u8],
    pub destination: &'a [u8],
    /// The database of the destination, if one is given.
    pub database: Option<usize>,
    pub replace: bool,
}

impl<'a> CopyArgs<'a> {
    /// Parses them where there are so many `databases`.
    pub fn parse(args: &mut Args<'a>, databases: usize) -> Result<Self> {
        let source = args.word()?;
        let mut copy = Self { source, destination: args.word()?, database: None, replace: false };
        while !args.is_empty() {
            if args.option("db", 1) {
                copy.database = Some(database_number(args.word()?, databases)?);
            } else if args.flag("replace") {
                copy.replace = true;
            } else {
                return Err(syntax_error());
            }
        }
        Ok(copy)
    }
}

fn copy(db: &Writer, args: &mut Args) -> Result<Answer> {
    let CopyArgs { source, destination, replace, .. } = CopyArgs::parse(args, 1)?;
    Ok(if replace { db.copy_replace(source, destination) } else { db.copy(source, destination) }?
        .into())
}

fn del(db: &Writer, args: &mut Args) -> Result<Answer> {
    Ok(db.del_many(args.remaining())?.into())
}

fn exists(db: &Reader, args: &mut Args) -> Result<Answer> {
    Ok(db.exists_many(args.remaining())?.into())
}

/// Checks the mode of FLUSHDB or FLUSHALL. Both modes do the same here.
pub(crate) fn parse_flush(args: &mut Args) -> Result<()> {
    if !args.flag("async") {
        args.flag("sync");
    }
    args.end()
}

fn flush(db: &Writer, args: &mut Args) -> Result<Answer> {
    parse_flush(args)?;
    Ok(db.flushall()?.into())
}

fn key_type(db: &Reader, args: &mut Args) -> Result<Answer> {
    Ok(Answer::status(db.key_type(args.word()?)?.map_or("none", KeyType::name)))
}

fn object(db: &Reader, args: &mut Args) -> Result<Answer> {
    Ok(match args.subcommand {
        "encoding" => db.encoding(args.word()?)?.into(),
        _ => Answer::help("ENCODING key"),
    })
}

fn scan(db: &Reader, args: &mut Args) -> Result<Answer> {
    let cursor = scan::cursor(args)?;
    let options = scan::options(args)?;
    let page =
        if options.has_unknown_type { Default::default() } else { db.scan(cursor, &options.scan)? };
    Ok(scan::reply(page.cursor, page.items))
}

fn rename_events(change: &KeyChange) -> EventNames {
    vec![if change.is_word(1) { events::RENAME_FROM } else { "rename_to" }]
}
