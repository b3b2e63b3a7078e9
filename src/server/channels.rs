//! Pub/Sub: the clients' subscriptions, and the messages that are waiting to be delivered.

use super::client_index::ClientIndex;
use super::clients::{ClientId, Clients};
use crate::algo::glob;
use crate::command::Answer;
use crate::types::Bytes;

/// Who gets a message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// The clients that used SUBSCRIBE or PSUBSCRIBE.
    Clients,
    /// Those and the app's subscriptions, as for a client's PUBLISH.
    ClientsAndApp,
    /// The clients that used SSUBSCRIBE.
    Shard,
}

pub(super) struct Message {
    pub channel: Bytes,
    pub payload: Bytes,
    pub audience: Audience,
}

#[derive(Default)]
pub(super) struct Channels {
    /// The subscriptions of SUBSCRIBE.
    pub named: ClientIndex,
    /// The subscriptions of PSUBSCRIBE.
    pub patterns: ClientIndex,
    /// The subscriptions of SSUBSCRIBE.
    pub sharded: ClientIndex,
    /// Messages of the running request. They are delivered when it ends, because those of a script
    /// that is stopped are dropped.
    pub outbox: Vec<Message>,
}

impl Channels {
    /// The number of channels and patterns to which a client is subscribed.
    pub fn count_of(&self, id: ClientId) -> usize {
        self.named.count_of(id) + self.patterns.count_of(id) + self.sharded.count_of(id)
    }

    pub fn memory_of(&self, id: ClientId) -> usize {
        self.named.memory_of(id) + self.patterns.memory_of(id) + self.sharded.memory_of(id)
    }

    /// The clients that get a message, each with its matching pattern if it used one.
    pub fn subscribers(
        &self,
        message: &Message,
    ) -> impl Iterator<Item = (ClientId, Option<&Bytes>)> {
        let Message { channel, audience, .. } = message;
        let is_sharded = *audience == Audience::Shard;
        let patterns =
            self.patterns.names().filter(move |it| !is_sharded && glob::matches(it, channel));
        let by_pattern = patterns
            .flat_map(|pattern| self.patterns.clients(pattern).map(move |id| (id, Some(pattern))));
        let by_name = if is_sharded { &self.sharded } else { &self.named };
        by_name.clients(channel).map(|id| (id, None)).chain(by_pattern)
    }

    pub fn deliver(&self, message: &Message, clients: &mut Clients) {
        let Message { channel, payload, audience } = message;
        for (id, pattern) in self.subscribers(message) {
            let kind = Bytes::from(match (audience, pattern) {
                (Audience::Shard, _) => "smessage",
                (_, Some(_)) => "pmessage",
                (_, None) => "message",
            });
            let parts = [&kind].into_iter().chain(pattern).chain([channel, payload]);
            clients.push(id, Answer::Push(parts.cloned().map(Answer::Bulk).collect()));
        }
    }

    pub fn remove_client(&mut self, id: ClientId) {
        self.named.remove_client(id);
        self.patterns.remove_client(id);
        self.sharded.remove_client(id);
    }
}
