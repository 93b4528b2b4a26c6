//! The agent: a manager that takes ops, the sessions that it has open, and the turns that run in them.

mod commands;
mod context;
mod custom_commands;
mod delegation;
mod folder_watch;
mod manager;
mod models;
mod panic_guard;
mod queries;
mod repair;
mod review;
mod services;
pub mod session;
mod shells;
mod trace;
pub mod trust;
mod turn;
mod user_hooks;
mod worktrees;

pub use commands::agent_commands;
pub use context::project::LoadedFiles;
use context::project::mcp_prompts;
pub use context::project::prompt_sections::instructions_text;
pub use context::project::survey::Survey;
use delegation::harnesses;
pub use manager::{Resume, SessionManager};
pub use models::health_check::check_model;
use models::provider_registry::ProviderRegistry;
use models::selection;
pub use repair::{ReplySplitter, recover as recover_calls};
pub use services::ClientMode;
pub use worktrees::forget as forget_worktree;

use crate::config::{ProviderSettings, Settings};
use crate::protocol::{Capability, Prompts, Readiness, Status};
use crate::store::Scope;
use crate::tools::{ExecPolicy, ToolSessionState};
use crate::workspace::Workspace;

/// Returns the project under which sessions are stored.
pub fn scope(settings: &Settings) -> Scope {
    Scope { workspace: settings.workspace.clone(), profile: settings.profile.name().to_owned() }
}

fn workspace(settings: &Settings) -> Workspace {
    Workspace::new(settings.workspace.clone(), settings.home.as_deref(), settings.sessions.as_deref())
}

/// Builds the policy for running commands. Fails if the settings ask for a sandbox that cannot be had.
pub fn exec_policy(settings: &Settings) -> anyhow::Result<ExecPolicy> {
    // This is a mistake in the settings, which must not read as a machine that has no sandbox.
    let mut writable = settings.sandbox.iter().flat_map(|sandbox| &sandbox.writable);
    if let Some(path) = writable.find(|path| matches!(path.try_exists(), Ok(false))) {
        anyhow::bail!(
            "sandbox_writable names {}, which does not exist. Create it, or take it off the list",
            path.display()
        );
    }
    ExecPolicy::new(settings, &workspace(settings))
}

/// Returns the status that a client can show before the agent has said anything.
pub fn initial_status(settings: &Settings) -> Status {
    let server = ProviderRegistry::load(settings).first(settings);
    status_with(settings, &server, mcp_prompts::before_start(settings), &LoadedFiles::only_commands(settings))
}

/// Builds the first status from what the caller has read of the provider, the MCP servers and the commands.
fn status_with(settings: &Settings, server: &ProviderSettings, prompts: Prompts, files: &LoadedFiles) -> Status {
    let mut status = Status {
        project: settings.project(),
        workspace: settings.workspace.to_string_lossy().into_owned(),
        policy: ToolSessionState::new(settings).policy(),
        readiness: if settings.warmup { Readiness::WarmingUp } else { Readiness::Ready },
        capabilities: Capability::ALL.into(),
        harnesses: harnesses::installed(settings),
        prompts: prompts.into(),
        custom_commands: files.command_choices(),
        commands: agent_commands(),
        ..Status::default()
    };
    selection::name_server(&mut status, server);
    status
}
