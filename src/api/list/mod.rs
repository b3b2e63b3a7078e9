//! The list commands that read items, or change items in the middle.

mod ends;
pub(super) mod items;

use super::pick;
use crate::api::allowance::charged;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::format::row::List;
use crate::storage::{Txn, View};
use crate::types::ListEnd::{Left, Right};
use crate::types::{Bytes, LPosOptions, ListEnd};
use items::{find, save};

/// Converts `index` to an index from the left, or `None` if it is out of range. A negative `index`
/// counts from the right.
fn resolve_index(list: List, index: i64) -> Option<u64> {
    let from_start = if index < 0 { list.len.checked_add_signed(index)? } else { index as u64 };
    (from_start < list.len).then_some(from_start)
}

/// Finds the items that equal `item`, and returns each one's distance from the end at which the
/// search starts.
fn search(view: View, list: List, item: &[u8], options: &LPosOptions) -> Result<Vec<u64>> {
    let items = (0..options.within).zip(list.items(view, 0..list.len, options.from));
    let matches = items.filter_map(|(steps, found)| {
        found.map(|found| (found == item).then_some(steps)).transpose()
    });
    let wanted = options.skip.saturating_add(options.count).try_into().unwrap_or(usize::MAX);
    let mut found = matches.take(wanted).collect::<Result<Vec<_>>>()?;
    found.drain(..options.skip.min(found.len() as u64) as usize);
    Ok(found)
}

/// Pops `count` items from `end`, lets `change` edit them, pushes them back, and saves the list.
fn edit_from_end(
    txn: &mut Txn,
    key: &[u8],
    mut list: List,
    end: ListEnd,
    count: u64,
    change: impl FnOnce(&mut Vec<Bytes>),
) -> Result<List> {
    let mut items = list.pop(txn, end, count)?;
    change(&mut items);
    let old = count;
    let new = items.len() as u64;
    let leftwards = if end == Left { new.saturating_sub(old) } else { old.saturating_sub(new) };
    list.drift = list.drift.wrapping_add(leftwards as u32);
    items.into_iter().rev().try_for_each(|item| list.push(txn, end, item))?;
    save(txn, key, list)?;
    Ok(list)
}

/// # Lists
///
/// Index 0 is the left end, and negative indexes count from the right. A missing key reads as an
/// empty list, and a key of another type is an error.
impl Reader<'_> {
    #[inline]
    fn read_list<T: Default>(
        &self,
        key: &[u8],
        read: impl FnOnce(List, View) -> Result<T>,
    ) -> Result<T> {
        self.with_view(|view| find(view, key)?.map_or(Ok(T::default()), |list| read(list, view)))
    }

    /// Returns the number of items in a list.
    pub fn llen(&self, key: impl AsRef<[u8]>) -> Result<u64> {
        self.read_list(key.as_ref(), |list, _| Ok(list.len))
    }

    /// Returns the item at `index`, or `None` if that is out of range. O(1).
    pub fn lindex(&self, key: impl AsRef<[u8]>, index: i64) -> Result<Option<Bytes>> {
        self.read_list(key.as_ref(), |list, view| {
            resolve_index(list, index).map(|index| list.get(view, index)).transpose()
        })
    }

    /// Returns the items from index `start` to `stop` inclusive. Negative indexes count from the
    /// right.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.rpush_many("recent", ["a", "b", "c"])?;
    /// assert_eq!(db.lrange("recent", -2, -1)?, ["b", "c"]);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn lrange(&self, key: impl AsRef<[u8]>, start: i64, stop: i64) -> Result<Vec<Bytes>> {
        self.read_list(key.as_ref(), |list, view| {
            list.items(view, pick::positions(start, stop, list.len), Left).map(charged).collect()
        })
    }

    /// Returns the index of the first item that equals `item`, or `None` if there is none.
    pub fn lpos(&self, key: impl AsRef<[u8]>, item: impl AsRef<[u8]>) -> Result<Option<u64>> {
        Ok(self.lpos_with(key, item, &LPosOptions::new().limit(0, 1))?.pop())
    }

    /// Returns the indexes of the items that equal `item`, in the order in which they are found.
    pub fn lpos_with(
        &self,
        key: impl AsRef<[u8]>,
        item: impl AsRef<[u8]>,
        options: &LPosOptions,
    ) -> Result<Vec<u64>> {
        let item = item.as_ref();
        self.read_list(key.as_ref(), |list, view| {
            Ok(search(view, list, item, options)?
                .into_iter()
                .map(|steps| list.index(options.from, steps))
                .collect())
        })
    }

    /// Returns up to `count` items starting at `cursor`, or at the left end, and the next cursor. A
    /// cursor is a position and the list's drift at the time. The read starts further left by as
    /// much as items can have moved since then.
    #[expect(clippy::type_complexity)]
    pub(super) fn list_page(
        &self,
        key: &[u8],
        cursor: Option<(i64, u32)>,
        count: u64,
    ) -> Result<(Vec<Bytes>, Option<(i64, u32)>)> {
        self.read_list(key, |list, view| {
            let position = cursor.map(|(at, drift)| at - i64::from(list.drift.wrapping_sub(drift)));
            let start = position
                .map_or(0, |at| at.saturating_sub(list.first).clamp(0, list.len as i64))
                as u64;
            let end = list.len.min(start + count);
            let items = list.items(view, start..end, Left).collect::<Result<_>>()?;
            Ok((items, (end < list.len).then(|| (list.first + end as i64, list.drift))))
        })
    }
}

/// # Lists: the middle
///
/// A key of another type is an error. A list that loses its last item is removed. A missing key
/// counts as an empty list, unless a method says otherwise.
impl Writer<'_> {
    /// Replaces the item at `index`. A missing key is an error, as is an index out of range.
    pub fn lset(&self, key: impl AsRef<[u8]>, index: i64, item: impl AsRef<[u8]>) -> Result<()> {
        let key = key.as_ref();
        let item = item.as_ref();
        self.with_txn(|txn| {
            let list = find(txn.view(), key)?.ok_or_else(|| Error::no_such_key(key))?;
            let index = resolve_index(list, index)
                .ok_or_else(|| Error::invalid("index out of range").at_key(key))?;
            list.set(txn, index, item.into())?;
            txn.touch(key);
            Ok(())
        })
    }

    /// Inserts `item` on one `side` of the first item that equals `pivot`. Returns the new length,
    /// or `None` if there is no such item.
    pub fn linsert(
        &self,
        key: impl AsRef<[u8]>,
        side: ListEnd,
        pivot: impl AsRef<[u8]>,
        item: impl AsRef<[u8]>,
    ) -> Result<Option<u64>> {
        let key = key.as_ref();
        let pivot = pivot.as_ref();
        let item = item.as_ref();
        self.with_txn(|txn| {
            let Some(list) = find(txn.view(), key)? else { return Ok(None) };
            let first = search(txn.view(), list, pivot, &LPosOptions::new().limit(0, 1))?.pop();
            let Some(before) = first.map(|index| index + u64::from(side == Right)) else {
                return Ok(None);
            };
            let (end, count) =
                if before <= list.len / 2 { (Left, before) } else { (Right, list.len - before) };
            Ok(Some(
                edit_from_end(txn, key, list, end, count, |items| items.push(item.into()))?.len,
            ))
        })
    }

    /// Removes up to `count` items that equal `item`, and returns how many were removed. A positive
    /// `count` searches from the left, a negative one from the right, and 0 removes all.
    pub fn lrem(&self, key: impl AsRef<[u8]>, count: i64, item: impl AsRef<[u8]>) -> Result<u64> {
        let key = key.as_ref();
        let item = item.as_ref();
        let end = if count < 0 { Right } else { Left };
        let options = LPosOptions::new()
            .start(end)
            .limit(0, if count == 0 { u64::MAX } else { count.unsigned_abs() });
        self.with_txn(|txn| {
            let Some(list) = find(txn.view(), key)? else { return Ok(0) };
            let found = search(txn.view(), list, item, &options)?;
            let (Some(&nearest), Some(&farthest)) = (found.first(), found.last()) else {
                return Ok(0);
            };
            // If every match is removed, the edit can start from the other end, which may move
            // fewer items.
            let is_all = (found.len() as u64) < options.count;
            let other_end = if end == Left { Right } else { Left };
            let (end, moved) = if is_all && list.len - nearest < farthest {
                (other_end, list.len - nearest)
            } else {
                (end, farthest + 1)
            };
            edit_from_end(txn, key, list, end, moved, |items| items.retain(|kept| *kept != item))?;
            Ok(found.len() as u64)
        })
    }

    /// Trims a list to the items from index `start` to `stop` inclusive.
    pub fn ltrim(&self, key: impl AsRef<[u8]>, start: i64, stop: i64) -> Result<()> {
        let key = key.as_ref();
        self.with_txn(|txn| {
            let Some(mut list) = find(txn.view(), key)? else { return Ok(()) };
            let kept = pick::positions(start, stop, list.len);
            let len = kept.end - kept.start;
            if len == list.len {
                return Ok(());
            } else if len < list.len / 4 {
                // Copy the few items that stay into a new list, because dropping the whole old
                // list is O(1).
                let items =
                    list.items(txn.view(), kept.clone(), Left).collect::<Result<Vec<_>>>()?;
                list = List {
                    id: txn.new_id(),
                    first: list.first + kept.start as i64,
                    len: 0,
                    ..list
                };
                items.into_iter().try_for_each(|item| list.push(txn, Right, item))?;
            } else {
                list.shorten(txn, Right, list.len - kept.end);
                list.shorten(txn, Left, kept.start);
            }
            save(txn, key, list)
        })
    }
}
