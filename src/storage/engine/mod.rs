//! An open database: its locks, transactions and flushing.

mod background;
mod compact;
#[cfg(feature = "server")]
mod durable_read;
mod follow;
mod follow_shared;
mod lifecycle;
mod open;
mod preload;
mod read_pin;
mod reading;
mod record_events;
mod replaced;
mod role;
mod sharing;
mod stats;
mod sync_group;
mod turn;
mod upkeep;
mod watcher;

pub(crate) use follow::ChangedKeys;
pub(crate) use sync_group::SyncGroup;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::checkpoint::Checkpointer;
use super::config::Config;
use super::env::disk::Disk;
use super::env::fork::Process;
use super::env::panics;
use super::notify::ChangeFeed;
use super::state::DbState;
use super::txn::SharedState;
use crate::error::{Error, Result};
use crate::sync::{Mutex, RwLock, RwLockReadGuard};
use crate::types::{Durability, Event};
use background::BackgroundThreads;
use open::Lifecycle;
use read_pin::ReadPins;
use role::Role;
use watcher::Watcher;

/// One open database. All clones of a `Db` share it.
pub(crate) struct Engine {
    shared: SharedState,
    /// Locked for the whole of a suspend, resume or close.
    lifecycle: Mutex<Lifecycle>,
    /// What the file is open for. It is write-locked only while the state is an error.
    role: RwLock<Role>,
    background: BackgroundThreads,
    watcher: Watcher,
    read_pins: ReadPins,
    /// Read-locked while a set is loaded outside the state lock, from a snapshot of the store.
    /// Compacting and closing write-lock it, as they need all snapshots gone.
    loading: RwLock<()>,
    /// The process that opened the file. `None` without a file, where a forked child may use its copy.
    opener: Option<Process>,
    /// The unlocked file, if it had lost its path when the engine was closed or suspended. This is
    /// the last way to its data, and is kept for a backup.
    orphan: Mutex<Option<Arc<dyn Disk>>>,
    /// The path as the user gave it, for messages.
    path: PathBuf,
    /// `None` without a file.
    absolute_path: Option<PathBuf>,
}

impl Engine {
    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// Adds the file's name to an error.
    #[cold]
    pub fn name_file_in(&self, error: Error) -> Error {
        self.blame_overwrite(error).in_file(&self.path)
    }

    /// Fails in a forked child, which must then take none of the engine's locks.
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        self.opener.map_or(Ok(()), Process::check).map_err(|error| error.in_file(&self.path))
    }

    #[inline]
    fn role(&self) -> RwLockReadGuard<'_, Role> {
        self.role.read_recursive()
    }

    /// Read-locks the role, which keeps the file open. If the engine has no file, the error says
    /// why.
    #[inline]
    fn attached(&self) -> Result<RwLockReadGuard<'_, Role>> {
        // While the role waits to change, the state is an error. Callers who keep retrying would
        // otherwise hold the role between them for ever.
        let role = match self.role.try_read() {
            Some(role) => role,
            None => self.check_open().map(|()| self.role())?,
        };
        let Role::Detached = *role else { return Ok(role) };
        // The state cannot come back while the role is held.
        Err(self.check_open().err().unwrap_or_else(Error::closed))
    }

    /// Fails if the engine is closed or suspended.
    fn check_open(&self) -> Result<()> {
        self.read(|_| Ok(()))
    }

    /// Does `work` on the state if its lock can be had within `wait`. Otherwise the next writer does
    /// it.
    fn if_lock_is_free<T>(
        &self,
        wait: Duration,
        work: impl FnOnce(&mut DbState) -> T,
    ) -> Option<T> {
        let mut guard = self.shared.state.try_write_for(wait)?;
        let state = guard.get_mut().ok()?;
        // A state that was left half changed could give wrong answers.
        let done = panics::catch("maintaining the caches", || Ok(work(state)));
        done.map_err(|panic| guard.replace(Err(panic.noting("reopen the database")))).ok()
    }

    /// Waits for the transaction under way, if any. It may have begun before a new listener of the
    /// change feed, and so record no events.
    pub fn wait_for_writer(&self) -> Result<()> {
        drop(self.shared.writer.lock());
        self.check_open()
    }

    pub fn change_feed(&self) -> &ChangeFeed {
        &self.shared.change_feed
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Fails if no transaction could begin.
    #[cfg(any(test, feature = "server"))]
    pub fn check_writable(&self) -> Result<()> {
        self.attached()?.checkpointer()?.wal.file.check()
    }

    /// Calls `deliver` with the events of all commits that are as durable as the mode promises.
    #[inline]
    pub fn announce(&self, deliver: impl FnMut(&Event)) {
        let durable = || match (self.role().checkpointer(), self.shared.config.durability) {
            (Ok(checkpointer), Durability::Sync) => checkpointer.wal.synced(),
            _ => u64::MAX,
        };
        self.shared.change_feed.announce(durable, deliver);
    }

    /// Makes all commits so far survive power loss.
    pub fn flush(&self) -> Result<()> {
        self.check_open()?;
        let role = self.attached()?;
        let Ok(Checkpointer { wal, .. }) = role.checkpointer() else { return Ok(()) };
        let refreshed = self.refresh().map(drop);
        wal.sync_to(role.last_seen_in(wal)).and(wal.file.check_not_replaced()).and(refreshed)
    }
}

/// For the simulation, which has no threads and decides when checkpoints are written.
#[cfg(test)]
impl Engine {
    pub fn write_queued_checkpoint(&self) -> Result<()> {
        self.role().checkpointer()?.finish();
        self.check_writable()
    }

    /// Whether a small transaction would go ahead without waiting for a checkpoint.
    pub fn has_room(&self) -> bool {
        let role = self.role();
        let wal = &role.checkpointer().expect("a writer").wal;
        wal.free() > wal.size() / 6
    }
}
