//! The JSON of Ollama's native API.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::config::Reasoning;
use crate::model::conversation::{ResultPictures, WireMessage, arguments, plain_id, wire_messages};
use crate::model::errors::ErrorContext;
use crate::model::quirks::{Dialect, Quirk};
use crate::model::stream::{Decoder, StreamEvents, check_parts, list, size, text};
use crate::model::{ChatRequest, Efforts, ModelError, OffSwitch, StreamEvent, Thinking, usage};
use crate::protocol::{Channel, ToolCall};

/// The levels that `think` takes on a server that does not list them for each model.
const DEFAULT_EFFORTS: [&str; 3] = ["low", "medium", "high"];

pub fn chat_body(request: &ChatRequest, dialect: &Dialect, keep_alive_seconds: i64) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    messages.extend(
        wire_messages(request, dialect, ResultPictures::AfterResults)
            .into_iter()
            .map(|wire_message| message(wire_message, dialect)),
    );
    let mut body = json!({
        "model": request.model,
        "messages": messages,
        "stream": request.stream,
        // Left on, these drop the oldest messages, the task first, without a word.
        "truncate": false,
        "shift": false,
        "keep_alive": keep_alive_seconds,
        "options": {"num_predict": request.max_output()},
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
    if let Thinking::Present { .. } = request.info.thinking {
        body["think"] = match request.fitted_reasoning() {
            Reasoning::Off => false.into(),
            Reasoning::Auto => true.into(),
            Reasoning::Effort(effort) => effort.into(),
        };
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    body
}

fn message(wire_message: WireMessage, dialect: &Dialect) -> Value {
    let id = |id: &str| if dialect.has(Quirk::ShortIds) { plain_id(id, dialect).into_owned() } else { id.to_owned() };
    match wire_message {
        WireMessage::User { text, pictures } if pictures.is_empty() => json!({"role": "user", "content": text}),
        WireMessage::User { text, pictures } => {
            let images: Vec<_> = pictures.iter().map(|picture| picture.content.to_base64()).collect();
            json!({"role": "user", "content": text, "images": images})
        }
        WireMessage::Result { call_id, name, content, .. } => {
            json!({"role": "tool", "tool_name": name, "tool_call_id": id(call_id), "content": content})
        }
        WireMessage::Assistant { text, reasoning, calls, .. } => {
            let mut message = json!({"role": "assistant", "content": text});
            if !reasoning.is_empty() {
                message["thinking"] = reasoning.into();
            }
            if !calls.is_empty() {
                let calls = calls.iter().map(
                    |call| json!({"id": id(&call.id), "function": {"name": call.name, "arguments": arguments(call)}}),
                );
                message["tool_calls"] = calls.collect();
            }
            message
        }
    }
}

/// The decoder of an Ollama reply, in which each call arrives whole, before the last line.
#[derive(Default)]
pub struct ChatLines {
    calls: usize,
}

impl Decoder for ChatLines {
    fn record(&mut self, line: Value, events: &mut StreamEvents, context: &ErrorContext) -> Result<(), ModelError> {
        events.delta(Channel::Reasoning, &line["message"]["thinking"]);
        events.delta(Channel::Text, &line["message"]["content"]);
        for call in list(&line["message"]["tool_calls"]) {
            let id = text(&call["id"]).to_owned();
            let name = text(&call["function"]["name"]).to_owned();
            events.push(StreamEvent::Call(ToolCall { id, name, arguments: call["function"]["arguments"].clone() }));
            self.calls += 1;
        }
        if line["done"] == true {
            events.push(StreamEvent::End { usage: usage::of_ollama(&line), cut_off: line["done_reason"] == "length" });
        }
        check_parts(self.calls, context)
    }
}

/// The reply of `/api/tags` and of `/api/ps`.
#[derive(Deserialize)]
pub struct ModelList {
    pub models: Option<Vec<ListedModel>>,
}

/// One installed or loaded model in a [`ModelList`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListedModel {
    pub name: String,
    pub size: u64,
    pub size_vram: u64,
    pub details: Details,
    pub context_length: Option<u32>,
}

/// A listed model's number of parameters and its quantisation.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub parameter_size: String,
    pub quantization_level: String,
}

/// The reply of `/api/show`, which describes one model.
#[derive(Deserialize)]
pub struct Show {
    /// What the model can do, which old servers do not say.
    pub capabilities: Option<Vec<String>>,
    pub model_info: Option<Map<String, Value>>,
    pub remote_model: Option<String>,
    pub remote_host: Option<String>,
    /// The Modelfile's parameters, with a name and a value on each line.
    parameters: Option<String>,
    /// Newer servers list what `think` takes under `values`.
    #[serde(default)]
    thinking: Value,
}

impl Show {
    pub fn has_capability(&self, name: &str) -> Option<bool> {
        Some(self.capabilities.as_ref()?.iter().any(|capability| capability == name))
    }

    pub fn thinking(&self) -> Thinking {
        let values = list(&self.thinking["values"]);
        let present = |efforts, can_stop| {
            let off = if can_stop { OffSwitch::Usual } else { OffSwitch::Missing };
            Thinking::Present { efforts: Some(efforts), off }
        };
        if values.iter().any(|value| value != false) {
            let efforts = Efforts::matching(|effort| values.iter().any(|value| value == effort));
            present(efforts, values.contains(&Value::Bool(false)))
        } else if values.is_empty() && self.has_capability("thinking") == Some(true) {
            let ignores_switch = matches!(self.architecture(), Some("gptoss" | "gpt-oss"));
            present(Efforts::matching(|effort| DEFAULT_EFFORTS.contains(&effort)), !ignores_switch)
        } else {
            Thinking::Absent
        }
    }

    pub fn configured_window(&self) -> Option<u32> {
        let mut lines = self.parameters.as_ref()?.lines();
        // A large number is printed as a float, such as 1.048576e+06.
        let window: f64 = lines.find_map(|line| line.trim().strip_prefix("num_ctx "))?.trim().parse().ok()?;
        Some(window as u32)
    }

    fn architecture(&self) -> Option<&str> {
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
