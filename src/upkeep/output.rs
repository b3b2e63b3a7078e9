//! Writing a new database that appears under its name whole, or not at all.

use std::path::Path;

use super::{Listener, Progress};
use crate::db::Db;
use crate::error::{Error, ErrorKind, Result};
use crate::storage::{Config, Engine, Locking, Txn, has_writer, sync_name};

/// Fails unless a new file may be put at `path`.
pub(super) fn vet(path: &Path, overwrite: bool, source: &Path) -> Result<()> {
    let refusal = |kind, cause| Err(Error::new(kind, cause).in_file(path));
    if path.symlink_metadata().is_err() {
        Ok(())
    } else if path.canonicalize().is_ok_and(|path| source.canonicalize().ok() == Some(path)) {
        refusal(ErrorKind::AlreadyExists, "it is the file that is being read")
    } else if !overwrite {
        refusal(ErrorKind::AlreadyExists, "the file exists already, and is not overwritten unasked")
    } else if has_writer(path)? {
        refusal(ErrorKind::Busy, "the file is open for writing, and so is not overwritten")
    } else {
        Ok(())
    }
}

/// Makes a database at `path` of what `fill` writes. It is built beside that under another name.
pub(super) fn write<T>(
    (path, overwrite): (&Path, bool),
    source: &Path,
    listener: Listener,
    fill: impl FnOnce(&mut Txn, Listener) -> Result<T>,
) -> Result<T> {
    let failed = |source| Error::io("write the file", source).in_file(path);
    let whole_path = std::path::absolute(path).map_err(failed)?;
    let mut naming = tempfile::Builder::new();
    naming.prefix(".rungdb-").suffix(".partial");
    let partial = naming.tempfile_in(whole_path.parent().unwrap_or(path)).map_err(failed)?;
    let partial = partial.into_temp_path();

    let disk = Locking::NATIVE.open(&partial, true, false)?;
    let db = Db::new(Engine::open(disk, path, Config::timeless())?);
    let outcome = db.with_engine(|engine| engine.write(|mut txn| fill(&mut txn, listener)))?;
    listener(Progress { step: "compacting", done: 0, total: None });
    db.compact().and_then(|()| db.close())?;
    drop(db);

    // A copy is as private as its source. One of an in-memory database is the owner's alone.
    if let Ok(about) = source.metadata().map(|about| about.permissions())
        && !about.readonly()
    {
        std::fs::set_permissions(&partial, about).map_err(failed)?;
    }
    vet(path, overwrite, source)?;
    let named = if overwrite { partial.persist(path) } else { partial.persist_noclobber(path) };
    named.map_err(|refusal| failed(refusal.error))?;
    sync_name(path)?;
    Ok(outcome)
}
