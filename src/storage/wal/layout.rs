//! Resizing the store and the WAL, which share the file: `[ header | store | gap | ring ]`.
//!
//! When either needs more room, the WAL moves to a new ring that overlaps nothing in use. Appends
//! go on meanwhile, to both rings, so the header is true whichever of them it names.
//!
//! Only the holder of the store's write transaction, or of the whole engine, calls these.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Wal, write_at};
use crate::error::Result;
use crate::format::header::{Header, PAGE, Ring};
use crate::format::record::END_MARKER_LEN;
use crate::storage::file::read_failed;

const COPY_STEP: u64 = 64 << 10;

impl Wal {
    /// Gives the store a new length, and moves the ring if it is in the way.
    pub fn resize_store(&self, len: u64) -> Result<()> {
        self.relocate(len, self.size())
    }

    /// Gives the ring a new size, in which its records must fit. A size of zero removes the ring.
    pub fn resize(&self, size: u64) -> Result<()> {
        self.relocate(self.file.header().store_len, size)
    }

    /// Changes the layout of the file durably, in steps after any of which a crash loses nothing.
    fn relocate(&self, store_len: u64, ring_size: u64) -> Result<()> {
        self.withdraw_end_marker()?;
        let file = &self.file;
        let old = file.header();
        let mut new = Header { store_len, ..old };
        new.ring = (ring_size > 0).then(|| place_ring(&old, new.store_end(), ring_size));
        let file_len = file.disk.len().map_err(|source| file.fail(read_failed(source)))?;

        let grows = new.file_len() > file_len;
        if grows {
            file.set_len(new.file_len())?;
        }
        let fresh_ring = new.ring.filter(|_| new.ring != old.ring);
        if let Some(ring) = fresh_ring {
            self.fill(ring, old.ring).map_err(|error| file.fail(error))?;
        }
        if grows || fresh_ring.is_some() {
            file.sync()?;
        }
        file.update_header(|header| *header = new)?;
        *self.rings.lock() = [new.ring, None];
        self.size.store(ring_size, Release);
        if new.file_len() < file_len {
            file.set_len(new.file_len())?;
        }
        Ok(())
    }

    /// Zero-fills `ring`, copies the `old` ring into it, and has appends go to both from now on.
    fn fill(&self, ring: Ring, old: Option<Ring>) -> Result<()> {
        // A sync costs less where the blocks exist already. They are written a page at a time
        // because Linux sizes its cache units by the write, and appends to large ones are slower.
        for offset in (ring.offset..ring.end()).step_by(PAGE as usize) {
            self.file.write(offset, &[0; PAGE as usize])?;
        }
        let Some(old) = old else { return Ok(()) };
        let head = {
            let mut rings = self.rings.lock();
            rings[1] = Some(ring);
            self.head()
        };
        let tail = self.tail.load(Acquire);
        // Other writers that are behind the last checkpoint catch up from its records.
        let kept = if self.is_shared { old.size.min(ring.size) - END_MARKER_LEN as u64 } else { 0 };
        self.copy(tail.min(head.saturating_sub(kept))..head, old, ring)
    }

    /// Copies the records at `positions` from the `old` ring to `ring`.
    pub(super) fn copy(&self, positions: Range<u64>, old: Ring, ring: Ring) -> Result<()> {
        let Range { start: mut position, end: head } = positions;
        let mut buffer = vec![0; COPY_STEP.min(head - position) as usize];
        while position < head {
            let at = position % old.size;
            let bytes = &mut buffer[..COPY_STEP.min(head - position).min(old.size - at) as usize];
            self.file.disk.read(old.offset + at, bytes).map_err(read_failed)?;
            write_at(ring, position, bytes, |offset, part| self.file.write(offset, part))?;
            position += bytes.len() as u64;
        }
        Ok(())
    }
}

/// Where a ring of `size` goes, given that the store is to end at `store_end`.
fn place_ring(old: &Header, store_end: u64, size: u64) -> Ring {
    let lowest = store_end.max(old.store_end()).next_multiple_of(PAGE);
    match old.ring {
        Some(ring) if ring.size == size && ring.offset >= lowest => ring,
        Some(ring) if lowest + size > ring.offset => Ring { offset: lowest.max(ring.end()), size },
        _ => Ring { offset: lowest, size },
    }
}
