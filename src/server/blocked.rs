//! Blocked clients. Each has its request run again when a key that it waits for has changed.
//!
//! Clients that wait for the same thing share a queue. Once the oldest of them has found nothing,
//! the others are not tried, so a change costs only as much as the clients that it serves.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};

use super::client_index::weight_of;
use super::clients::ClientId;
use super::request;
use crate::command::Answer;
use crate::db::{DeferredWait, Reader, WaitCondition};
use crate::types::{Bytes, Event, KeyType};

/// What a blocked client waits for at a key. Clients with equal demands compete for the same items.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Demand {
    /// An element to pop from a key of this type.
    Element(KeyType),
    /// A stream's entry that is new to the consumer group of this name.
    GroupEntry(Bytes),
    /// Something for which this client competes with no other.
    Own(ClientId),
}

/// Clients by their sequence numbers, and so the oldest first.
type WaitQueue = BTreeMap<u64, ClientId>;

/// The oldest client of each of a key's queues, with its demand, by its sequence number.
pub(super) type QueueHeads = BTreeMap<u64, (ClientId, Demand)>;

/// The clients that are blocked on one key.
#[derive(Default)]
struct KeyWaiters {
    queues: HashMap<Demand, WaitQueue>,
    /// The key's deadline as of its last change, in Unix milliseconds.
    deadline: Option<i64>,
}

pub(super) struct BlockedClient {
    /// The request to run again.
    pub words: Rc<[Bytes]>,
    /// Whether that request may write.
    is_write: bool,
    pub condition: WaitCondition,
    demand: Demand,
    /// Roughly the bytes that all this takes.
    pub memory: usize,
    /// When the command times out, or `None` for never.
    pub limit: Option<Instant>,
    /// When to look at the client again: at its timeout, or sooner if time alone can give it a
    /// result.
    wake_at: Option<Instant>,
    /// The client's position in the order of blocking.
    sequence: u64,
}

impl BlockedClient {
    /// The reply when the time is up. Only WAIT waits for no key, and it counts replicas.
    pub fn timeout_answer(&self) -> Answer {
        if self.condition.keys.is_empty() { Answer::Integer(0) } else { Answer::NilArray }
    }
}

#[derive(Default)]
pub(super) struct BlockedClients {
    by_client: HashMap<ClientId, BlockedClient>,
    by_key: HashMap<Bytes, KeyWaiters>,
    wake_times: BTreeSet<(Instant, ClientId)>,
    /// The keys that have changed and have blocked clients, in the order of their changes.
    ready: VecDeque<Bytes>,
    /// The keys in `ready`, for finding duplicates.
    ready_set: HashSet<Bytes>,
    last_sequence: u64,
}

impl BlockedClients {
    pub fn add(
        &mut self,
        id: ClientId,
        words: Vec<Bytes>,
        is_write: bool,
        demand: Demand,
        DeferredWait { condition, timeout }: DeferredWait,
        db: &Reader,
    ) {
        self.last_sequence += 1;
        for key in &condition.keys {
            let queues = &mut self.by_key.entry(key.clone()).or_default().queues;
            queues.entry(demand.clone()).or_default().insert(self.last_sequence, id);
        }
        let limit = Instant::now().checked_add(timeout);
        let sequence = self.last_sequence;
        self.by_client.insert(
            id,
            BlockedClient {
                memory: request::size(&words) + weight_of(&condition.keys),
                words: words.into(),
                is_write,
                condition,
                demand,
                limit,
                wake_at: None,
                sequence,
            },
        );
        self.schedule_wake(id, db);
    }

    /// Sets when to look at a client again, after its command has found nothing.
    pub fn schedule_wake(&mut self, id: ClientId, db: &Reader) {
        let Some(waiter) = self.by_client.get_mut(&id) else { return };
        let wake_at = waiter.limit.into_iter().chain(waiter.condition.retry_time(db)).min();
        if let Some(old) = std::mem::replace(&mut waiter.wake_at, wake_at) {
            self.wake_times.remove(&(old, id));
        }
        if let Some(time) = wake_at {
            self.wake_times.insert((time, id));
        }
    }

    /// Removes a client, and tells whether it was blocked.
    pub fn remove(&mut self, id: ClientId) -> bool {
        let Some(BlockedClient { condition, demand, wake_at, sequence, .. }) =
            self.by_client.remove(&id)
        else {
            return false;
        };
        if let Some(time) = wake_at {
            self.wake_times.remove(&(time, id));
        }
        for key in &condition.keys {
            let Some(KeyWaiters { queues, .. }) = self.by_key.get_mut(key) else { continue };
            let is_last = |it: &mut WaitQueue| it.remove(&sequence).is_some() && it.is_empty();
            if queues.get_mut(&demand).is_some_and(is_last) {
                queues.remove(&demand);
            }
            if queues.is_empty() {
                self.by_key.remove(key);
            }
        }
        true
    }

    pub fn get(&self, id: ClientId) -> Option<&BlockedClient> {
        self.by_client.get(&id)
    }

    pub fn len(&self) -> usize {
        self.by_client.len()
    }

    pub fn next_wake(&self) -> Option<(Instant, ClientId)> {
        self.wake_times.first().copied()
    }

    /// Whether any client is to be looked at by `now`.
    pub fn is_due(&self, now: Instant) -> bool {
        !self.ready.is_empty() || self.next_wake().is_some_and(|(time, _)| time <= now)
    }

    /// Whether a client whose request may write is to be looked at by `now`, for a key that has
    /// changed or because its time has come.
    pub fn is_write_due(&self, now: Instant) -> bool {
        let ready = self.ready.iter().filter_map(|key| self.by_key.get(key));
        let woken = self.wake_times.iter().take_while(|(time, _)| *time <= now).map(|(_, id)| id);
        let ready = ready.flat_map(|it| it.queues.values()).filter_map(|it| it.values().next());
        ready.chain(woken).any(|id| self.by_client[id].is_write)
    }

    /// Marks the key of a change as ready, if a client is blocked on it. An event without a key
    /// marks all such keys.
    pub fn note(&mut self, event: &Event) {
        let mut add = |key: &Bytes| {
            if self.ready_set.insert(key.clone()) {
                self.ready.push_back(key.clone());
            }
        };
        match event.key() {
            Some(key) if self.by_key.contains_key(key) => add(key),
            Some(_) => {}
            None => self.by_key.keys().for_each(add),
        }
    }

    /// Takes a key that has changed, with the oldest client of each of its queues.
    pub fn next_ready(&mut self) -> Option<(Bytes, QueueHeads)> {
        let key = self.ready.pop_front()?;
        self.ready_set.remove(&key);
        let demands = self.by_key.get(&key).into_iter().flat_map(|it| it.queues.keys());
        let oldest = demands.filter_map(|demand| self.oldest(&key, demand)).collect();
        Some((key, oldest))
    }

    /// The sequence number, id and demand of the oldest client in one of a key's queues.
    pub fn oldest(&self, key: &[u8], demand: &Demand) -> Option<(u64, (ClientId, Demand))> {
        let (&sequence, &id) = self.by_key.get(key)?.queues.get(demand)?.first_key_value()?;
        Some((sequence, (id, demand.clone())))
    }

    /// Sets the wake times of a stream's group readers anew if it now expires sooner, as its expiry
    /// ends their wait. Most of them were not retried after the change.
    pub fn follow_deadline(&mut self, key: &[u8], db: &Reader) {
        let Some(KeyWaiters { queues, deadline }) = self.by_key.get_mut(key) else { return };
        let new = db.deadline(key, false).ok().flatten().flatten();
        let old = std::mem::replace(deadline, new);
        if new.is_some_and(|new| old.is_none_or(|old| new < old)) {
            let groups = queues.iter().filter(|(it, _)| matches!(it, Demand::GroupEntry(_)));
            for id in Vec::from_iter(groups.flat_map(|(_, queue)| queue.values().copied())) {
                self.schedule_wake(id, db);
            }
        }
    }
}
