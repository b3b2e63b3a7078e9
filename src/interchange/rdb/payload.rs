//! DUMP and RESTORE. A payload is an RDB type byte, a value, an RDB version and a checksum.

use std::io;

use super::codes::{CHECKSUM, NEWEST_READABLE_VERSION, NEWEST_VERSION, VALKEY_VERSION};
use super::read::{self, RdbInput};
use super::write::{RdbOutput, ValueEncoder, rdb_type_of, version_of};
use crate::api::value_chunk::{KeyHeader, ValueChunk};
use crate::api::{allowance, portable};
use crate::db::{Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::interchange::sink::KeySink;
use crate::types::{Bytes, Expiry, KeyType};

/// A payload that counts against the [allowance] as it grows. Its writer checks that between chunks.
struct ChargedPayload(Vec<u8>);

impl io::Write for ChargedPayload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        _ = allowance::charge(bytes.len());
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// # Values in Redis's format
impl Reader<'_> {
    /// Serializes the value at `key`, without its expiry time, for [`restore`](Writer::restore)
    /// here or `RESTORE` on a server. The payload uses the oldest RDB version that can hold the
    /// value. Returns `None` if `key` is missing.
    ///
    /// ```
    /// # let (db, other) = (rungdb::Db::in_memory()?, rungdb::Db::in_memory()?);
    /// db.zadd("board", "ada", 12.0)?;
    /// let payload = db.dump("board")?.unwrap();
    /// other.restore("copy", payload, rungdb::Expiry::NEVER)?;
    /// assert_eq!(other.zscore("copy", "ada")?, Some(12.0));
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn dump(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let key = key.as_ref();
        self.with_view(|view| {
            let Some(entry) = view.entry(key)? else { return Ok(None) };
            let rdb_type = rdb_type_of(view, key, &entry.value)?;
            let mut payload = ChargedPayload(Vec::new());
            let output = &mut RdbOutput::new(&mut payload);
            output.raw(&[rdb_type])?;
            let mut encoder = ValueEncoder::start(view, key, &entry.value, rdb_type, output)?;
            portable::for_each_chunk(view, key, &entry.value, &mut |chunk| {
                encoder.chunk(chunk, output)?;
                allowance::charge(0)
            })?;
            encoder.end(output)?;
            output.raw(&version_of(rdb_type).to_le_bytes())?;
            output.finish_with_checksum()?;
            Ok(Some(payload.0.into()))
        })
    }
}

/// # Values in Redis's format
impl Writer<'_> {
    /// Creates `key` from a `payload` that came from [`dump`](Reader::dump), or from `DUMP` on
    /// Redis or Valkey. If `expiry` has already passed, no key is created.
    ///
    /// It is an error if `key` [exists](ErrorKind::AlreadyExists), or if the payload is
    /// [damaged](ErrorKind::InvalidInput) or of an [unsupported](ErrorKind::Unsupported) type.
    pub fn restore(
        &self,
        key: impl AsRef<[u8]>,
        payload: impl AsRef<[u8]>,
        expiry: impl Into<Expiry>,
    ) -> Result<()> {
        let key = key.as_ref();
        let payload = payload.as_ref();
        let expiry = expiry.into();
        self.atomically(|db| {
            db.require_free(key)?;
            restore(db, key, payload, expiry)
        })
    }

    /// Like [`restore`](Self::restore), replacing whatever `key` held.
    pub fn restore_replace(
        &self,
        key: impl AsRef<[u8]>,
        payload: impl AsRef<[u8]>,
        expiry: impl Into<Expiry>,
    ) -> Result<()> {
        let key = key.as_ref();
        let payload = payload.as_ref();
        let expiry = expiry.into();
        self.atomically(|db| restore(db, key, payload, expiry))
    }

    /// Fails with Redis's `BUSYKEY` error if `key` exists.
    pub(crate) fn require_free(&self, key: &[u8]) -> Result<()> {
        let cause = "Target key name already exists.";
        match self.exists(key)? {
            true => Err(Error::coded(ErrorKind::AlreadyExists, "BUSYKEY", cause, key)),
            false => Ok(()),
        }
    }
}

const WRONG_FOOTER: &str = "DUMP payload version or checksum are wrong";

/// Checks a payload's checksum, and that its version is Valkey's or at most `newest`. Returns the
/// bytes before them, and the version. A checksum of zero is not checked.
fn verify_footer(payload: &[u8], newest: u16) -> Option<(&[u8], u16)> {
    let (checksummed, &stated) = payload.split_last_chunk()?;
    let (body, &version) = checksummed.split_last_chunk()?;
    let version = u16::from_le_bytes(version);
    let stated = u64::from_le_bytes(stated);
    let checksum_matches = stated == 0 || stated == CHECKSUM.checksum(checksummed);
    (checksum_matches && (version <= newest || version == VALKEY_VERSION))
        .then_some((body, version))
}

/// Sends the value in `payload` to `sink` as `key`. If rungdb lacks its type, sends nothing and
/// returns the type's name.
pub(in crate::interchange) fn read_payload(
    payload: &[u8],
    key: Bytes,
    deadline: Option<i64>,
    sink: &mut dyn KeySink,
) -> Result<Option<String>> {
    let (mut body, version) = verify_footer(payload, NEWEST_READABLE_VERSION)
        .ok_or_else(|| Error::invalid(WRONG_FOOTER))?;
    let input = &mut RdbInput::new(&mut body);
    let rdb_type = input.byte()?;
    let Some(key_type) = read::key_type(rdb_type, version) else {
        let name = read::skip(input, rdb_type, version)?;
        return name.ok_or_else(|| read::unknown("a value", rdb_type, version)).map(Some);
    };
    sink.begin_key(KeyHeader { key, key_type, deadline })?;
    read::value(input, rdb_type, version, key_type, &mut |chunk| sink.chunk(chunk))?;
    sink.end_key().map(|()| None)
}

fn restore(db: &Writer, key: &[u8], payload: &[u8], expiry: Expiry) -> Result<()> {
    let refuse = |cause: &str| Error::invalid(cause.to_owned()).at_key(key);
    let (mut body, version) =
        verify_footer(payload, NEWEST_VERSION).ok_or_else(|| refuse(WRONG_FOOTER))?;
    let old = db.deadline(key, false)?.flatten();
    db.del(key)?;
    match restore_value(db, key, &mut RdbInput::new(&mut body), version) {
        Ok(RestoreOutcome::Restored) => {}
        Ok(RestoreOutcome::UnsupportedType(name)) => {
            let cause = format!("rungdb has no type {name}");
            return Err(Error::new(ErrorKind::Unsupported, cause).at_key(key));
        }
        Err(error) if !is_payload_error(&error) => return Err(error),
        _ => return Err(refuse("Bad data format")),
    }
    let expiry = old.filter(|_| expiry == Expiry::KEEP).map_or(expiry, Expiry::at_millis);
    db.expire(key, expiry).map(drop)
}

/// Whether `error` means that the payload is bad. `AlreadyExists` comes from a payload that has a
/// consumer group twice.
fn is_payload_error(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::AlreadyExists)
}

enum RestoreOutcome {
    Restored,
    /// The value has the named type, which rungdb does not support.
    UnsupportedType(String),
    /// The value has an unknown type, no elements, or a member twice.
    Malformed,
}

fn restore_value(
    db: &Writer,
    key: &[u8],
    input: &mut RdbInput,
    version: u16,
) -> Result<RestoreOutcome> {
    let rdb_type = input.byte()?;
    let Some(key_type) = read::key_type(rdb_type, version) else {
        return Ok(read::skip(input, rdb_type, version)?
            .map_or(RestoreOutcome::Malformed, RestoreOutcome::UnsupportedType));
    };
    let mut is_empty = true;
    let mut members = 0;
    read::value(input, rdb_type, version, key_type, &mut |chunk| {
        is_empty = false;
        members += match &chunk {
            ValueChunk::Members(members) => members.len() as u64,
            ValueChunk::Scored(members) => members.len() as u64,
            _ => 0,
        };
        db.add_chunk(key, chunk)
    })?;
    let distinct = match key_type {
        KeyType::Set => db.scard(key)?,
        KeyType::SortedSet => db.zcard(key)?,
        _ => 0,
    };
    Ok(if is_empty || members != distinct {
        RestoreOutcome::Malformed
    } else {
        RestoreOutcome::Restored
    })
}
