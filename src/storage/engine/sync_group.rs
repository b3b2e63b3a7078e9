//! Running transactions, one or several before the fsync that makes them durable.

use super::Engine;
use super::role::Role;
use crate::error::{Error, Result};
use crate::storage::txn::{Txn, WriteTxn};
use crate::sync::RwLockReadGuard;

/// Commits of one thread that share an fsync. It keeps the file open until then.
pub(crate) struct SyncGroup<'a> {
    engine: &'a Engine,
    role: RwLockReadGuard<'a, Role>,
    /// The WAL position that must be synced before the commits so far are acknowledged.
    unsynced: Option<u64>,
}

impl Engine {
    #[inline]
    pub fn sync_group(&self) -> Result<SyncGroup<'_>> {
        let role = self.attached().map_err(|error| self.name_file_in(error))?;
        Ok(SyncGroup { engine: self, role, unsynced: None })
    }
}

impl SyncGroup<'_> {
    /// Runs `body` as a transaction, which is rolled back if it fails or panics. Its commit must not be
    /// acknowledged before [`Self::sync`] has returned.
    #[inline]
    pub fn write<T, E: From<Error>>(
        &mut self,
        body: impl FnOnce(Txn) -> Result<T, E>,
    ) -> Result<T, E> {
        let engine = self.engine;
        let name_file = |error| engine.name_file_in(error);
        let checkpointer = self.role.checkpointer().map_err(name_file)?;
        let turn = engine.take_turn(&self.role).map_err(name_file)?;
        let mut writing = WriteTxn::begin(&engine.shared, checkpointer).map_err(name_file)?;
        let value = body(writing.txn())?;
        // Even a transaction that changed nothing waits: what it saw may not be synced yet.
        let must_sync = writing.must_sync();
        let note = |record: &[u8]| turn.iter().for_each(|turn| turn.note_record(record));
        let position = writing.commit_showing(note).map_err(name_file)?;
        if must_sync {
            self.unsynced = Some(position);
        } else {
            engine.background.request_flush();
        }
        Ok(value)
    }

    /// Whether [`Self::sync`] has an fsync to wait for.
    #[cfg(feature = "async")]
    pub fn needs_sync(&self) -> bool {
        self.unsynced.is_some()
    }

    /// Returns once the commits are as durable as the mode promises.
    #[inline]
    pub fn sync(self) -> Result<()> {
        let Some(position) = self.unsynced else { return Ok(()) };
        let synced = self.role.checkpointer()?.wal.sync_to(position);
        synced.map_err(|error| self.engine.name_file_in(error.with_unknown_outcome()))
    }
}
