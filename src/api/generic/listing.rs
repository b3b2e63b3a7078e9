//! The commands that find keys without knowing their names: KEYS, SCAN and RANDOMKEY.

use std::ops::{Bound, Range};

use crate::algo::glob;
use crate::api::allowance::charged;
use crate::db::Reader;
use crate::error::{Error, Result};
use crate::format::row;
use crate::storage::View;
use crate::types::{Bytes, Page, Scan};

/// RANDOMKEY halves its range of keys at random until at most this many are left, and then chooses
/// uniformly among them.
const MAX_UNIFORM_KEYS: usize = 256;
/// One call of SCAN steps over at most this many expired keys for each key that it may examine.
const EXPIRED_PER_KEY: usize = 10;

/// # Finding keys
///
/// Keys that have expired are deleted a few at a time, by later writes. Until then these methods
/// step over them, and the handle remembers long runs of them so that later calls can skip those.
impl Reader<'_> {
    /// Returns the keys that match a [glob pattern](Scan::pattern), in byte order. If the pattern
    /// starts with literal bytes, only keys with that prefix are read.
    pub fn keys(&self, pattern: impl AsRef<[u8]>) -> Result<Vec<Bytes>> {
        let scan = Scan::new().pattern(pattern).count(u64::MAX);
        self.with_view(|view| Ok(scan_step(view, None, &scan)?.0))
    }

    /// Returns one page of keys, in byte order. Start with cursor 0, and pass each page's cursor to
    /// the next call until it is 0 again.
    ///
    /// A key that exists for the whole scan is returned exactly once, whatever is written
    /// meanwhile. The handle remembers its last 10,000 cursors, and any other cursor is an error.
    ///
    /// One call examines the scan's [count](Scan::count) of keys, and at most ten times as many
    /// expired ones. So a page can be empty although more follow.
    pub fn scan(&self, cursor: u64, scan: &Scan) -> Result<Page<Bytes>> {
        self.with_view(|view| {
            let from = match cursor {
                0 => None,
                _ => Some(view.recall(cursor).ok_or_else(|| Error::invalid("invalid cursor"))?),
            };
            let (items, next) = scan_step(view, from, scan)?;
            Ok(Page { items, cursor: next.map_or(0, |next_row| view.remember(next_row)) })
        })
    }

    /// Returns a random key, or `None` if the database is empty. With more than 256 keys, some are
    /// likelier than others.
    pub fn randomkey(&self) -> Result<Option<Bytes>> {
        self.with_view(|view| {
            let mut rows = row::starting_with(&[row::KEY]);
            loop {
                let names = view.entries(rows.clone(), false).map(|pair| Ok(pair?.0));
                let names = names.take(MAX_UNIFORM_KEYS + 1).collect::<Result<Vec<_>>>()?;
                if names.len() <= MAX_UNIFORM_KEYS {
                    return Ok(fastrand::choice(names));
                }
                let last = view.entries(rows.clone(), true).next().transpose()?;
                rows =
                    random_half(rows, &names[0], &last.map_or_else(Bytes::default, |last| last.0));
            }
        })
    }
}

/// Splits `rows` at a point between its `first` and `last` keys, and returns one of the two parts
/// at random.
fn random_half(rows: Range<Bytes>, first: &[u8], last: &[u8]) -> Range<Bytes> {
    let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
    let low = first.get(shared).map_or(0, |byte| byte + 1);
    let high = last[shared];
    let cut = row::key(&[&last[..shared], &[low.midpoint(high)]].concat());
    if fastrand::bool() { rows.start..cut } else { cut..rows.end }
}

/// The rows of the keys that are in the scan's range, and start with its pattern's literal prefix.
fn rows_to_scan(scan: &Scan) -> Range<Bytes> {
    let prefix = scan.pattern.as_deref().map(glob::literal_prefix).unwrap_or_default();
    let Range { start, end } = row::starting_with(&row::key(&prefix));
    let start = match &scan.range.0 {
        Bound::Included(key) => start.max(row::key(key)),
        Bound::Excluded(key) => start.max(row::after(&row::key(key))),
        Bound::Unbounded => start,
    };
    let end = match &scan.range.1 {
        Bound::Included(key) => end.min(row::after(&row::key(key))),
        Bound::Excluded(key) => end.min(row::key(key)),
        Bound::Unbounded => end,
    };
    start..end
}

/// Examines the next `scan.count` keys, or fewer if it meets many expired ones. Returns those that
/// match, and the next step's `from`: the start of the rows that are left or, in reverse, their end.
pub(in crate::api) fn scan_step(
    view: View,
    from: Option<Bytes>,
    scan: &Scan,
) -> Result<(Vec<Bytes>, Option<Bytes>)> {
    let mut rows = rows_to_scan(scan);
    match from {
        Some(from) if scan.reverse => rows.end = rows.end.min(from),
        Some(from) => rows.start = rows.start.max(from),
        None => {}
    }
    let resume_at = |key: &[u8], is_examined: bool| {
        Some(if is_examined == scan.reverse { row::key(key) } else { row::after(&row::key(key)) })
    };
    let mut keys = Vec::new();
    let mut seen = 0;
    let mut expired = 0;
    for pair in view.scan_keys(rows, scan.reverse) {
        let (key, entry) = pair?;
        let Some(entry) = entry else {
            expired += 1;
            if expired >= scan.count.saturating_mul(EXPIRED_PER_KEY) {
                return Ok((keys, resume_at(&key, true)));
            }
            continue;
        };
        if seen == scan.count {
            return Ok((keys, resume_at(&key, false)));
        }
        seen += 1;
        if scan.matches_name(&key)
            && scan.key_type.is_none_or(|only| only == entry.value.key_type())
        {
            keys.push(charged(Ok(key))?);
        }
    }
    Ok((keys, None))
}
