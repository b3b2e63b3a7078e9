//! Connection options. No error or `Debug` output repeats a URL, since it may hold a password.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use rustls::ClientConfig;

use super::node::RedisNode;
use super::tls::Certificates;
use super::{Cluster, Redis};
use crate::error::{Error, Result};

/// Options for [connecting](Self::connect) to Redis or Valkey. Get them from [`Redis::options`].
#[derive(Clone)]
#[must_use]
pub struct RedisOptions {
    password: Option<String>,
    certificates: Certificates,
    pub(super) timeout: Duration,
    pub(super) clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self {
            password: None,
            certificates: Certificates::default(),
            timeout: Duration::from_secs(30),
            clock: Arc::new(SystemTime::now),
        }
    }
}

impl RedisOptions {
    /// Sets the password to use if the URL has none.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }

    /// Sets the certificate authorities that TLS trusts, as PEM, in place of the system's, which
    /// are then not read.
    pub fn ca_certificates(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.certificates.authorities = Some(pem.as_ref().into());
        self
    }

    /// Sets a client certificate and its private key, as PEM, for a server that requires one.
    pub fn client_certificate(mut self, pem: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.certificates.identity = Some((pem.as_ref().into(), key.as_ref().into()));
        self
    }

    /// Sets how long to wait for a connection or a reply, and how long to retry while a server asks
    /// for that. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.max(Duration::from_millis(1)), ..self }
    }

    /// Sets the clock that picks a leaderboard's periods, in place of the system's. Keys still
    /// expire by the server's clock.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Connects to a server, or to a cluster through any of its nodes.
    ///
    /// `url` is `redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]`, the same with `rediss://` for TLS, or
    /// `unix:///PATH`. TLS makes *ring* the process's rustls provider, unless it has one already.
    pub fn connect(&self, url: &str) -> Result<Redis> {
        let info = self.parse(url)?;
        let tls = self.configure_tls(info.addr())?;
        let seed = RedisNode::new(info, tls, self.timeout);
        Ok(Redis(Arc::new(Cluster::connect(seed, self.clone())?)))
    }

    fn parse(&self, url: &str) -> Result<ConnectionInfo> {
        const FORM: &str = "the URL is not like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or \
            rediss:// for TLS; in a password, write each of / ? # % as %2F %3F %23 %25";
        let info = url.into_connection_info().map_err(|_| Error::invalid(FORM))?;
        // If a password has one of these characters unescaped, part of it is parsed as the address,
        // which errors show.
        let tail = url.split_once("://").and_then(|(_, rest)| rest.split_once(['/', '?', '#']));
        let is_socket = matches!(info.addr(), ConnectionAddr::Unix(_));
        if !is_socket && tail.is_some_and(|(_, tail)| tail.contains('@')) {
            return Err(Error::invalid(FORM));
        }
        let mut settings = info.redis_settings().clone();
        if let (None, Some(password)) = (settings.password(), &self.password) {
            settings = settings.set_password(password);
        }
        if settings.username().is_some() && settings.password().is_none() {
            return Err(Error::invalid(
                "the URL has a user and no password, which follows a colon",
            ));
        }
        Ok(info.set_redis_settings(settings))
    }

    fn configure_tls(&self, address: &ConnectionAddr) -> Result<Option<Arc<ClientConfig>>> {
        let Certificates { authorities, identity } = &self.certificates;
        match address {
            ConnectionAddr::TcpTls { insecure: true, .. } => {
                Err(Error::invalid("certificates are always verified: #insecure is not supported"))
            }
            ConnectionAddr::TcpTls { .. } => {
                let unread = |why| Error::invalid(format!("cannot use the certificates: {why}"));
                Ok(Some(self.certificates.client_config().map_err(unread)?.into()))
            }
            _ if authorities.is_some() || identity.is_some() => {
                Err(Error::invalid("certificates are for TLS, whose URLs start with rediss://"))
            }
            _ => Ok(None),
        }
    }
}

impl fmt::Debug for RedisOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisOptions").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
