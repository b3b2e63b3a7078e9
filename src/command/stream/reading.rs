//! Commands that read a stream's entries, directly or through a consumer group.

use std::time::Duration;

use super::{consumer_events, end, entry_parts, id, start};
use crate::command::answer::Answer;
use crate::command::args::{Args, Words, is_keyword, require, syntax_error};
use crate::command::spec::Command;
use crate::command::{flags, keys};
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::types::{Bytes, Delivery, GroupRead, StreamRead, XReadGroupOptions};

const COST: &str = "O(log n + entries returned)";

pub(super) const COMMANDS: &[Command] = &[
    Command::read("xlen", 2, |db, args| Ok(db.xlen(args.word()?)?.into()))
        .about("key", "The number of entries")
        .typed("xlen", "O(1)"),
    Command::read("xrange", -4, |db, args| range(db, args, false))
        .about("key start end [COUNT count]", "The entries between two ids")
        .typed("xrange xrange_iter", COST),
    Command::blocking_read("xread", -4, xread)
        .about("[COUNT count] [BLOCK ms] STREAMS key... id...", "The entries after an id, of several streams")
        .typed("xread xread_block", COST)
        .movable_keys(keys::NONE, |words| stream_keys(&words[1..]))
        .flags(flags::BLOCKING)
        .before_blocking(resolve_dollar_ids),
    Command::write("xreadgroup", -7, xreadgroup)
        .about("GROUP group consumer [COUNT count] [BLOCK ms] [CLAIM min-idle] [NOACK] STREAMS key... id...", "Read as a consumer of a group")
        .typed("xreadgroup xreadgroup_block", COST)
        .movable_keys(keys::NONE, |words| stream_keys(&words[4..]))
        .flags(flags::BLOCKING | flags::STREAM_METADATA)
        .events(consumer_events)
        .waiting_group(waiting_group),
    Command::read("xrevrange", -4, |db, args| range(db, args, true))
        .about("key end start [COUNT count]", "The entries between two ids, newest first")
        .typed("xrevrange", COST),
];

fn range(db: &Reader, args: &mut Args, reverse: bool) -> Result<Answer> {
    let key = args.word()?;
    let first = args.word()?;
    let second = args.word()?;
    let mut count = None;
    let ids = if reverse { start(second)?..=end(first)? } else { start(first)?..=end(second)? };
    while args.option("count", 1) {
        count = Some(args.int()?.max(0) as u64);
    }
    args.end()?;
    let entries = if reverse { db.xrevrange(key, ids, count) } else { db.xrange(key, ids, count) }?;
    Ok(if count == Some(0) && db.exists(key)? { Answer::NilArray } else { entries.into() })
}

/// The parsed arguments of XREAD or XREADGROUP.
#[derive(Default)]
struct StreamReadArgs<'a> {
    /// The group and the consumer.
    names: Option<[&'a [u8]; 2]>,
    options: XReadGroupOptions,
    timeout: Duration,
    keys: Words<'a>,
    ids: Words<'a>,
}

fn parse<'a>(db: &Reader, args: &mut Args<'a>) -> Result<StreamReadArgs<'a>> {
    let mut parsed = StreamReadArgs::default();
    let command = args.command;
    let for_groups = |option| match command {
        "xread" => Err(Error::invalid(format!(
            "The {option} option is only supported by XREADGROUP. You called XREAD instead."
        ))),
        _ => Ok(()),
    };
    while !args.option("streams", 1) {
        if args.option("block", 1) {
            parsed.timeout = args.timeout_in_millis(db)?;
        } else if args.option("count", 1) {
            parsed.options.count = args.int()?.try_into().ok().filter(|&count| count > 0);
        } else if args.option("claim", 1) {
            for_groups("CLAIM")?;
            let millis = args.int_or("min-idle-time is not an integer or out of range")?;
            require(millis >= 0, "min-idle-time must be a positive integer")?;
            parsed.options.claim = Some(Duration::from_millis(millis as u64));
        } else if args.option("group", 2) {
            for_groups("GROUP")?;
            parsed.names = Some([args.word()?, args.word()?]);
        } else if args.flag("noack") {
            for_groups("NOACK")?;
            parsed.options.no_ack = true;
        } else {
            return Err(syntax_error());
        }
    }
    if !args.len().is_multiple_of(2) {
        let forms = if command == "xread" { ", '+', or '$'" } else { " or '>'" };
        let cause = format!(
            "Unbalanced '{command}' list of streams: for each stream key an ID{forms} must be specified."
        );
        return Err(Error::invalid(cause));
    }
    parsed.keys = args.words(args.len() / 2)?;
    parsed.ids = args.remaining();
    Ok(parsed)
}

fn reply<T: Into<Answer>>(found: impl IntoIterator<Item = (Bytes, Vec<T>)>) -> Answer {
    let streams =
        Vec::from_iter(found.into_iter().map(|(key, entries)| (key.into(), entries.into())));
    if streams.is_empty() { Answer::NilArray } else { Answer::Keyed(streams) }
}

fn xread(db: &Writer, args: &mut Args) -> Result<Answer> {
    let parsed = parse(db, args)?;
    let stream = |(&key, &from): (&_, &&[u8])| {
        db.xlen(key)?;
        Ok((
            key,
            match from {
                b"$" => StreamRead::New,
                b"+" => StreamRead::Last,
                b">" => Err(Error::invalid(
                    "The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
                ))?,
                _ => StreamRead::After(id(from)?),
            },
        ))
    };
    let streams =
        parsed.keys.iter().zip(parsed.ids).map(stream).collect::<Result<Vec<(&[u8], _)>>>()?;
    Ok(reply(db.await_entries(streams, parsed.options.count, parsed.timeout)?))
}

fn xreadgroup(db: &Writer, args: &mut Args) -> Result<Answer> {
    let parsed = parse(db, args)?;
    let names =
        parsed.names.ok_or_else(|| Error::invalid("Missing GROUP option for XREADGROUP"))?;
    let stream = |(&key, &from): (&_, &&[u8])| {
        db.require_group(key, names[0], crate::api::IN_XREADGROUP)?;
        Ok((
            key,
            match from {
                b">" => GroupRead::New,
                &[sign @ (b'$' | b'+')] => Err(Error::invalid(format!(
                    "The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of \
                 this consumer by specifying a proper ID, or use the > ID to get new messages. The {0} ID \
                 would just return an empty result set.",
                    char::from(sign)
                )))?,
                _ => GroupRead::PendingAfter(id(from)?),
            },
        ))
    };
    let streams =
        parsed.keys.iter().zip(parsed.ids).map(stream).collect::<Result<Vec<(&[u8], _)>>>()?;
    let found =
        db.await_deliveries(streams.iter().copied(), names, &parsed.options, parsed.timeout)?;
    // With CLAIM, only entries that are read with `>` carry their idle time and delivery count.
    let mut asked = streams.iter();
    Ok(reply(found.into_iter().map(|(key, deliveries)| {
        let is_new =
            asked.find(|(asked, _)| key == *asked).is_some_and(|(_, from)| *from == GroupRead::New);
        let answer = |Delivery { entry, idle, earlier_deliveries: deliveries }| {
            let history = [(idle.as_millis() as u64).into(), deliveries.into()];
            let history = history.into_iter().filter(|_| is_new && parsed.options.claim.is_some());
            Answer::array(entry_parts(entry).into_iter().chain(history))
        };
        (key, deliveries.into_iter().map(answer).collect())
    })))
}

/// The group of an XREADGROUP, unless CLAIM lets it take entries that other readers cannot.
fn waiting_group(db: &Reader, args: &mut Args) -> Option<Bytes> {
    let parsed = parse(db, args).ok().filter(|parsed| parsed.options.claim.is_none())?;
    Some(parsed.names?[0].into())
}

/// Finds the keys among a read's options: the first half of the words after STREAMS.
fn stream_keys(options: Words<'_>) -> Option<Vec<&[u8]>> {
    let streams = options.iter().position(|word| is_keyword(word, "streams"))?;
    let keys_and_ids = &options[streams + 1..];
    Some(keys_and_ids[..keys_and_ids.len() / 2].to_vec())
}

/// Replaces each id `$` of an XREAD that blocks with its stream's last id. A retry would otherwise
/// skip the very entries that woke it.
fn resolve_dollar_ids(db: &Reader, words: &mut [Bytes], keys: &[Bytes]) {
    for (id, key) in words.iter_mut().rev().zip(keys.iter().rev()) {
        if let (b"$", Ok(last)) = (&**id, db.last_id(key)) {
            *id = last.to_string().into();
        }
    }
}
