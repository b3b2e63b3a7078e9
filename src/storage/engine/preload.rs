//! Loading sorted sets in the background after opening, so that their first use need not wait.

use std::cmp::Ordering;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use hashbrown::HashMap;

use super::Engine;
use super::background::MAX_LOCK_WAIT;
use crate::error::Result;
use crate::format::board::{KEY_PREFIX, RankingKey};
use crate::format::codec;
use crate::format::row::{self, Id, KeyEntry, Value};
use crate::storage::state::DbState;
use crate::storage::zset::WantedSet;
use crate::types::Bytes;

/// How many rows are read under one hold of the state lock.
const ROWS_PER_READ: usize = 256;

/// The sorted sets of all leaderboards.
#[derive(Default)]
struct BoardSets {
    /// How to preload each. `None` is not at all.
    wanted: HashMap<Id, Option<WantedSet>>,
    /// For each period of each board, the label and the sets of the latest ranking so far.
    latest: HashMap<Bytes, (Bytes, Vec<Id>)>,
}

impl BoardSets {
    /// Takes note of a row of a board's key. One that is damaged is left for its user to report.
    fn add(&mut self, row: &[u8], value: &[u8]) {
        let Ok(KeyEntry { value: Value::SortedSet(id), .. }) = codec::decode(value) else { return };
        let key = &row[1..];
        self.wanted.insert(id, Some(WantedSet::new(id, Some(key))));
        let Some(RankingKey { board, period, label }) = RankingKey::parse(key) else { return };
        let (latest, ids) = self.latest.entry(Bytes::concat(&[board, b"}", period])).or_default();
        // The labels of a period end in dates, or in numbers without leading zeros.
        match (label.len(), label).cmp(&(latest.len(), latest)) {
            Ordering::Less => _ = self.wanted.insert(id, None),
            Ordering::Equal => ids.push(id),
            Ordering::Greater => {
                *latest = label.into();
                self.wanted
                    .extend(std::mem::replace(ids, vec![id]).into_iter().map(|id| (id, None)));
            }
        }
    }
}

impl Engine {
    /// The job of the preloading thread. Sets with changes in the WAL come first.
    pub(super) fn preload_sets(&self) -> Result<()> {
        let board_sets = self.board_sets()?.wanted;
        let mut loaded = 0;
        let mut load = |id: Id| {
            let wanted = board_sets.get(&id).copied().unwrap_or(Some(WantedSet::new(id, None)));
            let Some(wanted) = wanted else { return };
            let plan = || self.read(|view| Ok(view.state.plan_preload(wanted, loaded)));
            if let Ok(bytes @ 1..) = self.load_set(plan) {
                loaded += bytes;
                self.if_lock_is_free(MAX_LOCK_WAIT, DbState::maintain);
            }
        };
        let changed: Vec<Id> =
            self.read(|view| Ok(view.state.sets.pending_edits.keys().copied().collect()))?;
        changed.into_iter().take_while(|_| !self.background.is_stopping()).for_each(&mut load);
        self.for_each_stored_row(row::starting_with(&[row::SET_LEN]), |row, _| {
            row::parse_id(row).map(|(id, _)| load(id))
        })
    }

    /// Reads the memtables apart from the store, as a scan of both would first sort every changed key.
    fn board_sets(&self) -> Result<BoardSets> {
        let mut sets = BoardSets::default();
        let prefix = row::key(KEY_PREFIX.as_bytes());
        let written: Vec<(Bytes, Bytes)> = self.read(|view| {
            let rows = view.state.written_rows().filter(|(row, _)| row.starts_with(&prefix));
            Ok(rows.map(|(row, value)| (row.clone(), value.clone())).collect())
        })?;
        written.iter().for_each(|(row, value)| sets.add(row, value));
        self.for_each_stored_row(row::starting_with(&prefix), |row, value| {
            sets.add(row, value);
            Ok(())
        })?;
        Ok(sets)
    }

    /// Calls `each`, without the state lock, for the store's rows in `unread` that have not been
    /// deleted since, until the engine stops.
    fn for_each_stored_row(
        &self,
        mut unread: Range<Bytes>,
        mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut rows: Vec<(Bytes, Bytes)> = Vec::new();
            self.read(|view| {
                view.state.store().scan(&unread, false, &mut |row, value| {
                    let row = Bytes::from(row);
                    if !view.state.has_deleted(&row) {
                        rows.push((row, value.into()));
                    }
                    Ok(if rows.len() < ROWS_PER_READ { Continue(()) } else { Break(()) })
                })
            })?;
            let Some((last, _)) = rows.last() else { return Ok(()) };
            unread.start = row::after(last);
            for (row, value) in &rows {
                if self.background.is_stopping() {
                    return Ok(());
                }
                each(row, value)?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use crate::algo::sorted_set::Indexes;
    use crate::format::row::Value;
    use crate::leaderboard::{Period, SubmitOptions};
    use crate::{Db, Indexing, Leaderboard, Result};

    /// Each resident set's key, and whether it has a rank tree.
    fn resident(db: &Db) -> Result<Vec<(String, bool)>> {
        let keys = db.keys("*")?;
        db.with_view(|view| {
            let mut found = Vec::new();
            for key in &keys {
                if let Some(Value::SortedSet(id)) = view.entry(key)?.map(|entry| entry.value)
                    && let Some(set) = view.loaded_set(id)
                    && !key.ends_with(b"rankings")
                {
                    found.push((key.to_string(), set.indexes() == Indexes::Both));
                }
            }
            found.sort();
            Ok(found)
        })
    }

    #[test]
    fn a_set_that_was_deleted_since_the_last_checkpoint_is_not_preloaded() -> Result<()> {
        let db = Db::in_memory()?;
        db.zadd("deleted", "ada", 1.0)?;
        db.zadd("kept", "ada", 1.0)?;
        db.release_memory()?;
        db.del("deleted")?;
        db.engine().preload_sets()?;
        assert_eq!(db.info()?.sorted_set_loads, 1);
        Ok(())
    }

    #[test]
    fn only_the_latest_rankings_are_preloaded_and_only_their_orders_have_trees() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let day = |number: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(number * 86_400);
        let options = Db::options().indexing(Indexing::FirstUse).clock(move || day(9));
        let open = || options.clone().open(folder.path().join("db"));
        let settings = Leaderboard::settings().periods([Period::Day, Period::AllTime]);
        let db = open()?;
        for (name, days) in [("a", 5..10), ("ab", 3..5)] {
            let board = settings.open(&db, name)?;
            for number in days.rev() {
                board.submit_with("ada", number, &SubmitOptions::new().at(day(number)))?;
            }
        }
        db.zadd("plain:turns", "ada", 1.0)?;
        let has_right_indexes = |(key, has_tree): &(String, bool)| {
            *has_tree == (key.ends_with(":order") || key == "plain:turns")
        };
        assert!(resident(&db)?.iter().all(has_right_indexes));
        db.close()?;

        let db = open()?;
        db.engine().preload_sets()?;
        let preloaded = resident(&db)?;
        assert!(preloaded.iter().all(has_right_indexes));
        let with_trees = Vec::from_iter(preloaded.iter().filter(|it| it.1).map(|it| &*it.0));
        let expected = [
            "plain:turns",
            "{lb:ab}:all:order",
            "{lb:ab}:day:1970-01-05:order",
            "{lb:a}:all:order",
            "{lb:a}:day:1970-01-10:order",
        ];
        assert_eq!((with_trees, preloaded.len()), (expected.to_vec(), 9));

        db.release_memory()?;
        assert_eq!(settings.open(&db, "a")?.standing("ada")?.map(|it| it.rank), Some(1));
        db.set("a write", "takes in what reads have loaded")?;
        let loaded = resident(&db)?;
        assert!(loaded.len() == 2 && loaded.iter().all(has_right_indexes), "{loaded:?}");
        // A tree is built for whoever asks all the same.
        assert_eq!(db.zrank("{lb:a}:all:turns", "ada")?, Some(0));
        Ok(())
    }
}
