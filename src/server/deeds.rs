//! What Redis takes a command to have changed, and what it calls each change.

use hashbrown::{HashMap, HashSet};

use super::notices::Notice;
use super::{keys, options};
use crate::algo::number::parse_int;
use crate::command::Answer;
use crate::command::args::{Words, is};
use crate::db::Reader;
use crate::error::Result;
use crate::types::{Bytes, Event, KeyType};

const TIMES: &[&str] = &["ex", "px", "exat", "pxat"];
/// The events of class `g`. The others have their key's type for a class.
const GENERIC: &[&str] =
    &["del", "expire", "persist", "rename_from", "rename_to", "copy_to", "restore"];

/// These change no entry of their stream, and so spoil no WATCH of it.
pub(super) fn leaves_entries(name: &str) -> bool {
    ["xack", "xautoclaim", "xclaim", "xnack", "xreadgroup", "xsetid"].contains(&name)
        || name.starts_with("xgroup")
}

/// Whether any of `words` is one of the keywords.
fn has(words: Words, keywords: &[&str]) -> bool {
    words.iter().any(|word| keywords.iter().any(|keyword| is(word, keyword)))
}

fn lists(answer: &Answer, is_it: impl Fn(&Answer) -> bool) -> bool {
    matches!(answer, Answer::Array(items) if items.iter().any(is_it))
}

/// Whether a command that left its key as it was counts as a write all the same.
pub(super) fn counts_unchanged(
    name: &str,
    words: Words,
    answer: &Answer,
    db: &Reader,
) -> Result<bool> {
    Ok(match name {
        "hset" | "hmset" | "hincrby" | "hincrbyfloat" => true,
        "hsetex" => matches!(answer, Answer::Integer(1)),
        "hgetex" => {
            has(&options::of(name, words), TIMES)
                && lists(answer, |it| matches!(it, Answer::Bulk(_)))
        }
        "hexpire" | "hpexpire" | "hexpireat" | "hpexpireat" => {
            lists(answer, |it| matches!(it, Answer::Integer(1)))
        }
        "ltrim" => db.exists(words[1])?,
        _ => false,
    })
}

/// What it takes to name a change to a key.
#[derive(Clone, Copy, Default)]
struct State {
    key_type: Option<KeyType>,
    has_deadline: bool,
    /// Of a stream.
    entries: u64,
    consumers: u64,
}

impl State {
    fn of(key: &[u8], name: &str, db: &Reader) -> Result<Self> {
        let mut state = Self {
            key_type: db.key_type(key)?,
            has_deadline: db.ttl(key)?.is_some(),
            ..Self::default()
        };
        if state.key_type == Some(KeyType::Stream) {
            state.entries = db.xlen(key)?;
            if leaves_entries(name) {
                state.consumers = db.xinfo_groups(key)?.iter().map(|group| group.consumers).sum();
            }
        }
        Ok(state)
    }

    fn class(self) -> Option<u8> {
        self.key_type.map(|key_type| match key_type {
            KeyType::List => b'l',
            KeyType::Set => b's',
            KeyType::Hash => b'h',
            KeyType::SortedSet => b'z',
            KeyType::Stream => b't',
            KeyType::String => b'$',
        })
    }
}

/// A command that is about to run.
pub(super) struct Deed<'a> {
    name: &'static str,
    words: Words<'a>,
    before: HashMap<&'a [u8], State>,
    now: i64,
}

impl<'a> Deed<'a> {
    pub fn begin(name: &'static str, words: Words<'a>, db: &Reader) -> Result<Self> {
        let keys = match name {
            // Given two destinations, these do not always write the one that Redis calls their key.
            "sort" | "georadius" | "georadiusbymember" => words[1..].to_vec(),
            _ => keys::of(name, words).unwrap_or_default(),
        };
        let before = keys.into_iter().map(|key| Ok((key, State::of(key, name, db)?)));
        Ok(Self { name, words, before: before.collect::<Result<_>>()?, now: db.now()? })
    }

    /// Once it has run, given what it changed.
    pub fn notices(&self, events: &[Event], answer: &Answer, db: &Reader) -> Result<Vec<Notice>> {
        let (expired, changes) =
            events.iter().partition::<Vec<_>, _>(|it| matches!(it, Event::Expired(_)));
        let mut notices = Vec::from_iter(expired.into_iter().filter_map(Notice::of));
        let (first, mut seen) = (notices.len(), HashSet::new());
        let mut keys: Vec<&Bytes> = changes.into_iter().filter_map(Event::key).collect();
        keys.retain(|&key| seen.insert(key));
        if matches!(self.name, "lmove" | "blmove" | "rpoplpush" | "brpoplpush") {
            keys.sort_by_key(|key| ***key != *self.words[2]);
        }
        let is_move = matches!(self.name, "rename" | "renamenx" | "copy" | "restore");
        for key in keys {
            let before = self.before.get(&**key).copied().unwrap_or_default();
            let after = State::of(key, self.name, db)?;
            if after.key_type.is_some() && (before.key_type.is_none() || is_move) {
                notices.insert(
                    if is_move { first } else { notices.len() },
                    Notice(b'n', "new", key.clone()),
                );
            }
            let mut names = self.names(key, before, after, answer);
            let is_removed = before.key_type.is_some() && after.key_type.is_none();
            names.extend((is_removed && names != ["rename_from"]).then_some("del"));
            if let Some(class) = after.class().or(before.class()) {
                let class = |name| if GENERIC.contains(&name) { b'g' } else { class };
                notices
                    .extend(names.into_iter().map(|name| Notice(class(name), name, key.clone())));
            }
        }
        Ok(notices)
    }

    /// Whether the time among its options has come already.
    fn is_due(&self, options: Words) -> bool {
        let latest = TIMES.iter().zip([0, 0, self.now / 1000, self.now]);
        let is_due = |pair: Words| {
            latest.clone().any(|(unit, latest)| {
                is(pair[0], unit) && parse_int(pair[1]).is_some_and(|it| it <= latest)
            })
        };
        options.windows(2).any(is_due)
    }

    /// The events for a key, but for `new` before them and `del` after.
    fn names(&self, key: &[u8], before: State, after: State, answer: &Answer) -> Vec<&'static str> {
        let (name, words, exists) = (self.name, self.words, after.key_type.is_some());
        let is_word = |at: usize| words[at] == key;
        let options = &options::of(name, words)[..];
        let pop = |is_left| if is_left { "lpop" } else { "rpop" };
        let mut names = Vec::new();
        let mut add = |holds: bool, name| names.extend(holds.then_some(name));
        match name {
            "del" | "unlink" | "getdel" | "delex" => {}
            "rename" | "renamenx" => {
                add(true, if is_word(1) { "rename_from" } else { "rename_to" })
            }
            "copy" => add(true, "copy_to"),
            "expire" | "pexpire" | "expireat" | "pexpireat" | "persist" | "getex" => {
                add(exists, if after.has_deadline { "expire" } else { "persist" });
            }
            "set" | "setnx" | "setex" | "psetex" | "getset" | "mset" | "msetnx" => {
                add(exists, "set");
                add(after.has_deadline && (name.ends_with("ex") || has(options, TIMES)), "expire");
            }
            "msetex" => {
                add(after.has_deadline && has(options, TIMES), "expire");
                add(exists, "set");
            }
            "incr" | "decr" | "decrby" => add(true, "incrby"),
            "increx" => {
                add(exists, if has(options, &["byfloat"]) { "incrbyfloat" } else { "incrby" });
                let is_kept = before.has_deadline && has(options, &["enx"]);
                add(after.has_deadline && has(options, TIMES) && !is_kept, "expire");
                add(exists && before.has_deadline && !after.has_deadline, "persist");
            }
            "bitop" => add(exists, "set"),
            "bitfield" => add(true, "setbit"),
            "pfmerge" => add(true, "pfadd"),
            "lpushx" | "rpushx" => add(true, &name[..5]),
            "blpop" | "brpop" | "bzpopmin" | "bzpopmax" => add(true, &name[1..]),
            "lmpop" | "blmpop" => add(true, pop(has(options, &["left"]))),
            "zmpop" | "bzmpop" => {
                add(true, if has(options, &["min"]) { "zpopmin" } else { "zpopmax" })
            }
            "lmove" | "blmove" | "rpoplpush" | "brpoplpush" => {
                let ends = words.get(3..5).map(|ends| [0, 1].map(|at| is(ends[at], "left")));
                let [is_from_left, is_to_left] = ends.unwrap_or([false, true]);
                add(is_word(2), if is_to_left { "lpush" } else { "rpush" });
                add(is_word(1), pop(is_from_left));
            }
            "smove" => add(true, if is_word(1) { "srem" } else { "sadd" }),
            "sort" => add(exists, "sortstore"),
            "georadius" | "georadiusbymember" => add(exists, "georadiusstore"),
            _ if name.ends_with("store") => add(exists, name),
            "hmset" | "hsetnx" => add(true, "hset"),
            "hgetdel" => add(true, "hdel"),
            "hexpire" | "hpexpire" | "hexpireat" | "hpexpireat" => {
                add(
                    true,
                    if lists(answer, |it| matches!(it, Answer::Integer(2))) {
                        "hdel"
                    } else {
                        "hexpire"
                    },
                );
            }
            "hgetex" | "hsetex" => {
                add(name == "hsetex", "hset");
                add(has(options, TIMES), if self.is_due(options) { "hdel" } else { "hexpire" });
                add(name == "hgetex" && !has(options, TIMES), "hpersist");
            }
            "zadd" | "zincrby" | "geoadd" => {
                add(true, if matches!(answer, Answer::Double(_)) { "zincr" } else { "zadd" })
            }
            "xadd" => {
                // A repeated token adds nothing.
                let is_trimmed =
                    after.entries <= before.entries && has(options, &["maxlen", "minid"]);
                add(after.entries > before.entries || is_trimmed, "xadd");
                add(is_trimmed, "xtrim");
            }
            "xdelex" | "xackdel" => add(after.entries < before.entries, "xdel"),
            "xsetid" => add(true, name),
            "xgroup|create" => add(true, "xgroup-create"),
            "xgroup|setid" => add(true, "xgroup-setid"),
            "xgroup|destroy" => add(true, "xgroup-destroy"),
            "xgroup|delconsumer" => add(after.consumers < before.consumers, "xgroup-delconsumer"),
            _ if leaves_entries(name) => {
                add(after.consumers > before.consumers, "xgroup-createconsumer")
            }
            _ => add(true, name),
        }
        names
    }
}
