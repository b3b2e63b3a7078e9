//! Boards whose keys something else has written to: `check` names them, and `repair` mends them.

use std::time::Duration;

use rungdb::leaderboard::{Keep, Period, Settings, SubmitOptions, Ties};
use rungdb::{Bytes, Db, KeyType};

use super::{Place, scores, sums};
use crate::{HOUR, seeded};

const WINDOW: Period = Period::rolling(HOUR.saturating_mul(3), HOUR);
const PERIODS: [Period; 3] = [Period::Day, Period::AllTime, WINDOW];

fn settings() -> Settings {
    sums().ties(Ties::Dense).periods(PERIODS).retain(Period::Day, Duration::from_secs(86_400))
}

fn problems(db: &Db) -> Vec<String> {
    db.check().unwrap().problems.iter().map(|problem| problem.description.clone()).collect()
}

#[test]
fn a_member_who_is_ranked_twice_is_named_and_gets_both_scores() {
    let Place { db, .. } = &Place::file();
    let board = sums().open(db, "steps").unwrap();
    board.submit("ada", 5).and(board.submit("bo", 6)).unwrap();
    db.zrem("{lb:steps}:all:turns", "ada").unwrap();
    board.submit("ada", 2).unwrap();
    let expected = "the leaderboard \"steps\" is broken in its ranking \"all\": \"ada\" is ranked \
        twice, or cannot be looked up; `Leaderboard::repair` or `dbtool repair` rebuilds it";
    assert_eq!(problems(db), [expected]);
    assert_eq!(board.repair().unwrap(), 1);
    assert_eq!(scores(&board), "ada 7, bo 6");
    assert_eq!(board.repair().unwrap(), 0);
}

#[test]
fn the_error_for_a_member_without_a_score_names_the_repair() {
    let Place { db, .. } = &Place::file();
    let board = sums().open(db, "b").unwrap();
    board.submit("ada", 5).and(board.submit("bo", 6)).unwrap();
    db.zrem("{lb:b}:all:order", "a1:ada").unwrap();
    assert!(board.submit("ada", 1).unwrap_err().to_string().contains("`Leaderboard::repair`"));
    board.repair().unwrap();
    board.submit("ada", 1).unwrap();
    assert_eq!(scores(&board), "bo 6, ada 1");
    assert_eq!(board.total().unwrap(), 7.0);
}

#[test]
fn hidden_members_whose_key_holds_another_type_are_reported_and_hidden_again() {
    for has_history in [false, true] {
        let Place { db, .. } = &Place::file();
        let board = sums().history(has_history).open(db, "b").unwrap();
        board.submit("ada", 5).and(board.submit("eve", 6)).unwrap();
        board.hide("eve").unwrap();
        db.set("{lb:b}:hidden", "text").unwrap();
        let [problem] = &problems(db)[..] else { panic!("{:?}", problems(db)) };
        assert!(problem.contains("{lb:b}:hidden") && problem.contains("repair"), "{problem}");

        assert_eq!(board.repair().unwrap(), 1);
        assert_eq!(problems(db), [""; 0]);
        board.submit("eve", 1).unwrap();
        assert_eq!(scores(&board), "ada 5");
        assert!(board.unhide("eve").unwrap());
        assert_eq!(scores(&board), "eve 7, ada 5");
    }
}

#[test]
fn resets_and_settled_rankings_whose_key_holds_another_type_are_restored_from_a_history() {
    for has_history in [false, true] {
        for (key, scores_without_history) in
            [("{lb:b}:resets", "ada 5"), ("{lb:b}:settled", "bo 6")]
        {
            let Place { db, .. } = &Place::file();
            let settings = sums().periods([Period::Manual]).history(has_history);
            let board = settings.open(db, "b").unwrap();
            let settle = || board.settle(Period::Manual, |_, _| Ok(())).unwrap();
            board.submit("ada", 5).unwrap();
            board.reset().unwrap();
            board.submit("bo", 6).unwrap();
            assert_eq!(settle(), 1);
            db.set(key, "text").unwrap();
            let [problem] = &problems(db)[..] else { panic!("{:?}", problems(db)) };
            assert!(problem.contains(key) && problem.contains("repair"), "{problem}");

            assert!(board.repair().unwrap() > 0);
            assert_eq!(problems(db), [""; 0]);
            assert_eq!(scores(&board), if has_history { "bo 6" } else { scores_without_history });
            assert_eq!(settle(), u64::from(!has_history && key.ends_with("settled")));
        }
    }
}

/// Release 0.1.0 deleted a ranking's six keys a few at a time in this order, and stopped listing it.
fn with_partly_deleted_day(deleted: usize, is_listed: bool) -> Place {
    let parts = ["levels", "metadata", "order", "peaks", "state", "turns"];
    let place = Place::file();
    let board = place.open(&settings(), "b").unwrap();
    board.submit("ada", 5).and(board.submit("bo", 6)).unwrap();
    let key = |part| format!("{{lb:b}}:day:2427-01-01:{part}");
    place.db.del_many(parts[..deleted].iter().map(key)).unwrap();
    if !is_listed {
        place.db.zrem("{lb:b}:rankings", "day:2427-01-01").unwrap();
    }
    place
}

#[test]
fn a_ranking_that_was_partly_expired_is_repaired_on_opening() {
    for (deleted, is_listed) in (1..6).flat_map(|n| [(n, true), (n, false)]) {
        let place = with_partly_deleted_day(deleted, is_listed);
        assert_eq!(problems(&place.db).len(), 1);

        let board = place.open(&settings(), "b").unwrap();
        assert_eq!(problems(&place.db), [""; 0]);
        board.submit("ada", 2).unwrap();
        assert_eq!(scores(&board), if deleted < 3 { "ada 7, bo 6" } else { "ada 2" });
        assert!(place.db.ttl("{lb:b}:day:2427-01-01:order").unwrap().is_some());
    }
}

/// Release 0.1.0 kept no clock for a window, and counted buckets from the future.
#[test]
fn a_window_that_counted_a_score_from_the_future_stops_doing_so() {
    let place = Place::file();
    let board = place.open(&sums().periods([WINDOW]), "b").unwrap();
    board.submit("ada", 1).unwrap();
    place.clock.advance(HOUR);
    board.submit("ada", 100).and(board.submit("bo", 50)).unwrap();
    place.db.del("{lb:b}:3h/1h:clock").unwrap();
    place.clock.set(place.clock.now() - HOUR);
    assert_eq!(scores(&board), "ada 1");
}

#[test]
fn whatever_is_done_to_its_keys_a_repaired_board_passes_the_check_and_works() {
    let mut rng = seeded();
    let mut broken = 0;
    for _ in 0..80 {
        let Place { db, clock, .. } = &Place::file();
        let keep = [Keep::Best, Keep::Latest, Keep::Sum][rng.usize(..3)];
        let board = settings().keep(keep).cap(4).open(db, "b").unwrap();
        let play = |rng: &mut fastrand::Rng| {
            for _ in 0..20 {
                let options = SubmitOptions::new().metadata("replay");
                board.submit_with([rng.u8(b'a'..b'g')], rng.i8(-3..6), &options).unwrap();
                clock.advance(HOUR / 4);
            }
        };
        play(&mut rng);
        assert_eq!(problems(db), [""; 0]);

        let mut keys = db.keys("{lb:b}:*").unwrap();
        keys.retain(|key| !key.ends_with(b":settings"));
        for _ in 0..rng.usize(1..4) {
            let key: &Bytes = &keys[rng.usize(..keys.len())];
            match (rng.u8(..6), db.key_type(key).unwrap()) {
                (0, _) => db.del(key).map(drop),
                (1, _) => db.set(key, "text"),
                (2, _) => db.expire(key, 9000 * HOUR).map(drop),
                (3, Some(KeyType::SortedSet)) => db.zadd(key, "a9:z", 7.0).map(drop),
                (_, Some(KeyType::SortedSet)) => db.zpopmin(key).map(drop),
                (_, Some(KeyType::Hash)) => db.hset(key, "z", "text").map(drop),
                _ => db.set(key, "1 0 0"),
            }
            .unwrap();
        }
        let found = problems(db).len() as u64;
        assert_eq!(board.repair().unwrap(), found);
        assert_eq!(problems(db), [""; 0]);
        play(&mut rng);
        assert_eq!(problems(db), [""; 0]);
        broken += u32::from(found > 0);
    }
    assert!(broken > 40, "only {broken} were found broken");
}

#[test]
fn a_ranking_that_is_not_listed_gets_the_expiry_of_the_settings_and_not_that_of_one_key() {
    let Place { db, .. } = &Place::file();
    let board = settings().open(db, "b").unwrap();
    board.submit("ada", 5).unwrap();
    let keys = db.keys("{lb:b}:*:order").unwrap();
    let deadlines = || Vec::from_iter(keys.iter().map(|key| db.expiretime(key).unwrap()));
    let before = deadlines();
    keys.iter().for_each(|key| assert!(db.expire(key, 9000 * HOUR).unwrap()));
    db.del("{lb:b}:rankings").unwrap();
    board.repair().unwrap();
    assert_eq!(deadlines(), before);
}

/// With a right clock too, release 0.1.0 could be closed halfway through an expired ranking's keys.
#[test]
fn what_the_first_release_left_of_an_expired_ranking_fails_no_check_and_no_removal() {
    for (deleted, is_listed) in (0..6).flat_map(|n| [(n, true), (n, false)]) {
        let place = with_partly_deleted_day(deleted, is_listed);
        place.clock.advance(48 * HOUR);

        assert!(place.open(&settings(), "b").unwrap().remove("ada").unwrap());
        assert_eq!(problems(&place.db), [""; 0]);
    }
}

#[test]
fn an_apps_own_keys_under_a_boards_prefix_are_not_taken_for_a_ranking() {
    let Place { db, .. } = &Place::file();
    let board = settings().open(db, "b").unwrap();
    board.submit("ada", 5).unwrap();
    let own = ["{lb:b}:all:clock", "{lb:b}:day:best:order", "{lb:b}:player:ada:state"];
    own.iter().for_each(|key| db.set(key, "the app's").unwrap());
    assert_eq!(problems(db), [""; 0]);
    assert_eq!(board.repair().unwrap(), 0);
    board.delete().unwrap();
    assert_eq!(db.keys("*").unwrap(), own);
}

#[test]
fn a_deadline_that_a_double_cannot_hold_passes_the_check() {
    let Place { db, .. } = &Place::file();
    let almost_for_ever = Duration::from_millis((1 << 60) + 1);
    let settings = sums().periods([Period::Day]).retain(Period::Day, almost_for_ever);
    settings.open(db, "b").unwrap().submit("ada", 5).unwrap();
    assert_eq!(problems(db), [""; 0]);
}
