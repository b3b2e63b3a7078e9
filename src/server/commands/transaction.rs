//! MULTI, EXEC and WATCH. A turn is one commit, so an EXEC is too.

use crate::command::Answer;
use crate::command::args::{Args, require};
use crate::error::{Error, Result};
use crate::server::call::{Call, Own, borrowed};
use crate::server::clients::Queue;

pub(super) const COMMANDS: &[Own] = &[
    Own::new("discard", 1, discard, "Drop the queued commands").flags(Own::NEVER_QUEUED),
    Own::new("exec", 1, exec, "Run the queued commands as one commit").flags(Own::NEVER_QUEUED),
    Own::new("multi", 1, multi, "Start to queue commands").flags(Own::NEVER_QUEUED),
    Own::new("unwatch", 1, unwatch, "Forget the watched keys"),
    Own::new("watch", -2, watch, "Have EXEC fail if keys change").flags(Own::NEVER_QUEUED),
];

fn multi(call: &mut Call, _: &mut Args) -> Result<Answer> {
    let queue = &mut call.client().session.queue;
    require(queue.is_none(), "MULTI calls can not be nested")?;
    *queue = Some(Queue::default());
    Ok(().into())
}

fn discard(call: &mut Call, args: &mut Args) -> Result<Answer> {
    require(call.client().session.queue.take().is_some(), "DISCARD without MULTI")?;
    unwatch(call, args)
}

fn watch(call: &mut Call, args: &mut Args) -> Result<Answer> {
    require(call.client().session.queue.is_none(), "WATCH inside MULTI is not allowed")?;
    call.hub.listen(call.db);
    args.rest()
        .iter()
        .try_for_each(|key| call.hub.watches.add(call.id, key, call.db))
        .map(Answer::from)
}

fn unwatch(call: &mut Call, _: &mut Args) -> Result<Answer> {
    call.hub.watches.forget(call.id);
    Ok(().into())
}

fn exec(call: &mut Call, _: &mut Args) -> Result<Answer> {
    let queue = call.client().session.queue.take();
    let queue = queue.ok_or_else(|| Error::invalid("EXEC without MULTI"))?;
    let holds = call.hub.watches.hold(call.id, call.db);
    call.hub.watches.forget(call.id);
    if queue.is_spoilt {
        return Ok(Answer::error("EXECABORT Transaction discarded because of previous errors."));
    } else if !holds? {
        return Ok(Answer::NilArray);
    }
    let run = |request: Vec<_>| {
        let words = borrowed(&request);
        call.resolve(&words).map(|(entry, args)| call.run(entry, args, &words))
    };
    queue.commands.into_iter().map(run).collect::<Result<_>>().map(Answer::Array)
}
