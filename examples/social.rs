//! Sets: likes, tags, follows, common and suggested friends, and a prize draw.

use rungdb::{Db, Result};

fn follow(db: &Db, user: &str, other: &str) -> Result<bool> {
    db.transaction(|tx| {
        tx.sadd(format!("followers:{other}"), user)?;
        tx.sadd(format!("follows:{user}"), other)
    })
}

fn main() -> Result<()> {
    let db = Db::in_memory()?;

    for user in ["ada", "bo", "cy", "ada", "di", "eli"] {
        db.sadd("likes:1", user)?;
    }
    db.srem("likes:1", "eli")?;
    println!(
        "post 1 has {} likes; from ada: {}",
        db.scard("likes:1")?,
        db.sismember("likes:1", "ada")?
    );

    db.sadd_many("tag:rust", ["post:1", "post:2"])?;
    db.sadd_many("tag:games", ["post:2", "post:3"])?;
    println!("tagged rust and games: {:?}", db.sinter(["tag:rust", "tag:games"])?);

    for (user, others) in [("ada", ["bo", "cy"]), ("bo", ["cy", "di"]), ("cy", ["di", "eli"])] {
        others.iter().try_for_each(|other| follow(&db, user, other).map(drop))?;
    }
    println!("ada and bo both follow {:?}", db.sinter(["follows:ada", "follows:bo"])?);

    // A plain set counts as scores of 1, so a union counts how many of her friends follow each.
    let friends = db.smembers("follows:ada")?;
    let mut suggested = db.zunion(friends.iter().map(|friend| format!("follows:{friend}")))?;
    suggested.retain(|(user, _)| user != "ada" && !friends.contains(user));
    suggested.reverse();
    println!("suggested for ada: {suggested:?}");
    assert_eq!(suggested, [("di".into(), 2.0), ("eli".into(), 1.0)]);

    // Popping takes a winner out of the hat, and the result is stored in the same commit.
    db.transaction(|tx| {
        tx.copy("likes:1", "hat")?;
        for prize in ["first", "second", "third"] {
            if let Some(winner) = tx.spop("hat")? {
                println!("{prize} prize: {winner}");
                tx.hset("winners", winner, prize)?;
            }
        }
        Ok(())
    })?;
    assert_eq!((db.hlen("winners")?, db.scard("hat")?), (3, 1));
    Ok(())
}
