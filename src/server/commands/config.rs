//! CONFIG GET, SET and RESETSTAT.

use std::time::Duration;

use crate::algo::glob;
use crate::algo::number::parse_int;
use crate::command::Answer;
use crate::command::args::{Args, is_keyword, syntax_error};
use crate::error::{Error, Result};
use crate::server::call::ClientCall;
use crate::server::entry::ServerCommand;
use crate::server::limits::{AUTHENTICATED, LEAST_CLIENT_MEMORY, TRACKED_KEYS};
use crate::server::notifications::{EventClasses, LETTERS};
use crate::server::settings::ServerSettings;
use crate::server::statistics::Statistics;
use crate::types::Durability;

pub(super) const COMMANDS: &[ServerCommand] =
    &[ServerCommand::new("config", -2, config, "Read and change settings")
        .flags(ServerCommand::ADMIN)
        .subcommands(&[
            ("config|get", -3),
            ("config|help", 2),
            ("config|resetstat", 2),
            ("config|set", -4),
        ])];

/// Every setting that CONFIG GET reports. Most are fixed.
fn values(call: &ClientCall) -> Vec<(&'static str, String)> {
    let settings = &call.state.settings;
    let is_synced = call.state.databases.main.engine().config().durability == Durability::Sync;
    let addresses = Vec::from_iter(settings.addresses.iter().map(|it| it.ip().to_string()));
    vec![
        ("appendfsync", if is_synced { "always" } else { "everysec" }.into()),
        ("appendonly", "yes".into()),
        ("bind", addresses.join(" ")),
        ("busy-reply-threshold", settings.script_time.as_millis().to_string()),
        ("client-query-buffer-limit", AUTHENTICATED.input.to_string()),
        ("databases", settings.databases.to_string()),
        ("lua-time-limit", settings.script_time.as_millis().to_string()),
        ("maxclients", settings.max_clients.to_string()),
        ("maxmemory", "0".into()),
        ("maxmemory-clients", settings.client_memory.to_string()),
        ("maxmemory-policy", "noeviction".into()),
        ("notify-keyspace-events", settings.notifications.text()),
        ("port", settings.port().to_string()),
        ("proto-max-bulk-len", AUTHENTICATED.word.to_string()),
        ("save", String::new()),
        ("slowlog-log-slower-than", settings.slow_micros.to_string()),
        ("slowlog-max-len", settings.slow_log_len.to_string()),
        ("timeout", "0".into()),
        ("tracking-table-max-keys", TRACKED_KEYS.to_string()),
        ("unixsocket", settings.socket.clone().unwrap_or_default().display().to_string()),
    ]
}

/// Parses a number of bytes, which may have one of Redis's units.
fn parse_size(value: &[u8]) -> Option<usize> {
    let (digits, unit) = value.split_at(value.iter().take_while(|it| it.is_ascii_digit()).count());
    let factor = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    usize::try_from(parse_int(digits)?).ok()?.checked_mul(factor)
}

/// Changes one setting, whose value is `current`. A fixed one accepts only that value. An `Err` is the
/// reason for refusing.
fn set(
    settings: &mut ServerSettings,
    name: &str,
    current: &str,
    value: &[u8],
) -> Result<(), String> {
    let between = |min: i64, max: i64| {
        let number = parse_int(value).ok_or("argument couldn't be parsed into an integer")?;
        let number = Some(number).filter(|number| (min..=max).contains(number));
        number.ok_or_else(|| format!("argument must be between {min} and {max} inclusive"))
    };
    let positive = || between(1, u32::MAX.into());
    match name {
        "maxclients" => settings.max_clients = positive()? as usize,
        "maxmemory-clients" => {
            let size = parse_size(value).ok_or("argument must be a memory value")?;
            settings.client_memory = if size == 0 { 0 } else { size.max(LEAST_CLIENT_MEMORY) };
        }
        "slowlog-log-slower-than" => settings.slow_micros = between(-1, i64::MAX)?,
        "slowlog-max-len" => settings.slow_log_len = between(0, i64::MAX)? as u64,
        "busy-reply-threshold" | "lua-time-limit" => {
            settings.script_time = Duration::from_millis(positive()? as u64);
        }
        "notify-keyspace-events" => {
            settings.notifications = EventClasses::parse(value)
                .ok_or_else(|| format!("Invalid event class character. Use 'A{LETTERS}'."))?;
        }
        _ if is_keyword(value, current) => {}
        _ if parse_size(value).is_some_and(|size| size.to_string() == current) => {}
        _ => return Err("can't set immutable config".into()),
    }
    Ok(())
}

fn config(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let mut values = values(call);
    match args.subcommand {
        "get" => {
            let patterns =
                Vec::from_iter(args.remaining().iter().map(|it| it.to_ascii_lowercase()));
            values.retain(|(name, _)| patterns.iter().any(|it| glob::matches(it, name.as_bytes())));
            Ok(Answer::map(values))
        }
        "set" => {
            let mut settings = call.state.settings.clone();
            for (word, value) in args.pairs().map_err(|_| syntax_error())? {
                let Some((name, current)) = values.iter().find(|(name, _)| is_keyword(word, name))
                else {
                    return Err(Error::invalid(format!(
                        "Unknown option or number of arguments for CONFIG SET - '{}'",
                        Error::quote(word, 128)
                    )));
                };
                set(&mut settings, name, current, value).map_err(|why| {
                    Error::invalid(format!(
                        "CONFIG SET failed (possibly related to argument '{name}') - {why}"
                    ))
                })?;
            }
            call.state.clients.set_memory_limit(settings.client_memory);
            call.state.settings = settings;
            call.track_changes();
            // Each database has to look again for its next key to expire.
            call.state.databases.wake_all();
            Ok(().into())
        }
        "resetstat" => {
            call.state.statistics = Statistics::default();
            Ok(().into())
        }
        _ => Ok(call.help(args)),
    }
}
