//! Which of a board's keys each period uses at a given time.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::RwLock;

use super::calendar::Calendar;
use super::key_names::{
    HistoryKeys, RankingKeys, WindowKeys, hidden_members_key, join, prefix, ranking_list_key,
    resets_key, settings_key, settled_key,
};
use super::period::{Period, TIMES};
use super::schedule::Schedule;
use super::settings::Settings;
use crate::algo::clock_marks::MARK_SPACING;
use crate::db::Reader;
use crate::error::{Error, Result};
use crate::types::{Bytes, system_time, unix_millis};

/// The buckets that a rolling window covers at one time.
#[derive(Clone)]
pub(super) struct WindowRange<'a> {
    pub keys: &'a WindowKeys,
    /// The numbers of the buckets that count.
    pub buckets: RangeInclusive<i64>,
    /// The length of a bucket, not counting changes of the time zone's offset.
    pub bucket_millis: i64,
}

impl WindowRange<'_> {
    /// The least number of buckets between two clock marks.
    pub fn buckets_per_mark(&self) -> i64 {
        (MARK_SPACING + self.bucket_millis - 1) / self.bucket_millis
    }
}

/// When a score counts.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// In milliseconds since 1970.
    pub time: i64,
    /// The date in the submission's own time zone, if it has one, in days since 1970.
    pub day: Option<i32>,
    /// The [round](super::endings) of the manual period.
    pub round: i64,
}

/// One period of a board at one time, such as today or last week.
#[derive(Clone)]
pub(super) struct PeriodInstance<'a> {
    pub period: Period,
    pub keys: Cow<'a, Arc<RankingKeys>>,
    /// The times that the period covers, in milliseconds since the epoch. `None` for all-time. For
    /// a round of the manual period, only the start is known.
    pub times: Option<Range<i64>>,
    /// The buckets that count. `None` unless the period is a rolling window.
    pub window: Option<WindowRange<'a>>,
    /// When the ranking's keys expire. `None` if they are kept for good, or if that depends on the
    /// board's [endings](super::endings) and those have not been read.
    pub expiry: Option<SystemTime>,
}

impl PeriodInstance<'_> {
    /// Whether the ranking is past its retention at `now`.
    #[inline]
    pub fn has_expired(&self, now: i64) -> bool {
        self.expiry.is_some_and(|expiry| unix_millis(expiry) < now)
    }

    /// Whether a score of this time counts in the instance that its period has at that time. Only a
    /// scheduled period is ever closed.
    #[inline]
    pub fn is_open_at(&self, time: i64) -> bool {
        self.period.schedule().is_none() || self.times.as_ref().is_some_and(|it| it.contains(&time))
    }

    /// Whether the ranking counts the bucket with this number. Only a window does not count all.
    pub fn counts(&self, number: i64) -> bool {
        self.window.as_ref().is_none_or(|window| window.buckets.contains(&number))
    }

    /// The number of the bucket that holds the instance's own time.
    #[inline]
    pub fn bucket_number(&self) -> i64 {
        self.window.as_ref().map_or(0, |window| *window.buckets.end())
    }
}

/// Everything about a board that only a migration changes: its settings, key names and calendar.
pub(super) struct BoardLayout {
    pub name: Bytes,
    pub settings: Settings,
    pub settings_key: Bytes,
    /// The settings as they are stored.
    pub settings_text: Bytes,
    /// The key of a sorted set with the label of each ranking that exists, by its expiry.
    pub ranking_list: Bytes,
    /// The key of a set with the hidden members.
    pub hidden_members: Bytes,
    pub history: HistoryKeys,
    /// The key of a sorted set with the start of each round of the manual period but the first.
    pub resets: Bytes,
    /// The key of a sorted set with the labels of the settled rankings.
    pub settled: Bytes,
    pub prefix: Vec<u8>,
    /// The keys of each period. They are unused for a period whose rankings end, as each of those has
    /// its own.
    fixed_keys: Vec<Arc<RankingKeys>>,
    /// For each period whose rankings end, the one that was last looked up by time. Nearly
    /// every call wants the same one, and naming its keys would take longer than reading them.
    last_instances: Vec<RwLock<Option<PeriodInstance<'static>>>>,
    /// The additional keys of each period that is a rolling window.
    window_keys: Vec<Option<WindowKeys>>,
    calendar: Calendar,
}

impl BoardLayout {
    pub fn new(name: &[u8], settings: &Settings) -> Result<Self> {
        settings.check()?;
        let (calendar, zone) = super::zone_name::calendar_and_zone_name(settings)?;
        let settings = settings.clone().time_zone(zone);
        let prefix = prefix(name);
        let keys = |period: &Period| RankingKeys::new(&prefix, period.to_string().as_bytes());
        let window_keys = |period: &Period| {
            period.is_rolling().then(|| WindowKeys::new(&prefix, period.to_string().as_bytes()))
        };
        Ok(Self {
            name: name.into(),
            settings_key: settings_key(name),
            settings_text: settings.to_string().into(),
            ranking_list: ranking_list_key(&prefix),
            hidden_members: hidden_members_key(&prefix),
            history: HistoryKeys::new(&prefix),
            resets: resets_key(&prefix),
            settled: settled_key(&prefix),
            fixed_keys: settings.periods.iter().map(keys).map(Arc::new).collect(),
            last_instances: settings.periods.iter().map(|_| RwLock::default()).collect(),
            window_keys: settings.periods.iter().map(window_keys).collect(),
            settings,
            prefix,
            calendar,
        })
    }

    /// Whether the board exists in `db`. Fails if it exists with other settings.
    #[inline]
    pub fn exists(&self, db: &Reader) -> Result<bool> {
        self.check_stored_settings(db.get(&self.settings_key)?)
    }

    /// Whether the board exists, given the value of its settings key. Fails if that holds other
    /// settings.
    #[inline]
    pub fn check_stored_settings(&self, stored: Option<Bytes>) -> Result<bool> {
        match stored {
            Some(stored) if stored != self.settings_text => Err(self.conflict(&stored)),
            stored => Ok(stored.is_some()),
        }
    }

    /// The error that names how the stored settings differ from this handle's.
    #[cold]
    fn conflict(&self, stored: &[u8]) -> Error {
        let theirs = match Settings::parse(stored) {
            Ok(settings) => settings,
            Err(error) => return error.at_key(&self.settings_key),
        };
        let name = &self.name;
        let ours = self.settings.differences(&theirs).join(" ");
        let theirs = theirs.differences(&self.settings).join(" ");
        Error::invalid(format!("the leaderboard {name:?} has {theirs}, and not {ours}"))
    }

    /// The additional keys of each of the board's rolling windows.
    pub fn window_keys(&self) -> impl Iterator<Item = &WindowKeys> {
        self.window_keys.iter().flatten()
    }

    pub fn keys(&self, label: &[u8]) -> RankingKeys {
        RankingKeys::new(&self.prefix, label)
    }

    /// The keys that belong to no ranking.
    pub fn board_keys(&self) -> impl Iterator<Item = &Bytes> {
        [&self.settings_key, &self.ranking_list, &self.hidden_members]
            .into_iter()
            .chain(self.history.all())
            .chain([&self.resets, &self.settled])
    }

    /// A glob that matches the board's keys and no others.
    pub fn key_pattern(&self) -> Bytes {
        join(&[&self.prefix, b"*"])
    }

    /// The ranking that has this label, or `None` if no period of the board has such a ranking. A window
    /// is as of `now`.
    pub fn instance_labelled(&self, label: &[u8], now: i64) -> Result<Option<PeriodInstance<'_>>> {
        let Some(period) = self.settings.period_of_label(label) else { return Ok(None) };
        let period_index = self.settings.periods.iter().position(|&own| own == period);
        let period_index = period_index.expect("it is one of them");
        let suffix = str::from_utf8(label).ok().and_then(|text| Some(text.split_once(':')?.1));
        let suffix = suffix.unwrap_or_default();
        let instance = if let Some(schedule) = Schedule::of(period) {
            suffix.parse().ok().and_then(|turn| self.turn(period, schedule, turn).ok())
        } else if period == Period::Manual {
            suffix.parse().ok().filter(|start| TIMES.contains(start)).map(|start| self.round(start))
        } else {
            let time = suffix.parse().ok().and_then(|date| self.calendar.start_of(date).ok());
            Some(self.instance(period_index, || system_time(time.unwrap_or(now)), 0)?)
        };
        Ok(instance.filter(|instance| instance.keys.label == *label))
    }

    /// The time at which the period at `period_index` counts a score: its own, the start of its date in
    /// the board's zone, or the start of its round.
    #[inline]
    pub fn time_in(&self, period_index: usize, moment: Moment) -> Result<i64> {
        match (self.settings.periods[period_index], moment.day) {
            (Period::Manual, _) => Ok(moment.round),
            (period, Some(day)) if period.starts_at_midnight() => self.calendar.start_of_day(day),
            _ => Ok(moment.time),
        }
    }

    /// The ranking of the period at `period_index` in which a score counts, and the number of its bucket.
    /// A window is as of `now`. `None` if the score is outside an event.
    #[inline]
    pub fn place(
        &self,
        period_index: usize,
        moment: Moment,
        now: i64,
    ) -> Result<Option<(PeriodInstance<'_>, i64)>> {
        let time = self.time_in(period_index, moment)?;
        let instance = self.instance(period_index, || system_time(time), 0)?;
        let number = instance.bucket_number();
        if instance.window.is_some() && time != now {
            return Ok(Some((self.instance(period_index, || system_time(now), 0)?, number)));
        }
        Ok(instance.is_open_at(time).then_some((instance, number)))
    }

    /// The first time after `now` at which a scheduled period opens or closes.
    pub fn next_change(&self, schedule: Schedule, now: i64) -> Result<Option<i64>> {
        schedule.next_change(&self.calendar.zone, now)
    }

    /// When a ranking that ends at `end` is past its retention.
    pub fn expiry_after(&self, period: Period, end: i64) -> Result<Option<SystemTime>> {
        let end = system_time(end)?;
        Ok(self.settings.retention(period).and_then(|kept| end.checked_add(kept)))
    }

    /// A ranking with an end that is known beforehand. `name` tells it from the period's others.
    fn ending_instance(
        &self,
        period: Period,
        name: impl Display,
        times: Range<i64>,
    ) -> Result<PeriodInstance<'static>> {
        let keys = Cow::Owned(self.keys(format!("{period}:{name}").as_bytes()).into());
        let expiry = self.expiry_after(period, times.end)?;
        let expiry = expiry.filter(|_| !self.settings.is_retained_until_settled(period));
        Ok(PeriodInstance { period, keys, times: Some(times), window: None, expiry })
    }

    fn turn(
        &self,
        period: Period,
        schedule: Schedule,
        turn: i64,
    ) -> Result<PeriodInstance<'static>> {
        self.ending_instance(period, turn, schedule.times(&self.calendar.zone, turn)?)
    }

    /// The round of the manual period that has this start.
    pub fn round(&self, start: i64) -> PeriodInstance<'_> {
        let period = Period::Manual;
        let keys = Cow::Owned(self.keys(format!("{period}:{start}").as_bytes()).into());
        let times = Some(start..if start < 0 { 0 } else { TIMES.end });
        PeriodInstance { period, keys, times, window: None, expiry: None }
    }

    /// The instance of the period at `period_index` that is `ago` instances before the one at
    /// `time`. `time` is not called for all-time. For the manual period it is the start of a round, and
    /// `ago` is not used.
    #[inline]
    pub fn instance(
        &self,
        period_index: usize,
        time: impl FnOnce() -> Result<SystemTime>,
        ago: u32,
    ) -> Result<PeriodInstance<'_>> {
        let period = self.settings.periods[period_index];
        let keys = Cow::Borrowed(&self.fixed_keys[period_index]);
        let all_time = PeriodInstance { period, keys, times: None, window: None, expiry: None };
        match period {
            Period::AllTime => Ok(all_time),
            Period::Rolling { window, bucket } => {
                let (buckets, times) =
                    self.calendar.buckets(window, bucket, unix_millis(time()?))?;
                let bucket_millis = bucket.as_millis() as i64;
                let keys = self.window_keys[period_index].as_ref();
                let window = keys.map(|keys| WindowRange { keys, buckets, bucket_millis });
                Ok(PeriodInstance { times: Some(times), window, ..all_time })
            }
            Period::Manual => Ok(self.round(unix_millis(time()?))),
            _ if ago > 0 => self.ending_instance_at(period, unix_millis(time()?), ago),
            _ => self.remembered_instance(period_index, unix_millis(time()?)),
        }
    }

    /// The ranking at `time` of the period at `period_index`, whose rankings end at known times.
    #[inline]
    fn remembered_instance(&self, period_index: usize, time: i64) -> Result<PeriodInstance<'_>> {
        let last = &self.last_instances[period_index];
        if let Some(instance) = &*last.read()
            && instance.times.as_ref().is_some_and(|times| times.contains(&time))
        {
            return Ok(instance.clone());
        }
        let instance = self.ending_instance_at(self.settings.periods[period_index], time, 0)?;
        Ok(last.write().insert(instance).clone())
    }

    /// The ranking of a calendar or scheduled period that is `ago` before the one at `time`.
    fn ending_instance_at(
        &self,
        period: Period,
        time: i64,
        ago: u32,
    ) -> Result<PeriodInstance<'static>> {
        if let Some(schedule) = Schedule::of(period) {
            let turn = schedule.turn_at(&self.calendar.zone, time)?;
            return self.turn(period, schedule, turn - i64::from(ago));
        }
        let (first, times) = self.calendar.span(period, time, ago)?;
        self.ending_instance(period, first, times)
    }
}
