//! The shell, and colour, on a pseudo-terminal.

use std::os::unix::process::CommandExt;

use rexpect::session::{PtySession, spawn_command};
use rungdb::Db;

use crate::Folder;

#[allow(unsafe_code)]
pub fn terminal(here: &Folder, arguments: &[&str], no_color: bool) -> PtySession {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_dbtool"));
    command.args(arguments).current_dir(&here.0).env_clear().env("HOME", here.0.path());
    command.env("TERM", "xterm").envs(no_color.then_some(("NO_COLOR", "1")));
    // A test that runs in the background inherits an ignored Ctrl-C, and would pass that on.
    // SAFETY: `signal` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    spawn_command(command, Some(30_000)).unwrap()
}

/// Types `keys`, and waits for `answer` and then the next prompt.
#[track_caller]
pub fn ask(shell: &mut PtySession, keys: &str, answer: &str) {
    shell.send(keys).and_then(|_| shell.flush()).unwrap();
    // It is read as Latin-1.
    shell.exp_string(&String::from_iter(answer.bytes().map(char::from))).unwrap();
    if keys.ends_with('\r') {
        shell.exp_regex(r"\?2004h.*a\.db(\(TX\))?> ").unwrap();
    }
}

fn open(here: &Folder) -> PtySession {
    let mut shell = terminal(here, &["a.db"], true);
    shell.exp_string("a.db> ").unwrap();
    shell
}

#[test]
fn it_completes_hints_helps_and_remembers() {
    let here = Folder::new();
    here.fill("a.db", "ZADD board 1 李雷 2 \"\\x1b[2J\"\nSET \"two words\" 7");
    let shell = &mut open(&here);
    ask(shell, "zsco\t", "key member");
    ask(shell, "bo\t李雷\r", "\"1\"");
    ask(shell, "GET tw\t\r", "\"7\"");
    ask(shell, "ZRANGE board 0 -1 WITHS\t\r", "1) \"李雷\"\r\n2) \"1\"\r\n3) \"\\x1b[2J\"");
    ask(shell, "help ZADD\r", "(score member)...");
    ask(shell, "zdad x\r", "did you mean \"ZADD\"?");
    ask(shell, ".top board\r", "2 members");
    shell.send(".top board --watch -n 1\r").and_then(|_| shell.flush()).unwrap();
    shell.exp_string("2 members").and_then(|_| shell.send_control('c')).unwrap();
    shell.exp_string("a.db> ").unwrap();
    ask(shell, ".top board\r", "2 members");
    shell.send_control('d').and_then(|()| shell.exp_eof()).unwrap();

    let shell = &mut open(&here);
    ask(shell, "\x1b[A\r", "2 members");
    shell.send_line("quit").and_then(|_| shell.exp_eof()).unwrap();
}

#[test]
fn it_holds_the_file_only_while_it_writes() {
    let here = Folder::new();
    let shell = &mut open(&here);
    ask(shell, "GET k\r", "(nil)");
    assert!(!here.path("a.db").exists());
    ask(shell, "SET k 1\r", "OK");
    ask(shell, "MULTI\r", "OK");
    ask(shell, "INCR k\r", "QUEUED");

    let app = Db::open(here.path("a.db")).unwrap();
    app.set("k", "41").and(app.close()).unwrap();
    ask(shell, "EXEC\r", "1) (integer) 42");

    let app = Db::open(here.path("a.db")).unwrap();
    app.set("k", "live").unwrap();
    ask(shell, "DEL k\r", "already open for writing");
    ask(shell, "GET k\r", "\"live\"");
}

#[test]
fn colour_is_for_terminals_that_want_it_and_stored_text_never_drives_one() {
    let here = Folder::new();
    here.fill("a.db", "ZADD z 1 \"\\x1b[2J\\xc2\\x9b\"");
    let output = |call: &str, no_color| {
        terminal(&here, &Vec::from_iter(call.split(' ')), no_color).exp_eof().unwrap()
    };
    assert!(
        output("top a.db z", false).contains("\x1b[2m") && !here.ok("top a.db z").contains('\x1b')
    );
    for call in [
        "top a.db z",
        "peek a.db z --json",
        "exec a.db ZRANGE z 0 0 --json",
        "export a.db",
        "export a.db --format resp",
        "export a.db --format csv",
    ] {
        let shown = output(call, true);
        assert!(shown.contains("[2J") && !shown.contains(['\x1b', '\u{9b}']), "{call}: {shown:?}");
    }
}
