//! The JSON of Ollama's native API.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::ChatRequest;
use crate::protocol::Message;

pub fn chat_body(request: &ChatRequest, keep_alive_seconds: i64) -> Value {
    let system = json!({"role": "system", "content": request.system});
    let messages: Vec<_> = [system].into_iter().chain(request.messages.iter().copied().map(message)).collect();
    let mut body = json!({
        "model": request.model,
        "messages": messages,
        "stream": true,
        // Left on, these drop the oldest messages, the task first, without a word.
        "truncate": false,
        "shift": false,
        "keep_alive": keep_alive_seconds,
        "options": {"num_predict": request.max_output_tokens},
    });
    if let Some(window) = request.window {
        body["options"]["num_ctx"] = window.into();
    }
    if let Some(temperature) = request.temperature {
        body["options"]["temperature"] = temperature.into();
    }
    if let Some(format) = request.format {
        body["format"] = format.clone();
    }
    if let Some(think) = request.think {
        body["think"] = think.into();
    }
    if !request.tools.is_empty() {
        let functions = request
            .tools
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters}));
        body["tools"] = functions.map(|function| json!({"type": "function", "function": function})).collect();
    }
    body
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) | Message::Note(text) => json!({"role": "user", "content": text}),
        Message::ToolResult { call_id, name, content } => {
            json!({"role": "tool", "tool_name": name, "tool_call_id": call_id, "content": content})
        }
        Message::Assistant { text, reasoning, calls } => {
            let mut message = json!({"role": "assistant", "content": text});
            if !reasoning.is_empty() {
                message["thinking"] = reasoning.as_str().into();
            }
            if !calls.is_empty() {
                let calls = calls.iter().map(|call| {
                    // Anything but an object here fails the whole request.
                    let arguments = call.arguments.as_object().cloned().unwrap_or_default();
                    json!({"id": call.id, "function": {"name": call.name, "arguments": arguments}})
                });
                message["tool_calls"] = calls.collect();
            }
            message
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChatLine {
    pub error: Option<String>,
    pub message: ChatMessage,
    pub done: bool,
    pub done_reason: String,
    pub prompt_eval_count: u64,
    pub eval_count: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChatMessage {
    pub content: String,
    pub thinking: String,
    pub tool_calls: Option<Vec<Call>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: String,
    pub function: Function,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Function {
    pub name: String,
    pub arguments: Value,
}

#[derive(Deserialize)]
pub struct ErrorBody {
    pub error: String,
}

/// The reply of `/api/tags` and of `/api/ps`.
#[derive(Deserialize)]
pub struct ModelList {
    pub models: Option<Vec<ListedModel>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListedModel {
    pub name: String,
    pub size: u64,
    pub details: Details,
    pub context_length: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub parameter_size: String,
    pub quantization_level: String,
}

#[derive(Deserialize)]
pub struct Show {
    /// Absent on old servers.
    pub capabilities: Option<Vec<String>>,
    pub model_info: Option<Map<String, Value>>,
    pub remote_model: Option<String>,
    pub remote_host: Option<String>,
}

impl Show {
    pub fn context_length(&self) -> Option<u32> {
        let info = self.model_info.as_ref()?;
        let architecture = info.get("general.architecture")?.as_str()?;
        let length = info.get(&format!("{architecture}.context_length"))?.as_u64()?;
        u32::try_from(length).ok().filter(|length| *length > 0)
    }
}
