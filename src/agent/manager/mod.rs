//! The top of the agent: it takes a client's ops, opens and closes sessions, and passes each its own.

mod named_inputs;
mod saved_sessions;

use std::collections::HashMap;
use std::sync::Arc;

use saved_sessions::SavedSessions;
use tokio::task::{AbortHandle, spawn_blocking};

use super::commands::{self, reports};
use super::delegation::peers::{self, RelayOff};
use super::models::selection::{self, LoadReason, ModelSelection};
use super::panic_guard::reply_later;
use super::queries::sessions::Lookups;
use super::queries::workspace::{self, PathFinder};
use super::services::{ClientMode, SharedServices};
use super::session::journal::{Conversation, Journal, JournalState};
use super::session::{Session, deletion};
use crate::config::{ProviderSettings, Settings};
use crate::protocol::*;
use crate::store::SharedStore;
use crate::tools::{ExecPolicy, ToolSessionState};
use crate::workspace::git;

/// Which session to open at launch.
pub enum Resume {
    Session(SessionId),
    Newest,
    /// A server's last selection, which may be an empty session. Any other will do if it cannot be had.
    Selected(SessionId),
}

/// The core behind every client. It owns what sessions share, and has one session open at a time.
///
/// One task runs it. That task both accepts messages and ends turns, so no message falls between the two.
pub struct SessionManager {
    services: Arc<SharedServices>,
    session: Session,
    saved: SavedSessions,
    /// What the user has allowed in each session that was left. It lasts as long as the process.
    left_tool_states: HashMap<SessionId, Arc<ToolSessionState>>,
    paths: PathFinder,
    lookups: Lookups,
    model_listing: Option<AbortHandle>,
}

impl SessionManager {
    /// Opens the store, with an empty session. It has to be called inside the runtime.
    pub fn new(settings: Settings, exec_policy: ExecPolicy, client_mode: ClientMode, events: EventSender) -> Self {
        let mut status = super::initial_status(&settings);
        status.branch = git::branch(&super::workspace(&settings));
        if client_mode == ClientMode::Adapter {
            status.readiness = Readiness::Ready;
            status.capabilities.retain(|capability| *capability != Capability::Background);
        }
        let store = SharedStore::open(settings.sessions.as_deref());
        let saved = SavedSessions::new(store.clone(), super::scope(&settings));
        let journal = Journal::new(store.clone(), events, saved.empty(SessionId(fresh_id())), status);
        journal.lock().sends_full_details = client_mode == ClientMode::Adapter;
        let services = Arc::new(SharedServices::new(settings, exec_policy, client_mode, store, journal.clone()));
        if let Some(problem) = &services.providers.lock().load_error {
            journal.lock().notify(Notice::warning(problem));
        }
        if let Err(problem @ RelayOff::Failed(_)) = &services.relay {
            journal.lock().notify(Notice::warning(problem.to_string()));
        }
        Self {
            session: Session::new(services.clone(), journal, ModelSelection::new(services.clone()), None),
            saved,
            left_tool_states: HashMap::new(),
            paths: PathFinder::start(services.clone()),
            lookups: Lookups::new(services.store.clone()),
            model_listing: None,
            services,
        }
    }

    /// Opens a saved session before [`serve`](Self::serve). A model or provider that the launch names wins over the
    /// session's own.
    pub fn resume(&mut self, which: Resume) -> Result<(), String> {
        let id = match which {
            Resume::Session(id) => id,
            Resume::Newest => self.saved.newest()?,
            Resume::Selected(id) => {
                self.saved.assume_empty_if_unknown(&id);
                // The server starts in a new session if its last one cannot be opened.
                let _ = self.open(&id);
                self.session.adopt_saved_model();
                return Ok(());
            }
        };
        self.open(&id)?;
        if self.services.client_mode != ClientMode::Screenshot {
            self.session.journal.lock().claim()?;
        }
        let settings = &self.services.settings;
        // Opening hands the model over, so this is still the one that the launch has chosen.
        let launched = self.session.model.active.server.clone();
        let had_other_provider = self.session.journal.lock().header().provider != launched.name;
        let names_server = settings.providers.is_explicit || (settings.model_is_explicit && launched.host_is_explicit);
        if !(had_other_provider && names_server) {
            self.session.adopt_saved_model();
        }
        if settings.model_is_explicit {
            let server = ProviderSettings { model: launched.model, ..self.session.model.active.server.clone() };
            self.session.model.use_server(server);
        }
        Ok(())
    }

    /// Serves one client until it hangs up. Returns the command that resumes the session, if that is saved.
    pub async fn serve(mut self, mut client: AgentHandle) -> Option<String> {
        let services = self.services.clone();
        self.start_up();
        loop {
            self.session.deliver_background_result();
            peers::follow_relay(&mut self.session);
            let relayed_task = async {
                match &services.relay {
                    Ok(relay) => relay.arrived.notified().await,
                    Err(_) => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                result = self.session.work_result() => self.session.end_work(result),
                () = services.background_tasks.ended.notified() => {}
                () = relayed_task => {}
                received = client.next() => match received {
                    Some(received) => self.handle(received),
                    None => break,
                },
            }
        }
        self.shut_down().await
    }

    fn start_up(&mut self) {
        let services = &self.services;
        let journal = self.session.journal.clone();
        let journal = &mut *journal.lock();
        for notice in services.tracer.start_as_set(journal.id()) {
            journal.notify(notice);
        }
        journal.update_status(|status| status.is_tracing = services.tracer.is_recording());
        if matches!(services.client_mode, ClientMode::Screenshot | ClientMode::Adapter) {
            journal.update_status(|status| selection::name_server(status, &self.session.model.active.server));
        } else {
            self.session.model.prepare(journal, LoadReason::Start);
        }
        services.project_context.introduce(services.client_mode.is_interactive(), journal);
        // If the rules cannot be read, the first piece of work reports that.
        let _ = super::session::rules::load(services, journal);
    }

    async fn shut_down(mut self) -> Option<String> {
        let services = &self.services;
        if let Ok(relay) = &services.relay {
            relay.stop();
        }
        self.session.stop().await;
        services.tracer.flush();
        tokio::join!(services.background_tasks.stop_all(), services.project_context.stop_servers());
        if let Some(sandbox) = &services.exec_policy.sandbox {
            sandbox.close();
        }
        let mut journal = self.session.journal.lock();
        journal.retry_saving();
        let is_saved = services.store.with(|store| store.is_on_disk(journal.id()));
        journal.close();
        // Tasks that share the store may outlive this one, and must not keep the database open.
        services.store.close();
        is_saved.then(|| reports::resume_command(&self.session.model.active, journal.id()))
    }

    fn handle(&mut self, ReceivedOp { session, op, responder }: ReceivedOp) {
        let result = match op {
            _ if session.is_some_and(|meant| meant != self.session.id) => Err(OpError::SessionClosed),
            // Leaving a session closes it, which would cut its work off.
            Op::NewSession | Op::OpenSession(_) | Op::DeleteSession(_) if self.session.is_working() => {
                Err(OpError::Busy)
            }
            Op::NewSession => {
                self.switch_to(self.saved.empty(SessionId(fresh_id())));
                self.session.adopt_saved_model();
                Ok(OpOutput::Done)
            }
            Op::OpenSession(id) => self.browse_to(&id),
            Op::DeleteSession(id) => self.delete(&id),
            op => return self.handle_in_session(op, responder),
        };
        self.session.journal.lock().respond(responder, result);
    }

    /// Carries out an op that leaves the open session open. All that it does at once is one transaction.
    fn handle_in_session(&mut self, op: Op, responder: Responder) {
        let journal = self.session.journal.clone();
        let journal = &mut *journal.lock();
        let is_adapter = self.services.client_mode == ClientMode::Adapter;
        // An adapter's user may have no way to ask for a reload. Files that are unchanged cost no cache.
        if is_adapter && !self.session.is_working() && op.is_stopped_by(AfterCancel::Hold) {
            self.services.project_context.refresh(journal);
        }
        let result = match op {
            Op::Command(invocation) => return commands::run(&invocation, &mut self.session, journal, responder),
            Op::SetKey(key) => return commands::set_key(key, &mut self.session, journal, responder),
            Op::Export => return self.lookups.export(journal.defer(responder), journal),
            Op::Find(query) => return self.lookups.find(query, journal.defer(responder), journal),
            Op::SearchSessions(query) => return self.lookups.search(query, journal.defer(responder), journal),
            Op::FindPaths { query, rescan } => return self.paths.find(query, rescan, journal.defer(responder)),
            Op::ReadDocument(path) => {
                return workspace::send_document(&self.session.workspace, path, journal.defer(responder));
            }
            Op::ListModels => return self.list_models(journal.defer(responder)),
            Op::Submit { text, documents, delivery } => Ok(self.session.submit(journal, text, documents, delivery)),
            Op::Input(request) => {
                Ok(OpOutput::Receipt(named_inputs::handle(request, &self.session, journal, &self.saved)))
            }
            Op::LoadPage(request) => Ok(OpOutput::Page(journal.page(request))),
            Op::LoadDetail(entry) => Ok(OpOutput::Detail(journal.large_detail(entry))),
            Op::ReadEntries { session, after } => {
                journal.save_reply();
                let records = self.saved.read(&session, journal, |database| database.records(&session, after));
                records.map(OpOutput::Entries).map_err(OpError::from)
            }
            op => {
                self.apply(op, journal);
                Ok(OpOutput::Done)
            }
        };
        journal.respond(responder, result);
    }

    /// Carries out an op that has nothing to return.
    fn apply(&mut self, op: Op, journal: &mut JournalState) {
        match op {
            Op::Sync => journal.sync(),
            Op::Cancel(after) => {
                if self.services.client_mode == ClientMode::Adapter {
                    journal.emit(EventKind::Stopping);
                }
                self.session.cancel(after);
                if after == AfterCancel::Hold {
                    peers::hold_relayed_tasks(&self.services, journal);
                }
            }
            Op::Answer(id, answer) => journal.answer(id, answer),
            Op::SaveView(session, view) if session == self.session.id => journal.save_view(view),
            Op::WarmUp | Op::CheckModel
                if self.session.is_working() || journal.status().readiness == Readiness::WarmingUp => {}
            Op::CheckModel => self.session.model.prepare(journal, LoadReason::Check),
            Op::WarmUp if !self.session.model.active.is_resident() => {
                self.session.model.prepare(journal, LoadReason::Start);
            }
            Op::Presenting(is_presenting) => {
                if let Ok(relay) = &self.services.relay {
                    relay.inbox().is_presenting = is_presenting;
                }
            }
            Op::ListSessions => {
                journal.catch_up();
                journal.list_sessions();
            }
            _ => {}
        }
    }

    /// Lists the provider's models for a picker. Only the latest listing is worth finishing.
    fn list_models(&mut self, responder: Responder) {
        let provider = self.session.model.active.provider.clone();
        let models = async move { Ok(OpOutput::Models(provider.models().await.map_err(|error| error.message)?)) };
        if let Some(earlier) = self.model_listing.replace(reply_later(responder, models)) {
            earlier.abort();
        }
    }

    /// Opens a session for a user who may be only stepping through the list.
    fn browse_to(&mut self, id: &SessionId) -> OpResult {
        self.open(id)?;
        self.session.adopt_saved_model();
        if self.services.client_mode != ClientMode::Adapter {
            self.session.model.prepare(&mut self.session.journal.lock(), LoadReason::Browsing);
        }
        Ok(OpOutput::Done)
    }

    /// Opens a session in place of the present one. One that another process has is opened for reading only.
    fn open(&mut self, id: &SessionId) -> Result<(), String> {
        if *id != self.session.id {
            let conversation = self.saved.load(id)?;
            self.switch_to(conversation);
            return Ok(());
        }
        let journal = &mut *self.session.journal.lock();
        journal.reload()?;
        self.services.project_context.reread(journal);
        Ok(())
    }

    /// Closes the open session, which has to be idle, and opens one for `conversation`. The model goes on, so that
    /// nothing has to be loaded again.
    fn switch_to(&mut self, conversation: Conversation) {
        tracing::info!(from = %self.session.id, to = %conversation.header.id, "changing the session");
        let left_exists = self.session.journal.lock().exists();
        self.saved.note_switch(&self.session.id, left_exists, &conversation.header.id);
        let tool_state = self.left_tool_states.remove(&conversation.header.id);
        let journal = self.services.selected.replace(|left| left.close_for(conversation));
        let session = Session::new(self.services.clone(), journal, self.session.model.hand_over(), tool_state);
        let left = std::mem::replace(&mut self.session, session);
        self.left_tool_states.insert(left.id, left.tool_state);
        let journal = &mut *self.session.journal.lock();
        self.services.project_context.reread(journal);
        self.session.show_policy(journal);
    }

    fn delete(&mut self, id: &SessionId) -> OpResult {
        let read_typed = |database: &_| deletion::typed_texts(database, id);
        let typed = self.saved.read(id, &mut self.session.journal.lock(), read_typed).unwrap_or_default();
        let deleted = self.saved.delete(id, &self.session.id);
        if deleted.is_ok() {
            if *id == self.session.id {
                self.switch_to(self.saved.empty(SessionId(fresh_id())));
            }
            self.forget(id);
            let journal = &mut *self.session.journal.lock();
            if let Err(error) = deletion::erase(&self.services.settings, id, &typed) {
                journal.notify(Notice::warning(format!("The session is deleted, but {error:#}")));
            }
            if self.services.client_mode == ClientMode::Adapter {
                journal.emit(EventKind::SessionDeleted { typed: typed.into_iter().collect() });
            }
        }
        self.session.journal.lock().list_sessions();
        self.session.adopt_saved_model();
        deleted?;
        Ok(OpOutput::Command(CommandOutput::Done("Deleted the session".into())))
    }

    /// Drops all that is held for a deleted session outside the store.
    fn forget(&mut self, session: &SessionId) {
        self.left_tool_states.remove(session);
        self.services.background_tasks.abandon(session);
        self.services.tracer.forget(session);
        let snapshots = self.services.snapshots(&self.services.workspace, session);
        let selected = self.services.selected.clone();
        spawn_blocking(move || {
            if let Err(error) = snapshots.forget() {
                let text = format!("The session's snapshots stay until they are pruned: {error:#}");
                selected.with(|journal| journal.notify(Notice::warning(text)));
            }
        });
    }
}
