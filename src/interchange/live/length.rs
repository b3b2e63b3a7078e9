//! How long a value is, to tell whether all of it has passed to or from a server.

use crate::api::piece::Piece;
use crate::types::KeyType;

/// The command that asks a server for it.
pub(super) fn command(key_type: KeyType) -> &'static str {
    match key_type {
        KeyType::String => "STRLEN",
        KeyType::List => "LLEN",
        KeyType::Set => "SCARD",
        KeyType::SortedSet => "ZCARD",
        KeyType::Hash => "HLEN",
        KeyType::Stream => "XLEN",
    }
}

/// What `len` is once `piece` has been added.
pub(super) fn after(len: u64, piece: &Piece) -> u64 {
    match piece {
        Piece::Bytes(offset, bytes) => offset + bytes.len() as u64,
        Piece::Items(all) | Piece::Members(all) => len + all.len() as u64,
        Piece::Scored(all) => len + all.len() as u64,
        Piece::Fields(all) => len + all.len() as u64,
        Piece::Entries(all) => len + all.len() as u64,
        _ => len,
    }
}
