//! Popping members.

use crate::command::answer::Answer;
use crate::command::args::{Args, require};
use crate::command::spec::Command;
use crate::db::Writer;
use crate::error::Result;
use crate::types::ZEnd;

const COST: &str = "O(log n) a member";

pub(super) const COMMANDS: &[Command] = &[
    Command::write("zmpop", -4, zmpop)
        .about("numkeys key... MIN|MAX [COUNT count]", "Pop from the first set that exists")
        .typed("zmpop", COST),
    Command::write("zpopmax", -2, |db, args| pop(db, args, ZEnd::Max))
        .about("key [count]", "Remove and return the highest members")
        .typed("zpopmax", COST),
    Command::write("zpopmin", -2, |db, args| pop(db, args, ZEnd::Min))
        .about("key [count]", "Remove and return the lowest members")
        .typed("zpopmin", COST),
];

fn pop(db: &Writer, args: &mut Args, end: ZEnd) -> Result<Answer> {
    require(args.len() <= 2, "syntax error")?;
    let (key, count) = (args.word()?, args.pop_count()?);
    let popped = db.zmpop([key], end, count.unwrap_or(1))?;
    let mut members = popped.map(|popped| popped.items).unwrap_or_default();
    Ok(match count {
        None => members.pop().map_or(Answer::Array(Vec::new()), Answer::from),
        Some(_) => Answer::pairs(members),
    })
}

fn zmpop(db: &Writer, args: &mut Args) -> Result<Answer> {
    let (keys, end, count) = args.multi_pop(&[("min", ZEnd::Min), ("max", ZEnd::Max)])?;
    let popped = db.zmpop(keys, end, count)?;
    Ok(popped.map_or(Answer::NilArray, |popped| (popped.key, popped.items).into()))
}
