//! WATCH: the keys that clients watch, and the clients whose EXEC must fail because one has
//! changed.

use hashbrown::{HashMap, HashSet};

use super::client_index::ClientIndex;
use super::clients::ClientId;
use crate::db::Reader;
use crate::error::Result;
use crate::types::{Bytes, Event, KeyType};

#[derive(Default)]
pub(super) struct Watches {
    /// Keys that existed when they were watched.
    present: ClientIndex,
    /// Keys that did not exist when they were watched. A flush, or the removal of an expired value,
    /// does not change them.
    absent: ClientIndex,
    /// The clients with a watched key that has been written.
    dirty: HashSet<ClientId>,
    /// For each client, the sum of its keys' [`expiry_count`]s at the time of WATCH.
    expiry_counts: HashMap<ClientId, u64>,
}

/// The number of things in a key that can expire: a hash's fields, or else the key itself. Without
/// a write it can only fall, so it shows an expiry that no commit has recorded yet.
fn expiry_count(key: &[u8], db: &Reader) -> Result<u64> {
    match db.key_type(key)? {
        Some(KeyType::Hash) => db.hlen(key),
        other => Ok(other.is_some().into()),
    }
}

pub(super) fn total_expiry_count(keys: &[Bytes], db: &Reader) -> Result<u64> {
    keys.iter().map(|key| expiry_count(key, db)).sum()
}

impl Watches {
    pub fn add(&mut self, id: ClientId, key: &[u8], db: &Reader) -> Result<()> {
        match expiry_count(key, db)? {
            0 => _ = self.absent.add(id, key),
            expiry_count if self.present.add(id, key) => {
                *self.expiry_counts.entry(id).or_default() += expiry_count
            }
            _ => {}
        }
        Ok(())
    }

    /// Marks the clients that watch the changed key as dirty.
    pub fn note(&mut self, event: &Event) {
        self.mark_dirty(event, true);
    }

    /// Handles a change to a stream's metadata, which counts for WATCH only if it creates or
    /// removes the key.
    pub fn note_metadata_change(&mut self, event: &Event) {
        self.mark_dirty(event, !matches!(event, Event::Written(_)));
    }

    /// Marks the clients that watch the event's key. Those for which the key existed are marked
    /// only `if_present`.
    fn mark_dirty(&mut self, event: &Event, if_present: bool) {
        let if_absent = matches!(event, Event::Written(_) | Event::Missed);
        let indexes = [if_present.then_some(&self.present), if_absent.then_some(&self.absent)];
        for index in indexes.into_iter().flatten() {
            match event.key() {
                Some(key) => self.dirty.extend(index.clients(key)),
                None => self.dirty.extend(index.names().flat_map(|key| index.clients(key))),
            }
        }
    }

    /// The client's keys that existed when it watched them.
    pub fn present_keys(&self, id: ClientId) -> Vec<Bytes> {
        self.present.names_of(id).cloned().collect()
    }

    /// Whether none of the client's keys has changed or expired, given the [`total_expiry_count`]
    /// that its [present keys](Self::present_keys) have now.
    pub fn are_unchanged(&self, id: ClientId, expiry_count: u64) -> bool {
        !self.dirty.contains(&id)
            && expiry_count == self.expiry_counts.get(&id).copied().unwrap_or(0)
    }

    pub fn count_of(&self, id: ClientId) -> usize {
        self.present.count_of(id) + self.absent.count_of(id)
    }

    pub fn memory_of(&self, id: ClientId) -> usize {
        self.present.memory_of(id) + self.absent.memory_of(id)
    }

    pub fn is_empty(&self) -> bool {
        self.present.is_empty() && self.absent.is_empty()
    }

    pub fn remove_client(&mut self, id: ClientId) {
        self.present.remove_client(id);
        self.absent.remove_client(id);
        self.dirty.remove(&id);
        self.expiry_counts.remove(&id);
    }
}
