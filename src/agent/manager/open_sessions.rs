//! The sessions that are in memory: those that a client has selected, and those in which something is going on.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use futures_util::future::select_all;

use crate::agent::session::Session;
use crate::agent::session::journal::Conversation;
use crate::agent::turn::WorkResult;
use crate::agent::worktrees::Place;
use crate::protocol::{LiveSession, LiveState, SessionId};
use crate::tools::ToolSessionState;

/// The open sessions by their ids. Indexing with the id of a session that a client has selected cannot fail.
pub(super) struct OpenSessions {
    sessions: HashMap<SessionId, Session>,
    /// What the user has allowed in each session that was closed, and where it is to work. This lasts as long as the
    /// process.
    closed: HashMap<SessionId, (Arc<ToolSessionState>, Place)>,
    /// Whether a session in a worktree has been closed, which may have left something to clean up.
    pub has_closed_worktree: bool,
}

impl Index<&SessionId> for OpenSessions {
    type Output = Session;

    fn index(&self, id: &SessionId) -> &Session {
        &self.sessions[id]
    }
}

impl IndexMut<&SessionId> for OpenSessions {
    fn index_mut(&mut self, id: &SessionId) -> &mut Session {
        self.sessions.get_mut(id).expect("a selected session is open")
    }
}

impl OpenSessions {
    pub fn new(first: Session) -> Self {
        Self {
            sessions: HashMap::from([(first.id.clone(), first)]),
            closed: HashMap::new(),
            has_closed_worktree: false,
        }
    }

    pub fn get(&self, id: &SessionId) -> Option<&Session> {
        self.sessions.get(id)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Session> {
        self.sessions.values_mut()
    }

    pub fn is_any_working(&self) -> bool {
        self.sessions.values().any(Session::is_working)
    }

    /// Opens a session with the model of the `origin`. If that is about to be closed, its model is handed over, so that
    /// any loading goes on.
    pub fn open(&mut self, conversation: Conversation, origin: &SessionId, origin_closes: bool) -> &mut Session {
        let id = conversation.header.id.clone();
        tracing::info!(session = %id, "opening a session");
        let (tool_state, place) = self.closed.remove(&id).unzip();
        let origin = &mut self[origin];
        let (journal, model) = if origin_closes {
            origin.model.hand_over(conversation)
        } else {
            origin.model.share_with(&origin.journal, conversation)
        };
        let mut session = Session::new(origin.services.clone(), journal, model, tool_state);
        session.place = place.unwrap_or(session.place);
        session.place.look_up(&id, &session.services);
        session.project_context().reread(&mut session.journal.lock());
        session.show_policy(&mut session.journal.lock());
        session.place.show(&mut session.journal.lock());
        self.sessions.entry(id).insert_entry(session).into_mut()
    }

    /// Returns whether a session has to stay open. One whose end nobody has seen does so only if `keeps_unread`.
    pub fn is_needed(&self, id: &SessionId, keeps_unread: bool) -> bool {
        let session = &self[id];
        let journal = session.journal.lock();
        let is_unread = matches!(journal.live_state(), LiveState::Unread { .. });
        let has_processes =
            session.services.background_tasks.has_any(id) || session.services.shells.is_in_worktree_of(id);
        journal.is_watched() || session.is_working() || has_processes || (is_unread && keeps_unread)
    }

    pub fn unneeded(&self, keeps_unread: bool) -> Vec<SessionId> {
        self.sessions.keys().filter(|id| !self.is_needed(id, keeps_unread)).cloned().collect()
    }

    /// Closes an idle session, so that other processes can have it. Returns whether it is in the store.
    pub fn close(&mut self, id: &SessionId) -> bool {
        let Some(mut session) = self.sessions.remove(id) else { return false };
        session.model.stop_preparing();
        if let Some(worktree) = session.place.worktree() {
            session.place.unlock();
            // One that cannot be removed stays listed.
            tokio::task::spawn_blocking(move || worktree.remove_if_merged());
            self.has_closed_worktree = true;
        }
        self.closed.insert(session.id.clone(), (session.tool_state.clone(), session.place.clone()));
        let mut journal = session.journal.lock();
        journal.close();
        journal.exists()
    }

    /// Closes a session that has been deleted, and forgets what was allowed in it.
    pub fn forget(&mut self, id: &SessionId) {
        self.close(id);
        self.closed.remove(id);
    }

    /// Describes the sessions in which something is going on, in the order of their ids.
    pub fn live(&self) -> Vec<LiveSession> {
        let describe = |session: &Session| {
            let journal = session.journal.lock();
            LiveSession {
                id: session.id.clone(),
                state: journal.live_state(),
                tasks: journal.status().tasks,
                writes_checkout: journal.writes_checkout,
                is_elsewhere: false,
            }
        };
        let mut live: Vec<_> = self.sessions.values().map(describe).collect();
        live.retain(|session| session.state != LiveState::Idle || session.tasks > 0);
        live.sort_by(|one, other| one.id.0.cmp(&other.id.0));
        live
    }

    /// Waits until the work of some session has ended. The future may be dropped and made again.
    pub async fn work_result(&mut self) -> (SessionId, WorkResult) {
        let wait = async |session: &mut Session| (session.id.clone(), session.work_result().await);
        select_all(self.sessions.values_mut().map(|session| Box::pin(wait(session)))).await.0
    }
}
