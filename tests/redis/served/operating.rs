//! What an operator sees of the server: MONITOR, the slow log, INFO and COMMAND LIST. Their replies
//! have times and addresses in them, and so cannot be among the conversations.

use std::collections::BTreeSet;
use std::path::Path;

use rungdb::{Db, Reply};

use super::Ours;
use crate::connection::Connection;
use crate::server::{Server, program};

fn items(reply: Reply) -> Vec<Reply> {
    let Reply::Array(items) = reply else { panic!("{reply}") };
    items
}

/// The value of a field of INFO.
fn figure(client: &mut Connection, name: &str) -> String {
    let Ok(Reply::Bulk(text)) = client.ask("INFO all") else { panic!() };
    let mut lines = text.to_str().unwrap().lines();
    lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).expect(name).into()
}

/// What the server at `socket` shows of a few commands, without times and addresses.
fn shown(socket: &Path) -> Vec<String> {
    let [mut client, mut monitor] = [(); 2].map(|()| Connection::to(socket));
    monitor.say("MONITOR");
    client.say("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 4");
    client.say("CONFIG RESETSTAT");
    for command in [
        "CLIENT SETNAME ada",
        "SELECT 1",
        r#"SET k "a\x00\r\n\"'""#,
        "GET",
        "INCR k",
        "AUTH default sesame",
        "MULTI",
        r#"EVAL "return redis.call('get', 'k')" 0"#,
        "EXEC",
        "HELLO 2 AUTH default sesame",
        &format!("DEL {} {}", "x".repeat(130), "y ".repeat(31)),
    ] {
        client.say(command);
    }
    let logged = items(client.ask("SLOWLOG GET").unwrap()).into_iter().map(items);
    let logged = logged.map(|entry| {
        let words = items(entry[3].clone()).into_iter().map(|word| word.to_string());
        format!("{} by {}", Vec::from_iter(words).join(" "), entry[5])
    });
    let mut shown = Vec::from_iter(logged);
    monitor.tell("PING");
    while !shown.last().unwrap().contains("PING") {
        let line = monitor.hear();
        shown.push(line.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.').into());
    }
    shown.push(monitor.say("GET k"));
    for name in ["cmdstat_get", "cmdstat_incr", "errorstat_ERR", "rdb_changes_since_last_save"] {
        let value = figure(&mut client, name);
        let counts =
            value.split(',').filter(|it| !it.starts_with("usec") && !it.starts_with("slow"));
        shown.push(format!("{name} {}", Vec::from_iter(counts).join(" ")));
    }
    let without_path = |line: String| line.replace(socket.to_str().unwrap(), "").trim().into();
    let short = |line: String| {
        line.replace(&"x".repeat(128), "x*128").replace(&r#" "y""#.repeat(29), " y*29")
    };
    shown.into_iter().map(short).map(without_path).collect()
}

const SHOWN: &str = r#""DEL" "x*128... (2 more bytes)" y*29 "... (2 more arguments)" by "ada"
"HELLO" "2" "AUTH" "(redacted)" "(redacted)" by "ada"
"EVAL" "return redis.call('get', 'k')" "0" by "ada"
"get" "k" by ""
[0 unix:] "CLIENT" "SETNAME" "ada"
[1 unix:] "SELECT" "1"
[1 unix:] "SET" "k" "a\x00\r\n\"'"
[1 unix:] "INCR" "k"
[1 unix:] "AUTH" "(redacted)" "(redacted)"
[1 unix:] "MULTI"
[1 unix:] "EVAL" "return redis.call('get', 'k')" "0"
[1 lua] "get" "k"
[1 unix:] "EXEC"
[1 unix:] "HELLO" "2" "AUTH" "(redacted)" "(redacted)"
[1 unix:] "DEL" "x*128xx" y*29 "y" "y"
PONG
[0 unix:] "PING"
(error) ERR Replica can't interact with the keyspace
cmdstat_get calls=1 rejected_calls=2 failed_calls=0
cmdstat_incr calls=1 rejected_calls=0 failed_calls=1
errorstat_ERR count=3
rdb_changes_since_last_save 1"#;

#[test]
fn monitors_the_slow_log_and_info_show_what_was_run() {
    let ours = Ours::with_databases(&Db::in_memory().unwrap());
    assert_eq!(shown(&ours.socket()), Vec::from_iter(SHOWN.lines()));
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn redis_shows_the_same() {
    assert_eq!(shown(&Server::of(program(), &[]).socket()), Vec::from_iter(SHOWN.lines()));
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn commands_are_in_the_categories_that_redis_gives_them() {
    let (ours, mut redis) = (Ours::new(), Server::start());
    let mut here = ours.connect();
    let listed = |connection: &mut Connection, filter: &str| {
        let names = items(connection.ask(&format!("COMMAND LIST {filter}")).unwrap());
        BTreeSet::from_iter(names.iter().map(Reply::to_string))
    };
    let all = listed(&mut here, "");
    assert!(all.contains(r#""client|tracking""#));
    let categories = "keyspace string list set sortedset hash bitmap geo hyperloglog stream read write blocking admin";
    let differences = categories.split(' ').map(|category| {
        let filter = format!("FILTERBY ACLCAT {category}");
        (category, &listed(&mut here, &filter) ^ &(&listed(&mut redis, &filter) & &all))
    });
    assert_eq!(Vec::from_iter(differences.filter(|(_, names)| !names.is_empty())), []);
}

#[test]
fn the_slow_log_keeps_no_password_of_a_refused_setting() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say("CONFIG SET slowlog-log-slower-than 0");
    client.say("CONFIG SET maxclients 77 RequirePass sesame masterauth sesame");
    let logged = r#""77" 5) "RequirePass" 6) "(redacted)" 7) "masterauth" 8) "(redacted)""#;
    assert!(client.say("SLOWLOG GET 1").contains(logged));
}

#[test]
fn saving_resets_the_count_of_changes() {
    let ours = Ours::new();
    let mut client = ours.connect();
    for command in ["SET k v", "DEL nothing", "SETNX k other", "RPUSH l x"] {
        client.say(command);
    }
    assert_eq!(figure(&mut client, "rdb_changes_since_last_save"), "2");
    client.say("BGSAVE");
    assert_eq!(figure(&mut client, "rdb_changes_since_last_save"), "0");
    let saved_at = figure(&mut client, "rdb_last_save_time");
    assert_eq!(client.say("LASTSAVE"), format!("(integer) {saved_at}"));
    assert_eq!(client.say("MODULE LIST"), "(empty array)");
}

#[test]
fn the_peak_of_memory_outlasts_the_data() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say(&format!("SET k {}", "x".repeat(500_000)));
    client.say("FLUSHALL");
    ours.db.release_memory().unwrap();
    let [used, peak] = ["used_memory", "used_memory_peak"]
        .map(|name| figure(&mut client, name).parse::<u64>().unwrap());
    assert!(used < 500_000 && peak > 500_000, "{used} and {peak}");
    assert_eq!(figure(&mut client, "maxmemory_human"), "0B");
}

#[test]
fn a_client_cannot_stop_an_apps_server_unasked() {
    let ours = Ours::new();
    assert!(ours.connect().say("SHUTDOWN").ends_with("can stop it"));
    assert_eq!(ours.connect().say("PING"), "PONG");
}
