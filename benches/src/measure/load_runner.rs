//! One contender under one sustained load, timed a round at a time.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::settle::settle;
use crate::config::Config;
use crate::contenders::{Client, Contender, Digest, Mode, Store};
use crate::interrupt;
use crate::jobs::Load;
use crate::model::Model;
use crate::workload::Picks;

/// The requests between two readings of the clock, and so the depth of Redis's pipeline.
const FULL_BATCH: usize = 100;

/// A batch that takes longer than this stops growing. Otherwise a round of SQLite's ranks would
/// last many seconds.
const SLOW_BATCH: Duration = Duration::from_millis(10);

pub struct LoadRunner {
    contender: Contender,
    load: Load,
    members: u32,
    round_length: Duration,
    next_seed: u64,
    model: Model,
    // Fields drop in this order: the clients, their store, then its folder.
    clients: Vec<Box<dyn Client>>,
    store: Box<dyn Store>,
    folder: TempDir,
}

/// What one thread did in one round.
pub struct ThreadRound {
    /// The generator as it was before the first request, so that the model can replay the round.
    picks: Picks,
    pub requests: usize,
    pub answers: Digest,
}

impl LoadRunner {
    /// Opens the loaded database in `folder`, and runs a short round to fill its caches.
    pub fn warmed_up(
        contender: Contender,
        load: Load,
        folder: TempDir,
        config: &Config,
    ) -> Result<Self> {
        let store = contender.open(folder.path(), load.mode)?;
        let clients = (0..load.threads).map(|_| store.client()).collect::<Result<_>>()?;
        let round_length = config.round_length_in(load.mode);
        let members = config.members;
        let model = Model::loaded(config.members);
        let mut runner = Self {
            contender,
            load,
            members,
            round_length,
            next_seed: 1,
            model,
            clients,
            store,
            folder,
        };
        // An index that is built in the background must not use up the warm-up.
        settle(runner.store.as_mut(), runner.folder.path())?;
        runner.run_for(config.round_length / 4).context(contender.title())?;
        Ok(runner)
    }

    /// Returns the round's time divided by the requests that all threads made in it, in seconds.
    pub fn round(&mut self) -> Result<f64> {
        self.run_for(self.round_length).context(self.contender.title())
    }

    fn run_for(&mut self, length: Duration) -> Result<f64> {
        let load = self.load;
        let start = Instant::now();
        let records = thread::scope(|scope| {
            let mut threads = Vec::new();
            for client in &mut self.clients {
                let picks = Picks::new(self.next_seed, self.members);
                self.next_seed += 1;
                threads.push(
                    scope.spawn(move || send_until(client.as_mut(), load, picks, start + length)),
                );
            }
            let join =
                |thread: thread::ScopedJoinHandle<_>| thread.join().expect("a client panicked");
            threads.into_iter().map(join).collect::<Result<Vec<_>>>()
        })?;
        let seconds = start.elapsed().as_secs_f64();

        self.verify(&records)?;
        settle(self.store.as_mut(), self.folder.path())?;
        Ok(seconds / records.iter().map(|record| record.requests).sum::<usize>() as f64)
    }

    /// Repeats the round on the model, and compares the answers and some of what was written.
    fn verify(&mut self, records: &[ThreadRound]) -> Result<()> {
        let mut batch = Vec::new();
        for record in records {
            let mut picks = record.picks.clone();
            let mut expected = Digest::default();
            for done in (0..record.requests).step_by(FULL_BATCH) {
                picks.refill(&mut batch, FULL_BATCH.min(record.requests - done));
                (self.load.request)(&mut self.model, &batch, &mut expected)?;
            }
            // The answers to racing writers depend on their order, but the final state does not.
            let racing = records.len() > 1 && self.load.mode != Mode::Reading;
            ensure!(racing || record.answers == expected, "its answers are wrong");
        }
        for record in records {
            let touched = record.picks.clone().batch(record.requests.min(1000));
            self.model.check(self.clients[0].as_mut(), self.load.data.read_back(), &touched)?;
        }
        Ok(())
    }
}

/// Sends requests until the deadline has passed, and at least one.
pub fn send_until(
    client: &mut dyn Client,
    load: Load,
    mut picks: Picks,
    deadline: Instant,
) -> Result<ThreadRound> {
    // Redis would cover a pipeline with one sync, and the synced rows are about waiting for each.
    let full_batch = if load.mode == Mode::Synced { 1 } else { FULL_BATCH };
    let mut record = ThreadRound { picks: picks.clone(), requests: 0, answers: Digest::default() };
    let mut batch = Vec::with_capacity(full_batch);
    let mut size = 1;
    let mut before = Instant::now();
    loop {
        interrupt::check()?;
        picks.refill(&mut batch, size);
        (load.request)(client, &batch, &mut record.answers)?;
        record.requests += size;
        let now = Instant::now();
        if now >= deadline {
            return Ok(record);
        }
        if now - before < SLOW_BATCH {
            size = full_batch.min(size * 2);
        }
        before = now;
    }
}
