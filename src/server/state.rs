//! The state that the server keeps between requests.

use std::time::Instant;

use super::blocked::{BlockedClient, BlockedClients};
use super::channels::{Channels, Message};
use super::clients::{ClientId, ClientStatus, Clients};
use super::databases::Databases;
use super::notifications::Notification;
use super::scripts::ScriptCache;
use super::settings::ServerSettings;
use super::watches::Watches;
use crate::command::Answer;
use crate::types::Event;

pub(super) struct ServerState {
    pub settings: ServerSettings,
    pub clients: Clients,
    pub channels: Channels,
    pub databases: Databases,
    /// The watches of each database.
    pub watches: Vec<Watches>,
    /// The blocked clients of each database.
    pub blocked: Vec<BlockedClients>,
    pub scripts: ScriptCache,
    /// Messages that the app's subscriptions get once the batch has committed.
    pub for_app: Vec<Event>,
    pub started: Instant,
    pub commands_run: u64,
}

impl ServerState {
    pub fn new(settings: ServerSettings, databases: Databases) -> Self {
        Self {
            settings,
            clients: Clients::default(),
            channels: Channels::default(),
            watches: (0..databases.count()).map(|_| Watches::default()).collect(),
            blocked: (0..databases.count()).map(|_| BlockedClients::default()).collect(),
            scripts: ScriptCache::default(),
            databases,
            for_app: Vec::new(),
            started: Instant::now(),
            commands_run: 0,
        }
    }

    /// Stops tracking which keys change, unless a watch, a blocked client or keyspace notifications
    /// need that.
    pub fn stop_tracking_if_unneeded(&mut self) {
        if self.databases.is_tracking()
            && self.watches.iter().all(Watches::is_empty)
            && self.blocked_count() == 0
            && !self.settings.notifications.is_on()
        {
            self.databases.set_tracking(false);
        }
    }

    pub fn blocked_count(&self) -> usize {
        self.blocked.iter().map(BlockedClients::len).sum()
    }

    pub fn blocked_client(&self, id: ClientId) -> Option<&BlockedClient> {
        self.blocked[self.clients[id].session.database].get(id)
    }

    /// Queues the messages of keyspace notifications, as far as `notify-keyspace-events` asks for
    /// them.
    pub fn notify(&mut self, index: usize, notifications: impl IntoIterator<Item = Notification>) {
        let messages = notifications
            .into_iter()
            .flat_map(|it| self.settings.notifications.messages(index, it));
        let message = |(channel, payload)| Message { channel, payload, is_for_app: false };
        self.channels.outbox.extend(messages.map(message));
    }

    /// Handles the events in a database's hook. No client's command made them: they are the app's
    /// writes and messages, and keys that have expired.
    pub fn handle_external_events(&mut self, index: usize) {
        for event in self.databases.take_external_events(index) {
            self.handle_external_event(index, event);
        }
    }

    pub fn handle_external_event(&mut self, index: usize, event: Event) {
        if let Event::Message { channel, payload } = event {
            return self.channels.outbox.push(Message { channel, payload, is_for_app: false });
        }
        self.note_change(index, &event);
        self.notify(index, Notification::of(&event));
    }

    /// Handles a change by a command between databases, which names its keyspace events itself.
    pub fn note_transferred(&mut self, index: usize, change: Event) {
        match change {
            Event::Expired(_) => self.handle_external_event(index, change),
            _ => self.note_change(index, &change),
        }
    }

    /// Passes a change on to the clients that depend on its key.
    pub fn note_change(&mut self, index: usize, change: &Event) {
        self.watches[index].note(change);
        self.blocked[index].note(change);
    }

    pub fn unwatch(&mut self, id: ClientId) {
        self.watches.iter_mut().for_each(|watches| watches.remove_client(id));
    }

    /// Delivers the queued messages to their subscribers.
    pub fn deliver(&mut self) {
        for message in std::mem::take(&mut self.channels.outbox) {
            self.channels.deliver(&message, &mut self.clients);
            let Message { channel, payload, is_for_app } = message;
            if is_for_app {
                self.for_app.push(Event::Message { channel, payload });
            }
        }
    }

    /// Unblocks a client with `answer`, and tells whether it was blocked.
    pub fn unblock(&mut self, id: ClientId, answer: Answer) -> bool {
        let was_waiting = self.blocked.iter_mut().any(|blocked| blocked.remove(id));
        if was_waiting {
            self.clients.reply(id, answer);
            self.clients.schedule(id);
        }
        was_waiting
    }

    /// Ends a client's subscriptions, watches and blocking command.
    pub fn clear_client_state(&mut self, id: ClientId) {
        self.channels.remove_client(id);
        self.unwatch(id);
        self.blocked.iter_mut().for_each(|blocked| _ = blocked.remove(id));
    }

    /// Moves a client on to `status`. The socket is closed after the batch.
    pub fn close(&mut self, id: ClientId, status: ClientStatus) {
        self.clear_client_state(id);
        let client = self.clients.touch(id);
        client.status = client.status.max(status);
    }

    /// Sends a client an error, and closes its connection.
    pub fn close_with_error(&mut self, id: ClientId, cause: &str) {
        self.clients.push(id, Answer::error(format!("ERR {cause}")));
        self.close(id, ClientStatus::Closing);
    }
}
