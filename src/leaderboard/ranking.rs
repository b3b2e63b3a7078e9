//! Reading one period of a board.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use super::catch_up::with_windows_rolled;
use super::endings::EndingReader;
use super::history::rebuild::rebuild_window;
use super::layout::{BoardLayout, PeriodInstance};
use super::period::Period;
use super::position::Position;
#[cfg(feature = "redis")]
use super::remote::RedisBoard;
use super::results::{Entry, Standing};
use super::schedule::Schedule;
use super::settings::Ties;
use super::store::BoardBackend;
use super::stored_ranking::{Placing, StoredRanking};
use super::view::{FileView, RankingView, ReadScope};
use super::window::RollingWindow;
use crate::algo::decimal_sum;
use crate::db::{Db, Reader};
use crate::error::{Error, Result};
use crate::types::{Bytes, system_time, unix_millis};

/// The ranking of one period of a board, from [`Leaderboard::period`](super::Leaderboard::period).
///
/// It follows the clock, so the ranking of [`Period::Day`] is always today's. Each read is
/// consistent, and takes O(log n) for each entry that it returns. A ranking that nobody has
/// submitted to, or that is past its retention, is empty.
#[derive(Clone)]
pub struct Ranking<'a> {
    pub(super) layout: Arc<BoardLayout>,
    pub(super) backend: BoardBackend,
    /// The caller's transaction or reader, if reads go through one.
    within: Option<&'a dyn ErasedReader>,
    /// The index of this ranking's period among the board's.
    period_index: usize,
    /// The time given to [`Self::at`]. `None` follows the clock.
    time: Option<SystemTime>,
    /// How many periods before the one at `time` this ranking is.
    ago: u32,
}

/// Hides the lifetime of a [`Reader`], which cannot be shortened.
trait ErasedReader: Sync {
    fn with_reader(&self, body: &mut dyn FnMut(&Reader) -> Result<()>) -> Result<()>;
}

impl ErasedReader for Reader<'_> {
    fn with_reader(&self, body: &mut dyn FnMut(&Reader) -> Result<()>) -> Result<()> {
        self.read(body)
    }
}

impl<'a> Ranking<'a> {
    pub(super) fn new(
        layout: Arc<BoardLayout>,
        backend: BoardBackend,
        period_index: usize,
    ) -> Self {
        Self { layout, backend, within: None, period_index, time: None, ago: 0 }
    }

    pub(super) fn board_period(&self) -> Period {
        self.layout.settings.periods[self.period_index]
    }

    /// This ranking at another time. Fails unless the period's rankings end.
    fn past_ranking(&self, time: Option<SystemTime>, ago: u32) -> Result<Self> {
        match self.board_period() {
            period if !period.has_past() => Err(Error::invalid(format!(
                "only a period that ends has past rankings, and {period} has none"
            ))),
            _ => Ok(Self { time, ago, ..self.clone() }),
        }
    }

    /// The ranking that is `periods` before this one: 1 gives yesterday's, or the last season's. It is an
    /// error for all-time and for rolling windows.
    pub fn ago(&self, periods: u32) -> Result<Self> {
        self.past_ranking(self.time, self.ago.saturating_add(periods))
    }

    /// The ranking that contains `time` or, between two events, the earlier. It is an error for
    /// all-time and for rolling windows.
    pub fn at(&self, time: SystemTime) -> Result<Self> {
        self.past_ranking(Some(time), 0)
    }

    /// The times of the earlier rankings of this period that have any member, the latest first. Pass
    /// the start of one to [`at`](Self::at). It is an error for all-time and for rolling windows.
    pub fn past(&self) -> Result<Vec<Range<SystemTime>>> {
        let own_start = self.ago(0)?.span()?.map(|span| span.start);
        let mut spans = Vec::new();
        for label in self.with_endings(|stored, _, _| stored.members(&self.layout.ranking_list))? {
            let instance = self.layout.instance_labelled(&label, 0)?;
            let Some(times) =
                instance.filter(|it| it.period == self.board_period()).and_then(|it| it.times)
            else {
                continue;
            };
            let start = system_time(times.start)?;
            let ranking = self.at(start)?;
            if Some(start) < own_start && ranking.count()? > 0 {
                spans.extend(ranking.span()?);
            }
        }
        spans.sort_by_key(|span| std::cmp::Reverse(span.start));
        spans.dedup();
        Ok(spans)
    }

    /// The same ranking as a transaction or a [`read`](Reader::read) sees it. Its reads are
    /// errors if the board is in another database, or on Redis.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// # let board = rungdb::Leaderboard::open(&db, "arcade")?;
    /// let (best, mine) = db.read(|r| Ok((board.within(r).top(3)?, board.within(r).standing("ada")?)))?;
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn within<'b>(&self, db: &'b Reader<'_>) -> Ranking<'b> {
        Ranking { within: Some(db), ..self.detached() }
    }

    /// The same ranking outside any transaction.
    pub(super) fn detached(&self) -> Ranking<'static> {
        let Self { layout, backend, period_index, time, ago, .. } = self.clone();
        Ranking { layout, backend, within: None, period_index, time, ago }
    }

    #[inline]
    pub(super) fn instance(
        &self,
        stored: &dyn EndingReader,
        now: impl FnOnce() -> Result<SystemTime>,
    ) -> Result<PeriodInstance<'_>> {
        let layout = &*self.layout;
        if self.board_period() == Period::Manual {
            return Ok(layout.round(layout.round_at(
                stored,
                self.time.map(unix_millis),
                self.ago,
            )?));
        }
        let start = self.time.and_then(|_| self.board_period().schedule()).map(|(start, ..)| start);
        let ago = self.ago.saturating_add((self.time < start).into());
        layout.instance(self.period_index, || self.time.map_or_else(now, Ok), ago)
    }

    #[inline]
    pub(super) fn instance_in(&self, db: &Reader) -> Result<PeriodInstance<'_>> {
        self.layout.exists(db)?;
        self.instance(db, || db.time())
    }

    /// Runs `body` on the board's endings, this ranking as it is now, and that time.
    fn with_endings<T>(
        &self,
        body: impl Fn(&dyn EndingReader, PeriodInstance, i64) -> Result<T>,
    ) -> Result<T> {
        let run = |stored: &dyn EndingReader, now: SystemTime| {
            body(stored, self.instance(stored, || Ok(now))?, unix_millis(now))
        };
        match &self.backend {
            BoardBackend::File(db) => self.with_reader(db, |db| {
                self.layout.exists(db)?;
                run(db, db.time()?)
            }),
            #[cfg(feature = "redis")]
            BoardBackend::Redis(redis) => run(redis, redis.time()),
        }
    }

    /// Runs `body` on the reader given to [`Self::within`], or else on a new consistent view of
    /// `db`.
    #[inline]
    fn with_reader<T>(&self, db: &Db, body: impl Fn(&Reader) -> Result<T>) -> Result<T> {
        let Some(reader) = self.within else { return db.read_sets(body) };
        let mut found = None;
        reader.with_reader(&mut |db| {
            self.backend.check_same_database(db)?;
            found = Some(body(db)?);
            Ok(())
        })?;
        Ok(found.expect("the body has run"))
    }

    /// Runs `body` on the ranking as it is now.
    #[inline]
    #[cfg_attr(not(feature = "redis"), expect(unused_variables))]
    pub(super) fn read<T>(
        &self,
        scope: ReadScope,
        body: impl Fn(&dyn RankingView) -> Result<T>,
    ) -> Result<T> {
        match &self.backend {
            BoardBackend::File(db) => self.read_in(db, body),
            #[cfg(feature = "redis")]
            BoardBackend::Redis(_) if self.within.is_some() => {
                Err(Error::invalid(super::store::ON_REDIS))
            }
            #[cfg(feature = "redis")]
            BoardBackend::Redis(redis) => {
                let instance = self.instance(redis, || Ok(redis.time()))?;
                let instance = self.layout.with_expiry(redis, instance)?;
                body(&RedisBoard::new(redis, &self.layout).read(instance, scope)?)
            }
        }
    }

    #[inline]
    fn read_in<T>(&self, db: &Db, body: impl Fn(&dyn RankingView) -> Result<T>) -> Result<T> {
        if self.board_period().is_rolling()
            && self.within.is_none()
            && let Some(found) = self.read_after_rolling(db, &body)?
        {
            return Ok(found);
        }
        self.with_reader(db, |db| {
            let instance = self.instance_in(db)?;
            let ranking = StoredRanking { keys: &instance.keys, settings: &self.layout.settings };
            match RollingWindow::of(&instance, &self.layout.settings) {
                Some(window) if window.needs_rebuilding(db)? => {
                    let copy = Db::in_memory()?;
                    let now = db.now()?;
                    copy.transaction(|tx| {
                        rebuild_window(db, tx, &self.layout, self.period_index, now)
                    })?;
                    copy.read(|copy| body(&FileView { ranking, db: copy }))
                }
                Some(window) if window.is_stale(db)? => {
                    window.rolled_copy(db)?.read(|copy| body(&FileView { ranking, db: copy }))
                }
                _ => body(&FileView { ranking, db }),
            }
        })
    }

    /// Runs `body` on a window's own keys, which it first rolls if they are stale. `None` if
    /// rolling fails, as on a read-only handle.
    fn read_after_rolling<T>(
        &self,
        db: &Db,
        body: impl Fn(&dyn RankingView) -> Result<T>,
    ) -> Result<Option<T>> {
        let read_unless_stale = |db: &Reader| {
            let instance = self.instance_in(db)?;
            match RollingWindow::of(&instance, &self.layout.settings) {
                Some(window) if !window.is_stale(db)? => {
                    body(&FileView { ranking: window.ranking, db }).map(Some)
                }
                _ => Ok(None),
            }
        };
        if let Some(found) = self.with_reader(db, read_unless_stale)? {
            return Ok(Some(found));
        }
        let own_period = self.period_index..self.period_index + 1;
        if with_windows_rolled(db, &self.layout, own_period.clone(), |_| Ok(())).is_err() {
            return Ok(None);
        }
        if let Some(found) = self.with_reader(db, read_unless_stale)? {
            return Ok(Some(found));
        }
        // Another bucket has left meanwhile. With short buckets that could happen every time, so
        // this reads inside the roll's last transaction, where the clock stands still.
        with_windows_rolled(db, &self.layout, own_period, |tx| Ok(read_unless_stale(tx)))
            .unwrap_or(Ok(None))
    }

    /// The times that the ranking covers. `None` for all-time. One of [`Period::Manual`] starts in 1970 if
    /// it is the first, and runs to the year 9999 until it is reset.
    pub fn span(&self) -> Result<Option<Range<SystemTime>>> {
        self.with_endings(|stored, instance, _| {
            let Some(times) = &instance.times else { return Ok(None) };
            let end = self.layout.end_of(stored, &instance)?.unwrap_or(times.end);
            Ok(Some(system_time(times.start)?..system_time(end)?))
        })
    }

    /// When the period ends, a rolling window next moves on, or an event that is closed next opens. `None`
    /// for all-time, after a single event, and for a ranking that waits to be
    /// [reset](super::Leaderboard::reset).
    pub fn next_reset(&self) -> Result<Option<SystemTime>> {
        let is_current = self.time.is_none() && self.ago == 0;
        let time =
            self.with_endings(|stored, instance, now| match Schedule::of(instance.period) {
                Some(schedule) if is_current => self.layout.next_change(schedule, now),
                _ => self.layout.end_of(stored, &instance),
            })?;
        time.map(system_time).transpose()
    }

    /// Whether the ranking has been [settled](super::Leaderboard::settle).
    pub fn is_settled(&self) -> Result<bool> {
        self.with_endings(|stored, instance, _| self.layout.is_settled(stored, &instance))
    }

    /// The number of members in the ranking.
    pub fn count(&self) -> Result<u64> {
        self.read(ReadScope::Totals, |view| view.count())
    }

    /// The sum of all members' scores, rounded once. O(1).
    pub fn total(&self) -> Result<f64> {
        self.read(ReadScope::Totals, |view| view.total())
    }

    /// The entries of the best `count` members, best first.
    pub fn top(&self, count: u64) -> Result<Vec<Entry>> {
        self.page(0, count)
    }

    /// The entries of up to `count` members after the best `offset`, best first.
    pub fn page(&self, offset: u64, count: u64) -> Result<Vec<Entry>> {
        self.read(ReadScope::Page { offset, count }, |view| self.entries(view, offset, count))
    }

    /// The entries of `count` members with `member` in the middle, or as near to it as the ends of
    /// the ranking allow. The result is empty if `member` is not ranked.
    pub fn around(&self, member: impl AsRef<[u8]>, count: u64) -> Result<Vec<Entry>> {
        let member = member.as_ref();
        self.read(ReadScope::Near { members: &[member], radius: count }, |view| {
            let Some((_, index)) = view.locate(member)? else { return Ok(Vec::new()) };
            let centred_start = index.saturating_sub(count / 2);
            self.entries(view, centred_start.min(view.count()?.saturating_sub(count)), count)
        })
    }

    /// The rank, score, percentile and gap of `member`, or `None` if they are not ranked.
    ///
    /// ```
    /// # let db = rungdb::Db::in_memory()?;
    /// let board = rungdb::Leaderboard::open(&db, "arcade")?;
    /// board.submit("ada", 120)?;
    /// board.submit("bo", 95)?;
    /// let bo = board.standing("bo")?.unwrap();
    /// assert_eq!((bo.rank, bo.gap, bo.percentile), (2, Some(25.0), 50.0));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn standing(&self, member: impl AsRef<[u8]>) -> Result<Option<Standing>> {
        let member = member.as_ref();
        self.read(ReadScope::Near { members: &[member], radius: 1 }, |view| {
            let Some(Placing { position, index, previous_sort_key, count }) =
                view.placing(member)?
            else {
                return Ok(None);
            };
            let better = match self.layout.settings.ties {
                Ties::First => index,
                _ => view.count_better(position)?,
            };
            let above = match better.checked_sub(1) {
                Some(last) if better < index => view.sort_key_at(last)?,
                Some(_) => previous_sort_key,
                None => None,
            };
            let rank = view.rank(position, index)?;
            Ok(Some(Standing {
                entry: self.entry(view, rank, member, position)?,
                count,
                percentile: 100.0 * (count - better) as f64 / count as f64,
                gap: above.map(|above| decimal_sum::add(position.sort_key, -above)),
            }))
        })
    }

    /// Ranks `members` among themselves, as for a list of friends. For each one who is ranked, best
    /// first, it returns their rank within the list and their entry in the whole ranking.
    pub fn among(
        &self,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<(u64, Entry)>> {
        let members = Vec::from_iter(members);
        let members = Vec::from_iter(members.iter().map(AsRef::as_ref));
        self.read(ReadScope::Near { members: &members, radius: 0 }, |view| {
            let mut found = Vec::new();
            for &member in &members {
                if let Some((position, index)) = view.locate(member)? {
                    found.push((index, position, member));
                }
            }
            found.sort_by_key(|&(index, ..)| index);
            found.dedup();
            let mut ranks = RankCounter::starting(self.layout.settings.ties, 0, 1);
            let ranked = found.into_iter().map(|(index, position, member)| {
                let entry = self.entry(view, view.rank(position, index)?, member, position)?;
                Ok((ranks.next(position), entry))
            });
            ranked.collect()
        })
    }

    #[inline]
    fn entry(
        &self,
        view: &dyn RankingView,
        rank: u64,
        member: &[u8],
        position: Position,
    ) -> Result<Entry> {
        let metadata = view.metadata(member)?;
        Ok(Entry { metadata, ..self.entry_without_metadata(rank, member.into(), position) })
    }

    #[inline]
    fn entry_without_metadata(&self, rank: u64, member: Bytes, position: Position) -> Entry {
        let settings = &self.layout.settings;
        let tie_breakers = position.tie_breakers.values(&settings.tie_breakers);
        Entry {
            rank,
            member,
            score: settings.score(position.sort_key),
            metadata: None,
            tie_breakers,
        }
    }

    fn entries(&self, view: &dyn RankingView, offset: u64, count: u64) -> Result<Vec<Entry>> {
        self.entries_of(view, offset, &view.range(offset, count)?)
    }

    /// The entries of the members in `range`, the first of whom has the index `offset`.
    pub(super) fn entries_of(
        &self,
        view: &dyn RankingView,
        offset: u64,
        range: &[(Bytes, Position)],
    ) -> Result<Vec<Entry>> {
        let ties = self.layout.settings.ties;
        let Some(&(_, first)) = range.first() else { return Ok(Vec::new()) };
        let mut ranks = RankCounter::starting(ties, offset, view.rank(first, offset)?);
        let mut entries = Vec::from_iter(range.iter().map(|(member, position)| {
            self.entry_without_metadata(ranks.next(*position), member.clone(), *position)
        }));
        if view.may_have_metadata()? {
            for entry in &mut entries {
                entry.metadata = view.metadata(&entry.member)?;
            }
        }
        Ok(entries)
    }
}

/// Assigns ranks to consecutive entries, by the board's rule for ties.
struct RankCounter {
    ties: Ties,
    index: u64,
    rank: u64,
    /// The position of the previous entry.
    last: Option<Position>,
}

impl RankCounter {
    /// A counter whose first entry has this index and rank.
    fn starting(ties: Ties, index: u64, rank: u64) -> Self {
        Self { ties, index, rank, last: None }
    }

    fn next(&mut self, position: Position) -> u64 {
        self.index += 1;
        self.rank = match (self.last.replace(position), self.ties) {
            (None, _) => self.rank,
            (Some(last), Ties::Shared | Ties::Dense) if last.level() == position.level() => {
                self.rank
            }
            (_, Ties::Dense) => self.rank + 1,
            _ => self.index,
        };
        self.rank
    }
}

impl fmt::Debug for Ranking<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ranking").field(&self.layout.name).field(&self.board_period()).finish()
    }
}
