//! The bare cost of logging one write on the test folder, which no logged write can beat without
//! sharing the call or writing through a map.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

/// Mean seconds a call.
pub struct Floor {
    pub write: f64,
    pub synced_write: f64,
}

impl Floor {
    /// About the size of the log record of one increment.
    pub const RECORD_BYTES: usize = 36;

    pub fn measure(folder: &Path) -> Result<Self> {
        Ok(Self { write: append(folder, false)?, synced_write: append(folder, true)? })
    }
}

fn append(folder: &Path, synced: bool) -> Result<f64> {
    const PAGE: usize = 4096;
    const PAGES: usize = 1024;

    // Writing into zero-filled space spares each sync a change of the file's size. It is filled
    // page by page because a large write makes large cache pages, which are dearer to dirty.
    let mut file = tempfile::tempfile_in(folder)?;
    (0..PAGES).try_for_each(|_| file.write_all(&[0; PAGE]))?;
    file.sync_all()?;

    let mut offsets =
        (0..=(PAGES * PAGE - Floor::RECORD_BYTES) as u64).step_by(Floor::RECORD_BYTES).cycle();
    let mut calls = 0;
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(300) {
        for offset in offsets.by_ref().take(100) {
            file.write_all_at(&[1; Floor::RECORD_BYTES], offset)?;
            if synced {
                file.sync_data()?;
            }
            calls += 1;
        }
    }
    Ok(start.elapsed().as_secs_f64() / f64::from(calls))
}
