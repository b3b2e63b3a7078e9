//! rungdb, through its public API and with default options but for durability and sharing.

use std::path::Path;

use anyhow::{Context, Result};
use rungdb::{Db, Durability, Options};

use super::digest::Digest;
use super::interface::{Checkpoints, Client, MISSING, Mode, Store};
use crate::workload::{BOARD, Pick};

pub struct Rungdb(pub Db);

impl Rungdb {
    pub fn open(options: Options, folder: &Path, mode: Mode) -> Result<Self> {
        let durability = if mode == Mode::Synced { Durability::Sync } else { Durability::Periodic };
        Ok(Self(options.durability(durability).open(folder.join("bench.db"))?))
    }
}

/// Takes time in proportion to the number of keys, which `Db::info` counts.
pub fn checkpoints(db: &Db) -> Result<Checkpoints> {
    let info = db.info()?;
    Ok(Checkpoints { completed: info.checkpoints, wal_bytes: info.log_bytes })
}

impl Store for Rungdb {
    fn client(&self) -> Result<Box<dyn Client>> {
        Ok(Box::new(Self(self.0.clone())))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.0.close()?)
    }

    fn checkpoints(&self) -> Result<Option<Checkpoints>> {
        checkpoints(&self.0).map(Some)
    }
}

impl Client for Rungdb {
    fn load_board(&mut self, picks: &[Pick]) -> Result<()> {
        self.0.zadd_many(BOARD, picks.iter().map(|pick| (&pick.name, f64::from(pick.score()))))?;
        Ok(())
    }

    fn zincrby(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            answers.score(self.0.zincrby(BOARD, pick.name, f64::from(pick.increment()))?);
        }
        Ok(())
    }

    fn zrevrank(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            answers.number(self.0.zrevrank(BOARD, pick.name)?.context(MISSING)?);
        }
        Ok(())
    }

    fn zscore(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            answers.score(self.0.zscore(BOARD, pick.name)?.context(MISSING)?);
        }
        Ok(())
    }

    fn top_ten(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for _ in picks {
            for (member, score) in &self.0.zrevrange(BOARD, 0, 9)? {
                answers.bytes(member);
                answers.score(*score);
            }
        }
        Ok(())
    }

    fn set(&mut self, picks: &[Pick], _: &mut Digest) -> Result<()> {
        for pick in picks {
            self.0.set(pick.name, pick.value())?;
        }
        Ok(())
    }

    fn get(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            answers.bytes(&self.0.get(pick.name)?.context(MISSING)?);
        }
        Ok(())
    }
}
