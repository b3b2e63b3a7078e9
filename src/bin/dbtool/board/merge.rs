//! `dbtool board merge`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rungdb::Leaderboard;

use super::effect::Totals;
use super::report::Report;
use super::target::{self, ChangeArgs, require_history};
use crate::arguments::Flags;
use crate::live::ConnectionFlags;
use crate::{key, open, secrets, show};

const HELP: &str = "\
Both copies need a history. If FILE lacks the board, it gets the source's settings.
After a failure, run it again: it carries on. REDISCLI_AUTH may hold the password.

Examples:
  dbtool board merge phone.db steps tablet.db
  dbtool board merge game.db steps redis://localhost:6379 --dry-run";

/// Add the submissions and corrections of another copy, in a file or on Redis
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Merge {
    #[command(flatten)]
    target: ChangeArgs,
    /// The other file, or redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss://. It is only read
    source: OsString,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Merge {
    /// The other copy of the board, and a name for its place that has no password in it.
    fn open_source(&self) -> Result<(Leaderboard, String)> {
        let name = self.target.board.name();
        let path = Path::new(&self.source);
        if let Some(url) = self.source.to_str().filter(|it| secrets::is_url(it) && !path.exists()) {
            let redis = self.connection.connect(url)?;
            let missing = || format!("{redis}: there is no leaderboard {}", show::quoted(name));
            return Ok((
                Leaderboard::find(&redis, name)?.with_context(missing)?,
                redis.to_string(),
            ));
        }
        ensure!(
            !same_file::is_same_file(path, &self.target.board.file).unwrap_or(false),
            "{} is the database itself",
            path.display()
        );
        let board = target::find(&open::snapshot_even_if_plain(path)?, path, name)?;
        // Only a typed passphrase can apply to the source alone: a given key refuses a plain target.
        let file = &self.target.board.file;
        if key::of(path).is_some() && key::of(file).is_none() && !open::is_encrypted(file)? {
            show::note(format_args!(
                "what is merged into {} is not encrypted; `dbtool encrypt` encrypts that file",
                file.display()
            ));
        }
        Ok((board, path.display().to_string()))
    }

    pub fn run(self, flags: Flags) -> Result<()> {
        let (source, place) = self.open_source()?;
        require_history(&source, "merging").map_err(|error| anyhow!("{place}: {error}"))?;
        self.target.change_or_create(flags, |db| {
            let existing = Leaderboard::find(db, source.name())?;
            let is_new = existing.is_none();
            let board =
                existing.map_or_else(|| source.stored_settings().open(db, source.name()), Ok)?;
            require_history(&board, "merging")?;
            let before = Totals::read(db, &board)?;
            let added = board.merge_from(&source)?;

            let [name, place] = [show::word(board.name()), show::text(place)];
            let changes = show::count(added, "change");
            let into = if is_new { "a new leaderboard " } else { "" };
            let mut report = match added {
                0 if !is_new => Report::unchanged(format!("{place} has nothing new for {name}")),
                _ => Report::new(
                    ["merged", "merge"],
                    format!("{changes} from {place} into {into}{name}"),
                ),
            };
            report.add_field("merged", added);
            report.add_field("created", is_new);
            Ok(before.compare(&Totals::read(db, &board)?, &board, report))
        })
    }
}
