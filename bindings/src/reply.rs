//! The reply to a command.

use crate::text::show;

/// A reply as Redis gives it in RESP2. One field is set, or none if the reply is nil.
// A record reads without a cast in each language, and can gain fields.
#[derive(Default, uniffi::Record)]
pub struct Reply {
    /// A string, a score, or a word such as `OK`.
    #[uniffi(default)]
    text: Option<String>,
    /// A whole number.
    #[uniffi(default)]
    integer: Option<i64>,
    /// Several replies.
    #[uniffi(default)]
    items: Option<Vec<Reply>>,
    /// An error among other replies. One that is the whole reply is thrown.
    #[uniffi(default)]
    error: Option<String>,
}

impl From<rungdb::Reply> for Reply {
    fn from(reply: rungdb::Reply) -> Self {
        use rungdb::Reply::*;
        let nil = Self::default();
        match reply {
            Nil => nil,
            Status(bytes) | Bulk(bytes) => Self { text: Some(show(&bytes)), ..nil },
            Integer(number) => Self { integer: Some(number), ..nil },
            Array(items) => {
                Self { items: Some(items.into_iter().map(Self::from).collect()), ..nil }
            }
            Error(bytes) => Self { error: Some(show(&bytes)), ..nil },
            other => Self { text: Some(other.to_string()), ..nil },
        }
    }
}
