//! One session: its journal, its model, and the work that runs in it.

mod active_work;
pub(super) mod approver;
pub(super) mod background_tasks;
pub mod deletion;
pub(super) mod journal;
pub mod redaction;
pub(super) mod saved_rules;
pub(super) mod snapshot_recorder;
pub(super) mod tool_card;
pub(super) mod undo;

use std::sync::Arc;

use active_work::ActiveWork;
use background_tasks::BackgroundTask;
use journal::{Journal, JournalState};
use snapshot_recorder::Recorder;
use tokio_util::sync::CancellationToken;

use super::context::project::{ForTools, ProjectContext, mcp_prompts, skills};
use super::context::prompts;
use super::custom_commands;
use super::models::onboarding::setup_tasks::{self, SetupTask};
use super::models::selection::ModelSelection;
use super::queries::documents::Documents;
use super::services::{ClientMode, SharedServices};
use super::trace::{Span, TRACED_SESSION};
use super::turn::context::{Origin, TurnContext};
use super::turn::intent::Intent;
use super::turn::tool_calls::Batch;
use super::turn::{WorkResult, checks};
use super::user_hooks::{self, InForce, UserHooks};
use super::worktrees::{Place, entry};
use crate::protocol::*;
use crate::tools::{Context, ToolSessionState};
use crate::workspace::Workspace;
use crate::workspace::snapshots::Snapshots;

/// One conversation, with its history, queue, approval and working directory. It runs one piece of work at a time, and
/// never becomes another conversation.
///
/// A method that takes a `journal` is given this session's own, locked, and so is a part of its caller's transaction.
pub(super) struct Session {
    pub id: SessionId,
    pub services: Arc<SharedServices>,
    pub journal: Journal,
    pub place: Place,
    pub model: ModelSelection,
    /// What the user has allowed in this conversation.
    pub tool_state: Arc<ToolSessionState>,
    pub documents: Documents,
    pub hooks: UserHooks,
    work: Option<ActiveWork>,
    turn_span: Option<Span>,
}

/// What a task knows of the session that it works for. A sub-agent has one of its own, whose journal is not stored.
#[derive(Clone)]
pub(super) struct SessionHandle {
    pub services: Arc<SharedServices>,
    pub journal: Journal,
    pub place: Place,
    pub hooks: UserHooks,
}

impl Session {
    /// `tool_state` is what the session had when it was last open in this process, if it was.
    pub fn new(
        services: Arc<SharedServices>,
        journal: Journal,
        model: ModelSelection,
        tool_state: Option<Arc<ToolSessionState>>,
    ) -> Self {
        let header = journal.lock().header().clone();
        let tool_state = tool_state.unwrap_or_else(|| {
            let fresh = ToolSessionState::new(&services.settings);
            fresh.set_read_only(services.settings.read_only || header.read_only);
            if header.read_only && !services.settings.read_only && journal.lock().agenda().is_planning {
                fresh.start_planning();
            }
            Arc::new(fresh)
        });
        let place = Place::new(services.workspace.clone());
        Self {
            id: header.id,
            services,
            journal,
            place,
            model,
            tool_state,
            documents: Documents::default(),
            hooks: UserHooks::default(),
            work: None,
            turn_span: None,
        }
    }

    pub fn handle(&self) -> SessionHandle {
        SessionHandle {
            services: self.services.clone(),
            journal: self.journal.clone(),
            place: self.place.clone(),
            hooks: self.hooks.clone(),
        }
    }

    pub fn project_context(&self) -> &ProjectContext {
        &self.model.active.project_context
    }

    pub fn workspace(&self) -> Workspace {
        self.place.workspace()
    }

    pub fn snapshots(&self) -> Snapshots {
        self.services.snapshots(&self.workspace(), &self.id)
    }

    pub fn is_working(&self) -> bool {
        self.work.is_some()
    }

    /// Returns the session's tool state, and that of the running work, which differs for a relayed task.
    pub fn tool_states(&self) -> impl Iterator<Item = &Arc<ToolSessionState>> {
        [&self.tool_state].into_iter().chain(self.work.iter().map(|work| &work.tool_state))
    }

    /// Puts the policy that is in force in the status.
    pub fn show_policy(&self, journal: &mut JournalState) {
        let policy = self.work.as_ref().map_or(&self.tool_state, |work| &work.tool_state).policy();
        journal.update_status(|status| status.policy = policy);
    }

    /// Goes back to the model that the session was saved with. An adapter's launch decides the model instead.
    pub fn adopt_saved_model(&mut self) {
        let journal = &mut *self.journal.lock();
        if journal.exists() && self.services.client_mode != ClientMode::Adapter {
            self.model.adopt_saved(journal);
        }
        self.model.active.show_context(journal);
    }

    /// Returns how a message that comes now gets to the model.
    pub fn delivery(&self, asked: Delivery) -> Delivery {
        if self.work.as_ref().is_some_and(|work| work.takes_steering) { asked } else { Delivery::FollowUp }
    }

    /// Starts a turn for the user's message, or queues it behind the work that runs.
    pub fn submit(
        &mut self,
        journal: &mut JournalState,
        mut text: String,
        documents: Vec<String>,
        delivery: Option<Delivery>,
    ) -> OpOutput {
        self.services.settings.keys.mask(&mut text);
        let refusal = if self.is_working() {
            match journal.accept(&text, documents, self.delivery(delivery.unwrap_or(Delivery::Steer))) {
                Ok(()) => return OpOutput::Done,
                Err(reason) => reason,
            }
        } else if let Err(reason) = journal.claim() {
            reason
        } else {
            let work = self.begin_request(journal, &text, &documents);
            let message = journal.history().messages.last().filter(|_| typed_command(&text).is_none()).cloned();
            work.returnable = message.map(|message| (text, message));
            return OpOutput::Started(journal.begin_work());
        };
        journal.emit(EventKind::Returned(text));
        journal.notify(Notice::error(&refusal));
        if !self.is_working() {
            journal.emit(EventKind::WorkEnded { outcome: Outcome::Failed, answer: None });
        }
        OpOutput::HandedBack(refusal)
    }

    /// Starts the turn for what the user has typed: a command after `!`, a custom command, an MCP prompt or a request.
    fn begin_request(&mut self, journal: &mut JournalState, request: &str, documents: &[String]) -> &mut ActiveWork {
        let turn = self.open_turn(journal, request);
        if let Some(line) = typed_command(request).map(str::to_owned) {
            journal.add(Body::Request(request.to_owned()));
            return self.start_turn(journal, turn, Origin::User, async move |cx| Batch::new(&cx).run_typed(line).await);
        }
        journal.drop_finished_plan();
        journal.tell_mode();
        let typed = skills::add_request(journal, &self.model.active, request, documents);
        if let Some(call) = self.project_context().loaded_files().call_in(request) {
            let documents = documents.to_vec();
            self.announce_writing(journal, call.may_write());
            return self
                .start_turn(journal, turn, Origin::User, move |cx| custom_commands::run(cx, call, typed, documents));
        }
        if let Some(command) = journal.status().prompts.command(request) {
            let documents = documents.to_vec();
            let work = move |cx| mcp_prompts::run(cx, command, typed, documents);
            return self.start_turn(journal, turn, Origin::User, work);
        }
        // A user at a window or a REPL has been refused already, but a script may rely on the text being sent.
        if self.services.client_mode == ClientMode::Unattended
            && let Some((name, _)) = command_words(request)
        {
            let text = format!("/{name:.64} is no command here, so it goes to the model as text.");
            journal.notify(Notice::warning(text));
        }
        self.announce_writing(journal, !Intent::of(request).rules_out_edits());
        self.start_turn(journal, turn, Origin::User, TurnContext::usual_turn)
    }

    /// Says whether the turn that is about to start is likely to change files. In the checkout, that has a worktree
    /// offered to it or to the sessions that come after it.
    pub fn announce_writing(&self, journal: &mut JournalState, is_likely: bool) {
        let policy = self.tool_state.policy();
        let may_edit = !policy.read_only && policy.edits != Permission::Deny;
        journal.writes_checkout = is_likely && may_edit && self.place.is_checkout();
    }

    /// Starts a turn for the next queued message. Returns `false` if no message is due.
    pub fn begin_queued_turn(&mut self, journal: &mut JournalState) -> bool {
        let Some(next) = journal.consume_next() else { return false };
        self.begin_request(journal, &next.text, &next.documents);
        true
    }

    /// Starts a turn with the result of a background task that has ended, if the session is free for one. The result
    /// of a task that the user has stopped joins the history, and asks nothing of the model.
    pub fn deliver_background_result(&mut self) {
        let journal = self.journal.clone();
        let journal = &mut *journal.lock();
        // A script expects one answer to one request.
        let starts_turns = self.services.client_mode.is_interactive();
        if !starts_turns || self.is_working() || journal.status().saving == Saving::Elsewhere {
            return;
        }
        let ended = self.services.background_tasks.take_ended(&self.id);
        let Some(BackgroundTask { name, line, report: Some(report), cancel, .. }) = ended else { return };
        let turn = self.open_turn(journal, &line);
        journal.add(Body::Tool(tool_card::closed(ToolCard::new(&name, line.clone()), &report)));
        journal.tell_mode();
        journal.append_note(Note::fact(prompts::task_result(&name, &line, &report.text)));
        if cancel.is_cancelled() {
            // This turn has no work but the task's, so its summary says how long that ran.
            let work = self.start_work(journal, |_, _| async { WorkResult::Stopped });
            work.began = work.began.checked_sub(report.elapsed.unwrap_or_default()).unwrap_or(work.began);
        } else {
            self.start_turn(journal, turn, Origin::BackgroundTask, TurnContext::usual_turn);
        }
    }

    pub fn begin_setup_task(&mut self, journal: &mut JournalState, task: SetupTask) {
        let model = self.model.active.clone();
        let work = |session, context: Context| setup_tasks::run(task.clone(), session, model, context.cancel);
        self.start_work(journal, work).setup_task = Some(task.clone());
    }

    /// Opens a turn in the journal and the trace, and returns its id. An empty `subject` gives the
    /// session no title.
    pub fn open_turn(&mut self, journal: &mut JournalState, subject: &str) -> TurnId {
        self.place.save_wanted(&self.id, &self.services);
        journal.set_model(&self.model.active.server);
        let turn = journal.begin_turn(subject);
        let title = if subject.is_empty() { "A relayed task" } else { subject };
        self.turn_span = Some(TRACED_SESSION.sync_scope(self.id.clone(), || self.services.tracer.turn(title)));
        turn
    }

    /// Starts the work of a turn that [`open_turn`](Self::open_turn) has opened, once its folder is ready.
    pub fn start_turn<Work>(
        &mut self,
        journal: &mut JournalState,
        turn: TurnId,
        origin: Origin,
        work: impl FnOnce(TurnContext) -> Work + Send + 'static,
    ) -> &mut ActiveWork
    where
        Work: Future<Output = WorkResult> + Send + 'static,
    {
        let id = self.id.clone();
        let is_writer = journal.writes_checkout;
        let prepared = async move |cx: TurnContext| {
            if is_writer {
                entry::offer_worktree(&cx.session, &cx.tool_context).await?;
            }
            let tool_context = entry::enter(&cx.session, cx.tool_context.clone()).await?;
            if !cx.session.place.is_checkout() {
                // The list marks the sessions in worktrees, and this one's may have just been made.
                cx.journal().lock().refresh_sessions();
            }
            let snapshots = cx.services().snapshots(&tool_context.workspace, &id);
            let recorder = Arc::new(Recorder::new(snapshots, cx.journal().clone(), turn));
            let cx = TurnContext { tool_context, recorder, ..cx };
            cx.session.hooks.set(InForce::load(&cx.services().settings).await);
            let result = work(cx.clone()).await;
            cx.session.hooks.deliver_news(cx.journal());
            user_hooks::notify_when_idle(&cx.session, &cx.tool_context);
            Ok(result)
        };
        self.start_turn_unprepared(journal, turn, origin, async move |cx| prepared(cx).await.unwrap_or_else(|end| end))
    }

    /// Like [`start_turn`](Self::start_turn), for work that does without the folder of the session's worktree.
    pub fn start_turn_unprepared<Work>(
        &mut self,
        journal: &mut JournalState,
        turn: TurnId,
        origin: Origin,
        work: impl FnOnce(TurnContext) -> Work,
    ) -> &mut ActiveWork
    where
        Work: Future<Output = WorkResult> + Send + 'static,
    {
        let recorder = Recorder::new(self.snapshots(), self.journal.clone(), turn);
        let is_relayed = matches!(origin, Origin::Relay(_));
        let tool_state = if is_relayed {
            Arc::new(self.tool_state.for_relayed_task(&self.services.settings))
        } else {
            self.tool_state.clone()
        };
        journal.update_status(|status| status.policy = tool_state.policy());
        let model = self.model.active.clone();
        let active = self.start_work(journal, |session, context| {
            let tool_context = Context { tool_state: tool_state.clone(), ..context };
            work(TurnContext { session, model, tool_context, recorder: Arc::new(recorder), origin })
        });
        active.tool_state = tool_state;
        active.takes_steering = !is_relayed;
        active
    }

    /// Starts work in a task of its own. The session has to be idle.
    pub fn start_work<Work>(
        &mut self,
        journal: &mut JournalState,
        work: impl FnOnce(SessionHandle, Context) -> Work,
    ) -> &mut ActiveWork
    where
        Work: Future<Output = WorkResult> + Send + 'static,
    {
        self.place.look_up(&self.id, &self.services);
        let cancel = CancellationToken::new();
        let settings = &self.services.settings;
        let project_context = ForTools::new(self.model.active.clone(), self.journal.clone());
        let context = Context {
            workspace: self.workspace(),
            tool_state: self.tool_state.clone(),
            exec_policy: self.services.exec_policy.clone(),
            project_context: Some(Arc::new(project_context)),
            seen_files: journal.seen_files(),
            disclosed: Vec::new(),
            removal_requests: Arc::default(),
            check_command: checks::chosen_command(settings).map(Arc::from),
            output_limit: settings.max_tool_output,
            cancel: cancel.clone(),
        };
        journal.begin_work();
        if let Err(problem) = saved_rules::load_commands(&self.services, journal) {
            journal.notify(Notice::warning(problem));
        }
        if let Err(problem) = saved_rules::load_hosts(&self.services) {
            journal.notify(Notice::warning(problem));
        }
        journal.refresh_sessions();
        tracing::info!(session = %self.id, "work started");
        let traced = TRACED_SESSION.scope(self.id.clone(), work(self.handle(), context));
        let active = ActiveWork::spawn(traced, cancel, self.tool_state.clone());
        self.work.insert(active)
    }

    pub fn cancel(&mut self, after: AfterCancel) {
        if let Some(work) = &mut self.work {
            work.cancel(after);
        }
    }

    /// Waits for the running work to end, and for ever if there is none. The future may be dropped and made again.
    pub async fn work_result(&mut self) -> WorkResult {
        match &mut self.work {
            Some(work) => work.result().await,
            None => std::future::pending().await,
        }
    }

    /// Winds up the work that has ended, and starts the next queued turn if one is due.
    pub fn end_work(&mut self, result: WorkResult) {
        let Some(ActiveWork { began, after_cancel, returnable, setup_task, .. }) = self.work.take() else { return };
        let journal = self.journal.clone();
        let journal = &mut *journal.lock();
        let goes_on = after_cancel == AfterCancel::GoOn && !matches!(result, WorkResult::Failed(_));
        if let Some(task) = setup_task {
            setup_tasks::wind_up(task, &result, &mut self.model, journal);
        }
        let (outcome, answer) = match result {
            WorkResult::Answered(outcome, answer) => (outcome, Some(answer)),
            WorkResult::Stopped => (Outcome::Stopped, None),
            WorkResult::Failed(reason) => {
                tracing::warn!(session = %self.id, "work failed: {reason}");
                if journal.turn().is_some() {
                    journal.add(Body::Notice(Notice::error(reason)));
                } else {
                    journal.notify(Notice::error(reason));
                }
                if let Some((request, message)) = returnable
                    && journal.retract(&message)
                {
                    journal.emit(EventKind::Returned(request));
                }
                (Outcome::Failed, None)
            }
        };
        tracing::info!(session = %self.id, ?outcome, elapsed = ?began.elapsed(), "work ended");
        journal.end_turn(outcome, began.elapsed());
        self.place.show(journal);
        self.show_policy(journal);
        if let Some(span) = self.turn_span.take() {
            span.concluded(outcome);
        }
        if let Some(problem) = self.services.tracer.flush() {
            journal.notify(Notice::warning(problem));
        }
        self.model.active.show_context(journal);
        if !(goes_on && self.begin_queued_turn(journal)) {
            journal.end_work(outcome, answer);
        }
    }

    /// Stops all work, and waits for it: a write in progress finishes, and a command's process group is killed.
    pub async fn stop(&mut self) {
        if self.is_working() {
            self.cancel(AfterCancel::Hold);
            let result = self.work_result().await;
            self.end_work(result);
        }
        self.model.stop_preparing();
    }
}
