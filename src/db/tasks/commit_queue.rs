//! Awaited transactions. One thread commits those that are waiting one after another, and then syncs
//! once for them all.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::Context;
use std::thread;
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use parking_lot::Mutex;

use super::pool::{Pool, Task};
use super::relay::WakeRelay;
use crate::db::nesting::ReentryGuard;
use crate::db::shared::SharedDb;
use crate::db::writing::WriteBatch;
use crate::db::{Db, Tx};
use crate::error::{Error, Result};

/// A batch takes no more transactions once it has run this long, as the first ones wait for their results.
const BATCH_TIME: Duration = Duration::from_millis(2);
/// It takes this many regardless, so that a slow device shares its syncs too.
const MIN_BATCH: usize = 4;

type Waiting = Mutex<VecDeque<Box<dyn QueuedTransaction>>>;

pub(super) struct CommitQueue {
    waiting: Arc<Waiting>,
    committer: Pool,
}

impl Default for CommitQueue {
    fn default() -> Self {
        Self { waiting: Arc::default(), committer: Pool::new(1) }
    }
}

/// Hides a transaction's types from the queue.
trait QueuedTransaction: Send {
    /// Runs and commits the transaction, unless nobody awaits it any more.
    fn commit(&mut self, shared: &SharedDb, batch: &mut WriteBatch<'_>);

    /// Hands out the result, now that the batch is synced, or has failed.
    fn finish(self: Box<Self>, synced: Result<()>);
}

struct AwaitedTransaction<F, T, E> {
    body: Option<F>,
    /// The transaction's result, or its panic.
    ending: Option<thread::Result<Result<T, E>>>,
    sender: oneshot::Sender<thread::Result<Result<T, E>>>,
}

impl<F, T, E> QueuedTransaction for AwaitedTransaction<F, T, E>
where
    F: FnOnce(&Tx<'_>) -> Result<T, E> + Send,
    T: Send,
    E: From<Error> + Send,
{
    fn commit(&mut self, shared: &SharedDb, batch: &mut WriteBatch<'_>) {
        let Some(body) = self.body.take() else { return };
        let sender = &self.sender;
        let run = || {
            let _reentry_guard = ReentryGuard::enter(&shared.engine)?;
            // The wait for the writer lock may be long, so cancellation is looked at after it.
            batch.commit(&[], |txn| match sender.is_canceled() {
                true => Err(Error::closed().into()),
                false => body(&Tx::within(&shared.engine, txn.reborrow())),
            })
        };
        self.ending = Some(catch_unwind(AssertUnwindSafe(run)));
    }

    fn finish(self: Box<Self>, synced: Result<()>) {
        let Self { body, ending, sender } = *self;
        drop(body);
        match (ending, synced) {
            (None | Some(Ok(Ok(_))), Err(error)) => _ = sender.send(Ok(Err(error.into()))),
            (Some(ending), _) => _ = sender.send(ending),
            (None, Ok(())) => unreachable!("a batch that is synced has run its transactions"),
        }
    }
}

impl Db {
    /// Runs a transaction in its turn. It is skipped if the future is dropped before it begins.
    pub(crate) async fn await_transaction<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        body: impl FnOnce(&Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let mut task = self.queue_transaction(body)?;
        let relay = WakeRelay::new(&self.shared.tasks.wakers);
        poll_fn(|context| {
            Pin::new(&mut task).poll(&mut Context::from_waker(&relay.waker_for(context)))
        })
        .await
    }

    fn queue_transaction<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        body: impl FnOnce(&Tx<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<Task<Result<T, E>>> {
        let CommitQueue { waiting, committer } = &self.shared.tasks.commits;
        committer.check_process()?;
        let (sender, task) = Task::channel();
        // Each transaction asks for a batch, and each batch takes at least one, so none is left over.
        let mut queue = waiting.lock();
        let waiting = waiting.clone();
        let shared = Arc::downgrade(&self.shared);
        committer.run(move || commit_batch(&shared, &waiting))?;
        queue.push_back(Box::new(AwaitedTransaction { body: Some(body), ending: None, sender }));
        Ok(task)
    }
}

fn commit_batch(shared: &Weak<SharedDb>, waiting: &Waiting) {
    let next = || waiting.lock().pop_front();
    let Some(first) = next() else { return };
    // Whoever awaits a transaction keeps the database open.
    let Some(shared) = shared.upgrade() else { return };
    let mut taken = vec![first];
    let synced = shared.batch().and_then(|mut batch| {
        let start = Instant::now();
        taken[0].commit(&shared, &mut batch);
        while batch.needs_sync()
            && (taken.len() < MIN_BATCH || start.elapsed() < BATCH_TIME)
            && let Some(mut transaction) = next()
        {
            transaction.commit(&shared, &mut batch);
            taken.push(transaction);
        }
        batch.finish()
    });
    // A task that has its result may drop the last other handle, and expect the file to be closed.
    drop(shared);
    taken.into_iter().for_each(|transaction| transaction.finish(synced.clone()));
}
