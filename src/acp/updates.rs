//! Events as `session/update`s. ACP can add to a message but take nothing back.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{self as acp, ContentChunk, SessionUpdate};

use super::calls;
use crate::protocol::*;

pub struct Updates {
    /// On the agent's machine.
    pub workspace: PathBuf,
    pub calls: Calls,
    /// What has been sent of the reply being received.
    streamed: Reply,
    /// A message of the agent's has begun, so the next needs a gap.
    last_chunk: Option<Channel>,
    /// The prompt's own entry has yet to come, and is echoed already.
    pub skips_request: bool,
    pub plan: Vec<PlanStep>,
    ready: Vec<SessionUpdate>,
}

pub fn commands(status: &Status) -> SessionUpdate {
    let offered = ORDERS.iter().filter(|command| command.needs.is_among(&status.capabilities));
    let describe = |command: &Command<_>| {
        let hint = (!command.argument.is_empty()).then(|| acp::UnstructuredCommandInput::new(command.argument));
        acp::AvailableCommand::new(command.names[0], command.help_with(&status.harnesses))
            .input(hint.map(acp::AvailableCommandInput::Unstructured))
    };
    let mut commands: Vec<_> = offered.map(describe).collect();
    for prompt in &status.prompts.listed {
        let hint = (!prompt.argument.is_empty()).then(|| acp::UnstructuredCommandInput::new(&prompt.argument));
        let command = acp::AvailableCommand::new(&prompt.name, &prompt.description);
        commands.push(command.input(hint.map(acp::AvailableCommandInput::Unstructured)));
    }
    SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands))
}

pub fn plan(steps: &[PlanStep]) -> SessionUpdate {
    let entry = |PlanStep { step, status }: &PlanStep| {
        let status = match status {
            StepStatus::Pending => acp::PlanEntryStatus::Pending,
            StepStatus::InProgress => acp::PlanEntryStatus::InProgress,
            StepStatus::Completed => acp::PlanEntryStatus::Completed,
        };
        acp::PlanEntry::new(step, acp::PlanEntryPriority::Medium, status)
    };
    SessionUpdate::Plan(acp::Plan::new(steps.iter().map(entry).collect()))
}

impl Updates {
    pub fn new(status: &Status, plan: Vec<PlanStep>) -> Self {
        let (calls, streamed, last_chunk, skips_request, ready) = Default::default();
        Self { workspace: status.workspace.as_str().into(), calls, streamed, last_chunk, skips_request, plan, ready }
    }

    pub fn take(&mut self) -> Vec<SessionUpdate> {
        std::mem::take(&mut self.ready)
    }

    pub fn echo(&mut self, text: &str) {
        self.last_chunk = None;
        self.ready.push(SessionUpdate::UserMessageChunk(ContentChunk::new(text.into())));
    }

    /// `is_new` says that it starts a message. Clients join chunks, so one message would run into the next.
    fn chunk(&mut self, channel: Channel, text: &str, is_new: bool) {
        if text.is_empty() {
            return;
        }
        let gap = if self.last_chunk.replace(channel) == Some(channel) && is_new { "\n\n" } else { "" };
        let chunk = ContentChunk::new(format!("{gap}{text}").into());
        self.ready.push(match channel {
            Channel::Text => SessionUpdate::AgentMessageChunk(chunk),
            Channel::Reasoning => SessionUpdate::AgentThoughtChunk(chunk),
        });
    }

    fn notice(&mut self, Notice { level, text }: &Notice) {
        match level {
            Level::Error => self.chunk(Channel::Text, &format!("Error: {text}"), true),
            _ => self.chunk(Channel::Reasoning, text, true),
        }
    }

    pub fn follow(&mut self, kind: &EventKind) {
        match kind {
            EventKind::Delta { channel, text, .. } => {
                let sent = if *channel == Channel::Text { &self.streamed.text } else { &self.streamed.reasoning };
                self.chunk(*channel, text, sent.is_empty());
                self.streamed.extend(*channel, text);
            }
            EventKind::Called { entry, arguments } => self.calls.expect(*entry, arguments.clone()),
            EventKind::Entry(entry) => self.entry(entry),
            EventKind::Notice(notice) => self.notice(notice),
            EventKind::Returned(request) => self.notice(&Notice::returned(request)),
            EventKind::Remark(text) => self.chunk(Channel::Text, text, true),
            EventKind::Response(Err(reason)) => self.notice(&Notice::error(reason)),
            EventKind::Response(Ok(Response::Done(text))) => self.chunk(Channel::Text, text, true),
            EventKind::Response(Ok(response)) => {
                self.chunk(Channel::Text, &fenced("", &response.text()), true);
                response.caveats().iter().for_each(|caveat| self.chunk(Channel::Text, caveat, true));
            }
            EventKind::Agenda(agenda) if agenda.plan != self.plan => {
                self.plan.clone_from(&agenda.plan);
                self.ready.push(plan(&self.plan));
            }
            EventKind::TurnEnded { .. } => self.abandon_calls(),
            _ => {}
        }
    }

    fn abandon_calls(&mut self) {
        let failed = |entry| SessionUpdate::ToolCallUpdate(calls::status(call_id(entry), acp::ToolCallStatus::Failed));
        self.ready.extend(self.calls.abandon().map(failed));
    }

    pub fn entry(&mut self, Entry { id, body, .. }: &Entry) {
        match body {
            Body::Request(_) if std::mem::take(&mut self.skips_request) => {}
            Body::Request(text) => self.echo(text),
            Body::Reply(reply) if reply.state != ReplyState::Receiving => {
                let sent = std::mem::take(&mut self.streamed);
                for (channel, whole, sent) in
                    [(Channel::Reasoning, &reply.reasoning, sent.reasoning), (Channel::Text, &reply.text, sent.text)]
                {
                    self.chunk(channel, whole.strip_prefix(&sent).unwrap_or_default(), sent.is_empty());
                }
                let label = reply.state.label().filter(|_| !reply.text.is_empty());
                label.into_iter().for_each(|label| self.chunk(Channel::Reasoning, label, true));
            }
            Body::Tool(card) => {
                for phase in self.calls.follow(*id, card) {
                    self.last_chunk = None;
                    self.ready.push(match phase {
                        Phase::Begins(arguments) => {
                            SessionUpdate::ToolCall(calls::begins(*id, card, arguments, &self.workspace))
                        }
                        Phase::Runs => {
                            SessionUpdate::ToolCallUpdate(calls::status(call_id(*id), acp::ToolCallStatus::InProgress))
                        }
                        Phase::Ends(_) => SessionUpdate::ToolCallUpdate(calls::ends(*id, card, &self.workspace)),
                    });
                }
            }
            Body::Notice(notice) => self.notice(notice),
            Body::Quote(Quote { heading, text, .. }) => {
                self.chunk(Channel::Text, &format!("{heading}\n\n{text}"), true)
            }
            Body::Reply(_) | Body::Summary(_) => {}
        }
    }
}
