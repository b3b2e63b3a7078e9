//! Blocked commands, such as a BLPOP on an empty list.
//!
//! The transaction that writes a key retries the commands that are blocked on it, oldest first and
//! before it commits. So no other command can get in between. Their threads wake once that commit
//! is durable. A commit of another handle is followed by a transaction of this one, which retries them.

use std::collections::BTreeMap;
use std::sync::Arc;
#[cfg(feature = "async")]
use std::task::Poll;
use std::task::Waker;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::{Reader, Tx, Writer};
use crate::error::{Error, Result};
use crate::storage::{ChangedKeys, Engine, Txn};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::types::{Bytes, KeyType};

/// Tries a blocked command again, keeps its result, and tells whether there was one.
pub(super) type RetryFn = Box<dyn FnMut(&Writer) -> Result<bool> + Send>;

/// What a command waits for.
pub(crate) struct WaitCondition {
    pub keys: Vec<Bytes>,
    /// Only a key of this type is worth another attempt. If none is given, any change is.
    pub key_type: Option<KeyType>,
    /// For a command that the passing of time alone can complete: how soon to try it again.
    pub retry_delay: Option<RetryDelay>,
}

/// Gives the time until a command is worth another attempt, as of an attempt that failed.
pub(crate) type RetryDelay = Box<dyn Fn(&Reader) -> Option<Duration> + Send + Sync>;

impl WaitCondition {
    /// Waits for one of `keys` to be written as a `key_type`.
    pub fn on_keys(keys: &[Bytes], key_type: KeyType) -> Self {
        Self { keys: keys.to_vec(), key_type: Some(key_type), retry_delay: None }
    }

    /// When to try the command again if no commit comes first.
    pub fn retry_time(&self, db: &Reader) -> Option<Instant> {
        Instant::now().checked_add(self.retry_delay.as_ref()?(db)?)
    }
}

/// One blocked command.
pub(super) struct Waiter {
    /// Its place in the order in which commands blocked.
    ticket: u64,
    condition: WaitCondition,
    state: Mutex<WaiterState>,
    ended: Condvar,
    /// The task that awaits the command, if it is not a thread that waits.
    task: parking_lot::Mutex<Option<Waker>>,
}

impl Waiter {
    /// Ends the command, and wakes whoever waits for it.
    fn end(&self, mut state: MutexGuard<'_, WaiterState>, outcome: Result<()>) {
        *state = WaiterState::Ended(outcome);
        self.ended.notify_one();
        drop(state);
        let task = self.task.lock().take();
        task.into_iter().for_each(Waker::wake);
    }

    /// Is ready once [`Waiters::wait`] would return at once. A command that `has_timed_out` ends now,
    /// unless a transaction has just completed it.
    #[cfg(feature = "async")]
    pub fn poll_ended(&self, waker: Waker, has_timed_out: bool) -> Poll<()> {
        let mut state = self.state.lock();
        match *state {
            WaiterState::Ended(_) => {}
            WaiterState::Waiting(..) if has_timed_out => *state = WaiterState::Ended(Ok(())),
            _ => {
                *self.task.lock() = Some(waker);
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }
}

enum WaiterState {
    /// The command is blocked. It has the time at which to try again, if no commit comes first.
    Waiting(RetryFn, Option<Instant>),
    /// A transaction has completed the command, and has still to commit.
    Served(Result<()>),
    /// The command is over, and its thread can return.
    Ended(Result<()>),
}

#[derive(Default)]
pub(super) struct Waiters(Mutex<WaitQueues>);

#[derive(Default)]
struct WaitQueues {
    /// For each key, the commands that are blocked on it, by ticket.
    by_key: HashMap<Bytes, BTreeMap<u64, Arc<Waiter>>>,
    tickets: u64,
    /// While the database is closed or suspended, the error that a command gets in place of
    /// blocking.
    refusal: Option<Error>,
}

impl Waiters {
    /// Adds a blocked command. The caller holds the state lock, under which its own attempt has
    /// just failed.
    pub fn join(
        &self,
        db: &Reader,
        condition: WaitCondition,
        attempt: RetryFn,
    ) -> Result<Arc<Waiter>> {
        let retry = condition.retry_time(db);
        let mut queues = self.0.lock();
        queues.refusal.clone().map_or(Ok(()), Err)?;
        queues.tickets += 1;
        let ticket = queues.tickets;
        let state = Mutex::new(WaiterState::Waiting(attempt, retry));
        let ended = Condvar::new();
        let waiter = Arc::new(Waiter { ticket, condition, state, ended, task: Default::default() });
        for key in &waiter.condition.keys {
            queues.by_key.entry(key.clone()).or_default().insert(ticket, waiter.clone());
        }
        Ok(waiter)
    }

    /// Returns once the command has been completed, or else at `limit`. When its retry time comes,
    /// this calls `retry`, which must retry the commands on its keys. It keeps its place in the
    /// queue meanwhile.
    pub fn wait(
        &self,
        waiter: &Waiter,
        limit: Option<Instant>,
        retry: impl Fn(&[Bytes]) -> Result<()>,
    ) -> Result<()> {
        let mut state = waiter.state.lock();
        let mut failure = None;
        let outcome = loop {
            let is_past = |time: Option<Instant>| time.is_some_and(|time| Instant::now() >= time);
            match &*state {
                WaiterState::Ended(outcome) => break outcome.clone(),
                WaiterState::Served(_) => waiter.ended.wait(&mut state),
                _ if failure.is_some() || is_past(limit) => break failure.map_or(Ok(()), Err),
                &WaiterState::Waiting(_, again) if is_past(again) => {
                    failure =
                        MutexGuard::unlocked(&mut state, || retry(&waiter.condition.keys)).err();
                }
                &WaiterState::Waiting(_, again) => match limit.into_iter().chain(again).min() {
                    Some(time) => _ = waiter.ended.wait_until(&mut state, time),
                    None => waiter.ended.wait(&mut state),
                },
            }
        };
        *state = WaiterState::Ended(Ok(()));
        drop(state);
        let by_key = &mut self.0.lock().by_key;
        for key in &waiter.condition.keys {
            if let Some(queue) = by_key.get_mut(key) {
                queue.remove(&waiter.ticket);
                if queue.is_empty() {
                    by_key.remove(key);
                }
            }
        }
        outcome
    }

    /// Retries the commands that are blocked on the keys that `txn` has changed, including the keys
    /// that those commands change in turn.
    pub fn serve(
        &self,
        engine: &Engine,
        txn: &mut Txn,
        completed: &mut CompletedWaiters,
    ) -> Result<()> {
        let mut seen = 0;
        while let Some(event) = txn.events().get(seen) {
            seen += 1;
            let keys = match event.key() {
                Some(key) => vec![key.clone()],
                None => self.0.lock().by_key.keys().cloned().collect(),
            };
            keys.iter().try_for_each(|key| self.serve_key(key, engine, txn, completed))?;
        }
        Ok(())
    }

    /// Retries the commands that are blocked on `key`, oldest first.
    pub fn serve_key(
        &self,
        key: &Bytes,
        engine: &Engine,
        txn: &mut Txn,
        completed: &mut CompletedWaiters,
    ) -> Result<()> {
        let mut from = 0;
        let next = |from| Some(self.0.lock().by_key.get(key)?.range(from..).next()?.1.clone());
        while let Some(waiter) = next(from) {
            from = waiter.ticket + 1;
            let held = txn.view().peek_entry(key)?.map(|entry| entry.value.key_type());
            let mut state = waiter.state.lock();
            let WaiterState::Waiting(attempt, again) = &mut *state else { continue };
            if waiter.condition.key_type.is_some_and(|needed| held != Some(needed)) {
                continue;
            }
            let outcome = txn.command(|txn| attempt(&Tx::within(engine, txn.reborrow())));
            if !matches!(outcome, Ok(false)) {
                *state = WaiterState::Served(outcome.map(drop));
                completed.waiters.push(waiter.clone());
            } else if waiter.condition.retry_delay.is_some() {
                *again = waiter.condition.retry_time(&Tx::within(engine, txn.reborrow()));
                waiter.ended.notify_one();
            }
        }
        Ok(())
    }

    /// Those of the `changed` keys on which a command is blocked.
    pub fn blocked_keys_among(&self, changed: &ChangedKeys) -> Vec<Bytes> {
        let by_key = &self.0.lock().by_key;
        match changed.contains(&None) {
            true => by_key.keys().cloned().collect(),
            false => {
                changed.iter().flatten().filter(|key| by_key.contains_key(*key)).cloned().collect()
            }
        }
    }

    /// Fails while commands may not block.
    #[cfg(feature = "async")]
    pub fn check_admits(&self) -> Result<()> {
        self.0.lock().refusal.clone().map_or(Ok(()), Err)
    }

    /// Lets commands block again, after [`Self::refuse`].
    pub fn admit(&self) {
        self.0.lock().refusal = None;
    }

    /// Ends all blocked commands with `refusal`, and refuses new ones until [`Self::admit`].
    pub fn refuse(&self, refusal: Error) {
        let mut queues = self.0.lock();
        queues.refusal = Some(refusal.clone());
        let all = std::mem::take(&mut queues.by_key);
        drop(queues);
        for waiter in all.values().flat_map(BTreeMap::values) {
            let state = waiter.state.lock();
            if let WaiterState::Waiting(..) = *state {
                waiter.end(state, Err(refusal.clone()));
            }
        }
    }
}

/// Blocked commands that this transaction completed. Dropping this wakes their threads.
#[derive(Default)]
pub(super) struct CompletedWaiters {
    waiters: Vec<Arc<Waiter>>,
    pub is_committed: bool,
    /// The error that kept the transaction from committing.
    pub failure: Option<Error>,
}

impl CompletedWaiters {
    #[inline]
    pub fn take_over(&mut self, other: &mut Self) {
        if !other.waiters.is_empty() {
            self.waiters.append(&mut other.waiters);
        }
    }
}

impl Drop for CompletedWaiters {
    #[inline]
    fn drop(&mut self) {
        for waiter in &self.waiters {
            let state = waiter.state.lock();
            let outcome = match &*state {
                WaiterState::Served(outcome) if self.is_committed => outcome.clone(),
                _ => Err(self.failure.clone().unwrap_or_else(Error::closed)),
            };
            waiter.end(state, outcome);
        }
    }
}
