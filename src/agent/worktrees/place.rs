//! Where a session works: in the project's checkout, or in a worktree of its own.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::agent::services::SharedServices;
use crate::agent::session::journal::JournalState;
use crate::protocol::SessionId;
use crate::workspace::worktrees::{InUse, Worktree};
use crate::workspace::{Workspace, git};

/// A session's working directory, which the session shares with its running work.
#[derive(Clone)]
pub struct Place {
    checkout: Workspace,
    location: Arc<Mutex<Location>>,
}

#[derive(Clone)]
pub(super) enum Location {
    Checkout {
        /// The user has been offered a worktree, and has said no.
        has_declined: bool,
    },
    /// The next work makes a worktree: from `source` for a fork, and otherwise from the checkout.
    Wanted { name: Option<String>, source: Option<Worktree> },
    /// The lock is taken by the session's first work, and keeps the worktree from being cleaned up.
    Worktree { worktree: Worktree, lock: Option<Arc<InUse>> },
    /// It is not known whether the session has a worktree, for this reason, so it must not work in the checkout.
    Unknown(String),
}

impl Place {
    /// Returns the checkout, until [`look_up`](Self::look_up) finds that the session has a worktree.
    pub fn new(checkout: Workspace) -> Self {
        Self { checkout, location: Arc::new(Mutex::new(Location::Checkout { has_declined: false })) }
    }

    /// Reads whether the session has a worktree, which another process may have made or forgotten since the last time.
    pub fn look_up(&self, session: &SessionId, services: &SharedServices) {
        let Some(worktrees) = &services.worktrees else { return };
        let location = &mut *self.location.lock();
        if matches!(location, Location::Worktree { lock: Some(_), .. }) {
            return;
        }
        *location = match (worktrees.of_session(&session.0), &*location) {
            (Ok(Some(worktree)), _) => Location::Worktree { worktree, lock: None },
            (Ok(None), Location::Checkout { .. }) if let Some(name) = worktrees.wanted_by(&session.0) => {
                Location::Wanted { name, source: None }
            }
            (Ok(None), Location::Checkout { .. } | Location::Wanted { .. }) => return,
            (Ok(None), _) => Location::Checkout { has_declined: false },
            (Err(error), _) => Location::Unknown(format!("{error:#}")),
        };
    }

    pub(super) fn location(&self) -> Location {
        self.location.lock().clone()
    }

    pub(super) fn move_to(&self, location: Location) {
        *self.location.lock() = location;
    }

    /// Has the session's next work make a worktree for it.
    pub fn want_worktree(&self, name: Option<String>, source: Option<Worktree>) {
        self.move_to(Location::Wanted { name, source });
    }

    /// Notes on disk that the session waits for a worktree, if it does, so that it never resumes in the checkout.
    pub fn save_wanted(&self, session: &SessionId, services: &SharedServices) {
        if let Location::Wanted { name, .. } = self.location()
            && let Err(error) =
                services.worktrees().and_then(|worktrees| worktrees.note_wanted(&session.0, name.as_deref()))
        {
            // Making the worktree needs the same folder, and then reports the cause to the user.
            tracing::warn!("the wish for a worktree is not saved: {error:#}");
        }
    }

    pub fn is_checkout(&self) -> bool {
        matches!(self.location(), Location::Checkout { .. })
    }

    pub fn worktree(&self) -> Option<Worktree> {
        if let Location::Worktree { worktree, .. } = self.location() { Some(worktree) } else { None }
    }

    /// Lets go of the worktree until the next work, so that it can be removed.
    pub fn unlock(&self) {
        if let Location::Worktree { lock, .. } = &mut *self.location.lock() {
            *lock = None;
        }
    }

    pub fn workspace(&self) -> Workspace {
        self.worktree().map_or_else(|| self.checkout.clone(), |worktree| self.checkout.at(worktree.root()))
    }

    /// Puts the folder, its branch and the worktree's name in the status.
    pub fn show(&self, journal: &mut JournalState) {
        let workspace = self.workspace();
        let branch = git::branch(&workspace);
        let location = self.location();
        let is_wanted = matches!(location, Location::Wanted { .. });
        let name = match location {
            Location::Worktree { worktree, .. } => Some(worktree.name().to_owned()),
            Location::Wanted { name, .. } => Some(name.unwrap_or_default()),
            Location::Checkout { .. } | Location::Unknown(_) => None,
        };
        journal.update_status(|status| {
            status.workspace = workspace.root().to_string_lossy().into_owned();
            status.branch = branch;
            status.worktree = name;
            status.is_worktree_wanted = is_wanted;
        });
    }
}
