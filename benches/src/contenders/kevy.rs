//! kevy-embedded, built with its core and persistence only: its indexes and replication would
//! add work to every write.

use std::path::Path;

use anyhow::{Context, Result};
use kevy_embedded::{AppendFsync, Config};

use super::digest::Digest;
use super::interface::{Client, MISSING, Mode, Store};
use crate::workload::{BOARD, Pick};

pub struct Kevy(pub kevy_embedded::Store);

impl Kevy {
    pub fn open(folder: &Path, mode: Mode) -> Result<Self> {
        let fsync = if mode == Mode::Synced { AppendFsync::Always } else { AppendFsync::EverySec };
        let config = Config::default().with_persist(folder).with_appendfsync(fsync);
        Ok(Self(kevy_embedded::Store::open(config)?))
    }
}

impl Store for Kevy {
    fn client(&self) -> Result<Box<dyn Client>> {
        Ok(Box::new(Self(self.0.clone())))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(self.0.fsync_aof()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        // A snapshot takes the place of kevy's AOF, as Redis's RDB does here.
        self.0.save_snapshot()?;
        Ok(self.0.shutdown()?)
    }
}

impl Client for Kevy {
    fn load_board(&mut self, picks: &[Pick]) -> Result<()> {
        let pairs: Vec<_> =
            picks.iter().map(|pick| (f64::from(pick.score()), &pick.name[..])).collect();
        self.0.zadd(BOARD, &pairs)?;
        Ok(())
    }

    fn zincrby(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            answers.score(self.0.zincrby(BOARD, f64::from(pick.increment()), &pick.name)?);
        }
        Ok(())
    }

    fn zrevrank(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        // kevy ranks from the bottom only. It is charged for the count once a batch, not per rank.
        let members = self.0.zcard(BOARD)?;
        for pick in picks {
            let rank = self.0.zrank(BOARD, &pick.name)?.context(MISSING)?;
            answers.number((members - 1 - rank) as u64);
        }
        Ok(())
    }

    fn zscore(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            answers.score(self.0.zscore(BOARD, &pick.name)?.context(MISSING)?);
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
            self.0.set(&pick.name, &pick.value())?;
        }
        Ok(())
    }

    fn get(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            // Borrowing the value spares the allocation that `get` makes.
            let found = self.0.get_with(&pick.name, |value| value.map(|v| answers.bytes(v)))?;
            found.context(MISSING)?;
        }
        Ok(())
    }
}
