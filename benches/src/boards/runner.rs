//! One contender's open board, timed a round at a time and checked against a model of its own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::contenders::OpenBoard;
use super::interface::{Request, Shape};
use super::jobs::AROUND;
use super::model::Model;
use crate::contenders::{Contender, Digest, Mode};
use crate::measure::sender::Sender;
use crate::measure::settle::settle;
use crate::workload::Picks;

pub struct Runner {
    contender: Contender,
    mode: Mode,
    members: u32,
    last_seed: u64,
    model: Model,
    // Fields drop in this order: the board, then its folder.
    open: OpenBoard,
    folder: TempDir,
}

impl Runner {
    /// Opens the loaded board in `folder`.
    pub fn open(contender: Contender, folder: TempDir, mode: Mode, shape: Shape) -> Result<Self> {
        let mut open = OpenBoard::open(contender, folder.path(), mode, shape)?;
        // An index that is built in the background must not use up the warm-up.
        settle(open.store.as_mut(), folder.path())?;
        let model = Model::loaded(shape)?;
        Ok(Self { contender, mode, members: shape.members, last_seed: 0, model, open, folder })
    }

    /// Runs a round that is not timed, to fill the caches.
    pub fn warm_up(&mut self, request: Request, length: Duration) -> Result<()> {
        let mut sender = self.next_sender();
        let board = self.open.board.as_mut();
        sender
            .send_until(Instant::now() + length, |picks, answers| request(board, picks, answers))
            .context(self.contender.title())?;
        self.finish(request, &sender).context(self.contender.title())
    }

    /// Returns the seconds per request.
    pub fn round(&mut self, request: Request, length: Duration) -> Result<f64> {
        let mut sender = self.next_sender();
        let OpenBoard { board, store } = &mut self.open;
        let cost = sender
            .time(
                length,
                || store.checkpoints(),
                |picks, answers| request(board.as_mut(), picks, answers),
            )
            .context(self.contender.title())?;
        self.finish(request, &sender).context(self.contender.title())?;
        Ok(cost)
    }

    fn next_sender(&mut self) -> Sender {
        self.last_seed += 1;
        Sender::new(self.mode, Picks::new(self.last_seed, self.members))
    }

    /// Checks a round's answers, and waits for the background work that it caused.
    fn finish(&mut self, request: Request, sender: &Sender) -> Result<()> {
        let expected = sender.replay(|picks, answers| request(&mut self.model, picks, answers))?;
        ensure!(sender.answers == expected, "its answers are wrong");

        // A submission always ranks last among its ties, so only a later read shows their order.
        let touched = sender.first_picks(100);
        let mut actual = Digest::default();
        let mut expected = Digest::default();
        AROUND(self.open.board.as_mut(), &touched, &mut actual)?;
        AROUND(&mut self.model, &touched, &mut expected)?;
        ensure!(actual == expected, "what was written does not read back");
        settle(self.open.store.as_mut(), self.folder.path())
    }
}
