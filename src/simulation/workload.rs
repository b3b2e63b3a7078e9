//! Random things to do to a database, sized so that a small log wraps, grows and overflows.

use fastrand::Rng;

use super::model::Op;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Command(Op),
    Transaction(Vec<Op>, End),
    /// Write the queued checkpoint, if any, with small commits between its writes.
    Checkpoint,
    Flush,
    Compact,
    /// Milliseconds pass.
    Wait(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    Commit,
    Error,
    Panic,
}

pub(super) fn step(rng: &mut Rng, now: i64) -> Step {
    let roll = rng.u8(..100);
    let mut transaction = |count: std::ops::Range<usize>, scale| {
        let ops = (0..rng.usize(count)).map(|_| op(rng, now, scale)).collect();
        Step::Transaction(ops, [End::Commit, End::Commit, End::Error, End::Panic][rng.usize(..4)])
    };
    match roll {
        0..4 => transaction(10..30, 600),
        4..20 => transaction(0..6, 20),
        20..23 => Step::Command(op(rng, now, 1500)),
        23..38 => Step::Checkpoint,
        38..43 => Step::Flush,
        43 => Step::Compact,
        44..50 => Step::Wait(rng.i64(1..40)),
        _ => Step::Command(op(rng, now, 60)),
    }
}

/// `scale` bounds the number of members, and a twentieth of the length of a string.
fn op(rng: &mut Rng, now: i64, scale: usize) -> Op {
    // Now and then a key of the other kind, so that types collide.
    let key = |rng: &mut Rng, kind| {
        format!(
            "{}{}",
            if rng.u8(..12) == 0 { ["s", "z"][rng.usize(..2)] } else { kind },
            rng.u8(..5)
        )
    };
    let name = |rng: &mut Rng| {
        let number = rng.usize(..1200);
        format!("{number:0width$}", width = number % 24).into_bytes()
    };
    let text = |rng: &mut Rng| {
        let len = if rng.bool() { rng.usize(1..30) } else { rng.usize(1..scale * 20) };
        std::iter::repeat_with(|| rng.u8(..)).take(len).collect()
    };
    let (any, count) = (["s", "z"][rng.usize(..2)], rng.usize(1..scale));
    match rng.u8(..200) {
        0..35 => Op::Set(key(rng, "s"), text(rng)),
        35..55 => Op::SetRange(key(rng, "s"), rng.usize(..scale * 20), text(rng)),
        55..63 => Op::Del(key(rng, any)),
        63..71 => Op::Rename(key(rng, any), key(rng, any)),
        71..87 => Op::ExpireAt(key(rng, any), now + rng.i64(-5..150)),
        87 => Op::FlushAll,
        88..135 => {
            Op::ZAdd(key(rng, "z"), (0..count).map(|_| (name(rng), rng.i64(-9..9))).collect())
        }
        135..175 => Op::ZIncrBy(key(rng, "z"), name(rng), rng.i64(-9..9)),
        _ => Op::ZRem(key(rng, "z"), (0..count).map(|_| name(rng)).collect()),
    }
}
