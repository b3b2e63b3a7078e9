//! Encrypting a file, changing its key, and decrypting it.
//!
//! All three copy the data to a new file, which is renamed over the old one. So a crash leaves one or
//! the other, and nothing in the new file can be read with the old key.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::Upkeep;
use crate::db::Db;
use crate::encryption::Key;
use crate::error::{Error, ErrorKind, Result};
use crate::file_system::patiently;
use crate::format::header::STORE_START;
use crate::format::row;
use crate::storage::{Config, Engine};

/// The rows besides its keys that a file must keep when it is replaced, and that a backup leaves out.
const NOTES: [&[u8]; 2] = [row::CLOCK_MARKS, row::TRANSFER_NOTE];

impl Upkeep<'_> {
    /// Sets the key of the file that is checked, recovered, encrypted or decrypted.
    ///
    /// The output of a recovery or a backup is encrypted with it. Without it, a backup has the key
    /// of its database, if that has one.
    pub fn key(self, key: Key) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Encrypts `file` with `new_key`. If it is encrypted already, this changes its key, and needs
    /// the [current one](Self::key).
    ///
    /// It replaces the file by a compact copy, and so needs as much free disk space as the data
    /// takes. After a crash the file is wholly the old one or wholly the new one. It fails as
    /// [`Busy`](ErrorKind::Busy) while the file is open for writing, and as
    /// [`Replaced`](ErrorKind::Replaced) if the file is deleted or replaced meanwhile. It keeps the
    /// file's permissions, but not its ACLs or extended attributes.
    ///
    /// The old file is deleted, and not overwritten. Its bytes may remain in the disk's free space,
    /// in snapshots and backups, and under any other hard link to it.
    ///
    /// ```
    /// use rungdb::{Db, Key, Upkeep};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let file = folder.path().join("game.db");
    /// # let (first, second) = (Key::raw([1; 32]), Key::raw([2; 32]));
    /// Db::open(&file)?.set("coins", "12")?;
    /// Upkeep::new().encrypt(&file, first.clone())?;
    /// Upkeep::new().key(first).encrypt(&file, second.clone())?;
    /// assert!(Db::options().key(second).open(&file)?.exists("coins")?);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn encrypt(&mut self, file: impl AsRef<Path>, new_key: Key) -> Result<()> {
        new_key.check()?;
        self.rewrite(file.as_ref(), Some(new_key))
    }

    /// Replaces `file` by one that is not encrypted, in the same way as [`Self::encrypt`]. It needs
    /// the file's [key](Self::key).
    pub fn decrypt(&mut self, file: impl AsRef<Path>) -> Result<()> {
        self.rewrite(file.as_ref(), None)
    }

    fn rewrite(&mut self, file: &Path, new_key: Option<Key>) -> Result<()> {
        // Replacing a symbolic link would leave the data where it is.
        let resolved = file.is_symlink().then(|| file.canonicalize()).transpose();
        let resolved = resolved.map_err(|why| Error::io("open the file", why).in_file(file))?;
        let file = resolved.as_deref().unwrap_or(file);

        // The writer's lock keeps out commits that the copy would lack.
        let config = Config { key: self.key.clone(), create: false, ..Config::timeless() };
        let db = Db::new(Engine::open_file(file, config)?);
        let copy =
            db.with_snapshot(UNIX_EPOCH, |it| self.copy(it.engine(), file, new_key, &NOTES))?;
        #[cfg(unix)]
        copy.take_owner_of(file);
        // The lock does not keep anybody from deleting the file, and making another with its name.
        db.flush().map_err(|error| match error.kind() {
            ErrorKind::Replaced => {
                let cause = "the file was deleted or replaced while it was being copied, so the \
                             copy is discarded";
                Error::new(ErrorKind::Replaced, cause).in_file(file)
            }
            _ => error,
        })?;
        if !cfg!(windows) {
            return copy.replace(file, || Ok(()));
        }

        // Windows replaces no open file, so the lock must go first. A writer that then has the file
        // open makes the rename fail, and one that has come and gone has changed the header.
        db.close()?;
        let header =
            read_header(file).map_err(|why| Error::io("read the file", why).in_file(file))?;
        copy.replace(file, || match read_header(file)? == header {
            true => Ok(()),
            false => {
                Err(io::Error::new(io::ErrorKind::ResourceBusy, "a writer has opened the file"))
            }
        })
    }
}

fn read_header(file: &Path) -> io::Result<Vec<u8>> {
    patiently(|| {
        let mut header = Vec::new();
        File::open(file)?.take(STORE_START).read_to_end(&mut header).map(|_| header)
    })
}
