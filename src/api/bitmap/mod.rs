//! The bitmap commands, which treat a string as a sequence of bits. Bit 0 is the most significant
//! bit of the first byte.

mod fields;

use std::ops::Range;

use super::string::StringValue;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::format::row::STRING_SEGMENT_LEN;
use crate::storage::View;
use crate::types::{BitField, BitFieldOp, BitOp, BitRange, Overflow};

impl BitRange {
    /// The bit offsets that the range covers in a string of `len` bytes.
    fn resolve(self, len: usize) -> Range<u64> {
        let unit = if self.in_bits { 1 } else { 8 };
        let total = (len * 8 / unit) as i64;
        let from_start = |at: i64| if at < 0 { at.saturating_add(total).max(0) } else { at };
        let start = from_start(self.start);
        let end = from_start(self.end.unwrap_or(-1)).min(total - 1);
        if start > end { 0..0 } else { start as u64 * unit as u64..(end + 1) as u64 * unit as u64 }
    }
}

/// The range of bytes that contains `bits`.
fn byte_range(bits: &Range<u64>) -> Range<usize> {
    (bits.start / 8) as usize..bits.end.div_ceil(8) as usize
}

/// A mask of the bits of the byte at offset `at` that are inside `bits`.
fn mask(at: usize, bits: &Range<u64>) -> u8 {
    let below = |bit: u64| (0xff00u16 >> bit.saturating_sub(at as u64 * 8).min(8)) as u8;
    below(bits.end) & !below(bits.start)
}

/// The offset of the first bit in `bits` that equals `wanted`.
fn find_bit(
    string: &StringValue,
    view: View,
    wanted: bool,
    bits: &Range<u64>,
) -> Result<Option<u64>> {
    // Bytes that are not stored are zeros, so a search for a zero ends at the first gap at the
    // latest.
    let mut next = byte_range(bits).start;
    let mut found = None;
    string.visit(view, byte_range(bits), |start, bytes| {
        if !wanted && start > next {
            return false;
        }
        let hits = (start..).zip(bytes).map(|(at, &byte)| (at, if wanted { byte } else { !byte }));
        found = hits.filter(|hit| hit.1 != 0).find_map(|(at, hits)| {
            Some(hits & mask(at, bits))
                .filter(|&hits| hits != 0)
                .map(|hits| at as u64 * 8 + u64::from(hits.leading_zeros()))
        });
        next = start + bytes.len();
        found.is_none()
    })?;
    if found.is_some() || wanted {
        return Ok(found);
    }
    let first_unstored = bits.start.max(next as u64 * 8);
    Ok((first_unstored < bits.end).then_some(first_unstored))
}

impl BitOp {
    /// Fails if the operation is not defined for this number of sources.
    fn check(self, sources: usize) -> Result<()> {
        let name = format!("{self:?}").to_uppercase();
        let needed = match self {
            Self::Not if sources != 1 => "a single source key",
            Self::Diff | Self::Diff1 | Self::AndOr if sources < 2 => "at least two source keys",
            _ if sources == 0 => "a source key",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("BITOP {name} must be called with {needed}.")))
    }

    /// Computes a part of the result from the same part of each source.
    fn apply(self, mut sources: impl Iterator<Item = Result<Vec<u8>>>) -> Result<Vec<u8>> {
        let mut result = sources.next().transpose()?.unwrap_or_default();
        // `others` collects the bits that are set in any source after the first. For `One`, it
        // collects the bits that are set in at least two sources.
        let mut others = vec![0; result.len()];
        for bytes in sources {
            let bytes = bytes?;
            let triples = result.iter_mut().zip(&mut others).zip(bytes);
            match self {
                Self::And => triples.for_each(|((bits, _), byte)| *bits &= byte),
                Self::Or => triples.for_each(|((bits, _), byte)| *bits |= byte),
                Self::Xor => triples.for_each(|((bits, _), byte)| *bits ^= byte),
                Self::One => triples.for_each(|((bits, twice), byte)| {
                    *twice |= *bits & byte;
                    *bits |= byte;
                }),
                _ => triples.for_each(|((_, any), byte)| *any |= byte),
            }
        }
        let pairs = result.iter_mut().zip(others);
        match self {
            Self::Not => pairs.for_each(|(bits, _)| *bits = !*bits),
            Self::Diff | Self::One => pairs.for_each(|(bits, others)| *bits &= !others),
            Self::Diff1 => pairs.for_each(|(bits, others)| *bits = others & !*bits),
            Self::AndOr => pairs.for_each(|(bits, others)| *bits &= others),
            Self::And | Self::Or | Self::Xor => {}
        }
        Ok(result)
    }
}

/// # Bitmaps
///
/// A bitmap is a string, and bit 0 is the most significant bit of its first byte. Bits past its end
/// read as zero, and so do all bits of a missing key. A key of another type is an error.
impl Reader<'_> {
    /// Returns the bit at `offset`, which must be below 2³².
    pub fn getbit(&self, key: impl AsRef<[u8]>, offset: u64) -> Result<bool> {
        Ok(self.bitfield_ro(key, [BitField::unsigned(1, offset)])? == [1])
    }

    /// Returns the number of bits in `range` that are set.
    pub fn bitcount(&self, key: impl AsRef<[u8]>, range: BitRange) -> Result<u64> {
        let key = key.as_ref();
        self.with_view(|view| {
            let string = StringValue::find(view, key)?.unwrap_or_default();
            let mut count = 0;
            let is_reversed = range.start < 0 && range.end.is_some_and(|end| end < range.start);
            let bits = if is_reversed { 0..0 } else { range.resolve(string.len()) };
            string.visit(view, byte_range(&bits), |start, bytes| {
                count += bytes.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
                // The first and the last byte may have bits outside the range.
                for edge in (0..bytes.len()).step_by(bytes.len().max(2) - 1) {
                    count -= u64::from((bytes[edge] & !mask(start + edge, &bits)).count_ones());
                }
                true
            })?;
            Ok(count)
        })
    }

    /// Returns the offset of the first bit in `range` that equals `bit`, or `None` if there is
    /// none.
    pub fn bitpos(&self, key: impl AsRef<[u8]>, bit: bool, range: BitRange) -> Result<Option<u64>> {
        let key = key.as_ref();
        self.with_view(|view| {
            let Some(string) = StringValue::find(view, key)? else {
                return Ok((!bit).then_some(0));
            };
            let bits = range.resolve(string.len());
            let beyond = (!bit && range.end.is_none() && !bits.is_empty()).then_some(bits.end);
            Ok(find_bit(&string, view, bit, &bits)?.or(beyond))
        })
    }
}

/// # Bitmaps
///
/// A string grows to include any bit that is written, and runs of zeros take no space. A missing
/// key counts as all zeros. A key of another type is an error, unless it is replaced whole.
impl Writer<'_> {
    /// Sets the bit at `offset`, which must be below 2³², and returns its old value.
    ///
    /// ```
    /// use rungdb::BitRange;
    /// # let db = rungdb::Db::in_memory()?;
    /// db.setbit("active:monday", 4_000_000_000, true)?;
    /// assert_eq!(db.bitcount("active:monday", BitRange::ALL)?, 1);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn setbit(&self, key: impl AsRef<[u8]>, offset: u64, bit: bool) -> Result<bool> {
        let set = BitFieldOp::Set(BitField::unsigned(1, offset), bit.into(), Overflow::Wrap);
        Ok(self.bitfield(key, [set])? == [Some(1)])
    }

    /// Replaces `destination` with a bitwise combination of `sources`. Returns its length in bytes,
    /// which is that of the longest source.
    pub fn bitop(
        &self,
        operation: BitOp,
        destination: impl AsRef<[u8]>,
        sources: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        const WINDOW: usize = 16 * STRING_SEGMENT_LEN;
        let key = destination.as_ref();
        let sources = Vec::from_iter(sources);
        operation.check(sources.len())?;
        self.with_txn(|txn| {
            // Sources are found anew for each window, as millions of short ones would fill the memory.
            let find = |view: View, key: &[u8]| -> Result<StringValue> {
                Ok(StringValue::find(view, key)?.unwrap_or_default())
            };
            let names = sources.iter().map(AsRef::<[u8]>::as_ref);
            let mut len = 0;
            let mut replaced = StringValue::default();
            for name in names.clone() {
                let source = find(txn.view(), name)?;
                len = len.max(source.len());
                if name == key {
                    replaced = source;
                }
            }
            if len == 0 {
                txn.remove_entry(key)?;
                return Ok(0);
            }
            // A source's segments stay readable until the commit, even if it is also the
            // destination.
            let mut result = StringValue::default();
            result.splice(txn, key, len as u64, &[])?;
            for start in (0..len).step_by(WINDOW) {
                let view = txn.view();
                let window = start..len.min(start + WINDOW);
                let bytes = operation.apply(names.clone().map(|name| match name == key {
                    true => replaced.read(view, window.clone()),
                    false => find(view, name)?.read(view, window.clone()),
                }))?;
                for (at, segment) in
                    (start..).step_by(STRING_SEGMENT_LEN).zip(bytes.chunks(STRING_SEGMENT_LEN))
                {
                    if segment.iter().fold(0, |any, byte| any | byte) != 0 {
                        result.splice(txn, key, at as u64, segment)?;
                    }
                }
            }
            Ok(len as u64)
        })
    }
}
