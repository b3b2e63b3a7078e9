//! Importing and exporting RDB.

use std::fs;

use crate::Folder;

fn saved(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/dumps/{name}.rdb", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn a_dump_is_known_by_its_bytes_and_goes_out_again_the_same() {
    let folder = Folder::new();
    let (code, out, messages) = folder.feed("import a.db - --db 1", saved("valkey-9.1"));
    assert_eq!((code, &*out), (0, "imported 22 keys\n"), "{messages}");
    assert!(messages.contains("left out keys of database 0: 22"), "{messages}");
    assert_eq!(folder.ok("exec a.db LINDEX list -3"), "\"007\"\n");

    let (code, out, messages) = folder.run("export a.db -o out.rdb");
    assert!(code == 0 && out.starts_with("wrote 22 keys"), "{out}");
    assert!(messages.contains("version 12, which needs Redis 7.4; Valkey cannot"), "{messages}");
    assert_eq!(folder.run("export a.db --format rdb --key list -o list").2, "");
    assert!(fs::read(folder.path("list")).unwrap().starts_with(b"REDIS0009"));
    assert_eq!(folder.ok("import b.db list"), "imported 1 key\n");
    assert!(folder.fails("import b.db out.rdb").contains("give --overwrite"));
    folder.ok("import b.db out.rdb --overwrite");
    folder.ok("diff a.db b.db");
}

#[test]
fn a_refusal_names_the_flag_and_leaves_no_file() {
    let folder = Folder::new();
    let whole = saved("redis-6.2");
    fs::write(folder.path("two.rdb"), &whole).unwrap();
    fs::write(folder.path("cut.rdb"), &whole[..whole.len() - 1]).unwrap();
    fs::write(folder.path("odd.rdb"), saved("unsupported")).unwrap();
    fs::write(folder.path("s.csv"), "REDIS0009,1\nbo,2\n").unwrap();
    for (arguments, cause) in [
        ("two.rdb", "the databases 0 (22 keys), 1 (22 keys); choose one with --db; nothing was"),
        ("cut.rdb --db 0", "cut.rdb: it is cut short"),
        ("odd.rdb", "such as \"vectors\"), and skips nothing unasked; give --skip-unsupported"),
        ("two.rdb --key k", "the flags for CSV do not apply"),
        ("s.csv --db 0", "s.csv is not RDB"),
        ("s.csv --format rdb", "s.csv: it is cut short"),
    ] {
        let message = folder.fails(&format!("import a.db {arguments}"));
        assert!(message.contains(cause), "{message}");
        assert!(!folder.path("a.db").exists());
    }
    let counts = folder.ok("import a.db odd.rdb --skip-unsupported --json");
    let counts: serde_json::Value = serde_json::from_str(&counts).unwrap();
    assert_eq!((&counts["keys"], &counts["skipped"]["keys of type array"]), (&2.into(), &1.into()));
    assert!(folder.ok("import a.db s.csv").starts_with("imported 2 members"));
}
