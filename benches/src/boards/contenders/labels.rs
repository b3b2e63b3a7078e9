//! The keys of a board on Redis and on kevy.
//!
//! A sorted set orders ties by name, so it holds *labels*: the sequence number of the member's last
//! submission, and then their name. Its scores are *sort keys*, that is, negated scores. A hash
//! leads from each name to a *record* of the sort key and the sequence number.

use anyhow::{Context, Result};

use crate::boards::interface::Shape;
use crate::workload::Pick;

/// The key of the board's last sequence number.
pub const SEQUENCE: &[u8] = b"sequence";

/// A sequence number is big-endian, so that labels sort by it.
const SEQUENCE_BYTES: usize = 6;

/// The keys of one ranking.
pub struct Keys {
    pub order: Vec<u8>,
    pub records: Vec<u8>,
}

impl Keys {
    /// The keys of a day's rankings, one for each period.
    pub fn of_day(shape: Shape, days_ago: u32) -> Vec<Self> {
        let keys = |id| Self {
            order: format!("order:{id}").into(),
            records: format!("records:{id}").into(),
        };
        shape.ranking_ids(days_ago).into_iter().map(keys).collect()
    }
}

/// A member's position in a ranking.
#[derive(Clone, Copy)]
pub struct Record {
    pub sort_key: f64,
    sequence: [u8; SEQUENCE_BYTES],
}

impl Record {
    pub fn new(sort_key: f64, sequence: u64) -> Self {
        let [_, _, sequence @ ..] = sequence.to_be_bytes();
        Self { sort_key, sequence }
    }

    /// The records with which `picks` are loaded, given the last of their sequence numbers.
    pub fn initial(picks: &[Pick], last_sequence: u64) -> Vec<Self> {
        let sequences = last_sequence + 1 - picks.len() as u64..;
        let record =
            |(pick, sequence): (&Pick, u64)| Self::new(-f64::from(pick.initial_points()), sequence);
        picks.iter().zip(sequences).map(record).collect()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (sort_key, sequence) = bytes.split_first_chunk().context("a record is too short")?;
        Ok(Self { sort_key: f64::from_be_bytes(*sort_key), sequence: sequence.try_into()? })
    }

    pub fn encode(self) -> [u8; 8 + SEQUENCE_BYTES] {
        joined(&self.sort_key.to_be_bytes(), &self.sequence)
    }

    pub fn label(self, pick: &Pick) -> [u8; SEQUENCE_BYTES + 14] {
        joined(&self.sequence, &pick.name)
    }
}

/// The member's name in a label.
pub fn member(label: &[u8]) -> Result<&[u8]> {
    label.get(SEQUENCE_BYTES..).context("a label is too short")
}

fn joined<const N: usize>(head: &[u8], tail: &[u8]) -> [u8; N] {
    let mut bytes = [0; N];
    bytes[..head.len()].copy_from_slice(head);
    bytes[head.len()..].copy_from_slice(tail);
    bytes
}
