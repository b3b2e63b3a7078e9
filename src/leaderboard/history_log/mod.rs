//! The log of a board's history: records in chunks, which are the fields of a hash. A record never
//! moves, and is erased by overwriting it. `remote/history.lua` writes the same on Redis.

pub(crate) mod event;

use hashbrown::HashMap;

use self::event::{ChainId, new_nonce};
use crate::db::{Reader, Writer};
use crate::error::Result;
use crate::format::history::{Action, CHUNK_BYTES, CHUNK_SPAN, Digest, Event, Fact, Record};
use crate::leaderboard::key_names::{HistoryKeys, inconsistent_key};
use crate::leaderboard::submission::own_id;
use crate::types::Bytes;

/// The most bytes that a record has besides its body.
const MAX_FRAME_LEN: usize = 24;
const MAX_CACHED_CHUNKS: usize = 256;

/// An event in the log.
pub(crate) struct StoredEvent {
    pub position: u64,
    pub nonce: u64,
    /// The position of the previous record in its chain.
    pub previous: Option<u64>,
    /// A submission has its id, even if the record leaves that out.
    pub event: Event,
}

impl StoredEvent {
    /// Splits the record at `position` off the front of `input`. `None` if it is malformed.
    pub fn take(position: u64, input: &mut &[u8]) -> Option<Self> {
        let record = Record::take(input)?;
        let mut fact = record.fact()?;
        if let Fact::Named { action: Action::Submit { id, .. }, .. } = &mut fact
            && id.is_empty()
        {
            *id = own_id(position, record.nonce);
        }
        let event = Event { epoch: record.epoch, fact };
        let is_local = matches!(event.fact, Fact::Erased | Fact::Link { .. });
        let previous = position.checked_sub(record.distance)?;
        let previous = Some(previous).filter(|_| record.distance > 0);
        (is_local || event.validate().is_ok()).then_some(Self {
            position,
            nonce: record.nonce,
            previous,
            event,
        })
    }
}

/// What the `index` key knows of an event's key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Indexed {
    /// The position of the first event with that key. The ids that this log has made are not listed.
    At(u64),
    /// Any event with that key is erased.
    Void,
    /// No such event is here, but a correction names it, or its member has it under a former name.
    Seen,
}

impl Indexed {
    pub fn parse(text: &Bytes) -> Option<Self> {
        match &**text {
            b"void" => Some(Self::Void),
            b"seen" => Some(Self::Seen),
            _ => text.parse().ok().map(Self::At),
        }
    }

    pub fn to_text(self) -> Bytes {
        match self {
            Self::At(position) => position.to_string().into(),
            Self::Void => "void".into(),
            Self::Seen => "seen".into(),
        }
    }
}

/// Reads a board's history, in a file or on Redis.
pub(crate) trait HistoryReader {
    /// Fields of one of the [`HistoryKeys`].
    fn fields(&mut self, key: &Bytes, fields: &[Bytes]) -> Result<Vec<Option<Bytes>>>;
    /// Up to `wanted` chunks of the log from `first` on, as of one moment. On Redis they may be
    /// outdated by the time of an edit's commit.
    fn chunks(&mut self, first: u64, wanted: u64) -> Result<Vec<Bytes>>;
    /// The records of a chain, newest first.
    fn chain(&mut self, chain: ChainId) -> Result<Vec<StoredEvent>>;
}

/// Finds single records, and keeps the chunks that it has read for that.
#[derive(Default)]
pub(crate) struct RecordFinder(HashMap<u64, Option<Bytes>>);

impl RecordFinder {
    /// The record at `position`. `None` if none starts there, as far as its bytes tell.
    pub fn find(
        &mut self,
        reader: &mut dyn HistoryReader,
        position: u64,
    ) -> Result<Option<StoredEvent>> {
        let number = position / CHUNK_SPAN;
        if !self.0.contains_key(&number) {
            if self.0.len() == MAX_CACHED_CHUNKS {
                self.0.clear();
            }
            self.0.insert(number, reader.chunks(number, 1)?.pop());
        }
        let rest = self.0[&number]
            .as_ref()
            .and_then(|chunk| chunk.get((position % CHUNK_SPAN) as usize..));
        Ok(rest.and_then(|mut rest| StoredEvent::take(position, &mut rest)))
    }
}

/// The records of the chunk with this number, from `offset` on. One that is malformed is `None`, and
/// ends them.
pub(crate) fn records_in(
    number: u64,
    chunk: &[u8],
    offset: usize,
) -> impl Iterator<Item = Option<StoredEvent>> {
    let mut rest = chunk.get(offset..).unwrap_or_default();
    std::iter::from_fn(move || {
        let position = number * CHUNK_SPAN + (chunk.len() - rest.len()) as u64;
        let record = (!rest.is_empty()).then(|| StoredEvent::take(position, &mut rest))?;
        rest = if record.is_some() { rest } else { &[] };
        Some(record)
    })
}

pub(crate) fn chunk_name(number: u64) -> Bytes {
    itoa::Buffer::new().format(number).into()
}

/// The history of a board in a file.
#[derive(Clone, Copy)]
pub(crate) struct FileHistory<'a, 'b> {
    pub db: &'a Reader<'b>,
    pub keys: &'a HistoryKeys,
}

impl HistoryReader for FileHistory<'_, '_> {
    fn fields(&mut self, key: &Bytes, fields: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        fields.iter().map(|field| self.db.hget(key, field)).collect()
    }

    fn chunks(&mut self, first: u64, wanted: u64) -> Result<Vec<Bytes>> {
        let chunks =
            (first..first + wanted).map(|number| self.db.hget(&self.keys.log, chunk_name(number)));
        chunks.map_while(Result::transpose).collect()
    }

    fn chain(&mut self, chain: ChainId) -> Result<Vec<StoredEvent>> {
        let mut next = self.db.zscore(&self.keys.heads, chain.to_bytes())?.map(|head| head as u64);
        let mut finder = RecordFinder::default();
        let mut records = Vec::new();
        while let Some(position) = next {
            let record =
                finder.find(self, position)?.ok_or_else(|| inconsistent_key(&self.keys.log))?;
            next = record.previous;
            records.push(record);
        }
        Ok(records)
    }
}

/// Appends a record to a chain, and lists it under `key`. Returns its position and its nonce.
#[inline]
pub(crate) fn append(
    db: &Writer,
    keys: &HistoryKeys,
    chain: ChainId,
    body: &[u8],
    key: Option<Digest>,
) -> Result<(u64, u64)> {
    let count = db.hlen(&keys.log)?;
    let last_len = count.checked_sub(1).map(|last| db.hstrlen(&keys.log, chunk_name(last)));
    let has_room = |&len: &u64| len as usize + MAX_FRAME_LEN + body.len() <= CHUNK_BYTES;
    // Where the record starts in the last chunk, or `None` if it needs a new chunk.
    let offset = last_len.transpose()?.filter(has_room);
    let number = count - u64::from(offset.is_some());
    let position = number * CHUNK_SPAN + offset.unwrap_or(0);

    let head = db.zgetset(&keys.heads, &chain.to_bytes(), position as f64)?;
    let head = head.map_or(position, |head| head as u64);
    let distance = position.checked_sub(head).ok_or_else(|| inconsistent_key(&keys.heads))?;
    let nonce = new_nonce();
    let mut record = Vec::with_capacity(MAX_FRAME_LEN + body.len());
    Record { nonce, distance, epoch: chain.epoch, body }.append_to(&mut record);
    if db.happend(&keys.log, &chunk_name(number), &record)? != offset.is_none() {
        return Err(inconsistent_key(&keys.log));
    }
    if let Some(key) = key {
        db.hset(&keys.index, key, Indexed::At(position).to_text())?;
    }
    Ok((position, nonce))
}

/// Overwrites the body of the record at `position` with zeros.
pub(crate) fn erase(db: &Writer, keys: &HistoryKeys, position: u64) -> Result<()> {
    let name = chunk_name(position / CHUNK_SPAN);
    let mut chunk = Vec::from(db.hget(&keys.log, &name)?.unwrap_or_default());
    let mut rest = chunk.get((position % CHUNK_SPAN) as usize..).unwrap_or_default();
    let len = Record::take(&mut rest).ok_or_else(|| inconsistent_key(&keys.log))?.body.len();
    let end = chunk.len() - rest.len();
    chunk[end - len..end].fill(0);
    db.hset(&keys.log, name, chunk).map(drop)
}

/// The chain of a member's new events, in a file.
#[inline]
pub(super) fn current_chain(db: &Reader, keys: &HistoryKeys, member: &[u8]) -> Result<ChainId> {
    let name = event::name_digest(member);
    let epochs = event::NameEpochs::parse(db.hget(&keys.names, name)?.as_ref());
    Ok(ChainId { name, epoch: epochs.ok_or_else(|| inconsistent_key(&keys.names))?.current })
}
