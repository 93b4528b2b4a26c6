//! The body of a Responses request.

use serde_json::{Value, json};

use crate::model::chat::catalogue::reasons;
use crate::model::conversation::{Author, Turn, arguments, plain_id, plain_name, turns};
use crate::model::stream::{list, text};
use crate::model::{ChatRequest, Hosting};
use crate::protocol::ToolSpec;

const LEAST_OUTPUT: u32 = 16;

pub fn most_output(request: &ChatRequest) -> u32 {
    request.most_output().max(LEAST_OUTPUT)
}

pub fn body(request: &ChatRequest, replayed: Option<&Author>) -> Value {
    let mut body = json!({
        "model": request.model,
        "instructions": request.system,
        "input": turns(request, replayed).into_iter().flat_map(items).collect::<Vec<_>>(),
        "stream": request.stream,
        "store": false,
        "max_output_tokens": most_output(request),
    });
    if !request.tools.is_empty() {
        // A strict schema would make every parameter required.
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    // A model that does not reason refuses both members.
    if let Some(effort) = request.reasoning.effort() {
        body["reasoning"] = json!({"effort": effort, "summary": "auto"});
    }
    if request.reasoning.effort().is_some() || reasons(request.model) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    } else if let (Hosting::Local, Some(temperature)) = (request.facts.hosting, request.temperature) {
        body["temperature"] = temperature.into();
    }
    body
}

fn items(turn: Turn) -> Vec<Value> {
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Result { call_id, content } => {
            vec![json!({"type": "function_call_output", "call_id": plain_id(call_id), "output": content})]
        }
        Turn::Assistant { replay: Some(items), .. } => replayed(list(items)),
        Turn::Assistant { text, calls, .. } => {
            let message = (!text.is_empty()).then(|| json!({"role": "assistant", "content": text}));
            let calls = calls.iter().map(|call| {
                let (id, name, arguments) = (plain_id(&call.id), plain_name(call), arguments(call).to_string());
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
            });
            message.into_iter().chain(calls).collect()
        }
    }
}

/// Reasoning without its content would be looked up by id, and so would that of the items that follow it.
fn replayed(items: &[Value]) -> Vec<Value> {
    let is_lost = |item: &Value| item["type"] == "reasoning" && text(&item["encrypted_content"]).is_empty();
    let mut kept: Vec<_> = items.iter().filter(|item| !is_lost(item)).cloned().collect();
    let is_whole = kept.len() == items.len();
    for item in kept.iter_mut().filter_map(Value::as_object_mut) {
        if !is_whole && item.get("type").is_some_and(|kind| kind != "reasoning") {
            item.shift_remove("id");
        }
        if let Some(Value::String(id)) = item.get_mut("call_id") {
            *id = plain_id(id).into_owned();
        }
    }
    kept
}
