//! The exact bytes of format version 1. A change here breaks files that users already have.

use super::chunk::Rewrite;
use super::codec;
use super::effect::{Edit, Effect};
use super::header::{Features, FileStart, Header, Ring};
use super::history::{self, Action, Fact, digest};
use super::record::{self, Stamp};
use super::row::{self, Counters, Id, KeyEntry, Meta, Part, Value};
use crate::algo::columns::Columns;
use crate::types::Bytes;

#[track_caller]
fn assert_bytes(bytes: &[u8], expected: &str) {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, expected.replace(' ', ""));
}

#[test]
fn a_header_slot_has_these_bytes() {
    let ring = Some(Ring { offset: 0x5000, size: 0x2000 });
    let header = Header {
        features: Features::default(),
        generation: 9,
        checkpoint: 3,
        position: 64,
        logged_since: 0,
        store_len: 0x1000,
        ring,
        epoch: 2,
        salt: 7,
        ..Header::default()
    };
    let slot = header.encode();
    assert_bytes(&slot[..24], "72756e6764621a0a 01000000 02000000 07000000 00000000");
    assert_bytes(&slot[24..48], "0900000000000000 0300000000000000 0010000000000000");
    assert_bytes(&slot[48..72], "0050000000000000 0020000000000000 4000000000000000");
    assert_eq!(slot[72..124], [0; 52]);
    assert_bytes(&slot[124..], "9052678c");
    assert_eq!(Header::find(&slot).unwrap(), FileStart::Header(header, 0));
    assert!(header.has_logged_all_since(3) && !header.has_logged_all_since(2));

    let header = Header { logged_since: 2, ..header };
    let slot = header.encode();
    assert_bytes(&slot[72..80], "0200000000000000");
    assert_eq!(Header::find(&slot).unwrap(), FileStart::Header(header, 0));
    assert!(header.has_logged_all_since(2) && !header.has_logged_all_since(1));

    let header = Header { features: Features::SHARED, ..header };
    let slot = header.encode();
    assert_bytes(&slot[8..24], "02000000 02000000 07000000 01000000");
    assert_eq!(Header::find(&slot).unwrap(), FileStart::Header(header, 0));
}

#[test]
fn a_log_record_has_these_bytes() {
    let mut bytes = vec![0; record::RECORD_HEADER_LEN];
    codec::append(&Effect::EditSet(Id(1), Edit::Score { slot: 300, score: 1.5 }), &mut bytes);
    record::seal(&mut bytes, 7, Stamp { position: 0x1_0000_0040, epoch: 2, synced: 0x1_0000_0000 });
    assert_bytes(&bytes[..20], "ec02d5e1 47000000 02000000 0e000000 40000000");
    assert_bytes(&bytes[20..], "07 01 01 fb2c01 000000000000f83f 0000");
    assert_bytes(&record::end_marker(7, 0x1_0000_0040, 9), "01000000 b8ffffff 0900000000000000");
}

#[test]
fn effects_have_these_bytes() {
    let push = Edit::Push { name: b"a", score: -2.0 };
    let effects = [
        (Effect::Put { row: b"k", value: b"vw" }, "00 016b 027677"),
        (Effect::Delete { row: b"k" }, "01 016b"),
        (Effect::Patch { row: b"k", front: 1, back: 2, middle: b"v" }, "02 016b 01 02 0176"),
        (Effect::Clear, "03"),
        (Effect::Counters(Counters { keys: 250, next_id: 251 }), "04 fa fbfb00"),
        (Effect::CreateSet(Id(1 << 16)), "05 fc00000100"),
        (Effect::DropSet(Id(1 << 32)), "06 fd0000000001000000"),
        (Effect::EditSet(Id(1), push), "07 01 00 0161 00000000000000c0"),
        (Effect::EditSet(Id(1), Edit::Remove { slot: 5 }), "07 01 02 05"),
        (Effect::Lineage(b"id"), "08 02 6964"),
    ];
    for (effect, expected) in effects {
        let bytes = codec::encode(&effect);
        assert_bytes(&bytes, expected);
        assert_eq!(codec::decode::<Effect>(&bytes).unwrap(), effect);
    }
}

#[test]
fn rows_have_these_names_and_values() {
    assert_bytes(&row::key(b"a"), "6b 61");
    assert_bytes(&row::expiry(258, b"a"), "78 8000000000000102 61");
    assert_bytes(&row::with_id(row::GARBAGE, Id(0), &[]), "67 00");
    assert_bytes(&row::element(Id(256), Part::StringSegments, 3), "65 020100 00 00000003");

    let entry = |deadline, value| codec::encode(&KeyEntry { deadline, value });
    assert_bytes(&entry(None, Value::ShortString("v".into())), "00 00 0176");
    assert_bytes(&entry(Some(3), Value::LongString { id: Id(4), len: 5 }), "0106 01 04 05");
    assert_bytes(&entry(Some(-1), Value::SortedSet(Id(4))), "0101 02 04");
    let counters = Counters { keys: 4, next_id: 5 };
    let meta = Meta { checkpoint: 1, position: 8, epoch: 3, counters };
    assert_bytes(&codec::encode(&meta), "01 08 03 04 05");

    let mut stored = Vec::new();
    row::seal(b"ka", b"v", &mut stored);
    assert_bytes(&stored, "76 52a7c77d");
}

#[test]
fn a_sorted_set_has_these_rows() {
    let mut columns = Columns::default();
    let mut rewrite = Rewrite::default();
    columns.push(b"bo", 2.0);
    columns.push(b"", f64::INFINITY);
    let changes = columns.take_changes();
    rewrite.add(Id(7), &columns, &changes);
    let expected = [
        ("65 0107 01 00000000", "02626f 00"),
        ("65 0107 02 00000000", "0000000000000040 000000000000f07f"),
        ("7a 0107", "02"),
    ];
    let rows = Vec::from_iter(rewrite.steps().flat_map(|step| step.rows));
    assert_eq!(rows.len(), expected.len());
    for ((row, value), expected) in rows.into_iter().zip(expected) {
        assert_bytes(row, expected.0);
        assert_bytes(value, expected.1);
    }
}

#[test]
fn the_other_types_have_these_rows() {
    let db = crate::Db::options()
        .clock(|| std::time::UNIX_EPOCH + std::time::Duration::from_millis(9))
        .in_memory()
        .unwrap();
    let script = "HSETEX h PXAT 64 FIELDS 1 f v;SADD s m;HSET H big %;HSETEX H PXAT 64 FIELDS 1 f v;HDEL H big;SADD S % m;SREM S %;\
        LPUSH l i;XADD x IDMP p t * f v;XGROUP CREATE x g 0;XREADGROUP GROUP g c STREAMS x >";
    script
        .replace('%', &"x".repeat(2000))
        .split(';')
        .for_each(|line| _ = db.execute(line.split(' ')).unwrap());
    let id = "0000000000000009 0000000000000000";
    let group = "0000000000000000";
    let consumer = "0000000000000001";
    let expected = [
        ("65 00 03 66".into(), "00 0180 0176".into()),
        ("65 00 05 00000000".into(), "66".into()),
        ("65 00 06 8000000000000040 66".into(), String::new()),
        ("65 0101 04 6d".into(), "00 00 00".into()),
        ("65 0101 05 00000000".into(), "6d".into()),
        ("65 0102 07 7fffffffffffffff".into(), "69".into()),
        ("65 0103 08".into(), "01 0900 0900 0000 01 01 02 01 00".into()),
        (format!("65 0103 09 {id}"), "0166 0176".into()),
        ("65 0103 0a 67".into(), "00 0900 0101 01 01 01".into()),
        (format!("65 0103 0b {group} 63"), "01 12 0112 01".into()),
        (format!("65 0103 0c {group} {id}"), "01 0163 12 00 01".into()),
        (format!("65 0103 0d {consumer} {id}"), String::new()),
        (format!("65 0103 0e {group} 8000000000000009 0000000000000000"), id.to_owned()),
        ("65 0103 0f 70".into(), "0174 0900 12".into()),
        ("6b 48".into(), "00 03 01 00 01 01 0180 0180".into()),
        ("6b 53".into(), "00 04 01 01 01 00 00 00".into()),
        ("6b 68".into(), "00 03 00 06 0166 0176 0180 0180".into()),
        ("6b 6c".into(), "00 05 02 01 01 00".into()),
        ("6b 73".into(), "00 04 00 04 016d 00 00 00".into()),
        ("6b 78".into(), "00 06 03".into()),
    ];
    let rows = db
        .with_view(|view| {
            view.rows("e".into().."l".into(), false).collect::<crate::Result<Vec<_>>>()
        })
        .unwrap();
    assert_eq!(rows.len(), expected.len());
    for ((row, value), expected) in rows.iter().zip(expected) {
        assert_bytes(row, &expected.0);
        assert_bytes(value, &expected.1);
    }
}

#[test]
fn an_id_has_one_spelling() {
    assert!(row::parse_id(b"e\x01\x07").is_ok() && row::parse_id(b"e\x02\x00\x07").is_err());
}

#[test]
fn the_events_of_a_history_have_these_bytes() {
    let [label, id] = ["l", "i"].map(Bytes::from);
    let metadata = || Some(Bytes::from("m"));
    let actions = [
        (
            Action::Submit {
                score: 1.0,
                day: Some(1),
                metadata: metadata(),
                id,
                tie_breakers: vec![2.0],
                round: 3,
            },
            "00 000000000000f03f 0102 01016d 0169 01 0000000000000040 06",
        ),
        (Action::Rename { nonce: 7, to: "b".into(), to_epoch: 2 }, "01 07 0162 02"),
        (Action::Hide { nonce: 7 }, "02 07"),
        (
            Action::Replace {
                nonce: 7,
                label: label.clone(),
                keys: "".into(),
                score: None,
                metadata: None,
                tie_breakers: Vec::new(),
            },
            "03 07 016c 00 00 00 00",
        ),
        (
            Action::Annotate {
                nonce: 7,
                label: label.clone(),
                key: [0x99; 15],
                metadata: metadata(),
            },
            "04 07 016c 999999999999999999999999999999 01016d",
        ),
        (
            Action::Baseline {
                label,
                bucket: 1,
                sequence: 3,
                score: 1.0,
                peak: None,
                metadata: None,
                tie_breakers: Vec::new(),
                is_settled: true,
            },
            "05 016c 02 03 000000000000f03f 00 00 00 01",
        ),
    ];
    for (action, expected) in actions {
        let fact = Fact::Named { member: "a".into(), time: 1, action };
        assert_bytes(&codec::encode(&fact), &format!("01 0161 02 {expected}"));
    }
    let name = digest(&[b"a"]);
    let name_hex = "f9f2eff042fb3ba78744d4688e6cd1";
    for (fact, expected) in [
        (Fact::Void { name, key: name, origin: Some(5) }, format!("02 {name_hex} {name_hex} 0105")),
        (Fact::Removal { name, until: 1 }, format!("03 {name_hex} 02")),
        (Fact::Link { name, epoch: 2 }, format!("04 {name_hex} 02")),
        (Fact::Reset { time: 1 }, "05 02".into()),
    ] {
        assert_bytes(&codec::encode(&fact), &expected);
    }

    let mut record = Vec::new();
    history::Record { nonce: 1, distance: 300, epoch: 2, body: b"x" }.append_to(&mut record);
    assert_bytes(&record, "0000000000000001 ac02 02 01 78");
    let source = history::DeltaSource { board: "b".into(), rules: "r".into() };
    let delta = history::encode_delta(&source, &[history::Event { epoch: 2, fact: Fact::Erased }]);
    assert_bytes(&delta, "72756e6764656c74 01 0162 0172 02 00 2a64b2a9");
}
