//! A board on kevy-embedded, with the keys of [`labels`].
//!
//! kevy's transactions cannot ask for a rank. So a submission reads its ranks after the commit, and
//! reads are separate calls. That is exact as long as one thread has the board, as here.

use std::path::Path;

use anyhow::{Context, Result};
use kevy_embedded::Store;

use super::OpenBoard;
use super::labels::{self, Keys, Record, SEQUENCE};
use crate::boards::interface::{Board, LIST_LENGTH, Shape, first_rank_around};
use crate::contenders::kevy::Kevy;
use crate::contenders::{Digest, MISSING, Mode};
use crate::workload::Pick;

/// How the writes of a submission are made.
#[derive(Clone, Copy, PartialEq)]
pub enum Commit {
    /// In one `Store::atomic`, which copies the parts of each key that it changes.
    Atomic,
    /// As separate calls, so a crash can leave half a submission. This shows what `Atomic` costs.
    Plain,
}

struct KevyBoard {
    store: Store,
    shape: Shape,
    today: Vec<Keys>,
    commit: Commit,
    mode: Mode,
}

pub fn open(folder: &Path, mode: Mode, shape: Shape, commit: Commit) -> Result<OpenBoard> {
    // Plain calls share one explicit sync, where `Always` would make one for each.
    let store = Kevy::open(folder, if commit == Commit::Plain { Mode::Periodic } else { mode })?;
    let today = Keys::of_day(shape, 0);
    let board = KevyBoard { store: store.0.clone(), shape, today, commit, mode };
    Ok(OpenBoard { board: Box::new(board), store: Box::new(store) })
}

/// Makes the writes of a submission, and pushes the member's new record in each ranking. It is a
/// macro because a store and its transaction have the same methods, but no trait in common.
macro_rules! write_submission {
    ($writer:expr, $rankings:expr, $pick:expr, $records:expr) => {{
        let sequence = $writer.incr(SEQUENCE)? as u64;
        for keys in $rankings {
            let mut sort_key = -f64::from($pick.points());
            let stored = $writer.hget(&keys.records, &$pick.name)?;
            if let Some(old) = stored.and_then(|bytes| Record::decode(&bytes).ok()) {
                sort_key += old.sort_key;
                $writer.zrem(&keys.order, &[&old.label($pick)])?;
            }
            let new = Record::new(sort_key, sequence);
            $writer.zadd(&keys.order, &[(sort_key, &new.label($pick))])?;
            $writer.hset(&keys.records, &[(&$pick.name, &new.encode())])?;
            $records.push(new);
        }
    }};
}

impl KevyBoard {
    fn rank(&self, keys: &Keys, pick: &Pick, record: Record) -> Result<u64> {
        Ok(self.store.zrank(&keys.order, &record.label(pick))?.context(MISSING)? as u64 + 1)
    }

    /// A member's rank and score in the first period, and the number of members there.
    fn standing_of(&self, pick: &Pick) -> Result<(u64, f64, u64)> {
        let keys = &self.today[0];
        let record =
            Record::decode(&self.store.hget(&keys.records, &pick.name)?.context(MISSING)?)?;
        let members = self.store.zcard(&keys.order)? as u64;
        Ok((self.rank(keys, pick, record)?, -record.sort_key, members))
    }

    fn list_from(&self, first_rank: u64, answers: &mut Digest) -> Result<()> {
        let start = first_rank as i64 - 1;
        let list =
            self.store.zrange(&self.today[0].order, start, start + LIST_LENGTH as i64 - 1)?;
        for ((label, sort_key), rank) in list.iter().zip(first_rank..) {
            answers.entry(rank, labels::member(label)?, -sort_key);
        }
        Ok(())
    }
}

impl Board for KevyBoard {
    fn load(&mut self, days_ago: u32, picks: &[Pick]) -> Result<()> {
        for batch in picks.chunks(1000) {
            crate::interrupt::check()?;
            let last_sequence = self.store.incr_by(SEQUENCE, batch.len() as i64)? as u64;
            let records = Record::initial(batch, last_sequence);
            let encoded = Vec::from_iter(
                batch.iter().zip(records).map(|(pick, it)| (pick, it, it.label(pick), it.encode())),
            );
            let order = Vec::from_iter(
                encoded.iter().map(|(_, record, label, _)| (record.sort_key, &label[..])),
            );
            let fields = Vec::from_iter(
                encoded.iter().map(|(pick, .., bytes)| (&pick.name[..], &bytes[..])),
            );
            for keys in Keys::of_day(self.shape, days_ago) {
                self.store.zadd(&keys.order, &order)?;
                self.store.hset(&keys.records, &fields)?;
            }
        }
        Ok(())
    }

    fn submit(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let mut records = Vec::new();
        for pick in picks {
            match self.commit {
                Commit::Atomic => self.store.atomic(|transaction| {
                    write_submission!(transaction, &self.today, pick, records);
                    Ok(())
                })?,
                Commit::Plain => {
                    write_submission!(self.store, &self.today, pick, records);
                    if self.mode == Mode::Synced {
                        self.store.fsync_aof()?;
                    }
                }
            }
            for (keys, record) in self.today.iter().zip(records.drain(..)) {
                answers.outcome(self.rank(keys, pick, record)?, -record.sort_key);
            }
        }
        Ok(())
    }

    fn standing(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            let (rank, score, members) = self.standing_of(pick)?;
            answers.standing(rank, score, members);
        }
        Ok(())
    }

    fn around(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            let (rank, _, members) = self.standing_of(pick)?;
            self.list_from(first_rank_around(rank, members), answers)?;
        }
        Ok(())
    }

    fn top(&mut self, answers: &mut Digest) -> Result<()> {
        self.list_from(1, answers)
    }
}
