//! Commands on keys of any type.

use crate::db::{Reader, Writer};
use crate::error::Result;

/// # Keys
impl Reader<'_> {
    /// The number of keys.
    pub fn dbsize(&self) -> Result<u64> {
        self.look(|view| view.key_count())
    }
}

/// # Keys
impl Writer<'_> {
    /// Removes `key`, whatever its type, and tells whether it existed. O(1) whatever its size.
    pub fn del(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        let key = key.as_ref();
        self.change(|txn| {
            let existed = txn.view().entry(key)?.is_some();
            txn.remove_entry(key)?;
            Ok(existed)
        })
    }
}
