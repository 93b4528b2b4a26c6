//! The turn loop: make room, ask the model, run its calls, and go round until it has answered.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use super::batch::Batch;
use super::budget::{self, bytes_of};
use super::compaction::{Compacted, Compactor};
use super::exchange::{Received, exchange};
use super::guards::{LoopGuard, Verification, Verified, has_leaked_call};
use super::recorder::Recorder;
use super::setup::{Model, Setup};
use super::{Environment, prompt};
use crate::model::{ChatRequest, Failure, ModelError};
use crate::protocol::*;
use crate::tools::Context;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// In a row, each after a compaction.
const MOST_OVERFLOWS: u32 = 2;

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
    transport_failures: u32,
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
            transport_failures: 0,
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
        let setup = match cancel.run_until_cancelled(model.setup()).await {
            Some(Ok(setup)) => setup,
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(End::Stopped),
        };
        self.postponed.take_if(|_| journal.lock().has_steering());
        journal.lock().deliver_steering();
        match cancel.run_until_cancelled(self.make_room(setup)).await {
            Some(Ok(room)) => room?,
            Some(Err(error)) => return self.recover(error).await,
            None => return Break(End::Stopped),
        }

        let (history, budget) = {
            let mut journal = journal.lock();
            if self.transport_failures == 0 {
                journal.emit(EventKind::Activity(Activity::Model));
            }
            model.show_context(&mut journal);
            (journal.history(), model.budget(setup, &journal))
        };
        let bytes = setup.request_bytes(&history);
        let request = ChatRequest { max_output_tokens: budget.output_after(bytes), ..model.request(setup, &history) };
        let reply = exchange(&*model.provider, &request, journal, &cancel).await;
        // While it is shared, appending would copy it.
        drop(history);
        match reply {
            Some(Ok(reply)) => {
                self.transport_failures = 0;
                self.account(bytes, reply.usage);
                self.follow(reply, setup).await
            }
            Some(Err(error)) => {
                journal.lock().end_reply(ReplyState::Broken);
                if error.kind == Failure::Overflow {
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

    fn account(&self, bytes: usize, usage: Usage) {
        let mut journal = self.environment.journal.lock();
        journal.update_status(|status| status.readiness = Readiness::Ready);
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

    async fn follow(&mut self, reply: Received, setup: &Setup) -> ControlFlow<End> {
        let Received { text, reasoning, mut calls, cut_off, usage } = reply;
        let (journal, has_tools) = (self.environment.journal.clone(), setup.facts.calls_tools);
        if cut_off && calls.is_empty() && usage.output_tokens < u64::from(self.environment.settings.max_output_tokens) {
            journal.lock().end_reply(ReplyState::Broken);
            return self.overflowed(setup);
        }
        self.overflows = 0;
        let unusable = match (calls.is_empty(), text.trim().is_empty()) {
            (true, true) if cut_off => {
                Some((prompt::CUT_OFF_CALL, "The reply hit the length limit before it said anything."))
            }
            (true, true) => Some((prompt::EMPTY_REPLY, "The model's reply was empty.")),
            (true, false) if has_tools && has_leaked_call(&text) => {
                Some((prompt::MALFORMED_CALL, "The model wrote a tool call as text."))
            }
            _ => None,
        };
        if let Some((nudge, problem)) = unusable {
            journal.lock().end_reply(ReplyState::Broken);
            return self.nudge(nudge, problem);
        }

        {
            let mut journal = journal.lock();
            journal.end_reply(if cut_off { ReplyState::CutOff } else { ReplyState::Complete });
            for (card, call) in (journal.next_entry().0..).zip(&mut calls).filter(|(_, call)| call.id.is_empty()) {
                call.id = format!("call_{card}");
            }
            journal.append(Message::Assistant { text: text.clone(), reasoning, calls: calls.clone() });
        }
        if !calls.is_empty() {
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

    async fn run_calls(&mut self, calls: &[ToolCall], setup: &Setup) -> ControlFlow<End> {
        let environment = &*self.environment;
        let batch = Batch { environment, context: self.model.fit(self.context.clone()), recorder: &self.recorder };
        if self.loops.forbids(calls) {
            batch.decline(calls, "not run, because it repeats a loop.");
            return Break(End::Failed(
                "Stopped: the model kept repeating the same calls. Rephrase the request, or try another model.".into(),
            ));
        }
        let mut reports = batch.run(&setup.toolbox, calls).await;
        reports.iter().for_each(|report| self.verification.note(report.trace));
        let mut journal = environment.journal.lock();
        if let Some(conclusion) = reports.last_mut().and_then(|report| report.conclusion.take()) {
            let reply = Reply { text: conclusion.response.clone(), state: ReplyState::Complete, ..Reply::default() };
            journal.add(Body::Reply(reply));
            return Break(End::Answered(conclusion.outcome, conclusion.response));
        } else if self.context.cancel.is_cancelled() {
            return Break(End::Stopped);
        } else if self.loops.record(calls, &reports.into_iter().map(|report| report.text).collect::<Vec<_>>()) {
            journal.warn("The model is repeating its calls and has been told to stop.");
            journal.append(Message::Note(prompt::LOOP_WARNING.into()));
        }
        Continue(())
    }

    async fn recover(&mut self, error: ModelError) -> ControlFlow<End> {
        let journal = self.environment.journal.clone();
        match error.kind {
            Failure::MalformedCall => {
                self.nudge(prompt::MALFORMED_CALL, "The model wrote a tool call that could not be parsed.")
            }
            Failure::Transport if self.transport_failures < self.environment.settings.guards.transport_retries => {
                self.transport_failures += 1;
                journal.lock().emit(EventKind::Activity(Activity::Retrying(error.message)));
                let pause = self.context.cancel.run_until_cancelled(tokio::time::sleep(RETRY_PAUSE));
                pause.await.map_or(Break(End::Stopped), Continue)
            }
            Failure::Overflow => Break(End::Failed(error.message)),
            Failure::Transport | Failure::Final => {
                journal.lock().update_status(|status| status.readiness = Readiness::Unavailable(error.message.clone()));
                Break(End::Failed(error.message))
            }
        }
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
        "The conversation does not fit the context window of {} tokens: {reason}. Shorten the request, start a new session, or raise the window with /context or --context-window.",
        setup.window
    )
}
