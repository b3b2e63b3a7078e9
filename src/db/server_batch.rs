//! What the server needs of a database besides its commands: opening others like it, running a
//! batch of requests on one view or as one transaction, and taking its events.

use std::borrow::Cow;
use std::path::Path;

use super::access::Access;
use super::{Db, Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::format::row;
use crate::storage::{CommitHook, Config, Engine};
use crate::types::{Bytes, Event};

impl Db {
    /// Opens or creates another database with this one's options, but for its memory budget. Without
    /// a `path` it is in memory. Its writer is exclusive, since a command that writes several databases
    /// relies on nobody else writing the further ones between its commits.
    pub(crate) fn open_alike(&self, path: Option<&Path>, memory_budget: usize) -> Result<Self> {
        let own = self.engine().config();
        let shared = own.shared && own.read_only;
        let config = Config { memory_budget, create: true, shared, ..own.clone() };
        match path {
            Some(path) => Engine::open_file(path, config),
            None => Engine::in_memory(config),
        }
        .map(Self::new)
    }

    /// Runs `body` on one view, beside other readers. It must not write. Returns once all that it saw
    /// is as durable as the mode promises. The inner error says why `body` could not be run.
    pub(crate) fn read_batch<T>(&self, body: impl FnOnce(&Writer) -> T) -> Result<Result<T>> {
        let mut has_begun = false;
        let outcome = self.with_engine(|engine| {
            engine.read_durably(|view| {
                has_begun = true;
                let why = Error::new(ErrorKind::ReadOnly, "this command may not write");
                Ok(body(&Writer::refusing(engine, Some(view), why)))
            })
        });
        if has_begun { outcome.map(Ok) } else { Ok(outcome) }
    }

    /// Runs `body` as one transaction. If none can begin, as on a read-only database, it runs as in
    /// [`Self::refuse_writes`].
    pub(crate) fn write_batch(&self, mut body: impl FnMut(&Writer)) -> Result<()> {
        let mut has_begun = false;
        let committed = self.transaction(|tx| {
            has_begun = true;
            body(tx);
            Ok(())
        });
        match committed {
            Err(why) if !has_begun => self.refuse_writes(why, body),
            committed => committed,
        }
    }

    /// Runs `body` so that its reads work, and its writes fail with `why`.
    pub(crate) fn refuse_writes(&self, why: Error, mut body: impl FnMut(&Writer)) -> Result<()> {
        let looked = self.with_view(|view| {
            body(&Writer::refusing(self.engine(), Some(view), why));
            Ok(())
        });
        match looked {
            Err(error) if error.kind() == ErrorKind::Suspended => {
                self.refuse_all(error, body);
                Ok(())
            }
            looked => looked,
        }
    }

    /// Runs `body` so that its reads and writes fail with `why`.
    pub(crate) fn refuse_all(&self, why: Error, body: impl FnOnce(&Writer)) {
        body(&Writer::refusing(self.engine(), None, why));
    }

    /// Publishes a client's message to the subscriptions and to the commit hooks of other servers,
    /// and returns how many subscriptions got it.
    pub(crate) fn publish_from_server(
        &self,
        message: &Event,
        from: Option<&CommitHook>,
    ) -> Result<u64> {
        self.engine().change_feed().notify_hooks(message, from);
        self.shared.subscribers.deliver(message)
    }
}

impl Reader<'_> {
    /// The size of this transaction's changes so far. It is 0 outside a transaction.
    pub(crate) fn bytes_written(&self) -> u64 {
        let Access::Transaction(_, txn) = self.access() else { return 0 };
        txn.lock().borrow().bytes_written()
    }

    /// The note of what a server has still to do in other files, if there is one.
    pub(crate) fn transfer_note(&self) -> Result<Option<Bytes>> {
        self.with_view(|view| Ok(view.row(&row::TRANSFER_NOTE.into())?.map(Cow::into_owned)))
    }
}

impl Writer<'_> {
    /// Stores or deletes the [note](Reader::transfer_note).
    pub(crate) fn set_transfer_note(&self, note: Option<Bytes>) -> Result<()> {
        self.with_txn(|txn| {
            match note {
                Some(note) => txn.put_row(row::TRANSFER_NOTE.into(), note),
                None => txn.delete_row(row::TRANSFER_NOTE.into()),
            }
            Ok(())
        })
    }

    /// The events of this transaction since the last call.
    pub(crate) fn take_events(&self, hook: &CommitHook) -> Vec<Event> {
        let Access::Transaction(_, txn) = self.access() else { return Vec::new() };
        txn.lock().borrow_mut().take_events(hook)
    }

    /// Runs `body` as a part of the batch that is undone if it fails.
    pub(crate) fn undo_on_error<T>(&self, body: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        match self.access() {
            Access::Refused(..) => body(self),
            _ => self.atomically(body),
        }
    }
}
