//! A leaderboard in a file: `cargo run --example leaderboard [FILE]`. Each run adds to the last.

use rungdb::Db;

const PLAYERS: [&str; 6] = ["ada", "bo", "cy", "di", "eli", "flo"];

fn main() -> rungdb::Result<()> {
    let path = std::env::args().nth(1).unwrap_or("game.db".into());
    let db = Db::open(&path)?;
    let round = db.transaction(|tx| {
        for player in PLAYERS {
            tx.zincrby("board", player, fastrand::u8(1..=20).into())?;
        }
        tx.incr("rounds")
    })?;

    println!("After round {round}, saved in {path}:");
    for (place, (player, score)) in (1..).zip(db.zrevrange("board", 0, 2)?) {
        println!("{place}. {player:<4} {score}");
    }
    if let Some(rank) = db.zrevrank("board", "ada")? {
        println!("ada is number {} of {}", rank + 1, db.zcard("board")?);
    }
    db.close()
}
