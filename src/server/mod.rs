//! Serving a database over Redis's protocol, to other processes and to existing tools.
//!
//! ```
//! use rungdb::server::Server;
//! # let db = rungdb::Db::in_memory()?;
//! let server = Server::options().tcp(([127, 0, 0, 1], 0)).start(&db)?;
//! println!("redis-cli -p {}", server.addresses()[0].port());
//! db.zadd("board", "ada", 12.0)?; // the app goes on as before
//! server.stop()?;
//! # Ok::<(), rungdb::Error>(())
//! ```
//!
//! `docs/server.md` has the commands, the limits, and what differs from Redis.

// One thread does everything, in batches: it reads the requests that have arrived, runs those of each
// database on one view until one may write and the rest as one transaction, and sends the replies
// once all that is durable. Each module imports only from its own line and those above:
//
// limits, request, output, reply, socket, connection  the bytes on the wire
// multi, clients, client_index, channels              clients, and their subscriptions
// databases, transfer                                 the numbered databases; writing to several
// watches, blocked, tracking                          clients that depend on a key's changes
// notifications, keyspace_events, settings            keyspace notifications; the configuration
// command_log, statistics                             MONITOR, the slow log and INFO's counts
// lua, scripts                                        scripts
// state, quota, entry, call, commands                 all of the above together; running a request
// batch, reactor, handle                              one batch; the event loop; the public types
//
// What the server knows of a data command comes from its entry in `crate::command`.

mod batch;
mod blocked;
mod call;
mod channels;
mod client_index;
mod clients;
mod command_log;
mod commands;
mod connection;
mod databases;
mod entry;
mod handle;
mod keyspace_events;
mod limits;
mod lua;
mod multi;
mod notifications;
mod output;
mod quota;
mod reactor;
mod reply;
mod request;
mod scripts;
mod settings;
mod socket;
mod state;
mod statistics;
mod tracking;
mod transfer;
mod watches;

pub use handle::{Server, ServerOptions};
