//! Strings.

mod value;

use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::types::Bytes;

/// # Strings
impl Reader<'_> {
    /// The string at `key`. A missing key gives `None`; another type is an error.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        self.look(|view| {
            view.entry(key)?.map(|entry| value::read(view, key, entry.value)).transpose()
        })
    }
}

/// # Strings
impl Writer<'_> {
    /// Makes `key` a string with no deadline, replacing whatever it held.
    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        let (key, value) = (key.as_ref(), value.as_ref());
        self.change(|txn| value::write(txn, key, value, None))
    }
}
