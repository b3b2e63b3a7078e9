//! `exec` and `top`.

use std::fs;

use crate::Folder;

#[test]
fn replies_print_as_in_redis_cli_and_flags_go_anywhere() {
    let here = Folder::new();
    assert_eq!(here.ok("exec a.db ZADD z -1 -h 1.5 'b c' --durability periodic"), "(integer) 2\n");
    assert_eq!(here.ok("exec a.db ZRANGE z 0 -1"), "1) \"-h\"\n2) \"b c\"\n");
    for call in ["--json exec a.db %", "exec --json a.db %", "exec a.db % --json"] {
        let call = call.replace('%', "ZRANGEBYSCORE z -inf +inf WITHSCORES");
        assert_eq!(here.ok(&call), "[\"-h\",\"-1\",\"b c\",\"1.5\"]\n");
    }
    assert_eq!(here.ok("exec a.db -- SET k --json"), "OK\n");
    assert_eq!(here.ok("exec a.db MGET k none --json"), "[\"--json\",null]\n");
    assert_eq!(here.files(), ["a.db"]);
}

#[test]
fn an_error_reply_exits_with_one_and_wrong_usage_with_two() {
    let here = Folder::new();
    let (code, out, _) = here.run("exec a.db ZINCRBY z lots ada");
    assert_eq!((code, &*out), (1, "(error) ERR value is not a valid float\n"));
    let (code, out, _) = here.run("exec a.db GET --json");
    assert_eq!((code, &*out), (1, "error:\"ERR wrong number of arguments for 'get' command\"\n"));
    for call in ["", "exec", "exec a.db GET k --jsn", "top a.db", "top a.db z -n few", "tops"] {
        assert_eq!(here.run(call).0, 2, "{call}");
    }
}

#[test]
fn a_script_goes_on_after_an_error_and_names_its_line() {
    let here = Folder::new();
    let script = "\u{feff}GET k\r\n\r\n# a comment\nSET k \"a\\x01\"\nSET 'k\nINCR k\nGET k";
    let (code, out, messages) = here.feed("exec a.db --json", script);
    let errors = ["ERR a quote is not closed", "ERR value is not an integer or out of range"];
    let [quote, integer] = errors;
    assert_eq!(out, format!("null\n\"OK\"\nerror:{quote:?}\nerror:{integer:?}\n\"a\\u0001\"\n"));
    assert_eq!(
        (code, messages),
        (1, format!("dbtool: line 5: {quote}\ndbtool: line 6: {integer}\n"))
    );
}

#[test]
fn reading_never_creates_or_changes_a_file_and_works_beside_a_writer() {
    let here = Folder::new();
    assert!(here.fails("exec a.db GET k").contains("a.db: cannot open the file"));
    assert!(here.fails("top a.db z").contains("a.db: cannot open the file"));
    assert_eq!(here.feed("exec a.db", "GET k\n").0, 1);
    assert_eq!(here.feed("exec a.db", "SET k\n").0, 1);
    assert_eq!(here.files(), [""; 0]);

    let app = rungdb::Db::open(here.path("a.db")).unwrap();
    app.set("k", "v").unwrap();
    let before = fs::read(here.path("a.db")).unwrap();
    assert_eq!(here.ok("exec a.db GET k"), "\"v\"\n");
    assert!(here.fails("exec a.db SET k w").contains("already open for writing"));
    assert!(fs::read(here.path("a.db")).unwrap() == before);
}

#[test]
fn top_lines_up_wide_text_and_escapes_what_would_drive_a_terminal() {
    let here = Folder::new();
    here.feed("exec a.db", "ZADD z 1000 李雷 2.5 \"\\x1b[2J\\xff\" -inf last\nSET k v");
    let table =
        " rank  member       score\n    1  李雷          1000\n    2  \\x1b[2J\\xff    2.5\n";
    assert_eq!(here.ok("top a.db z -n 2"), format!("{table} 3 members\n"));
    let last = here.ok("top a.db z --json").lines().last().unwrap().to_owned();
    assert_eq!(last, r#"{"member":"last","rank":3,"score":"-inf"}"#);
    assert!(here.fails("top a.db none").contains("there is no key \"none\""));
    assert!(here.fails("top a.db k").contains("is a string, which has no ranking"));
}

#[test]
fn a_script_has_transactions_never_blocks_and_may_be_in_utf_16() {
    let here = Folder::new();
    let script = "\u{feff}MULTI\r\nSET k é\r\nINCR k\r\nEXEC\r\nMULTI\r\nDEL k\r\nGET\r\nEXEC\r\nBLPOP l 0\r\nGET k";
    let script = Vec::from_iter(script.encode_utf16().flat_map(u16::to_le_bytes));
    let (code, out, messages) = here.feed("exec a.db --json", script);
    let replies = Vec::from_iter(out.lines());
    assert_eq!(replies[3], r#"["OK",error:"ERR value is not an integer or out of range"]"#);
    assert!(replies[7].starts_with("error:\"EXECABORT") && replies[8..] == ["null", "\"é\""]);
    assert!(code == 1 && messages.contains("line 7: ERR wrong number"), "{messages}");
    assert!(here.feed("exec a.db", "MULTI\nDEL k").2.contains("were not run"));
    let out = here.feed("exec a.db", "MULTI\nDEL k\nEXEC now\nEXISTS k").1;
    assert!(
        out.ends_with("of: wrong number of arguments for 'exec' command\n(integer) 1\n"),
        "{out}"
    );
}

#[test]
fn a_script_has_any_line_end_and_no_comment_becomes_arguments() {
    let here = Folder::new();
    let script =
        "# one\rSADD s '#' #fff \"a # b\"\rSADD s x # two\rSORT s BY no GET # LIMIT 0 0\rSCARD s";
    let (_, out, messages) = here.feed("exec a.db --json", script);
    assert!(out.starts_with("3\nerror:") && out.ends_with("\n[]\n3\n"), "{out}");
    assert!(messages.contains("line 3: ERR a comment needs a line of its own"), "{messages}");
    assert_eq!(here.feed("exec new.db", "# nothing\n"), (0, String::new(), String::new()));
}

#[test]
fn a_shell_on_a_pipe_has_its_own_commands() {
    let here = Folder::new();
    let (code, out, _) = here.feed("a.db", "SET k 1\n.keys\nhelp get\nquit\nDEL k");
    assert!(code == 0 && out.contains("-  k\nGET key") && !out.contains("(integer)"), "{out}");
    let message = here.feed("a.db", ".peek").2;
    assert!(message.contains("<KEY>") && !message.contains("FILE"), "{message}");
}
