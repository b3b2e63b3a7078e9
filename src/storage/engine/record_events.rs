//! Telling which keys a WAL record changes, for the listeners of a handle that did not write it.
//!
//! A change to a collection's elements names only its id. So the first such change costs a scan of
//! the key directory, for a map from ids to keys, which later records keep up to date.

use hashbrown::HashMap;

use crate::error::Result;
use crate::format::codec;
use crate::format::effect::{self, Effect};
use crate::format::row::{self, Id, KeyEntry};
use crate::storage::view::View;
use crate::types::{Bytes, Event};

/// The map takes at most the memory budget divided by this.
const BUDGET_DIVISOR: usize = 8;

/// The key of each collection.
#[derive(Default)]
pub(super) struct KeysById {
    keys: HashMap<Id, Bytes>,
    /// How many more bytes `keys` may take. `None` until the key directory has been scanned.
    room: Option<usize>,
    /// Whether a key was left out for lack of room.
    is_partial: bool,
}

/// What an effect changes, as far as subscribers care.
enum Change<'a> {
    /// A key was written, and this is its entry unless that was patched.
    KeyWritten(&'a [u8], Option<&'a [u8]>),
    KeyDeleted(&'a [u8]),
    Elements(Id),
    Dropped(Id),
    Cleared,
    Other,
}

impl<'a> Change<'a> {
    fn of(effect: Effect<'a>) -> Result<Self> {
        Ok(match effect {
            Effect::Put { row: [row::KEY, key @ ..], value } => Self::KeyWritten(key, Some(value)),
            Effect::Patch { row: [row::KEY, key @ ..], .. } => Self::KeyWritten(key, None),
            Effect::Delete { row: [row::KEY, key @ ..] } => Self::KeyDeleted(key),
            Effect::Put { row, .. } | Effect::Patch { row, .. } | Effect::Delete { row }
                if row.first() == Some(&row::ELEMENT) =>
            {
                Self::Elements(row::parse_id(row)?.0)
            }
            Effect::Put { row: row @ [row::GARBAGE, ..], .. } => {
                Self::Dropped(row::parse_id(row)?.0)
            }
            Effect::EditSet(id, _) => Self::Elements(id),
            Effect::Clear => Self::Cleared,
            _ => Self::Other,
        })
    }
}

/// Roughly the memory that one entry of the map takes, with its share of the table's spare room.
fn entry_size(key: &Bytes) -> usize {
    2 * size_of::<(Id, Bytes)>() + key.heap_size()
}

impl KeysById {
    /// The events of `record`, which is the next to be applied to `view`. Of several events for one
    /// key, the last is the true one.
    pub fn events_of(&mut self, record: &[u8], view: View, budget: usize) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        // These come last, since a collection may be renamed or dropped after it was edited.
        let mut key_events = Vec::new();
        let mut last_id = None;
        for effect in effect::in_record(record) {
            match Change::of(effect?)? {
                Change::KeyWritten(key, _) => key_events.push(Event::Written(key.into())),
                Change::KeyDeleted(key) => {
                    let has_expired =
                        view.stored_entry(key)?.is_some_and(|it| view.has_expired(&it));
                    let event = if has_expired { Event::Expired } else { Event::Removed };
                    key_events.push(event(key.into()));
                }
                // The record that creates a collection also writes its key.
                Change::Elements(id) if id.0 < view.counters().next_id && last_id != Some(id) => {
                    last_id = Some(id);
                    if self.room.is_none() {
                        *self = Self::scan(view, budget / BUDGET_DIVISOR)?;
                    }
                    match self.keys.get(&id) {
                        Some(key) => events.push(Event::Written(key.clone())),
                        None if self.is_partial => return Ok(vec![Event::Missed]),
                        None => {}
                    }
                }
                Change::Cleared => key_events.push(Event::Cleared),
                _ => {}
            }
        }
        events.append(&mut key_events);
        Ok(events)
    }

    /// Whether there is a map to keep up to date.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.room.is_some()
    }

    /// Brings the map up to date with a record that has been applied.
    #[inline]
    pub fn note(&mut self, record: &[u8]) -> Result<()> {
        if !self.is_in_use() {
            return Ok(());
        }
        for effect in effect::in_record(record) {
            match Change::of(effect?)? {
                // An entry that has an id is too short to be patched.
                Change::KeyWritten(key, Some(entry)) => self.insert(key, entry)?,
                Change::Dropped(id) => self.remove(id),
                Change::Cleared => {
                    *self = Self::default();
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn scan(view: View, room: usize) -> Result<Self> {
        let mut map = Self { room: Some(room), ..Self::default() };
        for pair in view.rows(row::starting_with(&[row::KEY]), false) {
            let (row, entry) = pair?;
            map.insert(&row[1..], &entry)?;
            if map.is_partial {
                break;
            }
        }
        Ok(map)
    }

    /// Adds `key`, if its encoded `entry` names a collection.
    fn insert(&mut self, key: &[u8], entry: &[u8]) -> Result<()> {
        let Some(id) = codec::decode::<KeyEntry>(entry)?.value.id() else { return Ok(()) };
        self.remove(id);
        let key = Bytes::from(key);
        match self.room.and_then(|room| room.checked_sub(entry_size(&key))) {
            Some(room) => {
                self.room = Some(room);
                self.keys.insert(id, key);
            }
            None => self.is_partial = true,
        }
        Ok(())
    }

    fn remove(&mut self, id: Id) {
        if let (Some(key), Some(room)) = (self.keys.remove(&id), &mut self.room) {
            *room += entry_size(&key);
        }
    }
}
