//! A Lua interpreter that reaches nothing outside itself, and whose globals no script can change.

use mlua::{Function, IntoLuaMulti, Lua, LuaString, MultiValue, Nil, StdLib, Table, Value};

use super::compiler::compile;
use super::{bit, budget, errors, json, msgpack, strings, structs, values};
use crate::command::REDIS_VERSION;
use crate::error::{Error, Result};
use crate::server::limits::SCRIPT_MEMORY;
use crate::types::Bytes;

/// The globals of Lua that scripts get unchanged. Those left out include access to files, bytecode
/// and finalizers.
const KEPT_GLOBALS: &[&str] = &[
    "_VERSION",
    "assert",
    "error",
    "getmetatable",
    "ipairs",
    "next",
    "pairs",
    "rawequal",
    "rawget",
    "select",
    "setmetatable",
    "tonumber",
    "tostring",
    "type",
];

/// Errors that Lua makes for a coroutine with no handler in place, where failing to allocate one
/// would end the process. While these strings are interned, it has nothing to allocate.
const UNPROTECTED_ERRORS: [&str; 3] =
    ["C stack overflow", "cannot resume non-suspended coroutine", "error in error handling"];

pub(in crate::server) fn sha1hex(bytes: &[u8]) -> Bytes {
    sha1_smol::Sha1::from(bytes).hexdigest().into()
}

pub(in crate::server) struct Sandbox {
    /// The globals that scripts see, through `environment`.
    pub(super) globals: Table,
    /// The table that scripts see as `redis`.
    pub(super) redis: Table,
    /// The read-only proxy of `globals` in which scripts run.
    pub(super) environment: Table,
    /// Lua's own `xpcall`, without the guard that scripts get.
    pub(super) xpcall: Function,
    pub(super) lua: Lua,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        Self::build().map_err(|why| Error::invalid(format!("cannot start Lua: {why}")))
    }

    /// Whether compiled scripts have taken so much of Lua's memory that it should start afresh.
    pub fn is_crowded(&self) -> bool {
        self.lua.used_memory() > SCRIPT_MEMORY / 2
    }

    fn build() -> mlua::Result<Self> {
        let libraries = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS;
        let lua = Lua::new_with(libraries, Default::default())?;
        lua.set_memory_limit(SCRIPT_MEMORY)?;
        lua.set_named_registry_value("unprotected errors", UNPROTECTED_ERRORS)?;

        let builtins = lua.globals();
        // The rest of `os` reaches files and processes, so no table keeps it.
        let os: Table = builtins.get("os")?;
        let clock: Function = os.get("clock")?;
        os.clear()?;
        os.set("clock", clock)?;
        let globals = lua.create_table()?;
        let redis = redis(&lua)?;
        KEPT_GLOBALS
            .iter()
            .try_for_each(|&name| globals.set(name, builtins.get::<Value>(name)?))?;
        let string: Table = builtins.get("string")?;
        strings::replace_in(&lua, &string)?;
        string.set("dump", Nil)?;
        lua.type_metatable::<LuaString>()
            .map_or(Ok(()), |shared| shared.set("__metatable", false))?;
        let caught = lua.create_function(|lua, thrown: Value| {
            budget::check_thrown(lua, &thrown).and_then(|()| errors::caught(lua, thrown))
        });
        let check = lua.create_function(|lua, ()| budget::check(lua))?;
        let guarded: Table =
            lua.load(include_str!("guards.lua")).set_name("=library").call((caught?, check))?;
        guarded.for_each(|name: Value, function: Value| globals.set(name, function))?;
        let sealed = lua.create_table()?;
        let unpack: Function =
            lua.load(include_str!("tables.lua")).set_name("=library").call(&sealed)?;
        globals.set("unpack", unpack)?;

        let refuse = lua.create_function(|lua, ()| mlua::Result::<()>::Err(read_only(lua)))?;
        let seal = |table: Table| {
            let proxy = lua.create_table()?;
            let metatable = lua.create_table_from([("__index", table)])?;
            metatable.set("__newindex", &refuse)?;
            metatable.set("__metatable", false)?;
            sealed.set(&proxy, true)?;
            proxy.set_metatable(Some(metatable))?;
            mlua::Result::Ok(proxy)
        };
        for name in ["coroutine", "math", "os", "string", "table"] {
            globals.set(name, seal(builtins.get(name)?)?)?;
        }
        globals.set("cjson", seal(json::library(&lua)?)?)?;
        globals.set("cmsgpack", seal(msgpack::library(&lua)?)?)?;
        globals.set("struct", seal(structs::library(&lua)?)?)?;
        globals.set("bit", seal(bit::library(&lua)?)?)?;
        globals.set("redis", seal(redis.clone())?)?;
        let environment = seal(globals.clone())?;
        globals.set("_G", &environment)?;
        globals.set("rawset", rawset(&lua, sealed)?)?;
        globals.set("loadstring", loadstring(&lua, environment.clone())?)?;
        let missing = lua.create_function(|lua, (_, name): (Value, Value)| {
            let message = format!(
                "Script attempted to access nonexistent global variable '{}'",
                name.to_string()?
            );
            mlua::Result::<()>::Err(errors::located(lua, message))
        });
        globals.set_metatable(Some(lua.create_table_from([("__index", missing?)])?))?;
        Ok(Self { globals, redis, environment, xpcall: builtins.get("xpcall")?, lua })
    }
}

fn read_only(lua: &Lua) -> mlua::Error {
    errors::located(lua, "Attempt to modify a readonly table")
}

fn rawset(lua: &Lua, sealed: Table) -> mlua::Result<Function> {
    lua.create_function(move |lua, (table, key, value): (Table, Value, Value)| {
        if sealed.raw_get(&table)? {
            return Err(read_only(lua));
        }
        table.raw_set(key, value)?;
        Ok(table)
    })
}

fn loadstring(lua: &Lua, environment: Table) -> mlua::Result<Function> {
    lua.create_function(move |lua, source: LuaString| {
        match compile(lua, &source.as_bytes(), "=loadstring", &environment)? {
            Ok(function) => function.into_lua_multi(lua),
            Err(message) => (Nil, message).into_lua_multi(lua),
        }
    })
}

/// Only checks its argument: there are no replicas, and every write is committed to the file.
fn set_repl(lua: &Lua, arguments: MultiValue) -> mlua::Result<()> {
    let [flags] = &arguments.into_vec()[..] else {
        return Err(errors::raise("ERR redis.set_repl() requires one argument."));
    };
    match lua.coerce_number(flags.clone())?.unwrap_or_default() as i64 {
        0..=3 => Ok(()),
        _ => Err(errors::raise(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
    }
}

/// Builds the parts of the `redis` table that are the same for every run.
fn redis(lua: &Lua) -> mlua::Result<Table> {
    let redis = lua.create_table_from(
        ["LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"].into_iter().zip(0..),
    )?;
    let number =
        REDIS_VERSION.split('.').fold(0, |number, part| number << 8 | part.parse().unwrap_or(0));
    redis.set("REDIS_VERSION", REDIS_VERSION)?;
    redis.set("REDIS_VERSION_NUM", number)?;
    // The server has no log file, and it always records a script's effects and not the script.
    redis.set("log", lua.create_function(|_, ()| Ok(()))?)?;
    redis.set("replicate_commands", lua.create_function(|_, ()| Ok(true))?)?;
    for (name, flags) in [("NONE", 0), ("AOF", 1), ("REPLICA", 2), ("SLAVE", 2), ("ALL", 3)] {
        redis.set(format!("REPL_{name}"), flags)?;
    }
    redis.set("set_repl", lua.create_function(set_repl)?)?;
    let digest = |lua: &Lua, arguments: MultiValue| match arguments.into_vec().as_mut_slice() {
        [value] => {
            budget::check(lua)?;
            let text = lua.coerce_string(value.clone())?.map(|text| text.as_bytes());
            lua.create_string(sha1hex(text.as_deref().unwrap_or_default()))
        }
        _ => Err(errors::raise("ERR wrong number of arguments")),
    };
    redis.set("sha1hex", lua.create_function(digest)?)?;
    for (name, tag) in [("error_reply", "err"), ("status_reply", "ok")] {
        let reply = move |lua: &Lua, arguments: MultiValue| {
            let [Value::String(text)] = &arguments.into_vec()[..] else {
                return values::tagged(lua, "err", "ERR wrong number or type of arguments");
            };
            let text = text.as_bytes();
            let bare = text.strip_prefix(b"-").filter(|_| tag == "err").unwrap_or(&text);
            let code: &[u8] = if tag == "err" && !bare.contains(&b' ') { b"ERR " } else { b"" };
            values::tagged(lua, tag, lua.create_string([code, bare].concat())?)
        };
        redis.set(name, lua.create_function(reply)?)?;
    }
    Ok(redis)
}
