//! Where a test keeps its boards: in a file, or on a server.

use std::path::PathBuf;

use rungdb::leaderboard::Settings;
use rungdb::{Bytes, Db, Leaderboard, Result};
use tempfile::TempDir;

use crate::{Clock, scratch};

/// A server's own clock expires keys, so ours is far ahead. The calendar repeats after 400 years.
const START: &str = "2427-01-01T12:00Z";

pub struct Place {
    pub clock: Clock,
    pub db: Db,
    pub path: PathBuf,
    /// Whether the boards are in the file just now.
    pub is_file: bool,
    /// How many kinds of board a model test may try. All servers run the same script, so one tries
    /// every kind and the others a few.
    most_kinds: usize,
    #[cfg(feature = "redis")]
    server: Option<(rungdb::Redis, Host)>,
    _folder: TempDir,
}

/// The server that a place is connected to.
#[cfg(feature = "redis")]
enum Host {
    Real(crate::servers::Server),
    /// Our own, in this process, and the database that it serves.
    #[cfg(feature = "server")]
    Ours {
        _server: rungdb::server::Server,
        db: Db,
    },
}

/// Evaluates `$body` with the database or the server as `$store`.
macro_rules! with_store {
    ($place:expr, |$store:ident| $body:expr) => {{
        #[cfg(feature = "redis")]
        if let (Some(($store, _)), false) = (&$place.server, $place.is_file) {
            return $body;
        }
        let $store = &$place.db;
        $body
    }};
}

impl Place {
    pub fn file() -> Self {
        let clock = Clock::at(START);
        let (_folder, path) = scratch();
        Self {
            db: clock.options().open(&path).unwrap(),
            clock,
            path,
            is_file: true,
            most_kinds: usize::MAX,
            #[cfg(feature = "redis")]
            server: None,
            _folder,
        }
    }

    #[cfg(feature = "redis")]
    pub fn on(name: &str) -> Self {
        let place = Self::file();
        let server = crate::servers::Server::take(name);
        let clock = place.clock.clone();
        let redis = server.connect(rungdb::Redis::options().clock(move || clock.now()));
        Self {
            is_file: false,
            most_kinds: if name == "REDIS" { usize::MAX } else { 3 },
            server: Some((redis, Host::Real(server))),
            ..place
        }
    }

    #[cfg(all(feature = "redis", feature = "server"))]
    pub fn on_our_server() -> Self {
        let place = Self::file();
        let db = Db::in_memory().unwrap();
        let server = rungdb::server::Server::options().tcp(([127, 0, 0, 1], 0)).start(&db).unwrap();
        let url = format!("redis://{}", server.addresses()[0]);
        // An unoptimised build on a busy machine can reach the time limit of a script.
        let mut client = redis::Client::open(&*url).unwrap();
        redis::cmd("CONFIG")
            .arg(&["SET", "busy-reply-threshold", "600000"])
            .exec(&mut client)
            .unwrap();
        let clock = place.clock.clone();
        let options = rungdb::Redis::options().clock(move || clock.now());
        let redis = options.connect(&url).unwrap();
        let host = Host::Ours { _server: server, db };
        Self { is_file: false, most_kinds: 1, server: Some((redis, host)), ..place }
    }

    /// Empties the server, if it has one.
    #[cfg(feature = "redis")]
    pub fn flush_server(&self) {
        match &self.server {
            Some((_, Host::Real(server))) => _ = server.ask_all("FLUSHALL"),
            #[cfg(feature = "server")]
            Some((_, Host::Ours { db, .. })) => db.flushall().unwrap(),
            None => {}
        }
    }

    /// How many kinds of board a model test tries here, out of `all`.
    pub fn kinds_to_try(&self, all: usize) -> usize {
        if crate::is_quick() { 1 } else { all.min(self.most_kinds) }
    }

    pub fn open(&self, settings: &Settings, name: impl AsRef<[u8]>) -> Result<Leaderboard> {
        with_store!(self, |store| settings.open(store, name))
    }

    pub fn find(&self, name: impl AsRef<[u8]>) -> Result<Option<Leaderboard>> {
        with_store!(self, |store| Leaderboard::find(store, name))
    }

    pub fn names(&self) -> Vec<Bytes> {
        with_store!(self, |store| Leaderboard::names(store).unwrap())
    }

    /// If it has a server, pulls the boards from there into the file, or pushes them back.
    #[cfg_attr(not(feature = "redis"), expect(unused_variables))]
    pub fn relocate(&mut self, to_file: bool) {
        #[cfg(feature = "redis")]
        if let Some((redis, _)) = self.server.as_ref().filter(|_| self.is_file != to_file) {
            let mut transfer = rungdb::interchange::Transfer::new().overwrite(true);
            let copied = if to_file {
                transfer.pull(&self.db, redis)
            } else {
                transfer.push(&self.db, redis)
            };
            assert_eq!(copied.unwrap().differing, [""; 0]);
            if !to_file {
                self.db.flushall().unwrap();
            }
            self.is_file = to_file;
        }
    }

    /// Lets `work` see and change the keys.
    pub fn with_keys<T>(&mut self, work: impl FnOnce(&Db) -> T) -> T {
        let was_file = self.is_file;
        self.relocate(true);
        let result = work(&self.db);
        self.relocate(was_file);
        result
    }
}

/// Makes a test of each function for a file, and one for each kind of server.
macro_rules! everywhere {
    ($($test:ident),* $(,)?) => {
        mod in_a_file {$(
            #[test]
            fn $test() {
                super::$test(super::Place::file());
            }
        )*}
        #[cfg(all(feature = "redis", feature = "server"))]
        mod on_our_server {$(
            #[test]
            #[ignore = "slow: CI runs it with those that need .ci/with-servers"]
            fn $test() {
                super::$test(super::Place::on_our_server());
            }
        )*}
        everywhere!(on_redis "REDIS": $($test)*);
        everywhere!(on_valkey "VALKEY": $($test)*);
        everywhere!(on_a_redis_cluster "REDIS_CLUSTER": $($test)*);
        everywhere!(on_a_valkey_cluster "VALKEY_CLUSTER": $($test)*);
    };
    ($module:ident $server:literal: $($test:ident)*) => {
        #[cfg(feature = "redis")]
        mod $module {$(
            #[test]
            #[ignore = "needs .ci/with-servers"]
            fn $test() {
                super::$test(super::Place::on($server));
            }
        )*}
    };
}
pub(super) use everywhere;
