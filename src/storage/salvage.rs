//! From a file that may be damaged to a [`State`] of what is left, and an account of what is not.
//!
//! It works beside a writer, and changes nothing.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::config::Config;
use super::disk::{Disk, WRITER_LOCK};
use super::memory::State;
use super::recovery::{self, LOOKS, PATIENCE};
use super::store::{self, Remains, Source};
use super::volume::{lock_failed, read_failed, read_header};
use crate::error::{ErrorKind, Result};
use crate::format::codec;
use crate::format::effect::Effect;
use crate::format::header::{Header, STORE_START};
use crate::format::record::{HEAD_LEN, Records};
use crate::format::row::{self, Meta};
use crate::types::Bytes;

#[derive(Default)]
pub(crate) struct Damage {
    /// Where rows may be missing.
    pub lost: Vec<Range<Bytes>>,
    /// What else is wrong.
    pub faults: Vec<String>,
}

impl Damage {
    pub fn touches(&self, rows: &Range<Bytes>) -> bool {
        self.lost.iter().any(|lost| lost.start < rows.end && rows.start < lost.end)
    }
}

/// The file at one moment. The store's pages stay as they are while `disk` is open.
struct Look {
    disk: Arc<dyn Disk>,
    header: Header,
    store_header: [u8; store::HEADER_LEN],
    ring: Vec<u8>,
    len: u64,
    faults: Vec<String>,
}

/// `progress` hears of the bytes read, and of how many there are at most.
pub(crate) fn read(
    disk: &dyn Disk,
    config: &Config,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<(State, Damage)> {
    let (start, mut broken_looks) = (Instant::now(), 0);
    loop {
        let Some(look) = Look::take(recovery::reopen(disk)?)? else {
            if start.elapsed() > PATIENCE {
                return Err(recovery::busy());
            }
            std::thread::sleep(Duration::from_millis(2));
            continue;
        };
        let is_live = look.disk.is_locked(WRITER_LOCK).map_err(lock_failed)?;
        let (state, damage) = look.salvage(config, progress);
        broken_looks += 1;
        if damage.faults.is_empty() || !is_live || broken_looks == LOOKS {
            return Ok((state, damage));
        }
    }
}

impl Look {
    /// `None` if a writer got in the way.
    fn take(disk: Arc<dyn Disk>) -> Result<Option<Self>> {
        let (before, mut faults) = (read_header(&*disk), Vec::new());
        let store_header = store::pin(&*disk)?;
        let len = disk.len().map_err(read_failed)?;
        let has_store = store_header.starts_with(b"redb");
        let header = match before.as_ref().map_err(Clone::clone).map(recovery::complete) {
            Err(error)
                if has_store
                    && matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotADatabase) =>
            {
                faults
                    .push("the header is lost, and with it any writes that were in the log".into());
                Header { store_len: len - STORE_START, ..Header::default() }
            }
            header => header??,
        };
        let mut ring = vec![0; header.ring.map_or(0, |ring| ring.size as usize)];
        let offset = header.ring.map_or(0, |ring| ring.offset);
        let present = len.saturating_sub(offset).min(ring.len() as u64) as usize;
        let copied = if present > 0 { disk.read(offset, &mut ring[..present]) } else { Ok(()) };
        if read_header(&*disk).ok() != before.ok() {
            return Ok(None);
        }
        if let Err(error) = copied.map_err(read_failed).and(recovery::check_len(len, &header)) {
            faults.push(error.to_string());
        }
        Ok(Some(Self { disk, header, store_header, ring, len, faults }))
    }

    fn walk(&self, previous: bool, progress: &mut dyn FnMut(u64, u64)) -> (Remains, Option<Meta>) {
        let len = self.len.saturating_sub(STORE_START);
        let progress = &mut |done| progress(done, len);
        let store = Remains::walk(self.disk.clone(), len, &self.store_header, previous, progress);
        let meta = row::META.iter().find_map(|row| store.meta_at(row).ok());
        (store, meta)
    }

    fn salvage(mut self, config: &Config, progress: &mut dyn FnMut(u64, u64)) -> (State, Damage) {
        let is_current =
            |meta: Option<Meta>| meta.map(|meta| meta.checkpoint >= self.header.checkpoint);
        let (mut store, mut meta) = self.walk(false, progress);
        // The commit before may be of the same checkpoint; and if not, it is better than nothing.
        if store.is_empty() || is_current(meta) == Some(false) {
            let (other, other_meta) = self.walk(true, progress);
            if other_meta.is_some() && is_current(other_meta) > is_current(meta) {
                (store, meta) = (other, other_meta);
            }
        }
        let start = match meta {
            Some(meta) if is_current(Some(meta)) == Some(true) => Some((meta.position, meta.epoch)),
            // With no store to apply it to twice, the log is safe to replay from any checkpoint.
            None if store.is_empty() => Some((self.header.position, 0)),
            _ => None,
        };
        if store.is_flawed {
            self.faults.push("the store's own bookkeeping is damaged".into());
        }
        if start.is_none() && (meta.is_some() || self.header.ring.is_some()) {
            self.faults.push("the last checkpoint is lost, and with it the latest writes".into());
        }
        let mut damage = Damage { lost: std::mem::take(&mut store.lost), faults: self.faults };
        let counters = meta.unwrap_or_default().counters;
        let mut state = State::new(Arc::new(store), counters, config.memory_budget);
        if let Some((position, epoch)) = start {
            let records = Records::new(&self.ring, self.header.salt, position, epoch);
            if let Err(error) = replay(records, &mut state, &mut damage) {
                damage.faults.push(format!("{error}; the writes after that are lost"));
            }
        }
        (state, damage)
    }
}

fn replay(mut records: Records, state: &mut State, damage: &mut Damage) -> Result<()> {
    for record in records.by_ref() {
        let mut effects = &record[HEAD_LEN..];
        while !effects.is_empty() {
            match codec::take(&mut effects)? {
                // The row is lost already.
                Effect::Patch { row, .. }
                    if damage.touches(&row::only(row)) && state.uncached(row)?.is_none() => {}
                effect => recovery::apply(effect, state)?,
            }
        }
    }
    records.check_end()
}
