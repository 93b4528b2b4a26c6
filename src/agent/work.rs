//! The one piece of work that runs at a time: a turn, a typed command, a compaction or an undo.

use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;

use super::background::guarded;
use super::batch::Batch;
use super::compaction::{Compacted, Compactor};
use super::job::{Job, Origin};
use super::journal::State;
use super::knowledge::{ForTools, prompts, skills};
use super::onboarding::errands::{self, Errand};
use super::recorder::Recorder;
use super::tasks::Task;
use super::travel::{Journey, travel};
use super::turn::End;
use super::{Agent, card, checks, prompt};
use crate::protocol::*;
use crate::tools::{Context, Ledger};
use crate::workspace::git;

pub struct Running {
    pub task: JoinHandle<End>,
    cancel: CancellationToken,
    began: Instant,
    after: AfterCancel,
    /// A typed request and its message. If the model never takes it, it goes back to the draft.
    returnable: Option<(String, Message)>,
    errand: Option<Errand>,
    /// Otherwise a message waits for a turn of its own.
    pub takes_steering: bool,
    pub ledger: Arc<Ledger>,
}

impl Running {
    pub fn cancel(&mut self, after: AfterCancel) {
        self.after = after;
        self.cancel.cancel();
    }

    /// How a message that comes during this work gets to the model.
    pub fn delivery(&self, asked: Delivery) -> Delivery {
        if self.takes_steering { asked } else { Delivery::FollowUp }
    }
}

impl Agent {
    pub(super) fn start<Work>(&mut self, journal: &mut State, work: impl FnOnce(&Self, Context) -> Work) -> &mut Running
    where
        Work: Future<Output = End> + Send + 'static,
    {
        let cancel = CancellationToken::new();
        let context = Context {
            workspace: self.environment.workspace.clone(),
            ledger: self.ledger(journal),
            safeguards: self.environment.safeguards.clone(),
            knowledge: Some(Arc::new(ForTools {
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
        let ledger = context.ledger.clone();
        let task = tokio::spawn(guarded(work(self, context)).map(|end| end.unwrap_or_else(End::Failed)));
        self.running.insert(Running {
            task,
            cancel,
            began: Instant::now(),
            after: AfterCancel::GoOn,
            returnable: None,
            errand: None,
            takes_steering: true,
            ledger,
        })
    }

    pub(super) fn begin_job<Work>(
        &mut self,
        journal: &mut State,
        recorder: Recorder,
        origin: Origin,
        work: impl FnOnce(Job) -> Work,
    ) -> &mut Running
    where
        Work: Future<Output = End> + Send + 'static,
    {
        let (own, is_relayed) = (self.ledger(journal), matches!(origin, Origin::Relay(_)));
        let ledger = if is_relayed { Arc::new(own.for_relayed_task(&self.environment.settings)) } else { own };
        journal.update_status(|status| status.policy = ledger.policy());
        let running = self.start(journal, |agent, context| {
            let (environment, model, context) =
                (agent.environment.clone(), agent.model.clone(), Context { ledger: ledger.clone(), ..context });
            work(Job { environment, model, context, recorder: Arc::new(recorder), origin })
        });
        (running.ledger, running.takes_steering) = (ledger, !is_relayed);
        running
    }

    pub(super) fn submit(
        &mut self,
        journal: &mut State,
        mut text: String,
        documents: Vec<String>,
        delivery: Option<Delivery>,
    ) {
        self.environment.settings.keys.mask(&mut text);
        let taken = match &self.running {
            Some(running) => journal.accept(&text, documents, running.delivery(delivery.unwrap_or(Delivery::Steer))),
            None => journal.claim().map(|()| {
                let message = Message::User(prompt::request(&text, &documents));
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

    fn begin_turn(&mut self, journal: &mut State, request: &str, documents: &[String]) -> &mut Running {
        let recorder = self.open_turn(journal, request);
        let Some(line) = typed_command(request).map(str::to_owned) else {
            journal.tell_mode();
            skills::add_request(journal, &self.model, request, documents);
            if let Some(command) = journal.status().prompts.command(request) {
                let typed = Message::User(prompt::request(request, documents));
                let work = |job| prompts::run(job, command, typed, documents.to_vec());
                return self.begin_job(journal, recorder, Origin::User, work);
            }
            return self.begin_job(journal, recorder, Origin::User, Job::usual_turn);
        };
        journal.add(Body::Request(request.to_owned()));
        self.begin_job(journal, recorder, Origin::User, async |job| Batch::new(&job).run_typed(line).await)
    }

    /// An empty `subject` titles nothing.
    pub(super) fn open_turn(&mut self, journal: &mut State, subject: &str) -> Recorder {
        journal.set_model(&self.model.server);
        let turn = journal.begin_turn(subject);
        self.turn_span = Some(self.model.tracer.turn(if subject.is_empty() { "A relayed task" } else { subject }));
        Recorder::new(self.environment.snapshots(journal.id()), self.environment.journal.clone(), turn)
    }

    /// The result of a task that the user has stopped joins the history, and asks nothing of the model.
    pub(super) fn deliver_task_result(&mut self) {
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
        journal.add(Body::Tool(card::closed(ToolCard::new(&name, line.clone()), &report)));
        journal.tell_mode();
        journal.append(Message::Note(prompt::task_result(&name, &line, &report.text)));
        match cancel.is_cancelled() {
            true => self.start(journal, |_, _| async { End::Stopped }),
            false => self.begin_job(journal, recorder, Origin::Task, Job::usual_turn),
        };
    }

    /// `false` if no message is due.
    pub(super) fn begin_queued_turn(&mut self, journal: &mut State) -> bool {
        journal.consume_next().map(|next| _ = self.begin_turn(journal, &next.text, &next.documents)).is_some()
    }

    pub(super) fn begin_travel(&mut self, journal: &mut State, journey: Journey) {
        let snapshots = self.environment.snapshots(journal.id());
        self.start(journal, |agent, context| travel(agent.environment.clone(), context, snapshots, journey));
    }

    pub(super) fn begin_errand(&mut self, journal: &mut State, errand: Errand) {
        let work = |agent: &Self, context: Context| {
            errands::run(errand.clone(), agent.environment.clone(), agent.model.clone(), context.cancel)
        };
        self.start(journal, work).errand = Some(errand.clone());
    }

    pub(super) fn begin_compaction(&mut self, journal: &mut State) {
        journal.set_model(&self.model.server);
        self.start(journal, |agent, context| {
            let (journal, model) = (agent.environment.journal.clone(), agent.model.clone());
            async move {
                let compact =
                    async { Compactor { journal: &journal, model: &model, setup: &*model.setup().await? }.run().await };
                match context.cancel.run_until_cancelled(compact).await {
                    Some(Ok(Compacted::Yes(sizes))) => {
                        End::Answered(Outcome::Complete, format!("Compacted the history: {sizes}."))
                    }
                    Some(Ok(Compacted::No(reason))) => End::Failed(format!("Not compacted: {reason}.")),
                    Some(Err(error)) => End::Failed(error.message),
                    None => End::Stopped,
                }
            }
        });
    }

    /// Ops are handled by this same task, so no message is accepted between the look at the queue and the end.
    pub(super) fn end_work(&mut self, result: Result<End, JoinError>) {
        let Some(Running { began, after, returnable, errand, .. }) = self.running.take() else { return };
        let end = result.unwrap_or(End::Stopped);
        let (environment, branch) = (self.environment.clone(), git::branch(&self.environment.workspace));
        let journal = &mut *environment.journal.lock();
        let goes_on = after == AfterCancel::GoOn && !matches!(end, End::Failed(_));
        if let Some(errand) = errand {
            // Only a pull is sure to leave a model that can take what was sent meanwhile.
            if !matches!((&errand, &end), (Errand::Pull(_), End::Answered(..))) {
                let waiting: Vec<_> =
                    journal.queue().iter().filter(|input| input.due).map(|input| input.text.clone()).collect();
                journal.discard(|input| input.due);
                waiting.into_iter().rev().for_each(|text| journal.emit(EventKind::Returned(text)));
            }
            self.after_errand(journal, errand, &end);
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
        self.turn_span.take().into_iter().for_each(|span| span.concluded(outcome));
        self.model.tracer.flush().into_iter().for_each(|problem| journal.notify(Notice::warning(problem)));
        self.model.show_context(journal);
        if !(goes_on && self.begin_queued_turn(journal)) {
            journal.end_work(outcome, answer);
        }
    }
}
