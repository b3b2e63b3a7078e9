//! The commit hook, by which the server learns of changes as they are committed.
//!
//! WATCH and blocked clients must not miss a change between two of the server's own transactions,
//! so they cannot wait for the change feed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::listeners::Listeners;
use crate::types::Event;

/// Collects the events of each commit while that still holds the state lock, and so before they are
/// durable. Events that the hook's owner has already taken from its own transaction are left out.
pub(crate) struct CommitHook {
    events: Mutex<Vec<Event>>,
    wake: Box<dyn Fn() + Send + Sync>,
    is_enabled: AtomicBool,
    listeners: Arc<Listeners>,
}

impl CommitHook {
    pub(crate) fn new(listeners: Arc<Listeners>, wake: Box<dyn Fn() + Send + Sync>) -> Self {
        Self { events: Mutex::default(), wake, is_enabled: false.into(), listeners }
    }

    /// Whether the hook gets changes to keys. It gets published messages either way.
    pub fn is_enabled(&self) -> bool {
        self.is_enabled.load(SeqCst)
    }

    pub fn set_enabled(&self, on: bool) {
        match (self.is_enabled.swap(on, SeqCst), on) {
            (false, true) => self.listeners.add(),
            (true, false) => self.listeners.remove(),
            _ => {}
        }
    }

    pub(crate) fn push(&self, events: &[Event]) {
        let mut queued = self.events.lock();
        if queued.is_empty() && !events.is_empty() {
            (self.wake)();
        }
        queued.extend_from_slice(events);
    }

    /// Takes the events collected so far.
    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }

    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Drop for CommitHook {
    fn drop(&mut self) {
        self.set_enabled(false);
    }
}

/// How many of a transaction's events the owner of a commit hook has taken from it already.
#[derive(Clone, Copy, Default)]
pub(crate) struct TakenEvents {
    pub count: usize,
    /// The id of that hook.
    pub by: usize,
}
