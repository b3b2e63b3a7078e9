//! Small released files that are written in two stages. The crashed file has the first stage in its
//! store and the second in its log. The closed file has both in its store.

use std::fs;
use std::time::Duration;

use rungdb::leaderboard::Ranking;
use rungdb::{Db, Indexing, Leaderboard};

use super::{WRITTEN, record};
use crate::{Clock, crash, scratch, time};

/// What must hold of a pair of files, with the clock ten seconds after they were written.
pub struct Expected {
    /// Reads the file, and writes nothing.
    pub contents: fn(&Db),
    /// Each goes on in a fresh copy of the file, from what no read shows.
    pub sequels: &'static [fn(&Db, &Clock)],
}

/// A file that was closed, and a copy of it from while it was open.
pub struct Files {
    pub closed: Vec<u8>,
    pub crashed: Vec<u8>,
}

impl Files {
    /// `first` sets the clock as it goes. During `second` the clock stands at [`WRITTEN`].
    pub fn write(first: impl FnOnce(&Db, &Clock), second: impl FnOnce(&Db, &Clock)) -> Self {
        let (_folder, path) = scratch();
        let clock = Clock::at("2026-01-01T12:00Z");
        let db = clock.options().open(&path).unwrap();
        first(&db, &clock);
        db.compact().and_then(|()| db.close()).unwrap();

        clock.set(time(WRITTEN));
        let db = clock.options().open(&path).unwrap();
        let checkpoints = db.info().unwrap().checkpoints;
        second(&db, &clock);
        let crashed = fs::read(crash(&mut path.clone())).unwrap();
        assert_eq!(db.info().unwrap().checkpoints, checkpoints, "it must all be in the log");
        db.compact().and_then(|()| db.close()).unwrap();
        Self { closed: fs::read(path).unwrap(), crashed }
    }

    /// With `RUNGDB_RECORD=1`, keeps them unless there are files of that name.
    pub fn record(&self, name: &str) {
        record(&format!("{name}-closed.db"), &self.closed);
        record(&format!("{name}-crashed.db"), &self.crashed);
    }
}

impl Expected {
    pub fn assert_of_both(&self, files: &Files) {
        self.assert_of(&files.closed, false);
        self.assert_of(&files.crashed, true);
    }

    pub fn assert_of(&self, bytes: &[u8], has_log: bool) {
        let (_folder, path) = scratch();
        let options = just_after_writing().options();
        fs::write(&path, bytes).unwrap();
        let assert_whole = |db: Db| {
            (self.contents)(&db);
            assert_eq!(db.check().unwrap().problems, []);
            db.close().unwrap();
        };

        let db = options.clone().read_only(true).indexing(Indexing::FirstUse).open(&path).unwrap();
        assert_eq!(db.info().unwrap().log_used_bytes > 0, has_log);
        assert_whole(db);
        assert!(fs::read(&path).unwrap() == bytes, "reading changed the file");

        // The second time it is as this version has closed it.
        for _ in 0..2 {
            assert_whole(options.open(&path).unwrap());
        }
        self.sequels.iter().for_each(|sequel| go_on_in(bytes, sequel));
    }
}

pub fn just_after_writing() -> Clock {
    let clock = Clock::at(WRITTEN);
    clock.advance(Duration::from_secs(10));
    clock
}

/// Runs `sequel` in a file with `bytes`, which must pass the check afterwards.
pub fn go_on_in(bytes: &[u8], sequel: impl FnOnce(&Db, &Clock)) {
    let (_folder, path) = scratch();
    fs::write(&path, bytes).unwrap();
    let clock = just_after_writing();
    let db = clock.options().open(&path).unwrap();
    sequel(&db, &clock);
    assert_eq!(db.check().unwrap().problems, []);
}

pub fn board(db: &Db, name: &str) -> Leaderboard {
    Leaderboard::find(db, name).unwrap().unwrap()
}

/// The whole ranking as text, with any tie-breakers and metadata: `1 ada 7 [2.0] "replay", 2 bo 6`.
pub fn shown(ranking: &Ranking) -> String {
    let entries = ranking.top(100).unwrap().into_iter().map(|entry| {
        let mut text = format!("{} {} {}", entry.rank, entry.member, entry.score);
        if !entry.tie_breakers.is_empty() {
            text += &format!(" {:?}", entry.tie_breakers);
        }
        text.extend(entry.metadata.map(|metadata| format!(" \"{metadata}\"")));
        text
    });
    Vec::from_iter(entries).join(", ")
}

/// Asserts that a board has these keys, which `docs/leaderboard-format.md` names, among others.
#[track_caller]
pub fn assert_has_keys(db: &Db, name: &str, suffixes: &str) {
    for suffix in suffixes.split_whitespace() {
        assert!(db.exists(format!("{{lb:{name}}}:{suffix}")).unwrap(), "{name} lacks {suffix}");
    }
}
