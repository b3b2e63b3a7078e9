//! One contender under one sustained load, timed a round at a time.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::sender::Sender;
use super::settle::settle;
use crate::config::Config;
use crate::contenders::{Client, Contender, Mode, Store};
use crate::jobs::{Data, Load};
use crate::model::Model;
use crate::workload::Picks;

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
        // Counting rungdb's checkpoints walks its keys, which is too slow to poll among the strings.
        let cost = match (self.load.threads, self.load.data) {
            (1, Data::Board) => self.run_alone(),
            _ => self.run_for(self.round_length),
        };
        cost.context(self.contender.title())
    }

    fn next_sender(&mut self) -> Sender {
        let picks = Picks::new(self.next_seed, self.members);
        self.next_seed += 1;
        Sender::new(self.load.mode, picks)
    }

    /// A round of the only client, which [`Sender::time`] may extend to whole checkpoint cycles.
    fn run_alone(&mut self) -> Result<f64> {
        let mut sender = self.next_sender();
        let client = self.clients[0].as_mut();
        let cost = sender.time(
            self.round_length,
            || self.store.checkpoints(),
            |picks, answers| (self.load.request)(client, picks, answers),
        )?;
        self.finish(&[sender])?;
        Ok(cost)
    }

    /// A round that ends by the clock, with a thread for each client.
    fn run_for(&mut self, length: Duration) -> Result<f64> {
        let request = self.load.request;
        let mut senders = Vec::from_iter((0..self.load.threads).map(|_| self.next_sender()));
        let start = Instant::now();
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (client, sender) in self.clients.iter_mut().zip(&mut senders) {
                threads.push(scope.spawn(move || {
                    sender.send_until(start + length, |picks, answers| {
                        request(client.as_mut(), picks, answers)
                    })
                }));
            }
            threads.into_iter().try_for_each(|thread| thread.join().expect("a client panicked"))
        })?;
        let seconds = start.elapsed().as_secs_f64();

        self.finish(&senders)?;
        Ok(seconds / senders.iter().map(|sender| sender.requests).sum::<usize>() as f64)
    }

    /// Repeats a round on the model, and compares the answers and some of what was written. Then it
    /// waits for the background work that the round caused.
    fn finish(&mut self, senders: &[Sender]) -> Result<()> {
        for sender in senders {
            let expected = sender
                .replay(|picks, answers| (self.load.request)(&mut self.model, picks, answers))?;
            // The answers to racing writers depend on their order, but the final state does not.
            let racing = senders.len() > 1 && self.load.mode != Mode::Reading;
            ensure!(racing || sender.answers == expected, "its answers are wrong");
        }
        for sender in senders {
            let touched = sender.first_picks(1000);
            self.model.check(self.clients[0].as_mut(), self.load.data.read_back(), &touched)?;
        }
        settle(self.store.as_mut(), self.folder.path())
    }
}
