//! Running one file's commands. This handles what a server does beyond the command table:
//! transactions, numbered databases, and the commands of types that rungdb lacks.

use std::io::{BufReader, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

use super::CommandRunner;
use super::reader::CommandReader;
use super::rewrite::{clamp_deadline, drop_logged_stream_options, is_word};
use super::scratch::{Scratch, placeholder_type};
use crate::algo::number::parse_int;
use crate::error::{Error, ErrorKind, Result};
use crate::interchange::copied::{LIBRARIES, TOKEN_SETTINGS, TOKENS};
use crate::interchange::filter::ImportReport;
use crate::interchange::rdb::read_payload;
use crate::interchange::resp::write_command;
use crate::interchange::sink::{DatabasesSink, UnsupportedKey};
use crate::types::Bytes;

/// A transaction's commands go to a temporary file once they have this many bytes, unless the
/// target is encrypted.
const MAX_QUEUED_BYTES: usize = 1 << 20;

/// What DUMP gives for an empty string, without a checksum.
const EMPTY_PAYLOAD: &[u8] = b"\0\0\x09\0\0\0\0\0\0\0\0\0";

pub(super) struct Session<'a, 'filter> {
    pub scratch: &'a mut Scratch,
    pub report: &'a mut ImportReport<'filter>,
    run: CommandRunner<'a>,
    /// The database that SELECT has chosen.
    database: u64,
    /// The commands since MULTI, in Redis's protocol. `None` outside a transaction.
    queue: Option<BufWriter<SpooledTempFile>>,
}

fn queue_failed(source: std::io::Error) -> Error {
    Error::io("keep a transaction in a temporary file", source)
}

fn database_number(word: &[u8]) -> Result<u64> {
    let number = parse_int(word).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| Error::invalid("that is not the number of a database"))
}

/// The name of the type on which a command works, if rungdb lacks that type and the command's first
/// argument is its key. A module's commands start with its name and a dot.
fn unsupported_type(name: &[u8]) -> Option<String> {
    match name {
        b"ARSET" | b"ARMSET" | b"ARINSERT" | b"ARRING" | b"ARSEEK" | b"ARDEL" | b"ARDELRANGE" => {
            Some("array".into())
        }
        b"VADD" | b"VREM" | b"VSETATTR" => Some("vectorset".into()),
        // The search module's first argument is an index, whose name a key may have too.
        _ if name.starts_with(b"FT.") => None,
        _ => Some(Error::quote(&name[..name.iter().position(|&byte| byte == b'.')?], 40)),
    }
}

/// The keys that a command needs to be strings or absent. A placeholder is a string, so it would give
/// these commands no WRONGTYPE, but a wrong result.
fn string_or_new_keys<'a>(name: &[u8], words: &'a [Bytes]) -> impl Iterator<Item = &'a Bytes> {
    let (first, step, count) = match name {
        b"SET" | b"SETNX" | b"APPEND" | b"SETRANGE" | b"SETBIT" | b"BITFIELD" | b"INCR"
        | b"INCRBY" | b"INCRBYFLOAT" | b"INCREX" | b"DECR" | b"DECRBY" | b"PFADD" | b"RESTORE" => {
            (1, 1, 1)
        }
        b"RENAMENX" => (2, 1, 1),
        b"MSETNX" => (1, 2, usize::MAX),
        b"PFMERGE" => (1, 1, usize::MAX),
        b"BITOP" => (2, 1, usize::MAX),
        _ => (0, 1, 0),
    };
    words.iter().skip(first).step_by(step).take(count)
}

impl<'a, 'filter> Session<'a, 'filter> {
    pub fn new(
        scratch: &'a mut Scratch,
        report: &'a mut ImportReport<'filter>,
        run: CommandRunner<'a>,
    ) -> Self {
        Self { scratch, report, run, database: 0, queue: None }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.queue.is_some()
    }

    /// Runs a command, or queues it until EXEC.
    pub fn receive(&mut self, words: Vec<Bytes>) -> Result<()> {
        match (&*words[0].to_ascii_uppercase(), self.queue.take()) {
            (b"MULTI", None) => {
                let limit = if self.scratch.is_encrypted { usize::MAX } else { MAX_QUEUED_BYTES };
                self.queue = Some(BufWriter::new(SpooledTempFile::new(limit)));
            }
            (b"MULTI", Some(_)) => return Err(Error::invalid("MULTI inside a transaction")),
            (b"EXEC" | b"DISCARD", None) => {
                return Err(Error::invalid(format!("{} without MULTI", words[0])));
            }
            (b"DISCARD", Some(_)) => {}
            (b"EXEC", Some(mut queue)) => {
                queue.flush().and_then(|()| queue.get_mut().rewind()).map_err(queue_failed)?;
                let mut queue = BufReader::new(queue.get_mut());
                let mut queued = CommandReader::new(&mut queue, 0);
                while let Some(words) = queued.next_command()? {
                    self.execute(words)?;
                }
            }
            (_, Some(queue)) => {
                write_command(self.queue.insert(queue), &words).map_err(queue_failed)?;
            }
            (_, None) => self.execute(words)?,
        }
        Ok(())
    }

    /// Runs a command, and names it and its first argument in any error.
    fn execute(&mut self, mut words: Vec<Bytes>) -> Result<()> {
        if is_word(&words, 0, "RESTORE-ASKING") {
            words[0] = "RESTORE".into();
        }
        let name = words[0].to_ascii_uppercase();
        clamp_deadline(&name, &mut words, self.scratch.due);
        let had_token = drop_logged_stream_options(&name, &mut words);
        self.report.note_skipped(TOKENS, had_token.into());
        self.dispatch(&name, &words).map_err(|error| {
            let argument = words.get(1).map(|word| format!(" {:?}", Error::quote(word, 100)));
            error.within(Error::quote(&name, 40) + &argument.unwrap_or_default())
        })
    }

    fn dispatch(&mut self, name: &[u8], words: &[Bytes]) -> Result<()> {
        match (name, &words[1..]) {
            (b"SELECT", [number]) => self.database = database_number(number)?,
            (b"SWAPDB", [a, b]) => self.scratch.swap(database_number(a)?, database_number(b)?),
            (b"MOVE", [key, to]) => {
                if self.copy(key, key, database_number(to)?, false)? {
                    self.scratch.database(self.database)?.db.del(key)?;
                }
            }
            (b"SELECT" | b"SWAPDB" | b"MOVE", _) => {
                return Err(Error::invalid("wrong number of arguments"));
            }
            (b"COPY", [key, new_key, options @ ..]) => self.copy_command(key, new_key, options)?,
            (b"FLUSHALL", _) => {
                self.run(name, words)?;
                self.scratch.flush_all()?;
            }
            (b"RESTORE", [_, _, _, ..]) => self.restore(words)?,
            (b"XCFGSET", _) => self.report.note_skipped(TOKEN_SETTINGS, 1),
            (b"XIDMPRECORD", _) => self.report.note_skipped(TOKENS, 1),
            (b"FUNCTION", _) => {
                if is_word(words, 1, "LOAD") || is_word(words, 1, "RESTORE") {
                    self.report.note_unsupported(LIBRARIES.into(), None);
                }
            }
            // These change no key.
            (
                b"AUTH" | b"HELLO" | b"CLIENT" | b"PING" | b"ECHO" | b"QUIT" | b"WATCH"
                | b"UNWATCH" | b"PUBLISH" | b"SPUBLISH" | b"SCRIPT" | b"SAVE" | b"BGSAVE",
                _,
            ) => {}
            _ => self.run(name, words)?,
        }
        Ok(())
    }

    /// Hands a command to the caller's function, inside a transaction so that it cannot block.
    fn run(&mut self, name: &[u8], words: &[Bytes]) -> Result<()> {
        for key in string_or_new_keys(name, words) {
            self.scratch.remove_placeholder(self.database, key)?;
        }
        let is_known = self.run_past_placeholders(words)?;
        let scratch = self.scratch.database(self.database)?;
        if is_known {
            return scratch.adapt_budget(words);
        }
        if let (Some(type_name), Some(key)) = (unsupported_type(name), words.get(1)) {
            match scratch.entry(key)? {
                None => return self.add_placeholder(key, type_name, None),
                Some(entry) if placeholder_type(&entry).is_some() => return Ok(()),
                Some(_) => {}
            }
        }
        // It may have changed any key, so no pattern excuses it.
        let example = words.get(1).unwrap_or(&words[0]).clone();
        self.report.note_unsupported(format!("{} commands", Error::quote(name, 40)), Some(example));
        Ok(())
    }

    /// Runs a command again for as long as a placeholder among its arguments may have caused WRONGTYPE.
    /// They are removed from the left, since keys come before values.
    fn run_past_placeholders(&mut self, words: &[Bytes]) -> Result<bool> {
        let mut arguments = words[1..].iter();
        loop {
            let db = &self.scratch.database(self.database)?.db;
            let error = match db.transaction(|tx| (self.run)(tx, words)) {
                Err(error) if error.kind() == ErrorKind::WrongType => error,
                outcome => return outcome,
            };
            loop {
                let Some(word) = arguments.next() else { return Err(error) };
                if self.scratch.remove_placeholder(self.database, word)? {
                    break;
                }
            }
        }
    }

    fn add_placeholder(
        &mut self,
        key: &Bytes,
        type_name: String,
        deadline: Option<i64>,
    ) -> Result<()> {
        let key =
            UnsupportedKey { database: self.database, name: key.clone(), type_name, deadline };
        self.scratch.unsupported_key(self.report, key)
    }

    /// Runs RESTORE with an empty value, which checks its options and gives the deadline. The real
    /// value is then read like a key of a preamble, as it may have expired fields or a type that
    /// rungdb lacks.
    fn restore(&mut self, words: &[Bytes]) -> Result<()> {
        let (key, payload) = (&words[1], &words[3]);
        self.run(b"RESTORE", &[&words[..3], &[EMPTY_PAYLOAD.into()], &words[4..]].concat())?;
        let scratch = self.scratch.database(self.database)?;
        let Some(entry) = scratch.entry(key)? else { return Ok(()) };
        match read_payload(payload, key.clone(), entry.deadline, scratch)? {
            Some(type_name) => self.add_placeholder(key, type_name, entry.deadline),
            None => Ok(()),
        }
    }

    fn copy_command(&mut self, key: &Bytes, new_key: &Bytes, mut options: &[Bytes]) -> Result<()> {
        let (mut to, mut replaces) = (self.database, false);
        while let [option, rest @ ..] = options {
            options = match (&*option.to_ascii_uppercase(), rest) {
                (b"REPLACE", _) => {
                    replaces = true;
                    rest
                }
                (b"DB", [number, rest @ ..]) => {
                    to = database_number(number)?;
                    rest
                }
                _ => return Err(Error::invalid("syntax error")),
            };
        }
        self.copy(key, new_key, to, replaces).map(drop)
    }

    /// Copies `key` to `new_key` in the database `to`, and returns whether it did.
    fn copy(&mut self, key: &Bytes, new_key: &Bytes, to: u64, replaces: bool) -> Result<bool> {
        let source = self.scratch.database(self.database)?.clone();
        if (to, new_key) != (self.database, key) && source.db.exists(key)? {
            self.scratch.remove_placeholder(to, new_key)?;
        }
        if to == self.database {
            let db = &source.db;
            return if replaces { db.copy_replace(key, new_key) } else { db.copy(key, new_key) };
        }
        let target = self.scratch.database(to)?;
        match source.entry(key)? {
            Some(entry) if replaces || !target.db.exists(new_key)? => {
                source.send(key, &entry, new_key.clone(), |at| at, target).map(|()| true)
            }
            _ => Ok(false),
        }
    }
}
