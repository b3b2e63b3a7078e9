//! The crate's one error type.
//!
//! An error has a kind for programs, and a message for people: the file or key concerned, and then
//! the cause. `Error::into_reply` rewords it as Redis's error reply.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

/// A `Result` whose error type defaults to rungdb's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on. See [`Error::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The key holds a different type from the one that the command works on: Redis's `WRONGTYPE`.
    WrongType,
    /// An argument, or the stored value, is not one that the command can work with.
    InvalidInput,
    /// A key, member or value is over its size limit.
    TooLarge,
    /// The file, or a key or consumer group that the command requires, does not exist.
    NotFound,
    /// The file, key or consumer group to be created already exists.
    AlreadyExists,
    /// The file is in use by another handle, in this process or another.
    Busy,
    /// A write was attempted through a read-only handle.
    ReadOnly,
    /// The database has been closed.
    Closed,
    /// The database is [suspended](crate::Db::suspend).
    Suspended,
    /// A [`Db`](crate::Db) was used inside one of its own transactions or reads.
    Reentrant,
    /// The file is not a rungdb database.
    NotADatabase,
    /// The file was written in a format newer than this version reads.
    NewerFormat,
    /// The data to be imported, pulled or restored is of a type that rungdb does not have.
    Unsupported,
    /// The file is damaged.
    Corrupt,
    /// The disk, or the user's quota, is full.
    DiskFull,
    /// A Redis server rejected the password or a command.
    Refused,
    /// Any other failure of the operating system, or of a connection.
    Io,
    /// The file was deleted, moved, replaced or overwritten while it was open. The handle refuses
    /// writes. Make a [backup](crate::Db::backup) to keep what it holds, and open the file again.
    Replaced,
    /// The file is encrypted, and its key or passphrase is missing or wrong. The file is unchanged.
    WrongKey,
    /// A key was given for a file that is not encrypted. The file is unchanged.
    NotEncrypted,
}

/// The option that would let a refused call go ahead. See [`Error::remedy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// Allow [overwriting](crate::interchange::Transfer::overwrite).
    Overwrite,
    /// Choose one of the source's [databases](crate::interchange::Transfer::database).
    ChooseDatabase,
    /// [Skip](crate::interchange::Transfer::skip_unsupported) what rungdb does not support.
    SkipUnsupported,
}

/// The error of any rungdb call. Match on its [`kind`](Self::kind) to handle it. Its message names
/// the cause, and the file or key concerned.
#[derive(Clone)]
pub struct Error(Box<ErrorDetails>);

/// The contents of an [`Error`]. They are boxed to keep every `Result` small.
#[derive(Clone)]
struct ErrorDetails {
    kind: ErrorKind,
    /// The message without its subject. It has Redis's wording if Redis has this error.
    cause: Cow<'static, str>,
    /// The error code that starts Redis's reply, if the kind does not imply it.
    code: Option<&'static str>,
    subject: ErrorSubject,
    source: Option<Arc<io::Error>>,
    is_outcome_unknown: bool,
    remedy: Option<Remedy>,
}

/// What an error's message starts with, before its cause.
#[derive(Clone)]
enum ErrorSubject {
    None,
    /// The file, key or other place concerned, ready to print. An empty name prints nothing, and
    /// keeps any other name from being added.
    Named(String),
    /// The error is a command's reply, and starts with this code.
    Reply(&'static str),
}

impl Error {
    /// Returns the category of the error, for a program to act on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns whether the write that failed may have taken effect anyway.
    ///
    /// A write that fails changes nothing, unless the disk failed during its commit, such as in the
    /// fsync. Then the write may or may not be visible, and may or may not be in the file. Before
    /// you repeat a write that must not count twice, reopen the database and check whether it is
    /// there. The message of such an error ends with `(outcome unknown)`.
    ///
    /// This applies only to commits to a file. A broken connection to Redis does not set it.
    pub fn is_outcome_unknown(&self) -> bool {
        self.0.is_outcome_unknown
    }

    /// Returns the option that would avoid this error, if one would. A program can then offer that
    /// option without reading the message.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// An `AlreadyExists` error that overwriting would avoid. `state` says what is in the way.
    pub(crate) fn not_overwritten(state: &str) -> Self {
        Self::new(ErrorKind::AlreadyExists, format!("{state}, and is not overwritten unasked"))
            .with_remedy(Remedy::Overwrite)
    }

    /// Marks the error of a commit that may have taken effect.
    #[cold]
    pub(crate) fn with_unknown_outcome(mut self) -> Self {
        self.0.is_outcome_unknown = true;
        self.noting("this write may or may not have been saved (outcome unknown)")
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(ErrorDetails {
            kind,
            cause: cause.into(),
            code: None,
            subject: ErrorSubject::None,
            source: None,
            is_outcome_unknown: false,
            remedy: None,
        }))
    }

    /// An `InvalidInput` error. `cause` is Redis's error text without its leading `ERR`.
    pub(crate) fn invalid(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::InvalidInput, cause)
    }

    /// An error about `key` whose reply starts with `code`.
    pub(crate) fn coded(
        kind: ErrorKind,
        code: &'static str,
        cause: impl Into<Cow<'static, str>>,
        key: &[u8],
    ) -> Self {
        let mut error = Self::new(kind, cause).at_key(key);
        error.0.code = Some(code);
        error
    }

    pub(crate) fn no_such_key(key: &[u8]) -> Self {
        Self::coded(ErrorKind::NotFound, "ERR", "no such key", key)
    }

    /// Returns a user's argument as Redis quotes it in an error: cut at the first NUL or after
    /// `limit` bytes, and on one line.
    pub(crate) fn quote(word: &[u8], limit: usize) -> String {
        let len = word.iter().take(limit).take_while(|&&byte| byte != 0).count();
        String::from_utf8_lossy(&word[..len]).replace(['\r', '\n'], " ")
    }

    pub(crate) fn wrong_type(key: &[u8]) -> Self {
        let cause = "Operation against a key holding the wrong kind of value";
        Self::new(ErrorKind::WrongType, cause).at_key(key)
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the database is closed")
    }

    pub(crate) fn suspended() -> Self {
        Self::new(ErrorKind::Suspended, "the database is suspended until it is resumed")
    }

    pub(crate) fn corrupt(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, format!("the file is damaged: {what}"))
    }

    /// An error of the operating system, whose message is "cannot `action`: `source`".
    pub(crate) fn io(action: &str, source: io::Error) -> Self {
        let kind = match source.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => ErrorKind::DiskFull,
            _ => ErrorKind::Io,
        };
        let mut error = Self::new(kind, format!("cannot {action}: {source}"));
        error.0.source = Some(Arc::new(source));
        error
    }

    /// Adds a remark after the cause.
    pub(crate) fn noting(mut self, remark: &str) -> Self {
        self.0.cause = format!("{}; {remark}", self.0.cause).into();
        self
    }

    /// Names the key concerned, unless the error already has a subject.
    #[cold]
    pub(crate) fn at_key(self, key: &[u8]) -> Self {
        const SHOWN: usize = 100;
        let shown = String::from_utf8_lossy(&key[..key.len().min(SHOWN)]);
        let more = if key.len() > SHOWN { "..." } else { "" };
        self.with_subject(format!("key {shown:?}{more}"))
    }

    /// Names the file concerned, unless the error already has a subject or is a command's fault.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        if self.is_command_error() { self } else { self.with_subject(path.display().to_string()) }
    }

    /// Keeps [`Self::in_file`] from naming the database in an error that is about something else.
    pub(crate) fn nameless(self) -> Self {
        self.with_subject(String::new())
    }

    /// Puts `location`, such as a line of an import or a server's address, before the whole
    /// message.
    pub(crate) fn within(mut self, location: String) -> Self {
        self.0.cause = self.to_string().into();
        self.0.subject = ErrorSubject::Named(location);
        self
    }

    fn with_subject(mut self, subject: String) -> Self {
        if let ErrorSubject::None = self.0.subject {
            self.0.subject = ErrorSubject::Named(subject);
        }
        self
    }

    /// Whether the fault lies with a command's arguments or data, and not with the file.
    fn is_command_error(&self) -> bool {
        use ErrorKind::{InvalidInput, TooLarge, Unsupported, WrongType};
        matches!(self.kind(), WrongType | InvalidInput | TooLarge | Unsupported)
    }

    /// Rewords the error as Redis's error reply: a code, then the cause, naming no key.
    pub(crate) fn into_reply(mut self) -> Self {
        let code = match self.kind() {
            ErrorKind::WrongType => "WRONGTYPE",
            ErrorKind::ReadOnly => "READONLY",
            _ => "ERR",
        };
        // Redis has no errors about files, so those keep their subject.
        let from_redis = self.is_command_error() || self.0.code.is_some();
        if !from_redis && matches!(self.0.subject, ErrorSubject::Named(_)) {
            self.0.cause = self.to_string().into();
        }
        self.0.subject = ErrorSubject::Reply(self.0.code.unwrap_or(code));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.subject {
            ErrorSubject::None => {}
            ErrorSubject::Named(subject) if subject.is_empty() => {}
            ErrorSubject::Named(subject) => write!(f, "{subject}: ")?,
            ErrorSubject::Reply(code) => write!(f, "{code} ")?,
        }
        f.write_str(&self.0.cause)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
