//! The same random commands here and on a live Redis, comparing every reply and the final state.
//!
//! `RUNGDB_COMMANDS` sets how many, and `RUNGDB_SEED` repeats them. Keys expire by Redis's own
//! clock, so a run repeats exactly only where that does not matter.

use std::collections::BTreeMap;

use fastrand::Rng;
use rungdb::{Bytes, Db, Reply};

use crate::allowances::StaleEntries;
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
    stale_entries: StaleEntries,
    /// Whether a known bug of Redis may have made the two differ since they were last empty.
    has_diverged: bool,
}

pub fn line(words: &[Bytes]) -> String {
    let quoted = words.iter().map(|word| Reply::Bulk(word.clone()).to_string());
    format!("{:.300}", quoted.collect::<Vec<_>>().join(" "))
}

impl Pair {
    fn start() -> Self {
        let clock = Clock::default();
        let db = clock.options().memory_budget(1 << 20).in_memory().unwrap();
        let mut server = Server::start();
        // Redis's sweep takes a key a millisecond before its commands do.
        server.run(&[split("DEBUG SET-ACTIVE-EXPIRE 0")]).remove(0).unwrap();
        let stale_entries = StaleEntries::default();
        Self { server, db, clock, history: Vec::new(), stale_entries, has_diverged: false }
    }

    /// Returns Redis's replies; or else the name of a command that differs, and a report.
    fn run(&mut self, commands: Vec<Words>) -> Result<Vec<Outcome>, (Bytes, String)> {
        let (now, replies) = self.server.run_at_once(&commands);
        self.clock.set(now);
        for (words, theirs) in commands.into_iter().zip(&replies) {
            self.has_diverged |= self.stale_entries.may_affect(&self.db, &words, theirs);
            if self.has_diverged {
                break;
            }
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
        self.stale_entries = StaleEntries::default();
        self.has_diverged = false;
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

fn seeded() -> Rng {
    let seed = setting("RUNGDB_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("RUNGDB_SEED={seed}");
    Rng::with_seed(seed)
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn random_commands_get_the_replies_and_leave_the_state_that_they_do_in_redis() {
    let (mut rng, grammar, mut pair) = (seeded(), Grammar::read(), Pair::start());
    let (wanted, mut compared) = (setting("RUNGDB_COMMANDS").unwrap_or(200_000), 0);
    let mut differences = BTreeMap::new();
    let mut cut_short = 0;
    while compared < wanted {
        if let Err((name, report)) = pair.round(&grammar, &mut rng) {
            differences.entry(name).or_insert(report);
        }
        compared += pair.history.len() + 1;
        cut_short += u32::from(pair.has_diverged);
    }
    differences.values().for_each(|report| println!("\n{report}"));
    assert!(differences.is_empty(), "these differ: {:?}", differences.keys());
    println!("{compared} commands agree; a bug of Redis cut {cut_short} rounds short");
}

/// The grammar's members are too few and too far apart to show much of a search's order.
#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn geo_searches_of_any_size_find_crowded_members_in_the_order_of_redis() {
    let (mut rng, mut pair) = (seeded(), Pair::start());
    let mut within = |limit: f64| (rng.f64() * 2.0 - 1.0) * limit;
    for round in 0..setting("RUNGDB_COMMANDS").unwrap_or(200_000) / 500 {
        let metres = 10f64.powf(3.4 + within(4.0));
        let degrees = (metres / 111_000.0).min(180.0);
        let longitude = if round % 4 == 0 { 180.0 + within(4.0 * degrees) } else { within(180.0) };
        let latitude = within(85.0);
        let mut nearby = || {
            let east = longitude + within(degrees / latitude.to_radians().cos());
            let north = (latitude + within(degrees)).clamp(-85.05, 85.05);
            format!("{} {north}", (east + 180.0).rem_euclid(360.0) - 180.0)
        };
        let members = String::from_iter((0..60).map(|name| format!(" {} {name}", nearby())));
        let mut commands = vec![split(&format!("GEOADD g{members}"))];
        for center in [format!("FROMLONLAT {}", nearby()), "FROMMEMBER 0".into()] {
            let [radius, width, height] = [(); 3].map(|()| metres * 3f64.powf(within(1.0)));
            for shape in [format!("BYRADIUS {radius}"), format!("BYBOX {width} {height}")] {
                for options in ["", "COUNT 7 ANY", "COUNT 7 ANY DESC", "COUNT 7"] {
                    commands.push(split(&format!("GEOSEARCH g {center} {shape} m {options}")));
                }
            }
        }
        pair.run(commands).unwrap_or_else(|(_, report)| panic!("{report}"));
    }
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn the_comparison_stops_where_redis_trims_too_little() {
    let mut pair = Pair::start();
    let before = "XADD s 1 f v; XADD s 9 f v; XGROUP CREATE s g 0; XREADGROUP GROUP g c STREAMS s >; \
        XACK s g 9; XTRIM s MINID 10 ACKED; XSETID s 1; XADD s 2 f v; XADD s 7 f v";
    pair.run(before.split("; ").map(split).collect()).unwrap();
    assert!(!pair.has_diverged);
    let theirs = pair.run(vec![split("XTRIM s MINID 5")]).unwrap();
    assert!(pair.has_diverged);
    let ours = crate::execute(&pair.db, &split("XTRIM s MINID 5"));
    assert_eq!((ours, &theirs[0]), (Ok(Reply::Integer(2)), &Ok(Reply::Integer(1))));
}

#[test]
fn the_grammar_has_every_command() {
    let grammar = Grammar::read();
    let names = rungdb::Command::all().map(|command| command.name().to_uppercase());
    assert_eq!(names.filter(|name| !grammar.mentions(name)).collect::<Vec<_>>(), [""; 0]);
}
