//! The server's one channel to the agent: sends ops, and takes each event and reply to the clients that it is for.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::history::TranscriptCursor;
use super::link_routes::MAX_STREAMS;
use super::replay_buffer::ReplayBuffer;
use super::transport::REQUEST_TIMEOUT;
use super::v1_event_log::V1EventLog;
use super::{Failure, Server};
use crate::frontends::remote::link::{LinkEvent, LinkReply, OFFERED_OVER_LINK, ServerMessage, Snapshot};
use crate::protocol::*;

const TOO_SLOW: &str = "the agent has not answered in time";

/// What all routes share: the channel to the agent, and the state that its events have built up.
pub struct AgentLink {
    pub server: Server,
    link: ClientHandle,
    state: Mutex<State>,
    pub changed: watch::Sender<()>,
    pub streams: Arc<Semaphore>,
    /// A request that may start a turn or change the session holds this, so that the stream can say whose doing that is.
    pub one_at_a_time: tokio::sync::Mutex<()>,
}

/// What the server knows of the agent, and what it keeps for its clients.
#[derive(Default)]
pub struct State {
    pub agent: ClientState,
    pub has_checked_model: bool,
    /// The linked client that has started the last work, if one has.
    pub starter: Option<String>,
    /// The linked client that has last sent a message or a command, and so gets a message that is handed back.
    last_sender: Option<String>,
    /// When silence refuses the pending approval, or `None` once it has been answered.
    pub approval_deadline: Option<Instant>,
    pub transcript_cursor: TranscriptCursor,
    pub event_log: V1EventLog,
    pub replay_buffer: ReplayBuffer,
    /// How many turns have ended, each follow-up counted.
    pub endings: u64,
    /// What `endings` was when the last cancel was taken.
    pub last_stop_after: u64,
    /// What `endings` was when the last request began a turn.
    pub last_request_after: u64,
    open_ops: HashMap<OpId, OpenOp>,
}

impl State {
    /// Returns the approval that waits for a client's answer.
    pub fn unanswered_approval(&self) -> Option<&Approval> {
        self.agent.approval.as_ref().filter(|_| self.approval_deadline.is_some())
    }
}

/// An op that the agent has yet to answer.
enum OpenOp {
    /// A route waits for the result.
    ForRoute(oneshot::Sender<OpResult>),
    /// The result goes down this client's stream, and its route waits only until the agent has taken the op.
    ForStream { client: String, op: Op, taken: Option<oneshot::Sender<()>> },
}

/// Waits for the agent, for as long as a request may take.
async fn wait_for<T>(answer: oneshot::Receiver<T>) -> Result<T, Failure> {
    timeout(REQUEST_TIMEOUT, answer).await.ok().and_then(Result::ok).ok_or_else(|| Failure::internal(TOO_SLOW))
}

impl AgentLink {
    pub fn new(server: Server, link: ClientHandle) -> Self {
        Self {
            server,
            link,
            state: Mutex::default(),
            changed: watch::Sender::new(()),
            streams: Semaphore::new(MAX_STREAMS).into(),
            one_at_a_time: Default::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn send(&self, op: Op) -> Result<OpId, Failure> {
        self.link.send(op).map_err(|_| Failure::internal("the agent is not responding"))
    }

    /// Sends an op, and waits for its result.
    pub async fn call(&self, op: Op) -> Result<OpResult, Failure> {
        let result = self.begin_call(&mut self.state(), op)?;
        result.await
    }

    /// Sends an op in one step with whatever the caller has checked in `state`. The future waits for its result.
    pub fn begin_call(
        &self,
        state: &mut State,
        op: Op,
    ) -> Result<impl Future<Output = Result<OpResult, Failure>> + use<>, Failure> {
        let (sender, result) = oneshot::channel();
        note_sender(state, &op, None);
        state.open_ops.insert(self.send(op)?, OpenOp::ForRoute(sender));
        Ok(wait_for(result))
    }

    /// Sends a linked client's op, whose result goes down its stream. The future waits until the agent has taken it.
    pub fn forward(
        &self,
        state: &mut State,
        client: &str,
        op: Op,
    ) -> Result<impl Future<Output = Result<(), Failure>> + use<>, Failure> {
        let (sender, taken) = oneshot::channel();
        note_sender(state, &op, Some(client));
        // The agent's own sync would start every client afresh.
        let id = self.send(if op == Op::Sync { Op::LoadPage(PageRequest::Newest) } else { op.clone() })?;
        state.open_ops.insert(id, OpenOp::ForStream { client: client.to_owned(), op, taken: Some(sender) });
        Ok(wait_for(taken))
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) -> Result<(), Failure> {
        let mut changes = self.changed.subscribe();
        let wait = async { while !holds(&self.state()) && changes.changed().await.is_ok() {} };
        timeout(REQUEST_TIMEOUT, wait).await.map_err(|_| Failure::internal(TOO_SLOW))
    }

    /// Follows the agent until it ends.
    pub async fn pump(&self) {
        loop {
            let deadline = self.state().approval_deadline;
            let received = match deadline {
                Some(deadline) => timeout_at(deadline, self.link.receive()).await,
                None => Ok(self.link.receive().await),
            };
            // A batch is followed under one lock, so that no route sees half of what the agent has done in one step.
            let state = &mut *self.state();
            match received {
                Ok(Some(messages)) => {
                    for message in messages {
                        self.follow(state, message);
                    }
                }
                Ok(None) => return,
                Err(_) => self.give_up_approval(state),
            }
            self.changed.send_replace(());
        }
    }

    fn give_up_approval(&self, state: &mut State) {
        if let Some(id) = state.unanswered_approval().map(|approval| approval.id) {
            let seconds = self.server.settings.remote.approval_timeout.as_secs();
            self.warn(state, format!("Nobody has answered in {seconds} seconds, which allows nothing."));
            let _ = self.send(Op::Answer(id, ApprovalDecision::NobodyToAsk));
        }
        state.approval_deadline = None;
    }

    fn warn(&self, state: &mut State, text: String) {
        let event = Event::new(state.agent.session.clone(), EventKind::Notice(Notice::warning(text)));
        self.follow_event(state, event);
    }

    fn follow(&self, state: &mut State, message: AgentMessage) {
        match message {
            AgentMessage::Event(event) => self.follow_event(state, event),
            AgentMessage::Accepted(id) => {
                if let Some(OpenOp::ForStream { taken, .. }) = state.open_ops.get_mut(&id) {
                    report_taken(taken.take());
                }
            }
            AgentMessage::Reply(OpReply { id, result }) => match state.open_ops.remove(&id) {
                // The route may have given up waiting.
                Some(OpenOp::ForRoute(route)) => _ = route.send(result),
                Some(OpenOp::ForStream { client, op, taken }) => {
                    if let Some(message) = stream_reply(state, &client, op, result) {
                        state.replay_buffer.keep(Some(client), &message);
                    }
                    report_taken(taken);
                }
                None => {}
            },
        }
    }

    fn follow_event(&self, state: &mut State, mut event: Event) {
        if state.agent.session != event.session {
            state.agent.session.clone_from(&event.session);
            if let Err(error) = self.server.instance_lock.select(&event.session) {
                self.warn(state, format!("The selected session will not outlast the server: {error}"));
            }
        }
        match &mut event.kind {
            EventKind::Status(status) => {
                status.server = self.server.name.clone();
                status.capabilities = OFFERED_OVER_LINK.into();
            }
            EventKind::WorkEnded { .. } => state.transcript_cursor = TranscriptCursor::default(),
            EventKind::Entry(Entry { body: Body::Summary(_), .. }) => state.endings += 1,
            EventKind::Entry(Entry { body: Body::Request(_), .. }) => state.last_request_after = state.endings,
            EventKind::ApprovalAsked(Approval { id, subject: ApprovalRequest::Questions(_), .. })
                if !state.event_log.is_linked() =>
            {
                let _ = self.send(Op::Answer(*id, ApprovalDecision::NobodyToAsk));
                return;
            }
            EventKind::ApprovalAsked(_) => {
                state.approval_deadline = Some(Instant::now() + self.server.settings.remote.approval_timeout);
            }
            EventKind::ApprovalSettled(_) => state.approval_deadline = None,
            EventKind::Stopping => return state.last_stop_after = state.endings,
            // Setting up a model is for the server's owner.
            EventKind::ModelWanted | EventKind::SetupPrompt(_) => return,
            _ => {}
        }
        state.agent.fold(&event);
        state.event_log.follow(&event.kind);
        let addressee = match (&event.kind, &state.last_sender) {
            (EventKind::Returned(_), None) => return,
            (EventKind::Returned(_), sender) => sender.clone(),
            _ => None,
        };
        let kind = LinkEvent::Broadcast(event.kind.into());
        state.replay_buffer.keep(addressee, &ServerMessage::Event { session: event.session, kind });
    }
}

/// Notes who has sent an op. `client` is `None` for a request of protocol 1.
fn note_sender(state: &mut State, op: &Op, client: Option<&str>) {
    if matches!(op, Op::Submit { .. } | Op::Command(_)) {
        state.last_sender = client.map(str::to_owned);
    }
    if !state.agent.is_working() && op.is_stopped_by(AfterCancel::Hold) {
        state.starter = client.map(str::to_owned);
    }
}

fn report_taken(route: Option<oneshot::Sender<()>>) {
    if let Some(route) = route {
        // The route may have given up waiting.
        let _ = route.send(());
    }
}

/// Returns the line that tells a linked client the result of its op, if there is anything to tell.
fn stream_reply(state: &State, client: &str, op: Op, result: OpResult) -> Option<ServerMessage> {
    let agent = &state.agent;
    let session = agent.session.clone();
    let kind = match (op, result) {
        (Op::Sync, Ok(OpOutput::Page(page))) => {
            return Some(ServerMessage::State(Box::new(Snapshot {
                session,
                status: agent.status.clone(),
                page,
                queue: agent.queue.clone(),
                agenda: agent.agenda.clone(),
                work: agent.work.clone(),
                is_own_work: agent.is_working() && state.starter.as_deref() == Some(client),
                approval: state.unanswered_approval().cloned(),
            })));
        }
        (op, Err(error)) if !LinkReply::can_tell_failure(&op) => {
            LinkEvent::Broadcast(EventKind::Notice(Notice::error(error.to_string())).into())
        }
        (op, result) => LinkEvent::Reply(LinkReply::of(op, result)?),
    };
    Some(ServerMessage::Event { session, kind })
}
