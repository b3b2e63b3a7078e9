//! `cmsgpack`: `pack` and `unpack`, which job queues depend on.

use std::io;

use mlua::{Lua, LuaString, MultiValue, Nil, Result, Table, Value};
use rmp::{Marker, decode, encode};

use super::values::MAX_RESULTS;
use super::{budget, errors, json};

/// Tables any deeper are packed as nil, as in Redis.
const MAX_DEPTH: usize = 16;

pub(super) fn library(lua: &Lua) -> Result<Table> {
    let pack = |lua: &Lua, values: MultiValue| {
        let mut bytes = Vec::new();
        values
            .iter()
            .try_for_each(|value| pack(lua, value, 0, &mut bytes))
            .and_then(|()| lua.create_string(bytes))
    };
    let unpack = |lua: &Lua, bytes: LuaString| {
        let bytes = bytes.as_bytes();
        let mut remaining = &*bytes;
        let mut values = MultiValue::new();
        while !remaining.is_empty() {
            if values.len() == MAX_RESULTS {
                return Err(errors::located(lua, "too many results to unpack"));
            }
            values.push_back(unpack(lua, &mut remaining, 0)?);
        }
        Ok(values)
    };
    lua.create_table_from([
        ("pack", lua.create_function(pack)?),
        ("unpack", lua.create_function(unpack)?),
    ])
}

fn pack(lua: &Lua, value: &Value, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    budget::check(lua)?;
    let written = match *value {
        Value::Boolean(yes) => encode::write_bool(out, yes),
        #[allow(clippy::useless_conversion, reason = "it is narrower on some platforms")]
        Value::Integer(number) => {
            encode::write_sint(out, number.into()).map(drop).map_err(io::Error::from)
        }
        Value::Number(number) if f64::from(number as f32) == number => {
            encode::write_f32(out, number as f32).map_err(io::Error::from)
        }
        Value::Number(number) => encode::write_f64(out, number).map_err(io::Error::from),
        Value::String(ref text) => {
            let head = encode::write_str_len(out, text.as_bytes().len() as u32);
            head.map(|_| out.extend(&*text.as_bytes())).map_err(io::Error::from)
        }
        Value::Table(ref table) if depth < MAX_DEPTH => {
            let len = json::array_extent(lua, table)?.0;
            let count = table.pairs::<Value, Value>().count();
            if len == count {
                encode::write_array_len(out, len as u32).map_err(io::Error::from)?;
                return table
                    .sequence_values()
                    .try_for_each(|item| pack(lua, &item?, depth + 1, out));
            }
            encode::write_map_len(out, count as u32).map_err(io::Error::from)?;
            return table.for_each(|key, value| {
                [key, value].iter().try_for_each(|it| pack(lua, it, depth + 1, out))
            });
        }
        _ => encode::write_nil(out),
    };
    written.map_err(Into::into).and(budget::check_size(out.len()))
}

fn unpack(lua: &Lua, remaining: &mut &[u8], depth: usize) -> Result<Value> {
    use Marker::*;

    budget::check_depth(depth)?;
    budget::check(lua)?;
    let missing = || errors::located(lua, "Missing bytes in input.");
    let marker = Marker::from_u8(*remaining.first().ok_or_else(missing)?);
    let table = |len: u32, is_map: bool, remaining: &mut &[u8]| {
        let table = lua.create_table()?;
        for index in 1..=len {
            let key = if is_map {
                unpack(lua, remaining, depth + 1)?
            } else {
                Value::Number(index.into())
            };
            table.raw_set(key, unpack(lua, remaining, depth + 1)?)?;
        }
        Ok(Value::Table(table))
    };
    let value = match marker {
        Null => decode::read_nil(remaining).ok().map(|()| Nil),
        True | False => decode::read_bool(remaining).ok().map(Value::Boolean),
        F32 => decode::read_f32(remaining).ok().map(|number| Value::Number(number.into())),
        F64 => decode::read_f64(remaining).ok().map(Value::Number),
        FixPos(_) | FixNeg(_) | U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64 => {
            decode::read_int::<i128, _>(remaining).ok().map(|number| Value::Number(number as f64))
        }
        FixStr(_) | Str8 | Str16 | Str32 => {
            let text = decode::read_str_len(remaining)
                .ok()
                .and_then(|len| remaining.split_off(..len as usize));
            text.map(|text| lua.create_string(text)).transpose()?.map(Value::String)
        }
        FixArray(_) | Array16 | Array32 => {
            return table(
                decode::read_array_len(remaining).map_err(|_| missing())?,
                false,
                remaining,
            );
        }
        FixMap(_) | Map16 | Map32 => {
            return table(decode::read_map_len(remaining).map_err(|_| missing())?, true, remaining);
        }
        _ => return Err(errors::located(lua, "Bad data format in input.")),
    };
    value.ok_or_else(missing)
}
