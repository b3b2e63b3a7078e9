//! SQLCipher, loaded at run time, so that the benchmark compiles neither OpenSSL nor a second SQLite.
//!
//! It is set up as `contenders/sqlite.rs` sets up SQLite. Its ZINCRBY does not return the new score,
//! as Debian's release is older than `RETURNING`, and so it does a little less than ours.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::Library;

use crate::workload::Pick;

const SETUP: &CStr = c"
    PRAGMA key = \"x'0707070707070707070707070707070707070707070707070707070707070707'\";
    PRAGMA cipher_page_size = 4096;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -1048576;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 10000;
    CREATE TABLE board (member BLOB PRIMARY KEY, score REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX by_score ON board (score, member);";
const ZADD: &CStr = c"INSERT INTO board VALUES (?1, ?2)";
const ZINCRBY: &CStr = c"UPDATE board SET score = score + ?2 WHERE member = ?1";

const SQLITE_OK: c_int = 0;
const SQLITE_DONE: c_int = 101;

/// A connection or a prepared statement.
type Handle = *mut c_void;
type Null = *const c_void;

/// The library's functions, each without its prefix `sqlite3_`.
struct Api {
    open: unsafe extern "C" fn(*const c_char, *mut Handle) -> c_int,
    exec: unsafe extern "C" fn(Handle, *const c_char, Null, Null, Null) -> c_int,
    prepare_v2: unsafe extern "C" fn(Handle, *const c_char, c_int, *mut Handle, Null) -> c_int,
    bind_blob: unsafe extern "C" fn(Handle, c_int, *const u8, c_int, Null) -> c_int,
    bind_double: unsafe extern "C" fn(Handle, c_int, f64) -> c_int,
    step: unsafe extern "C" fn(Handle) -> c_int,
    reset: unsafe extern "C" fn(Handle) -> c_int,
    changes: unsafe extern "C" fn(Handle) -> c_int,
    errmsg: unsafe extern "C" fn(Handle) -> *const c_char,
    libversion: unsafe extern "C" fn() -> *const c_char,
}

impl Api {
    /// Loads the library that `SQLCIPHER` names, or else Debian's. It stays loaded.
    fn load() -> Result<Self> {
        let name = std::env::var_os("SQLCIPHER").unwrap_or("libsqlcipher.so.0".into());
        // SAFETY: the fields have the types that sqlite3.h gives these functions.
        unsafe {
            let library = Library::new(name.as_os_str())
                .context("install libsqlcipher0, or name SQLCipher's library in SQLCIPHER")?;
            let library = Box::leak(Box::new(library));
            Ok(Self {
                open: *library.get(b"sqlite3_open")?,
                exec: *library.get(b"sqlite3_exec")?,
                prepare_v2: *library.get(b"sqlite3_prepare_v2")?,
                bind_blob: *library.get(b"sqlite3_bind_blob")?,
                bind_double: *library.get(b"sqlite3_bind_double")?,
                step: *library.get(b"sqlite3_step")?,
                reset: *library.get(b"sqlite3_reset")?,
                changes: *library.get(b"sqlite3_changes")?,
                errmsg: *library.get(b"sqlite3_errmsg")?,
                libversion: *library.get(b"sqlite3_libversion")?,
            })
        }
    }
}

/// A board in an encrypted file, which stays open until the process ends.
pub struct SqlCipher {
    api: Api,
    connection: Handle,
    zincrby: Handle,
}

// SAFETY, of each call below: the handles came from this library and are never freed, and all strings
// end in NUL.
impl SqlCipher {
    /// Creates the file, with a board of `members`.
    pub fn create(path: &Path, members: u32) -> Result<Self> {
        let mut this = Self { api: Api::load()?, connection: null_mut(), zincrby: null_mut() };
        let name = CString::new(path.as_os_str().as_encoded_bytes())?;
        let status = unsafe { (this.api.open)(name.as_ptr(), &raw mut this.connection) };
        this.check(status, SQLITE_OK)?;
        this.execute(SETUP)?;
        let zadd = this.prepare(ZADD)?;
        this.execute(c"BEGIN")?;
        (0..members).map(Pick::initial).try_for_each(|it| this.run(zadd, &it, it.score()))?;
        this.execute(c"COMMIT; PRAGMA wal_checkpoint(TRUNCATE)")?;
        ensure!(!std::fs::read(path)?.starts_with(b"SQLite"), "the library does not encrypt");
        this.zincrby = this.prepare(ZINCRBY)?;
        Ok(this)
    }

    /// The release of SQLite that the library is built on.
    pub fn sqlite_release(&self) -> String {
        unsafe { CStr::from_ptr((self.api.libversion)()) }.to_string_lossy().into()
    }

    pub fn zincrby(&self, pick: &Pick) -> Result<()> {
        self.run(self.zincrby, pick, pick.increment())
    }

    fn check(&self, status: c_int, expected: c_int) -> Result<()> {
        let message = || unsafe { CStr::from_ptr((self.api.errmsg)(self.connection)) };
        ensure!(status == expected, "SQLCipher: {}", message().to_string_lossy());
        Ok(())
    }

    fn execute(&self, sql: &CStr) -> Result<()> {
        let status =
            unsafe { (self.api.exec)(self.connection, sql.as_ptr(), null(), null(), null()) };
        self.check(status, SQLITE_OK)
    }

    fn prepare(&self, sql: &CStr) -> Result<Handle> {
        let mut statement = null_mut();
        let status = unsafe {
            (self.api.prepare_v2)(self.connection, sql.as_ptr(), -1, &raw mut statement, null())
        };
        self.check(status, SQLITE_OK).map(|()| statement)
    }

    /// Runs a statement that changes one member's row. The name is not copied, and is bound anew
    /// before each step.
    fn run(&self, statement: Handle, pick: &Pick, number: u32) -> Result<()> {
        let Self { api, connection, .. } = self;
        unsafe {
            (api.bind_blob)(statement, 1, pick.name.as_ptr(), pick.name.len() as c_int, null());
            (api.bind_double)(statement, 2, number.into());
            self.check((api.step)(statement), SQLITE_DONE)?;
            ensure!((api.changes)(*connection) == 1, "SQLCipher has lost a member");
            self.check((api.reset)(statement), SQLITE_OK)
        }
    }
}
