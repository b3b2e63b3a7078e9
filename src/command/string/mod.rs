//! String commands.

use super::spec::Command;

pub(super) const COMMANDS: &[Command] =
    &[Command::read("get", 2, |db, args| Ok(db.get(args.word()?)?.into()))
        .about("key", "The string")
        .typed("get", "O(length)")];
