//! What a running script may still use. Once it is over a limit, it cannot catch the error.

use std::time::{Duration, Instant};

use mlua::{Error, Lua, Result};

use crate::server::limits::{SCRIPT_ARGUMENTS, SCRIPT_MEMORY, SCRIPT_NESTING};

struct Budget {
    start: Instant,
    time: Duration,
    arguments: usize,
    /// Which limit it is over.
    excess: Option<String>,
}

pub(super) fn begin(lua: &Lua, time: Duration) {
    lua.set_app_data(Budget { start: Instant::now(), time, arguments: 0, excess: None });
}

/// Which limit the script that has just ended was over.
pub(super) fn end(lua: &Lua) -> Option<String> {
    lua.remove_app_data::<Budget>()?.excess
}

pub(super) fn check(lua: &Lua) -> Result<()> {
    spend(lua, 0)
}

/// Counts `bytes` that go to a command, and fails if any limit is passed.
pub(super) fn spend(lua: &Lua, bytes: usize) -> Result<()> {
    let Some(mut budget) = lua.app_data_mut::<Budget>() else { return Ok(()) };
    budget.arguments = budget.arguments.saturating_add(bytes);
    if budget.arguments > SCRIPT_ARGUMENTS {
        budget.excess = Some(format!("passed over {SCRIPT_ARGUMENTS} bytes to commands"));
    } else if budget.start.elapsed() > budget.time {
        budget.excess = Some(format!("ran for over {} ms", budget.time.as_millis()));
    }
    budget.excess.as_ref().map_or(Ok(()), |excess| Err(Error::runtime(excess)))
}

/// Fails for a value outside Lua that has grown to `bytes`. A table can be in another many times over.
pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > SCRIPT_MEMORY { Err(Error::MemoryError("not enough memory".into())) } else { Ok(()) }
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > SCRIPT_NESTING {
        return Err(Error::runtime(format!("tables are nested over {SCRIPT_NESTING} deep")));
    }
    Ok(())
}
