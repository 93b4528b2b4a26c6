//! A `session/prompt`, of which each session runs one at a time.

use agent_client_protocol_schema::v1 as acp;
use agent_client_protocol_schema::v1::StopReason;
use serde_json::{Value, json};

use super::calls;
use super::channel::AgentConnection;
use super::rpc::{Output, failed};
use super::updates::Updates;
use crate::protocol::*;

pub type PromptResult = Result<acp::PromptResponse, acp::Error>;

/// A running prompt, which follows the agent's events until it has a result for the editor.
pub struct Prompt {
    pub session: SessionId,
    op: OpId,
    updates: Updates,
    /// The pending approval, with the id under which the client was asked.
    approval: Option<(String, Approval)>,
    /// An editor shows a permission on a call, so one is made up for an approval that has none, such as an undo's.
    /// It comes with the status that it is to end with.
    stand_in: Option<(String, acp::ToolCallStatus)>,
    is_cancelled: bool,
    /// The prompt has produced an entry. A command's work may have nothing but its answer to show.
    has_said: bool,
    error: Option<String>,
    /// What cut the last turn short, if anything did.
    stop_cause: Option<StopCause>,
    /// The agent has taken the request out of the model's history.
    was_returned: bool,
}

pub fn send(session: &SessionId, updates: impl IntoIterator<Item = acp::SessionUpdate>, output: &Output) {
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
    /// Sends `op` to the agent, and shows the `warnings` first.
    pub fn start(op: Op, warnings: &[Notice], agent: &AgentConnection, output: &Output) -> Result<Self, acp::Error> {
        let session = agent.state.session.clone();
        let mut updates = Updates::new(&agent.state.status, agent.state.agenda.plan.clone());
        updates.skips_request = match &op {
            Op::Command(invocation) => invocation.kind == CommandKind::Request,
            _ => true,
        };
        let op = agent.send(op.in_session(&session))?;
        for warning in warnings {
            updates.notice(warning);
        }
        send(&session, updates.take(), output);
        Ok(Self {
            session,
            op,
            updates,
            approval: None,
            stand_in: None,
            is_cancelled: false,
            has_said: false,
            error: None,
            stop_cause: None,
            was_returned: false,
        })
    }

    pub fn cancel(&mut self, agent: &AgentConnection) {
        self.is_cancelled = true;
        self.approval = None;
        // If the agent is gone, its link says so.
        let _ = agent.send(Op::Cancel(AfterCancel::Hold));
    }

    pub fn answer(&mut self, id: &Value, result: &Value, agent: &AgentConnection) {
        if let Some((_, approval)) = self.approval.take_if(|(asked, _)| id == asked) {
            let answer = calls::answer(result, &approval);
            if let Some((_, status)) = &mut self.stand_in
                && !matches!(answer, ApprovalDecision::Refuse(_))
            {
                *status = acp::ToolCallStatus::Completed;
            }
            let _ = agent.send(Op::Answer(approval.id, answer).in_session(&self.session));
        }
    }

    /// Returns the prompt's result, once there is one. `agent` has seen the message already.
    pub fn follow(&mut self, message: &AgentMessage, agent: &AgentConnection, output: &Output) -> Option<PromptResult> {
        match message {
            AgentMessage::Event(event) => return self.follow_event(&event.kind, agent, output),
            AgentMessage::Reply(OpReply { id, result }) if *id == self.op => match result {
                Ok(OpOutput::Command(command_output)) => self.updates.command_output(command_output),
                Err(failure) => self.updates.notice(&Notice::error(failure.to_string())),
                Ok(_) => return None,
            },
            _ => return None,
        }
        send(&self.session, self.updates.take(), output);
        // A command that has started work ends as a turn does.
        (!agent.state.is_working()).then(|| self.stop_reason(Outcome::Complete, true).map(acp::PromptResponse::new))
    }

    fn follow_event(&mut self, kind: &EventKind, agent: &AgentConnection, output: &Output) -> Option<PromptResult> {
        self.updates.follow(kind);
        match kind {
            EventKind::Entry(Entry { body: Body::Notice(notice), .. }) | EventKind::Notice(notice)
                if notice.level == Level::Error =>
            {
                self.error = Some(notice.text.clone())
            }
            EventKind::Entry(entry) => {
                self.has_said = true;
                if let Body::Summary(summary) = &entry.body {
                    self.stop_cause = summary.record.as_ref().and_then(|record| record.stop_cause);
                }
            }
            EventKind::Returned(_) => self.was_returned = true,
            EventKind::WorkEnded { answer: Some(answer), .. } if !self.has_said => {
                self.updates.follow(&EventKind::Remark(answer.clone()))
            }
            _ => {}
        }
        send(&self.session, self.updates.take(), output);
        match kind {
            // ACP v1 has no form that every client shows.
            EventKind::ApprovalAsked(Approval { id, subject: ApprovalRequest::Questions(_), .. }) => {
                _ = agent.send(Op::Answer(*id, ApprovalDecision::NobodyToAsk))
            }
            EventKind::ApprovalAsked(approval) if !self.is_cancelled => self.ask(approval, output),
            EventKind::ApprovalSettled(_) => {
                if let Some((id, status)) = self.stand_in.take() {
                    send(&self.session, [acp::SessionUpdate::ToolCallUpdate(calls::status(id, status))], output);
                }
                self.approval = None;
            }
            EventKind::WorkEnded { outcome, answer } => {
                return Some(self.stop_reason(*outcome, answer.is_some()).map(acp::PromptResponse::new));
            }
            _ => {}
        }
        None
    }

    fn ask(&mut self, approval: &Approval, output: &Output) {
        let call = self.updates.call_awaiting_approval();
        let id = call.map_or_else(|| format!("approval_{}", fresh_id()), call_id);
        let request = calls::permission(&self.session, id.clone(), approval, &self.updates.workspace);
        if call.is_none() {
            let mut stand_in = acp::ToolCall::new(id.clone(), "");
            stand_in.update(request.tool_call.fields.clone());
            send(&self.session, [acp::SessionUpdate::ToolCall(stand_in)], output);
            self.stand_in = Some((id, acp::ToolCallStatus::Failed));
        }
        let request_id = output.request("session/request_permission", request);
        self.approval = Some((request_id, approval.clone()));
    }

    /// Returns ACP's reason for the end of a turn, or an error if the protocol has none for it.
    fn stop_reason(&self, outcome: Outcome, has_answer: bool) -> Result<StopReason, acp::Error> {
        if self.is_cancelled || outcome == Outcome::Stopped {
            return Ok(StopReason::Cancelled);
        }
        match self.stop_cause {
            _ if outcome == Outcome::Complete => Ok(StopReason::EndTurn),
            Some(StopCause::StepLimit) => Ok(StopReason::MaxTurnRequests),
            Some(StopCause::TokenLimit) => Ok(StopReason::MaxTokens),
            // This reason says that the model has forgotten the whole turn, and Zed removes it from the screen.
            Some(StopCause::Refusal) if self.was_returned => Ok(StopReason::Refusal),
            _ if has_answer => Ok(StopReason::EndTurn),
            _ => Err(failed(self.error.as_deref().unwrap_or("The turn has failed"))),
        }
    }
}
