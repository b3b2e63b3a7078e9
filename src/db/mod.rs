//! The handles that users hold. Their commands are in `api`.

mod access;
mod handle;
mod nesting;
mod options;

pub use access::{Reader, Tx, Writer};
pub use handle::Db;
pub use options::Options;
