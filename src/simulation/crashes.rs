//! Crash tests: a crash at every call to the disk, followed by recovery, more writes and another
//! crash.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use fastrand::Rng;

use super::disk::{CallSite, DiskCall, FaultPlan, SimFile};
use super::lifecycle::{ExpectedStates, ProcessLifecycle, small_config};
use super::scale;
use crate::format::header::STORE_START;
use crate::testing::seed;
use crate::{Durability, ErrorKind};

const STEPS: usize = 90;

/// The file that a crash leaves, and the states that it is allowed to hold.
pub(super) struct CrashImage {
    pub file: SimFile,
    pub expected: ExpectedStates,
}

impl CrashImage {
    /// Crashes `lifecycle` during `next`, which is its disk call number `calls`. `file` is the file
    /// just before that call. One crash in four is a kill, and the others are power loss.
    pub fn new(
        lifecycle: &ProcessLifecycle,
        file: &SimFile,
        calls: usize,
        next: Option<&DiskCall>,
        rng: &mut Rng,
    ) -> Self {
        let file = file.after_kill(next, rng);
        let expected = lifecycle.expected_at(calls);
        if rng.u8(..4) == 0 {
            return Self { file, expected };
        }
        Self { file: file.after_power_loss(rng), expected: expected.after_power_loss() }
    }

    /// Starts a new process on this file, with a random durability.
    pub fn restart(&self, faults: FaultPlan, rng: &mut Rng) -> ProcessLifecycle {
        let durability = if rng.bool() { Durability::Sync } else { Durability::Periodic };
        ProcessLifecycle::new(self.file.clone(), &self.expected, &small_config(durability), faults)
    }

    /// Asserts that the file holds an allowed state and passes a check, without changing the image.
    pub fn verify(&self, rng: &mut Rng) {
        let lifecycle = self.restart(FaultPlan::default(), rng);
        match lifecycle.open_as(true) {
            Ok(db) => {
                self.expected.assert_matches(&db).unwrap();
                assert_eq!(db.check().unwrap().problems, []);
            }
            // A file that was never fully created is not yet a database.
            Err(error) if error.kind() == ErrorKind::NotADatabase => {
                lifecycle.open().unwrap();
            }
            Err(error) => panic!("{error}"),
        }
    }
}

/// Runs workloads and crashes them, all from one seed.
struct CrashExplorer {
    rng: Rng,
    faults: FaultPlan,
    crashes: u64,
    /// The call sites of all fsyncs seen so far.
    syncs: BTreeSet<CallSite>,
}

impl CrashExplorer {
    fn new(seed: u64, skipped_sync: Option<CallSite>) -> Self {
        fastrand::seed(seed);
        let faults = FaultPlan { skipped_sync, ..FaultPlan::default() };
        Self { rng: Rng::with_seed(seed), faults, crashes: 0, syncs: BTreeSet::new() }
    }

    /// Runs a process on `image`, from opening to closing. Returns it, and the number of disk calls
    /// that opening took.
    fn run_process(&mut self, image: &CrashImage, steps: usize) -> (ProcessLifecycle, usize) {
        let lifecycle = image.restart(self.faults, &mut self.rng);
        let db = lifecycle.open().unwrap();
        let calls_to_open = lifecycle.calls();
        lifecycle.run_random_steps(&db, steps, &mut self.rng).unwrap();
        lifecycle.close(&db).unwrap();
        (lifecycle, calls_to_open)
    }

    /// Replays the disk calls of `lifecycle`, which began on `file`, and crashes before each call
    /// whose number is `wanted`. The number after the last call is a crash at the end.
    /// `after_crash` gets each image, and whether the crash was during or just after a write of the
    /// header.
    fn crash_at_calls(
        &mut self,
        lifecycle: &ProcessLifecycle,
        mut file: SimFile,
        wanted: impl Fn(usize) -> bool,
        after_crash: fn(&mut Self, CrashImage, bool),
    ) {
        let calls = lifecycle.disk.state.lock().calls.clone();
        for number in 0..=calls.len() {
            let next = calls.get(number);
            if wanted(number) {
                let is_header = |call: &DiskCall| matches!(call, DiskCall::Write(at, _) if (*at as u64) < STORE_START);
                let in_header = calls[number.saturating_sub(1)..].iter().take(2).any(is_header);
                let image = CrashImage::new(lifecycle, &file, number, next, &mut self.rng);
                self.crashes += 1;
                after_crash(self, image, in_header);
            }
            if let Some(DiskCall::Sync(site) | DiskCall::SyncName(site)) = next {
                self.syncs.insert(site);
            }
            if let Some(call) = next {
                file.perform(call);
            }
        }
    }

    /// Runs a whole workload, from the file's creation to its close, and crashes it at every call.
    fn explore(&mut self, steps: usize) {
        let start = CrashImage { file: SimFile::default(), expected: ExpectedStates::empty() };
        let (lifecycle, _) = self.run_process(&start, steps);
        self.crash_at_calls(&lifecycle, start.file, |_| true, Self::recover);
    }

    /// Recovers `image`, runs a few steps and crashes again: at two random calls, and sometimes
    /// also at every call of recovery.
    fn recover(&mut self, image: CrashImage, in_header: bool) {
        let (lifecycle, calls_to_open) = self.run_process(&image, 4);
        let thorough = self.rng.u8(..if in_header { 4 } else { 40 }) == 0;
        let points = [
            self.rng.usize(..=lifecycle.calls()),
            self.rng.usize(calls_to_open..=calls_to_open + 8),
        ];
        let wanted = |number| points.contains(&number) || (thorough && number <= calls_to_open);
        self.crash_at_calls(&lifecycle, image.file, wanted, |explorer, image, _| {
            image.verify(&mut explorer.rng)
        });
    }
}

#[test]
fn every_crash_leaves_a_sound_prefix_with_all_that_was_promised() {
    survive_crashes(10_000);
}

/// `RUNGDB_CRASHES` sets another number of crashes.
pub(super) fn survive_crashes(count: u64) {
    let first = seed();
    let wanted = scale("RUNGDB_CRASHES", count);
    let mut crashes = 0;
    for seed in (0..).map(|round| first.wrapping_add(round)) {
        println!("RUNGDB_SEED={seed} after {crashes} crashes");
        let mut explorer = CrashExplorer::new(seed, None);
        explorer.explore(STEPS);
        crashes += explorer.crashes;
        if crashes >= wanted {
            return println!("{crashes} crashes survived");
        }
    }
}

#[test]
fn the_simulation_catches_the_removal_of_each_sync() {
    let mut sites = BTreeSet::new();
    for seed in 0..4 {
        let mut explorer = CrashExplorer::new(seed, None);
        let mut image = CrashImage { file: SimFile::default(), expected: ExpectedStates::empty() };
        for _ in 0..2 {
            let (lifecycle, _) = explorer.run_process(&image, STEPS);
            explorer.crash_at_calls(&lifecycle, image.file, |_| false, |_, _, _| {});
            image = CrashImage { file: lifecycle.file(), expected: lifecycle.expected() };
        }
        sites.append(&mut explorer.syncs);
    }
    assert_eq!(sites.len(), 8, "{sites:#?}");
    // Short runs are cheap, and are enough for the fsyncs that create a file.
    let explore = |seed, without| {
        CrashExplorer::new(seed, without).explore(if seed % 16 == 15 { STEPS } else { 2 })
    };
    let remove = |site| {
        let is_caught = |&seed: &u64| catch_unwind(|| explore(seed, Some(site))).is_err();
        let seed = (0..320).find(is_caught).unwrap_or_else(|| panic!("{site} can go unnoticed"));
        // The same seed must pass with the fsync, which shows that its removal caused the failure.
        explore(seed, None);
        println!("without the sync at {site}: caught by seed {seed}");
    };
    std::thread::scope(|scope| {
        for site in sites {
            scope.spawn(move || remove(site));
        }
    });
}

#[test]
fn a_seed_repeats_a_run_exactly() {
    let seed = seed();
    let calls = || {
        let start = CrashImage { file: SimFile::default(), expected: ExpectedStates::empty() };
        let (lifecycle, _) = CrashExplorer::new(seed, None).run_process(&start, STEPS);
        std::mem::take(&mut lifecycle.disk.state.lock().calls)
    };
    assert!(calls() == calls());
}
