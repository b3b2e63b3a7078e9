//! Files that are written on one platform and opened on another.
//!
//! `.ci/platforms` runs the two ignored tests on each platform in turn, with one folder in
//! `RUNGDB_EXCHANGE`. Each platform writes a folder of its own in there.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rungdb::leaderboard::{Keep, Period, SubmitOptions};
use rungdb::{Db, Leaderboard};

use crate::released::{is_whole, writing};
use crate::{Clock, HOUR, crash, scratch};

const NOW: &str = "2026-01-07T12:00Z";
const PLAYERS: u32 = 50;
const ROUNDS: u32 = 6;

fn open_board(db: &Db) -> Leaderboard {
    let periods = [Period::AllTime, Period::Week];
    let settings = Leaderboard::settings().keep(Keep::Sum).periods(periods).history(true);
    settings.time_zone("Europe/Berlin").open(db, "steps").unwrap()
}

/// Each player submits a tenth of their number in each round. Half of the submissions have no id.
fn play(board: &Leaderboard, rounds: std::ops::Range<u32>) {
    for (round, player) in rounds.flat_map(|round| (1..=PLAYERS).map(move |it| (round, it))) {
        let options = SubmitOptions::new().at(crate::time(NOW) - HOUR * (ROUNDS - round));
        let options = if round % 2 == 0 { options.id(format!("round {round}")) } else { options };
        board.submit_with(format!("p{player}"), f64::from(player) / 10.0, &options).unwrap();
    }
}

fn correct(board: &Leaderboard) {
    assert!(board.undo("p50", "round 0").unwrap() && board.hide("p49").unwrap());
    assert!(board.rename("p48", "zoë").unwrap() && board.remove("p47").unwrap());
}

/// A closed file with a board that has history, and a copy of it that has half of that in its WAL.
fn files_with_history() -> (Vec<u8>, Vec<u8>) {
    let (_folder, path) = scratch();
    let db = Clock::at(NOW).options().open(&path).unwrap();
    let board = open_board(&db);
    play(&board, 0..ROUNDS / 2);
    db.release_memory().unwrap();
    play(&board, ROUNDS / 2..ROUNDS);
    correct(&board);
    let crashed = fs::read(crash(&mut path.clone())).unwrap();
    db.close().unwrap();
    (fs::read(path).unwrap(), crashed)
}

fn assert_history_is_whole(bytes: &[u8], has_log: bool) {
    let (_folder, path) = scratch();
    fs::write(&path, bytes).unwrap();
    let options = Clock::at(NOW).options();
    let reader = options.clone().read_only(true).open(&path).unwrap();
    assert_eq!(reader.info().unwrap().log_used_bytes > 0, has_log);
    assert_eq!(reader.check().unwrap().problems, []);
    reader.close().unwrap();

    let db = options.open(&path).unwrap();
    let board = open_board(&db);
    let ranking = board.top(100).unwrap();
    let leaders = Vec::from_iter(ranking[..2].iter().map(|it| (it.member.clone(), it.score)));
    assert_eq!(leaders, [("zoë".into(), 28.8), ("p46".into(), 27.6)]);
    assert_eq!(ranking.len() as u32, PLAYERS - 2);
    assert_eq!(board.period(Period::Week).unwrap().top(100).unwrap(), ranking);
    assert_eq!(board.submissions("p50", 0, 100).unwrap().len() as u32, ROUNDS - 1);

    // This platform finds the other's ids and names, and computes the same sums from its history.
    board.submit_with("p1", 99, &SubmitOptions::new().id("round 2")).unwrap();
    board.rebuild().unwrap();
    assert_eq!(board.top(100).unwrap(), ranking);
    let (_other_folder, other_path) = scratch();
    let other = open_board(&options.open(other_path).unwrap());
    other.merge_from(&board).unwrap();
    assert_eq!(other.top(100).unwrap(), ranking);
    assert_eq!(db.check().unwrap().problems, []);
}

fn write_files(folder: &Path) {
    let (_, closed, crashed) = writing::files();
    for (name, (closed, crashed)) in
        [("types", (closed, crashed)), ("history", files_with_history())]
    {
        fs::write(folder.join(format!("{name}-closed.db")), closed).unwrap();
        fs::write(folder.join(format!("{name}-crashed.db")), crashed).unwrap();
    }
}

fn assert_files_are_whole(folder: &Path) {
    for (state, has_log) in [("closed", false), ("crashed", true)] {
        let read = |name| fs::read(folder.join(format!("{name}-{state}.db"))).unwrap();
        is_whole(&read("types"), has_log);
        assert_history_is_whole(&read("history"), has_log);
    }
}

fn shared_folder() -> PathBuf {
    env::var_os("RUNGDB_EXCHANGE").expect("RUNGDB_EXCHANGE names a folder").into()
}

#[test]
fn a_platform_opens_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path());
    assert_files_are_whole(folder.path());
}

#[test]
#[ignore = "needs RUNGDB_EXCHANGE"]
fn write_for_the_others() {
    let folder = shared_folder().join(format!("{}-{}", env::consts::OS, env::consts::ARCH));
    fs::create_dir_all(&folder).unwrap();
    write_files(&folder);
}

#[test]
#[ignore = "needs RUNGDB_EXCHANGE"]
fn the_files_of_every_platform_are_whole() {
    let platforms = Vec::from_iter(fs::read_dir(shared_folder()).unwrap().map(Result::unwrap));
    assert!(platforms.len() > 1, "no other platform has written its files");
    for platform in platforms {
        println!("written on {}", platform.file_name().display());
        assert_files_are_whole(&platform.path());
    }
}
