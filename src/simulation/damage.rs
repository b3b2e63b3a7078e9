//! Flipped bits, zeroed pages and truncation, in closed and in crashed files.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::disk::{File, Trouble};
use super::life::{Expected, Life, small};
use super::model::{Held, Model, Op, Value};
use super::scale;
use super::workload::Step;
use crate::storage::Config;
use crate::testing::seeded;
use crate::{Db, Durability, ErrorKind, Result};

const PAGE: usize = 4096;

/// A file, and what it holds. Damage to the last record of a log passes as a torn write, so a
/// crashed file may also hold the state before that.
fn specimen(closed: bool, rng: &mut Rng) -> (Vec<u8>, Expected) {
    let life = Life::new(
        File::default(),
        &Expected::nothing(),
        &small(Durability::Sync),
        Trouble::default(),
    );
    let db = life.open().unwrap();
    life.work(&db, 150, rng).unwrap();
    // Enough keys for branch pages, and rewritten, so that free pages hold their old values.
    for number in 0..400 {
        let value = format!("{number:0100}").into();
        life.take(&db, Step::Command(Op::Set(format!("k{}", rng.u8(..150)), value))).unwrap();
    }
    let before = life.expected().states.pop().unwrap();
    life.take(&db, Step::Command(Op::Set("last".into(), b"write".into()))).unwrap();
    let mut expected = life.expected();
    if closed {
        life.close(&db).unwrap();
    } else {
        expected.states.insert(0, before);
    }
    (life.file().cached, expected)
}

fn damage(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    // Most of a file is free space or padding, so aim at what is not.
    let start = match rng.u8(..10) {
        0 => rng.usize(..3) * PAGE + rng.usize(..128),
        1..4 => rng.usize(..bytes.len() / PAGE) * PAGE + rng.usize(..400),
        _ => rng.usize(..bytes.len()),
    };
    let at = bytes[start..].iter().position(|&byte| byte != 0).map_or(start, |next| start + next);
    let at = if rng.u8(..3) == 0 { start } else { at };
    match rng.u8(..20) {
        0 => bytes.truncate(at.max(8)),
        1..5 => bytes[at / PAGE * PAGE..][..PAGE].fill(0),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
    bytes
}

/// Opens damaged files, has `judge` name each outcome, and prints how often each came.
fn survey(config: &Config, judge: impl Fn(&Db, &Expected) -> Result<&'static str>) {
    let (mut rng, mut outcomes) = (seeded(), BTreeMap::<_, u64>::new());
    for round in 0..scale("RUNGDB_DAMAGES", 2000) / 250 {
        let closed = round % 2 == 0;
        let (bytes, expected) = specimen(closed, &mut rng);
        for _ in 0..250 {
            let file = File::holding(damage(bytes.clone(), &mut rng));
            let life = Life::new(file, &expected, config, Trouble::default());
            let db = life.open_as(rng.bool());
            assert!(
                db.is_ok() || life.calls() == 0 || config.verify_up_to == 0,
                "a refused file was changed"
            );
            let outcome = db.and_then(|db| judge(&db, &expected)).unwrap_or_else(|error| {
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                "corruption error"
            });
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{outcomes:#?}");
    assert!(outcomes["corruption error"] > 0 && outcomes["right"] > 0);
}

#[test]
fn a_damaged_file_that_is_verified_gives_the_right_answer_or_an_error() {
    survey(&small(Durability::Sync), |db, expected| {
        let found = expected.find(db).expect("opening would have found it");
        Ok(if found.0.contains_key("last") {
            "right"
        } else {
            "last record taken for a torn write"
        })
    });
}

#[test]
fn a_damaged_file_that_is_not_verified_never_gives_a_changed_value() {
    survey(&Config { verify_up_to: 0, ..small(Durability::Sync) }, |db, expected| {
        let Model(keys) = expected.states[0].at(expected.now);
        let (mut outcome, mut error) = ("right", None);
        for (key, held) in keys.iter().filter(|(key, _)| *key != "last") {
            match Held::of(db, key) {
                Ok(Some(found)) if found == *held => {}
                Ok(None) => outcome = "a key is hidden",
                Ok(Some(found)) => {
                    let kind =
                        if let Value::String(_) = *found.value { "string" } else { "sorted set" };
                    panic!("the {kind} {key} has changed");
                }
                Err(failure) => error = Some(failure),
            }
        }
        error.filter(|_| outcome == "right").map_or(Ok(outcome), Err)
    });
}
