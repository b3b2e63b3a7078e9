//! The periods that a board ranks over.

use rungdb::leaderboard as native;

use crate::error::{DbError, Result, unknown};
use crate::time::Length;

/// Over what time a ranking counts submissions. It may gain cases.
#[derive(uniffi::Enum)]
pub enum Period {
    /// It never resets.
    AllTime,
    /// A calendar day, from midnight in the board's time zone.
    Day,
    /// A calendar week.
    Week,
    /// A calendar month.
    Month,
    /// A calendar year.
    Year,
    /// The last `window`, which is 1 to 2,000 buckets and moves on a `bucket` at a time.
    Rolling { window: Length, bucket: Length },
}

impl Period {
    pub fn checked(self) -> Result<native::Period> {
        Ok(match self {
            Self::AllTime => native::Period::AllTime,
            Self::Day => native::Period::Day,
            Self::Week => native::Period::Week,
            Self::Month => native::Period::Month,
            Self::Year => native::Period::Year,
            Self::Rolling { window, bucket } => {
                native::Period::rolling(window.checked()?, bucket.checked()?)
            }
        })
    }
}

impl TryFrom<native::Period> for Period {
    type Error = DbError;

    fn try_from(period: native::Period) -> Result<Self> {
        Ok(match period {
            native::Period::AllTime => Self::AllTime,
            native::Period::Day => Self::Day,
            native::Period::Week => Self::Week,
            native::Period::Month => Self::Month,
            native::Period::Year => Self::Year,
            native::Period::Rolling { window, bucket, .. } => {
                Self::Rolling { window: window.into(), bucket: bucket.into() }
            }
            other => return Err(unknown(other)),
        })
    }
}
