//! Keyspace notifications: what Redis calls each change, and which of them are published.

use hashbrown::HashMap;

use super::keys;
use crate::command::Answer;
use crate::command::args::{Words, is};
use crate::db::Reader;
use crate::error::Result;
use crate::types::{Bytes, Event, KeyType};

/// What `A` stands for. Nothing here is evicted (`e`), a module's (`d`) or an array (`a`).
const ALL: &str = "g$lshzxetda";
pub(super) const LETTERS: &str = "g$lshzxetdanKE";

/// The letters of `notify-keyspace-events`, in the order of [`LETTERS`].
#[derive(Clone, Default)]
pub(super) struct Classes(String);

impl Classes {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.replace('A', ALL);
        let known = || Self(LETTERS.chars().filter(|&letter| text.contains(letter)).collect());
        text.chars().all(|letter| LETTERS.contains(letter)).then(known)
    }

    pub fn text(&self) -> String {
        self.0.replace(ALL, "A")
    }

    pub fn is_on(&self) -> bool {
        self.0.ends_with(['K', 'E'])
    }

    pub fn has(&self, letter: u8) -> bool {
        self.is_on() && self.0.as_bytes().contains(&letter)
    }

    /// Each channel and payload.
    pub fn messages(
        &self,
        Notice(class, name, key): Notice,
    ) -> impl Iterator<Item = (Bytes, Bytes)> {
        let message = |letter, prefix: &str, subject: &[u8], payload: &[u8]| {
            let is_wanted = self.has(class) && self.has(letter);
            is_wanted.then(|| (Bytes::concat(&[prefix.as_bytes(), subject]), payload.into()))
        };
        let by_key = message(b'K', "__keyspace@0__:", &key, name.as_bytes());
        by_key.into_iter().chain(message(b'E', "__keyevent@0__:", name.as_bytes(), &key))
    }
}

/// A class's letter, an event's name, and a key.
pub(super) struct Notice(u8, &'static str, Bytes);

impl Notice {
    /// For a change that no client's command made.
    pub fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Written(key) => Some(Self(b'g', "write", key.clone())),
            Event::Removed(key) => Some(Self(b'g', "del", key.clone())),
            Event::Expired(key) => Some(Self(b'x', "expired", key.clone())),
            _ => None,
        }
    }
}

/// Redis takes these as no change to the stream, so they spoil no WATCH.
pub(super) fn is_about_consumers(name: &str) -> bool {
    matches!(name, "xack" | "xautoclaim" | "xclaim" | "xnack" | "xreadgroup")
        || name.starts_with("xgroup")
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
            if is_about_consumers(name) {
                state.consumers = db.xinfo_groups(key)?.iter().map(|group| group.consumers).sum();
            }
        }
        Ok(state)
    }
}

/// A command that is about to run.
pub(super) struct Deed<'a> {
    name: &'static str,
    words: Words<'a>,
    before: HashMap<&'a [u8], State>,
}

impl<'a> Deed<'a> {
    pub fn begin(name: &'static str, words: Words<'a>, db: &Reader) -> Result<Self> {
        let keys = keys::of(name, words).unwrap_or_default();
        let before = keys.into_iter().map(|key| Ok((key, State::of(key, name, db)?)));
        Ok(Self { name, words, before: before.collect::<Result<_>>()? })
    }

    /// Once it has run, given what it changed.
    pub fn notices(&self, events: &[Event], answer: &Answer, db: &Reader) -> Result<Vec<Notice>> {
        let (expired, changes) =
            events.iter().partition::<Vec<_>, _>(|it| matches!(it, Event::Expired(_)));
        let mut notices = Vec::from_iter(expired.into_iter().filter_map(Notice::of));
        let mut seen = hashbrown::HashSet::new();
        let mut keys = Vec::from_iter(
            changes.into_iter().filter_map(Event::key).filter(|&key| seen.insert(key)),
        );
        if matches!(self.name, "lmove" | "blmove" | "rpoplpush" | "brpoplpush") {
            keys.sort_by_key(|key| ***key != *self.words[2]);
        }
        for key in keys {
            let before = self.before.get(&**key).copied().unwrap_or_default();
            let after = State::of(key, self.name, db)?;
            let new =
                (before.key_type.is_none() && after.key_type.is_some()).then_some((b'n', "new"));
            let names = new.into_iter().chain(self.names(key, before, after, answer));
            notices.extend(names.map(|(class, name)| Notice(class, name, key.clone())));
        }
        Ok(notices)
    }

    /// Whether any of the words from `first` on is one of these.
    fn has(&self, first: usize, keywords: &[&str]) -> bool {
        self.words.iter().skip(first).any(|word| keywords.iter().any(|keyword| is(word, keyword)))
    }

    fn names(
        &self,
        key: &[u8],
        before: State,
        after: State,
        answer: &Answer,
    ) -> Vec<(u8, &'static str)> {
        const TIMES: &[&str] = &["ex", "px", "exat", "pxat"];
        let (name, words) = (self.name, self.words);
        let is_word = |at: usize| words[at] == key;
        let (existed, exists) = (before.key_type.is_some(), after.key_type.is_some());
        let class = match after.key_type.or(before.key_type) {
            Some(KeyType::List) => b'l',
            Some(KeyType::Set) => b's',
            Some(KeyType::Hash) => b'h',
            Some(KeyType::SortedSet) => b'z',
            Some(KeyType::Stream) => b't',
            _ => b'$',
        };
        let mut names = Vec::new();
        let mut add = |holds: bool, name| {
            names.extend(holds.then_some((
                if matches!(
                    name,
                    "expire" | "persist" | "rename_from" | "rename_to" | "copy_to" | "restore"
                ) {
                    b'g'
                } else {
                    class
                },
                name,
            )))
        };
        let pop = |is_left| if is_left { "lpop" } else { "rpop" };
        match name {
            "del" | "unlink" | "getdel" | "delex" => {}
            "rename" | "renamenx" if is_word(1) => return vec![(b'g', "rename_from")],
            "rename" | "renamenx" => add(true, "rename_to"),
            "copy" => add(true, "copy_to"),
            "expire" | "pexpire" | "expireat" | "pexpireat" | "persist" | "getex" => {
                add(exists, if after.has_deadline { "expire" } else { "persist" });
            }
            "set" | "setnx" | "setex" | "psetex" | "getset" | "mset" | "msetnx" | "msetex" => {
                add(exists, "set");
                add(
                    after.has_deadline
                        && (name.ends_with("setex") && name != "msetex" || self.has(3, TIMES)),
                    "expire",
                );
            }
            "incr" | "decr" | "decrby" => add(true, "incrby"),
            "increx" => {
                add(exists, if self.has(2, &["byfloat"]) { "incrbyfloat" } else { "incrby" });
                add(
                    after.has_deadline
                        && self.has(2, TIMES)
                        && !(before.has_deadline && self.has(2, &["enx"])),
                    "expire",
                );
                add(exists && before.has_deadline && !after.has_deadline, "persist");
            }
            "bitop" => add(exists, "set"),
            "bitfield" => add(true, "setbit"),
            "pfmerge" => add(true, "pfadd"),
            "lpushx" => add(true, "lpush"),
            "rpushx" => add(true, "rpush"),
            "blpop" | "brpop" => add(true, &name[1..]),
            "lmpop" | "blmpop" => {
                add(true, pop(self.has(words.len().saturating_sub(3), &["left"])))
            }
            "lmove" | "blmove" | "rpoplpush" | "brpoplpush" => {
                let is_left = |at: usize, fixed| {
                    if name.ends_with("move") { is(words[at], "left") } else { fixed }
                };
                add(is_word(2), if is_left(4, true) { "lpush" } else { "rpush" });
                add(is_word(1), pop(is_left(3, false)));
            }
            "smove" => add(true, if is_word(1) { "srem" } else { "sadd" }),
            "sort" => add(exists, "sortstore"),
            "georadius" | "georadiusbymember" => add(exists, "georadiusstore"),
            _ if name.ends_with("store") || name == "restore" => add(exists, name),
            "hmset" | "hsetnx" => add(true, "hset"),
            "hgetdel" => add(true, "hdel"),
            "hexpire" | "hpexpire" | "hexpireat" | "hpexpireat" => {
                let is_due = |it: &Answer| matches!(it, Answer::Integer(2));
                let has_removed =
                    matches!(answer, Answer::Array(items) if items.iter().any(is_due));
                add(true, if has_removed { "hdel" } else { "hexpire" });
            }
            "hgetex" | "hsetex" => {
                add(name == "hsetex", "hset");
                add(self.has(2, TIMES), if exists { "hexpire" } else { "hdel" });
                add(name == "hgetex" && !self.has(2, TIMES), "hpersist");
            }
            "zincrby" => add(true, "zincr"),
            "zadd" | "geoadd" => {
                add(true, if matches!(answer, Answer::Double(_)) { "zincr" } else { "zadd" })
            }
            "bzpopmin" | "bzpopmax" => add(true, &name[1..]),
            "zmpop" | "bzmpop" => {
                add(
                    true,
                    if self.has(words.len().saturating_sub(3), &["min"]) {
                        "zpopmin"
                    } else {
                        "zpopmax"
                    },
                );
            }
            "xadd" => {
                add(true, "xadd");
                add(after.entries <= before.entries, "xtrim");
            }
            "xdelex" | "xackdel" => add(after.entries < before.entries, "xdel"),
            "xgroup|create" => add(true, "xgroup-create"),
            "xgroup|setid" => add(true, "xgroup-setid"),
            "xgroup|destroy" => add(true, "xgroup-destroy"),
            "xgroup|delconsumer" => add(after.consumers < before.consumers, "xgroup-delconsumer"),
            _ if is_about_consumers(name) => {
                add(after.consumers > before.consumers, "xgroup-createconsumer")
            }
            _ => add(true, name),
        }
        names.extend((existed && !exists).then_some((b'g', "del")));
        names
    }
}
