//! `dbtool serve` under a cap on its memory, with clients that ask for far more.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use redis::{Commands, Connection, Value, cmd};

use crate::Folder;
use crate::serve::Serving;

const MIB: usize = 1 << 20;

/// A server with this much address space, and a client of it.
fn capped(here: &Folder, mebibytes: u64) -> (Serving, Connection) {
    // The C library reserves address space for each of its arenas.
    let mut command = here.command("serve a.db --port 0 --durability periodic");
    let serving = Serving::start(command.env("MALLOC_ARENA_MAX", "1"));
    let cap = [format!("--pid={}", serving.child.id()), format!("--as={}", mebibytes << 20)];
    assert!(Command::new("prlimit").args(cap).status().unwrap().success());
    let client = serving.connect("").unwrap();
    (serving, client)
}

/// A server whose limit for clients is so low that requests reach it quickly.
fn small(here: &Folder) -> (Serving, Connection) {
    let (serving, mut client) = capped(here, 700);
    run(&mut client, "CONFIG SET maxmemory-clients 16mb busy-reply-threshold 100000").unwrap();
    (serving, client)
}

/// Runs a command. The word `big` after the first two stands for a mebibyte.
fn run(client: &mut Connection, line: &str) -> Result<Value, String> {
    let mut request = redis::Cmd::new();
    for (at, word) in line.split_whitespace().enumerate() {
        request.arg(if at > 1 && word == "big" { "x".repeat(MIB) } else { word.into() });
    }
    request.query(client).map_err(|error| error.to_string())
}

/// Runs commands as a transaction that must be undone for passing a limit.
fn assert_undone(client: &mut Connection, lines: impl Iterator<Item = String>) {
    run(client, "MULTI").unwrap();
    lines.for_each(|line| _ = run(client, &line).unwrap());
    let error = run(client, "EXEC").map(drop).unwrap_err();
    assert!(error.contains("16777216 bytes") && error.ends_with("writes were undone"), "{error}");
}

fn figure(client: &mut Connection, name: &str) -> usize {
    cmd("INFO").query::<redis::InfoDict>(client).unwrap().get(name).unwrap()
}

/// A connection that has had one line of reply to `request`, and reads no more.
fn stalled(serving: &Serving, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&serving.address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    BufReader::new(&stream).read_line(&mut String::new()).unwrap();
    stream
}

#[test]
fn a_reply_is_limited_by_default() {
    let here = Folder::new();
    let (serving, mut client) = capped(&here, 4096);
    run(&mut client, "SET k big").unwrap();
    let _waiting = stalled(&serving, &format!("MGET {}\r\n", "k ".repeat(500)));
    assert!((MIB..3 * MIB).contains(&figure(&mut client, "mem_clients_normal")));
    let () = client.sadd("s", "x".repeat(1000)).unwrap();
    for line in [&format!("MGET {}", "k ".repeat(5000)), "SRANDMEMBER s -10000000"] {
        let error = run(&mut client, line).unwrap_err();
        assert!(error.ends_with("would take over 1073741824 bytes"), "{error}");
    }
}

#[test]
fn every_kind_of_reply_is_limited_and_a_refused_one_changes_nothing() {
    let here = Folder::new();
    let (_serving, mut client) = small(&here);
    for line in
        ["SET k big", "HSET h f big", "SADD s big", "ZADD z 1 big", "XGROUP CREATE x g 0 MKSTREAM"]
    {
        run(&mut client, line).unwrap();
    }
    for number in 1..=20 {
        run(&mut client, &format!("XADD x {number} f big")).unwrap();
        run(&mut client, &format!("HSET h {number} big")).unwrap();
        run(&mut client, "RPUSH l big").unwrap();
    }
    let times = |word: &str| format!("{word} ").repeat(1000);
    for line in [
        &format!("HMGET h {}", times("f")),
        &format!("HGETEX h FIELDS 1000 {}", times("f")),
        &format!("SORT s ALPHA {}", times("GET #")),
        &format!("XREAD COUNT 1 STREAMS {} {}", times("x"), times("0")),
        &format!("XCLAIM x g c 0 {} FORCE", times("1")),
        &format!("SUBSCRIBE {}", times("c").repeat(50)),
        &format!("BLPOP {} 0", times("nothing").repeat(50)),
        &format!("COMMAND INFO {}", times("client").repeat(50)),
        "HRANDFIELD h -1000 WITHVALUES",
        "ZRANDMEMBER z -1000",
        "HGETALL h",
        "HSCAN h 0 COUNT 100",
        "LRANGE l 0 -1",
        "LPOP l 20",
        "DUMP l",
        "XREADGROUP GROUP g c STREAMS x >",
    ] {
        let error = run(&mut client, line).map(drop).expect_err(&line[..6]);
        assert!(error.ends_with("would take over 16777216 bytes"), "{line:.20}: {error}");
    }
    assert_undone(&mut client, ["LPOP l"].into_iter().chain(["GET k"; 1000]).map(String::from));
    assert_eq!(client.llen("l"), Ok(20));
}

#[test]
fn what_a_script_or_transaction_writes_is_limited() {
    let here = Folder::new();
    let (_serving, mut client) = small(&here);
    run(&mut client, "SET k big").unwrap();
    for call in ["'copy', 'k', i", "'publish', 'news', value"] {
        let script = format!(
            "local value = redis.call('get', 'k') for i = 1, 100000 do redis.call({call}) end"
        );
        let error = cmd("EVAL").arg(script).arg(0).exec(&mut client).unwrap_err();
        assert!(error.to_string().contains("over 16777216 bytes were written"), "{error}");
    }
    let copies = (0..1000).map(|number| format!("COPY k {number}"));
    assert_undone(&mut client, copies.clone());
    assert_eq!(run(&mut client, "DBSIZE"), Ok(Value::Int(1)));

    // The transaction's SELECT is undone too.
    run(&mut client, "SELECT 1").unwrap();
    assert_undone(&mut client, ["SELECT 0".into()].into_iter().chain(copies));
    assert_eq!(run(&mut client, "DBSIZE"), Ok(Value::Int(0)));
}

#[test]
fn a_key_that_is_named_many_times_is_not_held_many_times() {
    let here = Folder::new();
    let (serving, mut client) = small(&here);
    let peak_kibibytes = || {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", serving.child.id())).unwrap();
        let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
        words.nth(1).unwrap().parse::<usize>().unwrap()
    };
    let () = client.pfadd("h", Vec::from_iter(0..5000)).unwrap();
    let () = client.set("b", "x".repeat(1000)).unwrap();
    let () = client.sadd("s", Vec::from_iter((0..16).map(|it| format!("{it:50}")))).unwrap();
    let before = peak_kibibytes();
    for (command, key) in
        [("PFMERGE d", "h "), ("PFCOUNT", "h "), ("BITOP OR d", "b "), ("SUNION", "s ")]
    {
        run(&mut client, &format!("{command} {}", key.repeat(30_000))).unwrap();
        assert!(peak_kibibytes() - before < 16 << 10, "{command}");
    }
}

#[test]
fn the_clients_that_hold_the_most_are_closed_and_the_others_go_on() {
    let here = Folder::new();
    let (serving, mut client) = small(&here);
    let _subscribers = Vec::from_iter((0..50).map(|_| stalled(&serving, "SUBSCRIBE news\r\n")));
    let message = "x".repeat(10_000);
    // Each subscriber could fall 32 MiB behind on its own, which together is twice the cap.
    while client.publish::<_, _, u32>("news", &message).unwrap() > 25 {
        assert!(figure(&mut client, "mem_clients_normal") <= 16 * MIB);
    }
    assert!(figure(&mut client, "evicted_clients") >= 25);

    let mut sender = stalled(&serving, "PING\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\n");
    assert!((0..400).try_for_each(|_| sender.write_all(&[0; MIB / 4])).is_err());
    assert_eq!(client.exists("k"), Ok(false));
}
