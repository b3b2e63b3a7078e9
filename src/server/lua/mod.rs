//! Lua 5.1, as scripts see it.

mod budget;
mod errors;
mod json;
mod pattern;
mod sandbox;
mod script;
mod strings;
mod values;

pub(super) use sandbox::{Sandbox, sha1hex};
pub(super) use script::Script;
