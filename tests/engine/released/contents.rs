//! What the released files hold. A line is a command and its reply, in which `@` stands for a prefix
//! and a colon. The files were written 1767614400000 ms after 1970.

use rungdb::leaderboard::Period;
use rungdb::{Bytes, Db, Leaderboard, Reply};

use super::PREFIXES;
use crate::{HOUR, time};

const REPLIES: &str = r#"
    KEYS @* => [@big-hash @big-list @big-scores @big-set @big-sketch @bitmap @counter @fleeting \
        @hash @hollow @list @long @once @places @renamed @scores @session @set @sketch @stream \
        @text @\xff\x00]
    MGET @text "@\xff\x00" @counter @session @expired => [caf\xc3\xa9 \x00\xff "" 42 ada nil]
    BITFIELD_RO @bitmap GET u16 0 => [64]
    STRLEN @bitmap => 2
    PFCOUNT @sketch => 3
    DIGEST @sketch => 9867f3c9ee62b623
    PFCOUNT @big-sketch => 2000
    STRLEN @big-sketch => 12304
    DIGEST @big-sketch => d532eec848280056
    ZRANGE @places 0 -1 WITHSCORES => [palermo 3479099956230698 catania 3479447370796909]
    ZRANGE @scores 0 -1 WITHSCORES => [bo -inf a-name-of-more-than-15-bytes 0.1 ada 13.5 cy inf]
    HLEN @hash => 3
    HMGET @hash name level boost lapsed left => [ada 3 2 nil nil]
    HPEXPIRETIME @hash FIELDS 3 name level boost => [-1 -1 1767618000000]
    HGETALL @fleeting => [only 1]
    HPEXPIRETIME @fleeting FIELDS 1 only => [1767618000000]
    HPEXPIRETIME @big-hash FIELDS 2 f8 f9 => [1767618000000 -1]
    SORT @set ALPHA => ["" a]
    LRANGE @list 0 -1 => [a b c]
    LRANGE @renamed 0 -1 => [a]
    XRANGE @stream - + => [[2-0 [a 1 b 2]] [4-0 [c 3]] [5-0 [d 4]]]
    XINFO GROUPS @stream => \
        [[name busy consumers 2 pending 2 last-delivered-id 4-0 entries-read 4 lag 1] \
        [name idle consumers 1 pending 0 last-delivered-id 5-0 entries-read nil lag 0]]
    XINFO CONSUMERS @stream busy => \
        [[name ada pending 0 idle 10000 inactive 10000] [name bo pending 1 idle 10000 inactive 10000]]
    XINFO CONSUMERS @stream idle => [[name cy pending 0 idle 10000 inactive -1]]
    XPENDING @stream busy - + 9 => [[2-0 bo 10000 7] [4-0 "" -1 1]]
    XRANGE @hollow - + => []
    XINFO GROUPS @hollow => \
        [[name group consumers 0 pending 0 last-delivered-id 0-0 entries-read nil lag 0]]
    XRANGE @once - + => [[1767614400000-0 [a 1]]]
"#;

/// These go on from what no read shows: tokens, the next ids, the places of a list's ends.
pub const LATER_WRITES: &str = "
    XADD @once IDMP ada token * a 2 => 1767614400000-0
    XREADGROUP GROUP busy cy CLAIM 0 STREAMS @stream > => [[@stream [[4-0 [c 3] 1767614410000 1] \
        [2-0 [a 1 b 2] 10000 7] [5-0 [d 4] 0 0]]]]
    RPUSH @fresh a => 1
    ZADD @big-scores 0 first => 1
    ZRANGE @big-scores 0 2 => [m519 first m0]
    LPUSH @big-list first => 131
    LRANGE @big-list 0 3 => [first i0 i1 extra]
";

pub const AFTER_THE_DEADLINES: &str = "
    EXISTS @session @list @fleeting => 0
    HLEN @hash => 2
    HLEN @big-hash => 128
    LRANGE @fresh 0 -1 => [a]
";

fn flat(reply: &Reply) -> String {
    match reply {
        Reply::Nil => "nil".into(),
        Reply::Integer(number) => number.to_string(),
        Reply::Bulk(bytes) if bytes.is_empty() => r#""""#.into(),
        Reply::Bulk(bytes) | Reply::Status(bytes) => bytes.escape_ascii().to_string(),
        Reply::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flat)).join(" ")),
        other => panic!("{other}"),
    }
}

pub fn assert_replies(db: &Db, prefix: &str, lines: &str) {
    let lines = lines.trim().replace("\\\n        ", "").replace('@', &format!("{prefix}:"));
    let wrong = lines.lines().filter_map(|line| {
        let (command, expected) = line.trim().split_once(" => ").unwrap();
        let reply = flat(&db.execute(rungdb::split_command(command).unwrap()).unwrap());
        (reply != expected).then(|| format!("{command} => {reply}, not {expected}\n"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn assert_large(db: &Db, key: impl Fn(&str) -> String) {
    let name = |letter: char, number: u32| Bytes::from(format!("{letter}{number}"));
    let kept = |count: u32| (0..count).filter(|&number| number != 7);

    let long = [&[0; 3998][..], b"abcd", &[0; 15_998], b"end!"].concat();
    assert!(db.get(key("long")).unwrap().unwrap() == long);
    let rest = kept(519).map(|number| (name('m', number), f64::from(number) + 0.5));
    let scores = Vec::from_iter([("m519".into(), -1.0)].into_iter().chain(rest));
    assert_eq!(db.zrange(key("big-scores"), 0, -1).unwrap(), scores);
    let fields = kept(130).map(|number| (name('f', number), name('v', number)));
    assert_eq!(sorted(db.hgetall(key("big-hash")).unwrap()), sorted(fields));
    let members = kept(130).map(|number| name('m', number));
    assert_eq!(sorted(db.smembers(key("big-set")).unwrap()), sorted(members));
    let mut items = Vec::from_iter((0..129).map(|number| name('i', number)));
    items.insert(2, "extra".into());
    assert_eq!(db.lrange(key("big-list"), 0, -1).unwrap(), items);
}

fn assert_board(db: &Db, name: &str) {
    let board = Leaderboard::find(db, name).unwrap().unwrap();
    assert_eq!(
        board.stored_settings().to_string(),
        "version=1 wins=highest keep=sum ties=dense cap=100 periods=all,week+36h,2h/1h \
         zone=Europe/Berlin week=sunday"
    );
    for period in [Period::AllTime, Period::Week, Period::rolling(2 * HOUR, HOUR)] {
        let ranking = board.period(period).unwrap();
        let entries = ranking.top(10).unwrap().into_iter();
        assert_eq!(
            Vec::from_iter(entries.map(|it| (it.rank, it.member, it.score, it.metadata))),
            [
                (1, "bo".into(), 9.0, None),
                (1, "ada".into(), 9.0, Some("replay".into())),
                (2, "cy".into(), 4.0, None)
            ]
        );
        assert_eq!(ranking.total().unwrap(), 22.0);
    }
}

/// With the clock ten seconds after the files were written.
pub fn assert_all(db: &Db) {
    // For each prefix 22 keys, and 21 of its board.
    assert_eq!(db.dbsize().unwrap(), 86);
    for prefix in PREFIXES {
        let key = |name: &str| format!("{prefix}:{name}");
        assert_replies(db, prefix, REPLIES);
        assert_large(db, key);
        assert_board(db, prefix);

        let stream = db.xinfo_stream(key("stream")).unwrap();
        let ids = [stream.last_id, stream.max_deleted_id].map(|id| id.to_string());
        assert_eq!((stream.entries_added, ids), (5, ["5-0".into(), "3-0".into()]));
    }
    for key in db.keys("*").unwrap() {
        let deadline = match key.to_string() {
            key if key.ends_with(":session") || key.ends_with(":list") => Some("2026-01-05T13:00Z"),
            key if key.contains(":week:2026-01-04:") => Some("2026-01-12T11:00Z"),
            _ => None,
        };
        assert_eq!(db.expiretime(&key).unwrap(), deadline.map(time), "{key}");
    }
}
