//! What the benchmark asks Linux about processes: their memory, their activity and their end.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result};

/// The time and resident memory of the process that holds a database, taken just before it read
/// any data.
#[derive(Clone, Copy)]
pub struct Baseline {
    pub pid: u32,
    pub at: Instant,
    resident: u64,
}

impl Baseline {
    pub fn now(pid: u32) -> Result<Self> {
        Ok(Self { pid, resident: resident_bytes(pid)?, at: Instant::now() })
    }

    /// Bytes of resident memory gained since the baseline, mapped files included.
    pub fn resident_growth(&self) -> Result<u64> {
        Ok(resident_bytes(self.pid)?.saturating_sub(self.resident))
    }

    /// Bytes by which the process's peak resident memory exceeds the baseline.
    pub fn peak_growth(&self) -> Result<u64> {
        Ok((proc_figure(self.pid, "status", "VmHWM:")? * 1024).saturating_sub(self.resident))
    }
}

/// The number after `label` in `/proc/PID/FILE`.
fn proc_figure(pid: u32, file: &str, label: &str) -> Result<u64> {
    let path = format!("/proc/{pid}/{file}");
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let digits = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    Ok(digits.with_context(|| format!("no {label} in {path}"))?.parse()?)
}

fn resident_bytes(pid: u32) -> Result<u64> {
    Ok(proc_figure(pid, "status", "VmRSS:")? * 1024)
}

/// The bytes that this process has made the disk write so far. A page counts each time that it
/// becomes dirty.
pub fn bytes_written() -> Result<u64> {
    proc_figure(std::process::id(), "io", "write_bytes:")
}

/// The bytes that a process has had read from the disk so far, with the kernel's read-ahead.
pub fn bytes_read(pid: u32) -> Result<u64> {
    proc_figure(pid, "io", "read_bytes:")
}

/// Waits until no thread of the process but the caller has been seen working for 50 ms.
pub fn wait_until_idle(pid: u32) -> Result<()> {
    const QUIET_TIME: Duration = Duration::from_millis(50);
    const TIMEOUT: Duration = Duration::from_secs(20);

    let calling_threads = usize::from(pid == std::process::id());
    let start = Instant::now();
    let mut last_busy = start;
    while last_busy.elapsed() < QUIET_TIME {
        if start.elapsed() > TIMEOUT {
            eprintln!("warning: background work is still running, and may slow the next round");
            break;
        }
        thread::sleep(Duration::from_millis(5));
        if working_threads(pid)? > calling_threads {
            last_busy = Instant::now();
        }
    }
    Ok(())
}

/// Counts the threads that are running (state R) or waiting for the disk (state D).
fn working_threads(pid: u32) -> Result<usize> {
    let working = fs::read_dir(format!("/proc/{pid}/task"))?
        // A thread may end between the listing and the read.
        .filter_map(|task| fs::read_to_string(task.ok()?.path().join("stat")).ok())
        .filter(|stat| {
            stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
        });
    Ok(working.count())
}

/// Has the kernel kill the child when the thread that spawns it ends, even by SIGKILL.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    // SAFETY: between fork and exec the closure makes one system call, and takes no lock.
    unsafe {
        command.pre_exec(|| {
            match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        })
    }
}
