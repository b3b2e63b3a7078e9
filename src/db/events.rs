//! Publishing and subscribing.

use super::subscription::Topic;
use super::{Db, Subscription};
use crate::error::Result;
use crate::storage::Engine;
use crate::types::Event;

/// # Messages and notifications
///
/// Messages reach the clones of this `Db` and the clients of its server, and no other handle or
/// process. Nothing is stored.
impl Db {
    /// Sends `payload` to the subscribers of `channel`, and returns how many they are.
    ///
    /// ```
    /// use rungdb::Event;
    /// # let db = rungdb::Db::in_memory()?;
    /// let mut news = db.psubscribe(["news:*"])?;
    /// assert_eq!(db.publish("news:sport", "ada wins")?, 1);
    /// assert!(matches!(news.next(), Some(Event::Message { payload, .. }) if payload == "ada wins"));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn publish(&self, channel: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Result<u64> {
        let channel = channel.as_ref().into();
        let payload = payload.as_ref().into();
        self.with_engine(|_| self.broadcast(&Event::Message { channel, payload }))
    }

    /// Gives an event that no commit made to all listeners, and returns how many subscriptions got it.
    pub(super) fn broadcast(&self, event: &Event) -> Result<u64> {
        self.engine().change_feed().notify_all_hooks(event);
        self.shared.subscribers.deliver(event)
    }

    /// Subscribes to the messages that are [published](Self::publish) on any of `channels`.
    pub fn subscribe(
        &self,
        channels: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Subscription> {
        self.engine().check_process()?;
        let names = channels.into_iter().map(|name| name.as_ref().into());
        self.shared.subscribers.add(Topic::Channels(names.collect()), None)
    }

    /// Subscribes to the messages on the channels that match any of these
    /// [globs](crate::Scan::pattern).
    pub fn psubscribe(
        &self,
        patterns: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Subscription> {
        self.engine().check_process()?;
        let patterns = patterns.into_iter().map(|pattern| pattern.as_ref().into());
        self.shared.subscribers.add(Topic::ChannelPatterns(patterns.collect()), None)
    }

    /// Listens for changes to the keys that match a [glob](crate::Scan::pattern).
    ///
    /// Events come in the order of the commits, once those are as durable as the mode promises,
    /// and one for each key that a commit changed. A key that expires is announced when a later
    /// write removes it, and a field that expires when its hash is next written.
    ///
    /// A [shared](crate::Options::shared) handle also gives the events of other handles' commits as
    /// they happen, which can be just before they are synced. A read-only one that is not shared
    /// gives them at each [`refresh`](Self::refresh). Either gives [`Event::Missed`] if it had to
    /// read the file afresh. A key that another handle removes counts as expired if its deadline
    /// has passed by then, and the first such change to the elements of a collection costs one scan
    /// of all keys.
    ///
    /// ```
    /// use rungdb::Event;
    /// # let db = rungdb::Db::in_memory()?;
    /// let mut boards = db.changes("board:*")?;
    /// db.zincrby("board:week", "ada", 3.0)?;
    /// assert_eq!(boards.next(), Some(Event::Written("board:week".into())));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn changes(&self, pattern: impl AsRef<[u8]>) -> Result<Subscription> {
        // The commits that other handles have made until now are no news.
        if self.engine().config().shared {
            self.refresh()?;
        }
        let feed_listener = self.shared.engine.change_feed().listen();
        self.with_engine(Engine::wait_for_writer)?;
        self.shared.subscribers.add(Topic::Keys(pattern.as_ref().into()), Some(feed_listener))
    }
}
