//! `dbtool exec`, and the running of command lines, which the shell shares.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use rungdb::{Bytes, Reply, split_command};

use crate::arguments::Flags;
use crate::decode::decoded;
use crate::session::{self, Session};
use crate::{secrets, show};

/// The limit on a line of stdin. It has room for the longest string with every byte escaped, and
/// its key.
const LONGEST_LINE: u64 = 2100 << 20;

const EXAMPLES: &str = "\
Examples:
  dbtool exec game.db ZRANGE board 0 -1 WITHSCORES
  dbtool exec game.db --json < commands.txt
  dbtool exec game.db -- SET option --verbose";

/// Run one command, or one for each line of stdin
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Exec {
    /// The database, which the first write creates
    file: PathBuf,
    /// The command and its arguments. Only those that start with two hyphens need `--` before them
    #[arg(value_name = "COMMAND")]
    words: Vec<OsString>,
}

/// The errors in a reply, including those nested in arrays.
fn errors(reply: &Reply) -> Vec<&Bytes> {
    match reply {
        Reply::Error(error) => vec![error],
        Reply::Array(items) => items.iter().flat_map(errors).collect(),
        _ => Vec::new(),
    }
}

fn print(words: &[Bytes], reply: &Reply, flags: Flags) -> io::Result<()> {
    io::stdout().write_all(&show::reply::lines(words, reply, flags.json, false))
}

/// Closes the session. Fails if its file never existed, or if a MULTI was left open.
fn finish(mut session: Session) -> Result<()> {
    session.close()?;
    session.require_file()?;
    ensure!(!session.is_queueing(), "MULTI was not followed by EXEC, so its commands were not run");
    Ok(())
}

impl Exec {
    /// Returns whether every command succeeded.
    pub fn run(self, flags: Flags) -> Result<bool> {
        let mut session = Session::new(self.file, flags.writing);
        let words = Vec::from_iter(self.words.iter().map(|word| word.as_encoded_bytes().into()));
        if words.is_empty() {
            return script(session, flags, |_, _| Ok(None));
        }
        // The reply to an unknown command would repeat it, password and all.
        ensure!(!secrets::is_url(&self.words[0].to_string_lossy()), "a URL is no command");
        let reply = session.execute(&words)?;
        session.require_file()?;
        print(&words, &reply, flags)?;
        if let Some(hint) = session::hint(&words, &reply) {
            show::note(hint);
        }
        finish(session)?;
        Ok(errors(&reply).is_empty())
    }
}

/// The result of running one line of input.
pub enum LineOutcome {
    /// The line was a Redis command. These are its words and its reply.
    Replied(Vec<Bytes>, Reply),
    /// The line was a built-in of the shell, which has printed its own output.
    Done,
    /// The line asks to leave the shell.
    Quit,
}

/// Splits a line into words. An unquoted `#` with more words after it is refused, since it could be
/// an argument or start a comment. SORT is exempt, because `GET #` is part of its syntax.
fn split(line: &[u8]) -> Result<Vec<Bytes>> {
    let words = split_command(line)?;
    let count_hashes = |words: &[Bytes]| words.iter().filter(|word| *word == "#").count();
    if count_hashes(&words) > 0 && !words[0].to_ascii_lowercase().starts_with(b"sort") {
        // Masking each `#` before white space changes the count only if one of them is unquoted.
        let is_lone_hash =
            |at: usize| line[at] == b'#' && line.get(at + 1).is_some_and(u8::is_ascii_whitespace);
        let masked = Vec::from_iter(
            (0..line.len()).map(|at| if is_lone_hash(at) { b'_' } else { line[at] }),
        );
        ensure!(
            count_hashes(&split_command(masked)?) == count_hashes(&words),
            "a comment needs a line of its own, and a # that is an argument needs quotes"
        );
    }
    Ok(words)
}

/// Runs a line as a Redis command, unless `run_builtin` handles it.
pub fn run_line(
    session: &mut Session,
    line: &[u8],
    run_builtin: impl Fn(&Session, &[Bytes]) -> Result<Option<LineOutcome>>,
) -> Result<LineOutcome> {
    let words = match split(line) {
        Ok(words) => words,
        Err(error) => {
            return Ok(LineOutcome::Replied(Vec::new(), session.refuse(format!("ERR {error}"))));
        }
    };
    match run_builtin(session, &words)? {
        Some(outcome) => Ok(outcome),
        None => session.execute(&words).map(|reply| LineOutcome::Replied(words, reply)),
    }
}

/// Runs each line of stdin as [`run_line`] does, and returns whether all of them succeeded.
pub fn script(
    mut session: Session,
    flags: Flags,
    run_builtin: impl Fn(&Session, &[Bytes]) -> Result<Option<LineOutcome>>,
) -> Result<bool> {
    let mut input = BufReader::new(decoded(io::stdin(), encoding_rs::UTF_8));
    let mut line = Vec::new();
    let mut succeeded = true;
    for number in 1u64.. {
        if input.buffer().is_empty() {
            session.stop_reading();
        }
        line.clear();
        let len = input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        ensure!((len as u64) < LONGEST_LINE, "line {number} is over {LONGEST_LINE} bytes");
        let text = line.trim_ascii();
        if len == 0 {
            break;
        } else if text.is_empty() || text.starts_with(b"#") {
            continue;
        }
        let at_line = |error| anyhow!("line {number}: {error}");
        let (words, reply) = match run_line(&mut session, text, &run_builtin).map_err(at_line)? {
            LineOutcome::Replied(words, reply) => (words, reply),
            LineOutcome::Done => continue,
            LineOutcome::Quit => break,
        };
        // Once stdout is closed nobody would see their replies, so the remaining commands are not run.
        match print(&words, &reply, flags) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                session.close()?;
                return Ok(false);
            }
            printed => printed?,
        }
        for error in errors(&reply) {
            let hint = session::hint(&words, &reply).map(|hint| format!("; {hint}"));
            show::note(format_args!("line {number}: {error}{}", hint.unwrap_or_default()));
            succeeded = false;
        }
    }
    finish(session)?;
    Ok(succeeded)
}
