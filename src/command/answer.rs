//! What a handler returns. It keeps the distinctions that Redis's two protocols encode differently.

use super::Reply;
use crate::algo::number::format_float;
use crate::types::Bytes;

pub(super) enum Answer {
    Nil,
    /// RESP2's null array.
    NilArray,
    Status(&'static str),
    Integer(i64),
    Double(f64),
    Bulk(Bytes),
    /// A verbatim string in RESP3.
    Text(String),
    Array(Vec<Answer>),
    /// A map in RESP3, and flat in RESP2.
    Map(Vec<(Answer, Answer)>),
    /// A map in RESP3, and an array of pairs in RESP2.
    Keyed(Vec<(Answer, Answer)>),
    /// A set in RESP3.
    Set(Vec<Bytes>),
    /// An array of pairs in RESP3, and flat in RESP2.
    Pairs(Vec<(Answer, Answer)>),
}

impl Answer {
    pub fn array(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn or_nil_array(items: Option<impl Into<Self>>) -> Self {
        items.map_or(Self::NilArray, Into::into)
    }

    pub fn map<A: Into<Self>, B: Into<Self>>(fields: impl IntoIterator<Item = (A, B)>) -> Self {
        Self::Map(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Names, with or without what goes with each.
    pub fn listed(pairs: Vec<(Bytes, impl Into<Self>)>, is_paired: bool) -> Self {
        if is_paired {
            Self::pairs(pairs)
        } else {
            Self::array(pairs.into_iter().map(|(name, _)| name))
        }
    }

    /// The reply to a HELP subcommand, given the forms of the others.
    pub fn help(syntax: &'static str) -> Self {
        Self::array(syntax.split(" | ").map(Self::Status))
    }

    pub fn pairs<A: Into<Self>, B: Into<Self>>(pairs: impl IntoIterator<Item = (A, B)>) -> Self {
        Self::Pairs(pairs.into_iter().map(|(a, b)| (a.into(), b.into())).collect())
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
    (): () => Self::Status("OK"),
    bool: yes => Self::Integer(yes.into()),
    i64: number => Self::Integer(number),
    u64: count => Self::Integer(count as i64),
    f64: number => Self::Double(number),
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

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Nil | Answer::NilArray => Self::Nil,
            Answer::Status(status) => Self::Status(status.into()),
            Answer::Integer(number) => Self::Integer(number),
            Answer::Double(number) => Self::Bulk(format_float(number).into()),
            Answer::Bulk(bytes) => Self::Bulk(bytes),
            Answer::Text(text) => Self::Bulk(text.into()),
            Answer::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Answer::Set(members) => Answer::array(members).into(),
            Answer::Keyed(pairs) => Answer::array(pairs).into(),
            Answer::Map(pairs) | Answer::Pairs(pairs) => {
                Self::Array(pairs.into_iter().flat_map(|(a, b)| [a.into(), b.into()]).collect())
            }
        }
    }
}
