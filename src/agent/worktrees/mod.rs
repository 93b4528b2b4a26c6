//! Sessions in worktrees: where each works, how its worktree is made ready, merged and cleaned up.

pub mod entry;
pub mod merge;
mod place;
pub(super) mod setup;

use std::time::Duration;

pub use place::Place;

use super::services::SharedServices;
use crate::config::{NO_HOME, Settings};
use crate::protocol::SessionId;
use crate::workspace::snapshots::Snapshots;
use crate::workspace::worktrees::{Worktree, Worktrees};

/// The folder in our home that holds the records of worktrees.
const RECORDS: &str = "worktrees";
/// How long a worktree's lock is waited for, which a clean-up holds while it looks through the files.
const CLEAN_UP_WAIT: Duration = Duration::from_secs(60);

/// Returns the project's worktrees, or `None` if the user has no home to keep them in.
pub fn of_project(settings: &Settings) -> Option<Worktrees> {
    Some(Worktrees::new(&settings.workspace, &settings.home.as_ref()?.join(RECORDS), settings.worktrees.as_ref()?))
}

/// Removes the worktree of a deleted session, if it has one. Returns what to tell the user if unmerged work is kept.
pub fn forget(settings: &Settings, session: &SessionId) -> anyhow::Result<Option<String>> {
    let Some(worktrees) = of_project(settings) else { return Ok(None) };
    worktrees.forget_wanted(&session.0);
    let Some(worktree) = worktrees.of_session(&session.0)? else { return Ok(None) };
    let workspace = super::workspace(settings).at(worktree.root());
    Snapshots::new(workspace, settings.sessions.as_deref(), settings.undo, session.clone()).forget()?;
    worktree.forget(worktree.lock(CLEAN_UP_WAIT)?)?;
    let name = worktree.name();
    let kept = format!("The session's unmerged work is saved. A new session takes it over with /worktree {name}.");
    Ok(worktrees.named(name).is_ok().then_some(kept))
}

/// Returns what to tell a user who wants something of a worktree that has no folder.
pub fn removal_notice(worktree: &Worktree) -> String {
    let name = worktree.name();
    format!("The folder of the worktree {name} has been removed. A request or /worktrees restore {name} brings it back")
}

impl SharedServices {
    pub fn worktrees(&self) -> anyhow::Result<&Worktrees> {
        self.worktrees.as_ref().ok_or(anyhow::anyhow!(NO_HOME))
    }

    /// Removes, on another thread, the worktrees that hold no work and are not in use.
    pub fn clean_up_worktrees(&self) -> tokio::task::JoinHandle<()> {
        let worktrees = self.worktrees.clone();
        tokio::task::spawn_blocking(move || {
            if let Some(Err(error)) = worktrees.map(|worktrees| worktrees.clean_up()) {
                tracing::warn!("the worktrees were not cleaned up: {error:#}");
            }
        })
    }
}
