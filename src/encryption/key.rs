//! The user's key.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use zeroize::Zeroizing;

use super::KeyParams;
use super::derive::{FileKeys, SecretKind};
use crate::error::{Error, ErrorKind, Result};

/// The secret that a file is [encrypted](crate::Options::key) with: a passphrase, or 32 random
/// bytes.
///
/// Clones share one copy of the secret, which is zeroed when the last is dropped. `Debug` does not
/// show it.
///
/// ```
/// use rungdb::{Db, ErrorKind, Key};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("health.db");
/// let db = Db::options().key(Key::passphrase("correct horse")).open(&path)?;
/// db.zadd("steps", "ada", 9000.0)?;
/// db.close()?;
/// assert_eq!(Db::open(&path).unwrap_err().kind(), ErrorKind::WrongKey);
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone)]
pub struct Key(Arc<Secret>);

struct Secret {
    kind: SecretKind,
    bytes: Zeroizing<Vec<u8>>,
    /// The keys that were derived last, so that resuming or reopening a file does not hash the
    /// passphrase again.
    derived: Mutex<Option<Arc<FileKeys>>>,
}

impl Key {
    /// Makes a key of text that a person knows. Its bytes count exactly as they are given, with no
    /// Unicode normalisation or trimming. Opening a file with an empty passphrase fails as
    /// [`InvalidInput`](ErrorKind::InvalidInput).
    ///
    /// To make guessing slow, opening a file hashes it with Argon2id, in four passes over 9 MiB.
    pub fn passphrase(text: impl AsRef<[u8]>) -> Self {
        Self::new(SecretKind::Passphrase, text.as_ref())
    }

    /// Makes a key of 32 bytes from a secure random generator, such as an app keeps in the system's
    /// key store. It is not hashed slowly, so it must not be guessable.
    pub fn raw(bytes: [u8; 32]) -> Self {
        Self::new(SecretKind::Raw, &*Zeroizing::new(bytes))
    }

    fn new(kind: SecretKind, bytes: &[u8]) -> Self {
        Self(Arc::new(Secret { kind, bytes: bytes.to_vec().into(), derived: Mutex::default() }))
    }

    /// Fails for an empty passphrase, which is most likely a setting that was not found.
    pub(crate) fn check(&self) -> Result<()> {
        match self.0.bytes.is_empty() {
            true => Err(Error::invalid("the passphrase is empty")),
            false => Ok(()),
        }
    }

    /// Derives the keys of a new file.
    pub(super) fn create_keys(&self) -> Result<Arc<FileKeys>> {
        FileKeys::create(self.0.kind, &self.0.bytes).map(|keys| self.remember(keys))
    }

    /// Derives the keys of the file whose header has `params`, or fails if this is not its key.
    pub(super) fn keys_for(&self, params: &KeyParams) -> Result<Arc<FileKeys>> {
        let remembered = self.0.derived.lock().clone().filter(|keys| keys.has_inputs_of(params));
        let keys = match remembered {
            Some(keys) => keys,
            None => self.remember(FileKeys::derive(self.0.kind, &self.0.bytes, params)?),
        };
        let cause = match self.0.kind {
            _ if keys.params == *params => return Ok(keys),
            SecretKind::Passphrase => "the passphrase is wrong",
            SecretKind::Raw => "the key is wrong",
        };
        Err(Error::new(ErrorKind::WrongKey, cause))
    }

    fn remember(&self, keys: FileKeys) -> Arc<FileKeys> {
        self.0.derived.lock().insert(Arc::new(keys)).clone()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}
