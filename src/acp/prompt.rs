//! The one `session/prompt` that runs at a time.

use agent_client_protocol_schema::v1::{self as acp, StopReason};
use serde_json::{Value, json};

use super::calls;
use super::rpc::{Output, failed};
use super::sessions::Post;
use super::updates::Updates;
use crate::protocol::*;

pub struct Prompt {
    pub request: Value,
    pub session: SessionId,
    updates: Updates,
    /// With the id under which the client was asked.
    approval: Option<(String, Approval)>,
    /// An editor shows a permission on a call, so one is made up for an approval that has none, such as an undo's.
    stand_in: Option<acp::ToolCallId>,
    is_cancelled: bool,
    /// A command's work may have nothing but its answer to show.
    has_said: bool,
    error: Option<String>,
}

pub fn send(session: &SessionId, updates: impl IntoIterator<Item = acp::SessionUpdate>, output: &mut Output) {
    for update in updates {
        let mut params = json!(acp::SessionNotification::new(session.0.clone(), update));
        // The schema's types leave a default out, and zcoder's clients expect to see it.
        if let Some(call) = params["update"].as_object_mut().filter(|update| update["sessionUpdate"] == "tool_call") {
            call.entry("kind").or_insert("other".into());
            call.entry("status").or_insert("pending".into());
        }
        output.notify("session/update", params);
    }
}

impl Prompt {
    pub fn start(request: Value, op: Op, text: &str, post: &Post, output: &mut Output) -> Result<Self, acp::Error> {
        let (session, mut updates) = (post.session.clone(), Updates::new(&post.status, post.plan.clone()));
        updates.skips_request = match &op {
            Op::Order(order) => order.holds_request() || matches!(order, Order::Goal(GoalOrder::Resume(_))),
            _ => true,
        };
        post.send(op)?;
        updates.echo(text);
        send(&session, updates.take(), output);
        Ok(Self {
            request,
            session,
            updates,
            approval: None,
            stand_in: None,
            is_cancelled: false,
            has_said: false,
            error: None,
        })
    }

    pub fn cancel(&mut self, post: &Post) {
        (self.is_cancelled, self.approval) = (true, None);
        // If the agent is gone, its link says so.
        let _ = post.send(Op::Cancel(AfterCancel::Hold));
    }

    pub fn answer(&mut self, id: &Value, result: Value, post: &Post) {
        if let Some((_, approval)) = self.approval.take_if(|(asked, _)| id == asked) {
            let _ = post.send(Op::Answer(approval.id, calls::answer(&result, &approval)));
        }
    }

    /// Returns the prompt's result, once there is one. `post` has seen the event already.
    pub fn follow(
        &mut self,
        kind: &EventKind,
        post: &Post,
        output: &mut Output,
    ) -> Option<Result<acp::PromptResponse, acp::Error>> {
        self.updates.follow(kind);
        match kind {
            EventKind::Entry(Entry { body: Body::Notice(notice), .. }) | EventKind::Notice(notice)
                if notice.level == Level::Error =>
            {
                self.error = Some(notice.text.clone())
            }
            EventKind::Entry(_) => self.has_said = true,
            EventKind::TurnEnded { answer: Some(answer), .. } if !self.has_said => {
                self.updates.follow(&EventKind::Remark(answer.clone()))
            }
            _ => {}
        }
        send(&self.session, self.updates.take(), output);
        let ended =
            |reason| Some(Ok(acp::PromptResponse::new(if self.is_cancelled { StopReason::Cancelled } else { reason })));
        match kind {
            // ACP v1 has no form that every client shows.
            EventKind::ApprovalAsked(Approval { id, subject: Subject::Questions(_), .. }) => {
                _ = post.send(Op::Answer(*id, Answer::NobodyToAsk))
            }
            EventKind::ApprovalAsked(approval) if !self.is_cancelled => {
                let id = format!("permission_{}", fresh_id());
                let request =
                    calls::permission(&self.session, self.updates.calls.current(), approval, &self.updates.workspace);
                if self.updates.calls.current().is_none() {
                    let call = acp::ToolCall::new(
                        self.stand_in.insert(request.tool_call.tool_call_id.clone()).clone(),
                        "approval",
                    );
                    send(&self.session, [acp::SessionUpdate::ToolCall(call)], output);
                }
                output.request(&id, "session/request_permission", request);
                self.approval = Some((id, approval.clone()));
            }
            EventKind::ApprovalSettled(_) => {
                let done = |id| calls::status(id, acp::ToolCallStatus::Completed);
                send(&self.session, self.stand_in.take().map(done).map(acp::SessionUpdate::ToolCallUpdate), output);
                self.approval = None;
            }
            EventKind::TurnEnded { outcome: Outcome::Stopped, .. } => return ended(StopReason::Cancelled),
            EventKind::TurnEnded { answer: None, outcome, .. }
                if *outcome != Outcome::Complete && !self.is_cancelled =>
            {
                return Some(Err(failed(self.error.take().unwrap_or("The turn has failed".into()))));
            }
            EventKind::TurnEnded { .. } => return ended(StopReason::EndTurn),
            // Work that responds ends as a turn does.
            EventKind::Response(_) if !post.is_working => return ended(StopReason::EndTurn),
            _ => {}
        }
        None
    }
}
