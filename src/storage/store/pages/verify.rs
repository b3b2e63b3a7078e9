//! Checking each page of the store against its parent's checksum as redb first reads it.
//!
//! redb itself checks all pages or none, and trusts what it has not checked: a flipped bit could
//! lead it to an outdated page, or make it panic.

use std::io;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::format::{HEADER_LEN, PageLink, RedbHeader};
use crate::format::header::PAGE;

pub(crate) struct PageVerifier {
    /// The links to pages that verified pages point to and that are neither read nor rewritten yet,
    /// by offset.
    unread: HashMap<u64, PageLink>,
    /// Whether this handle reads beside a writer, and so may be given either commit of a header.
    is_following: bool,
    /// Whether links stay in `unread` after their pages are read, so that every read is verified.
    verifies_rereads: bool,
    /// If so, the checksum of each 4 KiB that this handle has written, by offset.
    written: HashMap<u64, u64>,
    /// The store's header as this handle last read or wrote it. Any other is another handle's work,
    /// and only that is verified, as the commits that this handle makes need no checking.
    header: Option<[u8; HEADER_LEN]>,
}

fn damaged(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// The whole pages in `bytes`, which start at `offset`, each with its offset.
fn pages(offset: u64, bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (offset..).step_by(PAGE as usize).zip(bytes.chunks_exact(PAGE as usize))
}

impl PageVerifier {
    pub fn new(is_following: bool, verifies_rereads: bool) -> Self {
        Self {
            unread: HashMap::new(),
            is_following,
            verifies_rereads,
            written: HashMap::new(),
            header: None,
        }
    }

    /// Verifies `bytes`, which redb has read at `offset`, if a link to that page is known.
    pub fn check_read(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if offset == 0 {
            return bytes.first_chunk().map_or(Ok(()), |header| self.start(&RedbHeader(header)));
        }
        let fails = || damaged(format!("the store's page at {offset} fails its checksum"));
        let has_changed =
            |(at, page)| self.written.get(&at).is_some_and(|&sum| sum != xxh3_64(page));
        if pages(offset, bytes).any(has_changed) {
            return Err(fails());
        }
        let Some(&link) = self.unread.get(&offset) else { return Ok(()) };
        let children_of = link.children_of(link.open(bytes).ok_or_else(fails)?);
        if !self.verifies_rereads {
            self.unread.remove(&offset);
        }
        self.expect(children_of);
        Ok(())
    }

    /// Forgets what the pages that redb is overwriting were expected to hold.
    pub fn note_write(&mut self, offset: u64, data: &[u8]) {
        if offset == 0 {
            self.header = data.first_chunk().copied();
        }
        for (at, page) in pages(offset, data) {
            self.unread.remove(&at);
            self.written.extend(self.verifies_rereads.then(|| (at, xxh3_64(page))));
        }
    }

    fn start(&mut self, header: &RedbHeader) -> io::Result<()> {
        if self.header.replace(*header.0) == Some(*header.0) && !self.is_following {
            return Ok(());
        } else if !self.is_following {
            // The other writer may have reused any page.
            self.unread.clear();
            self.written.clear();
        }
        if !header.has_our_layout() {
            return Err(damaged("the store's header describes an impossible layout".into()));
        }
        // redb checks any other commit itself, and a follower may be given either of the two.
        if header.is_two_phase() {
            let commits = header.commits().into_iter().take(1 + usize::from(self.is_following));
            for commit in commits.rev().flatten() {
                self.expect(commit.user.into_iter().chain(commit.system));
            }
        }
        Ok(())
    }

    fn expect(&mut self, links: impl IntoIterator<Item = PageLink>) {
        self.unread.extend(links.into_iter().map(|link| (link.offset(), link)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_this_handle_wrote_must_come_back_as_it_was_last_written() {
        let [older, newer] = [[1; 2 * PAGE as usize], [2; 2 * PAGE as usize]];
        let mut verifier = PageVerifier::new(false, true);
        verifier.note_write(PAGE, &older);
        verifier.note_write(2 * PAGE, &newer);
        verifier.check_read(PAGE, &older[..PAGE as usize]).unwrap();
        verifier.check_read(2 * PAGE, &newer).unwrap();
        verifier.check_read(PAGE, &older).unwrap_err();
    }
}
