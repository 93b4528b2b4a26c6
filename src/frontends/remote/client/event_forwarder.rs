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
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Turn {
    #[default]
    None,
    /// The client waits for an end, though nothing has started yet.
    Requested,
    Running,
}

/// The session, status and turn as the client has last been told them.
#[derive(Default)]
pub struct ClientState {
    pub session: SessionId,
    pub status: Status,
    pub turn: Turn,
    /// The id of the last work that has started.
    pub work: WorkId,
    /// The turn is this client's, and not that of another on the same server.
    pub owns_turn: bool,
    pub approval: Option<Approval>,
    pub has_entries: bool,
    /// The reasons that have been given for the present outage.
    outage_reasons: Vec<String>,
    sequence: u64,
}

/// Sends events to the local client, and tracks the state that they give it.
pub struct EventForwarder {
    pub events: EventSender,
    shown: Mutex<ClientState>,
    can_ask: bool,
}

impl EventForwarder {
    pub fn new(events: EventSender, status: Status, can_ask: bool) -> Self {
        Self { events, shown: Mutex::new(ClientState { status, ..ClientState::default() }), can_ask }
    }

    pub fn shown(&self) -> MutexGuard<'_, ClientState> {
        self.shown.lock()
    }

    pub fn emit(&self, kind: EventKind) {
        let shown = &mut *self.shown();
        match &kind {
            EventKind::TurnStarted(work) => {
                shown.work.clone_from(work);
                if std::mem::replace(&mut shown.turn, Turn::Running) == Turn::Running {
                    return;
                }
            }
            EventKind::TurnEnded { .. } => (shown.turn, shown.owns_turn) = Default::default(),
            EventKind::ApprovalAsked(approval) => shown.approval = Some(approval.clone()),
            EventKind::ApprovalSettled(_) => shown.approval = None,
            EventKind::SessionOpened(page, _) => shown.has_entries = !page.entries.is_empty(),
            EventKind::Entry(_) => shown.has_entries = true,
            _ => {}
        }
        shown.sequence += 1;
        self.events.send(Event { session: shown.session.clone(), turn: None, sequence: shown.sequence, kind });
    }

    pub fn notify(&self, notice: Notice) {
        self.emit(EventKind::Notice(notice));
    }

    pub fn update_status(&self, update: impl FnOnce(&mut Status)) {
        let before = self.shown().status.clone();
        let mut status = before.clone();
        update(&mut status);
        if status != before {
            self.shown().status = status.clone();
            self.emit(EventKind::Status(status));
        }
    }

    /// Tells the client whether the server can be reached. `trouble` is `None` while it can.
    pub fn show_connection(&self, trouble: Option<String>) {
        let was_lost = self.shown().status.connection == Connection::Lost;
        let connection = if trouble.is_some() { Connection::Lost } else { Connection::Connected };
        self.update_status(|status| status.connection = connection);
        if was_lost != trouble.is_some() && self.shown().turn == Turn::Running {
            let waiting =
                Activity::Progress { title: "Waiting for the server".into(), detail: String::new(), bytes: None };
            self.emit(EventKind::Activity(if was_lost { Activity::Model(String::new()) } else { waiting }));
        }
        // The first reason is often only that the connection has ended. A later one, such as a server that has come
        // back with another token, says what to do.
        let Some(trouble) = trouble else {
            self.shown().outage_reasons.clear();
            if was_lost {
                self.notify(Notice::info("Connected again"));
            }
            return;
        };
        let is_new = !self.shown().outage_reasons.contains(&trouble);
        if is_new && self.shown().outage_reasons.len() < MAX_OUTAGE_REASONS {
            self.notify(Notice::warning(format!("Reconnecting. {trouble}")));
            self.shown().outage_reasons.push(trouble);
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
        let approval = self.shown().approval.take();
        if let Some(approval) = approval {
            self.emit(EventKind::ApprovalSettled(approval.id));
        }
    }

    /// Tells the client that the turn has ended, unless it waits for no end.
    pub fn end_turn(&self, outcome: Outcome, answer: Option<String>) {
        self.withdraw_approval();
        if self.shown().turn != Turn::None {
            self.emit(EventKind::TurnEnded { outcome, answer });
        }
    }

    pub fn say_unconfirmed(&self, trouble: impl std::fmt::Display) {
        self.notify(Notice::warning(format!(
            "The stop is unconfirmed, and the server may still be working. {trouble}"
        )));
    }

    pub fn say_unheard(&self) {
        self.notify(Notice::error("The turn's last events were missed, and how it has ended is not known"));
    }

    /// Notes an op as it comes from the client, and returns it unless it needs no server.
    pub fn receive(&self, op: Op) -> Option<Op> {
        match op {
            Op::Presenting(_) => {}
            Op::ListModels => self.emit(EventKind::Models(Err(NOT_OFFERED.into()))),
            Op::SlashCommand(SlashCommand::Session) => {
                let facts = {
                    let ClientState { session, status, .. } = &*self.shown();
                    vec![
                        InfoRow::new("Id", session),
                        InfoRow::new("Server", &status.server),
                        InfoRow::new("Workspace", &status.workspace),
                    ]
                };
                self.emit(EventKind::Response(Ok(Response::sheet("Session", vec![("This session", facts)]))));
            }
            Op::Submit { .. } if self.shown().turn == Turn::None => {
                self.shown().turn = Turn::Requested;
                return Some(op);
            }
            op => return Some(op),
        }
        None
    }

    /// Answers an op that a cancel has kept from the server.
    pub fn withdraw(&self, op: Op) {
        self.decline(op, Notice::warning("Stopped before it was sent"), Outcome::Stopped);
    }

    /// Answers an op that was not carried out.
    pub fn fail(&self, op: Op, reason: impl ToString) {
        self.decline(op, Notice::error(reason.to_string()), Outcome::Failed);
    }

    pub fn decline(&self, op: Op, notice: Notice, outcome: Outcome) {
        let reason = notice.text.clone();
        match op {
            Op::Submit { text, delivery, .. } => {
                self.emit(EventKind::Returned(text));
                self.notify(notice);
                let (turn, work) = {
                    let shown = self.shown();
                    (shown.turn, shown.work.clone())
                };
                if turn == Turn::Requested || (turn == Turn::Running && delivery.is_none()) {
                    self.emit(EventKind::TurnEnded { outcome, answer: None });
                    // The running turn is another client's, and goes on.
                    (turn == Turn::Running).then(|| self.emit(EventKind::TurnStarted(work)));
                }
            }
            Op::NewSession | Op::OpenSession(_) => {
                self.emit(EventKind::Response(Err(format!("The session is not changed. {reason}"))))
            }
            Op::SlashCommand(_) | Op::DeleteSession(_) => self.emit(EventKind::Response(Err(reason))),
            Op::Input(_) => self.emit(EventKind::Receipt(Err(reason.into()))),
            Op::ReadEntries { .. } => self.emit(EventKind::EntriesRead(Err(reason))),
            Op::ReadDocument(_) => self.emit(EventKind::Document(Err(reason))),
            Op::Mark(number) => self.emit(EventKind::Mark(number)),
            _ => self.notify(notice),
        }
    }
}
