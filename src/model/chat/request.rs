//! The body of a Chat Completions request.

use serde_json::{Value, json};

use super::catalogue::reasons;
use crate::config::{Kind, ProviderSettings, Reasoning};
use crate::model::conversation::{ResultPictures, WireMessage, arguments, plain_id, plain_name, wire_messages};
use crate::model::quirks::{Dialect, Quirk};
use crate::model::stream::list;
use crate::model::{Caching, ChatRequest, Hosting};
use crate::protocol::{Attachment, ToolCall};

/// Gemini's documented stand-in for the signature of a call that it has not made itself.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn body(request: &ChatRequest, server: &ProviderSettings, dialect: &Dialect) -> Value {
    let is_openai = server.kind == Kind::OpenAi && (server.is_official_host() || reasons(request.model));
    let wants_completion_tokens = dialect.has(Quirk::CompletionTokens);
    let system = json!({"role": "system", "content": request.system});
    let history = wire_messages(request, dialect, ResultPictures::AfterResults)
        .into_iter()
        .map(|wire_message| message(wire_message, server.kind, is_openai, dialect));
    let mut body = json!({
        "model": request.model,
        "messages": std::iter::once(system).chain(history).collect::<Vec<_>>(),
        "stream": request.stream,
    });
    body[if is_openai || wants_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
        request.max_output().into();
    if request.stream && !dialect.has(Quirk::NoStreamOptions) {
        body["stream_options"] = json!({"include_usage": true});
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    if server.kind == Kind::OpenAi && request.info.hosting == Hosting::Local && !is_openai && !wants_completion_tokens {
        if let Some(temperature) = request.temperature {
            body["temperature"] = temperature.into();
        }
        for (option, value) in request.sampling {
            body[option] = value.clone();
        }
        if let Some(schema) = request.format {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        }
    }
    if request.info.caching == Caching::Marked {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    match (server.kind, request.fitted_reasoning()) {
        (_, Reasoning::Auto) => {}
        (Kind::DeepSeek, Reasoning::Off) => body["thinking"] = json!({"type": "disabled"}),
        (Kind::OpenRouter, Reasoning::Off) => body["reasoning"] = json!({"enabled": false}),
        (_, Reasoning::Off) => body["chat_template_kwargs"] = json!({"enable_thinking": false}),
        (Kind::OpenRouter, Reasoning::Effort(effort)) => body["reasoning"] = json!({"effort": effort}),
        (_, Reasoning::Effort(effort)) => body["reasoning_effort"] = effort.into(),
    }
    body
}

fn message(wire_message: WireMessage, kind: Kind, is_openai: bool, dialect: &Dialect) -> Value {
    // Other servers need their own odd ids back.
    let checks_ids = is_openai || dialect.has(Quirk::ShortIds);
    let id = |id: &str| if checks_ids { plain_id(id, dialect).into_owned() } else { id.to_owned() };
    match wire_message {
        WireMessage::User { text, pictures } if pictures.is_empty() => json!({"role": "user", "content": text}),
        WireMessage::User { text, pictures } => {
            let image = |picture: &Attachment| {
                let mut part = json!({"type": "image_url", "image_url": {"url": picture.data_url()}});
                // OpenAI's newer models would otherwise take a picture at its full size, and price.
                if is_openai {
                    part["image_url"]["detail"] = "high".into();
                }
                part
            };
            let parts: Vec<_> =
                pictures.into_iter().map(image).chain([json!({"type": "text", "text": text})]).collect();
            json!({"role": "user", "content": parts})
        }
        WireMessage::Result { call_id, content, .. } => {
            json!({"role": "tool", "tool_call_id": id(call_id), "content": content})
        }
        WireMessage::Assistant { text, reasoning, calls, replay } => {
            let mut message =
                json!({"role": "assistant", "content": Some(text).filter(|text| !text.is_empty() || calls.is_empty())});
            if !calls.is_empty() {
                let function =
                    |call: &ToolCall| json!({"name": plain_name(call), "arguments": arguments(call).to_string()});
                message["tool_calls"] = calls
                    .iter()
                    .map(|call| json!({"id": id(&call.id), "type": "function", "function": function(call)}))
                    .collect();
            }
            let replay = replay.unwrap_or(&Value::Null);
            for position in 0..calls.len() {
                if let Some(extra) = replay["extras"].get(position.to_string()) {
                    message["tool_calls"][position]["extra_content"] = extra.clone();
                } else if position == 0 && dialect.has(Quirk::SignedCalls) {
                    message["tool_calls"][0]["extra_content"] =
                        json!({"google": {"thought_signature": FOREIGN_SIGNATURE}});
                }
            }
            // DeepSeek wants the reasoning on every message, even an empty one that it never wrote.
            let field = if kind == Kind::DeepSeek { Some("reasoning_content") } else { replay["field"].as_str() };
            match (replay.get("details"), field) {
                (Some(details), _) => {
                    message["reasoning_details"] = with_current_ids(details, list(&replay["ids"]), calls)
                }
                (None, Some(field)) => message[field] = reasoning.into(),
                (None, None) => {}
            }
            message
        }
    }
}

/// Returns blocks of reasoning with their calls' current ids. A block of reasoning may name the call that it signs, and
/// that call may have been given a new id since.
fn with_current_ids(details: &Value, first_ids: &[Value], calls: &[ToolCall]) -> Value {
    let mut details = list(details).to_vec();
    for detail in &mut details {
        let position = first_ids.iter().position(|id| *id == detail["id"]);
        if let Some(call) = position.and_then(|position| calls.get(position)) {
            detail["id"] = call.id.as_str().into();
        }
    }
    details.into()
}
