//! A reference model of a board, made of plain vectors that are indexed by score.
//!
//! All periods are loaded alike and get the same submissions, so one ranking stands for them all.

use anyhow::Result;

use super::interface::{Board, LIST_LENGTH, Shape, first_rank_around};
use crate::contenders::Digest;
use crate::workload::Pick;

pub struct Model {
    periods: usize,
    /// Each member's score, by index.
    scores: Vec<usize>,
    /// For each score, the members who have it, in the order in which they reached it.
    tied: Vec<Vec<u32>>,
    /// For each score, how many members have a higher one.
    higher: Vec<u64>,
}

impl Model {
    /// A model of today's rankings just after they are loaded.
    pub fn loaded(shape: Shape) -> Result<Self> {
        let mut model = Self {
            periods: shape.periods.len(),
            scores: vec![0; shape.members as usize],
            tied: Vec::new(),
            higher: Vec::new(),
        };
        model.load(0, &Vec::from_iter((0..shape.members).map(Pick::initial)))?;
        Ok(model)
    }

    /// Puts a member last among those with `score`. The caller must update `higher`.
    fn place(&mut self, member: u32, score: usize) {
        if score >= self.tied.len() {
            self.tied.resize(score + 1, Vec::new());
            self.higher.resize(score + 1, 0);
        }
        self.scores[member as usize] = score;
        self.tied[score].push(member);
    }

    fn rank_and_score(&self, member: u32) -> (u64, f64) {
        let score = self.scores[member as usize];
        let earlier = self.tied[score].iter().take_while(|&&other| other != member).count();
        (self.higher[score] + earlier as u64 + 1, score as f64)
    }

    fn members(&self) -> u64 {
        self.scores.len() as u64
    }

    fn list_from(&self, first_rank: u64, answers: &mut Digest) {
        for rank in (first_rank..=self.members()).take(LIST_LENGTH as usize) {
            let score = self.higher.partition_point(|&higher| higher >= rank);
            let member = self.tied[score][(rank - self.higher[score] - 1) as usize];
            answers.entry(rank, &Pick::initial(member).name, score as f64);
        }
    }
}

impl Board for Model {
    fn load(&mut self, _: u32, picks: &[Pick]) -> Result<()> {
        picks.iter().for_each(|pick| self.place(pick.index, pick.initial_points() as usize));
        for score in (1..self.tied.len()).rev() {
            self.higher[score - 1] = self.higher[score] + self.tied[score].len() as u64;
        }
        Ok(())
    }

    fn submit(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            let old = self.scores[pick.index as usize];
            let new = old + pick.points() as usize;
            self.tied[old].retain(|&member| member != pick.index);
            self.place(pick.index, new);
            self.higher[old..new].iter_mut().for_each(|higher| *higher += 1);
            let (rank, score) = self.rank_and_score(pick.index);
            (0..self.periods).for_each(|_| answers.outcome(rank, score));
        }
        Ok(())
    }

    fn standing(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            let (rank, score) = self.rank_and_score(pick.index);
            answers.standing(rank, score, self.members());
        }
        Ok(())
    }

    fn around(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        for pick in picks {
            let (rank, _) = self.rank_and_score(pick.index);
            self.list_from(first_rank_around(rank, self.members()), answers);
        }
        Ok(())
    }

    fn top(&mut self, answers: &mut Digest) -> Result<()> {
        self.list_from(1, answers);
        Ok(())
    }
}
