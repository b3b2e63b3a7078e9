//! The commands that move pending entries to another consumer, or release them.

use super::group::ConsumerGroup;
use super::store::{StreamValue, count_limit};
use crate::api::allowance::charged;
use crate::db::Writer;
use crate::error::Result;
use crate::storage::Txn;
use crate::types::{AutoClaimed, Bytes, ClaimTime, Nack, StreamId, XClaimOptions, XNackOptions};

/// XAUTOCLAIM examines this many pending entries for each one that it may return.
const SCANNED_PER_CLAIM: u64 = 10;

/// One call of XCLAIM or XAUTOCLAIM in progress.
struct Claim<'a> {
    stream: StreamValue,
    group: ConsumerGroup,
    consumer: Bytes,
    options: &'a XClaimOptions,
    result: AutoClaimed,
}

impl Claim<'_> {
    /// Claims the entry `id` if the options allow it. An entry that was deleted from the stream
    /// stops being pending instead.
    fn claim_entry(&mut self, txn: &mut Txn, id: StreamId) -> Result<()> {
        let options = self.options;
        let now = txn.view().now();
        let Some(mut entry) = self.stream.get(txn.view(), id)? else {
            if self.group.remove_pending(txn, id)?.is_some() {
                self.result.deleted.push(id);
            }
            return Ok(());
        };
        let deliveries = match self.group.pending(txn.view(), id)? {
            Some(old) if old.is_idle(txn.view(), options.min_idle) => old.deliveries,
            None if options.force => 1,
            _ => return Ok(()),
        };
        let time = match options.time {
            Some(ClaimTime::Ago(idle)) => now.saturating_sub(idle),
            Some(ClaimTime::At(time)) => time,
            None => now,
        };
        let holder = (&self.consumer, if (0..now).contains(&time) { time } else { now });
        let deliveries =
            options.deliveries.unwrap_or(deliveries.saturating_add(u64::from(!options.just_ids)));
        self.group.set_pending(txn, id, Some(holder), deliveries)?;
        self.group.consumer_mut(txn.view(), &self.consumer)?.active = Some(now);
        if options.just_ids {
            entry.fields.clear();
        }
        self.result.entries.push(charged(Ok(entry))?);
        Ok(())
    }
}

/// # Consumer groups: claiming and releasing entries
///
/// A missing key or group is a [`NotFound`](crate::ErrorKind::NotFound) error, and a key of another
/// type is an error too. If a claim finds that a pending entry was deleted from the stream, that
/// entry is no longer pending.
impl Writer<'_> {
    /// Runs `body` on a claim for `consumer`, who is created if new, and saves the group.
    fn claim(
        &self,
        [key, group, consumer]: [&[u8]; 3],
        options: &XClaimOptions,
        body: impl FnOnce(&mut Claim, &mut Txn) -> Result<()>,
    ) -> Result<AutoClaimed> {
        self.with_txn(|txn| {
            let (mut stream, mut group) = ConsumerGroup::require(txn.view(), key, group)?;
            let consumer = consumer.into();
            group.touch_consumer(txn, key, &mut stream, &consumer)?;
            group.state.last_delivered = group.state.last_delivered.max(options.last_delivered);
            let mut claim =
                Claim { stream, group, consumer, options, result: AutoClaimed::default() };
            body(&mut claim, txn)?;
            claim.group.save(txn);
            if claim.result.entries.len() + claim.result.deleted.len() > 0 {
                txn.touch(key);
            }
            Ok(claim.result)
        })
    }

    /// Transfers to `consumer` those of the pending entries `ids` that have been idle long enough,
    /// and returns them.
    pub fn xclaim(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        options: &XClaimOptions,
    ) -> Result<Vec<crate::types::StreamEntry>> {
        let names = [key.as_ref(), group.as_ref(), consumer.as_ref()];
        let ids = Vec::from_iter(ids);
        Ok(self
            .claim(names, options, |claim, txn| {
                ids.iter().try_for_each(|&id| claim.claim_entry(txn, id))
            })?
            .entries)
    }

    /// Like [`xclaim`](Self::xclaim), but finds up to `count` pending entries itself, starting at
    /// the id `start`. It examines at most ten times `count` entries.
    pub fn xautoclaim(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        start: StreamId,
        count: u64,
        options: &XClaimOptions,
    ) -> Result<AutoClaimed> {
        self.claim([key.as_ref(), group.as_ref(), consumer.as_ref()], options, |claim, txn| {
            let max_scanned = count_limit(count.checked_mul(SCANNED_PER_CLAIM));
            let ids = claim
                .group
                .all_pending(txn.view(), start.., false)
                .take(max_scanned.saturating_add(1));
            for (scanned, (id, _)) in ids.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
                if scanned == max_scanned
                    || (claim.result.entries.len() + claim.result.deleted.len()) as u64 == count
                {
                    claim.result.next = Some(id);
                    break;
                }
                claim.claim_entry(txn, id)?;
            }
            Ok(())
        })
    }

    /// Releases pending entries without acknowledging them, so that any consumer can claim them at
    /// once. Returns how many were released.
    pub fn xnack(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        ids: impl IntoIterator<Item = StreamId>,
        options: &XNackOptions,
    ) -> Result<u64> {
        let key = key.as_ref();
        let name = group.as_ref();
        let ids = Vec::from_iter(ids);
        self.with_txn(|txn| {
            let (stream, mut group) = ConsumerGroup::require(txn.view(), key, name)?;
            let mut count = 0;
            for &id in &ids {
                let before = match group.pending(txn.view(), id)? {
                    Some(old) => old.deliveries,
                    None if options.force && stream.get(txn.view(), id)?.is_some() => 0,
                    None => continue,
                };
                let deliveries = match options.reason {
                    Nack::Silent => before.saturating_sub(1),
                    Nack::Fail => before,
                    Nack::Fatal => u64::MAX,
                };
                group.set_pending(txn, id, None, options.deliveries.unwrap_or(deliveries))?;
                count += 1;
            }
            if count > 0 {
                group.save(txn);
                txn.touch(key);
            }
            Ok(count)
        })
    }
}
