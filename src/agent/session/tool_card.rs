//! The card of one call, which follows its progress.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::SessionHandle;
use super::journal::{JournalState, Observed};
use super::redaction::redact_diffs;
use crate::agent::models::active_model::RareTools;
use crate::agent::services::ClientMode;
use crate::agent::trace::Span;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::agent::user_hooks::CallGate;
use crate::protocol::*;
use crate::tools::{self, AgentAction, CallHooks, CommandSpec, Context, Supervisor, ToolOutput};
use crate::workspace::process::live_command::Progress;
use crate::workspace::snapshots::{ChangeScope, ShellUse};

/// Supervises one running call, and keeps its card in the transcript up to date.
pub struct Card<'a> {
    gate: CallGate<'a>,
    cx: &'a TurnContext,
    id: EntryId,
    card: Mutex<ToolCard>,
    span: OnceLock<Span>,
    observed: Mutex<Observed>,
    /// The line of the command that the call is running, if it runs one.
    command: Mutex<Option<String>>,
}

impl<'a> Card<'a> {
    /// Follows a card that is in the transcript already, as the entry `id`.
    pub fn new(cx: &'a TurnContext, id: EntryId, card: ToolCard) -> Self {
        Self {
            gate: CallGate::new(cx),
            cx,
            id,
            card: Mutex::new(card),
            span: OnceLock::new(),
            observed: Mutex::default(),
            command: Mutex::default(),
        }
    }

    /// Adds a card to the transcript, for work that no model has called for.
    pub fn add(cx: &'a TurnContext, card: ToolCard) -> Self {
        let id = cx.journal().lock().add(Body::Tool(card.clone()));
        Self::new(cx, id, card)
    }

    /// Shows the call as the current activity, and starts its span in the trace.
    pub fn announce(&self, arguments: &Value) {
        let card = self.card.lock().clone();
        self.span.get_or_init(|| self.cx.model.tracer.call(self.cx.model.role.name(), &card, arguments));
        self.cx.journal().lock().emit(EventKind::Activity(Activity::Tool(card.name)));
    }

    fn update(&self, change: impl FnOnce(&mut ToolCard)) {
        let mut card = self.card.lock();
        let before = card.clone();
        change(&mut card);
        if *card != before {
            self.cx.journal().lock().replace(self.id, Body::Tool(card.clone()));
        }
    }

    pub fn close(self, tool_output: &ToolOutput, journal: &mut JournalState) {
        if let Some(span) = self.span.into_inner() {
            span.reported(tool_output);
        }
        let card = self.card.into_inner();
        journal.replace_with(self.id, Body::Tool(closed(card, tool_output)), tool_output.pictures.clone());
        for picture in &tool_output.pictures {
            journal.keep_attachment(picture.clone());
        }
        let observed = self.observed.into_inner();
        journal.update_log(|log| log.add_call(tool_output, &observed));
    }
}

pub fn closed(card: ToolCard, tool_output: &ToolOutput) -> ToolCard {
    let StyledOutput { text: output, color_spans } =
        tool_output.shown.clone().unwrap_or_else(|| StyledOutput::plain(&tool_output.text));
    let mut diffs = tool_output.diffs.clone();
    redact_diffs(&mut diffs);
    ToolCard {
        state: if tool_output.succeeded { ToolState::Done } else { ToolState::Failed },
        outcome: tool_output.outcome.clone(),
        starts_open: tool_output.shown.is_some(),
        elapsed: tool_output.elapsed,
        wanted: None,
        is_model_mistake: tool_output.is_model_mistake,
        detail: Some(ToolDetail {
            output,
            color_spans,
            excerpt: tool_output.excerpt.clone(),
            diffs,
            is_secret: tool_output.is_secret,
        }),
        ..card
    }
}

#[async_trait]
impl Supervisor for Card<'_> {
    fn approver(&self) -> &dyn tools::Approver {
        &self.gate
    }

    fn call_hooks(&self) -> Option<&dyn CallHooks> {
        self.gate.has_hooks().then_some(&self.gate)
    }

    fn rewritten(&self, call: &ToolCall) {
        let tools::Summary { subject, others } = tools::summarise(call);
        self.update(|card| {
            card.subject = subject;
            card.arguments = others;
        });
    }

    fn planned(&self, diffs: &[FileDiff]) {
        let paths = || diffs.iter().map(|diff| diff.path.as_str()).collect::<Vec<_>>().join(", ");
        self.update(|card| card.subject = if card.subject.is_empty() { paths() } else { card.subject.clone() });
    }

    async fn snapshot_ahead(&self) -> bool {
        self.cx.recorder.begin_step(ChangeScope::Everything, &self.cx.tool_context.cancel).await
    }

    async fn starting(&self, scope: Option<ChangeScope>) {
        if let Some(scope) = scope {
            self.cx.recorder.before_change(scope, &self.cx.tool_context.cancel).await;
            self.announce(&Value::Null);
        }
        self.cx
            .journal()
            .root()
            .lock()
            .update_status(|status| status.policy = self.cx.tool_context.tool_state.policy());
        self.update(|card| card.state = ToolState::Running);
    }

    fn show_running(&self, command: Option<RunningCommand>) {
        if let Some(RunningCommand { line, .. }) = &command {
            *self.command.lock() = Some(line.clone());
        }
        self.cx.journal().root().lock().update_status(|status| status.running = command.map(Box::new));
    }

    fn progress(&self, Progress { printed, elapsed, wanted }: Progress) {
        // The card of a sub-agent shows progress too, while the running command is that of another card.
        if self.command.lock().is_some() {
            self.cx.journal().root().lock().update_status(|status| {
                if let Some(running) = &mut status.running {
                    running.wanted = wanted;
                }
            });
        }
        self.update(|card| {
            card.wanted = wanted;
            // The time is in whole seconds, so that a silent command costs one frame a second.
            card.starts_open = true;
            card.elapsed = Some(Duration::from_secs(elapsed.as_secs()));
            card.detail =
                Some(ToolDetail { output: printed.text, color_spans: printed.color_spans, ..ToolDetail::default() });
        });
    }

    async fn finished(&self) {
        let shell_use = ShellUse { command: self.command.lock().take(), shells: self.cx.services().shells.activity() };
        let mut latest = self.cx.recorder.after_change(shell_use).await;
        let mut observed = self.observed.lock();
        // A command that the sandbox has blocked may run a second time.
        if let (Observed::Changed(files), Observed::Changed(earlier)) = (&mut latest, &mut *observed) {
            files.append(earlier);
        }
        *observed = latest;
    }

    fn may_detach(&self) -> anyhow::Result<()> {
        // A background task's end would start a turn that does not belong to the sub-agent or the relayed task.
        let is_own_work = !self.cx.journal().is_sub_agent() && !matches!(self.cx.origin, Origin::Relay(_));
        anyhow::ensure!(is_own_work, "this task cannot leave anything running. Run it without background.");
        anyhow::ensure!(
            self.cx.services().client_mode.allows_tasks(),
            "this client has no background tasks. Run it without background."
        );
        self.cx.services().background_tasks.has_room()
    }

    async fn detach(&self, command: CommandSpec, context: &Context) -> ToolOutput {
        let SessionHandle { journal, services, .. } = &self.cx.session;
        *self.command.lock() = Some(command.line.clone());
        let recorder = self.cx.recorder.clone();
        let record = recorder.begin_task(command.line.clone(), command.absolute_directory(context)).await;
        let own_services = services.clone();
        let at_end = async move {
            if let Some(record) = record {
                // Over so long a time, any sign of the user outweighs the command line, which is therefore left out.
                recorder.end_task(record, ShellUse { command: None, shells: own_services.shells.activity() }).await;
            }
        };
        let session = journal.lock().id().clone();
        let name = services.background_tasks.start(command, context, journal, at_end);
        let outlook = match services.client_mode {
            ClientMode::Interactive => "You will be told when it ends.",
            _ => "It is stopped when you answer.",
        };
        let output = services.background_tasks.first_output(&name, &session, outlook, context).await;
        self.cx.model.offer(RareTools { tasks: services.background_tasks.has_any(&session), ..RareTools::default() });
        ToolOutput::of(output, context)
    }

    async fn run_agent_action(&self, agent_action: AgentAction) -> anyhow::Result<ToolOutput> {
        self.cx.run_agent_action(agent_action, self).await
    }
}
