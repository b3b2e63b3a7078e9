//! The list commands that push, pop and move items at the ends.

use super::items::{self, find, save};
use crate::api::Arguments;
use crate::db::Writer;
use crate::error::Result;
use crate::types::ListEnd::{Left, Right};
use crate::types::{Bytes, ListEnd, Popped};

/// # Lists: the ends
///
/// A missing key counts as an empty list, and a key of another type is an error. A list that loses
/// its last item is removed. Pushes return the new length.
impl Writer<'_> {
    /// Pushes `item` on the left of a list, and returns the new length.
    pub fn lpush(&self, key: impl AsRef<[u8]>, item: impl AsRef<[u8]>) -> Result<u64> {
        self.lpush_many(key, [item])
    }

    /// Pushes `item` on the right of a list, and returns the new length.
    pub fn rpush(&self, key: impl AsRef<[u8]>, item: impl AsRef<[u8]>) -> Result<u64> {
        self.rpush_many(key, [item])
    }

    /// Pushes each of `items` on the left in turn, so that the last one ends up first. Returns the
    /// new length.
    pub fn lpush_many(
        &self,
        key: impl AsRef<[u8]>,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.push(key.as_ref(), Left, items, true)
    }

    /// Pushes each of `items` on the right in turn, and returns the new length.
    pub fn rpush_many(
        &self,
        key: impl AsRef<[u8]>,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.push(key.as_ref(), Right, items, true)
    }

    /// Like [`lpush_many`](Self::lpush_many), but only if the list exists. Returns 0 if it does
    /// not.
    pub fn lpushx(
        &self,
        key: impl AsRef<[u8]>,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.push(key.as_ref(), Left, items, false)
    }

    /// Like [`rpush_many`](Self::rpush_many), but only if the list exists. Returns 0 if it does
    /// not.
    pub fn rpushx(
        &self,
        key: impl AsRef<[u8]>,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64> {
        self.push(key.as_ref(), Right, items, false)
    }

    fn push(
        &self,
        key: &[u8],
        end: ListEnd,
        items: impl IntoIterator<Item: AsRef<[u8]>>,
        create: bool,
    ) -> Result<u64> {
        let items = Arguments::from_iter(items.into_iter().map(|item| Bytes::from(item.as_ref())));
        self.with_txn(|txn| {
            let found = find(txn.view(), key)?;
            if items.is_empty() || !(create || found.is_some()) {
                return Ok(found.map_or(0, |list| list.len));
            }
            let mut list = found.unwrap_or_else(|| items::new(txn));
            items.into_iter().try_for_each(|item| list.push(txn, end, item))?;
            save(txn, key, list)?;
            Ok(list.len)
        })
    }

    /// Removes and returns the leftmost item, or `None` if the key is missing.
    pub fn lpop(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        Ok(self.lpop_many(key, 1)?.pop())
    }

    /// Removes and returns the rightmost item, or `None` if the key is missing.
    pub fn rpop(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        Ok(self.rpop_many(key, 1)?.pop())
    }

    /// Removes and returns up to `count` items from the left.
    pub fn lpop_many(&self, key: impl AsRef<[u8]>, count: u64) -> Result<Vec<Bytes>> {
        Ok(self.lmpop([key], Left, count)?.map(|popped| popped.items).unwrap_or_default())
    }

    /// Removes and returns up to `count` items from the right, the last one first.
    pub fn rpop_many(&self, key: impl AsRef<[u8]>, count: u64) -> Result<Vec<Bytes>> {
        Ok(self.lmpop([key], Right, count)?.map(|popped| popped.items).unwrap_or_default())
    }

    /// Pops up to `count` items from one `end` of the first list among `keys` that exists. Returns
    /// `None` if none exists.
    pub fn lmpop(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        end: ListEnd,
        count: u64,
    ) -> Result<Option<Popped<Bytes>>> {
        let keys = Arguments::from_iter(keys);
        self.with_txn(|txn| {
            for key in keys.iter().map(AsRef::as_ref) {
                let Some(mut list) = find(txn.view(), key)? else { continue };
                let items = list.pop(txn, end, count)?;
                if count > 0 {
                    save(txn, key, list)?;
                }
                return Ok(Some(Popped { key: key.into(), items }));
            }
            Ok(None)
        })
    }

    /// Pops an item from the `from` end of `source`, pushes it on the `to` end of `destination`,
    /// and returns it. The two may be the same list. Returns `None` if `source` is missing.
    pub fn lmove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        from: ListEnd,
        to: ListEnd,
    ) -> Result<Option<Bytes>> {
        let source = source.as_ref();
        let destination = destination.as_ref();
        self.with_txn(|txn| {
            let Some(mut list) = find(txn.view(), source)? else { return Ok(None) };
            let Some(item) = list.pop(txn, from, 1)?.pop() else { return Ok(None) };
            if source != destination {
                save(txn, source, list)?;
                list = find(txn.view(), destination)?.unwrap_or_else(|| items::new(txn));
            }
            list.push(txn, to, item.clone())?;
            save(txn, destination, list)?;
            Ok(Some(item))
        })
    }
}
