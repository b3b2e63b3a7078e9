//! Converting replies to Lua's values, and back.

use mlua::{IntoLua, Lua, Nil, Result, Table, Value};

use super::{budget, errors};
use crate::algo::number::format_float;
use crate::command::Answer;
use crate::server::reply::Protocol;
use crate::types::Bytes;

/// The most values that a library function unpacks. Lua's stack has room for few more.
pub(super) const MAX_RESULTS: usize = 7000;

/// A table with one field, such as `{ok = "OK"}`, which is how scripts see most kinds of reply.
pub(super) fn tagged(lua: &Lua, tag: &str, value: impl IntoLua) -> Result<Value> {
    lua.create_table_from([(tag, value)]).map(Value::Table)
}

pub(super) fn to_lua(lua: &Lua, answer: Answer, protocol: Protocol) -> Result<Value> {
    budget::check(lua)?;
    let convert = |answer| to_lua(lua, answer, protocol);
    let table = |pairs: &mut dyn Iterator<Item = (Answer, Answer)>| {
        let table = lua.create_table()?;
        for (key, value) in pairs {
            table.raw_set(convert(key)?, convert(value)?)?;
        }
        Result::Ok(table)
    };
    match protocol.shape(answer) {
        Answer::Nil | Answer::NilArray if protocol == Protocol::Resp3 => Ok(Nil),
        Answer::Nil | Answer::NilArray => Ok(Value::Boolean(false)),
        Answer::Boolean(yes) => Ok(Value::Boolean(yes)),
        Answer::Integer(number) => Ok(Value::Number(number as f64)),
        Answer::Bulk(bytes) => lua.create_string(bytes).map(Value::String),
        Answer::Status(text) => tagged(lua, "ok", lua.create_string(text)?),
        Answer::Error(text) => tagged(lua, "err", lua.create_string(text)?),
        Answer::Double(number) => tagged(lua, "double", number),
        Answer::Decimal(digits) => tagged(lua, "double", digits.parse::<f64>().ok()),
        Answer::BigNumber(digits) => tagged(lua, "big_number", lua.create_string(digits)?),
        Answer::Text(text) => {
            let fields = [("format".into(), "txt".into()), ("string".into(), text.into())];
            tagged(lua, "verbatim_string", table(&mut fields.into_iter())?)
        }
        Answer::Map(pairs) | Answer::Keyed(pairs) | Answer::Pairs(pairs) => {
            tagged(lua, "map", table(&mut pairs.into_iter())?)
        }
        Answer::Set(members) => {
            let mut pairs = members.into_iter().map(|member| (member, Answer::Boolean(true)));
            tagged(lua, "set", table(&mut pairs)?)
        }
        Answer::Array(items) | Answer::Push(items) | Answer::Several(items) => {
            table(&mut (1..).map(Answer::Integer).zip(items)).map(Value::Table)
        }
    }
}

/// Converts an argument of `redis.call` to a command's word.
pub(super) fn word(lua: &Lua, value: &Value) -> Result<Bytes> {
    match value {
        Value::String(text) => {
            budget::spend(lua, text.as_bytes().len())?;
            Ok((*text.as_bytes()).into())
        }
        Value::Integer(number) => Ok(number.to_string().into()),
        Value::Number(number) => Ok(format_float(*number).into()),
        _ => Err(errors::raise("ERR Lua redis lib command arguments must be strings or integers")),
    }
}

/// Turns what a script returns into a reply.
pub(super) struct ReplyBuilder<'a> {
    lua: &'a Lua,
    protocol: Protocol,
    size: usize,
}

impl<'a> ReplyBuilder<'a> {
    pub fn answer(lua: &'a Lua, value: Value, protocol: Protocol) -> Result<Answer> {
        Self { lua, protocol, size: 0 }.value(value, 0)
    }

    fn bytes(&mut self, text: &mlua::LuaString) -> Result<Bytes> {
        self.size += text.as_bytes().len();
        budget::check_size(self.size)?;
        Ok((*text.as_bytes()).into())
    }

    fn value(&mut self, value: Value, depth: usize) -> Result<Answer> {
        self.size += size_of::<Answer>();
        budget::check_size(self.size)?;
        budget::check(self.lua)?;
        Ok(match value {
            Value::Boolean(yes) if self.protocol == Protocol::Resp3 => Answer::Boolean(yes),
            Value::Boolean(true) => Answer::Integer(1),
            #[allow(clippy::useless_conversion, reason = "it is narrower on some platforms")]
            Value::Integer(number) => Answer::Integer(number.into()),
            Value::Number(number) => Answer::Integer(number as i64),
            Value::String(text) => Answer::Bulk(self.bytes(&text)?),
            Value::Table(table) => self.table(&table, depth + 1)?,
            _ => Answer::Nil,
        })
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<Answer> {
        budget::check_depth(depth)?;
        for tag in ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"] {
            return Ok(match (tag, table.raw_get(tag)?) {
                ("err", Value::String(text)) => Answer::Error(self.bytes(&text)?),
                ("ok", Value::String(text)) => Answer::Status(self.bytes(&text)?),
                ("double", Value::Number(number)) => Answer::Double(number),
                ("double", Value::Integer(number)) => Answer::Double(number as f64),
                ("big_number", Value::String(digits)) => Answer::BigNumber(self.bytes(&digits)?),
                ("verbatim_string", Value::Table(parts)) => match parts.raw_get("string")? {
                    Value::String(text) => Answer::Text(self.bytes(&text)?),
                    _ => continue,
                },
                ("map", Value::Table(map)) => {
                    let pair = |pair: Result<_>| {
                        let (key, value) = pair?;
                        Ok((self.value(key, depth)?, self.value(value, depth)?))
                    };
                    Answer::Map(map.pairs().map(pair).collect::<Result<_>>()?)
                }
                ("set", Value::Table(set)) => {
                    let members = set.pairs::<_, Value>().map(|pair| self.value(pair?.0, depth));
                    Answer::Set(members.collect::<Result<_>>()?)
                }
                _ => continue,
            });
        }
        let items = table.sequence_values().map(|item| self.value(item?, depth));
        items.collect::<Result<_>>().map(Answer::Array)
    }
}
