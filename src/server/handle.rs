//! Starting and stopping a server.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;

use mio::{Interest, Poll, Waker};

use super::databases::Databases;
use super::limits::MAX_DATABASES;
use super::reactor::{LISTENERS, Reactor, WAKER};
use super::settings::ServerSettings;
use super::socket::{self, SocketListener};
use super::state::ServerState;
use super::transfer::Transfer;
use crate::db::Db;
use crate::error::{Error, ErrorKind, Result};
use crate::storage::Process;

const DEFAULT_PORT: u16 = 6379;
/// The stack of the server's thread, with room for the deepest calls between Lua and Rust.
const STACK: usize = 16 << 20;

/// Settings for starting a server, from [`Server::options`].
#[derive(Clone, Default)]
#[must_use]
pub struct ServerOptions(ServerSettings);

impl ServerOptions {
    /// Adds a TCP address to listen on. Port 0 takes any free port. With no address and no Unix
    /// socket, the server listens on `127.0.0.1:6379`.
    pub fn tcp(mut self, address: impl Into<SocketAddr>) -> Self {
        self.0.addresses.push(address.into());
        self
    }

    /// Listens on a Unix socket that only the current user can reach. The socket's file is removed
    /// when the server ends.
    #[cfg(unix)]
    pub fn unix(self, path: impl AsRef<std::path::Path>) -> Self {
        Self(ServerSettings { socket: Some(path.as_ref().into()), ..self.0 })
    }

    /// Sets the password that clients must give to `AUTH`. Listening on any address other than a
    /// loopback one requires a password.
    pub fn password(self, password: impl AsRef<[u8]>) -> Self {
        Self(ServerSettings { password: Some(password.as_ref().into()), ..self.0 })
    }

    /// Sets how many numbered databases clients can `SELECT`, from 1 to 16. The default is 1, with
    /// which the server makes no file.
    ///
    /// Database 0 is the [`Db`] that is served. Each further one is a file beside that one's, such as
    /// `game.db.db1`, which is made at its first write. It is opened with the same
    /// [options](crate::Options) and a quarter of the memory budget. Beside a database in memory,
    /// the further ones are in memory too, and end with the server. Only one writing server at a time
    /// can have the further files.
    pub fn databases(self, count: usize) -> Self {
        Self(ServerSettings { databases: count, ..self.0 })
    }

    /// Sets whether a client's `SHUTDOWN` ends the server. By default it is an error. The database
    /// stays open either way.
    pub fn allow_shutdown(self, allow: bool) -> Self {
        Self(ServerSettings { allows_shutdown: allow, ..self.0 })
    }

    /// Starts a server that serves `db` from a thread of its own.
    ///
    /// Fails if an address cannot be bound, if the password is empty, if there is no password and
    /// an address is not a loopback one, or if the file of a further database cannot be opened.
    pub fn start(&self, db: &Db) -> Result<Server> {
        let mut settings = self.0.clone();
        if settings.addresses.is_empty() && settings.socket.is_none() {
            settings.addresses.push((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
        }
        check_password(&settings)?;
        if !(1..=MAX_DATABASES).contains(&settings.databases) {
            return Err(Error::invalid(format!(
                "a server has from 1 to {MAX_DATABASES} databases"
            )));
        }
        let mut listeners = Vec::<Box<dyn SocketListener>>::new();
        for address in &mut settings.addresses {
            let (listener, bound) = socket::tcp(*address)?;
            *address = bound;
            listeners.push(Box::new(listener));
        }
        #[cfg(unix)]
        let file = match &settings.socket {
            Some(path) => {
                let (listener, file) = socket::unix(path)?;
                listeners.push(Box::new(listener));
                Some(file)
            }
            None => None,
        };

        let failed = |source| Error::io("start the server", source);
        let poll = Poll::new().map_err(failed)?;
        for listener in &mut listeners {
            poll.registry()
                .register(&mut **listener, LISTENERS, Interest::READABLE)
                .map_err(failed)?;
        }
        let waker = Waker::new(poll.registry(), WAKER).map_err(failed)?;
        let signal = Arc::new(Signal { waker, must_stop: false.into() });
        let db = db.clone();
        let addresses = settings.addresses.clone();
        let shared = signal.clone();
        let wake = Arc::new({
            let signal = signal.clone();
            move || _ = signal.waker.wake()
        });
        let mut databases = Databases::new(&db, settings.databases, wake)?;
        if !databases.follow_suspension() {
            Transfer::new(&mut databases).recover()?;
        }
        let thread = std::thread::Builder::new().name("rungdb-serve".into()).stack_size(STACK);
        let thread = thread.spawn(move || {
            #[cfg(unix)]
            let _file = file;
            // A database that is closed or suspended is reported to each client.
            _ = db.engine().wait_for_writer();
            Reactor::new(ServerState::new(settings, databases), poll, listeners)
                .run(&shared.must_stop)
        });
        Ok(Server {
            addresses,
            signal,
            thread: Some(thread.map_err(failed)?),
            process: Process::current(),
        })
    }
}

fn check_password(settings: &ServerSettings) -> Result<()> {
    let exposed = settings.addresses.iter().find(|it| !it.ip().to_canonical().is_loopback());
    match (&settings.password, exposed) {
        (Some(password), _) if password.is_empty() => Err(Error::invalid("the password is empty")),
        (None, Some(address)) => Err(Error::invalid(format!(
            "other machines can reach {address}, so it needs a password"
        ))),
        _ => Ok(()),
    }
}

impl fmt::Debug for ServerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ServerSettings { addresses, socket, databases, .. } = &self.0;
        f.debug_struct("ServerOptions")
            .field("tcp", addresses)
            .field("unix", socket)
            .field("databases", databases)
            .finish_non_exhaustive()
    }
}

/// How other threads wake or stop the server's thread.
#[derive(Debug)]
struct Signal {
    waker: Waker,
    must_stop: AtomicBool,
}

/// A running server. It holds a clone of its [`Db`], and ends when it is dropped or the database is
/// [closed](Db::close).
#[derive(Debug)]
#[must_use = "dropping a server stops it"]
pub struct Server {
    addresses: Vec<SocketAddr>,
    signal: Arc<Signal>,
    thread: Option<JoinHandle<Result<()>>>,
    /// The process in which the thread runs. A forked child does not have the thread.
    process: Process,
}

impl Server {
    /// The default options, to change and then start a server with.
    pub fn options() -> ServerOptions {
        ServerOptions::default()
    }

    /// The TCP addresses that the server listens on, with the actual port where 0 was asked for.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Whether the server is still running. If it has ended by itself, [`stop`](Self::stop) returns
    /// the error, if there was one.
    pub fn is_running(&self) -> bool {
        self.process.is_current()
            && self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Stops the server: lets the running commands finish, and closes every connection. The
    /// database stays open.
    pub fn stop(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        if !self.process.is_current() {
            // A forked child has no such thread to join, and leaves the parent's server running.
            std::mem::forget(thread);
            return Ok(());
        }
        self.signal.must_stop.store(true, SeqCst);
        self.signal.waker.wake().map_err(|source| Error::io("stop the server", source))?;
        thread.join().unwrap_or_else(|_| Err(Error::new(ErrorKind::Closed, "the server panicked")))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.end();
    }
}
