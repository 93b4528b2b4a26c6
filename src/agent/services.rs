//! What all the sessions of one agent share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::context::project::ProjectContext;
use super::delegation::peers::{self, RelayOff};
use super::models::active_model::ModelServices;
use super::models::provider_registry::ProviderRegistry;
use super::session::background_tasks::BackgroundTasks;
use super::shells::Shells;
use super::trace::Tracer;
use crate::config::Settings;
use crate::extensions::relay::Relay;
use crate::protocol::{LiveSession, SessionId};
use crate::store::SharedStore;
use crate::tools::{ExecPolicy, Teamwork};
use crate::workspace::Workspace;
use crate::workspace::snapshots::Snapshots;
use crate::workspace::worktrees::Worktrees;

/// The kind of client that the agent serves, which decides whether anyone can be asked.
#[derive(Clone, Copy, PartialEq)]
pub enum ClientMode {
    /// A user answers approvals, types while the model warms up, and sees work that starts by itself.
    Interactive,
    /// A script runs the agent, and nobody can be asked.
    Unattended,
    /// An adapter, such as ACP or the remote server, passes approvals on. It has a place only for work that it has
    /// asked for, and the launch decides the model.
    Adapter,
    /// A screenshot only shows a session, even one that is open elsewhere, and leaves the model alone.
    Screenshot,
}

impl ClientMode {
    pub(super) fn can_ask(self) -> bool {
        matches!(self, Self::Interactive | Self::Adapter)
    }

    pub(super) fn allows_tasks(self) -> bool {
        matches!(self, Self::Interactive | Self::Unattended)
    }

    pub(super) fn is_interactive(self) -> bool {
        self == Self::Interactive
    }
}

/// The settings, store, providers, MCP servers and relay, which last as long as the agent does.
pub struct SharedServices {
    pub settings: Arc<Settings>,
    pub client_mode: ClientMode,
    /// The project's own checkout.
    pub workspace: Workspace,
    pub exec_policy: Arc<ExecPolicy>,
    pub store: SharedStore,
    pub providers: Mutex<ProviderRegistry>,
    /// The MCP servers, and the project's files as they were at the start. Each session has a copy, in its model.
    pub project_context: Arc<ProjectContext>,
    pub tracer: Arc<Tracer>,
    pub background_tasks: BackgroundTasks,
    pub shells: Shells,
    pub relay: Result<Arc<Relay>, RelayOff>,
    pub worktrees: Option<Worktrees>,
    /// The live sessions, here and in other processes, as the manager last saw them.
    pub live: Mutex<Vec<LiveSession>>,
    /// The OpenCode model that was chosen in this run.
    pub opencode_model: Mutex<Option<String>>,
}

impl SharedServices {
    /// Starts the relay and reads the project's files.
    pub fn new(settings: Settings, exec_policy: ExecPolicy, client_mode: ClientMode, store: SharedStore) -> Self {
        let settings = Arc::new(settings);
        Self {
            client_mode,
            workspace: super::workspace(&settings),
            exec_policy: Arc::new(exec_policy),
            store,
            providers: Mutex::new(ProviderRegistry::load(&settings)),
            relay: peers::start_relay(&settings, client_mode),
            project_context: ProjectContext::new(settings.clone()),
            tracer: Tracer::new(&settings),
            background_tasks: BackgroundTasks::default(),
            shells: Shells::default(),
            worktrees: super::worktrees::of_project(&settings),
            live: Mutex::default(),
            opencode_model: Mutex::default(),
            settings,
        }
    }

    pub fn for_model(&self, project_context: Arc<ProjectContext>) -> ModelServices {
        let teamwork = Teamwork {
            has_user: self.client_mode.can_ask(),
            is_interactive: self.client_mode.is_interactive(),
            allows_tasks: self.client_mode.allows_tasks(),
            has_relay: self.relay.is_ok(),
            has_peers: self.has_peers(),
        };
        ModelServices { project_context, tracer: self.tracer.clone(), teamwork }
    }

    /// Returns whether another instance can be reached through the relay.
    pub fn has_peers(&self) -> bool {
        self.relay.as_ref().is_ok_and(|relay| relay.has_peers())
    }

    /// Returns the snapshots of a session that works in `workspace`.
    pub fn snapshots(&self, workspace: &Workspace, session: &SessionId) -> Snapshots {
        Snapshots::new(workspace.clone(), self.settings.sessions.as_deref(), self.settings.undo, session.clone())
    }
}
