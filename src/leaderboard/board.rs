//! The public handle to a board: opening it, and the calls that write to it.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::audit;
use super::key_names::{self, ALL_SETTINGS};
use super::layout::BoardLayout;
use super::period::Period;
use super::ranking::Ranking;
#[cfg(feature = "redis")]
use super::remote::RedisBoard;
use super::results::Submitted;
use super::score::Score;
use super::settings::{Keep, Settings, Ties, Unit, WeekStart, Wins};
use super::store::{BoardBackend, Store};
use super::stored_board::StoredBoard;
use super::submission::{NewScore, SubmitOptions};
use super::writes;
use crate::db::{Db, Writer};
use crate::error::{Error, Result};
use crate::types::Bytes;

/// A leaderboard, which ranks members by score in one or more periods. Clones are cheap, and can be
/// sent to other threads.
///
/// It derefs to the [`Ranking`] of its first period, which has the methods that read.
///
/// ```
/// # let db = rungdb::Db::in_memory()?;
/// let board = rungdb::Leaderboard::open(&db, "arcade")?;
/// board.submit("ada", 120)?;
/// let bo = board.submit("bo", 150)?;
/// assert_eq!((bo.rank, bo.is_new_best), (Some(1), true));
/// for entry in board.top(10)? {
///     println!("{}. {} {}", entry.rank, entry.member, entry.score);
/// }
/// # Ok::<(), rungdb::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Leaderboard(pub(super) Ranking<'static>);

impl Settings {
    /// Opens the board with this name, which may be any bytes, and creates it if it does not exist.
    ///
    /// The settings are stored with the board. It is an error if the board exists with other
    /// settings, or if these are invalid, as with an unknown time zone. To change a board's
    /// settings, use [`migrate`](Self::migrate).
    pub fn open(&self, store: &impl Store, name: impl AsRef<[u8]>) -> Result<Leaderboard> {
        let board = Leaderboard::new(store.backend(), BoardLayout::new(name.as_ref(), self)?);
        let Ranking { layout, backend, .. } = &board.0;
        if !layout.check_stored_settings(backend.get(&layout.settings_key)?)? {
            match backend {
                BoardBackend::File(db) => {
                    db.transaction(|tx| writes::create_if_missing(tx, layout))?
                }
                #[cfg(feature = "redis")]
                BoardBackend::Redis(redis) => RedisBoard::new(redis, layout).create_if_missing()?,
            }
        }
        board.repair_partial_expiry();
        Ok(board)
    }

    /// Like [`open`](Self::open), as part of the transaction `tx` on `db`. If that rolls back, a
    /// board that this call created is gone too.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// db.transaction(|tx| {
    ///     let board = rungdb::Leaderboard::settings().open_in(&db, tx, "arcade")?;
    ///     board.submit_in(tx, "ada", 120)
    /// })?;
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn open_in(&self, db: &Db, tx: &Writer, name: impl AsRef<[u8]>) -> Result<Leaderboard> {
        let board = Leaderboard::new(
            BoardBackend::File(db.clone()),
            BoardLayout::new(name.as_ref(), self)?,
        );
        board.check_writer(tx)?.transaction(|tx| writes::create_if_missing(tx, &board.0.layout))?;
        Ok(board)
    }
}

impl Leaderboard {
    pub(super) fn new(backend: BoardBackend, layout: BoardLayout) -> Self {
        Self(Ranking::new(Arc::new(layout), backend, 0))
    }

    /// [Opens](Settings::open) a board with the default settings: all-time, where the highest of
    /// each member's scores counts, and ties go to whoever got there first.
    pub fn open(store: &impl Store, name: impl AsRef<[u8]>) -> Result<Self> {
        Self::settings().open(store, name)
    }

    /// Returns the default settings, to be changed and then [opened](Settings::open).
    pub fn settings() -> Settings {
        Settings::default()
    }

    /// Opens the board with this name with the settings that it has stored. Returns `None` if there
    /// is no such board.
    pub fn find(store: &impl Store, name: impl AsRef<[u8]>) -> Result<Option<Self>> {
        let name = name.as_ref();
        let key = key_names::settings_key(name);
        let backend = store.backend();
        let Some(text) = backend.get(&key)? else { return Ok(None) };
        let layout = Settings::parse(&text).and_then(|settings| BoardLayout::new(name, &settings));
        Ok(Some(Self::new(backend, layout.map_err(|error| error.at_key(&key))?)))
    }

    /// The names of all boards in `store`.
    pub fn names(store: &impl Store) -> Result<Vec<Bytes>> {
        Self::names_among(|glob| store.backend().keys(glob))
    }

    /// The names of all boards, given a function that lists the keys which match a glob.
    pub(crate) fn names_among(keys: impl FnOnce(&str) -> Result<Vec<Bytes>>) -> Result<Vec<Bytes>> {
        Ok(keys(ALL_SETTINGS)?.iter().filter_map(|key| key_names::board_name_in(key)).collect())
    }

    /// The board's name.
    pub fn name(&self) -> &Bytes {
        &self.0.layout.name
    }

    /// The board's settings, to compare, to display, or to open another board with.
    pub fn stored_settings(&self) -> &Settings {
        &self.0.layout.settings
    }

    /// Whether higher or lower scores are better on this board.
    pub fn wins(&self) -> Wins {
        self.0.layout.settings.wins
    }

    /// What the board keeps of a member's scores: the best, the latest or their sum.
    pub fn keep(&self) -> Keep {
        self.0.layout.settings.keep
    }

    /// How the board ranks equal scores.
    pub fn ties(&self) -> Ties {
        self.0.layout.settings.ties
    }

    /// For each of the board's [tie-breakers](Settings::tie_breakers), whether higher or lower is better.
    pub fn tie_breakers(&self) -> &[Wins] {
        &self.0.layout.settings.tie_breakers
    }

    /// How many members each ranking keeps at most, if there is a limit.
    pub fn cap(&self) -> Option<u64> {
        self.0.layout.settings.cap
    }

    /// The board's periods, in the order in which its settings give them.
    pub fn periods(&self) -> &[Period] {
        &self.0.layout.settings.periods
    }

    /// How long `period` stays readable after its end. `None` if it stays for good, or is not one
    /// of the board's.
    pub fn retention(&self, period: Period) -> Option<Duration> {
        self.0.layout.settings.retention(period)
    }

    /// Whether the rankings of `period` [stay until they are settled](Settings::retain_until_settled).
    pub fn is_retained_until_settled(&self, period: Period) -> bool {
        self.0.layout.settings.is_retained_until_settled(period)
    }

    /// The first day of the board's weeks.
    pub fn week_start(&self) -> WeekStart {
        self.0.layout.settings.week_start
    }

    /// The name of the board's time zone.
    pub fn time_zone(&self) -> &str {
        &self.0.layout.settings.time_zone
    }

    /// Whether the board keeps its [history](Settings::history).
    pub fn has_history(&self) -> bool {
        self.0.layout.settings.has_history
    }

    /// How [late](Settings::late_limit) a score may come, if there is a limit.
    pub fn late_limit(&self) -> Option<Duration> {
        self.0.layout.settings.late_limit
    }

    /// What the board's scores [measure](Settings::unit).
    pub fn unit(&self) -> Unit {
        self.0.layout.settings.unit
    }

    /// A glob that matches the board's keys and no others, for [`Db::changes`](crate::Db::changes).
    pub fn key_pattern(&self) -> Bytes {
        self.0.layout.key_pattern()
    }

    /// The ranking of one of the board's periods. Any other period is an error.
    pub fn period(&self, period: Period) -> Result<Ranking<'static>> {
        let Some(period_index) = self.periods().iter().position(|&own| own == period) else {
            let own = Vec::from_iter(self.periods().iter().map(Period::to_string)).join(", ");
            let name = self.name();
            return Err(Error::invalid(format!(
                "the leaderboard {name:?} has no period {period}, only {own}"
            )));
        };
        Ok(Ranking::new(self.0.layout.clone(), self.0.backend.clone(), period_index))
    }

    /// Submits a score to all periods in one commit, and returns the member's old and new rank and
    /// score in each.
    ///
    /// A [`Score`] or a sum beyond 2^53 is an error, and changes nothing. On Redis, if the
    /// connection [breaks](crate::ErrorKind::Io), the score has counted in all periods or in none.
    pub fn submit(&self, member: impl AsRef<[u8]>, score: impl Score) -> Result<Submitted> {
        self.submit_with(member, score, &SubmitOptions::new())
    }

    /// Like [`submit`](Self::submit), with a time, an id or metadata.
    pub fn submit_with(
        &self,
        member: impl AsRef<[u8]>,
        score: impl Score,
        options: &SubmitOptions,
    ) -> Result<Submitted> {
        match &self.0.backend {
            BoardBackend::File(db) => self.submit_in_with(db, member, score, options),
            #[cfg(feature = "redis")]
            BoardBackend::Redis(_) => Ok(self.submit_many([(member, score, options)])?.remove(0)),
        }
    }

    /// Submits many scores in one commit, in their order, and returns what each did. If any is refused,
    /// none counts.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// # let board = rungdb::Leaderboard::open(&db, "arcade")?;
    /// let options = rungdb::leaderboard::SubmitOptions::new();
    /// board.submit_many([("ada", 120, &options), ("bo", 150, &options)])?;
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn submit_many(
        &self,
        submissions: impl IntoIterator<
            Item = (impl AsRef<[u8]>, impl Score, impl Borrow<SubmitOptions>),
        >,
    ) -> Result<Vec<Submitted>> {
        let layout = &*self.0.layout;
        let given = Vec::from_iter(submissions);
        let scores = given.iter().map(|(member, score, options)| {
            NewScore::new(member.as_ref(), *score, options.borrow(), &layout.settings)
        });
        let scores = scores.collect::<Result<Vec<_>>>()?;
        match &self.0.backend {
            BoardBackend::File(db) => writes::submitting(db, layout, |db, now| {
                scores.iter().map(|new| writes::submit(db, layout, new, now)).collect()
            }),
            #[cfg(feature = "redis")]
            BoardBackend::Redis(redis) => RedisBoard::new(redis, layout).submit(&scores),
        }
    }

    /// Like [`submit`](Self::submit), as part of a transaction on the board's database. It is an
    /// error for a board on Redis.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// # let board = rungdb::Leaderboard::open(&db, "arcade")?;
    /// db.transaction(|tx| {
    ///     tx.decr("credits:ada")?;
    ///     board.submit_in(tx, "ada", 120)
    /// })?;
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn submit_in(
        &self,
        tx: &Writer,
        member: impl AsRef<[u8]>,
        score: impl Score,
    ) -> Result<Submitted> {
        self.submit_in_with(tx, member, score, &SubmitOptions::new())
    }

    /// Like [`submit_in`](Self::submit_in), with a time, an id or metadata.
    pub fn submit_in_with(
        &self,
        tx: &Writer,
        member: impl AsRef<[u8]>,
        score: impl Score,
        options: &SubmitOptions,
    ) -> Result<Submitted> {
        let layout = &*self.0.layout;
        let new = NewScore::new(member.as_ref(), score, options, &layout.settings)?;
        writes::submitting(self.check_writer(tx)?, layout, |db, now| {
            writes::submit(db, layout, &new, now)
        })
    }

    /// Deletes the board with all of its periods and its settings. A later submission creates it
    /// again.
    pub fn delete(&self) -> Result<()> {
        match &self.0.backend {
            BoardBackend::File(db) => self.delete_in(db),
            #[cfg(feature = "redis")]
            BoardBackend::Redis(redis) => RedisBoard::new(redis, &self.0.layout).delete(),
        }
    }

    /// Like [`delete`](Self::delete), as part of a transaction on the board's database.
    pub fn delete_in(&self, tx: &Writer) -> Result<()> {
        self.check_writer(tx)?.transaction(|tx| writes::delete(tx, &self.0.layout))
    }

    /// Rebuilds the rankings that [`Db::check`] would report as broken, and any broken ones that
    /// have expired but are still stored. It is one commit, and returns their number. A ranking
    /// breaks if anything but its board writes to its keys.
    ///
    /// Every score that the keys still hold is kept. A member who is ranked twice gets what
    /// submitting both scores would have given. A board with history has all of its rankings
    /// rebuilt from that. It reads the whole board, and other writers wait meanwhile. On Redis it
    /// is an error: pull the board, repair it and push it.
    ///
    /// If the set of [hidden](Self::hide) members was overwritten, a board without history hides those
    /// again who have a score. If the record of resets or of settled rankings was overwritten, such a
    /// board loses it: the manual period is back in its first round, or past rankings can be settled
    /// again. Mending any of these keys counts as one more ranking. A board with history restores them
    /// all from its history.
    pub fn repair(&self) -> Result<u64> {
        let layout = &*self.0.layout;
        let Some(db) = self.0.backend.file() else {
            return Err(Error::invalid(
                "a leaderboard on Redis is repaired by pulling it to a file",
            ));
        };
        let now = db.now()?;
        db.including_expired(|db| {
            layout.exists(db)?;
            StoredBoard::of(layout).repair(db, now)
        })
    }

    /// Returns `tx`, or fails if it is not on the board's database.
    fn check_writer<'a, 'b>(&self, tx: &'a Writer<'b>) -> Result<&'a Writer<'b>> {
        self.0.backend.check_same_database(tx)?;
        Ok(tx)
    }

    /// Repairs the board if it shows the damage that release 0.1.0 did under a wrong clock. If
    /// that fails, as on a read-only handle, the calls that meet the damage say so.
    fn repair_partial_expiry(&self) {
        let layout = &*self.0.layout;
        let expires = |&period: &Period| layout.settings.retention(period).is_some();
        if let Some(db) = self.0.backend.file()
            && self.periods().iter().any(expires)
            && db.read(|db| audit::has_partly_expired_ranking(db, layout)).unwrap_or(false)
        {
            _ = self.repair();
        }
    }
}

impl Deref for Leaderboard {
    type Target = Ranking<'static>;

    fn deref(&self) -> &Ranking<'static> {
        &self.0
    }
}
