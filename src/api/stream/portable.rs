//! A stream as pieces. The tokens of producers count for so short a time that they are left behind.

use super::group::Group;
use super::store::Stream;
use crate::api::portable::{Held, Piece, Taker, batched};
use crate::db::Writer;
use crate::error::{Error, Result};
use crate::format::row::Id;
use crate::format::stream::{Head, Name};
use crate::storage::{Txn, View};
use crate::types::{GroupStart, StreamEntry, XAddOptions, XSetIdOptions};

pub(in crate::api) fn pieces(view: View, id: Id, take: Taker) -> Result<()> {
    let stream = Stream::open(view, id)?;
    let size = |entry: &StreamEntry| entry.fields.iter().map(|(a, b)| a.len() + b.len() + 48).sum();
    batched(stream.each(view, .., false), size, Piece::Entries, take)?;
    let Head { last, added, max_deleted, .. } = stream.head;
    take(Piece::Counts { last, added, max_deleted })?;
    for group in Group::all(view, &stream)? {
        let (name, state) = (&group.name, group.state);
        take(Piece::Group {
            name: name.clone(),
            last_delivered: state.last_delivered,
            read: state.read,
        })?;
        let consumers =
            group.consumers(view).map(|it| it.map(|(name, it)| (name, it.seen, it.active)));
        batched(consumers, |it| it.0.len(), |run| Piece::Consumers(name.clone(), run), take)?;
        let pending = group.all_pending(view, .., false).map(|found| {
            let (id, it) = found?;
            let holder = it.consumer.map(|Name(name)| (name, it.time));
            Ok(Held { id, holder, deliveries: it.deliveries })
        });
        let size = |held: &Held| held.holder.as_ref().map_or(0, |holder| holder.0.len());
        batched(pending, size, |run| Piece::Pending(name.clone(), run), take)?;
    }
    Ok(())
}

impl Writer<'_> {
    pub(in crate::api) fn add_stream_piece(&self, key: &[u8], piece: Piece) -> Result<()> {
        self.change(|txn| match Stream::find(txn.view(), key)? {
            None => Stream::create(txn, key).map(|stream| stream.save(txn, key)),
            Some(_) => Ok(()),
        })?;
        match piece {
            Piece::Entries(entries) => entries.into_iter().try_for_each(|entry| {
                self.xadd_with(key, entry.fields, &XAddOptions::new().id(entry.id)).map(drop)
            }),
            Piece::Counts { last, added, max_deleted } => self.xsetid(
                key,
                last,
                &XSetIdOptions::new().entries_added(added).max_deleted(max_deleted),
            ),
            Piece::Group { name, last_delivered, read } => {
                self.xgroup_create(key, &name, GroupStart::after(last_delivered))?;
                self.fill_group(key, &name, |_, _, group| {
                    group.state.read = read;
                    Ok(())
                })
            }
            Piece::Consumers(name, consumers) => {
                self.fill_group(key, &name, |txn, stream, group| {
                    consumers.iter().try_for_each(|(name, seen, active)| {
                        if group.consumer(txn.view(), name)?.is_some() {
                            return Err(Error::invalid(format!(
                                "the consumer {name:?} comes twice"
                            )));
                        }
                        group
                            .add_consumer(&mut stream.head, name, *seen)
                            .map(|it| it.active = *active)
                    })
                })
            }
            Piece::Pending(name, pending) => self.fill_group(key, &name, |txn, stream, group| {
                pending.iter().try_for_each(|Held { id, holder, deliveries }| {
                    let holder = holder.as_ref().map(|(name, time)| (name, *time));
                    if let Some((name, time)) = holder
                        && group.consumer(txn.view(), name)?.is_none()
                    {
                        group.add_consumer(&mut stream.head, name, time)?;
                    }
                    group.hold(txn, *id, holder, *deliveries)
                })
            }),
            _ => Err(Error::wrong_type(key)),
        }
    }

    fn fill_group(
        &self,
        key: &[u8],
        name: &[u8],
        fill: impl FnOnce(&mut Txn, &mut Stream, &mut Group) -> Result<()>,
    ) -> Result<()> {
        self.change_group(key, name, |txn, stream, group| {
            fill(txn, stream, group).map(|()| stream.save(txn, key))
        })
    }
}
