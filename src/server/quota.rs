//! The limit on what one transaction or script writes and publishes.

use super::state::ServerState;
use crate::api::allowance::{self, Weight};
use crate::db::Reader;
use crate::error::{Error, ErrorKind, Result};

pub(super) struct WriteQuota {
    /// The bytes that the batch had written before.
    written_before: u64,
    /// How many of the queued messages were there before, and how many have been looked at.
    messages_before: usize,
    messages_seen: usize,
    /// The weight of the messages since the start.
    published: u64,
}

impl WriteQuota {
    pub fn start(state: &ServerState, db: &Reader) -> Self {
        let queued = state.channels.outbox.len();
        Self {
            written_before: db.bytes_written(),
            messages_before: queued,
            messages_seen: queued,
            published: 0,
        }
    }

    /// Fails if the commands since the start have written too much, or one of them has passed the
    /// limit on its result.
    pub fn check(&mut self, state: &ServerState, db: &Reader) -> Result<()> {
        for message in &state.channels.outbox[self.messages_seen..] {
            self.published += (message.channel.weight() + message.payload.weight()) as u64;
        }
        self.messages_seen = state.channels.outbox.len();
        let limit = state.settings.request_memory();
        if db.bytes_written().saturating_sub(self.written_before) + self.published > limit as u64 {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("over {limit} bytes were written"),
            ));
        }
        allowance::charge(0)
    }

    /// Drops the messages since the start, once the writes have been undone.
    pub fn drop_messages(&self, state: &mut ServerState) {
        state.channels.outbox.truncate(self.messages_before);
    }
}
