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
    Array(Vec<Answer>),
    /// A map in RESP3, and flat in RESP2.
    Map(Vec<(Answer, Answer)>),
    /// An array of pairs in RESP3, and flat in RESP2.
    Pairs(Vec<(Answer, Answer)>),
}

impl Answer {
    pub fn array(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn map(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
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
            Answer::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Answer::Map(pairs) | Answer::Pairs(pairs) => {
                Self::Array(pairs.into_iter().flat_map(|(a, b)| [a.into(), b.into()]).collect())
            }
        }
    }
}
