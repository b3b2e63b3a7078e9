//! What a subscription receives.

use super::Bytes;

/// Something that a [`Subscription`](crate::Subscription) was waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Something was [published](crate::Db::publish).
    #[non_exhaustive]
    Message {
        /// Where.
        channel: Bytes,
        /// What.
        payload: Bytes,
    },
    /// This key was created, or its value or deadline was written.
    Written(Bytes),
    /// This key was removed or renamed, or lost its last element.
    Removed(Bytes),
    /// This key had expired, and is now removed.
    Expired(Bytes),
    /// Every key was removed.
    Cleared,
    /// Events were lost here. Read afresh whatever they would have told of.
    Missed,
}

impl Event {
    /// The key that changed, if the event is about one.
    pub fn key(&self) -> Option<&Bytes> {
        match self {
            Self::Written(key) | Self::Removed(key) | Self::Expired(key) => Some(key),
            _ => None,
        }
    }
}
