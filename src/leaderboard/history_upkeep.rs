//! Whole-board work on a history in a file: starting one from the rankings, checking it, and repairing
//! it. Callers pass a database in which no key has expired.

use super::bucket::{Bucket, MemberEntry};
use super::edit::{BoardEdit, BoardWrite};
use super::file_edit::FileEdit;
use super::history::audit::{audit_log, audit_rankings};
use super::history::family::Family;
use super::history::rebuild::rebuild;
use super::history::record::{record, record_submissions};
use super::history_log::event::new_nonce;
use super::history_log::{self, chunk_name, records_in};
use super::layout::BoardLayout;
use super::open_ranking::OpenRanking;
use super::period::TIMES;
use super::stored_board::{StoredBoard, unless_malformed};
use super::submission::{event_time, time_of_sequence};
use super::window_clock::WindowClock;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::format::codec;
use crate::format::history::{Action, Event, Fact};
use crate::types::Bytes;

/// Appends an event whose effect the rankings show already.
fn append(db: &Writer, layout: &BoardLayout, event: Event) -> Result<()> {
    event.validate()?;
    let body = codec::encode(&event.fact);
    history_log::append(db, &layout.history, event.chain(), &body, Some(event.key())).map(drop)
}

/// Appends a baseline for all that a ranking holds of each member.
fn append_baselines(db: &Writer, ranking: OpenRanking, is_settled: bool) -> Result<()> {
    let OpenRanking { layout, instance, .. } = ranking;
    let settings = &layout.settings;
    let keep = |member: &[u8], MemberEntry { buckets, peak }| {
        let epoch = history_log::current_chain(db, &layout.history, member)?.epoch;
        buckets.into_iter().try_for_each(|Bucket { number, position, metadata, .. }| {
            let baseline = Action::Baseline {
                label: instance.keys.label.clone(),
                bucket: number,
                sequence: position.sequence,
                score: settings.score(position.sort_key),
                peak: peak.map(|peak| settings.score(peak)),
                metadata,
                tie_breakers: position.tie_breakers.values(&settings.tie_breakers),
                is_settled,
            };
            // A removal that another device made before the deciding score must not erase it.
            let time = if is_settled { time_of_sequence(position.sequence) } else { TIMES.start };
            append(db, layout, Event::named(member, epoch, time, baseline))
        })
    };
    for pair in db.zscan_iter(&instance.keys.turns, "*") {
        let (member, _) = pair?;
        keep(&member, ranking.ranked_entry(db, &member)?)?;
    }
    for pair in db.hscan_iter(&instance.keys.hidden, "*") {
        let (member, _) = pair?;
        keep(&member, ranking.hidden_entry(db, &member)?)?;
    }
    for parked in instance.window.iter().map(|window| window.keys.outside()) {
        for name in parked.names(db, ..)? {
            for (member, bucket) in parked.read(db, &name)? {
                keep(&member, MemberEntry { buckets: vec![bucket], peak: None })?;
            }
        }
    }
    Ok(())
}

/// Records in the history what a ranking holds as it is settled.
pub(super) fn keep_as_settled(db: &Writer, ranking: OpenRanking) -> Result<()> {
    append_baselines(db, ranking, true)
}

/// Starts a history with what the rankings hold. The events follow from that alone, so copies of one
/// board that each do this count it once when they merge.
pub(super) fn start_from_rankings(db: &Writer, layout: &BoardLayout, now: i64) -> Result<()> {
    for (label, _) in db.zrange(&layout.ranking_list, 0, -1)? {
        let Some(instance) = layout.instance_labelled(&label, now)? else { continue };
        let ranking = OpenRanking { layout, instance: &instance, now };
        append_baselines(db, ranking, false)?;
        if layout.is_settled(&**db, &instance)? {
            keep_as_settled(db, ranking)?;
        }
    }
    for (_, time) in db.zrange(&layout.resets, 0, -1)? {
        append(db, layout, Event { epoch: 0, fact: Fact::Reset { time: time as i64 } })?;
    }
    db.sscan_iter(&layout.hidden_members, "*").try_for_each(|member| {
        let hide = Action::Hide { nonce: new_nonce() };
        append(db, layout, Event::named(&member?, 0, event_time(now), hide))
    })
}

/// Adds events to the history, and leaves the rankings as they are.
pub(super) fn add_events(db: &Writer, layout: &BoardLayout, events: &[Event]) -> Result<()> {
    let edit = &mut FileEdit::of_history(db, layout);
    let (_, others) = record_submissions(layout, edit, events)?;
    record(layout, edit, Family::default(), others).map(drop)
}

/// The first fault in the history, or between it and the rankings that can be read at `now`.
pub(super) fn find_fault(db: &Reader, layout: &BoardLayout, now: i64) -> Result<Option<Error>> {
    Ok(unless_malformed(audit_log(db, layout).and_then(|()| audit_rankings(db, layout, now)))?
        .err())
}

/// Mends the history if it needs that, and rebuilds all rankings from it. It needs no clock: each
/// window is left for its next use to rebuild.
pub(super) fn repair(db: &Writer, layout: &BoardLayout) -> Result<()> {
    let keys = &layout.history;
    if unless_malformed(db.hlen(&keys.log))?.unwrap_or(0) == 0 {
        db.del_many(keys.all())?;
        _ = unless_malformed(db.atomically(|db| start_from_rankings(db, layout, 0)))?;
    } else if unless_malformed(audit_log(db, layout))?.is_err() {
        rewrite_log(db, layout)?;
    }
    let board = StoredBoard::of(layout);
    rebuild(db, layout, &mut FileEdit::new(db, layout, 0), |label| !board.is_window(label))?;
    for period in layout.settings.periods.iter().filter(|period| period.is_rolling()) {
        let label = period.to_string();
        let instance = layout.instance_labelled(label.as_bytes(), 0)?.expect("it is the board's");
        let window = OpenRanking { layout, instance: &instance, now: 0 };
        window.finish(db, &window.begin(db)?)?;
        instance
            .window
            .iter()
            .try_for_each(|window| WindowClock::unknown().save(db, window.keys))?;
    }
    Ok(())
}

/// Gives `each` the events that can be read in each chunk of the hash `log`, oldest first.
fn for_each_readable_chunk(
    db: &Reader,
    log: &[u8],
    mut each: impl FnMut(Vec<Event>) -> Result<()>,
) -> Result<()> {
    let names = unless_malformed(db.hkeys(log))?.unwrap_or_default();
    let mut numbers = Vec::from_iter(names.iter().filter_map(|name| name.parse::<u32>().ok()));
    numbers.sort_unstable();
    numbers.into_iter().map(u64::from).try_for_each(|number| {
        let chunk = db.hget(log, chunk_name(number))?.unwrap_or_default();
        each(records_in(number, &chunk, 0).flatten().map(|stored| stored.event).collect())
    })
}

/// Fills the board's `resets` and `settled` keys from those records of its log that can be read.
pub(super) fn restore_endings(db: &Writer, layout: &BoardLayout) -> Result<()> {
    let restore = |event: Event| match event.fact {
        Fact::Reset { time } => FileEdit::of_history(db, layout).write(BoardWrite::Reset(time)),
        Fact::Named { action: Action::Baseline { label, is_settled: true, .. }, .. } => {
            db.zadd(&layout.settled, label, 0.0).map(drop)
        }
        _ => Ok(()),
    };
    for_each_readable_chunk(db, &layout.history.log, |events| {
        events.into_iter().try_for_each(restore)
    })
}

/// Makes a new history from the records of the log that can be read.
fn rewrite_log(db: &Writer, layout: &BoardLayout) -> Result<()> {
    let keys = &layout.history;
    let old_log = Bytes::concat(&[&keys.log, b":old"]);
    db.rename(&keys.log, &old_log)?;
    db.del_many(keys.all())?;
    for_each_readable_chunk(db, &old_log, |mut events| {
        events.retain(|event| !matches!(event.fact, Fact::Erased | Fact::Link { .. }));
        add_events(db, layout, &events)
    })?;
    db.del(old_log).map(drop)
}
