//! The exported error type, which each language throws as an exception.

use std::fmt;

use rungdb::ErrorKind;

pub type Result<T, E = DbError> = std::result::Result<T, E>;

/// The error that every call can fail with. Its message names the cause. No case will be added: a
/// kind that a later release adds is reported as `Other`.
#[derive(Debug, uniffi::Error)]
#[uniffi(flat_error)]
pub enum DbError {
    /// The key holds another type than the command works on.
    WrongType(String),
    /// An argument, or the stored value, is not one that the call can work with.
    InvalidInput(String),
    /// A key, member or value is over its size limit.
    TooLarge(String),
    /// The file, or a key or consumer group that the command requires, does not exist.
    NotFound(String),
    /// The file, key or consumer group to be created already exists.
    AlreadyExists(String),
    /// Another handle, in this process or another, has the file open.
    Busy(String),
    /// A write was tried through a read-only handle.
    ReadOnly(String),
    /// The database has been closed.
    Closed(String),
    /// The database is suspended. Call `resume` first.
    Suspended(String),
    /// The file is not a rungdb database.
    NotADatabase(String),
    /// The file was written in a format newer than this version reads.
    NewerFormat(String),
    /// The data to be restored is of a type that rungdb lacks.
    Unsupported(String),
    /// The file is damaged.
    Corrupt(String),
    /// The disk, or the user's quota, is full.
    DiskFull(String),
    /// The operating system reported a failure that has no case of its own.
    Io(String),
    /// The failure has no case of its own. The message names its cause.
    Other(String),
}

/// An exception carries nothing but its case and its message, so these mark the message.
const FILE_REPLACED: &str = "(file replaced)";
const NOT_ENCRYPTED: &str = "(not encrypted)";
const WRONG_KEY: &str = "(wrong key)";
const OUTCOME_UNKNOWN: &str = "(outcome unknown)";

/// Whether an exception with this message means that the file was deleted, moved, replaced or
/// overwritten while it was open. Such an exception is `Other`. Writes are refused from then on: call
/// `backup` to keep what the handle holds, and open the file again.
#[uniffi::export]
fn is_file_replaced(message: String) -> bool {
    message.ends_with(FILE_REPLACED)
}

/// Whether an exception with this message means that the file is encrypted, and that its key was missing
/// or wrong. Such an exception is `Other`. The file is unchanged.
#[uniffi::export]
fn is_wrong_key(message: String) -> bool {
    message.ends_with(WRONG_KEY)
}

/// Whether an exception with this message means that a key was given for a file that is not encrypted.
/// Such an exception is `Other`. The file is unchanged.
#[uniffi::export]
fn is_not_encrypted(message: String) -> bool {
    message.ends_with(NOT_ENCRYPTED)
}

/// Whether an exception with this message means that a write may have taken effect although it
/// failed, as when the disk fails to sync it. Open the file again and look, before repeating a write
/// that must not count twice. Any other write that fails has changed nothing.
#[uniffi::export]
fn is_outcome_unknown(message: String) -> bool {
    message.trim_end_matches(FILE_REPLACED).trim_end().ends_with(OUTCOME_UNKNOWN)
}

/// Implements the conversion and `Display` for the cases that are named after an [`ErrorKind`].
macro_rules! kinds {
    ($($kind:ident)*) => {
        impl From<rungdb::Error> for DbError {
            fn from(error: rungdb::Error) -> Self {
                match error.kind() {
                    $(ErrorKind::$kind => Self::$kind(error.to_string()),)*
                    ErrorKind::Replaced => Self::Other(format!("{error} {FILE_REPLACED}")),
                    ErrorKind::WrongKey => Self::Other(format!("{error} {WRONG_KEY}")),
                    ErrorKind::NotEncrypted => Self::Other(format!("{error} {NOT_ENCRYPTED}")),
                    ErrorKind::Reentrant => not_in_a_transaction(),
                    _ => Self::Other(error.to_string()),
                }
            }
        }

        impl fmt::Display for DbError {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let ($(Self::$kind(message))|* | Self::Other(message)) = self;
                f.write_str(message)
            }
        }
    };
}
kinds! {
    WrongType InvalidInput TooLarge NotFound AlreadyExists Busy ReadOnly Closed Suspended
    NotADatabase NewerFormat Unsupported Corrupt DiskFull Io
}

pub fn not_in_a_transaction() -> DbError {
    DbError::InvalidInput(
        "this call cannot be part of a transaction: make it before or after".into(),
    )
}

/// The error for a variant that one of the library's enums has gained, and the bindings lack.
pub fn unknown_variant(choice: impl fmt::Debug) -> DbError {
    DbError::Other(format!("the bindings have no name for {choice:?}"))
}

/// Converts the argument called `name` to an unsigned type, or fails if it is out of range.
pub fn unsigned<T: TryFrom<i64>>(name: &str, number: impl Into<i64>) -> Result<T> {
    let number = number.into();
    let problem = if number < 0 { "negative" } else { "too large" };
    T::try_from(number).map_err(|_| DbError::InvalidInput(format!("{name} is {problem}: {number}")))
}
