//! The commands that read a stream through a consumer group and acknowledge its entries.

use std::time::Duration;

use super::group::{ConsumerGroup, no_group_error};
use super::store::{StreamValue, after, count_limit, inconsistent_rows};
use crate::api::allowance::charged;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::format::stream::StoredPendingEntry;
use crate::storage::{Txn, View};
use crate::types::{Bytes, Delivery, GroupRead, StreamEntry, StreamId, XReadGroupOptions};

/// The end of the NOGROUP error message of XREADGROUP.
pub(crate) const IN_XREADGROUP: &str = " in XREADGROUP with GROUP option";

impl StoredPendingEntry {
    /// The time since the entry's last delivery.
    pub(super) fn idle(&self, view: View) -> Duration {
        Duration::from_millis(view.now().saturating_sub(self.time).max(0) as u64)
    }

    /// Whether the entry has been idle for `at_least`. An entry that XNACK released always has.
    pub(super) fn is_idle(&self, view: View, at_least: Duration) -> bool {
        self.consumer.is_none() || self.idle(view) >= at_least
    }
}

/// One consumer's read of one stream.
struct ConsumerRead<'a> {
    stream: StreamValue,
    group: ConsumerGroup,
    consumer: &'a Bytes,
    options: &'a XReadGroupOptions,
    delivered: Vec<Delivery>,
}

impl ConsumerRead<'_> {
    /// Delivers a pending entry again. If `entry` is `None` it was deleted, and is reported with no
    /// fields.
    fn redeliver(
        &mut self,
        txn: &mut Txn,
        id: StreamId,
        old: &StoredPendingEntry,
        entry: Option<StreamEntry>,
    ) -> Result<()> {
        let now = txn.view().now();
        let idle = old.idle(txn.view());
        if entry.is_some() {
            self.group.set_pending(
                txn,
                id,
                Some((self.consumer, now)),
                old.deliveries.saturating_add(1),
            )?;
        }
        let entry = entry.unwrap_or(StreamEntry { id, fields: Vec::new() });
        self.delivered.push(Delivery { entry, idle, earlier_deliveries: old.deliveries });
        Ok(())
    }

    /// Delivers again the consumer's own pending entries whose ids are above `from`.
    fn redeliver_pending(&mut self, txn: &mut Txn, from: StreamId) -> Result<()> {
        let consumer =
            self.group.consumer(txn.view(), self.consumer)?.ok_or_else(inconsistent_rows)?;
        let ids = self
            .group
            .pending_ids_of(txn.view(), consumer, after(from))
            .take(count_limit(self.options.count));
        for id in ids.collect::<Result<Vec<_>>>()? {
            let old = self.group.pending(txn.view(), id)?.ok_or_else(inconsistent_rows)?;
            self.redeliver(txn, id, &old, charged(self.stream.get(txn.view(), id))?)?;
        }
        Ok(())
    }

    /// Claims the group's pending entries that have been idle for `min_idle`, the longest idle
    /// first.
    fn claim(&mut self, txn: &mut Txn, min_idle: Duration) -> Result<()> {
        let view = txn.view();
        let mut claimed = Vec::new();
        for found in self.group.pending_by_time(view) {
            let (id, old) = found?;
            if claimed.len() == count_limit(self.options.count) || old.idle(view) < min_idle {
                break;
            }
            if let Some(entry) = charged(self.stream.get(view, id))? {
                claimed.push((old, entry));
            }
        }
        claimed
            .into_iter()
            .try_for_each(|(old, entry)| self.redeliver(txn, entry.id, &old, Some(entry)))
    }

    /// Delivers entries that the group has not delivered yet, after claiming idle ones if the
    /// options ask for that.
    fn deliver_new(&mut self, txn: &mut Txn) -> Result<()> {
        if let Some(min_idle) = self.options.claim {
            self.claim(txn, min_idle)?;
        }
        let now = txn.view().now();
        let mut is_active = !self.delivered.is_empty();
        let room = self.options.count.map(|count| count - self.delivered.len() as u64);
        for entry in
            self.stream.entries(txn.view(), after(self.group.state.last_delivered), false, room)?
        {
            self.stream.meta.advance(&mut self.group.state, entry.id);
            if !self.options.no_ack {
                self.group.set_pending(txn, entry.id, Some((self.consumer, now)), 1)?;
                is_active = true;
            }
            self.delivered.push(Delivery { entry, idle: Duration::ZERO, earlier_deliveries: 0 });
        }
        if is_active {
            self.group.consumer_mut(txn.view(), self.consumer)?.active = Some(now);
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(crate) fn has_group(&self, key: &[u8], group: &[u8]) -> Result<bool> {
        self.with_view(|view| Ok(ConsumerGroup::at(view, key, group)?.is_some()))
    }

    /// Fails unless `group` exists. `context` ends the error's message.
    pub(crate) fn require_group(&self, key: &[u8], group: &[u8], context: &str) -> Result<()> {
        if self.has_group(key, group)? { Ok(()) } else { Err(no_group_error(key, group, context)) }
    }

    /// How long it will be until the next pending entry has been idle for `min_idle`. Entries that
    /// are already claimable are ignored. An error gives `None`, and is left for the read to
    /// report.
    pub(in crate::api) fn until_claimable(
        &self,
        key: &[u8],
        group: &[u8],
        min_idle: Duration,
    ) -> Option<Duration> {
        let soonest = self.with_view(|view| {
            let (_, group) = ConsumerGroup::require(view, key, group)?;
            let mut idles =
                group.pending_by_time(view).flatten().map(|(_, pending)| pending.idle(view));
            Ok(idles.find(|&idle| idle < min_idle).map(|idle| min_idle - idle))
        });
        soonest.ok()?
    }
}

/// # Consumer groups: reading
///
/// A key of another type is an error.
impl Writer<'_> {
    /// Reads several streams as `consumer` of `group`. The result has each stream that has new
    /// entries, and every stream that is read with [`GroupRead::PendingAfter`], even if it has
    /// none. A missing key or group is an error.
    ///
    /// ```
    /// use rungdb::{GroupRead, GroupStart, XReadGroupOptions};
    /// # let db = rungdb::Db::in_memory()?;
    /// db.xgroup_create("jobs", "workers", GroupStart::END.creating_stream())?;
    /// db.xadd("jobs", [("task", "resize")])?;
    /// let one = XReadGroupOptions::new().count(1);
    /// for (key, jobs) in db.xreadgroup([("jobs", GroupRead::New)], "workers", "w1", &one)? {
    ///     db.xack(key, "workers", jobs.iter().map(|job| job.entry.id))?;
    /// }
    /// assert_eq!(db.xpending("jobs", "workers")?.count, 0);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn xreadgroup(
        &self,
        streams: impl IntoIterator<Item = (impl AsRef<[u8]>, GroupRead)>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        options: &XReadGroupOptions,
    ) -> Result<Vec<(Bytes, Vec<Delivery>)>> {
        let streams = Vec::from_iter(streams);
        let name = group.as_ref();
        let consumer = &Bytes::from(consumer.as_ref());
        let read_stream = |txn: &mut Txn, key: &[u8], from| {
            let (mut stream, mut group) = ConsumerGroup::require(txn.view(), key, name)?;
            group.touch_consumer(txn, key, &mut stream, consumer)?;
            let mut read = ConsumerRead { stream, group, consumer, options, delivered: Vec::new() };
            match from {
                GroupRead::New => read.deliver_new(txn)?,
                GroupRead::PendingAfter(id) => read.redeliver_pending(txn, id)?,
            }
            read.group.save(txn);
            if !read.delivered.is_empty() {
                txn.touch(key);
            }
            Ok((from != GroupRead::New || !read.delivered.is_empty())
                .then(|| (key.into(), read.delivered)))
        };
        self.atomically(|db| {
            streams
                .iter()
                .try_for_each(|(key, _)| db.require_group(key.as_ref(), name, IN_XREADGROUP))?;
            db.with_txn(|txn| {
                streams
                    .iter()
                    .filter_map(|(key, from)| read_stream(txn, key.as_ref(), *from).transpose())
                    .collect()
            })
        })
    }

    /// Acknowledges entries, so that they are no longer pending in `group`. Returns how many were
    /// pending, which is 0 for a missing key or group.
    pub fn xack(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
    ) -> Result<u64> {
        let key = key.as_ref();
        let name = group.as_ref();
        let ids = Vec::from_iter(ids);
        self.with_txn(|txn| {
            let Some((_, mut group)) = ConsumerGroup::at(txn.view(), key, name)? else {
                return Ok(0);
            };
            let mut count = 0;
            for &id in &ids {
                if group.remove_pending(txn, id)?.is_some() {
                    count += 1;
                }
            }
            if count > 0 {
                group.save(txn);
                txn.touch(key);
            }
            Ok(count)
        })
    }
}
