//! A writer in another process: killing it, and read-only handles beside it and on what it leaves.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::{env, fs, thread};

use rungdb::{Db, Durability, ErrorKind, Indexing};

use crate::{periodic, read_only, scaled, scratch, seeded};

static KEYS: LazyLock<u64> = LazyLock::new(|| scaled(3000).into());

/// Commit number `count`. It touches a string and two sets, so the whole state follows from it.
fn commit(db: &Db) -> u64 {
    db.transaction(|tx| {
        let count = tx.zincrby("count", "", 1.0)? as u64;
        tx.zadd("board", (count % *KEYS).to_string(), count as f64)?;
        tx.set(format!("key:{}", count % *KEYS), format!("{count:0200}"))?;
        Ok(count)
    })
    .unwrap()
}

/// Checks that the state is exactly that after some number of commits, and returns the number.
fn count_commits(db: &Db) -> u64 {
    let count = db.zscore("count", "").unwrap().unwrap_or(0.0) as u64;
    let board = db.zrevrange("board", 0, -1).unwrap();
    assert_eq!(board.len() as u64, count.min(*KEYS));
    for ((name, score), number) in board.into_iter().zip((1..=count).rev()) {
        assert_eq!((name.parse::<u64>().unwrap(), score), (number % *KEYS, number as f64));
        assert_eq!(db.get(format!("key:{name}")).unwrap().unwrap().parse::<u64>().unwrap(), number);
    }
    count
}

/// Under an emulator the kernel cannot run this program itself, so `RUNGDB_EMULATOR` names that.
pub fn this_program() -> Command {
    let program = env::current_exe().unwrap();
    let Some(emulator) = env::var_os("RUNGDB_EMULATOR") else { return Command::new(program) };
    let mut command = Command::new(emulator);
    command.arg(program);
    command
}

/// A process that commits flat out until it is dropped, which kills it.
struct App {
    process: Child,
    acknowledged: Arc<AtomicU64>,
    /// Reads the process's output into `acknowledged`, until it ends.
    listener: Option<thread::JoinHandle<()>>,
}

impl App {
    /// Runs this test binary again, as the test `name`. Returns after its first commit.
    fn start(name: &str, path: &Path) -> Self {
        let mut process = this_program()
            .args(["--exact", &format!("inspection::{name}"), "--nocapture"])
            .env("RUNGDB_APP_FILE", path)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut counts = lines.map_while(Result::ok).filter_map(|line| line.parse().ok());
        let acknowledged = Arc::new(AtomicU64::new(counts.next().expect("the app commits")));
        let latest = acknowledged.clone();
        let listen = move || counts.for_each(|count| latest.store(count, Ordering::Relaxed));
        Self { process, acknowledged, listener: Some(thread::spawn(listen)) }
    }

    /// In the process that `start` made, never returns.
    fn become_it_if_asked() {
        Self::become_it_if_asked_with(Durability::Periodic);
    }

    fn become_it_if_asked_with(durability: Durability) {
        let Some(path) = env::var_os("RUNGDB_APP_FILE") else { return };
        // A small budget keeps the log small, so checkpoints come often.
        let db = Db::options().durability(durability).memory_budget(1 << 20).open(path).unwrap();
        loop {
            // Fails, and so ends the process, if the test has gone.
            println!("\n{}", commit(&db));
        }
    }

    fn acknowledged(&mut self) -> u64 {
        assert!(self.process.try_wait().unwrap().is_none(), "the app has died");
        self.acknowledged.load(Ordering::Relaxed)
    }

    fn wait_for(&mut self, count: u64) {
        while self.acknowledged() < count {
            thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.listener.take().unwrap().join().unwrap();
    }
}

fn survives_kills(name: &str, durability: Durability) {
    App::become_it_if_asked_with(durability);
    let mut rng = seeded();
    let (folder, path) = scratch();
    for _ in 0..8 {
        let mut app = App::start(name, &path);
        thread::sleep(std::time::Duration::from_micros(rng.u64(..300_000)));
        app.acknowledged();
        let acknowledged = app.acknowledged.clone();
        drop(app);
        let acknowledged = acknowledged.load(Ordering::Relaxed);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        // Half of the time it is left to the next app to recover the file.
        let db = periodic().read_only(rng.bool()).open(&path).unwrap();
        let count = count_commits(&db);
        assert!((acknowledged..=acknowledged + 1).contains(&count), "{count} of {acknowledged}");
    }
    assert_eq!(Db::open(&path).unwrap().check().unwrap().problems, []);
}

#[test]
fn a_kill_loses_no_acknowledged_commit_when_synced() {
    survives_kills("a_kill_loses_no_acknowledged_commit_when_synced", Durability::Sync);
}

#[test]
fn a_kill_loses_no_acknowledged_commit_when_periodic() {
    survives_kills("a_kill_loses_no_acknowledged_commit_when_periodic", Durability::Periodic);
}

#[test]
fn a_reader_sees_all_that_a_busy_writer_has_acknowledged() {
    App::become_it_if_asked();
    let (_folder, path) = scratch();
    let mut app = App::start("a_reader_sees_all_that_a_busy_writer_has_acknowledged", &path);
    assert_eq!(Db::open(&path).unwrap_err().kind(), ErrorKind::Busy);
    let follower = read_only().open(&path).unwrap();
    for round in 1..=scaled(40) {
        app.wait_for((round * scaled(2000)).into());
        let acknowledged = app.acknowledged();
        assert!(count_commits(&read_only().open(&path).unwrap()) >= acknowledged);
        let acknowledged = app.acknowledged();
        follower.refresh().unwrap();
        assert!(count_commits(&follower) >= acknowledged);
    }
    assert_eq!(follower.set("k", "v").unwrap_err().kind(), ErrorKind::ReadOnly);
    drop(app);
    follower.refresh().unwrap();
    assert!(!follower.refresh().unwrap());
    assert_eq!(count_commits(&follower), count_commits(&Db::open(&path).unwrap()));
}

#[test]
fn a_reader_changes_no_byte_and_stays_right_when_the_app_starts() {
    App::become_it_if_asked();
    let name = "a_reader_changes_no_byte_and_stays_right_when_the_app_starts";
    let (_folder, path) = scratch();
    let mut app = App::start(name, &path);
    let commits = u64::from(scaled(20_000));
    for closed in [false, true, false] {
        let target = app.acknowledged() + commits;
        app.wait_for(target);
        let acknowledged = app.acknowledged();
        drop(app);
        if closed {
            Db::open(&path).unwrap().close().unwrap();
        }
        let bytes = fs::read(&path).unwrap();
        let count = count_commits(&read_only().open(&path).unwrap());
        assert!(count >= acknowledged);
        // This one has read nothing yet when the app starts to overwrite everything.
        let reader = read_only().indexing(Indexing::FirstUse).verify_up_to(0).open(&path).unwrap();
        assert!(fs::read(&path).unwrap() == bytes);
        app = App::start(name, &path);
        app.wait_for(count + commits);
        assert_eq!(count_commits(&reader), count);
    }
}

#[test]
fn readers_come_and_go_while_the_app_opens_and_closes() {
    let (_folder, path) = scratch();
    commit(&Db::open(&path).unwrap());
    let acknowledged = AtomicU64::new(1);
    thread::scope(|scope| {
        let app = scope.spawn(|| {
            for _ in 0..scaled(60) {
                let db = periodic().open(&path).unwrap();
                (0..20).for_each(|_| acknowledged.store(commit(&db), Ordering::Relaxed));
            }
        });
        while !app.is_finished() {
            let least = acknowledged.load(Ordering::Relaxed);
            assert!(count_commits(&read_only().open(&path).unwrap()) >= least);
        }
    });
}
