//! Running the crash, fault and damage tests on encrypted files.

use std::cell::RefCell;

use super::{crashes, damage, faults, sharing};
use crate::encryption::{Key, nonces_used_by};

thread_local! {
    /// The key of every file that this thread simulates.
    pub(super) static KEY: RefCell<Option<Key>> = const { RefCell::new(None) };
}

/// Runs `test` on encrypted files, and asserts that no nonce repeats. The tests go on writing to many
/// copies of each crashed file, so that covers restored copies too.
fn encrypted(test: impl FnOnce()) {
    KEY.set(Some(Key::raw([7; 32])));
    let mut nonces = nonces_used_by(test);
    KEY.set(None);
    let count = nonces.len();
    nonces.sort_unstable();
    nonces.dedup();
    assert!(count > 1000, "only {count} records and pages were encrypted");
    assert_eq!(nonces.len(), count, "a nonce was used twice");
    println!("{count} different nonces");
}

#[test]
fn every_crash_leaves_a_sound_prefix_with_all_that_was_promised() {
    encrypted(|| crashes::survive_crashes(1000));
}

#[test]
fn after_any_failed_call_reads_go_on_writes_stop_and_nothing_promised_is_lost() {
    encrypted(|| faults::survive_faults(100));
}

#[test]
fn a_shared_writer_that_is_killed_or_fails_at_any_call_loses_nothing() {
    encrypted(|| sharing::survive_mishaps(100, 6));
}

#[test]
fn a_damaged_file_gives_the_right_answer_or_an_error() {
    encrypted(|| [u64::MAX, 0].into_iter().for_each(|it| damage::open_damaged_files(it, 500)));
}

#[test]
fn recovery_saves_only_what_was_there_and_owns_up_to_every_loss() {
    encrypted(|| damage::recover_damaged_files(1000));
}
