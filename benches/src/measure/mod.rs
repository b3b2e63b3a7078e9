//! Takes each row's figures in interleaved rounds.
//!
//! Contenders take turns within a round, and a different one starts each round, so that a slow
//! spell of the machine falls on all alike. Every row starts from a copy of the same closed
//! database, so that its figures do not depend on which rows ran before it.

pub mod child;
pub mod disk;
mod floor;
pub mod load_runner;
pub mod sender;
pub mod settle;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use self::child::Sample;
pub use self::floor::DiskFloor;
use self::load_runner::LoadRunner;
use crate::config::Config;
use crate::contenders::Contender;
use crate::jobs::{Data, Job, Load, Measure, Target};

/// A row's costs, one for each round.
pub struct RowCosts {
    /// Each contender's costs, in the order of [`Config::contenders`].
    pub contenders: Vec<Vec<f64>>,
    /// rungdb's costs under the load of the row's [`Target::OwnRate`]; empty if it has none.
    pub own_baseline: Vec<f64>,
}

impl RowCosts {
    /// The costs of a row that has no [`Target::OwnRate`].
    pub fn of(contenders: Vec<Vec<f64>>) -> Self {
        Self { contenders, own_baseline: Vec::new() }
    }
}

/// One run of the benchmark, with its temporary folder.
pub struct Bench<'a> {
    config: &'a Config,
    contenders: Vec<Contender>,
    folder: TempDir,
    /// `loads` and `opens` are measured once, since several rows report on them. Both are indexed
    /// by contender, then round.
    loads: Vec<Vec<Sample>>,
    opens: Vec<Vec<Sample>>,
}

impl<'a> Bench<'a> {
    pub fn new(config: &'a Config) -> Result<Self> {
        // The system's temporary folder is often in memory, where a sync costs nothing.
        let parent = match &config.dir {
            Some(dir) => dir.clone(),
            None => env::current_exe()?.with_file_name(""),
        };
        let folder = TempDir::with_prefix_in("rungdb-bench-", &parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        Ok(Self {
            config,
            contenders: config.contenders(),
            folder,
            loads: Vec::new(),
            opens: Vec::new(),
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn run(&mut self, job: &Job) -> Result<RowCosts> {
        let members = f64::from(self.config.members);
        let contenders = match job.measure {
            Measure::Requests(load) => return self.requests(load, job.targets),
            Measure::LoadTime => costs(self.loads()?, |load| load.seconds / members),
            Measure::OpenTime => costs(self.opens()?, |open| open.seconds),
            Measure::LoadedMemory => costs(self.loads()?, |load| load.resident / members),
            Measure::ReopenedMemory => costs(self.opens()?, |open| open.resident / members),
            Measure::FileSize => costs(self.loads()?, |load| load.on_disk),
        };
        Ok(RowCosts::of(contenders))
    }

    fn requests(&self, load: Load, targets: &[Target]) -> Result<RowCosts> {
        let own_baseline = targets.iter().find_map(|target| match target {
            Target::OwnRate(_, _, load) => Some((Contender::Rungdb, *load)),
            _ => None,
        });
        let mut runners = Vec::new();
        for (contender, load) in
            self.contenders.iter().map(|&each| (each, load)).chain(own_baseline)
        {
            let folder = self.copy(contender, load.data)?;
            runners.push(LoadRunner::warmed_up(contender, load, folder, self.config)?);
        }
        let mut contenders = self.interleave(runners.len(), |turn| runners[turn].round())?;
        // The runner for the extra load is the last one.
        let own_baseline = match own_baseline {
            Some(_) => contenders.pop().unwrap_or_default(),
            None => Vec::new(),
        };
        Ok(RowCosts { contenders, own_baseline })
    }

    fn loads(&mut self) -> Result<&[Vec<Sample>]> {
        if self.loads.is_empty() {
            let load = |turn: usize| self.load(self.contenders[turn], Data::Board);
            self.loads = self.interleave(self.contenders.len(), load)?;
        }
        Ok(&self.loads)
    }

    fn opens(&mut self) -> Result<&[Vec<Sample>]> {
        if self.opens.is_empty() {
            let open = |turn: usize| {
                let contender = self.contenders[turn];
                let copy = self.copy(contender, Data::Board)?;
                child::open(contender, copy.path(), self.config.members)
            };
            self.opens = self.interleave(self.contenders.len(), open)?;
        }
        Ok(&self.opens)
    }

    /// Gives each of `count` participants one turn per round. The result is indexed by
    /// participant, then round.
    pub fn interleave<T>(
        &self,
        count: usize,
        mut take_turn: impl FnMut(usize) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let mut results: Vec<Vec<T>> = (0..count).map(|_| Vec::new()).collect();
        for round in 0..self.config.rounds as usize {
            for turn in (round..round + count).map(|turn| turn % count) {
                results[turn].push(take_turn(turn)?);
            }
        }
        Ok(results)
    }

    /// Where the loaded and closed database that rows copy is kept.
    fn original(&self, contender: Contender, data: Data) -> PathBuf {
        self.folder().join(format!("{}-{}", contender.id(), data.id()))
    }

    /// Deletes the [original](Self::original) database if there is one, and loads it again.
    fn load(&self, contender: Contender, data: Data) -> Result<Sample> {
        let original = self.original(contender, data);
        if original.exists() {
            fs::remove_dir_all(&original)?;
        }
        fs::create_dir(&original)?;
        disk::sync(&original)?;
        child::load(contender, data, &original, self.config.members)
    }

    /// A synced copy of the [original](Self::original) database, which is loaded first if need be.
    pub fn copy(&self, contender: Contender, data: Data) -> Result<TempDir> {
        let original = self.original(contender, data);
        if !original.exists() {
            self.load(contender, data)?;
        }
        self.copy_of(&original)
    }

    /// A synced copy of the closed database in the folder `original`.
    pub fn copy_of(&self, original: &Path) -> Result<TempDir> {
        let copy = TempDir::new_in(self.folder())?;
        disk::copy(original, copy.path())?;
        disk::sync(copy.path())?;
        Ok(copy)
    }
}

fn costs(samples: &[Vec<Sample>], cost: impl Fn(&Sample) -> f64) -> Vec<Vec<f64>> {
    samples.iter().map(|rounds| rounds.iter().map(&cost).collect()).collect()
}
