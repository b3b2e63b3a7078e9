//! HyperLogLog, in the bytes that Redis uses: a header, and 16,384 registers of 6 bits.
//!
//! ```text
//! header := "HYLL" encoding(1) unused(3) count(8)      the count is stale if its top bit is set
//! dense  := the registers, least significant bits first
//! sparse := runs: 00llllll of zeros | 01llllll llllllll of zeros | 1vvvvvll of a value, all less one
//! ```

use std::ops::Range;

pub(crate) const HEADER_LEN: usize = 16;
pub(crate) const DENSE_LEN: usize = HEADER_LEN + REGISTERS * 6 / 8;
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// A sparse value that would exceed this many bytes becomes dense, as with Redis's default
/// `hll-sparse-max-bytes`.
const MAX_SPARSE_LEN: usize = 3000;
/// The highest register value that the sparse encoding can hold.
const MAX_SPARSE_VALUE: u8 = 32;
/// The most registers that one sparse run of a value other than zero can cover.
const MAX_NONZERO_RUN: u16 = 4;

#[derive(Clone, Copy)]
pub(crate) struct HyperLogLogHeader(pub [u8; HEADER_LEN]);

impl HyperLogLogHeader {
    /// The header of an empty HyperLogLog: sparse, with a stale count.
    pub const NEW: Self = Self(*b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80");

    /// Parses the header at the `start` of a string of `len` bytes. Returns `None` if the string
    /// cannot be a HyperLogLog.
    pub fn read(start: &[u8], len: usize) -> Option<Self> {
        let header = Self(*start.first_chunk()?);
        let fits = if header.is_dense() { len == DENSE_LEN } else { header.0[4] == 1 };
        (start.starts_with(b"HYLL") && len >= HEADER_LEN && fits).then_some(header)
    }

    pub fn is_dense(self) -> bool {
        self.0[4] == 0
    }

    /// The cardinality that Redis cached in the header, unless it is marked as stale.
    pub fn count(self) -> Option<u64> {
        Some((u128::from_le_bytes(self.0) >> 64) as u64).filter(|count| count >> 63 == 0)
    }

    /// This header with its cached cardinality marked as stale.
    pub fn stale(mut self) -> Self {
        self.0[15] |= 0x80;
        self
    }
}

/// Hashes an element. Returns its register, and the value that the register must at least have.
pub(crate) fn locate(element: &[u8]) -> (usize, u8) {
    let hash = murmur64a(element, 0xadc8_3b19);
    let pattern = hash >> INDEX_BITS | 1 << (64 - INDEX_BITS);
    (hash as usize % REGISTERS, pattern.trailing_zeros() as u8 + 1)
}

/// Austin Appleby's MurmurHash64A.
fn murmur64a(bytes: &[u8], seed: u64) -> u64 {
    let times = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = seed ^ times(bytes.len() as u64);
    for &word in words {
        hash = times(hash ^ times(fold(times(u64::from_le_bytes(word)))));
    }
    if !tail.is_empty() {
        hash = times(hash ^ tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(times(fold(hash)))
}

/// The bytes of a dense value that hold a register.
pub(crate) fn dense_bytes(register: usize) -> Range<usize> {
    HEADER_LEN + register * 6 / 8..HEADER_LEN + (register * 6 + 6).div_ceil(8)
}

fn word_of(bytes: &[u8]) -> u16 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u16::from(byte))
}

fn dense_value(bytes: &[u8], register: usize) -> u8 {
    (word_of(bytes) >> (register * 6 % 8)) as u8 & 63
}

/// Raises a register to at least `value`, and returns whether it changed. `bytes` are the
/// register's [`dense_bytes`].
pub(crate) fn raise_dense(bytes: &mut [u8], register: usize, value: u8) -> bool {
    let rise = value.saturating_sub(dense_value(bytes, register));
    let word = word_of(bytes) + (u16::from(rise) << (register * 6 % 8));
    bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    rise > 0
}

/// Consecutive registers with the same value: one opcode of the sparse encoding.
#[derive(Clone, Copy)]
struct RegisterRun {
    value: u8,
    len: u16,
}

impl RegisterRun {
    fn encoded_len(&self) -> usize {
        if self.len > 64 { 2 } else { 1 }
    }
}

/// A decoded HyperLogLog.
pub(crate) struct Sketch {
    header: HyperLogLogHeader,
    registers: Registers,
}

enum Registers {
    Sparse(Vec<RegisterRun>),
    Dense(Vec<u8>),
}

impl Default for Sketch {
    fn default() -> Self {
        Self {
            header: HyperLogLogHeader::NEW,
            registers: Registers::Sparse(vec![RegisterRun { value: 0, len: REGISTERS as u16 }]),
        }
    }
}

impl Sketch {
    /// Decodes `bytes`, which start with `header`. Returns `None` if the runs of a sparse value do
    /// not cover the registers exactly.
    pub fn decode(header: HyperLogLogHeader, bytes: &[u8]) -> Option<Self> {
        if header.is_dense() {
            let value = |register| dense_value(&bytes[dense_bytes(register)], register);
            return Some(Self {
                header,
                registers: Registers::Dense((0..REGISTERS).map(value).collect()),
            });
        }
        let mut codes = bytes[HEADER_LEN..].iter().copied();
        let mut runs = Vec::new();
        let mut total = 0;
        while let Some(code) = codes.next().filter(|_| total <= REGISTERS) {
            let run = match code >> 6 {
                0 => RegisterRun { value: 0, len: u16::from(code) + 1 },
                1 => RegisterRun {
                    value: 0,
                    len: u16::from_be_bytes([code & 63, codes.next()?]) + 1,
                },
                _ => RegisterRun { value: (code >> 2 & 31) + 1, len: u16::from(code & 3) + 1 },
            };
            total += usize::from(run.len);
            runs.push(run);
        }
        (total == REGISTERS).then_some(Self { header, registers: Registers::Sparse(runs) })
    }

    /// Encodes the HyperLogLog, with its cached cardinality marked as stale.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.header.stale().0.to_vec();
        match &self.registers {
            Registers::Dense(values) => {
                bytes[4] = 0;
                bytes.resize(DENSE_LEN, 0);
                for (register, &value) in values.iter().enumerate() {
                    raise_dense(&mut bytes[dense_bytes(register)], register, value);
                }
            }
            Registers::Sparse(runs) => runs.iter().for_each(|run| match run.value {
                0 if run.encoded_len() == 2 => bytes.extend((0x4000 | (run.len - 1)).to_be_bytes()),
                0 => bytes.push(run.len as u8 - 1),
                value => bytes.push(0x80 | (value - 1) << 2 | (run.len as u8 - 1)),
            }),
        }
        bytes
    }

    fn values(&self) -> Vec<u8> {
        match &self.registers {
            Registers::Dense(values) => values.clone(),
            Registers::Sparse(runs) => {
                runs.iter().flat_map(|run| std::iter::repeat_n(run.value, run.len.into())).collect()
            }
        }
    }

    pub fn make_dense(&mut self) {
        self.registers = Registers::Dense(self.values());
    }

    /// Raises a register to at least `value`, and returns whether it changed.
    pub fn raise(&mut self, register: usize, value: u8) -> bool {
        let runs = match &mut self.registers {
            Registers::Sparse(runs) => runs,
            Registers::Dense(values) => {
                let old = values[register];
                values[register] = old.max(value);
                return old < value;
            }
        };
        let mut at = 0;
        let mut before = register as u16;
        while before >= runs[at].len {
            before -= runs[at].len;
            at += 1;
        }
        let old = runs[at];
        if old.value >= value {
            return false;
        }
        let parts = [
            RegisterRun { len: before, ..old },
            RegisterRun { value, len: 1 },
            RegisterRun { len: old.len - before - 1, ..old },
        ];
        let parts = parts.into_iter().filter(|part| part.len > 0);
        let growth = parts
            .clone()
            .map(|part| part.encoded_len())
            .sum::<usize>()
            .saturating_sub(old.encoded_len());
        let size = HEADER_LEN + runs.iter().map(RegisterRun::encoded_len).sum::<usize>();
        if value > MAX_SPARSE_VALUE || (growth > 0 && size + growth > MAX_SPARSE_LEN) {
            self.make_dense();
            return self.raise(register, value);
        }
        runs.splice(at..=at, parts);
        // Merge equal neighbouring runs near the change, so that the bytes are the same as Redis's.
        at = at.saturating_sub(1);
        for _ in 0..5 {
            match runs.get(at..at + 2) {
                Some(&[one, next])
                    if one.value > 0
                        && one.value == next.value
                        && one.len + next.len <= MAX_NONZERO_RUN =>
                {
                    runs[at].len += runs.remove(at + 1).len;
                }
                _ => at += 1,
            }
        }
        true
    }

    /// Makes this the union of itself and `others`, which are loaded one at a time. The result is
    /// dense if any of them is.
    pub fn merge<E>(&mut self, others: impl Iterator<Item = Result<Self, E>>) -> Result<(), E> {
        let mut highest = self.values();
        for other in others {
            let other = other?;
            for (high, value) in highest.iter_mut().zip(other.values()) {
                *high = value.max(*high);
            }
            if matches!(other.registers, Registers::Dense(_)) {
                self.make_dense();
            }
        }
        for (register, value) in highest.into_iter().enumerate().filter(|(_, value)| *value > 0) {
            self.raise(register, value);
        }
        Ok(())
    }

    /// Estimates the cardinality with Otmar Ertl's improved estimator ("New cardinality estimation
    /// algorithms for HyperLogLog sketches", 2017).
    pub fn count(&self) -> u64 {
        const TOP: usize = 64 - INDEX_BITS as usize;
        let mut histogram = [0.0; 64];
        let registers = REGISTERS as f64;
        for value in self.values() {
            histogram[usize::from(value)] += 1.0;
        }
        let top = registers * tau((registers - histogram[TOP + 1]) / registers);
        let sum = histogram[1..=TOP].iter().rev().fold(top, |sum, count| (sum + count) * 0.5);
        let alpha = 0.5 / std::f64::consts::LN_2;
        (alpha * registers * registers / (sum + registers * sigma(histogram[0] / registers)))
            .round() as u64
    }
}

/// Ertl's σ: the correction for registers that are still zero.
fn sigma(mut x: f64) -> f64 {
    let mut sum = x;
    let mut weight = 1.0;
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        sum = next;
        weight *= 2.0;
    }
}

/// Ertl's τ: the correction for registers that have reached their highest value.
fn tau(mut x: f64) -> f64 {
    let mut sum = 1.0 - x;
    let mut weight = 1.0;
    loop {
        x = x.sqrt();
        weight *= 0.5;
        let next = sum - (1.0 - x).powi(2) * weight;
        if next == sum {
            return sum / 3.0;
        }
        sum = next;
    }
}
