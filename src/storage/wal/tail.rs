//! Reading the newest records of a WAL that another handle is writing.
//!
//! A record's checksum covers its position, so a valid one is right wherever and whenever it was
//! read, even after a checkpoint has freed its space. Only the *end* of the records needs the header.
//! A writer changes that before it moves the ring or overwrites a record, so an end that was found
//! between two reads of the same header, and not before that header's checkpoint, is the real one.

use std::io;

use crate::format::header::{FileStart, Header, Ring};
use crate::format::record::{self, END_MARKER_LEN, RECORD_HEADER_LEN, Records};
use crate::storage::env::disk::Disk;
use crate::storage::file::read_header;

/// The size of the first read, which is enough for a few small commits. Each further one is twice as
/// large, up to [`LARGEST_READ`].
const FIRST_READ: u64 = 512;
const LARGEST_READ: u64 = 256 << 10;
/// How often the header may change during one call, before that gives up.
const MAX_HEADER_CHANGES: usize = 16;

/// The records of a WAL from some position to its end.
pub(crate) struct WalTail {
    /// The file's header when the end was found.
    pub header: Header,
    /// Valid records in the clear, to be split by [`record::take`].
    pub records: Vec<u8>,
    start: u64,
    /// What was found after the records.
    after_end: [u8; END_MARKER_LEN],
}

/// Reads the WAL from `start` on. `known` is a header that the file has had. Returns `None` if any
/// of those records is overwritten, unreadable or damaged, or if the file has had another writer,
/// who may have found it with a shorter WAL or a later store.
pub(crate) fn read_tail(disk: &dyn Disk, known: Header, start: u64) -> Option<WalTail> {
    let mut tail =
        WalTail { header: known, records: Vec::new(), start, after_end: Default::default() };
    for _ in 0..MAX_HEADER_CHANGES {
        let is_whole =
            tail.header.ring.is_none_or(|ring| tail.read_on(disk, ring).unwrap_or(false));
        let FileStart::Header(header, _) = read_header(disk).ok()? else { return None };
        if header == tail.header {
            return (is_whole && tail.end() >= header.position).then_some(tail);
        }
        if header.salt != known.salt || header.epoch != known.epoch {
            return None;
        }
        tail.header = header;
    }
    None
}

impl WalTail {
    /// The position just past the records.
    pub fn end(&self) -> u64 {
        self.start + self.records.len() as u64
    }

    /// Whether the [end marker](super::end_marker) of the header followed the records.
    pub fn is_marked(&self) -> bool {
        self.after_end == record::end_marker(self.header.salt, self.end(), self.header.generation)
    }

    /// Adds the records that follow in `ring`. Returns false if they end at a damaged one.
    fn read_on(&mut self, disk: &dyn Disk, ring: Ring) -> io::Result<bool> {
        let mut len = FIRST_READ;
        // Where a record was found invalid that has a successor, and so was written in full.
        let mut suspect = None;
        // One lap holds all that was committed before the first read, however fast the writer is.
        while (self.records.len() as u64) < ring.size {
            let rest = self.read_valid(disk, ring, len.min(ring.size))?;
            let end = self.end();
            self.after_end = rest.first_chunk().copied().unwrap_or_default();
            let claimed = record::claimed_space(&rest, self.header.salt, end);
            len = (2 * len).min(LARGEST_READ);
            match claimed {
                None if rest.len() < RECORD_HEADER_LEN => {}
                None => return Ok(true),
                // A torn length.
                Some(space) if space > ring.size => return Ok(true),
                Some(space) if space > rest.len() as u64 => len = len.max(space),
                Some(_) if suspect == Some(end) => return Ok(false),
                Some(space) => {
                    let mut next = [0; RECORD_HEADER_LEN];
                    read_at(disk, ring, end + space, &mut next)?;
                    if record::claimed_space(&next, self.header.salt, end + space).is_none() {
                        return Ok(true);
                    }
                    suspect = Some(end);
                }
            }
        }
        Ok(true)
    }

    /// Reads the next `len` bytes, keeps the valid records at their start, and returns the rest.
    fn read_valid(&mut self, disk: &dyn Disk, ring: Ring, len: u64) -> io::Result<Vec<u8>> {
        let end = self.end();
        let mut bytes = vec![0; len as usize];
        read_at(disk, ring, end, &mut bytes)?;
        let mut records = Records::in_excerpt(&bytes, self.header.salt, end, self.header.epoch);
        records.by_ref().for_each(drop);
        let valid = (records.position() - end) as usize;
        if disk.cipher().is_some_and(|it| !record::decrypt_all(&mut bytes[..valid], end, it)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.records.extend(bytes.drain(..valid));
        Ok(bytes)
    }
}

/// Reads the bytes at a WAL position: in two parts, if they wrap around the ring.
pub(super) fn read_at(
    disk: &dyn Disk,
    ring: Ring,
    position: u64,
    out: &mut [u8],
) -> io::Result<()> {
    let at = position % ring.size;
    let (first, wrapped) = out.split_at_mut(out.len().min((ring.size - at) as usize));
    disk.read_checksummed(ring.offset + at, first)?;
    if wrapped.is_empty() { Ok(()) } else { disk.read_checksummed(ring.offset, wrapped) }
}
