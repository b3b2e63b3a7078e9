//! Sorted-set commands.

mod combine;
mod members;
mod pops;
mod ranges;

use super::answer::Answer;
use super::spec::Command;
use crate::types::Bytes;

pub(super) const COMMANDS: &[&[Command]] =
    &[members::COMMANDS, ranges::COMMANDS, pops::COMMANDS, combine::COMMANDS];

fn listed(members: Vec<(Bytes, f64)>, with_scores: bool) -> Answer {
    if with_scores {
        Answer::pairs(members)
    } else {
        Answer::array(members.into_iter().map(|(name, _)| name))
    }
}
