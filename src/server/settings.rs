//! A server's settings, some of which CONFIG SET can change.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::limits::{CLIENT_MEMORY, REQUEST_MEMORY};
use super::notifications::EventClasses;
use crate::types::Bytes;

#[derive(Clone)]
pub(super) struct ServerSettings {
    pub addresses: Vec<SocketAddr>,
    pub socket: Option<PathBuf>,
    pub password: Option<Bytes>,
    /// How many numbered databases there are.
    pub databases: usize,
    /// Whether SHUTDOWN stops the server.
    pub allows_shutdown: bool,
    pub max_clients: usize,
    /// The most bytes that all clients hold together, or 0 for no limit: `maxmemory-clients`.
    pub client_memory: usize,
    /// The microseconds from which a command is slow, or -1 for never: `slowlog-log-slower-than`.
    pub slow_micros: i64,
    /// The most entries in the slow log: `slowlog-max-len`.
    pub slow_log_len: u64,
    /// The time limit of a script: `busy-reply-threshold`.
    pub script_time: Duration,
    pub notifications: EventClasses,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            addresses: Vec::new(),
            socket: None,
            password: None,
            databases: 1,
            allows_shutdown: false,
            max_clients: 10_000,
            client_memory: CLIENT_MEMORY,
            slow_micros: 10_000,
            slow_log_len: 128,
            script_time: Duration::from_secs(5),
            notifications: EventClasses::default(),
        }
    }
}

impl ServerSettings {
    /// The most bytes in a reply, and the most that a transaction or script writes.
    pub fn request_memory(&self) -> usize {
        if self.client_memory == 0 {
            REQUEST_MEMORY
        } else {
            self.client_memory.min(REQUEST_MEMORY)
        }
    }

    pub fn port(&self) -> u16 {
        self.addresses.first().map_or(0, SocketAddr::port)
    }
}
