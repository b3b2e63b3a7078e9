//! Completion and hints while a line is typed.

use std::borrow::Cow;
use std::path::PathBuf;

use rungdb::{Bytes, Command, Leaderboard, split_command};
use rustyline::Context;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};

use super::help::OWN;
use crate::{open, show};

const MOST_KEYS: usize = 500;
const WORDS: [&str; 7] = ["help", "quit", ".info", ".keys", ".peek", ".stats", ".top"];

pub struct Helper {
    pub file: PathBuf,
}

/// The finished words of `line`, where the next starts, and what there is of it.
fn split(line: &str) -> Option<(Vec<Bytes>, usize, Bytes)> {
    let starts = line.rmatch_indices(' ').map(|(at, _)| at + 1).chain([0]);
    starts.take(100).find_map(|start| {
        let before = split_command(&line[..start]).ok()?;
        let closed = ["", "\"", "'"]
            .iter()
            .find_map(|quote| split_command([&line[start..], quote].concat()).ok());
        Some((before, start, closed?.pop().unwrap_or_default()))
    })
}

impl Helper {
    fn keys(&self, prefix: &[u8], with_boards: bool) -> Option<Vec<Bytes>> {
        let db = open::snapshot(&self.file).ok()?;
        let pattern: Vec<u8> =
            prefix.iter().flat_map(|&byte| [b'\\', byte]).chain([b'*']).collect();
        let mut names = if with_boards { Leaderboard::names(&db).ok()? } else { Vec::new() };
        names.retain(|name| name.starts_with(prefix));
        names.extend(db.scan_iter(pattern).flatten().take(MOST_KEYS));
        Some(names)
    }
}

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let Some((before, start, typed)) = split(&line[..at]) else { return Ok((at, Vec::new())) };
        let keywords = |names: Vec<&str>| {
            let is_lower = typed.iter().any(u8::is_ascii_lowercase) || typed == ".";
            let cased = names
                .into_iter()
                .map(|name| if is_lower { name.to_lowercase() } else { name.to_uppercase() });
            Vec::from_iter(cased.filter(|name| name.as_bytes().starts_with(&typed)))
        };
        let mut found = match before.first().filter(|first| !first.eq_ignore_ascii_case(b"help")) {
            None => keywords(
                Command::all()
                    .map(Command::name)
                    .chain(OWN.map(|own| own.0))
                    .chain(WORDS)
                    .collect(),
            ),
            Some(first) => {
                let syntax = Command::find(first).map_or("", Command::syntax);
                let has_key_first = syntax.starts_with(|c: char| c.is_ascii_lowercase());
                let options = syntax.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| {
                    word.starts_with(|c: char| c.is_ascii_uppercase())
                        && (before.len() > 1 || !has_key_first)
                });
                let keys = self.keys(&typed, first.starts_with(b".")).unwrap_or_default();
                keys.iter().map(|key| show::word(key)).chain(keywords(options.collect())).collect()
            }
        };
        found.sort();
        found.dedup();
        if let [only] = &mut found[..] {
            only.push(' ');
        }
        Ok((start, found))
    }
}

/// It is only shown: no key takes it into the line.
pub struct Arguments(String);

impl Hint for Arguments {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Helper {
    type Hint = Arguments;

    /// The syntax, without the plain arguments at its start that are typed already.
    fn hint(&self, line: &str, at: usize, _: &Context) -> Option<Arguments> {
        let words = split_command(line).ok().filter(|_| at == line.len())?;
        let mut rest = Command::find(words.first()?)?.syntax();
        for _ in 1..words.len() {
            let (next, after) = rest.split_once(' ').unwrap_or((rest, ""));
            if !next.contains(['[', '(', '.']) && !after.starts_with('|') {
                rest = after;
            }
        }
        let space = if line.ends_with(' ') { "" } else { " " };
        (!rest.is_empty()).then(|| Arguments(format!("{space}{rest}")))
    }
}

impl Highlighter for Helper {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        console::style(hint).dim().to_string().into()
    }
}

impl rustyline::validate::Validator for Helper {}
impl rustyline::Helper for Helper {}
