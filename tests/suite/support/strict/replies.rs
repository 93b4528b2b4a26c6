//! One scripted reply in each wire format, streamed in fragments or whole. Each counts 3000 tokens in, of which 2000
//! are cached, and 20 out.

use serde_json::{Value, json};

use super::{End, Reply, Service, signature};
use crate::support::http::Response;

fn fragments(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(3).map(String::from_iter).collect()
}

/// A call's id is `prefix` and its index.
pub fn render(service: Service, reply: &Reply, prefix: &str, is_streamed: bool) -> Response {
    let calls: Vec<_> = reply
        .calls
        .iter()
        .enumerate()
        .map(|(index, (name, json))| (format!("{prefix}{index}"), *name, json.as_str()))
        .collect();
    let Forms { whole, mut events, last, error } = match service {
        Service::Ollama => ollama(reply, &calls),
        Service::Responses => responses(reply, &calls),
        Service::Anthropic => messages(reply, &calls),
        _ => chat(service, reply, &calls),
    };
    match reply.end {
        End::Whole | End::Length => events.extend(last),
        End::Error => events.push(error),
        End::Early | End::Never => {}
    }
    let response = match service {
        _ if !is_streamed => Response::json(200, whole),
        Service::Ollama => Response::lines(200, events),
        _ => Response::events(events),
    };
    Response { hangs: reply.end == End::Never, piece: 7, ..response }
}

struct Forms {
    whole: Value,
    events: Vec<Value>,
    last: Vec<Value>,
    error: Value,
}

type Calls<'a> = &'a [(String, &'a str, &'a str)];

fn ollama(reply: &Reply, calls: Calls) -> Forms {
    // A call that is cut off vanishes.
    let calls = calls.iter().filter_map(|(id, name, json)| {
        Some(json!({"id": id, "function": {"name": name, "arguments": serde_json::from_str::<Value>(json).ok()?}}))
    });
    let calls: Vec<_> = calls.collect();
    let line = |member: &str, value: Value| json!({"message": {"role": "assistant", member: value}, "done": false});
    let mut events: Vec<_> = fragments(reply.reasoning).into_iter().map(|text| line("thinking", text.into())).collect();
    events.extend(fragments(&reply.text).into_iter().map(|text| line("content", text.into())));
    events.extend(calls.iter().map(|call| line("tool_calls", json!([call]))));
    let (reason, count) = if reply.end == End::Length { ("length", 8192) } else { ("stop", 20) };
    let end = |message| json!({"message": message, "done": true, "done_reason": reason, "prompt_eval_count": 3000, "prompt_eval_cached_count": 2000, "eval_count": count});
    let whole = end(json!({"content": reply.text, "thinking": reply.reasoning, "tool_calls": calls}));
    Forms { whole, events, last: vec![end(json!({"content": ""}))], error: json!({"error": "it broke"}) }
}

fn chat(service: Service, reply: &Reply, calls: Calls) -> Forms {
    let chunk = |delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null});
    let detail = |member: &str, text: &str| json!([{"type": "reasoning.text", "index": 0, member: text}]);
    let reasoning = |text: &str| match service {
        Service::OpenRouter if !text.is_empty() => {
            json!({"reasoning": text, "reasoning_details": detail("text", text)})
        }
        Service::DeepSeek => json!({"reasoning_content": text, "content": null}),
        _ => json!({}),
    };
    let mut events = vec![chunk(json!({"role": "assistant", "content": ""}))];
    events.extend(fragments(reply.reasoning).iter().map(|text| chunk(reasoning(text))));
    let mut message = reasoning(reply.reasoning);
    if let Some(details) = message.get_mut("reasoning_details") {
        details[0]["signature"] = signature(reply.reasoning).into();
        events.push(chunk(json!({"reasoning_details": detail("signature", &signature(reply.reasoning))})));
    }
    events.extend(fragments(&reply.text).iter().map(|text| chunk(json!({"content": text}))));
    for (index, (id, name, json)) in calls.iter().enumerate() {
        events.push(chunk(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}]})));
        events.extend(
            fragments(json)
                .iter()
                .map(|text| chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]}))),
        );
    }
    message["content"] = reply.text.as_str().into();
    message["tool_calls"] =
        calls.iter().map(|(id, name, json)| json!({"id": id, "function": {"name": name, "arguments": json}})).collect();
    let reason = if reply.end == End::Length { "length" } else { "stop" };
    let mut usage = json!({"prompt_tokens": 3000, "completion_tokens": 20});
    match service {
        Service::DeepSeek => usage["prompt_cache_hit_tokens"] = 2000.into(),
        _ => usage["prompt_tokens_details"] = json!({"cached_tokens": 2000}),
    }
    if service == Service::OpenRouter {
        usage["cost"] = 0.0015.into();
    }
    Forms {
        whole: json!({"choices": [{"message": message, "finish_reason": reason}], "usage": usage}),
        events,
        last: vec![
            json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
            json!({"choices": [], "usage": usage}),
            "[DONE]".into(),
        ],
        error: json!({"error": {"code": 400, "message": "it broke"}, "choices": [{"delta": {}, "finish_reason": "error"}]}),
    }
}

fn responses(reply: &Reply, calls: Calls) -> Forms {
    let mut items = Vec::new();
    let mut events = vec![json!({"type": "response.created", "response": {"error": null, "output": []}})];
    let mut add = |item: Value, delta: &str, text: &str| {
        events.push(json!({"type": "response.output_item.added", "item": {"type": item["type"], "name": item["name"], "call_id": item["call_id"]}}));
        events.extend(
            fragments(text).iter().map(|text| json!({"type": format!("response.{delta}.delta"), "delta": text})),
        );
        if reply.end != End::Length {
            events.push(json!({"type": "response.output_item.done", "item": item}));
            items.push(item);
        }
    };
    if !reply.reasoning.is_empty() {
        let summary = json!([{"type": "summary_text", "text": reply.reasoning}]);
        add(
            json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": signature(reply.reasoning)}),
            "reasoning_summary_text",
            reply.reasoning,
        );
    }
    if !reply.text.is_empty() {
        let content = json!([{"type": "output_text", "text": reply.text}]);
        add(
            json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "final_answer", "content": content}),
            "output_text",
            &reply.text,
        );
    }
    for (id, name, json) in calls {
        add(
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": json}),
            "function_call_arguments",
            json,
        );
    }
    let (status, details) = if reply.end == End::Length {
        ("incomplete", json!({"reason": "max_output_tokens"}))
    } else {
        ("completed", Value::Null)
    };
    let whole = json!({"status": status, "error": null, "incomplete_details": details, "output": items, "usage": {"input_tokens": 3000, "input_tokens_details": {"cached_tokens": 2000}, "output_tokens": 20}});
    let error = json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": "invalid_prompt", "message": "it broke"}}});
    Forms { last: vec![json!({"type": format!("response.{status}"), "response": whole})], whole, events, error }
}

fn messages(reply: &Reply, calls: Calls) -> Forms {
    let mut usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 900, "cache_read_input_tokens": 2000, "output_tokens": 1});
    let mut blocks = Vec::new();
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    let mut add = |empty: Value, whole: Value, deltas: &[(&str, &str, &str)]| {
        let index = blocks.len();
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        for (kind, member, text) in deltas {
            events.extend(fragments(text).iter().map(
                |text| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, *member: text}}),
            ));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
        blocks.push(whole);
    };
    if !reply.reasoning.is_empty() {
        let signed = signature(reply.reasoning);
        let block = |text, signature| json!({"type": "thinking", "thinking": text, "signature": signature});
        add(
            block("", ""),
            block(reply.reasoning, &signed),
            &[("thinking_delta", "thinking", reply.reasoning), ("signature_delta", "signature", &signed)],
        );
    }
    add(
        json!({"type": "text", "text": ""}),
        json!({"type": "text", "text": reply.text}),
        &[("text_delta", "text", &reply.text)],
    );
    for (id, name, json) in calls {
        let block = |json| json!({"type": "tool_use", "id": id, "name": name, "input": serde_json::from_str(json).unwrap_or(json!({}))});
        add(block("{}"), block(json), &[("input_json_delta", "partial_json", json)]);
    }
    let reason = if reply.end == End::Length { "max_tokens" } else { "end_turn" };
    usage["output_tokens"] = 20.into();
    Forms {
        whole: json!({"type": "message", "content": blocks, "stop_reason": reason, "usage": usage}),
        events,
        last: vec![
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"input_tokens": null, "output_tokens": 20}}),
            json!({"type": "message_stop"}),
        ],
        error: json!({"type": "error", "error": {"type": "invalid_request_error", "message": "it broke"}}),
    }
}
