//! WATCH: which clients have seen a key change.

use hashbrown::{HashMap, HashSet};

use super::clients::Id;
use super::roster::Roster;
use crate::db::Reader;
use crate::error::Result;
use crate::types::{Event, KeyType};

#[derive(Default)]
pub(super) struct Watches {
    /// Keys that existed when they were watched.
    present: Roster,
    /// The others, to which a flush or the removal of an expired value makes no difference.
    absent: Roster,
    spoilt: HashSet<Id>,
    /// The sum of the [`weight`]s of each client's keys, as it saw them.
    seen: HashMap<Id, u64>,
}

/// Without a write, this changes only when the key or one of its fields expires, and then it falls.
fn weight(key: &[u8], db: &Reader) -> Result<u64> {
    match db.key_type(key)? {
        Some(KeyType::Hash) => db.hlen(key),
        other => Ok(other.is_some().into()),
    }
}

impl Watches {
    pub fn add(&mut self, id: Id, key: &[u8], db: &Reader) -> Result<()> {
        match weight(key, db)? {
            0 => _ = self.absent.add(id, key),
            weight if self.present.add(id, key) => *self.seen.entry(id).or_default() += weight,
            _ => {}
        }
        Ok(())
    }

    pub fn note(&mut self, event: &Event) {
        self.spoil(event, true);
    }

    /// Notes an event that matters only if it makes or removes its key.
    pub fn note_slight(&mut self, event: &Event) {
        self.spoil(event, !matches!(event, Event::Written(_)));
    }

    fn spoil(&mut self, event: &Event, if_present: bool) {
        let if_absent = matches!(event, Event::Written(_) | Event::Missed);
        let rosters = [if_present.then_some(&self.present), if_absent.then_some(&self.absent)];
        for roster in rosters.into_iter().flatten() {
            match event.key() {
                Some(key) => self.spoilt.extend(roster.clients(key)),
                None => self.spoilt.extend(roster.names().flat_map(|key| roster.clients(key))),
            }
        }
    }

    /// Whether none of the client's keys has changed or expired.
    pub fn hold(&self, id: Id, db: &Reader) -> Result<bool> {
        let now: u64 = self.present.names_of(id).map(|key| weight(key, db)).sum::<Result<_>>()?;
        Ok(!self.spoilt.contains(&id) && now == self.seen.get(&id).copied().unwrap_or(0))
    }

    pub fn count_of(&self, id: Id) -> usize {
        self.present.count_of(id) + self.absent.count_of(id)
    }

    pub fn is_empty(&self) -> bool {
        self.present.is_empty() && self.absent.is_empty()
    }

    pub fn forget(&mut self, id: Id) {
        self.present.forget(id);
        self.absent.forget(id);
        self.spoilt.remove(&id);
        self.seen.remove(&id);
    }
}
