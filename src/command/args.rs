//! Taking a command's arguments from the front, with Redis's errors for bad ones.

use crate::algo::number;
use crate::error::{Error, Result};

/// The words after the command's name that are not yet taken.
pub(super) struct Args<'a> {
    /// In lower case, as errors give it.
    pub command: &'static str,
    rest: &'a [&'a [u8]],
}

pub(super) fn syntax_error() -> Error {
    Error::invalid("syntax error")
}

pub(super) fn int(word: &[u8]) -> Result<i64> {
    number::parse_int(word).ok_or_else(|| Error::invalid("value is not an integer or out of range"))
}

pub(super) fn float(word: &[u8]) -> Result<f64> {
    number::parse_float(word).ok_or_else(|| Error::invalid("value is not a valid float"))
}

impl<'a> Args<'a> {
    pub fn new(command: &'static str, rest: &'a [&'a [u8]]) -> Self {
        Self { command, rest }
    }

    /// A user's word as Redis puts it in an error: up to a NUL, at most `limit` bytes, one line.
    pub fn quote(word: &[u8], limit: usize) -> String {
        let len = word.iter().take(limit).take_while(|&&byte| byte != 0).count();
        String::from_utf8_lossy(&word[..len]).replace(['\r', '\n'], " ")
    }

    pub fn wrong_count(&self) -> Error {
        Error::invalid(format!("wrong number of arguments for '{}' command", self.command))
    }

    pub fn len(&self) -> usize {
        self.rest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next word. A missing one is a syntax error.
    pub fn word(&mut self) -> Result<&'a [u8]> {
        self.rest.split_off_first().copied().ok_or_else(syntax_error)
    }

    /// The next `count` words.
    pub fn words(&mut self, count: usize) -> Result<&'a [&'a [u8]]> {
        self.rest.split_off(..count).ok_or_else(syntax_error)
    }

    /// All remaining words.
    pub fn rest(&mut self) -> &'a [&'a [u8]] {
        std::mem::take(&mut self.rest)
    }

    pub fn int(&mut self) -> Result<i64> {
        int(self.word()?)
    }

    pub fn float(&mut self) -> Result<f64> {
        float(self.word()?)
    }

    /// Takes the next word if it is `keyword`, in any letter case.
    pub fn flag(&mut self, keyword: &str) -> bool {
        self.option(keyword, 0)
    }

    /// Takes the next word if it is `keyword` and at least `values` more follow.
    pub fn option(&mut self, keyword: &str, values: usize) -> bool {
        let found = self.len() > values && self.rest[0].eq_ignore_ascii_case(keyword.as_bytes());
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    /// Any word left over is a syntax error.
    pub fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(syntax_error()) }
    }
}
