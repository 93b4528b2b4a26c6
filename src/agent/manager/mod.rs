//! The top of the agent: it takes the clients' ops, opens and closes sessions, and passes each its own.

mod named_inputs;
mod open_sessions;
mod overview;
mod saved_sessions;
mod session_ops;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use open_sessions::OpenSessions;
use overview::Overview;
use saved_sessions::SavedSessions;
use session_ops::SessionOps;
use tokio::task::spawn_blocking;

use super::commands::{Handoff, NextSession, reports};
use super::context::prompts;
use super::delegation::peers::{self, RelayOff};
use super::models::selection::{self, LoadReason, ModelSelection};
use super::services::{ClientMode, SharedServices};
use super::session::journal::{ChangeSignal, Conversation, Journal};
use super::session::{Session, deletion};
use super::turn::WorkResult;
use super::worktrees::entry;
use crate::config::{ProviderSettings, Settings};
use crate::protocol::*;
use crate::store::SharedStore;
use crate::tools::ExecPolicy;
use crate::workspace::git;
use crate::workspace::worktrees::Untouched;

/// The index of the client that has started the agent, and with which it ends.
const FIRST_CLIENT: usize = 0;
const EXIT_CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// Which session to open at launch.
pub enum Resume {
    Session(SessionId),
    /// The newest session, passing over those that hold nothing but commits and reverts.
    Newest,
    /// The session with the latest activity of any kind.
    LastUsed,
    /// A server's last selection, which may be an empty session. Any other will do if it cannot be had.
    Selected(SessionId),
    /// A new session in a worktree, which may have a name.
    InWorktree(Option<String>),
}

/// One client of the agent. It hears of the one session that it has selected.
struct Client {
    events: EventSender,
    selected: SessionId,
    /// The client has asked for the sessions, and so hears when they change.
    lists_sessions: bool,
}

/// The core behind every client. It owns what sessions share, and the sessions that are open.
///
/// One task runs it. That task both accepts messages and ends turns, so no message falls between the two.
pub struct SessionManager {
    services: Arc<SharedServices>,
    sessions: OpenSessions,
    clients: Vec<Client>,
    saved: SavedSessions,
    overview: Overview,
    ops: SessionOps,
}

impl SessionManager {
    /// Opens the store, with an empty session. It has to be called inside the runtime.
    pub fn new(settings: Settings, exec_policy: ExecPolicy, client_mode: ClientMode, events: EventSender) -> Self {
        let store = SharedStore::open(settings.sessions.as_deref());
        let saved = SavedSessions::new(store.clone(), super::scope(&settings));
        let services = Arc::new(SharedServices::new(settings, exec_policy, client_mode, store.clone()));

        let SharedServices { settings, project_context, .. } = &*services;
        let server = services.providers.lock().first(settings);
        let mut status =
            super::status_with(settings, &server, project_context.prompts(), &project_context.loaded_files());
        status.branch = git::branch(&services.workspace);
        if client_mode == ClientMode::Adapter {
            status.readiness = Readiness::Ready;
            // Each of these starts work or changes the session behind the back of an adapter's user.
            status.capabilities.retain(|capability| !matches!(capability, Capability::Background | Capability::Forks));
        }

        let signal = Arc::new(ChangeSignal::default());
        let journal = Journal::new(store, signal.clone(), events.clone(), saved.fresh(), status);
        journal.lock().sends_full_details = client_mode == ClientMode::Adapter;

        if let Some(problem) = &services.providers.lock().load_error {
            journal.lock().notify(Notice::warning(problem));
        }
        if let Err(problem @ RelayOff::Failed(_)) = &services.relay {
            journal.lock().notify(Notice::warning(problem.to_string()));
        }
        let model = ModelSelection::new(services.clone(), journal.clone());
        let session = Session::new(services.clone(), journal, model, None);
        Self {
            clients: vec![Client { events, selected: session.id.clone(), lists_sessions: false }],
            sessions: OpenSessions::new(session),
            saved,
            overview: Overview::new(&services, signal),
            ops: SessionOps::new(&services),
            services,
        }
    }

    fn selected(&mut self, client: usize) -> &mut Session {
        &mut self.sessions[&self.clients[client].selected]
    }

    /// Opens a saved session before [`serve`](Self::serve). A model or provider that the launch names wins over the
    /// session's own.
    pub fn resume(&mut self, which: Resume) -> Result<(), String> {
        let id = match which {
            Resume::Session(id) => id,
            Resume::Newest => self.saved.newest_conversation()?,
            Resume::LastUsed => self.saved.newest()?,
            Resume::Selected(id) => {
                self.saved.assume_empty_if_unknown(&id);
                // The server starts in a new session if its last one cannot be opened.
                let _ = self.browse_to(FIRST_CLIENT, &id);
                return Ok(());
            }
            Resume::InWorktree(name) => {
                let checked = self.services.worktrees().and_then(|worktrees| worktrees.check(name.as_deref()));
                checked.map_err(|error| format!("{error:#}"))?;
                want_worktree(self.selected(FIRST_CLIENT), name);
                return Ok(());
            }
        };
        let services = self.services.clone();
        let settings = &services.settings;
        self.open(FIRST_CLIENT, self.saved.load(&id)?, |session| {
            // Opening hands the model over, so this is still the one that the launch has chosen.
            let launched = session.model.active.server.clone();
            let had_other_provider = session.journal.lock().header().provider != launched.name;
            let names_server =
                settings.providers.is_explicit || (settings.model_is_explicit && launched.host_is_explicit);
            if !(had_other_provider && names_server) {
                session.adopt_saved_model();
            }
            if settings.model_is_explicit {
                let server = ProviderSettings { model: launched.model, ..session.model.active.server.clone() };
                session.model.use_server(server);
            }
        });
        if services.client_mode != ClientMode::Screenshot {
            self.selected(FIRST_CLIENT).journal.lock().claim()?;
        }
        Ok(())
    }

    /// Serves a client, and any that it brings, until it hangs up. Returns the command that resumes its session, if that
    /// is saved.
    pub async fn serve(mut self, mut first: AgentHandle) -> Option<String> {
        let services = self.services.clone();
        let mut joiners = first.joiners.take()?;
        // These are in the same order as `clients`.
        let mut handles = vec![first];
        self.start_up();
        loop {
            self.catch_up();
            let relayed_task = async {
                match &services.relay {
                    Ok(relay) => relay.arrived.notified().await,
                    Err(_) => std::future::pending().await,
                }
            };
            let next_op = async {
                let (received, client, _) = select_all(handles.iter_mut().map(|handle| Box::pin(handle.next()))).await;
                (client, received)
            };
            tokio::select! {
                biased;
                (id, result) = self.sessions.work_result() => self.sessions[&id].end_work(result),
                () = services.background_tasks.ended.notified() => {}
                () = relayed_task => {}
                Some(handle) = joiners.recv() => {
                    self.join(handle.events.clone());
                    handles.push(handle);
                }
                next = next_op => match next {
                    (client, Some(received)) => self.handle(client, received),
                    (FIRST_CLIENT, None) => break,
                    (client, None) => {
                        handles.remove(client);
                        let Client { events, selected, .. } = self.clients.remove(client);
                        self.sessions[&selected].journal.lock().unwatch(&events);
                    }
                },
                () = self.overview.next_change() => {}
            }
        }
        self.shut_down().await
    }

    fn start_up(&mut self) {
        let services = self.services.clone();
        let session = self.selected(FIRST_CLIENT);
        let journal = session.journal.clone();
        let journal = &mut *journal.lock();
        for notice in services.tracer.start_as_set(journal.id()) {
            journal.notify(notice);
        }
        journal.update_status(|status| status.is_tracing = services.tracer.is_recording());
        if matches!(services.client_mode, ClientMode::Screenshot | ClientMode::Adapter) {
            journal.update_status(|status| selection::name_server(status, &session.model.active.server));
        } else {
            session.model.prepare(journal, LoadReason::Start);
        }
        session.project_context().introduce(services.client_mode.is_interactive(), journal);
        if services.client_mode.is_interactive() {
            services.clean_up_worktrees();
        }
        // If the rules cannot be read, the first piece of work reports that.
        let _ = super::session::saved_rules::load_commands(&services, journal);
    }

    /// Starts the work that has come due by itself, closes the sessions that nobody needs, and tells of any change.
    fn catch_up(&mut self) {
        for session in self.sessions.iter_mut() {
            session.deliver_background_result();
        }
        let is_busy = self.sessions.is_any_working();
        peers::follow_relay(self.selected(FIRST_CLIENT), is_busy);
        self.close_unneeded();
        self.announce_sessions(None);
    }

    /// Tells the clients that list sessions what has changed, and the `asker` all of it.
    fn announce_sessions(&mut self, asker: Option<usize>) {
        let changed = self.overview.update(self.sessions.live());
        if changed.live {
            *self.services.live.lock() = self.overview.live();
        }
        for (index, client) in self.clients.iter().enumerate().filter(|(_, client)| client.lists_sessions) {
            let has_asked = asker == Some(index);
            let journal = &mut *self.sessions[&client.selected].journal.lock();
            if changed.saved || has_asked {
                let listed = self.saved.summaries().map_or_else(
                    |cause| EventKind::Notice(Notice::error(format!("The sessions cannot be listed. {cause}"))),
                    |sessions| EventKind::Sessions(self.mark_worktrees(sessions)),
                );
                journal.tell(&client.events, listed);
            }
            if changed.live || has_asked {
                journal.tell(&client.events, EventKind::LiveSessions(self.overview.live()));
            }
        }
    }

    /// Marks the sessions that have a worktree. If the worktrees cannot be read, work in such a session reports that.
    fn mark_worktrees(&self, mut sessions: Vec<SessionSummary>) -> Vec<SessionSummary> {
        let worktrees = self.services.worktrees().and_then(|worktrees| worktrees.list()).unwrap_or_default();
        for session in &mut sessions {
            session.in_worktree = worktrees.iter().any(|worktree| worktree.session() == session.id.0);
        }
        sessions
    }

    /// Returns whether anybody would see that a session is unread.
    fn keeps_unread(&self) -> bool {
        self.clients.iter().any(|client| client.lists_sessions)
    }

    fn close_unneeded(&mut self) {
        for id in self.sessions.unneeded(self.keeps_unread()) {
            if !self.sessions.close(&id) {
                self.saved.note_left_empty(id);
            }
        }
    }

    async fn shut_down(mut self) -> Option<String> {
        let services = self.services.clone();
        if let Ok(relay) = &services.relay {
            relay.stop();
        }
        join_all(self.sessions.iter_mut().map(Session::stop)).await;
        services.tracer.flush();
        tokio::join!(
            services.background_tasks.stop_all(),
            services.shells.stop_all(),
            services.project_context.stop_servers()
        );
        if let Some(sandbox) = &services.exec_policy.sandbox {
            sandbox.close();
        }
        let mut had_worktree = self.sessions.has_closed_worktree;
        for session in self.sessions.iter_mut() {
            had_worktree |= session.place.worktree().is_some();
            session.place.unlock();
            let mut journal = session.journal.lock();
            journal.retry_saving();
            journal.close();
        }
        let session = self.selected(FIRST_CLIENT);
        let is_saved = services.store.with(|store| store.is_on_disk(&session.id));
        // Tasks that share the store may outlive this one, and must not keep the database open.
        services.store.close();
        let command = is_saved.then(|| reports::resume_command(&session.model.active, &session.id));
        if had_worktree {
            // What is not done in time is left for the next start.
            let _ = tokio::time::timeout(EXIT_CLEAN_UP_TIMEOUT, services.clean_up_worktrees()).await;
        }
        command
    }

    /// Takes on a further client, in a new session.
    fn join(&mut self, events: EventSender) {
        let origin = self.clients[FIRST_CLIENT].selected.clone();
        let session = self.sessions.open(self.saved.fresh(), &origin, false);
        session.journal.lock().watch(&events);
        self.clients.push(Client { events, selected: session.id.clone(), lists_sessions: false });
    }

    fn handle(&mut self, client: usize, ReceivedOp { session, op, responder }: ReceivedOp) {
        let result = match op {
            _ if session.is_some_and(|meant| meant != self.clients[client].selected) => Err(OpError::SessionClosed),
            Op::NewSession => {
                self.open(client, self.saved.fresh(), Session::adopt_saved_model);
                Ok(OpOutput::Done)
            }
            Op::OpenSession(id) => self.browse_to(client, &id),
            Op::ReopenEmptySession(id) => {
                if self.sessions.get(&id).is_none() {
                    self.saved.assume_empty_if_unknown(&id);
                }
                self.browse_to(client, &id)
            }
            Op::DeleteSession(id) => self.delete(client, &id),
            Op::Sync => {
                let Client { events, selected, .. } = &self.clients[client];
                self.sessions[selected].journal.lock().sync(events);
                Ok(OpOutput::Done)
            }
            Op::ListSessions => {
                self.clients[client].lists_sessions = true;
                self.selected(client).journal.lock().catch_up();
                self.overview.follow_others();
                self.announce_sessions(Some(client));
                Ok(OpOutput::Done)
            }
            op => {
                // These ops name a session, which has to carry them out itself if it is open.
                let named = match &op {
                    Op::Input(InputRequest { session, .. }) | Op::ReadEntries { session, .. } => Some(session),
                    Op::SaveView(session, _) => Some(session),
                    _ => None,
                };
                let id = named.filter(|id| self.sessions.get(id).is_some()).unwrap_or(&self.clients[client].selected);
                let session = &mut self.sessions[&id.clone()];
                if let Some(Handoff { next_session, responder, result }) =
                    self.ops.handle(op, responder, session, &self.saved)
                {
                    let result = self.go_to_next_session(client, next_session).and(result);
                    self.selected(client).journal.lock().respond(responder, result);
                }
                return;
            }
        };
        self.selected(client).journal.lock().respond(responder, result);
    }

    /// Takes a client to the session that its command has asked for.
    fn go_to_next_session(&mut self, client: usize, next_session: NextSession) -> Result<(), OpError> {
        match next_session {
            NextSession::InWorktree(name) => self.open(client, self.saved.fresh(), |session| {
                session.adopt_saved_model();
                want_worktree(session, name);
            }),
            NextSession::Fork { session, request, has_later_changes, source } => {
                self.open(client, self.saved.load(&session)?, Session::adopt_saved_model);
                let fork = self.selected(client);
                let journal = fork.journal.clone();
                let journal = &mut *journal.lock();
                let note = has_later_changes.then(|| Message::Note(Note::fact(prompts::FILES_KEPT)));
                journal.add_between_turns(
                    "This is a fork. Files are as the other session has left them.",
                    note.into_iter().collect(),
                );
                journal.emit(EventKind::Returned(request));
                if source.is_some() {
                    // The fork is saved already, so it must not wait for a request to get its worktree.
                    fork.place.want_worktree(None, source);
                    fork.start_work(journal, async |session, context| {
                        match entry::enter_as_is(&session, context, Untouched::Afresh).await {
                            Ok(_) => WorkResult::Answered(Outcome::Complete, String::new()),
                            Err(end) => end,
                        }
                    });
                }
            }
        }
        Ok(())
    }

    /// Selects a session for a user who may be only stepping through the list. One that another process has is opened
    /// for reading only.
    fn browse_to(&mut self, client: usize, id: &SessionId) -> OpResult {
        let get_ready = |session: &mut Session| {
            session.adopt_saved_model();
            if session.services.client_mode != ClientMode::Adapter {
                session.model.prepare(&mut session.journal.lock(), LoadReason::Browsing);
            }
        };
        match self.sessions.get(id) {
            None => self.open(client, self.saved.load(id)?, get_ready),
            Some(session) if session.is_working() || *id != self.clients[client].selected => self.select(client, id),
            Some(session) => {
                session.journal.lock().reload()?;
                session.project_context().reread(&mut session.journal.lock());
                get_ready(self.selected(client));
            }
        }
        Ok(OpOutput::Done)
    }

    /// Opens a session for `conversation`, has `get_ready` settle its model, and selects it.
    fn open(&mut self, client: usize, conversation: Conversation, get_ready: impl FnOnce(&mut Session)) {
        let id = conversation.header.id.clone();
        let Client { events, selected: left, .. } = &self.clients[client];
        self.sessions[left].journal.lock().unwatch(events);
        let left_closes = !self.sessions.is_needed(left, self.keeps_unread());
        self.saved.note_opened(&id);
        get_ready(self.sessions.open(conversation, left, left_closes));
        self.select(client, &id);
    }

    /// Moves a client to an open session. The one that it leaves is closed, unless something is going on in it.
    fn select(&mut self, client: usize, id: &SessionId) {
        let Client { events, selected, .. } = &mut self.clients[client];
        self.sessions[&*selected].journal.lock().unwatch(events);
        selected.clone_from(id);
        self.services.tracer.follow(id);
        let session = &self.sessions[id];
        // What all sessions share may have changed in another.
        let mut journal = session.journal.lock();
        session.project_context().show_prompts(&mut journal);
        journal.update_status(|status| status.is_tracing = self.services.tracer.is_recording());
        drop(journal);
        session.journal.lock().watch(events);
        self.close_unneeded();
    }

    fn delete(&mut self, client: usize, id: &SessionId) -> OpResult {
        let open = self.sessions.get(id);
        if open.is_some_and(Session::is_working) {
            return Err(OpError::Busy);
        }
        let is_open = open.is_some();
        let reader = open.unwrap_or(&self.sessions[&self.clients[client].selected]).journal.clone();
        let read_typed = |database: &_| deletion::typed_texts(database, id);
        let typed = self.saved.read(id, &mut reader.lock(), read_typed).unwrap_or_default();
        let deleted = self.saved.delete(id, is_open);
        if deleted.is_ok() {
            self.services.background_tasks.abandon(id);
            for watcher in 0..self.clients.len() {
                if self.clients[watcher].selected == *id {
                    self.open(watcher, self.saved.fresh(), Session::adopt_saved_model);
                }
            }
            self.forget(client, id);
            let services = self.services.clone();
            let journal = &mut *self.selected(client).journal.lock();
            if let Err(error) = deletion::erase(&services.settings, id, &typed) {
                journal.notify(Notice::warning(format!("The session is deleted, but {error:#}")));
            }
            if services.client_mode == ClientMode::Adapter {
                journal.emit(EventKind::SessionDeleted { typed: typed.into_iter().collect() });
            }
            journal.refresh_sessions();
        }
        self.clients[client].lists_sessions = true;
        self.announce_sessions(Some(client));
        deleted?;
        Ok(OpOutput::Command(CommandOutput::Done("Deleted the session".into())))
    }

    /// Drops all that is held for a deleted session outside the store.
    fn forget(&mut self, client: usize, session: &SessionId) {
        self.sessions.forget(session);
        self.services.tracer.forget(session);
        let services = self.services.clone();
        let session = session.clone();
        let journal = self.selected(client).journal.clone();
        spawn_blocking(move || {
            if let Err(error) = services.snapshots(&services.workspace, &session).forget() {
                let text = format!("The session's snapshots stay until they are pruned: {error:#}");
                journal.lock().notify(Notice::warning(text));
            }
            match super::worktrees::forget(&services.settings, &session) {
                Ok(None) => {}
                Ok(Some(kept)) => journal.lock().notify(Notice::warning(kept)),
                Err(error) => {
                    journal.lock().notify(Notice::warning(format!("The session's worktree stays: {error:#}")))
                }
            }
        });
    }
}

fn want_worktree(session: &Session, name: Option<String>) {
    session.place.want_worktree(name, None);
    session.place.show(&mut session.journal.lock());
}
