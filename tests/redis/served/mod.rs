//! Our server, over the wire.

mod app;
mod clients;
mod conversation;
mod databases;
mod guards;
mod operating;
mod random;
mod sandbox;

use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rungdb::Db;
use rungdb::server::{Server, ServerOptions};
use tempfile::TempDir;

use crate::connection::Connection;

/// A server in this process, on a Unix socket of its own.
struct Ours {
    server: Server,
    db: Db,
    folder: TempDir,
}

impl Ours {
    fn new() -> Self {
        Self::start(&Db::in_memory().unwrap(), Server::options())
    }

    fn with_databases(db: &Db) -> Self {
        Self::start(db, Server::options().databases(16))
    }

    fn start(db: &Db, options: ServerOptions) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = options.unix(folder.path().join("ours.sock")).start(db).unwrap();
        Self { server, db: db.clone(), folder }
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("ours.sock")
    }

    fn connect(&self) -> Connection {
        Connection::to(&self.socket())
    }
}

impl Connection {
    /// The reply, as `redis-cli` prints it, on one line.
    fn say(&mut self, line: &str) -> String {
        self.tell(line);
        self.hear()
    }

    fn tell(&mut self, line: &str) {
        self.send([crate::split(line)].iter());
    }

    fn hear(&mut self) -> String {
        Vec::from_iter(crate::show(&self.receive()).split_whitespace()).join(" ")
    }

    /// All that comes until the server hangs up.
    fn last_words(&mut self) -> String {
        let mut text = String::new();
        match self.stream.read_to_string(&mut text) {
            Err(error) if error.kind() != ErrorKind::ConnectionReset => panic!("{error}"),
            _ => text,
        }
    }

    /// Waits until INFO has this line.
    #[track_caller]
    fn await_info(&mut self, line: &str) {
        let start = Instant::now();
        while !self.say("INFO clients").contains(&format!("{line}\\r")) {
            assert!(start.elapsed() < Duration::from_secs(60), "INFO never has {line}");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
