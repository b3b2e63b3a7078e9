//! `dbtool export`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rungdb::interchange::{Copied, Format, Transfer};
use rungdb::leaderboard::KEY_PREFIX;
use rungdb::{Db, KeyType, Leaderboard};

use crate::arguments::Flags;
use crate::ranking::{PeriodFlags, ShownRanking};
use crate::spreadsheet::{self, DecimalMark};
use crate::{file_system, open, show};

const EXAMPLES: &str = "\
Examples:
  dbtool export game.db --format jsonl -o game.jsonl
  dbtool export game.db --format resp | redis-cli --pipe
  dbtool export game.db --format rdb -o dump.rdb
  dbtool export game.db --format csv --key steps --period week -o week.csv";

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum ExportFormat {
    /// JSON Lines: every type, and nothing lost
    Jsonl,
    /// One sorted set or leaderboard, for a spreadsheet
    Csv,
    /// Commands for `redis-cli --pipe`, which replace keys of the same names
    Resp,
    /// A dump.rdb for Redis or Valkey to start from
    Rdb,
}

/// Write the data in another format
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// The database
    file: PathBuf,
    /// Which [default: as OUT ends; jsonl if it has no ending]
    #[arg(long, value_enum)]
    format: Option<ExportFormat>,
    /// The file to write, in place of stdout. It appears whole or not at all
    #[arg(short, long = "output", value_name = "OUT")]
    out: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long)]
    overwrite: bool,
    /// Only this key or leaderboard. CSV needs it, unless the file has only one ranking
    #[arg(long, conflicts_with = "pattern")]
    key: Option<OsString>,
    /// Only the keys that match this glob
    #[arg(long, value_name = "GLOB", default_value = "*")]
    pattern: OsString,
    #[command(flatten)]
    period_flags: PeriodFlags,
    /// The decimal mark in CSV. With a comma, semicolons separate the cells
    #[arg(long, value_enum, value_name = "MARK", default_value = "point")]
    decimal: DecimalMark,
}

/// Escapes control characters a line at a time, so that exported data cannot control a terminal.
struct EscapingWriter<W> {
    terminal: W,
    /// The part of the current line that has arrived so far.
    line: Vec<u8>,
}

impl<W: Write> Write for EscapingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(part);
            if part.ends_with(b"\n") {
                writeln!(self.terminal, "{}", show::text(self.line.trim_ascii_end()))?;
                self.line.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.terminal.flush()
    }
}

impl Export {
    pub fn run(self, flags: Flags) -> Result<()> {
        let db = open::snapshot(&self.file)?;
        if crate::key::of(&self.file).is_some() {
            show::note("the export is not encrypted; `dbtool backup` makes a copy that is");
        }
        let Some(out) = &self.out else {
            let mut stdout = io::stdout().lock();
            if stdout.is_terminal() {
                ensure!(
                    self.export_format()? != ExportFormat::Rdb,
                    "RDB is not text; name a file with -o"
                );
                self.write(&db, &mut EscapingWriter { terminal: stdout, line: Vec::new() }, false)?;
            } else {
                self.write(&db, &mut stdout, true)?;
            }
            return Ok(());
        };
        let name = out.display();
        ensure!(
            !same_file::is_same_file(out, &self.file).unwrap_or(false),
            "{name} is the database itself"
        );
        ensure!(!open::is_database(out), "{name} is a rungdb file, which an export never replaces");
        ensure!(
            self.overwrite || !out.exists(),
            "{name} exists, and is not overwritten unasked; give --overwrite"
        );
        ensure!(
            !out.exists() || out.is_file(),
            "{name} is not a regular file; leave out -o to write to stdout"
        );
        let folder = out.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let failed = |error: io::Error| anyhow!("cannot write {name}: {error}");
        let create = |path: &Path| std::fs::File::create_new(path);
        let mut partial = tempfile::Builder::new()
            .prefix(".rungdb-")
            .suffix(".partial")
            .make_in(folder, create)
            .map_err(failed)?;
        let (count, noun) = self.write(&db, partial.as_file_mut(), true)?;
        file_system::sync_file(partial.as_file()).map_err(failed)?;
        let bytes = partial.as_file().metadata().map_err(failed)?.len();
        file_system::publish(partial.into_temp_path(), out, self.overwrite).map_err(failed)?;
        show::print(match flags.json {
            true => show::json(&serde_json::json!({ format!("{noun}s"): count, "bytes": bytes })),
            false => show::text(format!(
                "wrote {} to {name} ({})",
                show::count(count, noun),
                show::bytes(bytes)
            )),
        })
    }

    /// The format that `--format` names, or else the one that the output file's extension implies.
    fn export_format(&self) -> Result<ExportFormat> {
        match (self.format, self.out.as_deref().and_then(Path::extension)) {
            (None, Some(ending)) => clap::ValueEnum::from_str(&ending.to_string_lossy(), true)
                .map_err(|_| {
                    anyhow!("no format ends in .{}; name one with --format", ending.display())
                }),
            (format, _) => Ok(format.unwrap_or(ExportFormat::Jsonl)),
        }
    }

    /// Writes the export. Returns how many things it wrote, and their noun: "key" or "member".
    fn write(
        &self,
        db: &Db,
        to: &mut dyn Write,
        shows_progress: bool,
    ) -> Result<(u64, &'static str)> {
        let format = match self.export_format()? {
            ExportFormat::Jsonl => Format::JsonLines,
            ExportFormat::Resp => Format::Resp,
            ExportFormat::Rdb => Format::Rdb,
            ExportFormat::Csv => {
                let ranking =
                    ShownRanking::find(db, &self.file, &self.ranked_key(db)?, &self.period_flags)?;
                return Ok((
                    spreadsheet::write(&ranking, self.decimal, to, shows_progress)?,
                    "member",
                ));
            }
        };
        ensure!(
            !self.period_flags.is_given(),
            "--period, --ago and --at are for CSV; other formats have all periods"
        );
        let transfer = Transfer::new().pattern(self.pattern(db)?);
        let mut transfer = if shows_progress {
            transfer.on_progress(show::progress::of_steps())
        } else {
            transfer
        };
        let Copied { keys, rdb_version, .. } = transfer.export(db, format, to)?;
        drop(transfer);
        if let Some(version @ 12..) = rdb_version {
            let (what, redis) =
                if version == 12 { ("field deadlines", "7.4") } else { ("XNACKed entries", "8.8") };
            show::note(format_args!(
                "its {what} take RDB version {version}, which needs Redis {redis}; Valkey cannot load it"
            ));
        }
        if keys == 0 {
            show::note(crate::suggest::no_match(self.pattern.as_encoded_bytes()));
        }
        Ok((keys, "key"))
    }

    /// The glob of the keys to export: `--pattern`, or one that matches only what `--key` names.
    fn pattern(&self, db: &Db) -> Result<Vec<u8>> {
        let Some(key) = self.key.as_ref().map(|key| key.as_encoded_bytes()) else {
            return Ok(self.pattern.as_encoded_bytes().into());
        };
        if db.exists(key)? {
            if let Ok(Some(board)) = Leaderboard::find(db, key) {
                show::note(format_args!(
                    "this is the key {}; there is also a leaderboard of that name, which \
                     `--pattern {}` exports",
                    show::quoted(key),
                    show::quoted(&board.key_pattern())
                ));
            }
            return Ok(key.iter().flat_map(|&byte| [b'\\', byte]).collect());
        }
        let board = Leaderboard::find(db, key)?
            .ok_or_else(|| crate::suggest::no_key(db, &self.file, key))?;
        Ok(board.key_pattern().into())
    }

    /// The sorted set or leaderboard to export as CSV: `--key`, or else the only one that there is.
    fn ranked_key(&self, db: &Db) -> Result<Vec<u8>> {
        if let Some(key) = &self.key {
            return Ok(key.as_encoded_bytes().into());
        }
        let mut names = Leaderboard::names(db)?;
        for key in db.scan_iter(self.pattern.as_encoded_bytes()) {
            let key = key?;
            if !key.starts_with(KEY_PREFIX.as_bytes())
                && db.key_type(&key)? == Some(KeyType::SortedSet)
            {
                names.push(key);
            }
            if let [a, b, ..] = &names[..] {
                bail!(
                    "CSV holds one ranking; name it with --key, such as {} or {}",
                    show::word(a),
                    show::word(b)
                );
            }
        }
        names
            .pop()
            .map(Vec::from)
            .context("CSV holds a sorted set or leaderboard, and there is none")
    }
}
