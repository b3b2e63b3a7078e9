//! The little that the storage engine knows about leaderboard keys: which keys make up one ranking,
//! so that it can expire them together and keep them in memory together, and which of its sorted sets
//! need no rank tree.

/// The prefix of every key of every leaderboard. A program can use it to tell those keys from its
/// own.
pub const KEY_PREFIX: &str = "{lb:";

/// The suffixes of a ranking's keys. These keys share a deadline.
pub(crate) const RANKING_PARTS: [&str; 10] = [
    "state", "order", "turns", "levels", "peaks", "metadata", "buckets", "oldest", "hidden",
    "breakers",
];

/// If `key` belongs to a ranking, returns the prefix that all of that ranking's keys share.
pub(crate) fn ranking_prefix(key: &[u8]) -> Option<&[u8]> {
    if !key.starts_with(KEY_PREFIX.as_bytes()) {
        return None;
    }
    let (prefix, part) = key.split_at(key.iter().rposition(|&byte| byte == b':')? + 1);
    RANKING_PARTS.iter().any(|known| known.as_bytes() == part).then_some(prefix)
}

/// Whether `key` is a sorted set in which its board only looks up members by name.
pub(crate) fn is_looked_up_by_name(key: &[u8]) -> bool {
    let ends = [&b":turns"[..], b":peaks", b"}:history:heads"];
    key.starts_with(KEY_PREFIX.as_bytes()) && ends.iter().any(|end| key.ends_with(end))
}

/// The parts of the key `{lb:BOARD}:LABEL:PART` of a ranking.
pub(crate) struct RankingKey<'a> {
    pub board: &'a [u8],
    /// The label without its date, which all rankings of one period share.
    pub period: &'a [u8],
    pub label: &'a [u8],
}

impl<'a> RankingKey<'a> {
    pub fn parse(key: &'a [u8]) -> Option<Self> {
        let mut halves = ranking_prefix(key)?.splitn(2, |&byte| byte == b'}');
        let board = halves.next()?;
        let label = halves.next()?.strip_prefix(b":")?.strip_suffix(b":")?;
        Some(Self { board, period: label.split(|&byte| byte == b':').next()?, label })
    }
}
