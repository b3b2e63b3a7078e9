//! Passwords and limits.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;

use rungdb::server::Server;
use rungdb::{Db, Reply};

use super::Ours;
use crate::connection::Connection;
use crate::split;

/// What a new connection gets for `bytes` before it is closed.
fn last_words(ours: &Ours, bytes: impl AsRef<[u8]>) -> String {
    let mut client = ours.connect();
    _ = client.stream.get_mut().write_all(bytes.as_ref());
    client.last_words()
}

#[test]
fn an_address_that_others_can_reach_needs_a_password() {
    let db = Db::in_memory().unwrap();
    let refusal =
        |options: rungdb::server::ServerOptions| options.start(&db).unwrap_err().to_string();
    assert!(refusal(Server::options().tcp(([0, 0, 0, 0], 0))).ends_with("so it needs a password"));
    assert_eq!(
        refusal(Server::options().tcp(([127, 0, 0, 1], 0)).password("")),
        "the password is empty"
    );
    assert!(!format!("{:?}", Server::options().password("sesame")).contains("sesame"));
}

#[test]
fn a_stranger_can_only_authenticate_and_within_tighter_limits() {
    let ours = Ours::start(&Db::in_memory().unwrap(), Server::options().password("sesame"));
    let mut client = ours.connect();
    for command in ["GET k", "PING", "MULTI", "SUBSCRIBE a", "INFO", "HELLO 3", "EVAL 1 0"] {
        assert!(client.say(command).starts_with("(error) NOAUTH"), "{command}");
    }
    for command in ["AUTH sesam", "AUTH ''", "AUTH root sesame", "HELLO 3 AUTH default sesame1"] {
        assert!(client.say(command).starts_with("(error) WRONGPASS"), "{command}");
    }
    let big = split(&format!("SET k {}", "x".repeat(3 << 20)));
    assert!(client.run(&[split("AUTH sesame"), big]).iter().all(Result::is_ok));
    client.say("RESET");
    assert!(client.say("STRLEN k").starts_with("(error) NOAUTH"));
    assert!(client.say("HELLO 3 AUTH default sesame").contains("proto"));

    assert!(last_words(&ours, "*11\r\n").contains("invalid multibulk length: over 10"));
    assert!(last_words(&ours, "*2\r\n$16385\r\n").contains("invalid bulk length: over 16384"));
    assert!(
        last_words(&ours, "PING\n".repeat(1 << 20)).ends_with("bytes are waiting to be run\r\n")
    );
}

#[test]
fn nothing_is_run_of_a_connection_that_speaks_http() {
    let ours = Ours::new();
    for start in ["POST / HTTP/1.1", "GET /k HTTP/1.0", "PUT /a%20b?c='d HTTP/1.1", "Host: here"] {
        assert_eq!(last_words(&ours, format!("{start}\r\n\r\nSET k v\r\n")), "");
    }
    assert_eq!(ours.db.dbsize().unwrap(), 0);
}

#[test]
fn a_client_that_stops_sending_gets_its_replies_and_no_half_request_is_run() {
    let ours = Ours::new();
    let mut client = ours.connect();
    let bytes = "INCR n\n".repeat(50_000) + "MULTI\nDEL n\n*2\r\n$3\r\nDEL\r\n$1\r\nn";
    client.stream.get_mut().write_all(bytes.as_bytes()).unwrap();
    client.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(client.last_words().ends_with(":50000\r\n+OK\r\n+QUEUED\r\n"));
    assert_eq!(ours.db.get("n").unwrap().unwrap(), "50000");
}

#[test]
fn a_slow_reader_waits_a_slow_subscriber_is_dropped_and_the_rest_go_on() {
    let ours = Ours::new();
    let [mut slow, mut subscriber, mut other] = [(); 3].map(|()| ours.connect());
    let megabyte = "x".repeat(1 << 20);
    ours.db.set("big", &megabyte).unwrap();
    slow.send([split("GET big"), split("INCR n")].iter().cycle().take(200));
    subscriber.say("SUBSCRIBE news");
    let publish = [vec!["PUBLISH".into(), "news".into(), megabyte.into()]];
    let heard = (0..40).take_while(|_| other.run(&publish) == [Ok(Reply::Integer(1))]).count();
    assert!((32..40).contains(&heard), "{heard}");
    assert!(ours.db.get("n").unwrap().unwrap().parse::<u8>().unwrap() < 10);
    assert_eq!((0..200).map(|_| slow.receive()).last(), Some(Ok(Reply::Integer(100))));
}

#[test]
fn connections_are_limited() {
    let ours = Ours::new();
    let mut first = ours.connect();
    first.say("CONFIG SET maxclients 1");
    assert_eq!(ours.connect().last_words(), "-ERR max number of clients reached\r\n");
    assert_eq!(first.say("PING"), "PONG");
}

#[test]
fn a_socket_is_private_and_takes_the_place_only_of_a_dead_one() {
    let ours = Ours::new();
    assert_eq!(ours.socket().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let [file, dead] = ["file", "dead"].map(|name| ours.folder.path().join(name));
    std::fs::write(&file, "kept").unwrap();
    drop(std::os::unix::net::UnixListener::bind(&dead).unwrap());
    let start = |path: &std::path::Path| Server::options().unix(path).start(&ours.db);
    assert!(start(&ours.socket()).is_err() && start(&file).is_err());
    assert_eq!(std::fs::read(&file).unwrap(), b"kept");
    let _server = start(&dead).unwrap();
    assert_eq!([Connection::to(&dead), ours.connect()].map(|mut it| it.say("PING")), ["PONG"; 2]);
}

fn eval(client: &mut Connection, script: &str) -> String {
    client.send([vec!["EVAL".into(), script.into(), "0".into()]].iter());
    client.hear()
}

#[test]
fn a_script_reaches_nothing_outside() {
    let ours = Ours::new();
    let mut client = ours.connect();
    for name in
        "io os package require debug dofile loadfile load print newproxy getfenv setfenv".split(' ')
    {
        assert!(
            eval(&mut client, &format!("return {name}")).contains("nonexistent global"),
            "{name}"
        );
    }
    assert_eq!(
        eval(&mut client, "return {string.dump == nil, ('').dump == nil}"),
        "1) (integer) 1 2) (integer) 1"
    );
    assert!(eval(&mut client, "\x1bLuaQ").contains("binary chunk"));
    assert!(eval(&mut client, r"return select(2, loadstring('\27LuaQ'))").contains("binary chunk"));
    assert!(eval(&mut client, "return loadstring('return io')()").contains("nonexistent global"));
    for change in [
        "redis.call = 1",
        "rawset(_G, 'x', 1)",
        "getmetatable('').__index = 1",
        "setmetatable(_G, {})",
    ] {
        assert!(eval(&mut client, change).starts_with("(error)"), "{change}");
    }
}

#[test]
fn a_script_that_passes_a_limit_is_stopped_and_undone() {
    let ours = Ours::new();
    let (mut client, mut listener) = (ours.connect(), ours.connect());
    listener.say("SUBSCRIBE news");
    let mut is_stopped = |time: u32, scripts: &[&str], limit: &str| {
        client.say(&format!("CONFIG SET busy-reply-threshold {time}"));
        for script in scripts {
            let script =
                format!("redis.call('set', 'k', 1) redis.call('publish', 'news', 1) {script}");
            let reply = eval(&mut client, &script);
            assert!(reply.contains(limit) && reply.ends_with("undone"), "{script}: {reply}");
            assert_eq!(eval(&mut client, "return redis.call('exists', 'k')"), "(integer) 0");
        }
    };
    let endless = [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "local function f() while true do end end xpcall(f, f)",
        "local function f() while true do end end xpcall(error, f)",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "coroutine.wrap(function() while true do end end)()",
        "local s, t = ('a'):rep(1e6), {} for i = 1, 1e5 do t[i] = s end table.sort(t)",
        "while true do redis.pcall('incr', 'n') end",
        "return ('a'):rep(1e4):find('.-.-.-.-.-b')",
        "return ('a'):rep(1e4):gsub('a*a*a*a*a*b', '')",
    ];
    is_stopped(50, &endless, "ran for over 50 ms");
    let greedy = [
        "pcall(string.rep, 'a', 2^40)",
        "return cjson.decode('[' .. ('{\"\":0},'):rep(3e6) .. '0]')",
        "local s = ('a'):rep(2^25) local function f(c) return c == 'a' and s or ('ab'):gsub('.', f) end f()",
        "local s = ('a'):rep(2^25) while true do s = s .. s end",
        "local t = {('a'):rep(2^24)} for i = 1, 60 do t = {t, t} end return t",
        "local s = ('a'):rep(2^20) return s:gsub('.+', ('%0'):rep(300))",
    ];
    is_stopped(60_000, &greedy, "needed over");
    assert_eq!(listener.say("PING"), r#"1) "pong" 2) """#);

    for (script, complaint) in [
        ("local t = {} t[1] = t return t", "nested over 128"),
        ("local t = {} t[1] = t return cjson.encode(t)", "nested over 128"),
        ("table.insert({}, -2e9, 1)", "out of bounds"),
        ("return cmsgpack.unpack(('\\145'):rep(1e5))", "nested over 128"),
        ("return cjson.decode(('['):rep(1e5))", "recursion limit"),
        ("local function f() return 1 + f() end return f()", "stack overflow"),
        ("local function f() return ('a'):gsub('a', f) end return f()", "stack overflow"),
        ("return ('a'):rep(1e6):find(('a?'):rep(1e6))", "pattern too complex"),
    ] {
        let reply = eval(&mut client, script);
        assert!(reply.contains(complaint), "{script}: {reply:.200}");
    }
}
