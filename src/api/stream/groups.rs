//! The commands that create, remove and describe consumer groups and their consumers.

use super::group::ConsumerGroup;
use super::store::{StreamValue, count_limit, inconsistent_rows};
use crate::api::allowance::{ELEMENT_WEIGHT, charge};
use crate::db::{Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::format::stream::{StoredConsumer, StoredGroup, StoredName, StoredPendingEntry};
use crate::storage::{Txn, View, check_name};
use crate::types::{
    Bytes, ConsumerInfo, GroupInfo, GroupStart, PendingEntry, PendingSummary, XPendingOptions,
    system_time,
};

/// The stream at `key`, or the error that XGROUP gives for a missing key.
fn stream_for_xgroup(view: View, key: &[u8]) -> Result<StreamValue> {
    let cause = "The XGROUP subcommand requires the key to exist. Note that for CREATE you may want \
                 to use the MKSTREAM option to create an empty stream automatically.";
    StreamValue::find(view, key)?
        .ok_or_else(|| Error::coded(ErrorKind::NotFound, "ERR", cause, key))
}

/// The group `name`, or the error that XGROUP and XINFO give for a missing group.
fn group_for_xgroup(
    view: View,
    stream: &StreamValue,
    key: &[u8],
    name: &[u8],
) -> Result<ConsumerGroup> {
    ConsumerGroup::find(view, stream, name)?.ok_or_else(|| {
        let [group, name] = [name, key].map(|name| Error::quote(name, usize::MAX));
        Error::coded(
            ErrorKind::NotFound,
            "NOGROUP",
            format!("No such consumer group '{group}' for key name '{name}'"),
            key,
        )
    })
}

fn start_at(group: &mut StoredGroup, stream: &StreamValue, start: GroupStart) {
    group.last_delivered = start.after.unwrap_or(stream.meta.last);
    group.read = start.entries_read.map(|read| read.min(stream.meta.added));
}

/// # Consumer groups
///
/// A missing key or group is a [`NotFound`](ErrorKind::NotFound) error, and a key of another type
/// is an error too.
impl Reader<'_> {
    /// Describes the consumer groups of a stream, in the order of their names.
    pub fn xinfo_groups(&self, key: impl AsRef<[u8]>) -> Result<Vec<GroupInfo>> {
        let key = key.as_ref();
        self.with_view(|view| {
            let stream = StreamValue::require(view, key)?;
            let info = |ConsumerGroup { name, state, .. }: ConsumerGroup| {
                let StoredGroup { consumers, pending, last_delivered, read, .. } = state;
                GroupInfo {
                    name,
                    consumers,
                    pending,
                    last_delivered,
                    entries_read: read,
                    lag: stream.meta.lag(&state),
                }
            };
            Ok(ConsumerGroup::all(view, &stream)?.into_iter().map(info).collect())
        })
    }

    /// Describes the consumers of a group, in the order of their names.
    pub fn xinfo_consumers(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
    ) -> Result<Vec<ConsumerInfo>> {
        let key = key.as_ref();
        let group = group.as_ref();
        let info = |(name, StoredConsumer { pending, seen, active, .. })| {
            Ok(ConsumerInfo {
                name,
                pending,
                seen: system_time(seen)?,
                active: active.map(system_time).transpose()?,
            })
        };
        self.with_view(|view| {
            let group = group_for_xgroup(view, &StreamValue::require(view, key)?, key, group)?;
            group.consumers(view).map(|consumer| consumer.and_then(info)).collect()
        })
    }

    /// Summarises a group's pending entries, which are delivered but not yet acknowledged: how many
    /// there are, and which consumers hold them.
    pub fn xpending(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
    ) -> Result<PendingSummary> {
        let key = key.as_ref();
        let group = group.as_ref();
        self.with_view(|view| {
            let (_, group) = ConsumerGroup::require(view, key, group)?;
            let end = |reverse| {
                group
                    .all_pending(view, .., reverse)
                    .next()
                    .ok_or_else(inconsistent_rows)?
                    .map(|found| found.0)
            };
            let ids = if group.state.pending > 0 { Some((end(false)?, end(true)?)) } else { None };
            let consumers = group
                .consumers(view)
                .map(|found| found.map(|(name, consumer)| (name, consumer.pending)));
            let consumers = consumers
                .filter(|consumer| !matches!(consumer, Ok((_, 0))))
                .collect::<Result<_>>()?;
            Ok(PendingSummary { count: group.state.pending, ids, consumers })
        })
    }

    /// Lists a group's pending entries, which are delivered but not yet acknowledged, in the order
    /// of their ids.
    pub fn xpending_with(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        options: &XPendingOptions,
    ) -> Result<Vec<PendingEntry>> {
        let key = key.as_ref();
        let group = group.as_ref();
        self.with_view(|view| {
            let (_, group) = ConsumerGroup::require(view, key, group)?;
            let all = match options
                .consumer
                .as_ref()
                .map(|name| group.consumer(view, name))
                .transpose()?
            {
                None => group.all_pending(view, options.ids, false),
                Some(None) => return Ok(Vec::new()),
                Some(Some(consumer)) => {
                    Box::new(group.pending_ids_of(view, consumer, options.ids).map(|id| {
                        let id = id?;
                        Ok((id, group.pending(view, id)?.ok_or_else(inconsistent_rows)?))
                    }))
                }
            };
            let idle = all.filter(|found| {
                found.as_ref().map_or(true, |(_, pending)| pending.is_idle(view, options.min_idle))
            });
            let entry = |(id, StoredPendingEntry { consumer, time, deliveries, .. })| {
                let holder = consumer
                    .map(|StoredName(name)| system_time(time).map(|time| (name, time)))
                    .transpose()?;
                charge(4 * ELEMENT_WEIGHT + holder.as_ref().map_or(0, |(name, _)| name.len()))?;
                Ok(PendingEntry { id, holder, deliveries })
            };
            idle.take(count_limit(Some(options.count))).map(|found| found.and_then(entry)).collect()
        })
    }
}

/// # Consumer groups
///
/// Unless a method says otherwise, a missing key or group is a [`NotFound`](ErrorKind::NotFound)
/// error, and a key of another type is an error too.
impl Writer<'_> {
    /// Runs `change` on an existing group, and saves the group. If `change` alters the stream's
    /// counters, it must save the stream itself.
    pub(super) fn change_group<T>(
        &self,
        key: &[u8],
        name: &[u8],
        change: impl FnOnce(&mut Txn, &mut StreamValue, &mut ConsumerGroup) -> Result<T>,
    ) -> Result<T> {
        self.with_txn(|txn| {
            let mut stream = stream_for_xgroup(txn.view(), key)?;
            let mut group = group_for_xgroup(txn.view(), &stream, key, name)?;
            let outcome = change(txn, &mut stream, &mut group)?;
            group.save(txn);
            txn.touch(key);
            Ok(outcome)
        })
    }

    /// Creates a consumer group that delivers entries from `start`. If the group exists, that is an
    /// [`AlreadyExists`](ErrorKind::AlreadyExists) error.
    pub fn xgroup_create(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        start: GroupStart,
    ) -> Result<()> {
        let key = key.as_ref();
        let name = group.as_ref();
        check_name("a group", name)?;
        self.with_txn(|txn| {
            let mut stream = match stream_for_xgroup(txn.view(), key) {
                Err(error) if start.creates_stream && error.kind() == ErrorKind::NotFound => {
                    StreamValue::create(txn, key)?
                }
                found => found?,
            };
            if ConsumerGroup::find(txn.view(), &stream, name)?.is_some() {
                return Err(Error::coded(
                    ErrorKind::AlreadyExists,
                    "BUSYGROUP",
                    "Consumer Group name already exists",
                    key,
                ));
            }
            let mut state = StoredGroup { number: stream.meta.next_number, ..Default::default() };
            start_at(&mut state, &stream, start);
            ConsumerGroup::new(&stream, name, state).save(txn);
            stream.meta.next_number += 1;
            stream.meta.groups += 1;
            stream.save(txn, key);
            Ok(())
        })
    }

    /// Sets the position from which a group delivers entries.
    pub fn xgroup_setid(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        start: GroupStart,
    ) -> Result<()> {
        self.change_group(key.as_ref(), group.as_ref(), |_, stream, group| {
            start_at(&mut group.state, stream, start);
            Ok(())
        })
    }

    /// Removes a consumer group, and returns whether it existed.
    pub fn xgroup_destroy(&self, key: impl AsRef<[u8]>, group: impl AsRef<[u8]>) -> Result<bool> {
        let key = key.as_ref();
        let name = group.as_ref();
        self.with_txn(|txn| {
            let mut stream = stream_for_xgroup(txn.view(), key)?;
            let Some(mut group) = ConsumerGroup::find(txn.view(), &stream, name)? else {
                return Ok(false);
            };
            for (name, _) in group.consumers(txn.view()).collect::<Result<Vec<_>>>()? {
                group.remove_consumer(txn, &name)?;
            }
            for (id, _) in group.all_pending(txn.view(), .., false).collect::<Result<Vec<_>>>()? {
                group.remove_pending(txn, id)?;
            }
            txn.delete_row(group.row());
            stream.meta.groups = stream.meta.groups.saturating_sub(1);
            stream.save(txn, key);
            Ok(true)
        })
    }

    /// Creates a consumer, as its first read would, and returns whether it is new.
    pub fn xgroup_createconsumer(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
    ) -> Result<bool> {
        let key = key.as_ref();
        let name = Bytes::from(consumer.as_ref());
        self.change_group(key, group.as_ref(), |txn, stream, group| {
            let is_new = group.consumer(txn.view(), &name)?.is_none();
            if is_new {
                group.touch_consumer(txn, key, stream, &name)?;
            }
            Ok(is_new)
        })
    }

    /// Removes a consumer and its pending entries, and returns the number of those entries.
    pub fn xgroup_delconsumer(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
    ) -> Result<u64> {
        let name = consumer.as_ref();
        self.change_group(key.as_ref(), group.as_ref(), |txn, _, group| {
            group.remove_consumer(txn, name)
        })
    }
}
