//! `cjson`: `encode`, `decode` and `null`.

use mlua::{Lua, LuaString, Result, Table, Value};
use serde_json::Value as Json;

use super::{budget, errors};

pub(super) fn library(lua: &Lua) -> Result<Table> {
    let library = lua.create_table_from([("null", Value::NULL)])?;
    let encode = |lua: &Lua, value: Value| {
        let mut text = Vec::new();
        encode(lua, &value, 0, &mut text).and_then(|()| lua.create_string(text))
    };
    library.set("encode", lua.create_function(encode)?)?;
    let decode = |lua: &Lua, text: LuaString| {
        // The tree takes many times the room of its text.
        budget::check_size(text.as_bytes().len().saturating_mul(8))?;
        let json = serde_json::from_slice(&text.as_bytes());
        decode(lua, json.map_err(|why| errors::located(lua, format!("Cannot decode JSON: {why}")))?)
    };
    library.set("decode", lua.create_function(decode)?)?;
    Ok(library)
}

fn decode(lua: &Lua, json: Json) -> Result<Value> {
    let table = |pairs: &mut dyn Iterator<Item = (Json, Json)>| {
        let table = lua.create_table()?;
        for (key, value) in pairs {
            table.raw_set(decode(lua, key)?, decode(lua, value)?)?;
        }
        Ok(Value::Table(table))
    };
    match json {
        Json::Null => Ok(Value::NULL),
        Json::Bool(yes) => Ok(Value::Boolean(yes)),
        Json::Number(number) => Ok(Value::Number(number.as_f64().unwrap_or_default())),
        Json::String(text) => lua.create_string(text).map(Value::String),
        Json::Array(items) => table(&mut (1u64..).map(Json::from).zip(items)),
        Json::Object(fields) => {
            table(&mut fields.into_iter().map(|(key, value)| (key.into(), value)))
        }
    }
}

/// By hand, as strings need not be UTF-8, and scripts compare and store the very bytes that Redis gives.
fn encode(lua: &Lua, value: &Value, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let refuse = |kind: &str, why: &str| {
        Err(errors::located(lua, format!("Cannot serialise {kind}: {why}")))
    };
    match value {
        Value::Nil | Value::LightUserData(_) => out.extend(b"null"),
        Value::Boolean(yes) => out.extend(yes.to_string().bytes()),
        Value::Number(number) if !number.is_finite() => {
            return refuse("number", "must not be NaN or Inf");
        }
        Value::Number(_) | Value::Integer(_) => {
            lua.coerce_string(value.clone())?.inspect(|digits| out.extend(&*digits.as_bytes()));
        }
        Value::String(text) => quote(&text.as_bytes(), out)?,
        Value::Table(table) => {
            budget::check_depth(depth + 1).and(budget::check(lua))?;
            let (len, count) = extent(table)?;
            if len > (2 * count).max(10) {
                return refuse("table", "excessively sparse array");
            }
            let start = out.len();
            for index in 1..=len {
                out.push(b',');
                encode(lua, &table.raw_get(index)?, depth + 1, out)?;
            }
            for pair in table.pairs::<Value, Value>().take_while(|_| len == 0) {
                let (key, value) = pair?;
                let Some(key) = lua.coerce_string(key)? else {
                    return refuse("table", "table key must be a number or string");
                };
                out.push(b',');
                quote(&key.as_bytes(), out)?;
                out.push(b':');
                encode(lua, &value, depth + 1, out)?;
            }
            let [open, close] = if len > 0 { *b"[]" } else { *b"{}" };
            out.resize(out.len().max(start + 1), 0);
            out[start] = open;
            out.push(close);
        }
        other => return refuse(other.type_name(), "type not supported"),
    }
    budget::check_size(out.len())
}

/// The highest key and the number of keys, if all are whole and positive; and else zeros.
fn extent(table: &Table) -> Result<(usize, usize)> {
    let (mut len, mut count) = (0, 0);
    for pair in table.pairs::<Value, Value>() {
        let Some(index @ 1..) = pair?.0.as_usize() else { return Ok((0, 0)) };
        (len, count) = (len.max(index), count + 1);
    }
    Ok((len, count))
}

fn quote(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.push(b'"');
    for &byte in text {
        match b"\"\\/\x08\x0c\n\r\t".iter().position(|&special| special == byte) {
            Some(at) => out.extend([b'\\', b"\"\\/bfnrt"[at]]),
            None if byte.is_ascii_control() => out.extend(format!("\\u{byte:04x}").bytes()),
            None => out.push(byte),
        }
        budget::check_size(out.len())?;
    }
    out.push(b'"');
    Ok(())
}
