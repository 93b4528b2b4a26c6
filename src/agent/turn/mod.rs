//! The turn loop: make room, ask the model, run its calls, and go round until it has answered.

mod editing;
mod room;
mod step;

use std::ops::ControlFlow::{self, Break, Continue};

use editing::{Editing, fumbled};

use super::batch::Batch;
use super::edit_format::Evidence;
use super::exchange::{Received, Runaway};
use super::guards::{Circling, LoopGuard};
use super::intent::Intent;
use super::job::Job;
use super::normalise::{faults, is_lfm};
use super::prompt;
use super::prose::sentences;
use super::request::Request;
use super::retries::Retries;
use super::review::{Reviewer, Verdict};
use super::setup::{RareTools, Setup};
use crate::config::Settings;
use crate::model::Hosting;
use crate::protocol::*;
use crate::tools::{Effect, FINISH, Refusal, Report};

/// In a row, of a model that does not learn from the error.
const MOST_FAILED_PATCHES: u32 = 2;

/// How much of the reasoning that was cut off the model is given back.
const KEPT_REASONING_BYTES: usize = 1500;

const KEPT_REPEATING: &str =
    "Stopped: the model kept repeating the same calls. Rephrase the request, or try another model.";

const SPENT_ON_REASONING: &str = "The model reached the output limit before it answered. Lower --effort, raise \
    ZCODER_MAX_OUTPUT_TOKENS, or ask for a smaller step.";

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
    request: Request,
    /// The latest request has been read, and its files attached.
    has_read_request: bool,
    reviewer: Reviewer,
    /// The answer that drew a query, until the model goes on working.
    postponed: Option<String>,
    nudges: u32,
    /// A reply that might have been right has been questioned.
    has_guessed: bool,
    retries: Retries,
    editing: Editing,
    /// The last request asked for edits in text.
    has_asked_for_text: bool,
    /// The last reply's reasoning was cut off, so the next is asked for without any.
    skips_reasoning: bool,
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
            request: Request::default(),
            has_read_request: false,
            reviewer: Reviewer::default(),
            postponed: None,
            nudges: 0,
            has_guessed: false,
            retries: Retries::default(),
            editing: Editing::default(),
            has_asked_for_text: false,
            skips_reasoning: false,
            // A router could answer by itself.
            is_routed: terms.hides_answer,
            hidden_tools: 0,
            overflows: 0,
            must_compact: false,
        }
    }

    /// The request is in the history already.
    pub async fn run(mut self) -> End {
        let has_peers = self.job.environment.relay.as_ref().is_ok_and(|relay| relay.has_peers());
        self.job.model.offer(RareTools { finish: self.terms.ending == Some(FINISH), relay: has_peers });
        self.job.model.edit_record.begin_turn();
        self.job.model.tracer.follow(self.job.journal().front().lock().id());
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
                Break(End::Answered(Outcome::Complete, answer)) => {
                    if let Break(end) = self.conclude(answer).await {
                        return end;
                    }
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
        self.record_stop(StopCause::StepLimit);
        self.fail(format!("Stopped after {most} model requests. {advice} raise {variable}."))
    }

    /// A query must not cost an answer that has been given, unless that claims too much.
    fn fail(self, reason: String) -> End {
        let Some(answer) = self.postponed.clone() else { return End::Failed(reason) };
        self.job.journal().lock().warn(&reason);
        self.reviewer.accept_as_it_is(answer, &self.request, &self.job)
    }

    /// What stops a sub-agent or a verifier is not what stops the user's turn.
    fn record_stop(&self, cause: StopCause) {
        if !self.job.journal().is_aside() {
            self.job.journal().lock().update_log(|log| log.record.stop_cause = Some(cause));
        }
    }

    /// Ends the turn with this answer, unless it has to go back to the model.
    async fn conclude(&mut self, answer: String) -> ControlFlow<End> {
        let verdict = self.reviewer.review(&answer, &self.request, &self.job).await;
        let earlier = self.postponed.take();
        let note = match verdict {
            _ if self.job.context.cancel.is_cancelled() => return Break(End::Stopped),
            // The check may have taken a while.
            Verdict::Accept if self.job.journal().lock().has_steering() => return Continue(()),
            Verdict::Accept => {
                if self.editing.has_gone_well() && self.reviewer.has_found_no_fault() {
                    self.job.note_editing(Evidence::Called);
                }
                // An answer that shows code is not replaced by the remark that the code was only an example.
                let has_acted = self.job.journal().front().lock().log().has_acted();
                let earlier = earlier.filter(|_| !has_acted && self.request.intent != Intent::Change);
                return Break(End::Answered(Outcome::Complete, earlier.unwrap_or(answer)));
            }
            Verdict::Reject(reason) => return Break(End::Failed(reason)),
            Verdict::SendBack(note) => note,
            Verdict::Query(note) => {
                self.postponed = Some(answer);
                self.request.is_confirmed = self.request.intent == Intent::Unclear;
                note
            }
        };
        // A model that is not being stepped down has to hear what was wrong with its answer.
        self.request.can_restart &= self.job.model.edits_in_text();
        self.job.journal().lock().append_note(note);
        Continue(())
    }

    /// Drops a reply that we have hung up on, and asks for the next step.
    fn cut_runaway(&mut self, runaway: Runaway, reasoning: &str) -> ControlFlow<End> {
        self.job.journal().lock().end_reply(ReplyState::Broken);
        if runaway == Runaway::Repetition {
            return self.nudge(prompt::REPETITION, "The reply kept repeating itself, and was cut off.");
        }
        self.skips_reasoning = true;
        let end = &reasoning[reasoning.ceil_char_boundary(reasoning.len().saturating_sub(KEPT_REASONING_BYTES))..];
        // Of a loop, one round is enough.
        let mut sentences: Vec<_> = end.split_inclusive(['.', '\n']).map(str::trim).collect();
        let mut seen = std::collections::HashSet::new();
        sentences.retain(|sentence| seen.insert(*sentence));
        self.nudge(&prompt::reasoning_cut(&sentences.join(" ")), "The reasoning ran on, and was cut off.")
    }

    /// Goes on from the result of the edits that the reply `text` gave.
    fn follow_text_edit(&mut self, report: Report, text: String, setup: &Setup) -> ControlFlow<End> {
        self.request.can_restart = false;
        let in_text = self.job.model.edits_in_text();
        let result = prompt::text_edit_result(&report.text);
        if report.is_slip || (report.succeeded && report.changed.is_empty()) {
            return self.retry(format!("{result}\n{}", prompt::nothing_changed(in_text, true))).map_break(|()| {
                let cause = report.outcome.split(". ").next().unwrap_or_default().trim_end_matches('.');
                End::Failed(format!("The model's edit could not be applied: {cause}. Rephrase the request."))
            });
        }
        self.postponed = None;
        self.job.journal().lock().append_note(result);
        let must_call = self.terms.ending.is_some_and(|tool| setup.toolbox.lists(tool));
        // Paths and code alone answer nothing that the diff does not.
        let has_prose = sentences(&text)
            .iter()
            .any(|sentence| sentence.split(" (").next().is_some_and(|start| start.contains(' ')));
        match report.effect {
            _ if self.job.context.cancel.is_cancelled() => Break(End::Stopped),
            Effect::Refused(Refusal::WithNote) => Continue(()),
            Effect::Refused(_) => Break(End::Answered(Outcome::Blocked, text)),
            // A model that edits in text gives all of a change at once, and asking it to sum up only invites claims.
            Effect::Edited { .. } if in_text && !must_call => {
                Break(End::Answered(Outcome::Complete, if has_prose { text } else { report.text }))
            }
            _ => Continue(()),
        }
    }

    /// `is_cramped` says that the window left less room than a reply may take.
    async fn follow(&mut self, reply: Received, is_cramped: bool, setup: &Setup) -> ControlFlow<End> {
        let journal = self.job.environment.journal.clone();
        self.skips_reasoning = false;
        if let Some(runaway) = reply.runaway {
            return self.cut_runaway(runaway, &reply.reasoning);
        } else if reply.cut_off && reply.calls.is_empty() && is_cramped {
            journal.lock().end_reply(ReplyState::Broken);
            return self.overflowed(setup);
        } else if reply.cut_off
            && reply.calls.is_empty()
            && reply.text.trim().is_empty()
            && setup.facts.hosting == Hosting::Cloud
        {
            // Another try would be billed in full, and end the same way.
            journal.lock().end_reply(ReplyState::CutOff);
            self.record_stop(StopCause::TokenLimit);
            return Break(End::Failed(SPENT_ON_REASONING.into()));
        }
        self.overflows = 0;
        let fault = faults::fault(&reply, &setup.tools, &journal.lock().history().messages, &self.job.model.name);
        let may_guess = !self.has_guessed && self.nudges < self.job.environment.settings.guards.incomplete_retries;
        if let Some(fault) = fault.filter(|fault| may_guess || !fault.is_a_guess) {
            self.has_guessed |= fault.is_a_guess;
            journal.lock().end_reply(ReplyState::Broken);
            let note = fumbled(&self.request, &self.job);
            return self.nudge(note.as_deref().unwrap_or(fault.nudge), fault.problem);
        }

        let Received { text, reasoning, mut calls, replay, cut_off, .. } = reply;
        {
            let mut journal = journal.lock();
            journal.end_reply(if cut_off { ReplyState::CutOff } else { ReplyState::Complete });
            journal.name_calls(&mut calls);
            let meant: Vec<_> = calls.iter().map(|call| setup.toolbox.interpret(call)).collect();
            // Seeing its calls in our spelling teaches a model that, but signed reasoning holds them as they were made.
            let kept = if replay.is_some() { calls } else { meant.clone() };
            journal.append(Message::Assistant { text: text.clone(), reasoning, calls: kept, replay });
            calls = meant;
        }
        // Code that is only repeated word for word is no more meant as an edit than it was before.
        let is_said_again = self.request.is_confirmed && self.postponed.as_ref() == Some(&text);
        if !calls.is_empty() && cut_off {
            Batch::new(&self.job)
                .decline(&calls, "not run, because the reply hit the output limit and may be incomplete.");
            let next = self.nudge(prompt::CUT_OFF_CALL, "The reply hit the length limit in a tool call.");
            if next.is_break() {
                self.record_stop(StopCause::TokenLimit);
            }
            next
        } else if !calls.is_empty() {
            (self.nudges, self.postponed) = (0, None);
            self.run_calls(&calls, setup).await
        } else if cut_off {
            self.record_stop(StopCause::TokenLimit);
            Break(End::Failed(
                "The reply was cut off at the output limit. Ask the model to go on, or raise ZCODER_MAX_OUTPUT_TOKENS."
                    .into(),
            ))
        } else if !is_said_again && let Some(report) = self.editing.apply_text(&text, &self.request, &self.job).await {
            self.follow_text_edit(report, text, setup)
        } else if let Some(tool) = self.terms.ending.filter(|tool| setup.toolbox.lists(tool)) {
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
        for excerpt in reports.iter().filter_map(|report| report.excerpt.as_ref()) {
            self.request.add_file(&excerpt.path);
        }
        // An answer from the user or a saved note is worth more than a fresh start. So is a search, unless the model has
        // been given files to work on.
        let has_files = !self.request.files.is_empty();
        let is_new = |(call, report): (&ToolCall, &Report)| {
            let is_search = matches!(call.name.as_str(), "search" | "list_files");
            report.succeeded
                && report.excerpt.is_none()
                && !setup.toolbox.is_edit(&call.name)
                && !(is_search && has_files)
        };
        self.request.can_restart &= !calls.iter().zip(&reports).any(is_new);
        if self.editing.follow(calls, &reports, &setup.toolbox)
            && let Some(note) = fumbled(&self.request, &self.job)
        {
            self.job.journal().lock().append_note(note);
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
        } else if self.editing.failed_patches >= MOST_FAILED_PATCHES && is_lfm(&self.job.model.name) {
            return Break(End::Failed(
                "Stopped: two patches in a row failed. Ask for a smaller change, or try another model.".into(),
            ));
        }
        match self.loops.record(calls, &reports.into_iter().map(|report| report.text).collect::<Vec<_>>()) {
            Circling::No => {}
            Circling::Begins => {
                journal.warn("The model is repeating its calls and has been told to stop.");
                drop(journal);
                let note = fumbled(&self.request, &self.job).unwrap_or(prompt::LOOP_WARNING.to_owned());
                self.job.journal().lock().append_note(note);
            }
            Circling::Resumes => return Break(End::Failed(KEPT_REPEATING.into())),
        }
        Continue(())
    }

    /// Tells the model of a fault in its reply, and the user that it is asked again.
    fn nudge(&mut self, nudge: &str, problem: &str) -> ControlFlow<End> {
        self.retry(nudge.to_owned()).map_break(|()| {
            End::Failed(format!("{problem} No retries are left. Rephrase the request, or try another model."))
        })?;
        let limit = self.job.environment.settings.guards.incomplete_retries;
        self.job.journal().lock().warn(format!("{problem} Asking again ({} of {limit}).", self.nudges));
        Continue(())
    }

    /// Breaks if no retries are left.
    fn retry(&mut self, note: String) -> ControlFlow<()> {
        if self.nudges == self.job.environment.settings.guards.incomplete_retries {
            return Break(());
        }
        self.nudges += 1;
        self.job.journal().lock().append_note(note);
        Continue(())
    }
}
