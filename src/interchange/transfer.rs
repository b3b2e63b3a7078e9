//! [`Transfer`]: its options, and export and import. Push and pull are in `live`.

use std::fmt;
use std::io::{BufWriter, Read, Write};

use super::copied::Copied;
use super::filter::ImportFilter;
#[cfg(feature = "json")]
use super::jsonl;
use super::load::Loader;
use super::sink::KeySink;
use super::{rdb, resp};
use crate::api::portable;
use crate::api::value_chunk::KeyHeader;
use crate::db::Db;
use crate::error::{Error, Result};
use crate::types::Bytes;
use crate::upkeep::Progress;

/// A file format for export and import. Each can hold keys of every type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// JSON Lines, which loses nothing. Needs the `json` feature.
    #[cfg(feature = "json")]
    JsonLines,
    /// Commands in Redis's protocol (RESP), which `redis-cli --pipe` loads. To import them,
    /// use [`Transfer::replay`].
    Resp,
    /// RDB, the snapshot format of Redis and Valkey (`dump.rdb`).
    Rdb,
}

/// Copies keys out of or into a database: through a file's [`Format`] or, with the `redis` feature,
/// to and from a running server.
#[must_use]
pub struct Transfer<'a> {
    pub(super) pattern: Bytes,
    pub(super) overwrite: bool,
    database: Option<u64>,
    pub(super) skips_unsupported: bool,
    pub(super) listener: Box<dyn FnMut(Progress) + 'a>,
}

impl<'a> Transfer<'a> {
    /// Creates a transfer that copies all keys and overwrites none.
    pub fn new() -> Self {
        Self {
            pattern: "*".into(),
            overwrite: false,
            database: None,
            skips_unsupported: false,
            listener: Box::new(|_| {}),
        }
    }

    /// Copies only the keys that match a [glob](crate::Scan::pattern).
    pub fn pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        Self { pattern: pattern.as_ref().into(), ..self }
    }

    /// Sets whether a key that exists in the target is replaced. If not, which is the default, such
    /// a key is an [error](crate::ErrorKind::AlreadyExists), unless a push or a pull finds that it
    /// has the same value.
    ///
    /// A leaderboard is replaced whole: its other keys that match the pattern are removed. A key
    /// that has expired in the source replaces nothing.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Chooses the numbered database that an RDB import or a replay takes. Without a choice, keys
    /// in several databases are an error. A push or a pull takes its database from the server's URL.
    pub fn database(self, number: u64) -> Self {
        Self { database: Some(number), ..self }
    }

    /// Sets whether an RDB import, a replay or a pull [skips](Copied::skipped) data that rungdb
    /// does not support, such as arrays and the data of modules. If not, which is the default, such
    /// data is an [error](crate::ErrorKind::Unsupported).
    pub fn skip_unsupported(self, skip: bool) -> Self {
        Self { skips_unsupported: skip, ..self }
    }

    /// Sets a progress callback. An export, a push and a pull call `listener` for every chunk of a
    /// key that they read. It should return quickly, and not use the database.
    pub fn on_progress(self, listener: impl FnMut(Progress) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Exports a snapshot of `db` to `output`. Writes to `db` can go on meanwhile.
    ///
    /// The export is in the clear, even if `db` is encrypted. A [backup](Db::backup) keeps the key.
    ///
    /// It holds little in memory, apart from sorted sets and, for RDB, the pending entries of one
    /// consumer group.
    pub fn export(&mut self, db: &Db, format: Format, output: impl Write) -> Result<Copied> {
        // Not through a command: a handle that has lost its file can be exported after closing.
        let now = (db.engine().config().clock)();
        db.with_snapshot(now, |source| self.export_snapshot(source, format, output))
    }

    fn export_snapshot(
        &mut self,
        source: &Db,
        format: Format,
        output: impl Write,
    ) -> Result<Copied> {
        let output = &mut BufWriter::with_capacity(64 << 10, output);
        let mut done = 0;
        let total = (self.pattern == "*").then(|| source.dbsize()).transpose()?;
        let mut rdb_version = None;
        let mut sink: Box<dyn KeySink> = match format {
            #[cfg(feature = "json")]
            Format::JsonLines => Box::new(jsonl::JsonLinesExporter::new(output)?),
            Format::Resp => Box::new(resp::RespExporter::new(source, output)),
            Format::Rdb => {
                let keys = source.scan_iter(&self.pattern).zip(0..).map(|(key, done)| {
                    (self.listener)(Progress { step: "surveying keys", done, total });
                    key
                });
                let output = rdb::RdbExporter::new(source, keys, output)?;
                rdb_version = Some(output.version);
                Box::new(output)
            }
        };
        for key in source.scan_iter(&self.pattern) {
            let key = key?;
            let entry = source
                .with_view(|view| view.entry(&key))?
                .ok_or_else(|| Error::no_such_key(&key))?;
            let key_type = entry.value.key_type();
            let deadline = entry.deadline;
            sink.begin_key(KeyHeader { key: key.clone(), key_type, deadline })?;
            source.with_view(|view| {
                portable::for_each_chunk(view, &key, &entry.value, &mut |chunk| {
                    (self.listener)(Progress { step: "exporting keys", done, total });
                    sink.chunk(chunk)
                })
            })?;
            sink.end_key()?;
            done += 1;
        }
        sink.finish()?;
        Ok(Copied { keys: done, rdb_version, ..Copied::default() })
    }

    /// Imports the keys in `input` into `db`, in one transaction: after any error, `db` is
    /// unchanged.
    pub fn import(&mut self, db: &Db, format: Format, input: impl Read) -> Result<Copied> {
        db.transaction(|tx| {
            let mut loader = Loader::new(tx, &self.pattern, self.overwrite);
            match format {
                #[cfg(feature = "json")]
                Format::JsonLines => jsonl::read(input, &mut loader)?,
                Format::Rdb => {
                    (loader.copied.skipped, loader.copied.warnings) =
                        rdb::read(input, self.filter(), &mut loader)?;
                }
                Format::Resp => {
                    return Err(Error::invalid("commands are imported with Transfer::replay"));
                }
            }
            Ok(loader.copied)
        })
    }

    pub(super) fn filter(&self) -> ImportFilter<'_> {
        let Self { ref pattern, database, skips_unsupported, .. } = *self;
        ImportFilter { pattern, database, skips_unsupported }
    }
}

impl Default for Transfer<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer")
            .field("pattern", &self.pattern)
            .field("overwrite", &self.overwrite)
            .finish_non_exhaustive()
    }
}
