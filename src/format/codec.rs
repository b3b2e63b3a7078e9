//! Encodes structures as bytes, and decodes them. This is the only module that uses bincode.
//!
//! bincode allocates a stated length before it reads the data. So the format's structures hold only
//! numbers and byte strings that are borrowed from the input, and their checksums are verified
//! before they are decoded.

use bincode::config::standard;
use bincode::enc::write::Writer;
use bincode::error::EncodeError;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::types::Bytes;

struct ClosureWriter<F>(F);

impl<F: FnMut(&[u8])> Writer for ClosureWriter<F> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        (self.0)(bytes);
        Ok(())
    }
}

#[inline]
fn encode_into(value: &impl Serialize, sink: impl FnMut(&[u8])) {
    bincode::serde::encode_into_writer(value, ClosureWriter(sink), standard())
        .expect("numbers and byte strings always encode");
}

/// Encodes `value` at the end of `out`.
#[inline]
pub(crate) fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    encode_into(value, |bytes| out.extend_from_slice(bytes));
}

/// Encodes a byte string as [`append`] does. A short one bypasses bincode.
#[inline]
pub(super) fn append_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    let len @ ..=250 = bytes.len() else { return append(&serde_bytes::Bytes::new(bytes), out) };
    out.push(len as u8);
    out.extend_from_slice(bytes);
}

#[inline]
pub(crate) fn encode(value: &impl Serialize) -> Bytes {
    let mut out = SmallVec::<[u8; 128]>::new();
    encode_into(value, |bytes| out.extend_from_slice(bytes));
    out[..].into()
}

/// Splits a byte string off the front of `input`, if its length is encoded in one byte. This is
/// several times faster than [`take`].
#[inline]
pub(super) fn short_bytes(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let [len @ ..=250, rest @ ..] = input else { return None };
    rest.split_at_checked(usize::from(*len))
}

/// Splits an unsigned number off the front of `input`, if it fits in 32 bits. This is several times
/// faster than [`take`].
#[inline]
pub(super) fn short_number(input: &[u8]) -> Option<(u32, &[u8])> {
    match *input {
        [number @ ..=250, ref rest @ ..] => Some((number.into(), rest)),
        [251, a, b, ref rest @ ..] => Some((u16::from_le_bytes([a, b]).into(), rest)),
        [252, a, b, c, d, ref rest @ ..] => Some((u32::from_le_bytes([a, b, c, d]), rest)),
        _ => None,
    }
}

/// Decodes a value from the front of `input`, and advances `input` past it.
#[inline]
pub(crate) fn take<'a, T: Deserialize<'a>>(input: &mut &'a [u8]) -> Result<T> {
    let (value, used) = bincode::serde::borrow_decode_from_slice(input, standard())
        .map_err(|why| Error::corrupt(format_args!("stored bytes do not decode ({why})")))?;
    *input = &input[used..];
    Ok(value)
}

/// Decodes a value that fills `input`.
#[inline]
pub(crate) fn decode<'a, T: Deserialize<'a>>(mut input: &'a [u8]) -> Result<T> {
    let value = take(&mut input)?;
    if input.is_empty() { Ok(value) } else { Err(Error::corrupt("a row is longer than its value")) }
}

/// Decodes consecutive values until `input` ends or one fails to decode.
pub(crate) fn decode_all<'a, T: Deserialize<'a>>(
    mut input: &'a [u8],
) -> impl Iterator<Item = Result<T>> {
    std::iter::from_fn(move || {
        if input.is_empty() {
            return None;
        }
        let value = take(&mut input);
        if value.is_err() {
            input = &[];
        }
        Some(value)
    })
}

/// Encodes a value of the user's own type.
pub(crate) fn encode_user_value(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(value, standard())
        .map_err(|why| Error::invalid(format!("the value cannot be encoded with bincode: {why}")))
}

/// Decodes a value of the user's own type. bincode is given a limit, which bounds how much a false
/// length in the input can make it allocate.
pub(crate) fn decode_user_value<'a, T: Deserialize<'a>>(input: &'a [u8]) -> Result<T> {
    let decode_error = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("value is not a {} in bincode: {why}", std::any::type_name::<T>()))
    };
    let decoded = match input.len() {
        ..0x1_0000 => {
            bincode::serde::borrow_decode_from_slice(input, standard().with_limit::<{ 4 << 20 }>())
        }
        _ => bincode::serde::borrow_decode_from_slice(
            input,
            standard().with_limit::<{ usize::MAX >> (usize::BITS - 32) }>(),
        ),
    };
    match decoded.map_err(|why| decode_error(&why))? {
        (value, used) if used == input.len() => Ok(value),
        _ => Err(decode_error(&"bytes are left over")),
    }
}

/// For `#[serde(with)]` on a [`Bytes`](crate::Bytes) field.
pub(super) mod bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::types::Bytes;

    pub fn serialize<S: Serializer>(bytes: &Bytes, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(from).map(Bytes::from)
    }
}

/// The same for an `Option<Bytes>`.
pub(super) mod optional_bytes {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::types::Bytes;

    pub fn serialize<S: Serializer>(bytes: &Option<Bytes>, to: S) -> Result<S::Ok, S::Error> {
        bytes.as_deref().map(serde_bytes::Bytes::new).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Bytes>, D::Error> {
        Ok(<Option<&[u8]>>::deserialize(from)?.map(Bytes::from))
    }
}
