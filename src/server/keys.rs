//! Which words of a command are keys, as COMMAND tells it.

use super::options;
use crate::algo::number::parse_int;
use crate::command::args::{Words, is};

/// The first key, the last, and the step between them. A negative place counts from the end.
pub(super) type Range = (i8, i8, u8);

pub(super) const NONE: Range = (0, 0, 0);

/// Keys whose places depend on the other words.
pub(super) enum Movable {
    /// After their number, which is at this place; and the step between them.
    Counted(usize, usize),
    /// The first half of what follows STREAMS.
    Streams,
    /// After the last STORE that is no pattern.
    Sorted,
    /// After the first STORE and the first STOREDIST, among the options that start at this place.
    Stored(usize),
}

/// `name` is that of a data command or a script, with its subcommand if it has one.
pub(super) fn places(name: &str) -> (Range, Option<Movable>) {
    const FIRST: Range = (1, 1, 1);
    let range = match name {
        "lmpop" | "zmpop" | "sintercard" | "zdiff" | "zinter" | "zintercard" | "zunion" => {
            return (NONE, Some(Movable::Counted(1, 1)));
        }
        "blmpop" | "bzmpop" | "eval" | "eval_ro" | "evalsha" | "evalsha_ro" => {
            return (NONE, Some(Movable::Counted(2, 1)));
        }
        "zdiffstore" | "zinterstore" | "zunionstore" => {
            return (FIRST, Some(Movable::Counted(2, 1)));
        }
        "msetex" => return (NONE, Some(Movable::Counted(1, 2))),
        "xread" | "xreadgroup" => return (NONE, Some(Movable::Streams)),
        "sort" => return (FIRST, Some(Movable::Sorted)),
        "georadius" => return (FIRST, Some(Movable::Stored(6))),
        "georadiusbymember" => return (FIRST, Some(Movable::Stored(5))),
        "dbsize" | "flushall" | "flushdb" | "keys" | "randomkey" | "scan" | "info" | "time"
        | "memory" | "object" | "xgroup" | "xinfo" => NONE,
        "del" | "exists" | "touch" | "unlink" | "mget" | "pfcount" | "pfmerge" | "sdiff"
        | "sdiffstore" | "sinter" | "sinterstore" | "sunion" | "sunionstore" | "watch" => {
            (1, -1, 1)
        }
        "copy" | "rename" | "renamenx" | "lcs" | "blmove" | "brpoplpush" | "lmove"
        | "rpoplpush" | "smove" | "zrangestore" | "geosearchstore" => (1, 2, 1),
        "blpop" | "brpop" | "bzpopmax" | "bzpopmin" => (1, -2, 1),
        "mset" | "msetnx" => (1, -1, 2),
        "bitop" => (2, -1, 1),
        _ if name.ends_with("|help") => NONE,
        _ if name.contains('|') => (2, 2, 1),
        _ => FIRST,
    };
    (range, None)
}

/// The keys among `words`, which are as many as the command takes. `None` if they make no sense.
pub(super) fn of<'a>(name: &str, words: Words<'a>) -> Option<Vec<&'a [u8]>> {
    let ((first, last, step), movable) = places(name);
    let last =
        if last < 0 { words.len() - usize::from(last.unsigned_abs()) } else { last as usize };
    let fixed = if first == 0 { &[] } else { &words[first as usize..=last] };
    let mut keys = Vec::from_iter(fixed.iter().copied().step_by(step.max(1).into()));
    match movable {
        None => {}
        Some(Movable::Counted(at, step)) => {
            let count = usize::try_from(parse_int(words[at])?).ok()?;
            keys.extend(words[at + 1..].get(..count.checked_mul(step)?)?.iter().step_by(step));
        }
        Some(Movable::Streams) => {
            let options = &words[if name == "xread" { 1 } else { 4 }..];
            let rest = &options[options.iter().position(|word| is(word, "streams"))? + 1..];
            keys.extend(&rest[..rest.len() / 2]);
        }
        Some(Movable::Sorted) => {
            let options = options::of(name, words);
            keys.extend(options.windows(2).rfind(|pair| is(pair[0], "store")).map(|pair| pair[1]));
        }
        Some(Movable::Stored(at)) => {
            let after = |keyword| words[at..].windows(2).find(|pair| is(pair[0], keyword));
            keys.extend(["store", "storedist"].into_iter().filter_map(after).map(|pair| pair[1]));
        }
    }
    Some(keys)
}
