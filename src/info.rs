//! Statistics about a database: what it holds, and how large the parts of its file are.

use std::collections::BTreeMap;

use crate::db::Reader;
use crate::error::Result;
use crate::format::header::Features;
use crate::format::row;
use crate::leaderboard::Leaderboard;
use crate::types::{Bytes, KeyType};

/// How many keys are counted each time the read lock is taken.
const KEYS_PER_BATCH: usize = 1000;

/// Statistics about a database, returned by [`info`](Reader::info).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The version of the file format.
    pub format_version: u32,
    /// Whether the file is encrypted.
    pub is_encrypted: bool,
    /// The size of the file, in bytes.
    pub file_bytes: u64,
    /// The bytes of the file that the store takes, including its free space.
    pub store_bytes: u64,
    /// The bytes of the file that the write-ahead log (WAL) takes. Zero if the file is closed.
    pub log_bytes: u64,
    /// The bytes of the WAL that hold writes which are not yet in the store.
    pub log_used_bytes: u64,
    /// The number of checkpoints: how often the WAL has been moved into the store.
    pub checkpoints: u64,
    /// Whether any handle, this one or another, has the file open for writing.
    pub has_writer: bool,
    /// Whether its writers have it open as [shared](crate::Options::shared).
    pub is_shared: bool,
    /// How many sorted sets this handle has in memory.
    pub loaded_sorted_sets: u64,
    /// How often this handle has loaded a sorted set since it was opened or resumed.
    pub sorted_set_loads: u64,
    /// How often it has evicted one. If both counts keep rising, the sets in use do not fit in the
    /// [memory budget](crate::Options::memory_budget).
    pub sorted_set_evictions: u64,
    /// Roughly the bytes by which this handle's memory exceeds its budget, as it may for the sorted
    /// sets in active use.
    pub bytes_over_budget: u64,
    /// The number of keys.
    pub keys: u64,
    /// The number of keys that have an expiry time.
    pub expiring_keys: u64,
    /// The number of keys of each type. Types without keys are left out.
    pub keys_by_type: BTreeMap<KeyType, u64>,
    /// The names of the [`Leaderboard`]s.
    pub leaderboards: Vec<Bytes>,
}

/// # The database
impl Reader<'_> {
    /// Returns statistics about the database. It counts the keys in small batches, and loads no
    /// sorted set.
    pub fn info(&self) -> Result<Info> {
        let mut info = self.file_info()?;
        let mut unscanned = row::starting_with(&[row::KEY]);
        loop {
            let batch: Vec<_> = self.with_view(|view| {
                view.entries(unscanned.clone(), false).take(KEYS_PER_BATCH).collect()
            })?;
            for (_, entry) in &batch {
                info.keys += 1;
                info.expiring_keys += u64::from(entry.deadline.is_some());
                *info.keys_by_type.entry(entry.value.key_type()).or_default() += 1;
            }
            let Some((last, _)) = batch.get(KEYS_PER_BATCH - 1) else { break };
            unscanned.start = row::after(&row::key(last));
        }
        Ok(Info { leaderboards: Leaderboard::names_among(|glob| self.keys(glob))?, ..info })
    }

    /// Like [`info`](Self::info), but in O(1): it leaves out the key counts and the leaderboards.
    pub(crate) fn file_info(&self) -> Result<Info> {
        self.with_view(|view| {
            let stats = self.engine().stats(view)?;
            let counts = view.load_counts();
            Ok(Info {
                format_version: stats.features.version(),
                is_encrypted: stats.features.has(Features::ENCRYPTED),
                file_bytes: stats.file_bytes,
                store_bytes: stats.store_bytes,
                log_bytes: stats.wal_bytes,
                log_used_bytes: stats.wal_used_bytes,
                checkpoints: stats.checkpoints,
                has_writer: stats.has_writer,
                is_shared: stats.has_writer && stats.features.has(Features::SHARED),
                loaded_sorted_sets: view.loaded_sets().len() as u64,
                sorted_set_loads: counts.loads,
                sorted_set_evictions: counts.evictions,
                bytes_over_budget: view.memory_over_budget() as u64,
                ..Info::default()
            })
        })
    }
}
