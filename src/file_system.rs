//! Syncing and renaming on file systems that lack some system calls, as SD cards, Android's shared
//! storage and network drives do, and on Windows, where another program can be in a call's way.
//!
//! A call that is unsupported is replaced by the next best one, or left out. Any other failure is
//! returned. dbtool compiles this file too, so it must import nothing from this crate.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::TempPath;

/// How long a call is repeated on Windows while another handle is in its way.
const PATIENCE: Duration = Duration::from_secs(1);

/// Repeats `call` while its outcome `is_transient`, for up to [`PATIENCE`].
#[inline]
pub(crate) fn repeat_while<T>(mut call: impl FnMut() -> T, is_transient: impl Fn(&T) -> bool) -> T {
    let mut first_refusal = None;
    loop {
        let outcome = call();
        if !is_transient(&outcome) {
            return outcome;
        }
        let waited = first_refusal.get_or_insert_with(Instant::now).elapsed();
        if waited > PATIENCE {
            return outcome;
        }
        std::thread::sleep(Duration::from_millis(1).max(waited / 8));
    }
}

/// Whether Windows has refused a call because another handle shares, locks or maps the file.
fn is_conflict(error: &io::Error) -> bool {
    // ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION and ERROR_USER_MAPPED_FILE.
    cfg!(windows) && matches!(error.raw_os_error(), Some(32 | 33 | 1224))
}

/// Repeats `call` while it meets a [conflict](is_conflict). Virus scanners and indexers cause brief
/// ones, and so does a writer, which locks the store's header while it updates it.
#[inline]
pub(crate) fn patiently<T>(call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    repeat_while(call, |outcome| outcome.as_ref().is_err_and(is_conflict))
}

/// Whether `error` says that the file system or the kernel does not have the call.
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    // ENOTSUP and EOPNOTSUPP differ on Apple's systems. ENOTTY is their answer to an unknown fcntl.
    #[cfg(unix)]
    let codes = {
        use rustix::io::Errno;
        [Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL, Errno::NOTTY]
            .map(Errno::raw_os_error)
    };
    // ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
    #[cfg(not(unix))]
    let codes = [1, 50];
    error.kind() == io::ErrorKind::Unsupported
        || error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Whether `error` says that the call is [unsupported](is_unsupported) or not permitted. Some calls
/// are refused in the second way: FAT answers a hard link or a chmod with EPERM, and a sandbox
/// answers with EACCES.
pub(crate) fn is_unavailable(error: &io::Error) -> bool {
    is_unsupported(error) || error.kind() == io::ErrorKind::PermissionDenied
}

/// Makes the contents and the length of `file` survive power loss.
///
/// The standard library calls `F_FULLFSYNC` on Apple's systems and `fdatasync` on Linux. Where that
/// is unsupported, a plain `fsync` takes its place, as in SQLite. A real failure is never retried,
/// because a second sync could report success for pages that the kernel has dropped.
pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    match file.sync_data() {
        #[cfg(unix)]
        Err(error) if is_unsupported(&error) => {
            Ok(rustix::io::retry_on_intr(|| rustix::fs::fsync(file))?)
        }
        synced => synced,
    }
}

/// Makes the directory entry of the file at `path` survive power loss. Like SQLite, it succeeds if
/// the folder may not be opened or cannot be synced. It does nothing on Windows, which has no such
/// call.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let Some(folder) = path.parent().filter(|_| cfg!(unix)) else { return Ok(()) };
    let synced = File::open(folder).and_then(|folder| match folder.sync_all() {
        // `F_FULLFSYNC` may be unsupported where `fsync` is not.
        #[cfg(target_vendor = "apple")]
        Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(&folder)?),
        synced => synced,
    });
    match synced {
        Err(error) if is_unavailable(&error) => Ok(()),
        synced => synced,
    }
}

/// Renames the finished and synced file `partial` to `path`, durably. Unless `overwrite` is set, it
/// fails as `AlreadyExists` if a file has that name. Windows cannot replace a file that is open, so
/// there that fails as `ResourceBusy`. If the rename fails, `partial` is deleted.
pub(crate) fn publish(partial: TempPath, path: &Path, overwrite: bool) -> io::Result<()> {
    publish_if(partial, path, overwrite, || Ok(()))
}

/// Like [`publish`], but `precondition` must succeed before each attempt at the rename.
pub(crate) fn publish_if(
    partial: TempPath,
    path: &Path,
    overwrite: bool,
    precondition: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    let mut partial = Some(partial);
    let rename = || {
        precondition()?;
        let from = partial.take().expect("a failed rename gives it back");
        let renamed = if overwrite { from.persist(path) } else { from.persist_noclobber(path) };
        renamed.map_err(|refusal| {
            partial = Some(refusal.path);
            refusal.error
        })
    };
    // Windows denies access if the file to be replaced is open.
    let may_be_open = |error: &io::Error| {
        let is_denied = cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied;
        is_denied || is_conflict(error)
    };
    let renamed = repeat_while(rename, |outcome| outcome.as_ref().is_err_and(may_be_open));
    match renamed.err().zip(partial) {
        None => {}
        // There is neither a rename that refuses to replace, nor a hard link. Creating an empty file
        // claims the name just as exclusively, and the plain rename then replaces only that file.
        Some((error, partial)) if !overwrite && is_unavailable(&error) => {
            File::create_new(path)?;
            if let Err(refusal) = partial.persist(path) {
                _ = fs::remove_file(path);
                return Err(refusal.error);
            }
        }
        Some((error, _)) if may_be_open(&error) && is_held_open(path) => {
            let cause = "it is open, and Windows does not replace an open file";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, cause));
        }
        Some((error, _)) => return Err(error),
    }
    if cfg!(windows) { sync_renamed(path) } else { sync_folder_of(path) }
}

/// Makes a rename durable on Windows, which syncs a file's metadata with the file. Like
/// [`sync_folder_of`], it succeeds if the file may not be opened.
fn sync_renamed(path: &Path) -> io::Result<()> {
    match patiently(|| File::options().write(true).open(path)).and_then(|file| file.sync_all()) {
        Err(error) if is_unavailable(&error) || is_conflict(&error) => Ok(()),
        synced => synced,
    }
}

/// Whether any handle has the file at `path` open, which only Windows can tell.
#[cfg(windows)]
fn is_held_open(path: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;
    File::options().read(true).share_mode(0).open(path).is_err_and(|error| is_conflict(&error))
}

#[cfg(not(windows))]
fn is_held_open(_path: &Path) -> bool {
    false
}
