//! A real Redis, started on a socket of its own. `REDIS_SERVER` names the program.

use std::ops::{Deref, DerefMut};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::connection::Connection;
use crate::split;

pub struct Server {
    pub program: PathBuf,
    process: Child,
    connection: Connection,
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
            UnixStream::connect(&socket).ok().map(Connection::from)
        };
        let connection = (0..500).find_map(connect).expect("Redis starts");
        Self { program, process, connection, folder }
    }

    pub fn dump_file(&self) -> PathBuf {
        self.folder.path().join("dump.rdb")
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("redis.sock")
    }

    /// Has `redis-cli --pipe` load `commands`, none of which may fail.
    pub fn pipe(&self, commands: &[u8]) {
        let (input, socket) = (self.folder.path().join("commands"), self.socket());
        std::fs::write(&input, commands).unwrap();
        let mut client = Command::new(program().with_file_name("redis-cli"));
        client.arg("--pipe").arg("-s").arg(socket).stdin(std::fs::File::open(input).unwrap());
        let output = client.output().unwrap();
        assert!(output.status.success(), "{output:?} {}", commands.escape_ascii());
    }
}

impl Deref for Server {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
