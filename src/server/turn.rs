//! What happens in the transaction of one turn.

use std::time::Instant;

use super::call::Call;
use super::clients::{Id, Life};
use super::commands::TABLE;
use super::hub::Hub;
use super::limits::TURN;
use super::request::Fault;
use crate::command::Answer;
use crate::db::Writer;

/// Expired keys that a turn removes, when they are to be announced on time.
const SWEEP: usize = 1000;

pub(super) struct Turn<'a, 'db> {
    pub hub: &'a mut Hub,
    pub db: &'a Writer<'db>,
}

impl<'db> Turn<'_, 'db> {
    pub fn run(&mut self, must_sweep: bool) {
        let start = Instant::now();
        let mut events = self.hub.tap.take();
        if must_sweep && self.db.change(|txn| txn.sweep(SWEEP)).is_ok() {
            events.extend(self.db.take_events(&self.hub.tap));
        }
        events.into_iter().for_each(|event| self.hub.hear(event));
        self.settle();
        while let Some((_, id)) = self.hub.waits.first_alarm().filter(|(at, _)| *at <= start) {
            if self.hub.waits.get(id).and_then(|it| it.limit).is_some_and(|at| at <= start) {
                self.hub.unblock(id, Answer::NilArray);
            } else {
                self.retry(id);
                self.settle();
            }
        }
        while let Some(id) = self.hub.clients.next_runnable() {
            self.hub.clients[id].active = start;
            while self.serve(id) {
                if start.elapsed() > TURN {
                    return self.hub.clients.schedule(id);
                }
            }
        }
    }

    fn call(&mut self, id: Id) -> Call<'_, 'db> {
        Call { table: &TABLE, hub: self.hub, db: self.db, id }
    }

    /// Runs the client's next request, and tells whether it had one that could run.
    fn serve(&mut self, id: Id) -> bool {
        let client = self.hub.clients.touch(id);
        if client.life != Life::Open {
            return false;
        }
        let is_waiting = self.hub.waits.get(id).is_some();
        client.is_paused = client.is_behind() && !is_waiting;
        let is_idle = client.is_paused || is_waiting;
        match if is_idle { Ok(None) } else { client.connection.request(client.limits()) } {
            Ok(Some(request)) if !client.has_sent_too_much() => {
                self.call(id).obey(request);
                self.settle();
                return true;
            }
            Ok(_) if client.has_sent_too_much() => {
                let cause = format!("over {} bytes are waiting to be run", client.limits().input);
                self.hub.expel(id, &cause);
            }
            Ok(_) if client.connection.has_ended && !client.is_paused => {
                self.hub.close(id, Life::Closing);
            }
            Ok(_) => {}
            Err(Fault::Protocol(cause)) => self.hub.expel(id, &format!("Protocol error: {cause}")),
            Err(Fault::Http) => self.hub.close(id, Life::Dead),
        }
        false
    }

    /// Serves those who wait for what has changed, and sends the messages.
    fn settle(&mut self) {
        while let Some((key, ids)) = self.hub.waits.next_ready() {
            let mut held = self.db.key_type(&key).ok();
            for id in ids {
                let Some(waiter) = self.hub.waits.get(id) else { continue };
                if waiter.wanted.key_type.is_none()
                    || held.is_none_or(|it| it == waiter.wanted.key_type)
                {
                    self.retry(id);
                    held = self.db.key_type(&key).ok();
                }
            }
        }
        self.hub.deliver();
    }

    /// One that has hung up, however lately, takes nothing.
    fn retry(&mut self, id: Id) {
        let client = &mut self.hub.clients[id];
        client.connection.receive(&mut [0; 1024], client.limits().gulp);
        if client.connection.has_ended || client.life != Life::Open {
            self.hub.close(id, Life::Closing);
        } else {
            self.call(id).retry();
        }
    }
}
