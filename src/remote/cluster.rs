//! Routing each request to the node that has its key, and following redirections. A single server
//! is treated as a cluster of one node.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;

use super::node::RedisNode;
use super::slot::{SLOTS, slot};
use super::topology::Topology;
use super::{RedisOptions, RedisReply, RedisRequest};
use crate::error::{Error, ErrorKind, Result};

/// The node that owns each hash slot, or `None` for a slot without an owner.
type SlotOwners = Arc<[Option<Arc<RedisNode>>]>;

pub(super) struct Cluster {
    pub options: RedisOptions,
    /// The node that the URL names.
    pub seed: Arc<RedisNode>,
    /// Whether the server is standalone, and not in cluster mode.
    pub is_single: bool,
    /// Every node seen so far, by address.
    nodes: Mutex<HashMap<String, Arc<RedisNode>>>,
    /// The cached slot map, or `None` if it must be fetched again.
    owners: Mutex<Option<SlotOwners>>,
}

/// The nodes that have keys.
pub(super) struct KeyHolders {
    pub nodes: Vec<Arc<RedisNode>>,
    /// False if a node refused `CLUSTER NODES`, so that one without a slot may be missing.
    pub is_complete: bool,
}

/// A request that has not run yet.
struct PendingRequest {
    /// The request's position in the caller's list.
    index: usize,
    /// The node that it was redirected to, and whether that was by `ASK`, which holds only once.
    redirect: Option<(Arc<RedisNode>, bool)>,
    /// Whether the node replied `NOSCRIPT`, so that the script must be loaded first.
    lacks_script: bool,
}

impl Cluster {
    pub fn connect(seed: RedisNode, options: RedisOptions) -> Result<Self> {
        let seed = Arc::new(seed);
        // Unlike `CLUSTER` and `INFO`, `HELLO` cannot be denied to a user.
        let [mode] = seed.run_one(RedisRequest::keyless(&[&"HELLO", &"2"]))?.fields(["mode"])?;
        let mode = mode.optional(RedisReply::bytes)?.unwrap_or_default();
        if mode == "sentinel" {
            let cause = "it is a sentinel; give the address of the primary";
            return Err(Error::invalid(cause).within(seed.name.clone()));
        }
        let nodes = Mutex::new([(seed.name.clone(), seed.clone())].into_iter().collect());
        Ok(Self { options, seed, is_single: mode != "cluster", nodes, owners: Mutex::default() })
    }

    /// The node at an address that `known_by` has reported. It is created on first use.
    fn node(&self, known_by: &RedisNode, host: &str, port: u16) -> Arc<RedisNode> {
        let node = known_by.peer(host, port);
        self.nodes.lock().entry(node.name.clone()).or_insert_with(|| node.into()).clone()
    }

    fn fetch_owners(&self, node: &RedisNode) -> Result<SlotOwners> {
        let mut owners = vec![None; SLOTS];
        node.run_one(RedisRequest::keyless(&[&"CLUSTER", &"SLOTS"]))?.each(|range| {
            let [first, last, primary] = range.array()?;
            let [host, port] = primary.array()?;
            let host = host.optional(RedisReply::parse::<String>)?.unwrap_or_default();
            let slots = owners.get_mut(first.integer::<usize>()?..=last.integer()?);
            let owner = self.node(node, &host, port.integer()?);
            slots.ok_or_else(RedisReply::unexpected).map(|slots| slots.fill(Some(owner)))
        })?;
        Ok(owners.into())
    }

    /// The slot map: from the cache, or else from the first node that replies. Nodes that have an
    /// open connection are asked first.
    fn owners(&self) -> Result<SlotOwners> {
        if let Some(owners) = &*self.owners.lock() {
            return Ok(owners.clone());
        }
        let mut nodes = Vec::from_iter(self.nodes.lock().values().cloned());
        nodes.sort_by_cached_key(|node| !node.is_connected());
        let first = self.fetch_owners(&nodes[0]);
        let other =
            |error| nodes[1..].iter().find_map(|it| self.fetch_owners(it).ok()).ok_or(error);
        Ok(self.owners.lock().insert(first.or_else(other)?).clone())
    }

    fn invalidate_owners(&self) {
        *self.owners.lock() = None;
    }

    /// The nodes that own slots.
    pub fn primaries(&self) -> Result<Vec<Arc<RedisNode>>> {
        if self.is_single {
            return Ok(vec![self.seed.clone()]);
        }
        self.invalidate_owners();
        let Some(mut nodes) = self.owners()?.iter().cloned().collect::<Option<Vec<_>>>() else {
            let cause = "some of the cluster's slots have no node";
            return Err(Error::new(ErrorKind::Refused, cause).within(self.seed.name.clone()));
        };
        let mut seen = HashSet::new();
        nodes.retain(|node| seen.insert(Arc::as_ptr(node)));
        Ok(nodes)
    }

    /// The primaries, and any node that is taking over its first slot. `CLUSTER SLOTS` leaves such a
    /// node out until the slot's last key has moved, and only the slot's owner knows of the move.
    pub fn key_holders(&self) -> Result<KeyHolders> {
        let mut holders = KeyHolders { nodes: self.primaries()?, is_complete: true };
        if self.is_single {
            return Ok(holders);
        }
        let mut replies = Vec::new();
        for node in &holders.nodes {
            let reply =
                node.pipeline(&[&RedisRequest::keyless(&[&"CLUSTER", &"NODES"])])?.remove(0);
            match reply.as_error() {
                Some(("NOPERM" | "ERR", _)) => holders.is_complete = false,
                _ => replies.push((node.clone(), reply.parse::<String>()?)),
            }
        }
        let topologies = replies.iter().map(|(_, reply)| Topology::parse(reply));
        let topologies = topologies.collect::<Result<Vec<_>>>()?;
        let mut known: HashSet<_> = topologies.iter().map(|it| it.myself.id).collect();
        for ((node, _), topology) in replies.iter().zip(&topologies) {
            // A cluster announces all of its nodes alike, and a certificate may fit only that way.
            let by_hostname = node.has_host(topology.myself.hostname);
            for other in topology.key_holders().filter(|other| known.insert(other.id)) {
                let host = if by_hostname { other.hostname } else { other.ip };
                holders.nodes.push(self.node(node, host, other.port));
            }
        }
        Ok(holders)
    }

    /// Groups the unfinished requests by the node that they go to, keeping their order.
    fn group_by_node(
        &self,
        unfinished: Vec<PendingRequest>,
        requests: &[RedisRequest],
    ) -> Result<Vec<(Arc<RedisNode>, Vec<PendingRequest>)>> {
        let owners = (!self.is_single).then(|| self.owners()).transpose()?;
        let mut batches = Vec::<(Arc<RedisNode>, Vec<PendingRequest>)>::new();
        for pending in unfinished {
            let owner = || owners.as_ref()?[slot(&requests[pending.index].key)].as_ref();
            let node =
                pending.redirect.as_ref().map(|it| &it.0).or_else(owner).unwrap_or(&self.seed);
            match batches.iter_mut().find(|batch| Arc::ptr_eq(&batch.0, node)) {
                Some(batch) => batch.1.push(pending),
                None => batches.push((node.clone(), vec![pending])),
            }
        }
        Ok(batches)
    }

    /// If `reply` says that the request did not run and may succeed later, prepares `pending` for
    /// another try and returns `Some`.
    fn prepare_retry(
        &self,
        pending: &mut PendingRequest,
        node: &RedisNode,
        reply: &RedisReply,
    ) -> Option<()> {
        match reply.as_error()? {
            (code @ ("MOVED" | "ASK"), text) => {
                let (host, port) = text.split_once(' ')?.1.rsplit_once(':')?;
                pending.redirect = Some((self.node(node, host, port.parse().ok()?), code == "ASK"));
                if code == "MOVED" {
                    self.invalidate_owners();
                }
            }
            ("NOSCRIPT", _) => pending.lacks_script = true,
            ("TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "BUSY", _) => pending.redirect = None,
            ("READONLY", _) => {
                // After a failover, the same name may lead to the new primary.
                node.disconnect();
                return None;
            }
            _ => return None,
        }
        Some(())
    }

    /// Sends `requests`, and retries those that a node redirects or postpones until the timeout.
    pub fn run(&self, requests: &[RedisRequest]) -> Result<Vec<RedisReply>> {
        let pending = |index| PendingRequest { index, redirect: None, lacks_script: false };
        let mut unfinished = Vec::from_iter((0..requests.len()).map(pending));
        let mut results = Vec::from_iter(requests.iter().map(|_| None));
        let start = Instant::now();
        let mut tries = 0u64;
        while !unfinished.is_empty() {
            // The first three tries go at once. Later ones back off, by up to 100 ms.
            std::thread::sleep(Duration::from_millis(tries.saturating_sub(2).min(10) * 10));
            let may_retry = tries < 3 || start.elapsed() < self.options.timeout;
            for (node, batch) in self.group_by_node(std::mem::take(&mut unfinished), requests)? {
                let sent = Vec::from_iter(batch.iter().map(|pending| pending.request(requests)));
                let replies = node.pipeline(&Vec::from_iter(sent.iter().map(AsRef::as_ref)));
                let replies = replies.inspect_err(|_| self.invalidate_owners())?;
                let mut retried_keys = HashSet::new();
                for (mut pending, reply) in batch.into_iter().zip(replies) {
                    let key = &requests[pending.index].key;
                    if may_retry && self.prepare_retry(&mut pending, &node, &reply).is_some() {
                        retried_keys.insert(key);
                        unfinished.push(pending);
                    } else if retried_keys.contains(key) {
                        // An earlier request for this key has not run, so their order is broken.
                        let cause = "the server put off one command, and then took the next";
                        return Err(Error::new(ErrorKind::Refused, cause).at_key(key));
                    } else {
                        results[pending.index] = Some(reply);
                    }
                }
            }
            tries += 1;
        }
        Ok(results.into_iter().flatten().collect())
    }
}

impl PendingRequest {
    fn request<'a>(&self, requests: &'a [RedisRequest]) -> Cow<'a, RedisRequest> {
        let is_asking = self.redirect.as_ref().is_some_and(|redirect| redirect.1);
        match &requests[self.index] {
            plain if !is_asking && !self.lacks_script => Cow::Borrowed(plain),
            request => Cow::Owned(request.with_preamble(is_asking, self.lacks_script)),
        }
    }
}
