//! The turn loop: make room, ask the model, run its calls, and go round until it has answered.

pub(super) mod admission;
mod agent_actions;
pub(super) mod checks;
pub(super) mod context;
mod context_fit;
mod editing;
pub(super) mod hooks;
pub(super) mod intent;
mod loop_guard;
pub(super) mod prose;
pub(super) mod response_stream;
pub(super) mod retries;
mod review;
pub(super) mod routing;
mod step;
pub(super) mod tool_calls;
pub(super) mod user_request;
mod web_offer;

use std::ops::ControlFlow::{self, Break, Continue};

use context::TurnContext;
use editing::{Editing, record_edit_trouble};
use hooks::{Objection, TurnHook};
use intent::Intent;
use loop_guard::{LoopGuard, LoopStatus};
use prose::sentences;
use response_stream::{ModelResponse, Runaway};
use retries::Retries;
use tool_calls::Batch;
use user_request::{Expansion, UserRequest};

use super::context::prompts;
use super::models::active_model::{ModelSetup, RareTools};
use super::models::edit_format::Evidence;
use super::repair::Habits;
use super::repair::faults::{self, Doubt};
use super::user_hooks;
use crate::config::Settings;
use crate::model::Hosting;
use crate::protocol::*;
use crate::tools::{FINISH, LIST_FILES, Refusal, SEARCH, ToolEffect, ToolOutput};

/// How many patches may fail in a row before the turn ends, for a model that does not learn from the error.
const MAX_FAILED_PATCHES: u32 = 2;

/// How much of the reasoning that was cut off the model is given back.
const KEPT_REASONING_BYTES: usize = 1500;

const KEPT_REPEATING: &str =
    "Stopped: the model kept repeating the same calls. Rephrase the request, or try another model.";

const SPENT_ON_REASONING: &str = "The model reached the output limit before it answered. Lower --effort, raise \
    ZCODER_MAX_OUTPUT_TOKENS, or ask for a smaller step.";

/// How a piece of work, such as a turn, has ended: with an answer, stopped by the user, or with the reason for its failure.
pub enum WorkResult {
    Answered(Outcome, String),
    Stopped,
    Failed(String),
}

/// What sets the turn of a goal, a verifier or a sub-agent apart from the usual one.
#[derive(Clone, Copy)]
pub struct TurnOptions {
    /// The most model requests in the turn, and the name of the variable that sets that.
    pub limit: (u32, &'static str),
    /// The model is told when it has one request left.
    pub has_last_call: bool,
    /// If this tool is offered, only a call to it ends the turn.
    pub ending: Option<&'static str>,
    /// The answer is returned, and not shown.
    pub hides_answer: bool,
}

impl TurnOptions {
    pub fn usual(Settings { guards, .. }: &Settings) -> Self {
        Self {
            limit: (guards.max_steps, "ZCODER_MAX_STEPS"),
            has_last_call: false,
            ending: guards.require_finish.then_some(FINISH),
            hides_answer: false,
        }
    }
}

/// The state of one run of the loop, from a request to its answer.
pub struct Turn {
    cx: TurnContext,
    options: TurnOptions,
    loops: LoopGuard,
    request: UserRequest,
    /// How the first request came about, if a slash command has made it.
    expansion: Option<Expansion>,
    /// The latest request has been read, and its files attached.
    has_read_request: bool,
    hooks: Vec<Box<dyn TurnHook>>,
    /// An answer has had to go back for a fault in the edits.
    has_had_edit_fault: bool,
    /// The answer that drew a query, until the model goes on working.
    postponed: Option<String>,
    nudges: u32,
    /// The doubt about a reply that has been questioned, though it might have been right.
    questioned: Option<Doubt>,
    retries: Retries,
    editing: Editing,
    /// The last request asked for edits in text.
    has_asked_for_text: bool,
    /// The last reply's reasoning was cut off, so the next is asked for without any.
    skips_reasoning: bool,
    is_routed: bool,
    /// The route has left out the tools that reach outside the workspace.
    stays_in_workspace: bool,
    overflows: u32,
    /// The request is being tried again with a lower cap on its reply, before any compaction.
    has_lowered_cap: bool,
    /// The server has found the window full, whatever our estimate says.
    must_compact: bool,
    /// How often the user's hooks have sent an answer back.
    continuations: u32,
}

impl Turn {
    pub fn new(cx: TurnContext, options: TurnOptions) -> Self {
        let hooks = hooks::for_turn(&cx.model.role);
        let loops = LoopGuard::new(cx.settings().guards);
        Self {
            cx,
            options,
            loops,
            request: UserRequest::default(),
            expansion: None,
            has_read_request: false,
            hooks,
            has_had_edit_fault: false,
            postponed: None,
            nudges: 0,
            questioned: None,
            retries: Retries::default(),
            editing: Editing::default(),
            has_asked_for_text: false,
            skips_reasoning: false,
            // A turn that hides its answer skips the router, which could answer by itself.
            is_routed: options.hides_answer,
            stays_in_workspace: false,
            overflows: 0,
            has_lowered_cap: false,
            must_compact: false,
            continuations: 0,
        }
    }

    pub fn expanded(self, expansion: Option<Expansion>) -> Self {
        Self { expansion, ..self }
    }

    /// Runs the turn to its end, for a request that is in the history already.
    pub async fn run(mut self) -> WorkResult {
        // A command has been admitted before it was expanded.
        if self.expansion.is_none()
            && let Err(end) = admission::admit_first(&self.cx).await
        {
            return end;
        }
        let has_peers = self.cx.services().has_peers();
        let session = self.cx.journal().lock().id().clone();
        let tasks = self.cx.services().background_tasks.has_any(&session);
        self.cx.model.offer(RareTools {
            finish: self.options.ending == Some(FINISH),
            relay: has_peers,
            tasks,
            web: false,
        });
        web_offer::offer_if_named(&self.cx);
        self.cx.model.edit_record.begin_turn();
        let (max_steps, variable) = self.options.limit;
        for step in 1..=max_steps {
            let journal = &self.cx.session.journal;
            if journal.root().lock().running_goal().is_some_and(Goal::is_spent) {
                return WorkResult::Failed("The goal has used up its tokens.".into());
            } else if self.options.has_last_call && step == max_steps {
                journal.lock().append_note(Note::instruction(prompts::LAST_STEP));
            }
            let next = match self.step().await {
                Break(WorkResult::Answered(..)) if self.cx.journal().lock().has_steering() => continue,
                Break(WorkResult::Answered(Outcome::Complete, answer)) => self.conclude(answer).await,
                Break(WorkResult::Failed(reason)) => return self.fail(reason),
                next => next,
            };
            match next {
                Break(WorkResult::Answered(outcome, answer)) => {
                    if user_hooks::may_stop(&answer, &mut self.continuations, &self.cx).await {
                        return WorkResult::Answered(outcome, answer);
                    }
                    self.request.can_restart = false;
                }
                Break(end) => return end,
                Continue(()) => {}
            }
        }
        let advice = if self.options.hides_answer || self.options.has_last_call {
            "For more,"
        } else {
            "Send a message to go on, or"
        };
        self.record_stop(StopCause::StepLimit);
        self.fail(format!("Stopped after {max_steps} model requests. {advice} raise {variable}."))
    }

    /// Ends the turn with a failure, or with the answer that a query has postponed. A query must not cost an answer
    /// that has been given, unless that claims too much.
    fn fail(self, reason: String) -> WorkResult {
        let Some(answer) = self.postponed.clone() else { return WorkResult::Failed(reason) };
        self.cx.journal().lock().warn(&reason);
        review::last_word(answer, &self.request, &self.cx)
    }

    /// Records why the turn stopped, unless it is a sub-agent's or a verifier's, which does not stop the user's turn.
    fn record_stop(&self, cause: StopCause) {
        if !self.cx.journal().is_sub_agent() {
            self.cx.journal().lock().update_log(|log| log.record.stop_cause = Some(cause));
        }
    }

    /// Ends the turn with this answer, unless it has to go back to the model.
    async fn conclude(&mut self, answer: String) -> ControlFlow<WorkResult> {
        let mut objection = None;
        for hook in &mut self.hooks {
            objection = hook.turn_end(&answer, &self.request, &self.cx).await;
            if objection.is_some() {
                break;
            }
        }
        self.has_had_edit_fault |= matches!(objection, Some(Objection::SendBack(_) | Objection::FixEdits(_)));
        let earlier = self.postponed.take();
        let note = match objection {
            _ if self.cx.tool_context.cancel.is_cancelled() => return Break(WorkResult::Stopped),
            // The check may have taken a while, and the user may have sent a message meanwhile.
            None if self.cx.journal().lock().has_steering() => return Continue(()),
            None => {
                if self.editing.has_gone_well() && !self.has_had_edit_fault {
                    self.cx.note_editing(Evidence::Called);
                }
                // An answer that shows code is not replaced by the remark that the code was only an example.
                let has_acted = self.cx.journal().root().lock().log().has_acted();
                let earlier = earlier.filter(|_| !has_acted && self.request.intent != Intent::Change);
                return Break(WorkResult::Answered(Outcome::Complete, earlier.unwrap_or(answer)));
            }
            Some(Objection::Reject(reason)) => return Break(WorkResult::Failed(reason)),
            Some(Objection::SendBack(note)) => note,
            Some(Objection::Query(note) | Objection::FixEdits(note)) => {
                self.postponed = Some(answer);
                self.request.is_confirmed = self.request.intent == Intent::Unclear;
                note
            }
        };
        // A model that is not being switched to edits in text has to hear what was wrong with its answer.
        self.request.can_restart &= self.cx.model.edits_in_text();
        self.cx.journal().lock().append_note(note);
        Continue(())
    }

    /// Drops a reply that we have hung up on, and asks for the next step.
    fn cut_runaway(&mut self, runaway: Runaway, reasoning: &str) -> ControlFlow<WorkResult> {
        self.cx.journal().lock().end_reply(ReplyState::Broken);
        if runaway == Runaway::Repetition {
            return self.nudge(prompts::REPETITION, "The reply kept repeating itself, and was cut off.");
        }
        self.skips_reasoning = true;
        let end = &reasoning[reasoning.ceil_char_boundary(reasoning.len().saturating_sub(KEPT_REASONING_BYTES))..];
        // Repeated sentences are dropped, as one round of a loop is enough.
        let mut sentences: Vec<_> = end.split_inclusive(['.', '\n']).map(str::trim).collect();
        let mut seen = std::collections::HashSet::new();
        sentences.retain(|sentence| seen.insert(*sentence));
        self.nudge(&prompts::reasoning_cut(&sentences.join(" ")), "The reasoning ran on, and was cut off.")
    }

    /// Goes on from the result of the edits that the reply `text` gave.
    fn follow_text_edit(
        &mut self,
        tool_output: ToolOutput,
        text: String,
        setup: &ModelSetup,
    ) -> ControlFlow<WorkResult> {
        self.request.can_restart = false;
        let in_text = self.cx.model.edits_in_text();
        let result = prompts::text_edit_result(&tool_output.text);
        if tool_output.is_model_mistake || (tool_output.succeeded && tool_output.changed.is_empty()) {
            return self.retry(Note::fact(format!("{result}\n{}", prompts::nothing_changed(in_text, true)))).map_break(
                |()| {
                    let cause = tool_output.outcome.split(". ").next().unwrap_or_default().trim_end_matches('.');
                    WorkResult::Failed(format!("The model's edit could not be applied: {cause}. Rephrase the request."))
                },
            );
        }
        self.postponed = None;
        self.cx.journal().lock().append_note(Note::fact(result));
        let must_call = self.options.ending.is_some_and(|tool| setup.tool_registry.lists(tool));
        // Paths and code alone answer nothing that the diff does not.
        let has_prose = sentences(&text)
            .iter()
            .any(|sentence| sentence.split(" (").next().is_some_and(|start| start.contains(' ')));
        match tool_output.effect {
            _ if self.cx.tool_context.cancel.is_cancelled() => Break(WorkResult::Stopped),
            ToolEffect::Refused(Refusal::WithNote) => Continue(()),
            ToolEffect::Refused(_) => Break(WorkResult::Answered(Outcome::Blocked, text)),
            // A model that edits in text gives all of a change at once, and asking it to sum up only invites claims.
            ToolEffect::Edited { .. } if in_text && !must_call => {
                Break(WorkResult::Answered(Outcome::Complete, if has_prose { text } else { tool_output.text }))
            }
            _ => Continue(()),
        }
    }

    /// Acts on a reply: runs its calls, sends it back, or takes it as the answer. `is_cramped` says that the window
    /// left less room than a reply may take.
    async fn follow(&mut self, reply: ModelResponse, is_cramped: bool, setup: &ModelSetup) -> ControlFlow<WorkResult> {
        let journal = self.cx.session.journal.clone();
        self.skips_reasoning = false;
        if let Some(runaway) = reply.runaway {
            return self.cut_runaway(runaway, &reply.reasoning);
        } else if reply.cut_off && reply.calls.is_empty() && is_cramped {
            journal.lock().end_reply(ReplyState::Broken);
            return self.overflowed(setup);
        } else if reply.cut_off
            && reply.calls.is_empty()
            && reply.text.trim().is_empty()
            && setup.info.hosting == Hosting::Cloud
        {
            // Another try would be billed in full, and end the same way.
            journal.lock().end_reply(ReplyState::CutOff);
            self.record_stop(StopCause::TokenLimit);
            return Break(WorkResult::Failed(SPENT_ON_REASONING.into()));
        }
        self.overflows = 0;
        let is_planning = self.cx.tool_context.tool_state.policy().is_planning;
        let fault = faults::fault(&reply, setup, &journal.lock().history().messages, &self.cx.model.name, is_planning);
        let may_guess = self.questioned.is_none() && self.nudges < self.cx.settings().guards.incomplete_retries;
        if let Some(fault) = fault.filter(|fault| may_guess || fault.doubt.is_none()) {
            self.questioned = self.questioned.or(fault.doubt);
            journal.lock().end_reply(ReplyState::Broken);
            let note = record_edit_trouble(&self.request, &self.cx);
            return self.nudge(note.as_deref().unwrap_or(fault.nudge), fault.problem);
        }

        let ModelResponse { text, reasoning, mut calls, replay, cut_off, .. } = reply;
        {
            let mut journal = journal.lock();
            journal.end_reply(if cut_off { ReplyState::CutOff } else { ReplyState::Complete });
            journal.name_calls(&mut calls);
            let meant: Vec<_> = calls.iter().map(|call| setup.tool_registry.interpret(call)).collect();
            // Seeing its calls in our spelling teaches a model that, but signed reasoning holds them as they were made.
            let kept = if replay.is_some() { calls } else { meant.clone() };
            journal.append(Message::Assistant { text: text.clone(), reasoning, calls: kept, replay });
            calls = meant;
        }
        // Code that is only repeated word for word is no more meant as an edit than it was before.
        let is_said_again = self.request.is_confirmed && self.postponed.as_ref() == Some(&text);
        if !calls.is_empty() && cut_off {
            Batch::new(&self.cx).decline(
                &setup.tool_registry,
                &calls,
                "not run, because the reply hit the output limit and may be incomplete.",
            );
            let next = self.nudge(prompts::CUT_OFF_CALL, "The reply hit the length limit in a tool call.");
            if next.is_break() {
                self.record_stop(StopCause::TokenLimit);
            }
            next
        } else if !calls.is_empty() {
            self.nudges = 0;
            self.postponed = None;
            // A model that has gone on to make a real call may well write its next one as text again.
            self.questioned.take_if(|doubt| *doubt == Doubt::Example);
            self.run_calls(&calls, setup).await
        } else if cut_off {
            self.record_stop(StopCause::TokenLimit);
            Break(WorkResult::Failed(
                "The reply was cut off at the output limit. Ask the model to go on, or raise ZCODER_MAX_OUTPUT_TOKENS."
                    .into(),
            ))
        } else if !is_said_again
            && let Some(tool_output) = self.editing.apply_text(&text, &self.request, &self.cx).await
        {
            self.follow_text_edit(tool_output, text, setup)
        } else if let Some(tool) = self.options.ending.filter(|tool| setup.tool_registry.lists(tool)) {
            self.nudge(
                &prompts::ending_required(tool, self.options.hides_answer),
                &format!("The model did not call {tool}."),
            )
        } else {
            Break(WorkResult::Answered(Outcome::Complete, text))
        }
    }

    async fn run_calls(&mut self, calls: &[ToolCall], setup: &ModelSetup) -> ControlFlow<WorkResult> {
        let batch = Batch::new(&self.cx);
        if self.loops.forbids(calls) {
            batch.decline(&setup.tool_registry, calls, "not run, because it repeats a loop.");
            return Break(WorkResult::Failed(KEPT_REPEATING.into()));
        }
        let mut tool_outputs = batch.run(&setup.tool_registry, calls).await;
        for excerpt in tool_outputs.iter().filter_map(|tool_output| tool_output.excerpt.as_ref()) {
            self.request.add_file(&excerpt.path);
        }
        // An answer from the user or a saved note is worth more than a fresh start. So is a search, unless the model
        // has been given files to work on.
        let has_files = !self.request.files.is_empty();
        let is_new = |(call, tool_output): (&ToolCall, &ToolOutput)| {
            let is_search = [SEARCH, LIST_FILES].contains(&call.name.as_str());
            tool_output.succeeded
                && tool_output.excerpt.is_none()
                && !setup.tool_registry.is_edit(&call.name)
                && !(is_search && has_files)
        };
        self.request.can_restart &= !calls.iter().zip(&tool_outputs).any(is_new);
        if self.editing.follow(calls, &tool_outputs, &setup.tool_registry)
            && let Some(note) = record_edit_trouble(&self.request, &self.cx)
        {
            self.cx.journal().lock().append_note(Note::instruction(note));
        }
        let mut journal = self.cx.journal().lock();
        if let Some(conclusion) = tool_outputs.last_mut().and_then(|tool_output| tool_output.conclusion.take()) {
            if !self.options.hides_answer {
                journal.add_answer(conclusion.response.clone());
            }
            return Break(WorkResult::Answered(conclusion.outcome, conclusion.response));
        } else if self.cx.tool_context.cancel.is_cancelled() {
            return Break(WorkResult::Stopped);
        } else if Habits::of(&self.cx.model.name).repeats_failed_patches
            && self.editing.failed_patches >= MAX_FAILED_PATCHES
        {
            return Break(WorkResult::Failed(
                "Stopped: two patches in a row failed. Ask for a smaller change, or try another model.".into(),
            ));
        } else if tool_outputs.iter().all(|tool_output| tool_output.has_waited) && !calls.is_empty() {
            return Continue(());
        }
        match self
            .loops
            .record(calls, &tool_outputs.into_iter().map(|tool_output| tool_output.text).collect::<Vec<_>>())
        {
            LoopStatus::No => {}
            LoopStatus::Begins => {
                journal.warn("The model is repeating its calls and has been told to stop.");
                drop(journal);
                let note = record_edit_trouble(&self.request, &self.cx).unwrap_or(prompts::LOOP_WARNING.to_owned());
                self.cx.journal().lock().append_note(Note::instruction(note));
            }
            LoopStatus::Resumes => return Break(WorkResult::Failed(KEPT_REPEATING.into())),
        }
        Continue(())
    }

    /// Tells the model of a fault in its reply, and the user that it is asked again.
    fn nudge(&mut self, nudge: &str, problem: &str) -> ControlFlow<WorkResult> {
        self.retry(Note::instruction(nudge)).map_break(|()| {
            WorkResult::Failed(format!("{problem} No retries are left. Rephrase the request, or try another model."))
        })?;
        let limit = self.cx.settings().guards.incomplete_retries;
        self.cx.journal().lock().warn(format!("{problem} Asking again ({} of {limit}).", self.nudges));
        Continue(())
    }

    /// Adds a note for the model and counts a retry. Breaks if no retries are left.
    fn retry(&mut self, note: Note) -> ControlFlow<()> {
        if self.nudges == self.cx.settings().guards.incomplete_retries {
            return Break(());
        }
        self.nudges += 1;
        self.cx.journal().lock().append_note(note);
        Continue(())
    }
}
