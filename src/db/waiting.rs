//! Blocked commands.
//!
//! The transaction that writes a key serves those who wait for it, in the order in which they came
//! and before it commits. So nobody can get in between. They wake once that commit is durable.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use parking_lot::{Condvar, Mutex};

use super::{Tx, Writer};
use crate::error::{Error, Result};
use crate::storage::{Engine, Txn};
use crate::types::{Bytes, KeyType};

/// Tries the command again, keeps its result, and tells whether there was one.
pub(super) type Attempt = Box<dyn FnMut(&Writer) -> Result<bool> + Send>;

/// What a command waits for.
pub(crate) struct Wanted {
    pub keys: Vec<Bytes>,
    /// Only a key of this type is worth another attempt. If none is given, any change is.
    pub key_type: Option<KeyType>,
}

pub(super) struct Waiter {
    ticket: u64,
    wanted: Wanted,
    stage: Mutex<Stage>,
    ended: Condvar,
}

enum Stage {
    Waiting(Attempt),
    /// By a transaction that has still to commit.
    Served(Result<()>),
    Ended(Result<()>),
}

#[derive(Default)]
pub(super) struct Waiters(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    by_key: HashMap<Bytes, BTreeMap<u64, Arc<Waiter>>>,
    tickets: u64,
    is_closed: bool,
}

impl Waiters {
    /// The caller holds the write lock, under which its own attempt has just failed.
    pub fn join(&self, wanted: Wanted, attempt: Attempt) -> Result<Arc<Waiter>> {
        let mut queues = self.0.lock();
        if queues.is_closed {
            return Err(Error::closed());
        }
        queues.tickets += 1;
        let (ticket, stage) = (queues.tickets, Mutex::new(Stage::Waiting(attempt)));
        let waiter = Arc::new(Waiter { ticket, wanted, stage, ended: Condvar::new() });
        for key in &waiter.wanted.keys {
            queues.by_key.entry(key.clone()).or_default().insert(ticket, waiter.clone());
        }
        Ok(waiter)
    }

    /// Returns once the waiter has been served, or else at `limit`.
    pub fn wait(&self, waiter: &Waiter, limit: Option<Instant>) -> Result<()> {
        let mut stage = waiter.stage.lock();
        let outcome = loop {
            match (&*stage, limit) {
                (Stage::Ended(outcome), _) => break outcome.clone(),
                (Stage::Waiting(_), Some(limit)) if Instant::now() >= limit => break Ok(()),
                (Stage::Waiting(_), Some(limit)) => _ = waiter.ended.wait_until(&mut stage, limit),
                _ => waiter.ended.wait(&mut stage),
            }
        };
        *stage = Stage::Ended(Ok(()));
        drop(stage);
        let by_key = &mut self.0.lock().by_key;
        for key in &waiter.wanted.keys {
            if let Some(queue) = by_key.get_mut(key) {
                queue.remove(&waiter.ticket);
                if queue.is_empty() {
                    by_key.remove(key);
                }
            }
        }
        outcome
    }

    /// Serves those who wait for the keys that `txn` has changed, or changes for them.
    pub fn serve(&self, engine: &Engine, txn: &mut Txn, served: &mut Served) -> Result<()> {
        let mut seen = 0;
        while let Some(event) = txn.events().get(seen) {
            seen += 1;
            let keys = match event.key() {
                Some(key) => vec![key.clone()],
                None => self.0.lock().by_key.keys().cloned().collect(),
            };
            keys.iter().try_for_each(|key| self.serve_key(key, engine, txn, served))?;
        }
        Ok(())
    }

    fn serve_key(
        &self,
        key: &Bytes,
        engine: &Engine,
        txn: &mut Txn,
        served: &mut Served,
    ) -> Result<()> {
        let mut from = 0;
        let next = |from| Some(self.0.lock().by_key.get(key)?.range(from..).next()?.1.clone());
        while let Some(waiter) = next(from) {
            from = waiter.ticket + 1;
            let held = txn.view().peek_entry(key)?.map(|entry| entry.value.key_type());
            let mut stage = waiter.stage.lock();
            let Stage::Waiting(attempt) = &mut *stage else { continue };
            if waiter.wanted.key_type.is_some_and(|wanted| held != Some(wanted)) {
                continue;
            }
            let outcome = txn.command(|txn| attempt(&Tx::within(engine, txn.nested())));
            if !matches!(outcome, Ok(false)) {
                *stage = Stage::Served(outcome.map(drop));
                served.waiters.push(waiter.clone());
            }
        }
        Ok(())
    }

    /// Ends all waiting, now and later.
    pub fn close(&self) {
        let mut queues = self.0.lock();
        queues.is_closed = true;
        let all = std::mem::take(&mut queues.by_key);
        drop(queues);
        for waiter in all.values().flat_map(BTreeMap::values) {
            let mut stage = waiter.stage.lock();
            if let Stage::Waiting(_) = *stage {
                *stage = Stage::Ended(Err(Error::closed()));
                waiter.ended.notify_one();
            }
        }
    }
}

/// Those whom a transaction has served. Dropping this wakes them.
#[derive(Default)]
pub(super) struct Served {
    waiters: Vec<Arc<Waiter>>,
    pub is_committed: bool,
    /// Why not.
    pub failure: Option<Error>,
}

impl Drop for Served {
    #[inline]
    fn drop(&mut self) {
        for waiter in &self.waiters {
            let mut stage = waiter.stage.lock();
            *stage = Stage::Ended(match &*stage {
                Stage::Served(outcome) if self.is_committed => outcome.clone(),
                _ => Err(self.failure.clone().unwrap_or_else(Error::closed)),
            });
            waiter.ended.notify_one();
        }
    }
}
