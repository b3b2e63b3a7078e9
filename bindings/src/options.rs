//! The exported `Options`, and their conversion to the library's.

use std::sync::Arc;

use crate::clock::TestClock;
use crate::error::{Result, unsigned};
use crate::time::Length;

/// What a write survives once its call has returned. Later releases may add cases.
#[derive(uniffi::Enum)]
pub enum Durability {
    /// A write survives a killed process and power loss. Each commit waits for the disk to sync.
    Sync,
    /// A write survives a killed process at once. It survives power loss once it is older than the
    /// flush interval, or after `flush`.
    Periodic,
}

/// When the in-memory indexes of sorted sets and leaderboards are built. Opening a database never
/// waits for them. Later releases may add cases.
#[derive(uniffi::Enum)]
pub enum Indexing {
    /// Builds indexes in the background as far as the memory budget allows, and the rest on first use.
    Background,
    /// Builds each index only on its first use. This suits a widget or an extension, which reads a
    /// few keys and exits.
    FirstUse,
}

/// The options for opening a database. They are not stored in the file.
#[derive(uniffi::Record)]
pub struct Options {
    /// What a write survives. By default each commit is synced, and survives power loss.
    #[uniffi(default)]
    durability: Option<Durability>,
    /// With periodic durability, the age from which a write survives power loss. The default is one
    /// second.
    #[uniffi(default)]
    flush_interval: Option<Length>,
    /// Whether to open the file read-only. Such a handle never creates or changes the file. Unless
    /// it is shared, it shows the data as it was when opened or last refreshed.
    #[uniffi(default = false)]
    read_only: bool,
    /// Whether to create the file if it does not exist. If false, a missing file is an error.
    #[uniffi(default = true)]
    create: bool,
    /// The memory to use for sorted sets and cached values, in bytes. The default is 256 MiB.
    #[uniffi(default)]
    memory_budget: Option<i64>,
    /// When the indexes of sorted sets are built. By default they are built in the background.
    #[uniffi(default)]
    indexing: Option<Indexing>,
    /// The size in bytes up to which a file is verified whole on opening. A larger file is verified
    /// as it is read. The default is 128 MiB.
    #[uniffi(default)]
    verify_up_to: Option<i64>,
    /// Whether other handles, in this process or others, may write the file too. All writers must set
    /// this. Each read then sees all that any of them has committed, and listeners, live views and
    /// blocking pops wake for the others' commits. A read-only handle with this set needs no refreshing.
    #[uniffi(default = false)]
    shared: bool,
    /// How long a shared handle waits for its turn to write, or to open the file, before it fails as
    /// `Busy`. The default is five seconds.
    #[uniffi(default)]
    busy_timeout: Option<Length>,
}

impl Options {
    pub fn into_native(self, clock: Option<Arc<TestClock>>) -> Result<rungdb::Options> {
        let mut options =
            rungdb::Db::options().read_only(self.read_only).create(self.create).shared(self.shared);
        if let Some(durability) = self.durability {
            options = options.durability(match durability {
                Durability::Sync => rungdb::Durability::Sync,
                Durability::Periodic => rungdb::Durability::Periodic,
            });
        }
        if let Some(interval) = self.flush_interval {
            options = options.flush_interval(interval.into_native()?);
        }
        if let Some(bytes) = self.memory_budget {
            options = options.memory_budget(unsigned("the memory budget", bytes)?);
        }
        if let Some(indexing) = self.indexing {
            options = options.indexing(match indexing {
                Indexing::Background => rungdb::Indexing::Background,
                Indexing::FirstUse => rungdb::Indexing::FirstUse,
            });
        }
        if let Some(bytes) = self.verify_up_to {
            options = options.verify_up_to(unsigned("the size to verify", bytes)?);
        }
        if let Some(timeout) = self.busy_timeout {
            options = options.busy_timeout(timeout.into_native()?);
        }
        if let Some(clock) = clock {
            options = clock.install(options);
        }
        Ok(options)
    }
}
