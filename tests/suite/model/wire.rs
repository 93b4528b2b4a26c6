//! The shapes that real servers send, cut into pieces of every size.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use zcoder_gui::config::Reasoning;
use zcoder_gui::model::{self, ChatRequest, ModelError, ModelInfo, Provider, StreamEvent};
use zcoder_gui::protocol::{Channel, Message};

use crate::support::http::{Response, Server};
use crate::support::project::Project;

pub fn connect(provider: &str, server: &Server) -> Arc<dyn Provider> {
    let settings = Project::new(&[]).settings(&server.host, &["--provider", provider]);
    model::provider(&settings.providers.first, &settings)
}

/// All of a reply as one line.
pub async fn read(provider: &dyn Provider) -> Result<String, ModelError> {
    let request = ChatRequest {
        model: "m",
        info: ModelInfo::default(),
        system: "Be brief.".into(),
        tools: &[],
        messages: vec![Cow::Owned(Message::User("go".to_owned().into()))],
        reasoning: Reasoning::Auto,
        window: None,
        max_output_tokens: 40,
        temperature: None,
        sampling: &[],
        format: None,
        stream: true,
    };
    let mut stream = provider.chat(&request).await?;
    let mut line = String::new();
    loop {
        match stream.next().await? {
            StreamEvent::Delta(Channel::Text, text) => line += &text,
            StreamEvent::Delta(Channel::Reasoning, text) => line += &text.to_uppercase(),
            StreamEvent::Call(call) => line += &format!("[{} {} {}]", call.id, call.name, call.arguments),
            StreamEvent::Counted(_) | StreamEvent::Calling(_) | StreamEvent::Replay(_) => {}
            StreamEvent::End { usage, cut_off } => {
                return Ok(format!(
                    "{line} {}+{}{}",
                    usage.input_tokens,
                    usage.output_tokens,
                    if cut_off { " cut off" } else { "" }
                ));
            }
        }
    }
}

/// A failure is expected by its kind.
#[track_caller]
fn check(provider: &str, cases: Vec<(Response, &str)>) {
    let next = Arc::new(Mutex::new(Response::json(500, Value::Null)));
    let shared = next.clone();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let provider = connect(provider, &Server::new(move |_| shared.lock().unwrap().clone()));
    for (response, expected) in cases {
        for piece in [1, 2, 3, 5, 8, 13, 64, usize::MAX] {
            *next.lock().unwrap() = Response { piece, ..response.clone() };
            let line = runtime.block_on(read(&*provider)).unwrap_or_else(|error| format!("{:?}", error.kind));
            assert_eq!(line, expected, "in pieces of {piece}: {}", response.body);
        }
    }
}

#[test]
fn ollama_lines() {
    let line =
        |message: Value| json!({"model": "m", "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false});
    let text = |text: &str| line(json!({"role": "assistant", "content": text}));
    let call = |id: &str, index: u32| {
        line(
            json!({"content": "", "tool_calls": [{"id": id, "function": {"index": index, "name": "f", "arguments": {"p": id}}}]}),
        )
    };
    let done = |reason: &str| json!({"message": {"content": ""}, "done": true, "done_reason": reason, "total_duration": 9, "prompt_eval_count": 7, "eval_count": 3});
    let stream = |lines: &[Value]| Response::lines(200, lines.to_vec());
    let refusal = |status, text: &str| Response::json(status, json!({"error": text}));
    check(
        "ollama",
        vec![
            (
                stream(&[line(json!({"content": "", "thinking": "hm"})), text("é"), text("日本"), done("stop")]),
                "HMé日本 7+3",
            ),
            (stream(&[call("a", 0), call("b", 1), done("stop")]), r#"[a f {"p":"a"}][b f {"p":"b"}] 7+3"#),
            (stream(&[text("1."), done("length")]), "1. 7+3 cut off"),
            (stream(&[done("stop")]), " 7+3"),
            (Response::json(200, done("stop")), " 7+3"),
            (stream(&[text("Ok"), json!({"error": "XML syntax error on line 1: unexpected EOF"})]), "MalformedCall"),
            (stream(&[text("Ok")]), "Transport"),
            (Response::new(200, "application/x-ndjson", "{\"message\": {\"cont".into()), "Transport"),
            (refusal(400, "registry.ollama.ai/library/m:latest does not support tools"), "NoTools"),
            (refusal(400, "\"m\" does not support thinking"), "Final"),
            (refusal(400, "the input length exceeds the context length"), "Overflow"),
            (refusal(404, "model 'm' not found"), "NoSuchModel"),
            (Response::new(404, "text/plain", "404 page not found".into()), "Final"),
            (Response::new(200, "text/html", "<html>".into()), "Final"),
        ],
    );
}

#[test]
fn chat_completion_chunks() {
    let chunk = |delta: Value| json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let finish = |reason: &str| json!({"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": reason}]});
    let part = |index: Value, id: Value, name: Value, arguments: &str| {
        chunk(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}))
    };
    let none = || Value::Null;
    let done = json!("[DONE]");
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}});
    let start = |index, id: &str, json| part(index, id.into(), "f".into(), json);
    let more = |index, json| part(index, none(), none(), json);
    let calls = |parts: &[Value]| Response::events([parts, &[finish("tool_calls"), done.clone()]].concat());
    let two = r#"[a f {"p":1}][b f {"p":2}] 0+0"#;
    let unnamed = r#"[ f {"p":1}][ f {"p":2}] 0+0"#;
    let refusal = |status, error: Value| Response::json(status, json!({"error": error}));
    check(
        "openai",
        vec![
            (
                Response::events([
                    chunk(json!({"content": "", "reasoning": "hm"})),
                    chunk(json!({"content": "日本"})),
                    finish("stop"),
                    usage,
                    done.clone(),
                ]),
                "HM日本 7+3",
            ),
            (
                Response::events([chunk(json!({"reasoning_content": "hm", "reasoning": "hm"})), finish("length")]),
                "HM 0+0 cut off",
            ),
            (Response::events([chunk(json!({"content": "Ok", "tool_calls": null})), done.clone()]), "Ok 0+0"),
            (calls(&[start(0.into(), "a", "{\"p\":1}"), start(1.into(), "b", "{\"p\":2}")]), two),
            (
                calls(&[
                    start(0.into(), "a", "{\"p\""),
                    start(1.into(), "b", "{\"p\""),
                    more(0.into(), ":1}"),
                    more(1.into(), ":2}"),
                ]),
                two,
            ),
            (
                calls(&[
                    start(0.into(), "a", ""),
                    more(0.into(), "{\"p\":1}"),
                    start(0.into(), "b", ""),
                    more(0.into(), "{\"p\":2}"),
                ]),
                two,
            ),
            (
                calls(&[
                    start(none(), "a", "{\"p\""),
                    more(none(), ":1}"),
                    start(none(), "b", "{\"p\""),
                    start(none(), "", ":2}"),
                ]),
                two,
            ),
            (
                calls(&[
                    start(0.into(), "a", "{\"p\""),
                    start(0.into(), "a", ":1}"),
                    start(0.into(), "a", ""),
                    start(1.into(), "b", "{\"p\":2}"),
                ]),
                two,
            ),
            (calls(&[start(none(), "", "{\"p\":1}"), start(none(), "", "{\"p\":2}")]), unnamed),
            (calls(&[start(0.into(), "", ""), part(0.into(), none(), "g".into(), "")]), "[ f {}][ g {}] 0+0"),
            (calls(&[start(0.into(), "a", "")]), "[a f {}] 0+0"),
            (calls(&[start(0.into(), "a", "{\"p")]), r#"[a f "{\"p"] 0+0"#),
            (Response::events([chunk(json!({"content": "Ok"})), chunk(json!({"content": ""}))]), "Transport"),
            (Response::events([chunk(json!({"content": "Ok"})), finish("error"), done.clone()]), "Transport"),
            (Response::events([finish("content_filter"), done.clone()]), "Withheld"),
            (
                Response::events([
                    json!({"object": "error", "message": "maximum context length is 8192", "code": 400}),
                ]),
                "Overflow",
            ),
            (Response::events([json!({"error": {"code": 502, "message": "Provider returned error"}})]), "Busy"),
            (
                Response::json(200, json!({"choices": [{"message": {"content": "Whole"}, "finish_reason": "stop"}]})),
                "Whole 0+0",
            ),
            (refusal(200, json!("Unexpected endpoint")), "Final"),
            (
                refusal(
                    404,
                    json!({"message": "model 'm' not found", "type": "not_found_error", "param": null, "code": null}),
                ),
                "NoSuchModel",
            ),
            (refusal(400, json!({"code": 400, "message": "too big", "type": "exceed_context_size_error"})), "Overflow"),
            (refusal(400, json!("the model is loaded with context length of only 4096 tokens")), "Overflow"),
            (refusal(400, json!({"message": "\"auto\" tool choice requires --enable-auto-tool-choice"})), "NoTools"),
            (Response::new(502, "text/html", "<html>".into()), "Busy"),
            (Response::json(307, none()).with("location", "/elsewhere"), "Final"),
        ],
    );
}

#[test]
fn responses_events() {
    let event = |kind: &str, member: &str, value: Value| json!({"sequence_number": 0, member: value, "type": format!("response.{kind}")});
    let end = |tokens: u32| {
        event(
            "completed",
            "response",
            json!({"status": "completed", "error": null, "output": [], "usage": {"input_tokens": 7, "output_tokens": tokens}}),
        )
    };
    let call = json!({"arguments": "{\"p\":1}", "call_id": "a", "id": "fc_1", "name": "f", "type": "function_call"});
    let added = event("output_item.added", "item", call.clone());
    let text = event("output_text.delta", "delta", "1.".into());
    let summary = |text: &str| {
        [
            event("reasoning_summary_part.added", "part", json!({})),
            event("reasoning_summary_text.delta", "delta", text.into()),
        ]
    };
    check(
        "responses",
        vec![
            (
                Response::events([added.clone(), event("output_item.done", "item", call), end(3)]),
                r#"[a f {"p":1}] 7+3"#,
            ),
            (Response::events([&summary("a")[..], &summary("b"), &[text.clone(), end(3)]].concat()), "A\n\nB1. 7+3"),
            (Response::events([text.clone(), end(40)]), "1. 7+40 cut off"),
            (Response::events([added, end(3)]), "Transport"),
            (Response::events([text.clone(), "[DONE]".into()]), "Transport"),
            (Response::events([text, json!({"type": "error", "code": "server_error", "message": "Retry"})]), "Busy"),
        ],
    );
}

#[test]
fn messages_events() {
    let start = json!({"type": "message_start", "message": {"type": "message", "content": [], "usage": {"input_tokens": 1, "output_tokens": 0}}});
    let call = json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "f", "input": {}}});
    let input = json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "{\"p\":1}"}});
    let reason = |reason: &str| json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"input_tokens": 7, "output_tokens": 3}});
    let stream = |events: &[Value]| {
        Response::events([std::slice::from_ref(&start), events, &[json!({"type": "message_stop"})]].concat())
    };
    check(
        "anthropic",
        vec![
            (
                stream(&[call.clone(), input, json!({"type": "not_yet_invented"}), reason("tool_use")]),
                r#"[a f {"p":1}] 7+3"#,
            ),
            (stream(&[call.clone(), reason("tool_use")]), "[a f {}] 7+3"),
            (stream(&[reason("model_context_window_exceeded")]), " 7+3 cut off"),
            (stream(&[reason("refusal")]), "Withheld"),
            (
                stream(&[json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})]),
                "Busy",
            ),
            (Response::events([start.clone(), call]), "Transport"),
            (
                Response::json(
                    529,
                    json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
                ),
                "Busy",
            ),
        ],
    );
}

#[test]
fn each_local_server_has_its_window_read() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (listed, window) in [
        (json!({"id": "m", "owned_by": "vllm", "max_model_len": 5000}), Some(5000)),
        (json!({"id": "any.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 7000, "n_ctx_train": 40960}}), Some(7000)),
        (json!({"id": "m", "owned_by": "llamacpp", "meta": {"n_ctx_train": 40960}}), Some(7000)),
        (json!({"id": "m", "owned_by": "organization_owner"}), Some(8000)),
        (json!({"id": "other", "max_model_len": 5000}), None),
    ] {
        let server = Server::new(move |request| {
            Response::json(
                200,
                match request.path.as_str() {
                    "/props?model=m" => json!({"default_generation_settings": {"n_ctx": 7000}}),
                    "/api/v0/models" => {
                        json!({"data": [{"id": "m", "loaded_context_length": 8000, "max_context_length": 40960}]})
                    }
                    _ => json!({"data": [listed]}),
                },
            )
        });
        assert_eq!(runtime.block_on(connect("openai", &server).describe("m")).unwrap().max_window, window);
    }
    let silent = Server::new(|_| Response::new(404, "text/plain", String::new()));
    assert!(runtime.block_on(connect("openai", &silent).describe("m")).unwrap().calls_tools);
}
