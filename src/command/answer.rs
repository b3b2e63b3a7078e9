//! What a handler returns. It keeps the distinctions that Redis's two protocols encode differently.

use super::Reply;
use crate::algo::number::format_float;
#[cfg(feature = "server")]
use crate::api::allowance::{ELEMENT_WEIGHT, Weight};
use crate::error::Error;
use crate::types::Bytes;

/// A reply in a form that fits both RESP2 and RESP3. [`Reply`] is its public, RESP2 form.
pub(crate) enum Answer {
    Nil,
    /// RESP2's null array.
    NilArray,
    Status(Bytes),
    /// An error reply, starting with its code. A data command returns one only inside an array.
    Error(Bytes),
    /// A boolean in RESP3, and 1 or 0 in RESP2.
    #[cfg(feature = "server")]
    Boolean(bool),
    Integer(i64),
    Double(f64),
    /// A double with more digits than an `f64` has.
    Decimal(Bytes),
    Bulk(Bytes),
    /// A verbatim string in RESP3, and a bulk string in RESP2.
    Text(Bytes),
    Array(Vec<Answer>),
    /// A map in RESP3, and flat in RESP2.
    Map(Vec<(Answer, Answer)>),
    /// A map in RESP3, and an array of pairs in RESP2.
    Keyed(Vec<(Answer, Answer)>),
    /// A set in RESP3, and an array in RESP2.
    Set(Vec<Answer>),
    /// An array of pairs in RESP3, and flat in RESP2.
    Pairs(Vec<(Answer, Answer)>),
    /// The digits of a big number, which only a script returns.
    #[cfg(feature = "server")]
    BigNumber(Bytes),
    /// A push message in RESP3, and an array in RESP2.
    #[cfg(feature = "server")]
    Push(Vec<Answer>),
    /// Any number of replies, sent one after the other, as SUBSCRIBE gives them.
    #[cfg(feature = "server")]
    Several(Vec<Answer>),
}

impl Answer {
    pub fn array(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn status(text: &str) -> Self {
        Self::Status(text.into())
    }

    /// An error reply. `text` starts with the error's code.
    #[cfg(feature = "server")]
    pub fn error(text: impl Into<Bytes>) -> Self {
        Self::Error(text.into())
    }

    pub fn set(members: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Set(members.into_iter().map(Into::into).collect())
    }

    pub fn or_nil_array(items: Option<impl Into<Self>>) -> Self {
        items.map_or(Self::NilArray, Into::into)
    }

    pub fn map<A: Into<Self>, B: Into<Self>>(fields: impl IntoIterator<Item = (A, B)>) -> Self {
        Self::Map(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// The pairs if `is_paired`, as for WITHSCORES, and otherwise only their names.
    pub fn names_or_pairs(pairs: Vec<(Bytes, impl Into<Self>)>, is_paired: bool) -> Self {
        if is_paired {
            Self::pairs(pairs)
        } else {
            Self::array(pairs.into_iter().map(|(name, _)| name))
        }
    }

    /// The reply to a HELP subcommand, given the syntax of the other subcommands.
    pub fn help(syntax: &'static str) -> Self {
        Self::array(syntax.split(" | ").map(Self::status))
    }

    pub fn pairs<A: Into<Self>, B: Into<Self>>(pairs: impl IntoIterator<Item = (A, B)>) -> Self {
        Self::Pairs(pairs.into_iter().map(|(a, b)| (a.into(), b.into())).collect())
    }
}

#[cfg(feature = "server")]
impl Weight for Answer {
    fn weight(&self) -> usize {
        use Answer::*;
        match self {
            Nil | NilArray | Boolean(_) | Integer(_) | Double(_) => ELEMENT_WEIGHT / 2,
            Status(text) | Error(text) | Decimal(text) | Bulk(text) | Text(text)
            | BigNumber(text) => text.weight(),
            Array(items) | Set(items) | Push(items) | Several(items) => {
                items.weight().saturating_add(ELEMENT_WEIGHT)
            }
            Map(pairs) | Keyed(pairs) | Pairs(pairs) => {
                pairs.weight().saturating_add(ELEMENT_WEIGHT)
            }
        }
    }
}

macro_rules! answers {
    ($($type:ty: $value:pat => $answer:expr,)*) => {$(
        impl From<$type> for Answer {
            fn from($value: $type) -> Self {
                $answer
            }
        }
    )*};
}

answers! {
    (): () => Self::status("OK"),
    bool: yes => Self::Integer(yes.into()),
    i64: number => Self::Integer(number),
    u64: count => Self::Integer(count as i64),
    f64: number => Self::Double(number),
    Error: error => Self::Error(error.into_reply().to_string().into()),
    Bytes: bytes => Self::Bulk(bytes),
    &str: text => Self::Bulk(text.into()),
    String: text => Self::Bulk(text.into()),
}

impl<T: Into<Answer>> From<Option<T>> for Answer {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

impl<T: Into<Answer>> From<Vec<T>> for Answer {
    fn from(items: Vec<T>) -> Self {
        Self::array(items)
    }
}

impl<A: Into<Answer>, B: Into<Answer>> From<(A, B)> for Answer {
    fn from((first, second): (A, B)) -> Self {
        Self::Array(vec![first.into(), second.into()])
    }
}

/// Conversions to the variants that one protocol has. They leave nested items unconverted.
impl Answer {
    pub fn in_resp2(self) -> Self {
        match self {
            #[cfg(feature = "server")]
            Self::Boolean(yes) => Self::Integer(yes.into()),
            Self::Double(number) => format_float(number).into(),
            Self::Text(text) | Self::Decimal(text) => Self::Bulk(text),
            #[cfg(feature = "server")]
            Self::BigNumber(text) => Self::Bulk(text),
            Self::Set(items) => Self::Array(items),
            #[cfg(feature = "server")]
            Self::Push(items) => Self::Array(items),
            Self::Keyed(pairs) => Self::array(pairs),
            Self::Map(pairs) | Self::Pairs(pairs) => {
                Self::Array(pairs.into_iter().flat_map(|(a, b)| [a, b]).collect())
            }
            plain => plain,
        }
    }

    #[cfg(feature = "server")]
    pub fn in_resp3(self) -> Self {
        match self {
            Self::NilArray => Self::Nil,
            Self::Keyed(pairs) => Self::Map(pairs),
            Self::Pairs(pairs) => Self::array(pairs),
            plain => plain,
        }
    }
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Nil | Answer::NilArray => Self::Nil,
            Answer::Status(status) => Self::Status(status),
            Answer::Error(error) => Self::Error(error),
            Answer::Integer(number) => Self::Integer(number),
            Answer::Bulk(bytes) => Self::Bulk(bytes),
            Answer::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            #[cfg(feature = "server")]
            Answer::Several(items) => Answer::Array(items).into(),
            other => other.in_resp2().into(),
        }
    }
}
