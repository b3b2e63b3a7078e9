//! A client of Redis or Valkey, single or clustered, for leaderboards and transfers.
//!
//! The `redis` crate parses URLs and speaks the protocol. Cluster routing is done here, because that
//! crate's cluster client resends a command after a broken connection, which would count a
//! submission twice. This client resends a command only if the server has replied that it did not
//! run.

mod cluster;
mod connection;
mod node;
mod options;
mod reply;
mod request;
mod slot;
mod tls;
mod topology;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

pub use options::RedisOptions;
pub(crate) use reply::RedisReply;
pub(crate) use request::{CommandArgs, RedisRequest, RedisScript};
pub(crate) use slot::hash_tag_for_slot_of;

use crate::error::Result;
use crate::types::Bytes;
use cluster::Cluster;

/// A client of a Redis or Valkey server or cluster. Open a [`Leaderboard`](crate::Leaderboard) on
/// it, or [copy keys](crate::interchange::Transfer) to and from it. Needs the `redis` feature.
///
/// Clones are cheap, share the same connections, and can be sent to other threads. If a connection
/// breaks, the call that was using it fails, and the next call reconnects.
///
/// ```no_run
/// let redis = rungdb::Redis::connect("redis://localhost:6379")?;
/// let board = rungdb::Leaderboard::open(&redis, "arcade")?;
/// board.submit("ada", 120)?;
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone)]
pub struct Redis(Arc<Cluster>);

impl Redis {
    /// [Connects](RedisOptions::connect) with the default options.
    pub fn connect(url: &str) -> Result<Self> {
        Self::options().connect(url)
    }

    /// Returns the default options, to adjust before [connecting](RedisOptions::connect).
    pub fn options() -> RedisOptions {
        RedisOptions::default()
    }

    /// The time by the client's clock, which [`RedisOptions::clock`] can replace.
    pub(crate) fn time(&self) -> SystemTime {
        (self.0.options.clock)()
    }

    /// Pipelines `requests`, and returns a reply for each. Requests with the same key run in their
    /// order. An error reply is returned as a reply, not as `Err`.
    pub(crate) fn run(&self, requests: &[RedisRequest]) -> Result<Vec<RedisReply>> {
        self.0.run(requests)
    }

    /// Like [`run`](Self::run), for one request.
    pub(crate) fn run_one(&self, request: RedisRequest) -> Result<RedisReply> {
        Ok(self.run(&[request])?.remove(0))
    }

    /// The latest time on any primary's clock, in Unix milliseconds.
    pub(crate) fn server_time(&self) -> Result<i64> {
        self.0.primaries()?.iter().try_fold(i64::MIN, |latest, node| {
            Ok(latest.max(node.run_one(RedisRequest::keyless(&[&"TIME"]))?.time()?))
        })
    }

    /// The number of the database that the URL names.
    pub(crate) fn database(&self) -> i64 {
        self.0.seed.database()
    }

    /// The replies of all primaries to `INFO`, concatenated.
    pub(crate) fn info(&self) -> Result<String> {
        let nodes = self.0.primaries()?;
        let replies =
            nodes.iter().map(|node| node.run_one(RedisRequest::keyless(&[&"INFO"]))?.bytes());
        replies.map(|reply| Ok(String::from_utf8_lossy(&reply?).into_owned())).collect()
    }

    /// Whether [`keys`](Self::keys) can find the nodes that are taking over their first slot. It
    /// cannot if the server refuses `CLUSTER NODES`.
    pub(crate) fn sees_all_nodes(&self) -> Result<bool> {
        Ok(self.0.key_holders()?.is_complete)
    }

    /// The keys that match a glob, on all nodes, in byte order.
    ///
    /// A scan of a cluster misses a key that moves to a node that it has passed. So a cluster is
    /// scanned twice: a key that moves once stays in place throughout one of the scans.
    pub(crate) fn keys(&self, pattern: &[u8]) -> Result<Vec<Bytes>> {
        let mut keys = BTreeSet::new();
        let scans = if self.0.is_single { 1 } else { 2 };
        for _ in 0..scans {
            for node in self.0.key_holders()?.nodes {
                let mut cursor = Some(Bytes::from("0"));
                while let Some(at) = cursor {
                    let scan = RedisRequest::keyless(&[
                        &"SCAN", &at, &"MATCH", &pattern, &"COUNT", &"5000",
                    ]);
                    let [next, page] = node.run_one(scan)?.array()?;
                    keys.extend(page.each(RedisReply::bytes)?);
                    cursor = Some(next.bytes()?).filter(|next| next != "0");
                }
            }
        }
        Ok(keys.into_iter().collect())
    }
}

/// Writes the server's address, without a user or password.
impl fmt::Display for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.seed.name)
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Redis").field(&self.0.seed.name).finish()
    }
}
