//! Puts right what local models and their servers leave in the text: reasoning, and tool calls.

pub mod code_blocks;
pub mod faults;
mod python;
pub mod runaway;
mod splitter;
mod text_calls;

use serde_json::Value;
pub use splitter::{ReplySplitter, SplitText};
pub use text_calls::recover;

use super::turn::response_stream::ModelResponse;
use crate::tools::ToolRegistry;

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";

/// What a family of models is known to do wrong, for the turn loop to allow for.
#[derive(Clone, Copy)]
pub struct Habits {
    /// It writes plans and calls into its text, which so cannot be shown as it arrives.
    pub writes_calls_as_text: bool,
    /// It does not learn from the error of a patch.
    pub repeats_failed_patches: bool,
}

impl Habits {
    pub fn of(model: &str) -> Self {
        let is_lfm = is_lfm(model);
        Self { writes_calls_as_text: is_lfm, repeats_failed_patches: is_lfm }
    }
}

/// Returns whether this is one of Liquid's LFM models, which need more care than others.
fn is_lfm(model: &str) -> bool {
    model.rsplit('/').next().is_some_and(|name| name.to_ascii_lowercase().contains("lfm"))
}

/// Returns the one JSON object in a text, which may have prose around it. Nothing is repaired.
pub fn only_object(text: &str) -> Option<Value> {
    serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok()
}

/// Moves reasoning and calls out of a reply's text, into their own fields. `tools` is `None` if the request offered
/// none.
pub fn normalise(reply: &mut ModelResponse, tools: Option<&ToolRegistry>, model: &str) {
    // The chat template has opened the tag itself.
    if reply.reasoning.is_empty()
        && let Some(end) = text_calls::find_in_prose(&reply.text, 0, &[THINK, THINK_END])
        && let Some(answer) = reply.text[end..].strip_prefix(THINK_END)
        && (!reply.text[..end].ends_with(' ') || answer.starts_with('\n') || is_lfm(model))
    {
        reply.reasoning = reply.text[..end].trim().to_owned();
        reply.text = answer.trim_start().to_owned();
    }
    if let Some((reasoning, text)) = text_calls::split_harmony(&reply.text) {
        reply.reasoning += &reasoning;
        reply.text = text;
    }
    if reply.calls.is_empty()
        && !reply.cut_off
        && let Some((prose, calls)) = recover(&reply.text)
        && tools.is_some_and(|tools| calls.iter().all(|call| tools.understands(call)))
    {
        reply.text = prose;
        reply.calls = calls;
        reply.replay = None;
    }
    if is_lfm(model) && !reply.calls.is_empty() {
        let parts = [reply.reasoning.trim(), reply.text.trim()];
        reply.reasoning = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        reply.text.clear();
    }
}
