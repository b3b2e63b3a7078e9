//! Writing keys to Redis: each under another name in the same slot, until it is whole.

use hashbrown::HashSet;

use super::super::resp::Output;
use super::super::sink::Sink;
use super::plan::{Job, Sender, are_kin};
use crate::api::portable::{Heading, Piece};
use crate::db::Db;
use crate::error::{Error, ErrorKind, Result};
use crate::remote::{Redis, Request, Script, tag_beside};
use crate::types::Bytes;

const PARTIAL: &str = "rungdb-partial:{";
/// Bytes of commands to a round trip.
const PIPELINE: usize = 1 << 20;

static PUBLISH: Script = Script::new(include_str!("publish.lua"));

/// It is the same in every run, so that the next clears away what a broken one left.
fn partial(key: &[u8]) -> Bytes {
    [format!("{PARTIAL}{}}}:", tag_beside(key)).as_bytes(), key].concat().into()
}

pub(super) fn is_partial(key: &[u8]) -> bool {
    key.starts_with(PARTIAL.as_bytes())
}

/// Returns how many keys arrived.
pub(super) fn deliver(db: &Db, redis: &Redis, jobs: &[Job], send: Sender) -> Result<u64> {
    let mut pusher = Pusher {
        redis,
        output: Output::to(db, Vec::new()),
        key: Bytes::default(),
        written: HashSet::new(),
        queue: Vec::new(),
        queued: 0,
    };
    let named =
        send(&mut pusher).and_then(|()| pusher.finish()).and_then(|()| pusher.publish(jobs));
    if named.as_ref().is_err_and(|error| error.kind() != ErrorKind::Io) {
        let removals = jobs.iter().map(|job| Request::on("UNLINK", &partial(&job.key), &[]));
        _ = redis.run(&Vec::from_iter(removals));
    }
    named
}

struct Pusher<'a> {
    redis: &'a Redis,
    output: Output<'a, Vec<Vec<Bytes>>>,
    key: Bytes,
    written: HashSet<Bytes>,
    queue: Vec<Request>,
    queued: usize,
}

impl Pusher<'_> {
    fn enqueue(&mut self) -> Result<()> {
        for words in self.output.to.drain(..) {
            let request = Request::new(&self.key, words);
            self.queued += request.size();
            self.queue.push(request);
        }
        if self.queued < PIPELINE { Ok(()) } else { self.finish() }
    }

    fn publish(&self, jobs: &[Job]) -> Result<u64> {
        let mode = |job: &Job| match (self.written.contains(&job.key), job.replaces) {
            (true, false) => Some("add"),
            (true, true) => Some("replace"),
            (false, replaces) => replaces.then_some("remove"),
        };
        let jobs = Vec::from_iter(jobs.iter().filter_map(|job| Some((job, mode(job)?))));
        let groups = || jobs.chunk_by(|a, b| are_kin(a.0, b.0));
        let requests = groups().map(|group| {
            let keys = group.iter().flat_map(|(job, _)| [partial(&job.key), job.key.clone()]);
            let modes = Vec::from_iter(group.iter().map(|&(_, mode)| mode.into()));
            PUBLISH.call(&Vec::from_iter(&Vec::from_iter(keys)), &modes)
        });
        let answers = self.redis.run(&Vec::from_iter(requests))?;
        let counts = groups().zip(answers).map(|(group, answer)| {
            let named = answer.integer::<i64>().map_err(|error| error.at_key(&group[0].0.key))?;
            u64::try_from(named).map_err(|_| {
                let cause = "it has been made meanwhile, and is not overwritten unasked";
                let (job, _) = group.get(!named as usize).unwrap_or(&group[0]);
                Error::new(ErrorKind::AlreadyExists, cause).at_key(&job.key)
            })
        });
        counts.sum()
    }
}

impl Sink for Pusher<'_> {
    fn begin(&mut self, heading: Heading) -> Result<()> {
        self.key = heading.key.clone();
        self.written.insert(self.key.clone());
        self.output.begin_as(partial(&self.key), heading)
    }

    fn piece(&mut self, piece: Piece) -> Result<()> {
        self.output.piece(piece).and_then(|()| self.enqueue())
    }

    fn end(&mut self) -> Result<()> {
        self.output.end().and_then(|()| self.enqueue())
    }

    /// Sends what is queued, all of which must succeed.
    fn finish(&mut self) -> Result<()> {
        let (queue, _) = (std::mem::take(&mut self.queue), std::mem::take(&mut self.queued));
        queue.iter().zip(self.redis.run(&queue)?).try_for_each(|(request, answer)| {
            answer.ok().map(drop).map_err(|error| error.at_key(&request.key))
        })
    }
}
