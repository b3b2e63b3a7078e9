//! The subcommands that look at a file, which the shell has too.

mod info;
mod keys;
mod peek;
mod stats;
mod top;

use anyhow::Result;
use rungdb::{KeyType, Leaderboard, Reader};
use serde_json::{Value, json};

use crate::Flags;

#[derive(clap::Subcommand)]
pub enum Look {
    Info(info::Info),
    Keys(keys::Keys),
    Stats(stats::Stats),
    Peek(peek::Peek),
    Top(top::Top),
}

impl Look {
    pub fn run(self, flags: Flags) -> Result<()> {
        match self {
            Self::Info(info) => info.run(flags),
            Self::Keys(keys) => keys.run(flags),
            Self::Stats(stats) => stats.run(flags),
            Self::Peek(peek) => peek.run(flags),
            Self::Top(top) => top.run(flags),
        }
    }
}

/// What a key that exists holds, and how many of its [units](crate::show::unit). No sorted set is loaded.
pub fn measure(db: &Reader, key: &[u8]) -> Result<Option<(KeyType, u64)>> {
    let Some(key_type) = db.key_type(key)? else { return Ok(None) };
    let len = match key_type {
        KeyType::String => db.strlen(key),
        KeyType::Hash => db.hlen(key),
        KeyType::List => db.llen(key),
        KeyType::Set => db.scard(key),
        KeyType::Stream => db.xlen(key),
        _ => db.zcard(key),
    };
    Ok(Some((key_type, len?)))
}

/// A leaderboard's settings, for JSON.
fn settings(board: &Leaderboard) -> Value {
    let (text, mut json) = (board.stored_settings().to_string(), json!({}));
    let period = |text: &str| {
        let mut parts = text.split('+');
        json!({ "period": parts.next(), "retention": parts.next() })
    };
    for (name, value) in text.split(' ').filter_map(|word| word.split_once('=')) {
        json[name] = match name {
            "version" | "cap" => value.parse::<u64>().ok().into(),
            "periods" => value.split(',').map(period).collect(),
            _ => value.into(),
        };
    }
    json
}
