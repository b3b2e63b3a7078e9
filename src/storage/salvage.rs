//! Salvage: from a file that may be damaged to a [`DbState`] of what is left, and an account of
//! what is not.
//!
//! It works beside a writer, and changes nothing.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::config::Config;
use super::env::disk::{Disk, WRITER_LOCK};
use super::file::{lock_failed, read_failed, read_header};
use super::recovery::{self, MAX_BAD_READS, MAX_WAIT_FOR_WRITER};
use super::state::DbState;
use super::store::{self, RowSource, SalvageReader};
use crate::error::{ErrorKind, Result};
use crate::format::codec;
use crate::format::effect::Effect;
use crate::format::header::{Header, MAGIC, SLOT_OFFSETS, STORE_START};
use crate::format::record::{RECORD_HEADER_LEN, Records};
use crate::format::row::{self, Id, Meta};
use crate::types::Bytes;

/// What salvage found to be wrong with a file.
#[derive(Default)]
pub(crate) struct Damage {
    /// The ranges in which rows may be missing.
    pub lost: Vec<Range<Bytes>>,
    /// Descriptions of damage to the header, the WAL or the store's own metadata.
    pub faults: Vec<String>,
    /// The keys that were written by records beyond a break in the WAL, which are not applied.
    pub outdated_keys: BTreeSet<Bytes>,
    /// The collections that were written by such records.
    pub outdated_ids: BTreeSet<Id>,
}

impl Damage {
    fn note_unreplayed(&mut self, effect: Effect) {
        match effect {
            Effect::Put { row, .. } | Effect::Delete { row } | Effect::Patch { row, .. } => {
                match row {
                    [row::KEY, key @ ..] => _ = self.outdated_keys.insert(key.into()),
                    [row::ELEMENT, ..] => {
                        self.outdated_ids.extend(row::parse_id(row).map(|found| found.0))
                    }
                    _ => {}
                }
            }
            Effect::EditSet(id, _) => _ = self.outdated_ids.insert(id),
            _ => {}
        }
    }

    /// Whether any of `rows` may be missing.
    pub fn touches(&self, rows: &Range<Bytes>) -> bool {
        self.lost.iter().any(|lost| lost.start < rows.end && rows.start < lost.end)
    }
}

/// The file at one moment. The store's pages stay as they are while `disk` is open.
struct FileImage {
    disk: Arc<dyn Disk>,
    header: Header,
    store_header: [u8; store::HEADER_LEN],
    ring: Vec<u8>,
    len: u64,
    faults: Vec<String>,
}

/// Salvages the file. `progress` is called with the bytes read so far, and how many there are at
/// most.
pub(crate) fn read(
    disk: &dyn Disk,
    config: &Config,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<(DbState, Damage)> {
    let start = Instant::now();
    let mut bad_reads = 0;
    loop {
        let Some(image) = FileImage::take(recovery::reopen(disk)?)? else {
            if start.elapsed() > MAX_WAIT_FOR_WRITER {
                return Err(recovery::busy());
            }
            std::thread::sleep(Duration::from_millis(2));
            continue;
        };
        let is_live = image.disk.is_locked(WRITER_LOCK).map_err(lock_failed)?;
        let (state, damage) = image.salvage(config, progress);
        bad_reads += 1;
        if damage.faults.is_empty() || !is_live || bad_reads == MAX_BAD_READS {
            return Ok((state, damage));
        }
    }
}

impl FileImage {
    /// Pins the store and copies the WAL. `None` if a writer changed the header meanwhile.
    fn take(disk: Arc<dyn Disk>) -> Result<Option<Self>> {
        let before = read_header(&*disk);
        let mut faults = Vec::new();
        let store_header = store::pin(&disk)?;
        let len = disk.len().map_err(read_failed)?;
        let has_store = store_header.starts_with(b"redb");
        let header = match before.as_ref().map_err(Clone::clone).map(recovery::require_created) {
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
            let loss = if present < ring.len() {
                "; any writes in the rest of the log are lost"
            } else {
                ""
            };
            faults.push(format!("{error}{loss}"));
        }
        if header.checkpoint > 0 && !has_both_headers(&*disk) {
            faults.push(
                "one of the two copies of the header is lost; writing the file restores it".into(),
            );
        }
        Ok(Some(Self { disk, header, store_header, ring, len, faults }))
    }

    fn salvage(mut self, config: &Config, progress: &mut dyn FnMut(u64, u64)) -> (DbState, Damage) {
        let len = self.len.saturating_sub(STORE_START);
        let progress = &mut |done| progress(done, len);
        let meta_of =
            |store: &SalvageReader| row::META.iter().find_map(|row| store.meta_at(row).ok());
        let is_current =
            |meta: Option<Meta>| meta.map(|meta| meta.checkpoint >= self.header.checkpoint);
        let mut store = SalvageReader::walk(self.disk.clone(), len, &self.store_header, progress);
        if store.is_empty() || is_current(meta_of(&store)) == Some(false) {
            store = SalvageReader::search(self.disk.clone(), len, progress).unwrap_or(store);
        }
        let meta = meta_of(&store);
        let start = match meta {
            Some(meta) if is_current(Some(meta)) == Some(true) => Some((meta.position, meta.epoch)),
            // With no store to apply it to twice, the WAL is safe to replay from any checkpoint.
            None if store.is_empty() => Some((self.header.position, 0)),
            _ => None,
        };
        if store.has_damaged_metadata {
            self.faults.push("the store's own bookkeeping is damaged".into());
        }
        if start.is_none() && (meta.is_some() || self.header.ring.is_some()) {
            self.faults.push("the last checkpoint is lost, and with it the latest writes".into());
        }
        let mut damage = Damage {
            lost: std::mem::take(&mut store.lost),
            faults: self.faults,
            ..Damage::default()
        };
        let counters = meta.unwrap_or_default().counters;
        let mut state = DbState::new(Arc::new(store), counters, config.memory_budget);
        if let Some((position, epoch)) = start {
            let records = Records::new(&self.ring, self.header.salt, position, epoch)
                .decrypted_by(self.disk.cipher());
            if let Err(error) = replay(records, &mut state, &mut damage) {
                damage.faults.push(format!("{error}; the writes after that are lost"));
            }
        }
        (state, damage)
    }
}

/// Whether both header slots start with the magic bytes. A crash can tear a slot, but leaves those.
fn has_both_headers(disk: &dyn Disk) -> bool {
    let mut start = [0; MAGIC.len()];
    SLOT_OFFSETS.iter().all(|&offset| disk.read(offset, &mut start).is_ok() && start == *MAGIC)
}

fn replay(mut records: Records, state: &mut DbState, damage: &mut Damage) -> Result<()> {
    for record in records.by_ref() {
        let mut effects = &record[RECORD_HEADER_LEN..];
        while !effects.is_empty() {
            match codec::take(&mut effects)? {
                // The row is lost already.
                Effect::Patch { row, .. }
                    if damage.touches(&row::only(row)) && state.uncached(row)?.is_none() => {}
                Effect::Lineage(_) if damage.touches(&row::only(row::LINEAGE)) => {}
                effect => state.apply_effect(effect)?,
            }
        }
    }
    records.check_end().map_err(|error| {
        let later = records.beyond_end().inspect(|record| {
            codec::decode_all(&record[RECORD_HEADER_LEN..])
                .flatten()
                .for_each(|effect| damage.note_unreplayed(effect));
        });
        error.noting(&format!(
            "{} later commits are intact, but build on what is lost",
            later.count()
        ))
    })
}
