//! How a server is set up, and what CONFIG SET can change of that.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::notices::Classes;
use crate::types::Bytes;

#[derive(Clone)]
pub(super) struct Settings {
    pub addresses: Vec<SocketAddr>,
    pub socket: Option<PathBuf>,
    pub password: Option<Bytes>,
    pub most_clients: usize,
    pub script_time: Duration,
    pub notices: Classes,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            addresses: Vec::new(),
            socket: None,
            password: None,
            most_clients: 10_000,
            script_time: Duration::from_secs(5),
            notices: Classes::default(),
        }
    }
}

impl Settings {
    pub fn port(&self) -> u16 {
        self.addresses.first().map_or(0, SocketAddr::port)
    }
}
