//! `dbtool peek`. Each type gives its first few elements twice: for people, and as JSON.

mod scores;
mod stream;
mod string;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rungdb::{Db, KeyType, Leaderboard};
use serde_json::{Value, json};

use super::top;
use crate::ranking::{Choice, Ranking};
use crate::{Flags, open, show, suggest};

/// Show what a key holds, whatever its type, cut to a screenful
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  dbtool peek game.db user:7\n  dbtool peek game.db shops --geo -n 50"
)]
pub struct Peek {
    /// The database
    file: PathBuf,
    /// The key, or a leaderboard
    key: OsString,
    /// How many rows to show [default: what fits the screen]
    #[arg(short)]
    n: Option<usize>,
    /// Show the scores of a sorted set as coordinates
    #[arg(long)]
    geo: bool,
}

/// The part of a value that is shown.
struct Glimpse {
    text: String,
    /// An object.
    json: Value,
}

/// What the types need to know.
#[derive(Clone, Copy)]
struct Subject<'a> {
    db: &'a Db,
    key: &'a [u8],
    len: u64,
    n: Option<usize>,
}

impl Subject<'_> {
    /// How many rows to show, beside so many other lines.
    fn rows(self, others: usize) -> usize {
        self.n.unwrap_or(show::screen().0.saturating_sub(5 + others).max(3)).clamp(1, 10_000_000)
    }

    /// A table of `shown` elements, and how many it leaves out.
    fn listing(self, table: show::Table, shown: usize) -> String {
        match self.len.saturating_sub(shown as u64) {
            0 => table.cut().to_string(),
            more => format!("{}\n … and {} more", table.cut(), indicatif::HumanCount(more)),
        }
    }

    fn list(self) -> Result<Glimpse> {
        let items = self.db.lrange(self.key, 0, self.rows(0) as i64 - 1)?;
        let mut table = show::Table::new(&[">index", "item"]);
        items
            .iter()
            .enumerate()
            .for_each(|(index, item)| table.add([index.to_string(), cell(item)]));
        let json = json!({ "items": Vec::from_iter(items.iter().map(|item| show::exact(item))) });
        Ok(Glimpse { text: self.listing(table, items.len()), json })
    }

    fn set(self) -> Result<Glimpse> {
        let mut members =
            self.db.sscan_iter(self.key, "*").take(self.rows(0)).collect::<Result<Vec<_>, _>>()?;
        members.sort();
        let mut table = show::Table::new(&["member"]);
        members.iter().for_each(|member| table.add([cell(member)]));
        let json =
            json!({ "members": Vec::from_iter(members.iter().map(|member| show::exact(member))) });
        Ok(Glimpse { text: self.listing(table, members.len()), json })
    }

    fn hash(self) -> Result<Glimpse> {
        let fields =
            self.db.hscan_iter(self.key, "*").take(self.rows(0)).collect::<Result<Vec<_>, _>>()?;
        let ttls = self.db.httl(self.key, fields.iter().map(|(name, _)| name))?;
        let columns = 2 + usize::from(ttls.iter().any(Option::is_some));
        let (mut table, mut json) =
            (show::Table::new(&["field", "value", ">ttl"][..columns]), Vec::new());
        for ((name, value), ttl) in fields.iter().zip(ttls) {
            table.add([cell(name), cell(value)].into_iter().chain(ttl.map(show::duration)));
            let ttl = ttl.map(|ttl| ttl.as_millis() as u64);
            json.push(
                json!({ "field": show::exact(name), "value": show::exact(value), "ttl_ms": ttl }),
            );
        }
        Ok(Glimpse { text: self.listing(table, fields.len()), json: json!({ "fields": json }) })
    }
}

/// No more of a value than a screen can show.
fn cell(bytes: &[u8]) -> String {
    show::text(&bytes[..bytes.len().min(4000)])
}

impl Peek {
    pub fn run(self, flags: Flags) -> Result<()> {
        let (db, key) = (open::snapshot(&self.file)?, self.key.as_encoded_bytes());
        let Some((key_type, len)) = super::measure(&db, key)? else {
            return self.board(&db, flags);
        };
        ensure!(!self.geo || key_type == KeyType::SortedSet, "a {key_type} has no coordinates");
        let subject = Subject { db: &db, key, len, n: self.n };
        let Glimpse { text, mut json } = match key_type {
            KeyType::String => subject.string(),
            KeyType::List => subject.list(),
            KeyType::Set => subject.set(),
            KeyType::Hash => subject.hash(),
            KeyType::Stream => subject.stream(),
            _ if self.geo => subject.places(),
            _ => subject.scores(),
        }?;
        let ttl = db.ttl(key)?;
        if flags.json {
            (json["key"], json["type"]) = (show::exact(key), key_type.to_string().into());
            (json["length"], json["ttl_ms"]) =
                (len.into(), ttl.map(|ttl| ttl.as_millis() as u64).into());
            return show::print(show::json(&json));
        }
        let expiry =
            ttl.map(|ttl| format!(", expires in {}", show::duration(ttl))).unwrap_or_default();
        let (name, len) = (show::heading(show::word(key)), show::count(len, show::unit(key_type)));
        show::print(format_args!("{name}: {key_type}, {len}{expiry}\n{text}"))
    }

    fn board(&self, db: &Db, flags: Flags) -> Result<()> {
        let key = self.key.as_encoded_bytes();
        let board =
            Leaderboard::find(db, key)?.ok_or_else(|| suggest::no_key(db, &self.file, key))?;
        let ranking = Ranking::find(db, &self.file, key, &Choice::default())?;
        let subject = Subject { db, key, len: ranking.count()?, n: self.n };
        let (lines, settings) =
            (ranking.page(0, subject.rows(3) as u64)?, board.stored_settings().to_string());
        if flags.json {
            let (key, top) = (show::exact(key), Vec::from_iter(lines.iter().map(top::to_json)));
            let period = board.periods()[0].to_string();
            let json = json!({ "key": key, "type": "leaderboard", "length": subject.len, "settings": super::settings(&board), "period": period, "members": top });
            return show::print(show::json(&json));
        }
        let (name, table) = (
            show::heading(show::word(key)),
            subject.listing(top::table(&lines, None), lines.len()),
        );
        let settings =
            settings.split_once(' ').unwrap_or_default().1.replace(" periods", "\n periods");
        show::print(format_args!(
            "{name}: leaderboard\n {}\n {settings}\n{table}",
            ranking.summary()?
        ))
    }
}
