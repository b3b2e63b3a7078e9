//! What the benchmark needs of each database under test.

use anyhow::Result;

use super::digest::Digest;
use crate::process::Baseline;
use crate::workload::Pick;

/// The error for a nil answer. Every request names a member or key that was loaded.
pub const MISSING: &str = "a loaded member or key is missing";

/// How durable writes must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Like `Periodic`, but nothing will be written, so Redis need not build an AOF.
    Reading,
    /// Writes are logged at once, and synced later.
    Periodic,
    /// Every write is synced before it is acknowledged.
    Synced,
}

/// The progress of a database's background checkpoints.
#[derive(Clone, Copy)]
pub struct Checkpoints {
    pub completed: u64,
    /// The size of the WAL, which sets the length of a cycle.
    pub wal_bytes: u64,
}

/// An open database.
pub trait Store {
    /// A handle for one thread.
    fn client(&self) -> Result<Box<dyn Client>>;

    /// Syncs now what a timer would otherwise sync during another contender's round.
    fn flush(&mut self) -> Result<()>;

    /// Closes the database, and leaves its folder in the state that reopens fastest. All clients
    /// must have been dropped.
    fn close(self: Box<Self>) -> Result<()>;

    /// `None` for a database that makes no checkpoints in the background.
    fn checkpoints(&self) -> Result<Option<Checkpoints>> {
        Ok(None)
    }

    /// The baseline of the server process that holds the data, or `None` for an embedded database.
    fn server(&self) -> Option<Baseline> {
        None
    }
}

/// One of the methods of [`Client`] that send a request for each pick.
pub type Request = fn(&mut dyn Client, &[Pick], &mut Digest) -> Result<()>;

/// Runs commands, adding their answers to a digest.
///
/// Apart from the two loads, each pick is a command and a transaction of its own. Picks come in
/// batches so that Redis can pipeline them, and so that the dynamic call is not what is timed.
pub trait Client: Send {
    /// Adds all the members in one call.
    fn load_board(&mut self, picks: &[Pick]) -> Result<()>;

    /// Sets all the keys, in any way that is quick. This load is not timed.
    fn load_strings(&mut self, picks: &[Pick]) -> Result<()> {
        self.set(picks, &mut Digest::default())
    }

    fn zincrby(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;
    fn zrevrank(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;
    fn zscore(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;
    /// Reads the ten best members with their scores, once for each pick.
    fn top_ten(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;
    fn set(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;
    fn get(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()>;
}
