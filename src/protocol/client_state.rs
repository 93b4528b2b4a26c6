//! What a client knows of its agent.

use super::*;

/// The state of the agent and the session that this client has selected, as the events so far have told it. Every client keeps one.
#[derive(Default)]
pub struct ClientState {
    pub session: SessionId,
    pub status: Status,
    /// The work that is running, if any is.
    pub work: Option<WorkId>,
    pub approval: Option<Approval>,
    pub queue: Vec<Queued>,
    pub agenda: Agenda,
    /// The saved sessions, newest first, once the client has asked for them.
    pub sessions: Vec<SessionSummary>,
    /// The sessions in which something is going on, once the client has asked for the sessions.
    pub live: Vec<LiveSession>,
}

impl ClientState {
    /// Starts from the status that is known before the agent has said anything.
    pub fn new(status: Status) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn is_working(&self) -> bool {
        self.work.is_some()
    }

    pub fn fold(&mut self, event: &Event) {
        if self.session != event.session {
            // The work of the session that was left goes on, but no more is heard of it.
            if self.session != SessionId::default() {
                self.work = None;
                self.approval = None;
            }
            self.session.clone_from(&event.session);
        }
        match &event.kind {
            EventKind::Status(status) => self.status.clone_from(status),
            EventKind::Sessions(sessions) => self.sessions.clone_from(sessions),
            EventKind::LiveSessions(live) => self.live.clone_from(live),
            EventKind::Queue(queue) => self.queue.clone_from(queue),
            EventKind::Agenda(agenda) => self.agenda.clone_from(agenda),
            EventKind::WorkStarted(work) => self.work = Some(work.clone()),
            EventKind::WorkEnded { .. } => self.work = None,
            EventKind::ApprovalAsked(approval) => self.approval = Some(approval.clone()),
            EventKind::ApprovalSettled(_) => self.approval = None,
            _ => {}
        }
    }
}
