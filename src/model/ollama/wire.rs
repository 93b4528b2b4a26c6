//! The JSON of Ollama's native API.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::conversation::arguments;
use crate::model::errors::Context;
use crate::model::stream::{Decoder, Pieces, check_parts, list, size, text};
use crate::model::{ChatRequest, ModelError, Piece, Thinking};
use crate::protocol::{Channel, Message, ToolCall, Usage};

pub fn chat_body(request: &ChatRequest, keep_alive_seconds: i64) -> Value {
    let system = json!({"role": "system", "content": request.system});
    let messages: Vec<_> = [system].into_iter().chain(request.messages.iter().map(|each| message(each))).collect();
    let mut body = json!({
        "model": request.model,
        "messages": messages,
        "stream": request.stream,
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
    for (option, value) in request.sampling {
        body["options"][option] = value.clone();
    }
    if let Some(format) = request.format {
        body["format"] = format.clone();
    }
    match (request.facts.thinking, request.reasoning.effort()) {
        // These models ignore a boolean, and others refuse a level.
        (Thinking::Levels { .. }, _) if request.reasoning.is_off() => body["think"] = "low".into(),
        (Thinking::Levels { .. }, Some("minimal" | "low")) => body["think"] = "low".into(),
        (Thinking::Levels { .. }, Some("medium")) => body["think"] = "medium".into(),
        (Thinking::Levels { .. }, Some(_)) => body["think"] = "high".into(),
        (Thinking::Levels { .. } | Thinking::Switch, _) => body["think"] = (!request.reasoning.is_off()).into(),
        _ => {}
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    body
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) | Message::Note(text) => json!({"role": "user", "content": text}),
        Message::ToolResult { call_id, name, content } => {
            json!({"role": "tool", "tool_name": name, "tool_call_id": call_id, "content": content})
        }
        Message::Assistant { text, reasoning, calls, .. } => {
            let mut message = json!({"role": "assistant", "content": text});
            if !reasoning.is_empty() {
                message["thinking"] = reasoning.as_str().into();
            }
            if !calls.is_empty() {
                let calls = calls
                    .iter()
                    .map(|call| json!({"id": call.id, "function": {"name": call.name, "arguments": arguments(call)}}));
                message["tool_calls"] = calls.collect();
            }
            message
        }
    }
}

/// Each call arrives whole, before the last line.
#[derive(Default)]
pub struct ChatLines {
    calls: usize,
}

impl Decoder for ChatLines {
    fn record(&mut self, line: Value, pieces: &mut Pieces, context: &Context) -> Result<(), ModelError> {
        pieces.delta(Channel::Reasoning, &line["message"]["thinking"]);
        pieces.delta(Channel::Text, &line["message"]["content"]);
        for call in list(&line["message"]["tool_calls"]) {
            let (id, name) = (text(&call["id"]).to_owned(), text(&call["function"]["name"]).to_owned());
            pieces.push(Piece::Call(ToolCall { id, name, arguments: call["function"]["arguments"].clone() }));
            self.calls += 1;
        }
        if line["done"] == true {
            let count = |name| line[name].as_u64().unwrap_or(0);
            let usage = Usage { input_tokens: count("prompt_eval_count"), output_tokens: count("eval_count") };
            pieces.push(Piece::End { usage, cut_off: line["done_reason"] == "length" });
        }
        check_parts(self.calls, context)
    }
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
    pub size_vram: u64,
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
    pub fn architecture(&self) -> Option<&str> {
        self.model_info.as_ref()?.get("general.architecture")?.as_str()
    }

    fn dimension(&self, key: &str) -> Option<u32> {
        size(self.model_info.as_ref()?.get(&format!("{}.{key}", self.architecture()?))?)
    }

    pub fn context_length(&self) -> Option<u32> {
        self.dimension("context_length")
    }

    /// Returns the size of a token's keys and values at 16 bits. Layers with a sliding window take less than this.
    pub fn cache_bytes_per_token(&self) -> Option<u64> {
        let head_length = || Some(self.dimension("embedding_length")? / self.dimension("attention.head_count")?.max(1));
        let key_length = self.dimension("attention.key_length").or_else(head_length)?;
        let value_length = self.dimension("attention.value_length").or_else(head_length)?;
        // A hybrid model has attention only in every so many layers.
        let layers = self.dimension("block_count")? / self.dimension("full_attention_interval").unwrap_or(1).max(1);
        let heads = u64::from(layers).checked_mul(self.dimension("attention.head_count_kv")?.into())?;
        heads.checked_mul(2 * (u64::from(key_length) + u64::from(value_length)))
    }
}
