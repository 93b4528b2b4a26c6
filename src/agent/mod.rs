//! The agent: takes ops, runs one piece of work at a time, and answers queries beside it.

mod commands;
mod context;
mod delegation;
mod models;
mod panic_guard;
mod queries;
mod repair;
pub mod session;
mod trace;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;

use commands::reports;
pub use context::project::LoadedFiles;
pub use context::project::prompt_sections::instructions_text;
use context::project::{self, ProjectContext};
use delegation::{harnesses, peers};
use models::active_model::{ActiveModel, SharedServices};
pub use models::health_check::check_model;
use models::provider_registry::ProviderRegistry;
use models::selection::{self, LoadReason};
use queries::sessions::Lookups;
use queries::workspace::{self, PathFinder};
pub use repair::{ReplySplitter, recover as recover_calls};
use session::active_task::ActiveTask;
use session::background_tasks::Tasks;
use session::journal::{Journal, SessionState};
pub use session::switching::Resume;
use tokio::task::AbortHandle;
use trace::{Span, Tracer};

use crate::config::Settings;
use crate::extensions::relay::Relay;
use crate::protocol::*;
use crate::store::{Scope, Store};
use crate::tools::{ExecPolicy, Teamwork, ToolSessionState};
use crate::workspace::snapshots::Snapshots;
use crate::workspace::{Workspace, git};

/// What stays the same for as long as the agent runs.
pub(crate) struct Environment {
    settings: Arc<Settings>,
    workspace: Workspace,
    journal: Journal,
    exec_policy: Arc<ExecPolicy>,
    tasks: Tasks,
    /// The relay to other instances, or the reason why there is none.
    relay: Result<Arc<Relay>, String>,
    client_mode: ClientMode,
}

/// The kind of client that the agent serves, which decides whether anyone can be asked.
#[derive(Clone, Copy, PartialEq)]
pub enum ClientMode {
    /// Nobody can be asked.
    Absent,
    /// Someone answers approvals, types while the model warms up, and sees work that starts by itself.
    Present,
    /// An adapter passes approvals on, and has a place only for work that it has asked for. The launch decides the
    /// model.
    Served,
}

impl ClientMode {
    fn can_ask(self) -> bool {
        self != Self::Absent
    }

    fn is_present(self) -> bool {
        self == Self::Present
    }
}

impl Environment {
    fn snapshots(&self, session: &SessionId) -> Snapshots {
        Snapshots::new(self.workspace.clone(), self.settings.sessions.as_deref(), self.settings.undo, session.clone())
    }
}

/// The core behind every client: it takes ops, runs the current session's work, and emits events.
pub struct Agent {
    /// Whether the agent only shows a session, even one that is open elsewhere, and leaves the model alone.
    pub only_looks: bool,
    environment: Arc<Environment>,
    servers: ProviderRegistry,
    model: Arc<ActiveModel>,
    /// Whether `/context` has set the window, which then overrides the settings.
    window_was_set: bool,
    tool_states: HashMap<SessionId, Arc<ToolSessionState>>,
    paths: PathFinder,
    lookups: Lookups,
    running: Option<ActiveTask>,
    turn_span: Option<Span>,
    /// The OpenCode model that was chosen in this run.
    opencode_model: Option<String>,
    preparing: Option<AbortHandle>,
    listing: Option<AbortHandle>,
}

pub fn scope(settings: &Settings) -> Scope {
    Scope { workspace: settings.workspace.clone(), profile: settings.profile.name().to_owned() }
}

fn workspace(settings: &Settings) -> Workspace {
    Workspace::new(settings.workspace.clone(), settings.home.as_deref(), settings.sessions.as_deref())
}

/// Builds the policy for running commands. Fails if the settings ask for a sandbox that cannot be had.
pub fn exec_policy(settings: &Settings) -> anyhow::Result<ExecPolicy> {
    ExecPolicy::new(settings, &workspace(settings))
}

/// Returns the status that a client can show before the agent has said anything.
pub fn initial_status(settings: &Settings) -> Status {
    let mut status = Status {
        project: settings.project(),
        workspace: settings.workspace.to_string_lossy().into_owned(),
        policy: ToolSessionState::new(settings).policy(),
        readiness: if settings.warmup { Readiness::WarmingUp } else { Readiness::Ready },
        capabilities: Capability::ALL.into(),
        harnesses: harnesses::installed(settings),
        prompts: project::mcp_prompts::before_start(settings).into(),
        ..Status::default()
    };
    selection::name_server(&mut status, &ProviderRegistry::load(settings).first(settings));
    status
}

impl Agent {
    /// Opens the store, with an empty session. It has to be called inside the runtime.
    pub fn new(settings: Settings, exec_policy: ExecPolicy, client_mode: ClientMode, events: EventSender) -> Self {
        let settings = Arc::new(settings);
        let workspace = workspace(&settings);
        let exec_policy = Arc::new(exec_policy);
        let tasks = Tasks::default();
        let mut status = Status { branch: git::branch(&workspace), ..initial_status(&settings) };
        if client_mode == ClientMode::Served {
            status.readiness = Readiness::Ready;
            status.capabilities.retain(|capability| *capability != Capability::Background);
        }
        let store = Store::open(settings.sessions.as_deref());
        let servers = ProviderRegistry::load(&settings);
        let relay = peers::start_relay(&settings, client_mode.is_present());
        let shared_services = SharedServices {
            project_context: ProjectContext::new(settings.clone()),
            tracer: Tracer::new(&settings),
            teamwork: Teamwork {
                has_user: client_mode.can_ask(),
                is_interactive: client_mode.is_present(),
                has_relay: relay.is_ok(),
                has_peers: relay.as_ref().is_ok_and(|relay| relay.has_peers()),
            },
        };
        let model = selection::model_of(servers.first(&settings), shared_services, &store, false);
        let journal = Journal::new(store, events, scope(&settings), status);
        journal.lock().sends_full_details = client_mode == ClientMode::Served;
        let relay_fault = relay.as_ref().err().filter(|(_, is_fault)| *is_fault).map(|(reason, _)| reason);
        for problem in servers.load_error.iter().chain(relay_fault) {
            journal.lock().notify(Notice::warning(problem));
        }
        let relay = relay.map_err(|(reason, _)| reason);
        Self {
            only_looks: false,
            servers,
            paths: PathFinder::start(workspace.clone(), model.project_context.clone(), journal.clone()),
            model,
            window_was_set: false,
            tool_states: HashMap::new(),
            lookups: Lookups::new(journal.clone()),
            environment: Arc::new(Environment { settings, workspace, journal, exec_policy, tasks, relay, client_mode }),
            running: None,
            turn_span: None,
            opencode_model: None,
            preparing: None,
            listing: None,
        }
    }

    /// Serves one client until it hangs up. Returns the command that resumes the session, if that is saved.
    pub async fn serve(mut self, mut link: AgentHandle) -> Option<String> {
        let environment = self.environment.clone();
        self.start_tracing(&mut environment.journal.lock());
        if self.only_looks || environment.client_mode == ClientMode::Served {
            environment.journal.lock().update_status(|status| selection::name_server(status, &self.model.server))
        } else {
            self.prepare_model(&mut environment.journal.lock(), LoadReason::Start)
        }
        self.model.project_context.introduce(environment.client_mode.is_present(), &mut environment.journal.lock());
        // If the rules cannot be read, the first piece of work reports that.
        let _ = environment.load_rules(&mut environment.journal.lock());
        loop {
            if self.running.is_none() {
                self.deliver_task_result();
            }
            self.follow_relay(&mut environment.journal.lock());
            let relayed = async {
                match &environment.relay {
                    Ok(relay) => relay.arrived.notified().await,
                    Err(_) => std::future::pending().await,
                }
            };
            let work = async {
                match &mut self.running {
                    Some(running) => (&mut running.task).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                result = work => self.end_work(result),
                () = environment.tasks.ended.notified() => {}
                () = relayed => {}
                op = link.next() => match op {
                    Some(op) => self.handle(&mut environment.journal.lock(), op),
                    None => break,
                },
            }
        }
        if let Ok(relay) = &environment.relay {
            relay.stop();
        }
        // A write in progress finishes, and a command's process group is killed.
        if let Some(running) = &mut self.running {
            running.cancel(AfterCancel::Hold);
            let result = (&mut running.task).await;
            self.end_work(result);
        }
        self.preparing.take().inspect(AbortHandle::abort);
        self.model.tracer.flush();
        tokio::join!(environment.tasks.stop_all(), self.model.project_context.stop_servers());
        let mut journal = environment.journal.lock();
        journal.retry_saving();
        let id = journal.id().clone();
        let is_saved = journal.store.is_on_disk(journal.id());
        // Tasks that share the journal may outlive this one.
        journal.close_store();
        is_saved.then(|| reports::resume_command(&self.model, &id))
    }

    fn handle(&mut self, journal: &mut SessionState, op: Op) {
        let is_served = self.environment.client_mode == ClientMode::Served;
        // An adapter's user may have no way to ask for a reload. Files that are unchanged cost no cache.
        if is_served && self.running.is_none() && op.is_stopped_by(AfterCancel::Hold) {
            self.model.project_context.refresh(journal);
        }
        match op {
            Op::Sync => journal.sync(),
            Op::Mark(number) => journal.emit(EventKind::Mark(number)),
            Op::Input(request) => {
                let answer = self.take_input(journal, request);
                journal.emit(EventKind::Receipt(answer));
            }
            Op::Submit { text, documents, delivery } => self.submit(journal, text, documents, delivery),
            Op::Cancel(after) => {
                if is_served {
                    journal.emit(EventKind::Stopping);
                }
                if let Some(running) = &mut self.running {
                    running.cancel(after);
                }
                if after == AfterCancel::Hold {
                    self.hold_relayed_tasks(journal);
                }
            }
            Op::Answer(id, answer) => journal.answer(id, answer),
            Op::SlashCommand(slash_command) => {
                if let Some(response) = self.run_slash_command(journal, slash_command).transpose() {
                    journal.emit(EventKind::Response(response));
                }
            }
            Op::LoadPage(request) => {
                let page = journal.page(request);
                journal.emit(EventKind::Page(page));
            }
            Op::LoadDetail(entry) => journal.send_detail(entry),
            Op::ReadEntries { session, after } => {
                let records = journal.read_entries(&session, after);
                journal.emit(EventKind::EntriesRead(records));
            }
            Op::SaveView(session, view) => journal.save_view(&session, view),
            Op::Export => self.lookups.export(journal),
            Op::Find(query) => self.lookups.find(journal, query),
            Op::SearchSessions(query) => self.lookups.search(journal, query),
            Op::FindPaths { query, rescan } => self.paths.find(query, rescan),
            Op::ReadDocument(path) => workspace::send_document(&self.environment, path),
            Op::WarmUp | Op::CheckModel
                if self.running.is_some() || journal.status().readiness == Readiness::WarmingUp => {}
            Op::CheckModel => self.prepare_model(journal, LoadReason::Check),
            Op::WarmUp if self.model.is_resident() => {}
            Op::WarmUp => self.prepare_model(journal, LoadReason::Start),
            Op::ListModels => self.list_models(false),
            Op::Presenting(is_presenting) => {
                if let Ok(relay) = &self.environment.relay {
                    relay.inbox().is_presenting = is_presenting;
                }
            }
            Op::ListSessions => {
                journal.catch_up();
                journal.list_sessions();
            }
            _ if self.running.is_some() => journal.emit(EventKind::Response(Err(BUSY.to_owned()))),
            Op::NewSession => self.new_session(journal),
            Op::OpenSession(id) => self.open_session(journal, &id),
            Op::DeleteSession(id) => self.delete_session(journal, &id),
        }
    }

    fn start_tracing(&self, journal: &mut SessionState) {
        for notice in self.model.tracer.start_as_set(journal.id()) {
            journal.notify(notice);
        }
        journal.update_status(|status| status.is_tracing = self.model.tracer.is_recording());
    }
}
