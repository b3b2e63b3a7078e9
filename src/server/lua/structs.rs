//! `struct`: `pack`, `unpack` and `size`, which convert between values and binary records.
//!
//! The sizes and the default byte order are those of Redis on x86-64, whatever the platform.

use mlua::{Error, Lua, LuaString, MultiValue, Result, Table, Value};

use super::values::MAX_RESULTS;
use super::{budget, errors};

/// The most bytes in an integer field. Only the lowest eight carry its value.
const WIDEST_INTEGER: usize = 32;

pub(super) fn library(lua: &Lua) -> Result<Table> {
    type Body = fn(&Call) -> Result<MultiValue>;
    let functions: [(_, Body); 3] = [("pack", pack), ("unpack", unpack), ("size", size)];
    let library = lua.create_table()?;
    for (name, body) in functions {
        let function = move |lua: &Lua, arguments| body(&Call { lua, name, arguments });
        library.set(name, lua.create_function(function)?)?;
    }
    Ok(library)
}

/// A call of one of the library's functions. Its arguments are numbered from one.
struct Call<'a> {
    lua: &'a Lua,
    name: &'static str,
    arguments: MultiValue,
}

impl Call<'_> {
    fn bad_argument(&self, number: usize, why: &str) -> Error {
        errors::located(self.lua, format!("bad argument #{number} to '{}' ({why})", self.name))
    }

    fn argument<T>(
        &self,
        number: usize,
        expected: &str,
        coerce: fn(&Lua, Value) -> Result<Option<T>>,
    ) -> Result<T> {
        let value = self.arguments.get(number - 1);
        coerce(self.lua, value.cloned().unwrap_or_default())?.ok_or_else(|| {
            let found = value.map_or("no value", Value::type_name);
            self.bad_argument(number, &format!("{expected} expected, got {found}"))
        })
    }

    fn string(&self, number: usize) -> Result<LuaString> {
        self.argument(number, "string", Lua::coerce_string)
    }

    fn number(&self, number: usize) -> Result<f64> {
        self.argument(number, "number", Lua::coerce_number)
    }
}

/// What one option of a format stands for.
#[derive(Clone, Copy)]
enum Field {
    /// `b`, `h`, `i`, `l` and their unsigned capitals, and `T`.
    Integer { size: usize, is_signed: bool },
    /// `f`.
    Float,
    /// `d`.
    Double,
    /// `x`: a zero byte.
    Padding,
    /// `cN`: a string of that many bytes.
    Fixed(usize),
    /// `c0`: a whole string. To unpack it, the value before it must be its length.
    Counted,
    /// `s`: a string and a zero byte.
    Terminated,
}

impl Field {
    /// The field's size, or 0 if that depends on its value.
    fn size(self) -> usize {
        match self {
            Self::Integer { size, .. } | Self::Fixed(size) => size,
            Self::Float => 4,
            Self::Double => 8,
            Self::Padding => 1,
            Self::Counted | Self::Terminated => 0,
        }
    }
}

/// A parser of a format, with the settings that its options have made so far.
struct Format<'a> {
    call: &'a Call<'a>,
    remaining: &'a [u8],
    is_big_endian: bool,
    max_alignment: usize,
}

impl<'a> Format<'a> {
    fn new(call: &'a Call, text: &'a [u8]) -> Self {
        Self { call, remaining: text, is_big_endian: false, max_alignment: 1 }
    }

    /// Takes the digits that follow an option.
    fn count(&mut self, default: usize) -> Result<usize> {
        let len = self.remaining.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, later) = self.remaining.split_at(len);
        self.remaining = later;
        if digits.is_empty() {
            return Ok(default);
        }
        let count = String::from_utf8_lossy(digits).parse::<i32>();
        Ok(count.map_err(|_| errors::located(self.call.lua, "integral size overflow"))? as usize)
    }

    fn next_field(&mut self) -> Result<Option<Field>> {
        let lua = self.call.lua;
        // As in C, a zero byte ends the format.
        while let Some(&option @ 1..) = self.remaining.split_off_first() {
            budget::check(lua)?;
            let integer = |size| Field::Integer { size, is_signed: option.is_ascii_lowercase() };
            return Ok(Some(match option {
                b'b' | b'B' => integer(1),
                b'h' | b'H' => integer(2),
                b'l' | b'L' | b'T' => integer(8),
                b'i' | b'I' => match self.count(4)? {
                    size @ ..=WIDEST_INTEGER => integer(size),
                    size => {
                        let why = format!("is larger than limit of {WIDEST_INTEGER}");
                        return Err(errors::located(lua, format!("integral size {size} {why}")));
                    }
                },
                b'f' => Field::Float,
                b'd' => Field::Double,
                b'x' => Field::Padding,
                b's' => Field::Terminated,
                b'c' => match self.count(1)? {
                    0 => Field::Counted,
                    size => Field::Fixed(size),
                },
                setting => {
                    self.apply(setting)?;
                    continue;
                }
            }));
        }
        Ok(None)
    }

    /// Applies an option that is not a field.
    fn apply(&mut self, option: u8) -> Result<()> {
        match option {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = option == b'>',
            b'!' => {
                self.max_alignment = self.count(8)?;
                if !self.max_alignment.is_power_of_two() {
                    let why = format!("alignment {} is not a power of 2", self.max_alignment);
                    return Err(errors::located(self.call.lua, why));
                }
            }
            _ => {
                let why = format!("invalid format option '{}'", option.escape_ascii());
                return Err(self.call.bad_argument(1, &why));
            }
        }
        Ok(())
    }

    /// The bytes of padding that align `field`, if it would otherwise start at `offset`.
    fn padding(&self, field: Field, offset: usize) -> usize {
        let alignment = match field {
            Field::Fixed(_) => 1,
            _ => field.size().clamp(1, self.max_alignment),
        };
        // This is not a remainder: a size that is no power of two gets the padding that Redis gives.
        let mask = alignment - 1;
        (alignment - (offset & mask)) & mask
    }

    /// Appends `bits` to `out` as a number of `size` bytes.
    fn write(&self, bits: u64, size: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(bits.to_le_bytes());
        out.resize(start + size, 0);
        if self.is_big_endian {
            out[start..].reverse();
        }
    }

    /// The lowest 64 bits of the number in `bytes`.
    fn read(&self, bytes: &[u8]) -> u64 {
        let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        match self.is_big_endian {
            true => bytes.iter().fold(0, shift_in),
            false => bytes.iter().rfold(0, shift_in),
        }
    }
}

fn pack(call: &Call) -> Result<MultiValue> {
    let text = call.string(1)?.as_bytes();
    let mut format = Format::new(call, &text);
    let mut out = Vec::new();
    let mut argument = 2;
    while let Some(field) = format.next_field()? {
        out.resize(out.len() + format.padding(field, out.len()), 0);
        match field {
            Field::Padding => {
                out.push(0);
                continue;
            }
            Field::Integer { size, .. } => {
                format.write(call.number(argument)? as i128 as u64, size, &mut out);
            }
            Field::Float => {
                format.write((call.number(argument)? as f32).to_bits().into(), 4, &mut out);
            }
            Field::Double => format.write(call.number(argument)?.to_bits(), 8, &mut out),
            Field::Fixed(_) | Field::Counted | Field::Terminated => {
                let string = call.string(argument)?.as_bytes();
                let len = if let Field::Fixed(size) = field { size } else { string.len() };
                // Redis's message names the following argument too.
                let too_short = || call.bad_argument(argument + 1, "string too short");
                let string = string.get(..len).ok_or_else(too_short)?;
                budget::check_size(out.len() + len)?;
                out.extend(string);
                out.extend(matches!(field, Field::Terminated).then_some(0));
            }
        }
        argument += 1;
    }
    let packed = call.lua.create_string(out)?;
    budget::check_and_collect(call.lua)?;
    Ok([Value::String(packed)].into_iter().collect())
}

/// Returns the values, and then the position of the first byte that it has not read.
fn unpack(call: &Call) -> Result<MultiValue> {
    let lua = call.lua;
    let text = call.string(1)?.as_bytes();
    let data = call.string(2)?.as_bytes();
    let mut format = Format::new(call, &text);
    let too_short = || call.bad_argument(2, "data string too short");
    // A negative number is beyond any data.
    let length = |number: f64| usize::try_from(number as i64).ok().filter(|_| !number.is_nan());
    let mut offset = match call.arguments.get(2) {
        None | Some(Value::Nil) => 0,
        Some(_) => length(call.number(3)?)
            .ok_or_else(too_short)?
            .checked_sub(1)
            .ok_or_else(|| call.bad_argument(3, "offset must be 1 or greater"))?,
    };
    let mut values = MultiValue::new();
    while let Some(field) = format.next_field()? {
        offset = offset.saturating_add(format.padding(field, offset));
        let remaining = data.get(offset..).ok_or_else(too_short)?;
        let size = match field {
            Field::Counted => {
                let previous = lua.coerce_number(values.pop_back().unwrap_or_default())?;
                let missing = || errors::located(lua, "format 'c0' needs a previous size");
                length(previous.ok_or_else(missing)?).ok_or_else(too_short)?
            }
            Field::Terminated => {
                let end = memchr::memchr(0, remaining);
                end.ok_or_else(|| errors::located(lua, "unfinished string in data"))? + 1
            }
            _ => field.size(),
        };
        let bytes = remaining.get(..size).ok_or_else(too_short)?;
        offset += size;
        values.push_back(match field {
            Field::Padding => continue,
            Field::Integer { is_signed: true, size: 1.. } => {
                let unused = 64 - 8 * size.min(8);
                Value::Number(((format.read(bytes) << unused) as i64 >> unused) as f64)
            }
            Field::Integer { .. } => Value::Number(format.read(bytes) as f64),
            Field::Float => Value::Number(f32::from_bits(format.read(bytes) as u32).into()),
            Field::Double => Value::Number(f64::from_bits(format.read(bytes))),
            Field::Fixed(_) | Field::Counted => Value::String(lua.create_string(bytes)?),
            Field::Terminated => Value::String(lua.create_string(&bytes[..size - 1])?),
        });
        if values.len() > MAX_RESULTS {
            return Err(errors::located(lua, "stack overflow (too many results)"));
        }
    }
    budget::check_and_collect(lua)?;
    values.push_back(Value::Number(offset as f64 + 1.0));
    Ok(values)
}

fn size(call: &Call) -> Result<MultiValue> {
    let text = call.string(1)?.as_bytes();
    let mut format = Format::new(call, &text);
    let mut total = 0u64;
    while let Some(field) = format.next_field()? {
        total += match field {
            Field::Counted => return Err(call.bad_argument(1, "option 'c0' has no fixed size")),
            Field::Terminated => return Err(call.bad_argument(1, "option 's' has no fixed size")),
            _ => (format.padding(field, total as usize) + field.size()) as u64,
        };
    }
    Ok([Value::Number(total as f64)].into_iter().collect())
}
