//! Follows how a turn's edits go, and takes those that a reply gives as text.

use serde_json::json;

use super::context::TurnContext;
use super::intent::Intent;
use super::prose::ends_with_question;
use super::tool_calls::Batch;
use super::user_request::UserRequest;
use crate::agent::context::prompts;
use crate::agent::models::active_model::Role;
use crate::agent::models::edit_format::Evidence;
use crate::agent::repair::code_blocks::EditFinder;
use crate::protocol::ToolCall;
use crate::tools::{APPLY_PATCH, TEXT_EDIT, TextEdits, ToolEffect, ToolOutput, ToolRegistry, WRITE_FILE};
use crate::util::blocking;

/// Any model misquotes a file now and then, so one failed edit is no trouble.
const TOLERATED_FAILURES: u32 = 1;

/// A second try at an edit may take this many tokens, and one more for each byte of the first.
const RETRY_TOKENS: usize = 512;

/// What has come of a turn's edit calls.
#[derive(Default)]
pub struct Editing {
    failures: u32,
    has_succeeded: bool,
    /// The size of the edit call that has just failed.
    failed_bytes: Option<usize>,
    /// How many patches have failed in a row.
    pub failed_patches: u32,
}

impl Editing {
    /// Takes in the results of a reply's calls. Returns whether they show that the model has trouble editing.
    pub fn follow(&mut self, calls: &[ToolCall], tool_outputs: &[ToolOutput], tool_registry: &ToolRegistry) -> bool {
        let failures_before = self.failures;
        self.failed_bytes = None;
        for (call, tool_output) in calls.iter().zip(tool_outputs).filter(|(call, _)| tool_registry.is_edit(&call.name))
        {
            self.has_succeeded |= matches!(tool_output.effect, ToolEffect::Edited { .. });
            // To be shown a file before overwriting it is no trouble with calls.
            if (tool_output.is_model_mistake && tool_output.excerpt.is_none())
                || (tool_output.succeeded && tool_output.changed.is_empty())
            {
                self.failed_bytes = Some(call.arguments.to_string().len());
                // A whole file that is refused or changes nothing is more than a misquotation.
                self.failures += if call.name == WRITE_FILE { TOLERATED_FAILURES + 1 } else { 1 };
            }
            if call.name == APPLY_PATCH {
                self.failed_patches = if tool_output.succeeded { 0 } else { self.failed_patches + 1 };
            }
        }
        self.failures > failures_before.max(TOLERATED_FAILURES)
    }

    /// Returns the most tokens for the reply after a failed edit, if the model has yet to show that it can make one.
    ///
    /// Ollama holds a call back until it is complete, so one that repeats itself for ever looks like silence.
    pub fn retry_limit(&mut self, cx: &TurnContext) -> Option<u32> {
        let is_unproven = !self.has_succeeded && cx.model.edit_record.is_unproven() && !cx.model.edits_in_text();
        u32::try_from(RETRY_TOKENS + self.failed_bytes.take().filter(|_| is_unproven)?).ok()
    }

    pub fn has_gone_well(&self) -> bool {
        self.has_succeeded && self.failures == 0
    }

    /// Applies the edits that a reply without calls gives as text. Returns `None` if it has none.
    pub async fn apply_text(&self, text: &str, request: &UserRequest, cx: &TurnContext) -> Option<ToolOutput> {
        let expects_text = cx.model.edits_in_text();
        let was_refused = cx.journal().root().lock().log().was_refused;
        // After calls, code in a reply is a summary of them. Before a question, it is a proposal.
        let is_meant = expects_text || !(self.has_succeeded || ends_with_question(text));
        if !is_meant || was_refused || !cx.may_edit() || cx.model.role == Role::Verifier {
            return None;
        }
        let workspace = cx.tool_context.workspace.clone();
        let own_request = request.clone();
        let text = text.to_owned();
        let find = move || Ok(EditFinder { workspace: &workspace, request: &own_request, expects_text }.edits(&text));
        let blocks = blocking(find).await.ok().filter(|blocks| !blocks.is_empty())?;
        cx.note_editing(Evidence::Described);
        let edits = TextEdits { blocks, request: request.text.clone(), removes: request.removes };
        Some(Batch::new(cx).run_own(TEXT_EDIT, json!(edits)).await)
    }
}

/// Counts trouble with calls against the model, while a change is wanted and no sound one is made. Returns what to tell
/// it instead of the usual note, if it is now to edit in text.
pub fn record_edit_trouble(request: &UserRequest, cx: &TurnContext) -> Option<String> {
    let log = cx.journal().root().lock().log().clone();
    if request.intent != Intent::Change || !cx.may_edit() || (log.has_acted() && !log.record.has_new_error) {
        return None;
    }
    cx.note_editing(Evidence::Fumbled);
    let note = if log.has_acted() { prompts::error_left(true) } else { prompts::nothing_changed(true, true) };
    cx.model.edits_in_text().then_some(note)
}
