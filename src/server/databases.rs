//! The numbered databases. Database 0 is the app's own. Each further one is a file beside it, which
//! is made at its first write, and which only servers write to.
//!
//! One writing server at a time has the further files, so that none writes to a database in which
//! another has left a command unfinished. A server locks all that exist when it starts, and refuses
//! any that appears later without its having made it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use super::limits::MAX_DATABASES;
use crate::db::{Db, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::CommitHook;
use crate::types::Event;

/// A further database gets the memory budget of database 0 divided by this.
const BUDGET_DIVISOR: usize = 4;

/// Wakes the server's thread.
pub(super) type WakeFn = Arc<dyn Fn() + Send + Sync>;

struct OpenDatabase {
    db: Db,
    /// Reports which keys change, while the server is tracking changes.
    hook: Arc<CommitHook>,
}

pub(super) struct Databases {
    /// Database 0.
    pub main: Db,
    /// An empty database, which is read in place of those that have never been written.
    pub blank: Db,
    /// The absolute path of database 0, or `None` if it is in memory.
    main_path: Option<PathBuf>,
    /// How many databases are served.
    count: usize,
    /// The open databases, by their numbers. Those from `count` on are only recovered and locked.
    open: [Option<OpenDatabase>; MAX_DATABASES],
    /// Whether this server has claimed or made the file of each database.
    is_own: [bool; MAX_DATABASES],
    /// One bit for each database that needs a batch even without a request.
    woken: Arc<AtomicU32>,
    wake: WakeFn,
    is_tracking: bool,
    /// Why the further databases cannot be used now, if they cannot.
    pub refusal: Option<Error>,
}

/// What the file of a further database adds to the name of database 0.
pub(super) fn file_name(index: usize) -> String {
    format!("db{index}")
}

impl Databases {
    pub fn new(main: &Db, count: usize, wake: WakeFn) -> Result<Self> {
        let mut databases = Self {
            main: main.clone(),
            blank: main.open_alike(None, main.engine().config().memory_budget)?,
            main_path: main.engine().absolute_path(),
            count,
            open: Default::default(),
            is_own: Default::default(),
            woken: Arc::default(),
            wake,
            is_tracking: false,
            refusal: None,
        };
        databases.insert(0, main.clone());
        Ok(databases)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The path of the file called `name` beside database 0, unless that is in memory.
    pub fn path_beside(&self, name: &str) -> Option<PathBuf> {
        self.main_path.as_ref().map(|path| path.with_added_extension(name))
    }

    /// Opens or creates the database called `name` beside database 0, with the same options. A new
    /// file gets that one's permissions.
    pub fn open_beside(&self, name: &str) -> Result<Db> {
        let budget = self.main.engine().config().memory_budget / BUDGET_DIVISOR;
        let path = self.path_beside(name);
        let new_path = path.as_ref().filter(|path| !path.exists());
        let db = self.main.open_alike(path.as_deref(), budget)?;
        if let Some((main, new)) = self.main_path.as_ref().zip(new_path) {
            // Some file systems have no permissions to set.
            _ = main.metadata().and_then(|it| std::fs::set_permissions(new, it.permissions()));
        }
        Ok(db)
    }

    fn insert(&mut self, index: usize, db: Db) -> &OpenDatabase {
        let woken = self.woken.clone();
        let wake = self.wake.clone();
        let hook = db.engine().change_feed().add_hook(Box::new(move || {
            woken.fetch_or(1 << index, SeqCst);
            wake();
        }));
        hook.set_enabled(self.is_tracking);
        self.open[index].insert(OpenDatabase { db, hook })
    }

    fn has_file(&self, index: usize) -> bool {
        let path = self.path_beside(&file_name(index));
        index > 0 && path.is_some_and(|path| !matches!(path.try_exists(), Ok(false)))
    }

    /// Fails if one of these databases has a file that this server may not write to.
    fn check_own(&self, mut indexes: impl Iterator<Item = usize>) -> Result<()> {
        let foreign = indexes.find(|&index| !self.is_own[index] && self.has_file(index));
        let Some(path) = foreign.and_then(|it| self.path_beside(&file_name(it))) else {
            return Ok(());
        };
        let cause = format!(
            "another server or program has made {}, and only one server can have the further \
             databases: stop the other, and restart this one",
            path.display()
        );
        Err(Error::new(ErrorKind::Busy, cause))
    }

    /// Opens every further file, served or not, and returns the numbers of the open databases. The
    /// caller then finishes any interrupted command.
    pub fn claim(&mut self) -> Result<Vec<usize>> {
        self.is_own = std::array::from_fn(|index| self.has_file(index));
        self.existing_below(MAX_DATABASES)
    }

    /// The database with this number, or `None` if it has never been written.
    pub fn find(&mut self, index: usize) -> Result<Option<Db>> {
        if let Some(refusal) = self.refusal.as_ref().filter(|_| index > 0) {
            return Err(refusal.clone());
        }
        if let Some(open) = &self.open[index] {
            return Ok(Some(open.db.clone()));
        }
        if !self.has_file(index) {
            return Ok(None);
        }
        if !self.is_read_only() {
            self.check_own(std::iter::once(index))?;
        }
        let db = self.open_beside(&file_name(index))?;
        // Clients may have been watching or waiting for its keys, while another process wrote them.
        self.insert(index, db.clone()).hook.push(&[Event::Missed]);
        Ok(Some(db))
    }

    /// The database with this number, which is made if it has never been written.
    pub fn find_or_create(&mut self, index: usize) -> Result<Db> {
        if let Some(db) = self.find(index)? {
            return Ok(db);
        }
        if self.is_read_only() {
            self.main.engine().check_writable()?;
        }
        let others = || (1..MAX_DATABASES).filter(|&other| other != index);
        self.check_own(others())?;
        let db = self.open_beside(&file_name(index))?;
        // Another server may have made its first file at the same moment.
        self.check_own(others())?;
        self.is_own[index] = true;
        Ok(self.insert(index, db).db.clone())
    }

    /// The numbers of the served databases that have been written, from 0 on.
    pub fn existing(&mut self) -> Result<Vec<usize>> {
        self.existing_below(self.count)
    }

    pub fn existing_below(&mut self, count: usize) -> Result<Vec<usize>> {
        (0..count)
            .filter_map(|index| self.find(index).map(|db| db.and(Some(index))).transpose())
            .collect()
    }

    pub fn is_read_only(&self) -> bool {
        self.main.engine().config().read_only
    }

    /// Runs `body` on a view of a database, which this thread must not have locked.
    pub fn read<T>(&mut self, index: usize, body: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        let db = self.find(index)?.unwrap_or_else(|| self.blank.clone());
        if self.is_read_only() {
            db.refresh()?;
        }
        db.read_batch(body)??
    }

    /// Whether the hooks report changes. They do only while a client needs that.
    pub fn is_tracking(&self) -> bool {
        self.is_tracking
    }

    pub fn set_tracking(&mut self, is_tracking: bool) {
        self.is_tracking = is_tracking;
        self.open.iter().flatten().for_each(|open| open.hook.set_enabled(is_tracking));
    }

    pub fn main_hook(&self) -> Option<&CommitHook> {
        self.open[0].as_ref().map(|open| &*open.hook)
    }

    /// Takes the events that no command of this server has made in a database.
    pub fn take_external_events(&self, index: usize) -> Vec<Event> {
        self.open[index].as_ref().map_or_else(Vec::new, |open| open.hook.take())
    }

    /// Takes the events of the transaction `db` on a database, since the last call.
    pub fn take_own_events(&self, index: usize, db: &Writer) -> Vec<Event> {
        self.open[index].as_ref().map_or_else(Vec::new, |open| db.take_events(&open.hook))
    }

    /// Has a batch run soon on each open database.
    pub fn wake_all(&self) {
        let open = self.open.iter().enumerate().filter(|(_, open)| open.is_some());
        self.woken.fetch_or(open.map(|(index, _)| 1 << index).sum(), SeqCst);
        (self.wake)();
    }

    /// Takes the bits of the databases that need a batch.
    pub fn take_woken(&self) -> u32 {
        self.woken.swap(0, SeqCst)
    }

    /// Closes the further files while database 0 is suspended, so that the app holds no file's
    /// lock. Tells whether it has been suspended or resumed since the last call.
    pub fn follow_suspension(&mut self) -> bool {
        if self.main_path.is_none() || self.count() == 1 {
            return false;
        }
        let is_suspension = |error: &Error| error.kind() == ErrorKind::Suspended;
        let suspension = self.main.engine().check_writable().err().filter(is_suspension);
        if suspension.is_some() == self.refusal.as_ref().is_some_and(is_suspension) {
            return false;
        }
        // A file that fails to close is as a crash would have left it, and is recovered on opening.
        _ = self.close_further();
        self.refusal = suspension;
        true
    }

    /// Closes a further database that can no longer be read, so that its next use opens it afresh.
    pub fn close_if_unreadable(&mut self, index: usize) {
        self.open[index].take_if(|open| index > 0 && open.db.with_view(|_| Ok(())).is_err());
    }

    /// Closes all databases but 0, and returns the first error.
    pub fn close_further(&mut self) -> Result<()> {
        let open = self.open[1..].iter_mut().filter_map(Option::take);
        open.map(|open| open.db.close()).fold(Ok(()), Result::and)
    }
}
