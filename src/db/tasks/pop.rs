//! Awaited blocking pops. One waits in the same queue as a blocked thread, and holds no thread itself.
//!
//! A future can be dropped after its pop has committed, and before it has returned the items. The pop
//! is then *withdrawn*: its items are put back. Closing or suspending the database withdraws all pending
//! pops first, since nothing can be put back afterwards.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::{Duration, Instant};

use super::relay::WakeRelay;
use crate::db::shared::{BlockedCall, SharedDb};
use crate::db::{Db, Tx, WaitCondition, Writer, nesting};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::Txn;
use crate::sync::Mutex;

/// Undoes a pop that has taken a `T`, whatever has been written since.
type PutBack<T> = Box<dyn Fn(&Writer, T) -> Result<()> + Send + Sync>;

struct PendingPop<T> {
    put_back: PutBack<T>,
    /// Locked from within the first attempt until that has committed, and for the whole of a withdrawal.
    /// The first takes it under the writer lock, and the second takes the writer lock under it. They cannot
    /// deadlock, as a withdrawal writes only once the first attempt is over.
    state: Mutex<PopState<T>>,
}

enum PopState<T> {
    /// The first attempt has not been made.
    Queued,
    Begun(BlockedCall<T>),
    /// The pop has returned or been withdrawn. A future that is still polled gets this error.
    Over(Error),
}

/// Hides a pop's type from the list of pending ones.
trait Withdraw: Send + Sync {
    fn withdraw(&self, shared: &SharedDb, why: Error);
}

/// The pops whose futures have been polled and not dropped.
#[derive(Default)]
pub(in crate::db) struct PendingPops(parking_lot::Mutex<PopList>);

#[derive(Default)]
struct PopList {
    /// The pops, in the order in which they began.
    by_ticket: BTreeMap<u64, Arc<dyn Withdraw>>,
    tickets: u64,
}

impl PendingPops {
    /// Ends all pending pops with `why`. The caller has made the database refuse new ones.
    pub(in crate::db) fn withdraw_all(&self, shared: &SharedDb, why: &Error) {
        let pops = mem::take(&mut self.0.lock().by_ticket);
        // Undoing the latest first restores the order of a list.
        pops.values().rev().for_each(|pop| pop.withdraw(shared, why.clone()));
    }
}

/// Keeps a pop in the list of pending ones, and withdraws it when dropped.
struct PopGuard<'a> {
    db: &'a Db,
    pop: Arc<dyn Withdraw>,
    ticket: u64,
}

impl<'a> PopGuard<'a> {
    fn new(db: &'a Db, pop: Arc<dyn Withdraw>) -> Self {
        let mut list = db.shared.tasks.pops.0.lock();
        list.tickets += 1;
        let ticket = list.tickets;
        list.by_ticket.insert(ticket, pop.clone());
        Self { db, pop, ticket }
    }
}

impl Drop for PopGuard<'_> {
    fn drop(&mut self) {
        let calls = &self.db.shared.tasks.calls;
        if calls.check_process().is_err() {
            return;
        }
        let db = self.db.clone();
        let pop = self.pop.clone();
        let ticket = self.ticket;
        let withdraw = move || {
            pop.withdraw(&db.shared, Error::closed());
            db.shared.tasks.pops.0.lock().by_ticket.remove(&ticket);
        };
        match nesting::check(self.db.engine()) {
            Ok(()) => withdraw(),
            // This thread is inside a transaction or a read, and so cannot write.
            Err(_) => _ = calls.run(withdraw),
        }
    }
}

impl<T: Send + 'static> PendingPop<T> {
    /// Pops, or else joins the blocked commands.
    fn begin(
        &self,
        shared: &SharedDb,
        condition: WaitCondition,
        attempt: impl FnMut(&Writer) -> Result<Option<T>> + Send + 'static,
    ) -> Result<()> {
        // The lock is taken only once the transaction has begun. So dropping the future waits at most
        // for this commit's fsync, unless there is something to put back.
        let mut locked = None;
        let admit = || match &**locked.insert(self.state.lock()) {
            PopState::Over(why) => Err(why.clone()),
            _ => shared.waiters.check_admits(),
        };
        let call = shared.begin_wait(condition, admit, attempt)?;
        *locked.expect("the call was admitted") = PopState::Begun(call);
        Ok(())
    }

    /// Returns the result of a pop that has begun, once it has one or `has_timed_out`.
    fn poll_result(
        &self,
        shared: &SharedDb,
        waker: Waker,
        has_timed_out: bool,
    ) -> Poll<Result<Option<T>>> {
        let mut state = self.state.lock();
        if let PopState::Begun(call) = &*state {
            ready!(call.poll_ended(waker, has_timed_out));
        }
        Poll::Ready(match mem::replace(&mut *state, PopState::Over(Error::closed())) {
            PopState::Begun(call) => shared.end_wait(call, Some(Instant::now())),
            PopState::Over(why) => Err(why),
            PopState::Queued => unreachable!("the pop has begun"),
        })
    }
}

impl<T: Send + 'static> Withdraw for PendingPop<T> {
    fn withdraw(&self, shared: &SharedDb, why: Error) {
        let mut state = self.state.lock();
        if let PopState::Begun(call) = mem::replace(&mut *state, PopState::Over(why))
            && let Ok(Some(taken)) = shared.end_wait(call, Some(Instant::now()))
        {
            let mut taken = Some(taken);
            let mut put_back = |txn: &mut Txn| {
                let tx = Tx::within(&shared.engine, txn.reborrow());
                taken.take().map_or(Ok(()), |taken| (self.put_back)(&tx, taken))
            };
            // There is nobody to tell of a failure, so it waits for its turn however long that takes.
            while shared.write(&mut put_back).is_err_and(|error| error.kind() == ErrorKind::Busy) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

impl Db {
    /// Runs `attempt` until it has popped something or `timeout` has passed. What it has popped goes to
    /// `put_back` if the future does not live to return it.
    pub(crate) async fn await_pop<T: Send + 'static>(
        &self,
        condition: WaitCondition,
        timeout: Duration,
        attempt: impl FnMut(&Writer) -> Result<Option<T>> + Send + 'static,
        put_back: impl Fn(&Writer, T) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Option<T>> {
        let mut timer = pin!(self.timer(timeout)?);
        let state = Mutex::new(PopState::Queued);
        let pop = Arc::new(PendingPop { put_back: Box::new(put_back), state });
        let _guard = PopGuard::new(self, pop.clone());
        let queued = pop.clone();
        let name_file = |error| self.engine().name_file_in(error);
        let begun = self.spawn(move |db| queued.begin(&db.shared, condition, attempt))?;
        begun.await.map_err(name_file)?;
        let relay = WakeRelay::new(&self.shared.tasks.wakers);
        let result = poll_fn(|context| {
            let has_timed_out = timer.as_mut().poll(context).is_ready();
            pop.poll_result(&self.shared, relay.waker_for(context), has_timed_out)
        });
        result.await.map_err(name_file)
    }
}
