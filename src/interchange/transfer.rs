//! An export or import, with its options.

use std::fmt;
use std::io::{BufWriter, Read, Write};
use std::sync::Arc;

use super::jsonl;
use super::load::{Loader, Moved};
use super::resp;
use super::sink::Sink;
use crate::api::portable::{self, Heading};
use crate::db::Db;
use crate::error::{Error, Result};
use crate::types::Bytes;
use crate::upkeep::Progress;

/// A format that holds every type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// JSON Lines, which loses nothing.
    JsonLines,
    /// Commands that `redis-cli --pipe` loads. For export only.
    Resp,
}

/// Moves keys out of or into a database. Apart from sorted sets, it holds little in memory.
#[must_use]
pub struct Transfer<'a> {
    format: Format,
    pattern: Bytes,
    overwrite: bool,
    listener: Box<dyn FnMut(Progress) + 'a>,
}

impl<'a> Transfer<'a> {
    /// Of all keys, overwriting none.
    pub fn new(format: Format) -> Self {
        Self { format, pattern: "*".into(), overwrite: false, listener: Box::new(|_| {}) }
    }

    /// Only the keys that match a [glob](crate::Scan::pattern).
    pub fn pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        Self { pattern: pattern.as_ref().into(), ..self }
    }

    /// Whether an import replaces a key that exists. Otherwise that is an error.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// An export calls `listener` for every piece of a key, so it should be quick.
    pub fn on_progress(self, listener: impl FnMut(Progress) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Writes `db` as it is at one moment, while writes go on.
    pub fn export(&mut self, db: &Db, output: impl Write) -> Result<Moved> {
        let now = db.time()?;
        let source = Db::new(Arc::new(db.with_engine(|engine| engine.snapshot(now))?));
        let output = &mut BufWriter::with_capacity(64 << 10, output);
        let mut sink: Box<dyn Sink> = match self.format {
            Format::JsonLines => Box::new(jsonl::Output::new(output)?),
            Format::Resp => Box::new(resp::Output::new(&source, output)),
        };
        let (mut done, total) = (0, (self.pattern == "*").then(|| source.dbsize()).transpose()?);
        for key in source.scan_iter(&self.pattern) {
            let key = key?;
            let entry =
                source.look(|view| view.entry(&key))?.ok_or_else(|| Error::no_such_key(&key))?;
            let (key_type, deadline) = (entry.value.key_type(), entry.deadline);
            sink.begin(Heading { key: key.clone(), key_type, deadline })?;
            source.look(|view| {
                portable::pieces(view, &key, &entry.value, &mut |piece| {
                    (self.listener)(Progress { step: "exporting keys", done, total });
                    sink.piece(piece)
                })
            })?;
            sink.end()?;
            done += 1;
        }
        sink.finish().map(|()| Moved { keys: done, ..Moved::default() })
    }

    /// Adds the keys in `input` to `db` in one transaction: all or, after any error, none.
    pub fn import(&mut self, db: &Db, input: impl Read) -> Result<Moved> {
        db.transaction(|tx| {
            let (pattern, overwrite) = (&*self.pattern, self.overwrite);
            let mut loader = Loader {
                db: tx,
                pattern,
                overwrite,
                current: None,
                boards: Default::default(),
                moved: Moved::default(),
            };
            match self.format {
                Format::JsonLines => jsonl::read(input, &mut loader)?,
                Format::Resp => {
                    return Err(Error::invalid("commands can be exported, and not imported"));
                }
            }
            Ok(loader.moved)
        })
    }
}

impl fmt::Debug for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer").field("format", &self.format).finish_non_exhaustive()
    }
}
