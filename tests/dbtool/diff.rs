//! `diff`.

use crate::Folder;

#[test]
fn every_kind_of_difference_is_listed() {
    let here = Folder::new();
    let both = "SET same 1\nSET s abc\nZADD z 1 a 2 b\nHSET h f 1 g 2\nSADD t a\nRPUSH l a b\nXADD x 1-1 a 1\nXGROUP CREATE x g 0\nSET due 1\n";
    here.fill("a.db", &format!("{both}SET only 1\nSET kind 1"));
    here.ok("backup a.db same.db");
    assert_eq!(here.ok("diff a.db same.db"), "no difference in 10 keys\n");
    let changes = "SET s abd\nZADD z 3 b 4 c\nZREM z a\nHSET h f 9\nHPEXPIREAT h 4102444800000 FIELDS 1 g\nSADD t b\nLSET l 1 c\n\
                   XADD x 2-1 a 2\nXCLAIM x g c 0 1-1 TIME 1000 RETRYCOUNT 1 FORCE\nPEXPIREAT due 4102444800000\nSADD kind 1\nRPUSH new 1";
    here.fill("b.db", &format!("{both}{changes}"));
    let expected = r#"~ due (string)
    + deadline: 2100-01-01T00:00:00Z
~ h (hash)
    ~ field f: "1" -> "9"
    ~ field g: "2" -> until 2100-01-01T00:00:00Z "2"
~ kind: string, 1 byte -> set, 1 member
~ l (list)
    ~ index 1: "b" -> "c"
+ new: list, 1 item
- only: string, 1 byte
~ s (string)
    ~ value: "abc" -> "abd"
~ t (set)
    + member b
~ x (stream)
    + entry 2-1: a=2
    ~ last id: 1-1 -> 2-1
    ~ entries added: 1 -> 2
    + consumer c of g
    + pending 1-1 of g: 1x to c 1970-01-01T00:00:01Z
~ z (zset)
    - member a: 1
    ~ member b: 2 -> 3
    + member c: 4
differences in 10 of 11 keys
"#;
    assert_eq!(here.run("diff a.db b.db"), (1, expected.into(), String::new()));
    assert!(here.run("diff a.db b.db z -n 1").1.contains("… and 2 more"));
    let line = r#"{"a":null,"b":true,"key":"t","name":"b","part":"member"}"#;
    assert_eq!(here.run("diff a.db b.db t --json").1.trim(), line);
    here.fill("b.db", r#"ZADD same:z 1.5 "\xff""#);
    here.fill("a.db", r#"ZADD same:z 2 "\xff""#);
    let line = r#"{"a":2.0,"b":1.5,"key":"same:z","name":{"base64":"/w=="},"part":"member"}"#;
    assert_eq!(here.run("diff a.db b.db same:z --json").1.trim(), line);
}

#[test]
fn a_closed_pipe_hides_no_difference_and_no_damage() {
    let here = Folder::new();
    here.fill("a.db", "SET k 1");
    here.fill("b.db", "SET k 2");
    let mut damaged = std::fs::read(here.path("a.db")).unwrap();
    damaged.truncate(damaged.len() / 2);
    std::fs::write(here.path("damaged.db"), damaged).unwrap();
    assert!(here.run("check damaged.db").1.contains("damaged: "));
    for (call, code) in [("diff a.db b.db", 1), ("diff a.db a.db", 0), ("check damaged.db", 1)] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(
            here.command(call).stdout(closed).status().unwrap().code(),
            Some(code),
            "{call}"
        );
    }
}
