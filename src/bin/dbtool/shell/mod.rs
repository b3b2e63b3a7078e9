//! `dbtool shell`. It has the file open only while a command runs.

mod editing;
mod help;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use rungdb::{Bytes, split_command};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::look::Look;
use crate::session::{self, Session};
use crate::{Flags, exec, open, show, suggest};

/// Type commands, with history, completion and hints
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dbtool shell game.db\n  dbtool game.db")]
pub struct Shell {
    /// The database, which the first write creates
    file: PathBuf,
}

#[derive(Parser)]
#[command(name = "", no_binary_name = true)]
struct Dotted {
    #[command(subcommand)]
    look: Look,
}

impl Shell {
    pub fn run(self, flags: Flags) -> Result<bool> {
        let mut session = Session::new(self.file.clone(), flags.durability);
        if !io::stdin().is_terminal() {
            return exec::script(session, flags);
        }
        let config =
            Config::builder().completion_type(CompletionType::List).history_ignore_space(true);
        let mut editor =
            Editor::<_, FileHistory>::with_config(config.max_history_size(1000)?.build())?;
        editor.set_helper(Some(editing::Helper { file: self.file.clone() }));
        // Without a place for it, the history lasts as long as the shell.
        let history = dirs::home_dir().unwrap_or_default().join(".dbtool_history");
        _ = editor.load_history(&history);

        if self.file.exists() {
            let keys = show::count(open::snapshot(&self.file)?.dbsize()?, "key");
            eprintln!("{keys}. Type help, or press Tab; Ctrl-D leaves.");
        } else {
            let (name, hint) = (self.file.display(), suggest::path(&self.file));
            show::note(format_args!("{name} does not exist, and the first write creates it{hint}"));
        }
        let name = show::text(self.file.file_name().unwrap_or_default().as_encoded_bytes());
        loop {
            let prompt = format!("{name}{}> ", if session.is_queueing() { "(TX)" } else { "" });
            let pasted = match editor.readline(&prompt) {
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => "quit".into(),
                line => line.inspect(|line| _ = editor.add_history_entry(line))?,
            };
            _ = editor.append_history(&history);
            for line in pasted
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
            {
                if ["quit", "exit"]
                    .iter()
                    .any(|word| line.trim_start_matches('.').eq_ignore_ascii_case(word))
                {
                    if session.is_queueing() {
                        show::note("the commands since MULTI were not run");
                    }
                    return Ok(true);
                }
                if let Err(error) = obey(&mut session, line, flags).and(session.close()) {
                    show::note(error);
                }
            }
        }
    }
}

fn obey(session: &mut Session, line: &str, flags: Flags) -> Result<()> {
    let words = split_command(line);
    let name = words.iter().flatten().next().map(|name| name.to_string().to_lowercase());
    let reply = match (name.as_deref().unwrap_or_default(), &words) {
        ("help" | ".help" | "?", Ok(words)) => return show::print(help::about(words.get(1))?),
        (name, Ok(words)) if name.starts_with('.') => {
            return look(session, &name[1..], &words[1..], flags);
        }
        (_, Ok(words)) => session.execute(words)?,
        (_, Err(error)) => session.refuse(format!("ERR {error}")),
    };
    let words = words.unwrap_or_default();
    io::stdout().write_all(&show::reply::lines(&words, &reply, flags.json, true))?;
    session::hint(&words, &reply).inspect(|hint| show::note(hint));
    Ok(())
}

/// Runs one of the subcommands that look.
fn look(session: &Session, name: &str, words: &[Bytes], flags: Flags) -> Result<()> {
    #[cfg(unix)]
    let argument = |word: &Bytes| std::os::unix::ffi::OsStringExt::from_vec(word.to_vec());
    #[cfg(not(unix))]
    let argument = |word: &Bytes| word.to_string().into();
    let start: [OsString; 2] = [name.into(), session.file.clone().into()];
    match Dotted::try_parse_from(start.into_iter().chain(words.iter().map(argument))) {
        Ok(Dotted { look }) => look.run(flags),
        Err(usage) => Ok(usage.print()?),
    }
}
