//! `dbtool serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use redis::{Commands, Connection, RedisResult};
use rungdb::Db;

use crate::Folder;

pub struct Serving {
    pub child: Child,
    pub address: String,
}

impl Serving {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let serving = Self { child, address: line.trim().rsplit(' ').next().unwrap().into() };
        assert!(line.starts_with("dbtool: serving a.db on 127.0.0.1:"), "{line}");
        serving
    }

    pub fn connect(&self, password: &str) -> RedisResult<Connection> {
        redis::Client::open(format!("redis://:{password}@{}", self.address))?.get_connection()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn signals_and_shutdown_close_the_file_cleanly() {
    for signal in [Some("-INT"), Some("-TERM"), None] {
        let here = Folder::new();
        let mut serving = Serving::start(&mut here.command("serve a.db --port 0"));
        let mut client = serving.connect("").unwrap();
        let () = client.set("k", "v").unwrap();
        let id = serving.child.id().to_string();
        match signal {
            Some(signal) => _ = Command::new("kill").args([signal, &id]).status().unwrap(),
            None => assert!(redis::cmd("SHUTDOWN").exec(&mut client).unwrap_err().is_io_error()),
        }
        assert_eq!(serving.child.wait().unwrap().code(), Some(0));
        let db = Db::options().read_only(true).open(here.path("a.db")).unwrap();
        assert_eq!((db.get("k").unwrap().unwrap(), db.info().unwrap().log_bytes), ("v".into(), 0));
    }
}

#[test]
fn a_kill_loses_no_acknowledged_write_and_splits_no_transaction_or_script() {
    let script = "redis.call('incr', 'a') return redis.call('incr', 'b')";
    for (round, mode) in ["sync", "periodic"].repeat(4).into_iter().enumerate() {
        let here = Folder::new();
        let serving =
            Serving::start(&mut here.command(&format!("serve a.db --port 0 --durability {mode}")));
        let (acknowledge, acknowledged) = std::sync::mpsc::channel::<u64>();
        for is_script in [true, false] {
            let mut client = serving.connect("").unwrap();
            let acknowledge = acknowledge.clone();
            let mut pipe = redis::pipe();
            match is_script {
                true => pipe.cmd("EVAL").arg(script).arg(0),
                false => pipe.atomic().incr("a", 1).ignore().incr("b", 1),
            };
            std::thread::spawn(move || {
                while let Ok((count,)) = pipe.query(&mut client) {
                    acknowledge.send(count).unwrap();
                }
            });
        }
        drop(acknowledge);
        let early = acknowledged.iter().take(100 + 70 * round).max();
        drop(serving);
        let last = acknowledged.iter().chain(early).max().unwrap();
        let db = Db::open(here.path("a.db")).unwrap();
        let [a, b] = ["a", "b"].map(|key| db.get(key).unwrap().unwrap().parse::<u64>().unwrap());
        assert!(a == b && b >= last, "{a} and {b} after {last}");
    }
}

#[test]
fn a_kill_splits_no_command_between_databases() {
    let here = Folder::new();
    let keys = |client: &mut Connection| {
        [0, 1, 2].map(|index| {
            redis::cmd("SELECT").arg(index).exec(client).unwrap();
            client.keys::<_, Vec<String>>("*").unwrap().concat()
        })
    };
    // Each step, and the keys of databases 0, 1 and 2 after it.
    let steps = [
        ("FLUSHALL", ["", "", ""]),
        ("MSET a 1 b 2", ["ab", "", ""]),
        ("MOVE a 1", ["b", "a", ""]),
        ("SWAPDB 0 1", ["a", "b", ""]),
        ("SWAPDB 1 2", ["a", "", "b"]),
        ("MOVE a 1", ["", "a", "b"]),
    ];
    let start = || Serving::start(&mut here.command("serve a.db --port 0"));
    let mut serving = start();
    for round in 0..24 {
        let mut client = serving.connect("").unwrap();
        let (acknowledge, acknowledged) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for (at, (line, _)) in steps.iter().enumerate().cycle() {
                let (name, words) = line.split_once(' ').unwrap_or((line, "SYNC"));
                if redis::cmd(name).arg(Vec::from_iter(words.split(' '))).exec(&mut client).is_err()
                {
                    return;
                }
                acknowledge.send(at).unwrap();
            }
        });
        let early = acknowledged.iter().nth(round % steps.len());
        std::thread::sleep(std::time::Duration::from_micros(round as u64 * 300));
        drop(serving);
        let last = acknowledged.iter().last().or(early).unwrap();
        serving = start();
        let found = keys(&mut serving.connect("").unwrap());
        let allowed = [last, (last + 1) % steps.len()].map(|at| steps[at].1);
        assert!(allowed.iter().any(|it| found == *it), "{found:?} after {}", steps[last].0);
        assert!(!here.path("a.db.db-swap").exists());
    }
}

#[test]
fn the_password_comes_from_the_environment_or_a_file_as_people_save_it() {
    let here = Folder::new();
    let takes_only_sesame = |command: &mut Command| {
        let serving = Serving::start(command);
        assert!(serving.connect("sesame").is_ok() && serving.connect("other").is_err());
    };
    takes_only_sesame(here.command("serve a.db --port 0").env("RUNGDB_PASSWORD", "sesame"));
    let serve = "serve a.db --port 0 --password-file secret";
    for text in
        [&b"sesame"[..], b"\xef\xbb\xbf\r\nsesame\r\n\r\n", b"\xff\xfes\0e\0s\0a\0m\0e\0\n\0"]
    {
        std::fs::write(here.path("secret"), text).unwrap();
        takes_only_sesame(here.command(serve).env("RUNGDB_PASSWORD", "other"));
    }
    for (text, cause) in [("\n", "the password is empty"), ("Title\nsesame\n", "one line")] {
        std::fs::write(here.path("secret"), text).unwrap();
        assert!(here.fails(serve).contains(cause));
    }
}

#[test]
fn a_server_that_cannot_start_leaves_no_file() {
    let here = Folder::new();
    assert!(here.fails("serve a.db --port 0 --bind 0.0.0.0").contains("needs a password"));
    assert!(here.fails("serve a.db --port 0 --read-only").contains("a.db"));
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    assert!(
        here.fails(&format!("serve a.db --port {port}")).contains("cannot listen on 127.0.0.1")
    );
    assert_eq!(here.files(), [""; 0]);
}

#[test]
fn read_only_serves_a_file_that_an_app_has_open() {
    let here = Folder::new();
    let app = Db::open(here.path("a.db")).unwrap();
    let serving = Serving::start(&mut here.command("serve a.db --port 0 --read-only"));
    let mut client = serving.connect("").unwrap();
    app.set("k", "v").unwrap();
    assert_eq!(client.get::<_, String>("k").unwrap(), "v");
    assert_eq!(client.del::<_, u8>("k").unwrap_err().code(), Some("READONLY"));
}

/// Sends a blocking command, and returns once the server has blocked its client.
fn block(serving: &Serving, command: &str) -> Connection {
    let [mut client, mut observer] = [(); 2].map(|()| serving.connect("").unwrap());
    client.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    client.send_packed_command(format!("{command}\r\n").as_bytes()).unwrap();
    let mut info = || redis::cmd("INFO").arg("clients").query::<String>(&mut observer).unwrap();
    while !info().contains("blocked_clients:1") {}
    client
}

#[test]
fn a_shared_server_wakes_clients_and_fails_watches_for_another_writer() {
    let here = Folder::new();
    let serving = Serving::start(&mut here.command("serve a.db --port 0 --shared"));
    let app = Db::options().shared(true).open(here.path("a.db")).unwrap();

    let mut client = block(&serving, "BLPOP jobs 0");
    app.rpush("jobs", "resize").unwrap();
    let popped = ["jobs", "resize"].map(|word| redis::Value::BulkString(word.into()));
    assert_eq!(client.recv_response().unwrap(), redis::Value::Array(popped.into()));
    assert_eq!(app.llen("jobs").unwrap(), 0);

    let mut client = serving.connect("").unwrap();
    app.hset("coins", "ada", "0").unwrap();
    for (written, expected) in [("coins", None), ("other", Some((11,))), ("coins", None)] {
        redis::cmd("WATCH").arg("coins").exec(&mut client).unwrap();
        app.hincrby(written, "ada", 10).unwrap();
        let outcome = redis::pipe().atomic().hincr("coins", "ada", 1).query(&mut client);
        assert_eq!(outcome, Ok::<Option<(i64,)>, _>(expected));
    }
    assert_eq!(app.hget("coins", "ada").unwrap().unwrap(), "21");

    // A second server joins by itself, but the further databases have one writer.
    redis::pipe().cmd("SELECT").arg(1).set("k", "v").exec(&mut client).unwrap();
    assert!(here.fails("serve a.db --port 0").contains("a.db.db1"));
    let second = Serving::start(&mut here.command("serve a.db --port 0 --databases 1"));
    assert_eq!(second.connect("").unwrap().hincr("coins", "ada", 1), Ok(22));
}

#[test]
fn read_only_wakes_clients_and_lets_the_app_compact() {
    let here = Folder::new();
    let app = Db::options().shared(true).open(here.path("a.db")).unwrap();
    let serving = Serving::start(&mut here.command("serve a.db --port 0 --read-only"));
    let mut client = block(&serving, "XREAD BLOCK 0 STREAMS events 0");
    app.compact().unwrap();
    app.execute(["XADD", "events", "1-1", "kind", "goal"]).unwrap();
    assert!(format!("{:?}", client.recv_response().unwrap()).contains("goal"));
}
