//! Fuzzes opening: a real file is overwritten in places, or truncated.
#![no_main]

use rungdb_fuzz::{Damage, SPECIMENS, exercise};

libfuzzer_sys::fuzz_target!(|input: (u8, Damage)| {
    let (flags, damage) = input;
    let mut bytes = SPECIMENS[usize::from(flags & 1)].clone();
    damage.apply(&mut bytes);
    exercise(&bytes, flags & 2 != 0);
});
