//! Encrypted files: the sources of a key, and `encrypt`, `rekey` and `decrypt`.

use std::fs;

use rungdb::{Db, Key};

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
    let (_, _, messages) = here.run(&format!("encrypt a.db {RAW}"));
    assert!(messages.contains("a.db.db3 needs the same"), "{messages}");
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
fn the_terminal_asks_for_a_passphrase_once_and_keeps_no_history() {
    /// Waits for `prompt`, and types `line` once it will not be shown.
    fn answer(session: &mut rexpect::session::PtySession, prompt: &str, line: &str) {
        session.exp_string(prompt).unwrap();
        // Turning the echo off discards what was typed before.
        std::thread::sleep(std::time::Duration::from_millis(300));
        session.send_line(line).unwrap();
    }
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
