//! The event loop: it waits for sockets, reads them, and runs a batch for each database that needs
//! one, after which it sends that batch's replies.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};

use super::batch;
use super::clients::{ClientId, ClientStatus, Lane};
use super::limits::TIME_TO_AUTHENTICATE;
use super::socket::{Accepted, SocketListener};
use super::state::ServerState;
use super::transfer::Transfer;
use crate::db::Db;
use crate::error::{Error, ErrorKind, Result};
use crate::types::Event;

/// The token of all listening sockets. Any token other than this and [`WAKER`] is a client's id.
pub(super) const LISTENERS: Token = Token(0);
pub(super) const WAKER: Token = Token(usize::MAX);

/// How long to wait after accepting has failed even with the spare file descriptor.
const ACCEPT_AGAIN: Duration = Duration::from_millis(100);
/// How often a read-only server looks for the writer's commits while a client waits for one, or
/// while they keep coming, so that none is overwritten unseen.
const REFRESH_WHILE_ACTIVE: Duration = Duration::from_millis(20);
/// How often a read-only server refreshes its snapshot otherwise, so that the writer can reuse space.
const REFRESH_WHILE_IDLE: Duration = Duration::from_secs(1);

pub(super) struct Reactor {
    state: ServerState,
    poll: Poll,
    listeners: Vec<Box<dyn SocketListener>>,
    /// Clients whose sockets may have bytes.
    readable: Vec<ClientId>,
    /// When each new client must have authenticated.
    auth_deadlines: VecDeque<(Instant, ClientId)>,
    /// When to accept connections next, if any may be waiting.
    accept_at: Option<Instant>,
    /// A file descriptor that is given up when they run out, so that a new client can be told so.
    spare: Option<Poll>,
    /// For each database, when a batch must run even without a request: to publish a key's expiry,
    /// or on a read-only server to refresh its handle or look for a new file.
    maintenance_at: Vec<Option<Instant>>,
    /// When a read-only server last found a new commit.
    last_change_at: Option<Instant>,
}

impl Reactor {
    pub fn new(state: ServerState, poll: Poll, listeners: Vec<Box<dyn SocketListener>>) -> Self {
        Self {
            poll,
            listeners,
            readable: Vec::new(),
            auth_deadlines: VecDeque::new(),
            accept_at: None,
            spare: Poll::new().ok(),
            maintenance_at: vec![None; state.databases.count()],
            last_change_at: None,
            state,
        }
    }

    /// Runs the loop until `must_stop` is set and the waker woken, a client shuts the server down, or
    /// the database is closed.
    pub fn run(mut self, must_stop: &AtomicBool) -> Result<()> {
        self.state.databases.wake_all();
        self.serve(must_stop).and(self.state.databases.close_further())
    }

    fn serve(&mut self, must_stop: &AtomicBool) -> Result<()> {
        let mut events = Events::with_capacity(1024);
        let mut scratch = vec![0; 64 << 10];
        while !must_stop.load(SeqCst) && !self.state.is_shutting_down {
            let timeout = self.timeout();
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                polled => polled.map_err(|source| Error::io("wait for clients", source))?,
            }
            let now = Instant::now();
            for event in &events {
                match event.token() {
                    LISTENERS => self.accept_at = Some(now),
                    WAKER => {}
                    Token(id) => self.handle_socket_event(id, event),
                }
            }
            if self.accept_at.is_some_and(|time| time <= now) {
                self.accept();
            }
            while let Some((_, id)) = self.auth_deadlines.pop_front_if(|(limit, _)| *limit <= now) {
                if self.state.clients.all.get(&id).is_some_and(|client| !client.has_authenticated) {
                    self.state.close(id, ClientStatus::Dead);
                }
            }
            self.receive(&mut scratch);
            match self.run_batches(now) {
                Err(error) if error.kind() == ErrorKind::Closed => break,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Runs a batch in each lane that needs one by `now`, and sends its replies. An error ends the
    /// server.
    fn run_batches(&mut self, now: Instant) -> Result<()> {
        self.follow_suspension();
        let woken = self.state.databases.take_woken();
        for index in 0..self.state.databases.count() {
            let is_maintenance_due = self.maintenance_at[index].is_some_and(|time| time <= now);
            let is_due = woken & (1 << index) != 0
                || is_maintenance_due
                || self.state.blocked[index].is_due(now)
                || self.state.clients.has_runnable(Lane::Database(index));
            if !is_due {
                continue;
            }
            match self.run_batch(index, is_maintenance_due) {
                Err(error) if error.kind() == ErrorKind::Closed => return Err(error),
                Err(error) => {
                    self.state.clients.retract_output(|| error.clone().into());
                    self.state.databases.close_if_unreadable(index);
                    // The server goes on if database 0 is still readable, or is suspended.
                    let readable = self.state.databases.main.with_view(|_| Ok(()));
                    if !readable.as_ref().is_err_and(|why| why.kind() == ErrorKind::Suspended) {
                        readable?;
                    }
                }
                Ok(()) => {}
            }
            self.send();
        }
        if self.state.clients.has_runnable(Lane::Several) {
            batch::run_across_databases(&mut self.state);
        }
        self.send();
        Ok(())
    }

    /// Closes the further databases when the app suspends its own, and opens them when it resumes.
    fn follow_suspension(&mut self) {
        let state = &mut self.state;
        if state.databases.follow_suspension() {
            if state.databases.refusal.is_none()
                && let Err(error) = Transfer::new(&mut state.databases).recover()
            {
                // Each client that uses a further database is told why it cannot.
                _ = state.databases.close_further();
                state.databases.refusal = Some(error);
            }
            (1..state.databases.count())
                .for_each(|index| state.note_change(index, &Event::Missed, None));
        }
    }

    /// How long the loop may wait for sockets, or `None` for no limit.
    fn timeout(&self) -> Option<Duration> {
        let now = Instant::now();
        if self.state.clients.is_any_runnable()
            || !self.readable.is_empty()
            || self.state.blocked.iter().any(|blocked| blocked.is_due(now))
        {
            return Some(Duration::ZERO);
        }
        let wake_times = self.state.blocked.iter().filter_map(|blocked| blocked.next_wake());
        let times = wake_times.chain(self.auth_deadlines.front().copied()).map(|(time, _)| time);
        let maintenance = self.maintenance_at.iter().flatten().copied();
        let soonest = times.chain(self.accept_at).chain(maintenance).min();
        soonest.map(|time| time.saturating_duration_since(now))
    }

    fn handle_socket_event(&mut self, id: ClientId, event: &mio::event::Event) {
        let Some(client) = self.state.clients.all.get_mut(&id) else { return };
        client.connection.is_ending |= event.is_read_closed() || event.is_error();
        if event.is_readable() || client.connection.is_ending {
            self.readable.push(id);
        }
        if event.is_writable() || client.connection.is_ending {
            self.state.clients.touch(id);
        }
    }

    fn accept(&mut self) {
        self.accept_at = None;
        for at in 0..self.listeners.len() {
            let failure = loop {
                match self.listeners[at].next() {
                    Ok(new) => new.into_iter().for_each(|new| self.add_client(new)),
                    // That client has disconnected already.
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => break error,
                }
            };
            if failure.kind() != io::ErrorKind::WouldBlock
                && let Some(pause) = self.accept_with_spare(at)
            {
                self.accept_at.get_or_insert(Instant::now() + pause);
            }
        }
    }

    /// Accepts one client after a failure, with the spare file descriptor given up. That client is
    /// refused only if the descriptors have really run out. Returns the time until the next attempt,
    /// unless no client is waiting.
    fn accept_with_spare(&mut self, at: usize) -> Option<Duration> {
        self.spare = None;
        let accepted = self.listeners[at].next();
        self.spare = Poll::new().ok();
        match accepted {
            Ok(Some(new)) if self.spare.is_some() => self.add_client(new),
            Ok(Some(new)) => {
                refuse(new);
                self.spare = Poll::new().ok();
            }
            Ok(None) => {}
            Err(error) => {
                return (error.kind() != io::ErrorKind::WouldBlock).then_some(ACCEPT_AGAIN);
            }
        }
        Some(Duration::ZERO)
    }

    /// Adds a client, or else closes its connection.
    fn add_client(&mut self, mut new: Accepted) {
        let ServerState { clients, settings, .. } = &mut self.state;
        if clients.all.len() >= settings.max_clients {
            return refuse(new);
        }
        let token = Token(clients.last_id + 1);
        let interests = Interest::READABLE | Interest::WRITABLE;
        if self.poll.registry().register(&mut *new.stream, token, interests).is_err() {
            return;
        }
        let id = clients.add(new, settings.password.is_none());
        if settings.password.is_some() {
            self.auth_deadlines.push_back((Instant::now() + TIME_TO_AUTHENTICATE, id));
        }
    }

    /// Reads from the readable clients, and schedules them.
    fn receive(&mut self, scratch: &mut [u8]) {
        self.readable.sort_unstable();
        self.readable.dedup();
        let clients = &mut self.state.clients;
        self.readable.retain(|&id| {
            let client = clients.all.get_mut(&id).filter(|it| it.status != ClientStatus::Dead);
            let Some(client) = client else { return false };
            // A closing client may not read its last replies until it has sent all its input, so
            // that input is read and dropped.
            if client.status != ClientStatus::Open {
                client.connection.discard_input();
            }
            // A client that is over its input limit is not read further. The next batch closes it.
            let is_over_limit = client.status == ClientStatus::Open && client.is_over_input_limit();
            let has_more =
                is_over_limit || client.connection.receive(scratch, client.limits().read_per_batch);
            clients.schedule(id);
            clients.recount(id);
            has_more
        });
    }

    /// Runs one batch on a database. After an error, none of the batch's replies may be sent.
    fn run_batch(&mut self, index: usize, is_maintenance_due: bool) -> Result<()> {
        let state = &mut self.state;
        let is_read_only = state.databases.is_read_only();
        let found = state.databases.find(index).ok().flatten();
        let refreshed = match found.as_ref().filter(|_| is_read_only).map(Db::refresh) {
            Some(Err(error)) if error.kind() != ErrorKind::Suspended => Err(error),
            refreshed => Ok(matches!(refreshed, Some(Ok(true)))),
        };
        if matches!(refreshed, Ok(true)) {
            self.last_change_at = Some(Instant::now());
        }
        let is_active = self.last_change_at.is_some_and(|at| at.elapsed() < REFRESH_WHILE_IDLE);
        let outcome =
            batch::run(state, index, is_maintenance_due && found.is_some() && !is_read_only);
        for message in state.for_app.drain(..).filter(|_| outcome.is_ok()) {
            _ = state.databases.main.publish_from_server(&message, state.databases.main_hook());
        }
        state.stop_tracking_if_unneeded();
        let is_tracking = state.databases.is_tracking();
        let pause = match found.or_else(|| state.databases.find(index).ok().flatten()) {
            // The writing server may make the file.
            None => (is_read_only && is_tracking).then_some(REFRESH_WHILE_ACTIVE),
            Some(_) if is_read_only && (is_active || is_tracking) => Some(REFRESH_WHILE_ACTIVE),
            Some(_) if is_read_only => Some(REFRESH_WHILE_IDLE),
            Some(db) => state.announces_expiry().then(|| until_expiry(&db)).flatten(),
        };
        self.maintenance_at[index] = pause.and_then(|pause| Instant::now().checked_add(pause));
        refreshed.and(outcome)
    }

    /// Sends the output of the clients that the batch touched, and removes those that are finished.
    fn send(&mut self) {
        while let Some(id) = self.state.clients.next_touched() {
            let client = &mut self.state.clients[id];
            let is_good = client.status != ClientStatus::Dead && client.connection.send();
            let is_done =
                client.status == ClientStatus::Closing && client.connection.output.len() == 0;
            if !client.has_reply_backlog() && std::mem::take(&mut client.is_paused) {
                self.state.clients.schedule(id);
            }
            if is_done || !is_good {
                self.state.clear_client_state(id);
                self.state.clients.remove(id);
            } else {
                self.state.recount(id);
            }
        }
    }
}

fn refuse(mut new: Accepted) {
    _ = new.stream.write(b"-ERR max number of clients reached\r\n");
}

/// The time until the next key expires. Gives `None` if none will, or if no write could remove it.
fn until_expiry(db: &Db) -> Option<Duration> {
    db.engine().check_writable().ok()?;
    let left =
        db.with_view(|view| Ok(view.earliest_deadline()?.map(|at| at.saturating_sub(view.now()))));
    Some(Duration::from_millis(left.ok()??.max(0) as u64 + 1))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::net::TcpListener;
    use std::sync::Arc;

    use mio::Registry;
    use mio::event::Source;
    use mio::net::TcpStream;

    use super::*;
    use crate::server::databases::Databases;
    use crate::server::settings::ServerSettings;

    /// A listener whose attempts succeed with a client, fail to set one up (`None`), or fail.
    struct Scripted(RefCell<Vec<io::Result<Option<TcpStream>>>>);

    impl SocketListener for Scripted {
        fn next(&self) -> io::Result<Option<Accepted>> {
            let stream = self.0.borrow_mut().pop().ok_or(io::ErrorKind::WouldBlock)??;
            Ok(stream.map(|it| Accepted { stream: Box::new(it), addresses: Default::default() }))
        }
    }

    impl Source for Scripted {
        fn register(&mut self, _: &Registry, _: Token, _: Interest) -> io::Result<()> {
            Ok(())
        }

        fn reregister(&mut self, _: &Registry, _: Token, _: Interest) -> io::Result<()> {
            Ok(())
        }

        fn deregister(&mut self, _: &Registry) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_failure_with_one_socket_does_not_turn_away_the_next_client() {
        let peer = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = || Ok(Some(TcpStream::connect(peer.local_addr().unwrap()).unwrap()));
        let last_first =
            vec![client(), Err(io::ErrorKind::PermissionDenied.into()), client(), Ok(None)];
        let databases = Databases::new(&Db::in_memory().unwrap(), 1, Arc::new(|| {})).unwrap();
        let state = ServerState::new(ServerSettings::default(), databases);
        let listener = Box::new(Scripted(last_first.into()));
        let mut reactor = Reactor::new(state, Poll::new().unwrap(), vec![listener]);
        reactor.accept();
        assert_eq!(reactor.state.clients.all.len(), 2);
    }
}
