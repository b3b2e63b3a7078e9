//! Replies: as redis-cli prints them, and for people.

use rungdb::{Bytes, Reply};

use super::{quoted, tamed, text};

/// Has `restyle` say how each string is printed, if not as usual.
fn restyled(reply: &Reply, restyle: fn(&Bytes) -> Option<String>) -> Reply {
    match reply {
        Reply::Array(items) => {
            Reply::Array(items.iter().map(|item| restyled(item, restyle)).collect())
        }
        Reply::Error(error) => Reply::Error(text(error).into()),
        Reply::Bulk(bytes) => {
            restyle(bytes).map_or_else(|| reply.clone(), |it| Reply::Status(it.into()))
        }
        _ => reply.clone(),
    }
}

/// The line or lines for the reply to `words`. Unless it is to be `readable`, all but ASCII is escaped.
pub fn lines(words: &[Bytes], reply: &Reply, json: bool, readable: bool) -> Vec<u8> {
    let is_info = words.first().is_some_and(|name| name.eq_ignore_ascii_case(b"info"));
    let mut lines = match reply {
        _ if json => to_json(reply),
        Reply::Bulk(info) if is_info => info.to_string().replace('\r', "").trim_end().into(),
        _ if readable => restyled(reply, |bytes| Some(quoted(bytes))).to_string().into(),
        _ => restyled(reply, |_| None).to_string().into(),
    };
    lines.push(b'\n');
    lines
}

fn to_json(reply: &Reply) -> Vec<u8> {
    match reply {
        Reply::Status(bytes) | Reply::Bulk(bytes) => json_string(bytes),
        Reply::Error(error) => [&b"error:"[..], &json_string(error)].concat(),
        Reply::Integer(number) => number.to_string().into(),
        Reply::Array(items) => {
            [&b"["[..], &Vec::from_iter(items.iter().map(to_json)).join(&b','), b"]"].concat()
        }
        _ => b"null".into(),
    }
}

/// As in redis-cli, bytes that are not UTF-8 pass unchanged; but not to a terminal.
fn json_string(bytes: &[u8]) -> Vec<u8> {
    let mut json = vec![b'"'];
    for chunk in bytes.utf8_chunks() {
        let valid = tamed(&serde_json::Value::from(chunk.valid()).to_string());
        json.extend(&valid.as_bytes()[1..valid.len() - 1]);
        match chunk.invalid() {
            odd @ [_, ..] if console::Term::stdout().is_term() => {
                json.extend(text(odd).replace('\\', "\\\\").bytes())
            }
            odd => json.extend(odd),
        }
    }
    json.push(b'"');
    json
}
