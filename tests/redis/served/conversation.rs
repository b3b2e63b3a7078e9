//! The files in `tests/conversations`: several clients, and the bytes that Redis sent to each.
//!
//! ```text
//! ## name      starts a case, on an empty database and with new connections
//! > a COMMAND  client `a` sends an inline command, in which `@b` is the id of client `b`
//! > a close    it hangs up
//! > - sleep N  that many milliseconds pass
//! a: BYTES     what came to it then, with `|` for the end of each line
//! ```
//!
//! To add a case, write its commands, and run the ignored test here with `RUNGDB_RECORD=1`.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use rungdb::Db;

use super::Ours;
use crate::connection::Connection;
use crate::server::{Server, program};
use crate::setting;
use crate::transcript::{assert_same, texts_in};

/// The conversation with what the server at `socket` sends in place of its own replies.
fn hold(conversation: &str, socket: &Path, protocol: u8) -> String {
    let (mut text, mut control) = (String::new(), Connection::to(socket));
    let mut clients = BTreeMap::<&str, (Connection, String)>::new();
    for line in conversation.lines().filter(|line| line.is_empty() || line.starts_with(['#', '>']))
    {
        text += &format!("{line}\n");
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["##", ..] => {
                clients.clear();
                for reset in ["CONFIG SET notify-keyspace-events ''", "FLUSHALL", "SCRIPT FLUSH"] {
                    control.ask(reset).unwrap();
                }
            }
            [">", "-", pause] => {
                std::thread::sleep(Duration::from_millis(pause["sleep ".len()..].parse().unwrap()));
            }
            [">", name, "close"] => _ = clients.remove(name),
            [">", name, command] => {
                let words = Vec::from_iter(command.split(' ').map(str::to_uppercase));
                let words = Vec::from_iter(words.iter().map(String::as_str));
                assert!(
                    !matches!(
                        words[..],
                        ["FLUSHALL" | "FLUSHDB"] | ["FLUSHALL" | "FLUSHDB", "SYNC"]
                    ),
                    "Redis ends a flush on another thread, and so may reply late: add ASYNC"
                );
                let with_id = |command: String, (name, (_, id)): (_, &(_, String))| {
                    command.replace(&format!("@{name}"), id)
                };
                let command = clients.iter().fold(format!("{command}\r\n"), with_id);
                let (client, _) = clients.entry(name).or_insert_with(|| {
                    let mut client = Connection::to(socket);
                    client.ask(&format!("HELLO {protocol}")).unwrap();
                    let id = client.say("CLIENT ID").replace("(integer) ", "");
                    client.stream.get_ref().set_nonblocking(true).unwrap();
                    (client, id)
                });
                client.stream.get_mut().write_all(command.as_bytes()).unwrap();
            }
            _ => continue,
        }
        // By the last of these, the server has dealt with all that came before the first.
        (0..3).for_each(|_| _ = control.ask("PING"));
        for (name, (client, _)) in &mut clients {
            let mut bytes = Vec::new();
            let end = client.stream.read_to_end(&mut bytes).map_or("", |_| "(closed)");
            let bytes =
                bytes.escape_ascii().to_string().replace("\\r\\n", "|").replace("\\'", "'") + end;
            text.extend((!bytes.is_empty()).then(|| format!("{name}: {bytes}\n")));
        }
    }
    text
}

fn our_server() -> Ours {
    Ours::with_databases(&Db::in_memory().unwrap())
}

#[test]
fn our_clients_hear_what_was_recorded() {
    for (path, conversation) in texts_in("conversations") {
        assert_same(&path, &hold(&conversation, &our_server().socket(), 2), &conversation);
    }
}

#[test]
#[ignore = "needs Redis 8.8: see REDIS_SERVER"]
fn redis_says_what_was_recorded_and_in_resp3_what_we_do() {
    let (redis, ours) = (Server::of(program(), &[]), our_server());
    for (path, conversation) in texts_in("conversations") {
        let recorded = hold(&conversation, &redis.socket(), 2);
        if setting::<u8>("RUNGDB_RECORD").is_some() {
            std::fs::write(&path, recorded).unwrap();
            continue;
        }
        assert_same(&path, &recorded, &conversation);
        let [ours, theirs] = [ours.socket(), redis.socket()].map(|it| hold(&conversation, &it, 3));
        assert_same(&path, &ours, &theirs);
    }
}
