//! Opening the database with the options that suit each kind of subcommand.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use rungdb::{Db, Durability, ErrorKind, Indexing, Key, Options};

use crate::{key, show, suggest};

/// The memory budget for one pass over a file, which would gain nothing from a larger cache.
const MEMORY_BUDGET: usize = 64 << 20;

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Mode {
    /// A killed process, and power loss
    #[default]
    Sync,
    /// A killed process; and power loss after a second, or once dbtool has ended
    Periodic,
}

#[derive(clap::Args, Clone, Copy)]
pub struct WriteFlags {
    /// What a write survives once it is acknowledged
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        value_name = "MODE",
        display_order = 100
    )]
    durability: Mode,
    /// Let other processes open the file as shared, and write it too. A file that is open so already
    /// is joined without this flag
    #[arg(long, global = true, display_order = 100)]
    shared: bool,
}

/// Options for a read-only handle, which never creates or changes the file, and works beside a writer.
pub fn reading() -> Options {
    Db::options().indexing(Indexing::FirstUse).read_only(true)
}

pub fn writing(flags: WriteFlags) -> Options {
    let durability = match flags.durability {
        Mode::Sync => Durability::Sync,
        Mode::Periodic => Durability::Periodic,
    };
    Db::options().indexing(Indexing::FirstUse).durability(durability).shared(flags.shared)
}

/// Opens `file`, with its key if it has one, and adds a hint to the error if that fails.
pub fn with(options: &Options, file: &Path) -> Result<Db> {
    key::unlocking(file, |key| with_key(options, file, key))?.map_err(|error| hinted(error, file))
}

fn with_key(options: &Options, file: &Path, key: Option<Key>) -> rungdb::Result<Db> {
    key.into_iter().fold(options.clone(), Options::key).open(file)
}

/// Like [`with`], but opens the file as shared if another handle has it. That joins shared writers, and
/// is refused as busy by an exclusive one.
pub fn or_join(options: &Options, file: &Path) -> Result<Db> {
    // A file that this creates gets the given key.
    if !file.metadata().is_ok_and(|it| it.len() > 0) {
        key::for_encrypting()?;
    }
    let kind = |error: &anyhow::Error| error.downcast_ref().map(rungdb::Error::kind);
    match with(options, file) {
        Err(busy) if kind(&busy) == Some(ErrorKind::Busy) => {
            // Some file systems cannot share a file at all, which does not say why it is busy.
            with(&options.clone().shared(true), file).map_err(|error| match kind(&error) {
                Some(ErrorKind::Io) => anyhow!("{busy}; {error}"),
                _ => error,
            })
        }
        opened => opened,
    }
}

/// Adds a hint to an error about `file`: a similar file name, or the subcommand that helps.
pub fn hinted(error: rungdb::Error, file: &Path) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!("{error}{}", suggest::path(file)),
        ErrorKind::Corrupt => anyhow!("{error}; `dbtool recover` saves what is left"),
        ErrorKind::NotEncrypted => anyhow!("{error}; `dbtool encrypt` encrypts it"),
        _ => error.into(),
    }
}

/// Opens the file read-only with the clock stopped, so that nothing expires while it is read. Only
/// the pages that are read are verified.
pub fn snapshot(file: &Path) -> Result<Db> {
    with(&for_snapshot(), file)
}

/// A [`snapshot`] of one of a subcommand's two files. The given key may be meant for the other, so
/// this one may be plain, which is noted.
pub fn snapshot_even_if_plain(file: &Path) -> Result<Db> {
    let options = for_snapshot();
    let open = |key| match with_key(&options, file, key) {
        Err(error) if error.kind() == ErrorKind::NotEncrypted => {
            show::note(format_args!(
                "{} is not encrypted, and is read without the key",
                file.display()
            ));
            options.open(file)
        }
        opened => opened,
    };
    key::unlocking(file, open)?.map_err(|error| hinted(error, file))
}

fn for_snapshot() -> Options {
    let now = SystemTime::now();
    for_viewing().clock(move || now)
}

fn for_viewing() -> Options {
    reading().memory_budget(MEMORY_BUDGET).verify_up_to(0)
}

/// A [`snapshot`] that can be moved to the present. It keeps what it has loaded.
pub struct FollowedFile<'a> {
    file: &'a Path,
    /// `None` until the file has been opened, and after it could not be followed.
    db: Option<Db>,
    now: Arc<Mutex<SystemTime>>,
    /// Whether a passphrase may be asked for. After the first opening, the caller has taken over the
    /// terminal and Ctrl-C.
    may_ask: bool,
}

impl<'a> FollowedFile<'a> {
    pub fn new(file: &'a Path) -> Self {
        Self { file, db: None, now: Arc::new(SystemTime::now().into()), may_ask: true }
    }

    /// Closes the file until it is next read.
    pub fn release(&mut self) {
        self.db = None;
    }

    /// The database as it is now. Until the next call, a writer cannot reuse the space that it frees.
    pub fn present(&mut self) -> Result<&Db> {
        *self.now.lock() = SystemTime::now();
        let now = self.now.clone();
        let db = match self.db.take().filter(|db| db.refresh().is_ok()) {
            Some(db) => db,
            None => {
                let options = for_viewing().clock(move || *now.lock());
                match std::mem::take(&mut self.may_ask) {
                    true => with(&options, self.file)?,
                    false => with_key(&options, self.file, key::of(self.file))
                        .map_err(|error| hinted(error, self.file))?,
                }
            }
        };
        Ok(self.db.insert(db))
    }
}

/// Whether the database in `file` is encrypted. It needs no key to tell.
pub fn is_encrypted(file: &Path) -> Result<bool> {
    match for_viewing().open(file) {
        Ok(_) => Ok(false),
        Err(error) if error.kind() == ErrorKind::WrongKey => Ok(true),
        Err(error) => Err(hinted(error, file)),
    }
}

/// Whether `file` is a rungdb file, even a damaged, encrypted or newer one, or one that a writer has
/// locked.
pub fn is_database(file: &Path) -> bool {
    let is_ours = |error: rungdb::Error| {
        use ErrorKind::{Busy, Corrupt, NewerFormat, WrongKey};
        matches!(error.kind(), Corrupt | NewerFormat | Busy | WrongKey)
    };
    file.metadata().is_ok_and(|it| it.is_file() && it.len() > 0)
        && reading().verify_up_to(0).open(file).err().is_none_or(is_ours)
}

/// Opens or creates the file for an import or a pull, runs `fill` on it, and closes it.
pub fn for_import<T>(
    file: &Path,
    flags: WriteFlags,
    fill: impl FnOnce(&Db) -> Result<T>,
) -> Result<T> {
    visit(&writing(flags).memory_budget(MEMORY_BUDGET), file, fill)
}

/// Opens or [joins](or_join) the file, runs `work` on it, and closes it. If `work` fails, a file that
/// was created for it and is still empty is removed again, unless it is shared: another process may
/// have opened it.
pub fn visit<T>(options: &Options, file: &Path, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
    let is_new = file.symlink_metadata().is_err();
    let db = or_join(options, file)?;
    let result = work(&db);
    let is_unwanted =
        result.is_err() && is_new && db.info().is_ok_and(|info| info.keys == 0 && !info.is_shared);
    let closed = db.close();
    if is_unwanted {
        _ = std::fs::remove_file(file);
    }
    let value = result?;
    closed?;
    Ok(value)
}
