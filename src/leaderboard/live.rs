//! Watching a part of a ranking. The watcher's own thread does all the work, when it asks.

use std::fmt;
use std::time::{Duration, Instant};

use super::period::Period;
use super::ranking::Ranking;
use super::results::Entry;
use crate::db::{Closer, Db, Subscription};
use crate::error::{Error, ErrorKind, Result};
use crate::types::Bytes;

/// The longest that a watcher waits without a look at the clock, which may be set meanwhile, or run on
/// while the device sleeps.
pub(super) const CLOCK_CHECK: Duration = Duration::from_secs(1);

/// The entries of a part of a ranking, each time that they have changed. It comes from
/// [`Ranking::watch_top`] or [`Ranking::watch_around`].
///
/// It first gives the entries as they are. Nothing is queued, so a slow reader gets the latest and skips
/// those between. It has no thread of its own, and writers never wait for it. As an iterator it waits for
/// each change, and ends once it or the database is closed.
pub struct LiveView {
    pub(super) part: WatchedPart,
    pub(super) changes: Subscription,
    pub(super) delivered: Option<Vec<Entry>>,
}

/// The part of a ranking that a view shows.
pub(super) struct WatchedPart {
    pub ranking: Ranking<'static>,
    pub db: Db,
    /// The member in the middle, or `None` for the top.
    member: Option<Bytes>,
    count: u64,
}

/// What a view shows at one moment.
pub(super) struct Reading {
    pub entries: Vec<Entry>,
    /// How long the entries are sure to stay as they are, if nobody writes.
    pub until_turn: Duration,
}

/// # Watching
///
/// These are errors for a board on Redis. A read-only handle sees a change after its
/// [`refresh`](Db::refresh), unless it is [shared](crate::Options::shared).
impl Ranking<'_> {
    /// Watches the [`top`](Self::top) entries. They also change when the period turns or the window moves.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let db = rungdb::Db::in_memory()?;
    /// # let board = rungdb::Leaderboard::open(&db, "arcade")?;
    /// let mut leader = board.watch_top(1)?;
    /// board.submit("ada", 120)?;
    /// assert_eq!(leader.recv(Duration::ZERO)?.unwrap()[0].member, "ada");
    /// board.submit("bo", 95)?;
    /// assert_eq!(leader.recv(Duration::ZERO)?, None);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn watch_top(&self, count: u64) -> Result<LiveView> {
        self.watch(None, count)
    }

    /// Watches the entries [`around`](Self::around) a member.
    pub fn watch_around(&self, member: impl AsRef<[u8]>, count: u64) -> Result<LiveView> {
        self.watch(Some(member.as_ref().into()), count)
    }

    fn watch(&self, member: Option<Bytes>, count: u64) -> Result<LiveView> {
        let on_redis = || Error::invalid("a leaderboard on Redis cannot be watched");
        let db = self.backend.file().ok_or_else(on_redis)?.clone();
        let changes = db.changes(self.layout.key_pattern())?.capacity(1);
        let part = WatchedPart { ranking: self.detached(), db, member, count };
        Ok(LiveView { part, changes, delivered: None })
    }
}

impl LiveView {
    /// Returns the entries if they differ from those that it last returned, and waits up to `timeout` for
    /// that. The timeout may be zero, and the result is `None` if it passes. It fails as
    /// [`Closed`](ErrorKind::Closed) once it or the database is closed.
    pub fn recv(&mut self, timeout: Duration) -> Result<Option<Vec<Entry>>> {
        let start = Instant::now();
        loop {
            // The queue holds one event, the notice that it has dropped others, and perhaps its end.
            for _ in 0..3 {
                self.changes.recv(Duration::ZERO)?;
            }
            let Reading { entries, until_turn } = self.part.read()?;
            let entries = Some(entries);
            if entries != self.delivered {
                self.delivered.clone_from(&entries);
                return Ok(entries);
            }
            let time_left = timeout.saturating_sub(start.elapsed());
            if time_left.is_zero() {
                return Ok(None);
            }
            self.changes.recv(time_left.min(until_turn))?;
        }
    }

    /// Returns a handle that closes the view, which wakes the thread that waits in it.
    pub fn closer(&self) -> Closer {
        self.changes.closer()
    }
}

impl WatchedPart {
    pub fn read(&self) -> Result<Reading> {
        // This comes before the read, or a turn between the two would be slept through.
        let until_turn = self.time_until_turn()?;
        let entries = match &self.member {
            Some(member) => self.ranking.around(member, self.count)?,
            None => self.ranking.top(self.count)?,
        };
        Ok(Reading { entries, until_turn })
    }

    fn time_until_turn(&self) -> Result<Duration> {
        if self.ranking.board_period() == Period::AllTime {
            return Ok(Duration::MAX);
        }
        let now = self.db.time()?;
        let until_reset = self.ranking.next_reset()?.and_then(|it| it.duration_since(now).ok());
        Ok(until_reset.filter(|it| !it.is_zero()).map_or(CLOCK_CHECK, |it| it.min(CLOCK_CHECK)))
    }
}

impl Iterator for LiveView {
    type Item = Result<Vec<Entry>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.recv(Duration::MAX) {
            Err(error) if error.kind() == ErrorKind::Closed => None,
            received => received.transpose(),
        }
    }
}

impl fmt::Debug for LiveView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LiveView").field(&self.part.ranking).finish()
    }
}
