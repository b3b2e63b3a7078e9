//! rungdb's `Leaderboard`, with default settings but for its periods and `Keep::Sum`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rungdb::leaderboard::{self, Entry, Keep, SubmitOptions};
use rungdb::{Leaderboard, Options};

use super::OpenBoard;
use crate::boards::interface::{Board, LIST_LENGTH, Period, Shape};
use crate::contenders::rungdb::Rungdb;
use crate::contenders::{Digest, MISSING, Mode};
use crate::workload::{Pick, wednesday_noon};

const DAY: Duration = Duration::from_secs(86_400);

struct RungdbBoard(Leaderboard);

pub fn open(folder: &Path, mode: Mode, shape: Shape, options: Options) -> Result<OpenBoard> {
    // The clock runs, but from noon, so that no day ends during a run.
    let opened = Instant::now();
    let options = options.clock(move || wednesday_noon() + opened.elapsed());
    let store = Rungdb::open(options, folder, mode)?;
    let periods = shape.periods.iter().map(|period| match period {
        Period::Day => leaderboard::Period::Day,
        Period::Week => leaderboard::Period::Week,
        Period::AllTime => leaderboard::Period::AllTime,
    });
    let board = Leaderboard::settings().keep(Keep::Sum).periods(periods).open(&store.0, "b")?;
    Ok(OpenBoard { board: Box::new(RungdbBoard(board)), store: Box::new(store) })
}

impl Board for RungdbBoard {
    fn load(&mut self, days_ago: u32, picks: &[Pick]) -> Result<()> {
        let options = SubmitOptions::new().at(wednesday_noon() - DAY * days_ago);
        for batch in picks.chunks(1000) {
            crate::interrupt::check()?;
            let scores = batch.iter().map(|pick| (pick.name, pick.initial_points(), &options));
            self.0.submit_many(scores)?;
        }
        Ok(())
    }

    fn submit(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            for outcome in self.0.submit(pick.name, pick.points())?.outcomes() {
                answers.outcome(outcome.rank.context(MISSING)?, outcome.score);
            }
        }
        Ok(())
    }

    fn standing(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            let standing = self.0.standing(pick.name)?.context(MISSING)?;
            answers.standing(standing.rank, standing.score, standing.count);
        }
        Ok(())
    }

    fn around(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            add_entries(&self.0.around(pick.name, LIST_LENGTH)?, answers);
        }
        Ok(())
    }

    fn top(&mut self, answers: &mut Digest) -> Result<()> {
        add_entries(&self.0.top(LIST_LENGTH)?, answers);
        Ok(())
    }
}

fn add_entries(entries: &[Entry], answers: &mut Digest) {
    entries.iter().for_each(|entry| answers.entry(entry.rank, &entry.member, entry.score));
}
