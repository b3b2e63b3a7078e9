//! The same random commands here and on a live Redis, comparing every reply and the final state.
//!
//! `RUNGDB_COMMANDS` sets how many, and `RUNGDB_SEED` repeats them. Keys expire by Redis's own
//! clock, so a run repeats exactly only where that does not matter.

use std::collections::BTreeMap;

use fastrand::Rng;
use rungdb::{Bytes, Db, Reply};

use crate::grammar::Grammar;
use crate::server::Server;
use crate::{Clock, Outcome, Words, allowances, setting, show, split};

/// Commands that between them show all of a key, whatever its type. `%` stands for the key.
pub const PROBES: &[&str] = &[
    "TYPE %",
    "PEXPIRETIME %",
    "GET %",
    "ZRANGE % 0 -1 WITHSCORES",
    "HGETALL %",
    "HPEXPIRETIME % FIELDS 6 x y z xy 1 10",
    "LRANGE % 0 -1",
    "SMEMBERS %",
    "XINFO STREAM % FULL COUNT 0",
];

struct Pair {
    server: Server,
    db: Db,
    clock: Clock,
    /// The commands since both were last empty.
    history: Vec<Words>,
}

pub fn line(words: &[Bytes]) -> String {
    let quoted = words.iter().map(|word| Reply::Bulk(word.clone()).to_string());
    format!("{:.300}", quoted.collect::<Vec<_>>().join(" "))
}

impl Pair {
    /// Returns Redis's replies; or else the name of a command that differs, and a report.
    fn run(&mut self, commands: Vec<Words>) -> Result<Vec<Outcome>, (Bytes, String)> {
        let (now, replies) = self.server.run_at_once(&commands);
        self.clock.set(now);
        for (words, theirs) in commands.into_iter().zip(&replies) {
            if let Some(ours) = allowances::disagreement(&self.db, &words, theirs) {
                let related = self
                    .history
                    .iter()
                    .filter(|earlier| words.get(1).is_some_and(|key| earlier.contains(key)));
                let mut before: Vec<_> = related.rev().take(4).map(|words| line(words)).collect();
                before.reverse();
                let (before, command) = (before.join("\n  "), line(&words));
                let [ours, theirs] = [&ours, theirs].map(|it| {
                    Vec::from_iter(
                        show(&it.clone().map(|it| allowances::without_radix_tree(&it)))
                            .split_whitespace(),
                    )
                    .join(" ")
                });
                let same = ours.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
                let [ours, theirs] = [ours, theirs].map(|it| {
                    String::from_iter(it.chars().skip(same.saturating_sub(150)).take(300))
                });
                let report = format!("  {before}\n> {command}\nRedis: {theirs}\nhere:  {ours}");
                return Err((words[0].clone(), report));
            }
            self.history.push(words);
        }
        Ok(replies)
    }

    fn round(&mut self, grammar: &Grammar, rng: &mut Rng) -> Result<(), (Bytes, String)> {
        self.history.clear();
        self.run(vec![split("FLUSHALL")])?;
        let theme = grammar.theme(rng);
        for _ in 0..10 {
            let commands = (0..20).flat_map(|_| allowances::prepare(grammar.command(&theme, rng)));
            self.run(commands.collect())?;
        }
        let Some(Ok(Reply::Array(keys))) = self.run(vec![split("KEYS *")])?.pop() else { panic!() };
        let probes = |key: Reply| {
            PROBES.iter().map(move |probe| split(&probe.replace('%', &key.to_string())))
        };
        self.run(keys.into_iter().flat_map(probes).collect()).map(drop)
    }
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn random_commands_get_the_replies_and_leave_the_state_that_they_do_in_redis() {
    let seed = setting("RUNGDB_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("RUNGDB_SEED={seed}");
    let (mut rng, grammar, clock) = (Rng::with_seed(seed), Grammar::read(), Clock::default());
    let db = clock.options().memory_budget(1 << 20).in_memory().unwrap();
    let mut pair = Pair { server: Server::start(), db, clock, history: Vec::new() };
    // Redis's sweep takes a key a millisecond before its commands do.
    pair.server.run(&[split("DEBUG SET-ACTIVE-EXPIRE 0")]).remove(0).unwrap();
    let (wanted, mut compared) = (setting("RUNGDB_COMMANDS").unwrap_or(200_000), 0);
    let mut differences = BTreeMap::new();
    while compared < wanted {
        if let Err((name, report)) = pair.round(&grammar, &mut rng) {
            differences.entry(name).or_insert(report);
        }
        compared += pair.history.len() + 1;
    }
    differences.values().for_each(|report| println!("\n{report}"));
    assert!(differences.is_empty(), "these differ: {:?}", differences.keys());
    println!("{compared} commands agree");
}

#[test]
fn the_grammar_has_every_command() {
    let grammar = Grammar::read();
    let names = rungdb::Command::all().map(|command| command.name().to_uppercase());
    assert_eq!(names.filter(|name| !grammar.mentions(name)).collect::<Vec<_>>(), [""; 0]);
}
