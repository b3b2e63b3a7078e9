//! Commands about the connection itself, such as HELLO, AUTH, PING and QUIT.

use subtle::ConstantTimeEq;

use crate::command::Answer;
use crate::command::REDIS_VERSION;
use crate::command::args::{Args, require};
use crate::error::{Error, Result};
use crate::server::call::ClientCall;
use crate::server::clients::{ClientSession, ClientStatus};
use crate::server::entry::ServerCommand;
use crate::server::reply::Protocol;
use crate::types::Bytes;

const ALWAYS: u8 =
    ServerCommand::BEFORE_AUTH | ServerCommand::WHILE_SUBSCRIBED | ServerCommand::NEVER_QUEUED;

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("auth", -2, auth, "Give the password").flags(ServerCommand::BEFORE_AUTH),
    ServerCommand::new(
        "echo",
        2,
        |_, args| Ok(Answer::Bulk(args.word()?.into())),
        "Reply with a string",
    )
    .flags(ServerCommand::IN_SCRIPTS),
    ServerCommand::new("hello", -1, hello, "Choose the protocol").flags(ServerCommand::BEFORE_AUTH),
    ServerCommand::new("ping", -1, ping, "Test the connection")
        .flags(ServerCommand::WHILE_SUBSCRIBED | ServerCommand::IN_SCRIPTS),
    ServerCommand::new("quit", -1, quit, "Close the connection").flags(ALWAYS),
    ServerCommand::new("reset", 1, reset, "Make the connection as good as new").flags(ALWAYS),
];

/// Checks that a name can stand in a line of CLIENT LIST. `what` is its subject in the error.
pub(super) fn printable_name(word: &[u8], what: &str) -> Result<Bytes> {
    if word.iter().all(u8::is_ascii_graphic) {
        return Ok(word.into());
    }
    Err(Error::invalid(format!("{what} cannot contain spaces, newlines or special characters.")))
}

fn authenticate(call: &mut ClientCall, user: &[u8], given: &[u8]) -> Result<(), Answer> {
    let is_right = call.state.settings.password.as_ref().is_none_or(|it| it.ct_eq(given).into());
    if !(is_right && user == b"default") {
        return Err(Answer::error("WRONGPASS invalid username-password pair or user is disabled."));
    }
    let client = call.client();
    client.session.is_authenticated = true;
    client.has_authenticated = true;
    Ok(())
}

fn auth(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    require(args.len() <= 2, "syntax error")?;
    require(
        args.len() == 2 || call.state.settings.password.is_some(),
        "AUTH <password> called without any password configured for the default user. Are you sure \
         your configuration is correct?",
    )?;
    let user = if args.len() == 2 { args.word()? } else { b"default" };
    Ok(authenticate(call, user, args.word()?).map_or_else(|refusal| refusal, Answer::from))
}

fn hello(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let mut protocol = call.client().session.protocol;
    let mut login = None;
    let mut name = None;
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
            name = Some(printable_name(args.word()?, "Client names")?);
        } else {
            let option = Error::quote(args.word()?, 128);
            return Err(Error::invalid(format!("Syntax error in HELLO option '{option}'")));
        }
    }
    if let Some(Err(refusal)) = login.map(|(user, given)| authenticate(call, user, given)) {
        return Ok(refusal);
    }
    let session = &mut call.client().session;
    if !session.is_authenticated {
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

fn ping(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let message = match args.remaining() {
        [] => None,
        [message] => Some(Bytes::from(*message)),
        _ => return Err(args.arity_error()),
    };
    Ok(match call.is_in_subscriber_mode() {
        true => ("pong", message.unwrap_or_default()).into(),
        false => message.map_or(Answer::status("PONG"), Answer::Bulk),
    })
}

fn quit(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    call.state.close(call.id, ClientStatus::Closing);
    Ok(().into())
}

fn reset(call: &mut ClientCall, _: &mut Args) -> Result<Answer> {
    call.state.clear_client_state(call.id);
    let is_authenticated = call.state.settings.password.is_none();
    call.client().session = ClientSession { is_authenticated, ..ClientSession::default() };
    Ok(Answer::status("RESET"))
}
