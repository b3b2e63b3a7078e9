//! Commands on keys of any type.

use super::spec::Command;

pub(super) const COMMANDS: &[Command] =
    &[Command::read("dbsize", 1, |db, _| Ok(db.dbsize()?.into()))
        .about("", "The number of keys")
        .typed("dbsize", "O(1), plus expired keys not yet removed")];
