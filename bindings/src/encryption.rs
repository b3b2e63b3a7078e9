//! The exported `EncryptionKey`, and the functions that encrypt and decrypt a file.

use std::sync::Arc;

use rungdb::{Key, Upkeep};
use zeroize::Zeroizing;

use crate::error::{DbError, Result};

/// The secret that a database file is encrypted with. It cannot be read back or printed.
#[derive(uniffi::Object)]
pub struct EncryptionKey(Key);

impl EncryptionKey {
    pub fn native(&self) -> Key {
        self.0.clone()
    }
}

#[uniffi::export]
impl EncryptionKey {
    /// Makes a key of text that a person knows. It counts exactly as it is given, and must not be
    /// empty. Opening a file hashes it slowly, in 9 MiB of memory.
    #[uniffi::constructor]
    fn passphrase(text: String) -> Result<Self> {
        Ok(Self(Key::passphrase(Zeroizing::new(text))))
    }

    /// Makes a key of 32 bytes from a secure random generator, such as an app keeps in the Android
    /// Keystore or the Apple Keychain.
    #[uniffi::constructor]
    fn raw(secret: Vec<u8>) -> Result<Self> {
        let secret = Zeroizing::new(secret);
        let wrong_length =
            |_| DbError::InvalidInput(format!("a raw key has 32 bytes, and not {}", secret.len()));
        Ok(Self(Key::raw(secret[..].try_into().map_err(wrong_length)?)))
    }
}

/// Encrypts the database file at `path` with `key`. To change the key of a file that is encrypted
/// already, give the one that it has as well. The file must not be open for writing.
///
/// It replaces the file by a copy, which takes time and free space in proportion to the data. After a
/// crash the file is wholly the old one or wholly the new one.
#[uniffi::export(default(old_key = None))]
fn encrypt_file(
    path: String,
    key: Arc<EncryptionKey>,
    old_key: Option<Arc<EncryptionKey>>,
) -> Result<()> {
    let mut upkeep = old_key.iter().fold(Upkeep::new(), |upkeep, old| upkeep.key(old.native()));
    Ok(upkeep.encrypt(path, key.native())?)
}

/// Replaces the database file at `path`, which is encrypted with `key`, by one that is not encrypted.
/// The file must not be open for writing.
#[uniffi::export]
fn decrypt_file(path: String, key: Arc<EncryptionKey>) -> Result<()> {
    Ok(Upkeep::new().key(key.native()).decrypt(path)?)
}
