//! The one piece of work that runs at a time: a turn, a typed command, a compaction or an undo.

use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;

use super::background_tasks::Task;
use super::journal::{Journal, SessionState};
use super::snapshot_recorder::Recorder;
use super::tool_card;
use super::undo::{UndoAction, apply_undo};
use crate::agent::Agent;
use crate::agent::context::compaction::{Compacted, Compactor};
use crate::agent::context::project::{ForTools, mcp_prompts, skills};
use crate::agent::context::prompts;
use crate::agent::models::active_model::ActiveModel;
use crate::agent::models::onboarding::setup_tasks::{self, SetupTask};
use crate::agent::panic_guard::guarded;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::agent::turn::retries::Retries;
use crate::agent::turn::tool_calls::Batch;
use crate::agent::turn::{End, checks};
use crate::protocol::*;
use crate::tools::{Context, ToolSessionState};
use crate::workspace::git;

/// The handle of the work that is running, with what is needed to cancel it and to wind it up.
pub struct ActiveTask {
    pub task: JoinHandle<End>,
    cancel: CancellationToken,
    began: Instant,
    after: AfterCancel,
    /// A typed request and its message. If the model never takes it, it goes back to the draft.
    returnable: Option<(String, Message)>,
    setup_task: Option<SetupTask>,
    /// Whether a message can steer this work. If not, it waits for a turn of its own.
    pub takes_steering: bool,
    pub tool_state: Arc<ToolSessionState>,
}

impl ActiveTask {
    pub fn cancel(&mut self, after: AfterCancel) {
        self.after = after;
        self.cancel.cancel();
    }

    /// Returns how a message that comes during this work gets to the model.
    pub fn delivery(&self, asked: Delivery) -> Delivery {
        if self.takes_steering { asked } else { Delivery::FollowUp }
    }
}

impl Agent {
    pub(crate) fn start<Work>(
        &mut self,
        journal: &mut SessionState,
        work: impl FnOnce(&Self, Context) -> Work,
    ) -> &mut ActiveTask
    where
        Work: Future<Output = End> + Send + 'static,
    {
        let cancel = CancellationToken::new();
        let context = Context {
            workspace: self.environment.workspace.clone(),
            tool_state: self.tool_state(journal),
            exec_policy: self.environment.exec_policy.clone(),
            project_context: Some(Arc::new(ForTools {
                model: self.model.clone(),
                journal: self.environment.journal.clone(),
            })),
            seen_files: journal.seen_files(),
            disclosed: Vec::new(),
            removal_requests: Arc::default(),
            check_command: checks::chosen_command(&self.environment.settings).map(Arc::from),
            output_limit: self.environment.settings.max_tool_output,
            cancel: cancel.clone(),
        };
        journal.begin_work();
        if let Err(problem) = self.environment.load_rules(journal) {
            journal.notify(Notice::warning(problem));
        }
        journal.refresh_sessions();
        let tool_state = context.tool_state.clone();
        let task = tokio::spawn(guarded(work(self, context)).map(|end| end.unwrap_or_else(End::Failed)));
        self.running.insert(ActiveTask {
            task,
            cancel,
            began: Instant::now(),
            after: AfterCancel::GoOn,
            returnable: None,
            setup_task: None,
            takes_steering: true,
            tool_state,
        })
    }

    pub(crate) fn begin_turn_task<Work>(
        &mut self,
        journal: &mut SessionState,
        recorder: Recorder,
        origin: Origin,
        work: impl FnOnce(TurnContext) -> Work,
    ) -> &mut ActiveTask
    where
        Work: Future<Output = End> + Send + 'static,
    {
        let own = self.tool_state(journal);
        let is_relayed = matches!(origin, Origin::Relay(_));
        let tool_state = if is_relayed { Arc::new(own.for_relayed_task(&self.environment.settings)) } else { own };
        journal.update_status(|status| status.policy = tool_state.policy());
        let running = self.start(journal, |agent, context| {
            let environment = agent.environment.clone();
            let model = agent.model.clone();
            let context = Context { tool_state: tool_state.clone(), ..context };
            work(TurnContext { environment, model, tool_context: context, recorder: Arc::new(recorder), origin })
        });
        running.tool_state = tool_state;
        running.takes_steering = !is_relayed;
        running
    }

    pub(crate) fn submit(
        &mut self,
        journal: &mut SessionState,
        mut text: String,
        documents: Vec<String>,
        delivery: Option<Delivery>,
    ) {
        self.environment.settings.keys.mask(&mut text);
        let taken = match &self.running {
            Some(running) => journal.accept(&text, documents, running.delivery(delivery.unwrap_or(Delivery::Steer))),
            None => journal.claim().map(|()| {
                let message = Message::User(prompts::request(&text, &documents));
                self.begin_turn(journal, &text, &documents).returnable = Some((text.clone(), message));
            }),
        };
        if let Err(reason) = taken {
            journal.emit(EventKind::Returned(text));
            journal.notify(Notice::error(reason));
            if self.running.is_none() {
                journal.emit(EventKind::TurnEnded { outcome: Outcome::Failed, answer: None });
            }
        }
    }

    fn begin_turn(&mut self, journal: &mut SessionState, request: &str, documents: &[String]) -> &mut ActiveTask {
        let recorder = self.open_turn(journal, request);
        let Some(line) = typed_command(request).map(str::to_owned) else {
            journal.tell_mode();
            skills::add_request(journal, &self.model, request, documents);
            if let Some(command) = journal.status().prompts.command(request) {
                let typed = Message::User(prompts::request(request, documents));
                let work = |cx| mcp_prompts::run(cx, command, typed, documents.to_vec());
                return self.begin_turn_task(journal, recorder, Origin::User, work);
            }
            return self.begin_turn_task(journal, recorder, Origin::User, TurnContext::usual_turn);
        };
        journal.add(Body::Request(request.to_owned()));
        self.begin_turn_task(journal, recorder, Origin::User, async |cx| Batch::new(&cx).run_typed(line).await)
    }

    /// Opens a turn in the journal and the trace, and returns its snapshot recorder. An empty `subject` gives the
    /// session no title.
    pub(crate) fn open_turn(&mut self, journal: &mut SessionState, subject: &str) -> Recorder {
        journal.set_model(&self.model.server);
        let turn = journal.begin_turn(subject);
        self.turn_span = Some(self.model.tracer.turn(if subject.is_empty() { "A relayed task" } else { subject }));
        Recorder::new(self.environment.snapshots(journal.id()), self.environment.journal.clone(), turn)
    }

    /// Starts a turn with the result of a background task that has ended, if there is one. The result of a task that
    /// the user has stopped joins the history, and asks nothing of the model.
    pub(crate) fn deliver_task_result(&mut self) {
        let environment = self.environment.clone();
        let journal = &mut *environment.journal.lock();
        if journal.status().saving == Saving::Elsewhere {
            return;
        }
        let Some(Task { name, line, report: Some(report), cancel, .. }) = environment.tasks.take_ended(journal.id())
        else {
            return;
        };
        let recorder = self.open_turn(journal, &line);
        journal.add(Body::Tool(tool_card::closed(ToolCard::new(&name, line.clone()), &report)));
        journal.tell_mode();
        journal.append(Message::Note(prompts::task_result(&name, &line, &report.text)));
        if cancel.is_cancelled() {
            self.start(journal, |_, _| async { End::Stopped })
        } else {
            self.begin_turn_task(journal, recorder, Origin::Task, TurnContext::usual_turn)
        };
    }

    /// Starts a turn for the next queued message. Returns `false` if no message is due.
    pub(crate) fn begin_queued_turn(&mut self, journal: &mut SessionState) -> bool {
        journal.consume_next().map(|next| _ = self.begin_turn(journal, &next.text, &next.documents)).is_some()
    }

    pub(crate) fn begin_undo(&mut self, journal: &mut SessionState, undo_action: UndoAction) {
        let snapshots = self.environment.snapshots(journal.id());
        self.start(journal, |agent, context| apply_undo(agent.environment.clone(), context, snapshots, undo_action));
    }

    pub(crate) fn begin_setup_task(&mut self, journal: &mut SessionState, setup_task: SetupTask) {
        let work = |agent: &Self, context: Context| {
            setup_tasks::run(setup_task.clone(), agent.environment.clone(), agent.model.clone(), context.cancel)
        };
        self.start(journal, work).setup_task = Some(setup_task.clone());
    }

    pub(crate) fn begin_compaction(&mut self, journal: &mut SessionState) {
        journal.set_model(&self.model.server);
        self.start(journal, |agent, context| {
            let journal = agent.environment.journal.clone();
            let model = agent.model.clone();
            async move {
                match context.cancel.run_until_cancelled(compact(&journal, &model)).await {
                    Some(Ok(Compacted::Yes(sizes))) => {
                        End::Answered(Outcome::Complete, format!("Compacted the history: {sizes}."))
                    }
                    Some(Ok(Compacted::No(reason))) => End::Failed(format!("Not compacted: {reason}.")),
                    Some(Err(reason)) => End::Failed(reason),
                    None => End::Stopped,
                }
            }
        });
    }

    /// Winds up the work that has ended, and starts the next queued turn if one is due. Ops are handled by this same
    /// task, so no message is accepted between the look at the queue and the end.
    pub(crate) fn end_work(&mut self, result: Result<End, JoinError>) {
        let Some(ActiveTask { began, after, returnable, setup_task, .. }) = self.running.take() else { return };
        let end = result.unwrap_or(End::Stopped);
        let environment = self.environment.clone();
        let branch = git::branch(&self.environment.workspace);
        let journal = &mut *environment.journal.lock();
        let goes_on = after == AfterCancel::GoOn && !matches!(end, End::Failed(_));
        if let Some(setup_task) = setup_task {
            // Only a pull is sure to leave a model that can take what was sent meanwhile.
            if !matches!((&setup_task, &end), (SetupTask::Pull(_), End::Answered(..))) {
                let waiting: Vec<_> =
                    journal.queue().iter().filter(|input| input.due).map(|input| input.text.clone()).collect();
                journal.discard(|input| input.due);
                for text in waiting.into_iter().rev() {
                    journal.emit(EventKind::Returned(text));
                }
            }
            self.after_setup_task(journal, setup_task, &end);
        }
        let (outcome, answer) = match end {
            End::Answered(outcome, answer) => (outcome, Some(answer)),
            End::Stopped => (Outcome::Stopped, None),
            End::Failed(reason) => {
                match journal.turn() {
                    Some(_) => _ = journal.add(Body::Notice(Notice::error(reason))),
                    None => journal.notify(Notice::error(reason)),
                }
                if let Some((request, _)) = returnable.filter(|(_, message)| journal.retract(message)) {
                    journal.emit(EventKind::Returned(request));
                }
                (Outcome::Failed, None)
            }
        };
        journal.end_turn(outcome, began.elapsed());
        journal.update_status(|status| status.branch = branch);
        self.show_policy(journal);
        if let Some(span) = self.turn_span.take() {
            span.concluded(outcome);
        }
        if let Some(problem) = self.model.tracer.flush() {
            journal.notify(Notice::warning(problem));
        }
        self.model.show_context(journal);
        if !(goes_on && self.begin_queued_turn(journal)) {
            journal.end_work(outcome, answer);
        }
    }
}

/// Compacts the history, and waits for a busy server as a turn does.
async fn compact(journal: &Journal, model: &ActiveModel) -> Result<Compacted, String> {
    let mut retries = Retries::default();
    loop {
        let attempt = async { Compactor { journal, model, setup: &*model.setup().await? }.run().await };
        let retry = match attempt.await {
            Ok(compacted) => return Ok(compacted),
            Err(error) => retries.after(&error, model.settings.guards)?,
        };
        let pause = retry.pause;
        journal.lock().emit(EventKind::Activity(Activity::Retrying(retry)));
        tokio::time::sleep(pause).await;
    }
}
