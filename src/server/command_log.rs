//! How commands are shown to those who watch the server: in MONITOR's lines, and in the slow log.

use std::collections::VecDeque;
use std::fmt::Write;
use std::time::{Duration, SystemTime};

use super::clients::Client;
use super::limits::{MONITORED_BYTES, SLOW_LOG_ENTRIES};
use crate::command::args::{Words, is_keyword};
use crate::command::{Answer, Reply};
use crate::types::Bytes;

/// The most words of a command in the slow log, and the most bytes of each, as in Redis.
const LOGGED_WORDS: usize = 32;
const LOGGED_WORD_LEN: usize = 128;
/// The settings of Redis that hold credentials. CONFIG SET refuses them, but is still logged.
const SECRET_SETTINGS: [&str; 5] =
    ["requirepass", "masterauth", "masteruser", "tls-key-file-pass", "tls-client-key-file-pass"];

/// The time since the Unix epoch, by the system's clock.
pub(super) fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The words of a command, with those that may be a user's name or password replaced.
fn redacted<'a>(words: Words<'a>) -> impl Iterator<Item = &'a [u8]> {
    let is_auth = is_keyword(words[0], "auth");
    let is_hello = is_keyword(words[0], "hello");
    let is_config = is_keyword(words[0], "config");
    words.iter().enumerate().map(move |(at, &word)| {
        let follows_auth =
            || words[at.saturating_sub(2)..at].iter().any(|it| is_keyword(it, "auth"));
        let follows_secret = || SECRET_SETTINGS.iter().any(|it| is_keyword(words[at - 1], it));
        let is_secret = (is_auth && at > 0)
            || (is_hello && follows_auth())
            || (is_config && at > 2 && follows_secret());
        if is_secret { b"(redacted)" } else { word }
    })
}

/// MONITOR's line for a command that has run on a database. Without a `client`, a script called it.
pub(super) fn monitor_line(words: Words, index: usize, client: Option<&Client>) -> Bytes {
    let now = unix_time();
    let origin = match client.map(|client| &client.addresses) {
        None => "lua".into(),
        // Only on a Unix socket do both ends have the same address.
        Some([theirs, ours]) if theirs == ours => format!("unix:{}", ours.trim_end_matches(":0")),
        Some([theirs, _]) => theirs.clone(),
    };
    let mut line = format!("{}.{:06} [{index} {origin}]", now.as_secs(), now.subsec_micros());
    for word in redacted(words) {
        let room = MONITORED_BYTES.saturating_sub(line.len());
        _ = write!(line, " {}", Reply::Bulk(word[..word.len().min(room)].into()));
        if word.len() >= room {
            line += "...";
            break;
        }
    }
    line.into()
}

struct SlowCommand {
    id: u64,
    /// When it ended, in Unix seconds.
    time: u64,
    duration: Duration,
    words: Vec<Bytes>,
    /// The address and name of its client. They are empty for a script's command.
    client: (Bytes, Bytes),
}

/// The latest commands that took long, the newest first.
#[derive(Default)]
pub(super) struct SlowLog {
    entries: VecDeque<SlowCommand>,
    next_id: u64,
}

/// The start of a word, with the number of bytes that are left out.
fn shortened(word: &[u8]) -> Bytes {
    match word.split_at_checked(LOGGED_WORD_LEN) {
        Some((start, rest @ [_, ..])) => {
            Bytes::concat(&[start, format!("... ({} more bytes)", rest.len()).as_bytes()])
        }
        _ => word.into(),
    }
}

impl SlowLog {
    /// Adds a command, and keeps at most `max_len`.
    pub fn add(&mut self, words: Words, duration: Duration, client: Option<&Client>, max_len: u64) {
        let shown = if words.len() > LOGGED_WORDS { LOGGED_WORDS - 1 } else { words.len() };
        let mut logged = Vec::from_iter(redacted(words).take(shown).map(shortened));
        if shown < words.len() {
            logged.push(format!("... ({} more arguments)", words.len() - shown).into());
        }
        let client = client.map(|it| (it.addresses[0].clone().into(), shortened(&it.session.name)));
        self.entries.push_front(SlowCommand {
            id: self.next_id,
            time: unix_time().as_secs(),
            duration,
            words: logged,
            client: client.unwrap_or_default(),
        });
        self.next_id += 1;
        self.entries.truncate(max_len.min(SLOW_LOG_ENTRIES) as usize);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// The entries as SLOWLOG GET gives them.
    pub fn answers(&self) -> impl Iterator<Item = Answer> {
        self.entries.iter().map(|SlowCommand { id, time, duration, words, client }| {
            let numbers = [*id, *time, duration.as_micros() as u64].map(Answer::from);
            let texts = [words.clone().into(), client.0.clone().into(), client.1.clone().into()];
            Answer::array(numbers.into_iter().chain(texts))
        })
    }
}
