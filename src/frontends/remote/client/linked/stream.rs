//! Keeps a stream open, from the cursor at which the last one broke, and passes its events on.

use std::convert::Infallible;
use std::mem::discriminant;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::{LinkClient, Verdict};
use crate::frontends::remote::client::event_forwarder::Turn;
use crate::frontends::remote::client::http::{MAX_REPLY_BYTES, RequestError};
use crate::frontends::remote::link::{Line, LinkEvent, LinkReply, ServerMessage, Snapshot};
use crate::protocol::*;

const MIN_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(2);

impl LinkClient<'_> {
    pub(super) async fn listen(&self) -> Infallible {
        let forwarder = &self.client.forwarder;
        let mut lost_at = Instant::now();
        loop {
            let Err(error) = self.read_stream().await;
            tracing::warn!("the stream has broken: {error}");
            if self.change(|state| state.outage.replace(error.to_string())).is_none() {
                lost_at = Instant::now();
            }
            forwarder.show_connection(Some(error.to_string()));
            if lost_at.elapsed() > self.client.outage_timeout() && forwarder.shown().turn() == Turn::Running {
                forwarder.report_missed_end();
                forwarder.end_turn(Outcome::Interrupted, None);
                self.resync();
            }
            sleep(lost_at.elapsed().clamp(MIN_PAUSE, MAX_PAUSE)).await;
        }
    }

    async fn read_stream(&self) -> Result<Infallible, RequestError> {
        let http = &self.client.http;
        let cursor = self.state().cursor;
        let name = &self.client.name;
        let target = format!("/v1/stream?client={name}&after={cursor}&beat={}", http.timeout.as_millis() / 3);
        let mut response = timeout(http.timeout, http.open(&target)).await.map_err(|_| http.timeout_error())??;
        let mut line = Vec::new();
        loop {
            self.client.forwarder.events.wait_for_capacity().await;
            let piece = timeout(http.timeout, response.chunk()).await.map_err(|_| http.timeout_error())?;
            let ended = || RequestError::Unknown(format!("The connection to {} has ended", http.server));
            let piece = piece.ok().flatten().ok_or_else(ended)?;
            for part in piece.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if line.ends_with(b"\n") || line.len() > MAX_REPLY_BYTES {
                    self.read_line(&std::mem::take(&mut line))?;
                }
            }
        }
    }

    fn read_line(&self, bytes: &[u8]) -> Result<(), RequestError> {
        let Line::<&RawValue> { seq, news: message } = serde_json::from_slice(bytes).map_err(|error| {
            RequestError::Unknown(format!("The server has sent a line that cannot be read: {error}"))
        })?;
        // A later release may have more kinds.
        if let Ok(message) = serde_json::from_str(message.get()) {
            self.follow(message);
        }
        if self.change(|state| std::mem::replace(&mut state.cursor, seq) > 0 && state.outage.take().is_some()) {
            self.client.forwarder.show_connection(None);
        }
        Ok(())
    }

    fn follow(&self, message: ServerMessage) {
        let forwarder = &self.client.forwarder;
        match message {
            ServerMessage::Beat => {}
            ServerMessage::Fresh => {
                self.change(|state| {
                    state.outage = None;
                    state.is_acting = false;
                    // An approval's id means something else to a server that has been restarted.
                    state.waiting.retain(|waiting| !matches!(waiting.op, Op::Answer(..)));
                    // Their replies are among the lines that are gone.
                    state.unanswered.clear();
                    if let Some(in_flight) = &mut state.in_flight {
                        _ = in_flight.verdict.get_or_insert(Verdict::Unknowable);
                    }
                });
                forwarder.withdraw_approval();
                self.resync();
                self.renew_subscriptions();
            }
            ServerMessage::Taking(_) => self.state().is_acting = true,
            ServerMessage::Took(number) => self.note_taken(number),
            // Its reason comes with the reply.
            ServerMessage::Refused(_) => self.state().is_acting = false,
            ServerMessage::State(snapshot) => self.start_afresh(*snapshot),
            ServerMessage::Event { session, kind } => {
                let is_acting = self.state().is_acting;
                if is_acting || self.client.is_window {
                    forwarder.shown().leave_for(&session);
                }
                if is_acting {
                    forwarder.shown().state.session = session;
                } else if self.client.is_window {
                    self.move_to(session);
                }
                match kind {
                    LinkEvent::Reply(reply) => self.pass_reply(reply),
                    LinkEvent::Broadcast(kind) => self.follow_event(*kind, is_acting),
                }
            }
        }
    }

    /// Asks again for what the server does not tell unasked, as it may have forgotten us.
    fn renew_subscriptions(&self) {
        let is_asking = self.state().waiting.iter().any(|waiting| waiting.op == Op::ListSessions);
        if self.state().lists_sessions && !is_asking {
            self.enqueue(Op::ListSessions);
        }
        // The check that the greeting has begun reports only to the shared lane.
        if self.client.is_window && self.client.asks_for_lane() {
            self.enqueue(Op::CheckModel);
        }
    }

    /// Passes an event on, unless it is about another client's turn and we are no window.
    fn follow_event(&self, kind: EventKind, is_acting: bool) {
        let forwarder = &self.client.forwarder;
        // Entering a session tells of work that was there before, which is not the doing of our request.
        let is_switch = |op: &Op| matches!(op, Op::NewSession | Op::OpenSession(_) | Op::DeleteSession(_));
        let is_switching = self.state().in_flight.as_ref().is_some_and(|in_flight| is_switch(&in_flight.op));
        let is_start = matches!(kind, EventKind::WorkStarted(_));
        let is_about_work = is_start || matches!(kind, EventKind::Activity(_) | EventKind::ApprovalAsked(_));
        let is_our_doing = is_acting && !(is_switching && is_about_work);
        forwarder.shown().owns_turn |= is_our_doing && is_start;
        let is_about_no_turn = matches!(kind, EventKind::Status(_) | EventKind::Sessions(_));
        if is_our_doing || self.client.is_window || is_about_no_turn || forwarder.shown().owns_turn {
            self.pass_on(kind);
        }
    }

    /// Settles the op in flight, now that the server has taken the request with this number.
    fn note_taken(&self, number: u64) {
        let owns_turn = self.client.forwarder.shown().owns_turn;
        let state = &mut *self.state();
        let has_started_turn = std::mem::take(&mut state.is_acting) && owns_turn;
        let Some(in_flight) = state.in_flight.as_mut().filter(|in_flight| in_flight.number <= number) else { return };
        let verdict = if in_flight.number == number { Verdict::Taken } else { Verdict::Missed };
        in_flight.verdict.get_or_insert(verdict);
        let op = &in_flight.op;
        let is_search = matches!(op, Op::Find(_) | Op::FindPaths { .. } | Op::SearchSessions(_));
        let may_follow =
            is_search || matches!(op, Op::Export | Op::ReadDocument(_) | Op::ReadPicture(_) | Op::Command(_));
        if verdict == Verdict::Taken && may_follow && !has_started_turn && in_flight.responder.is_open() {
            // The agent answers only the latest search of a kind.
            state.unanswered.retain(|earlier| !is_search || discriminant(&earlier.op) != discriminant(op));
            let responder = std::mem::take(&mut in_flight.responder);
            state.unanswered.push(ReceivedOp { responder, ..op.clone().into() });
        }
    }

    /// Gives a reply to the latest op that it can be for.
    fn pass_reply(&self, reply: LinkReply) {
        let state = &mut *self.state();
        let responder = match &mut state.in_flight {
            Some(in_flight) if in_flight.responder.is_open() && reply.answers(&in_flight.op) => {
                std::mem::take(&mut in_flight.responder)
            }
            _ => match state.unanswered.iter().rposition(|asked| reply.answers(&asked.op)) {
                Some(index) => state.unanswered.remove(index).responder,
                None => return,
            },
        };
        responder.respond(reply.into_result());
    }

    /// Moves the client to the session that the server has selected.
    fn move_to(&self, session: SessionId) {
        let left = std::mem::replace(&mut self.client.forwarder.shown().state.session, session.clone());
        self.state().was_moved |= left != session && left != SessionId::default();
    }

    fn pass_on(&self, kind: EventKind) {
        let forwarder = &self.client.forwarder;
        match kind {
            EventKind::Status(status) => forwarder.update_status(|shown| {
                *shown = Status { connection: shown.connection, commands: shown.commands.clone(), ..status }
            }),
            EventKind::ApprovalAsked(approval) => {
                if let Some(refusal) = forwarder.ask(approval) {
                    self.enqueue(refusal);
                }
            }
            EventKind::SessionOpened(..) => {
                forwarder.emit(kind);
                let mut state = self.state();
                state.was_moved &= !state.is_acting;
                if state.was_moved {
                    forwarder.notify(Notice::warning("Another client has selected this session"));
                }
            }
            // A request of ours can fail before it has started.
            EventKind::WorkEnded { outcome, answer } if self.state().is_acting => forwarder.end_turn(outcome, answer),
            // The client has been told of this end already, or has never seen the start.
            EventKind::WorkEnded { .. } if forwarder.shown().turn() != Turn::Running => {}
            kind => forwarder.emit(kind),
        }
    }

    fn start_afresh(&self, Snapshot { session, status, page, queue, agenda, work, is_own_work, approval }: Snapshot) {
        let forwarder = &self.client.forwarder;
        let ending = match page.entries.last() {
            // Its answer is in the session, but was never passed on.
            Some(Entry { body: Body::Summary(summary), .. }) if summary.outcome != Outcome::Complete => summary.outcome,
            _ => Outcome::Interrupted,
        };
        self.pass_on(EventKind::Status(status));
        forwarder.show_connection(None);
        if self.client.is_window || [&session, &SessionId::default()].contains(&&forwarder.shown().state.session) {
            self.move_to(session);
            self.pass_on(EventKind::SessionOpened(page, SavedView::default()));
            forwarder.emit(EventKind::Queue(queue));
            forwarder.emit(EventKind::Agenda(agenda));
        }
        let turn = forwarder.shown().turn();
        let is_shown = self.client.is_window || is_own_work;
        let holds_request = self.state().waiting.iter().any(|waiting| matches!(waiting.op, Op::Submit { .. }));
        match work.filter(|_| is_shown) {
            Some(work) => forwarder.emit(EventKind::WorkStarted(work)),
            None if turn == Turn::Running || (turn == Turn::Requested && !holds_request) => {
                forwarder.notify(Notice::warning("The turn has ended while the server was out of reach"));
                forwarder.end_turn(ending, None);
            }
            None => {}
        }
        forwarder.shown().owns_turn = is_own_work;
        let approval = approval.filter(|_| is_shown);
        if forwarder.shown().state.approval != approval {
            forwarder.withdraw_approval();
            if let Some(approval) = approval {
                self.pass_on(EventKind::ApprovalAsked(approval));
            }
        }
    }
}
