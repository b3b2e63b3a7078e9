//! The subcommands that change a board as a whole: `create`, `migrate`, `reset`, `repair` and `delete`.

use anyhow::{Result, ensure};
use rungdb::leaderboard::Period;
use rungdb::{Db, Leaderboard};
use serde_json::{Value, json};

use super::effect::Totals;
use super::rankings::{self, RankingId};
use super::report::Report;
use super::target::{BoardArgs, ChangeArgs};
use crate::arguments::Flags;
use crate::look::describe;
use crate::settings_flags::SettingsFlags;
use crate::{open, show};

const CREATE_EXAMPLES: &str = "\
Examples:
  dbtool board create game.db steps --keep sum --periods day,all --retain day=30d --history
  dbtool board create game.db laps --wins lowest --unit seconds";

const MIGRATE_HELP: &str = "\
A setting that no flag names stays. A period that --periods leaves out is deleted.

Examples:
  dbtool board migrate game.db steps --periods day,month,all --dry-run
  dbtool board migrate game.db arcade --cap none --history";

/// Create an empty leaderboard, and the file if need be
#[derive(clap::Args)]
#[command(after_help = CREATE_EXAMPLES)]
pub struct Create {
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten, next_help_heading = "Settings")]
    settings: SettingsFlags,
}

/// Change a leaderboard's settings
#[derive(clap::Args)]
#[command(after_help = MIGRATE_HELP)]
#[command(mut_group("settings", |flags| flags.required(true)))]
#[command(mut_args(|flag| match flag.get_id().as_str() {
    "periods" | "time_zone" => flag.default_value(None),
    _ => flag,
}))]
#[command(override_usage = "dbtool board migrate [OPTIONS] <FILE> <BOARD> <SETTINGS>...")]
pub struct Migrate {
    #[command(flatten)]
    target: ChangeArgs,
    #[command(flatten, next_help_heading = "Settings")]
    settings: SettingsFlags,
}

impl Create {
    pub fn run(self, flags: Flags) -> Result<()> {
        let name = self.board.name();
        let board = open::visit(&open::writing(flags.writing), &self.board.file, |db| {
            ensure!(
                Leaderboard::find(db, name)?.is_none(),
                "the leaderboard {} exists; `dbtool board migrate` changes its settings",
                show::quoted(name)
            );
            Ok(self.settings.apply(Leaderboard::settings()).open(db, name)?)
        })?;
        show::print(match flags.json {
            true => show::json(
                &json!({ "name": show::exact(name), "settings": describe::settings(&board) }),
            ),
            false => format!("created {} with {}", show::word(name), describe::in_brief(&board)),
        })
    }
}

impl Migrate {
    pub fn run(self, flags: Flags) -> Result<()> {
        self.target.change(flags, |db, old| {
            let before = Totals::read(db, old)?;
            let new = self.settings.applied_to(old).migrate(db, old.name())?;
            let rows = describe::setting_rows(old).into_iter().zip(describe::setting_rows(&new));
            let rows = rows.filter(|(old, new)| old != new);
            let rows = Vec::from_iter(rows.map(|([name, old], [_, new])| vec![name, old, new]));

            let name = show::word(old.name());
            let mut report = Report::unchanged(format!("{name} has these settings already"));
            if !rows.is_empty() {
                report = Report::new(["migrated", "migrate"], name);
                report.advise("an app must now open the board with the new settings");
            }
            report.add_table(&["setting", "before", "after"], rows);
            if old.has_history() && !new.has_history() {
                report.add_line("this deletes the history of all members".into());
            }
            let [old_settings, new_settings] = [old, &new].map(describe::settings);
            report.add_field("settings", json!({ "before": old_settings, "after": new_settings }));
            Ok(before.compare(&Totals::read(db, &new)?, &new, report))
        })
    }
}

pub fn reset(db: &Db, board: &Leaderboard) -> Result<Report> {
    let current = board.period(Period::Manual)?;
    let round = RankingId::of(Period::Manual, &current)?;
    let members = current.count()?;
    let before = Totals::read(db, board)?;
    board.reset()?;
    let object = format!(
        "the round of {}, with {}",
        show::word(board.name()),
        show::count(members, "member")
    );
    let mut report = Report::new(["ended", "end"], object);
    report.add_field("members", members);
    report.add_field("start_ms", round.start.map(rankings::json_time));
    Ok(before.compare(&Totals::read(db, board)?, board, report))
}

/// A broken board cannot be read, so this reports no totals.
pub fn repair(_: &Db, board: &Leaderboard) -> Result<Report> {
    let name = show::word(board.name());
    let rebuilt = board.repair()?;
    let rankings = show::count(rebuilt, "ranking");
    let mut report = match rebuilt {
        0 => Report::unchanged(format!("{name} has no broken ranking")),
        _ => Report::new(["rebuilt", "rebuild"], format!("{rankings} of {name}")),
    };
    report.add_field("rankings", rebuilt);
    Ok(report)
}

pub fn delete(db: &Db, board: &Leaderboard) -> Result<Report> {
    // A board that is too broken to read can still be deleted.
    let before = Totals::read(db, board);
    let hidden = rankings::hidden_members(db, board).ok().map(|members| members.len() as u64);
    board.delete()?;
    let history = if board.has_history() { " and its history" } else { "" };
    let mut report =
        Report::new(["deleted", "delete"], format!("{}{history}", show::word(board.name())));
    if let Some(hidden @ 1..) = hidden {
        let members = show::count(hidden, "hidden member");
        report.add_line(format!("this includes the scores of {members}"));
    }
    report.add_field("hidden", hidden);
    report.add_field("history", board.has_history());
    Ok(match before {
        Ok(before) => before.compare(&Totals::default(), board, report),
        Err(error) => {
            report.add_line(show::text(format!("its rankings cannot be listed: {error}")));
            report.add_field("changes", Value::Null);
            report
        }
    })
}
