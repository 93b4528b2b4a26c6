//! The body of a Chat Completions request.

use serde_json::{Value, json};

use super::catalogue::reasons;
use crate::config::{Kind, ProviderSettings};
use crate::model::conversation::{Author, Turn, arguments, plain_id, plain_name, turns};
use crate::model::{ChatRequest, Hosting, Thinking};
use crate::protocol::ToolCall;

pub fn body(
    request: &ChatRequest,
    server: &ProviderSettings,
    replayed: Option<&Author>,
    wants_completion_tokens: bool,
) -> Value {
    let is_openai = server.kind == Kind::OpenAi && (server.is_the_service() || reasons(request.model));
    let system = json!({"role": "system", "content": request.system});
    let history = turns(request, replayed).into_iter().map(|turn| message(turn, server.kind, is_openai));
    let mut body = json!({
        "model": request.model,
        "messages": std::iter::once(system).chain(history).collect::<Vec<_>>(),
        "stream": request.stream,
    });
    body[if is_openai || wants_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
        request.most_output().into();
    if request.stream {
        body["stream_options"] = json!({"include_usage": true});
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    if server.kind == Kind::OpenAi && request.facts.hosting == Hosting::Local && !is_openai && !wants_completion_tokens
    {
        request.temperature.inspect(|temperature| body["temperature"] = (*temperature).into());
        for (option, value) in request.sampling {
            body[option] = value.clone();
        }
        if let Some(schema) = request.format {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        }
    }
    if server.kind == Kind::OpenRouter && request.model.starts_with("anthropic/") {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    match (server.kind, request.facts.thinking, request.reasoning.effort()) {
        (_, Thinking::Absent, _) => {}
        (Kind::DeepSeek, ..) if request.reasoning.is_off() => body["thinking"] = json!({"type": "disabled"}),
        (_, Thinking::Switch, _) if request.reasoning.is_off() => {
            body["chat_template_kwargs"] = json!({"enable_thinking": false})
        }
        (Kind::OpenRouter, _, Some(effort)) => body["reasoning"] = json!({"effort": effort}),
        (_, _, Some(effort)) => body["reasoning_effort"] = effort.into(),
        _ => {}
    }
    body
}

fn message(turn: Turn, kind: Kind, is_openai: bool) -> Value {
    // Other servers need their own odd ids back.
    let id = |id: &str| if is_openai { plain_id(id).into_owned() } else { id.to_owned() };
    match turn {
        Turn::User(text) => json!({"role": "user", "content": text}),
        Turn::Result { call_id, content } => json!({"role": "tool", "tool_call_id": id(call_id), "content": content}),
        Turn::Assistant { text, reasoning, calls, replay } => {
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
                replay["extras"]
                    .get(position.to_string())
                    .inspect(|extra| message["tool_calls"][position]["extra_content"] = (*extra).clone());
            }
            // DeepSeek wants it on every message, even an empty one that it never wrote.
            let field = if kind == Kind::DeepSeek { Some("reasoning_content") } else { replay["field"].as_str() };
            match (replay.get("details"), field) {
                (Some(details), _) => message["reasoning_details"] = details.clone(),
                (None, Some(field)) => message[field] = reasoning.into(),
                (None, None) => {}
            }
            message
        }
    }
}
