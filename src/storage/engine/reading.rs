//! Reads: getting at the state, and loading the sorted sets that a read needs.
//!
//! A reader that has waited long for a transaction builds a *stand-in*: the committed data, from the
//! store and the WAL, with nothing cached or loaded. All readers use that until the transaction ends.
//! A reader waits about as long as building and loading would take before it starts on either, so it
//! never loses much by guessing wrong.

use std::time::Duration;

use super::Engine;
use crate::error::Result;
use crate::format::record;
use crate::format::row::Id;
use crate::storage::checkpoint::Checkpointer;
use crate::storage::env::panics;
use crate::storage::state::{DbState, Patience, StateReadGuard};
use crate::storage::view::{MAX_DEFERRED_LOADS, View};
use crate::storage::wal::read_tail;
use crate::storage::zset::SetLoad;

/// How long a command waits for a transaction, besides the time that a stand-in takes to build.
const COMMAND_PATIENCE: Duration = Duration::from_millis(2);
/// The same for the user's own code, which cannot be run again, and so loads sets under the lock.
const USER_CODE_PATIENCE: Duration = Duration::from_millis(100);
/// Somewhat less than it takes to apply a byte of the WAL, and to load a member of a set.
const NANOS_PER_WAL_BYTE: u64 = 3;
const NANOS_PER_MEMBER: u64 = 100;

impl Engine {
    /// Runs `body` on the live state, under the state lock, so that no write happens meanwhile.
    #[inline]
    pub fn read<T>(&self, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
        self.read_locked(self.shared.state.read(), body)
    }

    /// Runs one command on the committed data, without waiting long for a transaction.
    #[inline]
    pub fn read_committed<T>(&self, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let _pin = self.begin_read()?;
        self.read_again(body)
    }

    /// Like [`Self::read_committed`], within a read that has begun.
    #[inline]
    fn read_again<T>(&self, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
        self.read_locked(self.lock_committed(COMMAND_PATIENCE), body)
    }

    /// Like [`Self::read_committed`], for the user's own code.
    #[inline]
    pub fn read_for_user<T>(&self, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let _pin = self.begin_read()?;
        self.read_locked(self.lock_committed(USER_CODE_PATIENCE), body)
    }

    /// Like [`Self::read_committed`], for a `body` that reads sorted sets and may be run again. Sets
    /// are loaded between the attempts, so that no writer waits for that.
    #[inline]
    pub fn read_sets<T>(&self, mut body: impl FnMut(View) -> Result<T>) -> Result<T> {
        let _pin = self.begin_read()?;
        let mut guard = self.lock_committed(COMMAND_PATIENCE);
        let mut has_waited = false;
        let mut last_loaded = None;
        for _ in 0..MAX_DEFERRED_LOADS {
            let is_stand_in = self.shared.state.has_stand_in();
            let wanted =
                match self.read_locked(guard, |view| Ok(view.deferring_loads(&mut body)))? {
                    Ok(result) => return result,
                    Err(wanted) => wanted,
                };
            let id = wanted.id;
            guard = if is_stand_in && !std::mem::replace(&mut has_waited, true) {
                self.wait_instead_of_loading(id)
            } else if last_loaded.replace(id) == Some(id) {
                // A write has cancelled the load, and would cancel the next one too.
                guard = self.lock_committed(COMMAND_PATIENCE);
                break;
            } else {
                // The set may have been dropped meanwhile, so it is for the last attempt to fail.
                _ = self.load_set(|| self.read_again(|view| Ok(view.state.plan_load(wanted))));
                self.lock_committed(COMMAND_PATIENCE)
            };
        }
        self.read_locked(guard, body)
    }

    /// Runs the load that `plan` gives outside the state lock, and returns the bytes that it loaded.
    #[cold]
    pub(super) fn load_set(&self, plan: impl FnOnce() -> Result<Option<SetLoad>>) -> Result<usize> {
        let _loading = self.loading.read();
        plan()?.map_or(Ok(0), SetLoad::run)
    }

    #[inline]
    fn read_locked<T>(
        &self,
        guard: StateReadGuard,
        body: impl FnOnce(View) -> Result<T>,
    ) -> Result<T> {
        let state = guard.get()?;
        let result = body(View { state, scope: &self.shared.context.scope() });
        let needs_maintenance = state.needs_maintenance();
        drop(guard);
        if needs_maintenance {
            self.if_lock_is_free(Duration::ZERO, DbState::maintain);
        }
        result
    }

    /// Read-locks the live state or a stand-in.
    #[inline]
    fn lock_committed(&self, patience: Duration) -> StateReadGuard<'_> {
        self.shared.state.try_read().unwrap_or_else(|| self.wait_or_build(patience))
    }

    #[cold]
    fn wait_or_build(&self, patience: Duration) -> StateReadGuard<'_> {
        let wal_bytes = || self.role().checkpointer().map_or(0, |it| it.wal.used());
        let time = &|| patience + Duration::from_nanos(wal_bytes() * NANOS_PER_WAL_BYTE);
        let build = &|is_needed: &dyn Fn() -> bool| {
            let build = || Ok(self.build_stand_in(self.role().checkpointer()?, is_needed));
            panics::catch("building a stand-in", build).ok()?
        };
        self.shared.state.wait_to_read(Patience::BeforeBuilding { time, build })
    }

    /// Waits for the live state, which may have the set `id`, for as long as loading that would take.
    #[cold]
    fn wait_instead_of_loading(&self, id: Id) -> StateReadGuard<'_> {
        let members = self.read_again(|view| view.set_len(id)).unwrap_or(0);
        let time = Duration::from_nanos(members.saturating_mul(NANOS_PER_MEMBER));
        self.shared.state.wait_to_read(Patience::ForLiveState(time))
    }

    /// The committed data. It gives up after any error, and once `is_needed` no longer holds.
    fn build_stand_in(
        &self,
        Checkpointer { wal, store, .. }: &Checkpointer,
        is_needed: &dyn Fn() -> bool,
    ) -> Option<DbState> {
        let store = store.snapshot().ok()?;
        let meta = store.meta().ok()?;
        let committed_len = wal.head().checked_sub(meta.position)? as usize;
        let tail = read_tail(&*wal.file.disk, wal.file.header(), meta.position)?;
        let mut records = tail.records.get(..committed_len)?;
        let mut state = DbState::new(store, meta.counters, self.shared.config.budget_for_a_pass());
        while let Some(record) = record::take(&mut records) {
            is_needed().then(|| state.apply_record(record).ok())??;
        }
        // After a failed write, the store can show a commit that is not in the file.
        wal.file.check().ok().map(|()| state)
    }
}
