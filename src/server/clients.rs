//! The connected clients, with lists of those that have requests to run and those that have output
//! to send.
//!
//! A client is removed only after a batch has ended, so its id stays valid throughout one.
//!
//! The memory of all clients is counted together. Beyond its limit, those that hold the most are
//! evicted.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::time::Instant;

use hashbrown::HashMap;

use super::connection::Connection;
use super::limits::{AUTHENTICATED, Limits, MAX_DATABASES, MESSAGE_BACKLOG, UNAUTHENTICATED};
use super::multi::Multi;
use super::output::{MemoryMeter, Output};
use super::reply::Protocol;
use super::request;
use super::socket::Accepted;
use crate::command::Answer;
use crate::types::Bytes;

pub(super) type ClientId = usize;

/// The stages of a connection, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ClientStatus {
    Open,
    /// No more requests are run, and the connection closes once its replies are sent.
    Closing,
    /// The connection closes after this batch, and its unsent replies are dropped.
    Dead,
}

/// Where a request runs. Each lane has a queue of clients, and batches of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    /// On a view of the database with this number, or in a transaction on it.
    Database(usize),
    /// With no database locked, for a command that commits to several.
    Several,
}

impl Lane {
    fn position(self) -> usize {
        match self {
            Self::Database(index) => index,
            Self::Several => MAX_DATABASES,
        }
    }
}

/// What the server knows of the commands that are queued since MULTI.
#[derive(Default)]
pub(super) struct QueuedCommands {
    /// The memory that they take.
    pub bytes: usize,
    /// The database that they leave selected.
    pub selected: usize,
    /// The database that they write to, if any.
    pub written: Option<usize>,
    /// Whether one of them may start to track which keys change.
    pub may_track_changes: bool,
}

/// The state of a client that RESET clears.
#[derive(Default)]
pub(super) struct ClientSession {
    pub protocol: Protocol,
    pub is_authenticated: bool,
    pub name: Bytes,
    /// The selected database.
    pub database: usize,
    pub multi: Multi<Vec<Bytes>>,
    pub queued: QueuedCommands,
    /// How many of the next replies CLIENT REPLY suppresses.
    pub muted: u64,
}

pub(super) struct Client {
    pub connection: Connection,
    pub session: ClientSession,
    pub status: ClientStatus,
    /// Whether the client has ever authenticated, even if RESET has come since.
    pub has_authenticated: bool,
    /// The client's address, and the server's.
    pub addresses: [String; 2],
    /// The name and version of the client's library, from CLIENT SETINFO.
    pub library: [Bytes; 2],
    pub connected_at: Instant,
    pub last_active: Instant,
    pub last_command: &'static str,
    /// Whether the client's requests wait until it has read more of its replies.
    pub is_paused: bool,
    /// A request that has been read, and waits for a transaction or for another lane.
    pub held: Option<(Vec<Bytes>, Lane)>,
    /// The database to which the client's script has turned out to write, if that is not the
    /// selected one. The script is run again in that lane.
    pub script_database: Option<usize>,
    /// The memory of the client's subscriptions, watches, tracked keys and blocking command.
    pub index_memory: usize,
    /// The bytes that the meter counts for the client, besides its output.
    counted: usize,
    /// The bytes of the messages that have been written since the last reply, sent or not.
    message_bytes: usize,
    is_runnable: bool,
    /// The length of the client's output before this batch, if the batch has touched the client.
    output_before_batch: Option<usize>,
}

impl Client {
    /// The lane in which the client's next request starts.
    pub fn lane(&self) -> Lane {
        self.held.as_ref().map_or(Lane::Database(self.session.database), |(_, lane)| *lane)
    }

    pub fn limits(&self) -> &'static Limits {
        if self.session.is_authenticated { &AUTHENTICATED } else { &UNAUTHENTICATED }
    }

    /// Whether the client has so many unsent replies that its requests must wait.
    pub fn has_reply_backlog(&self) -> bool {
        self.connection.output.len() > self.limits().backlog
    }

    fn queued_bytes(&self) -> usize {
        if self.session.multi.is_open() { self.session.queued.bytes } else { 0 }
    }

    pub fn is_over_input_limit(&self) -> bool {
        self.connection.pending() + self.queued_bytes() > self.limits().input
    }

    /// The memory that the client takes, besides its output.
    fn memory(&self) -> usize {
        let held = self.held.as_ref().map_or(0, |(words, _)| request::size(words));
        let names = self.session.name.len() + self.library[0].len() + self.library[1].len();
        self.connection.input_memory() + self.queued_bytes() + held + names + self.index_memory
    }

    fn write(&mut self, answer: Answer) {
        if self.status != ClientStatus::Dead {
            self.session.protocol.write(answer, &mut self.connection.output);
        }
    }
}

#[derive(Default)]
pub(super) struct Clients {
    pub all: HashMap<ClientId, Client>,
    /// For each lane, the clients that may have a request to run, in the order in which they are
    /// served.
    runnable: [VecDeque<ClientId>; MAX_DATABASES + 1],
    /// The clients whose output is sent, and whose status is checked, when the batch ends.
    touched: Vec<ClientId>,
    /// The id of the newest client. Ids count from one.
    pub last_id: ClientId,
    meter: Rc<MemoryMeter>,
    /// The most bytes that all clients hold together, or 0 for no limit.
    memory_limit: usize,
    /// How many clients have been closed for the memory that they held.
    pub evicted: u64,
}

impl Clients {
    pub fn add(
        &mut self,
        Accepted { stream, addresses }: Accepted,
        is_authenticated: bool,
    ) -> ClientId {
        let client = Client {
            connection: Connection::new(stream, Output::new(self.meter.clone())),
            session: ClientSession { is_authenticated, ..ClientSession::default() },
            status: ClientStatus::Open,
            has_authenticated: false,
            addresses,
            library: Default::default(),
            connected_at: Instant::now(),
            last_active: Instant::now(),
            last_command: "NULL",
            is_paused: false,
            held: None,
            script_database: None,
            index_memory: 0,
            counted: 0,
            message_bytes: 0,
            is_runnable: false,
            output_before_batch: None,
        };
        self.last_id += 1;
        self.all.insert(self.last_id, client);
        self.last_id
    }

    pub fn remove(&mut self, id: ClientId) {
        self.meter.replace(self.all.remove(&id).map_or(0, |client| client.counted), 0);
    }

    /// The bytes that all clients hold.
    pub fn memory(&self) -> usize {
        self.meter.total()
    }

    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.memory_limit = bytes;
    }

    /// Counts a client's memory anew, and keeps all clients within their limit.
    pub fn recount(&mut self, id: ClientId) {
        let client = &mut self[id];
        let new = if client.status == ClientStatus::Dead { 0 } else { client.memory() };
        let old = std::mem::replace(&mut client.counted, new);
        self.meter.replace(old, new);
        self.keep_within_limit();
    }

    #[inline]
    fn keep_within_limit(&mut self) {
        while self.memory_limit > 0 && self.meter.total() > self.memory_limit {
            let sizes =
                self.all.iter().map(|(&id, it)| (it.counted + it.connection.output.len(), id));
            let Some((1.., largest)) = sizes.max() else { return };
            self.evict(largest);
        }
    }

    /// Frees a client's buffers now, and has it removed after the batch.
    #[cold]
    fn evict(&mut self, id: ClientId) {
        let client = self.touch(id);
        client.status = ClientStatus::Dead;
        client.connection.discard_input();
        client.connection.output.clear();
        client.held = None;
        let counted = std::mem::take(&mut client.counted);
        self.meter.replace(counted, 0);
        self.evicted += 1;
    }

    /// The ids of the clients that are not dead, oldest first.
    pub fn ids(&self) -> Vec<ClientId> {
        let open = self.all.iter().filter(|(_, client)| client.status != ClientStatus::Dead);
        let mut ids = Vec::from_iter(open.map(|(&id, _)| id));
        ids.sort_unstable();
        ids
    }

    /// Adds a client to the runnable ones, unless it is among them.
    pub fn schedule(&mut self, id: ClientId) {
        if !std::mem::replace(&mut self[id].is_runnable, true) {
            let lane = self[id].lane();
            self.runnable[lane.position()].push_back(id);
        }
    }

    /// Like [`Self::schedule`], ahead of the others.
    pub fn schedule_first(&mut self, id: ClientId) {
        if !std::mem::replace(&mut self[id].is_runnable, true) {
            let lane = self[id].lane();
            self.runnable[lane.position()].push_front(id);
        }
    }

    pub fn is_any_runnable(&self) -> bool {
        self.runnable.iter().any(|queue| !queue.is_empty())
    }

    pub fn has_runnable(&self, lane: Lane) -> bool {
        !self.runnable[lane.position()].is_empty()
    }

    pub fn next_runnable(&mut self, lane: Lane) -> Option<ClientId> {
        while let Some(id) = self.runnable[lane.position()].pop_front() {
            if let Some(client) = self.all.get_mut(&id) {
                client.is_runnable = false;
                return Some(id);
            }
        }
        None
    }

    /// Adds a client to those that are attended to when the batch ends, and returns it.
    pub fn touch(&mut self, id: ClientId) -> &mut Client {
        let client = self.all.get_mut(&id).expect("a client is removed only after a batch");
        if client.output_before_batch.is_none() {
            client.output_before_batch = Some(client.connection.output.len());
            self.touched.push(id);
        }
        client
    }

    pub fn next_touched(&mut self) -> Option<ClientId> {
        let id = self.touched.pop()?;
        self[id].output_before_batch = None;
        Some(id)
    }

    /// Writes the reply to a request, unless CLIENT REPLY suppresses it. It never suppresses the
    /// confirmations of subscriptions.
    pub fn reply(&mut self, id: ClientId, answer: Answer) {
        let client = self.touch(id);
        let is_muted = client.session.muted > 0;
        client.session.muted -= u64::from(is_muted);
        if !is_muted || matches!(answer, Answer::Several(_)) {
            client.write(answer);
            client.message_bytes = 0;
            self.keep_within_limit();
        }
    }

    /// Writes an unrequested message. A client that is too far behind with its messages is evicted
    /// instead. Those before its last reply are not counted: a backlog would have held its request up.
    pub fn push(&mut self, id: ClientId, message: Answer) {
        let client = self.touch(id);
        let unsent = client.connection.output.len();
        let backlog = client.message_bytes.min(unsent);
        if backlog > MESSAGE_BACKLOG {
            self.evict(id);
        } else {
            client.write(message);
            client.message_bytes = backlog + (client.connection.output.len() - unsent);
            self.keep_within_limit();
        }
    }

    /// Drops the output of a batch whose commit has failed. Each client that had any gets `failure`
    /// instead, and is closed.
    pub fn retract_output(&mut self, failure: impl Fn() -> Answer) {
        for id in self.touched.clone() {
            let client = &mut self[id];
            let output = &mut client.connection.output;
            if let Some(len) = client.output_before_batch.filter(|&len| len < output.len()) {
                output.truncate(len);
                client.write(failure());
                client.status = ClientStatus::Closing;
            }
        }
    }
}

impl Index<ClientId> for Clients {
    type Output = Client;

    fn index(&self, id: ClientId) -> &Client {
        &self.all[&id]
    }
}

impl IndexMut<ClientId> for Clients {
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        self.all.get_mut(&id).expect("a client is removed only after a batch")
    }
}
