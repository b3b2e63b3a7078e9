//! The choices offered by [`Options`](crate::Options).

/// Which failures a write survives once its call has returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Durability {
    /// Writes survive a killed process and power loss. Each commit waits for an fsync, and commits
    /// from several threads share one.
    #[default]
    Sync,
    /// Writes always survive a killed process. They survive power loss once they are older than the
    /// [flush interval](crate::Options::flush_interval), or once [`flush`](crate::Db::flush) has
    /// returned.
    Periodic,
}

/// When the in-memory indexes of sorted sets are built. Opening never waits for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Indexing {
    /// Builds indexes in the background after opening, as far as the [memory
    /// budget](crate::Options::memory_budget) allows. Of a leaderboard, it takes only the latest
    /// ranking in each period. The other sets are indexed on first use.
    #[default]
    Background,
    /// Builds a set's index only when the set is first used. This suits a program that opens a
    /// file, reads a few keys and exits.
    FirstUse,
}
