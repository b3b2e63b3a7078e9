//! The store's pages: their I/O, their format, single-row lookups, and verifying their checksums.

mod encrypted;
pub(super) mod format;
pub(super) mod io;
pub(super) mod lookup;
pub(super) mod verify;
