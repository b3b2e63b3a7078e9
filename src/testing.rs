//! Help for the unit tests.

/// `RUNGDB_SEED`, or else a fresh seed. It is printed, so a failed test shows it.
pub(crate) fn seed() -> u64 {
    let given = std::env::var("RUNGDB_SEED").ok();
    let seed = given.map_or_else(|| fastrand::u64(..), |seed| seed.parse().expect("a number"));
    println!("RUNGDB_SEED={seed}");
    seed
}

pub(crate) fn seeded() -> fastrand::Rng {
    fastrand::Rng::with_seed(seed())
}
