//! Encryption at rest: the user's [`Key`], and the [`Cipher`] that seals one file's bytes with it.
//!
//! This module knows nothing of the file's layout. `docs/format.md` specifies the construction, and
//! these use it:
//!
//! | what is protected | where |
//! |---|---|
//! | The header | `format/header.rs` |
//! | WAL records | `format/record.rs` |
//! | The store's pages | `storage/store/pages/encrypted.rs` |
//!
//! Without the `encryption` feature the types have no values, so their users need no `cfg`.

#[cfg(not(feature = "encryption"))]
mod absent;
#[cfg(feature = "encryption")]
mod cipher;
#[cfg(feature = "encryption")]
mod derive;
#[cfg(feature = "encryption")]
mod key;

#[cfg(not(feature = "encryption"))]
pub(crate) use absent::{Cipher, Key};
#[cfg(feature = "encryption")]
pub(crate) use cipher::Cipher;
#[cfg(all(test, feature = "encryption"))]
pub(crate) use cipher::nonces_used_by;
#[cfg(feature = "encryption")]
pub use key::Key;

/// The length of a *seal*: the nonce and the tag that follow each run of encrypted bytes.
pub(crate) const SEAL_LEN: usize = 32;

/// The header's account of how the file's keys are derived from the user's.
pub(crate) type KeyParams = [u8; 28];

/// The code that authenticates the header.
pub(crate) type HeaderMac = [u8; 16];

/// Where encrypted bytes belong. They decrypt nowhere else.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "encryption"), expect(dead_code))]
pub(crate) enum Place {
    /// The payload of the WAL record with these fields.
    Record { position: u64, epoch: u32, unsynced: u32 },
    /// The store's page with this number.
    Page(u64),
    /// The first or the second copy of the store's header.
    StoreHeader(u64),
}
