//! How much a client may ask of the server. `docs/server.md` lists these.

use std::time::Duration;

use crate::storage::LONGEST_STRING;

/// The limits on one client, which depend on whether it has authenticated.
pub(super) struct Limits {
    /// The most words in a request.
    pub words: usize,
    /// The most bytes in a word.
    pub word: usize,
    /// The most bytes of requests that are received and not yet run, including those queued by
    /// MULTI.
    pub input: usize,
    /// The most bytes that are read from the client for one batch.
    pub read_per_batch: usize,
    /// The bytes of unsent replies beyond which the client's requests wait.
    pub backlog: usize,
}

pub(super) const AUTHENTICATED: Limits = Limits {
    words: 1 << 24,
    word: LONGEST_STRING,
    input: 1 << 30,
    read_per_batch: 1 << 20,
    backlog: 4 << 20,
};

/// The limits before AUTH, on a server that has a password.
pub(super) const UNAUTHENTICATED: Limits = Limits {
    words: 10,
    word: 16 << 10,
    input: 256 << 10,
    read_per_batch: 16 << 10,
    backlog: 16 << 10,
};

/// The most numbered databases.
pub(super) const MAX_DATABASES: usize = 16;
pub(super) const TIME_TO_AUTHENTICATE: Duration = Duration::from_secs(30);
/// The most bytes in an inline request.
pub(super) const LONGEST_LINE: usize = 64 << 10;
/// A subscriber with more bytes of unsent messages than this is dropped, as messages cannot wait.
pub(super) const MESSAGE_BACKLOG: usize = 32 << 20;
/// The most bytes that all clients hold together, unless `maxmemory-clients` is set.
pub(super) const CLIENT_MEMORY: usize = 3 << 29;
/// A smaller `maxmemory-clients` is raised to this, so that a client can still set it back.
pub(super) const LEAST_CLIENT_MEMORY: usize = 128 << 10;
/// The most bytes in a reply, and the most that a transaction or script writes.
pub(super) const REQUEST_MEMORY: usize = 1 << 30;
/// The bytes that a subscription, or a key that is watched, tracked or waited for, counts for besides
/// its name.
pub(super) const NAME_WEIGHT: usize = 384;
/// The most keys that are remembered for CLIENT TRACKING.
pub(super) const TRACKED_KEYS: usize = 1_000_000;
/// The most prefixes that one client tracks.
pub(super) const TRACKED_PREFIXES: usize = 1024;
/// A line of MONITOR shows no more of a command once it has this many bytes.
pub(super) const MONITORED_BYTES: usize = 1 << 20;
/// The most entries in the slow log, whatever `slowlog-max-len` says.
pub(super) const SLOW_LOG_ENTRIES: u64 = 100_000;
/// A batch that has lasted this long starts no further request.
pub(super) const BATCH_TIME: Duration = Duration::from_millis(5);

/// The most bytes that Lua may hold, and that a script may return or encode.
pub(super) const SCRIPT_MEMORY: usize = 256 << 20;
/// The most bytes that a script may pass to commands. They stay in memory until it commits.
pub(super) const SCRIPT_ARGUMENTS: usize = 1 << 30;
/// The deepest nesting of tables that a script may return or encode.
pub(super) const SCRIPT_NESTING: usize = 128;
/// The most bytes in the script cache.
pub(super) const SCRIPT_CACHE: usize = 32 << 20;
