//! Long work on a whole file: private copies of its state, inspecting it, and freeing memory.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::Engine;
use super::role::Role;
use crate::error::Result;
use crate::storage::config::Config;
use crate::storage::env::disk::Disk;
use crate::storage::file::read_failed;
use crate::storage::recovery;
use crate::storage::salvage::{self, Damage};
use crate::storage::state::DbState;

impl Engine {
    /// What is left of a file, as a read-only engine in which nothing has expired.
    pub fn salvage(
        disk: &dyn Disk,
        path: &Path,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<(Self, Damage)> {
        let memory_budget = Config::default().budget_for_a_pass();
        let config = Config { memory_budget, ..Config::timeless() };
        let (state, damage) = salvage::read(disk, &config, progress)?;
        Ok((Self::detached(state, path, config), damage))
    }

    /// Fails if the file would not open.
    pub fn try_reading(disk: &dyn Disk) -> Result<()> {
        recovery::as_reader(disk, &Config { verify_up_to: u64::MAX, ..Config::timeless() })
            .map(drop)
    }

    /// The database as it is now, as a read-only engine whose clock stands at `time`. Writers wait
    /// only while the WAL is copied.
    pub fn snapshot(&self, time: SystemTime) -> Result<Self> {
        let memory_budget = self.shared.config.budget_for_a_pass();
        let clock = Arc::new(move || time);
        let config = Config { memory_budget, clock, ..Config::timeless() };
        let state = match self.attached() {
            Ok(role) if role.disk()?.replacement().is_some() => self.copy_of_memory(&role)?,
            Ok(role) => self.rebuild_state(&role, &config)?,
            Err(reason) => self.read_orphan(&config).ok_or(reason)??,
        };
        Ok(Self { opener: self.opener, ..Self::detached(state, &self.path, config) })
    }

    /// Builds a state from the store and a copy of the WAL.
    fn rebuild_state(&self, role: &Role, config: &Config) -> Result<DbState> {
        let recovered = match role {
            Role::Writer(checkpointer) => {
                let buffer = self.shared.writer.lock();
                let file = &checkpointer.wal.file;
                // If a checkpoint has failed, the store before it and the WAL still hold all.
                _ = self.shared.finish_checkpoint(checkpointer);
                let store = self.read(|view| Ok(view.state.store().clone()))?;
                let header = file.header();
                let ring = header.ring.map(|ring| file.disk.copy(ring.offset, ring.size as usize));
                drop(buffer);
                let ring = ring.transpose().map_err(read_failed)?;
                recovery::replay(store, &header, ring, file.disk.cipher(), config)
            }
            role => recovery::as_reader(&*role.disk()?, config),
        };
        Ok(recovered?.state)
    }

    /// Has `inspect_file` read the file as another process would. Closing and suspending wait for
    /// it. Under a whole-file lock writers do too, as nothing else would keep them off its pages.
    pub fn inspect<T>(&self, inspect_file: impl FnOnce(&dyn Disk) -> Result<T>) -> Result<T> {
        let role = self.attached()?;
        let disk = role.disk()?;
        let _writer_lock =
            role.checkpointer().ok().filter(|_| disk.has_whole_file_lock()).map(|checkpointer| {
                let buffer = self.shared.writer.lock();
                checkpointer.finish();
                buffer
            });
        self.check_open()?;
        let outcome = inspect_file(&*disk);
        // What could not be read would otherwise pass for damage.
        role.check_not_overwritten().and(outcome)
    }

    /// Frees all memory whose contents can be read from the file again.
    pub fn release_memory(&self) -> Result<()> {
        let Ok(role) = self.attached() else { return Ok(()) };
        role.check_not_overwritten()?;
        let turn = self.take_turn(&role);
        let _writer_lock = self.shared.writer.lock();
        // Without a checkpoint only what has changed since the last one stays.
        let save =
            |_| role.checkpointer().map_or(Ok(()), |checkpointer| self.empty_wal(checkpointer));
        let saved = turn.as_ref().map_err(Clone::clone).and_then(save);
        let mut guard = self.shared.state.write();
        let Ok(state) = guard.get_mut() else { return Ok(()) };
        state.release();
        saved
    }
}
