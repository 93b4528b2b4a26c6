//! The project's sessions in the store, whether or not they are open.

use std::collections::VecDeque;

use crate::agent::session::journal::{Conversation, JournalState, in_use_elsewhere, no_such_session};
use crate::protocol::{SessionId, SessionSummary, fresh_id, quoted};
use crate::store::{self, Change, Database, Header, Scope, SharedStore};

const MAX_LEFT_EMPTY: usize = 1000;

/// Finds, reads and deletes the sessions of one project.
pub struct SavedSessions {
    store: SharedStore,
    scope: Scope,
    /// Sessions that were left empty, and so are in no store. An adapter has given out their ids.
    left_empty: VecDeque<SessionId>,
}

impl SavedSessions {
    pub fn new(store: SharedStore, scope: Scope) -> Self {
        Self { store, scope, left_empty: VecDeque::new() }
    }

    /// Returns a conversation that has nothing in it yet.
    pub fn fresh(&self) -> Conversation {
        Conversation::empty(SessionId(fresh_id()), self.scope.clone())
    }

    pub fn summaries(&self) -> Result<Vec<SessionSummary>, String> {
        self.store.with(|store| store.summaries(&self.scope))
    }

    /// Reads a session into memory, and takes it for this process unless another has it.
    pub fn load(&self, id: &SessionId) -> Result<Conversation, String> {
        if self.left_empty.contains(id) {
            return Ok(Conversation::empty(id.clone(), self.scope.clone()));
        }
        self.find(id)?;
        Conversation::load(&self.store, id).inspect_err(|_| self.store.with(|store| store.release(id)))
    }

    pub fn newest(&self) -> Result<SessionId, String> {
        self.store.with(|store| match (store.summaries(&self.scope)?.into_iter().next(), store.disk_error()) {
            (Some(newest), _) => Ok(newest.id),
            (None, Some(cause)) => Err(format!("The sessions cannot be read. {cause}")),
            (None, None) => Err("There is no session to continue in this workspace and profile.".into()),
        })
    }

    /// Returns the newest session that is more than a commit or a revert, or else the newest of all.
    pub fn newest_conversation(&self) -> Result<SessionId, String> {
        for SessionSummary { id, .. } in self.summaries()? {
            // A session that cannot be read is not passed over in silence, as opening it reports the cause.
            if self.store.with(|store| store.read(&id, |database| database.is_only_review(&id))) != Ok(Some(true)) {
                return Ok(id);
            }
        }
        self.newest()
    }

    pub fn note_opened(&mut self, id: &SessionId) {
        self.left_empty.retain(|left| left != id);
    }

    /// Notes a session that was closed without ever being saved, so that it can be opened again.
    pub fn note_left_empty(&mut self, id: SessionId) {
        self.left_empty.push_back(id);
        if self.left_empty.len() > MAX_LEFT_EMPTY {
            self.left_empty.pop_front();
        }
    }

    /// Takes an id that the store does not have for that of a session which an earlier run has left empty.
    pub fn assume_empty_if_unknown(&mut self, id: &SessionId) {
        let header = self.store.with(|store| store.read(id, |database| database.header(id)));
        if matches!(header, Ok(Some(None))) {
            self.left_empty.push_back(id.clone());
        }
    }

    /// Reads any session of the project, which may be the `open` one. An empty one reads as the default.
    pub fn read<T: Default>(
        &self,
        id: &SessionId,
        open: &mut JournalState,
        query: impl FnOnce(&Database) -> store::Result<T>,
    ) -> Result<T, String> {
        open.save();
        let is_empty = if id == open.id() { !open.exists() } else { self.left_empty.contains(id) };
        if is_empty {
            return Ok(T::default());
        }
        self.find(id)?;
        Ok(self.store.with(|store| store.read(id, query))?.unwrap_or_default())
    }

    /// Discards a message that waits in a session which is not the open one.
    pub fn discard_input(&self, session: &SessionId, input: &str) -> Result<(), String> {
        let header = self.find(session)?;
        self.store.with(|store| {
            if !store.claim(session) {
                return Err(in_use_elsewhere(session));
            }
            let discarded = store.commit(&header, &[Change::Discard(input.to_owned())]);
            store.release(session);
            discarded.map_err(|error| error.to_string())
        })
    }

    /// Deletes a session, unless another process has it. One that `is_open` keeps its lock until it is closed.
    pub fn delete(&self, id: &SessionId, is_open: bool) -> Result<(), String> {
        self.find(id)?;
        self.store.with(|store| {
            let deleted = if store.claim(id) { store.delete(id) } else { Err(in_use_elsewhere(id)) };
            if !is_open {
                store.release(id);
            }
            deleted
        })
    }

    /// Returns the header of one of the project's sessions, or says why there is none.
    fn find(&self, id: &SessionId) -> Result<Header, String> {
        self.store.with(|store| {
            let found = store.read(id, |database| database.header(id));
            match (found, store.save_error(id)) {
                (Ok(Some(Some(header))), _) if header.scope == self.scope => Ok(header),
                (Ok(Some(Some(Header { scope, .. }))), _) => Err(format!(
                    "Session {id} belongs elsewhere. Open it with --workspace {} --profile {}",
                    quoted(&scope.workspace.to_string_lossy()),
                    scope.profile
                )),
                (Err(cause), _) => Err(format!("Session {id} cannot be read. {cause}")),
                (Ok(None), Some(cause)) => Err(format!("Session {id} cannot be read. {cause}")),
                (Ok(_), _) => Err(no_such_session(id)),
            }
        })
    }
}
