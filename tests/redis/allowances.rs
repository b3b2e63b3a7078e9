//! Where a reply may differ from Redis's: the list in `docs/commands.md`, as code.

use rungdb::{Bytes, Db, Reply};

use crate::{Outcome, Words, execute};

fn has(words: &[Bytes], keyword: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

fn number(word: Option<&Bytes>) -> i64 {
    word.and_then(|word| word.parse().ok()).unwrap_or(0)
}

fn is_bad_digest(pair: &[Bytes]) -> bool {
    (has(&pair[..1], "IFDEQ") || has(&pair[..1], "IFDNE")) && pair[1].len() != 16
}

/// What to run in place of a random command, so that Redis specifies the result and survives it.
pub fn prepare(words: Words) -> Vec<Words> {
    let name = words[0].to_string();
    let is_lex = name.contains("LEX") || has(&words, "BYLEX");
    match words.get(if name == "ZRANGESTORE" { 2 } else { 1 }).cloned() {
        _ if name.contains("RAND") && number(words.get(2)) < -1000 => vec![],
        // Cursors only to C's parsing of numbers.
        _ if name.ends_with("SCAN") && (has(&words, "-0") || has(&words, " 1")) => vec![],
        // Redis replies twice: with the old value, and then with an error about the digest.
        _ if name == "SET" && has(&words, "GET") && words.windows(2).any(is_bad_digest) => vec![],
        // Names are in order only among equal scores.
        Some(key) if is_lex && name.starts_with('Z') => {
            let level =
                ["ZINTERSTORE".into(), key.clone(), "1".into(), key, "WEIGHTS".into(), "0".into()];
            vec![level.into(), words]
        }
        _ => vec![words],
    }
}

/// Runs the command here, and returns the outcome if it is not one that `theirs` allows.
pub fn disagreement(db: &Db, words: &[Bytes], theirs: &Outcome) -> Option<Outcome> {
    let ours = execute(db, words);
    let is_allowed = match (&ours, theirs) {
        (Ok(ours), Ok(theirs)) => ours == theirs || is_equivalent(words, ours, theirs),
        // A cursor that we never gave out names no place.
        (Err(ours), _) if words[0] == "SCAN" && ours == "ERR invalid cursor" => words[1] != "0",
        (ours, theirs) => ours == theirs,
    };
    (!is_allowed && ours != *theirs).then_some(ours)
}

fn is_equivalent(words: &[Bytes], ours: &Reply, theirs: &Reply) -> bool {
    let alike = |view: &dyn Fn(&Reply) -> Reply| view(ours) == view(theirs);
    match &*words[0].to_string() {
        // Redis counts keys that have expired until it removes them.
        "DBSIZE" => matches!((ours, theirs), (Reply::Integer(a), Reply::Integer(b)) if a < b),
        "OBJECT" | "RANDOMKEY" | "ZRANDMEMBER" => alike(&shape),
        "KEYS" => alike(&|reply| sorted(reply, 1)),
        "SCAN" => same_page(words, ours, theirs, 1),
        "ZSCAN" => same_page(words, &doubles(ours), &doubles(theirs), 2),
        name if name.starts_with('Z') => alike(&doubles),
        _ => false,
    }
}

fn map_strings(reply: &Reply, change: &dyn Fn(&Bytes) -> Bytes) -> Reply {
    match reply {
        Reply::Bulk(bytes) => Reply::Bulk(change(bytes)),
        Reply::Array(items) => {
            Reply::Array(items.iter().map(|item| map_strings(item, change)).collect())
        }
        other => other.clone(),
    }
}

fn shape(reply: &Reply) -> Reply {
    map_strings(reply, &|_| Bytes::default())
}

/// With one spelling for each double, and none for -0.
fn doubles(reply: &Reply) -> Reply {
    map_strings(reply, &|text| {
        text.parse::<f64>().map_or(text.clone(), |n| (n + 0.0).to_string().into())
    })
}

/// An array whose items come `group` at a time, in one order.
fn sorted(reply: &Reply, group: usize) -> Reply {
    let Reply::Array(items) = reply else { return reply.clone() };
    let mut groups: Vec<_> = items.chunks(group).collect();
    groups.sort_by_cached_key(|group| format!("{group:?}"));
    Reply::Array(groups.concat())
}

/// Steps of a scan can be compared only if each is the whole of it.
fn same_page(words: &[Bytes], ours: &Reply, theirs: &Reply, group: usize) -> bool {
    let (Reply::Array(ours), Reply::Array(theirs)) = (ours, theirs) else { return false };
    let start = Reply::Bulk(words[if words[0] == "SCAN" { 1 } else { 2 }].clone());
    let is_whole = [&start, &ours[0], &theirs[0]].iter().all(|at| **at == Reply::Bulk("0".into()));
    !is_whole || sorted(&ours[1], group) == sorted(&theirs[1], group)
}
