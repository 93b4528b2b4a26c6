//! Each refusal here is in a real server's words, and has to lead to the right next step.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Stub, error, fine, listing};
use crate::support::http::Response;
use crate::support::model::{Model, content, fails, lines, says};
use crate::support::process::Running;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks, wait_for};

fn messages(body: &Value) -> &[Value] {
    body["messages"].as_array().unwrap()
}

fn calls_of(body: &Value) -> Vec<&Value> {
    messages(body).iter().filter_map(|message| message["tool_calls"].as_array()).flatten().collect()
}

/// Returns a reply of Chat Completions with a read of `a` and one of `b`, each with the members of `extra`.
fn two_reads(extra: Value) -> Response {
    let call = |path: &str| {
        let mut call = extra.clone();
        call["function"] = json!({"name": "read_file", "arguments": json!({"path": path}).to_string()});
        call
    };
    let message = json!({"tool_calls": [call("a"), call("b")]});
    Response::json(200, json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
}

#[test]
fn a_model_whose_tools_need_responses_gets_them_there() {
    let stub = Stub::new("openai", json!({}), |body| match body.get("input") {
        Some(_) => fine("responses"),
        None => error(
            400,
            "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. To use function \
             tools, use /v1/responses or set reasoning_effort to 'none'.",
        ),
    });
    assert_eq!(stub.ask("gpt-5.6", &["--effort", "high"]).succeeded().stdout, "Fine\n");
    assert_eq!(stub.server.requests().pop().unwrap().path, "/v1/responses");
    assert_eq!((stub.chats().len(), &stub.last_chat()["reasoning"]["effort"]), (2, &json!("high")));
}

#[test]
fn a_templates_own_rules_are_learned_from_its_refusal() {
    type Rule = fn(&Value) -> bool;
    let rules: [(u16, &str, Rule); 5] = [
        (500, "Jinja Exception: Tool call IDs should be alphanumeric strings with length 9!", |body| {
            let results = messages(body).iter().filter_map(|message| message.get("tool_call_id"));
            let ids: Vec<_> = calls_of(body).into_iter().map(|call| &call["id"]).collect();
            ids.iter().all(|id| id.as_str().unwrap().len() == 9) && results.eq(ids)
        }),
        (400, "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.", |body| {
            calls_of(body).iter().all(|call| call["id"].as_str().unwrap().chars().all(char::is_alphanumeric))
        }),
        (500, "Jinja Exception: This model only supports single tool-calls at once!", |body| {
            let roles: Vec<_> = messages(body).iter().map(|message| &message["role"]).collect();
            roles == ["system", "user"] || roles == ["system", "user", "assistant", "tool", "assistant", "tool"]
        }),
        (400, "Function call is missing a thought_signature in functionCall parts.", |body| {
            calls_of(body).first().is_none_or(|call| call["extra_content"]["google"]["thought_signature"].is_string())
        }),
        (400, "Unrecognized request argument supplied: stream_options", |body| body.get("stream_options").is_none()),
    ];
    for (status, words, holds) in rules {
        let stub = Stub::new("openai", json!({}), move |body| match calls_of(body).len() {
            _ if !holds(body) => error(status, words),
            0 => two_reads(json!({})),
            _ => fine("openai"),
        });
        assert_eq!(stub.ask("m", &[]).succeeded().stdout, "Fine\n", "{words}");
        assert_eq!((stub.chats().len(), calls_of(&stub.last_chat()).len()), (3, 2), "{words}");
    }
}

#[test]
fn mistral_names_an_unknown_member_only_in_a_list() {
    let detail = json!([{"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]);
    let stub = Stub::new("openai", json!({}), move |body| match body.get("stream_options") {
        Some(_) => Response::json(422, json!({"object": "error", "message": {"detail": detail}, "code": null})),
        None => fine("openai"),
    });
    assert_eq!(stub.ask("devstral", &[]).succeeded().stdout, "Fine\n");
}

#[test]
fn a_templates_refusal_that_we_cannot_meet_is_not_taken_for_a_busy_server() {
    let stub = Stub::new("openai", json!({}), |_| error(500, "Jinja Exception: System role not supported"));
    stub.ask("m", &[]).failed_with("System role not supported");
    assert_eq!(stub.chats().len(), 1);
}

#[test]
fn a_signature_goes_back_with_a_call_that_we_had_to_name() {
    let signed = json!({"google": {"thought_signature": "abc"}});
    let extra = json!({"id": "", "extra_content": signed});
    let stub = Stub::new("openai", json!({}), move |body| match calls_of(body).len() {
        0 => two_reads(extra.clone()),
        _ => fine("openai"),
    });
    stub.ask("gemini", &[]).succeeded();
    let chat = stub.last_chat();
    let calls = calls_of(&chat);
    assert_ne!(calls[0]["id"], calls[1]["id"]);
    assert_eq!([&calls[0]["extra_content"], &calls[1]["extra_content"]], [&signed, &signed]);
}

#[test]
fn ollamas_parser_errors_have_the_model_asked_again() {
    for words in [
        "EOF",
        "tool 'grep' not found",
        "unexpected end of JSON input",
        "failed to parse JSON: unexpected end of JSON input",
        "invalid character '}' looking for beginning of value",
        "json: cannot unmarshal string into Go value of type map[string]interface {}",
        "XML syntax error on line 3: element <parameter> closed by </function>",
        "expected element type <function> but have <parameter>",
        "empty function name",
        "mismatched arg_key and arg_value counts: 2 keys, 1 values",
        "incomplete GLM tool call: required argument \"path\" is missing for tool \"read_file\"",
        "failed to parse function call \"read(\": invalid function call format",
        "invalid argument format: path",
        "failed to parse Laguna JSON tool call: unexpected EOF",
    ] {
        for failure in [fails(500, words), lines([content("Let me"), json!({"error": words})])] {
            let model = Model::new([failure, says("Fine")]);
            assert_eq!(Project::new(&[]).run(&model, &["-p", "go"]).succeeded().stdout, "Fine\n", "{words}");
            assert_has(&model.last_history().concat(), "could not be parsed");
        }
    }
    for crash in
        ["an error was encountered while running the model: unexpected EOF", "llama runner process has terminated"]
    {
        Project::new(&[]).run(&Model::new([fails(500, crash)]), &["-p", "go"]).failed_with(crash);
    }
}

#[test]
fn every_servers_overflow_gives_its_window() {
    for words in [
        "The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 9000>= n_ctx: 6000).",
        "Cannot truncate prompt with n_keep (9000) >= n_ctx (6000)",
        "Trying to keep the first 9000 tokens. However, the model is loaded with context length of only 6000 tokens",
        "request (9000 tokens) exceeds the available context size (6000 tokens), try increasing it",
        "Prompt contains 9000 tokens and 0 draft tokens, too large for model with 6000 maximum context length",
        "The input token count (9000) exceeds the maximum number of tokens allowed (6000).",
        "This model's maximum prompt length is 6000 but the request contains 9000 tokens.",
        "The input (9000 tokens) is longer than the model's context length (6000 tokens).",
        "Requested token count exceeds the model's maximum context length of 6000 tokens.",
        "input length and `max_tokens` exceed context limit: 1900 + 8192 > 6000, decrease input length",
        "Your request exceeded model token limit: 6000",
    ] {
        let stub = Stub::new("openai", json!({}), move |body| match body["max_tokens"].as_u64() {
            Some(6000..) => error(400, words),
            _ => fine("openai"),
        });
        assert_has(&stub.ask("m", &[]).succeeded().stderr, "context window is only 6000 tokens");
    }
}

#[test]
fn a_refused_cap_on_the_reply_is_lowered_to_the_one_that_is_named() {
    for (status, words, expected) in [
        (400, "max_tokens is too large: 32768. This model supports at most 16384 completion tokens", 16384),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (402, "This request requires more credits, or fewer max_tokens. You can only afford 9000.", 8192),
        (400, "max_tokens is out of range", 8192),
    ] {
        let stub = Stub::new("deepseek", json!({}), move |body| match body["max_tokens"].as_u64() {
            Some(cap) if cap > expected => error(status, words),
            _ => fine("deepseek"),
        });
        stub.ask("m", &[]).succeeded();
        assert_eq!(
            stub.chats().iter().map(|chat| &chat["max_tokens"]).collect::<Vec<_>>(),
            [32768, expected],
            "{words}"
        );
    }
    let stubborn = Stub::new("deepseek", json!({}), |_| error(400, "max_tokens must be at most 4096"));
    stubborn.ask("m", &[]).failed_with("max_tokens must be");
    assert_eq!(stubborn.chats().len(), 2);
}

#[test]
fn a_hosted_model_that_spends_its_reply_on_reasoning_is_billed_once() {
    let choice = json!({"message": {"reasoning_content": "Hm."}, "finish_reason": "length"});
    let stub = Stub::new("deepseek", json!({}), move |_| Response::json(200, json!({"choices": [choice]})));
    stub.ask("m", &[]).failed_with("Lower --effort");
    assert_eq!(stub.chats().len(), 1);
}

#[test]
fn a_refused_effort_gives_way_to_the_nearest_that_is_named() {
    for (words, sent, said) in [
        (
            "'reasoning_effort' does not support 'minimal'. Supported values are: 'none', 'low', and 'high'.",
            json!("low"),
            "asked for low",
        ),
        ("Unsupported parameter: 'reasoning_effort' is not supported with this model.", Value::Null, "has no effect"),
    ] {
        let stub = Stub::new("openai", json!({}), move |body| match body["reasoning_effort"].as_str() {
            Some("minimal") => error(400, words),
            _ => fine("openai"),
        });
        assert_has(&stub.ask("m", &["--effort", "minimal"]).succeeded().stderr, said);
        assert_eq!(stub.last_chat()["reasoning_effort"], sent);
    }
    let old_ollama = Stub::new("ollama", json!({"/api/show": {"capabilities": ["tools", "thinking"]}}), |body| {
        if body["think"].is_string() {
            Response::json(400, json!({"error": "think value \"high\" is not supported for this model"}))
        } else {
            fine("ollama")
        }
    });
    assert_has(&old_ollama.ask("m", &["--effort", "high"]).succeeded().stderr, "has no effect");
    assert_eq!(old_ollama.last_chat()["think"], true);
}

#[test]
fn an_account_that_may_not_see_summaries_still_gets_its_effort() {
    let stub = Stub::new("responses", json!({}), |body| match body["reasoning"].get("summary") {
        Some(_) => error(400, "Your organization must be verified to generate reasoning summaries."),
        None => fine("responses"),
    });
    stub.ask("gpt-5", &["--effort", "low"]).succeeded();
    assert_eq!(stub.last_chat()["reasoning"], json!({"effort": "low"}));
}

#[test]
fn a_cloud_model_behind_a_local_ollama_asks_for_a_sign_in() {
    let link = "https://ollama.com/connect?name=box&key=abc";
    let refuse = move |_: &Value| Response::json(401, json!({"error": "unauthorized", "signin_url": link}));
    let run = Stub::new("ollama", json!({"/api/show": {}}), refuse).ask("glm:cloud", &[]);
    assert_lacks(&run.stderr, "API_KEY");
    assert_lacks(&run.stderr, "/key");
    run.failed_with(&format!("Run `ollama signin`, or open {link}"));
}

#[test]
fn a_request_that_is_larger_than_a_minutes_quota_is_no_overflow() {
    let message = "Request too large for model `m` on tokens per minute (TPM): Limit 3000, Requested 15041";
    let body = json!({"error": {"message": message, "type": "tokens", "code": "rate_limit_exceeded"}});
    let stub = Stub::new("openai", listing(json!({"id": "m"})), move |_| Response::json(413, body.clone()));
    let run = stub.ask("m", &[]);
    assert_lacks(&run.stderr, "context window");
    assert_has(&run.stderr, message);
    run.failed_with("rate limit of tokens a minute");
    assert_eq!(stub.chats().len(), 1);
}

#[test]
fn a_rate_limit_without_a_stated_wait_is_given_over_a_minute() {
    // The first three refusals state a wait of nothing, so that the last and longest pause is reached at once.
    let count = AtomicUsize::new(0);
    let stub = Stub::new("openai", json!({}), move |_| match count.fetch_add(1, Ordering::Relaxed) {
        0..3 => error(429, "Slow down").with("retry-after", "0"),
        _ => error(429, "Slow down"),
    });
    let project = Project::new(&[]);
    let events = std::fs::File::create(project.root.join("../events")).unwrap();
    let _running =
        Running::start(stub.zcoder(&project, "m").args(["--json", "-p", "go"]).stdout(events).stderr(Stdio::null()));
    let last_pause = wait_for("the fourth retry", || {
        let events = project.read("../events");
        let mut events = events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.find(|event| event["attempt"] == 4)?["seconds"].as_f64()
    });
    // The three before it would have taken half, a quarter and an eighth of that.
    assert!((40.0..=50.0).contains(&last_pause), "{last_pause}");
}

#[test]
fn requests_are_kept_below_a_quota_by_the_minute() {
    let stub = Stub::new("deepseek", json!({}), |body| match body["max_tokens"].as_u64() {
        Some(7000..) => error(429, "Request too large for m on tokens per min (TPM): Limit 8000, Requested 34000."),
        _ => fine("deepseek"),
    });
    assert_has(&stub.ask("m", &[]).succeeded().stderr, "rate limit is 8000 tokens a minute");
}

#[test]
fn a_balance_that_is_too_small_is_named_and_not_taken_for_the_models_limit() {
    let words = "This request requires more credits, or fewer max_tokens. You can only afford 1333.";
    let stub = Stub::new("deepseek", json!({}), move |_| error(402, words));
    stub.ask("m", &[]).failed_with("requires more credits");
    assert_eq!(stub.last_chat()["max_tokens"], 8192);
}

#[test]
fn a_request_that_fits_is_sent_again_with_a_lower_cap_and_no_compaction() {
    for words in [
        "'max_tokens' is too large. This model's maximum context length is 8192 tokens and your request has 4000 input tokens",
        "This model's maximum context length is 8192 tokens. However, you requested 9900 tokens (4000 in the messages, 5900 in the completion).",
        "input length and `max_tokens` exceed context limit: 4000 + 5900 > 8192",
    ] {
        let routes = listing(json!({"id": "m", "max_model_len": 8192}));
        let stub = Stub::new("openai", routes, move |body| match body["max_tokens"].as_u64() {
            Some(4193..) => error(400, words),
            _ => fine("openai"),
        });
        assert_eq!(stub.ask("m", &[]).succeeded().stdout, "Fine\n");
        assert_eq!(stub.chats()[1]["messages"], stub.chats()[0]["messages"]);
    }
}

#[test]
fn no_think_finds_the_lowest_level_of_a_model_that_states_none() {
    let stub = Stub::new("responses", json!({}), |body| match body["reasoning"]["effort"].as_str() {
        Some("none") => Response::json(
            400,
            json!({"error": {"message": "Unsupported value: 'none'. Supported values are: 'minimal', 'low'.", "param": "reasoning.effort"}}),
        ),
        _ => fine("responses"),
    });
    assert_has(&stub.ask("gpt-5", &["--no-think"]).succeeded().stderr, "cannot stop reasoning");
    assert_eq!(stub.last_chat()["reasoning"]["effort"], "minimal");
}

#[test]
fn an_older_claude_behind_a_gateway_gets_a_budget() {
    let stub = Stub::new("anthropic", json!({}), |body| match body["thinking"]["type"].as_str() {
        Some("adaptive") => error(400, "adaptive thinking is not supported on this model"),
        _ => fine("anthropic"),
    });
    stub.ask("claude-old", &["--effort", "high"]).succeeded();
    assert_eq!(stub.last_chat()["thinking"]["type"], "enabled");
}
