//! The SORT command.

use crate::algo::number::parse_float;
use crate::api::allowance::charged;
use crate::db::{Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Bytes, KeyType, SortOptions};

/// The value that a BY or GET `pattern` refers to for `element`, or `None` if that key is missing
/// or of another type.
fn look_up(db: &Reader, pattern: &[u8], element: &Bytes) -> Result<Option<Bytes>> {
    if pattern == b"#" {
        return Ok(Some(element.clone()));
    }
    let Some(star) = pattern.iter().position(|&byte| byte == b'*') else { return Ok(None) };
    let prefix = &pattern[..star];
    let rest = &pattern[star + 1..];
    let arrow = rest.windows(2).position(|pair| pair == b"->");
    let found = match arrow.filter(|arrow| arrow + 2 < rest.len()) {
        Some(arrow) => db.hget([prefix, element, &rest[..arrow]].concat(), &rest[arrow + 2..]),
        None => db.get([prefix, element, rest].concat()),
    };
    found.or_else(|error| if error.kind() == ErrorKind::WrongType { Ok(None) } else { Err(error) })
}

/// The elements of `key` in the requested order. With `for_store`, a set's members are first put in
/// byte order, so that the stored result is deterministic even if nothing sorts them.
fn ordered(db: &Reader, key: &[u8], options: &SortOptions, for_store: bool) -> Result<Vec<Bytes>> {
    let is_sorted = options.by.as_ref().is_none_or(|pattern| pattern.contains(&b'*'));
    let mut elements = match db.key_type(key)? {
        Some(KeyType::Set) => {
            let mut members = db.smembers(key)?;
            if for_store {
                members.sort_unstable();
            }
            members
        }
        Some(KeyType::SortedSet) => {
            db.zrange(key, 0, -1)?.into_iter().map(|member| member.0).collect()
        }
        _ => db.lrange(key, 0, -1)?,
    };
    if is_sorted {
        // Elements sort by number, then by text, and then by their own bytes.
        let weigh = |element: Bytes| {
            let text = look_up(db, options.by.as_deref().unwrap_or(b"#"), &element)?;
            if options.alpha {
                return Ok((0.0, charged(Ok(text))?, element));
            }
            let error =
                || Error::invalid("One or more scores can't be converted into double").at_key(key);
            let weight = text.as_deref().map_or(Some(0.0), parse_float).ok_or_else(error)?;
            // Adding zero turns -0 into 0.
            Ok((weight + 0.0, None, element))
        };
        let mut weighed = elements.into_iter().map(weigh).collect::<Result<Vec<_>>>()?;
        weighed.sort_unstable_by(|a, b| {
            a.0.total_cmp(&b.0).then_with(|| (&a.1, &a.2).cmp(&(&b.1, &b.2)))
        });
        elements = weighed.into_iter().map(|(.., element)| element).collect();
    }
    if options.reverse {
        elements.reverse();
    }
    Ok(elements)
}

/// Implements SORT, with or without STORE.
fn sort(
    db: &Reader,
    key: &[u8],
    options: &SortOptions,
    for_store: bool,
) -> Result<Vec<Option<Bytes>>> {
    let size = |number: u64| number.try_into().unwrap_or(usize::MAX);
    let elements = ordered(db, key, options, for_store)?;
    let page =
        elements.iter().skip(size(options.offset)).take(options.count.map_or(usize::MAX, size));
    let itself = [Bytes::from("#")];
    let gets = if options.gets.is_empty() { &itself[..] } else { &options.gets };
    page.flat_map(|element| gets.iter().map(move |pattern| look_up(db, pattern, element)))
        .map(charged)
        .collect()
}

/// # Sorting
impl Reader<'_> {
    /// Sorts the elements of a list, set or sorted set. Returns the elements, or the values that
    /// [`SortOptions::get`] looks up for each. A missing key has no elements. A key of another type
    /// is an error, and so is a value that is sorted as a number but is not one.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.sadd_many("cart", ["tea", "jam"])?;
    /// db.mset([("price:tea", "3"), ("price:jam", "12")])?;
    /// let dearest = rungdb::SortOptions::new().by("price:*").rev().limit(0, 1);
    /// assert_eq!(db.sort("cart", &dearest)?, [Some("jam".into())]);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn sort(&self, key: impl AsRef<[u8]>, options: &SortOptions) -> Result<Vec<Option<Bytes>>> {
        let key = key.as_ref();
        self.with_reader(|db| sort(db, key, options, false))
    }
}

/// # Sorting
impl Writer<'_> {
    /// Replaces `destination` with a list of the results of [`sort`](Reader::sort), and returns its
    /// length: `SORT ... STORE`. A missing value is stored as an empty string.
    pub fn sortstore(
        &self,
        destination: impl AsRef<[u8]>,
        source: impl AsRef<[u8]>,
        options: &SortOptions,
    ) -> Result<u64> {
        let destination = destination.as_ref();
        let source = source.as_ref();
        self.atomically(|db| {
            let items = sort(db, source, options, true)?;
            db.del(destination)?;
            db.rpush_many(destination, items.into_iter().map(Option::unwrap_or_default))
        })
    }
}
