//! The type of every returned key, member and value.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result};

/// The longest value that is held without a heap allocation.
const MAX_INLINE_LEN: usize = 22;

/// An immutable byte string that is cheap to clone. Commands return keys, members and values as
/// `Bytes`. Short values need no allocation.
///
/// It dereferences to `[u8]`, compares with strings, and can be [parsed](Self::parse). It displays
/// as UTF-8, with U+FFFD in place of invalid bytes.
///
/// ```
/// let visits = rungdb::Bytes::from("42");
/// assert_eq!(visits, "42");
/// assert_eq!(visits.parse::<u32>()?, 42);
/// assert_eq!(format!("{visits:>4}"), "  42");
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone)]
pub struct Bytes(Repr);

#[derive(Clone)]
enum Repr {
    /// The bytes past `len` are zero.
    Inline {
        len: u8,
        data: [u8; MAX_INLINE_LEN],
    },
    Shared(Arc<[u8]>),
}

impl Bytes {
    /// Returns the bytes as text, or an error if they are not UTF-8.
    pub fn to_str(&self) -> Result<&str> {
        str::from_utf8(self).map_err(|why| Error::invalid(format!("value is not text: {why}")))
    }

    /// Parses the bytes as text, as [`str::parse`] does.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self) -> Result<T> {
        self.to_str()?.parse().map_err(|why| {
            Error::invalid(format!("value is not a valid {}: {why}", std::any::type_name::<T>()))
        })
    }

    /// Joins `parts`, without allocating if the result is short.
    #[inline]
    pub(crate) fn concat(parts: &[&[u8]]) -> Self {
        let fill = |buffer: &mut [u8]| {
            let mut start = 0;
            for part in parts {
                buffer[start..start + part.len()].copy_from_slice(part);
                start += part.len();
            }
        };
        let len = parts.iter().map(|part| part.len()).sum();
        if len > MAX_INLINE_LEN {
            let mut joined = Arc::from_iter(std::iter::repeat_n(0, len));
            fill(Arc::get_mut(&mut joined).expect("it is new"));
            return Self(Repr::Shared(joined));
        }
        let mut data = [0; MAX_INLINE_LEN];
        fill(&mut data);
        Self(Repr::Inline { len: len as u8, data })
    }

    /// For an inline value, a pair of integers that sorts as its bytes do. Comparing them avoids a
    /// call to `memcmp`.
    #[inline]
    fn inline_sort_key(&self) -> Option<(u128, u64)> {
        let Repr::Inline { len, data } = &self.0 else { return None };
        let front = *data.first_chunk()?;
        let back = *data.last_chunk()?;
        Some((u128::from_be_bytes(front), u64::from_be_bytes(back) << 8 | u64::from(*len)))
    }

    /// Roughly how many bytes of heap memory the value uses.
    pub(crate) fn heap_size(&self) -> usize {
        match &self.0 {
            Repr::Inline { .. } => 0,
            Repr::Shared(bytes) => bytes.len() + 32,
        }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::concat(&[])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline { len, data } => &data[..usize::from(*len)],
            Repr::Shared(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Bytes {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Bytes {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Bytes {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        if bytes.len() > MAX_INLINE_LEN {
            Self(Repr::Shared(bytes.into()))
        } else {
            Self::concat(&[bytes])
        }
    }
}

impl From<&str> for Bytes {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        bytes.as_slice().into()
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        text.as_bytes().into()
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Self {
        bytes.to_vec()
    }
}

macro_rules! compares_with {
    ($($other:ty),*) => {$(
        impl PartialEq<$other> for Bytes {
            #[inline]
            fn eq(&self, other: &$other) -> bool {
                let other: &[u8] = other.as_ref();
                // glibc's memcmp is very slow on the dangling pointer of an empty slice.
                if other.is_empty() { self.is_empty() } else { **self == *other }
            }
        }
    )*};
}
compares_with!(str, &str, String, [u8], &[u8], Vec<u8>);

impl<const N: usize> PartialEq<&[u8; N]> for Bytes {
    fn eq(&self, other: &&[u8; N]) -> bool {
        **self == **other
    }
}

impl PartialEq for Bytes {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self.inline_sort_key(), other.inline_sort_key()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => **self == **other,
        }
    }
}

impl Eq for Bytes {}

impl PartialOrd for Bytes {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Bytes {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.inline_sort_key(), other.inline_sort_key()) {
            (Some(ours), Some(theirs)) => ours.cmp(&theirs),
            _ => (**self).cmp(other),
        }
    }
}

impl Hash for Bytes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self))
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match str::from_utf8(self) {
            Ok(text) => text.fmt(f),
            Err(_) => write!(f, "b\"{}\"", self.escape_ascii()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_compare_as_their_bytes_do() {
        let ending = |len, last| [vec![0; len], vec![last]].concat();
        let all = Vec::from_iter(
            (0..25).flat_map(|len| [vec![0; len], ending(len, 1), ending(len, 255)]),
        );
        for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            let x = Bytes::from(&a[..]);
            let y = Bytes::from(&b[..]);
            assert_eq!((x.cmp(&y), x == y), (a.cmp(b), a == b), "{a:?} {b:?}");
        }
    }
}
