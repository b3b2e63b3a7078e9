//! The Lua 5.1 interpreter that runs scripts: its sandbox, its limits and Redis's libraries.

mod bit;
mod budget;
mod compiler;
mod errors;
mod json;
mod msgpack;
mod pattern;
mod sandbox;
mod script;
mod strings;
mod structs;
mod values;

pub(super) use sandbox::{Sandbox, sha1hex};
pub(super) use script::CompiledScript;
