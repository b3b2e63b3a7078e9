//! The files in `tests/transcripts`: commands, with the replies that Redis gave.
//!
//! ```text
//! ## name     starts a case, on an empty database
//! > COMMAND   in redis-cli quoting; its reply follows, as `redis-cli --no-raw` prints it
//! !sleep MS   lets that much time pass
//! !reopen     the case runs twice: once closing and reopening here, and once crashing here
//! ```
//!
//! To add a case, write its commands, and run the ignored test here with `RUNGDB_RECORD=1`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::server::Server;
use crate::{Clock, execute, setting, show, split};

/// A day between the times that the transcripts take to be past and future.
const TODAY: i64 = 1_800_000_000_000;

enum Step<'a> {
    NewCase,
    Command(&'a str),
    Sleep(u64),
    Reopen,
}

fn transcripts() -> Vec<(PathBuf, String)> {
    texts_in("transcripts")
}

pub fn texts_in(folder: &str) -> Vec<(PathBuf, String)> {
    let folder = fs::read_dir(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The transcript with the replies that `perform` gives in place of its own.
fn rewrite(transcript: &str, mut perform: impl FnMut(Step) -> Option<String>) -> String {
    let mut text = String::new();
    for line in
        transcript.lines().filter(|line| line.is_empty() || line.starts_with(['#', '>', '!']))
    {
        let step = match line.split_once(' ').unwrap_or((line, "")) {
            ("##", _) => Some(Step::NewCase),
            (">", command) => Some(Step::Command(command)),
            ("!sleep", millis) => Some(Step::Sleep(millis.parse().unwrap())),
            ("!reopen", _) => Some(Step::Reopen),
            _ => None,
        };
        for line in [line.to_owned()].into_iter().chain(step.and_then(&mut perform)) {
            text += &(line + "\n");
        }
    }
    text
}

#[track_caller]
pub fn assert_same(path: &Path, found: &str, expected: &str) {
    let replies = |text| str::split(text, "\n> ");
    let differences: Vec<_> =
        replies(found).zip(replies(expected)).filter(|(a, b)| a != b).collect();
    assert!(found == expected, "{path:?}, as found and as recorded: {differences:#?}");
}

fn replay(transcript: &str, crash: bool) -> String {
    let (folder, clock, mut files) = (tempfile::tempdir().unwrap(), Clock::default(), 0);
    let file = |number: u32| folder.path().join(number.to_string());
    let mut db = None::<rungdb::Db>;
    rewrite(transcript, |step| {
        match step {
            Step::Command(command) => return Some(show(&execute(db.as_ref()?, &split(command)))),
            Step::Sleep(millis) => {
                clock.set(clock.get() + millis as i64);
                return None;
            }
            Step::NewCase => {
                clock.set(TODAY);
                files += 1;
            }
            Step::Reopen if crash => {
                fs::copy(file(files), file(files + 1)).unwrap();
                files += 1;
            }
            Step::Reopen => {}
        }
        db.take().inspect(|db| db.close().unwrap());
        db = Some(clock.options().open(file(files)).unwrap());
        None
    })
}

#[test]
fn our_replies_are_the_recorded_ones() {
    for (path, transcript) in transcripts() {
        for crash in [false, true] {
            assert_same(&path, &replay(&transcript, crash), &transcript);
        }
    }
}

#[test]
fn every_command_is_in_a_transcript() {
    let all: String = transcripts().into_iter().map(|(_, text)| text.replace('\n', " ")).collect();
    let names = rungdb::Command::all().map(|command| command.name().to_uppercase());
    let missing: Vec<_> = names.filter(|name| !all.contains(&format!("> {name} "))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn the_recorded_replies_are_those_of_redis() {
    let mut server = Server::start();
    for (path, transcript) in transcripts() {
        let recorded = rewrite(&transcript, |step| {
            match step {
                Step::Command(command) => return Some(show(&server.run(&[split(command)])[0])),
                Step::NewCase => _ = server.run(&[split("FLUSHALL")]),
                Step::Sleep(millis) => std::thread::sleep(Duration::from_millis(millis)),
                Step::Reopen => {}
            }
            None
        });
        match setting::<u8>("RUNGDB_RECORD") {
            Some(_) => fs::write(&path, recorded).unwrap(),
            None => assert_same(&path, &recorded, &transcript),
        }
    }
}
