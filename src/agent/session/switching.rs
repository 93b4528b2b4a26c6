//! Going from one session to another, with the model and the policy of each.

use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::deletion;
use super::journal::SessionState;
use crate::agent::models::selection::LoadReason;
use crate::agent::{Agent, ClientMode};
use crate::config::ProviderSettings;
use crate::protocol::*;
use crate::tools::ToolSessionState;

/// Which session to open at launch.
pub enum Resume {
    Session(SessionId),
    Newest,
    /// A server's last selection, which may be an empty session. Any other will do if it cannot be had.
    Selected(SessionId),
}

impl Agent {
    pub fn resume(&mut self, which: Resume) -> Result<(), String> {
        let environment = self.environment.clone();
        let journal = &mut *environment.journal.lock();
        let id = match which {
            Resume::Session(id) => id,
            Resume::Selected(id) => {
                journal.reopen(id);
                self.adopt_session(journal);
                return Ok(());
            }
            Resume::Newest => match (journal.sessions()?.into_iter().next(), journal.store.save_error(journal.id())) {
                (Some(newest), _) => newest.id,
                (None, Some(cause)) => return Err(format!("The sessions cannot be read. {cause}")),
                (None, None) => return Err("There is no session to continue in this workspace and profile.".into()),
            },
        };
        journal.open(&id)?;
        if !self.only_looks {
            journal.claim()?;
        }
        let settings = &environment.settings;
        let launched = self.model.server.clone();
        let is_other = journal.header().provider != launched.name;
        let names_both = settings.model_is_explicit && launched.host_is_explicit;
        if is_other && (settings.providers.is_explicit || names_both) {
            self.model.project_context.reread(journal);
            self.show_policy(journal);
        } else {
            self.adopt_session(journal)
        }
        if settings.model_is_explicit {
            self.use_server(journal, ProviderSettings { model: launched.model, ..self.model.server.clone() });
        }
        Ok(())
    }

    pub(crate) fn new_session(&mut self, journal: &mut SessionState) {
        journal.open_empty();
        self.adopt_session(journal);
    }

    pub(crate) fn open_session(&mut self, journal: &mut SessionState, id: &SessionId) {
        if let Err(reason) = journal.open(id) {
            return journal.emit(EventKind::Response(Err(reason)));
        }
        self.adopt_session(journal);
        if self.environment.client_mode != ClientMode::Served {
            self.prepare_model(journal, LoadReason::Browsing);
        }
    }

    pub(crate) fn delete_session(&mut self, journal: &mut SessionState, id: &SessionId) {
        let typed = journal.read_any(id, |database| deletion::typed_texts(database, id)).unwrap_or_default();
        let deleted = journal.delete(id);
        if deleted.is_ok() {
            self.forget(id);
            self.model.tracer.forget(id);
            if let Err(error) = deletion::erase(&self.environment.settings, id, &typed) {
                journal.notify(Notice::warning(format!("The session is deleted, but {error:#}")));
            }
            if self.environment.client_mode == ClientMode::Served {
                journal.emit(EventKind::SessionDeleted { typed: typed.into_iter().collect() });
            }
        }
        journal.list_sessions();
        journal.emit(EventKind::Response(deleted.map(|()| Response::Done("Deleted the session".into()))));
        self.adopt_session(journal);
    }

    /// Returns the current session's tool state. What the user allowed belongs to one conversation, and ends with the
    /// process.
    pub(crate) fn tool_state(&mut self, journal: &SessionState) -> Arc<ToolSessionState> {
        let new = || {
            let tool_state = ToolSessionState::new(&self.environment.settings);
            tool_state.set_read_only(tool_state.policy().read_only || journal.header().read_only);
            Arc::new(tool_state)
        };
        self.tool_states.entry(journal.id().clone()).or_insert_with(new).clone()
    }

    pub(crate) fn show_policy(&mut self, journal: &mut SessionState) {
        let own = self.tool_state(journal);
        let policy = self.running.as_ref().map_or(&own, |running| &running.tool_state).policy();
        journal.update_status(|status| status.policy = policy);
    }

    /// Takes on the model and policy of the session that has been opened.
    fn adopt_session(&mut self, journal: &mut SessionState) {
        self.model.project_context.reread(journal);
        let current = &self.model.server;
        match self.servers.of_session(journal.header(), &self.environment.settings) {
            _ if !journal.exists() || self.environment.client_mode == ClientMode::Served => {}
            Ok(own) if (&own.name, &own.host, &own.model) == (&current.name, &current.host, &current.model) => {}
            Ok(own) => self.use_server(journal, own),
            Err(problem) => {
                journal.notify(Notice::warning(format!("The session goes on with {}: {problem}", current.name)))
            }
        }
        self.show_policy(journal);
        self.model.show_context(journal);
    }

    fn forget(&mut self, session: &SessionId) {
        self.tool_states.remove(session);
        self.environment.tasks.abandon(session);
        let snapshots = self.environment.snapshots(session);
        let journal = self.environment.journal.clone();
        spawn_blocking(move || {
            if let Err(error) = snapshots.forget() {
                let text = format!("The session's snapshots stay until they are pruned: {error:#}");
                journal.lock().notify(Notice::warning(text));
            }
        });
    }
}
