//! The handles that users hold. Their commands are in `api`.

mod access;
mod events;
mod handle;
mod nesting;
mod options;
mod scope;
#[cfg(feature = "server")]
mod server_batch;
mod shared;
mod subscription;
#[cfg(feature = "async")]
mod tasks;
mod waiting;
mod writing;

#[cfg(feature = "server")]
pub(crate) use access::DeferredWait;
pub use access::{Reader, Tx, Writer};
pub use handle::Db;
pub use options::Options;
#[cfg(feature = "async")]
pub use subscription::EventStream;
pub use subscription::{Closer, Subscription};
#[cfg(feature = "async")]
pub(crate) use tasks::{Pool, Task, Timer};
pub(crate) use waiting::WaitCondition;
