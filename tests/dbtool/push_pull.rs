//! `push` and `pull`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::time::Duration;

use rungdb::interchange::Transfer;
use rungdb::leaderboard::{Keep, Period, SubmitOptions, Ties};
use rungdb::{Db, Durability, Leaderboard, Redis};

use crate::Folder;
use crate::servers::{self, Server, pem};

const EVERY_TYPE: &str = r#"
SET plain value
SET "" ""
SET "a{}b}\xff\x00" odd
SET "{tag" open PXAT 9000000000000
SETBIT sparse 40000000 1
PFADD visitors a b c
GEOADD places 13.36 38.11 palermo
ZADD ends inf top -inf bottom 5e-324 tiny 1e23 large
HSET session a 1 b 2
HPEXPIREAT session 9000000000000 FIELDS 1 a
XGROUP CREATE empty g 0 MKSTREAM
XREADGROUP GROUP g ada COUNT 1500 STREAMS events >
XGROUP CREATECONSUMER events g idle
XDEL events 7-0
PEXPIREAT events 9000000000001
"#;

fn open(here: &Folder) -> Db {
    Db::options().durability(Durability::Periodic).open(here.path("a.db")).unwrap()
}

/// Makes `a.db`, with values of each type that take several pieces.
fn every_type(here: &Folder, members: u32) {
    let db = open(here);
    let numbers = || (1..12_000).map(|number| number.to_string());
    let board = Leaderboard::settings().keep(Keep::Sum).open(&db, "big").unwrap();
    let periods =
        [Period::Year, Period::rolling(Duration::from_hours(48), Duration::from_hours(24))];
    let small =
        Leaderboard::settings().ties(Ties::Dense).periods(periods).open(&db, "small").unwrap();
    db.transaction(|tx| {
        tx.set("text", "é名".repeat(500_000))?;
        tx.rpush_many("list", numbers()).and(tx.sadd_many("set", numbers()))?;
        tx.zadd_many("zset", numbers().zip((1..).map(|n| 1.0 / f64::from(n))))?;
        for number in numbers().take(2500) {
            tx.hset("hash", &number, &number)?;
            tx.execute(["XADD", "events", &number, "n", &number])?;
        }
        numbers().take(600).try_for_each(|number| tx.set(format!("user:{number}"), number))?;
        tx.execute(["XGROUP", "CREATE", "events", "g", "0"])?;
        small.submit_in_with(tx, "ada", 0.5, &SubmitOptions::new().metadata("replay"))?;
        (0..members).rev().try_for_each(|number| {
            let member = format!("player:{number:07}");
            board.submit_in(tx, member, number % 1000).map(drop)
        })
    })
    .and_then(|()| db.close())
    .unwrap();
    here.fill("a.db", EVERY_TYPE);
}

/// The URL, and the flags that it needs.
pub fn address(server: &Server) -> String {
    let flags = [("cacert", "ca"), ("cert", "cert"), ("cert-key", "key")];
    let flags = flags.map(|(flag, name)| format!(" --{flag} {:?}", pem(name)));
    format!("{}{}", server.url(), if server.has_tls() { flags.concat() } else { String::new() })
}

fn round_trip(here: &Folder, server: &Server) {
    let keys = Db::open(here.path("a.db")).unwrap().dbsize().unwrap();
    for (job, done) in [("push a.db", "pushed"), ("pull b.db", "pulled")] {
        let said = here.ok(&format!("{job} {}", address(server)));
        assert!(
            said.starts_with(&format!("{done} {keys} keys")) && said.ends_with("no difference\n")
        );
    }
    assert_eq!(here.ok("diff a.db b.db"), format!("no difference in {keys} keys\n"));
    assert_eq!(
        server.ask("PEXPIRETIME {tag\nXLEN events\nPFCOUNT visitors"),
        "9000000000000\n2499\n3"
    );
    std::fs::remove_file(here.path("b.db")).unwrap();
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn a_million_members_go_through_a_cluster_and_the_board_carries_on_there() {
    let here = Folder::new();
    every_type(&here, 1_000_000);
    let server = Server::take("REDIS_CLUSTER");
    round_trip(&here, &server);
    assert!(server.ask_all("DBSIZE").iter().all(|size| size != "0"));
    let redis = server.connect(Redis::options());
    let boards = [Leaderboard::find(&redis, "big"), Leaderboard::find(&open(&here), "big")];
    let [there, here] = boards.map(|board| {
        let board = board.unwrap().unwrap();
        let submitted = [board.submit("new", 500), board.submit("player:0000499", 1)];
        let pages = [board.around("new", 5), board.page(999_999, 9)];
        (submitted.map(Result::unwrap), pages.map(Result::unwrap), board.total().unwrap())
    });
    assert_eq!(there, here);
    assert_eq!(there.0.map(|submitted| submitted.rank), [Some(500_001), Some(500_002)]);
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn every_type_goes_through_every_kind_of_server() {
    let here = Folder::new();
    every_type(&here, 100);
    servers::ALL.into_iter().for_each(|name| round_trip(&here, &Server::take(name)));
}

/// The URL of a way to `server` for one connection, which breaks when `word` would pass.
fn breaking(server: &Server, word: &'static str) -> String {
    relayed(server, move |bytes| !String::from_utf8_lossy(bytes).contains(word))
}

/// The same, to a server that does not know `command`: its last letter is changed on the way there,
/// and back in the refusal.
fn lacking(server: &Server, command: &'static str) -> String {
    let (last, stem) = command.as_bytes().split_last().unwrap();
    relayed(server, move |bytes| {
        for at in stem.len()..bytes.len() {
            if bytes[..at].ends_with(stem) {
                bytes[at] = if bytes[at] == *last { b'_' } else { *last };
            }
        }
        true
    })
}

/// `edit` sees all that passes, either way, and tells whether the connection goes on.
fn relayed(
    server: &Server,
    edit: impl Fn(&mut [u8]) -> bool + Copy + Send + Sync + 'static,
) -> String {
    let (login, address) = server.url().split_once('@').unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let far = TcpStream::connect(address).unwrap();
    let url = format!("{login}@{}", listener.local_addr().unwrap());
    let pass = move |mut source: &TcpStream, mut target: &TcpStream| {
        let mut buffer = [0; 4096];
        target.set_nodelay(true).unwrap();
        while let Ok(len @ 1..) = source.read(&mut buffer)
            && edit(&mut buffer[..len])
            && target.write_all(&buffer[..len]).is_ok()
        {}
        _ = (source.shutdown(Shutdown::Both), target.shutdown(Shutdown::Both));
    };
    std::thread::spawn(move || {
        let near = listener.accept().unwrap().0;
        std::thread::scope(|scope| {
            scope.spawn(|| pass(&near, &far));
            pass(&far, &near);
        });
    });
    url
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn after_a_broken_connection_no_key_is_half_written_and_another_run_finishes() {
    let here = Folder::new();
    let server = Server::take("VALKEY");
    every_type(&here, 20_000);
    let url = server.url();
    // All that has arrived is whole, and a board is all there or not at all.
    let count_arrived = |file: &str| {
        let (_, differences, _) = here.run(&format!("diff a.db {file}"));
        let mut lines = differences.lines().filter(|line| !line.starts_with("differences in"));
        assert!(lines.all(|line| line.starts_with("- ")), "{differences}");
        assert_eq!(differences.matches("- {lb:big}").count(), 5, "{differences}");
        Db::open(here.path(file)).unwrap().dbsize().unwrap()
    };

    let mut arrived = Vec::new();
    for (word, file) in [("名", "early.db"), ("\nplayer:0000", "late.db")] {
        let message = here.fails(&format!("push a.db {}", breaking(&server, word)));
        assert!(message.contains("the connection broke") && message.contains("again"), "{message}");
        here.ok(&format!("pull {file} {url}"));
        arrived.push(count_arrived(file));
    }
    assert_eq!(arrived, [0, 500]);
    assert!(
        server
            .keys()
            .iter()
            .any(|key| key.starts_with("rungdb-partial:") && key.contains("{lb:big}"))
    );
    assert!(here.ok(&format!("push a.db {url}")).contains(", and 500 were there already"));
    assert!(!server.keys().iter().any(|key| key.starts_with("rungdb-partial:")));

    here.fails(&format!("pull b.db {}", breaking(&server, "\nplayer:0000")));
    assert_eq!(count_arrived("b.db"), 500);
    assert!(here.ok(&format!("pull b.db {url}")).contains(", and 500 were there already"));
    here.ok("diff a.db b.db");
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn a_submission_whose_reply_is_lost_is_not_sent_again() {
    let server = Server::take("REDIS");
    let sums = Leaderboard::settings().keep(Keep::Sum);
    let cut = sums.open(&Redis::connect(&breaking(&server, "1234")).unwrap(), "b").unwrap();
    cut.submit("ada", 1000).unwrap();
    let error = cut.submit("ada", 234).unwrap_err();
    assert!(error.to_string().contains("the connection broke"), "{error}");
    assert_eq!(sums.open(&server.connect(Redis::options()), "b").unwrap().total().unwrap(), 1234.0);
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn keys_that_exist_are_overwritten_only_when_asked_and_a_board_whole() {
    let here = Folder::new();
    let server = Server::take("REDIS_CLUSTER");
    let url = server.url();
    Leaderboard::open(&open(&here), "b").unwrap().submit("ada", 1).unwrap();
    here.fill("a.db", "SET new 1\nSET same 1\nSET timed 1\nRPUSH order a b\nSADD type a");
    server.ask("SET same 1\nSET timed 1 EX 999\nRPUSH order b a\nRPUSH type a\nSET other 1");
    let board = Leaderboard::open(&server.connect(Redis::options()), "b").unwrap();
    board.submit_with("ada", 1, &SubmitOptions::new().metadata("old")).unwrap();

    let before = server.keys();
    let refusal = here.fails(&format!("push a.db {url}"));
    assert!(refusal.contains("\"order\": it exists and differs (as do 3 more)"), "{refusal}");
    assert!(refusal.ends_with("give --overwrite\n") && server.keys() == before);
    assert!(here.fails(&format!("pull a.db {url}")).contains("(as do 2 more)"));
    assert_eq!(
        here.ok(&format!("push a.db {url} --pattern [ns]* --json")),
        "{\"differing\":[],\"expired\":0,\"keys\":1,\"same\":1,\"skipped\":{},\"warnings\":[]}\n"
    );
    assert!(here.ok(&format!("push a.db {url} --overwrite")).starts_with("pushed 3 keys"));
    assert_eq!(board.top(1).unwrap()[0].metadata, None);
    assert_eq!(server.ask("TTL timed\nGET other"), "-1\n1");

    server.ask("SET same 2\nARSET list 0 x");
    let refusal = here.fails(&format!("pull a.db {url} --overwrite"));
    assert!(refusal.contains("\"array\"") && refusal.contains("--skip-unsupported"), "{refusal}");
    let (code, said, note) = here.run(&format!("pull a.db {url} --overwrite --skip-unsupported"));
    assert!(code == 0 && said.starts_with("pulled 2 keys") && note.contains("array: 1"), "{note}");
    assert_eq!(here.ok("exec a.db GET same"), "\"2\"\n");
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn what_is_written_meanwhile_is_kept_or_reported_and_what_expires_is_no_difference() {
    let server = Server::take("REDIS");
    let db = Db::in_memory().unwrap();
    let redis = server.connect(Redis::options());
    let meddling = |step: &'static str, commands: &'static str| {
        let mut commands = Some(commands);
        let server = &server;
        Transfer::new().on_progress(move |progress| {
            commands.take_if(|_| progress.step == step).map(|commands| server.ask(commands));
        })
    };
    db.set("a", "ours").unwrap();
    let error = meddling("copying keys", "SET a theirs").push(&db, &redis).unwrap_err();
    assert!(error.to_string().contains("made meanwhile"), "{error}");
    assert_eq!((server.keys(), server.ask("GET a")), (vec!["a".into()], "theirs".into()));

    db.flushall().unwrap();
    server.ask("SADD b x\nSET c 1\nSET d 1");
    let copied = meddling("comparing", "SADD b y\nDEL c").pull(&db, &redis).unwrap();
    assert_eq!((copied.keys, copied.differing), (4, vec!["b".into(), "c".into()]));

    // A snapshot from a clock that is behind still has them.
    let then = std::time::SystemTime::now() - Duration::from_secs(60);
    let db = Db::options().clock(move || then).in_memory().unwrap();
    for line in
        ["SET e 1 EX 9", "HSETEX f EX 9 FIELDS 1 a 1", "HSETEX g EX 9 FIELDS 1 a 1", "HSET g b 2"]
    {
        db.execute(line.split(' ')).unwrap();
    }
    let copied = Transfer::new().push(&db, &redis).unwrap();
    assert_eq!((copied.keys, copied.expired, copied.differing.len()), (1, 2, 0));
}

/// Makes `key` of `count` elements of `size` bytes, with one of [`MAKERS`].
fn filled(maker: &str, count: usize, size: usize) -> Db {
    let db = Db::in_memory().unwrap();
    for number in 0..count {
        let element = format!("{number}{}", "x".repeat(size));
        db.execute(maker.split(' ').map(|word| if word == "?" { &element } else { word })).unwrap();
    }
    db
}

const MAKERS: [&str; 6] =
    ["APPEND key ?", "RPUSH key ?", "SADD key ?", "ZADD key 1 ?", "HSET key ? v", "XADD key * f ?"];

/// Runs `meddle` before the piece of this number is copied, from 1.
fn at_piece<'a>(number: usize, meddle: impl Fn() + 'a) -> Transfer<'a> {
    let mut calls = 0..;
    Transfer::new().overwrite(true).on_progress(move |progress| {
        if progress.step == "copying keys" && calls.next() == Some(number) {
            meddle();
        }
    })
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn a_key_that_is_evicted_during_a_push_replaces_nothing() {
    let server = Server::take("VALKEY");
    let redis = server.connect(Redis::options());
    let evict = || {
        let partial = server.keys().into_iter().find(|key| key.starts_with("rungdb-partial:"));
        assert_eq!(server.ask(&format!("DEL {}", partial.unwrap())), "1");
    };
    server.ask("SET key old");
    let midway = MAKERS.map(|maker| filled(maker, 20, 60_000));
    let complete = filled("RPUSH key ?", 1, 1 << 20);
    complete.set("later", "v").unwrap();
    for db in midway.into_iter().chain([complete]) {
        let error = at_piece(2, evict).push(&db, &redis).unwrap_err().to_string();
        assert!(error.starts_with("key \"key\"") && error.contains("eviction"), "{error}");
        assert_eq!(server.ask("GET key\nKEYS rungdb-partial:*"), "old");
    }
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn a_key_that_goes_or_changes_during_a_pull_replaces_nothing() {
    let server = Server::take("REDIS");
    let redis = server.connect(Redis::options());
    let deleted = MAKERS.map(|maker| (maker, "DEL key", 1, 0));
    let cut = ("RPUSH key ?", "LTRIM key 0 9", 0, 1);
    for (maker, command, expired, differing) in deleted.into_iter().chain([cut]) {
        let source = filled(maker, 200, 100);
        let db = filled("SET key old", 1, 0);
        source.set("other", "v").unwrap();
        assert_eq!(Transfer::new().push(&source, &redis).unwrap().differing, [""; 0]);
        let copied = at_piece(1, || _ = server.ask(command)).pull(&db, &redis).unwrap();
        assert_eq!((copied.keys, copied.expired, copied.differing.len()), (1, expired, differing));
        assert_eq!(db.get("key").unwrap().unwrap(), "old", "{maker}");
    }

    server.ask("SET key new");
    let db = filled("SET key old", 1, 0);
    let copied = at_piece(0, || _ = server.ask("DEL key")).pull(&db, &redis).unwrap();
    assert_eq!((copied.expired, db.get("key").unwrap().unwrap()), (1, "old".into()));
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn a_pull_says_what_else_the_server_has_and_that_a_replica_is_behind() {
    let here = Folder::new();
    let server = Server::take("REDIS");
    let url = server.url();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let library = r##""#!lua name=l\nredis.register_function('f', function() end)""##;
    let port = mute.local_addr().unwrap().port();
    server.ask(&format!("SELECT 3\nSET a 1\nFUNCTION LOAD {library}\nREPLICAOF 127.0.0.1 {port}"));
    let (code, _, notes) = here.run(&format!("pull a.db {url}"));
    server.ask("REPLICAOF NO ONE\nFUNCTION FLUSH");
    for note in ["keys of database 3: 1", "with /N", "function libraries: 1", "not in sync"] {
        assert!(code == 0 && notes.contains(note), "{notes}");
    }
    assert_eq!(here.run(&format!("pull a.db {url}/3")).2, "");
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn a_server_that_is_too_old_is_told_from_the_command_that_it_lacks() {
    let here = Folder::new();
    let server = Server::take("REDIS");
    here.fill("a.db", "HSETEX h EX 999 FIELDS 1 a 1");
    server.ask("SET a 1");
    for (job, command, cause) in [
        ("push", "PEXPIRETIME", "Redis 7.0 or Valkey is needed"),
        ("pull", "PEXPIRETIME", "an RDB file"),
        ("push", "HPEXPIREAT", "key \"h\": its fields have deadlines, which need Redis 7.4"),
    ] {
        let message = here.fails(&format!("{job} a.db {}", lacking(&server, command)));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs .ci/with-servers"]
fn passwords_and_certificates_are_checked() {
    let here = Folder::new();
    let server = Server::take("VALKEY_CLUSTER");
    here.fill("a.db", "SET a 1");
    let url = server.url();
    let all = address(&server);
    let (_, password) = url.split_once('@').unwrap().0.rsplit_once(':').unwrap();
    let anonymous = all.replace(&format!("default:{password}@"), "");
    for (arguments, cause) in [
        (all.replace(password, &format!("{password}x")), "does not accept the user and password"),
        (anonymous.clone(), "wants a password"),
        (url.into(), "UnknownIssuer"),
        (all.replace("127.0.0.1", "localhost"), "not valid for name"),
        (format!("{url} --cacert {:?}", pem("ca")), "cannot connect"),
        (format!("{url} --cacert {:?}", pem("key")), "authorities: the PEM has no certificate"),
        (url.replace("rediss", "redis"), "cannot connect"),
    ] {
        let message = here.fails(&format!("push a.db {arguments}"));
        assert!(message.contains(cause) && !message.contains(password), "{message}");
    }
    assert_eq!(server.keys(), [""; 0]);
    let mut command = here.command(&format!("push a.db {anonymous}"));
    assert!(command.env("REDISCLI_AUTH", password).output().unwrap().status.success());

    // The system's store matters only without --cacert, and then any part of it is enough.
    let with_store = |file: &Path, arguments: &str| {
        let mut command = here.command(&format!("push a.db {arguments}"));
        command.env("SSL_CERT_FILE", file).env("SSL_CERT_DIR", "missing").output().unwrap()
    };
    let trusting = all.replace(&format!("--cacert {:?}", pem("ca")), "");
    for pushed in [with_store("missing".as_ref(), &all), with_store(&pem("ca"), &trusting)] {
        assert!(pushed.status.success(), "{pushed:?}");
    }
    let failed = with_store("missing".as_ref(), &trusting);
    assert!(String::from_utf8_lossy(&failed.stderr).contains("the system's store"), "{failed:?}");

    let said = here.run(&format!("pull b.db {all}"));
    assert!(said.1.starts_with("pulled 1 key") && !format!("{said:?}").contains(password));
}

#[test]
fn no_failure_shows_the_password_or_leaves_a_file() {
    let here = Folder::new();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = mute.local_addr().unwrap();
    for (arguments, code, cause) in [
        (format!("b.db redis://:s3cret@{at} --timeout 1"), 1, "no answer in 1s"),
        (format!("redis://:s3cret@{at} b.db"), 1, "the file comes first"),
        (format!("b.db c.db redis://:s3cret@{at}"), 2, "unexpected argument"),
        (format!("b.db --timeout redis://:s3cret@{at}"), 2, "invalid value"),
        (format!("b.db ftp://:s3cret@{at}"), 1, "the URL is not like"),
        (format!("b.db redis://{at}#s3cret@{at}"), 1, "%23"),
        (format!("b.db redis://s3cret@{at}"), 1, "a user and no password"),
        (format!("b.db rediss://:s3cret@{at}/#insecure"), 1, "always verified"),
        (format!("b.db rediss://:s3cret@{at} --cacert none.pem"), 1, "none.pem"),
    ] {
        let ran = here.run(&format!("pull {arguments}"));
        assert!(ran.0 == code && ran.2.contains(cause) && !ran.2.contains("s3cret"), "{ran:?}");
        assert_eq!(here.files(), [""; 0]);
    }
}

#[test]
fn a_server_that_rejects_the_connection_is_quoted() {
    let here = Folder::new();
    for (login, reply) in [
        ("", "DENIED Redis is running in protected mode"),
        (":s3cret@", "ERR max number of clients reached"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redis://{login}{}", listener.local_addr().unwrap());
        let rejecting = std::thread::spawn(move || {
            let mut socket = listener.accept().unwrap().0;
            socket.write_all(format!("-{reply}\r\n").as_bytes()).map(|()| socket)
        });
        let message = here.fails(&format!("pull a.db {url}"));
        assert!(message.contains(reply), "{message}");
        rejecting.join().unwrap().unwrap();
    }
}

#[test]
fn a_url_in_the_wrong_place_is_not_shown() {
    let here = Folder::new();
    here.fill("a.db", "SET a 1");
    for (arguments, code, cause) in [
        ("import a.db redis://:s3cret@host", 1, "dbtool pull FILE URL"),
        ("export a.db -o redis://:s3cret@host", 1, "dbtool push FILE URL"),
        ("export a.db -o :s3cret@host", 1, "dbtool push FILE URL"),
        ("diff a.db rediss://ada:s3cret@host", 1, "a URL stands where"),
        ("info s3cret@host:1", 1, "a URL stands where"),
        ("redis://:s3cret@host", 1, "a URL stands where"),
        ("push :s3cret@host:1 a.db", 1, "the file comes first"),
        ("push s3cret@host a.db", 1, "the URL is not like"),
        ("top a.db redis://:s3cret@host", 1, "there is no key"),
        ("top a.db unix:///s?pass=s3cret", 1, "there is no key"),
        ("exec a.db redis://:s3cret@host", 1, "a URL is no command"),
        ("top a.db user:ada@host", 1, "there is no key \"user:ada@host\""),
        ("info a.db :s3cret@host", 2, "unexpected argument"),
        ("push a.db --timeout=:s3cret@host", 2, "invalid value"),
    ] {
        let ran = here.run(arguments);
        assert!(ran.0 == code && ran.2.contains(cause), "{ran:?}");
        assert!(!format!("{ran:?}").contains("s3cret") && here.files() == ["a.db"], "{ran:?}");
    }
    here.ok("backup a.db b@2.db");
}
