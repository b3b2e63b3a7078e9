//! An open database: reads, transactions, flushing and closing.

mod background;
mod facts;
mod open;
mod upkeep;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::checkpoint::Checkpoints;
use super::config::Config;
use super::disk::Disk;
use super::recovery;
use super::txn::{News, Shared, Txn, Writing};
use super::view::View;
use super::volume::lock_failed;
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Durability, Event};
use background::Background;

pub(crate) struct Engine {
    shared: Shared,
    role: Role,
    background: Background,
    /// For messages.
    path: PathBuf,
}

enum Role {
    Writer(Box<Checkpoints>),
    Reader {
        disk: Arc<dyn Disk>,
        /// The checkpoint and log position that the state shows.
        seen: Mutex<(u64, u64)>,
        /// Held throughout a refresh.
        refreshing: Mutex<()>,
    },
    /// A state that never changes, and needs no closing.
    Copy,
}

impl Engine {
    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// Adds the file's name to an error.
    #[cold]
    pub fn name(&self, error: Error) -> Error {
        error.in_file(&self.path)
    }

    fn checkpoints(&self) -> Result<&Checkpoints> {
        match &self.role {
            Role::Writer(checkpoints) => Ok(checkpoints),
            _ => Err(Error::new(ErrorKind::ReadOnly, "the database is read-only")),
        }
    }

    /// Runs `body` while no write happens.
    #[inline]
    pub fn read<T>(&self, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let guard = self.shared.state.read();
        let state = guard.as_ref().map_err(Clone::clone)?;
        let result = body(View { state, moment: &self.shared.context.moment() });
        let is_untidy = state.is_untidy();
        drop(guard);
        if is_untidy && let Some(Ok(state)) = self.shared.state.try_write().as_deref_mut() {
            state.tidy();
        }
        result
    }

    /// Runs `body` as a transaction, which is rolled back if it fails or panics. Returns once the
    /// commit is as durable as the mode promises.
    #[inline]
    pub fn write<T, E: From<Error>>(&self, body: impl FnOnce(Txn) -> Result<T, E>) -> Result<T, E> {
        let mut writing = self.begin().map_err(|error| self.name(error))?;
        let value = body(writing.txn())?;
        self.commit(writing).map_err(|error| self.name(error))?;
        Ok(value)
    }

    fn begin(&self) -> Result<Writing<'_>> {
        Writing::begin(&self.shared, self.checkpoints()?)
    }

    fn commit(&self, writing: Writing) -> Result<()> {
        // Even a transaction that changed nothing waits: what it saw may not be synced yet.
        let position = writing.commit()?;
        match self.shared.config.durability {
            Durability::Sync => return self.checkpoints()?.log.sync_to(position),
            Durability::Periodic => self.background.request_flush(),
        }
        Ok(())
    }

    pub fn news(&self) -> &News {
        &self.shared.news
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Fails as a transaction would before it began.
    pub fn check_writable(&self) -> Result<()> {
        self.checkpoints()?.log.volume.check()
    }

    /// Hands out the changes of all commits that are as durable as the mode promises.
    #[inline]
    pub fn announce(&self, deliver: impl FnMut(&Event)) {
        let durable = || match (&self.role, self.shared.config.durability) {
            (Role::Writer(checkpoints), Durability::Sync) => checkpoints.log.synced(),
            _ => u64::MAX,
        };
        self.shared.news.announce(durable, deliver);
    }

    pub fn flush(&self) -> Result<()> {
        self.read(|_| Ok(()))?;
        let Role::Writer(checkpoints) = &self.role else { return Ok(()) };
        checkpoints.log.sync_to(checkpoints.log.head()).and(checkpoints.log.volume.check())
    }

    /// Brings a read-only handle up to date, and tells whether anything had changed.
    pub fn refresh(&self) -> Result<bool> {
        self.read(|_| Ok(()))?;
        let Role::Reader { disk, seen, refreshing } = &self.role else { return Ok(false) };
        let _refreshing = refreshing.lock();
        if recovery::is_unchanged(&*recovery::reopen(&**disk)?, *seen.lock()) {
            return Ok(false);
        }
        let config = Config { verify_up_to: 0, ..self.shared.config.clone() };
        let recovered = recovery::as_reader(&**disk, &config)?;
        let latest = (recovered.meta.checkpoint, recovered.head);
        if latest == *seen.lock() {
            return Ok(false);
        }
        let mut guard = self.shared.state.write();
        let state = guard.as_mut().map_err(|error| error.clone())?;
        let old = std::mem::replace(state, recovered.state);
        *seen.lock() = latest;
        drop((guard, old));
        Ok(true)
    }

    /// Leaves the file complete and without its log, or else as a crash would. Closing again does
    /// nothing.
    pub fn close(&self) -> Result<()> {
        let checkpoints = self.checkpoints().ok();
        self.background.stop(checkpoints);
        // A last sweep. Whatever makes it fail is reported below, or loses nothing.
        _ = self.begin().and_then(Writing::commit);

        let _journal = self.shared.journal.lock();
        if self.shared.state.read().as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed) {
            return Ok(());
        }
        let saved = checkpoints.map_or(Ok(()), |checkpoints| self.empty_log(checkpoints));
        *self.shared.state.write() = Err(Error::closed());
        let Some(Checkpoints { log, store, .. }) = checkpoints else { return saved };
        let saved = saved.inspect_err(|_| _ = log.sync_to(log.head()));
        let saved = saved.and_then(|()| log.resize(0)).map_err(|error| log.volume.fail(error));
        let closed = store.close();
        saved.and(closed).and(log.volume.disk.unlock_all().map_err(lock_failed))
    }

    /// The caller holds the journal's lock.
    fn empty_log(&self, checkpoints: &Checkpoints) -> Result<()> {
        self.shared.finish_checkpoint(checkpoints)?;
        checkpoints.log.volume.check()?;
        if checkpoints.log.used() > 0 { self.shared.checkpoint(checkpoints) } else { Ok(()) }
    }
}

/// For the simulation, which has no threads and decides when checkpoints are written.
#[cfg(test)]
impl Engine {
    pub fn write_queued_checkpoint(&self) -> Result<()> {
        self.checkpoints()?.finish();
        self.checkpoints()?.log.volume.check()
    }

    /// Whether a small transaction would go ahead without waiting for a checkpoint.
    pub fn has_room(&self) -> bool {
        let log = &self.checkpoints().expect("a writer").log;
        log.free() > log.size() / 6
    }
}
