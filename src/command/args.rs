//! Taking a command's arguments from the front, with Redis's errors for bad ones.

use std::ops::RangeInclusive;

use crate::algo::number;
use crate::error::{Error, Result};
use crate::types::{Expiry, ListEnd, ZEnd};

/// The words of a command, or some of them.
pub(crate) type Words<'a> = &'a [&'a [u8]];

/// A command's subcommands: the name of each as `command|subcommand`, and its arity.
pub(crate) type Subcommands = &'static [(&'static str, i8)];

/// A command's name, and the numbers of words that it accepts.
#[derive(Debug)]
pub(crate) struct Signature {
    /// The name, in lower case.
    pub name: &'static str,
    /// As in Redis: the number of words with the name, or if negative the least number.
    pub arity: i8,
    pub subcommands: Subcommands,
}

/// The words after the command's name that are not yet taken.
#[derive(Clone)]
pub(crate) struct Args<'a> {
    /// The name of the command, or `command|subcommand`, in lower case as errors give it.
    pub command: &'static str,
    /// The command or subcommand as it was typed.
    pub typed_name: &'a [u8],
    /// The subcommand in lower case, or empty if there is none.
    pub subcommand: &'static str,
    /// The options that the handler has parsed, as far as keyspace events depend on them.
    pub noted: NotedOptions,
    remaining: Words<'a>,
}

/// What a handler notes of its options, for the function in its entry that names keyspace events.
#[derive(Clone, Default)]
pub(crate) struct NotedOptions {
    /// The time given by EX, PX, EXAT or PXAT, or to SETEX or PSETEX.
    pub expiry: Option<Expiry>,
    /// Whether INCREX has ENX.
    pub keeps_deadline: bool,
    /// Whether INCREX has BYFLOAT.
    pub is_float: bool,
    /// Whether XADD has MAXLEN or MINID.
    pub trims: bool,
    /// The end of a list that LMPOP or LMOVE pops from.
    pub pop_end: Option<ListEnd>,
    /// The end of a list that LMOVE pushes to.
    pub push_end: Option<ListEnd>,
    /// The end of a sorted set that ZMPOP pops from.
    pub sorted_set_end: Option<ZEnd>,
}

pub(crate) fn syntax_error() -> Error {
    Error::invalid("syntax error")
}

pub(crate) fn int(word: &[u8]) -> Result<i64> {
    number::parse_int(word).ok_or_else(|| Error::invalid("value is not an integer or out of range"))
}

pub(crate) fn float(word: &[u8]) -> Result<f64> {
    number::parse_float(word).ok_or_else(|| Error::invalid("value is not a valid float"))
}

/// Parses an integer of at least `least`. Anything else is the error `message`.
pub(crate) fn at_least(word: &[u8], least: u64, message: &'static str) -> Result<u64> {
    let number = number::parse_int(word).and_then(|number| u64::try_from(number).ok());
    number.filter(|&number| number >= least).ok_or_else(|| Error::invalid(message))
}

/// Parses an integer in `range`, with Redis's general error for one outside it.
pub(crate) fn within(word: &[u8], range: RangeInclusive<i64>) -> Result<i64> {
    let number = int(word)?;
    let min = range.start();
    let max = range.end();
    if range.contains(&number) {
        return Ok(number);
    }
    Err(Error::invalid(format!("value is out of range, value must between {min} and {max}")))
}

/// Parses the number of one of `count` databases.
pub(crate) fn database_number(word: &[u8], count: usize) -> Result<usize> {
    let number = usize::try_from(within(word, i32::MIN.into()..=i32::MAX.into())?).ok();
    number.filter(|&it| it < count).ok_or_else(|| Error::invalid("DB index is out of range"))
}

/// Whether `word` is `keyword`, in any letter case.
pub(crate) fn is_keyword(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

/// Fails with the error `message` unless `holds`.
pub(crate) fn require(holds: bool, message: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(message)) }
}

impl<'a> Args<'a> {
    pub fn new(command: &'static str, remaining: Words<'a>) -> Self {
        Self {
            command,
            typed_name: command.as_bytes(),
            subcommand: "",
            noted: NotedOptions::default(),
            remaining,
        }
    }

    /// The arguments of the command that `words` call. Checks the arity, and takes the subcommand.
    pub fn of(signature: &Signature, words: Words<'a>) -> Result<Self> {
        let mut args = Self { typed_name: words[0], ..Self::new(signature.name, &words[1..]) };
        args.check_arity(signature.arity, 1)?;
        if !signature.subcommands.is_empty() && !args.is_empty() {
            args.take_subcommand(signature.subcommands)?;
        }
        Ok(args)
    }

    /// The command or subcommand as it was typed, made fit for an error message.
    pub fn quoted_name(&self) -> String {
        Error::quote(self.typed_name, 128)
    }

    /// Fails unless the command has `arity` words, `taken` of which are its name. A negative arity
    /// is a least number.
    pub fn check_arity(&self, arity: i8, taken: usize) -> Result<()> {
        let least = usize::from(arity.unsigned_abs());
        let len = taken + self.len();
        if len == least || (arity < 0 && len > least) { Ok(()) } else { Err(self.arity_error()) }
    }

    pub fn arity_error(&self) -> Error {
        Error::invalid(format!("wrong number of arguments for '{}' command", self.command))
    }

    pub fn len(&self) -> usize {
        self.remaining.len()
    }

    pub fn is_empty(&self) -> bool {
        self.remaining.is_empty()
    }

    /// Takes the next word. A missing one is a syntax error.
    pub fn word(&mut self) -> Result<&'a [u8]> {
        self.remaining.split_off_first().copied().ok_or_else(syntax_error)
    }

    /// Takes the next `count` words.
    pub fn words(&mut self, count: usize) -> Result<Words<'a>> {
        self.remaining.split_off(..count).ok_or_else(syntax_error)
    }

    /// Takes all remaining words.
    pub fn remaining(&mut self) -> Words<'a> {
        std::mem::take(&mut self.remaining)
    }

    /// Takes all remaining words, two by two. An odd number is an arity error.
    pub fn pairs(&mut self) -> Result<impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a>> {
        let (pairs, []) = self.remaining().as_chunks() else { return Err(self.arity_error()) };
        Ok(pairs.iter().map(|&[first, second]| (first, second)))
    }

    /// Takes the optional count of a pop.
    pub fn pop_count(&mut self) -> Result<Option<u64>> {
        let count = |word| at_least(word, 0, "value is out of range, must be positive");
        self.remaining.split_off_first().copied().map(count).transpose()
    }

    /// Takes `numkeys key... end [COUNT count]`, and returns the keys, the end and the count.
    pub fn multi_pop<T: Copy>(&mut self, ends: &[(&str, T)]) -> Result<(Words<'a>, T, u64)> {
        let count = at_least(self.word()?, 1, "numkeys should be greater than 0")?;
        let keys = self.words(count.try_into().unwrap_or(usize::MAX))?;
        let end = self.choice(ends).ok_or_else(syntax_error)?;
        let count = match self.option("count", 1) {
            true => at_least(self.word()?, 1, "count should be greater than 0")?,
            false => 1,
        };
        self.end()?;
        Ok((keys, end, count))
    }

    /// Takes the optional `count [keyword]` of HRANDFIELD or ZRANDMEMBER. Returns the count, and
    /// whether the keyword was given.
    pub fn random_count(&mut self, keyword: &str) -> Result<Option<(i64, bool)>> {
        let Some(word) = self.remaining.split_off_first() else { return Ok(None) };
        let count = within(word, -i64::MAX..=i64::MAX)?;
        let flagged = self.flag(keyword);
        self.end()?;
        require(!flagged || count.abs() <= i64::MAX / 2, "value is out of range")?;
        Ok(Some((count, flagged)))
    }

    pub fn int(&mut self) -> Result<i64> {
        int(self.word()?)
    }

    /// Takes an integer. Anything else is the error `message`.
    pub fn int_or(&mut self, message: &'static str) -> Result<i64> {
        self.int().map_err(|_| Error::invalid(message))
    }

    /// Takes an integer. A negative one is the error `message`.
    pub fn non_negative(&mut self, message: &'static str) -> Result<u64> {
        self.int()?.try_into().map_err(|_| Error::invalid(message))
    }

    /// Takes the next word if it is `keyword`, in any letter case.
    pub fn flag(&mut self, keyword: &str) -> bool {
        self.option(keyword, 0)
    }

    /// Takes the next word if it is `keyword` and at least `values` more follow.
    pub fn option(&mut self, keyword: &str, values: usize) -> bool {
        let found = self.len() > values && is_keyword(self.remaining[0], keyword);
        if found {
            self.remaining = &self.remaining[1..];
        }
        found
    }

    /// Takes the next word if it is one of the keywords, and returns what goes with that.
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(keyword, _)| self.flag(keyword)).map(|(_, value)| *value)
    }

    fn take_subcommand(&mut self, known: Subcommands) -> Result<()> {
        let skipped = self.command.len() + 1;
        self.typed_name = self.word()?;
        let unknown = || {
            let command = self.command.to_uppercase();
            Error::invalid(format!(
                "unknown subcommand '{}'. Try {command} HELP.",
                self.quoted_name()
            ))
        };
        let &(name, arity) = known
            .iter()
            .find(|(name, _)| is_keyword(self.typed_name, &name[skipped..]))
            .ok_or_else(unknown)?;
        self.command = name;
        self.subcommand = &name[skipped..];
        self.check_arity(arity, 2)
    }

    /// Redis's error for a known subcommand with arguments that it does not accept.
    pub fn bad_subcommand(&self) -> Error {
        let name = self.quoted_name();
        let command = self.command.split('|').next().unwrap_or_default().to_uppercase();
        Error::invalid(format!(
            "unknown subcommand or wrong number of arguments for '{name}'. Try {command} HELP."
        ))
    }

    /// Fails with a syntax error if any word is left.
    pub fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(syntax_error()) }
    }
}
