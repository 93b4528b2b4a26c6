//! Replies without calls that are no answer, and the nudge that each gets.

use serde_json::Value;

use super::text_calls::{self, MARKUP};
use super::{ModelResponse, is_lfm};
use crate::agent::context::prompts;
use crate::agent::models::active_model::ModelSetup;
use crate::protocol::{Message, ToolSpec};

/// Something that is wrong with a reply, and the note that asks the model to try again.
pub struct Fault {
    pub nudge: &'static str,
    /// The description that the user is shown.
    pub problem: &'static str,
    /// Why the reply may be right after all, in which case it is questioned only once.
    pub doubt: Option<Doubt>,
}

/// A reason why a reply that looks faulty may be a sound answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// What looks like a call may only be an example of one.
    Example,
    /// What the model says about its tools or about a file may be true.
    TrueClaim,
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

/// Returns what is wrong with a reply, or `None` if it has calls or can stand as the answer.
pub fn fault(
    reply: &ModelResponse,
    setup: &ModelSetup,
    history: &[Message],
    model: &str,
    is_planning: bool,
) -> Option<Fault> {
    let certain = |nudge, problem| Some(Fault { nudge, problem, doubt: None });
    let guess = |nudge, problem, doubt| Some(Fault { nudge, problem, doubt: Some(doubt) });
    let tools = &setup.tools;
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
            return if text_calls::starts_line(text, start) {
                certain(nudge, as_text)
            } else {
                guess(nudge, as_text, Doubt::Example)
            };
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
    if text_calls::listed(text).is_some_and(|(_, rest)| rest.is_empty()) {
        return guess(prompts::UNKNOWN_TOOL, as_text, Doubt::Example);
    }
    // A call beside other text is never run, as only the model knows whether it is an example.
    match text_calls::find_on_own_lines(text, |call| setup.tool_registry.understands(call)) {
        // An answer introduces or fences its example, unless an example is all that was asked for.
        Some(0) if !says("example") => return certain(prompts::CALL_IN_TEXT, as_text),
        // A plan may well show the calls that it would make.
        Some(_) if is_planning => return None,
        Some(_) => return guess(prompts::CALL_IN_TEXT, as_text, Doubt::Example),
        None if !is_lfm(model) => return None,
        None => {}
    }

    let lower = text.to_lowercase().replace('’', "'");
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let mut used = turn
        .filter_map(|message| if let Message::ToolResult { name, .. } = message { Some(name) } else { None })
        .peekable();
    if serde_json::from_str(text).is_ok_and(|value| is_working_notes(&value)) {
        certain(prompts::NOT_JSON, "The model wrote JSON in place of a call or an answer.")
    } else if has(&NO_TOOLS) {
        guess(prompts::TOOLS_EXIST, "The model says that it has no tools.", Doubt::TrueClaim)
    } else if has(&ABSENT) && has(&["file"]) && used.peek().is_some() && used.all(|name| name == "search") {
        guess(prompts::LIST_FILES, "The model calls a file absent after searching only contents.", Doubt::TrueClaim)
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
