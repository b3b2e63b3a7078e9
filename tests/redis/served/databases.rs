//! Numbered databases: their files, and what cannot be atomic across those.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rungdb::server::Server;
use rungdb::{Db, ErrorKind};

use super::Ours;

const NOT_ATOMIC: &str = "can write to only one database";

fn files(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

#[test]
fn a_server_has_one_database_unless_the_app_asks_for_more() {
    let ours = Ours::new();
    let mut client = ours.connect();
    client.say("SET k v");
    for command in ["SELECT 1", "MOVE k 1", "COPY k k DB 1", "SWAPDB 0 1"] {
        assert_eq!(client.say(command), "(error) ERR DB index is out of range");
    }
    assert_eq!(client.say("FLUSHALL"), "OK");
    for count in [0, 17] {
        let refused = Server::options().tcp(([127, 0, 0, 1], 0)).databases(count).start(&ours.db);
        assert_eq!(refused.unwrap_err().to_string(), "a server has from 1 to 16 databases");
    }
}

#[test]
fn a_further_database_is_a_file_from_its_first_write_on() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let db = Db::open(&path).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    let ours = Ours::with_databases(&db);
    let mut client = ours.connect();
    for command in ["SELECT 3", "GET k", "WATCH k", "INFO", "MOVE k 4", "FLUSHALL", "SAVE"] {
        assert!(!client.say(command).starts_with("(error)"), "{command}");
    }
    assert_eq!(files(folder.path()), ["app.db"]);
    client.say("SET k three");
    client.say("SWAPDB 0 3");
    client.say("MSET a 1 b 2");
    assert_eq!(files(folder.path()), ["app.db", "app.db.db3"]);
    assert_eq!(db.get("k").unwrap().unwrap(), "three");
    ours.server.stop().unwrap();

    let further = folder.path().join("app.db.db3");
    assert_eq!(further.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let other = Db::open(&further).unwrap();
    assert_eq!(other.keys("*").unwrap(), ["a", "b"]);
    let refused = Server::options().tcp(([127, 0, 0, 1], 0)).databases(16).start(&db);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Busy);
    drop(other);
    let keyspace = Ours::with_databases(&db).connect().say("INFO keyspace");
    assert!(keyspace.contains("db0:keys=1,") && keyspace.contains("db3:keys=2,"), "{keyspace}");
}

#[test]
fn a_transaction_or_script_that_writes_to_two_databases_changes_nothing() {
    let ours = Ours::with_databases(&Db::in_memory().unwrap());
    let mut client = ours.connect();
    client.say("EVAL \"redis.call('select', 2) redis.call('set', 'k', 'two')\" 0");
    for second in ["COPY k k DB 1", "MOVE k 1", "SWAPDB 0 1", "FLUSHALL"] {
        client.say("MULTI");
        client.say("SET k v");
        assert!(client.say(second).contains(NOT_ATOMIC), "{second}");
        assert!(client.say("EXEC").starts_with("(error) EXECABORT"));
    }
    for second in ["redis.call('select', 1) redis.pcall('incr', 'n')", "redis.call('move', 'k', 1)"]
    {
        let script = format!("EVAL \"redis.call('set', 'k', 'v') {second}\" 0");
        assert!(client.say(&script).contains(NOT_ATOMIC), "{second}");
    }
    let keyspace = client.say("INFO keyspace");
    assert!(
        keyspace.matches("keys=").count() == 1 && keyspace.contains("db2:keys=1,"),
        "{keyspace}"
    );
}

#[test]
fn a_key_expires_on_time_in_a_further_database() {
    let ours = Ours::with_databases(&Db::in_memory().unwrap());
    let [mut client, mut listener] = [(); 2].map(|()| ours.connect());
    client.say("CONFIG SET notify-keyspace-events Ex");
    listener.say("SUBSCRIBE __keyevent@4__:expired");
    client.say("SELECT 4");
    client.say("SET k v PX 1");
    assert_eq!(listener.hear(), r#"1) "message" 2) "__keyevent@4__:expired" 3) "k""#);
}

#[test]
fn a_read_only_server_follows_the_further_files_of_another_and_makes_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let writing = Ours::with_databases(&Db::open(&path).unwrap());
    let reading = Ours::with_databases(&Db::options().read_only(true).open(&path).unwrap());
    let [mut writer, mut reader] = [writing.connect(), reading.connect()];
    writer.say("SELECT 1");
    reader.say("SELECT 1");
    for write in ["SET k v", "MOVE k 0", "SWAPDB 0 1", "FLUSHALL"] {
        assert!(reader.say(write).starts_with("(error) READONLY"), "{write}");
    }
    assert_eq!(files(folder.path()), ["app.db"]);
    for count in ["\"1\"", "\"2\""] {
        writer.say("INCR n");
        assert_eq!(reader.say("GET n"), count);
    }
}

#[test]
fn suspending_gives_up_the_further_files_too() {
    let folder = tempfile::tempdir().unwrap();
    let ours = Ours::with_databases(&Db::open(folder.path().join("app.db")).unwrap());
    let mut client = ours.connect();
    client.say("SELECT 1");
    client.tell("BLPOP jobs 0");
    ours.connect().await_info("blocked_clients:1");
    ours.db.suspend().unwrap();
    assert!(client.hear().contains("is suspended"));
    Db::open(folder.path().join("app.db.db1")).unwrap().set("k", "v").unwrap();
    ours.db.resume().unwrap();
    assert_eq!(client.say("GET k"), r#""v""#);
}

#[test]
fn only_one_server_of_a_shared_file_has_the_further_databases() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Db::options().shared(true).open(folder.path().join("app.db")).unwrap();
    let [first, second] = [(); 2].map(|()| Ours::with_databases(&open()));
    let [mut owner, mut other] = [first.connect(), second.connect()];
    other.say("SET k v");
    assert_eq!(owner.say("SWAPDB 0 1"), "OK");
    assert_eq!(other.say("EXISTS k"), "(integer) 0");
    // The first could have crashed in the middle of a command.
    first.server.stop().unwrap();
    other.say("SET k new");
    for (index, command) in [(1, "GET k"), (2, "SET k v"), (0, "MOVE k 2"), (0, "FLUSHALL")] {
        other.say(&format!("SELECT {index}"));
        assert!(other.say(command).contains("only one server can have"), "{command}");
    }
    assert_eq!(other.say("GET k"), r#""new""#);
    assert!(other.say("INFO").contains("db0:keys=1,"));
    assert_eq!(files(folder.path()), ["app.db", "app.db.db1"]);
    let third = Ours::with_databases(&open());
    assert!(third.connect().say("INFO keyspace").contains("db1:keys=1,"));
}

#[cfg(feature = "encryption")]
#[test]
fn a_further_file_is_encrypted_if_the_first_is() {
    let folder = tempfile::tempdir().unwrap();
    let options = Db::options().key(rungdb::Key::raw([7; 32]));
    let ours = Ours::with_databases(&options.open(folder.path().join("app.db")).unwrap());
    let mut client = ours.connect();
    client.say("XADD log 1-0 f secret");
    assert_eq!(client.say("MOVE log 2"), "(integer) 1");
    drop(ours);
    let further = folder.path().join("app.db.db2");
    assert!(!std::fs::read(&further).unwrap().windows(6).any(|it| it == b"secret"));
    assert_eq!(options.open(further).unwrap().xlen("log").unwrap(), 1);
}
