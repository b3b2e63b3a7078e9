//! Writing replies, in RESP2 or RESP3.

use super::output::Output;
use crate::algo::number::format_float;
use crate::command::Answer;
use crate::types::Bytes;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

impl Protocol {
    /// The protocol that HELLO or `redis.setresp` calls `version`.
    pub fn numbered(version: i64) -> Option<Self> {
        [Self::Resp2, Self::Resp3].into_iter().find(|&known| known as i64 == version)
    }

    /// Converts `answer` to a variant that this protocol has. Nested items are not converted.
    pub fn shape(self, answer: Answer) -> Answer {
        match self {
            Self::Resp2 => answer.in_resp2(),
            Self::Resp3 => answer.in_resp3(),
        }
    }

    pub fn write(self, answer: Answer, out: &mut Output) {
        let mut all = |kind, items: Vec<Answer>| {
            number(kind, items.len() as i64, out);
            items.into_iter().for_each(|item| self.write(item, out));
        };
        match self.shape(answer) {
            Answer::Array(items) => all(b'*', items),
            Answer::Set(items) => all(b'~', items),
            Answer::Push(items) => all(b'>', items),
            Answer::Nil if self == Self::Resp3 => line(b'_', b"", out),
            Answer::Nil => number(b'$', -1, out),
            Answer::NilArray => number(b'*', -1, out),
            Answer::Status(text) => line(b'+', &text, out),
            Answer::Error(text) => line(b'-', &text, out),
            Answer::BigNumber(digits) => line(b'(', &digits, out),
            Answer::Boolean(yes) => line(b'#', if yes { b"t" } else { b"f" }, out),
            Answer::Double(value) => line(b',', format_float(value).as_bytes(), out),
            Answer::Decimal(digits) => line(b',', &digits, out),
            Answer::Integer(value) => number(b':', value, out),
            Answer::Bulk(bytes) => string(b'$', bytes, out),
            Answer::Text(text) => string(b'=', Bytes::concat(&[b"txt:", &text]), out),
            Answer::Map(pairs) | Answer::Keyed(pairs) | Answer::Pairs(pairs) => {
                number(b'%', pairs.len() as i64, out);
                pairs.into_iter().flat_map(|(a, b)| [a, b]).for_each(|item| self.write(item, out));
            }
            Answer::Several(answers) => answers.into_iter().for_each(|each| self.write(each, out)),
        }
    }
}

/// Writes a one-line reply. Line breaks in `text` become spaces, or they would let user data forge
/// a reply.
fn line(kind: u8, text: &[u8], out: &mut Output) {
    out.append(|out| {
        out.push(kind);
        out.extend(
            text.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }),
        );
        out.extend_from_slice(b"\r\n");
    });
}

fn number(kind: u8, value: i64, out: &mut Output) {
    line(kind, itoa::Buffer::new().format(value).as_bytes(), out);
}

fn string(kind: u8, bytes: Bytes, out: &mut Output) {
    number(kind, bytes.len() as i64, out);
    out.append_value(bytes);
    out.append(|out| out.extend_from_slice(b"\r\n"));
}
