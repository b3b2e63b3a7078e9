//! What a push and a pull have in common: finding what to copy, and comparing.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::super::load::board;
use super::super::sink::Sink;
use super::side::{Meter, Side};
use super::{Copied, Live};
use crate::algo::glob;
use crate::error::{Error, ErrorKind, Result};
use crate::types::Bytes;

/// Keys to a round trip, or to a transaction.
const BATCH: usize = 250;

/// A key that the target lacks, or has otherwise than the source.
pub(super) struct Job {
    pub key: Bytes,
    pub replaces: bool,
}

/// Hands the keys of some jobs to a sink, as far as the source has them.
pub(super) type Sender<'a> = &'a mut dyn FnMut(&mut dyn Sink) -> Result<()>;

/// Whether they must arrive together.
pub(super) fn are_kin(a: &Job, b: &Job) -> bool {
    board(&a.key).is_some_and(|start| b.key.starts_with(start))
}

pub(super) struct Run<'a, 'b> {
    live: &'a mut Live<'b>,
    source: Side<'a>,
    target: Side<'a>,
}

impl<'a, 'b> Run<'a, 'b> {
    pub fn new(live: &'a mut Live<'b>, source: Side<'a>, target: Side<'a>) -> Self {
        Self { live, source, target }
    }

    /// `deliver` does some jobs, each whole or not at all, and tells how many keys arrived.
    pub fn copy(mut self, deliver: impl Fn(&[Job], Sender) -> Result<u64>) -> Result<Copied> {
        let (keys, skipped) = self.list()?;
        let listed = keys.len() as u64;
        let (jobs, same) = self.survey(keys, "looking for keys that exist", false)?;
        let mut replaced = jobs.iter().filter(|job| job.replaces);
        if let Some(job) = replaced.next().filter(|_| !self.live.overwrite) {
            let more = match replaced.count() {
                0 => String::new(),
                more => format!(" (as do {more} more)"),
            };
            let cause = format!("it exists and differs{more}, and is not overwritten unasked");
            return Err(Error::new(ErrorKind::AlreadyExists, cause).at_key(&job.key));
        }

        let mut meter = Meter::start(&mut self.live.listener, "copying keys", jobs.len());
        let (mut rest, mut copied) = (&jobs[..], 0);
        while !rest.is_empty() {
            let end = (BATCH..rest.len()).find(|&at| !are_kin(&rest[at - 1], &rest[at]));
            let (batch, later) = rest.split_at(end.unwrap_or(rest.len()));
            let keys = Vec::from_iter(batch.iter().map(|job| job.key.clone()));
            copied += deliver(batch, &mut |sink| {
                keys.chunks(BATCH).try_for_each(|keys| self.source.send(keys, sink, &mut meter))
            })?;
            rest = later;
        }

        let mut keys = self.list()?.0;
        keys.extend(jobs.into_iter().map(|job| job.key));
        let differing = self.survey(keys, "comparing", true)?.0;
        Ok(Copied {
            keys: copied,
            same,
            expired: listed.saturating_sub(copied + same),
            skipped,
            differing: differing.into_iter().map(|job| job.key).collect(),
        })
    }

    /// The source's keys, and how many more it has of each type that we lack.
    fn list(&mut self) -> Result<(Vec<Bytes>, BTreeMap<String, u64>)> {
        Meter::start(&mut self.live.listener, "listing keys", 0);
        let (mut keys, mut unsupported) = (self.source.keys(&self.live.pattern)?, HashSet::new());
        let mut skipped = BTreeMap::new();
        for batch in keys.chunks(BATCH * 4) {
            for (key, name) in self.source.unsupported(batch)? {
                if !self.live.skip_unsupported {
                    let cause = format!(
                        "its type {name:?} is one that rungdb lacks, and it skips nothing unasked"
                    );
                    return Err(Error::new(ErrorKind::WrongType, cause).at_key(&key));
                }
                *skipped.entry(name.to_string()).or_default() += 1;
                unsupported.insert(key);
            }
        }
        keys.retain(|key| !unsupported.contains(key));
        Ok((keys, skipped))
    }

    /// Adds the target's own keys of the same leaderboards, which would pass for the source's.
    fn with_boards(&self, mut keys: Vec<Bytes>) -> Result<Vec<Bytes>> {
        let boards =
            HashSet::<Bytes>::from_iter(keys.iter().filter_map(|key| board(key)).map(Bytes::from));
        if !boards.is_empty() {
            keys.extend(self.target.keys(b"{lb:*")?.into_iter().filter(|key| {
                board(key).is_some_and(|it| boards.contains(it))
                    && glob::matches(&self.live.pattern, key)
            }));
        }
        keys.sort();
        keys.dedup();
        Ok(keys)
    }

    /// What differs, in byte order, and how many keys are the same. Until it `is_final`, a key that
    /// the target lacks is not read.
    fn survey(
        &mut self,
        keys: Vec<Bytes>,
        step: &'static str,
        is_final: bool,
    ) -> Result<(Vec<Job>, u64)> {
        let keys = self.with_boards(keys)?;
        let mut meter = Meter::start(&mut self.live.listener, step, 2 * keys.len());
        let (mut jobs, mut same) = (Vec::new(), 0);
        for batch in keys.chunks(BATCH) {
            let (before, theirs) = (meter.done, self.target.digests(batch, &mut meter)?);
            let is_read = |key: &Bytes| is_final || theirs.contains_key(key);
            let read = Vec::from_iter(batch.iter().filter(|key| is_read(key)).cloned());
            let ours = self.source.digests(&read, &mut meter)?;
            let both = |key, now| [&ours, &theirs].map(|side| side.get(key)?.at(now));
            // Whatever has expired by either clock may be missing from either side.
            let now = match read.iter().map(|key| both(key, i64::MIN)).all(|[a, b]| a == b) {
                true => i64::MIN,
                false => self.source.time()?.max(self.target.time()?),
            };
            for key in batch {
                let [a, b] = both(key, now);
                // What the source has lost since it was listed is no reason to remove anything.
                let is_lost = a.is_none() && !is_final && board(key).is_none();
                if !is_read(key) || (a != b && !is_lost) {
                    jobs.push(Job { key: key.clone(), replaces: theirs.contains_key(key) });
                }
                same += u64::from(a.is_some() && a == b);
            }
            meter.done = before + 2 * batch.len() as u64;
        }
        Ok((jobs, same))
    }
}
