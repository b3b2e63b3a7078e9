//! One batch: the requests of one lane that the event loop runs before it sends their replies.
//!
//! A batch starts on a view, which takes no write lock. If anything in it needs a transaction, the
//! view is given up, and the rest of the batch runs as one transaction. The app may commit in
//! between, as it may between two batches.

use std::time::Instant;

use super::blocked::BlockedClient;
use super::call::{Caller, ClientCall, Handled, Stage};
use super::clients::{ClientId, ClientStatus, Lane};
use super::commands::TABLE;
use super::limits::BATCH_TIME;
use super::request::RequestError;
use super::state::ServerState;
use crate::db::Writer;
use crate::error::Result;
use crate::types::Bytes;

/// The most expired keys that a batch removes in order to publish their `expired` events on time.
const MAX_EXPIRED_PER_BATCH: usize = 1000;

/// Runs one batch on a database. With `must_sweep`, it first removes expired keys. After an error,
/// none of the batch's replies may be sent.
pub(super) fn run(state: &mut ServerState, index: usize, must_sweep: bool) -> Result<()> {
    let start = Instant::now();
    let run = |state: &mut ServerState, db: &Writer, stage| {
        Batch { state, db, stage, lane: Lane::Database(index), start }.run(index, must_sweep)
    };
    let viewed = match state.databases.find(index) {
        Ok(db) => db.unwrap_or_else(|| state.databases.blank.clone()),
        Err(why) => {
            let blank = state.databases.blank.clone();
            blank.refuse_all(why, |db| _ = run(state, db, Stage::Transaction));
            return Ok(());
        }
    };
    if let Ok(Ok(())) = viewed.read_batch(|db| run(state, db, Stage::View))? {
        return Ok(());
    }
    let writable = state.databases.find_or_create(index);
    let rest = |db: &Writer| _ = run(state, db, Stage::Transaction);
    match writable {
        Ok(db) => db.write_batch(rest),
        Err(why) => viewed.refuse_writes(why, rest),
    }
}

/// Runs one batch of the requests that commit to several databases.
pub(super) fn run_across_databases(state: &mut ServerState) {
    let db = &state.databases.main.clone();
    let stage = Stage::Transaction;
    _ = Batch { state, db, stage, lane: Lane::Several, start: Instant::now() }.run_requests();
}

/// The rest of a batch needs a transaction.
struct NeedsTransaction;

struct Batch<'a, 'db> {
    state: &'a mut ServerState,
    db: &'a Writer<'db>,
    stage: Stage,
    lane: Lane,
    start: Instant,
}

impl<'db> Batch<'_, 'db> {
    /// Handles the app's changes to the batch's database, then the blocked clients whose time has
    /// come, and then requests.
    fn run(&mut self, index: usize, must_sweep: bool) -> Result<(), NeedsTransaction> {
        let start = self.start;
        if must_sweep && self.stage == Stage::View {
            return Err(NeedsTransaction);
        }
        self.state.handle_external_events(index);
        if must_sweep && self.db.with_txn(|txn| txn.sweep(MAX_EXPIRED_PER_BATCH)).is_ok() {
            for event in self.state.databases.take_own_events(index, self.db) {
                self.state.handle_external_event(index, event);
            }
        }
        if self.stage == Stage::View && self.state.blocked[index].is_write_due(start) {
            return Err(NeedsTransaction);
        }
        self.propagate_changes();
        while let Some((_, id)) = self.state.blocked[index].next_wake().filter(|it| it.0 <= start) {
            if self.state.blocked_client(id).and_then(|it| it.limit).is_some_and(|at| at <= start) {
                self.state.time_out(id);
            } else {
                self.retry(id);
                self.propagate_changes();
            }
        }
        self.run_requests()?;
        if self.stage == Stage::Transaction
            && let Ok(bytes) = self.db.with_view(|view| Ok(view.memory()))
        {
            self.state.note_memory(index, bytes);
        }
        Ok(())
    }

    /// Runs requests until none is left or [`BATCH_TIME`] has passed.
    fn run_requests(&mut self) -> Result<(), NeedsTransaction> {
        while let Some(id) = self.state.clients.next_runnable(self.lane) {
            self.state.clients[id].last_active = self.start;
            while self.run_next_request(id)? {
                if self.start.elapsed() > BATCH_TIME {
                    self.state.clients.schedule(id);
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn call(&mut self, id: ClientId) -> ClientCall<'_, 'db> {
        let Self { db, stage, lane, .. } = *self;
        ClientCall { table: &TABLE, state: self.state, db, stage, lane, id, caller: Caller::Client }
    }

    fn run_request(&mut self, id: ClientId, request: Vec<Bytes>) -> Result<(), NeedsTransaction> {
        match self.call(id).handle_request(&request) {
            Handled::Done => self.propagate_changes(),
            Handled::BelongsIn(lane) => self.state.clients[id].held = Some((request, lane)),
            Handled::NeedsTransaction => {
                self.state.clients[id].held = Some((request, self.lane));
                self.state.clients.schedule_first(id);
                return Err(NeedsTransaction);
            }
        }
        Ok(())
    }

    /// Runs the client's next request, and tells whether it had one that could run.
    fn run_next_request(&mut self, id: ClientId) -> Result<bool, NeedsTransaction> {
        let is_blocked = self.state.blocked_client(id).is_some();
        let client = self.state.clients.touch(id);
        if client.status != ClientStatus::Open {
            return Ok(false);
        }
        if client.lane() != self.lane {
            self.state.clients.schedule(id);
            return Ok(false);
        }
        if let Some((request, _)) = client.held.take() {
            return self.run_request(id, request).map(|()| true);
        }
        client.is_paused = client.has_reply_backlog() && !is_blocked;
        let is_idle = client.is_paused || is_blocked;
        let next = if is_idle { Ok(None) } else { client.connection.request(client.limits()) };
        match next {
            Ok(Some(request)) if !client.is_over_input_limit() => {
                return self.run_request(id, request).map(|()| true);
            }
            Ok(_) if client.is_over_input_limit() => {
                let cause = format!("over {} bytes are waiting to be run", client.limits().input);
                self.state.close_with_error(id, &cause);
            }
            Ok(_) if client.connection.has_ended && !client.is_paused => {
                self.state.close(id, ClientStatus::Closing);
            }
            Ok(_) => {}
            Err(RequestError::Protocol(cause)) => {
                self.state.close_with_error(id, &format!("Protocol error: {cause}"))
            }
            Err(RequestError::Http) => self.state.close(id, ClientStatus::Dead),
        }
        Ok(false)
    }

    /// Retries the clients that are blocked on changed keys, and delivers the queued messages.
    fn propagate_changes(&mut self) {
        if let Lane::Database(index) = self.lane {
            self.serve_blocked(index);
        }
        self.state.deliver();
    }

    /// Retries the clients that are blocked on changed keys, the oldest first. A client that stays
    /// blocked ends the turn of its queue.
    fn serve_blocked(&mut self, index: usize) {
        while let Some((key, mut oldest)) = self.state.blocked[index].next_ready() {
            while let Some((_, (id, demand))) = oldest.pop_first() {
                let is_worth_trying = |blocked: &BlockedClient| {
                    let wanted = blocked.condition.key_type;
                    wanted.is_none() || self.db.key_type(&key).map_or(true, |it| it == wanted)
                };
                if self.state.blocked[index].get(id).is_some_and(is_worth_trying) {
                    self.retry(id);
                }
                if self.state.blocked[index].get(id).is_none() {
                    oldest.extend(self.state.blocked[index].oldest(&key, &demand));
                }
            }
            self.state.blocked[index].follow_deadline(&key, self.db);
        }
    }

    /// Retries a blocked client's command. The socket is read first, so that a client that has just
    /// disconnected pops nothing.
    fn retry(&mut self, id: ClientId) {
        let client = &mut self.state.clients[id];
        client.connection.receive(&mut [0; 1024], client.limits().read_per_batch);
        if client.connection.has_ended || client.status != ClientStatus::Open {
            self.state.close(id, ClientStatus::Closing);
        } else {
            self.call(id).retry();
        }
    }
}
