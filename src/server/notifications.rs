//! Keyspace notifications: which of them are published, and where.

use crate::types::{Bytes, Event};

/// The classes that `A` stands for. Three never occur here: evictions (`e`), modules (`d`) and
/// arrays (`a`).
const ALL: &str = "g$lshzxetda";
/// The letters that `notify-keyspace-events` accepts, besides `A`.
pub(super) const LETTERS: &str = "g$lshzxetdanKE";

/// The letters of `notify-keyspace-events`, in the order of [`LETTERS`].
#[derive(Clone, Default)]
pub(super) struct EventClasses(String);

impl EventClasses {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.replace('A', ALL);
        let known = || Self(LETTERS.chars().filter(|&letter| text.contains(letter)).collect());
        text.chars().all(|letter| LETTERS.contains(letter)).then(known)
    }

    pub fn text(&self) -> String {
        self.0.replace(ALL, "A")
    }

    /// Whether anything is published, which takes `K` or `E`.
    pub fn is_on(&self) -> bool {
        self.0.ends_with(['K', 'E'])
    }

    pub fn has(&self, letter: u8) -> bool {
        self.is_on() && self.0.as_bytes().contains(&letter)
    }

    /// The channel and payload of each message that is published for a notification in the
    /// database `index`.
    pub fn messages(
        &self,
        index: usize,
        Notification(class, name, key): Notification,
    ) -> impl Iterator<Item = (Bytes, Bytes)> {
        let message = |letter, kind: &str, subject: &[u8], payload: &[u8]| {
            (self.has(class) && self.has(letter)).then(|| {
                let prefix = format!("__{kind}@{index}__:");
                (Bytes::concat(&[prefix.as_bytes(), subject]), payload.into())
            })
        };
        let by_key = message(b'K', "keyspace", &key, name.as_bytes());
        by_key.into_iter().chain(message(b'E', "keyevent", name.as_bytes(), &key))
    }
}

/// A keyspace notification: the letter of its class, the name of its event, and its key.
pub(super) struct Notification(pub u8, pub &'static str, pub Bytes);

impl Notification {
    /// The notification of a change that no client's command made.
    pub fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Written(key) => Some(Self(b'g', "write", key.clone())),
            Event::Removed(key) => Some(Self(b'g', "del", key.clone())),
            Event::Expired(key) => Some(Self(b'x', "expired", key.clone())),
            _ => None,
        }
    }
}
