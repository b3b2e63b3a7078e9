//! Sends one thread's requests for a round, and keeps what the model needs to repeat them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::contenders::{Checkpoints, Digest, Mode};
use crate::interrupt;
use crate::workload::{Pick, Picks};

/// The requests between two readings of the clock, and so the depth of Redis's pipeline.
const FULL_BATCH: usize = 100;

/// A batch that takes longer than this stops growing. Otherwise a round of SQLite's ranks would
/// last many seconds.
const SLOW_BATCH: Duration = Duration::from_millis(10);

/// The fewest checkpoint cycles in a round of sustained writes.
const MIN_CYCLES: u64 = 2;

/// The time between two readings of the number of checkpoints.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Makes a request for each pick, and adds the answers to the digest.
pub trait SendBatch: FnMut(&[Pick], &mut Digest) -> Result<()> {}

impl<F: FnMut(&[Pick], &mut Digest) -> Result<()>> SendBatch for F {}

/// Neighbouring senders belong to different threads, so each has cache lines of its own.
#[repr(align(128))]
pub struct Sender {
    mode: Mode,
    /// The generator as it was before the first request.
    first_picks: Picks,
    picks: Picks,
    batch: Vec<Pick>,
    batch_size: usize,
    pub requests: usize,
    pub answers: Digest,
}

impl Sender {
    pub fn new(mode: Mode, picks: Picks) -> Self {
        Self {
            mode,
            first_picks: picks.clone(),
            picks,
            batch: Vec::with_capacity(FULL_BATCH),
            batch_size: 1,
            requests: 0,
            answers: Digest::default(),
        }
    }

    /// Sends requests until the deadline has passed, and at least one.
    pub fn send_until(&mut self, deadline: Instant, mut send: impl SendBatch) -> Result<()> {
        // Redis would cover a pipeline with one sync, and the synced rows are about waiting for each.
        let full_batch = if self.mode == Mode::Synced { 1 } else { FULL_BATCH };
        let mut before = Instant::now();
        loop {
            interrupt::check()?;
            self.picks.refill(&mut self.batch, self.batch_size);
            send(&self.batch, &mut self.answers)?;
            self.requests += self.batch_size;
            let now = Instant::now();
            if now - before < SLOW_BATCH {
                self.batch_size = full_batch.min(self.batch_size * 2);
            }
            if now >= deadline {
                return Ok(());
            }
            before = now;
        }
    }

    /// Sends requests for at least `length`, and returns the seconds per request.
    ///
    /// If the database makes checkpoints in the background, periodic writes are timed from the end
    /// of one to the end of a later one. A round that ended by the clock would begin with an idle
    /// database, and leave its last checkpoint unpaid.
    pub fn time(
        &mut self,
        length: Duration,
        checkpoints: impl Fn() -> Result<Option<Checkpoints>>,
        mut send: impl SendBatch,
    ) -> Result<f64> {
        let has_cycles = self.mode == Mode::Periodic && checkpoints()?.is_some();
        let progress = || checkpoints()?.context("the database has stopped making checkpoints");
        if has_cycles {
            self.send_until_steady(progress, &mut send)?;
        }

        let start = Instant::now();
        let untimed_requests = self.requests;
        if has_cycles {
            let mut cycles = 0;
            while cycles < MIN_CYCLES || start.elapsed() < length {
                self.finish_cycle(progress, &mut send)?;
                cycles += 1;
            }
        } else {
            self.send_until(start + length, &mut send)?;
        }
        Ok(start.elapsed().as_secs_f64() / (self.requests - untimed_requests) as f64)
    }

    /// Sends requests until the end of a cycle in which the WAL did not grow. It is small after
    /// opening, and the short cycles of that time cost many times more per request.
    fn send_until_steady(
        &mut self,
        progress: impl Fn() -> Result<Checkpoints> + Copy,
        mut send: impl SendBatch,
    ) -> Result<()> {
        loop {
            let wal_bytes = progress()?.wal_bytes;
            self.finish_cycle(progress, &mut send)?;
            if progress()?.wal_bytes <= wal_bytes {
                return Ok(());
            }
        }
    }

    /// Sends requests until another checkpoint has ended.
    fn finish_cycle(
        &mut self,
        progress: impl Fn() -> Result<Checkpoints>,
        mut send: impl SendBatch,
    ) -> Result<()> {
        let completed = progress()?.completed;
        while progress()?.completed == completed {
            self.send_until(Instant::now() + POLL_INTERVAL, &mut send)?;
        }
        Ok(())
    }

    /// Repeats every request so far with `send`, and returns the digest of those answers.
    pub fn replay(&self, mut send: impl SendBatch) -> Result<Digest> {
        let mut picks = self.first_picks.clone();
        let mut batch = Vec::new();
        let mut answers = Digest::default();
        for done in (0..self.requests).step_by(FULL_BATCH) {
            picks.refill(&mut batch, FULL_BATCH.min(self.requests - done));
            send(&batch, &mut answers)?;
        }
        Ok(answers)
    }

    /// The picks of the first requests, `limit` at most.
    pub fn first_picks(&self, limit: usize) -> Vec<Pick> {
        self.first_picks.clone().batch(self.requests.min(limit))
    }
}
