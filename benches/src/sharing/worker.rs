//! A child process that has a database open, and runs rounds on it when told to.
//!
//! It prints an empty line once it is ready. Then it answers each line `SEED MICROSECONDS` with a line
//! `REQUESTS DIGEST MICROSECONDS`, and closes the database when its input ends.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::jobs::{JOBS, SharedJob};
use crate::contenders::{Contender, Digest};
use crate::measure::sender::Sender;
use crate::measure::settle::settle;
use crate::process::die_with_parent;
use crate::workload::Picks;

/// The parent's end of a worker.
pub struct Worker {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

/// What one worker did in one round.
pub struct WorkerRound {
    pub requests: usize,
    pub answers: Digest,
    pub elapsed: Duration,
}

impl Worker {
    /// Starts a worker, and waits until it has opened the database in `folder`.
    pub fn start(
        contender: Contender,
        job: &SharedJob,
        folder: &Path,
        members: u32,
    ) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--members", &members.to_string(), "worker", contender.id(), job.id]);
        command.arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = die_with_parent(&mut command).spawn()?;
        let input = child.stdin.take().expect("the input is piped");
        let output = BufReader::new(child.stdout.take().expect("the output is piped"));
        let mut worker = Self { child, input, output };
        worker.read_line()?;
        Ok(worker)
    }

    pub fn begin_round(&mut self, seed: u64, length: Duration) -> Result<()> {
        Ok(writeln!(self.input, "{seed} {}", length.as_micros())?)
    }

    /// Waits for the end of the round, and of the background work that it caused.
    pub fn end_round(&mut self) -> Result<WorkerRound> {
        let [requests, digest, micros] = parse_numbers(&self.read_line()?)?;
        let elapsed = Duration::from_micros(micros);
        Ok(WorkerRound { requests: requests as usize, answers: Digest(digest), elapsed })
    }

    /// Has the worker close the database, and waits for it to end.
    pub fn finish(mut self) -> Result<()> {
        drop(self.input);
        let status = self.child.wait()?;
        ensure!(status.success(), "a worker failed ({status})");
        Ok(())
    }

    fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "a worker ended early");
        Ok(line)
    }
}

/// Runs in the child of [`Worker::start`].
pub fn run(contender: Contender, job: &str, folder: &Path, members: u32) -> Result<()> {
    let load = JOBS.iter().find(|known| known.id == job).context("no such job")?.load;
    let mut store = contender.open(folder, load.mode)?;
    let mut client = store.client()?;
    settle(store.as_mut(), folder)?;
    println!();
    for line in io::stdin().lines() {
        let [seed, micros] = parse_numbers(&line?)?;
        let start = Instant::now();
        let deadline = start + Duration::from_micros(micros);
        let mut round = Sender::new(load.mode, Picks::new(seed, members));
        round.send_until(deadline, |picks, answers| {
            (load.request)(client.as_mut(), picks, answers)
        })?;
        let elapsed = start.elapsed();
        settle(store.as_mut(), folder)?;
        println!("{} {} {}", round.requests, round.answers.0, elapsed.as_micros());
    }
    drop(client);
    store.close()
}

fn parse_numbers<const N: usize>(line: &str) -> Result<[u64; N]> {
    let numbers = line.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
    numbers.try_into().ok().with_context(|| format!("expected {N} numbers in `{line}`"))
}
