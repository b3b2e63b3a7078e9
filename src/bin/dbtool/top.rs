//! `dbtool top`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use comfy_table::{CellAlignment, Table, presets};
use rungdb::ZRange;
use serde_json::json;

use crate::{Flags, open, show};

/// Show the highest members of a sorted set as a ranked table
#[derive(clap::Args)]
pub struct Top {
    /// The database
    file: PathBuf,
    /// The sorted set
    key: std::ffi::OsString,
    /// How many members to show
    #[arg(short, default_value_t = 10)]
    n: u64,
}

impl Top {
    pub fn run(self, flags: Flags) -> Result<()> {
        let (db, key) = (open::for_reading(&self.file)?, self.key.as_encoded_bytes());
        let total = db.zcard(key)?;
        ensure!(total > 0, "{}: there is no key {:?}", self.file.display(), self.key);
        let best = db.zrange_with(key, &ZRange::by_rank(0, -1).rev().limit(0, self.n))?;

        let mut out = BufWriter::new(io::stdout().lock());
        if flags.json {
            for (rank, (member, score)) in (1u64..).zip(best) {
                // JSON has no infinity.
                let score = if score.is_finite() { json!(score) } else { json!(score.to_string()) };
                let member = show::exact(&member);
                writeln!(out, "{}", json!({ "rank": rank, "member": member, "score": score }))?;
            }
        } else {
            let mut table = Table::new();
            table.load_style(presets::NOTHING).set_header(["rank", "member", "score"]);
            for (rank, (member, score)) in (1u64..).zip(best) {
                table.add_row([rank.to_string(), show::text(member), show::score(score)]);
            }
            for column in table.column_iter_mut().step_by(2) {
                column.set_cell_alignment(CellAlignment::Right);
            }
            writeln!(out, "{}\n {}", table.trim_fmt(), show::count(total, "member"))?;
        }
        Ok(out.flush()?)
    }
}
