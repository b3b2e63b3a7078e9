//! `dbtool exec`.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rungdb::{Bytes, Command, Db, ErrorKind, Reply, split_command};

use crate::{Flags, open, show};

/// Room for the longest string with every byte escaped, and its key.
const LONGEST_LINE: u64 = 2100 << 20;

const EXAMPLES: &str = "\
Examples:
  dbtool exec game.db ZRANGE board 0 -1 WITHSCORES
  dbtool exec game.db --json < commands.txt
  dbtool exec game.db -- SET option --verbose";

/// Run one command, or one for each line of stdin, and print replies as redis-cli does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Exec {
    /// The database, which the first write creates
    file: PathBuf,
    /// The command and its arguments. Only those that start with two hyphens need `--` before them
    #[arg(value_name = "COMMAND")]
    words: Vec<OsString>,
}

/// Moves the words of `exec` behind `--`, so that `-1` and `-inf` are words while flags can follow.
pub fn words_last(arguments: Vec<OsString>) -> Vec<OsString> {
    let (mut flags, mut words) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().skip(1);
    while let Some(argument) = rest.next() {
        match argument.as_encoded_bytes() {
            b"--" => words.extend(rest.by_ref()),
            b"--durability" => flags.extend([argument].into_iter().chain(rest.next())),
            [b'-', b'-', ..] => flags.push(argument),
            [b'-', ..] if words.len() <= 2 => flags.push(argument),
            _ => words.push(argument),
        }
    }
    match words.split_first() {
        Some((&name, words)) if name == "exec" => {
            let (start, end_of_flags) = ([&arguments[0], name], "--".into());
            let all = start.into_iter().chain(flags).chain([&end_of_flags]);
            all.chain(words.iter().copied()).cloned().collect()
        }
        _ => arguments,
    }
}

/// The database, opened no further than the commands so far have needed.
enum Handle {
    Unopened,
    /// If the file does not exist, an empty database answers, in case a later line creates it.
    Reading(Db),
    Writing(Db),
}

struct Run {
    file: PathBuf,
    flags: Flags,
    handle: Handle,
    /// Why the last try found no file.
    absence: Option<rungdb::Error>,
}

impl Exec {
    /// Tells whether every command succeeded.
    pub fn run(self, flags: Flags) -> Result<bool> {
        let mut run = Run { file: self.file, flags, handle: Handle::Unopened, absence: None };
        let words = Vec::from_iter(self.words.iter().map(|word| word.as_encoded_bytes().into()));
        let succeeded = if words.is_empty() {
            run.script()?
        } else {
            let reply = run.execute(&words)?;
            run.require_file()?;
            print(&reply, flags.json)?;
            reply.is_ok()
        };
        run.require_file()?;
        if let Handle::Writing(db) = run.handle {
            db.close()?;
        }
        Ok(succeeded)
    }
}

impl Run {
    fn require_file(&self) -> Result<()> {
        self.absence.clone().map_or(Ok(()), |error| Err(error.into()))
    }

    fn script(&mut self) -> Result<bool> {
        let (mut input, mut line, mut succeeded) = (BufReader::new(io::stdin()), Vec::new(), true);
        for number in 1u64.. {
            // While it waits it must neither fall behind, nor keep a writer from reusing space.
            if input.buffer().is_empty() && !matches!(self.handle, Handle::Writing(_)) {
                self.handle = Handle::Unopened;
            }
            line.clear();
            let len = input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
            ensure!((len as u64) < LONGEST_LINE, "line {number} is over {LONGEST_LINE} bytes");
            if len == 0 {
                break;
            }
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if text.is_empty() || text.starts_with(b"#") {
                continue;
            }
            let reply = match split_command(text) {
                Ok(words) => self.execute(&words)?,
                Err(error) => Err(format!("ERR {error}")),
            };
            // With nobody to hear of them, the remaining commands are not run.
            match print(&reply, self.flags.json) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(false),
                printed => printed?,
            }
            if let Err(error) = reply {
                show::note(format_args!("line {number}: {error}"));
                succeeded = false;
            }
        }
        Ok(succeeded)
    }

    /// The reply, or the text of an error reply. Fails if the file does.
    fn execute(&mut self, words: &[Bytes]) -> Result<Result<Reply, String>> {
        let is_write = words.first().and_then(Command::find).is_some_and(Command::is_write);
        loop {
            match &self.handle {
                Handle::Writing(db) => return reply(db, words),
                _ if is_write => {
                    // A reader that stayed would keep the writer from reusing space.
                    self.handle = Handle::Unopened;
                    let db = open::for_writing(&self.file, self.flags.durability)?;
                    (self.handle, self.absence) = (Handle::Writing(db), None);
                }
                Handle::Reading(db) => return reply(db, words),
                Handle::Unopened => {
                    let opened = open::for_reading(&self.file);
                    self.absence =
                        opened.clone().err().filter(|error| error.kind() == ErrorKind::NotFound);
                    self.handle = Handle::Reading(if self.absence.is_some() {
                        Db::in_memory()
                    } else {
                        opened
                    }?);
                }
            }
        }
    }
}

fn reply(db: &Db, words: &[Bytes]) -> Result<Result<Reply, String>> {
    use ErrorKind::{Corrupt, DiskFull, Io};
    match db.execute(words) {
        Err(error) if matches!(error.kind(), Corrupt | DiskFull | Io) => Err(error.into()),
        outcome => Ok(outcome.map_err(|error| error.to_string())),
    }
}

fn print(reply: &Result<Reply, String>, json: bool) -> io::Result<()> {
    let mut line = match reply {
        Ok(reply) if json => to_json(reply),
        Ok(reply) => reply.to_string().into(),
        Err(error) if json => [&b"error:"[..], &quoted(error.as_bytes())].concat(),
        Err(error) => format!("(error) {}", show::text(error)).into(),
    };
    line.push(b'\n');
    io::stdout().write_all(&line)
}

fn to_json(reply: &Reply) -> Vec<u8> {
    match reply {
        Reply::Status(bytes) | Reply::Bulk(bytes) => quoted(bytes),
        Reply::Integer(number) => number.to_string().into(),
        Reply::Array(items) => {
            [&b"["[..], &Vec::from_iter(items.iter().map(to_json)).join(&b','), b"]"].concat()
        }
        _ => b"null".into(),
    }
}

/// As in redis-cli, bytes that are not UTF-8 pass unchanged.
fn quoted(bytes: &[u8]) -> Vec<u8> {
    let mut json = vec![b'"'];
    for chunk in bytes.utf8_chunks() {
        let text = serde_json::Value::from(chunk.valid()).to_string();
        json.extend([&text.as_bytes()[1..text.len() - 1], chunk.invalid()].concat());
    }
    json.push(b'"');
    json
}
