//! The state that the server keeps between requests.

use std::collections::BTreeSet;
use std::time::Instant;

use super::blocked::{BlockedClient, BlockedClients};
use super::channels::{Audience, Channels, Message};
use super::clients::{ClientId, ClientStatus, Clients};
use super::command_log::{SlowLog, unix_time};
use super::databases::Databases;
use super::notifications::Notification;
use super::scripts::ScriptCache;
use super::settings::ServerSettings;
use super::statistics::Statistics;
use super::tracking::Tracking;
use super::watches::Watches;
use crate::command::Answer;
use crate::types::{Bytes, Event};

pub(super) struct ServerState {
    pub settings: ServerSettings,
    pub clients: Clients,
    pub channels: Channels,
    pub databases: Databases,
    /// The watches of each database.
    pub watches: Vec<Watches>,
    /// The blocked clients of each database.
    pub blocked: Vec<BlockedClients>,
    pub tracking: Tracking,
    pub scripts: ScriptCache,
    /// The clients that have run MONITOR.
    pub monitors: BTreeSet<ClientId>,
    /// The lines about a monitor's own running request, which follow its reply.
    pub own_monitor_lines: Vec<(ClientId, Bytes)>,
    pub slow_log: SlowLog,
    pub statistics: Statistics,
    /// The memory of each database, as last seen.
    database_memory: Vec<usize>,
    /// When the last SAVE was, or else the start, in Unix seconds.
    pub saved_at: u64,
    /// How many commands have changed data since then.
    pub changes_since_save: u64,
    /// Whether SHUTDOWN has asked the server to end.
    pub is_shutting_down: bool,
    /// Messages that the app's subscriptions get once the batch has committed.
    pub for_app: Vec<Event>,
    pub started: Instant,
}

impl ServerState {
    pub fn new(settings: ServerSettings, databases: Databases) -> Self {
        let mut clients = Clients::default();
        clients.set_memory_limit(settings.client_memory);
        Self {
            settings,
            clients,
            channels: Channels::default(),
            watches: (0..databases.count()).map(|_| Watches::default()).collect(),
            blocked: (0..databases.count()).map(|_| BlockedClients::default()).collect(),
            scripts: ScriptCache::default(),
            tracking: Tracking::default(),
            monitors: BTreeSet::new(),
            own_monitor_lines: Vec::new(),
            slow_log: SlowLog::default(),
            statistics: Statistics::default(),
            database_memory: vec![0; databases.count()],
            saved_at: unix_time().as_secs(),
            changes_since_save: 0,
            is_shutting_down: false,
            databases,
            for_app: Vec::new(),
            started: Instant::now(),
        }
    }

    /// Stops tracking which keys change, unless a watch, a blocked client, CLIENT TRACKING or
    /// keyspace notifications need that.
    pub fn stop_tracking_if_unneeded(&mut self) {
        if self.databases.is_tracking()
            && self.watches.iter().all(Watches::is_empty)
            && self.blocked_count() == 0
            && self.tracking.is_empty()
            && !self.settings.notifications.is_on()
        {
            self.databases.set_tracking(false);
        }
    }

    /// Whether clients are told of keys that expire, so that those must be removed on time.
    pub fn announces_expiry(&self) -> bool {
        self.settings.notifications.has(b'x') || !self.tracking.is_empty()
    }

    /// The bytes of the databases and the clients.
    pub fn used_memory(&self) -> usize {
        self.database_memory.iter().sum::<usize>() + self.clients.memory()
    }

    /// Records the memory that a database takes now.
    pub fn note_memory(&mut self, index: usize, bytes: usize) {
        self.database_memory[index] = bytes;
        self.statistics.peak_memory = self.statistics.peak_memory.max(self.used_memory());
    }

    /// Counts all of a client's memory anew, which may evict it or others.
    pub fn recount(&mut self, id: ClientId) {
        self.clients[id].index_memory = self.channels.memory_of(id)
            + self.watches.iter().map(|watches| watches.memory_of(id)).sum::<usize>()
            + self.tracking.keys.memory_of(id)
            + self.tracking.prefixes.memory_of(id)
            + self.blocked_client(id).map_or(0, |blocked| blocked.memory);
        self.clients.recount(id);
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
        let message =
            |(channel, payload)| Message { channel, payload, audience: Audience::Clients };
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
            return self.channels.outbox.push(Message {
                channel,
                payload,
                audience: Audience::Clients,
            });
        }
        self.note_change(index, &event, None);
        self.notify(index, Notification::of(&event));
    }

    /// Handles a change by a command between databases, which names its keyspace events itself.
    pub fn note_transferred(&mut self, index: usize, change: Event, by: ClientId) {
        match change {
            Event::Expired(_) => self.handle_external_event(index, change),
            _ => self.note_change(index, &change, Some(by)),
        }
    }

    /// Passes a change on to the clients that depend on its key. `by` is the client that made it, if
    /// one did.
    pub fn note_change(&mut self, index: usize, change: &Event, by: Option<ClientId>) {
        self.tracking.note(change, by);
        self.watches[index].note(change);
        self.blocked[index].note(change);
    }

    pub fn unwatch(&mut self, id: ClientId) {
        self.watches.iter_mut().for_each(|watches| watches.remove_client(id));
    }

    /// Delivers the queued messages to subscribers, tracking clients and monitors.
    pub fn deliver(&mut self) {
        for (id, line) in self.own_monitor_lines.drain(..) {
            self.clients.push(id, Answer::Status(line));
        }
        self.tracking.deliver(&mut self.clients, &self.channels);
        for message in std::mem::take(&mut self.channels.outbox) {
            self.channels.deliver(&message, &mut self.clients);
            let Message { channel, payload, audience } = message;
            if audience == Audience::ClientsAndApp {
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

    /// Unblocks a client as if its time were up, and tells whether it was blocked.
    pub fn time_out(&mut self, id: ClientId) -> bool {
        let answer =
            self.blocked.iter().find_map(|it| it.get(id)).map(BlockedClient::timeout_answer);
        answer.is_some_and(|answer| self.unblock(id, answer))
    }

    /// Ends a client's subscriptions, watches, tracking, monitoring and blocking command.
    pub fn clear_client_state(&mut self, id: ClientId) {
        self.channels.remove_client(id);
        self.tracking.remove_client(id);
        self.monitors.remove(&id);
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
