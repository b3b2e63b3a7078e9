//! Append-only files that live servers write or load, against what we import from them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use rungdb::interchange::Transfer;
use rungdb::{Bytes, Reply};

use super::{LOGS, replay, resp};
use crate::differential::PROBES;
use crate::grammar::Grammar;
use crate::rdb::live::{OF_REDIS, valkey};
use crate::server::{Server, program};
use crate::transfer::assert_holds;
use crate::{Clock, Words, allowances, setting, show, split};

/// The latest deadline of a hash field.
const LATEST: i64 = (1 << 46) - 1;

const LOGGING: [&str; 6] =
    ["--appendonly", "yes", "--appendfsync", "no", "--aof-timestamp-enabled", "yes"];

/// The files that the server's manifest lists, the base first.
fn listed_files(server: &Server) -> Vec<PathBuf> {
    let folder = server.dump_file().with_file_name("appendonlydir");
    let manifest = std::fs::read_to_string(folder.join("appendonly.aof.manifest")).unwrap();
    let current = manifest.lines().filter(|line| !line.contains("type h"));
    current.map(|line| folder.join(line.split(' ').nth(1).unwrap())).collect()
}

fn rewrite(server: &mut Server, has_preamble: bool) {
    let preamble = if has_preamble { "yes" } else { "no" };
    server.ask(&format!("CONFIG SET aof-use-rdb-preamble {preamble}")).unwrap();
    server.ask("BGREWRITEAOF").unwrap();
    while !show(&server.ask("INFO persistence")).contains("aof_rewrite_in_progress:0") {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Has the server load its files again. An import of them must then hold what its database 0 does.
fn assert_loads_alike(server: &mut Server, ignored: &[&str]) {
    let files = Vec::from_iter(listed_files(server).iter().map(|it| std::fs::read(it).unwrap()));
    // The reply is an error after a torn tail too, although the rest has been loaded.
    _ = server.ask("DEBUG LOADAOF");
    // No delivery may be later than the import's clock.
    std::thread::sleep(Duration::from_millis(3));
    server.ask("SELECT 0").unwrap();
    let Ok(Reply::Array(keys)) = server.ask("KEYS *") else { panic!() };
    let probe = |key: &Reply, probe: &str| split(&probe.replace('%', &key.to_string()));
    let probes = keys.iter().flat_map(|key| PROBES.iter().map(move |it| probe(key, it)));
    let probes = Vec::from_iter(probes.chain([split("KEYS *")]));
    let (now, replies) = server.run_at_once(&probes);
    let mut replies: HashMap<Words, _> = probes.into_iter().zip(replies).collect();
    // Valkey's deadlines for fields can be beyond our limit.
    for (_, reply) in replies.iter_mut().filter(|(words, _)| words[0] == "HPEXPIRETIME") {
        let Ok(Reply::Array(deadlines)) = reply else { continue };
        for deadline in deadlines.iter_mut().filter(|it| matches!(it, Reply::Integer(LATEST..))) {
            *deadline = Reply::Integer(LATEST);
        }
    }
    // The server's own count includes keys that have expired.
    let Ok(Reply::Array(live)) = &replies[&split("KEYS *")] else { panic!() };
    replies.insert(split("DBSIZE"), Ok(Reply::Integer(live.len() as i64)));

    // What is due within a millisecond is too late for an import.
    let clock = Clock::default();
    clock.set(now - 2);
    let db = clock.options().in_memory().unwrap();
    let files = Vec::from_iter(files.iter().map(Vec::as_slice));
    if let Err(error) = replay(Transfer::new().database(0), &db, &files) {
        assert!(error.to_string().starts_with("it has no database 0"), "{error}");
    }
    clock.set(now);
    let ignored = [ignored, &["seen-time", "active-time"]].concat();
    assert_holds(&db, &ignored, |words| replies.get(&words).expect("the server has it").clone());
}

/// Whether a command can leave Redis with other bytes than us. PFCOUNT writes its count into the
/// value. And while it loads, Redis 8.8 drops a field whose deadline has passed since it was logged,
/// even if a later command kept the field alive. Valkey takes and logs options that repeat or exclude each
/// other, which Redis and an import refuse.
fn is_unfit(words: &Words) -> bool {
    let is_brief = |word: &Bytes| word.parse().is_ok_and(|seconds: u64| seconds < 1000);
    let has_several = |options: &[&str]| {
        let is_one =
            |word: &&Bytes| options.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
        words.iter().filter(is_one).count() > 1
    };
    match &*words[0].to_string() {
        "PFCOUNT" => true,
        "HEXPIRE" => words.get(2).is_some_and(is_brief),
        "HGETEX" | "HSETEX" => {
            words.windows(2).any(|pair| pair[0] == "EX" && is_brief(&pair[1]))
                || has_several(&["EX", "PX", "EXAT", "PXAT", "KEEPTTL", "PERSIST"])
                || has_several(&["FNX", "FXX"])
        }
        _ => false,
    }
}

#[test]
#[ignore = "needs Redis 8.8 and Valkey 9: see REDIS_SERVER and VALKEY_SERVER"]
fn servers_load_the_written_out_logs_to_the_same_data() {
    let [mut redis, mut valkey] = [program(), valkey()].map(|it| Server::of(it, &LOGGING));
    let assert_alike = |server: &mut Server, log: &[u8]| {
        println!("{}", log.escape_ascii());
        std::fs::write(listed_files(server).pop().unwrap(), log).unwrap();
        assert_loads_alike(server, &[]);
    };
    for (log, _) in LOGS {
        // Redis loses these fields: see `is_unfit`. Valkey does not take Redis's payload.
        if !log.contains("HPERSIST") {
            assert_alike(&mut redis, &resp(log));
        } else if !log.contains("RESTORE") {
            assert_alike(&mut valkey, &resp(log));
        }
    }
    let torn = resp("SELECT 0; SET a 1; MULTI; INCR a; EXEC");
    for cut in [3, 14, 30] {
        assert_alike(&mut redis, &torn[..torn.len() - cut]);
    }
}

#[test]
#[ignore = "needs Redis 8.8 and Valkey 9: see REDIS_SERVER and VALKEY_SERVER"]
fn the_logs_of_random_commands_import_to_what_servers_load_from_them() {
    let seed = setting("RUNGDB_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("RUNGDB_SEED={seed}");
    let (mut rng, grammar) = (Rng::with_seed(seed), Grammar::read());
    let between = ["SELECT 0", "SELECT 1", "SWAPDB 0 1", "MOVE a 1", "MOVE a 0", "COPY a b DB 1"];
    // Valkey lets a group have read more entries than its stream has ever had.
    let of_redis = [OF_REDIS, &["entries-read"]].concat();
    for (program, ignored) in [(program(), &[][..]), (valkey(), &of_redis)] {
        let mut server = Server::of(program, &LOGGING);
        for _ in 0..setting("RUNGDB_LOGS").unwrap_or(30) {
            server.ask("FLUSHALL").unwrap();
            let theme = grammar.theme(&mut rng);
            let rewritten_at = rng.usize(..20);
            for step in 0..20 {
                if step == rewritten_at {
                    rewrite(&mut server, rng.bool());
                }
                let commands = (0..15).map(|_| grammar.command(&theme, &mut rng));
                let commands = commands.flat_map(allowances::prepare).filter(|it| !is_unfit(it));
                server.run_at_once(&Vec::from_iter(commands));
                _ = server.ask(between.get(rng.usize(..20)).unwrap_or(&"SELECT 0"));
            }
            assert_loads_alike(&mut server, ignored);
        }
    }
}
