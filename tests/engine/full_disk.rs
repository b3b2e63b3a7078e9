//! A real disk that fills up.

use std::path::PathBuf;
use std::{env, fs};

use rungdb::{Db, Durability, ErrorKind};

use crate::read_only;

#[test]
#[ignore = "needs RUNGDB_SMALL_DISK: an empty folder on a file system of 8 MiB"]
fn a_full_disk_loses_nothing_and_is_written_again_once_there_is_room() {
    let folder = PathBuf::from(env::var_os("RUNGDB_SMALL_DISK").expect("RUNGDB_SMALL_DISK"));
    let (path, ballast) = (folder.join("full.db"), folder.join("ballast"));
    for (durability, ballast_kib) in [(Durability::Sync, 7000), (Durability::Periodic, 5000)] {
        fs::write(&ballast, vec![1; ballast_kib << 10]).unwrap();
        let db = Db::options().durability(durability).memory_budget(1 << 20).open(&path).unwrap();
        let write = |db: &Db, number: u32| db.set(number.to_string(), format!("{number:0500}"));
        let failure = (0..20_000).find_map(|number| Some((number, write(&db, number).err()?)));
        let (written, error) = failure.expect("the file system is too large");
        assert_eq!(error.kind(), ErrorKind::DiskFull);
        assert!(error.to_string().contains("full.db: cannot "), "{error}");

        let holds_all = |db: &Db| {
            let found = |number: u32| db.get(number.to_string()).unwrap()?.parse::<u32>().ok();
            assert!((0..written).all(|number| found(number) == Some(number)));
        };
        holds_all(&db);
        assert_eq!(write(&db, written).unwrap_err().kind(), ErrorKind::DiskFull);
        holds_all(&read_only().open(&path).unwrap());
        assert_eq!(db.close().unwrap_err().kind(), ErrorKind::DiskFull);
        assert!(fs::write(folder.join("rest"), vec![1; 8 << 20]).is_err());
        holds_all(&read_only().open(&path).unwrap());

        fs::remove_file(&ballast).and(fs::remove_file(folder.join("rest"))).unwrap();
        let db = Db::open(&path).unwrap();
        write(&db, written).and(db.close()).unwrap();
        holds_all(&Db::open(&path).unwrap());
        fs::remove_file(&path).unwrap();
    }
    #[cfg(feature = "server")]
    a_server_acknowledges_only_what_it_could_write(&path);
}

/// It is no test of its own, as there is one disk to fill.
#[cfg(feature = "server")]
fn a_server_acknowledges_only_what_it_could_write(path: &std::path::Path) {
    use redis::Commands;

    let db = Db::options().memory_budget(1 << 20).open(path).unwrap();
    let server = rungdb::server::Server::options().tcp(([127, 0, 0, 1], 0)).start(&db).unwrap();
    let client = redis::Client::open(format!("redis://{}", server.addresses()[0])).unwrap();
    let mut connection = client.get_connection().unwrap();
    let mut push = || connection.rpush::<_, _, u64>("list", "x".repeat(20_000));
    let (written, error) = (0..2000).find_map(|count| Some((count, push().err()?))).unwrap();
    assert!(error.to_string().contains("full.db: cannot "), "{error}");
    let mut connection = client.get_connection().unwrap();
    assert_eq!(connection.llen::<_, u64>("list").unwrap(), written);
    assert!(connection.del::<_, u64>("list").unwrap_err().to_string().contains("full.db: cannot "));
    assert_eq!(read_only().open(path).unwrap().llen("list").unwrap(), written);
}
