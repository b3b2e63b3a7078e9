//! Boards in key layout 2, and the deltas of version 1 that one of them gave. Between them they have
//! every setting, every kind of period, and every kind of event in a history.

use std::time::Duration;

use rungdb::leaderboard::{Keep, Period, Settings, SubmitOptions, Ties, Unit, WeekStart, Wins};
use rungdb::{Db, ErrorKind, Leaderboard};

use super::record;
use super::stages::{Expected, Files, assert_has_keys, board, go_on_in, just_after_writing, shown};
use crate::{Clock, HOUR, time};

const DAY: Duration = HOUR.saturating_mul(24);
const WINDOW: Period = Period::rolling(HOUR.saturating_mul(3), HOUR);
const CLOSED: &[u8] = include_bytes!("../../released/layout-2-closed.db");
const CRASHED: &[u8] = include_bytes!("../../released/layout-2-crashed.db");

const EXPECTED: Expected = Expected {
    contents,
    sequels: &[
        a_known_id_counts_no_more,
        submissions_are_undone_by_their_ids,
        corrections_go_on,
        the_history_gives_the_same_rankings,
        the_history_fills_a_new_period,
        long_sums_stay_exact,
        the_latest_goes_by_time_and_then_by_id,
        competitions_go_on,
        only_what_is_unsettled_is_paid,
    ],
};

/// What the board `steps` gave for `changes_since` after each stage, and its last cursor.
struct Deltas<'a> {
    first: &'a [u8],
    second: &'a [u8],
    cursor: &'a [u8],
}

fn steps_without_history() -> Settings {
    let periods = [Period::AllTime, Period::Day, WINDOW, Period::Manual];
    Leaderboard::settings().keep(Keep::Sum).periods(periods)
}

fn steps_settings() -> Settings {
    steps_without_history().history(true).late_limit(30 * DAY)
}

fn season() -> Period {
    Period::every(time("2026-01-02T17:00Z"), 2 * DAY)
}

fn cup() -> Period {
    Period::recurring(time("2026-01-02T17:00Z"), 7 * DAY, 2 * DAY)
}

fn final_race() -> Period {
    Period::once(time("2026-01-05T00:00Z"), time("2026-01-06T00:00Z"))
}

fn with_id(id: &str) -> SubmitOptions {
    SubmitOptions::new().id(id)
}

fn with_tie_breakers<const N: usize>(values: [f64; N]) -> SubmitOptions {
    SubmitOptions::new().tie_breakers(values)
}

fn first_stage(db: &Db, clock: &Clock) {
    clock.set(time("2026-01-04T12:00Z"));
    steps_without_history().open(db, "steps").unwrap().submit("ada", 1000).unwrap();
    let steps = steps_settings().migrate(db, "steps").unwrap();
    clock.advance(HOUR);
    steps.submit_with("ada", 500, &with_id("mistake").at(time("2026-01-04T12:30Z"))).unwrap();
    steps.submit_with("ada", 3000, &with_id("watch-17").metadata("walk")).unwrap();
    for (member, score) in [("guest", 200), ("eve", 9000), ("gone", 5)] {
        steps.submit(member, score).unwrap();
    }

    let settings = Leaderboard::settings().history(true).tie_breakers([Wins::Highest]);
    let league = settings.clone().keep(Keep::Sum).open(db, "league").unwrap();
    league.submit_with("ada", 1e15, &with_tie_breakers([1e15])).unwrap();
    let levels = settings.keep(Keep::Latest).open(db, "levels").unwrap();
    levels.submit_with("ada", 2, &with_id("m").tie_breakers([20])).unwrap();

    let laps = Leaderboard::settings()
        .wins(Wins::Lowest)
        .ties(Ties::Dense)
        .tie_breakers([Wins::Lowest, Wins::Highest])
        .periods([season(), cup(), final_race(), Period::Week, Period::Manual, WINDOW])
        .retain(season(), HOUR)
        .retain_until_settled(season())
        .time_zone("Europe/Berlin")
        .week_start(WeekStart::Wednesday)
        .unit(Unit::Seconds)
        .open(db, "laps")
        .unwrap();
    laps.submit("dee", 83.456).unwrap();
    for (member, speed) in [("ada", 310.5), ("bo", 320.0), ("cy", 320.0)] {
        laps.submit_with(member, 83.456, &with_tie_breakers([2.0, speed])).unwrap();
    }
    laps.submit_with("eve", 60, &with_tie_breakers([-1.0, 400.0])).unwrap();
}

fn second_stage(db: &Db, clock: &Clock) {
    let steps = board(db, "steps");
    steps.undo("ada", "mistake").unwrap();
    steps.rename("guest", "cy").unwrap();
    steps.hide("eve").unwrap();
    steps.remove("gone").unwrap();
    assert_eq!(steps.settle(Period::Day, |_, _| Ok(())).unwrap(), 1);
    steps.reset().unwrap();
    let tablet = steps_settings().open(&clock.options().in_memory().unwrap(), "steps").unwrap();
    tablet.submit_with("bo", 700, &SubmitOptions::new().at(time("2026-01-05T11:00Z"))).unwrap();
    steps.merge_from(&tablet).unwrap();
    let trip = with_id("trip").at(time("2026-01-04T20:00Z")).time_zone("Asia/Tokyo");
    steps.submit_with("dee", 400, &trip).unwrap();
    steps.submit("ada", 50).unwrap();
    steps.period(Period::Day).unwrap().set_score("bo", 750).unwrap();
    steps.set_metadata("cy", Some(b"flag")).unwrap();

    board(db, "league").submit_with("ada", 0.01, &with_tie_breakers([0.02])).unwrap();
    let earlier_id = with_id("c").at(time("2026-01-04T13:00Z")).tie_breakers([10]);
    board(db, "levels").submit_with("ada", 1, &earlier_id).unwrap();

    let laps = board(db, "laps");
    laps.hide("eve").unwrap();
    assert_eq!(laps.settle(cup(), |_, _| Ok(())).unwrap(), 1);
    laps.reset().unwrap();
    laps.submit_with("ada", 82.5, &with_tie_breakers([1.0, 300.0])).unwrap();
}

fn shown_in(board: &Leaderboard, period: Period, ago: u32) -> String {
    let ranking = board.period(period).unwrap();
    shown(&if ago == 0 { ranking } else { ranking.ago(ago).unwrap() })
}

const ALL_STEPS: &str = r#"1 ada 4050, 2 bo 700, 3 dee 400, 4 cy 200 "flag""#;
const YESTERDAYS_STEPS: &str = r#"1 ada 4000 "walk", 2 cy 200"#;
const FIRST_LAPS: &str = "1 bo 83.456 [2.0, 320.0], 1 cy 83.456 [2.0, 320.0], \
    2 ada 83.456 [2.0, 310.5], 3 dee 83.456";
const BEST_LAP: &str = "1 ada 82.5 [1.0, 300.0]";

/// Asserts all of the board `steps` that travels to other copies.
fn assert_steps(steps: &Leaderboard) {
    assert_eq!(shown(steps), ALL_STEPS);
    assert_eq!(steps.total().unwrap(), 5350.0);
    assert_eq!(shown_in(steps, Period::Day, 0), "1 bo 750, 2 dee 400, 3 ada 50");
    assert_eq!(shown_in(steps, Period::Day, 1), YESTERDAYS_STEPS);
    assert_eq!(shown_in(steps, WINDOW, 0), "1 bo 700, 2 ada 50");
    assert_eq!(shown_in(steps, Period::Manual, 0), "1 ada 50");
    assert_eq!(
        shown_in(steps, Period::Manual, 1),
        r#"1 ada 4000 "walk", 2 bo 700, 3 dee 400, 4 cy 200"#
    );
    assert!(steps.is_hidden("eve").unwrap());

    let history = |member: &str| {
        let submissions = steps.submissions(member, 0, 10).unwrap().into_iter();
        Vec::from_iter(submissions.map(|it| (it.time, it.score, it.metadata)))
    };
    let yesterday = time("2026-01-04T13:00Z");
    assert_eq!(
        history("ada"),
        [(time("2026-01-05T12:00Z"), 50.0, None), (yesterday, 3000.0, Some("walk".into()))]
    );
    assert_eq!(steps.submissions("ada", 1, 1).unwrap()[0].id, "watch-17");
    assert_eq!(history("cy"), [(yesterday, 200.0, None)]);
    assert_eq!([history("guest"), history("gone")], [[], []]);
}

fn contents(db: &Db) {
    let steps = board(db, "steps");
    assert_eq!(
        steps.stored_settings().to_string(),
        "version=2 wins=highest keep=sum ties=first cap=none periods=all,day,3h/1h,manual \
         zone=UTC week=monday history=on late=30d"
    );
    let history_keys = "history:log history:heads history:index history:names history:peers";
    assert_has_keys(db, "steps", history_keys);
    assert_has_keys(db, "steps", "hidden resets settled manual:0:order manual:1767614400000:order");
    assert_steps(&steps);
    assert!(steps.period(Period::Day).unwrap().ago(1).unwrap().is_settled().unwrap());

    assert_eq!(shown(&board(db, "league")), "1 ada 1000000000000000 [1000000000000000.0]");
    assert_eq!(shown(&board(db, "levels")), "1 ada 2 [20.0]");

    let laps = board(db, "laps");
    assert_eq!(
        laps.stored_settings().to_string(),
        "version=2 wins=lowest keep=best ties=dense cap=none periods=every-2d@20260102T170000Z+1h,\
         every-7d-for-2d@20260102T170000Z,once@20260105T000000Z..20260106T000000Z,week,manual,3h/1h \
         zone=Europe/Berlin week=wednesday tie_breakers=lowest,highest \
         until_settled=every-2d@20260102T170000Z unit=seconds"
    );
    assert_has_keys(db, "laps", "every-2d@20260102T170000Z:1:breakers week:2025-12-31:levels");
    for period in [season(), final_race(), Period::Manual, WINDOW] {
        assert_eq!(shown_in(&laps, period, 0), BEST_LAP, "{period}");
    }
    for (period, ago) in [(season(), 1), (cup(), 0), (Period::Manual, 1)] {
        assert_eq!(shown_in(&laps, period, ago), FIRST_LAPS, "{period}");
    }
    assert_eq!(
        shown_in(&laps, Period::Week, 0),
        "1 ada 82.5 [1.0, 300.0], 2 bo 83.456 [2.0, 320.0], 2 cy 83.456 [2.0, 320.0], 3 dee 83.456"
    );
    assert_eq!(laps.span().unwrap(), Some(time("2026-01-04T17:00Z")..time("2026-01-06T17:00Z")));
}

fn a_known_id_counts_no_more(db: &Db, _: &Clock) {
    let steps = steps_settings().open(db, "steps").unwrap();
    for (member, id) in [("ada", "watch-17"), ("ada", "mistake"), ("dee", "trip")] {
        assert!(steps.submit_with(member, 1, &with_id(id)).unwrap().is_duplicate(), "{id}");
    }
    assert_steps(&steps);

    let cy = steps.submit_with("cy", 500, &with_id("watch-17")).unwrap();
    assert_eq!((cy.is_duplicate(), cy.score), (false, 700.0));
    assert_eq!((cy.old_rank, cy.rank), (Some(4), Some(3)), "bo had 700 first");
    let too_late = SubmitOptions::new().at(time("2025-12-01T00:00Z"));
    assert_eq!(steps.submit_with("cy", 1, &too_late).unwrap_err().kind(), ErrorKind::InvalidInput);
}

fn submissions_are_undone_by_their_ids(db: &Db, _: &Clock) {
    let steps = board(db, "steps");
    assert!(!steps.undo("ada", "mistake").unwrap());
    assert!(steps.undo("ada", "watch-17").unwrap());
    // This board made the id of ada's latest, and another copy that of bo's.
    for member in ["ada", "bo"] {
        let latest = steps.submissions(member, 0, 1).unwrap().remove(0);
        assert!(steps.undo(member, latest.id).unwrap());
    }
    assert_eq!(shown(&steps), r#"1 ada 1000, 2 dee 400, 3 cy 200 "flag""#);
    assert_eq!(shown_in(&steps, Period::Day, 1), YESTERDAYS_STEPS, "it is settled");
}

fn corrections_go_on(db: &Db, _: &Clock) {
    let steps = board(db, "steps");
    assert!(steps.unhide("eve").unwrap());
    assert!(steps.rename("dee", "cy").unwrap());
    assert!(steps.remove("ada").unwrap());
    steps.submit("guest", 2).unwrap();
    steps.submit("gone", 1).unwrap();
    assert_eq!(shown(&steps), "1 eve 9000, 2 bo 700, 3 cy 600, 4 guest 2, 5 gone 1");
    assert_eq!(shown_in(&steps, Period::Day, 1), "1 eve 9000, 2 cy 200");
}

fn the_history_gives_the_same_rankings(db: &Db, _: &Clock) {
    for name in ["steps", "league", "levels"] {
        board(db, name).rebuild().unwrap();
    }
    contents(db);
}

fn the_history_fills_a_new_period(db: &Db, _: &Clock) {
    let settings = steps_settings().periods([Period::Month, Period::AllTime]);
    let steps = settings.migrate(db, "steps").unwrap();
    // The 1,000 from before the history count only in the rankings that had them.
    assert_eq!(shown(&steps), "1 ada 3050, 2 bo 700, 3 dee 400, 4 cy 200");
    assert_eq!(shown_in(&steps, Period::AllTime, 0), ALL_STEPS);
}

fn long_sums_stay_exact(db: &Db, _: &Clock) {
    let league = board(db, "league");
    league.submit_with("ada", -1e15, &with_tie_breakers([-1e15])).unwrap();
    assert_eq!(shown(&league), "1 ada 0.01 [0.02]");
}

fn the_latest_goes_by_time_and_then_by_id(db: &Db, _: &Clock) {
    let levels = board(db, "levels");
    let submit = |score: i32, id| {
        let options = with_id(id).at(time("2026-01-04T13:00Z"));
        levels.submit_with("ada", score, &options).unwrap().score
    };
    assert_eq!([submit(3, "k"), submit(4, "x")], [2.0, 4.0]);
    assert!(levels.undo("ada", "x").unwrap());
    assert_eq!(shown(&levels), "1 ada 2 [20.0]");
}

fn competitions_go_on(db: &Db, clock: &Clock) {
    let laps = board(db, "laps");
    clock.advance(HOUR);
    let bo = laps.submit_with("bo", 82.5, &with_tie_breakers([1.0, 305.0])).unwrap();
    assert!(!bo.outcome(cup()).unwrap().is_counted);
    for period in [season(), WINDOW] {
        assert_eq!(shown_in(&laps, period, 0), "1 bo 82.5 [1.0, 305.0], 2 ada 82.5 [1.0, 300.0]");
    }
    clock.advance(2 * HOUR);
    assert_eq!(shown_in(&laps, WINDOW, 0), "1 bo 82.5 [1.0, 305.0]");
    assert!(laps.unhide("eve").unwrap());
    assert_eq!(
        shown_in(&laps, cup(), 0),
        "1 eve 60 [-1.0, 400.0], 2 bo 83.456 [2.0, 320.0], 2 cy 83.456 [2.0, 320.0], \
         3 ada 83.456 [2.0, 310.5], 4 dee 83.456"
    );
}

fn only_what_is_unsettled_is_paid(db: &Db, _: &Clock) {
    let paid = |name, period| {
        let mut rankings = Vec::new();
        let settled = board(db, name).settle(period, |_, ranking| {
            rankings.push(shown(ranking));
            Ok(())
        });
        assert_eq!(settled.unwrap(), rankings.len() as u64);
        rankings
    };
    assert_eq!(paid("steps", Period::Day), [""; 0]);
    assert_eq!(paid("laps", cup()), [""; 0]);
    assert_eq!(paid("laps", season()), [FIRST_LAPS]);
    assert_eq!(shown_in(&board(db, "laps"), season(), 1), "", "only settling was awaited");
}

impl Deltas<'_> {
    fn assert_they_make_the_board(&self) {
        for deltas in [[self.first, self.second], [self.second, self.first]] {
            let db = just_after_writing().options().in_memory().unwrap();
            let steps = steps_settings().open(&db, "steps").unwrap();
            deltas.iter().for_each(|delta| assert!(steps.apply_changes(delta).unwrap() > 0));
            assert_steps(&steps);
        }
    }

    /// The first has a submission that was later undone, and one of a member who was removed.
    fn assert_they_are_known_to(&self, file: &[u8]) {
        go_on_in(file, |db, clock| {
            let steps = board(db, "steps");
            assert_eq!(steps.apply_changes(self.first).unwrap(), 0);
            assert_eq!(steps.apply_changes(self.second).unwrap(), 0);
            assert_steps(&steps);

            steps.submit("fay", 7).unwrap();
            let other = clock.options().in_memory().unwrap();
            let other = steps_settings().open(&other, "steps").unwrap();
            let since_cursor = steps.changes_since(self.cursor).unwrap();
            assert_eq!(other.apply_changes(since_cursor.bytes).unwrap(), 1);
            assert_eq!(shown(&other), "1 fay 7");
        });
    }
}

#[test]
fn a_closed_file_is_whole() {
    EXPECTED.assert_of(CLOSED, false);
}

#[test]
fn a_crashed_file_is_whole() {
    EXPECTED.assert_of(CRASHED, true);
}

#[test]
fn deltas_of_version_1_and_their_cursor_still_work() {
    let deltas = Deltas {
        first: include_bytes!("../../released/delta-1-first.bin"),
        second: include_bytes!("../../released/delta-1-second.bin"),
        cursor: include_bytes!("../../released/delta-1-cursor.bin"),
    };
    deltas.assert_they_make_the_board();
    deltas.assert_they_are_known_to(CLOSED);
    deltas.assert_they_are_known_to(CRASHED);
}

/// A history has random nonces, so the files and the deltas are recorded together.
#[test]
fn the_same_files_and_deltas_are_whole_when_written_now() {
    let mut deltas = None;
    let files = Files::write(first_stage, |db, clock| {
        let steps = board(db, "steps");
        let first = steps.changes_since("").unwrap();
        second_stage(db, clock);
        let second = steps.changes_since(&first.cursor).unwrap();
        deltas = Some((first, second));
    });
    let (first, second) = deltas.unwrap();
    let deltas = Deltas { first: &first.bytes, second: &second.bytes, cursor: &second.cursor };
    EXPECTED.assert_of_both(&files);
    deltas.assert_they_make_the_board();
    deltas.assert_they_are_known_to(&files.closed);
    deltas.assert_they_are_known_to(&files.crashed);

    files.record("layout-2");
    record("delta-1-first.bin", deltas.first);
    record("delta-1-second.bin", deltas.second);
    record("delta-1-cursor.bin", deltas.cursor);
}
