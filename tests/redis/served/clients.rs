//! Other people's clients, unchanged, over TCP.

use std::process::Command;

use redis::Commands;
use rungdb::Db;
use rungdb::server::Server;

use super::Ours;
use crate::server::program;

fn start() -> (Ours, String) {
    let options = Server::options().tcp(([127, 0, 0, 1], 0)).password("sesame");
    let ours = Ours::start(&Db::in_memory().unwrap(), options);
    let port = ours.server.addresses()[0].port().to_string();
    (ours, port)
}

/// What it prints, if it succeeds and complains of nothing.
#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{complaints}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_redis_crate_works() -> redis::RedisResult<()> {
    for protocol in ["resp2", "resp3"] {
        let (ours, port) = start();
        let client =
            redis::Client::open(format!("redis://:sesame@127.0.0.1:{port}?protocol={protocol}"))?;
        let (mut connection, mut listening) = (client.get_connection()?, client.get_connection()?);
        let (score, top): (f64, Vec<(String, f64)>) = redis::pipe()
            .atomic()
            .zincr("board", "ada", 1.5)
            .zrevrange_withscores("board", 0, 9)
            .query(&mut connection)?;
        assert_eq!((score, top), (1.5, vec![("ada".into(), 1.5)]));
        let (count,): (u8,) = redis::transaction(&mut connection, &["n"], |connection, pipe| {
            pipe.incr("n", 2).query(connection)
        })?;
        let script = redis::Script::new("return redis.call('incrby', KEYS[1], ARGV[1])");
        assert_eq!(script.key("n").arg(count).invoke::<u8>(&mut connection)?, 4);
        let mut listener = listening.as_pubsub();
        listener.subscribe("news")?;
        assert_eq!(connection.publish::<_, _, u8>("news", "hello")?, 1);
        assert_eq!(listener.get_message()?.get_payload::<String>()?, "hello");
        assert_eq!(ours.db.zscore("board", "ada").unwrap(), Some(1.5));
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn redis_cli_and_redis_benchmark_work() {
    let (ours, port) = start();
    let tool = |name, arguments: &str| {
        let mut command = Command::new(program().with_file_name(name));
        command.args(["-h", "127.0.0.1", "-p", &port]).args(arguments.split(' '));
        command.env("REDISCLI_AUTH", "sesame");
        command
    };
    let report = output(&mut tool("redis-benchmark", "-a sesame -n 1000 -P 4 --csv"));
    assert!(report.contains("\"LRANGE_600") && report.contains("\"XADD"), "{report}");
    assert_eq!(ours.db.get("counter:__rand_int__").unwrap().unwrap(), "1000");

    let cli = |arguments| output(&mut tool("redis-cli", arguments));
    assert_eq!(cli("ZADD board 1.5 ada"), "1\n");
    assert_eq!(cli("-3 --no-raw ZSCORE board ada"), "(double) 1.5\n");
    assert_eq!(cli("--scan --pattern b*"), "board\n");
    assert!(cli("--bigkeys").contains("\"board\" has 1 members"));
    assert!(cli("--memkeys").contains("1 zsets with"));
    let commands = ours.folder.path().join("commands");
    std::fs::write(&commands, "INCR piped\r\n".repeat(10_000)).unwrap();
    let piped = output(tool("redis-cli", "--pipe").stdin(std::fs::File::open(commands).unwrap()));
    assert!(piped.contains("errors: 0, replies: 10000"), "{piped}");
}

#[test]
#[ignore = "needs redis-py: PYTHON names a Python that has it"]
fn redis_py_works() {
    for protocol in ["2", "3"] {
        let (ours, port) = start();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/redis/served/client.py");
        let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
        output(Command::new(python).args([script, &port, protocol]));
        assert_eq!(ours.db.get("guarded").unwrap().unwrap(), "100");
    }
}
