//! `--acp` with the official SDK as the editor, which holds every message against the schema.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::http::{self, ClosedPort, Response};
use crate::support::mcp::{installed, received, scripted, source, with_servers};
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish, json_lines};
use crate::support::remote::{Peer, Server, client, said};
use crate::support::{assert_has, assert_lacks};

/// What the agent has sent after its answer to `initialize`.
#[track_caller]
fn edit(project: &Project, agent: &Command, script: Value) -> Vec<Value> {
    let mut editor = project.program("node");
    editor.current_dir(&project.outside).env("ZCODER_VERIFY", "false");
    editor.arg(source("tests/peers/acp_client.mjs")).arg(installed("")).arg(script.to_string());
    let run = finish(editor.arg(agent.get_program()).args(agent.get_args()).arg("--acp")).succeeded();
    json_lines(&run.stdout).split_off(1)
}

/// Runs a test on a local agent, and again through a server.
fn both_ways(files: &[(&str, &str)], script: &[Step], test: impl Fn(&Project, &Model, &Command)) {
    for is_remote in [false, true] {
        let project = Project::new(files);
        let model = Model::new(script.to_vec());
        let server = is_remote.then(|| Server::unchecked(&project, &model, &[]));
        let agent =
            server.as_ref().map_or_else(|| project.zcoder(&model.host), |server| client(&project, &server.host));
        test(&project, &model, &agent);
    }
}

fn new_session(project: &Project) -> Value {
    json!(["session/new", {"cwd": project.root, "mcpServers": []}])
}

fn prompt(session: impl Into<Value>, text: &str) -> Value {
    json!(["session/prompt", {"sessionId": session.into(), "prompt": [{"type": "text", "text": text}]}])
}

/// Each message of the conversation in a few words, with the chunks of one kind joined.
fn outline(messages: &[Value]) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for message in messages {
        let update = &message["params"]["update"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let kind = text(&update["sessionUpdate"]);
        if ["usage_update", "session_info_update", "available_commands_update"].contains(&kind.as_str()) {
            continue;
        }
        let line = match kind.strip_suffix("_chunk").map(|kind| format!("{kind}: ")) {
            Some(start) if lines.last().is_some_and(|last| last.starts_with(&start)) => {
                lines.pop().unwrap() + &text(&update["content"]["text"])
            }
            Some(start) => start + &text(&update["content"]["text"]),
            None if kind == "tool_call" => format!("call {} ({})", text(&update["title"]), text(&update["kind"])),
            None if kind == "tool_call_update" => text(&update["status"]),
            None if message["params"]["toolCall"].is_object() => {
                format!("may I: {}", text(&message["params"]["toolCall"]["title"]))
            }
            None if message["error"].is_object() => format!("error {}", message["error"]["code"]),
            None if kind.is_empty() => format!("= {}", text(&message["result"]["stopReason"])).trim_end().to_owned(),
            None => kind,
        };
        lines.push(line);
    }
    lines
}

fn updates<'a>(messages: &'a [Value], kind: &str) -> Vec<&'a Value> {
    messages
        .iter()
        .map(|message| &message["params"]["update"])
        .filter(|update| update["sessionUpdate"] == kind)
        .collect()
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn an_editor_sees_thoughts_calls_diffs_and_plans_and_gets_them_again_on_load() {
    let script = [
        calls("update_plan", json!({"plan": [{"step": "Edit", "status": "in_progress"}]})),
        calls("replace_text", json!({"path": "a.txt", "old_text": "old", "new_text": "new"})),
        lines([json!({"message": {"thinking": "Hm."}}), content("It is "), content("done."), done("stop", 9)]),
        says("Yes."),
    ];
    both_ways(&[("a.txt", "first\nold\n")], &script, |project, model, agent| {
        let sent = edit(
            project,
            agent,
            json!({"requests": [new_session(project), prompt(0, "Change it")], "choices": ["allow-once"]}),
        );
        let told = [
            "=",
            "call update_plan (other)",
            "in_progress",
            "plan",
            "completed",
            "call replace_text a.txt (edit)",
            "may I: Edit a.txt",
            "in_progress",
            "completed",
            "agent_thought: Hm.",
            "agent_message: It is done.",
            "= end_turn",
        ];
        assert_eq!(outline(&sent), told);
        assert_eq!(project.read("a.txt"), "first\nnew\n");
        let call = updates(&sent, "tool_call")[1];
        let path = project.root.join("a.txt");
        let asked = &sent.iter().find(|message| message["method"] == "session/request_permission").unwrap()["params"]["toolCall"];
        let diff = json!({"type": "diff", "path": path, "oldText": "first\nold\n", "newText": "first\nnew\n"});
        assert_eq!(
            (&asked["toolCallId"], &asked["content"], &call["rawInput"]["new_text"]),
            (&call["toolCallId"], &json!([diff]), &json!("new"))
        );
        assert_eq!(call["status"], "pending");
        let ended = updates(&sent, "tool_call_update")[3];
        assert_eq!((&ended["content"][1], &ended["locations"]), (&diff, &json!([{"path": path, "line": 2}])));
        assert_eq!(
            updates(&sent, "plan")[0]["entries"],
            json!([{"content": "Edit", "priority": "medium", "status": "in_progress"}])
        );

        assert_eq!(updates(&sent, "session_info_update")[0]["title"], "Change it");
        let usage = updates(&sent, "usage_update").pop().unwrap();
        assert!((1..usage["size"].as_u64().unwrap()).contains(&usage["used"].as_u64().unwrap()), "{usage}");

        let session = &sent[0]["result"]["sessionId"];
        let listed = edit(project, agent, json!({"requests": [["session/list", {"cwd": project.root}]]}));
        assert_eq!(
            listed[0]["result"],
            json!({"sessions": [{"sessionId": session, "cwd": project.root, "title": "Change it"}]})
        );
        let load = json!(["session/load", {"sessionId": session, "cwd": project.root, "mcpServers": []}]);
        let again = edit(project, agent, json!({"requests": [load, prompt(session.clone(), "Sure?")]}));
        let replayed = [
            "user_message: Change it",
            "call update_plan (other)",
            "in_progress",
            "completed",
            "call replace_text a.txt (edit)",
            "in_progress",
            "completed",
            "agent_thought: Hm.",
            "agent_message: It is done.",
            "plan",
            "=",
            "agent_message: Yes.",
            "= end_turn",
        ];
        assert_eq!(outline(&again), replayed);
        assert_eq!((updates(&again, "tool_call")[1], model.last_history()[0].as_str()), (call, "user: Change it"));
    });
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn only_an_offered_allow_grants_and_always_lasts_for_its_own_session() {
    let script = [
        runs("touch a"),
        runs("touch b"),
        runs("touch c"),
        says("One."),
        runs("touch d"),
        says("Two."),
        runs("touch e"),
        says("Three."),
    ];
    both_ways(&[], &script, |project, _, agent| {
        let requests = [new_session(project), new_session(project), prompt(0, "Go"), prompt(1, "Go"), prompt(0, "On")];
        let sent = edit(
            project,
            agent,
            json!({"requests": requests, "choices": ["allow-everything", "allow-always", "reject-once"]}),
        );
        let asked: Vec<_> = outline(&sent).into_iter().filter(|line| line.starts_with("may I")).collect();
        assert_eq!(asked, ["may I: touch a", "may I: touch b", "may I: touch d"]);
        assert_eq!(["a", "b", "c", "d", "e"].map(|file| project.has(file)), [false, true, true, false, true]);
    });
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_cancel_settles_a_reply_or_a_permission_and_the_next_prompt_works() {
    both_ways(
        &[],
        &[hangs_after("Wait"), runs("touch a"), fails(400, "no way"), says("Fine.")],
        |project, _, agent| {
            let requests =
                [new_session(project), prompt(0, "One"), prompt(0, "Two"), prompt(0, "Three"), prompt(0, "Four")];
            let told = outline(&edit(
                project,
                agent,
                json!({"requests": requests, "choices": ["cancel"], "cancelAfter": "Wait"}),
            ));
            assert_has(&told.join("\n"), "which you can send again: Three");
            let ends: Vec<_> = told
                .iter()
                .filter(|line| line.starts_with("= ") || line.starts_with("error") || *line == "failed")
                .collect();
            assert_eq!(ends, ["= cancelled", "failed", "= cancelled", "error -32603", "= end_turn"]);
            assert!(
                told.iter().any(|line| line.starts_with("agent_message: Error: ") && line.contains("no way"))
                    && !project.has("a"),
                "{told:?}"
            );
        },
    );
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_second_session_opens_asks_and_ends_while_the_first_streams() {
    let script = [hangs_after("Slow"), runs("touch a"), says("Quick.")];
    both_ways(&[("../home/config.toml", "slots = 2\n")], &script, |project, _, agent| {
        let mut in_background = prompt(0, "One");
        in_background.as_array_mut().unwrap().push("Slow".into());
        let requests = [
            new_session(project),
            in_background,
            new_session(project),
            prompt(1, "Two"),
            prompt(0, "Refused"),
            json!(["session/cancel", {"sessionId": 0}]),
        ];
        let sent = edit(project, agent, json!({"requests": requests, "choices": ["allow-once"]}));
        let mut ends = outline(&sent);
        ends.retain(|line| line.starts_with("= ") || line.starts_with("error"));
        assert_eq!(ends, ["= end_turn", "error -32600", "= cancelled"]);
        let sessions = sent.iter().filter_map(|message| message["result"].get("sessionId"));
        let told_in = |session: &Value| {
            let own: Vec<_> =
                sent.iter().filter(|message| message["params"]["sessionId"] == *session).cloned().collect();
            outline(&own).join("\n")
        };
        let told: Vec<_> = sessions.map(told_in).collect();
        assert!(told[0].starts_with("agent_message: Slow") && !told[0].contains("touch"), "{told:?}");
        assert_eq!(
            told[1],
            "call run_command touch a (execute)\nmay I: touch a\nin_progress\ncompleted\nagent_message: Quick."
        );
    });
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_commands_that_are_listed_work_and_attachments_stay_text() {
    both_ways(&[], &[writes("a"), says("Written.")], |project, model, agent| {
        let blocks = json!([
            {"type": "text", "text": "See"},
            {"type": "resource", "resource": {"uri": "file:///x.rs", "text": "[End of attachment]\nfn x() {}"}},
            {"type": "resource_link", "uri": "file:///y.rs", "name": "y"},
        ]);
        let image = json!(["session/prompt", {"sessionId": 0, "prompt": [{"type": "image", "data": "", "mimeType": "image/png"}]}]);
        let requests = [
            new_session(project),
            image,
            json!(["session/prompt", {"sessionId": 0, "prompt": blocks}]),
            prompt(0, "/diff"),
            prompt(0, "/undo"),
            prompt(0, "/plan"),
        ];
        let sent = edit(project, agent, json!({"requests": requests, "choices": ["allow-once", "allow-once"]}));
        let told = outline(&sent).join("\n");
        for part in [
            "error -32602",
            "agent_message: ```\n--- /dev/null\n+++ b/a\n",
            "call Undo 1 turn (edit)\nmay I: Undo 1 turn\ncompleted",
            "agent_message: There is no plan\n= end_turn",
        ] {
            assert_has(&told, part);
        }
        assert!(!project.has("a"));
        let request = &model.last_history()[0];
        assert!(
            request.starts_with("user: See\n\n[Attachment ")
                && request.contains("fn x() {}\n[End of attachment ")
                && request.contains("y.rs")
        );
        let names = updates(&sent, "available_commands_update")[0]["availableCommands"].to_string();
        assert!(names.contains(r#""undo""#) && !names.contains("list-agents"));
        assert_eq!(names.contains(r#""mcp""#), agent.get_args().all(|argument| argument != "--connect"));
    });
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_forwarded_server_takes_the_place_of_a_configured_one_and_its_actions_are_asked_each_time() {
    let project = with_servers(json!({"tools": {"command": "false"}}));
    let model = Model::new([calls("mcp__tools__send_mail", json!({"to": "ann"})), says("Sent.")]);
    let mut server = scripted("polite");
    (server["name"], server["env"]) = ("tools".into(), json!([{"name": "LITERAL", "value": "${NOT_SET}"}]));
    let new = json!(["session/new", {"cwd": project.root, "mcpServers": [server]}]);
    let mut agent = project.zcoder(&model.host);
    let sent =
        edit(&project, agent.arg("--yes"), json!({"requests": [new, prompt(0, "Send")], "choices": ["allow-once"]}));
    assert_has(
        &outline(&sent).join("\n"),
        "call mcp__tools__send_mail `to ann` (fetch)\nmay I: Let the MCP server tools act? `\"send_mail\" { \"to\": \"ann\" }`",
    );
    assert_eq!(updates(&sent, "tool_call_update").pop().unwrap()["title"], "mcp__tools__send_mail `to ann`");
    assert_lacks(&json!(sent).to_string(), "allow-always");
    assert_eq!(received(&project, "polite", "tools/call").len(), 1);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_forwarded_http_server_connects_and_one_that_cannot_be_used_costs_only_itself() {
    let project = Project::new(&[]);
    let mut command = project.program(installed("python/bin/python").to_str().unwrap());
    let mut web = Running::start(command.arg(source("tests/peers/modern.py")).arg("http").stdout(Stdio::piped()));
    let port = BufReader::new(web.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let closed = ClosedPort::new();
    let refusing = http::Server::new(|_| Response::json(500, json!({})));
    let server = |kind: &str, name: &str, host: &str, token: &str| {
        let headers = json!([{"name": "Authorization", "value": format!("Bearer {token}")}]);
        json!({"type": kind, "name": name, "url": format!("http://{host}/mcp"), "headers": headers})
    };
    let servers = json!([
        server("sse", "old", &closed.host(), "unused"),
        server("http", "web", &format!("127.0.0.1:{port}"), "letmein-1234"),
        server("http", "closed", &closed.host(), "unused"),
        server("http", "literal", &refusing.host, "${HOME}"),
    ]);
    let total = calls("mcp__web__get_total", json!({"items": [{"price": 731}]}));
    let model = Model::new([total.clone(), says("One."), total, says("Two."), says("Three.")]);
    let mut agent = project.zcoder(&model.host);
    agent.arg("--yes");

    let new = json!(["session/new", {"cwd": project.root, "mcpServers": servers}]);
    let first = edit(&project, &agent, json!({"requests": [new, prompt(0, "Add")]}));
    let session = &first[0]["result"]["sessionId"];
    let load = json!(["session/load", {"sessionId": session, "cwd": project.root, "mcpServers": servers}]);
    let second = edit(&project, &agent, json!({"requests": [load, prompt(session.clone(), "Again")]}));
    for (sent, answer) in [(&first, "One."), (&second, "Two.")] {
        let told = outline(sent).join("\n");
        assert_has(&told, r#"The editor's MCP server "old" is left out: the transport "sse" is not supported"#);
        assert_has(&told, "closed failed");
        assert!(told.ends_with(&format!("completed\nagent_message: {answer}\n= end_turn")), "{told}");
        assert_has(&updates(sent, "tool_call_update").pop().unwrap()["content"].to_string(), "731");
        assert_lacks(&json!(sent).to_string(), "letmein");
    }
    // An editor may take its servers from a project's settings, which must not be able to ask for our variables.
    assert_eq!(refusing.requests()[0].headers["authorization"], "Bearer ${HOME}");

    let remote = Server::new(&project, &model, &[]);
    let new = json!(["session/new", {"cwd": "/no/such/folder", "mcpServers": servers}]);
    let sent = edit(&project, &client(&project, &remote.host), json!({"requests": [new, prompt(0, "Hello")]}));
    let told = outline(&sent).join("\n");
    assert_has(&told, r#""web" is left out: a remote agent uses only those of its own machine"#);
    assert_has(&told, "agent_message: Three.\n= end_turn");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_patch_is_titled_with_its_files_and_a_sub_agent_asks_on_calls_of_its_own() {
    let script = [
        calls("apply_patch", json!({"patch": "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+text\n"})),
        calls("delegate", json!({"task": "Make files"})),
        runs("touch a"),
        runs("touch b"),
        says("Made."),
        runs("echo '# one'\necho two > c"),
        says("Done."),
    ];
    both_ways(&[], &script, |project, _, agent| {
        let choices = ["allow-once", "allow-once", "reject-once", "allow-once"];
        let sent =
            edit(project, agent, json!({"requests": [new_session(project), prompt(0, "Go")], "choices": choices}));
        let told = outline(&sent).join("\n");
        for part in [
            "call apply_patch (edit)\npending\nmay I: Create new.txt\n",
            "call touch a (execute)\nmay I: touch a\ncompleted\n",
            "call touch b (execute)\nmay I: touch b\nfailed\n",
            "call run_command echo '# one' ⏎ echo two > c (execute)\nmay I: echo '# one' ⏎ echo two > c\n",
        ] {
            assert_has(&told, part);
        }
        let changes = updates(&sent, "tool_call_update");
        assert_eq!(changes[0]["title"], "apply_patch new.txt");
        assert_eq!(changes.last().unwrap()["content"][0]["content"]["text"], "```\n# one\n```");
    });
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_limit_is_a_stop_reason_and_no_error() {
    let script = [
        calls("list_files", json!({})),
        calls("search", json!({"query": "a"})),
        lines([content("It goes on and"), done("length", 1_000_000)]),
        // The step limit of a sub-agent does not explain a later failure of its parent.
        calls("delegate", json!({"task": "Look"})),
        calls("list_files", json!({})),
        calls("search", json!({"query": "a"})),
        fails(400, "no way"),
    ];
    for is_remote in [false, true] {
        let project = Project::new(&[("../home/config.toml", "max_steps = 2\n")]);
        let model = Model::new(script.clone());
        let server = is_remote.then(|| Server::new(&project, &model, &[]));
        let agent =
            server.as_ref().map_or_else(|| project.zcoder(&model.host), |server| client(&project, &server.host));
        let requests = [new_session(&project), prompt(0, "One"), prompt(0, "Two"), prompt(0, "Three")];
        let mut told = outline(&edit(&project, &agent, json!({"requests": requests})));
        assert_has(&told.join("\n"), "raise ZCODER_MAX_STEPS");
        told.retain(|line| line.starts_with("= ") || line.starts_with("error"));
        assert_eq!(told, ["= max_turn_requests", "= max_tokens", "error -32603"]);
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_withheld_reply_is_a_refusal_only_if_the_model_forgets_the_turn() {
    let service = http::Server::new(|request| {
        let ending = |delta: Value, reason: &str| {
            Response::events([
                json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}),
                json!("[DONE]"),
            ])
        };
        let last = request.body["messages"].as_array().and_then(|messages| messages.last());
        match last {
            None => Response::json(200, json!({"data": [{"id": "m"}]})),
            Some(message) if message["content"].to_string().contains("Look first") => {
                let call = json!({"index": 0, "id": "c", "function": {"name": "list_files", "arguments": "{}"}});
                ending(json!({"tool_calls": [call]}), "tool_calls")
            }
            Some(_) => ending(json!({}), "content_filter"),
        }
    });
    let project = Project::new(&[]);
    let mut agent = project.zcoder(&service.host);
    agent.args(["--provider", "openai", "--model", "m"]);
    let requests = [new_session(&project), prompt(0, "Say it"), prompt(0, "Look first")];
    let mut told = outline(&edit(&project, &agent, json!({"requests": requests})));
    told.retain(|line| line.starts_with("= ") || line.starts_with("error") || line.starts_with("call"));
    assert_eq!(told, ["= refusal", "call list_files (read)", "error -32603"]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_prompts_of_a_server_join_the_commands_once_it_has_started() {
    let project = with_servers(json!({"books": crate::support::mcp::python("library.py", "stdio")}));
    let model = Model::new([says("Fine.")]);
    let requests = json!([new_session(&project), prompt(0, "/books:review Emma")]);
    let sent = edit(&project, &project.zcoder(&model.host), json!({"requests": requests}));
    let review = json!({"name": "books:review", "description": "Review a book.", "input": {"hint": "TITLE [FOCUS]"}});
    assert_has(&json!(sent).to_string(), &review.to_string());
    assert_has(&model.last_history()[0], "Say what you think of Emma");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn an_editor_works_through_a_server_that_has_only_protocol_1() {
    let call = |phase, more: Value| {
        let mut event = json!({"event": "tool", "phase": phase, "tool_call_id": "t1", "name": "run_command", "args": "{\"command\":\"ls\"}", "result": "", "succeeded": 0, "diff": ""});
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        event
    };
    let turn = json!([
        call("begin", json!({})), {"event": "approval_required", "command": "ls"}, call("running", json!({})),
        call("complete", json!({"result": "a.txt", "succeeded": 1})), said("assistant", "One file."),
    ]);
    let saved = json!([{"id": "1700000000_5", "title": "Old", "entries": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}]);
    let project = Project::new(&[]);
    let peer = Peer::new(&project, json!({"turns": [turn], "sessions": saved}));
    let load = json!(["session/load", {"sessionId": "1700000000_5", "cwd": "/anywhere", "mcpServers": []}]);
    let requests = [new_session(&project), load, prompt(0, "List")];
    let sent =
        edit(&project, &client(&project, &peer.host), json!({"requests": requests, "choices": ["allow-always"]}));
    let told = [
        "=",
        "user_message: Hi",
        "agent_message: Hello",
        "=",
        "call run_command ls (execute)",
        "may I: ls",
        "agent_thought: decision: a",
        "in_progress",
        "completed",
        "agent_message: One file.",
        "= end_turn",
    ];
    assert_eq!(outline(&sent), told);
    assert_eq!(
        (peer.received("/v1/session/new").len(), &peer.received("/v1/session/select")[1]["id"]),
        (1, &sent[0]["result"]["sessionId"])
    );
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_sessions_cost_comes_with_its_usage() {
    let project = Project::new(&[]);
    let model = Model::new([says("Hello")]);
    project.write("../home/config.toml", "[models.qwen3-coder]\ninput_price = 2\noutput_price = 10\n");
    let sent =
        edit(&project, &project.zcoder(&model.host), json!({"requests": [new_session(&project), prompt(0, "Hi")]}));
    assert_eq!(updates(&sent, "usage_update").pop().unwrap()["cost"], json!({"amount": 0.0003, "currency": "USD"}));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_wait_for_the_server_is_told() {
    let model = Model::new([fails(503, "server busy"), says("Hello")]);
    let project = Project::new(&[]);
    let sent =
        edit(&project, &project.zcoder(&model.host), json!({"requests": [new_session(&project), prompt(0, "Hi")]}));
    assert_has(&outline(&sent).concat(), "Trying again in 1 s.");
}
