//! Decoding a server's reply. Each accessor fails on an error reply, and on a reply of another type
//! than it expects.

use std::str::FromStr;

use redis::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::types::Bytes;

pub(crate) struct RedisReply(pub(super) Value);

/// Explains an "unknown command" error, if it is for a command that older servers lack.
fn unknown_command_error(message: &str) -> Option<Error> {
    let refused = |cause| Error::new(ErrorKind::Refused, cause);
    Some(match message.strip_prefix("unknown command ")?.split(['\'', '`']).nth(1)? {
        "HELLO" | "PEXPIRETIME" => refused(
            "the server is too old: Redis 7.0 or Valkey is needed; with Redis 6.2, import or \
             export an RDB file",
        )
        .nameless(),
        "HPEXPIREAT" => refused("its fields have deadlines, which need Redis 7.4 or Valkey 9"),
        "XNACK" => refused("it has entries handed back with XNACK, which need Redis 8.8"),
        _ => return None,
    })
}

impl RedisReply {
    /// If this is an error reply, its code (the first word) and its message.
    pub fn as_error(&self) -> Option<(&str, &str)> {
        let Value::ServerError(error) = &self.0 else { return None };
        Some((error.code(), error.details().unwrap_or_default()))
    }

    /// Whether this is an error reply which says that a stream or a consumer group does not exist.
    pub fn is_missing_key(&self) -> bool {
        self.as_error().is_some_and(|(code, text)| {
            code == "NOGROUP" || text == "no such key" || text.contains("requires the key to exist")
        })
    }

    /// Whether this is the error that a server sends before it closes a new connection, because it
    /// is full or in protected mode.
    pub fn is_rejection(&self) -> bool {
        self.as_error().is_some_and(|(code, text)| {
            code == "DENIED" || text.starts_with("max number of clients")
        })
    }

    /// Turns an error reply into `Err`, and passes any other reply through.
    pub fn ok(self) -> Result<Self> {
        let Some((code, text)) = self.as_error() else { return Ok(self) };
        if let Some(error) = unknown_command_error(text) {
            return Err(error);
        }
        let kind = match code {
            "WRONGTYPE" => ErrorKind::WrongType,
            "READONLY" => ErrorKind::ReadOnly,
            "NOAUTH" => return Err(Error::new(ErrorKind::Refused, "the server wants a password")),
            _ => ErrorKind::Refused,
        };
        Err(Error::new(kind, format!("the server replied {:?}", format!("{code} {text}"))))
    }

    /// The error for a reply of the wrong type or shape.
    pub fn unexpected() -> Error {
        Error::new(ErrorKind::Refused, "the server's reply is not one that Redis would give")
    }

    /// Returns `None` for a nil reply, and decodes any other with `read`.
    pub fn optional<T>(self, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        if matches!(self.0, Value::Nil) { Ok(None) } else { read(self).map(Some) }
    }

    pub fn bytes(self) -> Result<Bytes> {
        match self.ok()?.0 {
            Value::BulkString(bytes) => Ok(bytes.into()),
            Value::SimpleString(text) => Ok(text.into()),
            _ => Err(Self::unexpected()),
        }
    }

    pub fn integer<T: TryFrom<i64>>(self) -> Result<T> {
        let Value::Int(number) = self.ok()?.0 else { return Err(Self::unexpected()) };
        number.try_into().map_err(|_| Self::unexpected())
    }

    pub fn parse<T: FromStr>(self) -> Result<T> {
        self.bytes()?.to_str().ok().and_then(|text| text.parse().ok()).ok_or_else(Self::unexpected)
    }

    /// Decodes the reply to `TIME` as Unix milliseconds.
    pub fn time(self) -> Result<i64> {
        let [seconds, micros] = self.array()?.map(Self::parse::<i64>);
        Ok(seconds?.saturating_mul(1000).saturating_add(micros? / 1000))
    }

    /// Decodes each item of an array reply with `read`.
    pub fn each<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let Value::Array(items) = self.ok()?.0 else { return Err(Self::unexpected()) };
        items.into_iter().map(Self).map(read).collect()
    }

    /// The first `N` items of an array reply.
    pub fn array<const N: usize>(self) -> Result<[Self; N]> {
        let mut items = self.each(Ok)?;
        items.truncate(N);
        items.try_into().map_err(|_| Self::unexpected())
    }

    /// Decodes an array of alternating names and values.
    pub fn pairs<T>(self, read: impl Fn(Self) -> Result<T>) -> Result<Vec<(Bytes, T)>> {
        let mut items = self.each(Ok)?.into_iter();
        let pairs = std::iter::from_fn(|| Some((items.next()?, items.next()?)));
        pairs.map(|(name, value)| Ok((name.bytes()?, read(value)?))).collect()
    }

    /// Looks up `names` in an array of alternating names and values. A missing name gives nil.
    pub fn fields<const N: usize>(self, names: [&str; N]) -> Result<[Self; N]> {
        let mut pairs = self.pairs(Ok)?;
        Ok(names.map(|name| {
            let found = pairs.iter().position(|pair| pair.0 == name);
            found.map_or(Self(Value::Nil), |at| pairs.swap_remove(at).1)
        }))
    }
}
