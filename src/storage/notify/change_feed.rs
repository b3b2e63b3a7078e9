//! The change feed: which keys each commit has changed.
//!
//! Transactions record that only while somebody is listening. Their events wait here until the
//! commit is as durable as the mode promises, and are then handed to the subscribers in order.

use std::collections::VecDeque;
use std::sync::Arc;
#[cfg(feature = "server")]
use std::sync::Weak;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use hashbrown::HashSet;

#[cfg(feature = "server")]
use super::commit_hook::{CommitHook, TakenEvents};
use super::listeners::Listeners;
use crate::sync::Mutex;
use crate::types::Event;

#[derive(Default)]
pub(crate) struct ChangeFeed {
    listeners: Arc<Listeners>,
    /// Events that are committed and not yet announced, each with the WAL position that must be
    /// durable first.
    queue: Mutex<VecDeque<(u64, Event)>>,
    /// Whether `queue` has any event, so that most commits need not lock it.
    is_queued: AtomicBool,
    #[cfg(feature = "server")]
    hooks: Mutex<Vec<Weak<CommitHook>>>,
}

/// Transactions that begin while this lives record their changes.
pub(crate) struct FeedListener(Arc<Listeners>);

impl Drop for FeedListener {
    fn drop(&mut self) {
        self.0.remove();
    }
}

impl ChangeFeed {
    pub fn listen(&self) -> FeedListener {
        self.listeners.add();
        FeedListener(self.listeners.clone())
    }

    /// Adds a commit hook, which calls `wake` when it gets events and had none.
    #[cfg(feature = "server")]
    pub fn add_hook(&self, wake: Box<dyn Fn() + Send + Sync>) -> Arc<CommitHook> {
        let hook = Arc::new(CommitHook::new(self.listeners.clone(), wake));
        let mut hooks = self.hooks.lock();
        hooks.retain(|hook| hook.strong_count() > 0);
        hooks.push(Arc::downgrade(&hook));
        hook
    }

    /// Gives an event that no commit made to every hook but the one that it is `from`.
    #[cfg(feature = "server")]
    pub fn notify_hooks(&self, event: &Event, from: Option<&CommitHook>) {
        let is_other = |hook: &Arc<CommitHook>| from.is_none_or(|from| from.id() != hook.id());
        for hook in self.hooks.lock().iter().filter_map(Weak::upgrade).filter(is_other) {
            hook.push(std::slice::from_ref(event));
        }
    }

    /// Gives an event that no commit made to every hook. Without the server there are none.
    #[cfg_attr(not(feature = "server"), expect(unused_variables))]
    pub fn notify_all_hooks(&self, event: &Event) {
        #[cfg(feature = "server")]
        self.notify_hooks(event, None);
    }

    #[inline]
    pub(crate) fn has_listeners(&self) -> bool {
        self.listeners.any()
    }

    pub fn listeners(&self) -> &Listeners {
        &self.listeners
    }

    /// Gives a commit's `events` to the enabled hooks, less those that a hook's owner has `taken`.
    #[cfg(feature = "server")]
    #[cold]
    pub fn run_hooks(&self, events: &[Event], taken: TakenEvents) {
        let hooks = self.hooks.lock();
        for hook in hooks.iter().filter_map(Weak::upgrade).filter(|hook| hook.is_enabled()) {
            let first = if hook.id() == taken.by { taken.count } else { 0 };
            hook.push(&events[first..]);
        }
    }

    /// Passes on the `events` of a commit that another handle made. The caller has write-locked
    /// the state.
    pub fn relay(&self, events: Vec<Event>) {
        #[cfg(feature = "server")]
        self.run_hooks(&events, TakenEvents::default());
        self.queue_commit(events, 0);
    }

    /// Queues the last of a commit's `events` for each key, until the WAL is durable to `position`.
    #[cold]
    pub fn queue_commit(&self, mut events: Vec<Event>, position: u64) {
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
        let durable = durable();
        let mut queue = self.queue.lock();
        while let Some((_, event)) = queue.pop_front_if(|(position, _)| *position <= durable) {
            deliver(&event);
        }
        self.is_queued.store(!queue.is_empty(), SeqCst);
    }
}
