//! What an engine has its file open for.

use std::sync::Arc;
use std::time::SystemTime;

use super::follow::Follower;
use crate::error::{Error, ErrorKind, Result};
use crate::storage::checkpoint::Checkpointer;
use crate::storage::env::disk::{Disk, Replacement};
use crate::storage::env::turn_queue::TurnQueue;
use crate::storage::recovery::CommitPoint;
use crate::storage::wal::Wal;
use crate::sync::Mutex;

pub(super) enum Role {
    /// The one writer. Its checkpointer owns the WAL and the store.
    Writer(Box<Checkpointer>),
    /// One of any number of writers.
    SharedWriter(Box<SharedWriter>),
    /// A read-only handle, beside a writer or not.
    Reader(Box<Follower>),
    /// The engine has no file: it is closed or suspended, or it is a snapshot of another.
    Detached,
}

/// It follows the other writers between its turns, and uses its checkpointer only during them.
pub(super) struct SharedWriter {
    pub checkpointer: Checkpointer,
    pub follower: Follower,
    /// Locked for the whole of a turn, and of the wait for one.
    pub turn: Mutex<TurnState>,
}

/// What one turn leaves for the next.
pub(super) struct TurnState {
    pub queue: TurnQueue,
    /// When a turn last ended with a checkpoint.
    pub last_checkpoint: Option<SystemTime>,
    /// Once the handle is closing or suspending, the error that a write gets in place of a turn.
    pub refusal: Option<Error>,
}

impl Role {
    /// Fails as read-only unless this is a writer.
    #[inline]
    pub fn checkpointer(&self) -> Result<&Checkpointer> {
        match self {
            Self::Writer(checkpointer) => Ok(checkpointer),
            Self::SharedWriter(writer) => Ok(&writer.checkpointer),
            _ => Err(Error::new(ErrorKind::ReadOnly, "the database is read-only")),
        }
    }

    /// How far this handle has read what others have written, if any can.
    #[inline]
    pub fn follower(&self) -> Option<&Follower> {
        match self {
            Self::SharedWriter(writer) => Some(&writer.follower),
            Self::Reader(follower) => Some(follower),
            Self::Writer(_) | Self::Detached => None,
        }
    }

    /// The last commit that the engine knows of. `None` without a file.
    pub fn commit_point(&self) -> Option<CommitPoint> {
        match self {
            Self::Writer(checkpointer) => Some(checkpointer.commit_point()),
            role => role.follower().map(|follower| *follower.seen.lock()),
        }
    }

    /// The end of the last commit that the state shows, to which `wal`, the role's own, can be synced.
    pub fn last_seen_in(&self, wal: &Wal) -> u64 {
        self.follower().inspect(|follower| wal.advance_to(follower.seen.lock().head));
        wal.head()
    }

    pub fn disk(&self) -> Result<Arc<dyn Disk>> {
        match self {
            Self::Writer(checkpointer) => Ok(checkpointer.wal.file.disk.clone()),
            role => role.follower().map(|it| it.disk.clone()).ok_or_else(Error::closed),
        }
    }

    /// Fails if another program has written over the file.
    pub fn check_not_overwritten(&self) -> Result<()> {
        match self.disk().ok().and_then(|disk| disk.replacement()) {
            Some(Replacement::Overwritten) => Err(Replacement::Overwritten.error()),
            _ => Ok(()),
        }
    }
}
