//! The hooks before and after a call, and the approval that they can give or ask for.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::round;
use crate::agent::context::prompts;
use crate::agent::session::approver::Approver;
use crate::agent::turn::context::TurnContext;
use crate::extensions::hooks::{Answer, Event, Permit};
use crate::protocol::*;
use crate::tools::{self, CallHooks, Refusal, ToolEffect, ToolOutput, ToolUse, Verdict};
use crate::workspace::process::output::abridge;

const LAPSED_GUARD: &str =
    "A hook that checks this call has changed since you trusted it, and does not run. /trust or /untrust settles that.";

/// Stands between one call and the user: it runs the call's hooks, and puts the questions that they leave open.
pub struct CallGate<'a> {
    cx: &'a TurnContext,
    /// The usual question is answered already, by a hook or by the user at a hook's request.
    is_allowed: AtomicBool,
}

fn members(tool_use: &ToolUse) -> Value {
    json!({"tool_name": tool_use.name, "tool_input": tool_use.input, "tool_use_id": tool_use.id})
}

impl<'a> CallGate<'a> {
    pub fn new(cx: &'a TurnContext) -> Self {
        Self { cx, is_allowed: AtomicBool::new(false) }
    }

    pub fn has_hooks(&self) -> bool {
        self.cx.session.hooks.in_force().watches_calls()
    }

    /// Passes on what the hooks want the model to know, and stops the work if one of them says so.
    fn follow(&self, answers: &[Answer]) {
        let cx = self.cx;
        for text in answers.iter().filter_map(|answer| answer.for_model.as_ref()) {
            cx.session.hooks.add_note(round::for_model("A hook says about your last call:", text, cx));
        }
        if let Some(reason) = answers.iter().find_map(|answer| answer.halt.as_ref()) {
            cx.journal().root().lock().warn(format!("A hook has stopped the work: {reason}"));
            cx.tool_context.cancel.cancel();
        }
    }

    /// Puts the question that a hook wants asked.
    async fn confirm(&self, uses: &[ToolUse], reason: &str) -> Result<(), ToolOutput> {
        let context = &self.cx.tool_context;
        if !self.cx.services().client_mode.can_ask() {
            return Err(refusal(&format!("It has to be confirmed, and nobody can be asked. {reason}")));
        }
        let calls = uses.iter().map(|tool_use| json!({&tool_use.name: tool_use.input}));
        let mut text = calls.map(|call| format!("{call:#}")).collect::<Vec<_>>().join("\n");
        context.exec_policy.keys.mask(&mut text);
        let question = ApprovalRequest::External {
            question: "A hook asks: allow this call?".to_owned(),
            text,
            is_json: true,
            caution: reason.to_owned(),
            rules: Vec::new(),
            is_fetch: false,
        };
        match tools::Approver::ask(self, question).await {
            Verdict::Answered(ApprovalDecision::Once) => Ok(()),
            verdict => Err(verdict.into_refusal()),
        }
    }
}

/// The model may well have another way, which is what a hook's reason often names.
fn refusal(reason: &str) -> ToolOutput {
    let outcome = format!("blocked by a hook: {}", reason.lines().next().unwrap_or_default());
    ToolOutput::refusal(Refusal::WithNote, &outcome, &format!("a hook has blocked this, so nothing was done. {reason}"))
}

#[async_trait]
impl CallHooks for CallGate<'_> {
    async fn before_call(&self, uses: &[ToolUse], will_ask: bool) -> Result<Option<Value>, ToolOutput> {
        let cx = self.cx;
        let mut answers = Vec::new();
        let mut is_each_allowed = !uses.is_empty();
        for tool_use in uses {
            let own = round::run(Event::PreToolUse, &[members(tool_use)], Vec::new(), cx).await;
            is_each_allowed &= own.iter().any(|answer| answer.permit == Some(Permit::Allow));
            answers.extend(own);
            if cx.session.hooks.in_force().has_lapsed_guard(&members(tool_use)) {
                answers.push(Answer { permit: Some(Permit::Ask(LAPSED_GUARD.to_owned())), ..Answer::default() });
            }
        }
        self.follow(&answers);
        let objections: Vec<_> = answers.iter().filter_map(|answer| answer.objection.as_deref()).collect();
        if !objections.is_empty() {
            return Err(refusal(&abridge(&objections.join("\n"), cx.tool_context.output_limit)));
        } else if cx.tool_context.cancel.is_cancelled() {
            return Err(ToolOutput::cancelled());
        }
        let input = answers.iter().rev().find_map(|answer| answer.input.clone());
        let reason = answers.iter().find_map(|answer| match &answer.permit {
            Some(Permit::Ask(reason)) => Some(reason),
            _ => None,
        });
        match reason {
            None => self.is_allowed.store(is_each_allowed, Ordering::Relaxed),
            Some(reason) if will_ask => cx.journal().lock().warn(format!("A hook wants you to check this: {reason}")),
            Some(reason) => {
                let mut shown = uses.to_vec();
                if let Some((first, input)) = shown.first_mut().zip(input.clone()) {
                    first.input = input;
                }
                self.confirm(&shown, reason).await?;
                self.is_allowed.store(true, Ordering::Relaxed);
            }
        }
        Ok(input)
    }

    async fn after_call(&self, uses: &[ToolUse], output: &mut ToolOutput) {
        let cx = self.cx;
        if matches!(output.effect, ToolEffect::Refused(_)) {
            return;
        }
        let input = |tool_use: &ToolUse| {
            let mut input = members(tool_use);
            if output.succeeded {
                input["tool_response"] = tool_use.response(output);
            } else {
                input["error"] = output.text.as_str().into();
            }
            input
        };
        let event = if output.succeeded { Event::PostToolUse } else { Event::PostToolUseFailure };
        let inputs: Vec<_> = uses.iter().filter(|tool_use| !tool_use.is_removal()).map(input).collect();
        let written = uses.iter().filter_map(|tool_use| tool_use.written.clone()).collect();
        let answers = round::run(event, &inputs, written, cx).await;
        self.follow(&answers);
        for Answer { objection, output: replacement, .. } in answers {
            if let Some(objection) = objection {
                cx.journal().lock().warn(format!("A {} hook tells the model: {objection}", event.name()));
                let mut note = round::for_model("A hook objects to what you did last:", &objection, cx);
                if cx.model.edits_in_text() {
                    note = format!("{note}\n[{}]", prompts::how_to_edit(true));
                }
                cx.session.hooks.add_note(note);
                cx.session.hooks.news.lock().needs_reply = true;
            }
            if let Some(replacement) = replacement {
                output.text = abridge(&replacement, cx.tool_context.output_limit);
            }
        }
    }
}

#[async_trait]
impl tools::Approver for CallGate<'_> {
    async fn ask(&self, subject: ApprovalRequest) -> Verdict {
        let TurnContext { session, tool_context, .. } = self.cx;
        // A hook answers no more than "allow all" would.
        let is_usual = matches!(subject, ApprovalRequest::Edit(_) | ApprovalRequest::Command { .. })
            && tool_context.tool_state.policy().offers_always(&subject);
        if is_usual && self.is_allowed.load(Ordering::Relaxed) {
            return Verdict::Answered(ApprovalDecision::Once);
        }
        super::notify_of_approval(&subject, session, tool_context);
        Approver { session, cancel: &tool_context.cancel }.ask(subject).await
    }
}
