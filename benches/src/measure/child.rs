//! Measures loading and opening, each in a child process. On a used heap, freed memory would hide
//! the growth of resident memory and spare the page faults.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};

use super::disk;
use super::settle::settle;
use crate::contenders::{Contender, Digest, Mode};
use crate::interrupt;
use crate::jobs::{Data, TOP_TEN, ZREVRANK};
use crate::model::Model;
use crate::process::{Baseline, die_with_parent};
use crate::workload::{Pick, Picks};

const MEMBERS_PER_CALL: u32 = 1000;

/// What one child measured.
pub struct Sample {
    pub seconds: f64,
    /// Growth of resident memory in bytes, once background work has settled.
    pub resident: f64,
    /// Bytes in the folder once the child has ended.
    pub on_disk: f64,
}

/// Loads `data` into an empty folder, and closes it.
pub fn load(contender: Contender, data: Data, folder: &Path, members: u32) -> Result<Sample> {
    spawn(&["load", contender.id(), data.id()], folder, members)
}

/// Opens a loaded board, and asks for one rank.
pub fn open(contender: Contender, folder: &Path, members: u32) -> Result<Sample> {
    spawn(&["open", contender.id()], folder, members)
}

/// Runs this program again, and returns what it prints.
pub fn spawn_self(task: &[&str], path: &Path) -> Result<String> {
    interrupt::check()?;
    let mut command = Command::new(env::current_exe()?);
    let output =
        die_with_parent(&mut command).args(task).arg(path).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`{}` failed ({})", task.join(" "), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs this program again, and returns the `N` numbers that it prints.
pub fn spawn_for_figures<const N: usize>(task: &[&str], path: &Path) -> Result<[f64; N]> {
    let text = spawn_self(task, path)?;
    let figures = text.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    figures.try_into().map_err(|_| anyhow!("`{}` printed `{text}`", task.join(" ")))
}

fn spawn(task: &[&str], folder: &Path, members: u32) -> Result<Sample> {
    let members = members.to_string();
    let [seconds, resident] =
        spawn_for_figures(&[&["--members", &members], task].concat(), folder)?;
    Ok(Sample { seconds, resident, on_disk: disk::size(folder)? as f64 })
}

/// Runs in the child of [`load`]. Returns the seconds taken and the growth of resident memory.
pub fn run_load(
    contender: Contender,
    data: Data,
    folder: &Path,
    members: u32,
) -> Result<(f64, u64)> {
    let this_process = Baseline::now(std::process::id())?;
    let mut store = contender.open(folder, Mode::Periodic)?;
    let mut client = store.client()?;

    // Names arrive in order, which is the best case for SQLite's primary key.
    let mut batch = Vec::new();
    let start = Instant::now();
    for first in (0..members).step_by(MEMBERS_PER_CALL as usize) {
        interrupt::check()?;
        batch.clear();
        batch.extend((first..members.min(first + MEMBERS_PER_CALL)).map(Pick::initial));
        match data {
            Data::Board => client.load_board(&batch)?,
            Data::Strings => client.load_strings(&batch)?,
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    settle(store.as_mut(), folder)?;
    let resident = store.server().unwrap_or(this_process).resident_growth()?;

    let mut model = Model::loaded(members);
    let sample = Picks::new(0, members).batch(1000);
    model.check(client.as_mut(), data.read_back(), &sample)?;
    if data == Data::Board {
        // Only a few ranks are checked, as each is a scan for SQLite.
        model.check(client.as_mut(), ZREVRANK, &sample[..5])?;
        model.check(client.as_mut(), TOP_TEN, &sample[..1])?;
    }
    drop(client);
    store.close()?;
    Ok((seconds, resident))
}

/// Runs in the child of [`open`]. Returns the seconds taken and the growth of resident memory.
pub fn run_open(contender: Contender, folder: &Path, members: u32) -> Result<(f64, u64)> {
    // SQLite's time grows with the rank, so the member is one from the middle of the board.
    let middle = (0..members.min(1000)).map(Pick::initial).min_by_key(Pick::distance_from_middle);
    let pick = middle.as_slice();
    let mut answer = Digest::default();

    let this_process = Baseline::now(std::process::id())?;
    let mut store = contender.open(folder, Mode::Reading)?;
    store.client()?.zrevrank(pick, &mut answer)?;
    // A server's clock starts once it listens, which leaves out the start of its process.
    let baseline = store.server().unwrap_or(this_process);
    let seconds = baseline.at.elapsed().as_secs_f64();
    settle(store.as_mut(), folder)?;
    let resident = baseline.resident_growth()?;

    let mut expected = Digest::default();
    ZREVRANK(&mut Model::loaded(members), pick, &mut expected)?;
    ensure!(answer == expected, "the first rank is wrong");
    Ok((seconds, resident))
}
