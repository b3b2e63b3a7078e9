//! How a string is kept: in its key's entry if it is short, and in pieces if not.

use crate::error::{Error, ErrorKind, Result};
use crate::format::row::{self, Entry, PIECE, Part, Value};
use crate::storage::{LONGEST_STRING, Txn, View};
use crate::types::Bytes;

const LONGEST_SHORT: usize = 1024;

/// The whole of `value`, which `key` holds.
pub(super) fn read(view: View, key: &[u8], value: Value) -> Result<Bytes> {
    match value {
        Value::ShortString(bytes) => Ok(bytes),
        Value::LongString { id, len } => {
            let misfit = || Error::corrupt("a string does not have its stated length");
            if len > LONGEST_STRING as u64 {
                return Err(misfit());
            }
            let mut whole = vec![0; len as usize];
            for pair in view.rows(row::elements(id, Part::Pieces, 0..u32::MAX), false) {
                let (row, piece) = pair?;
                let rest = whole.get_mut(row::element_number(&row)? as usize * PIECE..);
                rest.and_then(|rest| rest.get_mut(..piece.len()))
                    .ok_or_else(misfit)?
                    .copy_from_slice(&piece);
            }
            Ok(whole.into())
        }
        _ => Err(Error::wrong_type(key)),
    }
}

/// Makes `key` a string, replacing whatever it held.
pub(super) fn write(txn: &mut Txn, key: &[u8], bytes: &[u8], deadline: Option<i64>) -> Result<()> {
    if bytes.len() > LONGEST_STRING {
        let cause = "string exceeds maximum allowed size (proto-max-bulk-len)";
        return Err(Error::new(ErrorKind::TooLarge, cause).at_key(key));
    }
    let value = if bytes.len() <= LONGEST_SHORT {
        Value::ShortString(bytes.into())
    } else {
        let id = txn.new_id();
        for (number, piece) in (0..).zip(bytes.chunks(PIECE)) {
            txn.put_row(row::element(id, Part::Pieces, number), piece.into());
        }
        Value::LongString { id, len: bytes.len() as u64 }
    };
    txn.put_entry(key, &Entry { deadline, value })
}
