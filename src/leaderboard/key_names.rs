//! The names of a board's keys. They are part of the file format, and `docs/leaderboard-format.md`
//! lists them.

use crate::error::Error;
use crate::format::board::{KEY_PREFIX, RANKING_PARTS};
use crate::types::Bytes;

/// A glob that matches the settings key of every board.
pub(super) const ALL_SETTINGS: &str = "{lb:*}:settings";
/// A glob that matches every board's list of rankings.
pub(super) const ALL_RANKING_LISTS: &str = "{lb:*}:rankings";
/// The last part of the name of each of the [`WindowKeys`].
pub(super) const WINDOW_PARTS: [&str; 4] = ["clock", "parked", "outside", "capped"];
/// The end of every message about a ranking whose keys disagree.
pub(super) const REPAIR_ADVICE: &str = "`Leaderboard::repair` or `dbtool repair` rebuilds it";
/// The bytes that are written `%XX` in a board's name: those that would end the hash tag or have a
/// meaning in a glob, and `%` itself.
const ESCAPED: &[u8] = b"{}*?[]\\%";

/// The prefix `{lb:NAME}:` of all keys of the board with this name.
pub(super) fn prefix(name: &[u8]) -> Vec<u8> {
    let escape = |byte: &u8| match ESCAPED.contains(byte) {
        true => format!("%{byte:02X}").into_bytes(),
        false => vec![*byte],
    };
    [KEY_PREFIX.into(), name.iter().flat_map(escape).collect(), b"}:".to_vec()].concat()
}

/// The prefix `{lb:NAME}:` of `key`, or `None` if `key` is not a board's.
pub(crate) fn board_prefix(key: &[u8]) -> Option<&[u8]> {
    let tag = key.split_inclusive(|&byte| byte == b'}').next()?;
    key.get(..=tag.len())
        .filter(|start| start.starts_with(KEY_PREFIX.as_bytes()) && start.ends_with(b"}:"))
}

pub(super) fn join(parts: &[&[u8]]) -> Bytes {
    parts.concat().into()
}

pub(super) fn settings_key(name: &[u8]) -> Bytes {
    settings_key_with_prefix(&prefix(name))
}

pub(super) fn settings_key_with_prefix(prefix: &[u8]) -> Bytes {
    join(&[prefix, b"settings"])
}

pub(super) fn ranking_list_key(prefix: &[u8]) -> Bytes {
    join(&[prefix, b"rankings"])
}

pub(super) fn hidden_members_key(prefix: &[u8]) -> Bytes {
    join(&[prefix, b"hidden"])
}

pub(super) fn resets_key(prefix: &[u8]) -> Bytes {
    join(&[prefix, b"resets"])
}

pub(super) fn settled_key(prefix: &[u8]) -> Bytes {
    join(&[prefix, b"settled"])
}

fn ranking_key(prefix: &[u8], label: &[u8], part: &str) -> Bytes {
    join(&[prefix, label, b":", part.as_bytes()])
}

/// The name of the board whose settings key is `key`: the reverse of [`settings_key`].
pub(super) fn board_name_in(key: &[u8]) -> Option<Bytes> {
    let mut segments = key
        .strip_prefix(KEY_PREFIX.as_bytes())?
        .strip_suffix(b"}:settings")?
        .split(|&byte| byte == b'%');
    let mut name = segments.next()?.to_vec();
    for segment in segments {
        let (digits, after_escape) = segment.split_at_checked(2)?;
        name.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
        name.extend(after_escape);
    }
    (settings_key(&name) == *key).then(|| name.into())
}

/// The error for a board's key that holds something the board did not write.
pub(super) fn malformed_key(key: &[u8]) -> Error {
    Error::invalid("it is not as its leaderboard left it").at_key(key)
}

/// The error for a key of a ranking that disagrees with the ranking's other keys.
#[cold]
pub(super) fn inconsistent_key(key: &[u8]) -> Error {
    malformed_key(key).noting(REPAIR_ADVICE)
}

/// The keys of one ranking. Each field but `label` has the name under which the key is stored.
#[derive(Clone)]
pub(super) struct RankingKeys {
    /// The ranking's name, which follows the board's prefix in each key: `all`, `week:2026-12-28`.
    pub label: Bytes,
    /// A string with the last sequence number and the total of the scores.
    pub state: Bytes,
    /// A sorted set of the members by sort key. Each member's name is preceded by their sequence
    /// number, which breaks ties.
    pub order: Bytes,
    /// A sorted set of the members, by the sequence number with which they reached their score.
    pub turns: Bytes,
    /// A sorted set of the distinct sort keys, kept only for dense ranks.
    pub levels: Bytes,
    /// A sorted set of the members whose score has been better, by the best sort key that they had.
    pub peaks: Bytes,
    /// A hash from member to metadata.
    pub metadata: Bytes,
    /// A hash from member to their buckets, in a rolling window. Elsewhere, with history, it has the
    /// [details](super::stored_ranking::StoredRanking::save_details) of some members.
    pub buckets: Bytes,
    /// A sorted set of the members by their oldest bucket, kept only in a rolling window.
    pub oldest: Bytes,
    /// A hash from each hidden member to the entry that they would have.
    pub hidden: Bytes,
    /// A hash from member to the name of their tie-breakers, which their name in `order` starts with.
    pub breakers: Bytes,
}

impl RankingKeys {
    pub fn new(prefix: &[u8], label: &[u8]) -> Self {
        let [state, order, turns, levels, peaks, metadata, buckets, oldest, hidden, breakers] =
            RANKING_PARTS.map(|part| ranking_key(prefix, label, part));
        Self {
            label: label.into(),
            state,
            order,
            turns,
            levels,
            peaks,
            metadata,
            buckets,
            oldest,
            hidden,
            breakers,
        }
    }

    pub fn all(&self) -> [&Bytes; 10] {
        let Self {
            state,
            order,
            turns,
            levels,
            peaks,
            metadata,
            buckets,
            oldest,
            hidden,
            breakers,
            ..
        } = self;
        [state, order, turns, levels, peaks, metadata, buckets, oldest, hidden, breakers]
    }
}

/// The additional keys with which a rolling window follows a clock that goes back.
#[derive(Clone)]
pub(super) struct WindowKeys {
    /// A string with the time that the window was last rolled to.
    pub clock: Bytes,
    /// A hash of chunks of the buckets that the window does not count now.
    pub parked: Bytes,
    /// A sorted set that lists the chunks with buckets before or after the window.
    pub outside: Bytes,
    /// A sorted set that lists the chunks with buckets of members who fell off a capped window.
    pub capped: Bytes,
}

impl WindowKeys {
    pub fn new(prefix: &[u8], label: &[u8]) -> Self {
        let [clock, parked, outside, capped] =
            WINDOW_PARTS.map(|part| ranking_key(prefix, label, part));
        Self { clock, parked, outside, capped }
    }

    pub fn all(&self) -> [&Bytes; 4] {
        [&self.clock, &self.parked, &self.outside, &self.capped]
    }
}

/// The keys of a board's history. Each is stored under `history:` and the name of its field.
pub(super) struct HistoryKeys {
    /// A hash of the chunks of the log, by number.
    pub log: Bytes,
    /// A sorted set with the position of the last record of each name and epoch.
    pub heads: Bytes,
    /// A hash from the key of an event to its position, or to what else is known of it.
    pub index: Bytes,
    /// A hash with the epochs of each name that has been given up.
    pub names: Bytes,
    /// A hash with how far the logs of other copies of the board have been merged.
    pub peers: Bytes,
}

impl HistoryKeys {
    pub fn new(prefix: &[u8]) -> Self {
        let [log, heads, index, names, peers] = ["log", "heads", "index", "names", "peers"]
            .map(|part| ranking_key(prefix, b"history", part));
        Self { log, heads, index, names, peers }
    }

    pub fn all(&self) -> [&Bytes; 5] {
        [&self.log, &self.heads, &self.index, &self.names, &self.peers]
    }
}
