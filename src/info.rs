//! What a database holds, and how large its parts are.

use std::collections::BTreeMap;

use crate::db::Reader;
use crate::error::Result;
use crate::format::header::VERSION;
use crate::format::row;
use crate::leaderboard::Leaderboard;
use crate::types::{Bytes, KeyType};

/// Keys that are counted under one lock.
const STEP: usize = 1000;

/// The figures of a database, from [`info`](Reader::info).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// Of the file's format.
    pub format_version: u32,
    /// The size of the file.
    pub file_bytes: u64,
    /// How much of that is the store, free space included.
    pub store_bytes: u64,
    /// How much is the log. Zero if the file is closed.
    pub log_bytes: u64,
    /// How much of the log holds writes that the store does not yet.
    pub log_used_bytes: u64,
    /// How often the log has been moved into the store.
    pub checkpoints: u64,
    /// Whether a handle, this or another, has the file open for writing.
    pub has_writer: bool,
    /// How many sorted sets this handle has in memory.
    pub loaded_sorted_sets: u64,
    /// The number of keys.
    pub keys: u64,
    /// How many of them have a deadline.
    pub expiring_keys: u64,
    /// How many there are of each type that has any.
    pub keys_by_type: BTreeMap<KeyType, u64>,
    /// The names of the [`Leaderboard`]s.
    pub leaderboards: Vec<Bytes>,
}

/// # The database
impl Reader<'_> {
    /// The figures of the database. It counts the keys a few at a time, and loads no sorted set.
    pub fn info(&self) -> Result<Info> {
        let (mut info, mut unread) = (self.file_info()?, row::starting_with(&[row::KEY]));
        loop {
            let step: Vec<_> =
                self.look(|view| view.entries(unread.clone(), false).take(STEP).collect())?;
            for (_, entry) in &step {
                info.keys += 1;
                info.expiring_keys += u64::from(entry.deadline.is_some());
                *info.keys_by_type.entry(entry.value.key_type()).or_default() += 1;
            }
            let Some((last, _)) = step.get(STEP - 1) else { break };
            unread.start = row::after(&row::key(last));
        }
        Ok(Info { leaderboards: Leaderboard::names_among(|glob| self.keys(glob))?, ..info })
    }

    /// All but the keys and the leaderboards, in O(1).
    pub(crate) fn file_info(&self) -> Result<Info> {
        self.look(|view| {
            let facts = self.engine().facts(view)?;
            Ok(Info {
                format_version: VERSION,
                file_bytes: facts.file_bytes,
                store_bytes: facts.store_bytes,
                log_bytes: facts.log_bytes,
                log_used_bytes: facts.log_used_bytes,
                checkpoints: facts.checkpoints,
                has_writer: facts.has_writer,
                loaded_sorted_sets: view.loaded_sets().len() as u64,
                ..Info::default()
            })
        })
    }
}
