//! A real Redis, started on a socket of its own. `REDIS_SERVER` names the program.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use redis::{Client, Connection, Value};
use rungdb::Reply;
use tempfile::TempDir;

use crate::{Outcome, Words, split};

pub struct Server {
    process: Child,
    connection: Connection,
    _folder: TempDir,
}

impl Server {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("redis.sock");
        let process =
            Command::new(std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()))
                .args(["--port", "0", "--save", "", "--databases", "1", "--unixsocket"])
                .arg(&socket)
                .current_dir(&folder)
                .stdout(Stdio::null())
                .spawn()
                .expect("REDIS_SERVER names a redis-server");
        let client = Client::open(format!("unix://{}", socket.display())).unwrap();
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(20));
            client.get_connection().ok()
        };
        let connection = (0..500).find_map(connect).expect("Redis starts");
        let mut server = Self { process, connection, _folder: folder };
        let about = crate::show(&server.run(&[split("INFO server")])[0]);
        assert!(about.contains("redis_version:8.8."), "this is not Redis 8.8: {about}");
        server
    }

    fn exchange<'a>(&mut self, commands: impl Iterator<Item = &'a Words>) -> Vec<Value> {
        let (mut packed, mut count) = (Vec::new(), 0);
        for words in commands {
            let mut command = redis::Cmd::new();
            words.iter().for_each(|word| _ = command.arg(&**word));
            packed.extend(command.get_packed_command());
            count += 1;
        }
        self.connection.send_packed_command(&packed).unwrap();
        (0..count).map(|_| self.connection.recv_response().unwrap()).collect()
    }

    pub fn run(&mut self, commands: &[Words]) -> Vec<Outcome> {
        self.exchange(commands.iter()).into_iter().map(outcome).collect()
    }

    /// Runs the commands in one transaction, in which Redis's clock stands still and nothing blocks.
    /// Returns that clock's reading too.
    pub fn run_at_once(&mut self, commands: &[Words]) -> (i64, Vec<Outcome>) {
        const AHEAD: i64 = 1_000_000;
        let start = ["MULTI", &format!("SET clock 0 PX {AHEAD}"), "PEXPIRETIME clock", "DEL clock"];
        let (start, end) = (start.map(split), split("EXEC"));
        // A command with too few words spoils a transaction, so a second try goes without those.
        let mut refusals = vec![None; commands.len()];
        let replies = loop {
            let queued = commands.iter().zip(&refusals).filter(|(_, refusal)| refusal.is_none());
            let queued = queued.map(|(words, _)| words);
            let mut replies = self.exchange(start.iter().chain(queued).chain([&end]));
            if let Some(Value::Array(replies)) = replies.pop() {
                break replies;
            }
            refusals = replies.drain(start.len()..).map(|reply| outcome(reply).err()).collect();
        };
        let Value::Int(deadline) = replies[1] else { panic!("{replies:?}") };
        let mut replies = replies.into_iter().skip(start.len() - 1).map(outcome);
        let next = |refusal: Option<String>| refusal.map_or_else(|| replies.next().unwrap(), Err);
        (deadline - AHEAD, refusals.into_iter().map(next).collect())
    }
}

fn outcome(value: Value) -> Outcome {
    Ok(match value {
        Value::Nil => Reply::Nil,
        Value::Okay => Reply::Status("OK".into()),
        Value::SimpleString(status) => Reply::Status(status.into()),
        Value::Int(number) => Reply::Integer(number),
        Value::BulkString(bytes) => Reply::Bulk(bytes.into()),
        Value::Array(items) => {
            Reply::Array(items.into_iter().map(outcome).collect::<Result<_, _>>()?)
        }
        Value::ServerError(error) => {
            return Err(format!("{} {}", error.code(), error.details().unwrap_or_default()));
        }
        other => panic!("RESP2 has no {other:?}"),
    })
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
