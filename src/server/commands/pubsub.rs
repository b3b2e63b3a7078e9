//! Publishing and subscribing.

use crate::algo::glob;
use crate::api::allowance;
use crate::command::Answer;
use crate::command::args::Args;
use crate::command::keys::{self, KeySpec};
use crate::error::Result;
use crate::server::call::ClientCall;
use crate::server::channels::{Audience, Channels, Message};
use crate::server::client_index::weight_of;
use crate::server::entry::ServerCommand;
use crate::types::Bytes;

pub(super) const COMMANDS: &[ServerCommand] = &[
    ServerCommand::new("psubscribe", -2, change_subscriptions, "Listen to channels that match")
        .flags(ServerCommand::WHILE_SUBSCRIBED),
    ServerCommand::new("publish", 3, publish, "Send a message").flags(ServerCommand::IN_SCRIPTS),
    ServerCommand::new("pubsub", -2, pubsub, "Who listens to what")
        .flags(ServerCommand::IN_SCRIPTS)
        .subcommands(&[
            ("pubsub|channels", -2),
            ("pubsub|help", 2),
            ("pubsub|numpat", 2),
            ("pubsub|numsub", -2),
            ("pubsub|shardchannels", -2),
            ("pubsub|shardnumsub", -2),
        ]),
    ServerCommand::new("punsubscribe", -1, change_subscriptions, "Stop listening to patterns")
        .flags(ServerCommand::WHILE_SUBSCRIBED),
    ServerCommand::new("spublish", 3, publish, "Send a message on a shard channel")
        .flags(ServerCommand::IN_SCRIPTS)
        .keys(KeySpec::fixed(keys::FIRST)),
    ServerCommand::new("ssubscribe", -2, change_subscriptions, "Listen to shard channels")
        .flags(ServerCommand::WHILE_SUBSCRIBED)
        .keys(KeySpec::fixed(keys::ALL)),
    ServerCommand::new("subscribe", -2, change_subscriptions, "Listen to channels")
        .flags(ServerCommand::WHILE_SUBSCRIBED),
    ServerCommand::new(
        "sunsubscribe",
        -1,
        change_subscriptions,
        "Stop listening to shard channels",
    )
    .flags(ServerCommand::WHILE_SUBSCRIBED)
    .keys(KeySpec::fixed(keys::ALL)),
    ServerCommand::new("unsubscribe", -1, change_subscriptions, "Stop listening to channels")
        .flags(ServerCommand::WHILE_SUBSCRIBED),
];

/// SUBSCRIBE, UNSUBSCRIBE and their forms for patterns and shard channels. Unsubscribing with no
/// names means all of them, and replies once even if there are none.
fn change_subscriptions(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let id = call.id;
    let kind = args.command;
    let Channels { named, patterns, sharded, .. } = &mut call.state.channels;
    // Channels and patterns are counted together, and shard channels apart.
    let (other_count, index) = match kind {
        "ssubscribe" | "sunsubscribe" => (0, sharded),
        "psubscribe" | "punsubscribe" => (named.count_of(id), patterns),
        _ => (patterns.count_of(id), named),
    };
    let names = args.remaining();
    allowance::charge(weight_of(names))?;
    let mut names = Vec::from_iter(names.iter().map(|&name| Some(Bytes::from(name))));
    if names.is_empty() {
        names.extend(index.names_of(id).cloned().map(Some));
        names.resize(names.len().max(1), None);
    }
    let confirm = |name: Option<Bytes>| {
        match &name {
            Some(name) if kind.contains("un") => index.remove(id, name),
            Some(name) => _ = index.add(id, name),
            None => {}
        }
        let count = (index.count_of(id) + other_count) as u64;
        Answer::Push(vec![kind.into(), name.into(), count.into()])
    };
    Ok(Answer::Several(names.into_iter().map(confirm).collect()))
}

fn publish(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let audience =
        if args.command == "spublish" { Audience::Shard } else { Audience::ClientsAndApp };
    let message = Message { channel: args.word()?.into(), payload: args.word()?.into(), audience };
    let count = call.state.channels.subscribers(&message).count();
    call.state.channels.outbox.push(message);
    Ok((count as u64).into())
}

fn pubsub(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let Channels { named, patterns, sharded, .. } = &call.state.channels;
    let (subcommand, named) = match args.subcommand.strip_prefix("shard") {
        Some(subcommand) => (subcommand, sharded),
        None => (args.subcommand, named),
    };
    Ok(match (subcommand, args.remaining()) {
        ("channels", [_, _, ..]) => return Err(args.bad_subcommand()),
        ("channels", pattern) => {
            let matches =
                |name: &&Bytes| pattern.iter().all(|pattern| glob::matches(pattern, name));
            Answer::array(named.names().filter(matches).cloned())
        }
        ("numsub", names) => Answer::array(names.iter().flat_map(|&name| {
            [Answer::Bulk(name.into()), (named.clients(name).count() as u64).into()]
        })),
        ("numpat", _) => (patterns.names().len() as u64).into(),
        _ => call.help(args),
    })
}
