//! The user's own shells. The agent starts and ends them. No model types into one, or is told what is in it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::panic_guard::guarded;
use super::session::SessionHandle;
use super::worktrees::{entry, removal_notice};
use crate::protocol::SessionId;
use crate::terminal::{Activity, Exit, Terminal};
use crate::workspace::process::user_shell;

struct Shell {
    terminal: Terminal,
    /// The session in whose worktree it runs.
    worktree_of: Option<SessionId>,
    worker: JoinHandle<()>,
}

/// The shells that run in the window's tabs.
#[derive(Default)]
pub struct Shells(Mutex<State>);

#[derive(Default)]
struct State {
    running: Vec<Shell>,
    /// What was done in the shells that have ended since one was last started. A command that is still running needs
    /// it to tell the user's changes from its own.
    past_activity: Vec<Activity>,
}

impl Shells {
    /// Starts a shell in the session's working directory. Its terminal tells of a failure.
    pub fn start(&self, terminal: Terminal, id: &SessionId, session: SessionHandle) {
        let worktree_of = (!session.place.is_checkout()).then(|| id.clone());
        let own = terminal.clone();
        // The lock comes first, so that a shell that ends at once is listed before it is taken off the list.
        let mut state = self.0.lock();
        let worker = tokio::spawn(async move {
            let run = async {
                user_shell::run(&own, session.services.settings.shell.as_deref(), &folder_of(&session).await?).await
            };
            own.note_ended(match guarded(run).await.map_err(anyhow::Error::msg).flatten() {
                Ok(ending) => ending.exit(),
                Err(error) => Exit { is_success: false, outcome: format!("{error:#}") },
            });
            session.services.shells.remove(&own);
        });
        state.past_activity.clear();
        state.running.push(Shell { terminal, worktree_of, worker });
    }

    /// Lets go of the terminal of a shell that has ended, since its scrollback can take tens of megabytes.
    fn remove(&self, terminal: &Terminal) {
        let mut state = self.0.lock();
        state.running.retain(|shell| shell.terminal != *terminal);
        state.past_activity.push(terminal.emulator().activity.clone());
    }

    /// Returns whether a shell runs in the session's worktree, which then must not be removed.
    pub fn is_in_worktree_of(&self, session: &SessionId) -> bool {
        self.0.lock().running.iter().any(|shell| shell.worktree_of.as_ref() == Some(session))
    }

    /// Returns when and with which command lines each shell has been used.
    pub fn activity(&self) -> Vec<Activity> {
        let state = self.0.lock();
        let current = state.running.iter().map(|shell| shell.terminal.emulator().activity.clone());
        current.chain(state.past_activity.iter().cloned()).collect()
    }

    pub async fn stop_all(&self) {
        let shells = std::mem::take(&mut self.0.lock().running);
        for shell in &shells {
            shell.terminal.hang_up();
        }
        for shell in shells {
            // A worker that has crashed has killed its shell too.
            let _ = shell.worker.await;
        }
    }
}

/// Returns the session's folder. A session whose worktree cannot be had never falls back on the checkout.
async fn folder_of(session: &SessionHandle) -> Result<PathBuf> {
    if !session.place.is_checkout() {
        let worktree =
            session.place.worktree().context("this session's worktree has no folder until its first request")?;
        ensure!(worktree.is_present(), removal_notice(&worktree));
        entry::take_lock(session).await?;
    }
    Ok(session.place.workspace().root().to_owned())
}
