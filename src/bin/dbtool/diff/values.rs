//! How two values of one type differ. Neither is read whole.

use std::ops::Bound;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use rungdb::{
    Bytes, Db, FieldDeadline, GroupInfo, KeyType, PendingEntry, StreamEntry, XPendingOptions,
};

use super::merged;
use crate::show;

const STEP: i64 = 1 << 20;

pub struct Difference {
    /// What differs: a member, say.
    pub part: &'static str,
    /// Which one.
    pub name: Option<String>,
    /// What it is in each file, if it is there.
    pub sides: [Option<String>; 2],
}

struct Pair<'a> {
    dbs: &'a [Db; 2],
    key: &'a [u8],
    report: &'a mut dyn FnMut(Difference) -> Result<()>,
}

fn moment(time: SystemTime) -> String {
    let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    jiff::Timestamp::try_from(time).map_or_else(|_| format!("{millis} ms"), |time| time.to_string())
}

pub fn compare(
    dbs: &[Db; 2],
    key: &[u8],
    key_type: KeyType,
    report: &mut dyn FnMut(Difference) -> Result<()>,
) -> Result<()> {
    let mut pair = Pair { dbs, key, report };
    pair.note("deadline", || None, pair.both(|db| db.expiretime(key))?, |&time| moment(time))?;
    match key_type {
        KeyType::String => pair.strings(),
        KeyType::List => pair.lists(),
        KeyType::Stream => pair.streams(),
        KeyType::Set => {
            let find = |db: &Db, name: &Bytes| Ok(db.sismember(key, name)?.then_some(()));
            pair.named("member", |db| Box::new(db.sscan_iter(key, "*")), find, |()| String::new())
        }
        KeyType::Hash => {
            let find = |db: &Db, name: &Bytes| {
                Ok(db.hget(key, name)?.zip(db.hexpiretime(key, [name])?.pop()))
            };
            pair.named(
                "field",
                |db| Box::new(db.hscan_iter(key, "*").map(|field| Ok(field?.0))),
                find,
                |(value, deadline)| match deadline {
                    FieldDeadline::At(time) => {
                        format!("until {} {}", moment(*time), show::quoted(value))
                    }
                    _ => show::quoted(value),
                },
            )
        }
        _ => pair.named(
            "member",
            |db| Box::new(db.zscan_iter(key, "*").map(|member| Ok(member?.0))),
            |db, name| db.zscore(key, name),
            |&score| show::score(score),
        ),
    }
}

type Names<'a> = Box<dyn Iterator<Item = rungdb::Result<Bytes>> + 'a>;

impl<'a> Pair<'a> {
    fn both<T>(&self, read: impl Fn(&Db) -> rungdb::Result<T>) -> Result<[T; 2]> {
        Ok([read(&self.dbs[0])?, read(&self.dbs[1])?])
    }

    /// Reports `sides` if they differ.
    fn note<T: PartialEq>(
        &mut self,
        part: &'static str,
        name: impl FnOnce() -> Option<String>,
        sides: [Option<T>; 2],
        describe: impl Fn(&T) -> String,
    ) -> Result<()> {
        if sides[0] == sides[1] {
            return Ok(());
        }
        (self.report)(Difference {
            part,
            name: name(),
            sides: sides.map(|side| side.as_ref().map(&describe)),
        })
    }

    /// Elements that have names and no order.
    fn named<T: PartialEq>(
        &mut self,
        part: &'static str,
        names: impl Fn(&'a Db) -> Names<'a>,
        find: impl Fn(&Db, &Bytes) -> rungdb::Result<Option<T>>,
        describe: impl Fn(&T) -> String,
    ) -> Result<()> {
        for (side, db) in self.dbs.iter().enumerate() {
            for name in names(db) {
                let name = name?;
                let sides = self.both(|db| find(db, &name))?;
                if side == 0 || sides[0].is_none() {
                    self.note(part, || Some(show::word(&name)), sides, &describe)?;
                }
            }
        }
        Ok(())
    }

    /// Only the first place at which they differ.
    fn strings(&mut self) -> Result<()> {
        let (key, lens) = (self.key, self.both(|db| db.strlen(self.key))?);
        for start in (0..lens[0].max(lens[1]) as i64).step_by(STEP as usize) {
            let [a, b] = self.both(|db| db.getrange(key, start, start + STEP - 1))?;
            if a != b {
                let same = a.iter().zip(&*b).take_while(|(a, b)| a == b).count() as i64;
                let from = if start + same < 20 { 0 } else { start + same };
                let sides = self.both(|db| db.getrange(key, from, from + 199).map(Some))?;
                return self.note(
                    "value",
                    || (from > 0).then(|| format!("from byte {from}")),
                    sides,
                    |it| show::quoted(it),
                );
            }
        }
        Ok(())
    }

    fn lists(&mut self) -> Result<()> {
        let numbered =
            |db: &'a Db| (0u64..).zip(db.lrange_iter(self.key)).map(|(at, item)| Ok((at, item?)));
        for (index, pair) in merged(self.dbs.each_ref().map(numbered), |item| item.0).enumerate() {
            self.note("index", || Some(index.to_string()), pair?, |item| show::quoted(&item.1))?;
        }
        Ok(())
    }

    fn streams(&mut self) -> Result<()> {
        let (dbs, key) = (self.dbs.each_ref(), self.key);
        let fields = |entry: &StreamEntry| {
            Vec::from_iter(
                entry.fields.iter().map(|(a, b)| format!("{}={}", show::word(a), show::word(b))),
            )
            .join(" ")
        };
        for pair in merged(dbs.map(|db| db.xrange_iter(key, ..)), |entry| entry.id) {
            let pair = pair?;
            let id = pair.iter().flatten().next().map(|entry| entry.id);
            self.note("entry", || id.map(|id| id.to_string()), pair, fields)?;
        }
        let infos = self.both(|db| db.xinfo_stream(key))?;
        let figures = infos.map(|it| {
            [it.last_id.to_string(), it.entries_added.to_string(), it.max_deleted_id.to_string()]
        });
        for (at, part) in ["last id", "entries added", "highest id deleted"].into_iter().enumerate()
        {
            self.note(
                part,
                || None,
                figures.each_ref().map(|side| Some(&side[at])),
                ToString::to_string,
            )?;
        }
        let groups = self.both(|db| db.xinfo_groups(key))?.map(|groups| groups.into_iter().map(Ok));
        merged(groups, |group| group.name.clone()).try_for_each(|pair| self.groups(pair?))
    }

    /// When consumers were last seen does not count: a copy made by commands cannot keep that.
    fn groups(&mut self, pair: [Option<GroupInfo>; 2]) -> Result<()> {
        let (key, group) = (self.key, &pair.iter().flatten().next().expect("one at least").name);
        let places =
            pair.each_ref().map(|it| it.as_ref().map(|it| (it.last_delivered, it.entries_read)));
        self.note(
            "group",
            || Some(show::word(group)),
            places,
            |(last, read)| {
                format!("at {last}, {} read", read.map_or("?".into(), |read| read.to_string()))
            },
        )?;
        if places.contains(&None) {
            return Ok(());
        }
        let within = |name: String| Some(format!("{name} of {}", show::word(group)));
        let consumers = self.both(|db| db.xinfo_consumers(key, group))?;
        for pair in merged(consumers.map(|all| all.into_iter().map(|it| Ok(it.name))), Bytes::clone)
        {
            let pair = pair?;
            let name = pair.iter().flatten().next().map(|name| show::word(name));
            self.note("consumer", || name.and_then(within), pair, |_| String::new())?;
        }
        for pair in merged(self.dbs.each_ref().map(|db| pending(db, key, group)), |entry| entry.id)
        {
            let pair = pair?;
            let id = pair.iter().flatten().next().map(|entry| entry.id.to_string());
            self.note(
                "pending",
                || id.and_then(within),
                pair,
                |entry| {
                    let holder = entry
                        .holder
                        .as_ref()
                        .map(|(name, time)| format!(" to {} {}", show::word(name), moment(*time)));
                    format!("{}x{}", entry.deliveries, holder.unwrap_or_default())
                },
            )?;
        }
        Ok(())
    }
}

fn pending(
    db: &Db,
    key: &[u8],
    group: &[u8],
) -> impl Iterator<Item = rungdb::Result<PendingEntry>> {
    let mut from = Bound::Unbounded;
    std::iter::from_fn(move || {
        let next =
            db.xpending_with(key, group, &XPendingOptions::new(1).ids((from, Bound::Unbounded)));
        Some(
            next.map(|mut page| page.pop())
                .transpose()?
                .inspect(|entry| from = Bound::Excluded(entry.id)),
        )
    })
}
