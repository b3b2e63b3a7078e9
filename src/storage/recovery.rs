//! Recovery: from a file to a [`DbState`], which is a snapshot of the store with the WAL applied
//! over it.
//!
//! Nothing here writes to the file, so one that turns out to be damaged is left as it was.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::config::Config;
use super::env::disk::{Disk, Mapped, WRITER_LOCK};
use super::file::{disk_failed, lock_failed, read_failed, read_header};
use super::state::DbState;
use super::store::{self, Pinning, ReadOnlyStore, RowSource};
use crate::encryption::Cipher;
use crate::error::{Error, ErrorKind, Result};
use crate::format::header::{FileStart, Header};
use crate::format::record::Records;
use crate::format::row::Meta;

/// How long a reader waits for a writer that is opening the file.
pub(super) const MAX_WAIT_FOR_WRITER: Duration = Duration::from_secs(30);
/// A copy of a WAL that is being written can look broken. After this many such copies it is taken
/// to be broken.
pub(super) const MAX_BAD_READS: usize = 5;

/// Identifies one commit of one database, to tell whether a file has changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct CommitPoint {
    pub salt: u32,
    pub checkpoint: u64,
    pub head: u64,
}

/// A recovered state, and where in the file it came from.
pub(crate) struct Recovered {
    pub state: DbState,
    /// The header by which the WAL was found.
    pub header: Header,
    /// The checkpoint that the state starts from.
    pub meta: Meta,
    /// The end of the WAL.
    pub head: u64,
    /// The WAL is known to be synced up to this position.
    pub synced: u64,
}

impl Recovered {
    pub(super) fn commit_point(&self) -> CommitPoint {
        CommitPoint { salt: self.header.salt, checkpoint: self.meta.checkpoint, head: self.head }
    }
}

/// Reads a file whose writer lock the caller holds.
pub(crate) fn as_writer(
    disk: &Arc<dyn Disk>,
    header: &Header,
    config: &Config,
) -> Result<Recovered> {
    check_len(disk.len().map_err(read_failed)?, header)?;
    let store = store::inspect(disk.clone(), header.store_len, verifies(header, config))?;
    replay_over(store, &**disk, header, config)
}

/// Replays the WAL over `store`. The caller is the writer, and appends nothing meanwhile.
pub(crate) fn replay_over(
    store: Arc<dyn RowSource>,
    disk: &dyn Disk,
    header: &Header,
    config: &Config,
) -> Result<Recovered> {
    let ring = header.ring.map(|ring| disk.map(ring.offset, ring.size as usize));
    replay(store, header, ring.transpose().map_err(read_failed)?, disk.cipher(), config)
}

/// Reads a file that a writer may have open, or may open at any time. The state keeps `disk`, and
/// with it the locks that protect its snapshot.
pub(crate) fn as_reader(disk: &dyn Disk, config: &Config) -> Result<Recovered> {
    with_latest_store(disk, config, |store, disk, header| {
        let ring = header.ring.map(|ring| disk.copy(ring.offset, ring.size as usize));
        check_unchanged(disk, header)?;
        replay(store, header, ring.transpose().map_err(read_failed)?, disk.cipher(), config)
    })
}

/// Like [`as_reader`], for the store alone.
pub(super) fn latest_store(disk: &dyn Disk, config: &Config) -> Result<Arc<dyn RowSource>> {
    with_latest_store(disk, config, |store, disk, header| {
        check_unchanged(disk, header).map(|()| store)
    })
}

/// Calls `read` with a snapshot of the store, and a header from before that was taken. It starts
/// again if that fails while a writer is changing the file.
fn with_latest_store<T>(
    disk: &dyn Disk,
    config: &Config,
    read: impl Fn(Arc<dyn RowSource>, &dyn Disk, &Header) -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    let mut bad_reads = 0;
    loop {
        let disk = reopen(disk)?;
        let before = read_header(&*disk);
        let is_live = disk.is_locked(WRITER_LOCK).map_err(lock_failed)?;
        let opened = match before.as_ref().map_err(Clone::clone).and_then(require_created) {
            Ok(header) if is_live => snapshot_beside_writer(&disk, &header, config),
            Ok(header) => snapshot_without_writer(&disk, &header, config).map(|it| (it, header)),
            Err(error) if is_live && error.kind() == ErrorKind::NotADatabase => Err(busy()),
            Err(error) => Err(error),
        };
        let error = match opened.and_then(|(store, header)| read(store, &*disk, &header)) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        // Whatever went wrong while the file was changing underfoot proves nothing.
        let changed = read_header(&*disk).ok() != before.ok();
        let in_flux = changed || error.kind() == ErrorKind::Busy;
        bad_reads += usize::from(!in_flux);
        if (!in_flux && (!is_live || bad_reads == MAX_BAD_READS))
            || start.elapsed() > MAX_WAIT_FOR_WRITER
        {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Opens the file again, with locks of its own.
pub(super) fn reopen(disk: &dyn Disk) -> Result<Arc<dyn Disk>> {
    disk.reopen().map_err(|source| disk_failed("open the file", source))
}

pub(super) fn busy() -> Error {
    Error::new(ErrorKind::Busy, "another process is opening the file, or changing it too fast")
}

/// The header of a file whose creation was completed, or else an error.
pub(super) fn require_created(found: &FileStart) -> Result<Header> {
    match *found {
        FileStart::Header(header, _) if header.checkpoint > 0 => Ok(header),
        _ => Err(Error::new(ErrorKind::NotADatabase, "the file holds no rungdb database yet")),
    }
}

/// Takes a snapshot beside a live writer, and returns it with the header to go by. redb's own locks
/// keep the snapshot whole.
fn snapshot_beside_writer(
    disk: &Arc<dyn Disk>,
    header: &Header,
    config: &Config,
) -> Result<(Arc<dyn RowSource>, Header)> {
    let store = ReadOnlyStore::open(disk.clone(), verifies(header, config), pinning(config))?;
    // Verifying takes long enough for checkpoints to pass, so the header is read afresh.
    let header = require_created(&read_header(&**disk)?)?;
    Ok((store.snapshot()?, header))
}

/// Takes a snapshot of a file that had no writer as of `header`. A writer that opens it meanwhile
/// changes the header before the store, which [`check_unchanged`] notices.
fn snapshot_without_writer(
    disk: &Arc<dyn Disk>,
    header: &Header,
    config: &Config,
) -> Result<Arc<dyn RowSource>> {
    check_len(disk.len().map_err(read_failed)?, header)?;
    store::inspect_pinned(disk.clone(), header.store_len, verifies(header, config), pinning(config))
}

/// Fails as busy if the header has changed. A writer changes it before it moves the WAL, or
/// overwrites a record that the last checkpoint lacks.
fn check_unchanged(disk: &dyn Disk, header: &Header) -> Result<()> {
    if require_created(&read_header(disk)?)? == *header { Ok(()) } else { Err(busy()) }
}

fn pinning(config: &Config) -> Pinning {
    if config.shared { Pinning::DuringCalls } else { Pinning::UntilDropped }
}

/// Whether opening verifies every checksum of the store.
fn verifies(header: &Header, config: &Config) -> bool {
    header.store_len <= config.verify_up_to
}

/// Fails if a file of `len` bytes is shorter than its header says.
pub(super) fn check_len(len: u64, header: &Header) -> Result<()> {
    let needed = header.file_len();
    if len < needed || header.store_len == 0 {
        return Err(Error::corrupt(format_args!("it is cut short, at {len} of {needed} bytes")));
    }
    Ok(())
}

/// Makes a state of `store`, and applies the records in `ring` that come after its checkpoint.
pub(super) fn replay(
    store: Arc<dyn RowSource>,
    header: &Header,
    ring: Option<Mapped>,
    cipher: Option<&Cipher>,
    config: &Config,
) -> Result<Recovered> {
    let meta = store.meta()?;
    if meta.checkpoint < header.checkpoint {
        return Err(Error::corrupt("the store has lost its last checkpoint"));
    } else if meta.epoch > header.epoch {
        return Err(Error::corrupt("the header is older than the store"));
    }
    let mut state = DbState::new(store, meta.counters, config.memory_budget);
    let ring = ring.as_deref().map_or(&[][..], AsRef::as_ref);
    let mut records =
        Records::new(ring, header.salt, meta.position, meta.epoch).decrypted_by(cipher);
    for record in records.by_ref() {
        state.apply_record(&record)?;
    }
    records.check_end()?;
    let head = records.position();
    let synced = records.synced();
    Ok(Recovered { state, header: *header, meta, head, synced })
}
