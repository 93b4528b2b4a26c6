//! Watches all the agent's sessions, and refuses each approval that goes unanswered, whether or not a client can see it.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::context::Announcement;
use super::lane::Lane;
use super::visit::Visit;
use crate::protocol::*;

/// Which sessions work, and how long each of their approvals may still wait.
pub struct Supervisor {
    approval_timeout: Duration,
    live: Mutex<Vec<LiveSession>>,
    deadlines: Mutex<HashMap<SessionId, Instant>>,
}

impl Supervisor {
    pub fn new(approval_timeout: Duration) -> Self {
        Self { approval_timeout, live: Mutex::default(), deadlines: Mutex::default() }
    }

    pub fn is_live(&self, id: &SessionId) -> bool {
        self.live.lock().iter().any(|session| session.id == *id)
    }

    pub fn is_at_work(&self, id: &SessionId) -> bool {
        self.live.lock().iter().any(|session| session.id == *id && session.state.is_at_work())
    }

    /// Starts a session's time afresh, as its approval is settled. The next one may follow so closely that the list of
    /// live sessions shows no gap between them.
    pub fn note_settled(&self, session: &SessionId) {
        if let Some(deadline) = self.deadlines.lock().get_mut(session) {
            *deadline = Instant::now() + self.approval_timeout;
        }
    }

    /// Follows the agent of the `shared` lane until it ends.
    pub async fn run(&self, shared: &Lane) -> Option<()> {
        let link = shared.open_channel()?;
        link.send(Op::ListSessions).ok()?;
        loop {
            let next_deadline = self.deadlines.lock().values().min().copied();
            tokio::select! {
                messages = link.receive() => {
                    for message in messages? {
                        if let AgentMessage::Event(Event { kind: EventKind::LiveSessions(live), .. }) = message {
                            self.follow(live);
                        }
                    }
                }
                () = sleep_until(next_deadline.unwrap_or_else(Instant::now)), if next_deadline.is_some() => {
                    for session in self.overdue() {
                        self.refuse_approval(shared, &session).await;
                        self.note_settled(&session);
                    }
                }
            }
        }
    }

    fn follow(&self, mut live: Vec<LiveSession>) {
        live.retain(|session| !session.is_elsewhere);
        let deadlines = &mut *self.deadlines.lock();
        let fresh = Instant::now() + self.approval_timeout;
        let waiting = live.iter().filter(|session| session.state == LiveState::NeedsUser);
        *deadlines =
            waiting.map(|session| (session.id.clone(), *deadlines.get(&session.id).unwrap_or(&fresh))).collect();
        *self.live.lock() = live;
    }

    fn overdue(&self) -> Vec<SessionId> {
        let deadlines = self.deadlines.lock();
        let overdue = deadlines.iter().filter(|(_, deadline)| **deadline <= Instant::now());
        overdue.map(|(session, _)| session.clone()).collect()
    }

    async fn refuse_approval(&self, shared: &Lane, session: &SessionId) -> Option<()> {
        let mut visit = Visit::begin(shared.open_channel()?, session).await?;
        // A client may have answered at the last moment.
        let approval = visit.state.approval.as_ref().filter(|_| self.overdue().contains(session))?.id;
        shared.context.announce(Announcement::ApprovalTimedOut(session.clone()));
        visit.call(Op::Answer(approval, ApprovalDecision::NobodyToAsk)).await.map(drop)
    }
}
