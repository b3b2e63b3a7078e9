//! The same random commands over the wire here and on a live Redis, in both protocols. It compares
//! the replies with their types, the keyspace notifications, whether a WATCH is spoilt, and which
//! words are keys.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use rungdb::{Bytes, Command, Reply};

use super::Ours;
use crate::connection::Connection;
use crate::differential::line;
use crate::grammar::Grammar;
use crate::server::Server;
use crate::{Clock, Outcome, Words, allowances, setting, split};

const KEYS: &str = r#"a b c "" "k\xff\x00" p1 p2 p3 text g1 g2"#;

struct Side {
    actor: Connection,
    watcher: Connection,
    listener: Connection,
}

#[derive(Debug)]
struct Seen {
    now: i64,
    reply: Outcome,
    kinds: String,
    is_spoilt: bool,
    notices: Vec<String>,
    keys: Outcome,
}

impl Side {
    fn new(socket: &Path, protocol: u8) -> Self {
        let [mut actor, watcher, mut listener] = [(); 3].map(|()| Connection::to(socket));
        actor.ask(&format!("HELLO {protocol}")).unwrap();
        // Not `expired`: when that comes depends on who removes the key.
        actor.ask("CONFIG SET notify-keyspace-events Eg$lshztn").unwrap();
        listener.ask("PSUBSCRIBE *").unwrap();
        Self { actor, watcher, listener }
    }

    fn run(&mut self, words: &Words) -> Seen {
        self.actor.kinds.clear();
        self.watcher.ask(&format!("WATCH {KEYS}")).unwrap();
        let (now, mut replies) = self.actor.run_at_once(std::slice::from_ref(words));
        let mut kinds = std::mem::take(&mut self.actor.kinds);
        kinds.sort_unstable();
        let asking = [split("COMMAND GETKEYS"), words.clone()].concat();
        let [_, exec, keys] =
            self.watcher.run(&[split("MULTI"), split("EXEC"), asking]).try_into().unwrap();
        self.listener.tell("PING");
        let notices = std::iter::repeat_with(|| self.listener.hear());
        let notices =
            notices.take_while(|it| !it.contains("pong")).filter(|it| !it.contains("clock"));
        Seen {
            now,
            reply: replies.remove(0),
            kinds: String::from_utf8(kinds).unwrap(),
            is_spoilt: exec == Ok(Reply::Nil),
            notices: notices
                .map(|it| it.split_once("__:").unwrap().1.replace("\" 4)", ""))
                .collect(),
            keys,
        }
    }
}

/// What differs that may not. `is_steady` is false if a key may have expired in between.
fn difference(
    ours: &Ours,
    words: &Words,
    here: &Seen,
    there: &Seen,
    is_steady: bool,
) -> Option<&'static str> {
    let name = words[0].to_string();
    let sorted = |keys: &Outcome| keys.clone().map(|keys| allowances::sorted(&keys, 1));
    let is_loose =
        here.reply != there.reply && ["SORT", "GEO", "SCAN"].iter().any(|it| name.contains(it));
    // Those of `docs/server.md`: we go by what has changed.
    let is_moot = ["BITFIELD", "PFCOUNT", "XACKDEL"].contains(&&*name)
        && there.notices.iter().all(|it| it.starts_with("new"))
        || name == "MSETEX" && here.notices.iter().all(|it| it.starts_with("del"));
    let is_repeated = |at: usize| there.notices[..at].contains(&there.notices[at]);
    let is_sparser = name.starts_with("MSET") && (0..there.notices.len()).any(is_repeated)
        || name == "HSETEX" && here.notices.is_empty() && !ours.db.exists(&words[1]).unwrap()
        || is_moot;
    [
        ("reply", !allowances::is_allowed(&ours.db, words, &here.reply, &there.reply)),
        ("types", here.kinds != there.kinds && !is_loose),
        ("watch", here.is_spoilt != there.is_spoilt && is_steady && !is_moot),
        ("notices", here.notices != there.notices && is_steady && !is_sparser),
        ("keys", there.reply.is_ok() && sorted(&here.keys) != sorted(&there.keys)),
    ]
    .into_iter()
    .find_map(|(what, differs)| differs.then_some(what))
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn random_commands_look_the_same_to_every_client() {
    let seed = setting("RUNGDB_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("RUNGDB_SEED={seed}");
    let (mut rng, grammar, clock) = (Rng::with_seed(seed), Grammar::read(), Clock::default());
    let ours =
        Ours::start(&clock.options().in_memory().unwrap(), rungdb::server::Server::options());
    let mut redis = Server::start();
    redis.ask("DEBUG SET-ACTIVE-EXPIRE 0").unwrap();
    let is_brief =
        |key: &Bytes| ours.db.ttl(key).unwrap().is_some_and(|left| left < Duration::from_secs(60));
    let (wanted, mut compared) = (setting("RUNGDB_WIRE_COMMANDS").unwrap_or(15_000), 0);
    let mut differences = BTreeMap::new();
    while compared < wanted {
        let (theme, protocol) = (grammar.theme(&mut rng), rng.u8(2..=3));
        let [mut here, mut there] =
            [ours.socket(), redis.socket()].map(|it| Side::new(&it, protocol));
        ours.db.flushall().unwrap();
        redis.ask("FLUSHALL").unwrap();
        let commands =
            (0..200).flat_map(|_| allowances::prepare(grammar.command(&theme, &mut rng)));
        let mut stale_entries = allowances::StaleEntries::default();
        // What SPOP draws would leave the two different.
        for words in commands.filter(|words| words[0] != "SPOP") {
            let is_steady = !ours.db.keys("*").unwrap().iter().any(is_brief);
            // Until Redis has removed a key that has expired, a store of nothing announces `del`.
            redis.ask(&format!("EXISTS {KEYS}")).unwrap();
            let theirs = there.run(&words);
            if stale_entries.may_affect(&ours.db, &words, &theirs.reply) {
                break;
            }
            clock.set(theirs.now);
            let seen = here.run(&words);
            compared += 1;
            if let Some(what) = difference(&ours, &words, &seen, &theirs, is_steady) {
                let [seen, theirs] = [seen, theirs].map(|it| match what {
                    "reply" | "types" => format!("{} {:?}", it.kinds, it.reply),
                    "keys" => format!("{:?}", it.keys),
                    _ => format!("{} {:?} {:?}", it.is_spoilt, it.notices, it.reply),
                });
                let report =
                    format!("> {}\nRedis: {theirs:.300}\nhere:  {seen:.300}", line(&words));
                differences.entry((words[0].clone(), what)).or_insert(report);
                if what == "reply" {
                    break;
                }
            }
        }
    }
    differences.iter().for_each(|((_, what), report)| println!("{what} {report}"));
    assert!(differences.is_empty(), "these differ: {:?}", differences.keys());
    println!("{compared} commands agree");
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn commands_have_the_arity_and_keys_that_redis_gives_them() {
    let (ours, mut redis) = (Ours::new(), Server::start());
    let mut here = ours.connect();
    let Ok(Reply::Array(names)) = here.ask("COMMAND LIST") else { panic!() };
    assert!(names.len() > Command::all().count());
    for name in names {
        let facts =
            |connection: &mut Connection| match connection.ask(&format!("COMMAND INFO {name}")) {
                Ok(Reply::Array(found)) => match &found[0] {
                    Reply::Array(facts) => [0, 1, 3, 4, 5].map(|at| facts[at].to_string()),
                    other => panic!("{name}: {other}"),
                },
                other => panic!("{name}: {other:?}"),
            };
        assert_eq!(facts(&mut here), facts(&mut redis));
    }
}
