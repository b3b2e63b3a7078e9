//! The processes of one contender on one file, timed a round at a time.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::jobs::SharedJob;
use super::worker::Worker;
use crate::config::Config;
use crate::contenders::{Contender, Digest, Mode};
use crate::model::Model;
use crate::workload::{Pick, Picks};

pub struct Team {
    contender: Contender,
    job: &'static SharedJob,
    members: u32,
    round_length: Duration,
    next_seed: u64,
    model: Model,
    /// By member, whether any process has written it.
    written: Vec<bool>,
    workers: Vec<Worker>,
    folder: TempDir,
}

impl Team {
    /// Starts the processes on the loaded database in `folder`, and runs a short round to fill their
    /// caches.
    pub fn warmed_up(
        contender: Contender,
        job: &'static SharedJob,
        folder: TempDir,
        config: &Config,
    ) -> Result<Self> {
        let members = config.members;
        let start = |_| Worker::start(contender, job, folder.path(), members);
        let workers = (0..job.processes).map(start).collect::<Result<_>>()?;
        let mut team = Self {
            contender,
            job,
            members,
            round_length: config.round_length_in(job.load.mode),
            next_seed: 1,
            model: Model::loaded(members),
            written: vec![false; members as usize],
            workers,
            folder,
        };
        team.run_for(config.round_length / 4)?;
        Ok(team)
    }

    /// Returns the round's time divided by the requests that all processes made in it, in seconds.
    pub fn round(&mut self) -> Result<f64> {
        self.run_for(self.round_length).context(self.contender.title())
    }

    fn run_for(&mut self, length: Duration) -> Result<f64> {
        let seeds = self.next_seed..self.next_seed + self.workers.len() as u64;
        self.next_seed = seeds.end;
        for (worker, seed) in self.workers.iter_mut().zip(seeds.clone()) {
            worker.begin_round(seed, length)?;
        }
        let rounds = self.workers.iter_mut().map(Worker::end_round).collect::<Result<Vec<_>>>()?;

        for (round, seed) in rounds.iter().zip(seeds) {
            let picks = Picks::new(seed, self.members).batch(round.requests);
            let mut expected = Digest::default();
            (self.job.load.request)(&mut self.model, &picks, &mut expected)?;
            // The answers to racing writers depend on their order, but the totals do not.
            ensure!(rounds.len() > 1 || round.answers == expected, "its answers are wrong");
            if self.job.load.mode != Mode::Reading {
                picks.iter().for_each(|pick| self.written[pick.index as usize] = true);
            }
        }
        // The last to stop may have slept in SQLite's busy handler while nobody was writing.
        let elapsed = rounds.iter().map(|round| round.elapsed).min().context("no workers")?;
        Ok(elapsed.as_secs_f64() / rounds.iter().map(|round| round.requests).sum::<usize>() as f64)
    }

    /// Ends the processes, and checks the total of every member that they wrote.
    pub fn finish(mut self) -> Result<()> {
        self.workers.into_iter().try_for_each(Worker::finish)?;
        let indexes = (0..self.members).filter(|&index| self.written[index as usize]);
        let written: Vec<_> = indexes.map(Pick::initial).collect();
        let store = self.contender.open(self.folder.path(), Mode::Reading)?;
        let read = self.job.load.data.read_back();
        self.model.check(store.client()?.as_mut(), read, &written).context(self.contender.title())
    }
}
