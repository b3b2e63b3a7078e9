//! Options of the bitmap commands.

/// A part of a bitmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitRange {
    pub(crate) start: i64,
    pub(crate) end: Option<i64>,
    pub(crate) in_bits: bool,
}

impl BitRange {
    /// All of it, and for [`bitpos`](crate::Reader::bitpos) the zeros after its end too.
    pub const ALL: Self = Self::from_byte(0);

    /// Like [`ALL`](Self::ALL), from this byte on.
    pub const fn from_byte(start: i64) -> Self {
        Self { start, end: None, in_bits: false }
    }

    /// From byte `start` to `end` inclusive. Negative offsets count from the end.
    pub const fn bytes(start: i64, end: i64) -> Self {
        Self { start, end: Some(end), in_bits: false }
    }

    /// From bit `start` to `end` inclusive. Negative offsets count from the end.
    pub const fn bits(start: i64, end: i64) -> Self {
        Self { start, end: Some(end), in_bits: true }
    }
}

/// Which bits [`bitop`](crate::Writer::bitop) sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BitOp {
    /// Those set in all sources.
    And,
    /// Those set in any.
    Or,
    /// Those set in an odd number.
    Xor,
    /// Those not set in the one source.
    Not,
    /// Those set in the first and in no other.
    Diff,
    /// Those set in another and not in the first.
    Diff1,
    /// Those set in the first and in another.
    AndOr,
    /// Those set in exactly one.
    One,
}

/// An integer inside a bitmap, most significant bit first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    pub(crate) is_signed: bool,
    pub(crate) bits: u8,
    pub(crate) offset: u64,
}

impl BitField {
    /// One of 1 to 64 `bits` that starts at bit `offset`.
    pub const fn signed(bits: u8, offset: u64) -> Self {
        Self { is_signed: true, bits, offset }
    }

    /// One of 1 to 63 `bits` that starts at bit `offset`.
    pub const fn unsigned(bits: u8, offset: u64) -> Self {
        Self { is_signed: false, bits, offset }
    }
}

/// What becomes of a number that does not fit its [`BitField`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// Its low bits are kept.
    #[default]
    Wrap,
    /// The nearest that fits takes its place.
    Saturate,
    /// Nothing is written, and the result is `None`.
    Fail,
}

/// A step of [`bitfield`](crate::Writer::bitfield).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BitFieldOp {
    /// Gives the number.
    Get(BitField),
    /// Replaces the number, and gives the old one.
    Set(BitField, i64, Overflow),
    /// Adds to the number, and gives the sum.
    IncrBy(BitField, i64, Overflow),
}
