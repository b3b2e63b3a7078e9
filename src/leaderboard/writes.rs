//! Writing to a board in a file. `remote/board.lua` does the same on Redis.
//!
//! [`submitting`] and [`remove`] first roll the board's windows, and then make their change in one
//! transaction. Every other function runs inside its caller's.

use super::catch_up::with_windows_rolled;
use super::file_edit::Counted;
use super::history_log;
use super::history_log::event::submission_key;
use super::key_names::WindowKeys;
use super::layout::{BoardLayout, Moment};
use super::results::{SubmissionId, Submitted};
use super::stored_board::StoredBoard;
use super::stored_ranking::StoredRanking;
use super::submission::NewScore;
use crate::db::Writer;
use crate::error::Result;

/// Stores the board's settings, unless the board exists.
pub(super) fn create_if_missing(db: &Writer, layout: &BoardLayout) -> Result<()> {
    if layout.exists(db)? { Ok(()) } else { db.set(&layout.settings_key, &layout.settings_text) }
}

/// Runs `body`, which submits, in one transaction. It is given the time.
#[inline]
pub(super) fn submitting<T>(
    db: &Writer,
    layout: &BoardLayout,
    body: impl Fn(&Writer, i64) -> Result<T>,
) -> Result<T> {
    with_windows_rolled(db, layout, 0..layout.settings.periods.len(), |db| {
        create_if_missing(db, layout)?;
        body(db, db.now()?)
    })
}

#[inline]
pub(super) fn submit(
    db: &Writer,
    layout: &BoardLayout,
    new: &NewScore,
    now: i64,
) -> Result<Submitted> {
    let settings = &layout.settings;
    let is_known = |id: &_| db.hexists(&layout.history.index, submission_key(new.member, id));
    let is_duplicate = new.id.map_or(Ok(false), |id| is_known(id))?;
    let moment = new.moment(layout, &**db, now)?;
    let mut id = new.id.cloned().map(SubmissionId::Given);
    if !is_duplicate {
        new.check_lateness(now, settings)?;
        if settings.has_history {
            id.get_or_insert(append_to_history(db, layout, new, moment, now)?);
        }
    }
    let submission =
        new.bucket(moment.time, || id.as_ref().expect("it has history").to_bytes(), settings);
    let counted =
        Counted { member: new.member, moment, submission, is_duplicate, checks_sum: true };
    Ok(Submitted { outcomes: counted.count_in_all_periods(db, layout, now)?, id, is_duplicate })
}

/// Returns the id that the submission has if it was given none.
#[inline]
fn append_to_history(
    db: &Writer,
    layout: &BoardLayout,
    new: &NewScore,
    moment: Moment,
    now: i64,
) -> Result<SubmissionId> {
    let keys = &layout.history;
    let chain = history_log::current_chain(db, keys, new.member)?;
    // The member is about to be looked up both in `heads` and in the first period's ranking.
    if let Some((first, _)) = layout.place(0, moment, now)? {
        let ranking = StoredRanking { keys: &first.keys, settings: &layout.settings };
        ranking.prefetch_with(db, new.member, &keys.heads, &chain.to_bytes())?;
    }
    let key = new.id.map(|id| submission_key(new.member, id));
    let (position, nonce) = history_log::append(db, keys, chain, &new.encode(moment), key)?;
    Ok(SubmissionId::Own { position, nonce })
}

/// Removes `member` from all rankings of a board without history, and returns whether they were in
/// any that can be read now.
pub(super) fn remove(db: &Writer, layout: &BoardLayout, member: &[u8]) -> Result<bool> {
    let all_periods = 0..layout.settings.periods.len();
    // The parked chunks are searched before the transaction, so that other threads do not wait for
    // that. Rolling comes first, as it adds chunks.
    let mut searched = Vec::new();
    if layout.window_keys().next().is_some() {
        with_windows_rolled(db, layout, all_periods.clone(), |_| Ok(()))?;
    }
    for parked in layout.window_keys().flat_map(WindowKeys::all_parked) {
        searched.push((parked, parked.names_without(db, member)?));
    }
    with_windows_rolled(db, layout, all_periods, |db| {
        layout.exists(db)?;
        for (parked, names_without) in &searched {
            parked.remove_member(db, member, names_without)?;
        }
        db.request_scrub()?;
        remove_from_rankings(db, layout, member)
    })
}

/// Takes `member` off every ranking, and returns whether they were in any that can be read now.
/// Expired rankings that are still stored lose the member too, because the clock may go back.
fn remove_from_rankings(db: &Writer, layout: &BoardLayout, member: &[u8]) -> Result<bool> {
    let now = db.now()?;
    db.including_expired(|db| {
        let mut was_ranked = false;
        for (label, expiry) in db.zrange(&layout.ranking_list, 0, -1)? {
            let ranking = StoredRanking { keys: &layout.keys(&label), settings: &layout.settings };
            StoredBoard::of(layout).mend_if_partly_expired(db, &label, member, now)?;
            let mut state = ranking.state(db)?;
            if ranking.remove_member(db, &mut state, member)?
                | db.hdel(&ranking.keys.hidden, member)?
            {
                was_ranked |= expiry >= now as f64;
                state.sequence += 1;
                ranking.save_state(db, &state)?;
            }
        }
        db.srem(&layout.hidden_members, member).map(|_| was_ranked)
    })
}

pub(super) fn delete(db: &Writer, layout: &BoardLayout) -> Result<()> {
    layout.exists(db)?;
    db.including_expired(|db| {
        StoredBoard::of(layout).delete_rankings(db)?;
        db.del_many(layout.board_keys()).and(db.request_scrub())
    })
}
