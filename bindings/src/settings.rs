//! What kind of board it is.

use rungdb::leaderboard as native;

use crate::error::{DbError, Result, unknown, unsigned};
use crate::period::Period;
use crate::time::Length;

/// Which scores are better.
#[derive(uniffi::Enum)]
pub enum Wins {
    /// As with points.
    Highest,
    /// As with lap times.
    Lowest,
}

/// What a member's score is, of those submitted in a period. It may gain cases.
#[derive(uniffi::Enum)]
pub enum Keep {
    /// The best.
    Best,
    /// The latest.
    Latest,
    /// Their sum.
    Sum,
}

/// How equal scores are ranked. It may gain cases.
#[derive(uniffi::Enum)]
pub enum Ties {
    /// 1, 2, 3, 4: whoever got there first is ahead.
    First,
    /// 1, 2, 2, 4.
    Shared,
    /// 1, 2, 2, 3.
    Dense,
}

/// The first day of a week. It may gain cases.
#[derive(uniffi::Enum)]
pub enum WeekStart {
    Monday,
    Saturday,
    Sunday,
}

/// Converts both ways between a choice and the library's of the same name.
macro_rules! mirror {
    ($($choice:ident { $($case:ident)* })*) => {$(
        impl From<$choice> for native::$choice {
            fn from(choice: $choice) -> Self {
                match choice {
                    $($choice::$case => Self::$case,)*
                }
            }
        }

        impl TryFrom<native::$choice> for $choice {
            type Error = DbError;

            fn try_from(choice: native::$choice) -> Result<Self> {
                $(if choice == native::$choice::$case {
                    return Ok(Self::$case);
                })*
                Err(unknown(choice))
            }
        }
    )*};
}
mirror! {
    Wins { Highest Lowest }
    Keep { Best Latest Sum }
    Ties { First Shared Dense }
    WeekStart { Monday Saturday Sunday }
}

/// How long a past day, week, month or year stays readable.
#[derive(uniffi::Record)]
pub struct Retention {
    /// One of the board's periods.
    period: Period,
    /// From its end.
    duration: Length,
}

/// What kind of board it is. Settings are stored with the board, and cannot change.
#[derive(uniffi::Record)]
pub struct BoardSettings {
    /// By default the highest score wins.
    #[uniffi(default)]
    wins: Option<Wins>,
    /// By default a member's best score is kept.
    #[uniffi(default)]
    keep: Option<Keep>,
    /// By default whoever reached a score first is ahead.
    #[uniffi(default)]
    ties: Option<Ties>,
    /// The 1 to 16 periods that each submission feeds, by default all-time alone. The first is the
    /// one that the board itself shows.
    #[uniffi(default)]
    periods: Option<Vec<Period>>,
    /// By default past periods stay for good.
    #[uniffi(default)]
    retain: Vec<Retention>,
    /// Whose midnight periods start at: an IANA name such as `Europe/Berlin`. By default `UTC`.
    #[uniffi(default)]
    time_zone: Option<String>,
    /// By default weeks start on Monday.
    #[uniffi(default)]
    week_start: Option<WeekStart>,
    /// Each ranking keeps this many members at most, and forgets those who fall off.
    #[uniffi(default)]
    cap: Option<i64>,
}

impl BoardSettings {
    pub fn of(board: &rungdb::Leaderboard) -> Result<Self> {
        let (mut periods, mut retain) = (Vec::new(), Vec::new());
        for &period in board.periods() {
            periods.push(period.try_into()?);
            if let Some(duration) = board.retention(period) {
                retain.push(Retention { period: period.try_into()?, duration: duration.into() });
            }
        }
        Ok(Self {
            wins: Some(board.wins().try_into()?),
            keep: Some(board.keep().try_into()?),
            ties: Some(board.ties().try_into()?),
            periods: Some(periods),
            retain,
            time_zone: Some(board.time_zone().into()),
            week_start: Some(board.week_start().try_into()?),
            cap: board.cap().map(|cap| cap.try_into().unwrap_or(i64::MAX)),
        })
    }

    pub fn checked(self) -> Result<native::Settings> {
        let mut settings = rungdb::Leaderboard::settings();
        if let Some(wins) = self.wins {
            settings = settings.wins(wins.into());
        }
        if let Some(keep) = self.keep {
            settings = settings.keep(keep.into());
        }
        if let Some(ties) = self.ties {
            settings = settings.ties(ties.into());
        }
        if let Some(periods) = self.periods {
            let periods: Result<Vec<_>> = periods.into_iter().map(Period::checked).collect();
            settings = settings.periods(periods?);
        }
        for Retention { period, duration } in self.retain {
            settings = settings.retain(period.checked()?, duration.checked()?);
        }
        if let Some(name) = self.time_zone {
            settings = settings.time_zone(name);
        }
        if let Some(day) = self.week_start {
            settings = settings.week_start(day.into());
        }
        if let Some(members) = self.cap {
            settings = settings.cap(unsigned("the cap", members)?);
        }
        Ok(settings)
    }
}
