//! The counts that INFO reports.

use std::collections::BTreeMap;
use std::time::Duration;

use hashbrown::HashMap;

use crate::command::Answer;

/// The most codes that errors are counted by. A script can make up any number of them.
const ERROR_CODES: usize = 128;
const LONGEST_ERROR_CODE: usize = 32;

#[derive(Default)]
pub(super) struct CommandCounts {
    pub calls: u64,
    pub time: Duration,
    /// The calls that were refused without running.
    pub rejected: u64,
    /// The calls that ran, and gave an error.
    pub failed: u64,
}

/// The counts since the start, or since CONFIG RESETSTAT.
#[derive(Default)]
pub(super) struct Statistics {
    /// By the name of the command, or `command|subcommand`.
    pub commands: HashMap<&'static str, CommandCounts>,
    /// The error replies, by their code.
    pub errors: BTreeMap<String, u64>,
    /// The most memory that has been seen in use.
    pub peak_memory: usize,
}

impl Statistics {
    pub fn count_call(&mut self, name: &'static str, time: Duration, answer: Option<&Answer>) {
        let counts = self.commands.entry(name).or_default();
        counts.calls += 1;
        counts.time += time;
        if let Some(Answer::Error(text)) = answer {
            counts.failed += 1;
            self.count_error(text);
        }
    }

    /// Counts a request that was refused with `error`. An unknown command has no `name`.
    pub fn count_rejection(&mut self, name: Option<&'static str>, error: &Answer) {
        if let Some(name) = name {
            self.commands.entry(name).or_default().rejected += 1;
        }
        if let Answer::Error(text) = error {
            self.count_error(text);
        }
    }

    fn count_error(&mut self, text: &[u8]) {
        let start = text.iter().take(LONGEST_ERROR_CODE).take_while(|it| it.is_ascii_uppercase());
        let code = String::from_iter(start.copied().map(char::from));
        let has_room = self.errors.len() < ERROR_CODES || self.errors.contains_key(&code);
        let code = if has_room && !code.is_empty() { code } else { "ERR".into() };
        *self.errors.entry(code).or_default() += 1;
    }
}
