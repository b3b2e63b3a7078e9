//! The part of a command's entry that only the server reads: key positions, flags and keyspace
//! events. Without the `server` feature, the methods that set it do nothing and nothing is stored.

use super::args::Args;
use super::events::{CountsAsWrite, NameEvents};
#[cfg(feature = "server")]
use super::events::{EventNames, KeyChange, when};
#[cfg(feature = "server")]
use super::keys::{self, KeySpec};
use super::keys::{FindKeys, KeyRange};
use super::spec::Command;
use crate::db::Reader;
use crate::types::Bytes;

/// Rewrites the words of a command that is about to block, given the keys that it waits for. The
/// server runs the rewritten words at each retry.
pub(crate) type BeforeBlocking = fn(&Reader, &mut [Bytes], &[Bytes]);

/// Names the consumer group of a blocked read, if what the group's other readers have left is all
/// that it can get.
pub(crate) type WaitingGroup = fn(&Reader, &mut Args) -> Option<Bytes>;

#[cfg(feature = "server")]
#[derive(Debug)]
pub(crate) struct ServerSpec {
    pub keys: KeySpec,
    flags: u8,
    events: EventRule,
    pub counts_as_write: Option<CountsAsWrite>,
    pub before_blocking: Option<BeforeBlocking>,
    pub waiting_group: Option<WaitingGroup>,
}

/// How the keyspace events of a changed key are named.
#[cfg(feature = "server")]
#[derive(Debug)]
enum EventRule {
    Always(&'static str),
    IfKeyExists(&'static str),
    Computed(NameEvents),
}

#[cfg(feature = "server")]
impl ServerSpec {
    /// The defaults: the first argument is the only key, and the event has the command's name.
    pub(super) const fn new(name: &'static str) -> Self {
        Self {
            keys: KeySpec::fixed(keys::FIRST),
            flags: 0,
            events: EventRule::Always(name),
            counts_as_write: None,
            before_blocking: None,
            waiting_group: None,
        }
    }

    /// Whether the command has one of the [flags](super::flags).
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The events of a changed key, other than `new` and `del`.
    pub fn event_names(&self, change: &KeyChange) -> EventNames {
        match self.events {
            EventRule::Always(name) => vec![name],
            EventRule::IfKeyExists(name) => when([(change.after.exists, name)]),
            EventRule::Computed(name_events) => name_events(change),
        }
    }
}

/// Defines methods that set a field of an entry's `ServerSpec`, if it has one.
macro_rules! setters {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty),*) { $field:ident = $value:expr })*) => {
        impl Command {$(
            $(#[$doc])*
            #[cfg(feature = "server")]
            pub(super) const fn $name(mut self, $($arg: $type),*) -> Self {
                self.server.$field = $value;
                self
            }

            #[cfg(not(feature = "server"))]
            pub(super) const fn $name(self, $(_: $type),*) -> Self {
                self
            }
        )*}
    };
}

setters! {
    /// Sets the positions of the keys. By default the first argument is the only key.
    fn keys(range: KeyRange) { keys = KeySpec::fixed(range) }

    /// Sets the positions of the fixed keys, and the function that finds the others.
    fn movable_keys(range: KeyRange, find: FindKeys) { keys = KeySpec { range, movable: Some(find) } }

    /// Sets the command's [flags](super::flags), joined with `|`.
    fn flags(flags: u8) { flags = flags }

    /// Sets the keyspace event of each changed key. By default it is the command's name.
    fn event(name: &'static str) { events = EventRule::Always(name) }

    /// Sets the keyspace event of a command that stores a result. An empty result removes the
    /// destination, whose only event is then `del`.
    fn store_event(name: &'static str) { events = EventRule::IfKeyExists(name) }

    /// Sets the function that names the keyspace events, where they depend on the call.
    fn events(name_events: NameEvents) { events = EventRule::Computed(name_events) }

    /// Sets when a call that changes nothing still has events and makes a WATCH fail.
    fn counts_as_write(test: CountsAsWrite) { counts_as_write = Some(test) }

    /// Sets the function that rewrites the command's words when it blocks.
    fn before_blocking(rewrite: BeforeBlocking) { before_blocking = Some(rewrite) }

    /// Sets the function that names the consumer group for which the command blocks.
    fn waiting_group(name: WaitingGroup) { waiting_group = Some(name) }
}
