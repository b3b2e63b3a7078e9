//! A real Redis, started on a socket of its own. `REDIS_SERVER` names the program.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rungdb::Reply;
use tempfile::TempDir;

use crate::{Outcome, Words, split};

pub struct Server {
    pub program: PathBuf,
    process: Child,
    connection: BufReader<UnixStream>,
    folder: TempDir,
}

pub fn program() -> PathBuf {
    std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()).into()
}

impl Server {
    pub fn start() -> Self {
        let mut server = Self::of(program(), &["--databases", "1"]);
        let about = crate::show(&server.run(&[split("INFO server")])[0]);
        assert!(about.contains("redis_version:8.8."), "this is not Redis 8.8: {about}");
        server
    }

    /// Any Redis or Valkey.
    pub fn of(program: PathBuf, settings: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("redis.sock");
        let about = Command::new(&program).arg("--version").output();
        let about = about.unwrap_or_else(|error| panic!("{program:?}: {error}")).stdout;
        let guards_debug = !about.starts_with(b"Redis server v=6.");
        let process = Command::new(&program)
            .args(["--port", "0", "--save", ""])
            .args(if guards_debug { &["--enable-debug-command", "local"][..] } else { &[] })
            .args(settings)
            .arg("--unixsocket")
            .arg(&socket)
            .current_dir(&folder)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(20));
            UnixStream::connect(&socket).ok().map(BufReader::new)
        };
        let connection = (0..500).find_map(connect).expect("Redis starts");
        Self { program, process, connection, folder }
    }

    pub fn dump_file(&self) -> PathBuf {
        self.folder.path().join("dump.rdb")
    }

    /// Has `redis-cli --pipe` load `commands`, none of which may fail.
    pub fn pipe(&self, commands: &[u8]) {
        let [input, socket] = ["commands", "redis.sock"].map(|name| self.folder.path().join(name));
        std::fs::write(&input, commands).unwrap();
        let mut client = Command::new(program().with_file_name("redis-cli"));
        client.arg("--pipe").arg("-s").arg(socket).stdin(std::fs::File::open(input).unwrap());
        let output = client.output().unwrap();
        assert!(output.status.success(), "{output:?} {}", commands.escape_ascii());
    }

    /// Returns how many it sent.
    fn send<'a>(&mut self, commands: impl Iterator<Item = &'a Words>) -> usize {
        let (mut packed, mut count) = (Vec::new(), 0);
        for words in commands {
            write!(packed, "*{}\r\n", words.len()).unwrap();
            for word in words {
                packed.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
            }
            count += 1;
        }
        self.connection.get_mut().write_all(&packed).unwrap();
        count
    }

    /// The first line of a reply: its kind and its text. Client libraries refuse an error that
    /// quotes bytes which are not UTF-8.
    fn head(&mut self) -> (u8, String) {
        let mut line = Vec::new();
        self.connection.read_until(b'\n', &mut line).unwrap();
        assert!(line.len() > 2, "Redis has gone");
        (line[0], String::from_utf8_lossy(&line[1..line.len() - 2]).into())
    }

    fn receive(&mut self) -> Outcome {
        Ok(match self.head() {
            (b'-', error) => return Err(error),
            (b'+', status) => Reply::Status(status.into()),
            (b':', number) => Reply::Integer(number.parse().unwrap()),
            (_, len) if len == "-1" => Reply::Nil,
            (b'$', len) => {
                let mut bytes = vec![0; len.parse::<usize>().unwrap() + 2];
                self.connection.read_exact(&mut bytes).unwrap();
                Reply::Bulk(bytes[..bytes.len() - 2].into())
            }
            (_, len) => {
                let items = self.receive_many(len.parse().unwrap());
                Reply::Array(items.into_iter().collect::<Result<_, _>>()?)
            }
        })
    }

    fn receive_many(&mut self, count: usize) -> Vec<Outcome> {
        (0..count).map(|_| self.receive()).collect()
    }

    pub fn run(&mut self, commands: &[Words]) -> Vec<Outcome> {
        let count = self.send(commands.iter());
        self.receive_many(count)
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
            let count = self.send(start.iter().chain(queued).chain([&end]));
            let mut queuing = self.receive_many(count - 1);
            if let (b'*', len) = self.head() {
                break self.receive_many(len.parse().unwrap());
            }
            refusals = queuing.drain(start.len()..).map(Result::err).collect();
        };
        let pong = self.run(&[split("PING")]).remove(0);
        assert_eq!(
            pong,
            Ok(Reply::Status("PONG".into())),
            "Redis replied twice to one of {commands:?}"
        );
        let Ok(Reply::Integer(deadline)) = replies[1] else { panic!("{replies:?}") };
        let mut replies = replies.into_iter().skip(start.len() - 1);
        let next = |refusal: Option<String>| refusal.map_or_else(|| replies.next().unwrap(), Err);
        (deadline - AHEAD, refusals.into_iter().map(next).collect())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
