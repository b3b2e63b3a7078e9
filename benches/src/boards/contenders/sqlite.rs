//! A board on SQLite, with prepared statements and a covering index in the order of ranks.
//!
//! A *sort key* is a negated score. An *arrival* orders the members who have the same one, and is
//! one more than that of the last of them, so no commit has to write a counter.
//!
//! Counting index entries would make a rank O(n). So a table holds the number of members in each
//! bucket of sort keys. A rank adds up the wide buckets ahead of the member, the narrow ones within
//! the member's wide bucket, and the index entries within the last bucket.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, Params};

use super::OpenBoard;
use crate::boards::interface::{Board, LIST_LENGTH, Shape, first_rank_around};
use crate::contenders::sqlite::Sqlite;
use crate::contenders::{Digest, MISSING, Mode};
use crate::workload::Pick;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS entries (
        ranking INTEGER, member BLOB, sort_key REAL NOT NULL, arrival INTEGER NOT NULL,
        PRIMARY KEY (ranking, member)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_rank ON entries (ranking, sort_key, arrival);
    CREATE TABLE IF NOT EXISTS buckets (
        ranking INTEGER, width INTEGER, start INTEGER, members INTEGER NOT NULL,
        PRIMARY KEY (width, ranking, start)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS rankings (ranking INTEGER PRIMARY KEY, members INTEGER NOT NULL);";

const FIND: &str = "SELECT sort_key, arrival FROM entries WHERE ranking = ?1 AND member = ?2";
const NEXT_ARRIVAL: &str =
    "SELECT coalesce(max(arrival), 0) + 1 FROM entries WHERE ranking = ?1 AND sort_key = ?2";
const INSERT: &str = "INSERT INTO entries VALUES (?1, ?2, ?3, ?4)";
const UPDATE: &str =
    "UPDATE entries SET sort_key = ?3, arrival = ?4 WHERE ranking = ?1 AND member = ?2";
const ADD_TO_BUCKET: &str = "INSERT INTO buckets VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET members = members + excluded.members";
const ADD_MEMBERS: &str = "INSERT INTO rankings VALUES (?1, ?2)
    ON CONFLICT DO UPDATE SET members = members + excluded.members";
const MEMBERS: &str = "SELECT members FROM rankings WHERE ranking = ?1";
/// Takes the ranking, the width and start of the wide bucket and of the narrow one, and a position.
const RANK: &str = "SELECT 1
    + (SELECT coalesce(sum(members), 0) FROM buckets WHERE ranking = ?1 AND width = ?2 AND start < ?3)
    + (SELECT coalesce(sum(members), 0) FROM buckets
        WHERE ranking = ?1 AND width = ?4 AND start >= ?3 AND start < ?5)
    + (SELECT count(*) FROM entries WHERE ranking = ?1 AND sort_key >= ?5 AND sort_key < ?6)
    + (SELECT count(*) FROM entries WHERE ranking = ?1 AND sort_key = ?6 AND arrival < ?7)";
const BEFORE: &str = "SELECT member, sort_key FROM entries
    WHERE ranking = ?1 AND (sort_key, arrival) < (?2, ?3) ORDER BY sort_key DESC, arrival DESC";
const ONWARDS: &str = "SELECT member, sort_key FROM entries
    WHERE ranking = ?1 AND (sort_key, arrival) >= (?2, ?3) ORDER BY sort_key, arrival";

/// The widths of the buckets, widest first. They suit scores of up to about 10,000. On a small
/// board, narrow buckets would cost a commit more than they save a rank.
fn bucket_widths(members: u32) -> &'static [i64] {
    match members {
        ..10_000 => &[256],
        10_000..300_000 => &[256, 4],
        _ => &[128, 1],
    }
}

fn bucket_start(sort_key: f64, width: i64) -> i64 {
    (sort_key.floor() as i64).div_euclid(width) * width
}

#[derive(Clone, Copy)]
struct Position {
    sort_key: f64,
    arrival: i64,
}

struct SqliteBoard {
    store: Sqlite,
    shape: Shape,
    today: Vec<u32>,
}

pub fn open(folder: &Path, mode: Mode, shape: Shape) -> Result<OpenBoard> {
    let store = Sqlite::open(folder, mode, SCHEMA)?;
    // Otherwise the planner looks at bound values, and prepares some statements again for each call.
    store.connection().set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    let board = SqliteBoard { store: store.clone(), shape, today: shape.ranking_ids(0) };
    Ok(OpenBoard { board: Box::new(board), store: Box::new(store) })
}

impl SqliteBoard {
    fn ranking<'a>(&self, connection: &'a Connection, id: u32) -> Ranking<'a> {
        Ranking { connection, id, widths: bucket_widths(self.shape.members) }
    }

    /// Calls `read` for each pick, with the first period's ranking, in a transaction for each.
    fn read_each(
        &self,
        picks: &[Pick],
        mut read: impl FnMut(&Ranking, Position) -> Result<()>,
    ) -> Result<()> {
        let connection = self.store.connection();
        let ranking = self.ranking(&connection, self.today[0]);
        for pick in picks {
            execute(&connection, "BEGIN", [])?;
            read(&ranking, ranking.find(pick)?.context(MISSING)?)?;
            execute(&connection, "COMMIT", [])?;
        }
        Ok(())
    }
}

impl Board for SqliteBoard {
    fn load(&mut self, days_ago: u32, picks: &[Pick]) -> Result<()> {
        let connection = self.store.connection();
        execute(&connection, "BEGIN IMMEDIATE", [])?;
        for id in self.shape.ranking_ids(days_ago) {
            self.ranking(&connection, id).load(picks)?;
        }
        execute(&connection, "COMMIT", [])
    }

    fn submit(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let connection = self.store.connection();
        for pick in picks {
            execute(&connection, "BEGIN IMMEDIATE", [])?;
            for &id in &self.today {
                let ranking = self.ranking(&connection, id);
                let position = ranking.add_points(pick)?;
                answers.outcome(ranking.rank(position)?, -position.sort_key);
            }
            execute(&connection, "COMMIT", [])?;
        }
        Ok(())
    }

    fn standing(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.read_each(picks, |ranking, position| {
            answers.standing(ranking.rank(position)?, -position.sort_key, ranking.members()?);
            Ok(())
        })
    }

    fn around(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.read_each(picks, |ranking, position| {
            let rank = ranking.rank(position)?;
            let first_rank = first_rank_around(rank, ranking.members()?);
            let mut list = ranking.scan(BEFORE, position, rank - first_rank)?;
            list.reverse();
            list.extend(ranking.scan(ONWARDS, position, LIST_LENGTH - list.len() as u64)?);
            add_entries(&list, first_rank, answers);
            Ok(())
        })
    }

    fn top(&mut self, answers: &mut Digest) -> Result<()> {
        let connection = self.store.connection();
        let start = Position { sort_key: f64::NEG_INFINITY, arrival: 0 };
        let list = self.ranking(&connection, self.today[0]).scan(ONWARDS, start, LIST_LENGTH)?;
        add_entries(&list, 1, answers);
        Ok(())
    }
}

/// A member's name and sort key.
type Entry = ([u8; 14], f64);

fn add_entries(list: &[Entry], first_rank: u64, answers: &mut Digest) {
    for ((member, sort_key), rank) in list.iter().zip(first_rank..) {
        answers.entry(rank, member, -sort_key);
    }
}

/// The statements on one ranking. The caller begins and ends the transaction.
struct Ranking<'a> {
    connection: &'a Connection,
    id: u32,
    widths: &'static [i64],
}

impl Ranking<'_> {
    fn load(&self, picks: &[Pick]) -> Result<()> {
        let mut buckets = BTreeMap::new();
        for pick in picks {
            crate::interrupt::check()?;
            let sort_key = -f64::from(pick.initial_points());
            execute(self.connection, INSERT, (self.id, &pick.name, sort_key, pick.index))?;
            for &width in self.widths {
                *buckets.entry((width, bucket_start(sort_key, width))).or_insert(0) += 1;
            }
        }
        for ((width, start), members) in buckets {
            execute(self.connection, ADD_TO_BUCKET, (self.id, width, start, members))?;
        }
        execute(self.connection, ADD_MEMBERS, (self.id, picks.len() as i64))
    }

    fn add_points(&self, pick: &Pick) -> Result<Position> {
        let old_sort_key = self.find(pick)?.map(|old| old.sort_key);
        let sort_key = old_sort_key.unwrap_or(0.0) - f64::from(pick.points());
        let arrival = self.number(NEXT_ARRIVAL, (self.id, sort_key))?;
        let write = if old_sort_key.is_some() { UPDATE } else { INSERT };
        execute(self.connection, write, (self.id, &pick.name, sort_key, arrival))?;
        if old_sort_key.is_none() {
            execute(self.connection, ADD_MEMBERS, (self.id, 1))?;
        }
        for &width in self.widths {
            let old_start = old_sort_key.map(|old| bucket_start(old, width));
            let new_start = bucket_start(sort_key, width);
            if old_start != Some(new_start) {
                execute(self.connection, ADD_TO_BUCKET, (self.id, width, new_start, 1))?;
                if let Some(old_start) = old_start {
                    execute(self.connection, ADD_TO_BUCKET, (self.id, width, old_start, -1))?;
                }
            }
        }
        Ok(Position { sort_key, arrival })
    }

    fn find(&self, pick: &Pick) -> Result<Option<Position>> {
        let found = self.connection.prepare_cached(FIND)?.query_row((self.id, &pick.name), |row| {
            Ok(Position { sort_key: row.get(0)?, arrival: row.get(1)? })
        });
        Ok(found.optional()?)
    }

    fn rank(&self, Position { sort_key, arrival }: Position) -> Result<u64> {
        // With one width the two buckets are the same, and no narrow ones lie between their starts.
        let wide = self.widths[0];
        let narrow = self.widths[self.widths.len() - 1];
        let wide_start = bucket_start(sort_key, wide);
        let narrow_start = bucket_start(sort_key, narrow);
        let parameters = (self.id, wide, wide_start, narrow, narrow_start, sort_key, arrival);
        Ok(self.number(RANK, parameters)? as u64)
    }

    fn members(&self) -> Result<u64> {
        Ok(self.number(MEMBERS, [self.id])? as u64)
    }

    /// The first `count` rows of [`BEFORE`] or [`ONWARDS`].
    fn scan(&self, query: &str, from: Position, count: u64) -> Result<Vec<Entry>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map((self.id, from.sort_key, from.arrival), |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        Ok(rows.take(count as usize).collect::<rusqlite::Result<_>>()?)
    }

    fn number(&self, query: &str, parameters: impl Params) -> Result<i64> {
        Ok(self.connection.prepare_cached(query)?.query_row(parameters, |row| row.get(0))?)
    }
}

fn execute(connection: &Connection, statement: &str, parameters: impl Params) -> Result<()> {
    connection.prepare_cached(statement)?.execute(parameters)?;
    Ok(())
}
