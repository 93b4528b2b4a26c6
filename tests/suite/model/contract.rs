//! What every provider has to do, against a server that is as strict as its service.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::process::Running;
use crate::support::project::{Project, finish, json_lines};
use crate::support::strict::*;
use crate::support::{assert_has, assert_lacks, mcp, wait_for};

fn project() -> Project {
    Project::new(&[("a", "alpha"), ("b 日本", "beta")])
}

fn ends(text: &str, end: End) -> Act {
    Act::Reply(Reply { text: text.to_owned(), end, ..Reply::default() })
}

#[test]
fn calls_reasoning_and_usage_arrive_and_go_back_streamed_or_not() {
    for_each_service(|service| {
        for stream in [true, false] {
            let project = project();
            let strict = Strict::new(
                service,
                [reads("Both, I think.", &["a", "b 日本"]), answer("Done 日本."), answer("Again")],
            );
            let run = |flags: &[&str]| {
                finish(strict.zcoder(&project).env("ZCODER_STREAM", stream.to_string()).args(flags)).succeeded().stdout
            };
            let events = json_lines(&run(&["--json", "-p", "go"]));
            let of = |kind: &str, member: &str| {
                events
                    .iter()
                    .filter(|event| event["type"] == kind)
                    .map(|event| event[member].clone())
                    .collect::<Value>()
            };
            assert_eq!(
                [of("turn_ended", "answer"), of("summary", "input_tokens"), of("summary", "output_tokens")],
                [json!(["Done 日本."]), json!([6000]), json!([40])]
            );
            assert_eq!(of("assistant", "reasoning")[0], if service == Service::OpenAi { "" } else { "Both, I think." });

            assert_eq!(run(&["--continue", "-p", "more"]), "Again\n");
            let conversations = strict.conversations();
            assert!(conversations[1].contains("alpha") && conversations[1].contains("beta"));
            assert!(
                conversations.windows(2).all(|pair| pair[1].starts_with(pair[0].trim_end_matches(']'))),
                "{conversations:#?}"
            );
            assert!(strict.chats().iter().all(|chat| chat["stream"] == stream));
        }
    });
}

#[test]
fn a_reply_that_ends_early_or_in_an_error_is_never_an_answer() {
    for_each_service(|service| {
        let write = vec![("write_file", json!({"path": "new", "content": "x"}).to_string())];
        let early = Act::Reply(Reply { text: "Half".into(), calls: write, end: End::Early, ..Reply::default() });
        for (script, cause) in [
            (vec![early.clone(), early.clone()], "ended the reply early"),
            (vec![ends("Half", End::Error)], "it broke"),
            (vec![ends("Half", End::Length)], "ZCODER_MAX_OUTPUT_TOKENS"),
        ] {
            let project = project();
            let requests = script.len();
            let strict = Strict::new(service, script);
            finish(strict.zcoder(&project).args(["--yes", "-p", "go"])).failed_with(cause);
            assert_eq!((strict.chats().len(), project.has("new")), (requests, false));
        }
        let strict = Strict::new(service, [early, answer("Whole")]);
        assert_eq!(finish(strict.zcoder(&project()).args(["-p", "go"])).succeeded().stdout, "Whole\n");
        assert_lacks(&strict.conversations()[1], "Half");
    });
}

#[test]
fn a_call_that_is_cut_off_or_broken_does_not_run_and_leaves_a_valid_history() {
    for_each_service(|service| {
        let call =
            |name, json: &str, end| Act::Reply(Reply { calls: vec![(name, json.to_owned())], end, ..Reply::default() });
        let script = [
            call("list_files", "{\"path\": \"", End::Length),
            call("list_files", "{path}", End::Whole),
            call("no such.tool", "{}", End::Whole),
            answer("Fine"),
        ];
        let strict = Strict::new(service, script);
        finish(strict.zcoder(&project()).args(["-p", "go"])).succeeded();
        let last = strict.conversations().pop().unwrap();
        assert_has(&last, "length limit");
        assert_has(&last, "there is no tool");
        assert_lacks(&last, "a\\nb 日本");
    });
}

#[test]
fn a_busy_server_is_asked_again_when_it_says_and_not_for_ever() {
    for_each_service(|service| {
        let busy = |header, value| Act::Raw(refusal(service, 429, "rate_limit_error", "Slow down").with(header, value));
        let run = |script: Vec<Act>| {
            let strict = Strict::new(service, script);
            let run = finish(strict.zcoder(&project()).args(["--json", "-p", "go"]));
            let pauses: Vec<_> = json_lines(&run.stdout)
                .iter()
                .filter_map(|event| event.get("attempt").and(event["seconds"].as_f64()))
                .collect();
            (run.status, strict.chats().len(), pauses)
        };
        assert_eq!(run(vec![busy("retry-after-ms", "30"), answer("Fine")]), (0, 2, vec![0.03]));
        assert_eq!(run(vec![busy("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"), answer("Fine")]), (0, 2, vec![0.0]));
        assert_eq!(run(vec![busy("retry-after", "172800"), answer("Fine")]), (1, 1, vec![]));
        assert_eq!(run(vec![busy("retry-after", "0"); 9]), (1, 5, vec![0.0; 4]));
        for status in [429, 402] {
            assert_eq!(
                run(vec![Act::Raw(refusal(service, status, "insufficient_quota", "insufficient_quota"))]),
                (1, 1, vec![])
            );
        }
    });
}

#[test]
fn an_overflow_is_answered_by_compaction() {
    for_each_service(|service| {
        let summary = answer(r#"{"objective": "Find the needle"}"#);
        let strict = Strict::new(
            service,
            [reads("", &["big"]), answer("Read"), reads("", &["a"]), Act::Overflow, summary, answer("Fine")],
        );
        let project = project();
        project.write("big", "haystack\n".repeat(2000));
        finish(strict.zcoder(&project).args(["-p", "first"])).succeeded();
        assert_eq!(finish(strict.zcoder(&project).args(["--continue", "-p", "second"])).succeeded().stdout, "Fine\n");
        let last = strict.chats().pop().unwrap().to_string();
        assert!(last.contains("Find the needle") && last.contains("alpha") && !last.contains("haystack"), "{last}");
    });
}

#[test]
fn a_refused_key_or_model_is_explained_and_no_key_is_ever_shown_or_stored() {
    for_each_service(|service| {
        let project = project();
        let strict = Strict::new(service, []);
        let wrong = "sk-wrong-9876543210";
        let run = finish(
            strict.zcoder(&project).env(service.key_variable(), wrong).args(["-p", &format!("Is {wrong} right?")]),
        );
        assert_lacks(&run.stderr, wrong);
        run.failed_with(&format!("Set {}", service.key_variable()));
        assert_eq!(project.shell(&format!("grep -rl {wrong} ..")), "");
        finish(strict.zcoder(&project).args(["--model", "nope", "-p", "go"])).failed_with("hoose another with --model");
    });
}

#[test]
fn models_are_listed_and_effort_is_asked_for_in_each_services_words() {
    for_each_service(|service| {
        let project = project();
        let strict = Strict::new(service, vec![answer("Fine"); 3]);
        assert_has(&finish(strict.zcoder(&project).args(["-p", "/model"])).succeeded().stdout, MODEL);
        for flags in [&[][..], &["--effort", "high"], &["--no-think"]] {
            finish(strict.zcoder(&project).args(flags).args(["-p", "go"])).succeeded();
        }
        let members = ["think", "thinking", "reasoning", "reasoning_effort", "output_config"];
        let asked = |chat: &Value| members.iter().filter_map(|member| chat.get(member).cloned()).collect::<Value>();
        let adaptive = json!({"type": "adaptive", "display": "summarized"});
        assert_eq!(
            strict.chats().iter().map(asked).collect::<Value>(),
            match service {
                Service::Ollama => json!([[true], ["high"], [false]]),
                Service::OpenAi => json!([[], ["high"], ["none"]]),
                Service::OpenRouter => json!([[], [{"effort": "high"}], [{"effort": "none"}]]),
                Service::DeepSeek => json!([[], ["high"], [{"type": "disabled"}]]),
                Service::Responses =>
                    json!([[], [{"effort": "high", "summary": "auto"}], [{"effort": "none", "summary": "auto"}]]),
                Service::Anthropic => json!([[adaptive], [adaptive, {"effort": "high"}], [{"type": "disabled"}]]),
            }
        );
    });
}

#[test]
fn ctrl_c_hangs_up_and_the_conversation_goes_on() {
    for_each_service(|service| {
        let project = project();
        let strict = Strict::new(service, [ends("Half", End::Never), answer("Fine")]);
        let mut process = Running::start(strict.zcoder(&project).args(["-p", "first"]).stderr(Stdio::null()));
        wait_for("the request", || strict.chats().pop());
        process.signal(Signal::INT);
        assert_eq!(process.exit_status(), Some(130));
        finish(strict.zcoder(&project).args(["--continue", "-p", "second"])).succeeded();
        assert!(strict.conversations()[1].contains("first") && !strict.conversations()[1].contains("Half"));
    });
}

#[test]
fn one_conversation_passes_through_every_provider_and_back() {
    let project = project();
    let script = || [reads("Private thought.", &["a"]), answer("Seen"), answer("Back")];
    let all = Service::ALL.map(|service| Strict::new(service, script()));
    let section = |strict: &Strict| {
        format!(
            "[providers.{}]\nhost = {:?}\nmodel = {MODEL:?}\napi_key = {KEY:?}\n",
            strict.service.name(),
            strict.server.host
        )
    };
    project.write("../home/config.toml", all.iter().map(section).collect::<String>());
    let mut child = project
        .program(env!("CARGO_BIN_EXE_zcoder-gui"))
        .arg("--repl")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines: String =
        all.iter().chain(&all).map(|strict| format!("/provider {0}\nto {0}\n", strict.service.name())).collect();
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    for strict in &all {
        let last = strict.conversations().pop().unwrap();
        assert_eq!((last.matches("alpha").count(), last.contains("to anthropic")), (all.len(), true), "{last}");
    }
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(project.sessions(&["list"])[0]["provider"], "anthropic");
}

#[test]
fn anthropic_caches_the_prefix_and_the_latest_messages() {
    let strict = Strict::new(Service::Anthropic, [reads("", &["a"]), reads("", &["b 日本"]), answer("Fine")]);
    finish(strict.zcoder(&project()).args(["-p", "go"])).succeeded();
    let last = strict.chats().pop().unwrap();
    let marks: Vec<_> = last["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"][0].get("cache_control").is_some())
        .collect();
    assert_eq!(
        (&last["system"][0]["cache_control"]["type"], marks),
        (&json!("ephemeral"), vec![false, false, true, false, true])
    );
}

#[test]
fn status_has_the_quota_where_there_is_one() {
    for (service, quota) in [(Service::OpenRouter, "$1.25 used, $3.75 left"), (Service::DeepSeek, "3.75 USD left")] {
        assert_has(
            &finish(Strict::new(service, []).zcoder(&project()).args(["-p", "/status"])).succeeded().stdout,
            quota,
        );
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_tools_of_mcp_servers_are_taken_and_called() {
    for_each_service(|service| {
        let project = mcp::with_servers(json!({"s": mcp::scripted("plain"), "odd": mcp::scripted("names")}));
        let calls = vec![("mcp__s__echo", json!({"count": 41}).to_string())];
        let strict = Strict::new(service, [Act::Reply(Reply { calls, ..Reply::default() }), answer("Done")]);
        assert_eq!(finish(strict.zcoder(&project).args(["--yes", "-p", "go"])).succeeded().stdout, "Done\n");
        assert_eq!(mcp::received(&project, "plain", "tools/call")[0]["params"]["arguments"], json!({"count": 41}));
    });
}
