//! CLIENT TRACKING: telling clients that keys which they may have cached have changed.
//!
//! As in Redis, keys are tracked by name, whatever their database.

use std::collections::BTreeMap;
use std::ops::Bound;

use hashbrown::HashMap;

use super::channels::Channels;
use super::client_index::ClientIndex;
use super::clients::{ClientId, Clients};
use super::limits::TRACKED_KEYS;
use super::reply::Protocol;
use crate::command::Answer;
use crate::types::{Bytes, Event};

/// Which keys a client is told about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TrackingMode {
    /// Those that it has read.
    Reads,
    /// Those that it has read right after CLIENT CACHING YES.
    OptIn,
    /// Those that it has read, unless right after CLIENT CACHING NO.
    OptOut,
    /// All that start with one of its prefixes.
    Broadcast,
}

/// The settings of a client that has tracking on.
pub(super) struct Tracker {
    pub mode: TrackingMode,
    /// The client that gets the messages in its place.
    pub redirect: Option<ClientId>,
    /// Whether a message has been lost because that client was gone.
    pub is_redirect_broken: bool,
    /// Whether the client is not told of its own writes.
    pub is_noloop: bool,
    /// Whether CLIENT CACHING applies to the client's next command or transaction.
    pub has_opted: bool,
}

#[derive(Default)]
pub(super) struct Tracking {
    pub trackers: HashMap<ClientId, Tracker>,
    /// The keys that clients have read, and not been told about since.
    pub keys: ClientIndex,
    /// The prefixes of the clients in broadcast mode.
    pub prefixes: ClientIndex,
    /// The messages that are due after the running request: a client and a key, or `None` for all.
    stale: Vec<(ClientId, Option<Bytes>)>,
    /// The keys to broadcast then, each with its writer if there was only one, and that a client.
    changed: BTreeMap<Bytes, Option<ClientId>>,
}

impl Tracking {
    pub fn is_empty(&self) -> bool {
        self.trackers.is_empty()
    }

    /// Whether the keys of the client's current read are to be remembered.
    pub fn remembers_reads_of(&self, id: ClientId) -> bool {
        self.trackers.get(&id).is_some_and(|tracker| match tracker.mode {
            TrackingMode::Reads => true,
            TrackingMode::OptIn => tracker.has_opted,
            TrackingMode::OptOut => !tracker.has_opted,
            TrackingMode::Broadcast => false,
        })
    }

    /// Remembers that a client has read a key. If that makes too many, some are invalidated.
    pub fn remember(&mut self, id: ClientId, key: &[u8]) {
        self.keys.add(id, key);
        if self.keys.names().len() > TRACKED_KEYS {
            for key in Vec::from_iter(self.keys.names().take(TRACKED_KEYS / 256).cloned()) {
                self.invalidate(&key, None);
            }
        }
    }

    /// Queues the messages for a change, which the client `by` has made if any has.
    pub fn note(&mut self, change: &Event, by: Option<ClientId>) {
        if self.is_empty() {
            return;
        }
        let Some(key) = change.key() else {
            self.keys = ClientIndex::default();
            self.stale = self.trackers.keys().map(|&id| (id, None)).collect();
            return;
        };
        let by = by.filter(|_| !matches!(change, Event::Expired(_)));
        self.invalidate(key, by);
        if !self.prefixes.is_empty() {
            let writer = self.changed.entry(key.clone()).or_insert(by);
            *writer = writer.filter(|&id| Some(id) == by);
        }
    }

    fn invalidate(&mut self, key: &Bytes, by: Option<ClientId>) {
        for id in Vec::from_iter(self.keys.clients(key)) {
            self.keys.remove(id, key);
            if !self.is_muted(id, by) {
                self.stale.push((id, Some(key.clone())));
            }
        }
    }

    /// Whether NOLOOP keeps a write `by` that client from the client `id`.
    fn is_muted(&self, id: ClientId, by: Option<ClientId>) -> bool {
        by == Some(id) && self.trackers.get(&id).is_some_and(|tracker| tracker.is_noloop)
    }

    /// Sends the queued messages.
    pub fn deliver(&mut self, clients: &mut Clients, channels: &Channels) {
        for (id, key) in std::mem::take(&mut self.stale) {
            self.send(id, key.map(|key| vec![key]), clients, channels);
        }
        if self.changed.is_empty() {
            return;
        }
        let changed = std::mem::take(&mut self.changed);
        let starting_with = |prefix: Bytes| {
            let from = changed.range::<Bytes, _>((Bound::Included(&prefix), Bound::Unbounded));
            from.take_while(move |(key, _)| key.starts_with(&prefix))
        };
        let used = self.prefixes.names().filter(|&it| starting_with(it.clone()).next().is_some());
        for prefix in Vec::from_iter(used.cloned()) {
            for id in Vec::from_iter(self.prefixes.clients(&prefix)) {
                let heard =
                    starting_with(prefix.clone()).filter(|(_, by)| !self.is_muted(id, **by));
                let keys = Vec::from_iter(heard.map(|(key, _)| key.clone()));
                if !keys.is_empty() {
                    self.send(id, Some(keys), clients, channels);
                }
            }
        }
    }

    /// Tells a client that `keys` have changed, or with `None` that any may have. In RESP2 only a
    /// subscriber to which the messages are redirected can be told.
    fn send(
        &mut self,
        id: ClientId,
        keys: Option<Vec<Bytes>>,
        clients: &mut Clients,
        channels: &Channels,
    ) {
        let Some(tracker) = self.trackers.get_mut(&id) else { return };
        let target = tracker.redirect.unwrap_or(id);
        match clients.all.get(&target).map(|client| client.session.protocol) {
            Some(Protocol::Resp3) => {
                clients.push(target, Answer::Push(vec!["invalidate".into(), keys.into()]));
            }
            Some(Protocol::Resp2)
                if tracker.redirect.is_some() && channels.count_of(target) > 0 =>
            {
                let parts = vec!["message".into(), "__redis__:invalidate".into(), keys.into()];
                clients.push(target, Answer::Push(parts));
            }
            Some(Protocol::Resp2) => {}
            None => {
                tracker.is_redirect_broken = true;
                if clients[id].session.protocol == Protocol::Resp3 {
                    let parts = vec!["tracking-redir-broken".into(), (target as u64).into()];
                    clients.push(id, Answer::Push(parts));
                }
            }
        }
    }

    pub fn remove_client(&mut self, id: ClientId) {
        self.trackers.remove(&id);
        self.keys.remove_client(id);
        self.prefixes.remove_client(id);
    }
}
