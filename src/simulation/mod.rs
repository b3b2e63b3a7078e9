//! Deterministic simulation tests: the real engine, redb included, runs on a simulated disk and
//! clock, and is compared with a simple model.
//!
//! `disk` is the simulated disk, and `model` is what the database should hold. `workload` draws
//! random steps, whose commands are in `ops`. `lifecycle` runs them as one process would, and
//! records which states a crash may leave. `process_disk` lets several processes share the disk.
//! The other modules are the tests.
//!
//! Every random choice follows from one seed. A failure prints it, and `RUNGDB_SEED` repeats the
//! run. The faults that must be survived are listed in `docs/durability.md`.

#[cfg(any(target_os = "android", target_os = "linux"))]
mod android_locks;
mod background;
mod crashes;
mod damage;
mod disk;
#[cfg(feature = "encryption")]
mod encrypted;
mod faults;
mod lifecycle;
mod model;
mod ops;
mod outcomes;
mod panics;
mod process_disk;
mod reopens;
mod savepoints;
mod sharing;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "../../tests/faults/mod.rs"]
mod system_calls;
mod threads;
#[cfg(unix)]
mod whole_file;
mod workload;

/// Returns the number in the environment variable that scales a test, or `default` if it is not
/// set.
fn scale(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |count| count.parse().expect("a number"))
}
