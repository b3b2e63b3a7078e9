//! A server's settings, some of which CONFIG SET can change.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::notifications::EventClasses;
use crate::types::Bytes;

#[derive(Clone)]
pub(super) struct ServerSettings {
    pub addresses: Vec<SocketAddr>,
    pub socket: Option<PathBuf>,
    pub password: Option<Bytes>,
    /// How many numbered databases there are.
    pub databases: usize,
    pub max_clients: usize,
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
            max_clients: 10_000,
            script_time: Duration::from_secs(5),
            notifications: EventClasses::default(),
        }
    }
}

impl ServerSettings {
    pub fn port(&self) -> u16 {
        self.addresses.first().map_or(0, SocketAddr::port)
    }
}
