//! One of the server's channels to the agent: sends ops, and takes each event and reply to the clients that it is for.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::HttpError;
use super::authors::Author;
use super::context::{Announcement, ServerContext};
use super::history::TranscriptCursor;
use super::replay_buffer::ReplayBuffer;
use super::transport::REQUEST_TIMEOUT;
use super::v1_event_log::V1EventLog;
use crate::frontends::remote::link::{LinkEvent, LinkReply, ServerMessage, Snapshot, offered_over_link};
use crate::protocol::*;
use crate::util::counted;

const TOO_SLOW: &str = "the agent has not answered in time";
pub const NOT_RESPONDING: &str = "the agent is not responding";

/// A channel to the agent with one selected session, and the state that its events have built up.
pub struct Lane {
    pub context: Arc<ServerContext>,
    /// The lane serves every client that has none of its own. It never leaves a session that works.
    pub is_shared: bool,
    link: ClientHandle,
    state: Mutex<State>,
    pub changed: watch::Sender<()>,
    /// When a client has last given a sign of life.
    last_seen: Mutex<Instant>,
    closed: CancellationToken,
}

/// What a lane knows of the agent, and what it keeps for its clients.
#[derive(Default)]
pub struct State {
    pub agent: ClientState,
    pub has_checked_model: bool,
    /// No client has answered the pending approval yet.
    pub awaits_answer: bool,
    /// The lane's client is quitting, so no further request of its counts.
    pub is_closing: bool,
    /// The lane is still in the session that it began with, of which its client must not hear: after an outage, that
    /// client is about to select the one that it shows.
    is_muted: bool,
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
        self.agent.approval.as_ref().filter(|_| self.awaits_answer)
    }

    /// Returns whether a request of this client, which the agent has yet to answer, may be starting work.
    pub fn is_starting_work(&self, asker: &str) -> bool {
        self.open_ops.values().any(|open| {
            matches!(open, OpenOp::ForStream { client, op, .. } if client == asker && op.is_stopped_by(AfterCancel::Hold))
        })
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
async fn wait_for<T>(answer: oneshot::Receiver<T>) -> Result<T, HttpError> {
    timeout(REQUEST_TIMEOUT, answer).await.ok().and_then(Result::ok).ok_or_else(|| HttpError::internal(TOO_SLOW))
}

impl Lane {
    pub fn new(context: Arc<ServerContext>, link: ClientHandle, is_shared: bool) -> Self {
        Self {
            context,
            is_shared,
            link,
            state: Mutex::new(State { is_muted: !is_shared, ..State::default() }),
            changed: watch::Sender::new(()),
            last_seen: Mutex::new(Instant::now()),
            closed: CancellationToken::new(),
        }
    }

    /// Opens a further channel to the agent. The agent takes those only from the shared lane.
    pub fn open_channel(&self) -> Option<ClientHandle> {
        self.link.open_another()
    }

    pub fn note_seen(&self) {
        *self.last_seen.lock() = Instant::now();
    }

    pub fn last_seen(&self) -> Instant {
        *self.last_seen.lock()
    }

    /// Ends the lane's pump and its stream, which are all that keeps its channel open.
    pub fn close(&self) {
        self.closed.cancel();
        self.changed.send_replace(());
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn send(&self, op: Op) -> Result<OpId, HttpError> {
        self.link.send(op).map_err(|_| HttpError::internal(NOT_RESPONDING))
    }

    /// Sends an op, and waits for its result.
    pub async fn call(&self, op: Op) -> Result<OpResult, HttpError> {
        let result = self.begin_call(&mut self.state(), op)?;
        result.await
    }

    /// Waits until the lane has heard of any work that another lane has started in its session.
    pub async fn catch_up(&self) -> Result<(), HttpError> {
        // Any query would do, since its reply comes after all earlier events.
        self.call(Op::LoadPage(PageRequest::Newest)).await.map(drop)
    }

    /// Returns whether the selected session runs work that this author has started.
    pub fn runs_work_of(&self, state: &State, author: &Author) -> bool {
        let Some(work) = &state.agent.work else { return false };
        self.context.authors.lock().of_work(&state.agent.session, work) == Some(author)
    }

    /// Sends an op in one step with whatever the caller has checked in `state`. The future waits for its result.
    pub fn begin_call(
        &self,
        state: &mut State,
        op: Op,
    ) -> Result<impl Future<Output = Result<OpResult, HttpError>> + use<>, HttpError> {
        let (sender, result) = oneshot::channel();
        self.note_sender(state, &op, Author::Protocol1);
        state.open_ops.insert(self.send(op)?, OpenOp::ForRoute(sender));
        Ok(wait_for(result))
    }

    /// Sends a linked client's op, whose result goes down its stream. The future waits until the agent has taken it.
    pub fn forward(
        &self,
        state: &mut State,
        client: &str,
        op: Op,
    ) -> Result<impl Future<Output = Result<(), HttpError>> + use<>, HttpError> {
        let (sender, taken) = oneshot::channel();
        self.note_sender(state, &op, Author::Linked(client.to_owned()));
        // The agent's own sync would start every client of the lane afresh.
        let id = self.send(if op == Op::Sync { Op::LoadPage(PageRequest::Newest) } else { op.clone() })?;
        state.open_ops.insert(id, OpenOp::ForStream { client: client.to_owned(), op, taken: Some(sender) });
        Ok(wait_for(taken))
    }

    fn note_sender(&self, state: &State, op: &Op, author: Author) {
        if matches!(op, Op::Submit { .. } | Op::Command(_)) {
            self.context.authors.lock().note_message(&state.agent.session, author);
        }
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) -> Result<(), HttpError> {
        let mut changes = self.changed.subscribe();
        let wait = async { while !holds(&self.state()) && changes.changed().await.is_ok() {} };
        timeout(REQUEST_TIMEOUT, wait).await.map_err(|_| HttpError::internal(TOO_SLOW))
    }

    /// Follows the agent until it ends, or the lane is closed.
    pub async fn pump(&self) {
        let mut announcements = self.context.subscribe();
        loop {
            tokio::select! {
                biased;
                () = self.closed.cancelled() => return,
                // The reason for a refusal comes before the agent's word of it.
                announcement = announcements.recv() => {
                    if let Ok(announcement) = announcement {
                        self.follow_announcement(&mut self.state(), announcement);
                    }
                }
                messages = self.link.receive() => {
                    let Some(messages) = messages else { return };
                    // A batch is followed under one lock, so that no route sees half of what the agent has done in one
                    // step.
                    let state = &mut *self.state();
                    for message in messages {
                        self.follow(state, message);
                    }
                }
            }
            self.changed.send_replace(());
        }
    }

    fn follow_announcement(&self, state: &mut State, announcement: Announcement) {
        match announcement {
            Announcement::ApprovalTimedOut(session) if session == state.agent.session => {
                let seconds = self.context.server.settings.remote.approval_timeout.as_secs();
                let wait = counted(seconds as usize, "second");
                self.warn(state, format!("Nobody has answered in {wait}, which allows nothing."));
                state.awaits_answer = false;
            }
            Announcement::SessionDeleted { typed, told } if told != state.agent.session => {
                self.pass_on(state, Event::new(state.agent.session.clone(), EventKind::SessionDeleted { typed }));
            }
            _ => {}
        }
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
            AgentMessage::Reply(reply) => self.follow_reply(state, reply),
        }
    }

    fn follow_reply(&self, state: &mut State, OpReply { id, result }: OpReply) {
        let Some(open) = state.open_ops.remove(&id) else { return };
        if let Ok(OpOutput::Started(work)) = &result {
            let author = match &open {
                OpenOp::ForRoute(_) => Author::Protocol1,
                OpenOp::ForStream { client, .. } => Author::Linked(client.clone()),
            };
            self.context.authors.lock().note_work(&state.agent.session, work, author);
        }
        match open {
            // The route may have given up waiting.
            OpenOp::ForRoute(route) => _ = route.send(result),
            OpenOp::ForStream { client, op, taken } => {
                state.is_muted &= op != Op::Sync;
                let is_own_work = self.runs_work_of(state, &Author::Linked(client.clone()));
                if let Some(message) = stream_reply(state, is_own_work, op, result) {
                    state.replay_buffer.keep(Some(client), &message);
                }
                report_taken(taken);
            }
        }
    }

    fn follow_event(&self, state: &mut State, mut event: Event) {
        let has_moved = state.agent.session != event.session;
        state.is_muted &= !has_moved || state.agent.session == SessionId::default();
        match &mut event.kind {
            EventKind::Status(status) => {
                status.server = self.context.server.name.clone();
                status.capabilities = offered_over_link(!self.is_shared);
            }
            EventKind::WorkEnded { .. } => state.transcript_cursor = TranscriptCursor::default(),
            EventKind::Entry(Entry { body: Body::Summary(_), .. }) => state.endings += 1,
            EventKind::Entry(Entry { body: Body::Request(_), .. }) => state.last_request_after = state.endings,
            // Protocol 1 has no form for a question.
            EventKind::ApprovalAsked(Approval { id, subject: ApprovalRequest::Questions(_), .. })
                if self.runs_work_of(state, &Author::Protocol1) =>
            {
                if self.is_shared {
                    let _ = self.send(Op::Answer(*id, ApprovalDecision::NobodyToAsk));
                }
                return;
            }
            EventKind::ApprovalAsked(_) => state.awaits_answer = true,
            EventKind::ApprovalSettled(_) => self.context.supervisor.note_settled(&event.session),
            EventKind::SessionDeleted { typed } if is_deleting(state) => {
                let told = event.session.clone();
                self.context.announce(Announcement::SessionDeleted { typed: typed.clone(), told });
            }
            EventKind::Stopping => {
                state.last_stop_after = state.endings;
                return;
            }
            // The clients of the shared lane cannot go to another session while theirs works.
            EventKind::LiveSessions(_) if self.is_shared => return,
            // Setting up a model is for the server's owner.
            EventKind::ModelWanted | EventKind::SetupPrompt(_) => return,
            _ => {}
        }
        state.agent.fold(&event);
        self.pass_on(state, event);
        if has_moved
            && self.is_shared
            && let Err(error) = self.context.server.instance_lock.select(&state.agent.session)
        {
            self.warn(state, format!("The selected session will not outlast the server: {error}"));
        }
    }

    /// Keeps an event for the clients that it is for.
    fn pass_on(&self, state: &mut State, Event { session, kind, .. }: Event) {
        if self.is_shared {
            state.event_log.follow(&kind);
        }
        let addressee = match &kind {
            _ if state.is_muted => return,
            EventKind::Returned(_) => match self.context.authors.lock().of_last_message(&session) {
                Some(Author::Linked(client)) => Some(client.clone()),
                _ => return,
            },
            _ => None,
        };
        let kind = LinkEvent::Broadcast(kind.into());
        state.replay_buffer.keep(addressee, &ServerMessage::Event { session, kind });
    }
}

fn is_deleting(state: &State) -> bool {
    state.open_ops.values().any(|open| matches!(open, OpenOp::ForStream { op: Op::DeleteSession(_), .. }))
}

fn report_taken(route: Option<oneshot::Sender<()>>) {
    if let Some(route) = route {
        // The route may have given up waiting.
        let _ = route.send(());
    }
}

/// Returns the line that tells a linked client the result of its op, if there is anything to tell.
fn stream_reply(state: &State, is_own_work: bool, op: Op, result: OpResult) -> Option<ServerMessage> {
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
                is_own_work,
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
