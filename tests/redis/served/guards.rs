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
fn an_entry_has_only_as_many_group_readers_retried_as_it_can_serve() {
    // A retry records when its consumer was last seen, so the clock shows which were retried.
    let clock = crate::Clock::default();
    let ours = Ours::start(&clock.options().in_memory().unwrap(), Server::options());
    let mut writer = ours.connect();
    writer.say("XGROUP CREATE log g $ MKSTREAM");
    let mut readers = Vec::from_iter((0..20).map(|_| ours.connect()));
    for (number, reader) in (1..).zip(&mut readers) {
        reader.tell(&format!("XREADGROUP GROUP g {number} BLOCK 0 STREAMS log >"));
        writer.await_info(&format!("blocked_clients:{number}"));
    }
    clock.set(7000);
    writer.say("XADD log 1 f v");
    assert!(readers[0].hear().contains("1-0"));
    let consumers = writer.say("XINFO CONSUMERS log g");
    assert_eq!(consumers.matches(r#""idle" 6) (integer) 7000"#).count(), 18, "{consumers}");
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
