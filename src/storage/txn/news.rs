//! Which keys have changed. Transactions note that only while somebody is listening.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hashbrown::HashSet;
use parking_lot::Mutex;

use crate::types::Event;

#[derive(Default)]
pub(crate) struct News {
    listeners: Arc<AtomicUsize>,
    /// Committed and not yet announced, each with the log position that must be durable first.
    queue: Mutex<VecDeque<(u64, Event)>>,
    is_queued: AtomicBool,
}

/// Transactions that begin while this lives note their changes.
pub(crate) struct Listening(Arc<AtomicUsize>);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl News {
    pub fn listen(&self) -> Listening {
        self.listeners.fetch_add(1, SeqCst);
        Listening(self.listeners.clone())
    }

    #[inline]
    pub(super) fn has_listeners(&self) -> bool {
        self.listeners.load(SeqCst) > 0
    }

    /// Queues the last of a commit's `events` for each key.
    #[cold]
    pub(super) fn post(&self, mut events: Vec<Event>, position: u64) {
        let mut later = HashSet::new();
        events.reverse();
        events.retain(|event| later.insert(event.key().cloned()));
        let mut queue = self.queue.lock();
        queue.extend(events.into_iter().rev().map(|event| (position, event)));
        self.is_queued.store(true, SeqCst);
    }

    /// Hands out the events of commits up to the position that `durable` gives, in order.
    #[inline]
    pub fn announce(&self, durable: impl FnOnce() -> u64, mut deliver: impl FnMut(&Event)) {
        if !self.is_queued.load(SeqCst) {
            return;
        }
        let (durable, mut queue) = (durable(), self.queue.lock());
        while let Some((_, event)) = queue.pop_front_if(|(position, _)| *position <= durable) {
            deliver(&event);
        }
        self.is_queued.store(!queue.is_empty(), SeqCst);
    }
}
