//! A board on Redis, with the keys of [`labels`]. Each request is one script, run by EVALSHA, and
//! each batch is one pipeline.
//!
//! The scripts return numbers as packed doubles. Redis would cut a Lua number to an integer, and
//! printing one is slow.

use std::path::Path;

use anyhow::{Context, Result};

use super::OpenBoard;
use super::labels::{self, Keys, Record, SEQUENCE};
use crate::boards::interface::{Board, LIST_LENGTH, Shape};
use crate::contenders::redis::Redis;
use crate::contenders::redis::connection::Connection;
use crate::contenders::{Digest, Mode};
use crate::workload::Pick;

/// Takes the sequence number's key and each ranking's two keys, and a member and their points.
/// Returns the rank and the score in each ranking.
const SUBMIT: &str = "
    local call, pack, member = redis.call, struct.pack, ARGV[1]
    local sequence = pack('>I6', call('INCR', KEYS[1]))
    local label, points, reply = sequence .. member, tonumber(ARGV[2]), ''
    for i = 2, #KEYS, 2 do
        local order, records = KEYS[i], KEYS[i + 1]
        local sort_key = -points
        local old = call('HGET', records, member)
        if old then
            local old_sort_key, old_sequence = struct.unpack('>dc6', old)
            sort_key = sort_key + old_sort_key
            call('ZREM', order, old_sequence .. member)
        end
        call('ZADD', order, sort_key, label)
        call('HSET', records, member, pack('>dc6', sort_key, sequence))
        reply = reply .. pack('>dd', call('ZRANK', order, label) + 1, -sort_key)
    end
    return reply";

/// The start of both reading scripts, which take a ranking's two keys and a member.
const LOCATE: &str = "
    local call, order, member = redis.call, KEYS[1], ARGV[1]
    local record = call('HGET', KEYS[2], member)
    if not record then return false end
    local sort_key, sequence = struct.unpack('>dc6', record)
    local index, members = call('ZRANK', order, sequence .. member), call('ZCARD', order)";

/// Returns the rank, the score and the number of members.
const STANDING: &str = "return struct.pack('>ddd', index + 1, -sort_key, members)";

/// Returns the first rank, and the labels and sort keys from there on.
const AROUND: &str = "
    local start = math.max(0, math.min(index - 5, members - 10))
    return {start + 1, call('ZRANGE', order, start, start + 9, 'WITHSCORES')}";

struct RedisBoard {
    redis: Connection,
    shape: Shape,
    submit: ScriptCall,
    standing: ScriptCall,
    around: ScriptCall,
}

pub fn open(folder: &Path, mode: Mode, shape: Shape) -> Result<OpenBoard> {
    let store = Redis::open(folder, mode)?;
    let mut redis = store.connect()?;
    let today = Keys::of_day(shape, 0);
    let mut keys = vec![SEQUENCE];
    keys.extend(today.iter().flat_map(|keys| [&keys.order[..], &keys.records[..]]));
    let first_ranking = &keys[1..3];
    let board = RedisBoard {
        submit: ScriptCall::load(&mut redis, SUBMIT, &keys)?,
        standing: ScriptCall::load(&mut redis, &format!("{LOCATE}\n{STANDING}"), first_ranking)?,
        around: ScriptCall::load(&mut redis, &format!("{LOCATE}\n{AROUND}"), first_ranking)?,
        redis,
        shape,
    };
    Ok(OpenBoard { board: Box::new(board), store: Box::new(store) })
}

/// The words of an EVALSHA, up to its last key.
struct ScriptCall(Vec<Vec<u8>>);

impl ScriptCall {
    fn load(redis: &mut Connection, script: &str, keys: &[&[u8]]) -> Result<Self> {
        redis.queue(&[b"SCRIPT", b"LOAD", script.as_bytes()]);
        redis.send()?;
        let mut words = vec!["EVALSHA".into(), redis.bulk()?.into(), keys.len().to_string().into()];
        words.extend(keys.iter().map(|key| key.to_vec()));
        Ok(Self(words))
    }

    fn queue(&self, redis: &mut Connection, arguments: &[&[u8]]) {
        redis.begin(self.0.len() + arguments.len());
        self.0.iter().for_each(|word| redis.word(word));
        arguments.iter().for_each(|word| redis.word(word));
    }
}

impl Board for RedisBoard {
    fn load(&mut self, days_ago: u32, picks: &[Pick]) -> Result<()> {
        let redis = &mut self.redis;
        for batch in picks.chunks(1000) {
            crate::interrupt::check()?;
            redis.queue(&[b"INCRBY", SEQUENCE, batch.len().to_string().as_bytes()]);
            redis.send()?;
            let records = Record::initial(batch, redis.integer()?);
            for keys in Keys::of_day(self.shape, days_ago) {
                redis.begin(2 + 2 * batch.len());
                redis.word(b"ZADD");
                redis.word(&keys.order);
                for (pick, record) in batch.iter().zip(&records) {
                    redis.word(record.sort_key.to_string().as_bytes());
                    redis.word(&record.label(pick));
                }
                redis.begin(2 + 2 * batch.len());
                redis.word(b"HSET");
                redis.word(&keys.records);
                for (pick, record) in batch.iter().zip(&records) {
                    redis.word(&pick.name);
                    redis.word(&record.encode());
                }
                redis.send()?;
                redis.integer()?;
                redis.integer()?;
            }
        }
        Ok(())
    }

    fn submit(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.redis.pipeline(
            picks,
            |redis, pick| {
                let mut digits = itoa::Buffer::new();
                self.submit.queue(redis, &[&pick.name, digits.format(pick.points()).as_bytes()]);
            },
            |redis| {
                for outcome in redis.bulk()?.chunks(16) {
                    let [rank, score] = doubles(outcome)?;
                    answers.outcome(rank as u64, score);
                }
                Ok(())
            },
        )
    }

    fn standing(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.redis.pipeline(
            picks,
            |redis, pick| self.standing.queue(redis, &[&pick.name]),
            |redis| {
                let [rank, score, members] = doubles(redis.bulk()?)?;
                answers.standing(rank as u64, score, members as u64);
                Ok(())
            },
        )
    }

    fn around(&mut self, picks: &[Pick], answers: &mut Digest) -> Result<()> {
        self.redis.pipeline(
            picks,
            |redis, pick| self.around.queue(redis, &[&pick.name]),
            |redis| {
                redis.array_length()?;
                let first_rank = redis.integer()?;
                read_list(redis, first_rank, answers)
            },
        )
    }

    fn top(&mut self, answers: &mut Digest) -> Result<()> {
        let order = &Keys::of_day(self.shape, 0)[0].order;
        let last = (LIST_LENGTH - 1).to_string();
        self.redis.queue(&[b"ZRANGE", order, b"0", last.as_bytes(), b"WITHSCORES"]);
        self.redis.send()?;
        read_list(&mut self.redis, 1, answers)
    }
}

/// Reads the reply of a `ZRANGE ... WITHSCORES`.
fn read_list(redis: &mut Connection, first_rank: u64, answers: &mut Digest) -> Result<()> {
    for rank in first_rank..first_rank + redis.array_length()? / 2 {
        let member: [u8; 14] = labels::member(redis.bulk()?)?.try_into()?;
        answers.entry(rank, &member, -redis.score()?);
    }
    Ok(())
}

fn doubles<const N: usize>(packed: &[u8]) -> Result<[f64; N]> {
    let numbers: &[[u8; 8]; N] =
        packed.as_chunks().0.first_chunk().context("a reply is too short")?;
    Ok(numbers.map(f64::from_be_bytes))
}
