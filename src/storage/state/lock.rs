//! The state lock: many readers, or one writer.
//!
//! A transaction does not hold a guard. It *checks out* the state, and owns it until it checks it
//! in again. So any of its commands can *lend* the state back to readers while it waits for the
//! disk, and those readers hide its uncommitted changes from themselves. If the transaction takes
//! long, a reader puts a *stand-in* with the committed data in the state's place, until it ends.
//!
//! Nobody starves. A transaction does not begin until the readers who slept through the last one
//! have got in, and a writer that waits for a long read lets other readers pass from time to time.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use super::DbState;
use crate::error::Result;
use crate::format::row::Counters;
use crate::sync::{
    Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockUpgradableReadGuard,
    RwLockWriteGuard, sleep,
};

/// How long a reader tries to get in between small transactions before it sleeps, as waking takes longer
/// still. Unit tests do not spin, since they must not depend on real time.
const SPIN: Duration = Duration::from_micros(if cfg!(test) { 0 } else { 15 });
/// Roughly how long it takes to undo one change.
const TIME_TO_HIDE: Duration = Duration::from_nanos(250);
/// A wait that is shorter than this is not worth going to sleep for.
const WORTH_A_SLEEP: Duration = Duration::from_micros(if cfg!(test) { 1 } else { 20 });
/// How long a writer that waits for a long read holds up new readers, at first.
const WRITER_PATIENCE: Duration = Duration::from_millis(2);
/// How long it then leaves them to pass.
const WRITER_BACKOFF: Duration = Duration::from_micros(200);

pub(crate) struct StateLock {
    slot: RwLock<StateSlot>,
    /// Whether the state is checked out. Readers spin on this, to keep off the lock meanwhile.
    is_checked_out: AtomicBool,
    /// Whether `slot` has a stand-in. It changes only while `slot` is write-locked.
    has_stand_in: AtomicBool,
    /// The readers that found the state checked out, went to sleep, and have not got in yet. One may
    /// be building a stand-in. So no other transaction begins before that is in place or dropped.
    sleepers: AtomicUsize,
    /// Held from a look at `slot` or `sleepers` until the sleep that follows, so that no wake-up
    /// is missed. It guards whether a stand-in is being built.
    sleep: Mutex<bool>,
    /// Wakes readers when the state has been checked in, or the building of a stand-in has ended.
    checked_in: Condvar,
    /// Wakes the writer when the last sleeper has got in.
    admitted: Condvar,
}

/// How long a reader waits for a transaction, and what it does then.
#[derive(Clone, Copy)]
pub(crate) enum Patience<'a> {
    /// It waits for the live state.
    Endless,
    /// It waits this long for the live state, and then takes a stand-in too.
    ForLiveState(Duration),
    /// It takes a stand-in at once, and builds one if there is none after `time`.
    BeforeBuilding { time: &'a dyn Fn() -> Duration, build: BuildStandIn<'a> },
}

/// Builds a stand-in, for as long as the function that it is given says that one is needed.
type BuildStandIn<'a> = &'a dyn Fn(&dyn Fn() -> bool) -> Option<DbState>;

pub(crate) type StateReadGuard<'a> = RwLockReadGuard<'a, StateSlot>;

/// The place of the state, in the lock or in a transaction.
pub(crate) struct StateSlot(Option<Result<Box<DbState>>>);

impl StateSlot {
    /// The state. It is an error once the database is closed or suspended, or if the data could not
    /// be restored after a rollback.
    #[inline]
    pub fn get(&self) -> Result<&DbState> {
        self.0.as_ref().expect("the state is in its slot").as_deref().map_err(Clone::clone)
    }

    #[inline]
    pub fn get_mut(&mut self) -> Result<&mut DbState> {
        let state = self.0.as_mut().expect("the state is in its slot");
        state.as_deref_mut().map_err(|error| error.clone())
    }

    /// Puts another state in the slot. The old one is slow to free, so it is returned.
    pub fn replace(&mut self, state: Result<DbState>) -> Option<Box<DbState>> {
        if let (Some(old), Ok(new)) = (self.state(), &state) {
            new.sets.continue_counts(&old.sets);
        }
        self.0.replace(state.map(Box::new))?.ok()
    }

    #[inline]
    fn state(&self) -> Option<&DbState> {
        self.0.as_ref()?.as_deref().ok()
    }

    #[inline]
    fn state_mut(&mut self) -> Option<&mut DbState> {
        self.0.as_mut()?.as_deref_mut().ok()
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    fn is_readable(&self) -> bool {
        !self.is_empty() && !self.state().is_some_and(DbState::exposes_uncommitted)
    }
}

impl StateLock {
    pub fn new(state: DbState) -> Self {
        Self {
            slot: RwLock::new(StateSlot(Some(Ok(Box::new(state))))),
            is_checked_out: AtomicBool::new(false),
            has_stand_in: AtomicBool::new(false),
            sleepers: AtomicUsize::new(0),
            sleep: Mutex::default(),
            checked_in: Condvar::new(),
            admitted: Condvar::new(),
        }
    }

    /// Read-locks the live state, as the last commit left it.
    #[inline]
    pub fn read(&self) -> StateReadGuard<'_> {
        let guard = self.try_read().filter(|_| !self.has_stand_in());
        guard.unwrap_or_else(|| self.wait_to_read(Patience::Endless))
    }

    /// Read-locks the live state or a stand-in, if that takes no waiting.
    #[inline]
    pub fn try_read(&self) -> Option<StateReadGuard<'_>> {
        self.slot.try_read().filter(|slot| slot.is_readable())
    }

    /// Whether a read lock gives a stand-in. That cannot change while the caller has one.
    #[inline]
    pub fn has_stand_in(&self) -> bool {
        self.has_stand_in.load(Relaxed)
    }

    #[cold]
    pub fn wait_to_read(&self, patience: Patience) -> StateReadGuard<'_> {
        let spin_end = Instant::now() + SPIN;
        let (mut time_left, mut build) = match patience {
            Patience::Endless => (None, None),
            Patience::ForLiveState(time) => (Some(time), None),
            Patience::BeforeBuilding { time, build } => (Some(time()), Some(build)),
        };
        let mut takes_stand_in = build.is_some();
        let mut has_slept = false;
        let mut has_waited_to_hide = false;
        let guard = loop {
            while self.is_checked_out.load(Relaxed) && Instant::now() < spin_end {
                std::hint::spin_loop();
            }
            let slot = self.slot.upgradable_read();
            if slot.is_readable() && (takes_stand_in || !self.has_stand_in()) {
                break RwLockUpgradableReadGuard::downgrade(slot);
            }
            let exposed = slot.state().filter(|state| state.exposes_uncommitted());
            let time_to_hide = exposed.map(|state| TIME_TO_HIDE * state.undo_len() as u32);
            if time_to_hide.is_some_and(|time| time < WORTH_A_SLEEP || has_waited_to_hide) {
                // This waits for nobody's read: no reader stays while changes are exposed.
                let mut slot = RwLockUpgradableReadGuard::upgrade(slot);
                slot.state_mut().map(DbState::hide_uncommitted);
                break RwLockWriteGuard::downgrade(slot);
            }
            if Instant::now() < spin_end {
                continue;
            }
            let mut is_building = self.sleep.lock();
            if !std::mem::replace(&mut has_slept, true) {
                self.sleepers.fetch_add(1, Relaxed);
            }
            drop(slot);
            if let Some(time) = time_to_hide {
                // The transaction may well end sooner than its changes could be undone.
                self.checked_in.wait_for(&mut is_building, time);
                has_waited_to_hide = true;
            } else if let Some(time) = time_left {
                // Each loan of the state ends this wait, and a transaction may make any number.
                let is_over = self.checked_in.wait_for(&mut is_building, time).timed_out();
                time_left = (!is_over).then_some(time / 2);
                takes_stand_in |= is_over;
            } else if let Some(build) = build.take_if(|_| !*is_building) {
                *is_building = true;
                MutexGuard::unlocked(&mut is_building, || self.put_stand_in(build));
                *is_building = false;
                self.checked_in.notify_all();
            } else {
                self.checked_in.wait(&mut is_building);
            }
        };
        if has_slept && self.sleepers.fetch_sub(1, Relaxed) == 1 {
            drop(self.sleep.lock());
            self.admitted.notify_all();
        }
        guard
    }

    /// Builds a stand-in, and puts it in the slot unless the live state has come back meanwhile.
    fn put_stand_in(&self, build: BuildStandIn) {
        let Some(stand_in) = build(&|| self.is_checked_out.load(Relaxed)) else { return };
        let slot = self.slot.upgradable_read();
        if slot.is_empty() {
            let mut slot = RwLockUpgradableReadGuard::upgrade(slot);
            slot.replace(Ok(stand_in));
            self.has_stand_in.store(true, Relaxed);
        }
    }

    /// Write-locks the state. The caller has ruled out a transaction, as by holding the writer lock.
    #[inline]
    pub fn write(&self) -> StateWriteGuard<'_> {
        self.admit_sleepers();
        StateWriteGuard(Some(self.lock_slot()))
    }

    /// Write-locks the state if no transaction is under way, or else a stand-in, if the lock can be
    /// had in `wait`. Waiting holds up new readers.
    pub fn try_write_for(&self, wait: Duration) -> Option<StateWriteGuard<'_>> {
        let slot =
            if wait.is_zero() { self.slot.try_write() } else { self.slot.try_write_for(wait) }?;
        let is_idle = !slot.is_empty() && !slot.state().is_some_and(DbState::is_lent);
        is_idle.then(|| StateWriteGuard(Some(slot)))
    }

    #[inline]
    fn lock_slot(&self) -> RwLockWriteGuard<'_, StateSlot> {
        self.slot.try_write().unwrap_or_else(|| self.wait_to_write())
    }

    /// The writer's patience grows, so that it gets in even between long reads that overlap.
    #[cold]
    fn wait_to_write(&self) -> RwLockWriteGuard<'_, StateSlot> {
        let start = Instant::now();
        loop {
            if let Some(slot) = self.slot.try_write_for(WRITER_PATIENCE + start.elapsed() / 8) {
                return slot;
            }
            sleep(WRITER_BACKOFF);
        }
    }

    /// Waits until the readers who waited for the last transaction have got in.
    #[inline]
    fn admit_sleepers(&self) {
        if self.sleepers.load(Relaxed) > 0 {
            self.admitted.wait_while(&mut self.sleep.lock(), |_| self.sleepers.load(Relaxed) > 0);
        }
    }

    /// Checks out the state for a transaction. The caller holds the writer lock.
    #[inline]
    pub fn check_out(&self) -> Result<Checkout<'_>> {
        self.admit_sleepers();
        let mut checkout = Checkout { lock: self, state: OwnedState(StateSlot(None)) };
        self.take(&mut checkout.state);
        checkout.state.0.get()?;
        Ok(checkout)
    }

    #[inline]
    fn take(&self, owned: &mut OwnedState) {
        let mut slot = self.lock_slot();
        std::mem::swap(&mut *slot, &mut owned.0);
        self.is_checked_out.store(true, Relaxed);
    }

    #[inline]
    fn give(&self, owned: &mut OwnedState) {
        // Readers hold an empty slot only to see that it is empty.
        let mut slot = if self.has_stand_in() { self.lock_slot() } else { self.slot.write() };
        let _stand_in = std::mem::replace(&mut *slot, StateSlot(owned.0.0.take()));
        self.has_stand_in.store(false, Relaxed);
        drop(slot);
        self.is_checked_out.store(false, Relaxed);
        if self.sleepers.load(Relaxed) > 0 {
            drop(self.sleep.lock());
            self.checked_in.notify_all();
        }
    }

    /// Lets readers have the state while `wait` runs. They see none of the transaction's changes,
    /// and the counters `committed`.
    #[inline]
    pub fn lend<T>(
        &self,
        owned: &mut OwnedState,
        committed: Counters,
        wait: impl FnOnce() -> T,
    ) -> T {
        /// Takes the state back, also if `wait` panics.
        struct Loan<'a>(&'a StateLock, &'a mut OwnedState);

        impl Drop for Loan<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.take(self.1);
                self.1.end_lending();
            }
        }

        if self.has_stand_in() {
            return wait();
        }
        owned.begin_lending(committed);
        self.give(owned);
        let _loan = Loan(self, owned);
        wait()
    }
}

/// The state, write-locked. What it has retired is freed after the lock is released.
pub(crate) struct StateWriteGuard<'a>(Option<RwLockWriteGuard<'a, StateSlot>>);

impl Deref for StateWriteGuard<'_> {
    type Target = StateSlot;

    fn deref(&self) -> &StateSlot {
        self.0.as_ref().expect("held until the drop")
    }
}

impl DerefMut for StateWriteGuard<'_> {
    fn deref_mut(&mut self) -> &mut StateSlot {
        self.0.as_mut().expect("held until the drop")
    }
}

impl Drop for StateWriteGuard<'_> {
    fn drop(&mut self) {
        let garbage = self.state_mut().map(DbState::take_garbage);
        self.0 = None;
        drop(garbage);
    }
}

/// The state while a transaction has it.
pub(crate) struct OwnedState(StateSlot);

impl OwnedState {
    /// Replaces the state. If it is replaced by an error, the transaction must end.
    pub fn replace(&mut self, state: Result<DbState>) {
        self.0.replace(state);
    }
}

impl Deref for OwnedState {
    type Target = DbState;

    #[inline]
    fn deref(&self) -> &DbState {
        self.0.state().expect("a transaction has a state")
    }
}

impl DerefMut for OwnedState {
    #[inline]
    fn deref_mut(&mut self) -> &mut DbState {
        self.0.state_mut().expect("a transaction has a state")
    }
}

/// Checks the state in when it is dropped, and then frees what the transaction has retired.
pub(crate) struct Checkout<'a> {
    lock: &'a StateLock,
    pub state: OwnedState,
}

impl Checkout<'_> {
    /// Checks the state in, unless that is done already.
    #[inline]
    pub fn check_in(&mut self) {
        if !self.state.0.is_empty() {
            let garbage = self.state.0.state_mut().map(DbState::take_garbage);
            self.lock.give(&mut self.state);
            drop(garbage);
        }
    }
}

impl Drop for Checkout<'_> {
    #[inline]
    fn drop(&mut self) {
        self.check_in();
    }
}
