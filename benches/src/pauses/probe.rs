//! Timing a job, and the longest that it keeps an unrelated GET waiting.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rungdb::{Db, Options};

use crate::process;
use crate::scale::setup::periodic_options;
use crate::workload::wednesday_noon;

/// The time between two GETs. A reader that never paused would leave the checkpoints no core.
const INTERVAL: Duration = Duration::from_micros(50);

/// One run of a job.
#[derive(Clone, Copy)]
pub struct Probed {
    /// What the job measured: seconds, or bytes.
    pub cost: f64,
    /// The seconds that the slowest GET took meanwhile.
    pub pause: f64,
}

/// Runs `job`, which returns its cost, while another thread repeats a GET on `db`.
pub fn probe(db: &Db, job: impl FnOnce() -> Result<f64>) -> Result<Probed> {
    process::wait_until_idle(std::process::id())?;
    let is_done = AtomicBool::new(false);
    let has_begun = AtomicBool::new(false);
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut longest = 0.0;
            while !is_done.load(Relaxed) {
                has_begun.store(true, Relaxed);
                longest = timed(|| db.get("unrelated"))?.max(longest);
                thread::sleep(INTERVAL);
            }
            anyhow::Ok(longest)
        });
        while !has_begun.load(Relaxed) {
            thread::yield_now();
        }
        let cost = job();
        is_done.store(true, Relaxed);
        Ok(Probed { cost: cost?, pause: reader.join().expect("the reader panicked")? })
    })
}

/// The seconds that one call takes.
pub fn timed<T>(call: impl FnOnce() -> rungdb::Result<T>) -> Result<f64> {
    let start = Instant::now();
    let result = call()?;
    let seconds = start.elapsed().as_secs_f64();
    drop(result);
    Ok(seconds)
}

/// A clock that moves only when it is told to. It starts at noon on a Wednesday, in UTC.
#[derive(Clone, Default)]
pub struct ManualClock(Arc<AtomicU64>);

impl ManualClock {
    /// The options of a database on this clock.
    pub fn options(&self) -> Options {
        let seconds = self.0.clone();
        periodic_options()
            .clock(move || wednesday_noon() + Duration::from_secs(seconds.load(Relaxed)))
    }

    pub fn advance(&self, by: Duration) {
        self.0.fetch_add(by.as_secs(), Relaxed);
    }
}
