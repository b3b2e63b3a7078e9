//! Telling whether an open file has been overwritten, from a few bytes that it must hold.
//!
//! A program that copies over a file truncates it first, or at least starts at its first byte. So if
//! the header is still the expected one after a read, that read was of the database's own bytes.
//!
//! One kind of copy has the same header: this database's own, taken since the last checkpoint. It
//! differs only by a shorter WAL, so an exclusive writer also remembers how its latest WAL records start.
//! A shared writer notices such a copy because the WAL's end marker is gone.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};

use super::Disk;
use crate::error::ErrorKind;
use crate::format::header::{FileStart, Header, SLOT_LEN, STORE_START};

/// Enough of a WAL record to hold its checksum and its tag.
const SAMPLE_LEN: usize = 8;
/// A header that a writer is changing can look wrong. After this many such reads it is taken to be
/// wrong.
const HEADER_READS: usize = 3;

pub(super) struct Fingerprint {
    /// Write-locked while the first header slot is being written.
    header: RwLock<ExpectedHeader>,
    /// Locked while a record is being appended.
    records: Mutex<RecordSamples>,
    /// Records are sampled only then, as any other writer may overwrite them.
    is_only_writer: bool,
    /// Set by the first comparison that fails, and never cleared.
    is_overwritten: AtomicBool,
}

struct ExpectedHeader {
    /// What the first slot holds. `None` until the file is known to hold a database.
    first_slot: Option<([u8; SLOT_LEN], Header)>,
    /// False where the file may also hold a later header of the same database.
    is_exact: bool,
}

#[derive(Default)]
struct RecordSamples {
    latest: Option<Sample>,
    /// The record that was the latest at the last check. One that was appended after an overwrite
    /// is in the file, but then this one is not.
    checked: Option<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    offset: u64,
    bytes: [u8; SAMPLE_LEN],
}

impl RecordSamples {
    fn forget(&mut self, range: Range<u64>) {
        for sample in [&mut self.latest, &mut self.checked] {
            sample
                .take_if(|it| it.offset < range.end && range.start < it.offset + SAMPLE_LEN as u64);
        }
    }
}

/// Whether `disk` has `expected` at `offset`.
fn holds<const N: usize>(disk: &dyn Disk, offset: u64, expected: &[u8; N]) -> io::Result<bool> {
    let mut found = [0; N];
    match disk.read(offset, &mut found) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        outcome => outcome.map(|()| found == *expected),
    }
}

/// The header in `start`, the first bytes of a file, if it is that of a fully created database.
fn parse(start: &[u8]) -> Option<Header> {
    match Header::find(start) {
        Ok(FileStart::Header(header, _)) if header.checkpoint > 0 => Some(header),
        _ => None,
    }
}

fn current_header(disk: &dyn Disk) -> io::Result<Option<Header>> {
    let mut start = vec![0; disk.len()?.min(STORE_START) as usize];
    disk.read(0, &mut start)?;
    match Header::find(&start) {
        // A later release may raise the version of a file beside this reader.
        Err(error) if error.kind() == ErrorKind::NewerFormat => Err(io::Error::other(error)),
        _ => Ok(parse(&start)),
    }
}

impl Fingerprint {
    pub fn new(is_only_writer: bool) -> Self {
        let header = RwLock::new(ExpectedHeader { first_slot: None, is_exact: is_only_writer });
        let is_overwritten = AtomicBool::new(false);
        Self { header, records: Mutex::default(), is_only_writer, is_overwritten }
    }

    /// Whether there is anything to compare the file with yet.
    pub fn has_baseline(&self) -> bool {
        self.header.read().first_slot.is_some()
    }

    /// Writes to `disk`, and expects that from now on.
    pub fn write(&self, disk: &dyn Disk, offset: u64, data: &[u8]) -> io::Result<()> {
        self.records.lock().forget(offset..offset + data.len() as u64);
        let Some(slot) = data.first_chunk().filter(|_| offset == 0) else {
            return disk.write(offset, data);
        };
        let mut expected = self.header.write();
        // After a failure the slot may be old, new or torn.
        disk.write(offset, data).inspect_err(|_| expected.is_exact = false)?;
        expected.first_slot = parse(slot).map(|header| (*slot, header));
        Ok(())
    }

    /// Writes a WAL record to `disk`, and expects it from now on.
    #[inline]
    pub fn append(&self, disk: &dyn Disk, offset: u64, record: &[u8]) -> io::Result<()> {
        let mut records = self.records.lock();
        records.forget(offset..offset + record.len() as u64);
        disk.write(offset, record)?;
        if let Some(&bytes) = record.first_chunk().filter(|_| self.is_only_writer) {
            records.latest = Some(Sample { offset, bytes });
        }
        Ok(())
    }

    pub fn set_len(&self, disk: &dyn Disk, len: u64) -> io::Result<()> {
        self.records.lock().forget(len..u64::MAX);
        disk.set_len(len)
    }

    /// Whether an earlier comparison has failed.
    #[inline]
    pub fn has_mismatched(&self) -> bool {
        self.is_overwritten.load(Relaxed)
    }

    /// Compares the header alone, which takes one small read.
    pub fn matches_header(&self, disk: &dyn Disk) -> io::Result<bool> {
        self.latch_mismatch(|| self.compare_header(disk))
    }

    /// Compares the header, the length and the WAL.
    pub fn matches(&self, disk: &dyn Disk) -> io::Result<bool> {
        self.latch_mismatch(|| {
            Ok(self.compare_header(disk)? && self.compare_len(disk)? && self.compare_wal(disk)?)
        })
    }

    fn latch_mismatch(&self, compare: impl FnOnce() -> io::Result<bool>) -> io::Result<bool> {
        let is_match = !self.has_mismatched() && compare()?;
        if !is_match {
            self.is_overwritten.store(true, Relaxed);
        }
        Ok(is_match)
    }

    fn compare_header(&self, disk: &dyn Disk) -> io::Result<bool> {
        let expected = self.header.read();
        match &expected.first_slot {
            Some((slot, _)) if holds(disk, 0, slot)? => return Ok(true),
            taken if expected.is_exact => return Ok(taken.is_none()),
            _ => drop(expected),
        }
        self.follow_header(disk)
    }

    /// Accepts a header that a writer of the same database can have written since the expected one.
    fn follow_header(&self, disk: &dyn Disk) -> io::Result<bool> {
        let mut expected = self.header.write();
        let last = expected.first_slot.map(|(_, header)| header);
        let follows = |header: &Header| {
            last.is_none_or(|last| {
                header.salt == last.salt
                    && header.generation >= last.generation
                    && header.checkpoint >= last.checkpoint
            })
        };
        for _ in 0..HEADER_READS {
            if let Some(header) = current_header(disk)?.filter(follows) {
                expected.first_slot = Some((header.encode(), header));
                return Ok(true);
            }
        }
        Ok(last.is_none())
    }

    /// A writer grows the file before its header says so, and shrinks it only afterwards.
    fn compare_len(&self, disk: &dyn Disk) -> io::Result<bool> {
        match &*self.header.read() {
            ExpectedHeader { first_slot: Some((_, header)), is_exact: true } => {
                Ok(disk.len()? >= header.file_len())
            }
            _ => Ok(true),
        }
    }

    fn compare_wal(&self, disk: &dyn Disk) -> io::Result<bool> {
        let mut records = self.records.lock();
        for sample in [records.checked, records.latest].into_iter().flatten() {
            if !holds(disk, sample.offset, &sample.bytes)? {
                return Ok(false);
            }
        }
        records.checked = records.latest;
        Ok(true)
    }
}
