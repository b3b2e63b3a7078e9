//! Data that brings out every encoding. A server saves it twice: packed in database 0, and as
//! plain as it can in database 1.

use rungdb::interchange::{Format, Transfer};

use super::{empty, version};
use crate::transfer::assert_holds;
use crate::{Words, execute, split};

const NUMBERS: &str = "0 12 13 -1 127 128 -129 4095 4096 -4096 -4097 32767 32768 -32769 8388607 \
    8388608 -8388609 2147483647 2147483648 -2147483649 9223372036854775807 -9223372036854775808";

/// For database 1. Each server knows some of them.
pub const UNPACKING: &[&str] = &[
    "CONFIG SET hash-max-ziplist-entries 0",
    "CONFIG SET zset-max-ziplist-entries 0",
    "CONFIG SET set-max-intset-entries 0",
    "CONFIG SET set-max-listpack-entries 0",
    "CONFIG SET list-max-ziplist-size 3",
    "CONFIG SET list-compress-depth 1",
    "CONFIG SET stream-node-max-entries 2",
    "DEBUG QUICKLIST-PACKED-THRESHOLD 1000",
];

/// What only Redis 8.8 has, beside two keys that we can take.
pub const UNSUPPORTED: &[&str] = &[
    "SET plain v",
    "XADD once 1 a b",
    "XCFGSET once IDMP-DURATION 86400",
    "XADD once IDMP ada first * a b",
    "XADD once IDMP bo second * a b",
    "ARSET array 70000 text 12 1.5 a-text-that-is-not-so-short",
    "ARINSERT array next",
    "VADD vectors VALUES 2 1 2 element",
    r##"FUNCTION LOAD "#!lua name=library\nredis.register_function('one', function() return 1 end)""##,
];

/// For a server that writes this version of RDB.
pub fn commands(version: u16) -> Vec<Words> {
    // Servers differ on how they pack 16,378 bytes.
    let texts = [63, 64, 253, 254, 4095, 4096, 16_377, 16_378, 16_379].map(|len| "x".repeat(len));
    let mut lines = vec![
        r#"MSET "" "" "k\xff\r\n" "\xef\xbb\xbf\r\n\x00" i8 -7 i16 -700 i32 70000 i64 7000000000"#
            .to_owned(),
        format!("SET repeats {} PXAT 4102444800123", "abcdefg".repeat(30)),
        format!("SETRANGE far 100000 {}", NUMBERS.replace(' ', ",")),
        "SETBIT bitmap 1000 1".into(),
        "PFADD hll a b c".into(),
        "GEOADD places 13.361389 38.115556 palermo".into(),
        format!("RPUSH list {NUMBERS} 007 \"\" a"),
        format!("RPUSH list-of-texts {} end", texts.join(" ")),
        "SADD set16 1 -2 300".into(),
        "SADD set32 1 -70000".into(),
        format!("SADD set64 {NUMBERS}"),
        "SADD set a 1 \"\"".into(),
        "PEXPIREAT set 4102444800000".into(),
        "ZADD zset 1 a -0.1 b inf c -inf d 1e300 7 5e-324 e 9007199254740993 f".into(),
        format!("HSET hash x 1 y \"\" 10 z {NUMBERS}"),
        "HSET timed x 1 y 2 z 3".into(),
        "XGROUP CREATE hollow g $ MKSTREAM".into(),
        "XADD stream 1-5 a 1 b 2".into(),
        "XADD stream 2-0 a -5000 b text".into(),
        "XADD stream 2-1 c 3".into(),
        "XADD stream 3-0 a 1 b 2".into(),
        format!("XADD stream 5000000000000-70000 a {}", texts[7]),
        "XADD stream 18446744073709551615-1 a 1 a 2".into(),
        "XGROUP CREATE stream idle 0".into(),
        "XGROUP CREATE stream busy 0".into(),
        "XREADGROUP GROUP busy ada COUNT 4 STREAMS stream >".into(),
        "XCLAIM stream busy ada 0 1-5 2-0 3-0 TIME 1700000000000".into(),
        "XCLAIM stream busy bo 0 2-1 TIME 1700000000001 RETRYCOUNT 70".into(),
        "XGROUP CREATECONSUMER stream busy cy".into(),
        "XDEL stream 2-0".into(),
    ];
    if version >= 12 {
        lines.push("HPEXPIREAT timed 4102444800500 FIELDS 1 x".into());
        lines.push("HPEXPIREAT timed 4102444800000 FIELDS 1 z".into());
    }
    if version == 14 {
        lines.push("XNACK stream busy FAIL IDS 2 3-0 1-5".into());
    }
    lines.iter().map(|line| split(line)).collect()
}

/// Both databases of `file` must import to what the commands make here.
pub fn assert_is_in(file: &[u8]) {
    let (expected, version) = (empty(), version(file));
    commands(version).iter().for_each(|words| _ = expected.execute(words).unwrap());
    let mut ignored = vec!["seen-time", "active-time"];
    if version == 9 {
        ignored.extend(["max-deleted-entry-id", "entries-added", "entries-read", "lag"]);
    }
    for database in 0..2 {
        let db = empty();
        Transfer::new().database(database).import(&db, Format::Rdb, file).unwrap();
        assert_holds(&expected, &ignored, |words| execute(&db, &words));
        assert_eq!(db.check().unwrap().problems, []);
    }
}
