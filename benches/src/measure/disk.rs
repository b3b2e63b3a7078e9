//! Copying, sizing, syncing and uncaching a contender's folder. Closed databases have no subfolders.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::Result;

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        fs::copy(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}

pub fn size(folder: &Path) -> Result<u64> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len())).sum()
}

/// Makes the next reads of the folder's files go to the disk. The files must be closed and synced.
pub fn drop_from_page_cache(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let file = File::open(entry?.path())?;
        // SAFETY: the call takes no pointer, and the descriptor stays open until it returns.
        match unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) } {
            0 => {}
            code => return Err(io::Error::from_raw_os_error(code).into()),
        }
    }
    Ok(())
}

/// Syncs the folder's whole file system. Syncing file by file would mean closing a descriptor of
/// each, which drops the locks that SQLite holds on it.
pub fn sync(folder: &Path) -> Result<()> {
    let folder = File::open(folder)?;
    // SAFETY: the call takes no pointer, and the descriptor stays open until it returns.
    match unsafe { libc::syncfs(folder.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error().into()),
    }
}
