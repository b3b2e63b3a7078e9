//! The async handle and the streams. Many tests poll by hand, so that they decide what has happened when a
//! future is dropped.

use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use futures_lite::StreamExt;
use futures_lite::future::{block_on, poll_once};
use rungdb::asynchronous::AsyncDb;
use rungdb::leaderboard::{Entry, Period};
use rungdb::{Bytes, Db, Error, ErrorKind, Event, Leaderboard, ListEnd, Result, ZEnd};

use crate::{Clock, HOUR, scratch, seeded};

const FOREVER: Duration = Duration::MAX;

fn in_memory() -> (Db, AsyncDb) {
    let db = Db::in_memory().unwrap();
    (db.clone(), db.into())
}

struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

/// Polls a future that must not be ready, and returns what its waker signals.
fn start<T>(future: Pin<&mut impl Future<Output = T>>) -> mpsc::Receiver<()> {
    let (signal, woken) = mpsc::channel();
    let waker = Waker::from(Arc::new(Signal(signal)));
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    woken
}

/// Runs `body` while another thread is in a transaction.
fn beside_a_transaction<T>(db: &Db, body: impl FnOnce() -> T) -> T {
    let (begun, has_begun) = mpsc::channel();
    thread::scope(|scope| {
        let (_end, has_ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            db.transaction(|_| {
                begun.send(()).unwrap();
                Ok(has_ended.recv())
            })
        });
        has_begun.recv().unwrap();
        body()
    })
}

/// Has a pop make its first attempt, and does not let it see the result.
fn attempt<T>(db: &Db, pop: Pin<&mut impl Future<Output = T>>) {
    beside_a_transaction(db, || start(pop)).recv().unwrap();
}

fn items(db: &Db, key: &str) -> Vec<Bytes> {
    db.lrange(key, 0, -1).unwrap()
}

#[test]
fn the_file_is_free_as_soon_as_the_last_handle_is_dropped() {
    let (_folder, path) = scratch();
    for round in 1..=20 {
        block_on(async {
            let db = AsyncDb::open(&path).await.unwrap();
            assert_eq!(db.transaction(|tx| tx.incr("opened")).await.unwrap(), round);
            assert!(db.read(|reader| reader.exists("opened")).await.unwrap());
            assert_eq!(db.blpop(["none"], Duration::ZERO).await.unwrap(), None);
        });
    }
}

#[test]
fn waiting_transactions_share_syncs_in_order_and_fail_alone() {
    let (_folder, path) = scratch();
    let db = Db::open(path).unwrap();
    let awaited = AsyncDb::from(db.clone());
    // Commits are announced once they are synced, so a transaction that finds any has followed a sync.
    let synced = Arc::new(db.changes("log").unwrap());
    let push = |number: u32| {
        let synced = synced.clone();
        Box::pin(awaited.transaction(move |tx| {
            tx.rpush("log", number.to_string())?;
            if number % 10 == 3 {
                tx.incr("log")?;
            }
            Ok(std::iter::from_fn(|| synced.recv(Duration::ZERO).unwrap()).count() > 0)
        }))
    };
    let mut pushes = Vec::from_iter((0..200).map(push));
    beside_a_transaction(&db, || pushes.iter_mut().for_each(|push| drop(start(push.as_mut()))));
    let mut syncs = 1;
    for (number, push) in pushes.into_iter().enumerate() {
        let result = block_on(push).map_err(|error| error.kind());
        assert_eq!(result.err(), (number % 10 == 3).then_some(ErrorKind::WrongType));
        syncs += u32::from(result == Ok(true));
    }
    let kept = (0..200).filter(|number| number % 10 != 3).map(|it| Bytes::from(it.to_string()));
    assert_eq!(items(&db, "log"), Vec::from_iter(kept));
    assert!(syncs <= 51, "{syncs} syncs for 180 commits");
}

#[test]
fn each_waiting_transaction_has_its_own_time_and_serves_blocked_pops_before_the_next() {
    let clock = Clock::at("2027-01-01T00:00Z");
    let db = clock.options().in_memory().unwrap();
    let awaited = AsyncDb::from(db.clone());
    let mut pop = pin!(awaited.blpop(["jobs"], FOREVER));
    attempt(&db, pop.as_mut());
    let slow_clock = clock.clone();
    let mut slow = pin!(awaited.transaction(move |tx| {
        tx.time().and(tx.rpush("jobs", "resize"))?;
        slow_clock.advance(HOUR);
        Ok(())
    }));
    let mut next = pin!(awaited.transaction(|tx| Ok((tx.time()?, tx.lpop("jobs")?))));
    beside_a_transaction(&db, || (start(slow.as_mut()), start(next.as_mut())));
    assert_eq!(block_on(next).unwrap(), (clock.now(), None));
    assert_eq!(block_on(pop).unwrap(), Some(("jobs".into(), "resize".into())));
}

#[test]
fn a_panic_reaches_its_own_task_and_no_other() {
    let (db, awaited) = in_memory();
    let mut before = pin!(awaited.transaction(|tx| tx.set("before", "1")));
    let mut panicking = pin!(awaited.transaction::<()>(|tx| {
        tx.set("undone", "1")?;
        std::panic::resume_unwind(Box::new("on purpose"))
    }));
    beside_a_transaction(&db, || (start(before.as_mut()), start(panicking.as_mut())));
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| block_on(panicking)));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"on purpose"));
    block_on(before).unwrap();
    assert_eq!(block_on(awaited.call(|db| db.keys("*"))).unwrap(), ["before"]);
}

#[test]
fn a_transaction_that_is_dropped_before_it_begins_never_runs() {
    let (db, awaited) = in_memory();
    beside_a_transaction(&db, || start(pin!(awaited.transaction(|tx| tx.set("dropped", "1")))));
    assert!(!block_on(awaited.transaction(|tx| tx.exists("dropped"))).unwrap());
}

#[test]
fn a_closed_database_fails_each_kind_of_call() {
    let (_, db) = in_memory();
    block_on(async {
        db.close().await.unwrap();
        let own: Result<(), Box<Error>> = db.try_transaction(|_| Ok(())).await;
        assert_eq!(own.unwrap_err().kind(), ErrorKind::Closed);
        assert_eq!(db.read(|it| it.dbsize()).await.unwrap_err().kind(), ErrorKind::Closed);
        assert_eq!(db.blpop(["jobs"], FOREVER).await.unwrap_err().kind(), ErrorKind::Closed);
    });
}

#[test]
fn pops_wait_in_order_and_time_out() {
    let (db, awaited) = in_memory();
    let mut pops = Vec::from_iter((0..100).map(|_| Box::pin(awaited.blpop(["a", "b"], FOREVER))));
    pops.iter_mut().for_each(|pop| attempt(&db, pop.as_mut()));
    assert_eq!(block_on(awaited.brpop(["b"], Duration::from_millis(5))).unwrap(), None);
    db.rpush_many("b", (0..100).map(|number| number.to_string())).unwrap();
    for (number, pop) in pops.into_iter().enumerate() {
        assert_eq!(block_on(pop).unwrap(), Some(("b".into(), number.to_string().into())));
    }
    db.set("a", "text").unwrap();
    assert_eq!(block_on(awaited.blpop(["a"], FOREVER)).unwrap_err().kind(), ErrorKind::WrongType);
}

#[test]
fn a_dropped_pop_puts_its_items_back_in_order_with_their_expiry() {
    let db = Clock::at("2027-01-01T00:00Z").options().in_memory().unwrap();
    let awaited = AsyncDb::from(db.clone());
    db.rpush_many("jobs", ["a", "b", "c"]).and(db.expire("jobs", HOUR)).unwrap();
    for (end, count) in [(ListEnd::Left, 2), (ListEnd::Right, 2), (ListEnd::Left, 3)] {
        let mut pop = Box::pin(awaited.blmpop(["none", "jobs"], end, count, FOREVER));
        attempt(&db, pop.as_mut());
        assert_eq!(db.llen("jobs").unwrap(), 3 - count);
        drop(pop);
        assert_eq!(items(&db, "jobs"), ["a", "b", "c"]);
        assert_eq!(db.ttl("jobs").unwrap(), Some(HOUR));
    }

    db.rpush("taken", "a").unwrap();
    let mut moving =
        Box::pin(awaited.blmove("jobs", "taken", ListEnd::Left, ListEnd::Right, FOREVER));
    attempt(&db, moving.as_mut());
    db.rpush("taken", "later").unwrap();
    drop(moving);
    assert_eq!(items(&db, "jobs"), ["a", "b", "c"]);
    assert_eq!(items(&db, "taken"), ["a", "later"]);

    db.zadd_many("due", [("x", 1.0), ("y", 2.0)]).unwrap();
    let mut pop = Box::pin(awaited.bzmpop(["due"], ZEnd::Min, 2, FOREVER));
    attempt(&db, pop.as_mut());
    db.zadd("due", "y", 9.0).unwrap();
    drop(pop);
    assert_eq!(db.zrange("due", 0, -1).unwrap(), [("x".into(), 1.0), ("y".into(), 9.0)]);
}

#[test]
fn a_dropped_pop_waits_past_the_busy_timeout_to_put_its_item_back() {
    let (_folder, path) = scratch();
    let options = crate::periodic().shared(true).busy_timeout(Duration::ZERO);
    let [db, other] = [(); 2].map(|()| options.open(&path).unwrap());
    let awaited = AsyncDb::from(db.clone());
    db.rpush("jobs", "draw").unwrap();
    let mut pop = Box::pin(awaited.blpop(["jobs"], FOREVER));
    attempt(&db, pop.as_mut());
    std::thread::scope(|scope| {
        other.transaction(|tx| {
            scope.spawn(|| drop(pop));
            std::thread::sleep(Duration::from_millis(50));
            tx.llen("jobs").map(|len| assert_eq!(len, 0))
        })
    })
    .unwrap();
    let other = options.busy_timeout(FOREVER).open(&path).unwrap();
    assert_eq!(other.blpop(["jobs"], FOREVER).unwrap().unwrap().1, "draw");
}

#[test]
fn an_item_that_is_put_back_goes_to_the_next_in_the_queue() {
    let (db, awaited) = in_memory();
    let [mut first, mut second] = [(); 2].map(|()| Box::pin(awaited.bzpopmin(["due"], FOREVER)));
    attempt(&db, first.as_mut());
    attempt(&db, second.as_mut());
    db.zadd("due", "x", 1.0).unwrap();
    let woken = start(second.as_mut());
    drop(first);
    woken.recv().unwrap();
    assert_eq!(block_on(second).unwrap(), Some(("due".into(), "x".into(), 1.0)));
}

#[test]
fn a_pop_can_be_dropped_inside_a_transaction_or_by_its_own_waker() {
    struct DropsTask(std::sync::Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>);
    impl Wake for DropsTask {
        fn wake(self: Arc<Self>) {
            self.0.lock().unwrap().take();
        }
    }
    let (db, awaited) = in_memory();
    db.rpush("jobs", "first").unwrap();
    let mut pop = Box::pin(awaited.blpop(["jobs"], FOREVER));
    attempt(&db, pop.as_mut());
    db.transaction(|tx| {
        drop(pop);
        tx.dbsize()
    })
    .unwrap();
    assert_eq!(db.blpop(["jobs"], FOREVER).unwrap().unwrap().1, "first");

    let owned = awaited.clone();
    let mut pop = Box::pin(async move { drop(owned.blpop(["jobs"], FOREVER).await) });
    attempt(&db, pop.as_mut());
    let task = Arc::new(DropsTask(Default::default()));
    assert!(pop.as_mut().poll(&mut Context::from_waker(&task.clone().into())).is_pending());
    *task.0.lock().unwrap() = Some(pop);
    db.rpush("jobs", "second").unwrap();
    assert_eq!(db.blpop(["jobs"], FOREVER).unwrap().unwrap().1, "second");
}

#[test]
fn closing_or_suspending_puts_back_what_a_pop_has_not_returned() {
    for kind in [ErrorKind::Closed, ErrorKind::Suspended] {
        let (_folder, path) = scratch();
        let db = Db::open(&path).unwrap();
        let awaited = AsyncDb::from(db.clone());
        let mut pops = [(); 4].map(|()| Box::pin(awaited.blpop(["jobs"], FOREVER)));
        pops.iter_mut().for_each(|pop| attempt(&db, pop.as_mut()));
        db.rpush_many("jobs", ["a", "b", "c"]).unwrap();
        if kind == ErrorKind::Closed { db.close() } else { db.suspend() }.unwrap();
        assert_eq!(pops.map(|pop| block_on(pop).unwrap_err().kind()), [kind; 4]);
        assert_eq!(items(&Db::open(&path).unwrap(), "jobs"), ["a", "b", "c"]);
    }
}

#[test]
fn pops_that_are_cancelled_at_random_take_each_item_once() {
    const ITEMS: u32 = 500;
    let mut rng = seeded();
    let (db, awaited) = in_memory();
    let consume = |mut rng: fastrand::Rng| {
        let mut taken = Vec::new();
        while !db.exists("done").unwrap() || db.exists("jobs").unwrap() {
            let mut pop = pin!(awaited.blpop(["jobs"], FOREVER));
            for _ in 0..rng.u32(1..6) {
                if let Some(popped) = block_on(poll_once(&mut pop)) {
                    taken.push(popped.unwrap().unwrap().1.parse::<u32>().unwrap());
                    break;
                }
                thread::sleep(Duration::from_micros(rng.u64(..200)));
            }
        }
        taken
    };
    let mut taken: Vec<_> = thread::scope(|scope| {
        let consumers =
            [rng.fork(), rng.fork(), rng.fork()].map(|rng| scope.spawn(|| consume(rng)));
        for number in 0..ITEMS {
            db.rpush("jobs", number.to_string()).unwrap();
            thread::sleep(Duration::from_micros(rng.u64(..300)));
        }
        db.set("done", "").unwrap();
        consumers.into_iter().flat_map(|consumer| consumer.join().unwrap()).collect()
    });
    taken.sort_unstable();
    assert_eq!(taken, Vec::from_iter(0..ITEMS));
}

#[test]
fn a_stream_of_changes_keeps_its_events_through_a_cancelled_wait_and_ends_when_closed() {
    let (db, _) = in_memory();
    let subscription = db.changes("*").unwrap();
    let closer = subscription.closer();
    let mut changes = subscription.into_stream();
    let woken = start(pin!(changes.next()));
    db.set("a", "1").unwrap();
    woken.recv().unwrap();
    assert_eq!(block_on(changes.next()), Some(Event::Written("a".into())));
    let woken = start(pin!(changes.next()));
    closer.close();
    woken.recv().unwrap();
    db.set("b", "1").unwrap();
    assert_eq!(block_on(changes.next()), None);
}

fn names(entries: Option<Result<Vec<Entry>>>) -> Vec<Bytes> {
    Vec::from_iter(entries.unwrap().unwrap().into_iter().map(|entry| entry.member))
}

#[test]
fn a_live_stream_follows_writes_and_the_clock_and_outlasts_a_suspension() {
    let (_folder, path) = scratch();
    let clock = Clock::at("2027-01-01T23:59:59.990Z");
    let db = clock.options().open(&path).unwrap();
    let board = Leaderboard::settings().periods([Period::Day]).open(&db, "daily").unwrap();
    let mut leaders = board.watch_top(2).unwrap().into_stream();
    assert!(names(block_on(leaders.next())).is_empty());
    board.submit("ada", 5).and(board.submit("bo", 7)).unwrap();
    assert_eq!(names(block_on(leaders.next())), ["bo", "ada"]);
    clock.advance(HOUR);
    assert!(names(block_on(leaders.next())).is_empty());

    board.submit("cy", 1).and_then(|_| db.suspend()).unwrap();
    for _ in 0..20 {
        assert!(block_on(poll_once(leaders.next())).is_none());
        thread::sleep(Duration::from_millis(1));
    }
    db.resume().unwrap();
    assert_eq!(names(block_on(leaders.next())), ["cy"]);
    db.close().unwrap();
    assert!(block_on(leaders.next()).is_none());
}

#[test]
fn the_futures_and_streams_can_move_between_threads() {
    fn first_poll<T>(future: impl Future<Output = T> + Send) -> Poll<T> {
        pin!(future).poll(&mut Context::from_waker(Waker::noop()))
    }
    let (db, awaited) = in_memory();
    let mut leaders = Leaderboard::open(&db, "board").unwrap().watch_top(1).unwrap().into_stream();
    let mut changes = db.changes("*").unwrap().into_stream();
    let polled = first_poll(async {
        awaited.blpop(["jobs"], FOREVER).await?;
        awaited.transaction(|tx| tx.incr("n")).await?;
        awaited.read(|reader| reader.get("n")).await?;
        changes.next().await;
        leaders.next().await.transpose()
    });
    assert!(polled.is_pending());
}
