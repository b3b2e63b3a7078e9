//! `dbtool import`: its flags, and the choice of an importer for the source.

mod keys;
mod source;
mod table;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use rungdb::interchange::Format;

use crate::arguments::Flags;
use crate::settings_flags::SettingsFlags;
use crate::spreadsheet::{
    Repeated, SubmissionFlags, TableFlags, read_csv, read_json, read_workbook,
};
use crate::{open, show, suggest};

const EXAMPLES: &str = "\
Examples:
  dbtool import game.db scores.csv
  dbtool import game.db all.csv --key board --member name --score points
  dbtool import game.db laps.csv --key laps --leaderboard --lowest-wins
  dbtool import game.db runs.xlsx --key runs --time-column date --id-column run
  dbtool import copy.db game.jsonl
  dbtool import game.db dump.rdb --db 0
  dbtool import game.db appendonlydir";

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum ImportFormat {
    Csv,
    Json,
    Jsonl,
    Rdb,
    #[value(alias = "aof")]
    Resp,
    Xlsx,
    Ods,
}

/// Add a table of scores (CSV, JSON, .xlsx, .ods), an export, or Redis's files: all or nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Import {
    /// The database, which is created if need be
    file: PathBuf,
    /// The file to read, or `-` for stdin
    source: PathBuf,
    /// What it is [default: what its name or its first bytes say]
    #[arg(long, value_enum)]
    format: Option<ImportFormat>,
    /// Only the keys that match this glob
    #[arg(long, value_name = "GLOB", conflicts_with = "key")]
    pattern: Option<OsString>,
    /// Replace keys that exist, which is otherwise an error
    #[arg(long, conflicts_with = "key")]
    overwrite: bool,
    /// The numbered database to take, if there are several
    #[arg(long, value_name = "N", help_heading = "Redis's files")]
    db: Option<u64>,
    /// Leave out arrays, functions and the data of modules, which are otherwise an error
    #[arg(long, help_heading = "Redis's files")]
    skip_unsupported: bool,
    /// The sorted set or leaderboard to add to [default: the source's name]
    #[arg(long, help_heading = "Tables")]
    key: Option<OsString>,
    #[command(flatten, next_help_heading = "Tables")]
    table: TableFlags,
    /// Which score a member gets that has several rows [default: last, or as a leaderboard keeps]
    #[arg(long, value_enum, value_name = "RULE", help_heading = "Tables")]
    repeated: Option<Repeated>,
    #[command(flatten, next_help_heading = "Each row as a submission to a leaderboard")]
    columns: SubmissionFlags,
    #[command(flatten, next_help_heading = "A table into a new leaderboard")]
    board: NewBoardFlags,
}

#[derive(clap::Args)]
#[command(mut_group("settings", |flags| flags.requires("leaderboard")))]
struct NewBoardFlags {
    /// Make a leaderboard, and not a sorted set. One that exists needs no flag
    #[arg(long)]
    leaderboard: bool,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Import {
    pub fn run(self, flags: Flags) -> Result<()> {
        let name =
            if self.source == *"-" { "stdin".into() } else { self.source.display().to_string() };
        ensure!(
            !open::is_database(&self.source),
            "{name} is a rungdb file; the database comes first, and then the source"
        );
        if let Some(summary) = self.import_aof_folder(flags)? {
            return show::print(summary);
        }
        let hint = || if self.source == *"-" { String::new() } else { suggest::path(&self.source) };
        let (format, source) = self.open().map_err(|error| anyhow!("{name}: {error}{}", hint()))?;
        ensure!(
            matches!(format, ImportFormat::Rdb | ImportFormat::Resp)
                || (self.db.is_none() && !self.skip_unsupported),
            "{name} is not RDB or RESP, so --db and --skip-unsupported do not apply"
        );
        let is_workbook = matches!(format, ImportFormat::Xlsx | ImportFormat::Ods);
        ensure!(
            is_workbook || self.table.sheet.is_none(),
            "{name} is not a workbook, so --sheet does not apply"
        );
        let summary = open::for_import(&self.file, flags.writing, |db| {
            let imported = match format {
                ImportFormat::Csv => self.import_table(db, |how| read_csv(source, how), flags),
                ImportFormat::Json => self.import_table(db, |how| read_json(source, how), flags),
                ImportFormat::Xlsx | ImportFormat::Ods => {
                    self.import_table(db, |how| read_workbook(source, how), flags)
                }
                ImportFormat::Jsonl => self.import_keys(db, Format::JsonLines, source, flags),
                ImportFormat::Rdb => self.import_keys(db, Format::Rdb, source, flags),
                ImportFormat::Resp => self.import_keys(db, Format::Resp, source, flags),
            };
            imported.map_err(|error| anyhow!("{name}: {error}; nothing was imported"))
        });
        show::print(summary?)
    }
}
