//! dbtool beside an app that has the file open as shared. It is also run on Windows.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use rungdb::{Db, ErrorKind, Leaderboard, Result};

use crate::Folder;

fn open_shared(here: &Folder) -> Result<Db> {
    Db::options().shared(true).open(here.path("a.db"))
}

#[test]
fn subcommands_that_write_join_the_app() {
    let here = Folder::new();
    let app = open_shared(&here).unwrap();
    let steps = Leaderboard::settings().open(&app, "steps").unwrap();
    steps.submit("cheat", 1_000_000).unwrap();
    fs::write(here.path("scores.csv"), "name,points\nada,5\nbo,7\n").unwrap();

    here.ok("import a.db scores.csv --key z --member name --score points");
    here.ok("exec a.db ZINCRBY z 10 ada");
    assert_eq!(here.feed("shell a.db", "ZINCRBY z 100 ada\n").0, 0);
    here.ok("board remove a.db steps cheat");
    here.ok("repair a.db");
    here.ok("compact a.db");
    assert_eq!(app.zincrby("z", "ada", 1000.0).unwrap(), 1115.0);
    assert_eq!(steps.count().unwrap(), 0);

    let says = |call, text| assert!(here.ok(call).contains(text), "{call}");
    says("info a.db", "open as shared");
    says("info a.db --json", r#""is_shared":true"#);
    says("exec a.db INFO persistence", "is_shared:1");
    app.close().unwrap();
    says("info a.db --json", r#""is_shared":false"#);
    here.ok("check a.db");
    assert_eq!(here.files(), ["a.db", "scores.csv"]);
}

#[test]
fn an_app_can_join_dbtool_only_with_the_flag() {
    for (call, expected) in [("exec a.db --shared", Ok(2)), ("exec a.db", Err(ErrorKind::Busy))] {
        let here = Folder::new();
        let mut script = here.command(call).spawn().unwrap();
        writeln!(script.stdin.as_ref().unwrap(), "INCR n").unwrap();
        BufReader::new(script.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let count = open_shared(&here).and_then(|app| app.incr("n"));
        assert!(script.wait().unwrap().success());
        assert_eq!(count.map_err(|error| error.kind()), expected);
    }
}

#[test]
fn an_app_that_does_not_share_is_named_as_the_cause() {
    let here = Folder::new();
    let _app = Db::open(here.path("a.db")).unwrap();
    for call in ["exec a.db SET k v", "--shared exec a.db SET k v"] {
        assert!(here.fails(call).contains("by a handle that does not share it"), "{call}");
    }
}
