//! Sharing a file on Android with the first release, which knows only `flock`: its writer holds
//! that exclusively, and its readers share it.
//!
//! Our writer holds it exclusively too, and so excludes them all. Our readers cannot hold it, as
//! they would exclude our writer. They only test it each time they open the file, and refuse to read
//! beside a writer that holds it without [`WRITER_LOCK`], because that one ignores their range locks.
//! Such a writer can still open the file after them: see [`Disk::may_have_unaware_writer`].
//!
//! Our shared writers share it, once the first has found it free. That excludes the first release's
//! writer, and its readers refuse the format version of a shared file.

use std::io;

use super::{Disk, FileDisk, LockMode};
use crate::error::{Error, ErrorKind, Result};
use crate::file_system::{is_unsupported, repeat_while};
use crate::storage::env::disk::file_lock::flock;
use crate::storage::env::disk::locks::FLOCK_GATE;
use crate::storage::env::disk::{WRITER_LOCK, already_open_for_writing, not_open_as_shared};
use crate::storage::file::lock_failed;

impl FileDisk {
    /// Takes the writer's locks, or checks that a reader may start. It fails as busy otherwise.
    pub fn guard_with_flock(&mut self, is_writer: bool) -> Result<()> {
        match is_writer {
            true => self.within_gate(LockMode::Exclusive, Self::admit_writer),
            false => self.within_gate(LockMode::Shared, Self::admit_reader),
        }
    }

    /// Takes the locks of a shared writer, or fails as busy.
    pub fn share_flock(&mut self) -> Result<()> {
        self.within_gate(LockMode::Exclusive, Self::admit_shared_writer)
    }

    fn within_gate(&mut self, mode: LockMode, admit: fn(&Self) -> Result<()>) -> Result<()> {
        self.is_guarded_by_flock = true;
        // Over a network a `flock` covers every byte, the gate too, for as long as its holder has the file.
        let passed = repeat_while(|| self.try_lock(FLOCK_GATE, mode), |it| matches!(it, Ok(false)));
        if !passed.map_err(lock_failed)? {
            return Err(already_open_for_writing(self));
        }
        admit(self).and(self.unlock(FLOCK_GATE).map_err(lock_failed))
    }

    fn admit_shared_writer(&self) -> Result<()> {
        let is_first = !self.is_locked(WRITER_LOCK).map_err(lock_failed)?;
        if !self.try_lock(WRITER_LOCK, LockMode::Shared).map_err(lock_failed)? {
            return Err(not_open_as_shared());
        }
        let alone = if is_first { self.set_flock(Some(LockMode::Exclusive)) } else { Ok(()) };
        let shared = alone.and_then(|()| self.set_flock(Some(LockMode::Shared)));
        shared.inspect_err(|_| _ = self.unlock(WRITER_LOCK))
    }

    fn admit_writer(&self) -> Result<()> {
        if !self.try_lock(WRITER_LOCK, LockMode::Exclusive).map_err(lock_failed)? {
            return Err(already_open_for_writing(self));
        }
        self.set_flock(Some(LockMode::Exclusive)).inspect_err(|_| _ = self.unlock(WRITER_LOCK))
    }

    fn admit_reader(&self) -> Result<()> {
        if self.is_locked(WRITER_LOCK).map_err(lock_failed)? {
            return Ok(());
        }
        self.set_flock(Some(LockMode::Shared))?;
        self.set_flock(None)
    }

    fn set_flock(&self, mode: Option<LockMode>) -> Result<()> {
        match flock(&self.file, mode) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let cause = "the database is open in an earlier version of rungdb";
                Err(Error::new(ErrorKind::Busy, cause))
            }
            // The first release cannot open a file on this file system.
            Err(error) if is_unsupported(&error) => Ok(()),
            outcome => outcome.map_err(lock_failed),
        }
    }

    /// Releases `flock`. The range locks must outlast it, or a reader could take this writer for one
    /// of the first release.
    pub(super) fn release_flock(&self) -> io::Result<()> {
        if self.is_guarded_by_flock {
            self.set_flock(None).map_err(io::Error::other)
        } else {
            Ok(())
        }
    }
}
