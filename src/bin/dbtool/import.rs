//! `dbtool import`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use rungdb::Bytes;
use serde_json::json;

use crate::spreadsheet::{self, Layout, Row};
use crate::{Flags, open, show};

const LARGEST_SOURCE: u64 = 2 << 30;
/// Members a command, so that a large import goes to the file as it proceeds.
const BATCH: usize = 10_000;

/// Add the rows of a CSV file to a sorted set: all of them or, after any error, none
#[derive(clap::Args)]
pub struct Import {
    /// The database, which is created if need be
    file: PathBuf,
    /// The CSV file, or `-` for stdin
    source: PathBuf,
    /// The sorted set
    #[arg(long)]
    key: std::ffi::OsString,
    #[command(flatten)]
    layout: Layout,
    /// Which score a member gets that has several rows
    #[arg(long, value_enum, default_value_t, value_name = "RULE")]
    repeated: Repeated,
}

#[derive(clap::ValueEnum, Clone, Copy, Default, Debug)]
enum Repeated {
    #[default]
    Last,
    First,
    Max,
    Min,
    Sum,
    /// Import nothing
    Error,
}

impl Import {
    pub fn run(self, flags: Flags) -> Result<()> {
        let refused = |error| anyhow!("{}: {error}; nothing was imported", self.source.display());
        let (rows, skipped) = self.read().map_err(refused)?;
        let row_count = rows.len();
        let members = self.repeated.merge(rows).map_err(refused)?;
        let (imported, repeats) = (members.len() as u64, (row_count - members.len()) as u64);

        let (db, key) =
            (open::for_writing(&self.file, flags.durability)?, self.key.as_encoded_bytes());
        let added: u64 = db.transaction(|tx| {
            members.chunks(BATCH).map(|batch| tx.zadd_many(key, batch.iter().cloned())).sum()
        })?;
        db.close()?;

        if repeats > 0 {
            let (rows, rule) = (show::count(repeats, "row"), self.repeated);
            let rule = format!("{rule:?}").to_lowercase();
            show::note(format_args!("{rows} repeated a member; each got its {rule} (--repeated)"));
        }
        let summary = if flags.json {
            json!({ "members": imported, "new": added, "skipped": skipped, "repeated": repeats })
                .to_string()
        } else {
            let (members, rows) = (show::count(imported, "member"), show::count(skipped, "row"));
            format!("imported {members} into {}; skipped {rows} with no score", show::text(key))
        };
        Ok(writeln!(io::stdout(), "{summary}")?)
    }

    fn read(&self) -> Result<(Vec<Row>, u64)> {
        let source: Box<dyn Read> = match self.source.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(&self.source)?),
        };
        let mut bytes = Vec::new();
        let stated_len = self.source.metadata().map_or(0, |about| about.len());
        let fits = stated_len <= LARGEST_SOURCE
            && source.take(LARGEST_SOURCE + 1).read_to_end(&mut bytes)? as u64 <= LARGEST_SOURCE;
        ensure!(fits, "it is over the limit of 2 GiB");
        spreadsheet::read(bytes, &self.layout)
    }
}

impl Repeated {
    /// Each member once, in the order of their first rows.
    fn merge(self, rows: Vec<Row>) -> Result<Vec<(Bytes, f64)>> {
        let (mut members, mut places) = (Vec::new(), HashMap::with_capacity(rows.len()));
        for Row { line, member, score } in rows {
            let (place, first_line) = match places.entry(member.clone()) {
                Entry::Occupied(seen) => *seen.get(),
                Entry::Vacant(unseen) => {
                    unseen.insert((members.len(), line));
                    members.push((member, score));
                    continue;
                }
            };
            let kept: &mut f64 = &mut members[place].1;
            *kept = match self {
                Self::Last => score,
                Self::First => *kept,
                Self::Max => kept.max(score),
                Self::Min => kept.min(score),
                Self::Sum => *kept + score,
                Self::Error => bail!("line {line}: {member:?} is on line {first_line} too"),
            };
            ensure!(
                !kept.is_nan(),
                "line {line}: the scores of {member:?} are opposite infinities"
            );
        }
        Ok(members)
    }
}
