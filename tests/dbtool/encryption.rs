//! Encrypted files: the sources of a key, and `encrypt`, `rekey` and `decrypt`.

use std::fs;

use rungdb::{Db, Key, Upkeep};

use crate::Folder;

const RAW: &str = "--key-file raw.key";

/// A folder with a plain `a.db`, a passphrase in `pass.txt`, and one key in `raw.key` and `hex.key`.
fn folder() -> Folder {
    let here = Folder::new();
    here.fill("a.db", "ZADD steps 9000 lovelace");
    fs::write(here.path("pass.txt"), "\u{feff}correct horse\r\n").unwrap();
    fs::write(here.path("raw.key"), [0xab; 32]).unwrap();
    fs::write(here.path("hex.key"), "aB".repeat(32) + "\n").unwrap();
    here
}

fn is_readable(here: &Folder, file: &str) -> bool {
    fs::read(here.path(file)).unwrap().windows(8).any(|bytes| bytes == b"lovelace")
}

#[test]
fn a_file_is_encrypted_given_another_key_and_decrypted() {
    let here = folder();
    assert!(here.fails("encrypt a.db").contains("RUNGDB_PASSPHRASE"));
    assert!(here.fails("decrypt a.db").contains("a.db is not encrypted"));
    assert!(here.ok("encrypt a.db --passphrase-file pass.txt").starts_with("encrypted a.db"));
    assert!(!is_readable(&here, "a.db"));
    Db::options().key(Key::passphrase("correct horse")).open(here.path("a.db")).unwrap();
    assert!(here.fails(&format!("encrypt a.db {RAW}")).contains("`dbtool rekey`"));

    let mut rekey = here.command("rekey a.db --new-key-file hex.key");
    assert!(rekey.env("RUNGDB_PASSPHRASE", "correct horse").output().unwrap().status.success());
    assert!(here.fails("info a.db --passphrase-file pass.txt").contains("with a raw key"));
    assert_eq!(here.ok(&format!("exec a.db ZSCORE steps lovelace {RAW}")), "\"9000\"\n");

    assert!(here.ok(&format!("decrypt a.db {RAW} --json")).contains("bytes"));
    assert!(is_readable(&here, "a.db") && here.ok("info a.db").contains("rungdb, version 1\n"));
    assert_eq!(here.files(), ["a.db", "hex.key", "pass.txt", "raw.key"]);
}

#[test]
fn subcommands_work_with_the_key_and_change_nothing_without_it() {
    let here = folder();
    assert!(here.fails(&format!("exec a.db SET a b {RAW}")).contains("`dbtool encrypt`"));
    here.fill("a.db.db3", "SET a b");
    here.fill("a.db.db-swap", "SET a b");
    let (_, _, messages) = here.run(&format!("encrypt a.db {RAW}"));
    assert!(messages.contains("a.db.db3 needs the same"), "{messages}");
    assert!(messages.contains("a.db.db-swap needs the same"), "{messages}");
    fs::write(here.path("cheat.csv"), "member,score\neve,999999\n").unwrap();
    let before = fs::read(here.path("a.db")).unwrap();
    for call in ["import a.db cheat.csv --key steps", "check a.db", "recover a.db b.db"] {
        assert!(here.fails(call).contains("is encrypted, and no key"), "{call}");
    }
    assert!(here.fails("exec new.db SET a b --key-file pass.txt").contains("64 hex"));
    assert!(fs::read(here.path("a.db")).unwrap() == before);

    let with_key = |call| here.ok(&format!("{RAW} {call}"));
    assert!(with_key("info a.db").contains("version 2, encrypted"));
    assert_eq!(with_key("check a.db"), "ok: 1 key\n");
    with_key("exec new.db SET name lovelace");
    with_key("backup a.db b.db");
    with_key("recover b.db c.db");
    with_key("compact c.db");
    with_key("diff a.db c.db");
    assert!(["new.db", "b.db", "c.db"].iter().all(|file| !is_readable(&here, file)));

    let (_, out, messages) = here.run(&format!("export a.db {RAW}"));
    assert!(out.contains("lovelace") && messages.contains("not encrypted"), "{messages}");
    let overwriting = format!("export a.db --format jsonl -o b.db --overwrite {RAW}");
    assert!(here.fails(&overwriting).contains("is a rungdb file"));
}

#[cfg(unix)]
#[test]
fn a_file_that_is_deleted_or_made_anew_while_it_is_encrypted_is_left_so() {
    for is_made_anew in [false, true] {
        let here = Folder::new();
        here.fill("a.db", "SET owner old");
        let mut upkeep = Upkeep::new().on_progress(|at| {
            if at.step == "compacting" {
                fs::remove_file(here.path("a.db")).unwrap();
                if is_made_anew {
                    here.fill("a.db", "SET owner new");
                }
            }
        });
        let error = upkeep.encrypt(here.path("a.db"), Key::raw([1; 32])).unwrap_err();
        assert_eq!(error.kind(), rungdb::ErrorKind::Replaced, "{error}");
        assert_eq!(here.files(), Vec::from_iter(is_made_anew.then_some("a.db")));
        if is_made_anew {
            assert_eq!(here.ok("exec a.db GET owner"), "\"new\"\n");
        }
    }
}

#[test]
fn hex_digits_may_have_a_byte_order_mark_and_raw_bytes_may_look_like_one() {
    let here = folder();
    let key = [[0xff, 0xfe]; 16].concat();
    Upkeep::new().encrypt(here.path("a.db"), Key::raw(key[..].try_into().unwrap())).unwrap();
    let text = format!("\u{feff}{}\r\n", "fffe".repeat(16));
    let utf16 = |encode: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(encode).collect();
    for bytes in [key, text.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        fs::write(here.path("raw.key"), bytes).unwrap();
        assert_eq!(here.ok(&format!("check a.db {RAW}")), "ok: 1 key\n");
    }
}

#[test]
fn text_of_32_bytes_is_no_new_raw_key_but_opens_a_file_that_has_it() {
    let here = folder();
    let text = "correct horse battery staplé 1\n";
    fs::write(here.path("text.key"), text).unwrap();
    here.ok(&format!("exec b.db SET a b {RAW}"));
    for call in [
        "encrypt a.db --key-file text.key",
        "rekey b.db --key-file raw.key --new-key-file text.key",
        "exec new.db SET a b --key-file text.key",
    ] {
        assert!(here.fails(call).contains("text.key holds text"), "{call}");
    }
    assert!(!here.path("new.db").exists());

    let key = Key::raw(text.as_bytes().try_into().unwrap());
    Upkeep::new().encrypt(here.path("a.db"), key).unwrap();
    here.ok("exec a.db SET a b --key-file text.key");
    here.ok("rekey a.db --key-file text.key --new-key-file raw.key");
}

/// A folder in which `plain.db` and `secret.db` have the same board, and the second has `key`.
fn plain_and_encrypted(key: Key) -> Folder {
    let here = folder();
    here.ok("board create plain.db steps --history");
    here.ok("board submit plain.db steps ada 5");
    here.ok("backup plain.db secret.db");
    Upkeep::new().encrypt(here.path("secret.db"), key).unwrap();
    here
}

#[test]
fn of_two_files_one_that_is_only_read_may_be_plain() {
    let here = plain_and_encrypted(Key::raw([0xab; 32]));
    for call in [
        "diff plain.db secret.db",
        "diff secret.db plain.db",
        "board merge secret.db steps plain.db",
    ] {
        let (code, _, messages) = here.run(&format!("{call} {RAW}"));
        let note = "dbtool: plain.db is not encrypted, and is read without the key\n";
        assert_eq!((code, &*messages), (0, note), "{call}");
    }
    for call in ["diff plain.db plain.db", "board merge plain.db steps secret.db"] {
        assert!(here.fails(&format!("{call} {RAW}")).contains("a key was given"), "{call}");
    }
}

#[cfg(unix)]
/// Waits for `prompt`, and types `line` once it will not be shown.
fn answer(session: &mut rexpect::session::PtySession, prompt: &str, line: &str) {
    session.exp_string(prompt).unwrap();
    // Turning the echo off discards what was typed before.
    std::thread::sleep(std::time::Duration::from_millis(300));
    session.send_line(line).unwrap();
}

#[cfg(unix)]
#[test]
fn a_merge_says_that_it_copies_into_the_clear() {
    let here = plain_and_encrypted(Key::passphrase("hunter2"));
    let call = ["board", "merge", "plain.db", "steps", "secret.db"];
    let merge = &mut crate::shell::terminal(&here, &call, true);
    answer(merge, "Passphrase of secret.db: ", "hunter2");
    merge.exp_string("what is merged into plain.db is not encrypted").unwrap();
    merge.exp_string("nothing new").unwrap();
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_servers_prompt() {
    let here = folder();
    here.ok(&format!("encrypt a.db {RAW}"));
    let serve = &mut crate::shell::terminal(&here, &["serve", "a.db", "--unix", "a.sock"], true);
    serve.exp_string("Passphrase of a.db: ").unwrap();
    serve.send_control('c').and_then(|()| serve.exp_eof()).unwrap();
}

#[cfg(unix)]
#[test]
fn the_terminal_asks_for_a_passphrase_once_and_keeps_no_history() {
    let here = folder();
    let encrypt = &mut crate::shell::terminal(&here, &["encrypt", "a.db"], true);
    answer(encrypt, "New passphrase: ", "hunter2");
    answer(encrypt, "The same again: ", "hunter2");
    encrypt.exp_string("encrypted a.db").unwrap();

    let shell = &mut crate::shell::terminal(&here, &["a.db"], true);
    answer(shell, "Passphrase of a.db: ", "hunter2");
    shell.exp_string("a.db> ").unwrap();
    crate::shell::ask(shell, "ZINCRBY steps 1 lovelace\r", "\"9001\"");
    shell.send_control('d').and_then(|()| shell.exp_eof()).unwrap();
    assert!(!here.path(".dbtool_history").exists());
}
