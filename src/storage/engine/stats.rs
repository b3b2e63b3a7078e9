//! Figures about the file, for `Info`.

use super::Engine;
use super::follow::Follower;
use super::role::Role;
use crate::error::Result;
use crate::format::header::Features;
use crate::storage::env::disk::WRITER_LOCK;
use crate::storage::file::{lock_failed, read_failed, read_header};
use crate::storage::recovery::require_created;
use crate::storage::view::View;

#[derive(Default)]
pub(crate) struct EngineStats {
    pub features: Features,
    pub file_bytes: u64,
    pub store_bytes: u64,
    pub wal_bytes: u64,
    pub wal_used_bytes: u64,
    pub checkpoints: u64,
    pub has_writer: bool,
}

impl Engine {
    /// Gathers the figures. `view` is the caller's view of the state, which it has locked.
    pub fn stats(&self, view: View) -> Result<EngineStats> {
        let meta = view.state.store().meta()?;
        let role = self.role();
        let (disk, header, wal_used_bytes, has_writer) = match (&*role, role.follower()) {
            (Role::Writer(checkpointer), _) => {
                let wal = &checkpointer.wal;
                (&wal.file.disk, wal.file.header(), wal.used(), true)
            }
            (_, Some(Follower { disk, seen, .. })) => {
                let used = seen.lock().head.saturating_sub(meta.position);
                let has_writer = role.checkpointer().is_ok()
                    || disk.is_locked(WRITER_LOCK).map_err(lock_failed)?;
                (disk, require_created(&read_header(&**disk)?)?, used, has_writer)
            }
            (_, None) => return Ok(EngineStats::default()),
        };
        Ok(EngineStats {
            features: header.features,
            file_bytes: disk.len().map_err(read_failed)?,
            store_bytes: header.store_len,
            wal_bytes: header.ring.map_or(0, |ring| ring.size),
            wal_used_bytes,
            checkpoints: meta.checkpoint,
            has_writer,
        })
    }
}
