//! The lifecycle of one simulated process: it opens the file, runs steps on it, and may close it.
//!
//! Along the way it records which commits have begun, have been acknowledged and are durable. That
//! tells which states a crash at any disk call may leave.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use parking_lot::Mutex;

use super::disk::{FaultPlan, SimDisk, SimFile};
use super::model::Model;
use super::ops::{Op, OpKind};
use super::workload::{self, Part, Step, TxnEnd};
use crate::storage::{Config, Engine};
use crate::{Db, Durability, Error, ErrorKind, Result, Writer};

/// The states that a file is allowed to hold after a crash, oldest first.
#[derive(Clone)]
pub(super) struct ExpectedStates {
    pub states: Vec<Model>,
    /// The index of the last acknowledged state. Earlier states are allowed after power loss, but
    /// not after a kill.
    pub acknowledged: usize,
    /// The simulated time, in milliseconds since the epoch.
    pub now: i64,
}

impl ExpectedStates {
    /// The expectation for a new file: an empty database.
    pub fn empty() -> Self {
        Self { states: vec![Model::default()], acknowledged: 0, now: 1_000_000 }
    }

    /// Returns the weaker expectation for the same file after power loss.
    pub fn after_power_loss(self) -> Self {
        Self { acknowledged: 0, ..self }
    }

    /// Asserts that `db` holds one of the allowed states, and returns that state.
    pub fn assert_matches(&self, db: &Writer) -> Result<Model> {
        let found = Model::of(db)?;
        let allowed = &self.states[self.acknowledged..];
        if !allowed.iter().rev().any(|state| state.at(self.now) == found) {
            let differing_keys: Vec<_> =
                allowed.iter().map(|state| state.at(self.now).differences(&found)).collect();
            panic!(
                "the state is none of those allowed; the keys that differ from each: {differing_keys:?}"
            );
        }
        Ok(found)
    }
}

/// Every state of the model so far, and what was guaranteed at each point.
struct CommitHistory {
    states: Vec<Model>,
    guarantees: Vec<Guarantee>,
}

/// What the engine has guaranteed once `calls` calls have been made to the disk. The other fields
/// are indexes into [`CommitHistory::states`].
#[derive(Clone, Copy)]
struct Guarantee {
    calls: usize,
    /// The last state that must survive power loss.
    durable: usize,
    /// The last state that must survive a kill.
    acknowledged: usize,
    /// The last state whose commit has begun, and which the file may therefore hold.
    begun: usize,
}

/// One simulated process, with its disk, its clock and the history of its commits.
#[derive(Clone)]
pub(super) struct ProcessLifecycle {
    pub disk: SimDisk,
    pub config: Config,
    now: Arc<AtomicI64>,
    history: Arc<Mutex<CommitHistory>>,
}

/// Returns settings with a small WAL and no background threads, so that a little data exercises the
/// whole engine.
pub(super) fn small_config(durability: Durability) -> Config {
    Config {
        durability,
        #[cfg(feature = "encryption")]
        key: super::encrypted::KEY.with_borrow(Clone::clone),
        threads: false,
        smallest_ring: 8 << 10,
        largest_ring: 32 << 10,
        ..Config::default()
    }
}

impl ProcessLifecycle {
    pub fn new(
        file: SimFile,
        expected: &ExpectedStates,
        config: &Config,
        faults: FaultPlan,
    ) -> Self {
        let now = Arc::new(AtomicI64::new(expected.now));
        let millis = now.clone();
        let clock =
            Arc::new(move || UNIX_EPOCH + Duration::from_millis(millis.load(Relaxed) as u64));
        let acknowledged = expected.acknowledged;
        let begun = expected.states.len() - 1;
        let guarantees = vec![Guarantee { calls: 0, durable: 0, acknowledged, begun }];
        let history =
            Arc::new(Mutex::new(CommitHistory { states: expected.states.clone(), guarantees }));
        Self {
            disk: SimDisk::new(file, faults),
            config: Config { clock, ..config.clone() },
            now,
            history,
        }
    }

    /// A process that starts with an empty file, on a disk without faults.
    pub fn on_new_file(config: &Config) -> Self {
        Self::new(SimFile::default(), &ExpectedStates::empty(), config, FaultPlan::default())
    }

    /// The number of disk calls so far.
    pub fn calls(&self) -> usize {
        self.disk.state.lock().calls.len()
    }

    pub fn file(&self) -> SimFile {
        self.disk.state.lock().file.clone()
    }

    /// Returns what the file may hold if the process is killed just before call number `calls`.
    pub fn expected_at(&self, calls: usize) -> ExpectedStates {
        let history = self.history.lock();
        let guarantee =
            history.guarantees[history.guarantees.partition_point(|p| p.calls <= calls) - 1];
        ExpectedStates {
            states: history.states[guarantee.durable..=guarantee.begun].to_vec(),
            acknowledged: guarantee.acknowledged - guarantee.durable,
            now: self.now.load(Relaxed),
        }
    }

    /// Returns what the file may hold if the process is killed now.
    pub fn expected(&self) -> ExpectedStates {
        self.expected_at(usize::MAX)
    }

    /// Records a new guarantee, which is the latest one with `change` applied.
    fn record_guarantee(&self, change: impl FnOnce(&mut Guarantee)) {
        let guarantees = &mut self.history.lock().guarantees;
        let mut guarantee = Guarantee { calls: self.calls(), ..guarantees[guarantees.len() - 1] };
        change(&mut guarantee);
        guarantees.push(guarantee);
    }

    /// Records that a commit which leads to `state` has begun.
    fn begin(&self, state: Model) {
        self.history.lock().states.push(state);
        self.record_guarantee(|guarantee| guarantee.begun += 1);
    }

    /// Records that the latest commit has been acknowledged, and whether it is also durable.
    fn acknowledge(&self, durable: bool) {
        self.record_guarantee(|guarantee| {
            guarantee.acknowledged = guarantee.begun;
            guarantee.durable = if durable { guarantee.begun } else { guarantee.durable };
        });
    }

    /// Records that all acknowledged commits are now durable.
    pub fn note_synced(&self) {
        self.record_guarantee(|guarantee| guarantee.durable = guarantee.acknowledged);
    }

    pub fn open_as(&self, read_only: bool) -> Result<Db> {
        let config = Config { read_only, ..self.config.clone() };
        Engine::open(Arc::new(self.disk.clone()), Path::new("simulated"), config).map(Db::new)
    }

    /// Opens the file for writing, and asserts that it holds an allowed state. From then on that
    /// state must be durable.
    pub fn open(&self) -> Result<Db> {
        let db = self.open_as(false)?;
        self.settle_on(&db, true).map(|()| db)
    }

    /// Asserts that `db` holds an allowed state, and allows no other from now on after a kill, nor after
    /// power loss if it `is_durable`.
    pub fn settle_on(&self, db: &Writer, is_durable: bool) -> Result<()> {
        self.begin(self.expected().assert_matches(db)?);
        self.acknowledge(is_durable);
        Ok(())
    }

    pub fn close(&self, db: &Db) -> Result<()> {
        db.close()?;
        self.acknowledge(true);
        Ok(())
    }

    /// Runs `steps` random steps, or stops at the first that a disk fault makes fail.
    pub fn run_random_steps(&self, db: &Db, steps: usize, rng: &mut Rng) -> Result<()> {
        (0..steps).try_for_each(|_| self.run_step(db, workload::step(rng, self.now.load(Relaxed))))
    }

    pub fn run_step(&self, db: &Db, step: Step) -> Result<()> {
        match step {
            Step::Command(op) => self.commit(std::slice::from_ref(&op), |ok| run(db, &op, ok[0])),
            Step::Transaction(ops, TxnEnd::Commit) => self.commit(&ops, |ok| {
                db.transaction(|tx| ops.iter().zip(ok).try_for_each(|(op, &ok)| run(tx, op, ok)))
            }),
            Step::Transaction(ops, end) => {
                let parts = Vec::from_iter(ops.into_iter().map(Part::Command));
                self.roll_back(db, self.predict(&[]).0, &parts, end)
            }
            Step::Nested(parts) => {
                let (mut model, _) = self.predict(&[]);
                self.commit(&workload::lasting_ops(&parts), |_| {
                    db.transaction(|tx| self.run_parts(tx, &mut model, &parts))
                })
            }
            Step::Checkpoint => self.checkpoint(db),
            Step::Flush => {
                db.flush()?;
                self.acknowledge(true);
                Ok(())
            }
            Step::Compact => {
                if self.calls().is_multiple_of(2) {
                    db.request_scrub()?;
                }
                db.compact()?;
                self.acknowledge(true);
                Ok(())
            }
            Step::Wait(millis) => {
                self.now.fetch_add(millis, Relaxed);
                Ok(())
            }
        }
    }

    /// Returns the model's state after `ops`, and which of them succeed.
    fn predict(&self, ops: &[Op]) -> (Model, Vec<bool>) {
        let mut model = self.history.lock().states.last().expect("never empty").clone();
        let ok = ops.iter().map(|op| model.apply(op, self.now.load(Relaxed))).collect();
        (model, ok)
    }

    fn commit(&self, ops: &[Op], perform: impl FnOnce(&[bool]) -> Result<()>) -> Result<()> {
        let (state, ok) = self.predict(ops);
        self.begin(state);
        perform(&ok)?;
        // A command that fails syncs nothing, not even what another process has left unsynced.
        self.acknowledge(self.config.durability == Durability::Sync && ok.contains(&true));
        Ok(())
    }

    /// Runs `parts` in the transaction `tx`, whose state `model` follows.
    fn run_parts(&self, tx: &Writer, model: &mut Model, parts: &[Part]) -> Result<()> {
        let now = self.now.load(Relaxed);
        parts.iter().try_for_each(|part| match part {
            Part::Command(op) => run(tx, op, model.apply(op, now)),
            Part::Transaction(parts, TxnEnd::Commit) => {
                tx.transaction(|tx| self.run_parts(tx, model, parts))
            }
            Part::Transaction(parts, end) => self.roll_back(tx, model.clone(), parts, *end),
        })
    }

    /// Runs `parts` in a transaction that ends in an error or a panic, and so must change nothing.
    fn roll_back(&self, db: &Writer, mut model: Model, parts: &[Part], end: TxnEnd) -> Result<()> {
        struct OnPurpose;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            db.transaction::<()>(|tx| {
                self.run_parts(tx, &mut model, parts)?;
                let expected = model.at(self.now.load(Relaxed));
                assert!(Model::of(tx)? == expected, "it misses its own writes");
                if end == TxnEnd::Panic {
                    resume_unwind(Box::new(OnPurpose));
                }
                Err(Error::invalid("on purpose"))
            })
        }));
        match outcome {
            Ok(Err(error)) if error.kind() != ErrorKind::InvalidInput => Err(error),
            Err(panic) if !panic.is::<OnPurpose>() => resume_unwind(panic),
            _ => Ok(()),
        }
    }

    /// Writes the queued checkpoint, with small commits between its writes as if from another
    /// thread.
    fn checkpoint(&self, db: &Db) -> Result<()> {
        let small_commit = |lifecycle: &Self, db: &Db| {
            lifecycle.run_step(
                db,
                Step::Command(Op(
                    "pulse".into(),
                    OpKind::Set(lifecycle.calls().to_string().into()),
                )),
            )
        };
        // After this first commit, the later ones need not read from the store, whose locks this
        // thread will be holding.
        small_commit(self, db)?;
        let lifecycle = self.clone();
        let shared = db.clone();
        let mut keep_committing = self.config.memory_budget == Config::default().memory_budget;
        *self.disk.before_write.lock() = Some(Box::new(move || {
            if keep_committing
                && lifecycle.calls().is_multiple_of(5)
                && shared.with_engine(|e| Ok(e.has_room())).unwrap()
            {
                keep_committing = small_commit(&lifecycle, &shared).is_ok();
            }
        }));
        let written = db.with_engine(Engine::write_queued_checkpoint);
        *self.disk.before_write.lock() = None;
        written
    }
}

/// Runs a command, and asserts that it succeeds exactly if the model says that it is `ok`. Only a
/// failure of the disk is returned as an error.
fn run(db: &Writer, op: &Op, ok: bool) -> Result<()> {
    use ErrorKind::{AlreadyExists, NotFound, WrongType};
    match db.execute(op.words()) {
        Err(error) if !matches!(error.kind(), WrongType | NotFound | AlreadyExists) => {
            return Err(error);
        }
        reply => assert_eq!(reply.is_ok(), ok, "{reply:?}"),
    }
    Ok(())
}
