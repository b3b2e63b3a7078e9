//! A vote: each voter backs up to three candidates, each of them once.

use rungdb::leaderboard::{Keep, Ties};
use rungdb::{Db, Leaderboard, Result};

const VOTES_EACH: u64 = 3;

/// The checks and the vote are one transaction, so two taps at once cannot both count.
fn vote(db: &Db, board: &Leaderboard, voter: &str, candidate: &str) -> Result<&'static str> {
    let ballot = format!("ballot:{voter}");
    db.transaction(|tx| {
        if tx.sismember(&ballot, candidate)? {
            return Ok("already voted for them");
        }
        if tx.scard(&ballot)? >= VOTES_EACH {
            return Ok("no votes left");
        }
        tx.sadd(&ballot, candidate)?;
        board.submit_in(tx, candidate, 1)?;
        Ok("counted")
    })
}

fn main() -> Result<()> {
    let db = Db::in_memory()?;
    let board = Leaderboard::settings().keep(Keep::Sum).ties(Ties::Shared).open(&db, "photos")?;

    for photo in ["heron", "heron", "dunes", "fog", "tram"] {
        println!("ada votes for {photo}: {}", vote(&db, &board, "ada", photo)?);
    }
    for (voter, photo) in
        [("bo", "fog"), ("cy", "fog"), ("cy", "heron"), ("di", "dunes"), ("di", "tram")]
    {
        vote(&db, &board, voter, photo)?;
    }

    println!("\n{} votes for {} photos", board.total()?, board.count()?);
    for entry in board.top(10)? {
        let gap = board.standing(&entry.member)?.and_then(|standing| standing.gap);
        let behind = gap.map_or(String::new(), |gap| format!(", {gap} behind the rank above"));
        println!("{}. {:<6} {}{behind}", entry.rank, entry.member, entry.score);
    }
    assert_eq!(board.total()?, 8.0);
    assert!(board.top(10)?.iter().map(|entry| entry.rank).eq([1, 2, 2, 4]));
    Ok(())
}
