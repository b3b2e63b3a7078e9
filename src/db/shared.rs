//! What the clones of a `Db` share: the engine, its blocked commands and its subscriptions.

use std::ops::Deref;
use std::sync::Arc;
#[cfg(feature = "async")]
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

#[cfg(feature = "async")]
use super::tasks::Tasks;
use super::waiting::{WaitCondition, Waiter};
use super::writing::DbCore;
use super::{Tx, Writer};
use crate::error::{Error, Result};
use crate::storage::{Engine, FeedListener};
use crate::sync::Mutex;
use crate::types::Event;

/// Closes the engine when the last `Db` is dropped. The engine cannot do that itself, as its own
/// threads hold it too.
pub(super) struct SharedDb {
    core: Arc<DbCore>,
    #[cfg(feature = "async")]
    pub tasks: Tasks,
    /// Locked for the whole of a close, suspend or resume, so that the blocked commands and the
    /// engine agree.
    lifecycle: Mutex<()>,
}

/// A blocking command that has made its first attempt.
pub(super) struct BlockedCall<T> {
    result: Arc<Mutex<Option<T>>>,
    /// Its place among the blocked commands, unless the first attempt had a result.
    waiter: Option<Arc<Waiter>>,
    /// Has transactions record which keys they change.
    _listening: FeedListener,
}

#[cfg(feature = "async")]
impl<T> BlockedCall<T> {
    /// Is ready once [`SharedDb::end_wait`] would not block.
    pub fn poll_ended(&self, waker: Waker, has_timed_out: bool) -> Poll<()> {
        self.waiter.as_ref().map_or(Poll::Ready(()), |it| it.poll_ended(waker, has_timed_out))
    }
}

impl Deref for SharedDb {
    type Target = DbCore;

    #[inline]
    fn deref(&self) -> &DbCore {
        &self.core
    }
}

impl SharedDb {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            core: DbCore::new(engine),
            #[cfg(feature = "async")]
            tasks: Tasks::default(),
            lifecycle: Mutex::default(),
        }
    }

    /// Runs `attempt` until it has a result: now, and after each change to a key in `condition`.
    pub fn wait_for<T: Send + 'static>(
        &self,
        condition: WaitCondition,
        timeout: Duration,
        attempt: impl FnMut(&Writer) -> Result<Option<T>> + Send + 'static,
    ) -> Result<Option<T>> {
        let limit = Instant::now().checked_add(timeout);
        self.end_wait(self.begin_wait(condition, || Ok(()), attempt)?, limit)
    }

    /// In one transaction, runs `admit`, and then `attempt`, which joins the blocked commands if it has no
    /// result. The call must be given to [`Self::end_wait`].
    pub fn begin_wait<T: Send + 'static>(
        &self,
        condition: WaitCondition,
        admit: impl FnOnce() -> Result<()>,
        mut attempt: impl FnMut(&Writer) -> Result<Option<T>> + Send + 'static,
    ) -> Result<BlockedCall<T>> {
        let result = Arc::new(Mutex::new(None));
        let kept = result.clone();
        let mut attempt =
            move |db: &Writer| Ok(attempt(db)?.map(|value| *kept.lock() = Some(value)).is_some());
        let mut call =
            BlockedCall { result, waiter: None, _listening: self.engine.change_feed().listen() };
        let begun = self.write(|txn| {
            admit()?;
            let tx = Tx::within(&self.engine, txn.reborrow());
            if !attempt(&tx)? {
                call.waiter = Some(self.waiters.join(&tx, condition, Box::new(attempt))?);
            }
            Ok(())
        });
        if let Err(error) = begun {
            _ = self.end_wait(call, Some(Instant::now()));
            return Err(error);
        }
        Ok(call)
    }

    /// Returns the result of `call` once it has one, or else `None` at `limit`.
    pub fn end_wait<T>(&self, call: BlockedCall<T>, limit: Option<Instant>) -> Result<Option<T>> {
        if let Some(waiter) = &call.waiter {
            self.waiters.wait(waiter, limit, |keys| self.write_serving(keys, |_| Ok(())))?;
        }
        Ok(call.result.lock().take())
    }

    pub fn close(&self) -> Result<()> {
        let closed = self.leave(Error::closed(), Engine::close);
        self.subscribers.close();
        closed
    }

    pub fn suspend(&self) -> Result<()> {
        self.leave(Error::suspended(), Engine::suspend)
    }

    /// Resumes, and tells whether the file has changed meanwhile.
    pub fn resume(&self) -> Result<bool> {
        let _changing = self.lifecycle.lock();
        self.engine.resume().inspect(|_| self.waiters.admit())
    }

    /// Ends all blocked commands with `refusal`, and has `leave` close or suspend the engine.
    fn leave(&self, refusal: Error, leave: fn(&Engine) -> Result<()>) -> Result<()> {
        let _changing = self.lifecycle.lock();
        self.waiters.refuse(refusal.clone());
        #[cfg(feature = "async")]
        self.tasks.pops.withdraw_all(self, &refusal);
        let outcome = leave(&self.engine);
        self.announce();
        self.engine.change_feed().notify_all_hooks(&Event::Missed);
        outcome
    }
}

impl Drop for SharedDb {
    fn drop(&mut self) {
        if self.engine.check_process().is_ok() {
            _ = self.close();
        } else {
            // In a forked child, the engine's file, locks and threads are the parent's.
            std::mem::forget(self.engine.clone());
        }
    }
}
