//! The lines of a ranking that a read wants, as the script found them at one moment.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::error::Result;
use crate::leaderboard::lines::Lines;
use crate::remote::Answer;
use crate::types::Bytes;

struct Line {
    member: Bytes,
    cost: f64,
    rank: u64,
    metadata: Option<Bytes>,
}

#[derive(Default)]
pub(in crate::leaderboard) struct Excerpt {
    count: u64,
    total: f64,
    lines: BTreeMap<u64, Line>,
    positions: HashMap<Bytes, u64>,
}

impl Excerpt {
    pub(super) fn read(answer: Answer) -> Result<Self> {
        let [count, total, lines] = answer.array()?;
        let lines = lines.each(|line| {
            let [position, member, cost, rank, metadata] = line.array()?;
            let (member, metadata) = (member.bytes()?, metadata.optional(Answer::bytes)?);
            let line = Line { member, cost: cost.parse()?, rank: rank.integer()?, metadata };
            Ok((position.integer()?, line))
        })?;
        Ok(Self {
            count: count.integer()?,
            total: total.parse::<f64>()? + 0.0,
            positions: lines.iter().map(|(position, it)| (it.member.clone(), *position)).collect(),
            lines: lines.into_iter().collect(),
        })
    }

    fn line(&self, position: u64) -> Result<&Line> {
        self.lines.get(&position).ok_or_else(Answer::unexpected)
    }
}

impl Lines for Excerpt {
    fn count(&self) -> Result<u64> {
        Ok(self.count)
    }

    fn total(&self) -> Result<f64> {
        Ok(self.total)
    }

    fn locate(&self, member: &[u8]) -> Result<Option<(f64, u64)>> {
        Ok(self.positions.get(member).map(|position| (self.lines[position].cost, *position)))
    }

    fn cheaper(&self, cost: f64) -> Result<u64> {
        Ok(self.lines.iter().rfind(|(_, line)| line.cost < cost).map_or(0, |(last, _)| last + 1))
    }

    fn cost(&self, position: u64) -> Result<Option<f64>> {
        Ok(Some(self.line(position)?.cost))
    }

    fn rank(&self, _: f64, position: u64) -> Result<u64> {
        Ok(self.line(position)?.rank)
    }

    fn run(&self, offset: u64, count: u64) -> Result<Vec<(Bytes, f64)>> {
        let positions = offset..offset.saturating_add(count).min(self.count);
        positions.map(|at| self.line(at).map(|line| (line.member.clone(), line.cost))).collect()
    }

    fn metadata(&self, member: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.positions.get(member).and_then(|position| self.lines[position].metadata.clone()))
    }
}
