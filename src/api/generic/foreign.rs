//! Copying keys from another database, for the server's numbered databases.

use crate::api::integrity;
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::format::row::{self, KeyEntry};
use crate::storage::View;

impl Writer<'_> {
    /// Copies the value and deadline of `key` in another database to `destination`, replacing any
    /// value there. Tells whether `key` exists.
    pub(crate) fn copy_from(&self, other: &Reader, key: &[u8], destination: &[u8]) -> Result<bool> {
        other.with_view(|view| match view.entry(key)? {
            Some(entry) => self.put_copy(view, entry, destination).map(|()| true),
            None => Ok(false),
        })
    }

    /// Replaces all keys with those of another database. The caller runs it in a transaction.
    pub(crate) fn replace_all_from(&self, other: &Reader) -> Result<()> {
        self.flushall()?;
        other.with_view(|view| {
            let mut entries = view.entries(row::starting_with(&[row::KEY]), false);
            entries.try_for_each(|pair| pair.and_then(|(key, it)| self.put_copy(view, it, &key)))
        })
    }

    fn put_copy(
        &self,
        other: View,
        KeyEntry { deadline, value }: KeyEntry,
        key: &[u8],
    ) -> Result<()> {
        self.with_txn(|txn| {
            let value = integrity::copy(other, value, txn)?;
            txn.put_entry(key, &KeyEntry { deadline, value })
        })
    }
}
