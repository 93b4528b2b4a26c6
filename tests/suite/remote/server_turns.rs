//! `--server` in raw HTTP: turns, with their approvals, cancels and queue.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::project::{Project, wait_until_dead};
use crate::support::remote::*;
use crate::support::{assert_has, assert_lacks, wait_for};

/// Each event in a few words.
fn outline(events: &[Value]) -> Vec<String> {
    let members = ["role", "phase", "kind", "status", "name", "content", "exit_code"];
    let words = |event: &Value| {
        let present = members.iter().filter_map(|name| event.get(name));
        present.map(|value| value.as_str().map_or(value.to_string(), str::to_owned)).collect::<Vec<_>>().join(" ")
    };
    events.iter().map(words).collect()
}

/// Answers the next approval after `cursor`, and returns it.
#[track_caller]
fn decide(server: &Server, cursor: u64, decision: &str) -> Value {
    let asked = server.until("approval_required", cursor).pop().unwrap();
    assert_eq!(server.ok("/v1/approval", json!({"id": asked["id"], "decision": decision})), json!({"ok": true}));
    asked
}

#[test]
fn a_turn_is_told_in_whole_messages_and_the_phases_of_its_calls() {
    let project = Project::new(&[("a.txt", "old\n"), ("AGENTS.md", "Be brief.")]);
    let read = || calls("read_file", json!({"path": "a.txt"}));
    let model = Model::new([read(), finishes("It says old."), read(), thinks_then_says("Hm.", "Still old.")]);
    let server = Server::unchecked(&project, &model, &[]);
    let body = json!({"prompt": "Read it", "structured_events": true, "open_documents": "[\"docs/a.md\"]", "more": 1});
    assert!(server.ok("/v1/turn", body)["turn_id"].as_str().unwrap().contains('_'));
    let events = server.until("complete", 0);
    let expected = [
        "Working",
        "begin read_file",
        "running read_file",
        "complete read_file",
        "assistant It says old.",
        "Ready",
        "0",
    ];
    assert_eq!(outline(&events), expected);
    assert_eq!([&events[1]["args"], &events[2]["args"]], [r#"{"path":"a.txt"}"#, "{}"]);
    assert_eq!([&events[1]["succeeded"], &events[3]["succeeded"]], [0, 1]);
    assert!(
        events[1]["tool_call_id"] == events[3]["tool_call_id"]
            && events.iter().all(|event| event["git_status"] == "No Git")
    );
    assert_has(events[3]["result"].as_str().unwrap(), "old");
    assert_has(&model.last_history()[0], "docs/a.md");
    assert_eq!(server.until("complete", 0), events);

    project.write("AGENTS.md", "Answer in rhyme.");
    server.ok("/v1/turn", json!({"prompt": "/compact is only text here"}));
    let events = server.until("complete", 0);
    assert_eq!([&events[1]["role"], &events[2]["thinking"], &events[2]["content"]], ["tool", "Hm.", "Still old."]);
    assert_has(system(&model.chats()[2]), "Answer in rhyme.");
}

#[test]
fn a_turn_is_refused_while_busy_and_for_each_bad_field() {
    let project = Project::new(&[("a.md", "A")]);
    let model = Model::new([hangs_after("Wait")]);
    let server = Server::new(&project, &model, &[]);
    let documents =
        ["", "x", "[1]", r#"["/a.md"]"#, r#"["a/../b.md"]"#, r#"["a.txt"]"#, r#"["a.md","b.md","c.md","d.md","e.md"]"#];
    let bodies = [json!({}), json!({"prompt": " "}), json!({"prompt": 1}), json!({"prompt": "a", "x": []}), json!([])];
    let others = documents.map(|list| json!({"prompt": "a", "open_documents": list}));
    for body in bodies.into_iter().chain(others).chain([json!({"prompt": "a", "structured_events": "yes"})]) {
        assert_eq!(server.post("/v1/turn", body.clone()).status, 400, "{body}");
    }
    server.begin("Go");
    for path in ["/v1/turn", "/v1/session/new", "/v1/session/select"] {
        assert_eq!(server.request("POST", path, "not even JSON").status, 409);
    }
    assert_eq!(server.ok("/v1/document", json!({"path": "a.md"}))["text"], "A");
}

#[test]
fn a_session_that_another_process_has_takes_no_turn() {
    let project = Project::new(&[]);
    let model = Model::new([says("One.")]);
    let first = Server::new(&project, &model, &[]);
    let second = Server::new(&project, &model, &["--server", "second"]);
    first.begin("Hello");
    first.until("complete", 0);
    second.ok("/v1/session/select", json!({"id": project.newest_session()}));
    let refusal = second.post("/v1/turn", json!({"prompt": "Me too"}));
    assert_eq!(refusal.status, 500);
    assert_has(&refusal.body.to_string(), "In use");
}

#[test]
fn approvals_work_once_and_a_grant_covers_only_commands_of_its_session() {
    let project = Project::new(&[]);
    let script = [
        runs("touch no"),
        runs("touch yes"),
        runs("touch granted"),
        writes("refused"),
        writes("written"),
        says("Done."),
    ];
    let model = Model::new(script);
    let server = Server::unchecked(&project, &model, &[]);
    server.begin("Go");
    let asked = server.until("approval_required", 0).pop().unwrap();
    assert_eq!([&asked["kind"], &asked["command"]], ["command", "touch no"]);
    assert!(asked["id"].as_str().unwrap().chars().all(|letter| letter.is_ascii_digit() || letter == '_'));
    let answer = |id: &Value, decision| server.post("/v1/approval", json!({"id": id, "decision": decision})).status;
    assert_eq!(server.request("POST", "/v1/approval", "{").status, 400);
    assert_eq!(
        [
            answer(&json!("1_1"), "maybe"),
            answer(&asked["id"], "maybe"),
            answer(&asked["id"], "n"),
            answer(&asked["id"], "y")
        ],
        [409, 400, 200, 409]
    );

    let seq = |event: Value| event["seq"].as_u64().unwrap();
    let edit = decide(&server, seq(decide(&server, seq(asked), "a")), "a");
    assert_eq!([&edit["kind"], &edit["command"]], ["external", "--- /dev/null\n+++ b/refused\n@@ -0,0 +1 @@\n+x\n"]);
    decide(&server, seq(edit), "y");
    let events = server.until("complete", 0);
    assert_eq!(outline(&events[1..4]), ["begin run_command", "command", "complete run_command"]);
    assert_eq!(
        ["no", "yes", "granted", "refused", "written"].map(|file| project.has(file)),
        [false, true, true, false, true]
    );
    assert_eq!(events.iter().filter(|event| event["diff"].as_str().is_some_and(|diff| !diff.is_empty())).count(), 1);
    assert_eq!(server.get("/v1/hello")["command_policy"], "allow");
    server.ok("/v1/session/new", json!({}));
    assert_eq!(server.get("/v1/hello")["command_policy"], "ask");
}

#[test]
fn sysadmin_takes_no_grant_silence_refuses_and_a_question_takes_its_recommendation() {
    let question = json!({"questions": [{"question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]}]});
    let project = Project::new(&[]);
    let model =
        Model::new([runs("touch a"), calls("ask_user", question), says("Done."), runs("touch b"), says("Done.")]);
    let server = Server::new(&project, &model, &["--profile", "sysadmin"]);
    server.begin("Go");
    decide(&server, 0, "a");
    assert_has(&outline(&server.until("complete", 0)).join("\n"), "Which? → Red");

    let server = Server::start(
        server_command(&project, &model).args(["--server", "quick"]).env("ZCODER_REMOTE_APPROVAL_TIMEOUT", "1"),
    );
    server.begin("Go");
    assert_has(&outline(&server.until("complete", 0)).join("\n"), "Nobody has answered in 1 second,");
    assert!(!project.has("a") && !project.has("b"));
}

#[test]
fn a_cancel_names_the_turn_or_nothing_and_answers_once_the_work_has_stopped() {
    let project = Project::new(&[]);
    let model = Model::new([runs("echo $$ >pid; sleep 100"), runs("touch late")]);
    let server = Server::new(&project, &model, &[]);
    assert_eq!(server.post("/v1/cancel", json!({})).status, 409);
    let session = server.ok("/v1/session/new", json!({}))["id"].take();
    let turn = server.begin("Go");
    decide(&server, 0, "y");
    wait_for("the command", || (project.has("pid") && project.read("pid").ends_with('\n')).then_some(()));
    let cancel = |body| server.post("/v1/cancel", body).status;
    assert_eq!(server.request("POST", "/v1/cancel", "").status, 400);
    let bad = [
        json!({"continue_queued": true}),
        json!({"x": 1}),
        json!({"session_id": session}),
        json!({"session_id": session, "turn_id": turn, "continue_queued": 1}),
    ];
    assert_eq!(bad.map(cancel), [400; 4]);
    assert_eq!(
        [json!({"session_id": session, "turn_id": "1_1"}), json!({"session_id": "1_1", "turn_id": turn})].map(cancel),
        [409; 2]
    );
    assert_eq!(
        server.ok("/v1/cancel", json!({"session_id": session, "turn_id": turn, "continue_queued": true})),
        json!({"ok": true})
    );
    assert!(outline(&server.list("/v1/events?")).ends_with(&["Stopped".to_owned(), "130".to_owned()]));
    wait_until_dead(&project, "pid");

    server.begin("Again");
    let asked = server.until("approval_required", 0).pop().unwrap();
    server.ok("/v1/cancel", json!({}));
    assert_eq!(server.post("/v1/approval", json!({"id": asked["id"], "decision": "y"})).status, 409);
    assert!(!project.has("late"));
}

#[test]
fn queued_input_has_receipts_that_make_a_repeat_safe() {
    let project = Project::new(&[]);
    let model = Model::new([says("One.").after(project.root.join("gate")), says("Two."), says("Three.")]);
    let server = Server::new(&project, &model, &[]);
    let session = server.ok("/v1/session/new", json!({}))["id"].take();
    let turn = server.begin("Go");
    wait_for("the request", || model.chats().pop());
    let input = |id: &str, text: &str, mode: &str| json!({"session_id": session, "turn_id": turn, "message_id": id, "text": text, "mode": mode});
    let state = |path: &str, body| server.ok(path, body)["state"].take();
    for body in
        [input("-5", "Later", "follow_up"), input("1", "Now", ""), input("1", "Now", "steer"), input("x", "Never", "")]
    {
        assert_eq!(state("/v1/input", body), "accepted");
    }
    assert_eq!(state("/v1/input/drop", input("x", "", "")), "discarded");
    assert_eq!(
        server.ok("/v1/input/list", input("", "", "")),
        json!({"turn_id": turn, "pending": "[-5] follow_up: Later\n[1] steer: Now\n"})
    );

    let with = |name: &str, value: Value| {
        let mut body = input("new", "Text", "");
        body[name] = value;
        server.post("/v1/input", body).status
    };
    assert_eq!(
        [with("text", json!(1)), with("open_documents", json!("")), with("session_id", json!("1_1"))],
        [400, 400, 404]
    );
    let conflicts = [
        ("message_id", "a b"),
        ("message_id", "1"),
        ("mode", "soon"),
        ("text", ""),
        ("text", &"x".repeat(65537)),
        ("turn_id", "1_1"),
    ];
    assert_eq!(conflicts.map(|(name, text)| with(name, text.into())), [409; 6]);
    assert_eq!(
        [("status", "unknown"), ("drop", "x")]
            .map(|(route, id)| server.post(&format!("/v1/input/{route}"), input(id, "", "")).status),
        [409; 2]
    );

    project.write("gate", "");
    let expected =
        ["Working", "assistant One.", "user Now", "assistant Two.", "user Later", "assistant Three.", "Ready", "0"];
    assert_eq!(outline(&server.until("complete", 0)), expected);
    assert_eq!(with("text", "Too late".into()), 409);
    // The receipts are in the store, where a restart and another selection find them.
    drop(server);
    let server = Server::new(&project, &model, &[]);
    server.ok("/v1/session/new", json!({}));
    assert_eq!(server.ok("/v1/input", input("1", "Now", "")), json!({"message_id": "1", "state": "consumed"}));
    assert_eq!(server.ok("/v1/input/status", input("x", "", ""))["state"], "discarded");
    assert_eq!(server.ok("/v1/input/list", input("", "", "")), json!({"turn_id": "", "pending": ""}));
    server.ok("/v1/session/select", json!({"id": session}));
}

#[test]
fn after_a_cancel_the_queue_goes_on_or_waits_to_be_resumed() {
    let project = Project::new(&[]);
    let model = Model::new([hangs_after(""), hangs_after(""), says("Resumed.")]);
    let server = Server::new(&project, &model, &[]);
    let session = server.ok("/v1/session/new", json!({}))["id"].take();
    let turn = server.begin("Go");
    let input =
        |id: &str| json!({"session_id": session, "turn_id": turn, "message_id": id, "text": id, "mode": "follow_up"});
    let cancel = |goes_on, requests| {
        wait_for("a request", || (model.chats().len() == requests).then_some(()));
        server.ok("/v1/cancel", json!({"session_id": session, "turn_id": turn, "continue_queued": goes_on}))
    };
    for id in ["first", "second", "third"] {
        server.ok("/v1/input", input(id));
    }
    assert_eq!((cancel(true, 1), cancel(false, 2)), (json!({"ok": true, "continued": true}), json!({"ok": true})));
    assert_eq!(outline(&server.until("complete", 0)), ["Working", "user first", "Stopped", "130"]);

    server.ok("/v1/session/new", json!({}));
    assert_eq!(server.ok("/v1/input/drop", input("third"))["state"], "discarded");
    server.ok("/v1/session/select", json!({"id": session}));
    server.begin("/queue resume");
    assert_eq!(outline(&server.until("complete", 0)), ["Working", "user second", "assistant Resumed.", "Ready", "0"]);
}

#[test]
fn goals_and_typed_commands_are_prompts_and_the_token_reaches_no_model() {
    let verdict = |verdict| calls("verify_goal", json!({"verdict": verdict, "reason": "Looked."}));
    let model = Model::new([finishes("Unproven"), verdict("reject"), finishes("Proven"), verdict("accept")]);
    let project = Project::new(&[]);
    let server = Server::unchecked(&project, &model, &["--yes"]);
    let run = |prompt| {
        server.begin(prompt);
        server.until("complete", 0)
    };
    let printed = json!(run("! cat ../token")).to_string();
    assert!(
        printed.contains(&"*".repeat(TOKEN.len())) && printed.contains(r#"{\"command\":\"cat ../token\"}"#),
        "{printed}"
    );
    let events = run("/goal Prove it");
    assert_lacks(&json!(events).to_string(), "Unproven");
    assert!(outline(&events).ends_with(&["assistant Proven", "Goal complete", "0"].map(String::from)), "{events:?}");
    assert_has(&outline(&run("/goal"))[0], "Prove it");
    assert_eq!(outline(&run("/goal resume")), ["error The goal is complete", "Error", "1"]);
    assert_eq!(run("/goal --tokens none").pop().unwrap()["exit_code"], 1);
    assert_lacks(&json!(model.chats()).to_string(), TOKEN);
}

#[test]
fn a_secret_that_is_refused_never_runs_and_a_request_that_the_model_never_took_is_named() {
    let model = Model::new([calls("read_file", json!({"path": ".env"})), says("No."), fails(400, "no way")]);
    let project = Project::new(&[(".env", "A=1")]);
    let server = Server::new(&project, &model, &[]);
    server.begin("Read it");
    decide(&server, 0, "n");
    assert_eq!(outline(&server.until("complete", 0)[1..4]), ["begin read_file", "external", "complete read_file"]);
    server.begin("Try this");
    assert_has(&outline(&server.until("complete", 0)).join("\n"), "which you can send again: Try this");
}

#[test]
fn a_cancel_that_meets_the_end_of_a_task_still_answers_truly() {
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let opens = gate.clone();
    let model = Model::answering(move |chat| match history(chat).pop().unwrap().as_str() {
        "user: First" => says("Done.").after(opens.clone()),
        _ => hangs_after(""),
    });
    let server = Server::new(&project, &model, &[]);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..40 {
        let session = server.ok("/v1/session/new", json!({}))["id"].take();
        let turn = server.begin("First");
        let mut body =
            json!({"session_id": session, "turn_id": turn, "message_id": "m", "text": "Next", "mode": "follow_up"});
        server.ok("/v1/input", body.clone());
        project.write("gate", "");
        std::thread::sleep(std::time::Duration::from_micros(random.u64(0..25_000)));
        body["continue_queued"] = true.into();
        let has_gone_on = server.ok("/v1/cancel", body.clone())["continued"] == true;
        assert_eq!(server.ok("/v1/input/list", body)["turn_id"] == turn, has_gone_on);
        assert_eq!(server.post("/v1/cancel", json!({})).status, if has_gone_on { 200 } else { 409 });
        std::fs::remove_file(&gate).unwrap();
    }
}
