//! Maintenance of a whole file: checking, backing up, recovering, compacting and changing its key.
//!
//! Only compaction changes the file, and `rekey` replaces it. A check and a recovery salvage it into a
//! read-only engine, and go through that with `key_scan`. Every new file is written through `output`.

mod key_scan;
mod output;
#[cfg(feature = "encryption")]
mod rekey;
mod report;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crate::api::integrity;
use crate::db::Db;
use crate::encryption::Key;
use crate::error::Result;
use crate::format::codec;
use crate::format::row::{self, KeyEntry};
use crate::leaderboard::{audit_boards, repair_boards};
use crate::storage::{Damage, Disk, Engine, Locking, Txn, with_key};
use crate::types::unix_millis;
use key_scan::{KeyScan, each_row};
use output::Output;
pub use report::{Problem, Progress, Report};

/// The callback that [`Upkeep::on_progress`] sets.
type ProgressListener<'a> = &'a mut dyn FnMut(Progress);

/// # Upkeep
///
/// Use [`Upkeep`] to get progress reports from a check or a backup, or to check or recover a file
/// that does not open.
impl Db {
    /// Checks the database's file as [`Upkeep::check`] does, and also checks the index of each
    /// sorted set that is in memory against its members. Damage is listed in the report.
    pub fn check(&self) -> Result<Report> {
        self.with_engine(|engine| {
            let now = engine.read(|view| Ok(view.now()))?;
            let mut report =
                engine.inspect(|disk| Upkeep::new().check_disk(disk, engine.path(), now))?;
            for id in engine.read(|view| Ok(view.loaded_sets()))? {
                let is_consistent = engine
                    .read(|view| Ok(view.loaded_set(id).is_none_or(|set| set.is_consistent())))?;
                if !is_consistent {
                    report
                        .add(None, format!("the index of sorted set {} is wrong in memory", id.0));
                }
            }
            Ok(report)
        })
    }

    /// Writes a [backup](Upkeep::backup) of the database to a new file at `path`. It fails as
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if a file is there.
    ///
    /// A backup works even after the database's file was deleted or
    /// [replaced](crate::ErrorKind::Replaced). If the file was overwritten in place, it works only
    /// if all the data is in memory.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("copy.db");
    /// # let db = rungdb::Db::in_memory()?;
    /// db.zadd("board", "ada", 12.0)?;
    /// db.backup(&path)?;
    /// assert_eq!(rungdb::Db::open(&path)?.zcard("board")?, 1);
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        Upkeep::new().backup(self, path)
    }

    /// Shrinks the file: removes expired and deleted data, and gives all free space back to the
    /// file system. A crash during compaction loses nothing. An expired leaderboard ranking stays
    /// until the file has been written on four different days after it expired, in case the clock
    /// is wrong.
    ///
    /// After a leaderboard's member has been [removed](crate::Leaderboard::remove), it also leaves no
    /// byte of deleted data in the file. For that it needs as much free disk space as the data takes.
    ///
    /// Other threads wait while it runs. It fails as [`Busy`](crate::ErrorKind::Busy) while a
    /// read-only handle is open, or a backup or a check is running. Free space is reused without
    /// compaction, so a file needs it only after much of its data has been deleted.
    pub fn compact(&self) -> Result<()> {
        self.with_engine(|engine| {
            let compacted = engine.compact();
            // Compaction first commits the removal of expired keys. Subscribers must hear of that
            // commit even if the later steps fail.
            self.announce();
            compacted
        })
    }
}

/// Checks, backs up and recovers database files, with optional progress reports.
///
/// None of these jobs changes the file that it reads, and all work while that file is being
/// written. With the `encryption` feature it also encrypts and decrypts files.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let (file, rescued) = (folder.path().join("game.db"), folder.path().join("rescued.db"));
/// # rungdb::Db::open(&file)?.set("k", "v")?;
/// let mut upkeep = rungdb::Upkeep::new().on_progress(|at| eprintln!("{}: {}", at.step, at.done));
/// if !upkeep.check(&file)?.problems.is_empty() {
///     for lost in upkeep.recover(&file, &rescued)?.problems {
///         eprintln!("{lost}");
///     }
/// }
/// # Ok::<(), rungdb::Error>(())
/// ```
#[must_use]
pub struct Upkeep<'a> {
    overwrite: bool,
    key: Option<Key>,
    listener: Box<dyn FnMut(Progress) + 'a>,
}

impl<'a> Upkeep<'a> {
    /// Returns the default options: no file is overwritten, and no progress is reported.
    pub fn new() -> Self {
        Self { overwrite: false, key: None, listener: Box::new(|_| {}) }
    }

    /// Sets whether a backup or a recovery may replace an existing file. The default is `false`. A
    /// file that is open for writing is never replaced.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Sets a callback for progress reports. It is called for every page and key, so it should be
    /// quick.
    pub fn on_progress(self, listener: impl FnMut(Progress) + 'a) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Checks `file` for damage. It verifies every checksum, that the counts, lists and indexes
    /// agree with the data, and that the keys of each leaderboard agree with each other.
    ///
    /// Damage that it finds is listed in the [`Report`], with the keys concerned, and is not
    /// returned as an error.
    pub fn check(&mut self, file: impl AsRef<Path>) -> Result<Report> {
        let file = file.as_ref();
        let now = unix_millis(SystemTime::now());
        self.check_disk(&*self.open(file)?, file, now)
    }

    fn open(&self, file: &Path) -> Result<Arc<dyn Disk>> {
        self.key.as_ref().map_or(Ok(()), Key::check)?;
        Ok(with_key(Locking::NATIVE.open(file, false, false)?, self.key.as_ref()))
    }

    /// Checks the database on `disk`, which errors call `file`. `now`, in milliseconds since the
    /// epoch, decides which leaderboard rankings have expired.
    pub(crate) fn check_disk(&mut self, disk: &dyn Disk, file: &Path, now: i64) -> Result<Report> {
        let (source, damage) = self.salvage(disk, file)?;
        let mut report = KeyScan::run(&source, &damage, None, &mut self.listener)
            .map_err(|e| e.in_file(file))?;
        // redb may refuse a store in which salvage found nothing wrong, so try opening it too.
        if report.problems.is_empty()
            && let Err(error) = key_scan::split_corruption(Engine::try_reading(disk))?
        {
            report.add(None, error);
        }
        // Leaderboards are checked only in a sound file, or a damaged key would be reported twice.
        if report.problems.is_empty() {
            (self.listener)(Progress { step: "checking leaderboards", done: 0, total: None });
            for (key, fault) in audit_boards(&Db::new(source.into()), now)? {
                report.add(Some(&key), fault);
            }
        }
        Ok(report)
    }

    /// Recovers a damaged file: copies all that is intact in `file` to a new database at `output`,
    /// and reports what is lost.
    ///
    /// A damaged collection keeps its key and its intact elements. A value whose key is lost, or a
    /// string that has lost a part, is saved under a key that starts with `lost+found:`.
    /// Leaderboards are [repaired](crate::Leaderboard::repair).
    pub fn recover(&mut self, file: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report> {
        let file = file.as_ref();
        let output = output.as_ref();
        output::check_destination(output, self.overwrite, file)?;
        let disk = self.open(file)?;
        let (source, damage) = self.salvage(&*disk, file)?;
        let key = self.key.clone();
        let (saved, report) =
            output::build(output, key, &source, &mut self.listener, |db, listener| {
                let report =
                    db.with_txn(|txn| KeyScan::run(&source, &damage, Some(txn), listener))?;
                repair_boards(db, unix_millis(SystemTime::now()))?;
                Ok(report)
            })?;
        saved.publish_as_copy_of(file, output, self.overwrite).map(|()| report)
    }

    /// Writes a compact copy of `db`, as it is at one moment, to a new file at `output`. Other
    /// threads can go on writing meanwhile. The new file appears complete and fsynced, or not at
    /// all. The backup of an encrypted database is encrypted.
    pub fn backup(&mut self, db: &Db, output: impl AsRef<Path>) -> Result<()> {
        let output = output.as_ref();
        let file = db.engine().path();
        output::check_destination(output, self.overwrite, file)?;
        let key = self.key.as_ref().or(db.engine().config().key.as_ref()).cloned();
        db.with_snapshot(std::time::UNIX_EPOCH, |source| {
            self.copy(source.engine(), output, key, &[])
        })?
        .publish_as_copy_of(file, output, self.overwrite)
    }

    /// Copies every key of the snapshot `source` to a new database for `output`, encrypted with `key`.
    /// It copies `other_rows` too.
    fn copy(
        &mut self,
        source: &Engine,
        output: &Path,
        key: Option<Key>,
        other_rows: &[&[u8]],
    ) -> Result<Output> {
        let mut done = 0;
        let total = Some(source.read(|view| Ok(view.counters().keys))?);
        let mut copy_keys = |txn: &mut Txn, listener: ProgressListener| {
            for &row in other_rows {
                each_row(source, row::only(row), |_, row, value| {
                    txn.put_row(row.clone(), value.clone());
                    Ok(())
                })?;
            }
            let copied = each_row(source, row::starting_with(&[row::KEY]), |view, row, entry| {
                listener(Progress { step: "copying keys", done, total });
                done += 1;
                let KeyEntry { deadline, value } = codec::decode(entry)?;
                let value = integrity::copy(view, value, txn)?;
                txn.command(|txn| txn.put_entry(&row[1..], &KeyEntry { deadline, value }))
            });
            let is_damage = |error: &crate::Error| error.kind() == crate::ErrorKind::Corrupt;
            copied
                .map_err(|error| if is_damage(&error) { source.name_file_in(error) } else { error })
        };
        let built = output::build(output, key, source, &mut self.listener, |db, listener| {
            db.with_txn(|txn| copy_keys(txn, listener))
        });
        built.map(|(copy, ())| copy)
    }

    fn salvage(&mut self, disk: &dyn Disk, file: &Path) -> Result<(Engine, Damage)> {
        let step = "reading pages";
        let progress =
            &mut |done, total| (self.listener)(Progress { step, done, total: Some(total) });
        Engine::salvage(disk, file, progress).map_err(|error| error.in_file(file))
    }
}

impl Default for Upkeep<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Upkeep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upkeep").field("overwrite", &self.overwrite).finish_non_exhaustive()
    }
}
