//! Blocked clients. Each has its request run again when a key that it waits for has changed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};

use super::clients::Id;
use crate::db::{Reader, Wait, Wanted};
use crate::types::{Bytes, Event};

pub(super) struct Waiter {
    pub words: Rc<[Bytes]>,
    pub wanted: Wanted,
    pub limit: Option<Instant>,
    /// The limit, or sooner if time alone can give it a result.
    alarm: Option<Instant>,
    ticket: u64,
}

#[derive(Default)]
pub(super) struct Waits {
    by_client: HashMap<Id, Waiter>,
    /// In the order in which they came.
    by_key: HashMap<Bytes, BTreeMap<u64, Id>>,
    alarms: BTreeSet<(Instant, Id)>,
    /// Keys that have changed, in order, and the same as a set.
    ready: (VecDeque<Bytes>, HashSet<Bytes>),
    tickets: u64,
}

impl Waits {
    pub fn add(&mut self, id: Id, words: Vec<Bytes>, Wait { wanted, timeout }: Wait, db: &Reader) {
        self.tickets += 1;
        for key in &wanted.keys {
            self.by_key.entry(key.clone()).or_default().insert(self.tickets, id);
        }
        let (limit, ticket) = (Instant::now().checked_add(timeout), self.tickets);
        self.by_client
            .insert(id, Waiter { words: words.into(), wanted, limit, alarm: None, ticket });
        self.set_alarm(id, db);
    }

    /// After an attempt that failed.
    pub fn set_alarm(&mut self, id: Id, db: &Reader) {
        let Some(waiter) = self.by_client.get_mut(&id) else { return };
        let alarm = waiter.limit.into_iter().chain(waiter.wanted.retry_time(db)).min();
        if let Some(old) = std::mem::replace(&mut waiter.alarm, alarm) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(alarm.map(|alarm| (alarm, id)));
    }

    /// Tells whether it was waiting.
    pub fn remove(&mut self, id: Id) -> bool {
        let Some(Waiter { wanted, alarm, ticket, .. }) = self.by_client.remove(&id) else {
            return false;
        };
        alarm.inspect(|&alarm| _ = self.alarms.remove(&(alarm, id)));
        for key in &wanted.keys {
            let is_last =
                |queue: &mut BTreeMap<_, _>| queue.remove(&ticket).is_some() && queue.is_empty();
            if self.by_key.get_mut(key).is_some_and(is_last) {
                self.by_key.remove(key);
            }
        }
        true
    }

    pub fn get(&self, id: Id) -> Option<&Waiter> {
        self.by_client.get(&id)
    }

    pub fn len(&self) -> usize {
        self.by_client.len()
    }

    pub fn first_alarm(&self) -> Option<(Instant, Id)> {
        self.alarms.first().copied()
    }

    pub fn note(&mut self, event: &Event) {
        let (order, known) = &mut self.ready;
        let mut add = |key: &Bytes| order.extend(known.insert(key.clone()).then(|| key.clone()));
        match event.key() {
            Some(key) if self.by_key.contains_key(key) => add(key),
            Some(_) => {}
            None => self.by_key.keys().for_each(add),
        }
    }

    /// A key that has changed, and those who wait for it.
    pub fn next_ready(&mut self) -> Option<(Bytes, Vec<Id>)> {
        let key = self.ready.0.pop_front()?;
        self.ready.1.remove(&key);
        let ids = self.by_key.get(&key).into_iter().flat_map(BTreeMap::values).copied().collect();
        Some((key, ids))
    }
}
