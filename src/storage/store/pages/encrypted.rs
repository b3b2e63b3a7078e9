//! The store of an encrypted file: each page is followed by its seal, and redb's header is kept twice.
//!
//! A page no longer fills whole sectors, but writing it touches none of its neighbours' bytes. That is
//! all that durability asks of the disk, here as between two WAL records. A torn page fails to decrypt,
//! where in a plain file it would fail its checksum, and no commit links to one.
//!
//! redb's header is different: redb overwrites it in place, and counts on each byte being old or new.
//! Torn ciphertext would be neither. So headers are numbered, each overwrites the older of two copies,
//! and the newer copy is made durable first.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::format::HEADER_LEN;
use crate::encryption::{Cipher, Place, SEAL_LEN};
use crate::error::Result;
use crate::format::header::{PAGE, SEALED_PAGE, STORE_START, sealed_page_offset};
use crate::storage::file::{WritableFile, read_failed};

/// A sequence number, redb's header, and the seal.
const SEALED_HEADER_LEN: usize = 8 + HEADER_LEN + SEAL_LEN;

/// Fills a buffer from an offset in the file.
type ReadFile<'a> = &'a dyn Fn(u64, &mut [u8]) -> io::Result<()>;

/// One of the two copies of redb's header.
struct HeaderCopy {
    index: u64,
    sequence: u64,
    header: [u8; HEADER_LEN],
    /// The copy as it is in the file.
    sealed: [u8; SEALED_HEADER_LEN],
}

fn copy_offset(index: u64) -> u64 {
    STORE_START + index * PAGE
}

/// The copy of redb's header with the higher sequence number, of those that are authentic.
fn latest_header(cipher: &Cipher, read_file: ReadFile) -> io::Result<Option<HeaderCopy>> {
    let mut latest: Option<HeaderCopy> = None;
    // In one read, so that beside a writer both copies are of one moment.
    let mut both = [0; PAGE as usize + SEALED_HEADER_LEN];
    read_file(copy_offset(0), &mut both)?;
    for (index, space) in (0..).zip(both.chunks(PAGE as usize)) {
        let sealed = *space.first_chunk().expect("a fixed length");
        let mut bytes = sealed;
        let Some(plain) = cipher.decrypt(Place::StoreHeader(index), &mut bytes) else { continue };
        let sequence = u64::from_le_bytes(*plain.first_chunk().expect("a fixed length"));
        let header = *plain.last_chunk().expect("a fixed length");
        if latest.as_ref().is_none_or(|other| other.sequence < sequence) {
            latest = Some(HeaderCopy { index, sequence, header, sealed });
        }
    }
    Ok(latest)
}

/// Fills `out` from `offset` in the store. The rest of the page that has redb's header reads as zeros.
pub(super) fn read(
    cipher: &Cipher,
    read_file: ReadFile,
    offset: u64,
    mut out: &mut [u8],
) -> io::Result<()> {
    let mut sealed = [0; SEALED_PAGE as usize];
    let mut number = offset / PAGE;
    let mut skipped = (offset % PAGE) as usize;
    while !out.is_empty() {
        let page = if number == 0 {
            latest_header(cipher, read_file)?.map(|copy| {
                sealed[..HEADER_LEN].copy_from_slice(&copy.header);
                &sealed[..PAGE as usize]
            })
        } else {
            read_file(sealed_page_offset(number), &mut sealed)?;
            cipher.decrypt(Place::Page(number), &mut sealed)
        };
        let Some(page) = page else {
            let cause = format!("the store's page at {} fails authentication", number * PAGE);
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        };
        let (part, rest) = out.split_at_mut(out.len().min(page.len() - skipped));
        part.copy_from_slice(&page[skipped..][..part.len()]);
        out = rest;
        number += 1;
        skipped = 0;
    }
    Ok(())
}

/// How many bytes of a store there is room for in a file of `file_len` bytes.
pub(super) fn capacity(file_len: u64) -> u64 {
    file_len.saturating_sub(sealed_page_offset(0)) / SEALED_PAGE * PAGE
}

/// Writes the store. It holds what this handle knows of the copies of redb's header, as sequence
/// numbers, which start at 1.
#[derive(Default)]
pub(super) struct EncryptedWriter {
    /// The last header that this handle wrote.
    written: AtomicU64,
    /// The last header that this handle wrote and then synced.
    durable: AtomicU64,
}

impl EncryptedWriter {
    /// Writes redb's whole header or whole pages, which is all that redb does.
    pub fn write(
        &self,
        file: &WritableFile,
        cipher: &Cipher,
        offset: u64,
        data: &[u8],
    ) -> Result<()> {
        if offset == 0 {
            return self.write_header(file, cipher, data.try_into().expect("a whole header"));
        }
        let (pages, rest) = data.as_chunks::<{ PAGE as usize }>();
        assert!(offset.is_multiple_of(PAGE) && rest.is_empty(), "whole pages");
        let first = offset / PAGE;
        let mut sealed = Vec::with_capacity(pages.len() * SEALED_PAGE as usize);
        for (number, page) in (first..).zip(pages) {
            let start = sealed.len();
            sealed.extend_from_slice(page);
            sealed.extend_from_slice(&[0; SEAL_LEN]);
            cipher.encrypt(Place::Page(number), &mut sealed[start..])?;
        }
        file.write(sealed_page_offset(first), &sealed)
    }

    fn write_header(
        &self,
        file: &WritableFile,
        cipher: &Cipher,
        header: &[u8; HEADER_LEN],
    ) -> Result<()> {
        file.check()?;
        let read_file = |offset, out: &mut [u8]| file.disk.read(offset, out);
        let latest = latest_header(cipher, &read_file).map_err(read_failed)?;
        if let Some(copy) = latest.as_ref().filter(|it| it.sequence != self.durable.load(Acquire)) {
            // Written again for the reason given at `WritableFile::open`.
            file.write(copy_offset(copy.index), &copy.sealed)?;
            file.sync()?;
        }
        let (index, sequence) = latest.map_or((0, 1), |copy| (1 - copy.index, copy.sequence + 1));
        let mut sealed = [&sequence.to_le_bytes()[..], header, &[0; SEAL_LEN]].concat();
        cipher.encrypt(Place::StoreHeader(index), &mut sealed)?;
        file.write(copy_offset(index), &sealed)?;
        self.written.store(sequence, Release);
        Ok(())
    }

    /// Runs `sync`, which syncs the file, and notes which header that has made durable.
    pub fn noting_sync(&self, sync: impl FnOnce() -> Result<()>) -> Result<()> {
        let written = self.written.load(Acquire);
        sync().inspect(|()| self.durable.store(written, Release))
    }
}
