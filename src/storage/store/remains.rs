//! The rows of a store that may be damaged, read without redb: all that intact pages lead to.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::page::{Commit, HEADER_LEN, Header, Link, Page};
use super::source::{Source, Visitor};
use crate::error::{Error, Result};
use crate::format::header::STORE_START;
use crate::format::row;
use crate::storage::disk::Disk;
use crate::types::Bytes;

/// Far deeper than any tree in a file that fits on a disk.
const DEEPEST: usize = 64;

/// A row that is lost is simply absent.
pub(crate) struct Remains {
    disk: Arc<dyn Disk>,
    len: u64,
    /// The intact leaves in order, each with its last row.
    leaves: Vec<(Bytes, Link)>,
    /// Where rows may have been.
    pub lost: Vec<Range<Bytes>>,
    /// Whether a page that holds no rows, such as one of redb's free list, is damaged.
    pub is_flawed: bool,
    /// Bytes of pages walked. More than the store has means that links repeat.
    walked: u64,
}

fn everything() -> Range<Bytes> {
    Bytes::default()..[u8::MAX][..].into()
}

impl Remains {
    /// Walks the store's current commit, or with `previous` the one before it. `header` must have
    /// been read under a pin. `progress` hears of the bytes walked.
    pub fn walk(
        disk: Arc<dyn Disk>,
        len: u64,
        header: &[u8; HEADER_LEN],
        previous: bool,
        progress: &mut dyn FnMut(u64),
    ) -> Self {
        let (leaves, lost, is_flawed) = (Vec::new(), Vec::new(), previous);
        let mut remains = Self { disk, len, leaves, lost, is_flawed, walked: 0 };
        match Header(header).commits()[usize::from(previous)] {
            Some(Commit { user: Some(user), system }) => {
                remains.descend(user, Some(everything()), 0, progress);
                system.inspect(|&system| remains.descend(system, None, 0, progress));
            }
            _ => remains.lost.push(everything()),
        }
        remains
    }

    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty()
    }

    /// A page that cannot be read counts as damaged.
    fn read(&self, link: Link) -> Vec<u8> {
        let fits = link.offset() + link.len() <= self.len;
        let mut bytes = vec![0; if fits { link.len() as usize } else { 0 }];
        self.disk.read(STORE_START + link.offset(), &mut bytes).map_or(Vec::new(), |()| bytes)
    }

    /// `rows` are those that can lie under `link`, if it leads to the table of rows.
    fn descend(
        &mut self,
        link: Link,
        rows: Option<Range<Bytes>>,
        depth: usize,
        progress: &mut dyn FnMut(u64),
    ) {
        let is_sane = depth < DEEPEST && self.walked <= self.len;
        let bytes = if is_sane { self.read(link) } else { Vec::new() };
        self.walked += bytes.len() as u64;
        progress(self.walked);
        match (link.open(&bytes), rows) {
            (None, Some(rows)) => self.lost.push(rows),
            (None, None) => self.is_flawed = true,
            (Some(Page::Leaf { keys, .. }), Some(_)) if !link.is_to_directory() => {
                self.leaves.extend(keys.last().map(|&last| (last.into(), link)));
            }
            (Some(Page::Branch { children, keys }), Some(rows)) if !link.is_to_directory() => {
                let cuts = keys.into_iter().map(row::after).chain([rows.end]);
                let mut start = rows.start;
                for (child, end) in children.into_iter().zip(cuts) {
                    let rows = std::mem::replace(&mut start, end.clone())..end;
                    self.descend(child, Some(rows), depth + 1, progress);
                }
            }
            (Some(page), rows) => {
                for next in link.onward(page) {
                    self.descend(next, rows.clone(), depth + 1, progress);
                }
            }
        }
    }
}

impl Source for Remains {
    fn get(&self, row: &[u8]) -> Result<Option<Bytes>> {
        let mut found = None;
        self.scan(&row::only(row), false, &mut |_, value| {
            found = Some(value.into());
            Ok(ControlFlow::Break(()))
        })?;
        Ok(found)
    }

    fn scan(&self, rows: &Range<Bytes>, reverse: bool, each: Visitor) -> Result<()> {
        let leaf_of = |row: &Bytes| self.leaves.partition_point(|(last, _)| last < row);
        let mut leaves = leaf_of(&rows.start)..self.leaves.len().min(leaf_of(&rows.end) + 1);
        while let Some(leaf) = if reverse { leaves.next_back() } else { leaves.next() } {
            let link = self.leaves[leaf].1;
            let bytes = self.read(link);
            let Some(Page::Leaf { keys, values }) = link.open(&bytes) else {
                return Err(Error::corrupt("a page reads differently each time"));
            };
            let is_wanted = |(row, _): &(&[u8], _)| **row >= *rows.start && **row < *rows.end;
            let mut pairs = keys.into_iter().zip(values).filter(is_wanted);
            while let Some((row, stored)) = if reverse { pairs.next_back() } else { pairs.next() } {
                if each(row, row::unseal(row, stored)?)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
