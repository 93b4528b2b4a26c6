//! The body of a Messages request.

use serde_json::{Value, json};

use crate::config::Reasoning;
use crate::model::conversation::{ResultPictures, WireMessage, arguments, plain_id, plain_name, wire_messages};
use crate::model::quirks::Dialect;
use crate::model::stream::{list, text};
use crate::model::{ChatRequest, Hosting, OffSwitch, Thinking};
use crate::protocol::{Attachment, ToolSpec};

const MIN_BUDGET_TOKENS: u32 = 1024;

pub fn body(request: &ChatRequest, dialect: &Dialect) -> Value {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let all = wire_messages(request, dialect, ResultPictures::InResult)
        .into_iter()
        .map(|wire_message| blocks(wire_message, dialect));
    for (role, blocks) in all.filter(|(_, blocks)| !blocks.is_empty()) {
        match messages.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    let thinking = thinking(request, &messages);
    // One mark writes the cache. The one before reads it, which the first would miss after a large batch.
    let cache = json!({"type": "ephemeral"});
    for (_, blocks) in messages.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        if let Some(block) = blocks.last_mut() {
            block["cache_control"] = cache.clone();
        }
    }
    let mut body = json!({
        "model": request.model,
        "system": [{"type": "text", "text": request.system, "cache_control": cache}],
        "messages": messages.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect::<Vec<_>>(),
        "max_tokens": request.max_output(),
        "stream": request.stream,
    });
    if !request.tools.is_empty() {
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"name": name, "description": description, "input_schema": parameters});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if let Some(thinking) = thinking {
        if let Some(effort) = request.fitted_reasoning().effort().filter(|_| thinking["type"] == "adaptive") {
            body["output_config"] = json!({"effort": if effort == "minimal" { "low" } else { effort }});
        }
        body["thinking"] = thinking;
    } else if let (Hosting::Local, Some(temperature)) = (request.info.hosting, request.temperature) {
        body["temperature"] = temperature.into();
    }
    body
}

fn thinking(request: &ChatRequest, messages: &[(&str, Vec<Value>)]) -> Option<Value> {
    let reasoning = request.fitted_reasoning();
    match (request.info.thinking, reasoning) {
        (Thinking::Present { off: OffSwitch::BetweenTools, .. }, Reasoning::Off) => {
            Some(json!({"type": "between_tools"}))
        }
        (Thinking::Present { off: OffSwitch::Missing, .. }, _) if reasoning.is_off() => None,
        (Thinking::Present { .. } | Thinking::Unknown, _) if reasoning.is_off() => Some(json!({"type": "disabled"})),
        (Thinking::Present { .. }, _) | (Thinking::Unknown, Reasoning::Effort(_)) => {
            Some(json!({"type": "adaptive", "display": "summarized"}))
        }
        (Thinking::Budget, Reasoning::Auto | Reasoning::Effort(_)) if !is_in_thoughtless_turn(messages) => {
            let eighths = match reasoning.effort() {
                Some("minimal" | "low") => 2,
                None | Some("medium") => 4,
                Some(_) => 6,
            };
            let budget = (request.max_output() / 8 * eighths).max(MIN_BUDGET_TOKENS);
            (budget < request.max_output()).then(|| json!({"type": "enabled", "budget_tokens": budget}))
        }
        _ => None,
    }
}

/// Returns whether the turn that is under way began without thinking, as it may after a compaction or with another
/// model. A thinking budget cannot be set for such a turn.
fn is_in_thoughtless_turn(messages: &[(&str, Vec<Value>)]) -> bool {
    let starts_with = |blocks: &[Value], kind| blocks.first().is_some_and(|block| text(&block["type"]).ends_with(kind));
    let turn =
        messages.iter().rev().take_while(|(role, blocks)| *role == "assistant" || starts_with(blocks, "tool_result"));
    turn.last().is_some_and(|(_, blocks)| !starts_with(blocks, "thinking"))
}

/// Returns the blocks of some pictures and a text. The model does best with the pictures first.
fn with_pictures(text: &str, pictures: Vec<&Attachment>) -> Vec<Value> {
    let image = |picture: &Attachment| {
        let source = json!({"type": "base64", "media_type": picture.media_type(), "data": picture.content.to_base64()});
        json!({"type": "image", "source": source})
    };
    pictures.into_iter().map(image).chain([json!({"type": "text", "text": text})]).collect()
}

fn blocks(wire_message: WireMessage, dialect: &Dialect) -> (&'static str, Vec<Value>) {
    let is_blank = |block: &Value| block["type"] == "text" && text(&block["text"]).trim().is_empty();
    let (role, mut blocks) = match wire_message {
        WireMessage::User { text, pictures } => ("user", with_pictures(&text, pictures)),
        WireMessage::Result { call_id, content, failed, pictures, .. } => {
            let content: Value =
                if pictures.is_empty() { content.into() } else { with_pictures(&content, pictures).into() };
            let id = plain_id(call_id, dialect);
            let mut result = json!({"type": "tool_result", "tool_use_id": id, "content": content});
            if failed {
                result["is_error"] = true.into();
            }
            ("user", vec![result])
        }
        WireMessage::Assistant { text, calls, replay, .. } => {
            let mut blocks = match replay {
                Some(blocks) => list(blocks).to_vec(),
                None => {
                    let uses = calls
                        .iter()
                        .map(|call| json!({"type": "tool_use", "name": plain_name(call), "input": arguments(call)}));
                    [json!({"type": "text", "text": text})].into_iter().chain(uses).collect()
                }
            };
            // A call may have been given a new id since the model made it.
            for (block, call) in blocks.iter_mut().filter(|block| block["type"] == "tool_use").zip(calls) {
                block["id"] = plain_id(&call.id, dialect).into();
            }
            ("assistant", blocks)
        }
    };
    blocks.retain(|block| !is_blank(block));
    (role, blocks)
}
