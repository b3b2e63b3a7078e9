//! Which keys of a file are taken, and an account of the rest.

use std::collections::BTreeMap;

use crate::algo::glob;
use crate::error::{Error, ErrorKind, Result};
use crate::interchange::copied::keys_of_database;
use crate::types::Bytes;

pub(in crate::interchange) struct Choice<'a> {
    pub pattern: &'a [u8],
    pub database: Option<u64>,
    pub skips_unsupported: bool,
}

/// A file that will be refused is still read to its end, so that the error names all that is in
/// the way, and damage is not mistaken for it.
pub(super) struct Account<'a> {
    choice: Choice<'a>,
    /// How many keys match in each database that has any.
    databases: BTreeMap<u64, u64>,
    /// What we lack: how many there are, and the first key.
    lacked: BTreeMap<String, (u64, Option<Bytes>)>,
    left_out: BTreeMap<String, u64>,
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 16;
    let more = if items.len() > SHOWN { ", ..." } else { "" };
    Vec::from_iter(items.take(SHOWN)).join(", ") + more
}

impl<'a> Account<'a> {
    pub fn new(choice: Choice<'a>) -> Self {
        let (databases, lacked, left_out) = Default::default();
        Self { choice, databases, lacked, left_out }
    }

    /// Counts a key, and tells whether it is asked for.
    pub fn wants(&mut self, database: u64, key: &[u8]) -> bool {
        let matches = glob::matches(self.choice.pattern, key);
        *self.databases.entry(database).or_default() += u64::from(matches);
        matches && self.choice.database.is_none_or(|chosen| chosen == database)
    }

    /// Notes something that we have no type for. A pattern asks for keys alone.
    pub fn lack(&mut self, what: String, key: Option<Bytes>) {
        if key.is_some() || self.choice.pattern == b"*" {
            self.lacked.entry(what).or_insert((0, key)).0 += 1;
        }
    }

    /// Notes a loss that is too slight to refuse a file for.
    pub fn leave_out(&mut self, what: &str, count: u64) {
        if count > 0 {
            *self.left_out.entry(what.into()).or_default() += count;
        }
    }

    fn is_ambiguous(&self) -> bool {
        let mut used = self.databases.values().filter(|&&keys| keys > 0);
        self.choice.database.is_none() && used.nth(1).is_some()
    }

    fn has_unskipped(&self) -> bool {
        !self.lacked.is_empty() && !self.choice.skips_unsupported
    }

    /// Whether the file will be refused, whatever else comes.
    pub fn is_hopeless(&self) -> bool {
        self.has_unskipped() || self.is_ambiguous()
    }

    /// What was left out, unless the file is refused for it.
    pub fn close(mut self) -> Result<BTreeMap<String, u64>> {
        let chosen = self.choice.database;
        let count = |(number, keys): (&u64, &u64)| {
            format!("{number} ({keys} {})", if *keys == 1 { "key" } else { "keys" })
        };
        let databases = listed(self.databases.iter().map(count));
        if self.is_ambiguous() {
            return Err(Error::invalid(format!("it has the databases {databases}; choose one")));
        }
        if let Some(chosen) = chosen.filter(|it| !self.databases.contains_key(it))
            && !self.databases.is_empty()
        {
            let cause = format!("it has no database {chosen}, but {databases}; choose one");
            return Err(Error::invalid(cause));
        }
        if self.has_unskipped() {
            let all = listed(self.lacked.iter().map(|(what, (count, key))| match key {
                Some(key) => format!("{what} ({count}, such as {:?})", Error::quote(key, 100)),
                None => format!("{what} ({count})"),
            }));
            let cause = format!("rungdb has no place for its {all}, and skips nothing unasked");
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        for (number, keys) in std::mem::take(&mut self.databases) {
            if chosen.is_some_and(|chosen| chosen != number) {
                self.leave_out(&keys_of_database(number), keys);
            }
        }
        self.left_out.extend(self.lacked.into_iter().map(|(what, (count, _))| (what, count)));
        Ok(self.left_out)
    }
}
