//! A two-way index between clients and names: the channels, patterns or keys that they subscribe to
//! or watch.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::clients::ClientId;
use super::limits::NAME_WEIGHT;
use crate::types::Bytes;

/// Roughly the memory that an index takes for these names of one client.
pub(super) fn weight_of(names: &[impl AsRef<[u8]>]) -> usize {
    names.iter().map(|name| name.as_ref().len() + NAME_WEIGHT).fold(0, usize::saturating_add)
}

#[derive(Default)]
struct ClientNames {
    names: BTreeSet<Bytes>,
    /// The [`weight_of`] the names.
    weight: usize,
}

#[derive(Default)]
pub(super) struct ClientIndex {
    by_name: HashMap<Bytes, BTreeSet<ClientId>>,
    by_client: HashMap<ClientId, ClientNames>,
}

impl ClientIndex {
    /// Adds a name for a client, and tells whether the client did not have it yet.
    pub fn add(&mut self, id: ClientId, name: &[u8]) -> bool {
        let name = Bytes::from(name);
        let is_new = self.by_name.entry(name.clone()).or_default().insert(id);
        if is_new {
            let client = self.by_client.entry(id).or_default();
            client.weight += weight_of(&[&name]);
            client.names.insert(name);
        }
        is_new
    }

    pub fn remove(&mut self, id: ClientId, name: &[u8]) {
        if self.by_name.get_mut(name).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
            self.by_name.remove(name);
        }
        if let Some(client) = self.by_client.get_mut(&id)
            && client.names.remove(name)
        {
            client.weight -= weight_of(&[name]);
            if client.names.is_empty() {
                self.by_client.remove(&id);
            }
        }
    }

    pub fn remove_client(&mut self, id: ClientId) {
        for name in self.by_client.remove(&id).unwrap_or_default().names {
            self.remove(id, &name);
        }
    }

    pub fn clients(&self, name: &[u8]) -> impl Iterator<Item = ClientId> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Bytes> {
        self.by_name.keys()
    }

    pub fn names_of(&self, id: ClientId) -> impl Iterator<Item = &Bytes> {
        self.by_client.get(&id).into_iter().flat_map(|client| &client.names)
    }

    pub fn count_of(&self, id: ClientId) -> usize {
        self.by_client.get(&id).map_or(0, |client| client.names.len())
    }

    /// Roughly the memory that a client's names take.
    pub fn memory_of(&self, id: ClientId) -> usize {
        self.by_client.get(&id).map_or(0, |client| client.weight)
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }
}
