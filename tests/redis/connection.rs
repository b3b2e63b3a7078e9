//! A client's end of a connection, to Redis or to us. RESP3's replies are read as RESP2's.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rungdb::Reply;

use crate::{Outcome, Words, split};

pub struct Connection {
    pub stream: BufReader<UnixStream>,
    /// The first byte of each reply and part of one so far.
    pub kinds: Vec<u8>,
}

impl From<UnixStream> for Connection {
    fn from(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self { stream: BufReader::new(stream), kinds: Vec::new() }
    }
}

impl Connection {
    pub fn to(socket: &Path) -> Self {
        UnixStream::connect(socket).unwrap().into()
    }

    /// Returns how many it sent.
    pub fn send<'a>(&mut self, commands: impl Iterator<Item = &'a Words>) -> usize {
        let (mut packed, mut count) = (Vec::new(), 0);
        for words in commands {
            write!(packed, "*{}\r\n", words.len()).unwrap();
            for word in words {
                packed.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
            }
            count += 1;
        }
        self.stream.get_mut().write_all(&packed).unwrap();
        count
    }

    /// The first line of a reply: its kind and its text. Client libraries refuse an error that
    /// quotes bytes which are not UTF-8.
    fn head(&mut self) -> (u8, String) {
        let mut line = Vec::new();
        self.stream.read_until(b'\n', &mut line).unwrap();
        assert!(line.len() > 2, "the server has gone");
        self.kinds.push(line[0]);
        (line[0], String::from_utf8_lossy(&line[1..line.len() - 2]).into())
    }

    pub fn receive(&mut self) -> Outcome {
        Ok(match self.head() {
            (b'-', error) => return Err(error),
            (b'+', status) => Reply::Status(status.into()),
            (b':', number) => Reply::Integer(number.parse().unwrap()),
            (b',', number) => Reply::Bulk(number.into()),
            (kind, len) if len == "-1" || kind == b'_' => Reply::Nil,
            (b'$' | b'=', len) => {
                let mut bytes = vec![0; len.parse::<usize>().unwrap() + 2];
                self.stream.read_exact(&mut bytes).unwrap();
                Reply::Bulk(bytes[..bytes.len() - 2].into())
            }
            (kind, len) => {
                let len = len.parse::<usize>().unwrap() * if kind == b'%' { 2 } else { 1 };
                Reply::Array(self.receive_many(len).into_iter().collect::<Result<_, _>>()?)
            }
        })
    }

    fn receive_many(&mut self, count: usize) -> Vec<Outcome> {
        (0..count).map(|_| self.receive()).collect()
    }

    pub fn ask(&mut self, line: &str) -> Outcome {
        self.run(&[split(line)]).remove(0)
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
