//! Commands about the database as a whole.

use super::answer::Answer;
use super::args::{Args, is_keyword, syntax_error};
use super::keys;
use super::spec::Command;
use crate::db::Reader;
use crate::error::Result;

pub(super) const COMMANDS: &[Command] = &[
    Command::read("info", -1, |db, args| Ok(Answer::Text(info(db, args.remaining())?.into())))
        .about("[persistence|keyspace]...", "Sizes, the log, and keys by type")
        .typed("info", "O(keys) for the keyspace")
        .keys(keys::NONE),
    Command::read("memory", -2, memory)
        .subcommands(&[("memory|usage", -3), ("memory|help", 2)])
        .about("USAGE key [SAMPLES count]", "The bytes that a key takes in the store")
        .typed("memory_usage", "O(n)")
        .keys(keys::SECOND),
    Command::read("time", 1, time)
        .about("", "The database's clock")
        .typed("time", "O(1)")
        .keys(keys::NONE),
];

/// Whether INFO with the arguments `sections` includes `section`.
pub(crate) fn is_wanted(sections: &[&[u8]], section: &str) -> bool {
    let names = [section, "all", "default", "everything"];
    sections.is_empty()
        || sections.iter().any(|word| names.iter().any(|name| is_keyword(word, name)))
}

/// Formats a section of INFO.
pub(crate) fn section(title: &str, fields: &[(&str, &dyn std::fmt::Display)]) -> String {
    format!("# {title}\r\n{}", lines(fields))
}

/// Formats lines of INFO.
pub(crate) fn lines(fields: &[(&str, &dyn std::fmt::Display)]) -> String {
    fields.iter().map(|(name, value)| format!("{name}:{value}\r\n")).collect()
}

/// The text of INFO's sections about the database.
fn info(db: &Reader, wanted: &[&[u8]]) -> Result<String> {
    let mut sections = Vec::new();
    if is_wanted(wanted, "persistence") {
        sections.push(persistence_section(db)?);
    }
    if is_wanted(wanted, "keyspace") {
        sections.push(section("Keyspace", &[]) + &keyspace_line(db, 0)?);
    }
    Ok(sections.join("\r\n"))
}

pub(crate) fn persistence_section(db: &Reader) -> Result<String> {
    let info = db.file_info()?;
    Ok(section(
        "Persistence",
        &[
            ("loading", &0),
            ("format_version", &info.format_version),
            ("file_bytes", &info.file_bytes),
            ("store_bytes", &info.store_bytes),
            ("log_bytes", &info.log_bytes),
            ("log_used_bytes", &info.log_used_bytes),
            ("checkpoints", &info.checkpoints),
            ("has_writer", &u8::from(info.has_writer)),
            ("is_shared", &u8::from(info.is_shared)),
            ("loaded_sorted_sets", &info.loaded_sorted_sets),
            ("sorted_set_loads", &info.sorted_set_loads),
            ("sorted_set_evictions", &info.sorted_set_evictions),
            ("bytes_over_budget", &info.bytes_over_budget),
        ],
    ))
}

/// The line of INFO's keyspace section for the database with this `number`. An empty one has none.
pub(crate) fn keyspace_line(db: &Reader, number: usize) -> Result<String> {
    let info = db.info()?;
    if info.keys == 0 {
        return Ok(String::new());
    }
    let by_type = info.keys_by_type.iter().map(|(name, count)| format!(",{name}={count}"));
    Ok(format!(
        "db{number}:keys={},expires={}{},leaderboards={}\r\n",
        info.keys,
        info.expiring_keys,
        String::from_iter(by_type),
        info.leaderboards.len()
    ))
}

fn memory(db: &Reader, args: &mut Args) -> Result<Answer> {
    if args.subcommand == "help" {
        return Ok(Answer::help("USAGE key [SAMPLES count]"));
    }
    let key = args.word()?;
    while args.option("samples", 1) {
        u64::try_from(args.int()?).map_err(|_| syntax_error())?;
    }
    args.end()?;
    Ok(db.memory_usage(key)?.into())
}

fn time(db: &Reader, _: &mut Args) -> Result<Answer> {
    let now = db.now()?;
    Ok((now.div_euclid(1000).to_string(), (now.rem_euclid(1000) * 1000).to_string()).into())
}
