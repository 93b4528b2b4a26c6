//! Events as `session/update`s. ACP can add to a message but take nothing back.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol_schema::v1 as acp;
use agent_client_protocol_schema::v1::{ContentChunk, SessionUpdate};

use super::{calls, content, titles};
use crate::protocol::*;

/// Turns the agent's events into the updates that an editor is sent.
#[derive(Default)]
pub struct Updates {
    /// The workspace's path on the agent's machine.
    pub workspace: PathBuf,
    pub calls: Calls,
    /// What the editor knows of each call that is open.
    shown_calls: HashMap<EntryId, ShownCall>,
    /// What has been sent of the reply being received.
    streamed: Reply,
    /// The last update was a chunk of this kind, so a new message of the same kind needs a gap.
    last_chunk: Option<Chunk>,
    /// The prompt's own entry has yet to come. It is not sent, since the editor shows what its user has typed.
    pub skips_request: bool,
    pub plan: Vec<PlanStep>,
    /// The tokens in use, the size of the window and the cost, as they were last sent.
    usage: Option<(u32, u32, Option<Cost>)>,
    title: Option<String>,
    ready: Vec<SessionUpdate>,
}

struct ShownCall {
    kind: acp::ToolKind,
    title: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Chunk {
    User,
    Agent(Channel),
}

pub fn commands(status: &Status) -> SessionUpdate {
    let describe = |command: &Command<_>| {
        let hint = (!command.argument.is_empty()).then(|| acp::UnstructuredCommandInput::new(&command.argument));
        acp::AvailableCommand::new(command.name(), command.help_with(&status.harnesses))
            .input(hint.map(acp::AvailableCommandInput::Unstructured))
    };
    let commands = CommandRegistry::of_agent(status).offered().map(describe).collect();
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
        Self { workspace: status.workspace.as_str().into(), plan, title: status.title.clone(), ..Self::default() }
    }

    pub fn take(&mut self) -> Vec<SessionUpdate> {
        std::mem::take(&mut self.ready)
    }

    /// Returns the call that an approval is about. There is none for a call such as a sub-agent's, which only stands
    /// for other work: the editor would put the approval's title and content in place of its own.
    pub fn call_awaiting_approval(&self) -> Option<EntryId> {
        let call = self.calls.current()?;
        (self.shown_calls.get(&call)?.kind != acp::ToolKind::Other).then_some(call)
    }

    fn chunk(&mut self, channel: Channel, text: &str, is_new: bool) {
        self.push_chunk(Chunk::Agent(channel), text, is_new);
    }

    /// Queues a chunk of a message. `is_new` says that it starts a message. Clients join chunks, so one message would
    /// run into the next.
    fn push_chunk(&mut self, kind: Chunk, text: &str, is_new: bool) {
        if text.is_empty() {
            return;
        }
        let gap = if self.last_chunk.replace(kind) == Some(kind) && is_new { "\n\n" } else { "" };
        let chunk = ContentChunk::new(format!("{gap}{text}").into());
        self.ready.push(match kind {
            Chunk::User => SessionUpdate::UserMessageChunk(chunk),
            Chunk::Agent(Channel::Text) => SessionUpdate::AgentMessageChunk(chunk),
            Chunk::Agent(Channel::Reasoning) => SessionUpdate::AgentThoughtChunk(chunk),
        });
    }

    pub fn notice(&mut self, Notice { level, text }: &Notice) {
        match level {
            Level::Error => self.chunk(Channel::Text, &format!("Error: {text}"), true),
            _ => self.chunk(Channel::Reasoning, text, true),
        }
    }

    /// Sends the session's title, the fill of the context window and the cost, if they have changed.
    pub fn status(&mut self, status: &Status) {
        if status.title != self.title {
            self.title.clone_from(&status.title);
            self.ready.push(SessionUpdate::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(self.title.clone())));
        }
        if let Some((used, size)) = status.context_used.zip(status.context_window)
            && self.usage != Some((used, size, status.cost))
        {
            self.usage = Some((used, size, status.cost));
            let cost = status.cost.map(|cost| acp::Cost::new(cost.dollars(), "USD"));
            self.ready.push(SessionUpdate::UsageUpdate(acp::UsageUpdate::new(used.into(), size.into()).cost(cost)));
        }
    }

    pub fn follow(&mut self, kind: &EventKind) {
        match kind {
            EventKind::Delta { channel, text, .. } => {
                let sent = if *channel == Channel::Text { &self.streamed.text } else { &self.streamed.reasoning };
                self.chunk(*channel, text, sent.is_empty());
                self.streamed.extend(*channel, text);
            }
            EventKind::Status(status) => self.status(status),
            EventKind::Called { entry, arguments } => self.calls.expect(*entry, arguments.clone()),
            EventKind::Entry(entry) => self.entry(entry),
            EventKind::Notice(notice) => self.notice(notice),
            EventKind::Activity(Activity::Retrying(Retry { reason, pause, .. })) => {
                let seconds = pause.as_secs_f64().ceil();
                self.notice(&Notice::warning(format!("Trying again in {seconds} s. {reason}")));
            }
            EventKind::Returned(request) => self.notice(&Notice::returned(request)),
            EventKind::Remark(text) => self.chunk(Channel::Text, text, true),
            EventKind::Agenda(agenda) if agenda.plan != self.plan => {
                self.plan.clone_from(&agenda.plan);
                self.ready.push(plan(&self.plan));
            }
            EventKind::WorkEnded { .. } => self.abandon_calls(),
            _ => {}
        }
    }

    pub fn command_output(&mut self, output: &CommandOutput) {
        match output {
            CommandOutput::Done(text) => self.chunk(Channel::Text, text, true),
            output => self.chunk(Channel::Text, &fenced("", &output.text()), true),
        }
        for caveat in output.caveats() {
            self.chunk(Channel::Text, caveat, true);
        }
    }

    fn abandon_calls(&mut self) {
        let failed = |entry| SessionUpdate::ToolCallUpdate(calls::status(call_id(entry), acp::ToolCallStatus::Failed));
        self.ready.extend(self.calls.abandon().map(failed));
    }

    fn card(&mut self, id: EntryId, card: &ToolCard, pictures: &[Attachment]) {
        // A patch learns its files only after its call has been announced.
        if let Some(shown) = self.shown_calls.get_mut(&id) {
            let title = titles::of_call(card, shown.kind);
            if title != shown.title && card.state == ToolState::Pending {
                shown.title.clone_from(&title);
                let mut update = calls::status(call_id(id), acp::ToolCallStatus::Pending);
                update.fields.title = Some(title);
                self.ready.push(SessionUpdate::ToolCallUpdate(update));
            }
        }
        for phase in self.calls.follow(id, card) {
            self.last_chunk = None;
            let update = match phase {
                Phase::Begins(arguments) => {
                    let call = calls::begins(id, card, arguments, &self.workspace);
                    self.shown_calls.insert(id, ShownCall { kind: call.kind, title: call.title.clone() });
                    SessionUpdate::ToolCall(call)
                }
                Phase::Runs => {
                    SessionUpdate::ToolCallUpdate(calls::status(call_id(id), acp::ToolCallStatus::InProgress))
                }
                Phase::Ends(_) => {
                    self.shown_calls.remove(&id);
                    SessionUpdate::ToolCallUpdate(calls::ends(id, card, pictures, &self.workspace))
                }
            };
            self.ready.push(update);
        }
    }

    pub fn entry(&mut self, Entry { id, body, attachments, .. }: &Entry) {
        match body {
            Body::Request(_) if std::mem::take(&mut self.skips_request) => {}
            Body::Request(text) => {
                self.push_chunk(Chunk::User, text, true);
                let images = attachments.iter().filter_map(content::image);
                self.ready.extend(images.map(|image| SessionUpdate::UserMessageChunk(ContentChunk::new(image))));
            }
            Body::Reply(reply) if reply.state != ReplyState::Receiving => {
                let sent = std::mem::take(&mut self.streamed);
                for (channel, whole, sent) in
                    [(Channel::Reasoning, &reply.reasoning, sent.reasoning), (Channel::Text, &reply.text, sent.text)]
                {
                    self.chunk(channel, whole.strip_prefix(&sent).unwrap_or_default(), sent.is_empty());
                }
                let label = reply.state.label().filter(|_| !reply.text.is_empty());
                if let Some(label) = label {
                    self.chunk(Channel::Reasoning, label, true);
                }
            }
            Body::Tool(card) => self.card(*id, card, attachments),
            Body::Notice(notice) => self.notice(notice),
            Body::Quote(Quote { heading, text, .. }) => {
                self.chunk(Channel::Text, &format!("{heading}\n\n{text}"), true)
            }
            Body::Reply(_) | Body::Summary(_) => {}
        }
    }
}
