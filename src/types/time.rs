//! Times. Inside the crate they are milliseconds since the Unix epoch, as in Redis.

use std::time::{SystemTime, UNIX_EPOCH};

/// Saturates at both ends.
pub(crate) fn unix_millis(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_millis().try_into().unwrap_or(i64::MAX),
        Err(before) => before.duration().as_millis().try_into().map_or(i64::MIN, |ms: i64| -ms),
    }
}
