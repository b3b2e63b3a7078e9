//! How to open a database.

use crate::error::{Result, unsigned};
use crate::time::Length;

/// What an acknowledged write survives. It may gain cases.
#[derive(uniffi::Enum)]
pub enum Durability {
    /// A killed process, and power loss. Each commit waits for the disk.
    Sync,
    /// A killed process; and power loss once it is older than the flush interval, or flushed.
    Periodic,
}

/// When the in-memory indexes of sorted sets are built. Opening never waits for them. It may gain
/// cases.
#[derive(uniffi::Enum)]
pub enum Indexing {
    /// In the background as far as the memory budget goes, and on first use for the rest.
    Background,
    /// Only on first use. For a widget or an extension, which looks at a few keys and leaves.
    FirstUse,
}

/// How to open a database. None of it is stored in the file.
#[derive(uniffi::Record)]
pub struct Options {
    /// By default, each commit is synced.
    #[uniffi(default)]
    durability: Option<Durability>,
    /// With periodic durability, the age at which a write survives power loss. By default 1 s.
    #[uniffi(default)]
    flush_interval: Option<Length>,
    /// Never creates or changes the file, and shows it as it was when opened or last refreshed.
    #[uniffi(default = false)]
    read_only: bool,
    /// Whether a missing file is created, or an error.
    #[uniffi(default = true)]
    create: bool,
    /// Bytes of memory for sorted sets and cached values. By default 256 MiB.
    #[uniffi(default)]
    memory_budget: Option<i64>,
    /// By default, in the background.
    #[uniffi(default)]
    indexing: Option<Indexing>,
    /// A file of up to this many bytes is verified on opening, and a larger one as it is read. By
    /// default 128 MiB.
    #[uniffi(default)]
    verify_up_to: Option<i64>,
}

impl Options {
    pub fn checked(self) -> Result<rungdb::Options> {
        let mut options = rungdb::Db::options().read_only(self.read_only).create(self.create);
        if let Some(durability) = self.durability {
            options = options.durability(match durability {
                Durability::Sync => rungdb::Durability::Sync,
                Durability::Periodic => rungdb::Durability::Periodic,
            });
        }
        if let Some(interval) = self.flush_interval {
            options = options.flush_interval(interval.checked()?);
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
        Ok(options)
    }
}
