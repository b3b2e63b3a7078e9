//! What a running script may still use. Once it is over a limit, it cannot catch the error.

use std::time::{Duration, Instant};

use mlua::{Error, Lua, Result, Value};

use super::errors;
use crate::server::limits::{SCRIPT_ARGUMENTS, SCRIPT_MEMORY, SCRIPT_NESTING};

/// What Lua throws then.
const NO_MEMORY: &str = "not enough memory";

fn no_memory() -> Error {
    Error::MemoryError(NO_MEMORY.into())
}

struct Budget {
    start: Instant,
    time: Duration,
    arguments: usize,
    /// Bytes outside Lua that wait for a call to return.
    held: usize,
    /// Lua 5.1 does not collect on reaching its limit, so we do once it has this many bytes.
    collect_at: usize,
    /// Which limit it is over.
    excess: Option<String>,
}

pub(super) fn begin(lua: &Lua, time: Duration) {
    lua.set_app_data(Budget {
        start: Instant::now(),
        time,
        arguments: 0,
        held: 0,
        collect_at: SCRIPT_MEMORY / 2,
        excess: None,
    });
}

/// Which limit the script that has just ended was over.
pub(super) fn end(lua: &Lua) -> Option<String> {
    _ = tend(lua);
    lua.remove_app_data::<Budget>()?.excess
}

pub(super) fn check(lua: &Lua) -> Result<()> {
    spend(lua, 0)
}

/// Checks, and collects garbage that would otherwise use up the limit.
pub(super) fn tend(lua: &Lua) -> Result<()> {
    if lua.app_data_ref::<Budget>().is_some_and(|budget| lua.used_memory() > budget.collect_at) {
        lua.gc_collect()?;
        let next = lua.used_memory().midpoint(SCRIPT_MEMORY);
        lua.app_data_mut::<Budget>().into_iter().for_each(|mut budget| budget.collect_at = next);
    }
    check(lua)
}

/// Checks, taking it as the end if `error` says that memory has run out.
pub(super) fn check_error(lua: &Lua, error: &Error) -> Result<()> {
    if let (Error::MemoryError(_), Some(mut budget)) =
        (errors::root(error), lua.app_data_mut::<Budget>())
    {
        budget.excess = Some(format!("needed over {SCRIPT_MEMORY} bytes"));
    }
    check(lua)
}

/// The same for a thrown value.
pub(super) fn check_thrown(lua: &Lua, thrown: &Value) -> Result<()> {
    match thrown {
        Value::Error(error) => check_error(lua, error),
        Value::String(text) if text == NO_MEMORY => check_error(lua, &no_memory()),
        _ => check(lua),
    }
}

/// Runs `call` while `bytes` outside Lua count against the limit, as those of the calls around it do.
pub(super) fn holding<T>(lua: &Lua, bytes: usize, call: impl FnOnce() -> Result<T>) -> Result<T> {
    let set = |held: &dyn Fn(usize) -> usize| {
        lua.app_data_mut::<Budget>().map_or(0, |mut budget| {
            budget.held = held(budget.held);
            budget.held
        })
    };
    let outcome = check_size(set(&|held| held + bytes)).and_then(|()| call());
    set(&|held| held - bytes);
    outcome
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
    if bytes > SCRIPT_MEMORY { Err(no_memory()) } else { Ok(()) }
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > SCRIPT_NESTING {
        return Err(Error::runtime(format!("tables are nested over {SCRIPT_NESTING} deep")));
    }
    Ok(())
}
