//! The temporary databases in which commands are replayed, one for each numbered database.
//!
//! Nothing may expire during a replay. A server logs a DEL when a key expires, and any other command
//! in its log found the key alive, and may have extended its life. So the clock stands still here,
//! and every deadline that has passed is stored as the *due* time, one millisecond ahead. What still
//! has that deadline at the end has expired.
//!
//! A key of a type that rungdb lacks is kept as a *placeholder* string, so that it can be renamed,
//! moved and deleted like any other. It is reported only if it is left at the end. A module's command
//! may have deleted the key unseen, so a command that needs another type there, or no key, removes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::thrashing::ThrashingDetector;
use crate::api::portable;
use crate::api::value_chunk::{KeyHeader, ValueChunk};
use crate::db::{Db, Options};
use crate::error::{Error, ErrorKind, Result};
use crate::format::row::{KeyEntry, Value};
use crate::interchange::filter::ImportReport;
use crate::interchange::sink::{DatabasesSink, KeySink, UnsupportedKey};
use crate::types::{Bytes, Durability, Expiry, Indexing, unix_millis};

/// The most numbered databases that the commands may use. A server has 16 by default.
const MAX_DATABASES: usize = 256;

/// Starts the value of a placeholder. The name of its type follows.
const PLACEHOLDER: &[u8] = b"\0\xffrungdb has no type \xff\0";

pub(super) struct Scratch {
    /// Declared before `folder`, so that they are closed before it is removed.
    databases: BTreeMap<u64, ScratchDb>,
    folder: TempDir,
    options: Options,
    /// The memory budget with which the first database starts, and that of each later one.
    budgets: (usize, usize),
    /// The deadline that stands for all those that have passed.
    pub due: i64,
    /// Whether the target is encrypted, so that no data may go to a file in the clear.
    pub is_encrypted: bool,
    /// Whether a placeholder was ever made.
    has_placeholders: bool,
}

#[derive(Clone)]
pub(super) struct ScratchDb {
    pub db: Db,
    path: PathBuf,
    options: Options,
    budget: usize,
    thrashing: ThrashingDetector,
    due: i64,
    /// The name and deadline of the key that is arriving.
    current: (Bytes, Option<i64>),
}

impl Scratch {
    /// Takes the time, the memory budget and the key from `target`.
    pub fn new(target: &Db) -> Result<Self> {
        let now = target.time()?;
        let config = target.engine().config();
        let folder = TempDir::with_prefix("rungdb-replay-")
            .map_err(|error| Error::io("make a temporary folder", error))?;
        let options = Db::options()
            .key_of(target)
            .durability(Durability::Periodic)
            .flush_interval(Duration::from_secs(86_400))
            .indexing(Indexing::FirstUse)
            .clock(move || now);
        Ok(Self {
            databases: BTreeMap::new(),
            folder,
            options,
            budgets: (config.memory_budget, config.budget_for_a_pass()),
            due: unix_millis(now).saturating_add(1),
            is_encrypted: config.key.is_some(),
            has_placeholders: false,
        })
    }

    /// Returns a database, which is created on first use.
    pub fn database(&mut self, number: u64) -> Result<&mut ScratchDb> {
        use std::collections::btree_map::Entry;
        let count = self.databases.len();
        let vacant = match self.databases.entry(number) {
            Entry::Occupied(found) => return Ok(found.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        if count == MAX_DATABASES {
            let cause = format!("it uses over {MAX_DATABASES} numbered databases");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let path = self.folder.path().join(count.to_string());
        let budget = if count == 0 { self.budgets.0 } else { self.budgets.1 };
        Ok(vacant.insert(ScratchDb {
            db: self.options.clone().memory_budget(budget).open(&path)?,
            path,
            options: self.options.clone(),
            budget,
            thrashing: ThrashingDetector::default(),
            due: self.due,
            current: Default::default(),
        }))
    }

    /// Deletes `key` if it is a placeholder, and returns whether it was.
    pub fn remove_placeholder(&mut self, database: u64, key: &[u8]) -> Result<bool> {
        if !self.has_placeholders {
            return Ok(false);
        }
        let scratch = self.database(database)?;
        let is_placeholder = scratch.entry(key)?.as_ref().and_then(placeholder_type).is_some();
        if is_placeholder {
            scratch.db.del(key)?;
        }
        Ok(is_placeholder)
    }

    pub fn swap(&mut self, a: u64, b: u64) {
        let swapped = [(b, self.databases.remove(&a)), (a, self.databases.remove(&b))];
        self.databases.extend(swapped.into_iter().filter_map(|(number, db)| Some((number, db?))));
    }

    pub fn flush_all(&self) -> Result<()> {
        self.databases.values().try_for_each(|scratch| scratch.db.flushall())
    }

    /// Sends every key to `sink`. What has expired gets a deadline in the past again.
    pub fn send_all(&self, report: &mut ImportReport, sink: &mut dyn DatabasesSink) -> Result<()> {
        let restore_deadline = |at| if at <= self.due { 0 } else { at };
        for (&database, scratch) in &self.databases {
            for key in scratch.db.scan_iter("*") {
                let key = key?;
                let Some(entry) = scratch.entry(&key)? else { continue };
                let deadline = entry.deadline;
                if let Some(type_name) = placeholder_type(&entry) {
                    if deadline.is_none_or(|at| at > self.due) {
                        let key = UnsupportedKey { database, name: key, type_name, deadline };
                        sink.unsupported_key(report, key)?;
                    }
                } else if let Some(sink) = sink.sink_for(report, database, &key)? {
                    scratch.send(&key, &entry, key.clone(), restore_deadline, sink)?;
                }
            }
        }
        Ok(())
    }
}

impl DatabasesSink for Scratch {
    /// Takes every key, since a later command may rename it or move it to another database.
    fn sink_for(
        &mut self,
        _: &mut ImportReport,
        database: u64,
        _: &[u8],
    ) -> Result<Option<&mut dyn KeySink>> {
        Ok(Some(self.database(database)?))
    }

    fn unsupported_key(&mut self, _: &mut ImportReport, key: UnsupportedKey) -> Result<()> {
        self.has_placeholders = true;
        let scratch = self.database(key.database)?;
        scratch.db.set(&key.name, [PLACEHOLDER, key.type_name.as_bytes()].concat())?;
        scratch.current = (key.name, key.deadline);
        scratch.end_key()
    }
}

/// The name of the type that `entry` stands for, if it is a placeholder.
pub(super) fn placeholder_type(entry: &KeyEntry) -> Option<String> {
    let Value::ShortString(value) = &entry.value else { return None };
    Some(String::from_utf8_lossy(value.strip_prefix(PLACEHOLDER)?).into())
}

fn map_field_deadlines(mut chunk: ValueChunk, map: impl Fn(i64) -> i64) -> ValueChunk {
    if let ValueChunk::Fields(fields) = &mut chunk {
        fields.iter_mut().for_each(|(.., deadline)| *deadline = deadline.map(&map));
    }
    chunk
}

impl ScratchDb {
    /// Notes that the command `words` has run. If the sorted sets in use keep evicting each other,
    /// opens the database again with twice the memory budget.
    pub fn adapt_budget(&mut self, words: &[Bytes]) -> Result<()> {
        if self.thrashing.note_command(&self.db, words)? {
            self.db.close()?;
            self.budget = self.budget.saturating_mul(2);
            self.db = self.options.clone().memory_budget(self.budget).open(&self.path)?;
            self.thrashing = ThrashingDetector::default();
        }
        Ok(())
    }

    pub fn entry(&self, key: &[u8]) -> Result<Option<KeyEntry>> {
        self.db.with_view(|view| view.entry(key))
    }

    /// Sends `key`, whose entry is `entry`, to `sink` under the name `new_key`.
    pub fn send(
        &self,
        key: &[u8],
        entry: &KeyEntry,
        new_key: Bytes,
        map_deadline: impl Fn(i64) -> i64,
        sink: &mut dyn KeySink,
    ) -> Result<()> {
        let deadline = entry.deadline.map(&map_deadline);
        sink.begin_key(KeyHeader { key: new_key, key_type: entry.value.key_type(), deadline })?;
        self.db.with_view(|view| {
            portable::for_each_chunk(view, key, &entry.value, &mut |chunk| {
                sink.chunk(map_field_deadlines(chunk, &map_deadline))
            })
        })?;
        sink.end_key()
    }
}

impl KeySink for ScratchDb {
    fn begin_key(&mut self, header: KeyHeader) -> Result<()> {
        self.db.del(&header.key)?;
        self.current = (header.key, header.deadline);
        Ok(())
    }

    fn chunk(&mut self, chunk: ValueChunk) -> Result<()> {
        self.db.add_chunk(&self.current.0, map_field_deadlines(chunk, |at| at.max(self.due)))
    }

    fn end_key(&mut self) -> Result<()> {
        let (key, Some(at)) = &self.current else { return Ok(()) };
        self.db.expire(key, Expiry::at_millis(self.due.max(*at))).map(drop)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
