//! A stream as pieces. The tokens of producers count for so short a time that they are left behind.

use super::group::Group;
use super::store::Stream;
use crate::api::piece::{Held, Piece, Taker, batched, entry_size};
use crate::db::Writer;
use crate::error::{Error, Result};
use crate::format::row::Id;
use crate::format::stream::{Head, Name};
use crate::storage::{Txn, View};
use crate::types::{GroupStart, XAddOptions, XSetIdOptions};

pub(in crate::api) fn pieces(view: View, id: Id, take: Taker) -> Result<()> {
    entries(view, id, take)?;
    let Head { last, added, max_deleted, .. } = head(view, id)?;
    take(Piece::Counts { last, added, max_deleted })?;
    groups(view, id, take)
}

pub(crate) fn head(view: View, id: Id) -> Result<Head> {
    Stream::open(view, id).map(|stream| stream.head)
}

/// The pieces before the counts.
pub(crate) fn entries(view: View, id: Id, take: Taker) -> Result<()> {
    batched(Stream::open(view, id)?.each(view, .., false), entry_size, Piece::Entries, take)
}

/// The pieces after the counts.
pub(crate) fn groups(view: View, id: Id, take: Taker) -> Result<()> {
    for group in Group::all(view, &Stream::open(view, id)?)? {
        let (name, state) = (&group.name, group.state);
        take(Piece::Group {
            name: name.clone(),
            last_delivered: state.last_delivered,
            read: state.read,
        })?;
        let consumers =
            group.consumers(view).map(|it| it.map(|(name, it)| (name, it.seen, it.active)));
        batched(consumers, |it| it.0.len(), |run| Piece::Consumers(name.clone(), run), take)?;
        let pending = group.by_time(view).map(|found| {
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
