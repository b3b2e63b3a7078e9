//! Sorted-set commands.

use super::answer::Answer;
use super::args::Args;
use super::spec::Command;
use crate::db::Writer;
use crate::error::Result;

pub(super) const COMMANDS: &[Command] = &[
    Command::write("zincrby", 4, zincrby)
        .about("key increment member", "Add to a member's score")
        .typed("zincrby", "O(log n)"),
    Command::read("zscore", 3, |db, args| Ok(db.zscore(args.word()?, args.word()?)?.into()))
        .about("key member", "A member's score")
        .typed("zscore", "O(1)"),
];

fn zincrby(db: &Writer, args: &mut Args) -> Result<Answer> {
    let (key, by, member) = (args.word()?, args.float()?, args.word()?);
    Ok(db.zincrby(key, member, by)?.into())
}
