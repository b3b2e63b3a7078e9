//! Effects: the changes that a transaction made. A WAL record's payload is a sequence of them.
//!
//! An effect says what changed, not which command changed it, so replay needs no clock, no
//! randomness and no index. Only sorted sets have effects of their own. Every other type is logged
//! as changes to rows.

use serde::{Deserialize, Serialize};

use super::codec;
use super::record::RECORD_HEADER_LEN;
use super::row::{Counters, Id};
use crate::error::Result;

/// A value shorter than this is always logged whole, and never as an [`Effect::Patch`].
pub(crate) const MIN_PATCH_LEN: usize = 128;

/// One change in a WAL record. `Effect::take` relies on the variants' order, as the format does.
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub(crate) enum Effect<'a> {
    Put {
        #[serde(with = "serde_bytes")]
        row: &'a [u8],
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    Delete {
        #[serde(with = "serde_bytes")]
        row: &'a [u8],
    },
    /// Keeps `front` bytes from the start of the row's value and `back` from its end, and puts
    /// `middle` between them.
    Patch {
        #[serde(with = "serde_bytes")]
        row: &'a [u8],
        front: u32,
        back: u32,
        #[serde(with = "serde_bytes")]
        middle: &'a [u8],
    },
    /// Removes every row and every sorted set.
    Clear,
    Counters(Counters),
    CreateSet(Id),
    DropSet(Id),
    EditSet(Id, #[serde(borrow)] Edit<'a>),
    /// Changes nothing. The record is valid only where the [`LINEAGE`](super::row::LINEAGE) row has this value.
    Lineage(#[serde(with = "serde_bytes")] &'a [u8]),
}

/// A change to the columns of a sorted set.
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub(crate) enum Edit<'a> {
    /// A new member takes the next slot.
    Push {
        #[serde(with = "serde_bytes")]
        name: &'a [u8],
        score: f64,
    },
    Score {
        slot: u32,
        score: f64,
    },
    /// Removes the member in `slot`. The last member moves into that slot.
    Remove {
        slot: u32,
    },
}

impl<'a> Edit<'a> {
    /// Decodes an edit as [`codec::take`] does, with a fast path for score changes, which make up
    /// most of a leaderboard's WAL.
    #[inline]
    pub fn take(input: &mut &'a [u8]) -> Result<Self> {
        if let [1, rest @ ..] = *input
            && let Some((slot, rest)) = codec::short_number(rest)
            && let Some((score, rest)) = rest.split_first_chunk()
        {
            *input = rest;
            return Ok(Self::Score { slot, score: f64::from_le_bytes(*score) });
        }
        codec::take(input)
    }
}

impl<'a> Effect<'a> {
    /// Decodes an effect as [`codec::take`] does, with a fast path for edits of sorted sets.
    #[inline]
    pub fn take(input: &mut &'a [u8]) -> Result<Self> {
        if let [7, rest @ ..] = *input
            && let Some((id, rest)) = codec::short_number(rest)
        {
            *input = rest;
            return Ok(Self::EditSet(Id(id.into()), Edit::take(input)?));
        }
        codec::take(input)
    }

    /// Gives `emit` the effects that give `row` the new `value`. They are patches if the `old` value is
    /// known and at most half of the new one differs, and otherwise a put.
    #[inline]
    pub fn write(row: &'a [u8], old: Option<&[u8]>, value: &'a [u8], mut emit: impl FnMut(&Self)) {
        let Some(old) = old.filter(|_| value.len() >= MIN_PATCH_LEN) else {
            return emit(&Self::Put { row, value });
        };
        // A value that is encoded with its length first changes there too, so that gets its own patch.
        let head = if old.len() < MIN_PATCH_LEN || old[..HEAD_LEN] == value[..HEAD_LEN] {
            0
        } else {
            HEAD_LEN
        };
        let (front, back) = common_ends(&old[head..], &value[head..]);
        let has_head_patch = head > 0 && front > HEAD_LEN;
        let front = if has_head_patch || head == 0 { head + front } else { 0 };
        let middle = &value[front..value.len() - back];
        if middle.len() > value.len() / 2 {
            return emit(&Self::Put { row, value });
        }
        if has_head_patch {
            let (front, back) = common_ends(&old[..head], &value[..head]);
            let middle = &value[front..head - back];
            let back = (old.len() - head + back) as u32;
            emit(&Self::Patch { row, front: front as u32, back, middle });
        }
        emit(&Self::Patch { row, front: front as u32, back: back as u32, middle });
    }
}

/// The most bytes before the contents of a hash field, in its row.
const HEAD_LEN: usize = 24;

/// The effects in a whole WAL record. The caller must stop at the first error.
#[inline]
pub(crate) fn in_record(record: &[u8]) -> impl Iterator<Item = Result<Effect<'_>>> {
    let mut payload = &record[RECORD_HEADER_LEN..];
    std::iter::from_fn(move || (!payload.is_empty()).then(|| Effect::take(&mut payload)))
}

/// Returns the lengths of the common prefix of `a` and `b`, and of the common suffix of what
/// remains. It compares whole blocks first, which is many times faster than comparing bytes.
fn common_ends(a: &[u8], b: &[u8]) -> (usize, usize) {
    const BLOCK: usize = 32;
    fn equal<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).count()
    }
    let front = BLOCK * equal(a.as_chunks::<BLOCK>().0.iter(), b.as_chunks().0.iter());
    let front = front + equal(a[front..].iter(), b[front..].iter());
    let a = &a[front..];
    let b = &b[front..];
    let back = BLOCK * equal(a.as_rchunks::<BLOCK>().1.iter().rev(), b.as_rchunks().1.iter().rev());
    (front, back + equal(a[..a.len() - back].iter().rev(), b[..b.len() - back].iter().rev()))
}

/// Applies an [`Effect::Patch`]. `None` if `old` is too short for it.
pub(crate) fn patch(old: &[u8], front: u32, back: u32, middle: &[u8]) -> Option<Vec<u8>> {
    let (front, rest) = old.split_at_checked(front as usize)?;
    Some([front, middle, &rest[rest.len().checked_sub(back as usize)?..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patches_give_the_new_value_and_hold_only_the_bytes_that_differ() {
        let mut random = crate::testing::seeded();
        for _ in 0..1000 {
            let old = Vec::from_iter((0..random.usize(200..400)).map(|_| random.u8(..)));
            let mut new = old.clone();
            new[random.usize(..HEAD_LEN)] ^= 1;
            let added = random.usize(..50);
            new.extend((0..added).map(|_| random.u8(..)));
            let mut value = old.clone();
            let mut logged = 0;
            Effect::write(b"row", Some(&old), &new, |effect| {
                let &Effect::Patch { front, back, middle, .. } = effect else {
                    panic!("{effect:?}")
                };
                value = patch(&value, front, back, middle).unwrap();
                logged += middle.len();
            });
            assert_eq!((value, logged), (new, 1 + added));
        }
    }

    #[test]
    fn edits_come_back_whatever_the_width_of_their_numbers() {
        let slots = [0, 250, 251, 65_535, 65_536, u32::MAX];
        for id in slots.map(u64::from).into_iter().chain([1 << 32]) {
            let scores = slots.map(|slot| Edit::Score { slot, score: -1.5 });
            for edit in scores.into_iter().chain([Edit::Remove { slot: 1 }]) {
                let effect = Effect::EditSet(Id(id), edit);
                let bytes = codec::encode(&effect);
                let mut input = &bytes[..];
                assert_eq!((Effect::take(&mut input).unwrap(), input.len()), (effect, 0));
                assert!(Effect::take(&mut &bytes[..bytes.len() - 1]).is_err());
            }
        }
    }
}
