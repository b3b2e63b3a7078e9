//! The encrypted files in `tests/released`, which hold the same data as the others.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use rungdb::{Key, Options};

use super::{is_whole, is_whole_with, record, released, writing};
use crate::scratch;

/// The secret of the closed file.
const PASSPHRASE: &str = "pässphrase of the closed file";
/// The secret of the crashed file, and of the shared ones.
const RAW_KEY: [u8; 32] = *b"the raw key of the crashed file.";

fn with_passphrase(options: Options) -> Options {
    options.key(Key::passphrase(PASSPHRASE))
}

fn with_raw_key(options: Options) -> Options {
    options.key(Key::raw(RAW_KEY))
}

fn shared_with_raw_key(options: Options) -> Options {
    with_raw_key(options).shared(true)
}

#[test]
fn a_closed_file_of_version_2_is_whole() {
    is_whole_with(with_passphrase, include_bytes!("../../released/2-encrypted-closed.db"), false);
}

#[test]
fn a_crashed_file_of_version_2_is_whole() {
    is_whole_with(with_raw_key, include_bytes!("../../released/2-encrypted-crashed.db"), true);
}

#[test]
fn the_same_files_are_whole_when_written_now() {
    let (version, closed, _) = writing::files_with(with_passphrase);
    let (_, _, crashed) = writing::files_with(with_raw_key);
    is_whole_with(with_passphrase, &closed, false);
    is_whole_with(with_raw_key, &crashed, true);
    record(&format!("{version}-encrypted-closed.db"), &closed);
    record(&format!("{version}-encrypted-crashed.db"), &crashed);
    assert_eq!(version, 2, "a new format needs files of its own, and tests for them");
}

#[test]
fn files_that_are_also_shared_are_whole() {
    let (_, closed, crashed) = writing::files_with(shared_with_raw_key);
    record("2-shared-encrypted-closed.db", &closed);
    record("2-shared-encrypted-crashed.db", &crashed);
    for (bytes, has_log) in [
        (&closed[..], false),
        (&crashed[..], true),
        (include_bytes!("../../released/2-shared-encrypted-closed.db"), false),
        (include_bytes!("../../released/2-shared-encrypted-crashed.db"), true),
    ] {
        is_whole_with(with_raw_key, bytes, has_log);
        is_whole_with(shared_with_raw_key, bytes, has_log);
    }
}

#[test]
#[ignore = "needs the cryptography package: PYTHON names a Python that has it"]
fn another_library_decrypts_them_as_the_format_says() {
    let (_folder, plain) = scratch();
    for (name, secret, has_log) in
        [("closed", PASSPHRASE.as_bytes(), false), ("crashed", &RAW_KEY[..], true)]
    {
        let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
        python.args([
            &released("decrypt.py"),
            &released(&format!("2-encrypted-{name}.db")),
            &plain,
        ]);
        let mut python = python.stdin(Stdio::piped()).spawn().unwrap();
        python.stdin.take().unwrap().write_all(secret).unwrap();
        assert!(python.wait().unwrap().success());
        is_whole(&fs::read(&plain).unwrap(), has_log);
    }
}
