//! rungdb for Kotlin, Swift and Python. The manual is `docs/apps.md`.
//!
//! The doc comments of exported items are copied into the generated sources, so they are written for
//! an app's developer. The names of exported items and of their arguments are released API.
//! Those that start with `internal` are not: they serve the code in `kotlin`, `swift` and `python`, which
//! adds closures and async calls in each language's idiom.
//!
//! UniFFI turns a panic into an exception, but Swift can throw it only from a function that is
//! declared to throw. So every function that could panic returns a `Result`.
//!
//! Integers are signed, since unsigned ones are awkward in Kotlin and unusable from Java.

#[cfg(panic = "abort")]
compile_error!("a panic must unwind, to become an exception rather than stop the app");

mod board;
mod changes;
mod clock;
mod commands;
mod convert;
mod db;
mod encryption;
mod error;
mod options;
mod polling;
mod reply;
mod report;
mod shared_db;
mod text;
mod time;
mod transaction;

uniffi::setup_scaffolding!("rungdb");

#[cfg(feature = "test-panic")]
#[uniffi::export]
fn test_panic() -> error::Result<()> {
    panic!("a test asked for this panic")
}
