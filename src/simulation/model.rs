//! What the database should hold, kept the plainest way.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Bytes, Reply, Result, Writer};

#[derive(Clone, PartialEq, Debug)]
pub(super) enum Value {
    String(Vec<u8>),
    SortedSet(BTreeMap<Vec<u8>, i64>),
}

#[derive(Clone, PartialEq, Debug)]
pub(super) struct Held {
    pub value: Arc<Value>,
    pub deadline: Option<i64>,
}

#[derive(Clone, PartialEq, Debug, Default)]
pub(super) struct Model(pub BTreeMap<String, Held>);

#[derive(Clone, Debug)]
pub(super) enum Op {
    Set(String, Vec<u8>),
    SetRange(String, usize, Vec<u8>),
    Del(String),
    Rename(String, String),
    ExpireAt(String, i64),
    FlushAll,
    ZAdd(String, Vec<(Vec<u8>, i64)>),
    ZIncrBy(String, Vec<u8>, i64),
    ZRem(String, Vec<Vec<u8>>),
}

impl Op {
    pub fn words(&self) -> Vec<Vec<u8>> {
        let number = |number: &dyn ToString| number.to_string().into_bytes();
        let (name, key, rest) = match self.clone() {
            Self::Set(key, value) => ("SET", key, vec![value]),
            Self::SetRange(key, at, part) => ("SETRANGE", key, vec![number(&at), part]),
            Self::Del(key) => ("DEL", key, vec![]),
            Self::Rename(key, new) => ("RENAME", key, vec![new.into()]),
            Self::ExpireAt(key, at) => ("PEXPIREAT", key, vec![number(&at)]),
            Self::FlushAll => return vec!["FLUSHALL".into()],
            Self::ZAdd(key, members) => {
                let pairs = members.into_iter().flat_map(|(name, score)| [number(&score), name]);
                ("ZADD", key, pairs.collect())
            }
            Self::ZIncrBy(key, name, by) => ("ZINCRBY", key, vec![number(&by), name]),
            Self::ZRem(key, names) => ("ZREM", key, names),
        };
        [name.into(), key.into()].into_iter().chain(rest).collect()
    }
}

impl Model {
    /// Without the keys that have expired by `now`.
    pub fn at(&self, now: i64) -> Self {
        let mut model = self.clone();
        model.0.retain(|_, held| held.deadline.is_none_or(|deadline| deadline >= now));
        model
    }

    /// `None` if the command must fail, having changed nothing.
    pub fn apply(&mut self, op: &Op, now: i64) -> Option<()> {
        *self = self.at(now);
        match op.clone() {
            Op::Set(key, value) => {
                self.0.insert(key, Held { value: Value::String(value).into(), deadline: None });
            }
            Op::SetRange(key, at, part) => {
                let Value::String(value) = self.value(key, Value::String(Vec::new())) else {
                    return None;
                };
                value.resize(value.len().max(at + part.len()), 0);
                value[at..][..part.len()].copy_from_slice(&part);
            }
            Op::Del(key) => _ = self.0.remove(&key),
            Op::Rename(key, new) => {
                let held = self.0.remove(&key)?;
                self.0.insert(new, held);
            }
            Op::ExpireAt(key, at) if at <= now => _ = self.0.remove(&key),
            Op::ExpireAt(key, at) => {
                _ = self.0.entry(key).and_modify(|held| held.deadline = Some(at))
            }
            Op::FlushAll => self.0.clear(),
            Op::ZAdd(key, members) => self.set(key)?.extend(members),
            Op::ZIncrBy(key, name, by) => *self.set(key)?.entry(name).or_default() += by,
            Op::ZRem(key, names) => {
                let set = self.set(key.clone())?;
                names.iter().for_each(|name| _ = set.remove(name));
                if set.is_empty() {
                    self.0.remove(&key);
                }
            }
        }
        Some(())
    }

    fn value(&mut self, key: String, empty: Value) -> &mut Value {
        Arc::make_mut(
            &mut self.0.entry(key).or_insert(Held { value: empty.into(), deadline: None }).value,
        )
    }

    fn set(&mut self, key: String) -> Option<&mut BTreeMap<Vec<u8>, i64>> {
        match self.value(key, Value::SortedSet(BTreeMap::new())) {
            Value::SortedSet(set) => Some(set),
            Value::String(_) => None,
        }
    }

    /// All that `db` holds.
    pub fn of(db: &Writer) -> Result<Self> {
        let Reply::Array(keys) = db.execute(["KEYS", "*"])? else { panic!("KEYS gives an array") };
        assert_eq!(db.dbsize()?, keys.len() as u64);
        let read = |key: Reply| {
            let Reply::Bulk(key) = key else { panic!("a key is a string") };
            Ok((key.to_string(), Held::of(db, &key.to_string())?.expect("KEYS listed it")))
        };
        keys.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// The keys that differ, for a failure's message.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys = self.0.keys().chain(other.0.keys().filter(|key| !self.0.contains_key(*key)));
        keys.filter(|key| self.0.get(*key) != other.0.get(*key)).cloned().collect()
    }
}

impl Held {
    pub fn is_part_of(&self, whole: &Self) -> bool {
        let has_elements = match (&*self.value, &*whole.value) {
            (Value::SortedSet(part), Value::SortedSet(whole)) => {
                part.iter().all(|(name, score)| whole.get(name) == Some(score))
            }
            _ => false,
        };
        has_elements && self.deadline == whole.deadline
    }

    pub fn of(db: &Writer, key: &str) -> Result<Option<Self>> {
        let deadline = match db.execute(["PEXPIRETIME", key])? {
            Reply::Integer(-2) => return Ok(None),
            Reply::Integer(deadline) => Some(deadline).filter(|&deadline| deadline != -1),
            other => panic!("PEXPIRETIME gave {other}"),
        };
        let value = if db.execute(["TYPE", key])? == Reply::Status("string".into()) {
            Value::String(db.get(key)?.expect("it has a type").into())
        } else {
            let count = db.zcard(key)?;
            let members = db.zrevrange(key, 0, -1)?;
            assert_eq!(members.len() as u64, count);
            assert!(members.is_sorted_by(|a, b| (a.1, &a.0) > (b.1, &b.0)));
            if let Some((name, _)) = members.get(members.len() / 3) {
                assert_eq!(db.zrevrank(key, name)?, Some(count / 3));
            }
            let member = |(name, score): (Bytes, f64)| (name.into(), score as i64);
            Value::SortedSet(members.into_iter().map(member).collect())
        };
        Ok(Some(Self { value: value.into(), deadline }))
    }
}
