//! Opening and creating a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Engine;
use super::follow::Follower;
use super::read_pin::ReadPins;
use super::role::Role;
use super::sharing;
use crate::encryption::Key;
use crate::error::{Error, Result};
use crate::format::header::FileStart;
use crate::format::row::{Counters, Meta};
use crate::storage::checkpoint::Checkpointer;
use crate::storage::config::Config;
use crate::storage::env::disk::{
    Disk, LockMode, MemoryDisk, WRITER_LOCK, WatchedDisk, already_open_for_writing, with_key,
};
use crate::storage::env::fork::Process;
use crate::storage::file::{WritableFile, lock_failed, read_header};
use crate::storage::recovery::{self, CommitPoint, Recovered};
use crate::storage::state::{DbState, StateLock};
use crate::storage::store::WritableStore;
use crate::storage::txn::SharedState;
use crate::storage::view::ViewContext;
use crate::storage::wal::{Opening, Wal};
use crate::sync::{Mutex, RwLock};
use crate::types::Durability;

/// Whether the engine has its file open.
pub(super) enum Lifecycle {
    Open(Location),
    /// With the last commit before suspending, if that is known, to tell whether others have
    /// written since.
    Suspended(Location, Option<CommitPoint>),
    Closed,
}

/// Where to find the database again on resuming.
#[derive(Clone)]
pub(super) enum Location {
    /// The absolute path, as the working directory may change.
    File(PathBuf),
    Disk(Arc<dyn Disk>),
}

impl Location {
    pub fn open(&self, config: &Config) -> Result<Arc<dyn Disk>> {
        match self {
            Self::File(path) => open_disk(path, config),
            Self::Disk(disk) => Ok(disk.clone()),
        }
    }
}

fn open_disk(path: &Path, config: &Config) -> Result<Arc<dyn Disk>> {
    config.key.as_ref().map_or(Ok(()), Key::check)?;
    let is_writer = !config.read_only;
    let disk = match is_writer && config.shared {
        true => config.locking.open_shared(path, config.create)?,
        false => config.locking.open(path, is_writer, config.create && is_writer)?,
    };
    let disk = Arc::new(WatchedDisk::new(disk, &absolute(path)?, is_writer && !config.shared));
    Ok(with_key(disk, config.key.as_ref()))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|why| Error::io("open the file", why).in_file(path))
}

impl Engine {
    pub fn open_file(path: &Path, config: Config) -> Result<Arc<Self>> {
        let disk = open_disk(path, &config)?;
        Self::start(Location::File(absolute(path)?), disk, path, config)
    }

    /// The absolute path of the file, if the engine has one.
    #[cfg(feature = "server")]
    pub fn absolute_path(&self) -> Option<PathBuf> {
        self.absolute_path.clone()
    }

    pub fn in_memory(config: Config) -> Result<Arc<Self>> {
        let config = Config {
            durability: Durability::Periodic,
            read_only: false,
            shared: false,
            create: true,
            threads: false,
            largest_ring: 8 << 20,
            ..config
        };
        // It is not encrypted. A key in `config` is for its backups.
        let disk = Arc::new(MemoryDisk::default());
        Self::start(Location::Disk(disk.clone()), disk, Path::new("in-memory database"), config)
    }

    /// Opens the database on `disk`. The caller must close the engine, as its threads keep it
    /// alive.
    pub fn open(disk: Arc<dyn Disk>, path: &Path, config: Config) -> Result<Arc<Self>> {
        config.key.as_ref().map_or(Ok(()), Key::check)?;
        let disk = with_key(disk, config.key.as_ref());
        Self::start(Location::Disk(disk.clone()), disk, path, config)
    }

    fn start(
        location: Location,
        disk: Arc<dyn Disk>,
        path: &Path,
        config: Config,
    ) -> Result<Arc<Self>> {
        let (state, role) = load(disk, &config).map_err(|error| error.in_file(path))?;
        let absolute_path =
            if let Location::File(path) = &location { Some(path.clone()) } else { None };
        let opener = absolute_path.as_ref().map(|_| Process::current());
        let lifecycle = Mutex::new(Lifecycle::Open(location));
        let role = RwLock::new(role);
        let engine = Arc::new(Self {
            lifecycle,
            role,
            opener,
            absolute_path,
            ..Self::detached(state, path, config)
        });
        let started = engine.start_threads().inspect_err(|_| _ = engine.close());
        started.map(|()| engine).map_err(|error| error.in_file(path))
    }

    /// An engine with no file, whose state never changes, and that needs no closing.
    pub(super) fn detached(state: DbState, path: &Path, config: Config) -> Self {
        let read_pins = ReadPins::default();
        read_pins.switch_to(&**state.store());
        let state = StateLock::new(state);
        let context = ViewContext::new(config.clock.clone());

        let shared = SharedState {
            state,
            writer: Mutex::default(),
            context,
            change_feed: Default::default(),
            config,
        };
        let lifecycle = Mutex::new(Lifecycle::Closed);
        let role = RwLock::new(Role::Detached);
        Self {
            shared,
            lifecycle,
            role,
            background: Default::default(),
            watcher: Default::default(),
            read_pins,
            loading: RwLock::default(),
            opener: None,
            orphan: Mutex::default(),
            path: path.into(),
            absolute_path: None,
        }
    }
}

/// Recovers the database on `disk`, or creates it.
pub(super) fn load(disk: Arc<dyn Disk>, config: &Config) -> Result<(DbState, Role)> {
    match config {
        Config { read_only: true, .. } => reader(disk, config),
        Config { shared: true, .. } => sharing::join(disk, config),
        _ => writer(disk, config),
    }
}

fn reader(disk: Arc<dyn Disk>, config: &Config) -> Result<(DbState, Role)> {
    let recovered = recovery::as_reader(&*disk, config)?;
    let follower = Follower::new(disk, recovered.header, recovered.commit_point());
    Ok((recovered.state, Role::Reader(Box::new(follower))))
}

fn writer(disk: Arc<dyn Disk>, config: &Config) -> Result<(DbState, Role)> {
    if !disk.try_lock(WRITER_LOCK, LockMode::Exclusive).map_err(lock_failed)? {
        return Err(already_open_for_writing(&*disk));
    }
    let (state, checkpointer) = open_writable(disk, config, Opening::Exclusive)?;
    Ok((state, Role::Writer(Box::new(checkpointer))))
}

/// Recovers or creates the database on `disk`, to which nobody else can write meanwhile.
pub(super) fn open_writable(
    disk: Arc<dyn Disk>,
    config: &Config,
    opening: Opening,
) -> Result<(DbState, Checkpointer)> {
    let (state, store, wal, checkpoint) = match read_header(&*disk)? {
        found @ FileStart::Header(header, _) if header.checkpoint > 0 => {
            let recovered = recovery::as_writer(&disk, &header, config)?;
            open_recovered(WritableFile::open(disk, found)?, opening, recovered)?
        }
        found if !config.create => {
            return Err(recovery::require_created(&found).expect_err("not created"));
        }
        found => create(WritableFile::open(disk, found)?, opening, config)?,
    };
    if wal.size() == 0 {
        wal.resize(config.smallest_ring)?;
    }
    Ok((state, Checkpointer::new(wal, store, checkpoint, config.ring_limit())))
}

/// The state, the store, the WAL, and the number of the last checkpoint.
type OpenedForWriting = (DbState, WritableStore, Arc<Wal>, u64);

/// Opens a recovered file for writing.
fn open_recovered(
    file: WritableFile,
    opening: Opening,
    recovered: Recovered,
) -> Result<OpenedForWriting> {
    let Recovered { mut state, meta, head, synced, .. } = recovered;
    let wal = Arc::new(Wal::open(file, opening, meta.position, synced, head)?);
    let store = WritableStore::open(wal.clone())?;
    state.set_store(store.snapshot()?);
    if state.store().meta()? != meta {
        return Err(wal.file.fail(Error::corrupt("the store changed while it was being opened")));
    }
    Ok((state, store, wal, meta.checkpoint))
}

/// Creates a database. Until the first checkpoint is in the header, opening the file starts here
/// again.
fn create(file: WritableFile, opening: Opening, config: &Config) -> Result<OpenedForWriting> {
    file.sync_name()?;
    file.update_header(|header| {
        header.store_len = 0;
        header.salt = fastrand::u32(..);
    })?;
    let wal = Arc::new(Wal::open(file, opening, 0, 0, 0)?);
    let store = WritableStore::open(wal.clone())?;
    let meta = Meta { checkpoint: 1, position: 0, epoch: wal.epoch, counters: Counters::default() };
    store.commit(&store.begin()?, &meta, meta.checkpoint)?;
    let state = DbState::new(store.snapshot()?, meta.counters, config.memory_budget);
    Ok((state, store, wal, meta.checkpoint))
}
