//! Closing, suspending and resuming. A suspended engine is a closed one that can open its file
//! again.
//!
//! The role changes only while the state is an error, and the change waits for the threads that use
//! the old role. So no transaction meets the WAL of one opening and the state of another.

use std::sync::Arc;

use super::Engine;
use super::open::{Lifecycle, load};
use super::role::Role;
use crate::error::{Error, Result};
use crate::storage::checkpoint::Checkpointer;
use crate::storage::config::Config;
use crate::storage::file::lock_failed;
use crate::storage::recovery::CommitPoint;
use crate::storage::txn::WriteTxn;
use crate::types::Event;

impl Engine {
    /// Checkpoints, removes the WAL and unlocks the file. After an error the file is as a crash
    /// would have left it. Closing again does nothing.
    pub fn close(&self) -> Result<()> {
        let mut lifecycle = self.lifecycle.lock();
        *lifecycle = Lifecycle::Closed;
        self.release_file(Error::closed()).map(drop)
    }

    /// Whether the engine is closed for good, and not merely suspended.
    pub fn is_closed(&self) -> bool {
        matches!(*self.lifecycle.lock(), Lifecycle::Closed)
    }

    /// Closes the file, and remembers where it is.
    pub fn suspend(&self) -> Result<()> {
        let mut lifecycle = self.lifecycle.lock();
        let location = match &*lifecycle {
            Lifecycle::Open(location) => location.clone(),
            Lifecycle::Suspended(..) => return Ok(()),
            Lifecycle::Closed => return Err(Error::closed()),
        };
        let last_commit = self.release_file(Error::suspended());
        *lifecycle = Lifecycle::Suspended(location, last_commit.clone().ok().flatten());
        last_commit.map(drop)
    }

    /// Opens the file again, and tells whether it has changed meanwhile. After an error the engine
    /// is still suspended.
    pub fn resume(self: &Arc<Self>) -> Result<bool> {
        let mut lifecycle = self.lifecycle.lock();
        let (location, last_commit) = match &*lifecycle {
            Lifecycle::Open(_) => return Ok(false),
            Lifecycle::Suspended(location, last_commit) => (location.clone(), *last_commit),
            Lifecycle::Closed => return Err(Error::closed()),
        };
        let config = Config { create: false, ..self.shared.config.clone() };
        let (state, role) = load(location.open(&config)?, &config)?;
        let is_new = role.commit_point() != last_commit;
        self.read_pins.switch_to(&**state.store());
        *self.role.write() = role;
        // With the new role, a transaction can begin, and check out the error that is still there.
        let writer_lock = self.shared.writer.lock();
        self.shared.state.write().replace(Ok(state));
        drop(writer_lock);
        self.start_threads().inspect_err(|_| _ = self.release_file(Error::suspended()))?;
        *lifecycle = Lifecycle::Open(location);
        *self.orphan.lock() = None;
        // Even with nothing new, a server has to look again for keys that expire.
        self.shared.change_feed.notify_all_hooks(&Event::Missed);
        Ok(is_new)
    }

    /// Stops the threads and closes the file. Returns the last commit in it. From then on all calls
    /// fail with `reason`.
    fn release_file(&self, reason: Error) -> Result<Option<CommitPoint>> {
        let last_commit = {
            let role = self.role();
            self.stop_threads(role.checkpointer().ok());
            let _no_loads = self.loading.write();
            match &*role {
                Role::Writer(checkpointer) => self.close_file(checkpointer, reason),
                Role::SharedWriter(writer) => self.leave(writer, reason),
                Role::Reader(_) | Role::Detached => {
                    self.shared.state.write().replace(Err(reason));
                    Ok(())
                }
            }
            .inspect_err(|_| role.disk().iter().for_each(|disk| self.keep_if_orphaned(disk)))
            .map(|()| role.commit_point())
        };
        self.read_pins.clear();
        *self.role.write() = Role::Detached;
        last_commit
    }

    fn close_file(&self, checkpointer: &Checkpointer, reason: Error) -> Result<()> {
        let closed = self.close_store(checkpointer, reason);
        closed.and(checkpointer.wal.file.disk.unlock_all().map_err(lock_failed))
    }

    /// Checkpoints, removes the WAL and closes the store. The state becomes the error `reason`.
    pub(super) fn close_store(&self, checkpointer: &Checkpointer, reason: Error) -> Result<()> {
        let Checkpointer { wal, store, .. } = checkpointer;
        // A last sweep. Whatever makes it fail is reported below, or loses nothing.
        let begun = wal
            .file
            .check_not_replaced()
            .and_then(|()| WriteTxn::begin(&self.shared, checkpointer));
        _ = begun.and_then(WriteTxn::commit);

        let _writer_lock = self.shared.writer.lock();
        let saved = self.empty_wal(checkpointer);
        self.shared.state.write().replace(Err(reason));
        let saved = saved.inspect_err(|_| _ = wal.sync_to(wal.head()));
        let saved = saved.and_then(|()| wal.resize(0)).map_err(|error| wal.file.fail(error));
        saved.and(store.close())
    }

    /// Checkpoints all that is in the WAL. The caller holds the writer lock.
    pub(super) fn empty_wal(&self, checkpointer: &Checkpointer) -> Result<()> {
        self.shared.finish_checkpoint(checkpointer)?;
        checkpointer.wal.file.check_not_replaced()?;
        if checkpointer.wal.used() > 0 { self.shared.checkpoint(checkpointer) } else { Ok(()) }
    }
}
