//! The turn loop: make room, ask the model, run its calls, and go round until it has answered.

mod room;
mod step;

use std::ops::ControlFlow::{self, Break, Continue};

use super::batch::Batch;
use super::exchange::Received;
use super::guards::{Circling, LoopGuard, Verification, Verified};
use super::job::Job;
use super::normalise::{faults, is_lfm};
use super::prompt;
use super::retries::Retries;
use super::setup::Setup;
use crate::config::Settings;
use crate::protocol::*;
use crate::tools::FINISH;

/// In a row, of a model that does not learn from the error.
const MOST_FAILED_PATCHES: u32 = 2;

const KEPT_REPEATING: &str =
    "Stopped: the model kept repeating the same calls. Rephrase the request, or try another model.";

pub enum End {
    Answered(Outcome, String),
    Stopped,
    Failed(String),
}

/// What sets the turn of a goal, a verifier or a sub-agent apart from the usual one.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Of model requests, with the variable that sets it.
    pub limit: (u32, &'static str),
    /// The model is told when it has one request left.
    pub has_last_call: bool,
    /// If this tool is offered, only a call to it ends the turn.
    pub ending: Option<&'static str>,
    /// The answer is returned, and not shown.
    pub hides_answer: bool,
}

impl Terms {
    pub fn usual(Settings { guards, .. }: &Settings) -> Self {
        Self {
            limit: (guards.max_steps, "ZCODER_MAX_STEPS"),
            has_last_call: false,
            ending: guards.require_finish.then_some(FINISH),
            hides_answer: false,
        }
    }
}

pub struct Turn {
    job: Job,
    terms: Terms,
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
    pub fn new(job: Job, terms: Terms) -> Self {
        let loops = LoopGuard::new(job.environment.settings.guards);
        Self {
            job,
            terms,
            loops,
            verification: Verification::default(),
            postponed: None,
            nudges: 0,
            has_guessed: false,
            retries: Retries::default(),
            failed_patches: 0,
            // A router could answer by itself.
            is_routed: terms.hides_answer,
            hidden_tools: 0,
            overflows: 0,
            must_compact: false,
        }
    }

    /// The request is in the history already.
    pub async fn run(mut self) -> End {
        let (most, variable) = self.terms.limit;
        for step in 1..=most {
            let journal = &self.job.environment.journal;
            if journal.front().lock().running_goal().is_some_and(Goal::is_spent) {
                return End::Failed("The goal has used up its tokens.".into());
            } else if self.terms.has_last_call && step == most {
                journal.lock().append(Message::Note(prompt::LAST_STEP.into()));
            }
            match self.step().await {
                Break(End::Answered(..)) if self.job.environment.journal.lock().has_steering() => {}
                Break(End::Answered(Outcome::Complete, answer)) if self.remind_to_verify() => {
                    self.postponed = Some(answer)
                }
                Break(End::Failed(reason)) => return self.fail(reason),
                Break(end) => return end,
                Continue(()) => {}
            }
        }
        let advice = if self.terms.hides_answer || self.terms.has_last_call {
            "For more,"
        } else {
            "Send a message to go on, or"
        };
        self.fail(format!("Stopped after {most} model requests. {advice} raise {variable}."))
    }

    /// A reminder must not cost an answer that has been given.
    fn fail(self, reason: String) -> End {
        let Some(answer) = self.postponed else { return End::Failed(reason) };
        self.job.journal().lock().warn(format!("Unverified, as the request for a check failed. {reason}"));
        End::Answered(Outcome::Complete, answer)
    }

    /// `false` if the turn may end.
    fn remind_to_verify(&mut self) -> bool {
        let (checks, mut journal) = (self.job.model.checks(), self.job.environment.journal.lock());
        match self.verification.at_the_end(!checks.is_empty()) {
            _ if !self.job.environment.settings.guards.verify => false,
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

    /// `is_cramped` says that the window left less room than a reply may take.
    async fn follow(&mut self, reply: Received, is_cramped: bool, setup: &Setup) -> ControlFlow<End> {
        let journal = self.job.environment.journal.clone();
        if reply.cut_off && reply.calls.is_empty() && is_cramped {
            journal.lock().end_reply(ReplyState::Broken);
            return self.overflowed(setup);
        }
        self.overflows = 0;
        let fault = faults::fault(&reply, &setup.tools, &journal.lock().history().messages, &self.job.model.name);
        let may_guess = !self.has_guessed && self.nudges < self.job.environment.settings.guards.incomplete_retries;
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
            Batch::new(&self.job)
                .decline(&calls, "not run, because the reply hit the output limit and may be incomplete.");
            self.nudge(prompt::CUT_OFF_CALL, "The reply hit the length limit in a tool call.")
        } else if !calls.is_empty() {
            (self.nudges, self.postponed) = (0, None);
            self.run_calls(&calls, setup).await
        } else if cut_off {
            Break(End::Failed(
                "The reply was cut off at the output limit. Ask the model to go on, or raise ZCODER_MAX_OUTPUT_TOKENS."
                    .into(),
            ))
        } else if let Some(tool) = self.terms.ending.filter(|tool| setup.toolbox.has(tool)) {
            self.nudge(
                &prompt::ending_required(tool, self.terms.hides_answer),
                &format!("The model did not call {tool}."),
            )
        } else {
            Break(End::Answered(Outcome::Complete, text))
        }
    }

    async fn run_calls(&mut self, calls: &[ToolCall], setup: &Setup) -> ControlFlow<End> {
        let batch = Batch::new(&self.job);
        if self.loops.forbids(calls) {
            batch.decline(calls, "not run, because it repeats a loop.");
            return Break(End::Failed(KEPT_REPEATING.into()));
        }
        let mut reports = batch.run(&setup.toolbox, calls).await;
        reports.iter().for_each(|report| self.verification.note(report.trace));
        for (_, report) in calls.iter().zip(&reports).filter(|(call, _)| call.name == "apply_patch") {
            self.failed_patches = if report.succeeded { 0 } else { self.failed_patches + 1 };
        }
        let mut journal = self.job.environment.journal.lock();
        if let Some(conclusion) = reports.last_mut().and_then(|report| report.conclusion.take()) {
            let reply = Reply { text: conclusion.response.clone(), state: ReplyState::Complete, ..Reply::default() };
            if !self.terms.hides_answer {
                journal.add(Body::Reply(reply));
            }
            return Break(End::Answered(conclusion.outcome, conclusion.response));
        } else if self.job.context.cancel.is_cancelled() {
            return Break(End::Stopped);
        } else if self.failed_patches >= MOST_FAILED_PATCHES && is_lfm(&self.job.model.name) {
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

    fn nudge(&mut self, nudge: &str, problem: &str) -> ControlFlow<End> {
        let limit = self.job.environment.settings.guards.incomplete_retries;
        if self.nudges == limit {
            return Break(End::Failed(format!(
                "{problem} No retries are left. Rephrase the request, or try another model."
            )));
        }
        self.nudges += 1;
        let mut journal = self.job.environment.journal.lock();
        journal.warn(format!("{problem} Asking again ({} of {limit}).", self.nudges));
        journal.append(Message::Note(nudge.into()));
        Continue(())
    }
}
