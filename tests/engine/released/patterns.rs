//! The keys of a queue, a lock, rate limiters and a history, which an app's next version must go on with.

use std::time::Duration;

use rungdb::Db;
use rungdb::patterns::{History, Lock, Queue, RateLimiter};

use super::WRITTEN;
use super::stages::{Expected, Files};
use crate::{Clock, HOUR, time};

const MINUTE: Duration = Duration::from_secs(60);

const EXPECTED: Expected = Expected {
    contents,
    sequels: &[
        jobs_come_when_they_are_due,
        a_lease_ends_on_time,
        a_lease_is_no_longer_for_a_clock_that_goes_back,
        attempts_still_count,
    ],
};

fn queue() -> Queue {
    Queue::new("mail", MINUTE)
}

fn lock() -> Lock {
    Lock::new("lock", MINUTE)
}

fn limiters() -> [RateLimiter; 2] {
    [RateLimiter::sliding("sliding", 2, MINUTE), RateLimiter::fixed("fixed", 2, MINUTE)]
}

fn history() -> History {
    History::new("seen", 5)
}

fn first_stage(db: &Db, clock: &Clock) {
    history().record(db, "first").unwrap();
    queue().push(db, "taken").unwrap();
    // The clock is a day ahead, so the second stage restarts this delay.
    clock.set(time(WRITTEN) + 24 * HOUR);
    queue().push_after(db, "delayed", HOUR).unwrap();
}

fn second_stage(db: &Db, _: &Clock) {
    history().record(db, "second").unwrap();
    assert_eq!(queue().try_take(db).unwrap().unwrap().payload, "taken");
    assert!(lock().try_acquire(db).unwrap().is_some());
    limiters().iter().for_each(|limiter| assert!(limiter.attempt(db, "ada").unwrap().is_allowed));
}

fn contents(db: &Db) {
    assert_eq!(queue().count(db).unwrap(), 2);
    assert_eq!(db.exists_many(["mail:scheduled", "mail:restarted", "lock"]).unwrap(), 3);
    assert_eq!(
        history().page(db, 0, 5).unwrap(),
        [("second".into(), time(WRITTEN)), ("first".into(), time("2026-01-01T12:00Z"))]
    );
}

fn jobs_come_when_they_are_due(db: &Db, clock: &Clock) {
    let take = || {
        let job = queue().try_take(db).unwrap()?;
        assert!(queue().ack(db, &job).unwrap());
        Some((job.id, job.payload, job.deliveries))
    };
    assert_eq!(take(), None);
    clock.advance(MINUTE);
    assert_eq!([take(), take()], [Some((1, "taken".into(), 2)), None]);
    clock.advance(HOUR);
    assert_eq!(take(), Some((2, "delayed".into(), 1)));
    assert_eq!(queue().push(db, "next").unwrap(), 3);
}

fn a_lease_ends_on_time(db: &Db, clock: &Clock) {
    assert!(lock().try_acquire(db).unwrap().is_none());
    clock.advance(MINUTE);
    assert!(lock().try_acquire(db).unwrap().is_some());
}

fn a_lease_is_no_longer_for_a_clock_that_goes_back(db: &Db, clock: &Clock) {
    clock.set(time(WRITTEN) - 24 * HOUR);
    assert!(lock().try_acquire(db).unwrap().is_none());
    clock.advance(2 * MINUTE);
    assert!(lock().try_acquire(db).unwrap().is_some());
}

fn attempts_still_count(db: &Db, _: &Clock) {
    for limiter in limiters() {
        assert!(limiter.attempt(db, "ada").unwrap().is_allowed);
        let third = limiter.attempt(db, "ada").unwrap();
        assert_eq!((third.is_allowed, third.retry_after), (false, Duration::from_secs(50)));
    }
}

#[test]
fn a_closed_file_is_whole() {
    EXPECTED.assert_of(include_bytes!("../../released/patterns-closed.db"), false);
}

#[test]
fn a_crashed_file_is_whole() {
    EXPECTED.assert_of(include_bytes!("../../released/patterns-crashed.db"), true);
}

#[test]
fn the_same_files_are_whole_when_written_now() {
    let files = Files::write(first_stage, second_stage);
    EXPECTED.assert_of_both(&files);
    files.record("patterns");
}
