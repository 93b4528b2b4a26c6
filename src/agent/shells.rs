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
pub struct Shells(Mutex<Vec<Shell>>);

impl Shells {
    /// Starts a shell in the session's working directory. Its terminal tells of a failure.
    pub fn start(&self, terminal: Terminal, id: &SessionId, session: SessionHandle) {
        let worktree_of = (!session.place.is_checkout()).then(|| id.clone());
        let own = terminal.clone();
        let worker = tokio::spawn(async move {
            let run = async {
                user_shell::run(&own, session.services.settings.shell.as_deref(), &folder_of(&session).await?).await
            };
            own.note_ended(match guarded(run).await.map_err(anyhow::Error::msg).flatten() {
                Ok(ending) => ending.exit(),
                Err(error) => Exit { is_success: false, outcome: format!("{error:#}") },
            });
        });
        let mut shells = self.0.lock();
        shells.retain(|shell| !shell.worker.is_finished());
        shells.push(Shell { terminal, worktree_of, worker });
    }

    /// Returns whether a shell runs in the session's worktree, which then must not be removed.
    pub fn is_in_worktree_of(&self, session: &SessionId) -> bool {
        self.0.lock().iter().any(|shell| shell.worktree_of.as_ref() == Some(session) && !shell.worker.is_finished())
    }

    /// Returns when and with which command lines each shell has been used.
    pub fn activity(&self) -> Vec<Activity> {
        self.0.lock().iter().map(|shell| shell.terminal.emulator().activity.clone()).collect()
    }

    pub async fn stop_all(&self) {
        let shells = std::mem::take(&mut *self.0.lock());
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
