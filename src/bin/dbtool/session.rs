//! Runs the commands of `dbtool exec` and `dbtool shell` on a file.
//!
//! The file is opened read-only until a command needs to write, so reading works beside an app that
//! has it open.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use rungdb::{Bytes, Command, Db, ErrorKind, Reply, Writer};

use crate::multi::Multi;
use crate::{open, suggest};

/// How the session has its file open.
enum Handle {
    Unopened,
    /// Open read-only. If the file does not exist, this is an empty database in memory, because a
    /// later command may still create the file.
    Reading(Db),
    Writing(Db),
}

pub struct Session {
    pub file: PathBuf,
    flags: open::WriteFlags,
    handle: Handle,
    /// The error of the last attempt to open the file, if the file did not exist.
    absence: Option<String>,
    multi: Multi<Vec<Bytes>>,
}

fn status(text: &str) -> Reply {
    Reply::Status(text.into())
}

fn error(text: impl ToString) -> Reply {
    Reply::Error(text.to_string().into())
}

/// Advice to print after an error `reply`: the command's usage, or the name that was probably
/// meant.
pub fn hint(words: &[Bytes], reply: &Reply) -> Option<String> {
    let name = words.first()?;
    let Reply::Error(text) = reply else { return None };
    match Command::find(name) {
        // The protocol gives a syntax error no code of its own, so the whole reply stands for one.
        Some(command) if Command::of(words).is_err() || text == "ERR syntax error" => {
            Some(format!("usage: {} {}", command.name().to_uppercase(), command.syntax()))
        }
        None if !matches!(&*name.to_ascii_uppercase(), b"MULTI" | b"EXEC" | b"DISCARD") => {
            suggest::command(name).strip_prefix("; ").map(Into::into)
        }
        _ => None,
    }
}

impl Session {
    pub fn new(file: PathBuf, flags: open::WriteFlags) -> Self {
        Self { file, flags, handle: Handle::Unopened, absence: None, multi: Multi::default() }
    }

    pub fn is_queueing(&self) -> bool {
        self.multi.is_open()
    }

    /// Fails if the last command was answered without a file.
    pub fn require_file(&self) -> Result<()> {
        self.absence.clone().map_or(Ok(()), |error| Err(anyhow!(error)))
    }

    /// Closes a read-only handle, whose snapshot would grow stale and keep a writer from reusing
    /// space.
    pub fn stop_reading(&mut self) {
        if let Handle::Reading(_) = self.handle {
            self.handle = Handle::Unopened;
        }
    }

    /// Closes the file. The next command opens it again.
    pub fn close(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.handle, Handle::Unopened) {
            Handle::Writing(db) => Ok(db.close()?),
            _ => Ok(()),
        }
    }

    /// Runs or queues a command, and returns its reply, which may be an error reply. An `Err` means
    /// that the file could not be opened, read or written.
    pub fn execute(&mut self, words: &[Bytes]) -> Result<Reply> {
        let name = words.first().map(|name| name.to_ascii_uppercase()).unwrap_or_default();
        match &*name {
            b"MULTI" | b"EXEC" | b"DISCARD" if words.len() > 1 => {
                let name = words[0].to_string().to_lowercase();
                let cause = format!("ERR wrong number of arguments for '{name}' command");
                if name == "exec" {
                    return Ok(Reply::Error(self.multi.reject_exec(cause.as_bytes()).into()));
                }
                Ok(self.refuse(cause))
            }
            b"MULTI" => Ok(self.multi.begin().map_or_else(error, |()| status("OK"))),
            b"DISCARD" => Ok(self.multi.discard().map_or_else(error, |()| status("OK"))),
            b"EXEC" => match self.multi.exec() {
                Ok(commands) => self.commit(&commands),
                Err(cause) => Ok(error(cause)),
            },
            _ => match Command::of(words) {
                Err(cause) => Ok(self.refuse(cause)),
                Ok(_) if self.multi.is_open() => Ok(status(self.multi.push(words.to_vec()))),
                Ok(command) => self.run(command.is_write(), |db| reply(db, words)),
            },
        }
    }

    /// Rejects a command with an error reply. Inside MULTI, that makes EXEC abort.
    pub fn refuse(&mut self, cause: impl ToString) -> Reply {
        self.multi.reject();
        error(cause)
    }

    /// Runs the commands of an EXEC as one transaction.
    fn commit(&mut self, commands: &[Vec<Bytes>]) -> Result<Reply> {
        let is_write = |words: &Vec<Bytes>| Command::find(&words[0]).is_some_and(Command::is_write);
        self.run(commands.iter().any(is_write), |db| {
            let replies = commands.iter().map(|words| reply(db, words));
            Ok(Reply::Array(replies.collect::<Result<_>>()?))
        })
    }

    /// Opens the file as far as needed, and runs `body`. A blocking command does not wait.
    fn run(&mut self, is_write: bool, body: impl Fn(&Writer) -> Result<Reply>) -> Result<Reply> {
        loop {
            match &self.handle {
                Handle::Writing(db) => return db.try_transaction(|tx| body(tx)),
                _ if is_write => {
                    self.stop_reading();
                    let db = open::or_join(&open::writing(self.flags), &self.file)?;
                    self.handle = Handle::Writing(db);
                    self.absence = None;
                }
                Handle::Reading(db) => return body(db),
                Handle::Unopened => {
                    let opened = open::with(&open::reading(), &self.file);
                    let is_absent = opened.is_err() && self.file.try_exists().is_ok_and(|is| !is);
                    self.absence =
                        opened.as_ref().err().filter(|_| is_absent).map(ToString::to_string);
                    self.handle =
                        Handle::Reading(if is_absent { Db::in_memory()? } else { opened? });
                }
            }
        }
    }
}

/// Runs a command. A failure of the file is an `Err`, and any other error is a reply.
fn reply(db: &Writer, words: &[Bytes]) -> Result<Reply> {
    use ErrorKind::{Corrupt, DiskFull, Io};
    match db.execute(words) {
        Err(failure) if matches!(failure.kind(), Corrupt | DiskFull | Io) => Err(failure.into()),
        outcome => Ok(outcome.unwrap_or_else(error)),
    }
}
