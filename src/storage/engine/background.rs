//! The engine's threads. Each sleeps without a timeout while it has nothing to do.
//!
//! - The checkpoint thread writes the batches that writers queue. A shared handle has none.
//! - The [watcher](super::watcher) of a shared handle waits for other handles' commits.
//! - The flusher, in `Periodic` mode, syncs the WAL soon after a write.
//! - The [preloading](super::preload) thread loads and indexes sorted sets after opening, and then ends.
//!
//! A panic in a checkpoint or an fsync is caught there, and stops all writes. One in loading a set
//! only ends the preloading thread, which nobody waits for.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::time::Duration;

use super::Engine;
use crate::error::{Error, Result};
use crate::storage::checkpoint::Checkpointer;
use crate::sync::{Builder, Condvar, JoinHandle, Mutex};
use crate::types::{Durability, Indexing};

/// How long a background thread waits for the state lock. While it waits, it holds up new readers.
pub(super) const MAX_LOCK_WAIT: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct BackgroundThreads {
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// Whether the threads are to end. `wake` waits on this mutex.
    stopping: Mutex<bool>,
    wake: Condvar,
    /// Whether there has been a commit since the flusher last began an fsync.
    flush_requested: AtomicBool,
}

impl BackgroundThreads {
    /// Has the flusher sync the WAL soon. It is called after each `Periodic` commit.
    #[inline]
    pub fn request_flush(&self) {
        // With the flusher's fence: either it sees this append, or this sees the flag cleared.
        fence(SeqCst);
        if !self.flush_requested.load(Relaxed) {
            let _stopping = self.stopping.lock();
            self.flush_requested.store(true, Relaxed);
            self.wake.notify_all();
        }
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.lock()
    }
}

impl Engine {
    /// Has the threads end, and waits for them.
    pub(super) fn stop_threads(&self, checkpointer: Option<&Checkpointer>) {
        *self.background.stopping.lock() = true;
        self.background.wake.notify_all();
        checkpointer.inspect(|checkpointer| checkpointer.stop());
        self.interrupt_watcher();
        for thread in self.background.threads.lock().drain(..) {
            _ = thread.join();
        }
    }

    pub(super) fn start_threads(self: &Arc<Self>) -> Result<()> {
        let config = &self.shared.config;
        *self.background.stopping.lock() = false;
        type ThreadBody = fn(&Engine) -> Result<()>;
        let jobs: [(_, _, ThreadBody); 4] = [
            ("rungdb-save", !config.read_only && !config.shared, Self::write_checkpoints),
            ("rungdb-watch", config.shared, Self::watch_file),
            (
                "rungdb-flush",
                !config.read_only && config.durability != Durability::Sync,
                Self::sync_wal_periodically,
            ),
            ("rungdb-index", config.indexing == Indexing::Background, Self::preload_sets),
        ];
        for (name, _, job) in jobs.into_iter().filter(|job| job.1 && config.threads) {
            let engine = self.clone();
            // An error that ends a job is one that the next command to be affected gets too.
            let thread = Builder::new().name(name.into()).spawn(move || _ = job(&engine));
            self.background
                .threads
                .lock()
                .push(thread.map_err(|why| Error::io("start a thread", why))?);
        }
        Ok(())
    }

    fn write_checkpoints(&self) -> Result<()> {
        let role = self.role();
        let checkpointer = role.checkpointer()?;
        while checkpointer.run_next() {
            self.if_lock_is_free(MAX_LOCK_WAIT, |state| checkpointer.install(state));
        }
        Ok(())
    }

    fn sync_wal_periodically(&self) -> Result<()> {
        let role = self.role();
        let BackgroundThreads { stopping, wake, flush_requested, .. } = &self.background;
        let wal = &role.checkpointer()?.wal;
        loop {
            let mut stop = stopping.lock();
            wake.wait_while(&mut stop, |stop| !*stop && !flush_requested.load(Relaxed));
            // The other half of the interval is left for the disk.
            wake.wait_while_for(&mut stop, |stop| !*stop, self.shared.config.flush_interval / 2);
            if *stop {
                drop(stop);
                // Closing may have long to wait for a transaction.
                return wal.sync_to(wal.head());
            }
            flush_requested.store(false, Relaxed);
            drop(stop);
            fence(SeqCst);
            wal.sync_to(wal.head())?;
        }
    }
}
