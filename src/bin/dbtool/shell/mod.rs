//! `dbtool shell`. The shell has the file open only while a command runs.

mod editing;
mod help;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Parser;
use rungdb::Bytes;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::arguments::Flags;
use crate::exec::LineOutcome;
use crate::look::InspectCommand;
use crate::session::{self, Session};
use crate::{exec, open, show, suggest};

/// Type commands, with history, completion and hints
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dbtool shell game.db\n  dbtool game.db")]
pub struct Shell {
    /// The database, which the first write creates
    file: PathBuf,
}

#[derive(Parser)]
#[command(name = "", no_binary_name = true)]
struct DotCommand {
    #[command(subcommand)]
    look: InspectCommand,
}

impl Shell {
    pub fn run(self, flags: Flags) -> Result<bool> {
        let mut session = Session::new(self.file.clone(), flags.writing);
        if !io::stdin().is_terminal() {
            return exec::script(session, flags, |session, words| {
                run_builtin(session, words, flags)
            });
        }
        let config =
            Config::builder().completion_type(CompletionType::List).history_ignore_space(true);
        let mut editor =
            Editor::<_, FileHistory>::with_config(config.max_history_size(1000)?.build())?;
        editor.set_helper(Some(editing::Helper { file: self.file.clone() }));
        // If the history file cannot be read or written, the history lasts only as long as the shell.
        let history = dirs::home_dir().unwrap_or_default().join(".dbtool_history");
        _ = editor.load_history(&history);

        if self.file.exists() {
            let keys = show::count(open::snapshot(&self.file)?.dbsize()?, "key");
            eprintln!("{keys}. Type help, or press Tab; Ctrl-D leaves.");
        } else {
            let name = self.file.display();
            let hint = suggest::path(&self.file);
            show::note(format_args!("{name} does not exist, and the first write creates it{hint}"));
        }
        let name = show::text(self.file.file_name().unwrap_or_default().as_encoded_bytes());
        loop {
            let prompt = format!("{name}{}> ", if session.is_queueing() { "(TX)" } else { "" });
            let pasted = match editor.readline(&prompt) {
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => "quit".into(),
                Err(error) => return Err(error.into()),
                Ok(line) => {
                    _ = editor.add_history_entry(&line);
                    line
                }
            };
            // The commands would show an encrypted file's data.
            if crate::key::of(&self.file).is_none() {
                _ = editor.append_history(&history);
            }
            for line in pasted
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
            {
                let outcome = run_and_print(&mut session, line, flags);
                let closed = session.close();
                match closed.and(outcome) {
                    Ok(LineOutcome::Quit) if session.is_queueing() => {
                        show::note("the commands since MULTI were not run");
                        return Ok(true);
                    }
                    Ok(LineOutcome::Quit) => return Ok(true),
                    Ok(_) => {}
                    Err(error) => show::note(error),
                }
            }
        }
    }
}

/// Runs `quit`, `help` or a dot command. Returns `None` for any other line.
fn run_builtin(session: &Session, words: &[Bytes], flags: Flags) -> Result<Option<LineOutcome>> {
    match &*words.first().map(|name| name.to_string().to_lowercase()).unwrap_or_default() {
        "quit" | "exit" | ".quit" | ".exit" => return Ok(Some(LineOutcome::Quit)),
        "help" | ".help" | "?" => show::print(help::about(words.get(1))?)?,
        name if name.starts_with('.') => look(session, &name[1..], &words[1..], flags)?,
        _ => return Ok(None),
    }
    Ok(Some(LineOutcome::Done))
}

fn run_and_print(session: &mut Session, line: &str, flags: Flags) -> Result<LineOutcome> {
    let outcome = exec::run_line(session, line.as_bytes(), |session, words| {
        run_builtin(session, words, flags)
    })?;
    if let LineOutcome::Replied(words, reply) = &outcome {
        io::stdout().write_all(&show::reply::lines(words, reply, flags.json, true))?;
        if let Some(hint) = session::hint(words, reply) {
            show::note(hint);
        }
    }
    Ok(outcome)
}

/// Runs a dot command such as `.keys`, by parsing it as the subcommand of that name on the
/// session's file. The file argument is left out of its usage text.
fn look(session: &Session, name: &str, words: &[Bytes], flags: Flags) -> Result<()> {
    #[cfg(unix)]
    let argument = |word: &Bytes| std::os::unix::ffi::OsStringExt::from_vec(word.to_vec());
    #[cfg(not(unix))]
    let argument = |word: &Bytes| word.to_string().into();
    let start: [OsString; 2] = [name.into(), session.file.clone().into()];
    match DotCommand::try_parse_from(start.into_iter().chain(words.iter().map(argument))) {
        Ok(DotCommand { look }) => look.run(flags),
        Err(usage) => {
            let text = usage.render().to_string();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with("<FILE>"));
            let text = Vec::from_iter(lines).join("\n").replace(" <FILE>", "");
            if !usage.use_stderr() {
                return show::print(text.split("\nExample").next().unwrap_or_default().trim_end());
            }
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            bail!("{}; type help", Vec::from_iter(cause.split_whitespace()).join(" "))
        }
    }
}
