//! Damage tests: flipped bits, zeroed pages and truncation, in closed and in crashed files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;

use super::disk::{FaultPlan, SimFile};
use super::lifecycle::{ExpectedStates, ProcessLifecycle, small_config};
use super::model::Model;
use super::ops::{Op, OpKind};
use super::scale;
use super::workload::Step;
use crate::storage::{Config, with_key};
use crate::testing::seeded;
use crate::{Durability, ErrorKind, Upkeep};

const PAGE: usize = 4096;

/// Builds a closed or a crashed file, and returns it with the states that it may hold once damaged.
///
/// Damage looks like a torn write if no later record says that the WAL was fsynced there. So a
/// crashed file may lack its last record. After a page is zeroed it may lack its last page of
/// records, which `ExpectedStates::after_power_loss` allows.
fn sample_file(closed: bool, rng: &mut Rng) -> (Vec<u8>, ExpectedStates) {
    let lifecycle = ProcessLifecycle::on_new_file(&small_config(Durability::Sync));
    let db = lifecycle.open().unwrap();
    lifecycle.run_random_steps(&db, 150, rng).unwrap();
    // Write enough keys to need branch pages, and rewrite them so that free pages hold old values.
    let mut earlier = Vec::new();
    for number in 0..400 {
        let value = format!("{number:0100}").into();
        lifecycle
            .run_step(&db, Step::Command(Op(format!("k{}", rng.u8(..150)), OpKind::Set(value))))
            .unwrap();
        earlier.extend(lifecycle.expected().states.pop().filter(|_| number >= 400 - PAGE / 100));
    }
    lifecycle
        .run_step(&db, Step::Command(Op("last".into(), OpKind::Set(b"write".into()))))
        .unwrap();
    let mut expected = lifecycle.expected();
    if closed {
        lifecycle.close(&db).unwrap();
    } else {
        expected.acknowledged = earlier.len() - 1;
        expected.states.splice(..0, earlier);
    }
    (lifecycle.file().cached, expected)
}

/// Damages a file at a random place: truncates it, zeroes a page or flips a bit.
fn damage(
    (mut bytes, mut expected): (Vec<u8>, ExpectedStates),
    rng: &mut Rng,
) -> (Vec<u8>, ExpectedStates) {
    // Most of a file is free space or padding, so aim at the bytes in use.
    let start = match rng.u8(..10) {
        0 => rng.usize(..3) * PAGE + rng.usize(..128),
        1..4 => rng.usize(..bytes.len() / PAGE) * PAGE + rng.usize(..400),
        _ => rng.usize(..bytes.len()),
    };
    let at = bytes[start..].iter().position(|&byte| byte != 0).map_or(start, |next| start + next);
    let at = if rng.u8(..3) == 0 { start } else { at };
    match rng.u8(..20) {
        0 => bytes.truncate(at.max(8)),
        1..5 => {
            bytes[at / PAGE * PAGE..][..PAGE].fill(0);
            expected = expected.after_power_loss();
        }
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
    (bytes, expected)
}

/// Asserts that damaged files give the right answer or a `Corrupt` error, and prints how often each
/// outcome occurred. `RUNGDB_DAMAGES` sets another `count` of files.
pub(super) fn open_damaged_files(verify_up_to: u64, count: u64) {
    let config = &Config { verify_up_to, ..small_config(Durability::Sync) };
    let mut rng = seeded();
    let mut outcomes = BTreeMap::<_, u64>::new();
    for round in 0..scale("RUNGDB_DAMAGES", count) / 250 {
        let sample = sample_file(round % 2 == 0, &mut rng);
        for _ in 0..250 {
            let (bytes, expected) = damage(sample.clone(), &mut rng);
            let lifecycle = ProcessLifecycle::new(
                SimFile::holding(bytes),
                &expected,
                config,
                FaultPlan::default(),
            );
            let disk = with_key(Arc::new(lifecycle.disk.clone()), config.key.as_ref());
            let report = Upkeep::new().check_disk(&*disk, Path::new("simulated"), 0);
            let db = lifecycle.open_as(rng.bool());
            let is_untouched = lifecycle.calls() == 0 || config.verify_up_to == 0;
            assert!(db.is_ok() || is_untouched, "a refused file was changed");
            let is_open = db.is_ok();
            let outcome = match db.and_then(|db| expected.assert_matches(&db)) {
                Ok(found) if found.0.contains_key("last") => "right",
                Ok(_) => "end of the log taken for a torn write",
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                    assert!(!is_open || config.verify_up_to == 0, "opening missed: {error}");
                    let is_found = report.map_or(true, |report| !report.problems.is_empty());
                    assert!(is_found, "the check missed: {error}");
                    if is_open {
                        "corruption error when read"
                    } else {
                        "corruption error when opened"
                    }
                }
            };
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{outcomes:#?}");
    assert!(outcomes["corruption error when opened"] > 0 && outcomes["right"] > 0);
}

#[test]
fn a_damaged_file_that_is_verified_gives_the_right_answer_or_does_not_open() {
    open_damaged_files(u64::MAX, 2000);
}

#[test]
fn a_damaged_file_that_is_not_verified_gives_the_right_answer_or_an_error() {
    open_damaged_files(0, 2000);
}

#[test]
fn recovery_saves_only_what_was_there_and_owns_up_to_every_loss() {
    recover_damaged_files(2000);
}

pub(super) fn recover_damaged_files(count: u64) {
    let mut upkeep = Upkeep::new().overwrite(true);
    #[cfg(feature = "encryption")]
    if let Some(key) = small_config(Durability::Sync).key {
        upkeep = upkeep.key(key);
    }
    let mut rng = seeded();
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    for round in 0..scale("RUNGDB_DAMAGES", count) / 500 {
        let sample = sample_file(round % 2 == 0, &mut rng);
        for _ in 0..60 {
            let (bytes, expected) = damage(sample.clone(), &mut rng);
            std::fs::write(&input, bytes).unwrap();
            let report = match upkeep.recover(&input, &output) {
                Err(error) if input.metadata().unwrap().len() < 3 * PAGE as u64 => {
                    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                    continue;
                }
                report => report.unwrap(),
            };
            let file = SimFile::holding(std::fs::read(&output).unwrap());
            let lifecycle = ProcessLifecycle::new(
                file,
                &expected,
                &small_config(Durability::Sync),
                FaultPlan::default(),
            );
            let db = lifecycle.open_as(true).unwrap();
            assert_eq!(db.check().unwrap().problems, [], "{report:?}");
            let mentions = |words| report.problems.iter().any(|p| p.description.contains(words));
            // When later writes are lost, what is recovered is an earlier state, which is not
            // compared.
            if mentions("writes") || mentions("cut short") {
                continue;
            }
            let saved = Model::of(&db).unwrap();
            let states =
                expected.states[expected.acknowledged..].iter().map(|state| state.at(expected.now));
            let whole = states.rev().min_by_key(|state| state.differences(&saved).len()).unwrap();
            for key in &whole.differences(&saved) {
                let is_named =
                    report.problems.iter().any(|p| p.key.as_deref() == Some(key.as_bytes()));
                match (whole.0.get(key), saved.0.get(key)) {
                    (Some(entry), Some(part)) => {
                        assert!(is_named && part.is_part_of(entry), "{key}")
                    }
                    (Some(_), None) => {
                        assert!(is_named || mentions("are lost, but"), "{key}: {report:?}")
                    }
                    _ => assert!(key.starts_with("lost+found:"), "{key}"),
                }
            }
        }
    }
}
