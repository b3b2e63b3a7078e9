//! Where a reply may differ from Redis's: the list in `docs/commands.md`, as code.

use std::collections::{HashMap, HashSet};

use rungdb::{Bytes, Db, Reply, SortOptions};

use crate::{Outcome, Words, execute};

fn has(words: &[Bytes], keyword: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

fn number(word: Option<&Bytes>) -> i64 {
    word.and_then(|word| word.parse().ok()).unwrap_or(0)
}

/// Redis can leave out places that are in a box near a pole, or in a modest circle that reaches over
/// one. `find` gives a member's latitude.
fn is_polar(words: &[Bytes], find: impl Fn(&Bytes) -> Option<f64>) -> bool {
    let is = |word: &Bytes, keyword| has(std::slice::from_ref(word), keyword);
    let latitude = |at: usize| match &words[at..] {
        [from, _, latitude, ..] if is(from, "FROMLONLAT") => latitude.parse().ok(),
        [from, member, ..] if is(from, "FROMMEMBER") => find(member),
        [name, _, member, ..] if name.starts_with(b"GEORADIUSBYMEMBER") => find(member),
        [name, _, _, latitude, ..] if name.starts_with(b"GEORADIUS") => latitude.parse().ok(),
        _ => None,
    };
    let degrees = |pair: &[Bytes]| {
        let units = [("km", 1000.0), ("mi", 1609.34), ("ft", 0.3048), ("m", 1.0)];
        let (_, metres) = units.into_iter().find(|(unit, _)| is(&pair[1], unit))?;
        Some(pair[0].parse::<f64>().ok()? * metres / 111_200.0)
    };
    let limit = match has(words, "BYBOX") {
        true => 80.0,
        false => {
            90.0 - words.windows(2).filter_map(degrees).filter(|&it| it < 45.0).fold(0.0, f64::max)
        }
    };
    (0..words.len()).filter_map(latitude).any(|at: f64| at.abs() > limit)
}

/// Whether we found what Redis did and more, or others within a count.
fn has_more(words: &[Bytes], ours: &Reply, theirs: &Reply) -> bool {
    let (ours, theirs) = (strings(&doubles(ours)), strings(&doubles(theirs)));
    match has(words, "COUNT") {
        true => ours.len() >= theirs.len() && !ours.is_empty(),
        false => ours.len() > theirs.len() && theirs.iter().all(|it| ours.contains(it)),
    }
}

/// Whether a geo search is sorted and then cut off by its count, which may fall among members at one
/// distance.
fn is_top(words: &[Bytes]) -> bool {
    has(words, "COUNT") && !has(words, "ANY")
}

/// Whether two replies to a geo search differ only in their choice among members at one distance.
fn differ_in_ties(db: &Db, words: &[Bytes], ours: &Reply, theirs: &Reply) -> bool {
    let everyone = [words, &crate::split("COUNT 1000000 WITHDIST")].concat();
    let (Reply::Array(ours), Reply::Array(theirs), Ok(Reply::Array(all))) =
        (doubles(ours), doubles(theirs), execute(db, &everyone).map(|all| doubles(&all)))
    else {
        return false;
    };
    let distances = HashMap::<_, _>::from_iter(
        all.iter().map(strings).map(|found| (found[0].clone(), found[1].clone())),
    );
    let is_tied = |(a, b): (&Reply, &Reply)| {
        let [a, b] = [a, b].map(|found| strings(found).remove(0));
        a != b && distances.get(&a) == distances.get(&b)
    };
    ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|it| it.0 == it.1 || is_tied(it))
}

/// Watches for a bug of Redis. A trim with ACKED can remove a stream's last entries and keep earlier
/// ones. If XSETID then lowers the last id, Redis's trimming by MINID stops at the removed entries.
#[derive(Default)]
pub struct StaleEntries {
    trimmed: HashSet<Bytes>,
    lowered: HashSet<Bytes>,
}

impl StaleEntries {
    /// Whether the bug may have changed what this command did in Redis, so that the two databases
    /// can no longer be compared. Call it with every command, before that runs on `db`.
    pub fn may_affect(&mut self, db: &Db, words: &[Bytes], theirs: &Outcome) -> bool {
        let ([name, key, options @ ..], Ok(_)) = (words, theirs) else { return false };
        if name == "XSETID" && self.trimmed.contains(key) {
            let last_id = db.xinfo_stream(key).unwrap().last_id;
            let is_lower = options[0].parse().is_ok_and(|id: rungdb::StreamId| id < last_id);
            self.lowered.extend(is_lower.then(|| key.clone()));
        }
        let may_trim = name == "XADD" || name == "XTRIM";
        self.trimmed.extend((may_trim && has(options, "ACKED")).then(|| key.clone()));
        may_trim && has(options, "MINID") && self.lowered.contains(key)
    }
}

/// Whether Redis leaves the command's result open, or gets it wrong, in a way that would leave the
/// two databases different.
fn is_unfit(name: &str, words: &[Bytes]) -> bool {
    let follows = |keyword, is_it: &dyn Fn(&[Bytes]) -> bool| {
        words.windows(2).any(|pair| has(&pair[..1], keyword) && is_it(&pair[1..]))
    };
    let is_brief = |time: &[Bytes]| (1..1000).contains(&number(time.first()));
    let is_among = |at: std::ops::Range<usize>, keys: &[&str]| {
        words.iter().take(at.end).skip(at.start).all(|word| keys.iter().any(|key| word == key))
    };
    let stores = name == "GEOSEARCHSTORE" || has(words, "STORE") || has(words, "STOREDIST");
    // Numbers only to C's way of parsing them.
    let has_odd_number = has(words, "-0") || has(words, " 1") || has(words, "1e400");
    match name {
        _ if name.contains("RAND") => number(words.get(2)) < -1000,
        _ if name.ends_with("SCAN") || name.starts_with('X') && has_odd_number => has_odd_number,
        // Redis replies twice: with the old value, and then with an error about the digest.
        "SET" => {
            has(words, "GET")
                && ["IFDEQ", "IFDNE"]
                    .iter()
                    .any(|option| follows(option, &|digest| digest[0].len() != 16))
        }
        // Redis counts a field that has expired until it removes it.
        "HPEXPIRE" => is_brief(words.get(2..).unwrap_or_default()),
        "HGETEX" | "HSETEX" => follows("PX", &is_brief),
        // Redis takes only the low 32 bits of this index, and takes the highest id for `>`.
        "LSET" => i32::try_from(number(words.get(2))).is_err(),
        "XREADGROUP" => has(words, &rungdb::StreamId::MAX.to_string()),
        // Redis lets a deadline overflow.
        "RESTORE" => number(words.get(2)) > i64::MAX / 2,
        // Half a gigabyte to compare.
        "SETBIT" | "BITFIELD" => has(words, "2147483648"),
        "XADD" | "XTRIM" => follows("~", &|threshold| threshold[0] != "100000"),
        "SORT" | "SORT_RO" => has(words, "ALPHA") && has(words, "BY") || has_odd_number,
        // These keep to their own keys: scores must be geohashes, and Redis writes a count that it
        // has worked out into the string.
        "PFADD" => !is_among(1..2, &["p1", "p2", "p3", "text"]),
        "PFCOUNT" | "PFMERGE" => !is_among(1..usize::MAX, &["p1", "p2", "p3", "text"]),
        _ if name.starts_with("GEO") => {
            let keys = 1..2 + usize::from(name == "GEOSEARCHSTORE");
            !is_among(keys, &["g1", "g2", "text"])
                || stores && (is_top(words) || is_polar(words, |_| Some(85.06)))
        }
        _ => false,
    }
}

/// What to run in place of a random command, so that Redis specifies the result and survives it.
pub fn prepare(words: Words) -> Vec<Words> {
    let name = words[0].to_string();
    let is_lex = name.contains("LEX") || has(&words, "BYLEX");
    match words.get(if name == "ZRANGESTORE" { 2 } else { 1 }).cloned() {
        _ if is_unfit(&name, &words) => vec![],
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
    // As in Redis's transaction, nothing blocks. What SPOP draws here is put back.
    let mut ours = Ok(Reply::Nil);
    _ = db.try_transaction::<(), Box<dyn std::error::Error>>(|tx| {
        ours = execute(tx, words);
        if words[0] == "SPOP" { Err("put back".into()) } else { Ok(()) }
    });
    if let (true, Ok(drawn)) = (words[0] == "SPOP", theirs) {
        assert_eq!(db.srem_many(&words[1], strings(drawn)).unwrap(), strings(drawn).len() as u64);
    }
    (!is_allowed(db, words, &ours, theirs)).then_some(ours)
}

/// `db` is as the command left it.
pub fn is_allowed(db: &Db, words: &[Bytes], ours: &Outcome, theirs: &Outcome) -> bool {
    match (ours, theirs) {
        _ if ours == theirs => true,
        (Ok(ours), Ok(theirs)) => is_equivalent(db, words, ours, theirs),
        // A cursor that we never gave out names no place.
        (Err(ours), _) if words[0] == "SCAN" && ours == "ERR invalid cursor" => words[1] != "0",
        _ => false,
    }
}

fn is_equivalent(db: &Db, words: &[Bytes], ours: &Reply, theirs: &Reply) -> bool {
    let alike = |view: &dyn Fn(&Reply) -> Reply| view(ours) == view(theirs);
    let latitude = |member: &Bytes| Some(db.geopos(&words[1], [member]).ok()?.pop()??.latitude);
    match &*words[0].to_string() {
        // Redis counts keys that have expired until it removes them.
        "DBSIZE" => matches!((ours, theirs), (Reply::Integer(a), Reply::Integer(b)) if a < b),
        "DUMP" | "OBJECT" | "SPOP" | "INFO" | "TIME" => alike(&shape),
        "MEMORY" => matches!((ours, theirs), (Reply::Integer(_), Reply::Integer(_))),
        name if name.contains("RAND") => alike(&shape),
        "KEYS" | "HKEYS" | "HVALS" | "SMEMBERS" | "SINTER" | "SUNION" | "SDIFF" => {
            alike(&|reply| sorted(reply, 1))
        }
        "HGETALL" => alike(&|reply| sorted(reply, 2)),
        "SCAN" | "SSCAN" => same_page(words, ours, theirs, 1),
        "HSCAN" => same_page(words, ours, theirs, if has(words, "NOVALUES") { 1 } else { 2 }),
        "ZSCAN" => same_page(words, &doubles(ours), &doubles(theirs), 2),
        "GET" => alike(&without_cached_count),
        "XINFO" => alike(&without_radix_tree),
        // A set has no order to leave as it is; and C compares text only up to a NUL.
        "SORT" | "SORT_RO" if !has(words, "STORE") => {
            let elements = db.sort(&words[1], &SortOptions::new().alpha()).unwrap();
            let is_unsorted =
                words.windows(2).any(|pair| has(&pair[..1], "BY") && !pair[1].contains(&b'*'));
            is_unsorted && db.scard(&words[1]).is_ok()
                || has(words, "ALPHA") && elements.iter().flatten().any(|it| it.contains(&0))
        }
        "GEOPOS" => alike(&doubles),
        name if name.starts_with("GEOSEARCH") || name.starts_with("GEORADIUS") => {
            let is_sorted = has(words, "ASC") || has(words, "DESC") || is_top(words);
            alike(&doubles)
                || is_polar(words, latitude) && has_more(words, ours, theirs)
                || is_sorted && differ_in_ties(db, words, ours, theirs)
        }
        name if name.contains('Z') => alike(&doubles),
        _ => false,
    }
}

fn strings(reply: &Reply) -> Vec<Bytes> {
    match reply {
        Reply::Bulk(bytes) => vec![bytes.clone()],
        Reply::Array(items) => items.iter().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn without_cached_count(reply: &Reply) -> Reply {
    map_strings(reply, &|value| match value.starts_with(b"HYLL") {
        true => [&value[..8], &value[16..]].concat().into(),
        false => value.clone(),
    })
}

pub fn without_radix_tree(reply: &Reply) -> Reply {
    let Reply::Array(fields) = reply else { return reply.clone() };
    // An XADD that fails leaves its producer behind in Redis. The transcripts pin that count.
    let is_ours = |name: &Bytes| name.starts_with(b"radix-tree") || name == "pids-tracked";
    let is_kept = |pair: &&[Reply]| !matches!(&pair[0], Reply::Bulk(name) if is_ours(name));
    Reply::Array(fields.chunks(2).filter(is_kept).flatten().cloned().collect())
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
pub fn doubles(reply: &Reply) -> Reply {
    map_strings(reply, &|text| {
        text.parse::<f64>().map_or(text.clone(), |n| (n + 0.0).to_string().into())
    })
}

/// An array whose items come `group` at a time, in one order.
pub fn sorted(reply: &Reply, group: usize) -> Reply {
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
