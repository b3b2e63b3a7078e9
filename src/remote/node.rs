//! One server, with a pool of idle connections to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{ConnectionAddr, ConnectionInfo, RedisError};
use rustls::ClientConfig;

use super::connection::Connection;
use super::{RedisReply, RedisRequest};
use crate::error::{Error, ErrorKind, Result};

/// A connection that has been idle for longer is checked before use, as it may have been closed.
const MAX_IDLE_WITHOUT_CHECK: Duration = Duration::from_secs(5);

pub(super) struct RedisNode {
    /// The node's address, which also names it in errors.
    pub name: String,
    info: ConnectionInfo,
    tls: Option<Arc<ClientConfig>>,
    timeout: Duration,
    /// The connections that are not in use, each with the time of its last use.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl RedisNode {
    pub fn new(info: ConnectionInfo, tls: Option<Arc<ClientConfig>>, timeout: Duration) -> Self {
        Self { name: info.addr().to_string(), info, tls, timeout, idle: Mutex::default() }
    }

    /// Another node of the same cluster, with the same settings. An empty `host`, from a node that
    /// does not know its own, means this node's host.
    pub fn peer(&self, host: &str, port: u16) -> Self {
        let mut address = self.info.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(own, at) | ConnectionAddr::TcpTls { host: own, port: at, .. } => {
                *at = port;
                if !host.is_empty() {
                    *own = host.into();
                }
            }
            _ => address = ConnectionAddr::Tcp(host.into(), port),
        }
        Self::new(self.info.clone().set_addr(address), self.tls.clone(), self.timeout)
    }

    pub fn has_host(&self, host: &str) -> bool {
        match self.info.addr() {
            ConnectionAddr::Tcp(own, _) | ConnectionAddr::TcpTls { host: own, .. } => own == host,
            _ => false,
        }
    }

    pub fn database(&self) -> i64 {
        self.info.redis_settings().db()
    }

    pub fn is_connected(&self) -> bool {
        !self.idle.lock().is_empty()
    }

    pub fn disconnect(&self) {
        self.idle.lock().clear();
    }

    /// Drops the idle connections, and converts `error`. The result has no source error, because a
    /// broken pipe here would be mistaken for one on the caller's own output.
    fn connection_error(&self, what: &str, error: RedisError) -> Error {
        self.disconnect();
        let cause = match error.is_timeout() {
            true => format!("{what}: no answer in {:?}", self.timeout),
            false => format!("{what}: {error}"),
        };
        Error::new(ErrorKind::Io, cause).within(self.name.clone())
    }

    /// Opens a connection, authenticates, and selects the database.
    fn connect(&self) -> Result<Connection> {
        let failed = |error| self.connection_error("cannot connect", error);
        let mut connection = Connection::open(self.info.addr(), self.tls.as_ref(), self.timeout)
            .map_err(|error| failed(error.into()))?;
        let named = |error: Error| error.within(self.name.clone());
        let mut ask = |request| {
            let reply = connection.pipeline(&[&request]).map_err(failed)?.remove(0);
            if reply.is_rejection() { reply.ok().map_err(named) } else { Ok(reply) }
        };
        let settings = self.info.redis_settings();
        if let Some(password) = settings.password() {
            let words = ["AUTH"].into_iter().chain(settings.username()).chain([password]);
            // The server's own words could repeat the password.
            if ask(RedisRequest::default().and(words))?.as_error().is_some() {
                let cause = "the server does not accept the user and password";
                return Err(named(Error::new(ErrorKind::Refused, cause)));
            }
        } else {
            // Any reply shows that the server is there, and that a TLS handshake has succeeded.
            ask(RedisRequest::keyless(&[&"PING"]))?;
        }
        if self.database() != 0 {
            let select = RedisRequest::keyless(&[&"SELECT", &self.database().to_string()]);
            ask(select)?.ok().map_err(named)?;
        }
        Ok(connection)
    }

    fn connection(&self) -> Result<Connection> {
        let idle = self.idle.lock().pop();
        if let Some((mut connection, since)) = idle {
            if since.elapsed() < MAX_IDLE_WITHOUT_CHECK
                || connection.pipeline(&[&RedisRequest::keyless(&[&"PING"])]).is_ok()
            {
                return Ok(connection);
            }
            self.disconnect();
        }
        self.connect()
    }

    /// Sends all of `requests`, which must not be empty, and then reads a reply for each.
    pub fn pipeline(&self, requests: &[&RedisRequest]) -> Result<Vec<RedisReply>> {
        let mut connection = self.connection()?;
        let results = connection.pipeline(requests);
        let results =
            results.map_err(|error| self.connection_error("the connection broke", error))?;
        self.idle.lock().push((connection, Instant::now()));
        Ok(results)
    }

    /// Sends one request. An error reply becomes `Err`.
    pub fn run_one(&self, request: RedisRequest) -> Result<RedisReply> {
        self.pipeline(&[&request])?.remove(0).ok().map_err(|error| error.within(self.name.clone()))
    }
}
