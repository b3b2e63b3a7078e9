//! Boards in key layout 1, with what the files of format 1 lack: hidden members, corrections, a
//! settled ranking, an expired one that is still held, and a window that has moved.

use rungdb::leaderboard::{Keep, Period, SubmitOptions};
use rungdb::{Db, Leaderboard};

use super::stages::{Expected, Files, assert_has_keys, board, shown};
use crate::{Clock, HOUR, time};

const EXPECTED: Expected = Expected {
    contents,
    sequels: &[
        ties_and_best_scores_go_on,
        a_settled_ranking_stays_closed,
        a_hidden_member_comes_back_with_everything,
        a_clock_that_goes_back_finds_the_old_scores,
        the_days_already_seen_count_towards_deleting_an_expired_ranking,
        the_window_moves_on,
    ],
};

fn first_stage(db: &Db, clock: &Clock) {
    let settings = Leaderboard::settings().periods([Period::AllTime, Period::Day]);
    let arcade = settings.retain(Period::Day, 48 * HOUR).open(db, "arcade").unwrap();
    arcade.submit("ada", 50).unwrap();
    clock.set(time("2026-01-04T12:00Z"));
    arcade.submit_with("ada", 70, &SubmitOptions::new().metadata("replay")).unwrap();
    for (member, score) in [("bo", 70), ("eve", 99), ("guest", 80), ("gone", 10)] {
        arcade.submit(member, score).unwrap();
    }

    let settings = Leaderboard::settings().keep(Keep::Sum).cap(2);
    let recent = settings.periods([Period::rolling(3 * HOUR, HOUR)]).open(db, "recent").unwrap();
    for (hour, member, score) in [(8, "ada", 5), (10, "ada", 3), (10, "bo", 4), (11, "bo", 2)] {
        clock.set(time("2026-01-05T00:00Z") + hour * HOUR);
        recent.submit(member, score).unwrap();
    }
}

fn second_stage(db: &Db, _: &Clock) {
    let arcade = board(db, "arcade");
    assert_eq!(arcade.settle(Period::Day, |_, _| Ok(())).unwrap(), 1);
    arcade.hide("eve").unwrap();
    arcade.rename("guest", "cy").unwrap();
    arcade.remove("gone").unwrap();
    arcade.submit("bo", 60).unwrap();
    arcade.submit("eve", 100).unwrap();
    arcade.set_score("dee", 20).unwrap();
    board(db, "recent").submit("cy", 9).unwrap();
}

fn contents(db: &Db) {
    let arcade = board(db, "arcade");
    assert_eq!(
        arcade.stored_settings().to_string(),
        "version=1 wins=highest keep=best ties=first cap=none periods=all,day+2d zone=UTC week=monday"
    );
    assert_has_keys(db, "arcade", "hidden settled all:hidden all:metadata day:2026-01-04:order");
    assert_eq!(shown(&arcade), r#"1 cy 80, 2 ada 70 "replay", 3 bo 70, 4 dee 20"#);
    assert_eq!(arcade.total().unwrap(), 240.0);
    assert!(arcade.is_hidden("eve").unwrap());

    let today = arcade.period(Period::Day).unwrap();
    let yesterday = today.ago(1).unwrap();
    assert_eq!(shown(&today), "1 bo 60");
    assert_eq!(shown(&yesterday), r#"1 cy 80, 2 ada 70 "replay", 3 bo 70"#);
    assert!(yesterday.is_settled().unwrap() && !today.is_settled().unwrap());
    assert_eq!(shown(&today.ago(4).unwrap()), "", "it has expired");

    assert_has_keys(db, "recent", "3h/1h:clock 3h/1h:parked 3h/1h:outside 3h/1h:capped");
    assert_eq!(shown(&board(db, "recent")), "1 cy 9, 2 bo 6");
}

fn ties_and_best_scores_go_on(db: &Db, _: &Clock) {
    let arcade = board(db, "arcade");
    let dee = arcade.submit("dee", 70).unwrap();
    assert_eq!((dee.old_rank, dee.rank, dee.is_new_best), (Some(4), Some(4), true));
    assert!(!arcade.submit("ada", 70).unwrap().is_new_best);
    assert_eq!(shown(&arcade), r#"1 cy 80, 2 ada 70 "replay", 3 bo 70, 4 dee 70"#);
}

fn a_settled_ranking_stays_closed(db: &Db, _: &Clock) {
    let arcade = board(db, "arcade");
    assert_eq!(arcade.settle(Period::Day, |_, _| panic!("it is paid twice")).unwrap(), 0);
    let late = SubmitOptions::new().at(time("2026-01-04T18:00Z"));
    let late = arcade.submit_with("bo", 90, &late).unwrap();
    assert_eq!((late.rank, late.outcome(Period::Day).unwrap().is_counted), (Some(1), false));
}

fn a_hidden_member_comes_back_with_everything(db: &Db, _: &Clock) {
    let arcade = board(db, "arcade");
    assert!(arcade.unhide("eve").unwrap());
    let today = arcade.period(Period::Day).unwrap();
    assert_eq!(shown(&arcade), r#"1 eve 100, 2 cy 80, 3 ada 70 "replay", 4 bo 70, 5 dee 20"#);
    assert_eq!(shown(&today), "1 eve 100, 2 bo 60");
    assert_eq!(shown(&today.ago(1).unwrap()), r#"1 eve 99, 2 cy 80, 3 ada 70 "replay", 4 bo 70"#);
}

fn a_clock_that_goes_back_finds_the_old_scores(db: &Db, clock: &Clock) {
    clock.set(time("2026-01-05T10:30Z"));
    assert_eq!(shown(&board(db, "recent")), "1 ada 8, 2 bo 4");
    clock.set(time("2026-01-01T13:00Z"));
    assert_eq!(shown(&board(db, "arcade").period(Period::Day).unwrap()), "1 ada 50");
}

/// The file was written on two days after the ranking of 1 January expired, and it takes four.
fn the_days_already_seen_count_towards_deleting_an_expired_ranking(db: &Db, clock: &Clock) {
    for _ in 0..2 {
        clock.advance(24 * HOUR);
        db.incrby("days", 1).unwrap();
    }
    clock.set(time("2026-01-01T13:00Z"));
    assert_eq!(shown(&board(db, "arcade").period(Period::Day).unwrap()), "");
}

fn the_window_moves_on(db: &Db, clock: &Clock) {
    let recent = board(db, "recent");
    clock.advance(HOUR);
    assert_eq!(shown(&recent), "1 cy 9, 2 bo 2");
    recent.submit("bo", 8).unwrap();
    assert_eq!(shown(&recent), "1 bo 10, 2 cy 9");
}

#[test]
fn a_closed_file_is_whole() {
    EXPECTED.assert_of(include_bytes!("../../released/layout-1-closed.db"), false);
}

#[test]
fn a_crashed_file_is_whole() {
    EXPECTED.assert_of(include_bytes!("../../released/layout-1-crashed.db"), true);
}

#[test]
fn the_same_files_are_whole_when_written_now() {
    let files = Files::write(first_stage, second_stage);
    EXPECTED.assert_of_both(&files);
    files.record("layout-1");
}
