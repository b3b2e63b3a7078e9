//! Handles that a forked child inherits.

use std::fs;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Stdio;

use rungdb::{Db, ErrorKind};

use crate::{periodic, read_only, scratch};

/// Forks, and returns the child's process id in the parent. A child that hangs is soon killed.
#[allow(unsafe_code)]
fn fork() -> Option<libc::pid_t> {
    // SAFETY: the child runs the test's own code, and leaves through `exit_child`.
    match unsafe { libc::fork() } {
        -1 => panic!("cannot fork"),
        0 => {
            // SAFETY: it only sets a timer.
            unsafe { libc::alarm(10) };
            None
        }
        child => Some(child),
    }
}

#[allow(unsafe_code)]
fn exit_child(has_passed: bool) -> ! {
    // SAFETY: it ends the process, and runs none of the test harness's code.
    unsafe { libc::_exit(i32::from(!has_passed)) }
}

#[allow(unsafe_code)]
fn assert_passes(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: `status` is valid for writing.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the child failed or hung");
}

/// Gives a forked child its copy of `inherited`, and returns the parent's once the child has ended.
fn in_child<T>(inherited: T, body: impl FnOnce(T)) -> T {
    match fork() {
        Some(child) => assert_passes(child),
        None => exit_child(catch_unwind(AssertUnwindSafe(|| body(inherited))).is_ok()),
    }
    inherited
}

#[test]
fn whatever_a_child_does_the_parents_file_and_lock_stay_as_they_are() {
    let deeds: [fn(Db); 3] = [
        drop,
        |db| db.close().unwrap(),
        |db| {
            let calls = [
                db.set("k", "the child's"),
                db.get("k").map(drop),
                db.transaction(|_| Ok(())),
                db.flush(),
                db.compact(),
                db.release_memory(),
                db.suspend(),
                db.resume(),
            ];
            for error in calls.map(Result::unwrap_err) {
                assert_eq!(error.kind(), ErrorKind::Closed);
                assert!(error.to_string().contains("fork"));
            }
        },
    ];
    for deed in deeds {
        let (_folder, path) = scratch();
        let db = periodic().open(&path).unwrap();
        db.set("k", "before").unwrap();
        let bytes = fs::read(&path).unwrap();
        let db = in_child(db, deed);
        assert!(fs::read(&path).unwrap() == bytes);
        assert_eq!(Db::open(&path).unwrap_err().kind(), ErrorKind::Busy);
        db.set("k", "after").and(db.close()).unwrap();
        assert_eq!(Db::open(&path).unwrap().get("k").unwrap().unwrap(), "after");
    }
}

#[test]
fn a_child_that_is_forked_inside_a_transaction_cannot_commit_it() {
    let (_folder, path) = scratch();
    let db = periodic().open(&path).unwrap();
    let bytes = fs::read(&path).unwrap();
    let mut is_child = false;
    let outcome = db.transaction(|tx| {
        tx.set("k", "v")?;
        match fork() {
            Some(child) => {
                assert_passes(child);
                assert!(fs::read(&path).unwrap() == bytes);
            }
            None => is_child = true,
        }
        Ok(())
    });
    if is_child {
        exit_child(outcome.is_err());
    }
    outcome.unwrap();
}

#[test]
fn a_child_leaves_the_locks_of_a_read_only_handle() {
    let (_folder, path) = scratch();
    let writer = periodic().open(&path).unwrap();
    writer.set("k", "v").unwrap();
    let options = read_only().indexing(rungdb::Indexing::FirstUse);
    let _reader = in_child(options.open(&path).unwrap(), drop);
    assert_eq!(writer.compact().unwrap_err().kind(), ErrorKind::Busy);
}

#[test]
fn a_child_keeps_its_copy_of_an_in_memory_database() {
    let db = Db::in_memory().unwrap();
    db.incr("count").unwrap();
    let db = in_child(db, |db| assert_eq!(db.incr("count").unwrap(), 2));
    assert_eq!(db.incr("count").unwrap(), 2);
}

#[cfg(feature = "server")]
#[test]
fn a_child_can_drop_the_parents_server() {
    let db = Db::in_memory().unwrap();
    let server = rungdb::server::Server::options().tcp(([127, 0, 0, 1], 0)).start(&db).unwrap();
    let server = in_child(server, drop);
    let client = redis::Client::open(format!("redis://{}", server.addresses()[0])).unwrap();
    redis::cmd("PING").exec(&mut client.get_connection().unwrap()).unwrap();
}

/// Forks in the middle of a transaction, and dies. Its child lives until its input ends.
#[test]
#[ignore = "the test below runs it as a process"]
fn parent_that_dies_in_its_turn() {
    let path = std::env::var_os("RUNGDB_SHARED_FILE").expect("a file");
    let db = periodic().shared(true).open(path).unwrap();
    db.transaction::<()>(|_| {
        exit_child(fork().is_some() || std::io::stdin().read(&mut [0]).is_ok())
    })
    .unwrap();
}

#[test]
fn a_child_does_not_keep_the_turn_of_a_parent_that_is_killed() {
    let (_folder, path) = scratch();
    let mut parent = crate::inspection::this_program()
        .args(["--ignored", "--exact", "forking::parent_that_dies_in_its_turn"])
        .env("RUNGDB_SHARED_FILE", &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let _keeps_the_child_alive = parent.stdin.take();
    assert!(parent.wait().unwrap().success());
    periodic().shared(true).create(false).open(&path).unwrap().set("k", "v").unwrap();
}
