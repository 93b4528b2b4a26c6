//! The body of a Responses request.

use serde_json::{Value, json};

use crate::model::chat::catalogue::reasons;
use crate::model::conversation::{ResultPictures, WireMessage, arguments, plain_id, plain_name, wire_messages};
use crate::model::quirks::{Dialect, Quirk};
use crate::model::stream::text;
use crate::model::{ChatRequest, Hosting};
use crate::protocol::{Attachment, ToolCall, ToolSpec};

const MIN_OUTPUT_TOKENS: u32 = 16;

pub fn max_output(request: &ChatRequest) -> u32 {
    request.max_output().max(MIN_OUTPUT_TOKENS)
}

pub fn body(request: &ChatRequest, dialect: &Dialect) -> Value {
    let mut body = json!({
        "model": request.model,
        "instructions": request.system,
        "input": wire_messages(request, dialect, ResultPictures::InResult).into_iter().flat_map(|wire_message| items(wire_message, dialect)).collect::<Vec<_>>(),
        "stream": request.stream,
        "store": false,
        "max_output_tokens": max_output(request),
    });
    if !request.tools.is_empty() {
        // A strict schema would make every parameter required.
        let tool = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false});
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    // A model that does not reason refuses both members.
    let effort = request.fitted_reasoning().effort();
    if let Some(effort) = effort {
        body["reasoning"] = json!({"effort": effort});
        if !dialect.has(Quirk::NoSummaries) {
            body["reasoning"]["summary"] = "auto".into();
        }
    }
    if effort.is_some() || reasons(request.model) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    } else if let (Hosting::Local, Some(temperature)) = (request.info.hosting, request.temperature) {
        body["temperature"] = temperature.into();
    }
    body
}

/// Returns a text as it is, or as a list of parts if there are pictures.
fn with_pictures(text: &str, pictures: Vec<&Attachment>) -> Value {
    if pictures.is_empty() {
        return text.into();
    }
    // Newer models would otherwise take a picture at its full size, and price.
    let image =
        |picture: &Attachment| json!({"type": "input_image", "image_url": picture.data_url(), "detail": "high"});
    pictures.into_iter().map(image).chain([json!({"type": "input_text", "text": text})]).collect()
}

fn items(wire_message: WireMessage, dialect: &Dialect) -> Vec<Value> {
    match wire_message {
        WireMessage::User { text, pictures } => {
            vec![json!({"role": "user", "content": with_pictures(&text, pictures)})]
        }
        WireMessage::Result { call_id, content, pictures, .. } => {
            let content = with_pictures(&content, pictures);
            vec![json!({"type": "function_call_output", "call_id": plain_id(call_id, dialect), "output": content})]
        }
        // What the same model has written through Chat Completions is no list of items.
        WireMessage::Assistant { replay: Some(Value::Array(items)), calls, .. } => replayed(items, calls, dialect),
        WireMessage::Assistant { text, calls, .. } => {
            // OpenAI does without the type, but llama.cpp does not.
            let message = (!text.is_empty()).then(|| json!({"type": "message", "role": "assistant", "content": text}));
            let calls = calls.iter().map(|call| {
                let id = plain_id(&call.id, dialect);
                let name = plain_name(call);
                let arguments = arguments(call).to_string();
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
            });
            message.into_iter().chain(calls).collect()
        }
    }
}

/// Returns an earlier reply's items, to be sent back. Reasoning without its content is left out, as the server would
/// look it up by id, and so are the ids of the other items, which would lead to it.
fn replayed(items: &[Value], calls: &[ToolCall], dialect: &Dialect) -> Vec<Value> {
    let is_lost = |item: &Value| item["type"] == "reasoning" && text(&item["encrypted_content"]).is_empty();
    let mut kept: Vec<_> = items.iter().filter(|item| !is_lost(item)).cloned().collect();
    let is_whole = kept.len() == items.len();
    for item in kept.iter_mut().filter_map(Value::as_object_mut) {
        if !is_whole && item.get("type").is_some_and(|kind| kind != "reasoning") {
            item.shift_remove("id");
        }
    }
    // A call may have been given a new id since the model made it.
    for (item, call) in kept.iter_mut().filter(|item| item["type"] == "function_call").zip(calls) {
        item["call_id"] = plain_id(&call.id, dialect).into();
    }
    kept
}
