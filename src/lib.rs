//! Redis's data types in one durable file.

mod algo;
mod error;
mod types;

pub use error::{Error, ErrorKind, Result};
pub use types::Bytes;
