//! Greeting, authenticating and leaving.

use subtle::ConstantTimeEq;

use crate::command::Answer;
use crate::command::REDIS_VERSION;
use crate::command::args::{Args, require, within};
use crate::error::{Error, Result};
use crate::server::call::{Call, Own};
use crate::server::clients::{Life, Session};
use crate::server::reply::Protocol;
use crate::types::Bytes;

const ALWAYS: u8 = Own::BEFORE_AUTH | Own::WHILE_SUBSCRIBED | Own::NEVER_QUEUED;

pub(super) const COMMANDS: &[Own] = &[
    Own::new("auth", -2, auth, "Give the password").flags(Own::BEFORE_AUTH),
    Own::new("echo", 2, |_, args| Ok(Answer::Bulk(args.word()?.into())), "Reply with a string")
        .flags(Own::IN_SCRIPTS),
    Own::new("hello", -1, hello, "Choose the protocol").flags(Own::BEFORE_AUTH),
    Own::new("ping", -1, ping, "Test the connection")
        .flags(Own::WHILE_SUBSCRIBED | Own::IN_SCRIPTS),
    Own::new("quit", -1, quit, "Close the connection").flags(ALWAYS),
    Own::new("reset", 1, reset, "Make the connection as good as new").flags(ALWAYS),
    Own::new("select", 2, select, "Choose database 0, the only one").flags(Own::IN_SCRIPTS),
];

/// A name that can stand in a line of CLIENT LIST.
pub(super) fn label(word: &[u8], what: &str) -> Result<Bytes> {
    if word.iter().all(u8::is_ascii_graphic) {
        return Ok(word.into());
    }
    Err(Error::invalid(format!("{what} cannot contain spaces, newlines or special characters.")))
}

fn authenticate(call: &mut Call, user: &[u8], given: &[u8]) -> Result<(), Answer> {
    let is_right = call.hub.settings.password.as_ref().is_none_or(|it| it.ct_eq(given).into());
    if !(is_right && user == b"default") {
        return Err(Answer::error("WRONGPASS invalid username-password pair or user is disabled."));
    }
    let client = call.client();
    (client.session.is_trusted, client.has_authenticated) = (true, true);
    Ok(())
}

fn auth(call: &mut Call, args: &mut Args) -> Result<Answer> {
    require(args.len() <= 2, "syntax error")?;
    require(
        args.len() == 2 || call.hub.settings.password.is_some(),
        "AUTH <password> called without any password configured for the default user. Are you sure \
         your configuration is correct?",
    )?;
    let user = if args.len() == 2 { args.word()? } else { b"default" };
    Ok(authenticate(call, user, args.word()?).map_or_else(|refusal| refusal, Answer::from))
}

fn hello(call: &mut Call, args: &mut Args) -> Result<Answer> {
    let (mut protocol, mut login, mut name) = (call.client().session.protocol, None, None);
    if !args.is_empty() {
        match Protocol::numbered(args.int_or("Protocol version is not an integer or out of range")?)
        {
            Some(chosen) => protocol = chosen,
            None => return Ok(Answer::error("NOPROTO unsupported protocol version")),
        }
    }
    while !args.is_empty() {
        if args.option("auth", 2) {
            login = Some((args.word()?, args.word()?));
        } else if args.option("setname", 1) {
            name = Some(label(args.word()?, "Client names")?);
        } else {
            let option = Error::quote(args.word()?, 128);
            return Err(Error::invalid(format!("Syntax error in HELLO option '{option}'")));
        }
    }
    if let Some(Err(refusal)) = login.map(|(user, given)| authenticate(call, user, given)) {
        return Ok(refusal);
    }
    let session = &mut call.client().session;
    if !session.is_trusted {
        return Ok(Answer::error("NOAUTH HELLO needs its AUTH option, or AUTH before it"));
    }
    session.protocol = protocol;
    session.name = name.unwrap_or_else(|| session.name.clone());
    Ok(Answer::map([
        ("server", Answer::from("redis")),
        ("version", REDIS_VERSION.into()),
        ("proto", (protocol as i64).into()),
        ("id", (call.id as u64).into()),
        ("mode", "standalone".into()),
        ("role", "master".into()),
        ("modules", Answer::Array(Vec::new())),
    ]))
}

fn ping(call: &mut Call, args: &mut Args) -> Result<Answer> {
    let message = match args.rest() {
        [] => None,
        [message] => Some(Bytes::from(*message)),
        _ => return Err(args.wrong_count()),
    };
    Ok(match call.is_listening() {
        true => ("pong", message.unwrap_or_default()).into(),
        false => message.map_or(Answer::status("PONG"), Answer::Bulk),
    })
}

fn quit(call: &mut Call, _: &mut Args) -> Result<Answer> {
    call.hub.close(call.id, Life::Closing);
    Ok(().into())
}

fn reset(call: &mut Call, _: &mut Args) -> Result<Answer> {
    call.hub.forget(call.id);
    let is_trusted = call.hub.settings.password.is_none();
    call.client().session = Session { is_trusted, ..Session::default() };
    Ok(Answer::status("RESET"))
}

fn select(_: &mut Call, args: &mut Args) -> Result<Answer> {
    let index = within(args.word()?, i32::MIN.into()..=i32::MAX.into())?;
    require(index == 0, "DB index is out of range").map(Answer::from)
}
