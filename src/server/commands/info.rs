//! INFO.

use crate::command::args::{Args, is_keyword};
use crate::command::database::{self, is_wanted, lines, section};
use crate::command::{Answer, REDIS_VERSION};
use crate::error::Result;
use crate::server::call::ClientCall;
use crate::server::entry::ServerCommand;
use crate::server::state::ServerState;
use crate::server::statistics::CommandCounts;

/// Clients send INFO without arguments as they connect, so that form scans a database only up to
/// this many keys.
const KEYS_COUNTED_UNASKED: u64 = 10_000;

pub(super) const COMMANDS: &[ServerCommand] =
    &[ServerCommand::new("info", -1, info, "The figures of the server and the databases")
        .flags(ServerCommand::IN_SCRIPTS)];

fn info(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    type MakeSection = fn(&mut ClientCall, bool) -> Result<String>;
    let sections: [(_, MakeSection); 10] = [
        ("server", |call, _| Ok(server(call.state))),
        ("clients", |call, _| Ok(clients(call.state))),
        ("memory", |call, _| memory(call)),
        ("persistence", |call, _| persistence(call)),
        ("stats", |call, _| Ok(stats(call.state))),
        ("replication", |_, _| {
            Ok(section("Replication", &[("role", &"master"), ("connected_slaves", &0)]))
        }),
        ("commandstats", |call, _| Ok(command_stats(call.state))),
        ("errorstats", |call, _| Ok(error_stats(call.state))),
        ("cluster", |_, _| Ok(section("Cluster", &[("cluster_enabled", &0)]))),
        ("keyspace", keyspace),
    ];
    let wanted = args.remaining();
    let is_included = |name: &str| match name {
        // As in Redis, this long section is not among the default ones.
        "commandstats" => {
            wanted.iter().any(|it| !is_keyword(it, "default") && is_wanted(&[it], name))
        }
        _ => is_wanted(wanted, name),
    };
    let included = sections.into_iter().filter(|(name, _)| is_included(name));
    let texts =
        included.map(|(_, make)| make(call, wanted.is_empty())).collect::<Result<Vec<_>>>()?;
    Ok(Answer::Text(texts.join("\r\n").into()))
}

/// The numbers of the databases that have been written. One that cannot be opened is left out, so
/// that the clients of the others can still connect.
fn readable_databases(call: &mut ClientCall) -> Vec<usize> {
    let databases = &mut call.state.databases;
    (0..databases.count()).filter(|&index| matches!(databases.find(index), Ok(Some(_)))).collect()
}

fn server(state: &ServerState) -> String {
    let uptime = state.started.elapsed().as_secs();
    section(
        "Server",
        &[
            ("redis_version", &REDIS_VERSION),
            ("rungdb_version", &env!("CARGO_PKG_VERSION")),
            ("redis_mode", &"standalone"),
            ("os", &std::env::consts::OS),
            ("arch_bits", &usize::BITS),
            ("process_id", &std::process::id()),
            ("tcp_port", &state.settings.port()),
            ("uptime_in_seconds", &uptime),
            ("uptime_in_days", &(uptime / 86_400)),
            ("read_only", &u8::from(state.databases.is_read_only())),
        ],
    )
}

fn clients(state: &ServerState) -> String {
    section(
        "Clients",
        &[
            ("connected_clients", &state.clients.all.len()),
            ("maxclients", &state.settings.max_clients),
            ("blocked_clients", &state.blocked_count()),
            ("tracking_clients", &state.tracking.trackers.len()),
        ],
    )
}

/// A size as INFO's `_human` fields give it, such as `1.50M`.
fn human(bytes: usize) -> String {
    match bytes.checked_ilog2().map_or(0, |bits| (bits / 10).min(4)) {
        0 => format!("{bytes}B"),
        power => {
            let unit = ['K', 'M', 'G', 'T'][power as usize - 1];
            format!("{:.2}{unit}", bytes as f64 / 1024_f64.powi(power as i32))
        }
    }
}

/// The process's resident memory, where the system has Linux's `/proc`.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    line.trim_end_matches("kB").trim().parse::<usize>().ok()?.checked_mul(1024)
}

fn memory(call: &mut ClientCall) -> Result<String> {
    for index in readable_databases(call) {
        let bytes = call.read(index, |db| db.with_view(|view| Ok(view.memory())))?;
        call.state.note_memory(index, bytes);
    }
    let state = &*call.state;
    let used = state.used_memory();
    let resident = resident_bytes().unwrap_or(used);
    let sizes = [
        ("used_memory", used),
        ("used_memory_rss", resident),
        ("used_memory_peak", state.statistics.peak_memory),
        ("maxmemory", 0),
    ];
    let sizes =
        sizes.map(|(name, bytes)| format!("{name}:{bytes}\r\n{name}_human:{}\r\n", human(bytes)));
    let others = lines(&[
        ("used_memory_dataset", &(used - state.clients.memory())),
        ("mem_clients_normal", &state.clients.memory()),
        ("mem_fragmentation_ratio", &format_args!("{:.2}", resident as f64 / used.max(1) as f64)),
        ("memory_budget", &state.databases.main.engine().config().memory_budget),
        ("number_of_cached_scripts", &state.scripts.len()),
        ("maxmemory_policy", &"noeviction"),
    ]);
    Ok(section("Memory", &[]) + &sizes.concat() + &others)
}

fn persistence(call: &mut ClientCall) -> Result<String> {
    let file = call.read(0, |db| database::persistence_section(db))?;
    let saves = lines(&[
        ("rdb_changes_since_last_save", &call.state.changes_since_save),
        ("rdb_bgsave_in_progress", &0),
        ("rdb_last_save_time", &call.state.saved_at),
        ("rdb_last_bgsave_status", &"ok"),
        ("aof_enabled", &1),
        ("aof_rewrite_in_progress", &0),
    ]);
    Ok(file + &saves)
}

fn stats(state: &ServerState) -> String {
    let statistics = &state.statistics;
    section(
        "Stats",
        &[
            ("total_connections_received", &state.clients.last_id),
            (
                "total_commands_processed",
                &statistics.commands.values().map(|it| it.calls).sum::<u64>(),
            ),
            ("total_error_replies", &statistics.errors.values().sum::<u64>()),
            ("evicted_keys", &0),
            ("evicted_clients", &state.clients.evicted),
            ("pubsub_channels", &state.channels.named.names().len()),
            ("pubsub_patterns", &state.channels.patterns.names().len()),
            ("pubsubshard_channels", &state.channels.sharded.names().len()),
            ("tracking_total_keys", &state.tracking.keys.names().len()),
            ("tracking_total_prefixes", &state.tracking.prefixes.names().len()),
        ],
    )
}

fn command_stats(state: &ServerState) -> String {
    let mut commands = Vec::from_iter(&state.statistics.commands);
    commands.sort_unstable_by_key(|(name, _)| **name);
    let lines =
        commands.into_iter().map(|(name, CommandCounts { calls, time, rejected, failed })| {
            let micros = time.as_micros();
            let mean = time.as_secs_f64() * 1e6 / (*calls).max(1) as f64;
            format!(
                "cmdstat_{name}:calls={calls},usec={micros},usec_per_call={mean:.2},\
             rejected_calls={rejected},failed_calls={failed}\r\n"
            )
        });
    section("Commandstats", &[]) + &String::from_iter(lines)
}

fn error_stats(state: &ServerState) -> String {
    let errors = state.statistics.errors.iter();
    let lines = errors.map(|(code, count)| format!("errorstat_{code}:count={count}\r\n"));
    section("Errorstats", &[]) + &String::from_iter(lines)
}

fn keyspace(call: &mut ClientCall, is_unasked: bool) -> Result<String> {
    let mut text = section("Keyspace", &[]);
    for index in readable_databases(call) {
        text += &call.read(index, |db| match db.dbsize()? {
            keys if is_unasked && keys > KEYS_COUNTED_UNASKED => {
                Ok(format!("db{index}:keys={keys}\r\n"))
            }
            _ => database::keyspace_line(db, index),
        })?;
    }
    Ok(text)
}
