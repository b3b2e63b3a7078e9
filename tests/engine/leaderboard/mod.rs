//! Leaderboards, in a file and on servers: what the model does not reach.

mod clock;
mod competition_model;
mod competitions;
mod corrections;
mod devices;
mod history;
mod migrate;
mod model;
mod place;
#[cfg(feature = "redis")]
mod remote;
mod repair;
mod slices;

use std::time::Duration;

use rungdb::leaderboard::{Keep, Period, Ranking, Settings, SubmitOptions, Ties, WeekStart, Wins};
use rungdb::{Bytes, Db, ErrorKind, Leaderboard};

use crate::{Clock, HOUR, seeded, time};
use clock::*;
use competition_model::*;
use competitions::*;
use corrections::*;
use devices::*;
use history::*;
use model::*;
use place::{Place, everywhere};

everywhere!(
    every_kind_of_board_agrees_with_the_model,
    every_kind_of_board_agrees_with_the_model_while_the_clock_wanders,
    a_day_in_the_future_loses_no_ranking,
    what_is_removed_in_the_future_stays_removed,
    a_window_reads_as_before_after_a_day_in_the_future,
    a_score_from_the_future_pushes_nobody_off_a_capped_window,
    a_day_in_the_distant_past_brings_nobody_back_onto_a_capped_window,
    decimals_add_up_exactly_in_any_order,
    integers_are_exact_up_to_the_limit_and_refused_beyond,
    the_total_does_not_drift,
    long_numbers_leave_no_trace_in_a_total_of_decimals,
    ties_go_by_commits_when_the_clock_runs_backwards,
    other_settings_and_senseless_ones_are_errors_that_name_the_cause,
    any_name_gets_keys_of_its_own_with_one_hash_tag,
    the_layout_is_the_documented_one,
    a_key_that_something_else_wrote_is_named_and_nothing_changes,
    submissions_from_many_threads_all_count,
    a_window_stays_exact_as_it_rolls_and_after_a_clock_that_was_ahead,
    a_window_lets_thousands_go_at_once,
    a_late_score_counts_in_the_periods_of_its_time,
    a_travellers_score_counts_on_their_own_date,
    a_score_beyond_the_late_limit_is_refused,
    many_submissions_count_all_or_none,
    one_ranking_is_corrected_alone,
    a_hidden_member_is_in_no_ranking_and_loses_nothing,
    a_rename_joins_two_members_and_frees_the_old_name,
    corrections_do_the_same_with_and_without_history,
    an_id_counts_once_and_can_be_undone,
    history_orders_by_time_and_adds_exactly,
    an_old_copy_brings_back_nothing,
    what_was_submitted_offline_follows_a_rename,
    an_id_is_one_submission_on_both_sides_of_a_rename,
    corrections_on_two_devices_go_by_when_they_were_made,
    changes_travel_as_bytes_and_bad_ones_change_nothing,
    a_long_history_travels_in_pages,
    rankings_are_rebuilt_from_history,
    corrections_from_many_threads_all_count,
    devices_that_merge_agree_with_the_model,
    devices_that_do_anything_end_up_equal,
    every_kind_of_competition_agrees_with_the_model,
    schedules_keep_their_hour_when_the_clocks_change,
    a_score_outside_an_event_counts_in_the_other_periods,
    a_week_starts_on_any_day,
    a_manual_period_goes_by_resets_and_not_by_the_clock,
    resets_travel_with_a_merge,
    tie_breakers_are_exact_and_checked,
    a_cursor_repeats_and_skips_nobody_who_stayed,
);

const LIMIT: i64 = 1 << 53;

fn sums() -> Settings {
    Leaderboard::settings().keep(Keep::Sum)
}

fn members(board: &Leaderboard) -> Vec<Bytes> {
    board.top(100).unwrap().into_iter().map(|entry| entry.member).collect()
}

/// The whole ranking as text: `ada 7, bo 6`.
fn scores(ranking: &Ranking) -> String {
    let entries = ranking.top(u64::MAX).unwrap().into_iter();
    Vec::from_iter(entries.map(|entry| format!("{} {}", entry.member, entry.score))).join(", ")
}

fn decimals_add_up_exactly_in_any_order(place: Place) {
    let periods = [Period::AllTime, Period::rolling(3 * HOUR, HOUR)];
    let board = place.open(&sums().ties(Ties::Shared).periods(periods), "b").unwrap();
    board.submit("ada", 0.7).and(board.submit("bo", 0.7)).and(board.submit("cy", 0.7)).unwrap();
    for (ada, bo, cy) in [(9.1, 9.4, 9.2f32), (9.2, 9.2, 9.1), (9.4, 9.1, 9.4)] {
        place.clock.advance(HOUR);
        board.submit("ada", ada).and(board.submit("bo", bo)).and(board.submit("cy", cy)).unwrap();
    }
    board.submit("dee", 27.6).unwrap();
    assert_eq!(scores(&board), "ada 28.4, bo 28.4, cy 28.4, dee 27.6");
    let window = board.period(periods[1]).unwrap();
    assert_eq!(scores(&window), "ada 27.7, bo 27.7, cy 27.7, dee 27.6");
    assert_eq!(window.standing("cy").unwrap().unwrap().rank, 1);
    assert_eq!(window.standing("dee").unwrap().unwrap().gap, Some(0.1));
    assert_eq!(window.total().unwrap(), 110.7);

    let mut rng = seeded();
    for decimals in 1..12 {
        let board = place.open(&sums(), [decimals]).unwrap();
        let as_score = |digits: i64| format!("{digits}e-{decimals}").parse::<f64>().unwrap();
        let mut sums = [0; 3];
        for _ in 0..30 {
            let member = rng.u8(..3);
            let digits = rng.i64(-10i64.pow(13)..10i64.pow(13)) >> rng.u8(..40);
            sums[usize::from(member)] += digits;
            let submitted = board.submit([member], as_score(digits)).unwrap();
            assert_eq!(submitted.score, as_score(sums[usize::from(member)]));
            assert_eq!(board.total().unwrap(), as_score(sums.iter().sum()));
        }
    }
}

#[test]
fn a_ranking_refuses_the_reader_of_another_database() {
    let [db, other] = [(); 2].map(|()| Db::in_memory().unwrap());
    let board = Leaderboard::open(&db, "b").unwrap();
    Leaderboard::open(&other, "b").unwrap().submit("eve", 1).unwrap();
    let errors = [
        other.read(|other| board.within(other).top(1)).unwrap_err(),
        board.within(&other).span().unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("in another database")));
}

#[test]
fn a_board_is_opened_and_deleted_as_part_of_a_transaction() {
    let db = Db::in_memory().unwrap();
    let failed = db.transaction(|tx| sums().open_in(&db, tx, "b")?.submit_in(tx, "ada", f64::NAN));
    assert!(failed.is_err() && db.dbsize().unwrap() == 0);

    let board = db.transaction(|tx| sums().open_in(&db, tx, "b")).unwrap();
    board.submit("ada", 1).unwrap();
    let failed = db.transaction(|tx| board.delete_in(tx).and(board.submit_in(tx, "bo", f64::NAN)));
    assert!(failed.is_err() && members(&board) == ["ada"]);
    assert!(sums().open_in(&db, &Db::in_memory().unwrap(), "b").is_err());
}

fn integers_are_exact_up_to_the_limit_and_refused_beyond(place: Place) {
    let board = place.open(&sums().periods([Period::Day, Period::AllTime]), "b").unwrap();
    board.submit("ada", LIMIT - 1).and(board.submit("bo", LIMIT)).unwrap();
    assert_eq!(board.standing("ada").unwrap().unwrap().gap, Some(1.0));
    assert_eq!(board.submit("ada", 1).unwrap().rank, Some(2));
    place.clock.advance(24 * HOUR);
    // The last of these is fine for the day, and all-time refuses it.
    for refused in [
        board.submit("cy", LIMIT + 1),
        board.submit("cy", u64::MAX),
        board.submit("cy", -1e16),
        board.submit("cy", f64::NAN),
        board.submit("ada", 1),
    ] {
        assert!(refused.unwrap_err().to_string().ends_with("between -2^53 and 2^53"));
    }
    assert_eq!(board.submit(vec![0; 1 << 20], 1).unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(board.count().unwrap(), 0);
}

#[test]
fn a_submission_that_fails_in_a_transaction_is_undone_alone() {
    let clock = Clock::at("2027-01-01T12:00Z");
    let db = clock.options().in_memory().unwrap();
    let board = sums().periods([Period::Day, Period::AllTime]).open(&db, "b").unwrap();
    board.submit("ada", LIMIT).unwrap();
    clock.advance(24 * HOUR);
    let submit = |tx: &rungdb::Tx, member| board.submit_in(tx, member, 1);
    assert!(db.transaction(|tx| submit(tx, "bo").map(|_| submit(tx, "ada"))).unwrap().is_err());
    assert_eq!(members(&board), ["bo"]);
}

fn a_key_that_something_else_wrote_is_named_and_nothing_changes(mut place: Place) {
    let board = place.open(&sums().periods([Period::Day, Period::AllTime]), "b").unwrap();
    place.with_keys(|db| db.set("{lb:b}:all:state", "x").unwrap());
    let error = board.submit("ada", 1).unwrap_err().to_string();
    assert_eq!(error, r#"key "{lb:b}:all:state": it is not as its leaderboard left it"#);
    assert_eq!(board.count().unwrap(), 0);
}

fn a_window_lets_thousands_go_at_once(place: Place) {
    let board = place.open(&sums().periods([Period::rolling(2 * HOUR, HOUR)]), "b").unwrap();
    (0..2100).for_each(|number| _ = board.submit(number.to_string(), 5).unwrap());
    place.clock.advance(HOUR);
    board.submit("999", 1).unwrap();
    place.clock.advance(HOUR);
    assert_eq!(board.submit("ada", 1).unwrap().rank, Some(2));
    assert_eq!(members(&board), ["999", "ada"]);
}

fn the_total_does_not_drift(place: Place) {
    let board = place.open(&Leaderboard::settings(), "b").unwrap();
    board.submit("small", 0.1).unwrap();
    for name in ["a", "b", "c"] {
        board.submit(name, LIMIT - 1).unwrap();
    }
    ["a", "b", "c"].iter().for_each(|name| assert!(board.remove(name).unwrap()));
    assert!((board.total().unwrap() - 0.1).abs() < 1e-15 && !board.remove("a").unwrap());
}

fn long_numbers_leave_no_trace_in_a_total_of_decimals(mut place: Place) {
    let long_numbers = [[1e13, LIMIT as f64], [9e13, 9e13], [12_345_678_901_234.1, 1.0 / 3.0]];
    for (name, [first, second]) in ["a", "b", "c"].into_iter().zip(long_numbers) {
        let board = place.open(&Leaderboard::settings(), name).unwrap();
        board.submit("ada", 0.1).unwrap();
        board.submit("eve", first).and(board.submit("mal", second)).unwrap();
        board.remove("eve").and(board.remove("mal")).unwrap();
        let total = board.total().unwrap();
        assert!((total - 0.1).abs() < 1e-15, "{total} after {first} and {second}");
    }
    assert_eq!(place.with_keys(|db| db.check().unwrap().problems), []);
}

fn ties_go_by_commits_when_the_clock_runs_backwards(place: Place) {
    let clock = &place.clock;
    let board = place.open(&sums().periods([Period::rolling(24 * HOUR, HOUR)]), "b").unwrap();
    // Past the turns that take a second digit.
    let names = Vec::from_iter((0..12).rev().map(|number| number.to_string()));
    for name in names.iter().chain(&names) {
        board.submit(name, 1).unwrap();
        clock.set(clock.now() - HOUR / 2);
    }
    clock.advance(12 * HOUR);
    assert_eq!(members(&board), names);
    clock.advance(48 * HOUR);
    assert_eq!(board.count().unwrap(), 0);
}

#[test]
fn periods_follow_the_local_calendar_through_changes_of_the_clocks() {
    let week = Period::rolling(7 * 24 * HOUR, 24 * HOUR);
    for (zone, period, now, start, end) in [
        // Days of 23 and 25 hours.
        (
            "Europe/Berlin",
            Period::Day,
            "2027-03-28T12:00Z",
            "2027-03-27T23:00Z",
            "2027-03-28T22:00Z",
        ),
        (
            "europe/berlin",
            Period::Day,
            "2027-10-31T22:59Z",
            "2027-10-30T22:00Z",
            "2027-10-31T23:00Z",
        ),
        ("Europe/Berlin", week, "2027-03-29T12:00Z", "2027-03-22T23:00Z", "2027-03-29T22:00Z"),
        (
            "Europe/Berlin",
            Period::Week,
            "2027-03-28T12:00Z",
            "2027-03-27T23:00Z",
            "2027-04-03T22:00Z",
        ),
        (
            "Asia/Kathmandu",
            Period::Month,
            "2028-02-29T18:14Z",
            "2028-01-31T18:15Z",
            "2028-02-29T18:15Z",
        ),
        (
            "Asia/Shanghai",
            Period::Year,
            "2026-12-31T16:00Z",
            "2026-12-31T16:00Z",
            "2027-12-31T16:00Z",
        ),
        (
            "UTC",
            Period::rolling(336 * HOUR, 168 * HOUR),
            "2027-03-28T12:00Z",
            "2027-03-21T00:00Z",
            "2027-04-04T00:00Z",
        ),
        // No midnight; a day left out; and a clock set back from 00:01 to the day before.
        (
            "America/Sao_Paulo",
            Period::Day,
            "2018-11-04T12:00Z",
            "2018-11-04T03:00Z",
            "2018-11-05T02:00Z",
        ),
        (
            "Pacific/Apia",
            Period::Day,
            "2011-12-30T09:00Z",
            "2011-12-29T10:00Z",
            "2011-12-30T10:00Z",
        ),
        (
            "America/St_Johns",
            Period::Day,
            "2010-11-07T03:00Z",
            "2010-11-07T02:30Z",
            "2010-11-08T03:30Z",
        ),
    ] {
        let db = Clock::at(now).options().in_memory().unwrap();
        let settings = sums().periods([period]).time_zone(zone).week_start(WeekStart::Sunday);
        let board = settings.open(&db, "b").unwrap();
        assert_eq!(board.span().unwrap(), Some(time(start)..time(end)), "{zone} {period}");
        assert_eq!(board.next_reset().unwrap(), Some(time(end)));
    }
}

fn other_settings_and_senseless_ones_are_errors_that_name_the_cause(mut place: Place) {
    let board = place.open(&sums(), "b").unwrap();
    let rolling = |window, bucket| sums().periods([Period::rolling(window, bucket)]);
    for (settings, cause) in [
        (Leaderboard::settings().cap(3), "has keep=sum cap=none, and not keep=best cap=3"),
        (sums().time_zone("Mars/Olympus"), "Mars/Olympus"),
        (sums().periods([]), "1 to 16 periods"),
        (sums().periods([Period::Day, Period::Day]), "day is given twice"),
        (sums().retain(Period::Week, HOUR), "week cannot be retained"),
        (sums().cap(0), "at least 1"),
        (rolling(HOUR, Duration::ZERO), "buckets"),
        (rolling(HOUR, Duration::from_secs(7)), "buckets"),
        (rolling(HOUR, Duration::from_secs(1)), "buckets"),
        (rolling(Duration::MAX, Duration::MAX), "buckets"),
    ] {
        let error = place.open(&settings, "b").unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert!(board.period(Period::Day).unwrap_err().to_string().ends_with("only all"));
    assert!(board.ago(1).is_err());

    // A handle that outlives its board does not write to the next of that name.
    board.delete().unwrap();
    place.open(&sums().wins(Wins::Lowest), "b").unwrap();
    assert!(board.submit("ada", 1).is_err() && board.top(1).is_err());
    place.with_keys(|db| db.set("{lb:b}:settings", "version=2").unwrap());
    assert_eq!(place.find("b").unwrap_err().kind(), ErrorKind::NewerFormat);
}

fn any_name_gets_keys_of_its_own_with_one_hash_tag(mut place: Place) {
    let names: [&[u8]; 9] = [b"", b"a", b"a}:all", b"{a}", b"}", b"%7D", b"*", b"[a]\\", b"\xff\0"];
    for name in names {
        let board = place.open(&Leaderboard::settings(), name).unwrap();
        board.submit(name, 1).unwrap();
    }
    let mut found = place.names();
    found.sort_by_key(|name| names.iter().position(|other| name == other));
    assert_eq!(found, names);
    for name in names {
        let board = place.find(name).unwrap().unwrap();
        let keys = place.with_keys(|db| db.keys(board.key_pattern()).unwrap());
        let tag = |key: &Bytes| key.split(|&byte| byte == b'}').next().unwrap().to_vec();
        assert!(keys.len() == 5 && keys.iter().all(|key| tag(key) == tag(&keys[0])), "{keys:?}");
        assert_eq!(members(&board), [name]);
    }
}

/// These keys are part of the file format.
fn the_layout_is_the_documented_one(mut place: Place) {
    let settings =
        sums().ties(Ties::Dense).periods([Period::Week, Period::rolling(2 * HOUR, HOUR)]);
    let board = place.open(&settings.retain(Period::Week, 36 * HOUR), "a{b}").unwrap();
    board.submit("ada", 7).unwrap();
    board.submit_with("ada", -0.5, &SubmitOptions::new().metadata("run 2")).unwrap();
    place.relocate(true);
    let db = &place.db;
    let describe = |key: Bytes| {
        let value = match db.key_type(&key).unwrap().unwrap() {
            rungdb::KeyType::String => db.get(&key).unwrap().unwrap().to_string(),
            rungdb::KeyType::Hash => format!("{:?}", db.hgetall(&key).unwrap()),
            _ => format!("{:?}", db.zrange(&key, 0, -1).unwrap()),
        };
        let ends =
            db.expiretime(&key).unwrap().inspect(|&at| assert_eq!(at, time("2427-01-05T12:00Z")));
        format!("{key} {value}{}\n", if ends.is_some() { " expires" } else { "" })
    };
    let expected = r#"{lb:a%7Bb%7D}:2h/1h:buckets [("ada", "4005996 -6.5 2 1 5 run 2\n")]
{lb:a%7Bb%7D}:2h/1h:levels [("c01a000000000000", -6.5)]
{lb:a%7Bb%7D}:2h/1h:metadata [("ada", "run 2")]
{lb:a%7Bb%7D}:2h/1h:oldest [("ada", 4005996.0)]
{lb:a%7Bb%7D}:2h/1h:order [("a2:ada", -6.5)]
{lb:a%7Bb%7D}:2h/1h:state 2 6.5 0
{lb:a%7Bb%7D}:2h/1h:turns [("ada", 2.0)]
{lb:a%7Bb%7D}:rankings [("week:2426-12-28", 14421931200000.0), ("2h/1h", inf)]
{lb:a%7Bb%7D}:settings version=1 wins=highest keep=sum ties=dense cap=none periods=week+36h,2h/1h zone=UTC week=monday
{lb:a%7Bb%7D}:week:2426-12-28:levels [("c01a000000000000", -6.5)] expires
{lb:a%7Bb%7D}:week:2426-12-28:metadata [("ada", "run 2")] expires
{lb:a%7Bb%7D}:week:2426-12-28:order [("a2:ada", -6.5)] expires
{lb:a%7Bb%7D}:week:2426-12-28:peaks [("ada", -7.0)] expires
{lb:a%7Bb%7D}:week:2426-12-28:state 2 6.5 0 expires
{lb:a%7Bb%7D}:week:2426-12-28:turns [("ada", 2.0)] expires
"#;
    assert_eq!(db.keys("*").unwrap().into_iter().map(describe).collect::<String>(), expected);
}

fn submissions_from_many_threads_all_count(place: Place) {
    let board = place.open(&sums(), "b").unwrap();
    let each = if place.is_file { 2000 } else { 200 };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..each).for_each(|n| _ = board.submit([(n % 10) as u8], 1).unwrap()));
        }
    });
    assert!(
        board.top(20).unwrap().iter().map(|entry| entry.score).eq([f64::from(4 * each / 10); 10])
    );
}

fn a_window_stays_exact_as_it_rolls_and_after_a_clock_that_was_ahead(place: Place) {
    let clock = &place.clock;
    let board = place.open(&sums().periods([Period::rolling(3 * HOUR, HOUR)]), "b").unwrap();
    board.submit("ada", -LIMIT).unwrap();
    clock.advance(HOUR);
    board.submit("ada", LIMIT).unwrap();
    assert!(board.submit("ada", 1).is_err());

    clock.advance(1000 * HOUR);
    board.submit("bo", 1).unwrap();
    clock.set(clock.now() - 900 * HOUR);
    assert_eq!(board.submit("bo", 100).unwrap().score, 100.0);
    clock.advance(3 * HOUR);
    assert_eq!(board.total().unwrap(), 0.0);
    assert!(board.submit_in(&Db::in_memory().unwrap(), "bo", 1).is_err());
}
