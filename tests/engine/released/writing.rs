//! How the released files were made. In commands, `@` stands for a prefix and a colon.

use std::fs;

use rungdb::leaderboard::{Keep, Period, SubmitOptions, Ties, WeekStart};
use rungdb::{Db, Leaderboard, Options};

use super::contents::assert_replies;
use super::{PREFIXES, WRITTEN};
use crate::{Clock, HOUR, crash, scratch};

const SMALL: &str = r#"
    SET @text "caf\xc3\xa9 \x00\xff"
    SET "@\xff\x00" ""
    SET @counter 40
    SET @session ada EX 3600
    SET @expired gone EX 1
    SETBIT @bitmap 9 1
    SETRANGE @long 3998 abcd
    SETRANGE @long 20000 end
    PFADD @sketch a b c
    GEOADD @places 13.361389 38.115556 palermo 15.087269 37.502669 catania
    ZADD @scores 12.5 ada -inf bo inf cy 0.1 a-name-of-more-than-15-bytes 3 left
    HSET @hash name ada level 3 boost 2 lapsed 1 left 0
    HEXPIRE @hash 3600 FIELDS 1 boost
    HEXPIRE @hash 1 FIELDS 1 lapsed
    HSETEX @fleeting EX 3600 FIELDS 1 only 1
    SADD @set a "" left
    RPUSH @list b c
    XADD @stream 1-1 trimmed 1
    XADD @stream 2-0 a 1 b 2
    XADD @stream 3-0 deleted 1
    XADD @stream 4-0 c 3
    XADD @stream 5-0 d 4
    XGROUP CREATE @stream busy 0
    XGROUP CREATE @stream idle $
    XREADGROUP GROUP busy ada COUNT 4 STREAMS @stream >
    XGROUP CREATE @hollow group $ MKSTREAM
    XADD @once IDMP ada token * a 1
    ZADD @dropped-scores 1 a
    RPUSH @dropped-list a b c
    RPUSH @before a
"#;

const EDITS: &str = "
    INCRBY @counter 2
    APPEND @long !
    ZINCRBY @scores 1 ada
    ZREM @scores left
    ZADD @big-scores -1 m519
    ZREM @big-scores m7
    HDEL @hash left
    HDEL @big-hash f7
    HEXPIRE @big-hash 3600 FIELDS 1 f8
    SREM @set left
    SREM @big-set m7
    LPUSH @list a
    EXPIRE @list 3600
    LINSERT @big-list BEFORE i2 extra
    RPOP @big-list
    XACK @stream busy 1-1 3-0
    XTRIM @stream MINID 2
    XDEL @stream 3-0
    XCLAIM @stream busy bo 0 2-0 RETRYCOUNT 7
    XNACK @stream busy FAIL IDS 1 4-0
    XGROUP CREATECONSUMER @stream idle cy
    DEL @dropped-scores @dropped-list
    RENAME @before @renamed
";

/// Each type is there in each form that it can be stored in.
const FORMS: &str = "
    OBJECT ENCODING @text => inline
    OBJECT ENCODING @long => pieces
    OBJECT ENCODING @hash => packed
    OBJECT ENCODING @big-hash => rows
    OBJECT ENCODING @set => packed
    OBJECT ENCODING @big-set => rows
";

fn run(db: &Db, prefix: &str, lines: &str) {
    for line in lines.trim().replace('@', &format!("{prefix}:")).lines() {
        db.execute(rungdb::split_command(line).unwrap()).unwrap();
    }
}

fn make(db: &Db, prefix: &str) {
    run(db, prefix, SMALL);
    for (command, count, element) in [
        ("ZADD @big-scores", 520, "#.5 m#"),
        ("HSET @big-hash", 130, "f# v#"),
        ("SADD @big-set", 130, "m#"),
        ("RPUSH @big-list", 130, "i#"),
        ("PFADD @big-sketch", 2000, "e#"),
    ] {
        let elements = (0..count).map(|number| element.replace('#', &number.to_string()));
        run(db, prefix, &format!("{command} {}", Vec::from_iter(elements).join(" ")));
    }
    let board = Leaderboard::settings()
        .keep(Keep::Sum)
        .ties(Ties::Dense)
        .cap(100)
        .periods([Period::AllTime, Period::Week, Period::rolling(2 * HOUR, HOUR)])
        .retain(Period::Week, 36 * HOUR)
        .time_zone("Europe/Berlin")
        .week_start(WeekStart::Sunday)
        .open(db, prefix)
        .unwrap();
    board.submit("ada", 10).unwrap();
    board.submit("bo", 9).unwrap();
    board.submit("cy", 4).unwrap();
}

fn edit(db: &Db, prefix: &str) {
    run(db, prefix, EDITS);
    let board = Leaderboard::find(db, prefix).unwrap().unwrap();
    board.submit_with("ada", -1, &SubmitOptions::new().metadata("replay")).unwrap();
}

/// The version of the format, a closed file, and a copy of it from while it was open.
pub fn files() -> (u32, Vec<u8>, Vec<u8>) {
    files_with(|options| options)
}

/// [`files`], with the options that `adjust` adds.
pub fn files_with(adjust: fn(Options) -> Options) -> (u32, Vec<u8>, Vec<u8>) {
    let (_folder, path) = scratch();
    let options = adjust(Clock::at(WRITTEN).options());
    let db = options.open(&path).unwrap();
    make(&db, PREFIXES[0]);
    db.compact().and_then(|()| db.close()).unwrap();

    let db = options.open(&path).unwrap();
    let before = db.info().unwrap();
    make(&db, PREFIXES[1]);
    PREFIXES.into_iter().for_each(|prefix| edit(&db, prefix));
    for prefix in PREFIXES {
        assert_replies(&db, prefix, FORMS);
    }
    let crashed = fs::read(crash(&mut path.clone())).unwrap();
    assert_eq!(db.info().unwrap().checkpoints, before.checkpoints, "it must all be in the log");
    db.compact().and_then(|()| db.close()).unwrap();
    (before.format_version, fs::read(path).unwrap(), crashed)
}
