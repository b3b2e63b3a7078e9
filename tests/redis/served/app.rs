//! A server beside the app that has the database.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, UNIX_EPOCH};

use rungdb::server::Server;
use rungdb::{Db, Event};

use super::Ours;

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn the_apps_writes_wake_clients_spoil_watches_and_are_announced() {
    let ours = Ours::new();
    let [mut waiter, mut watcher, mut listener] = [(); 3].map(|()| ours.connect());
    watcher.say("CONFIG SET notify-keyspace-events KA");
    listener.say("SUBSCRIBE __keyspace@0__:k news");
    listener.hear();
    waiter.tell("BLPOP jobs 0");
    watcher.await_info("blocked_clients:1");
    ours.db.rpush("jobs", "resize").unwrap();
    assert_eq!(waiter.hear(), r#"1) "jobs" 2) "resize""#);

    for round in 0..200 {
        watcher.say("WATCH k");
        watcher.say("MULTI");
        ours.db.set("k", round.to_string()).unwrap();
        assert_eq!(watcher.say("EXEC"), "(nil)");
        assert_eq!(listener.hear(), r#"1) "message" 2) "__keyspace@0__:k" 3) "write""#);
    }
    ours.db.publish("news", "hello").unwrap();
    assert_eq!(listener.hear(), r#"1) "message" 2) "news" 3) "hello""#);
}

#[test]
fn the_apps_writes_invalidate_what_clients_have_cached() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say("HELLO 3");
    client.say("CLIENT TRACKING ON");
    client.say("GET k");
    ours.db.set("k", "v").unwrap();
    assert_eq!(client.hear(), r#"1) "invalidate" 2) 1) "k""#);
}

#[test]
fn tracking_starts_only_after_the_apps_transaction() {
    for start in ["CLIENT TRACKING ON", "CONFIG SET notify-keyspace-events KA"] {
        for [before, after] in [["PING", "PING"], ["MULTI", "EXEC"]] {
            let ours = Ours::new();
            let mut client = ours.connect();
            client.say(before);
            let write = |tx: &rungdb::Tx| {
                tx.set("k", "new")?;
                client.send([start, "GET k", after].map(crate::split).iter());
                // A server that did not wait would read the key meanwhile.
                std::thread::sleep(Duration::from_millis(30));
                Ok(())
            };
            ours.db.transaction(write).unwrap();
            let replies = [(); 3].map(|()| client.hear()).concat();
            assert!(replies.contains("new"), "{before}, {start}: {replies}");
        }
    }
}

#[test]
fn a_long_unread_reply_is_no_backlog_of_messages() {
    let ours = Ours::new();
    let mut client = ours.connect();
    for command in ["SETRANGE long 40000000 x", "HELLO 3", "CLIENT TRACKING ON", "GET k"] {
        client.say(command);
    }
    client.tell("GET long");
    client.stream.fill_buf().unwrap();
    ours.connect().say("SET k v");
    client.receive().unwrap();
    assert_eq!(client.hear(), r#"1) "invalidate" 2) 1) "k""#);
}

#[test]
fn the_clients_writes_and_messages_reach_the_app_and_another_server() {
    let ours = Ours::new();
    let other = Ours::start(&ours.db, Server::options());
    let (mut client, mut waiter) = (ours.connect(), other.connect());
    let (news, changes) = (ours.db.subscribe(["news"]).unwrap(), ours.db.changes("k").unwrap());
    client.say("SET k 1");
    client.say("PUBLISH news hello");
    assert_eq!(changes.recv(PATIENCE).unwrap(), Some(Event::Written("k".into())));
    assert!(
        matches!(news.recv(PATIENCE), Ok(Some(Event::Message { payload, .. })) if payload == "hello")
    );

    waiter.tell("BLMOVE first second LEFT LEFT 0");
    other.connect().await_info("blocked_clients:1");
    client.say("WATCH unrelated");
    client.say("RPUSH first job");
    assert_eq!(ours.db.blpop(["second"], PATIENCE).unwrap(), Some(("second".into(), "job".into())));
    assert_eq!(waiter.hear(), r#""job""#);
}

#[test]
fn a_read_only_server_follows_the_app() {
    let folder = tempfile::tempdir().unwrap();
    let (path, reading) = (folder.path().join("app.db"), Db::options().read_only(true));
    let app = Db::options().durability(rungdb::Durability::Periodic).open(&path).unwrap();
    let ours = Ours::start(&reading.open(&path).unwrap(), Server::options());
    let mut client = ours.connect();
    for round in 0..100 {
        // Enough for checkpoints to pass.
        app.set(round.to_string(), "x".repeat(5000)).unwrap();
        app.zadd("board", "ada", round.into()).unwrap();
        assert_eq!(client.say("ZSCORE board ada"), format!("\"{round}\""));
    }
    for write in ["SET k v", "BLPOP jobs 0", "EVAL \"return redis.call('del', 'board')\" 0"] {
        assert!(client.say(write).starts_with("(error) READONLY"), "{write}");
    }
    client.tell("XREAD BLOCK 0 STREAMS log $");
    ours.connect().await_info("blocked_clients:1");
    app.execute(["XADD", "log", "1-1", "f", "v"]).unwrap();
    assert!(client.hear().contains("1-1"));
    app.close().unwrap();
    Db::open(&path).unwrap().set("k", "later").unwrap();
    assert_eq!(client.say("EVAL_RO \"return redis.call('get', 'k')\" 0"), r#""later""#);
}

#[test]
fn a_read_only_server_tells_which_keys_the_app_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let app = Db::open(&path).unwrap();
    app.zadd("board", "ada", 1.0).unwrap();
    let ours = Ours::start(&Db::options().read_only(true).open(&path).unwrap(), Server::options());
    let [mut watcher, mut listener] = [(); 2].map(|()| ours.connect());
    assert_eq!(watcher.say("CONFIG SET notify-keyspace-events KA"), "OK");
    listener.say("SUBSCRIBE __keyspace@0__:board");
    for (watched, outcome) in [("other", "(empty array)"), ("board", "(nil)")] {
        watcher.say(&format!("WATCH {watched}"));
        watcher.say("MULTI");
        app.zincrby("board", "ada", 1.0).unwrap();
        assert_eq!(watcher.say("EXEC"), outcome);
        assert_eq!(listener.hear(), r#"1) "message" 2) "__keyspace@0__:board" 3) "write""#);
    }
}

#[test]
fn requests_that_only_read_are_served_while_the_app_is_reading() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say("SET k v");
    let replies = ours.db.read(|_| Ok(["GET k", "PING", "DBSIZE"].map(|line| client.say(line))));
    assert_eq!(replies.unwrap(), [r#""v""#, "PONG", "(integer) 1"]);
}

#[test]
fn closing_the_database_ends_the_server_and_stopping_it_leaves_the_database_open() {
    let ours = Ours::new();
    let (mut waiter, socket) = (ours.connect(), ours.socket());
    waiter.tell("BLPOP jobs 0");
    ours.connect().await_info("blocked_clients:1");
    ours.db.close().unwrap();
    assert_eq!(waiter.last_words(), "");
    ours.server.stop().unwrap();

    let Ours { server, db, folder: _folder } = Ours::new();
    server.stop().unwrap();
    db.set("k", "v").unwrap();
    assert!(!socket.exists());
}

#[test]
fn clients_are_told_that_the_database_is_suspended_and_served_once_it_resumes() {
    let ours = Ours::new();
    let [mut client, mut waiter] = [(); 2].map(|()| ours.connect());
    client.say("SET k v");
    waiter.tell("BLPOP jobs 0");
    client.await_info("blocked_clients:1");
    ours.db.suspend().unwrap();
    for reply in [waiter.hear(), client.say("GET k"), client.say("SET k lost")] {
        assert!(reply.starts_with("(error) ERR") && reply.contains("is suspended"), "{reply}");
    }
    ours.db.resume().unwrap();
    assert_eq!(client.say("GET k"), r#""v""#);
    waiter.tell("BLPOP jobs 0");
    client.say("RPUSH jobs resize");
    assert_eq!(waiter.hear(), r#"1) "jobs" 2) "resize""#);
}

#[test]
fn a_key_that_expired_while_suspended_is_announced_on_resuming() {
    let now = Arc::new(AtomicU64::new(0));
    let seconds = now.clone();
    let clock = move || UNIX_EPOCH + Duration::from_secs(seconds.load(SeqCst));
    let ours = Ours::start(&Db::options().clock(clock).in_memory().unwrap(), Server::options());
    let [mut client, mut listener] = [(); 2].map(|()| ours.connect());
    client.say("CONFIG SET notify-keyspace-events Ex");
    listener.say("SUBSCRIBE __keyevent@0__:expired");
    client.say("SET k v EX 1000");
    ours.db.suspend().unwrap();
    assert_eq!(client.say("PING"), "PONG");
    now.store(2000, SeqCst);
    ours.db.resume().unwrap();
    assert_eq!(listener.hear(), r#"1) "message" 2) "__keyevent@0__:expired" 3) "k""#);
}
