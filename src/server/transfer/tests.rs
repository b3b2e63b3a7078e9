//! Recovery from the states that a crash leaves between a command's commits.

use std::sync::Arc;

use tempfile::TempDir;

use super::*;

/// The files of a server that has crashed.
struct Crashed(TempDir);

impl Crashed {
    /// Makes files, each from the end of its name, its one key, and its note.
    fn with<const N: usize>(files: [(&str, &str, Option<Remainder>); N]) -> Self {
        let crashed = Self(tempfile::tempdir().unwrap());
        for (name, key, note) in files {
            let db = crashed.open(name);
            db.set(key, "v").unwrap();
            db.set_transfer_note(note.as_ref().map(Remainder::encode)).unwrap();
        }
        crashed
    }

    fn open(&self, name: &str) -> Db {
        Db::open(self.0.path().join(format!("a{name}"))).unwrap()
    }

    fn start(&self, count: usize) -> Result<()> {
        let mut databases = Databases::new(&self.open(""), count, Arc::new(|| {}))?;
        Transfer::new(&mut databases).recover()
    }

    /// Asserts that a file has only these keys, and no note.
    #[track_caller]
    fn assert_has(&self, name: &str, keys: &[&str]) {
        let db = self.open(name);
        assert_eq!(db.keys("*").unwrap(), keys);
        assert_eq!(db.transfer_note().unwrap(), None);
    }
}

/// The next release must finish what a crash of this one has interrupted.
#[test]
fn notes_have_these_bytes() {
    assert_eq!(crate::format::row::TRANSFER_NOTE, b"t");
    for (note, bytes) in [
        (Remainder::Delete(1, "key".into()), &b"d\x01key"[..]),
        (Remainder::Keep(2), b"k\x02"),
        (Remainder::Refill(3), b"r\x03"),
        (Remainder::Clear(15), b"c\x0f"),
    ] {
        assert_eq!(*note.encode(), *bytes);
        assert_eq!(*Remainder::decode(bytes).unwrap().encode(), *bytes);
    }
}

#[test]
fn a_swap_of_databases_that_are_not_served_is_finished() {
    let crashed = Crashed::with([
        (".db5", "nine", Some(Remainder::Refill(9))),
        (".db9", "nine", None),
        (".db-swap", "five", None),
    ]);
    crashed.start(1).unwrap();
    crashed.start(2).unwrap();
    crashed.assert_has(".db5", &["nine"]);
    crashed.assert_has(".db9", &["five"]);
    assert!(!crashed.0.path().join("a.db-swap").exists());
}

#[test]
fn a_missing_swap_file_is_an_error_until_the_database_is_given_up() {
    let crashed = Crashed::with([("", "one", Some(Remainder::Refill(1))), (".db1", "one", None)]);
    let error = crashed.start(16).unwrap_err().to_string();
    assert!(
        error.contains("a.db-swap, which is missing") && error.contains("a.db1 away"),
        "{error}"
    );
    std::fs::remove_file(crashed.0.path().join("a.db1")).unwrap();
    crashed.start(16).unwrap();
    crashed.assert_has("", &["one"]);
}

#[test]
fn a_move_to_a_database_that_is_not_served_is_finished() {
    let note = Some(Remainder::Delete(1, "k".into()));
    let crashed = Crashed::with([(".db1", "k", None), (".db9", "k", note)]);
    crashed.start(2).unwrap();
    crashed.assert_has(".db1", &[]);
    crashed.assert_has(".db9", &["k"]);
}

#[test]
fn a_flush_is_finished_in_the_databases_that_it_was_meant_for() {
    for count in [2, 16] {
        let note = Some(Remainder::Clear(5));
        let crashed =
            Crashed::with([("", "later", note), (".db5", "k", None), (".db6", "k", None)]);
        crashed.start(count).unwrap();
        crashed.assert_has("", &["later"]);
        crashed.assert_has(".db5", &[]);
        crashed.assert_has(".db6", &["k"]);
    }
}

#[test]
fn a_move_from_database_0_never_deletes_what_the_app_has_written_since() {
    for (note, moved) in [(None, &[][..]), (Some(Remainder::Keep(1)), &["k"][..])] {
        let undo = Some(Remainder::Delete(1, "k".into()));
        let crashed = Crashed::with([("", "other", note), (".db1", "k", undo)]);
        let app = crashed.open("");
        app.flushall().unwrap();
        app.set("k", "v").unwrap();
        app.compact().unwrap();
        drop(app);
        crashed.start(16).unwrap();
        crashed.assert_has("", &["k"]);
        crashed.assert_has(".db1", moved);
    }
}
