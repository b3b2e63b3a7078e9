//! Public plain data.

mod bytes;

pub use bytes::Bytes;
