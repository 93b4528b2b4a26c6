//! Replies without calls that are no answer, and the nudge that each gets.

use serde_json::Value;

use super::text_calls::{self, MARKUP};
use super::{ModelResponse, is_lfm};
use crate::agent::context::prompts;
use crate::protocol::{Message, ToolSpec};

/// Something that is wrong with a reply, and the note that asks the model to try again.
pub struct Fault {
    pub nudge: &'static str,
    /// The description that the user is shown.
    pub problem: &'static str,
    /// The reply may be right after all, so it is questioned only once.
    pub is_a_guess: bool,
}

const MAX_MARKUP_HEAD_BYTES: usize = 120;
/// Markup is looked for only after this much prose at most.
const MAX_PROSE_BYTES: usize = 2000;
const NO_TOOLS: [&str; 7] = [
    "don't have access to",
    "do not have access to",
    "no tools available",
    "don't have the tools",
    "don't have tools",
    "cannot access files",
    "tools are not available",
];
const ABSENT: [&str; 5] = ["does not exist", "doesn't exist", "not found", "no such file", "not present"];

pub fn fault(reply: &ModelResponse, tools: &[ToolSpec], history: &[Message], model: &str) -> Option<Fault> {
    let certain = |nudge, problem| Some(Fault { nudge, problem, is_a_guess: false });
    let guess = |nudge, problem| Some(Fault { nudge, problem, is_a_guess: true });
    let text = reply.text.trim();
    let as_text = "The model wrote a tool call as text.";
    match text {
        _ if !reply.calls.is_empty() => return None,
        "" if reply.cut_off => {
            return certain(prompts::CUT_OFF_CALL, "The reply hit the length limit before it said anything.");
        }
        "" => return certain(prompts::EMPTY_REPLY, "The model's reply was empty."),
        _ if tools.is_empty() => return None,
        _ if let Some(start) = text_calls::find_in_prose(text, 0, &MARKUP) => {
            let nudge = if reply.cut_off { prompts::CUT_OFF_CALL } else { prompts::MALFORMED_CALL };
            return if text_calls::starts_line(text, start) { certain(nudge, as_text) } else { guess(nudge, as_text) };
        }
        _ if is_call_in_unknown_markup(text, tools) => return certain(prompts::MALFORMED_CALL, as_text),
        _ => {}
    }

    let turn = history.rsplit(|message| matches!(message, Message::User(_))).next().unwrap_or_default().iter();
    let request = history.iter().rev().find_map(|message| {
        if let Message::User(content) = message { Some(content.typed().to_lowercase()) } else { None }
    });
    let request = request.unwrap_or_default();
    let says = |word| {
        request
            .split(|letter: char| !letter.is_alphanumeric() && letter != '.')
            .any(|own| own.trim_end_matches('.') == word)
    };
    if says("json") || (says("plan") && (says("just") || says("only"))) {
        return None;
    }
    let whole_calls =
        |text: &str| text_calls::listed(text.trim()).filter(|(_, rest)| rest.is_empty()).map(|(calls, _)| calls);
    let fenced = text.strip_prefix("```").and_then(|text| Some(text.strip_suffix("```")?.split_once('\n')?.1));
    let is_offered = |name: &str| tools.iter().any(|tool| tool.name == name);
    if whole_calls(text).is_some() {
        return guess(prompts::UNKNOWN_TOOL, as_text);
    } else if fenced.and_then(whole_calls).is_some_and(|calls| is_offered(&calls[0].name)) {
        return guess(prompts::MALFORMED_CALL, as_text);
    } else if !is_lfm(model) {
        return None;
    }

    let lower = text.to_lowercase().replace('’', "'");
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let mut used = turn
        .filter_map(|message| if let Message::ToolResult { name, .. } = message { Some(name) } else { None })
        .peekable();
    if serde_json::from_str(text).is_ok_and(|value| is_working_notes(&value)) {
        certain(prompts::NOT_JSON, "The model wrote JSON in place of a call or an answer.")
    } else if has(&NO_TOOLS) {
        guess(prompts::TOOLS_EXIST, "The model says that it has no tools.")
    } else if has(&ABSENT) && has(&["file"]) && used.peek().is_some() && used.all(|name| name == "search") {
        guess(prompts::LIST_FILES, "The model calls a file absent after searching only contents.")
    } else {
        None
    }
}

/// Returns whether the reply ends in tags of which the first line or two name one of the tools.
fn is_call_in_unknown_markup(text: &str, tools: &[ToolSpec]) -> bool {
    let mut from = 0;
    while let Some(start) = text_calls::find_in_prose(text, from, &["<"]) {
        if text_calls::starts_line(text, start) {
            let head = &text[start..text.floor_char_boundary(start + MAX_MARKUP_HEAD_BYTES)];
            // "search" and "finish" are words of ordinary HTML too, unless they are quoted like a name.
            let names =
                |name: &str| (name.contains('_') && head.contains(name)) || head.contains(&format!("\"{name}\""));
            return text.ends_with('>') && tools.iter().any(|tool| names(&tool.name));
        }
        let Some(line_end) = text[start..].find('\n').filter(|_| from < MAX_PROSE_BYTES) else { break };
        from = start + line_end;
    }
    false
}

fn is_working_notes(value: &Value) -> bool {
    value.as_object().is_some_and(|object| {
        ["name", "tool_name", "arguments"].iter().any(|member| object.contains_key(*member))
            || (object.contains_key("plan") && object.len() >= 3)
            || (object.len() == 1 && object.values().all(Value::is_string))
    })
}
