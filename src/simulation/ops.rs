//! The commands that the simulation runs, and what each does to the model.

use std::sync::Arc;

use super::model::{Held, Model, Stream, Value};

type Data = Vec<u8>;

/// A command on a key.
#[derive(Clone, Debug)]
pub(super) struct Op(pub String, pub Verb);

#[derive(Clone, Debug)]
pub(super) enum Verb {
    Set(Data),
    SetRange(usize, Data),
    Del,
    Rename(String),
    ExpireAt(i64),
    FlushAll,
    ZAdd(Vec<(Data, i64)>),
    ZIncrBy(Data, i64),
    ZRem(Vec<Data>),
    /// With a deadline that is still to come.
    HSet(Vec<(Data, Data)>, Option<i64>),
    HDel(Vec<Data>),
    SAdd(Vec<Data>),
    SRem(Vec<Data>),
    RPush(Vec<Data>),
    LPop(usize),
    LRem(Data),
    /// With a greatest length.
    XAdd(Data, usize),
    XGroupCreate,
    XReadGroup(String, usize),
    XAck(Vec<u64>),
}

/// The contents of the value at `key`, which is made if it is missing. Returns `None` for another type.
macro_rules! contents {
    ($model:expr, $key:expr, $type:path) => {{
        let empty = || Held { value: $type(Default::default()).into(), deadline: None };
        match Arc::make_mut(&mut $model.0.entry($key).or_insert_with(empty).value) {
            $type(contents) => contents,
            _ => return None,
        }
    }};
}

impl Op {
    pub fn words(&self) -> Vec<Data> {
        let text = |text: String| Vec::from_iter(text.split(' ').map(Data::from));
        let (start, rest) = match self.1.clone() {
            Verb::Set(value) => ("SET %".into(), vec![value]),
            Verb::SetRange(at, part) => (format!("SETRANGE % {at}"), vec![part]),
            Verb::Del => ("DEL %".into(), vec![]),
            Verb::Rename(new) => (format!("RENAME % {new}"), vec![]),
            Verb::ExpireAt(at) => (format!("PEXPIREAT % {at}"), vec![]),
            Verb::FlushAll => ("FLUSHALL".into(), vec![]),
            Verb::ZAdd(members) => (
                "ZADD %".into(),
                members
                    .into_iter()
                    .flat_map(|(name, score)| [score.to_string().into(), name])
                    .collect(),
            ),
            Verb::ZIncrBy(name, by) => (format!("ZINCRBY % {by}"), vec![name]),
            Verb::ZRem(names) => ("ZREM %".into(), names),
            Verb::HSet(fields, deadline) => {
                let start = deadline.map_or("HSET %".into(), |at| {
                    format!("HSETEX % PXAT {at} FIELDS {}", fields.len())
                });
                (start, fields.into_iter().flat_map(<[_; 2]>::from).collect())
            }
            Verb::HDel(names) => ("HDEL %".into(), names),
            Verb::SAdd(names) => ("SADD %".into(), names),
            Verb::SRem(names) => ("SREM %".into(), names),
            Verb::RPush(items) => ("RPUSH %".into(), items),
            Verb::LPop(count) => (format!("LPOP % {count}"), vec![]),
            Verb::LRem(item) => ("LREM % 0".into(), vec![item]),
            Verb::XAdd(value, len) => (format!("XADD % MAXLEN {len} 1-* f"), vec![value]),
            Verb::XGroupCreate => ("XGROUP CREATE % g 0 MKSTREAM".into(), vec![]),
            Verb::XReadGroup(name, count) => {
                (format!("XREADGROUP GROUP g {name} COUNT {count} STREAMS % >"), vec![])
            }
            Verb::XAck(ids) => {
                ("XACK % g".into(), ids.iter().map(|seq| format!("1-{seq}").into()).collect())
            }
        };
        [text(start.replace('%', &self.0)), rest].concat()
    }
}

impl Model {
    /// Tells whether the command succeeds. If not, it has changed nothing.
    pub fn apply(&mut self, op: &Op, now: i64) -> bool {
        let mut after = self.at(now);
        after.perform(op.clone(), now).map(|()| *self = after.at(now)).is_some()
    }

    fn perform(&mut self, Op(key, verb): Op, now: i64) -> Option<()> {
        match verb {
            Verb::Set(value) => {
                _ = self.0.insert(key, Held { value: Value::String(value).into(), deadline: None })
            }
            Verb::SetRange(at, part) => {
                let value: &mut Data = contents!(self, key, Value::String);
                value.resize(value.len().max(at + part.len()), 0);
                value[at..][..part.len()].copy_from_slice(&part);
            }
            Verb::Del => _ = self.0.remove(&key),
            Verb::Rename(new) => {
                let held = self.0.remove(&key)?;
                self.0.insert(new, held);
            }
            Verb::ExpireAt(at) if at <= now => _ = self.0.remove(&key),
            Verb::ExpireAt(at) => _ = self.0.entry(key).and_modify(|held| held.deadline = Some(at)),
            Verb::FlushAll => self.0.clear(),
            Verb::ZAdd(members) => contents!(self, key, Value::SortedSet).extend(members),
            Verb::ZIncrBy(name, by) => {
                *contents!(self, key, Value::SortedSet).entry(name).or_default() += by
            }
            Verb::ZRem(names) => {
                contents!(self, key, Value::SortedSet).retain(|name, _| !names.contains(name))
            }
            Verb::HSet(fields, at) => contents!(self, key, Value::Hash)
                .extend(fields.into_iter().map(|(name, value)| (name, (value, at)))),
            Verb::HDel(names) => {
                contents!(self, key, Value::Hash).retain(|name, _| !names.contains(name))
            }
            Verb::SAdd(names) => contents!(self, key, Value::Set).extend(names),
            Verb::SRem(names) => {
                contents!(self, key, Value::Set).retain(|name| !names.contains(name))
            }
            Verb::RPush(items) => contents!(self, key, Value::List).extend(items),
            Verb::LPop(count) => {
                let items = contents!(self, key, Value::List);
                items.drain(..count.min(items.len()));
            }
            Verb::LRem(item) => contents!(self, key, Value::List).retain(|kept| *kept != item),
            Verb::XAck(_) if !self.0.contains_key(&key) => {}
            verb => return contents!(self, key, Value::Stream).perform(verb),
        }
        Some(())
    }
}

impl Stream {
    fn perform(&mut self, verb: Verb) -> Option<()> {
        match verb {
            Verb::XAdd(value, len) => {
                self.entries.insert(self.added, value);
                self.added += 1;
                self.entries.retain(|&seq, _| seq + len as u64 >= self.added);
            }
            Verb::XGroupCreate => {
                return self.group.replace(Default::default()).is_none().then_some(());
            }
            Verb::XReadGroup(name, count) => {
                let (next, pending) = self.group.as_mut()?;
                for (&seq, _) in self.entries.range(*next..).take(count) {
                    pending.insert(seq, name.clone());
                    *next = seq + 1;
                }
            }
            Verb::XAck(ids) => {
                self.group.iter_mut().for_each(|group| group.1.retain(|seq, _| !ids.contains(seq)))
            }
            other => unreachable!("{other:?} is not for streams"),
        }
        Some(())
    }
}
