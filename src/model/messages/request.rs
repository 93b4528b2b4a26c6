//! The body of a Messages request.

use serde_json::{Value, json};

use crate::model::conversation::{Author, Turn, arguments, plain_id, plain_name, turns};
use crate::model::stream::{list, text};
use crate::model::{ChatRequest, Hosting, Thinking};
use crate::protocol::ToolSpec;

const LEAST_BUDGET: u32 = 1024;

pub fn body(request: &ChatRequest, replayed: Option<&Author>) -> Value {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, blocks) in turns(request, replayed).into_iter().map(blocks).filter(|(_, blocks)| !blocks.is_empty()) {
        match messages.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    let thinking = thinking(request, &messages);
    // One mark writes the cache. The one before reads it, which the first would miss after a large batch.
    let cache = json!({"type": "ephemeral"});
    for (_, blocks) in messages.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        blocks.last_mut().into_iter().for_each(|block| block["cache_control"] = cache.clone());
    }
    let mut body = json!({
        "model": request.model,
        "system": [{"type": "text", "text": request.system, "cache_control": cache}],
        "messages": messages.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect::<Vec<_>>(),
        "max_tokens": request.most_output(),
        "stream": request.stream,
    });
    if !request.tools.is_empty() {
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"name": name, "description": description, "input_schema": parameters});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if let Some(thinking) = thinking {
        if let Some(effort) = request.reasoning.effort().filter(|_| thinking["type"] == "adaptive") {
            body["output_config"] = json!({"effort": if effort == "minimal" { "low" } else { effort }});
        }
        body["thinking"] = thinking;
    } else if let (Hosting::Local, Some(temperature)) = (request.facts.hosting, request.temperature) {
        body["temperature"] = temperature.into();
    }
    body
}

fn thinking(request: &ChatRequest, messages: &[(&str, Vec<Value>)]) -> Option<Value> {
    match (request.facts.thinking, request.reasoning.is_off(), request.reasoning.effort()) {
        (Thinking::Levels { can_stop: true }, true, _) => Some(json!({"type": "disabled"})),
        (Thinking::Levels { .. }, false, _) | (Thinking::Unknown, false, Some(_)) => {
            Some(json!({"type": "adaptive", "display": "summarized"}))
        }
        (Thinking::Budget, false, effort) if !is_in_thoughtless_turn(messages) => {
            let eighths = match effort {
                Some("minimal" | "low") => 2,
                None | Some("medium") => 4,
                Some(_) => 6,
            };
            let budget = (request.most_output() / 8 * eighths).max(LEAST_BUDGET);
            (budget < request.most_output()).then(|| json!({"type": "enabled", "budget_tokens": budget}))
        }
        _ => None,
    }
}

/// With a budget, a turn that is under way has to have begun with thinking. A compaction or another model breaks that.
fn is_in_thoughtless_turn(messages: &[(&str, Vec<Value>)]) -> bool {
    let starts_with = |blocks: &[Value], kind| blocks.first().is_some_and(|block| text(&block["type"]).ends_with(kind));
    let turn =
        messages.iter().rev().take_while(|(role, blocks)| *role == "assistant" || starts_with(blocks, "tool_result"));
    turn.last().is_some_and(|(_, blocks)| !starts_with(blocks, "thinking"))
}

fn blocks(turn: Turn) -> (&'static str, Vec<Value>) {
    let is_blank = |block: &Value| block["type"] == "text" && text(&block["text"]).trim().is_empty();
    let (role, mut blocks) = match turn {
        Turn::User(text) => ("user", vec![json!({"type": "text", "text": text})]),
        Turn::Result { call_id, content } => {
            let mut result = json!({"type": "tool_result", "tool_use_id": plain_id(call_id), "content": content});
            if content.starts_with("Error: ") {
                result["is_error"] = true.into();
            }
            ("user", vec![result])
        }
        Turn::Assistant { replay: Some(blocks), .. } => ("assistant", list(blocks).to_vec()),
        Turn::Assistant { text, calls, .. } => {
            let calls = calls.iter().map(
                |call| json!({"type": "tool_use", "id": call.id, "name": plain_name(call), "input": arguments(call)}),
            );
            ("assistant", [json!({"type": "text", "text": text})].into_iter().chain(calls).collect())
        }
    };
    blocks.retain(|block| !is_blank(block));
    for call in blocks.iter_mut().filter(|block| block["type"] == "tool_use") {
        call["id"] = plain_id(text(&call["id"])).into_owned().into();
    }
    (role, blocks)
}
