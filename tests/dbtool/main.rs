//! The real `dbtool`, as a child process.

mod board;
#[cfg(unix)]
mod browse;
mod diff;
mod encryption;
mod exec;
mod export;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "../faults/mod.rs"]
mod faults;
// Other processors have other system calls.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod file_systems;
mod import;
mod kill;
mod look;
mod main_job;
mod push_pull;
mod rdb;
#[cfg(unix)]
mod serve;
#[cfg(target_os = "linux")]
mod serve_limits;
#[path = "../servers/mod.rs"]
mod servers;
mod sharing;
#[cfg(unix)]
mod shell;
mod upkeep;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A folder of its own, in which dbtool runs.
struct Folder(TempDir);

/// The exit code, stdout and stderr.
type Ran = (i32, String, String);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn files(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `arguments` are in redis-cli quoting.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dbtool"));
        command.args(rungdb::split_command(arguments).unwrap().iter().map(ToString::to_string));
        command.current_dir(&self.0).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(arguments).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    fn run(&self, arguments: &str) -> Ran {
        self.feed(arguments, "")
    }

    /// The output of a call that succeeds.
    #[track_caller]
    fn ok(&self, arguments: &str) -> String {
        let (code, out, messages) = self.run(arguments);
        assert_eq!(code, 0, "{messages}");
        out
    }

    /// Runs commands, none of which may fail.
    #[track_caller]
    fn fill(&self, file: &str, commands: &str) {
        let (code, _, messages) = self.feed(&format!("exec {file}"), commands);
        assert_eq!(code, 0, "{messages}");
    }

    /// The message of a call that fails.
    #[track_caller]
    fn fails(&self, arguments: &str) -> String {
        let (code, _, messages) = self.run(arguments);
        assert_eq!(code, 1, "{messages}");
        messages
    }
}
