//! The choices offered by [`Options`](crate::Options).

/// What an acknowledged write survives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Durability {
    /// A killed process, and power loss. Each commit waits for the disk; commits from several
    /// threads share one sync.
    #[default]
    Sync,
    /// A killed process, always. Power loss, once the write is older than the
    /// [flush interval](crate::Options::flush_interval) or [`flush`](crate::Db::flush) has returned.
    Periodic,
}

/// When the in-memory indexes of sorted sets are built. Opening never waits for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Indexing {
    /// In the background after opening, as far as the
    /// [memory budget](crate::Options::memory_budget) goes, and on first use for the rest.
    #[default]
    Background,
    /// Only on first use. For a program that opens a file, looks at a few keys and leaves.
    FirstUse,
}
