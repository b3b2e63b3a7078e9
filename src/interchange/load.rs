//! Filling a database.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::sink::Sink;
use crate::algo::glob;
use crate::api::portable::{Heading, Piece};
use crate::db::Writer;
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Bytes, Expiry};

/// What an export or import did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// The keys that it moved.
    pub keys: u64,
    /// The keys that an import left out because they had expired, or held nothing.
    pub expired: u64,
    /// What else an import of RDB left out, in words for people, and how many of each.
    pub skipped: BTreeMap<String, u64>,
    /// The version in which an export wrote RDB. Redis 6.2 loads 9, Redis 7.2 and Valkey up to 11,
    /// Redis 7.4 up to 12, and Redis 8.8 all.
    pub rdb_version: Option<u16>,
}

/// What the keys of a leaderboard start with, if it is one of them.
pub(super) fn board(key: &[u8]) -> Option<&[u8]> {
    let tag = key.split_inclusive(|&byte| byte == b'}').next()?;
    key.get(..=tag.len()).filter(|start| start.starts_with(b"{lb:") && start.ends_with(b"}:"))
}

pub(super) struct Loader<'a, 'b> {
    pub db: &'a Writer<'b>,
    pub pattern: &'a [u8],
    pub overwrite: bool,
    /// Unless the key is passed over.
    pub current: Option<Heading>,
    /// Those whose old keys have been removed.
    pub boards: HashSet<Bytes>,
    pub moved: Moved,
}

impl Sink for Loader<'_, '_> {
    fn begin(&mut self, heading: Heading) -> Result<()> {
        self.current = Some(heading).filter(|heading| glob::matches(self.pattern, &heading.key));
        let Some(Heading { key, .. }) = &self.current else { return Ok(()) };
        if !self.overwrite && self.db.exists(key)? {
            let cause = "it exists, and is not overwritten unasked";
            return Err(Error::new(ErrorKind::AlreadyExists, cause).at_key(key));
        }
        // A leaderboard is replaced whole, or keys of the old one would pass for the new one's.
        if let Some(start) = board(key).filter(|_| self.overwrite)
            && self.boards.insert(start.into())
        {
            let old = self.db.keys([&glob::escaped(start)[..], b"*"].concat())?;
            self.db.del_many(old.iter().filter(|key| glob::matches(self.pattern, key)))?;
        }
        self.db.del(key).map(drop)
    }

    fn piece(&mut self, piece: Piece) -> Result<()> {
        let Some(Heading { key, .. }) = &self.current else { return Ok(()) };
        self.db.add_piece(key, piece).map_err(|error| error.at_key(key))
    }

    fn end(&mut self) -> Result<()> {
        let Some(Heading { key, deadline, .. }) = self.current.take() else { return Ok(()) };
        deadline.map(|at| self.db.expire(&key, Expiry::at_millis(at))).transpose()?;
        *if self.db.exists(&key)? { &mut self.moved.keys } else { &mut self.moved.expired } += 1;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
