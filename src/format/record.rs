//! WAL records, one for each transaction, and how to find the valid ones in the WAL's ring buffer.
//!
//! ```text
//! record := checksum tag epoch length unsynced payload padding     (five u32s, little-endian)
//! ```
//!
//! A record's sequence number is its *position*: the number of bytes logged before it since the
//! file was created. The tag and checksum depend on the position, so a record that is left over
//! from an earlier lap of the ring is invalid.
//!
//! In an encrypted file the payload is ciphertext and its seal. The checksum covers those, so it
//! tells a torn record, which ends the WAL, from a forged one, which is an error.

use std::borrow::Cow;

use crate::encryption::{Cipher, Place, SEAL_LEN};
use crate::error::{Error, Result};

pub(crate) const RECORD_HEADER_LEN: usize = 20;
pub(crate) const END_MARKER_LEN: usize = 16;
const ALIGN: usize = 4;
/// Set in the length field of a record that has been decrypted in memory, where its seal still
/// takes space. No record is long enough to have it otherwise.
const DECRYPTED: u32 = 1 << 31;

/// The fields of a WAL record besides its payload.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub position: u64,
    pub epoch: u32,
    /// The position up to which the WAL was known to be fsynced when the record was written.
    pub synced: u64,
}

/// The space that a record takes in the WAL, given its length including its header.
pub(crate) fn padded(len: usize) -> u64 {
    len.next_multiple_of(ALIGN) as u64
}

/// Fills in the header of `record` and pads it. `record` must hold [`RECORD_HEADER_LEN`] spare
/// bytes followed by the payload. The record must fit in the ring, and so must the part of the WAL
/// that is not yet fsynced.
#[inline]
pub(crate) fn seal(record: &mut Vec<u8>, salt: u32, stamp: Stamp) {
    let length = (record.len() - RECORD_HEADER_LEN) as u32;
    let unsynced = (stamp.position - stamp.synced) as u32;
    let fields = [tag(salt, stamp.position), stamp.epoch, length, unsynced];
    record[4..RECORD_HEADER_LEN].copy_from_slice(fields.map(u32::to_le_bytes).as_flattened());
    let checksum = checksum(salt, stamp.position, &record[4..]);
    record[..4].copy_from_slice(&checksum.to_le_bytes());
    record.resize(padded(record.len()) as usize, 0);
}

/// Like [`seal`], for an encrypted file. It leaves `record` as it is, and returns the new one, which
/// is longer by [`SEAL_LEN`].
pub(crate) fn seal_encrypted(
    record: &[u8],
    salt: u32,
    stamp: Stamp,
    cipher: &Cipher,
) -> Result<Vec<u8>> {
    let mut sealed = Vec::with_capacity(record.len() + SEAL_LEN + ALIGN + END_MARKER_LEN);
    sealed.extend_from_slice(record);
    sealed.extend_from_slice(&[0; SEAL_LEN]);
    let Stamp { position, epoch, synced } = stamp;
    let place = Place::Record { position, epoch, unsynced: (position - synced) as u32 };
    cipher.encrypt(place, &mut sealed[RECORD_HEADER_LEN..])?;
    seal(&mut sealed, salt, stamp);
    Ok(sealed)
}

/// Decrypts in place the valid record that `bytes` start with, and returns its length without its
/// seal. `None` if it is forged.
fn decrypt(bytes: &mut [u8], position: u64, cipher: &Cipher) -> Option<usize> {
    let [_, _, epoch, length, unsynced] = header_fields(bytes);
    let sealed = &mut bytes[RECORD_HEADER_LEN..][..length as usize];
    let length = cipher.decrypt(Place::Record { position, epoch, unsynced }, sealed)?.len();
    bytes[12..16].copy_from_slice(&(length as u32 | DECRYPTED).to_le_bytes());
    Some(RECORD_HEADER_LEN + length)
}

/// Decrypts in place a run of valid records that starts at `position`, for [`take`] to split. Each
/// keeps the space that it has in the WAL. Returns whether all are authentic.
#[must_use]
pub(crate) fn decrypt_all(records: &mut [u8], position: u64, cipher: &Cipher) -> bool {
    let mut done = 0;
    while done < records.len() {
        let Some(len) = decrypt(&mut records[done..], position + done as u64, cipher) else {
            return false;
        };
        done += padded(len + SEAL_LEN) as usize;
    }
    true
}

/// Splits the first record off `records`, which must be a run of valid records with their padding.
/// Those of an encrypted file must have been [decrypted](decrypt_all).
#[inline]
pub(crate) fn take<'a>(records: &mut &'a [u8]) -> Option<&'a [u8]> {
    let [.., length, _] = header_fields(records.get(..RECORD_HEADER_LEN)?);
    let len = RECORD_HEADER_LEN + (length & !DECRYPTED) as usize;
    let seal_len = if length & DECRYPTED == 0 { 0 } else { SEAL_LEN };
    Some(&records.split_off(..padded(len + seal_len) as usize)?[..len])
}

/// The space that a record at `position` claims to take, if `bytes` start with the tag of one. The
/// record may not be valid.
pub(crate) fn claimed_space(bytes: &[u8], salt: u32, position: u64) -> Option<u64> {
    let [_, tagged, _, length, _] = header_fields(bytes.get(..RECORD_HEADER_LEN)?);
    let len = RECORD_HEADER_LEN as u64 + u64::from(length);
    (tagged == tag(salt, position)).then(|| len.next_multiple_of(ALIGN as u64))
}

/// What follows the last record of a shared file, at `position`, while its header has `generation`.
/// Where a record has its tag, this has the tag inverted, so that it is never taken for one.
#[inline]
pub(crate) fn end_marker(salt: u32, position: u64, generation: u64) -> [u8; END_MARKER_LEN] {
    let start = (position >> 32) | u64::from(!tag(salt, position)) << 32;
    (u128::from(start) | u128::from(generation) << 64).to_le_bytes()
}

#[inline]
fn header_fields(header: &[u8]) -> [u32; 5] {
    let words = header.as_chunks::<4>().0;
    std::array::from_fn(|field| u32::from_le_bytes(words[field]))
}

fn tag(salt: u32, position: u64) -> u32 {
    salt ^ position as u32
}

#[inline]
fn checksum(salt: u32, position: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt ^ (position >> 32) as u32);
    hasher.update(bytes);
    hasher.finalize()
}

/// Iterates over the valid records of the WAL in order, from the position of a checkpoint.
pub(crate) struct Records<'a> {
    ring: &'a [u8],
    /// A position that falls on the first byte of `ring`.
    origin: u64,
    salt: u32,
    /// The position of the next record.
    position: u64,
    /// One lap of the ring after the checkpoint. No record extends past this position.
    limit: u64,
    /// The epoch of the last record read. Epochs never decrease, so a record with a lower one was
    /// left by an earlier writer beyond its torn tail.
    epoch: u32,
    synced: u64,
    cipher: Option<&'a Cipher>,
}

impl<'a> Records<'a> {
    /// Starts reading at `position`. The length of `ring` must be a multiple of four. It is empty
    /// if the file has no WAL.
    pub fn new(ring: &'a [u8], salt: u32, position: u64, epoch: u32) -> Self {
        let limit = position + ring.len() as u64;
        Self { ring, origin: 0, salt, position, limit, epoch, synced: position, cipher: None }
    }

    /// Reads `bytes`, a copy of the part of the WAL that starts at `position`.
    pub fn in_excerpt(bytes: &'a [u8], salt: u32, position: u64, epoch: u32) -> Self {
        Self { origin: position, ..Self::new(bytes, salt, position, epoch) }
    }

    /// Has the records decrypted, if the file has a cipher. They end at one that is forged.
    pub fn decrypted_by(self, cipher: Option<&'a Cipher>) -> Self {
        Self { cipher, ..self }
    }

    /// The position just past the records read so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The position up to which the WAL was fsynced, according to the records read so far.
    pub fn synced(&self) -> u64 {
        self.synced
    }

    /// Checks that the WAL ends here cleanly or with a torn write, and not because of damage. It is
    /// damaged if a valid record further on says that this position had been fsynced.
    pub fn check_end(&self) -> Result<()> {
        if self.record_at(self.position).is_some() {
            return Err(Error::corrupt(format_args!(
                "the log's record at position {} fails authentication",
                self.position
            )));
        }
        if self
            .search_past_end()
            .all(|found| found.is_some_and(|(stamp, _)| stamp.synced <= self.position))
        {
            return Ok(());
        }
        Err(Error::corrupt(format_args!("the log is broken at position {}", self.position)))
    }

    /// The valid records that lie past the first invalid one.
    pub fn beyond_end(&self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        let found = self.search_past_end().map_while(|found| found);
        found.filter_map(|(stamp, record)| self.plaintext(stamp, record))
    }

    /// A valid `record` with its payload in the clear. `None` if it is forged.
    #[inline]
    fn plaintext(&self, stamp: Stamp, record: Cow<'a, [u8]>) -> Option<Cow<'a, [u8]>> {
        let Some(cipher) = self.cipher else { return Some(record) };
        let mut record = record.into_owned();
        let len = decrypt(&mut record, stamp.position, cipher)?;
        record.truncate(len);
        Some(record.into())
    }

    /// Searches past the first invalid record for valid ones, and yields them with their stamps. It
    /// yields `None` once the search has become too costly to continue.
    fn search_past_end(&self) -> impl Iterator<Item = Option<(Stamp, Cow<'a, [u8]>)>> {
        // Tags rarely match by chance, but many false matches would make the search quadratic, so
        // the bytes checksummed in vain are limited.
        let mut position = self.position;
        let mut wasted_bytes = 0;
        std::iter::from_fn(move || {
            while wasted_bytes <= 16 * self.ring.len() {
                let tagged = self.next_tag(position)?;
                if let Some((stamp, record)) = self.record_at(tagged) {
                    position = tagged + padded(record.len());
                    return Some(Some((stamp, record)));
                }
                wasted_bytes += self.claimed_len(tagged).min(self.ring.len());
                position = tagged + ALIGN as u64;
            }
            Some(None)
        })
    }

    /// The first position, `from` or later, that has the right tag for a record to start there.
    fn next_tag(&self, from: u64) -> Option<u64> {
        let words = self.ring.as_chunks::<ALIGN>().0;
        let left = self.limit.checked_sub(from + RECORD_HEADER_LEN as u64)? as usize / ALIGN + 1;
        let (behind, ahead) = words.split_at(self.index(from + 4) / ALIGN);
        let position = |step: usize| from + (step * ALIGN) as u64;
        let is_tag = |&(step, word): &(usize, &[u8; ALIGN])| {
            u32::from_le_bytes(*word) == tag(self.salt, position(step))
        };
        let in_ahead = ahead.iter().enumerate().take(left).find(is_tag);
        let in_behind = || (ahead.len()..left).zip(behind).find(is_tag);
        in_ahead.or_else(in_behind).map(|(step, _)| position(step))
    }

    fn index(&self, position: u64) -> usize {
        ((position - self.origin) % self.ring.len() as u64) as usize
    }

    /// The `len` bytes at `position`, copied if they wrap around the end of the ring.
    #[inline]
    fn bytes(&self, position: u64, len: usize) -> Option<Cow<'a, [u8]>> {
        if len as u64 > self.limit.checked_sub(position)? {
            return None;
        }
        let ahead = &self.ring[self.index(position)..];
        Some(match ahead.get(..len) {
            Some(bytes) => bytes.into(),
            None => [ahead, &self.ring[..len - ahead.len()]].concat().into(),
        })
    }

    #[inline]
    fn header_fields(&self, position: u64) -> Option<[u32; 5]> {
        Some(header_fields(&self.bytes(position, RECORD_HEADER_LEN)?))
    }

    /// The payload length stated by a record header at `position`, which may not be valid.
    fn claimed_len(&self, position: u64) -> usize {
        self.header_fields(position).map_or(0, |header| header[3] as usize)
    }

    /// The record at `position`, including its header, if it is valid.
    #[inline]
    fn record_at(&self, position: u64) -> Option<(Stamp, Cow<'a, [u8]>)> {
        let [stored, tagged, epoch, length, unsynced] = self.header_fields(position)?;
        if tagged != tag(self.salt, position) || epoch < self.epoch {
            return None;
        }
        let record = self.bytes(position, RECORD_HEADER_LEN.checked_add(length as usize)?)?;
        let synced = position.checked_sub(unsynced.into())?;
        (stored == checksum(self.salt, position, &record[4..]))
            .then_some((Stamp { position, epoch, synced }, record))
    }
}

impl<'a> Iterator for Records<'a> {
    /// A whole record: its payload starts at [`RECORD_HEADER_LEN`].
    type Item = Cow<'a, [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        let (stamp, record) = self.record_at(self.position)?;
        let space = padded(record.len());
        let record = self.plaintext(stamp, record)?;
        self.position += space;
        self.epoch = stamp.epoch;
        self.synced = self.synced.max(stamp.synced);
        Some(record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SALT: u32 = 0x5eed_5eed;

    /// Writes a record of 32 bytes whose payload is all `byte`.
    fn put(ring: &mut [u8], position: u64, epoch: u32, synced: u64, byte: u8) {
        let mut record = vec![byte; 32];
        seal(&mut record, SALT, Stamp { position, epoch, synced });
        for (at, byte) in (position as usize..).zip(record) {
            ring[at % ring.len()] = byte;
        }
    }

    fn read(ring: &[u8], position: u64) -> Result<Vec<u8>> {
        let mut records = Records::new(ring, SALT, position, 1);
        let payloads = records.by_ref().map(|record| record[RECORD_HEADER_LEN]).collect();
        records.check_end().map(|()| payloads)
    }

    #[test]
    fn a_log_cut_at_any_byte_gives_the_records_before_the_cut() {
        let mut whole = [0; 200];
        (0..6).for_each(|n| put(&mut whole, 180 + n * 32, 1, 180 + n * 32, n as u8 + 1));
        for cut in 0..=192 {
            let mut ring = whole;
            (180 + cut..380).for_each(|at| ring[at % 200] = 0);
            assert_eq!(read(&ring, 180).unwrap(), (1..=cut as u8 / 32).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_gap_is_a_torn_tail_unless_a_later_record_says_that_it_was_synced() {
        let mut ring = [0; 200];
        put(&mut ring, 160, 1, 160, 1);
        put(&mut ring, 224, 1, 192, 3);
        assert_eq!(read(&ring, 160).unwrap(), [1]);
        put(&mut ring, 256, 1, 224, 4);
        assert_eq!(read(&ring, 160).unwrap_err().kind(), crate::ErrorKind::Corrupt);
    }

    #[test]
    fn records_of_an_earlier_lap_or_run_never_count() {
        let mut ring = [0; 128];
        (0..4).for_each(|n| put(&mut ring, n * 32, 1, 0, 1));
        assert_eq!(read(&ring, 128).unwrap(), [0; 0]);
        put(&mut ring, 32, 2, 0, 2);
        assert_eq!(read(&ring, 0).unwrap(), [1, 2]);
    }
}
