//! Sorted-set commands.

mod combine;
mod members;
mod pops;
mod ranges;

use super::spec::Command;

pub(super) const COMMANDS: &[&[Command]] =
    &[members::COMMANDS, ranges::COMMANDS, pops::COMMANDS, combine::COMMANDS];
