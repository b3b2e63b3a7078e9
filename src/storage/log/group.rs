//! Group commit: threads that need a sync at the same time share one.

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::Result;

#[derive(Default)]
pub(super) struct Group {
    syncing: Mutex<bool>,
    finished: Condvar,
}

impl Group {
    /// Returns once `is_done` holds, running `sync` itself if no other thread is.
    pub fn share(&self, is_done: impl Fn() -> bool, sync: impl Fn() -> Result<()>) -> Result<()> {
        let mut syncing = self.syncing.lock();
        while !is_done() {
            if *syncing {
                self.finished.wait(&mut syncing);
                continue;
            }
            *syncing = true;
            let result = MutexGuard::unlocked(&mut syncing, &sync);
            *syncing = false;
            self.finished.notify_all();
            result?;
        }
        Ok(())
    }
}
