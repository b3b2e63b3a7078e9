//! A real Redis. Each batch is one pipeline; a closed folder holds the RDB alone.

pub mod connection;
pub mod server;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;

use self::connection::Connection;
use self::server::Server;
pub use self::server::version;
use super::digest::Digest;
use super::interface::{Client, Mode, Store};
use crate::interrupt;
use crate::process::Baseline;
use crate::workload::{BOARD, Pick};

pub struct Redis {
    server: Server,
    control: Connection,
    baseline: Baseline,
    /// Where the AOF is, if there is one.
    aof_folder: Option<PathBuf>,
}

impl Redis {
    pub fn open(folder: &Path, mode: Mode) -> Result<Self> {
        let (server, control) = Server::start(folder)?;
        let baseline = Baseline::now(server.pid())?;
        let mut redis = Self { server, control, baseline, aof_folder: None };
        redis.wait_for(&["loading:0"])?;
        // A Redis that starts with its AOF on ignores the RDB, so the AOF is turned on afterwards.
        if mode != Mode::Reading {
            let fsync: &[u8] = if mode == Mode::Synced { b"always" } else { b"everysec" };
            redis.control.call(&[
                b"CONFIG",
                b"SET",
                b"appendfsync",
                fsync,
                b"appendonly",
                b"yes",
            ])?;
            redis.aof_folder = Some(folder.join("appendonlydir"));
            redis.flush()?;
        }
        Ok(redis)
    }

    pub fn connect(&self) -> Result<Connection> {
        Connection::open(&self.server.socket())
    }

    /// Waits until `INFO persistence` shows all of these lines.
    fn wait_for(&mut self, lines: &[&str]) -> Result<()> {
        loop {
            let info = self.control.persistence_info()?;
            if lines.iter().all(|wanted| info.lines().any(|line| line == *wanted)) {
                return Ok(());
            }
            interrupt::check()?;
            thread::sleep(Duration::from_micros(200));
        }
    }
}

impl Store for Redis {
    fn client(&self) -> Result<Box<dyn Client>> {
        Ok(Box::new(self.connect()?))
    }

    fn flush(&mut self) -> Result<()> {
        // Redis has no command that syncs its AOF at once; the caller's sync of the disk leaves
        // its timer nothing to write.
        self.wait_for(&["aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0"])
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.flush()?;
        self.control.call(&[b"SAVE"])?;
        drop(self.server);
        if let Some(folder) = self.aof_folder {
            fs::remove_dir_all(folder)?;
        }
        Ok(())
    }

    fn server(&self) -> Option<Baseline> {
        Some(self.baseline)
    }
}

impl Connection {
    /// Sends a command for each pick in one write, then reads as many replies.
    pub fn pipeline(
        &mut self,
        picks: &[Pick],
        queue: impl Fn(&mut Self, &Pick),
        mut read: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        picks.iter().for_each(|pick| queue(self, pick));
        self.send()?;
        picks.iter().try_for_each(|_| read(self))
    }
}

impl Client for Connection {
    fn load_board(&mut self, picks: &[Pick]) -> Result<()> {
        self.begin(2 + 2 * picks.len());
        self.word(b"ZADD");
        self.word(BOARD);
        for pick in picks {
            self.word(itoa::Buffer::new().format(pick.score()).as_bytes());
            self.word(&pick.name);
        }
        self.send()?;
        self.integer().map(drop)
    }

    fn zincrby(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.pipeline(
            picks,
            |redis, pick| {
                let mut digits = itoa::Buffer::new();
                let increment = digits.format(pick.increment()).as_bytes();
                redis.queue(&[b"ZINCRBY", BOARD, increment, &pick.name]);
            },
            |redis| {
                answers.score(redis.score()?);
                Ok(())
            },
        )
    }

    fn zrevrank(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.pipeline(
            picks,
            |redis, pick| redis.queue(&[b"ZREVRANK", BOARD, &pick.name]),
            |redis| {
                answers.number(redis.integer()?);
                Ok(())
            },
        )
    }

    fn zscore(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.pipeline(
            picks,
            |redis, pick| redis.queue(&[b"ZSCORE", BOARD, &pick.name]),
            |redis| {
                answers.score(redis.score()?);
                Ok(())
            },
        )
    }

    fn top_ten(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.pipeline(
            picks,
            |redis, _| redis.queue(&[b"ZREVRANGE", BOARD, b"0", b"9", b"WITHSCORES"]),
            |redis| {
                for _ in 0..redis.array_length()? / 2 {
                    answers.bytes(redis.bulk()?);
                    answers.score(redis.score()?);
                }
                Ok(())
            },
        )
    }

    fn set(&mut self, picks: &[Pick], _: &mut Digest) -> Result<()> {
        self.pipeline(
            picks,
            |redis, pick| redis.queue(&[b"SET", &pick.name, &pick.value()]),
            Self::status,
        )
    }

    fn get(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.pipeline(
            picks,
            |redis, pick| redis.queue(&[b"GET", &pick.name]),
            |redis| {
                answers.bytes(redis.bulk()?);
                Ok(())
            },
        )
    }
}
