//! A board against a model that keeps every submission, and sorts everything for each answer.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use jiff::{Timestamp, ToSpan, civil::Date};
use rungdb::leaderboard::{Entry, Keep, Period, Ranking, SubmitOptions, Ties, Wins};
use rungdb::{Bytes, Leaderboard};

use super::Place;
use crate::{HOUR, crash, read_only, seeded};

const ZONE: &str = "America/New_York";
const RETAINED: Duration = Duration::from_secs(40 * 3600);
const HOURS: Period = Period::rolling(HOUR.saturating_mul(12), HOUR.saturating_mul(3));
const DAYS: Period = Period::rolling(HOUR.saturating_mul(72), HOUR.saturating_mul(24));
const PERIODS: [Period; 7] =
    [Period::AllTime, Period::Day, Period::Week, Period::Month, Period::Year, HOURS, DAYS];

#[derive(Clone, Debug, PartialEq)]
struct Line {
    member: Bytes,
    score: f64,
    metadata: Option<Bytes>,
}

#[derive(Debug)]
struct Model {
    wins: Wins,
    keep: Keep,
    ties: Ties,
    cap: usize,
    submissions: Vec<(Period, SystemTime, Line)>,
}

fn date(time: SystemTime) -> Date {
    Timestamp::try_from(time).unwrap().in_tz(ZONE).unwrap().date()
}

/// Whether what was submitted `then` counts in the `period` of `now`.
fn counts(period: Period, then: SystemTime, now: SystemTime) -> bool {
    let hours = |time| Timestamp::try_from(time).unwrap().as_second() / 3600;
    let week = |date: Date| (date.iso_week_date().year(), date.iso_week_date().week());
    let a = date(then);
    let b = date(now);
    match period {
        Period::Day => a == b,
        Period::Week => week(a) == week(b),
        Period::Month => a.first_of_month() == b.first_of_month(),
        Period::Year => a.year() == b.year(),
        HOURS => (0..4).contains(&(hours(now) / 3 - hours(then) / 3)),
        DAYS => a <= b && a + 2.days() >= b,
        _ => true,
    }
}

impl Model {
    fn beats(&self, a: f64, b: f64) -> bool {
        if self.wins == Wins::Highest { a > b } else { a < b }
    }

    /// Best first; and each score that each member has had.
    fn replay(&self, period: Period, now: SystemTime) -> (Vec<Line>, Vec<Line>) {
        let mut lines = Vec::<Line>::new();
        let mut had = Vec::new();
        for (_, _, line) in
            self.submissions.iter().filter(|s| s.0 == period && counts(period, s.1, now))
        {
            let mut line = line.clone();
            if let Some(at) = lines.iter().position(|old| old.member == line.member) {
                match self.keep {
                    Keep::Best if !self.beats(line.score, lines[at].score) => continue,
                    Keep::Sum => line.score += lines[at].score,
                    _ => {}
                }
                if line.score == lines[at].score {
                    lines[at] = line;
                    continue;
                }
                lines.remove(at);
            }
            had.push(line.clone());
            lines.push(line);
        }
        lines.sort_by(|a, b| self.beats(b.score, a.score).cmp(&self.beats(a.score, b.score)));
        (lines, had)
    }

    fn ranked(&self, lines: &[Line]) -> Vec<(u64, Line)> {
        let rank = |at: usize| {
            let mut better = Vec::from_iter(
                lines.iter().map(|l| l.score).filter(|&s| self.beats(s, lines[at].score)),
            );
            if self.ties == Ties::Dense {
                better.dedup();
            }
            1 + if self.ties == Ties::First { at } else { better.len() } as u64
        };
        (0..lines.len()).map(|at| (rank(at), lines[at].clone())).collect()
    }

    fn submit(&mut self, board: &Leaderboard, now: SystemTime, line: Line) {
        let options = line.metadata.iter().fold(SubmitOptions::new(), SubmitOptions::metadata);
        let submitted = board.submit_with(&line.member, line.score, &options).unwrap();
        for period in PERIODS {
            let find = |model: &Self, lines: &[Line]| {
                model.ranked(lines).into_iter().find(|(_, own)| own.member == line.member)
            };
            let (lines, had) = self.replay(period, now);
            let old = find(self, &lines);
            self.submissions.push((period, now, line.clone()));
            let mut lines = self.replay(period, now).0;
            let score = find(self, &lines).unwrap().1.score;
            for out in lines.split_off(self.cap.min(lines.len())) {
                self.submissions.retain(|s| {
                    !(s.0 == period && s.2.member == out.member && counts(period, s.1, now))
                });
            }
            let old_score = old.as_ref().map(|old| old.1.score);
            let is_new_best = match period {
                Period::Rolling { .. } => old_score.is_none_or(|old| self.beats(score, old)),
                _ => {
                    had.iter().all(|had| had.member != line.member || self.beats(score, had.score))
                }
            };
            let is_new_best = is_new_best && find(self, &lines).is_some();
            let got = submitted.outcome(period).unwrap();
            assert_eq!(
                (got.old_rank, got.old_score, got.rank, got.score, got.is_new_best),
                (
                    old.map(|old| old.0),
                    old_score,
                    find(self, &lines).map(|new| new.0),
                    score,
                    is_new_best
                ),
                "{period} {line:?}"
            );
        }
    }

    fn compare(&self, ranking: &Ranking, lines: &[Line], rng: &mut Rng) {
        let plain =
            |Entry { rank, member, score, metadata, .. }| (rank, Line { member, score, metadata });
        let all = |entries: Vec<Entry>| Vec::from_iter(entries.into_iter().map(plain));
        let ranked = self.ranked(lines);
        let len = lines.len();
        assert_eq!(all(ranking.top(u64::MAX).unwrap()), ranked, "{ranking:?}");
        assert_eq!(ranking.count().unwrap(), len as u64);
        assert_eq!(ranking.total().unwrap(), lines.iter().map(|line| line.score).sum::<f64>());
        let offset = rng.usize(..10);
        let count = rng.usize(..6);
        let who = member(rng);
        let page = |offset| Vec::from_iter(ranked.iter().skip(offset).take(count).cloned());
        assert_eq!(all(ranking.page(offset as u64, count as u64).unwrap()), page(offset));

        let at = lines.iter().position(|line| line.member == who);
        let around = at.map(|at| page(at.saturating_sub(count / 2).min(len.saturating_sub(count))));
        assert_eq!(all(ranking.around(&who, count as u64).unwrap()), around.unwrap_or_default());
        let standing = at.map(|at| {
            let above = Vec::from_iter(ranked.iter().filter(|other| other.0 < ranked[at].0));
            let gap = above.last().map(|above| (above.1.score - lines[at].score).abs());
            (ranked[at].clone(), len as u64, 100.0 * (len - above.len()) as f64 / len as f64, gap)
        });
        let found = ranking.standing(&who).unwrap();
        assert_eq!(found.map(|s| (plain(s.entry), s.count, s.percentile, s.gap)), standing);

        let friends = Vec::from_iter((0..6).map(|_| member(rng)));
        let (ranks, theirs): (Vec<_>, Vec<_>) =
            ranked.iter().filter(|line| friends.contains(&line.1.member)).cloned().unzip();
        let expected = self
            .ranked(&theirs)
            .into_iter()
            .zip(ranks)
            .map(|((among, line), rank)| (among, (rank, line)));
        let found = ranking
            .among(&friends)
            .unwrap()
            .into_iter()
            .map(|(among, entry)| (among, plain(entry)));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    }
}

fn member(rng: &mut Rng) -> Bytes {
    ["", "a", "b", "a1:", "\0 \n", "名", "{x}", "c", "d", "a name of more than fifteen bytes"]
        [rng.usize(..10)]
    .into()
}

/// The right time, and how wrong the device's clock is.
struct Wandering {
    right: SystemTime,
    /// When the clock became wrong, and by how many seconds.
    error: Option<(SystemTime, i64)>,
    stays_in_the_past: i64,
}

impl Wandering {
    fn shown(&self) -> SystemTime {
        let seconds = self.error.map_or(0, |(_, seconds)| seconds);
        let by = Duration::from_secs(seconds.unsigned_abs());
        if seconds < 0 { self.right - by } else { self.right + by }
    }

    /// Makes the clock wrong now and then, for a day at most. Tells whether it was just put right.
    fn wander(&mut self, rng: &mut Rng) -> bool {
        match self.error {
            Some((since, _)) if self.right > since + 24 * HOUR || rng.u8(..8) == 0 => {
                self.error = None;
                return true;
            }
            None if rng.u8(..6) == 0 => {
                let seconds = match rng.u8(..4) {
                    0 => rng.i64(-20 * 3600..0),
                    1 => rng.i64(0..5 * 86_400),
                    2 => rng.i64(0..800 * 86_400),
                    // Each stay in the far past has a day of its own, as earlier ones may be gone.
                    _ => {
                        self.stays_in_the_past += 1;
                        self.stays_in_the_past * -100 * 86_400
                    }
                };
                self.error = Some((self.right, seconds));
            }
            _ => {}
        }
        false
    }
}

/// With a server, the board starts in the file, is pushed, and for a while is pulled back.
fn exercise(mut model: Model, place: &mut Place, wanders: bool, rng: &mut Rng) {
    let settings = Leaderboard::settings().wins(model.wins).keep(model.keep).ties(model.ties);
    let settings = settings.periods(PERIODS).time_zone(ZONE).retain(Period::Day, RETAINED);
    let settings = if model.cap < 10 { settings.cap(model.cap as u64) } else { settings };
    // Just before the clocks change, or the year does.
    let starts = ["2427-03-12T00:00Z", "2427-10-30T00:00Z", "2427-12-28T00:00Z"];
    let clock = place.clock.clone();
    clock.set(crate::time(starts[rng.usize(..3)]));
    let mut time = Wandering { right: clock.now(), error: None, stays_in_the_past: 0 };
    for step in 0..200 {
        if time.error.is_none() {
            place.relocate(matches!(step, ..30 | 150..160));
        }
        // A push takes a key that has expired by the simulated clock for missing, and leaves it on the
        // server. The test server's clock is centuries behind and never deletes it, so its outdated
        // contents would show once the simulated clock went back.
        #[cfg(feature = "redis")]
        if wanders && place.is_file {
            place.flush_server();
        }
        let board = place.open(&settings, "b").unwrap();
        match rng.u8(..40) {
            0 => {
                place.db =
                    place.db.close().and_then(|()| clock.options().open(&place.path)).unwrap()
            }
            1 => place.db = clock.options().open(crash(&mut place.path)).unwrap(),
            2 => {
                let who = member(rng);
                board.remove(&who).unwrap();
                model.submissions.retain(|submission| submission.2.member != who);
            }
            3..12 => time.right += Duration::from_secs(rng.u64(..12 * 3600)),
            _ => {
                let score = f64::from(rng.i8(-3..6)) / 2.0;
                let metadata = ["", "-", "1 2\n3 -"].get(rng.usize(..5)).map(|&text| text.into());
                model.submit(&board, clock.now(), Line { member: member(rng), score, metadata });
            }
        }
        let is_put_right = wanders && time.wander(rng);
        clock.set(time.shown());
        // Only a write tells the file that the clock has come back.
        if is_put_right {
            let line = Line { member: member(rng), score: 1.0, metadata: None };
            model.submit(&place.open(&settings, "b").unwrap(), clock.now(), line);
        }
        let period = PERIODS[step % PERIODS.len()];
        let now = clock.now();
        let lines = model.replay(period, now).0;
        let ranking = place.open(&settings, "b").unwrap().period(period).unwrap();
        match rng.u8(..20) {
            0 if place.is_file => {
                let reader = read_only().clock(move || now).open(&place.path).unwrap();
                let board = Leaderboard::find(&reader, "b").unwrap().unwrap();
                model.compare(&board.period(period).unwrap(), &lines, rng);
            }
            1 if place.is_file => place
                .db
                .read(|r| {
                    model.compare(&ranking.within(r), &lines, rng);
                    Ok(())
                })
                .unwrap(),
            _ => model.compare(&ranking, &lines, rng),
        }
        if period == Period::Day {
            let ago = rng.u32(..4);
            let midnight = |date: Date| date.in_tz(ZONE).unwrap().timestamp().try_into().unwrap();
            let day = date(now) - ago.try_into().map(i32::days).unwrap();
            let start: SystemTime = midnight(day);
            let end: SystemTime = midnight(day + 1.day());
            // One that is past its retention by the right time is whole or gone.
            let is_gone = now > end + RETAINED
                || ((time.right > end + RETAINED && ago > 0)
                    && ranking.at(start).unwrap().count().unwrap() == 0);
            let lines = if is_gone { Vec::new() } else { model.replay(period, start).0 };
            assert_eq!(ranking.ago(ago).unwrap().span().unwrap(), Some(start..end));
            model.compare(&ranking.ago(ago).unwrap(), &lines, rng);
            model.compare(&ranking.at(start).unwrap(), &lines, rng);
        }
    }
    clock.set(time.right);
    assert_eq!(place.with_keys(|db| db.check().unwrap().problems), []);
    place.open(&settings, "b").unwrap().delete().unwrap();
    assert_eq!(place.with_keys(|db| db.keys("*").unwrap()), [""; 0]);
    // The server still has what has only expired by our clock.
    #[cfg(feature = "redis")]
    place.flush_server();
}

pub fn every_kind_of_board_agrees_with_the_model(place: Place) {
    exercise_every_kind(place, [4, 10], false);
}

/// The model has no rule for who is back on a capped window when the clock is, so these have no cap.
pub fn every_kind_of_board_agrees_with_the_model_while_the_clock_wanders(place: Place) {
    exercise_every_kind(place, [10, 10], true);
}

fn exercise_every_kind(mut place: Place, caps: [usize; 2], wanders: bool) {
    let mut rng = seeded();
    let mut kinds = Vec::new();
    for keep in [Keep::Best, Keep::Latest, Keep::Sum] {
        for ties in [Ties::First, Ties::Shared, Ties::Dense] {
            kinds.extend(caps.map(|cap| (keep, ties, cap)));
        }
    }
    rng.shuffle(&mut kinds);
    kinds.truncate(place.kinds_to_try(kinds.len()));
    for (keep, ties, cap) in kinds {
        let wins = if rng.bool() { Wins::Highest } else { Wins::Lowest };
        let model = Model { wins, keep, ties, cap, submissions: Vec::new() };
        println!("{model:?}");
        exercise(model, &mut place, wanders, &mut rng);
    }
}
