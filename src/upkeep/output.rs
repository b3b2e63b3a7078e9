//! Writing the new database of a backup or a recovery. It appears under its name complete, or not
//! at all.

use std::io;
use std::path::Path;

use tempfile::TempPath;

use super::{Progress, ProgressListener};
use crate::db::Db;
use crate::encryption::Key;
use crate::error::{Error, ErrorKind, Result};
use crate::file_system::{is_unavailable, publish};
use crate::storage::{Config, Engine, Locking, has_writer};

/// Fails unless a new file may be put at `path`. An existing file is replaced only if `overwrite`
/// is set, it is not `source`, and nobody has it open for writing.
pub(super) fn check_destination(path: &Path, overwrite: bool, source: &Path) -> Result<()> {
    let refusal = |kind, cause| Err(Error::new(kind, cause).in_file(path));
    if path.symlink_metadata().is_err() {
        Ok(())
    } else if is_same_file(path, source) {
        refusal(ErrorKind::AlreadyExists, "it is the file that is being read")
    } else if !overwrite {
        Err(Error::not_overwritten("the file exists already").in_file(path))
    } else if has_writer(path)? {
        refusal(ErrorKind::Busy, "the file is open for writing, and so is not overwritten")
    } else {
        Ok(())
    }
}

fn is_same_file(path: &Path, source: &Path) -> bool {
    match (path.canonicalize(), source.canonicalize()) {
        (Ok(path), Ok(source)) => path == source,
        // Some Windows volumes cannot resolve paths. Comparing identities opens both files, which
        // would block on a named pipe.
        _ => path.is_file() && same_file::is_same_file(path, source).unwrap_or(false),
    }
}

/// A finished database in a temporary file, which is deleted unless it is published.
pub(super) struct Output(TempPath);

fn write_failed(source: io::Error, path: &Path) -> Error {
    Error::io("write the file", source).in_file(path)
}

fn rename_failed(error: io::Error, path: &Path) -> Error {
    match error.kind() {
        io::ErrorKind::ResourceBusy if cfg!(windows) => {
            Error::new(ErrorKind::Busy, error.to_string()).in_file(path)
        }
        _ => write_failed(error, path),
    }
}

/// Builds and compacts a database for `path`, in the same folder. It holds what `fill` writes, is
/// encrypted with `key` if there is one, and has the memory budget of `source`.
pub(super) fn build<T>(
    path: &Path,
    key: Option<Key>,
    source: &Engine,
    listener: ProgressListener,
    fill: impl FnOnce(&Db, ProgressListener) -> Result<T>,
) -> Result<(Output, T)> {
    let failed = |source| write_failed(source, path);
    let absolute_path = std::path::absolute(path).map_err(failed)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".rungdb-").suffix(".partial");
    let partial = builder.tempfile_in(absolute_path.parent().unwrap_or(path)).map_err(failed)?;
    let partial = partial.into_temp_path();

    let disk = Locking::Private.open(&partial, true, false)?;
    let memory_budget = source.config().memory_budget;
    let config = Config { memory_budget, key, ..Config::timeless() };
    let source = source.path();
    let db = Db::new(Engine::open(disk, path, config)?);
    let outcome = fill(&db, listener)?;
    listener(Progress { step: "compacting", done: 0, total: None });
    db.compact()?;
    db.close()?;
    drop(db);

    // The copy gets the permissions of its source. An in-memory database has none, so its copy
    // keeps those of the temporary file, which only its owner can read.
    if let Ok(permissions) = source.metadata().map(|metadata| metadata.permissions())
        && !permissions.readonly()
        && let Err(error) = std::fs::set_permissions(&partial, permissions)
        && !is_unavailable(&error)
    {
        return Err(failed(error));
    }
    Ok((Output(partial), outcome))
}

impl Output {
    /// Gives the database the name `path`, if that passes [`check_destination`]. A file may have
    /// appeared there, or been opened, while the database was built.
    pub fn publish_as_copy_of(self, source: &Path, path: &Path, overwrite: bool) -> Result<()> {
        check_destination(path, overwrite, source)?;
        publish(self.0, path, overwrite).map_err(|error| rename_failed(error, path))
    }

    /// Renames the database over `file`, durably. `precondition` must succeed before each attempt.
    #[cfg(feature = "encryption")]
    pub fn replace(self, file: &Path, precondition: impl Fn() -> io::Result<()>) -> Result<()> {
        crate::file_system::publish_if(self.0, file, true, precondition)
            .map_err(|error| rename_failed(error, file))
    }

    /// Gives the database the owner and group of `file`, if this process may. Otherwise an app could
    /// lose its file when an administrator replaces it.
    #[cfg(all(unix, feature = "encryption"))]
    pub fn take_owner_of(&self, file: &Path) {
        use std::os::unix::fs::{MetadataExt, chown};
        if let Ok(metadata) = file.metadata() {
            _ = chown(&self.0, None, Some(metadata.gid()));
            _ = chown(&self.0, Some(metadata.uid()), None);
        }
    }
}
