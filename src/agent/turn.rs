//! The turn loop: make room, ask the model, run its calls, and go round until it has answered.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::batch::Batch;
use super::budget::{self, bytes_of};
use super::compaction::{Compacted, Compactor};
use super::exchange::{Received, complete, exchange};
use super::guards::{Circling, LoopGuard, Verification, Verified};
use super::knowledge::skills;
use super::normalise::{faults, is_lfm};
use super::recorder::Recorder;
use super::retries::Retries;
use super::routing::Route;
use super::servers::Proof;
use super::setup::{Model, Setup};
use super::{Environment, onboarding, prompt, routing};
use crate::model::{ChatRequest, Failure, Hosting, ModelError, ModelFacts};
use crate::protocol::*;
use crate::tools::Context;

/// In a row, of a model that does not learn from the error.
const MOST_FAILED_PATCHES: u32 = 2;
/// In a row, each after a compaction.
const MOST_OVERFLOWS: u32 = 2;

const KEPT_REPEATING: &str =
    "Stopped: the model kept repeating the same calls. Rephrase the request, or try another model.";

pub enum End {
    Answered(Outcome, String),
    Stopped,
    Failed(String),
}

pub struct Turn {
    environment: Arc<Environment>,
    model: Arc<Model>,
    context: Context,
    recorder: Recorder,
    loops: LoopGuard,
    verification: Verification,
    /// The answer that drew a reminder, until the model goes on working.
    postponed: Option<String>,
    nudges: u32,
    /// A reply that might have been right has been questioned.
    has_guessed: bool,
    retries: Retries,
    failed_patches: u32,
    is_routed: bool,
    /// How many of the first tools the route leaves out.
    hidden_tools: usize,
    overflows: u32,
    /// The server has found the window full, whatever our estimate says.
    must_compact: bool,
}

impl Turn {
    pub fn new(environment: Arc<Environment>, model: Arc<Model>, context: Context, recorder: Recorder) -> Self {
        let loops = LoopGuard::new(environment.settings.guards);
        Self {
            environment,
            model,
            context,
            recorder,
            loops,
            verification: Verification::default(),
            postponed: None,
            nudges: 0,
            has_guessed: false,
            retries: Retries::default(),
            failed_patches: 0,
            is_routed: false,
            hidden_tools: 0,
            overflows: 0,
            must_compact: false,
        }
    }

    /// The request is in the history already.
    pub async fn run(mut self) -> End {
        let most = self.environment.settings.guards.max_steps;
        for _ in 0..most {
            match self.step().await {
                Break(End::Answered(..)) if self.environment.journal.lock().has_steering() => {}
                Break(End::Answered(Outcome::Complete, answer)) if self.remind_to_verify() => {
                    self.postponed = Some(answer)
                }
                // A reminder must not cost an answer that has been given.
                Break(End::Failed(reason)) if let Some(answer) = self.postponed.take() => {
                    self.environment
                        .journal
                        .lock()
                        .warn(format!("Unverified, as the request for a check failed. {reason}"));
                    return End::Answered(Outcome::Complete, answer);
                }
                Break(end) => return end,
                Continue(()) => {}
            }
        }
        End::Failed(format!("Stopped after {most} model requests. Send a message to go on, or raise ZCODER_MAX_STEPS."))
    }

    /// `false` if the turn may end.
    fn remind_to_verify(&mut self) -> bool {
        let (checks, mut journal) = (self.model.checks(), self.environment.journal.lock());
        match self.verification.at_the_end(!checks.is_empty()) {
            _ if !self.environment.settings.guards.verify => false,
            Verified::Yes => false,
            Verified::Remind => {
                journal.warn("The model has not checked its edits, and has been asked to.");
                journal.append(Message::Note(prompt::verify(&checks)));
                true
            }
            Verified::No => {
                journal.warn("Unverified: no diff was read and no command was run after the last edit.");
                false
            }
        }
    }

    async fn step(&mut self) -> ControlFlow<End> {
        let (environment, model, cancel) = (self.environment.clone(), self.model.clone(), self.context.cancel.clone());
        let journal = &environment.journal;
        if model.known().is_none() {
            self.wait_for(format!("connecting to {}", model.server.host));
        }
        let setup = match cancel.run_until_cancelled(model.setup()).await {
            Some(Ok(setup)) => setup,
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(End::Stopped),
        };
        if setup.facts.calls_tools && !model.knowledge.start_for(journal, &cancel).await {
            return Break(End::Stopped);
        }
        let setup = &model.known().unwrap_or(setup);
        {
            let journal = &mut *journal.lock();
            [&setup.briefing.problems, &setup.briefing.crowding]
                .iter()
                .for_each(|all| model.knowledge.tell(all, journal));
            while let Some(input) = journal.consume_steering() {
                (self.postponed, self.hidden_tools) = (None, 0);
                skills::add_request(journal, &model, &input.text, &input.documents);
            }
        }
        match cancel.run_until_cancelled(self.make_room(setup)).await {
            Some(Ok(room)) => room?,
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(End::Stopped),
        }

        if model.known().is_some_and(|newer| !Arc::ptr_eq(&newer, setup)) {
            // A compaction has had the knowledge read again.
            return Continue(());
        }
        let (history, budget, is_warming) = {
            let mut journal = journal.lock();
            model.show_context(&mut journal);
            (journal.history(), model.budget(setup, &journal), journal.status().readiness == Readiness::WarmingUp)
        };
        let bytes = setup.request_bytes(&history);
        let max_output_tokens = budget.output_after(bytes);
        if model.is_staged(setup) && !self.is_routed && matches!(history.messages.last(), Some(Message::User(_))) {
            let request = ChatRequest { max_output_tokens, ..routing::request(&model, setup, &history) };
            return self.route(&request, setup).await;
        }
        self.is_routed = true;
        self.wait_for(if is_warming {
            "finishing its warm-up".to_owned()
        } else {
            model.awaited(setup, bytes, &budget)
        });
        let tools = setup.tools.get(self.hidden_tools..).unwrap_or_default();
        let request = ChatRequest { max_output_tokens, tools, ..model.request(setup, &history) };
        let reply = exchange(&*model.provider, &request, journal, &cancel).await;
        // While it is shared, appending would copy it.
        drop(request);
        drop(history);
        match reply {
            Some(Ok(reply)) => {
                self.retries = Retries::default();
                self.account(bytes, reply.usage);
                model.residence.answered(bytes, setup);
                // Ollama ends a reply in the same way when it has filled the window.
                let is_cramped = match setup.facts.hosting {
                    Hosting::Managed => reply.usage.output_tokens < u64::from(budget.most_output),
                    _ => max_output_tokens < budget.most_output,
                };
                let next = self.follow(reply, is_cramped, setup).await;
                cancel.run_until_cancelled(model.check_spill(setup, journal)).await;
                next
            }
            Some(Err(error)) if let Some(window) = error.stated_window().filter(|window| *window < setup.window) => {
                let mut journal = journal.lock();
                journal.warn(format!("The server's context window is only {window} tokens."));
                model.revise(ModelFacts { largest_window: Some(window), ..setup.facts }, window, &mut journal);
                Continue(())
            }
            Some(Err(error)) if error.kind == Failure::NoTools && setup.facts.calls_tools => {
                let mut journal = journal.lock();
                journal.warn(error.message);
                model.give_up_tools(setup, &mut journal);
                Continue(())
            }
            Some(Err(error)) => {
                journal.lock().end_reply(ReplyState::Broken);
                if error.kind == Failure::Overflow {
                    if setup.facts.hosting != Hosting::Managed && self.overflows == 0 {
                        journal.lock().warn(&error.message);
                    }
                    let tokens = setup.window.min(bytes as u32);
                    journal.lock().account(|accounting| accounting.measured = Some(Measurement { bytes, tokens }));
                    return self.overflowed(setup);
                }
                self.recover(error).await
            }
            None => {
                journal.lock().end_reply(ReplyState::Stopped);
                Break(End::Stopped)
            }
        }
    }

    /// A retry stays on show until it is answered.
    fn wait_for(&self, what: String) {
        if self.retries == Retries::default() {
            self.environment.journal.lock().emit(EventKind::Activity(Activity::Model(what)));
        }
    }

    async fn route(&mut self, request: &ChatRequest<'_>, setup: &Setup) -> ControlFlow<End> {
        self.wait_for("deciding whether it needs tools".to_owned());
        let reply = match self.context.cancel.run_until_cancelled(complete(&*self.model.provider, request)).await {
            Some(Ok(reply)) => reply,
            Some(Err(error)) if matches!(error.kind, Failure::Overflow | Failure::MalformedCall | Failure::Final) => {
                Received::default()
            }
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(End::Stopped),
        };
        (self.is_routed, self.retries) = (true, Retries::default());
        let mut journal = self.environment.journal.lock();
        journal.spend(reply.usage);
        let text = match routing::route(&reply.text) {
            Route::Answer(text) => text,
            Route::Workspace => {
                self.hidden_tools = setup.briefing.external_tools();
                return Continue(());
            }
            Route::External => return Continue(()),
        };
        self.model.has_worked(Proof::ModelReplies, &mut journal);
        journal.update_status(|status| status.readiness = Readiness::Ready);
        journal.add(Body::Reply(Reply { text: text.clone(), state: ReplyState::Complete, ..Reply::default() }));
        journal.append(Message::Assistant {
            text: text.clone(),
            reasoning: String::new(),
            calls: Vec::new(),
            replay: None,
        });
        Break(End::Answered(Outcome::Complete, text))
    }

    fn account(&self, bytes: usize, usage: Usage) {
        let mut journal = self.environment.journal.lock();
        journal.update_status(|status| status.readiness = Readiness::Ready);
        self.model.has_worked(Proof::ModelReplies, &mut journal);
        journal.spend(usage);
        journal.account(|accounting| {
            accounting.last = usage;
            accounting.measured = budget::measurement(bytes, usage.input_tokens).or(accounting.measured);
        });
    }

    /// Compacts if it is time to, and ends the turn if the request would still not fit.
    async fn make_room(&mut self, setup: &Setup) -> Result<ControlFlow<End>, ModelError> {
        let (journal, model) = (&self.environment.journal, &self.model);
        let measure = || {
            let journal = journal.lock();
            let budget = model.budget(setup, &journal);
            (budget.estimate(setup.request_bytes(&journal.history())), budget)
        };
        let (tokens, budget) = measure();
        if tokens < budget.threshold() && !self.must_compact {
            return Ok(Continue(()));
        }
        let request =
            journal.lock().history().messages.last().filter(|last| matches!(last, Message::User(_))).map(bytes_of);
        let alone = budget.tokens(setup.request_bytes(&History::default()) + request.unwrap_or(0));
        if alone > budget.ceiling() {
            return Ok(Break(End::Failed(overflow(setup, &format!("the request alone comes to about {alone}")))));
        }
        match (Compactor { journal, model, setup }).run().await? {
            Compacted::No(reason) if self.must_compact || tokens > budget.ceiling() => {
                Ok(Break(End::Failed(overflow(setup, reason))))
            }
            Compacted::No(_) => {
                journal.lock().account(|accounting| accounting.floor = tokens + budget.window / 10);
                Ok(Continue(()))
            }
            Compacted::Yes(_) if measure().0 > budget.ceiling() => {
                Ok(Break(End::Failed(overflow(setup, "even a compaction left too much"))))
            }
            Compacted::Yes(_) => {
                self.must_compact = false;
                Ok(Continue(()))
            }
        }
    }

    fn overflowed(&mut self, setup: &Setup) -> ControlFlow<End> {
        (self.overflows, self.must_compact) = (self.overflows + 1, true);
        match self.overflows > MOST_OVERFLOWS {
            true => Break(End::Failed(overflow(setup, "the server finds it full even after compaction"))),
            false => Continue(()),
        }
    }

    /// `is_cramped` says that the window left less room than a reply may take.
    async fn follow(&mut self, reply: Received, is_cramped: bool, setup: &Setup) -> ControlFlow<End> {
        let (journal, has_tools) = (self.environment.journal.clone(), setup.facts.calls_tools);
        if reply.cut_off && reply.calls.is_empty() && is_cramped {
            journal.lock().end_reply(ReplyState::Broken);
            return self.overflowed(setup);
        }
        self.overflows = 0;
        let fault = faults::fault(&reply, &setup.tools, &journal.lock().history().messages, &self.model.name);
        let may_guess = !self.has_guessed && self.nudges < self.environment.settings.guards.incomplete_retries;
        if let Some(fault) = fault.filter(|fault| may_guess || !fault.is_a_guess) {
            self.has_guessed |= fault.is_a_guess;
            journal.lock().end_reply(ReplyState::Broken);
            return self.nudge(fault.nudge, fault.problem);
        }

        let Received { text, reasoning, mut calls, mut replay, cut_off, .. } = reply;
        {
            let mut journal = journal.lock();
            journal.end_reply(if cut_off { ReplyState::CutOff } else { ReplyState::Complete });
            if journal.name_calls(&mut calls) {
                replay = None;
            }
            journal.append(Message::Assistant { text: text.clone(), reasoning, calls: calls.clone(), replay });
        }
        if !calls.is_empty() && cut_off {
            self.batch().decline(&calls, "not run, because the reply hit the output limit and may be incomplete.");
            self.nudge(prompt::CUT_OFF_CALL, "The reply hit the length limit in a tool call.")
        } else if !calls.is_empty() {
            (self.nudges, self.postponed) = (0, None);
            self.run_calls(&calls, setup).await
        } else if cut_off {
            Break(End::Failed(
                "The reply was cut off at the output limit. Ask the model to go on, or raise ZCODER_MAX_OUTPUT_TOKENS."
                    .into(),
            ))
        } else if has_tools && self.environment.settings.guards.require_finish {
            self.nudge(prompt::FINISH_REQUIRED, "The model did not call finish.")
        } else {
            Break(End::Answered(Outcome::Complete, text))
        }
    }

    fn batch(&self) -> Batch<'_> {
        Batch {
            environment: &self.environment,
            context: self.model.fit(self.context.clone()),
            recorder: &self.recorder,
        }
    }

    async fn run_calls(&mut self, calls: &[ToolCall], setup: &Setup) -> ControlFlow<End> {
        let batch = self.batch();
        if self.loops.forbids(calls) {
            batch.decline(calls, "not run, because it repeats a loop.");
            return Break(End::Failed(KEPT_REPEATING.into()));
        }
        let mut reports = batch.run(&setup.toolbox, calls).await;
        reports.iter().for_each(|report| self.verification.note(report.trace));
        for (_, report) in calls.iter().zip(&reports).filter(|(call, _)| call.name == "apply_patch") {
            self.failed_patches = if report.succeeded { 0 } else { self.failed_patches + 1 };
        }
        let mut journal = self.environment.journal.lock();
        if let Some(conclusion) = reports.last_mut().and_then(|report| report.conclusion.take()) {
            let reply = Reply { text: conclusion.response.clone(), state: ReplyState::Complete, ..Reply::default() };
            journal.add(Body::Reply(reply));
            return Break(End::Answered(conclusion.outcome, conclusion.response));
        } else if self.context.cancel.is_cancelled() {
            return Break(End::Stopped);
        } else if self.failed_patches >= MOST_FAILED_PATCHES && is_lfm(&self.model.name) {
            return Break(End::Failed(
                "Stopped: two patches in a row failed. Ask for a smaller change, or try another model.".into(),
            ));
        }
        match self.loops.record(calls, &reports.into_iter().map(|report| report.text).collect::<Vec<_>>()) {
            Circling::No => {}
            Circling::Begins => {
                journal.warn("The model is repeating its calls and has been told to stop.");
                journal.append(Message::Note(prompt::LOOP_WARNING.into()));
            }
            Circling::Resumes => return Break(End::Failed(KEPT_REPEATING.into())),
        }
        Continue(())
    }

    async fn recover(&mut self, error: ModelError) -> ControlFlow<End> {
        let Environment { journal, settings, .. } = &*self.environment.clone();
        let reason = match error.kind {
            Failure::MalformedCall => {
                return self.nudge(prompt::MALFORMED_CALL, "The model wrote a tool call that could not be parsed.");
            }
            Failure::Overflow => return Break(End::Failed(error.message)),
            _ => match self.retries.after(&error, settings.guards) {
                Ok(retry) => {
                    let pause = self.context.cancel.run_until_cancelled(tokio::time::sleep(retry.pause));
                    journal.lock().emit(EventKind::Activity(Activity::Retrying(retry)));
                    return pause.await.map_or(Break(End::Stopped), Continue);
                }
                Err(reason) => reason,
            },
        };
        let offer = self.context.cancel.run_until_cancelled(onboarding::offer(settings, &self.model, &error)).await;
        let mut journal = journal.lock();
        journal.update_status(|status| status.readiness = Readiness::Unavailable(reason.clone()));
        // Other failures may well be over by the next request.
        journal.offer(
            offer.filter(|_| matches!(error.kind, Failure::Unreachable | Failure::NoSuchModel | Failure::NoKey)),
        );
        Break(End::Failed(reason))
    }

    fn nudge(&mut self, nudge: &str, problem: &str) -> ControlFlow<End> {
        let limit = self.environment.settings.guards.incomplete_retries;
        if self.nudges == limit {
            return Break(End::Failed(format!(
                "{problem} No retries are left. Rephrase the request, or try another model."
            )));
        }
        self.nudges += 1;
        let mut journal = self.environment.journal.lock();
        journal.warn(format!("{problem} Asking again ({} of {limit}).", self.nudges));
        journal.append(Message::Note(nudge.into()));
        Continue(())
    }
}

fn overflow(setup: &Setup, reason: &str) -> String {
    format!(
        "The conversation does not fit the context window of {} tokens: {reason}. Shorten the request, start a new session, or change the window with /context or --context-window.",
        setup.window
    )
}
