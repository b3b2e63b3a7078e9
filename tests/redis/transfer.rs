//! Exports of random databases, read back here and by Redis.

use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use rungdb::interchange::{Format, Transfer};
use rungdb::{Bytes, Db, Reply};

use crate::allowances::{doubles, sorted};
use crate::differential::PROBES;
use crate::grammar::Grammar;
use crate::server::Server;
use crate::{Clock, Outcome, Words, allowances, execute, setting, split};

/// Tokens of producers are not exported.
const TOKENS: &[&str] = &["pids-tracked", "iids-tracked", "iids-added", "iids-duplicates"];

/// Calls `test` with databases that random commands have filled.
pub fn random_databases(clock: &Clock, mut test: impl FnMut(&Db)) {
    let seed = setting("RUNGDB_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("RUNGDB_SEED={seed}");
    let (mut rng, grammar) = (Rng::with_seed(seed), Grammar::read());
    let db = clock.options().in_memory().unwrap();
    for _ in 0..setting("RUNGDB_EXPORTS").unwrap_or(150) {
        db.flushall().unwrap();
        let theme = grammar.theme(&mut rng);
        for words in (0..150).flat_map(|_| allowances::prepare(grammar.command(&theme, &mut rng))) {
            db.transaction(|tx| Ok(execute(tx, &words).is_ok())).unwrap();
        }
        // What is due at this very moment is there for an export, and too late for an import.
        clock.set(clock.get() + 7);
        test(&db);
    }
}

pub fn export(db: &Db, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    assert_eq!(Transfer::new().export(db, format, &mut bytes).unwrap().keys, db.dbsize().unwrap());
    bytes
}

/// Without the fields of these names, at any depth.
fn without(reply: Reply, names: &[&str]) -> Reply {
    let Reply::Array(items) = reply else { return reply };
    let is_named = |item: &Reply| matches!(item, Reply::Bulk(name) if name.starts_with(b"radix-tree") || names.iter().any(|it| name == it));
    let kept = items.chunks(2).filter(|pair| !is_named(&pair[0])).flatten();
    Reply::Array(kept.map(|item| without(item.clone(), names)).collect())
}

#[track_caller]
pub fn assert_holds(db: &Db, ignored: &[&str], mut copy: impl FnMut(Words) -> Outcome) {
    let probes = |key: Bytes| {
        PROBES
            .iter()
            .map(move |probe| split(&probe.replace('%', &Reply::Bulk(key.clone()).to_string())))
    };
    for words in db.keys("*").unwrap().into_iter().flat_map(probes).chain([split("DBSIZE")]) {
        let plain = |reply: Reply| match &*words[0].to_string() {
            "HGETALL" => sorted(&reply, 2),
            "SMEMBERS" => sorted(&reply, 1),
            "ZRANGE" => doubles(&reply),
            "XINFO" => without(reply, &[TOKENS, ignored].concat()),
            _ => reply,
        };
        assert_eq!(copy(words.clone()).map(plain), execute(db, &words).map(plain), "{words:?}");
    }
}

/// Only XSETID can put a trimmed entry that is pending above those that are there. Commands make
/// that again by deleting it, which leaves a mark.
pub fn is_beyond_commands(db: &Db, key: &[u8]) -> rungdb::Result<bool> {
    let (info, mut is_above) = (db.xinfo_stream(key)?, false);
    for group in db.xinfo_groups(key)? {
        for entry in db.xpending_with(key, group.name, &rungdb::XPendingOptions::new(u64::MAX))? {
            is_above |= info.len > 0
                && entry.id > info.first_id
                && db.xrange(key, entry.id..=entry.id, None)?.is_empty();
        }
    }
    Ok(is_above && info.max_deleted_id == rungdb::StreamId::MIN)
}

#[test]
#[cfg(feature = "json")]
fn json_lines_lose_nothing() {
    let clock = Clock::default();
    clock.set(1_800_000_000_000);
    let copy = clock.options().in_memory().unwrap();
    random_databases(&clock, |db| {
        let lines = export(db, Format::JsonLines);
        copy.flushall().unwrap();
        Transfer::new().import(&copy, Format::JsonLines, &*lines).unwrap();
        assert_holds(db, &[], |words| execute(&copy, &words));
    });
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn redis_loads_our_commands_to_the_same_data() {
    // Far enough back that Redis takes our times as past, and that it will have dropped whatever
    // expires soon.
    let (mut server, clock) = (Server::start(), Clock::default());
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    clock.set(now() - 30_000_000);
    random_databases(&clock, |db| {
        if db.keys("*").unwrap().iter().any(|key| is_beyond_commands(db, key).unwrap_or(false)) {
            return;
        }
        let before = clock.get();
        clock.set(now());
        server.run(&[split("FLUSHALL")]);
        server.pipe(&export(db, Format::Resp));
        assert_holds(db, &["seen-time", "active-time"], |words| server.run(&[words]).remove(0));
        clock.set(before);
    });
}
