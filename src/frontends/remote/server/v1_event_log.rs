//! The current turn as protocol 1 tells it: whole messages, which clients poll for.

use serde_json::{Value, json};

use crate::frontends::remote::message::{self, message};
use crate::protocol::*;

/// What the client that starts a turn can take.
#[derive(Clone, Copy, Default)]
pub struct ClientFeatures {
    pub has_tool_events: bool,
    /// The turn opens with a queued message, not with the prompt.
    pub echoes_first_request: bool,
}

/// The numbered events of the latest turn, for clients of protocol 1 to poll.
#[derive(Default)]
pub struct V1EventLog {
    pub next_features: ClientFeatures,
    features: ClientFeatures,
    /// The id of the running work, or `None` once the turn is complete.
    work: Option<WorkId>,
    events: Vec<Value>,
    calls: Calls,
    /// The goal's state as this turn has left it, if the turn has worked on one.
    goal: Option<GoalState>,
}

pub fn approval_id(work: &WorkId, approval: ApprovalId) -> String {
    format!("{}_{}", work.0, approval.0)
}

impl V1EventLog {
    pub fn after(&self, cursor: u64) -> Value {
        let event = usize::try_from(cursor).ok().and_then(|index| self.events.get(index));
        event.cloned().unwrap_or_else(|| json!({"event": "none"}))
    }

    /// Logs a command that is answered without any work as a whole turn, and returns that turn's id.
    pub fn log_instant_turn(&mut self, response: Result<String, String>) -> WorkId {
        let work = WorkId(fresh_id());
        self.begin(work.clone());
        let outcome = if response.is_ok() { Outcome::Complete } else { Outcome::Failed };
        self.push(message::of_notice(&response.map_or_else(Notice::error, Notice::info)));
        self.end(outcome);
        work
    }

    fn begin(&mut self, work: WorkId) {
        *self = Self { features: self.next_features, work: Some(work), ..Self::default() };
    }

    fn end(&mut self, outcome: Outcome) {
        let (status, code) = match outcome {
            Outcome::Complete if self.goal == Some(GoalState::Complete) => ("Goal complete", 0),
            Outcome::Complete => ("Ready", 0),
            Outcome::Stopped => ("Stopped", 130),
            Outcome::Blocked | Outcome::Failed | Outcome::Interrupted => ("Error", 1),
        };
        self.push(json!({"event": "status", "status": status}));
        self.push(json!({"event": "complete", "exit_code": code}));
        self.work = None;
    }

    fn push(&mut self, mut event: Value) {
        event["seq"] = (self.events.len() + 1).into();
        self.events.push(event);
    }

    pub fn follow(&mut self, kind: &EventKind) {
        match (kind, &self.work) {
            (EventKind::WorkStarted(work), _) => {
                self.begin(work.clone());
                self.push(json!({"event": "status", "status": "Working"}));
            }
            (_, None) => {}
            (EventKind::WorkEnded { outcome, .. }, _) => self.end(*outcome),
            (EventKind::Called { entry, arguments }, _) => self.calls.expect(*entry, arguments.clone()),
            (EventKind::Entry(Entry { id, body, .. }), _) => self.entry(*id, body),
            (EventKind::Returned(request), _) => self.push(message::of_notice(&Notice::returned(request))),
            (EventKind::Notice(notice), _) => self.push(message::of_notice(notice)),
            (EventKind::Agenda(Agenda { goal: Some(goal), .. }), _) if goal.is_running() || self.goal.is_some() => {
                self.goal = Some(goal.state)
            }
            (EventKind::ApprovalAsked(Approval { id, subject, .. }), Some(work)) => {
                let kind = if matches!(subject, ApprovalRequest::Command { .. }) { "command" } else { "external" };
                let id = approval_id(work, *id);
                let text = subject.text();
                self.push(json!({"event": "approval_required", "id": id, "kind": kind, "command": text}));
            }
            _ => {}
        }
    }

    fn entry(&mut self, id: EntryId, body: &Body) {
        match body {
            Body::Request(_) if !std::mem::replace(&mut self.features.echoes_first_request, true) => {}
            Body::Tool(card) if self.features.has_tool_events => {
                for phase in self.calls.follow(id, card) {
                    self.push(tool_event(id, card, phase));
                }
            }
            _ if body.is_in_progress() => {}
            _ => {
                let Some(event) = message::of_body(body) else { return };
                self.push(event);
                if let Body::Reply(reply) = body
                    && let Some(label) = reply.state.label()
                {
                    self.push(message("system", label, ""));
                }
            }
        }
    }
}

fn tool_event(id: EntryId, card: &ToolCard, phase: Phase) -> Value {
    let is_over = matches!(phase, Phase::Ends(_));
    let (phase, arguments) = match phase {
        Phase::Begins(arguments) => ("begin", arguments),
        Phase::Runs => ("running", json!({})),
        Phase::Ends(arguments) => ("complete", arguments),
    };
    let (result, diff) = if is_over { (card.result(), unified(card.changes())) } else { Default::default() };
    json!({
        "event": "tool", "phase": phase, "tool_call_id": call_id(id), "name": card.name,
        "args": arguments.to_string(), "result": result, "succeeded": u8::from(is_over && card.state == ToolState::Done),
        "diff": diff,
    })
}
