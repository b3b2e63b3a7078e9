//! An app and its widget, as two processes that write one file: `cargo run --example widget [FILE]`.

use std::error::Error;
use std::process::Command;
use std::time::Duration;

use rungdb::leaderboard::Keep;
use rungdb::{Db, Indexing, Leaderboard};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn glasses(db: &Db) -> rungdb::Result<Leaderboard> {
    Leaderboard::settings().keep(Keep::Sum).open(db, "glasses of water")
}

/// A tap on the widget. It works whether or not the app is running.
fn widget(path: &str) -> Result<()> {
    let db = Db::options().shared(true).indexing(Indexing::FirstUse).open(path)?;
    let total = glasses(&db)?.submit("ada", 1)?.score;
    println!("widget: ada has had {total}");
    Ok(db.close()?)
}

fn app(path: &str) -> Result<()> {
    let db = Db::options().shared(true).open(path)?;
    let board = glasses(&db)?;
    board.submit("bo", 2)?;
    let mut view = board.watch_top(3)?;
    // The first entries come at once.
    view.recv(Duration::ZERO)?;

    for _ in 0..3 {
        let mut tap = Command::new(std::env::current_exe()?).args([path, "--widget"]).spawn()?;
        // The app neither polls nor refreshes: the widget's commit wakes the view.
        let entries = view.recv(Duration::from_secs(60))?;
        assert!(tap.wait()?.success());
        for entry in entries.ok_or("the widget wrote nothing")? {
            println!("app: {}. {} {}", entry.rank, entry.member, entry.score);
        }
    }
    Ok(db.close()?)
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().unwrap_or("game.db".into());
    match arguments.next().as_deref() {
        Some("--widget") => widget(&path),
        _ => app(&path),
    }
}
