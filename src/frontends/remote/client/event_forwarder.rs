//! The events that go to the client, kept in step whatever the link does: a turn ends once, and an op that fails is
//! answered.

use parking_lot::{Mutex, MutexGuard};

use crate::protocol::*;

pub const NOT_OFFERED: &str = "The server does not offer that";
pub const OTHER_SESSION: &str = "Not sent: another client chose this session. Have a look first.";
pub const SWITCH_FAILED: &str = "Not sent, as the session could not be changed first";
pub const STOP_CONFIRMED: &str = "The server has confirmed the stop";
/// The most reasons that are shown for one outage. A server that refuses in other words each time must not bring a
/// notice for each attempt.
const MAX_OUTAGE_REASONS: usize = 8;

/// Whether the client takes a turn to be under way.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    None,
    /// The client waits for an end, though nothing has started yet.
    Requested,
    Running,
}

/// What the client has been told.
#[derive(Default)]
pub struct Shown {
    pub state: ClientState,
    /// The client has sent a request, and waits for the end of its turn.
    awaits_turn: bool,
    /// The turn is this client's, and not that of another on the same server.
    pub owns_turn: bool,
    pub has_entries: bool,
    /// A page of the session has come, before which `has_entries` says nothing.
    has_opened: bool,
    /// The reasons that have been given for the present outage.
    outage_reasons: Vec<String>,
}

impl Shown {
    pub fn turn(&self) -> Turn {
        if self.state.is_working() {
            Turn::Running
        } else if self.awaits_turn {
            Turn::Requested
        } else {
            Turn::None
        }
    }

    pub fn is_known_empty(&self) -> bool {
        self.has_opened && !self.has_entries
    }

    /// Returns whether the server has given the client a lane of its own, as its latest status tells.
    pub fn has_own_lane(&self) -> bool {
        self.state.status.capabilities.contains(&Capability::LiveSessions)
    }

    /// Leaves the work of the present session to go on unseen, if the client is moving to another.
    pub fn leave_for(&mut self, session: &SessionId) {
        if self.state.session != *session && self.state.work.take().is_some() {
            self.state.approval = None;
            self.awaits_turn = false;
            self.owns_turn = false;
        }
    }
}

/// Sends events to the local client, and tracks the state that they give it.
pub struct EventForwarder {
    pub events: EventSender,
    shown: Mutex<Shown>,
    can_ask: bool,
}

impl EventForwarder {
    pub fn new(events: EventSender, status: Status, can_ask: bool) -> Self {
        Self { events, shown: Mutex::new(Shown { state: ClientState::new(status), ..Shown::default() }), can_ask }
    }

    /// Returns a forwarder for a further channel of the same local client.
    pub fn for_another(&self, events: EventSender) -> Self {
        let commands = self.shown().state.status.commands.clone();
        Self::new(events, Status { commands, ..Status::default() }, self.can_ask)
    }

    pub fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock()
    }

    pub fn emit(&self, kind: EventKind) {
        let shown = &mut *self.shown();
        // A resync tells of a running turn again.
        let is_repeat = matches!(kind, EventKind::WorkStarted(_)) && shown.state.is_working();
        match &kind {
            EventKind::WorkEnded { .. } => {
                shown.awaits_turn = false;
                shown.owns_turn = false;
            }
            EventKind::SessionOpened(page, _) => {
                shown.has_opened = true;
                shown.has_entries = !page.entries.is_empty();
            }
            EventKind::Entry(_) => shown.has_entries = true,
            _ => {}
        }
        let event = Event::new(shown.state.session.clone(), kind);
        shown.state.fold(&event);
        if !is_repeat {
            self.events.send(event);
        }
    }

    pub fn notify(&self, notice: Notice) {
        self.emit(EventKind::Notice(notice));
    }

    pub fn update_status(&self, update: impl FnOnce(&mut Status)) {
        let before = self.shown().state.status.clone();
        let mut status = before.clone();
        update(&mut status);
        if status != before {
            self.emit(EventKind::Status(status));
        }
    }

    /// Tells the client whether the server can be reached. `error` is `None` while it can.
    pub fn show_connection(&self, error: Option<String>) {
        let was_lost = self.shown().state.status.connection == Connection::Lost;
        let connection = if error.is_some() { Connection::Lost } else { Connection::Connected };
        self.update_status(|status| status.connection = connection);
        if was_lost != error.is_some() && self.shown().turn() == Turn::Running {
            let waiting =
                Activity::Progress { title: "Waiting for the server".into(), detail: String::new(), bytes: None };
            self.emit(EventKind::Activity(if was_lost { Activity::Model(String::new()) } else { waiting }));
        }
        // The first reason is often only that the connection has ended. A later one, such as a server that has come
        // back with another token, says what to do.
        let Some(error) = error else {
            self.shown().outage_reasons.clear();
            if was_lost {
                self.notify(Notice::info("Connected again"));
            }
            return;
        };
        let is_new = !self.shown().outage_reasons.contains(&error);
        if is_new && self.shown().outage_reasons.len() < MAX_OUTAGE_REASONS {
            self.notify(Notice::warning(format!("Reconnecting. {error}")));
            self.shown().outage_reasons.push(error);
        }
    }

    /// Puts an approval to the user. If there is nobody to ask, it returns the op that tells the server so, for a turn
    /// of our own.
    #[must_use]
    pub fn ask(&self, approval: Approval) -> Option<Op> {
        let is_usable = |question: &Question| question.recommended.unwrap_or(0) < question.options.len();
        let has_form = match &approval.subject {
            ApprovalRequest::Questions(questions) => !questions.is_empty() && questions.iter().all(is_usable),
            _ => true,
        };
        if self.can_ask && has_form {
            self.emit(EventKind::ApprovalAsked(approval));
            return None;
        } else if !self.shown().owns_turn {
            return None;
        } else if !matches!(approval.subject, ApprovalRequest::Questions(_)) {
            let text = "The server's request for approval was refused because nobody can be asked. Only the server's own policy can allow it.";
            self.notify(Notice::warning(text));
        }
        Some(Op::Answer(approval.id, ApprovalDecision::NobodyToAsk))
    }

    pub fn withdraw_approval(&self) {
        let approval = self.shown().state.approval.clone();
        if let Some(approval) = approval {
            self.emit(EventKind::ApprovalSettled(approval.id));
        }
    }

    /// Tells the client that the turn has ended, unless it waits for no end.
    pub fn end_turn(&self, outcome: Outcome, answer: Option<String>) {
        self.withdraw_approval();
        if self.shown().turn() != Turn::None {
            self.emit(EventKind::WorkEnded { outcome, answer });
        }
    }

    pub fn report_unconfirmed_stop(&self, error: impl std::fmt::Display) {
        self.notify(Notice::warning(format!("The stop is unconfirmed, and the server may still be working. {error}")));
    }

    pub fn report_missed_end(&self) {
        self.notify(Notice::error("The turn's last events were missed, and how it has ended is not known"));
    }

    /// Notes an op as it comes from the client, and returns it unless it needs no server.
    pub fn receive(&self, received: ReceivedOp) -> Option<ReceivedOp> {
        match &received.op {
            Op::Presenting(_) | Op::OutputWidth(_) => {}
            Op::OpenEditor { .. } => {
                self.fail(received, "The file is on the server, where your editor cannot reach it")
            }
            Op::ListModels | Op::ListModelsThatSee | Op::SetKey(_) | Op::RevealSecret(_) | Op::StartShell(_) => {
                self.fail(received, NOT_OFFERED)
            }
            Op::Attach(_) | Op::LoadAttachment(_) | Op::ReadPicture(_)
                if !self.shown().state.status.capabilities.contains(&Capability::Attachments) =>
            {
                received.responder.respond(Err(NO_ATTACHMENTS.into()))
            }
            Op::Command(invocation) if invocation.name == "session" => {
                let ClientState { session, status, .. } = &self.shown().state;
                let rows = vec![
                    InfoRow::new("Id", session),
                    InfoRow::new("Server", &status.server),
                    InfoRow::new("Workspace", &status.workspace),
                ];
                received
                    .responder
                    .respond(Ok(OpOutput::Command(CommandOutput::sheet("Session", vec![("This session", rows)]))));
            }
            Op::Submit { .. } if self.shown().turn() == Turn::None => {
                self.shown().awaits_turn = true;
                return Some(received);
            }
            _ => return Some(received),
        }
        None
    }

    /// Answers an op that a cancel has kept from the server.
    pub fn withdraw(&self, received: ReceivedOp) {
        self.decline(received, Notice::warning("Stopped before it was sent"), Outcome::Stopped);
    }

    /// Answers an op that was not carried out.
    pub fn fail(&self, received: ReceivedOp, reason: impl ToString) {
        self.decline(received, Notice::error(reason.to_string()), Outcome::Failed);
    }

    /// Answers an op with the reason in `notice`. A request is handed back as a local agent would, and its turn ends
    /// with `outcome`.
    pub fn decline(&self, ReceivedOp { op, responder, .. }: ReceivedOp, notice: Notice, outcome: Outcome) {
        let reason = notice.text.clone();
        match op {
            Op::Submit { text, delivery, .. } => {
                self.emit(EventKind::Returned(text));
                self.notify(notice);
                let turn = self.shown().turn();
                let running = self.shown().state.work.clone();
                if turn == Turn::Requested || (turn == Turn::Running && delivery.is_none()) {
                    self.emit(EventKind::WorkEnded { outcome, answer: None });
                    // The running turn is another client's, and goes on.
                    if let Some(work) = running {
                        self.emit(EventKind::WorkStarted(work));
                    }
                }
                responder.respond(Ok(OpOutput::HandedBack(reason)));
            }
            Op::NewSession | Op::OpenSession(_) => {
                responder.respond(Err(format!("The session is not changed. {reason}").into()));
            }
            // These change only what events tell, so nobody waits for their reply.
            Op::Sync | Op::ListSessions | Op::CheckModel | Op::SaveView(..) | Op::Answer(..) => self.notify(notice),
            _ => responder.respond(Err(reason.into())),
        }
    }
}
