//! SQLite in WAL mode, with a table for each job and prepared statements.
//!
//! The locking mode stays `NORMAL`, which lets other processes read the file, as rungdb does.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;

use super::digest::Digest;
use super::interface::{Client, MISSING, Mode, Store};
use crate::workload::Pick;

/// The cache and the map each hold the whole file. Checkpoints come a tenth as often as by
/// default, which spreads their two syncs over more writes.
const SETUP: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA cache_size = -1048576;
    PRAGMA mmap_size = 2000000000;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 10000;";

/// The tables of the speed table's jobs.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS board (member BLOB PRIMARY KEY, score REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_score ON board (score, member);
    CREATE TABLE IF NOT EXISTS strings (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;";

const ZADD: &str = "INSERT INTO board VALUES (?1, ?2)
    ON CONFLICT (member) DO UPDATE SET score = excluded.score";
const ZINCRBY: &str = "INSERT INTO board VALUES (?1, ?2)
    ON CONFLICT (member) DO UPDATE SET score = score + excluded.score RETURNING score";
/// Two counts, so that the long scan compares nothing at each row.
const ZREVRANK: &str = "SELECT (SELECT count(*) FROM board WHERE score > me.score)
    + (SELECT count(*) FROM board WHERE score = me.score AND member > me.member)
    FROM board AS me WHERE member = ?1";
const ZSCORE: &str = "SELECT score FROM board WHERE member = ?1";
const TOP_TEN: &str = "SELECT member, score FROM board ORDER BY score DESC, member DESC LIMIT 10";
const SET: &str = "INSERT INTO strings VALUES (?1, ?2)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value";
const GET: &str = "SELECT value FROM strings WHERE key = ?1";

/// Threads share one connection. SQLite admits one writer at a time anyway, and separate
/// connections would sleep in the busy handler and void each other's caches.
#[derive(Clone)]
pub struct Sqlite(Arc<Mutex<Connection>>);

impl Sqlite {
    pub fn open(folder: &Path, mode: Mode, schema: &str) -> Result<Self> {
        let connection = Connection::open(folder.join("bench.sqlite"))?;
        // Its busy handler keeps no queue, so one of several processes can lose for a whole round.
        connection.busy_timeout(Duration::from_secs(60))?;
        let synchronous = if mode == Mode::Synced { "FULL" } else { "NORMAL" };
        connection.pragma_update(None, "synchronous", synchronous)?;
        connection.execute_batch(SETUP)?;
        connection.execute_batch(schema)?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().expect("no thread panics while it holds the connection")
    }
}

impl Store for Sqlite {
    fn client(&self) -> Result<Box<dyn Client>> {
        Ok(Box::new(self.clone()))
    }

    fn flush(&mut self) -> Result<()> {
        // SQLite has no timer: its checkpoints run inside the commits that are timed.
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.connection().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

impl Client for Sqlite {
    fn load_board(&mut self, picks: &[Pick]) -> Result<()> {
        let mut connection = self.connection();
        let transaction = connection.transaction()?;
        let mut statement = transaction.prepare_cached(ZADD)?;
        for pick in picks {
            statement.execute((&pick.name, f64::from(pick.score())))?;
        }
        drop(statement);
        Ok(transaction.commit()?)
    }

    fn load_strings(&mut self, picks: &[Pick]) -> Result<()> {
        self.connection().execute_batch("BEGIN")?;
        self.set(picks, &mut Digest::default())?;
        Ok(self.connection().execute_batch("COMMIT")?)
    }

    fn zincrby(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(ZINCRBY)?;
        for pick in picks {
            let mut rows = statement.query((&pick.name, f64::from(pick.increment())))?;
            answers.score(rows.next()?.context(MISSING)?.get(0)?);
            // The last step commits; dropping the rows would too, but would hide a failure.
            ensure!(rows.next()?.is_none(), "an upsert returned two rows");
        }
        Ok(())
    }

    fn zrevrank(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(ZREVRANK)?;
        for pick in picks {
            answers.number(statement.query_row([&pick.name], |row| row.get::<_, u32>(0))?.into());
        }
        Ok(())
    }

    fn zscore(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(ZSCORE)?;
        for pick in picks {
            answers.score(statement.query_row([&pick.name], |row| row.get(0))?);
        }
        Ok(())
    }

    fn top_ten(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(TOP_TEN)?;
        for _ in picks {
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                answers.bytes(row.get_ref(0)?.as_blob()?);
                answers.score(row.get(1)?);
            }
        }
        Ok(())
    }

    fn set(&mut self, picks: &[Pick], _: &mut Digest) -> Result<()> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(SET)?;
        for pick in picks {
            statement.execute((&pick.name, &pick.value()))?;
        }
        Ok(())
    }

    fn get(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(GET)?;
        for pick in picks {
            let mut rows = statement.query([&pick.name])?;
            answers.bytes(rows.next()?.context(MISSING)?.get_ref(0)?.as_blob()?);
        }
        Ok(())
    }
}
