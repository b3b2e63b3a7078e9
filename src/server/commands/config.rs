//! CONFIG GET and CONFIG SET.

use std::time::Duration;

use crate::algo::glob;
use crate::algo::number::parse_int;
use crate::command::Answer;
use crate::command::args::{Args, is_keyword, syntax_error};
use crate::error::{Error, Result};
use crate::server::call::{ClientCall, ServerCommand};
use crate::server::limits::AUTHENTICATED;
use crate::server::notifications::{EventClasses, LETTERS};
use crate::server::settings::ServerSettings;
use crate::types::Durability;

pub(super) const COMMANDS: &[ServerCommand] =
    &[ServerCommand::new("config", -2, config, "Read and change settings").subcommands(&[
        ("config|get", -3),
        ("config|help", 2),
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
        ("maxmemory-policy", "noeviction".into()),
        ("notify-keyspace-events", settings.notifications.text()),
        ("port", settings.port().to_string()),
        ("proto-max-bulk-len", AUTHENTICATED.word.to_string()),
        ("save", String::new()),
        ("timeout", "0".into()),
        ("unixsocket", settings.socket.clone().unwrap_or_default().display().to_string()),
    ]
}

/// Changes one setting. An `Err` is the reason for refusing the value.
fn set(settings: &mut ServerSettings, name: &str, value: &[u8]) -> Result<(), String> {
    let positive = || {
        let number = parse_int(value).ok_or("argument couldn't be parsed into an integer")?;
        let number = u32::try_from(number).ok().filter(|&number| number > 0);
        number.ok_or("argument must be between 1 and 4294967295 inclusive")
    };
    match name {
        "maxclients" => settings.max_clients = positive()? as usize,
        "busy-reply-threshold" | "lua-time-limit" => {
            settings.script_time = Duration::from_millis(positive()?.into());
        }
        "notify-keyspace-events" => {
            settings.notifications = EventClasses::parse(value)
                .ok_or_else(|| format!("Invalid event class character. Use 'A{LETTERS}'."))?;
        }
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
                let Some((name, _)) = values.iter().find(|(name, _)| is_keyword(word, name)) else {
                    return Err(Error::invalid(format!(
                        "Unknown option or number of arguments for CONFIG SET - '{}'",
                        Error::quote(word, 128)
                    )));
                };
                set(&mut settings, name, value).map_err(|why| {
                    Error::invalid(format!(
                        "CONFIG SET failed (possibly related to argument '{name}') - {why}"
                    ))
                })?;
            }
            call.state.settings = settings;
            call.track_changes();
            // Each database has to look again for its next key to expire.
            call.state.databases.wake_all();
            Ok(().into())
        }
        _ => Ok(call.help(args)),
    }
}
