//! A checksum of answers, cheap enough to keep while they are timed.

/// A checksum that depends on the answers and their order, but not on how they were split into
/// batches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest(pub u64);

impl Digest {
    pub fn number(&mut self, number: u64) {
        // Adding, unlike exclusive or, does not let an answer that is repeated cancel itself.
        self.0 = self.0.rotate_left(7).wrapping_add(number).wrapping_add(1);
    }

    pub fn score(&mut self, score: f64) {
        self.number(score.to_bits());
    }

    /// Adds the length and the last eight bytes, which tell our names and values apart.
    pub fn bytes(&mut self, bytes: &[u8]) {
        let tail = bytes.last_chunk().map_or(0, |tail| u64::from_le_bytes(*tail));
        self.number(tail ^ bytes.len() as u64);
    }
}
