//! Rows changed since the last checkpoint, and reading them in order together with the store's.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Peekable;
use std::ops::{ControlFlow, Range};

use crate::error::Result;
use crate::format::row;
use crate::storage::store::Source;
use crate::types::Bytes;

#[derive(Default, Clone)]
pub(crate) struct Layer {
    /// `None` is a deleted row.
    pub rows: BTreeMap<Bytes, Option<Bytes>>,
    /// Everything beneath this layer is deleted.
    pub cleared: bool,
    /// Roughly, in memory.
    pub bytes: usize,
}

impl Layer {
    /// Puts a change, or its absence, in place, and returns what was there.
    #[inline]
    pub fn replace(&mut self, row: Bytes, change: Option<Option<Bytes>>) -> Option<Option<Bytes>> {
        // A B-tree is about two thirds full.
        let overhead = 3 * size_of::<Bytes>() + row.heap_size();
        let size = |change: &Option<Option<Bytes>>| {
            change.as_ref().map_or(0, |value| overhead + value.as_ref().map_or(0, Bytes::heap_size))
        };
        self.bytes += size(&change);
        let old = match change {
            Some(value) => self.rows.insert(row, value),
            None => self.rows.remove(&row),
        };
        self.bytes -= size(&old);
        old
    }

    /// `None` if the layer leaves the row to those beneath it.
    #[inline]
    pub fn get(&self, row: &[u8]) -> Option<Option<&Bytes>> {
        self.rows.get(row).map(Option::as_ref).or(self.cleared.then_some(None))
    }
}

type Changes<'a> = Peekable<Box<dyn Iterator<Item = (&'a Bytes, &'a Option<Bytes>)> + 'a>>;

/// The rows in a range and their values. It ends after an error.
pub(crate) struct Rows<'a> {
    /// Newest first.
    layers: Vec<Changes<'a>>,
    store: &'a dyn Source,
    /// What is still to be read from the store.
    unread: Option<Range<Bytes>>,
    page: VecDeque<(Bytes, Bytes)>,
    page_len: usize,
    reverse: bool,
}

impl<'a> Rows<'a> {
    /// `layers` are newest first.
    pub fn new(
        layers: impl Iterator<Item = &'a Layer>,
        store: &'a dyn Source,
        range: Range<Bytes>,
        reverse: bool,
    ) -> Self {
        let (unread, page) = (Some(range).filter(|range| !range.is_empty()), VecDeque::new());
        let mut rows = Self { layers: Vec::new(), store, unread, page, page_len: 2, reverse };
        for layer in layers {
            let Some(range) = rows.unread.clone() else { break };
            let changes = layer.rows.range(range);
            let changes: Box<dyn Iterator<Item = _>> =
                if reverse { Box::new(changes.rev()) } else { Box::new(changes) };
            rows.layers.push(changes.peekable());
            rows.unread.take_if(|_| layer.cleared);
        }
        rows
    }

    /// Reads the next few rows from the store: more each time, as most callers want only one.
    fn turn_page(&mut self) -> Result<()> {
        let Some(range) = self.unread.take() else { return Ok(()) };
        let (page, page_len) = (&mut self.page, self.page_len);
        self.store.scan(&range, self.reverse, &mut |row, value| {
            page.push_back((row.into(), value.into()));
            Ok(if page.len() < page_len {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        if let Some((last, _)) = page.back().filter(|_| page.len() == page_len) {
            let rest =
                if self.reverse { range.start..last.clone() } else { row::after(last)..range.end };
            self.unread = Some(rest).filter(|rest| !rest.is_empty());
            self.page_len = (page_len * 4).min(256);
        }
        Ok(())
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<(Bytes, Bytes)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if self.page.is_empty()
                && let Err(error) = self.turn_page()
            {
                self.layers.clear();
                self.page.clear();
                return Some(Err(error));
            }
            let changed = self.layers.iter_mut().filter_map(|layer| Some(layer.peek()?.0));
            let heads = changed.chain(self.page.front().map(|(row, _)| row));
            let row = if self.reverse { heads.max() } else { heads.min() }?.clone();

            let mut value = self.page.pop_front_if(|first| first.0 == row).map(|first| first.1);
            for layer in self.layers.iter_mut().rev() {
                if let Some((_, newer)) = layer.next_if(|first| *first.0 == row) {
                    value.clone_from(newer);
                }
            }
            if let Some(value) = value {
                return Some(Ok((row, value)));
            }
        }
    }
}
