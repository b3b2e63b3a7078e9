//! A read whose result must be as durable as a transaction's.

use super::Engine;
use crate::error::Result;
use crate::storage::view::View;
use crate::types::Durability;

impl Engine {
    /// Like [`Self::read`], but returns only once all that `body` saw is as durable as the mode
    /// promises. Another thread's commit can be seen before it is synced.
    pub fn read_durably<T>(&self, body: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let _pin = self.begin_read()?;
        let role = self.attached()?;
        let wal = role.checkpointer().ok().map(|checkpointer| &checkpointer.wal);
        // After a failure nothing can be synced any more, and reads must go on.
        let wal = wal.filter(|wal| {
            self.shared.config.durability == Durability::Sync && wal.file.check().is_ok()
        });
        let (value, position) =
            self.read(|view| Ok((body(view)?, wal.map(|wal| role.last_seen_in(wal)))))?;
        wal.zip(position).map_or(Ok(()), |(wal, position)| wal.sync_to(position))?;
        Ok(value)
    }
}
