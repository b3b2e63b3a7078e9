//! `dbtool info`.

use std::path::PathBuf;

use anyhow::Result;
use rungdb::Leaderboard;
use serde_json::{Map, json};

use super::describe;
use crate::arguments::Flags;
use crate::{open, show};

const MAX_BOARDS_SHOWN: usize = 10;

/// Describe the file: sizes, log, keys by type, leaderboards
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbtool info game.db")]
pub struct InfoArgs {
    /// The database
    file: PathBuf,
}

impl InfoArgs {
    pub fn run(self, flags: Flags) -> Result<()> {
        let db = open::snapshot(&self.file)?;
        let info = db.info()?;
        if flags.json {
            let types =
                info.keys_by_type.iter().map(|(name, &count)| (name.to_string(), count.into()));
            let boards = info.leaderboards.iter().map(|name| {
                let settings =
                    Leaderboard::find(&db, name).ok().flatten().as_ref().map(describe::settings);
                json!({ "name": show::exact(name), "settings": settings })
            });
            return show::print(show::json(&json!({
                "format_version": info.format_version,
                "is_encrypted": info.is_encrypted,
                "file_bytes": info.file_bytes,
                "store_bytes": info.store_bytes,
                "log_bytes": info.log_bytes,
                "log_used_bytes": info.log_used_bytes,
                "checkpoints": info.checkpoints,
                "has_writer": info.has_writer,
                "is_shared": info.is_shared,
                "loaded_sorted_sets": info.loaded_sorted_sets,
                "sorted_set_loads": info.sorted_set_loads,
                "sorted_set_evictions": info.sorted_set_evictions,
                "bytes_over_budget": info.bytes_over_budget,
                "keys": info.keys,
                "expiring_keys": info.expiring_keys,
                "keys_by_type": Map::from_iter(types),
                "leaderboards": Vec::from_iter(boards),
            })));
        }

        let line = |name: &str, text: String| {
            show::print(format_args!("{} {text}", show::heading(format!("{name:<12}"))))
        };
        let [file, store, wal, used] =
            [info.file_bytes, info.store_bytes, info.log_bytes, info.log_used_bytes]
                .map(show::bytes);
        let state = match (info.has_writer, info.log_bytes) {
            (true, _) if info.is_shared => "open as shared, so other writers can join",
            (true, _) => "a writer has it open",
            (false, 0) => "closed",
            (false, _) => "no writer, and not closed; its log is read too",
        };
        let encrypted = if info.is_encrypted { ", encrypted" } else { "" };
        line("format", format!("rungdb, version {}{encrypted}", info.format_version))?;
        line("state", state.into())?;
        line("size", format!("{file}, of which the store is {store}"))?;
        let wal = if info.log_bytes == 0 { "none".into() } else { format!("{used} used of {wal}") };
        line("log", format!("{wal}; {} so far", show::count(info.checkpoints, "checkpoint")))?;
        let loads = show::count(info.sorted_set_loads, "sorted set load");
        let evictions = show::count(info.sorted_set_evictions, "eviction");
        let excess = show::bytes(info.bytes_over_budget);
        line("memory", format!("{loads}, {evictions} and {excess} over budget, in this process"))?;
        let [keys, expiring] = [info.keys, info.expiring_keys].map(indicatif::HumanCount);
        line("keys", format!("{keys}, of which {expiring} with a deadline"))?;
        for (name, &count) in &info.keys_by_type {
            show::print(format_args!("  {name:<10} {}", indicatif::HumanCount(count)))?;
        }
        line("leaderboards", info.leaderboards.len().to_string())?;
        if info.leaderboards.is_empty() {
            return Ok(());
        }
        let mut table = show::TextTable::new(&[" name", "settings"]).cut();
        for name in info.leaderboards.iter().take(MAX_BOARDS_SHOWN) {
            // One board that cannot be read does not hide the rest.
            let about = match Leaderboard::find(&db, name) {
                Ok(board) => board.as_ref().map(describe::in_brief).unwrap_or_default(),
                Err(error) => show::text(error.to_string()),
            };
            table.add([format!(" {}", show::word(name)), about]);
        }
        show::print(table)?;
        match info.leaderboards.len().saturating_sub(MAX_BOARDS_SHOWN) {
            0 => Ok(()),
            more => show::print(format_args!("  and {more} more, which --json lists")),
        }
    }
}
