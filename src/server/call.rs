//! Running a client's request: finding its command, and rejecting, queueing, running or blocking
//! it.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::blocked::Demand;
use super::client_index::weight_of;
use super::clients::{Client, ClientId, Lane};
use super::command_log::monitor_line;
use super::entry::{CommandEntry, CommandTable, ServerCommand};
use super::keyspace_events::KeysBefore;
use super::reply::Protocol;
use super::request;
use super::state::ServerState;
use crate::api::allowance;
use crate::command::args::{Args, Words, database_number};
use crate::command::events::Execution;
use crate::command::{Answer, Command, by_name, flags, unknown_command};
use crate::db::{DeferredWait, Writer};
use crate::error::{Error, Result};
use crate::types::{Bytes, Event};

pub(super) fn borrowed(words: &[Bytes]) -> SmallVec<[&[u8]; 8]> {
    words.iter().map(|word| &**word).collect()
}

/// What a batch runs its requests on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// A view, until a request needs more.
    View,
    /// A transaction, or what stands in for one that could not begin.
    Transaction,
}

/// What has called a command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Client,
    Exec,
    Script,
}

/// What became of a request.
pub(super) enum Handled {
    /// It has had its reply, or has blocked.
    Done,
    /// It is to be handled again in a transaction.
    NeedsTransaction,
    /// It is to be handled again in another lane.
    BelongsIn(Lane),
}

/// The error for a transaction or script that would write to several databases.
pub(super) fn not_atomic() -> Error {
    Error::invalid(
        "a transaction or script can write to only one database, as each is a file of its own",
    )
}

/// Whether the `command|subcommand` of this name may start to track changes. WATCH does too, but it
/// cannot be queued, and asks for its transaction itself.
fn may_track_changes(name: &str) -> bool {
    matches!(name, "client|tracking" | "config|set")
}

/// What a handler works with: the server, the batch's data, and the client that called.
pub(super) struct ClientCall<'a, 'db> {
    pub table: &'static CommandTable,
    pub state: &'a mut ServerState,
    /// The database of the batch's lane.
    pub db: &'a Writer<'db>,
    pub stage: Stage,
    pub lane: Lane,
    pub id: ClientId,
    pub caller: Caller,
}

impl<'a, 'db> ClientCall<'a, 'db> {
    pub fn client(&mut self) -> &mut Client {
        &mut self.state.clients[self.id]
    }

    /// The number of the selected database.
    pub fn selected(&self) -> usize {
        self.state.clients[self.id].session.database
    }

    /// Runs `body`, which only reads, on any database.
    pub fn read<T>(&mut self, index: usize, body: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        if self.lane == Lane::Database(index) {
            return body(self.db);
        }
        self.state.databases.read(index, body)
    }

    /// The database with this number, if it is the one that the batch can write to.
    pub fn writer(&self, index: usize) -> Result<&'a Writer<'db>> {
        if self.lane == Lane::Database(index) { Ok(self.db) } else { Err(not_atomic()) }
    }

    /// Starts to track which keys change, if that is off. Earlier changes are left out.
    ///
    /// A transaction of the app that is under way does not record its changes. So on database 0
    /// this needs a transaction, and from another one it waits for the app's.
    pub fn track_changes(&mut self) {
        let databases = &mut self.state.databases;
        if databases.is_tracking() {
            return;
        }
        databases.set_tracking(true);
        if let Lane::Database(index) = self.lane {
            databases.take_own_events(index, self.db);
        }
        if self.lane != Lane::Database(0) {
            // A database that is closed or suspended has no transaction.
            _ = databases.main.engine().wait_for_writer();
        }
    }

    pub fn find(&self, name: &[u8]) -> Option<CommandEntry> {
        by_name(self.table, name).copied()
    }

    /// Finds the command that `words` call, and checks its arity.
    pub fn resolve<'w>(&self, words: Words<'w>) -> Result<(CommandEntry, Args<'w>)> {
        let entry = self.find(words[0]).ok_or_else(|| unknown_command(words[0], &words[1..]))?;
        Ok((entry, Args::of(entry.signature(), words)?))
    }

    /// The reply to a HELP subcommand.
    pub fn help(&self, args: &Args) -> Answer {
        let name = args.command.trim_end_matches("|help");
        let subcommands = self.table[name.as_bytes()].signature().subcommands;
        Answer::array(
            subcommands.iter().map(|it| Answer::status(&it.0[name.len() + 1..].to_uppercase())),
        )
    }

    /// Whether the client has subscriptions in RESP2. It may then run only a few commands, because
    /// RESP2 cannot tell messages from replies.
    pub fn is_in_subscriber_mode(&self) -> bool {
        self.state.channels.count_of(self.id) > 0
            && self.state.clients[self.id].session.protocol == Protocol::Resp2
    }

    /// Rejects, queues or runs a request, and replies unless it blocks.
    pub fn handle_request(&mut self, request: &[Bytes]) -> Handled {
        let words = borrowed(request);
        let answer = match self.check_request(&words) {
            Err(error) => self.reject(words[0], error),
            Ok((entry, args))
                if self.client().session.multi.is_open()
                    && !entry.has_flag(ServerCommand::NEVER_QUEUED) =>
            {
                self.queue(entry, args, request)
                    .unwrap_or_else(|it| self.reject(words[0], it.into()))
            }
            Ok((entry, args)) => match self.run_request(entry, args, request, &words) {
                Ok(answer) => answer,
                Err(handled) => return handled,
            },
        };
        self.state.clients.reply(self.id, answer);
        Handled::Done
    }

    /// Runs a request if it is in the right lane and stage. An `Err` says why it has no reply yet.
    fn run_request(
        &mut self,
        entry: CommandEntry,
        args: Args,
        request: &[Bytes],
        words: Words,
    ) -> Result<Answer, Handled> {
        let selected = self.selected();
        let transaction = self.transaction_lane(entry, selected, &args);
        let lane = transaction.unwrap_or(Lane::Database(selected));
        let needs_transaction = transaction.is_some() || self.starts_tracking_on_main(lane, &args);
        if lane != self.lane {
            return Err(Handled::BelongsIn(lane));
        } else if needs_transaction && self.stage == Stage::View {
            return Err(Handled::NeedsTransaction);
        }
        let start = self.begin_command(entry, &args, words);
        let outcome = self.run_or_block(entry, args.clone(), words);
        if let Some(index) = self.client().script_database.take()
            && Lane::Database(index) != lane
        {
            self.client().script_database = Some(index);
            return Err(Handled::BelongsIn(Lane::Database(index)));
        }
        // See `track_changes`.
        let can_block =
            self.stage == Stage::Transaction || selected != 0 || self.state.databases.is_tracking();
        if outcome.is_err() && !can_block {
            return Err(Handled::NeedsTransaction);
        }
        self.end_command(entry, &args, words, start.elapsed(), outcome.as_ref().ok());
        // CLIENT CACHING holds for one command or transaction.
        if let Some(tracker) = self.state.tracking.trackers.get_mut(&self.id) {
            tracker.has_opted &= args.command.starts_with("client|") || args.command == "multi";
        }
        outcome.map_err(|wait| {
            self.block(entry, args, request.to_vec(), wait);
            Handled::Done
        })
    }

    /// Whether a request needs a transaction on database 0 in order to [track
    /// changes](Self::track_changes).
    fn starts_tracking_on_main(&self, lane: Lane, args: &Args) -> bool {
        let may_track = match args.command {
            "exec" => self.state.clients[self.id].session.queued.may_track_changes,
            name => may_track_changes(name),
        };
        may_track && lane == Lane::Database(0) && !self.state.databases.is_tracking()
    }

    /// The lane in whose transaction a command must run, if in any.
    pub fn transaction_lane(
        &mut self,
        entry: CommandEntry,
        selected: usize,
        args: &Args,
    ) -> Option<Lane> {
        match entry {
            CommandEntry::Data(command) => command.is_write().then_some(Lane::Database(selected)),
            CommandEntry::Server(command) => command.transaction?(self, selected, args.clone()),
        }
    }

    /// Queues a command for EXEC, unless the transaction could then not be one commit.
    fn queue(&mut self, entry: CommandEntry, mut args: Args, request: &[Bytes]) -> Result<Answer> {
        let selected = self.client().session.queued.selected;
        let lane = self.transaction_lane(entry, selected, &args);
        let count = self.state.databases.count();
        let session = &mut self.client().session;
        match lane {
            Some(Lane::Database(index))
                if *session.queued.written.get_or_insert(index) == index => {}
            Some(_) => return Err(not_atomic()),
            None if args.command == "select" => {
                session.queued.selected = database_number(args.word()?, count).unwrap_or(selected);
            }
            None => {}
        }
        session.queued.may_track_changes |= may_track_changes(args.command);
        session.queued.bytes += request::size(request);
        Ok(Answer::status(session.multi.push(request.to_vec())))
    }

    /// Resolves a request, and checks that the client may make it now. An `Err` is the error reply.
    fn check_request<'w>(&mut self, words: Words<'w>) -> Result<(CommandEntry, Args<'w>), Answer> {
        let (entry, args) = self.resolve(words)?;
        let is_in_subscriber_mode = self.is_in_subscriber_mode();
        let is_monitor = self.state.monitors.contains(&self.id);
        let client = self.client();
        client.last_command = args.command;
        if !client.session.is_authenticated && !entry.has_flag(ServerCommand::BEFORE_AUTH) {
            Err(Answer::error("NOAUTH Authentication required."))
        } else if is_in_subscriber_mode && !entry.has_flag(ServerCommand::WHILE_SUBSCRIBED) {
            Err(Answer::error(format!(
                "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / \
                 RESET are allowed in this context",
                args.command
            )))
        } else if client.session.multi.is_open() && entry.has_flag(ServerCommand::NOT_IN_MULTI) {
            Err(Answer::error("ERR Command not allowed inside a transaction"))
        } else if is_monitor && (entry.is_write() || entry.keys(args.command).has_keys()) {
            Err(Answer::error("ERR Replica can't interact with the keyspace"))
        } else {
            Ok((entry, args))
        }
    }

    /// Returns the reply to a rejected command. A rejection inside MULTI makes EXEC abort, and that
    /// of EXEC itself ends the transaction.
    fn reject(&mut self, name: &[u8], error: Answer) -> Answer {
        self.client().session.multi.reject();
        let command = self.find(name).map(|entry| entry.signature().name);
        self.state.statistics.count_rejection(command, &error);
        match error {
            Answer::Error(text) if name.eq_ignore_ascii_case(b"exec") => {
                self.state.unwatch(self.id);
                Answer::error(self.client().session.multi.reject_exec(&text))
            }
            error => error,
        }
    }

    /// Runs a command. If it has to block, the `Err` says what it waits for.
    fn run_or_block(
        &mut self,
        entry: CommandEntry,
        args: Args,
        words: Words,
    ) -> Result<Answer, DeferredWait> {
        allowance::within(self.state.settings.request_memory(), || {
            let answer = self.dispatch(entry, args, words);
            match self.db.take_deferred_wait().filter(|_| entry.may_block()) {
                None => Ok(answer),
                Some(wait) => match allowance::charge(weight_of(&wait.condition.keys)) {
                    Ok(()) => Err(wait),
                    Err(error) => Ok(error.into()),
                },
            }
        })
    }

    fn block(
        &mut self,
        entry: CommandEntry,
        mut args: Args,
        mut words: Vec<Bytes>,
        wait: DeferredWait,
    ) {
        let mut demand = Demand::Own(self.id);
        if let CommandEntry::Data(command) = entry {
            if let Some(rewrite) = command.server.before_blocking {
                rewrite(self.db, &mut words, &wait.condition.keys);
            }
            let group = command.server.waiting_group.and_then(|name| name(self.db, &mut args));
            let popped = wait.condition.key_type.filter(|_| command.is_write());
            demand =
                group.map(Demand::GroupEntry).or(popped.map(Demand::Element)).unwrap_or(demand);
        }
        self.track_changes();
        let selected = self.selected();
        self.state.blocked[selected].add(self.id, words, entry.is_write(), demand, wait, self.db);
    }

    /// Runs the request of a blocked client again.
    pub fn retry(&mut self) {
        let Some(request) = self.state.blocked_client(self.id).map(|it| it.words.clone()) else {
            return;
        };
        let selected = self.selected();
        let words = borrowed(&request);
        let (entry, args) = self.resolve(&words).expect("it has run before");
        match self.run_or_block(entry, args, &words) {
            Ok(answer) => _ = self.state.unblock(self.id, answer),
            Err(_) => self.state.blocked[selected].schedule_wake(self.id, self.db),
        }
    }

    /// Runs a command of a transaction or script. A blocking one replies as if its time were up.
    pub fn run(&mut self, entry: CommandEntry, args: Args, words: Words) -> Answer {
        let start = self.begin_command(entry, &args, words);
        let answer = allowance::refunding(|| self.dispatch(entry, args.clone(), words));
        self.end_command(entry, &args, words, start.elapsed(), Some(&answer));
        answer
    }

    fn dispatch(&mut self, entry: CommandEntry, mut args: Args, words: Words) -> Answer {
        match entry {
            CommandEntry::Server(command) => (command.handler)(self, &mut args),
            CommandEntry::Data(command) => self.run_data(self.selected(), command, args, words),
        }
        .unwrap_or_else(Answer::from)
    }

    /// Returns the time at which a command starts. Monitors see a script now, ahead of its commands.
    fn begin_command(&mut self, entry: CommandEntry, args: &Args, words: Words) -> Instant {
        if !self.state.monitors.is_empty() && args.command.starts_with("eval") {
            self.show_to_monitors(entry, args, words);
        }
        Instant::now()
    }

    /// Records a command in the statistics and the slow log, and shows it to monitors. It has no
    /// `answer` if it blocks.
    fn end_command(
        &mut self,
        entry: CommandEntry,
        args: &Args,
        words: Words,
        time: Duration,
        answer: Option<&Answer>,
    ) {
        let ServerState { statistics, settings, slow_log, clients, .. } = &mut *self.state;
        statistics.count_call(args.command, time, answer);
        let is_slow =
            u128::try_from(settings.slow_micros).is_ok_and(|least| time.as_micros() >= least);
        if is_slow && args.command != "exec" {
            let client = (self.caller != Caller::Script).then(|| &clients[self.id]);
            slow_log.add(words, time, client, settings.slow_log_len);
        }
        if !self.state.monitors.is_empty() && !args.command.starts_with("eval") {
            self.show_to_monitors(entry, args, words);
        }
    }

    #[cold]
    fn show_to_monitors(&mut self, entry: CommandEntry, args: &Args, words: Words) {
        if entry.is_admin(args.command) {
            return;
        }
        let client = (self.caller != Caller::Script).then(|| &self.state.clients[self.id]);
        let line = monitor_line(words, self.selected(), client);
        for &id in &self.state.monitors {
            match id == self.id {
                true => self.state.own_monitor_lines.push((id, line.clone())),
                false => self.state.clients.push(id, Answer::Status(line.clone())),
            }
        }
    }

    /// Runs a data command on the database with this number.
    pub fn run_data(
        &mut self,
        index: usize,
        command: &'static Command,
        mut args: Args,
        words: Words,
    ) -> Result<Answer> {
        if !command.is_write() {
            if self.state.tracking.remembers_reads_of(self.id) {
                let keys =
                    CommandEntry::Data(command).keys(args.command).find(words).unwrap_or_default();
                allowance::charge(weight_of(&keys))?;
                keys.into_iter().for_each(|key| self.state.tracking.remember(self.id, key));
            }
            return self.read(index, |db| command.run(db, &mut args));
        }
        let db = self.writer(index)?;
        let written_before = db.bytes_written();
        let answer = match self.state.databases.is_tracking() {
            true => self.run_tracked(index, command, args, words),
            false => command.run(db, &mut args),
        }?;
        self.state.changes_since_save += u64::from(db.bytes_written() != written_before);
        Ok(answer)
    }

    /// Runs a write, and passes its changes on to watches, blocked clients and keyspace
    /// notifications.
    fn run_tracked(
        &mut self,
        index: usize,
        command: &'static Command,
        mut args: Args,
        words: Words,
    ) -> Result<Answer> {
        let keys_before = if self.state.settings.notifications.is_on() {
            let keys = CommandEntry::Data(command).keys(args.command);
            Some(KeysBefore::read(self.db, command, keys, words)?)
        } else {
            None
        };
        let answer = command.run(self.db, &mut args)?;
        let execution = Execution { words, args: &args, answer: &answer };
        let mut changes = self.state.databases.take_own_events(index, self.db);
        if changes.is_empty()
            && let Some(counts_as_write) = command.server.counts_as_write
            && counts_as_write(self.db, &execution)?
        {
            changes.push(Event::Written(words[1].into()));
        }
        // Of a key that is written and at once removed, only the removal counts.
        for change in changes.chunk_by(|a, b| a.key() == b.key()).filter_map(<[_]>::last) {
            if command.server.has(flags::STREAM_METADATA) {
                self.state.tracking.note(change, Some(self.id));
                self.state.blocked[index].note(change);
                self.state.watches[index].note_metadata_change(change);
            } else {
                self.state.note_change(index, change, Some(self.id));
            }
        }
        if let Some(keys_before) = keys_before {
            self.state.notify(index, keys_before.notifications(self.db, &execution, &changes)?);
        }
        Ok(answer)
    }
}
