//! INFO and SAVE.

use crate::command::args::Args;
use crate::command::database::{self, is_wanted, section};
use crate::command::{Answer, REDIS_VERSION};
use crate::error::Result;
use crate::server::call::{ClientCall, ServerCommand};
use crate::server::clients::Lane;

/// Clients send INFO without arguments as they connect, so that form scans the keyspace only up to
/// this many keys.
const KEYS_COUNTED_UNASKED: u64 = 10_000;

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("info", -1, info, "The figures of the server and the database")
        .flags(ServerCommand::IN_SCRIPTS),
    ServerCommand::new("save", 1, save, "Make every write so far survive power loss")
        .flags(ServerCommand::NOT_IN_MULTI)
        .transaction(|_, _, _| Some(Lane::Database(0))),
];

fn save(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    if !call.db.engine().config().read_only {
        call.db.with_txn(|txn| txn.flush_on_commit())?;
        for index in 1..call.state.databases.count() {
            call.state.databases.find(index)?.map_or(Ok(()), |db| db.flush())?;
        }
    }
    Ok(().into())
}

fn info(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let existing = call.state.databases.existing()?;
    let mut used_memory = 0;
    let mut key_counts = Vec::new();
    for &index in &existing {
        used_memory += call.read(index, |db| db.with_view(|view| Ok(view.memory())))?;
        key_counts.push(call.read(index, |db| db.dbsize())?);
    }
    let state = &*call.state;
    let wanted = args.remaining();
    let mut sections = Vec::new();
    let mut add = |title: &str, lines: &[(&str, &dyn std::fmt::Display)]| {
        if is_wanted(wanted, title) {
            sections.push(section(title, lines));
        }
    };
    let uptime = state.started.elapsed().as_secs();
    let config = state.databases.main.engine().config();
    add(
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
            ("read_only", &u8::from(config.read_only)),
        ],
    );
    add(
        "Clients",
        &[
            ("connected_clients", &state.clients.all.len()),
            ("maxclients", &state.settings.max_clients),
            ("blocked_clients", &state.blocked_count()),
        ],
    );
    add(
        "Memory",
        &[
            ("used_memory", &used_memory),
            ("memory_budget", &config.memory_budget),
            ("number_of_cached_scripts", &state.scripts.len()),
            ("maxmemory", &0),
            ("maxmemory_policy", &"noeviction"),
        ],
    );
    add(
        "Stats",
        &[
            ("total_connections_received", &state.clients.last_id),
            ("total_commands_processed", &state.commands_run),
            ("pubsub_channels", &state.channels.named.names().len()),
            ("pubsub_patterns", &state.channels.patterns.names().len()),
        ],
    );
    add("Replication", &[("role", &"master"), ("connected_slaves", &0)]);
    add("Cluster", &[("cluster_enabled", &0)]);
    if is_wanted(wanted, "persistence") {
        sections.push(call.read(0, |db| database::persistence_section(db))?);
    }
    if is_wanted(wanted, "keyspace") {
        let mut text = section("Keyspace", &[]);
        for (index, keys) in existing.into_iter().zip(key_counts) {
            text += &match wanted.is_empty() && keys > KEYS_COUNTED_UNASKED {
                true => format!("db{index}:keys={keys}\r\n"),
                false => call.read(index, |db| database::keyspace_line(db, index))?,
            };
        }
        sections.push(text);
    }
    Ok(Answer::Text(sections.join("\r\n").into()))
}
