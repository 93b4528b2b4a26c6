//! The server's one link to the agent: what the events have told it.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::history::TranscriptCursor;
use super::link_routes::MAX_STREAMS;
use super::replay_buffer::ReplayBuffer;
use super::request_queue::PendingRequest;
use super::transport::REQUEST_TIMEOUT;
use super::v1_event_log::V1EventLog;
use super::{Failure, Server};
use crate::frontends::remote::server_message::{OFFERED_OVER_LINK, ServerMessage, Snapshot};
use crate::protocol::*;

/// What all routes share: the link to the agent, and the state that its events have built up.
pub struct AgentLink {
    pub server: Server,
    link: ClientHandle,
    state: Mutex<State>,
    pub changed: watch::Sender<()>,
    pub streams: Arc<Semaphore>,
    /// Whoever holds it is the one that the agent's answers are for.
    pub(crate) request_queue: tokio::sync::Mutex<()>,
}

/// What the server knows of the agent, and what it keeps for its clients.
#[derive(Default)]
pub struct State {
    pub session: SessionId,
    pub status: Status,
    pub has_checked_model: bool,
    pub work: Option<WorkId>,
    /// The linked client that has started the last work, if one has.
    pub starter: Option<String>,
    /// The pending approval, with the time at which silence refuses it.
    pub approval: Option<(Approval, Instant)>,
    /// The saved sessions, as they were last listed.
    pub sessions: Vec<SessionSummary>,
    pub reading: TranscriptCursor,
    pub event_log: V1EventLog,
    pub replay_buffer: ReplayBuffer,
    /// How many turns have ended, each follow-up counted.
    pub endings: u64,
    /// What `endings` was when the last cancel was taken, and when the last request was.
    pub last_stop_after: u64,
    pub last_request_after: u64,
    queue: Vec<Queued>,
    agenda: Agenda,
    pub(crate) pending_request: PendingRequest,
}

impl AgentLink {
    pub fn new(server: Server, link: ClientHandle) -> Self {
        Self {
            server,
            link,
            state: Mutex::default(),
            changed: watch::Sender::new(()),
            streams: Semaphore::new(MAX_STREAMS).into(),
            request_queue: Default::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn send(&self, op: Op) -> Result<(), Failure> {
        self.link.send(op).map_err(|_| Failure::internal("the agent is not responding"))
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) -> Result<(), Failure> {
        let mut changes = self.changed.subscribe();
        let wait = async { while !holds(&self.state()) && changes.changed().await.is_ok() {} };
        timeout(REQUEST_TIMEOUT, wait).await.map_err(|_| Failure::internal("the agent has not answered in time"))
    }

    pub async fn learn_state(&self) {
        let _ = self.send(Op::Sync);
        let _ = self.request_queue().await.catch_up().await;
    }

    /// Follows the agent until it ends.
    pub async fn pump(&self) {
        loop {
            let deadline = self.state().approval.as_ref().map(|(_, deadline)| *deadline);
            let received = match deadline {
                Some(deadline) => timeout_at(deadline, self.link.receive()).await,
                None => Ok(self.link.receive().await),
            };
            match received {
                Ok(Some(events)) => events.into_iter().for_each(|event| self.follow(&mut self.state(), event)),
                Ok(None) => return,
                Err(_) => self.give_up_approval(&mut self.state()),
            }
            self.changed.send_replace(());
        }
    }

    fn give_up_approval(&self, state: &mut State) {
        if let Some((approval, _)) = state.approval.take() {
            let seconds = self.server.settings.remote.approval_timeout.as_secs();
            self.warn(state, format!("Nobody has answered in {seconds} seconds, which allows nothing."));
            let _ = self.send(Op::Answer(approval.id, ApprovalDecision::NobodyToAsk));
        }
    }

    fn warn(&self, state: &mut State, text: String) {
        let kind = EventKind::Notice(Notice::warning(text));
        self.follow(state, Event { session: state.session.clone(), turn: None, sequence: 0, kind });
    }

    fn follow(&self, state: &mut State, Event { session, mut kind, .. }: Event) {
        if std::mem::replace(&mut state.session, session.clone()) != session
            && let Err(error) = self.server.instance_lock.select(&session)
        {
            self.warn(state, format!("The selected session will not outlast the server: {error}"));
        }
        match &mut kind {
            EventKind::Status(status) => {
                status.server = self.server.name.clone();
                status.capabilities = OFFERED_OVER_LINK.into();
                state.status = status.clone();
            }
            EventKind::Sessions(sessions) => state.sessions.clone_from(sessions),
            EventKind::Queue(queue) => state.queue.clone_from(queue),
            EventKind::Agenda(agenda) => state.agenda = agenda.clone(),
            EventKind::TurnStarted(work) => state.work = Some(work.clone()),
            EventKind::TurnEnded { .. } => (state.work, state.reading) = Default::default(),
            EventKind::Entry(Entry { body: Body::Summary(_), .. }) => state.endings += 1,
            EventKind::Entry(Entry { body: Body::Request(_), .. }) => state.last_request_after = state.endings,
            EventKind::ApprovalAsked(Approval { id, subject: ApprovalRequest::Questions(_), .. })
                if !state.event_log.is_linked() =>
            {
                let _ = self.send(Op::Answer(*id, ApprovalDecision::NobodyToAsk));
                return;
            }
            EventKind::ApprovalAsked(approval) => {
                state.approval =
                    Some((approval.clone(), Instant::now() + self.server.settings.remote.approval_timeout));
            }
            EventKind::Stopping => state.last_stop_after = state.endings,
            EventKind::ApprovalSettled(_) => state.approval = None,
            EventKind::Mark(number) => return state.pending_request.marks_seen = *number,
            EventKind::Page(page) if std::mem::take(&mut state.pending_request.is_syncing) => {
                let snapshot = Snapshot {
                    session,
                    status: state.status.clone(),
                    page: page.clone(),
                    queue: state.queue.clone(),
                    agenda: state.agenda.clone(),
                    work: state.work.clone(),
                    is_own_work: state.work.is_some() && state.starter.as_ref() == state.replay_buffer.direct_asker(),
                    approval: state.approval.as_ref().map(|(approval, _)| approval.clone()),
                };
                return state.replay_buffer.publish(&ServerMessage::State(snapshot.into()));
            }
            _ => {}
        }
        state.event_log.follow(&kind);
        state.pending_request.collect(&kind);
        state.replay_buffer.publish(&ServerMessage::Event { session, kind: kind.into() });
    }
}
