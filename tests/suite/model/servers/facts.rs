//! The window, the cap on a reply, the reasoning and the caching follow what each server states.

use serde_json::{Value, json};

use super::{Stub, listing};
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

/// Returns `/status` after a first request.
fn status(stub: &Stub, model: &str) -> String {
    let project = Project::new(&[]);
    project.write("../lines", "go\n/status\n");
    let lines = std::fs::File::open(project.root.join("../lines")).unwrap();
    let output = stub.zcoder(&project, model).arg("--repl").stdin(lines).output().unwrap();
    String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn ollama(show: Value) -> Stub {
    Stub::stating("ollama", json!({"/api/show": show}))
}

fn claude(capabilities: Value) -> Stub {
    let model = json!({"max_input_tokens": 200_000, "max_tokens": 64000, "capabilities": capabilities});
    Stub::stating("anthropic", json!({"/v1/models/claude": model}))
}

#[test]
fn each_servers_statement_of_its_window_and_vision_is_read() {
    let router = json!({
        "/v1/models": {"data": [{"id": "other", "owned_by": "llamacpp"}, {"id": "m", "owned_by": "llamacpp"}]},
        "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
        "/props?model=m": {"default_generation_settings": {"n_ctx": 12288}, "modalities": {"vision": true}},
    });
    let lm_studio = json!({
        "/v1/models": {"data": [{"id": "m", "owned_by": "organization_owner"}]},
        "/api/v0/models": {"data": [{"id": "m", "type": "llm", "loaded_context_length": 12288}]},
    });
    let mistral =
        json!({"id": "m-2512", "aliases": ["m"], "max_context_length": 12288, "capabilities": {"vision": true}});
    let modelfile = "stop                           \"<|end|>\"\nnum_ctx                        12288";
    for (stub, vision) in [
        (Stub::stating("openai", router), "yes"),
        (Stub::stating("openai", lm_studio), "no"),
        (Stub::stating("openai", listing(mistral)), "yes"),
        (Stub::stating("openai", listing(json!({"id": "m", "context_window": 12288}))), "not stated"),
        (ollama(json!({"parameters": modelfile, "capabilities": ["tools", "vision"]})), "yes"),
    ] {
        let status = status(&stub, "m");
        assert_has(&status, "of 12288 tokens");
        assert_has(&status.replace(':', ""), &format!("Vision {vision}"));
    }
}

#[test]
fn the_users_window_wins_over_a_modelfile_and_a_tiny_one_is_not_taken() {
    let stub = ollama(json!({"parameters": "num_ctx 12288"}));
    stub.ask("m", &["--context-window", "20000"]).succeeded();
    assert_eq!(stub.last_chat()["options"]["num_ctx"], 20000);
    let tiny = ollama(json!({"parameters": "num_ctx 2048"}));
    tiny.ask("m", &[]).succeeded();
    assert_eq!(tiny.last_chat()["options"]["num_ctx"], 32768);
}

#[test]
fn the_cap_on_a_reply_follows_the_model_unless_it_is_set() {
    let routed = |most: u32| {
        listing(json!({"id": "m", "context_length": 200_000, "top_provider": {"max_completion_tokens": most}}))
    };
    for (stub, model, expected) in [
        (claude(Value::Null), "claude", 64000),
        (Stub::stating("openrouter", routed(65536)), "m:nitro", 65536),
        (Stub::stating("openrouter", routed(200_000)), "m", 100_000),
        (Stub::stating("deepseek", json!({})), "m", 32768),
        (Stub::stating("openai", json!({})), "local", 8192),
    ] {
        stub.ask(model, &[]).succeeded();
        assert_eq!(stub.last_chat()["max_tokens"], expected);
        let project = Project::new(&[]);
        finish(stub.zcoder(&project, model).env("ZCODER_MAX_OUTPUT_TOKENS", "2000").args(["-p", "go"])).succeeded();
        assert_eq!(stub.last_chat()["max_tokens"], 2000);
    }
}

#[test]
fn reasoning_is_asked_for_as_the_model_takes_it_or_said_to_be_impossible() {
    let yes = json!({"supported": true});
    let no = json!({"supported": false});
    let thinking =
        |values: Value| ollama(json!({"capabilities": ["tools", "thinking"], "thinking": {"values": values}}));
    let claude_with = |between_tools: &Value| {
        let types = json!({"adaptive": yes, "disabled": no, "between_tools": between_tools});
        claude(json!({"thinking": {"types": types}, "effort": {"low": yes, "medium": yes, "high": yes, "max": no}}))
    };
    let routed = |mandatory: bool| {
        let reasoning = json!({"mandatory": mandatory, "supported_efforts": ["high", "medium"]});
        Stub::stating(
            "openrouter",
            listing(json!({"id": "claude", "supported_parameters": ["tools", "reasoning"], "reasoning": reasoning})),
        )
    };
    let mistral = json!({"id": "claude", "capabilities": {"reasoning": true}, "reasoning_efforts": ["none", "high"]});
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (stub, flags, sent, said) in [
        (thinking(json!([false, "low", "high", "max"])), "--effort max", json!(["max"]), ""),
        (thinking(json!([false, "low", "high"])), "--no-think", json!([false]), ""),
        (thinking(json!(["low", "high"])), "--no-think", json!(["low"]), "cannot stop reasoning"),
        (thinking(json!([false, true])), "--effort high", json!([true]), "has no levels"),
        (thinking(json!([true])), "--no-think", json!([true]), "cannot stop reasoning"),
        (thinking(Value::Null), "--effort medium", json!(["medium"]), ""),
        (ollama(json!({"capabilities": ["tools"]})), "--effort high", json!([]), "does not reason"),
        (ollama(json!({"capabilities": ["tools"]})), "--no-think", json!([]), ""),
        (claude_with(&yes), "--no-think", json!([{"type": "between_tools"}]), ""),
        (claude_with(&no), "--no-think", json!([adaptive, {"effort": "low"}]), "cannot stop reasoning"),
        (claude_with(&no), "--effort max", json!([adaptive, {"effort": "high"}]), "asked for high"),
        (routed(false), "--no-think", json!([{"enabled": false}]), ""),
        (routed(true), "--no-think", json!([{"effort": "medium"}]), "cannot stop reasoning"),
        (Stub::stating("openai", listing(mistral.clone())), "--no-think", json!(["none"]), ""),
        (Stub::stating("openai", listing(mistral)), "--effort low", json!(["high"]), "asked for high"),
        (Stub::stating("openai", json!({})), "--no-think", json!([]), "Try --effort none"),
    ] {
        let run = stub.ask("claude", &flags.split(' ').collect::<Vec<_>>()).succeeded();
        let chat = stub.last_chat();
        let members = ["think", "thinking", "reasoning", "reasoning_effort", "output_config"];
        assert_eq!(members.iter().filter_map(|member| chat.get(member).cloned()).collect::<Value>(), sent, "{flags}");
        match said {
            "" => assert_lacks(&run.stderr, "Warning"),
            _ => assert_has(&run.stderr, said),
        }
    }
}

#[test]
fn claude_is_cached_through_openrouter_under_any_of_its_names() {
    let stub =
        Stub::stating("openrouter", listing(json!({"id": "@preset/mine", "architecture": {"tokenizer": "Claude"}})));
    for (model, is_marked) in [
        ("anthropic/claude-sonnet-5", true),
        ("~anthropic/claude-sonnet-latest", true),
        ("@preset/mine", true),
        ("qwen/qwen3-coder", false),
    ] {
        stub.ask(model, &[]).succeeded();
        assert_eq!(stub.last_chat().get("cache_control").is_some(), is_marked, "{model}");
    }
}

#[test]
fn ollamas_own_cloud_is_a_service_that_needs_a_key() {
    // Without a key no request is made, and the proxy that we own would get any that were.
    let proxy = Stub::stating("ollama", json!({}));
    let project = Project::new(&[]);
    let mut command = project.zcoder("https://ollama.com");
    let run = finish(command.env("HTTPS_PROXY", format!("http://{}", proxy.server.host)).args(["-p", "go"]));
    assert_lacks(&run.stderr, "ollama serve");
    run.failed_with("Ollama needs a key. Set OLLAMA_API_KEY");
    assert!(proxy.server.requests().is_empty());
}
