//! The engine: everything between the typed commands and the bytes of the file.
//!
//! Commands read through a [`View`] and write through a [`Txn`], which offer keys, rows and sorted
//! sets. `docs/architecture.md` follows a write and a read through the code. The modules import one
//! way, in this order:
//!
//! | module | job |
//! |---|---|
//! | `env`, `config` | The disk and its locks, fork detection, panics; the settings |
//! | `file` | The file as the writer has it: its header, fsync, and the first I/O failure |
//! | `wal` | The write-ahead log: its ring, group commit, its place in the file, reading its tail |
//! | `store` | The rows as of the last checkpoint: redb, and our own reading of its pages |
//! | `zset` | Which sorted sets are resident: loading, eviction, their stored form |
//! | `state` | The current data and its lock: memtables, row cache, scans, undo, applying a WAL record |
//! | `recovery`, `salvage` | From a file to a state; the same for a damaged file |
//! | `checkpoint` | From the state to the store |
//! | `notify` | The change feed, and the server's commit hook |
//! | `scan_cursors`, `view` | Reading |
//! | `txn` | Writing: the transaction buffer, commit, spilling, the expiry sweep |
//! | `engine` | Opening, reading beside a transaction, background threads, following other writers, turns, suspending, closing |
//!
//! # Lock order
//!
//! This covers `storage` and `db`. A thread that holds a lock waits only for those further down.
//!
//! | lock | guards |
//! |---|---|
//! | `SharedDb::lifecycle` | A close, suspend or resume, together with the blocked commands that it ends |
//! | `Engine::lifecycle` | Whether the engine is open, suspended or closed |
//! | `Engine::role` | The open file. Every write read-locks it, and so holds off closing |
//! | `BackgroundThreads::threads` | The handles of the threads. It is held while they are joined |
//! | `Engine::loading` | The snapshots from which sets are being loaded, which compacting and closing wait for |
//! | `SharedWriter::turn`, then the file's `TURN_LOCK` | A shared handle's turn to write |
//! | `Follower::refresh` | What a read-only or shared handle knows of its file, for the whole of a refresh |
//! | `SharedState::writer`, the *writer lock* | The transaction buffer. Writers take turns by it |
//! | `SharedState::state`, the *state lock* | The data. Reads share it, and a transaction checks it out |
//! | `Waiter::state` | One blocked command. It is held while the command is retried |
//! | `Access::Transaction` | One `Tx`, against its use from several threads |
//! | `WritableStore::database`, `StoreUpdate` | redb's database; its open write transaction |
//! | `RedbBackend::overlay` | Pages that are kept in memory in place of the disk |
//! | `WritableFile::header`, `Wal::rings` | An update of the header; an append, against the ring moving |
//! | `ChangeFeed::queue`, then `Subscribers` | Committed events that wait to be durable; the list of subscriptions |
//! | `ChangeFeed::hooks` | The list of commit hooks |
//! | `WritableFile::syncing` | An fsync, and whether one has failed |
//! | `Fingerprint::header`, `Fingerprint::records` | What the file is expected to hold |
//!
//! The rest are leaves, under which no other lock is waited for:
//!
//! | lock | guards |
//! |---|---|
//! | `Checkpointer::queue` | The queued and the finished checkpoint. It is released while one is written |
//! | `GroupCommit::state` | Who leads the next fsync. It is released during the fsync |
//! | `StateLock::sleep` | Waking the readers who wait for a transaction, and the writer who waits for them |
//! | `SetLoader::loads` | The planned loads, and the sets that are not resident yet. It is released during a load |
//! | `BackgroundThreads::stopping` | Waking and stopping the threads |
//! | `DbState::requests` | What readers leave for the next writer |
//! | `Memtable::order` | The index by which a memtable is scanned |
//! | `ScanHints` | The ranges that scans can skip, or have counted |
//! | `ReadPins`, then `SnapshotPin::lock` | How many threads read a shared handle's snapshot; its lock in the file |
//! | `Watcher::events`, `Listeners::watcher` | The means of waking the thread that watches a shared file |
//! | `RedbBackend::verifier` | The checksums that unread pages must have |
//! | `ViewContext::cursors` | SCAN's cursors |
//! | `Follower::seen`, `Engine::orphan` | How far a reader has got; a file that has lost its name |
//! | `Waiters`, a blocked command's result, a `Reader`'s deferred wait | The queues of blocked commands by key; what one returns; what one would have waited for |
//! | `Inbox::queue`, `CommitHook::events` | The events of one subscription; of one hook |
//! | `Cipher`'s sealers and cache, `Secret::derived` | A nonce counter; derived keys |
//! | `MemoryDisk` | The bytes of an in-memory file |
//!
//! An awaited pop has a lock of its own, whose order `db/tasks/pop.rs` explains.
//!
//! There are three exceptions. A transaction takes `Follower::refresh` under the state lock, as nobody
//! else holds that for more than a look during the handle's turn. `Engine::stats` read-locks the role under the state lock. And threads
//! that read-lock the role are joined under `BackgroundThreads::threads`. Neither of those can deadlock:
//! those reads are recursive, and so pass a waiting writer, and nobody waits for another lock while
//! holding the role's write lock.
//!
//! `simulation/threads.rs` runs the engine in random interleavings, and fails on a deadlock.

mod checkpoint;
mod config;
mod engine;
mod env;
mod file;
mod notify;
mod recovery;
mod salvage;
mod scan_cursors;
mod state;
mod store;
mod txn;
mod view;
mod wal;
mod zset;

pub(crate) use config::{Config, LONGEST_STRING};
pub(crate) use engine::{ChangedKeys, Engine, SyncGroup};
pub(crate) use env::disk::{Disk, Locking, has_writer, with_key};
#[cfg(test)]
pub(crate) use env::disk::{LockMode, LockRange, MemoryDisk};
#[cfg(any(feature = "async", feature = "server"))]
pub(crate) use env::fork::Process;
#[cfg(feature = "server")]
pub(crate) use notify::CommitHook;
pub(crate) use notify::FeedListener;
pub(crate) use salvage::Damage;
#[cfg(test)]
pub(crate) use state::ROWS_SCANNED;
pub(crate) use txn::{Txn, check_name, check_value};
pub(crate) use view::{MAX_DEFERRED_LOADS, View};
