//! `--connect` to a strict server that has only protocol 1, and logs every rule that a client breaks.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::model::Model;
use crate::support::project::{Project, finish};
use crate::support::proxy::{Fault, Proxy};
use crate::support::remote::{Peer, client, said};
use crate::support::{assert_has, assert_lacks, wait_for};

fn edit(phase: &str) -> Value {
    let diff = if phase == "complete" { "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-before\n+after\n" } else { "" };
    json!({"event": "tool", "phase": phase, "tool_call_id": "t", "name": "replace_text", "args": "{\"path\":\"a.txt\"}", "result": "", "succeeded": 1, "diff": diff})
}

fn open(script: Value) -> (Peer, Proxy, Driver) {
    let project = Arc::new(Project::new(&[]));
    let peer = Peer::new(&project, script);
    let proxy = Proxy::new(&peer.host);
    let mut window = Driver::connect(project, Model::new([]).into(), &proxy.host);
    window.until("● Ready");
    (peer, proxy, window)
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_window_runs_a_turn_with_its_calls_approvals_documents_and_queue() {
    let turn = json!([
        edit("begin"), {"event": "approval_required", "kind": "external", "command": "publish it"}, edit("running"), edit("complete"),
        said("tool", "The same call again"), {"event": "status", "status": "Thinking hard"}, {"wait": "input"}, said("assistant", "All **done**."),
    ]);
    let script = json!({"model": ["ready", "warming", "warming", "ready"], "documents": {"a.md": "# Far notes"}, "turns": [turn]});
    let (peer, _proxy, mut window) = open(script);
    assert_has(&window.screen(), "peer-model@workshop │ shop^main");
    window.send("/open a.md");
    window.until("Far notes");
    window.press("Alt+3");
    window.send("Go");
    assert_lacks(&window.until_armed("publish it"), "Allow all");
    window.allow();
    window.until("Thinking hard");
    window.send("And this");
    window.until("All done.");
    let screen = window.until_idle();
    assert!(
        screen.contains("+ after") && !screen.contains("The same call") && screen.matches("And this").count() == 1,
        "{screen}"
    );
    assert_eq!(
        peer.received("/v1/turn"),
        [json!({"prompt": "Go", "structured_events": true, "open_documents": "[\"a.md\"]"})]
    );
    assert_eq!(peer.received("/v1/approval")[0]["decision"], "y");

    window.send("/undo");
    assert_has(&window.screen(), "The server does not offer /undo");
    window.press("Ctrl+U");
    window.send("/goal --tokens 9 Tidy up");
    wait_for("the goal", || {
        peer.received("/v1/turn").get(1).map(|body| assert_eq!(body["prompt"], "/goal --tokens 9 Tidy up"))
    });
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn saved_sessions_load_with_their_calls_and_one_that_another_client_selects_is_shown_before_any_prompt() {
    let call = json!({"id": "t", "open": "1", "name": "run_command", "args": "{\"command\":\"make\"}", "result": "half built", "state": "running"});
    let mut entries: Vec<_> =
        (0..130).map(|number| json!({"role": "user", "content": format!("Line {number}.")})).collect();
    entries.extend([
        json!({"role": "tool", "content": "", "metadata": call}),
        json!({"role": "codex_worker", "content": "From Codex"}),
    ]);
    let (peer, _proxy, mut window) =
        open(json!({"sessions": [{"id": "17_5", "title": "Old job", "entries": entries}]}));
    window.until("Old job");
    let select =
        || finish(client(&window.project, &peer.host).args(["--resume", "17_5", "-p", "/session"])).succeeded();
    assert_has(&select().stdout, "17_5");
    window.send("For the new one");
    let screen = window.until("another client chose");
    assert!(screen.contains("make") && screen.contains("interrupted") && screen.contains("From Codex"), "{screen}");
    assert_eq!((window.app.draft(), peer.received("/v1/turn").len()), ("For the new one", 0));
    window.until_idle();
    window.press("Ctrl+U");
    window.send("/copy");
    window.until_copied("Line 0.");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn an_empty_session_that_a_server_lists_is_neither_shown_nor_continued() {
    let used = json!({"id": "17_5", "title": "Old job", "entries": [{"role": "user", "content": "Hello"}]});
    let (peer, _proxy, mut window) = open(json!({"drafts": true, "sessions": [{"id": "18_5"}, used]}));
    assert_lacks(&window.until("Old job"), "New Job");
    let continued = finish(client(&window.project, &peer.host).args(["--continue", "-p", "/session"])).succeeded();
    assert_has(&continued.stdout, "17_5");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_server_with_no_features_is_asked_for_none() {
    let none = [
        "sessions",
        "goals",
        "input_queue",
        "documents",
        "document_context",
        "model_status",
        "git_status",
        "server_name",
        "model",
    ];
    let hello: serde_json::Map<_, _> = none.into_iter().map(|name| (name.to_owned(), Value::Null)).collect();
    let (peer, _proxy, mut window) =
        open(json!({"hello": hello, "turns": [[said("assistant", "Begun"), {"wait": "cancel"}]]}));
    window.send("Go");
    window.until("Begun");
    window.send("More");
    window.until("takes no messages during a turn");
    window.press("Esc");
    window.until_idle();
    assert_eq!((window.app.draft(), peer.received("/v1/cancel")), ("More", vec![json!({})]));
    finish(client(&window.project, &peer.host).args(["--resume", "1_1", "-p", "Hi"])).failed_with("keeps no sessions");
    finish(client(&window.project, &peer.host).args(["-p", "/goal Win"])).failed_with("does not offer");

    let project = Project::new(&[]);
    let newer = Peer::new(&project, json!({"hello": {"protocol": 2}}));
    finish(client(&project, &newer.host).args(["-p", "Hi"])).failed_with("does not speak remote protocol 1");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_prompt_waits_for_the_model_and_ends_with_the_servers_status() {
    let project = Project::new(&[]);
    let turns = json!([[{"event": "approval_required", "command": "rm x"}, said("assistant", "Left it.")], [{"event": "complete", "exit_code": 999}]]);
    let peer = Peer::new(&project, json!({"model": ["warming", "warming", "warming", "ready"], "turns": turns}));
    let run = || finish(client(&project, &peer.host).args(["-p", "Go"]));
    assert_eq!((run().succeeded().stdout.as_str(), run().status), ("Left it.\n", 1));
    assert_eq!(peer.received("/v1/approval")[0]["decision"], "n");

    let project = Project::new(&[]);
    let broken = Peer::new(&project, json!({"model": ["warming", "error"]}));
    finish(client(&project, &broken.host).args(["-p", "Go"])).failed_with("no such model");
    assert!(broken.received("/v1/turn").is_empty());
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn escape_goes_on_with_the_queue_and_a_stop_that_gets_no_answer_is_unconfirmed() {
    let turn =
        json!([said("assistant", "Begun"), {"wait": "cancel"}, said("assistant", "Steered"), {"wait": "cancel"}]);
    let (peer, proxy, mut window) = open(json!({"turns": [turn]}));
    window.send("Go");
    window.until("Begun");
    window.send("Rather this");
    wait_for("the message", || peer.received("/v1/input").pop());
    window.press("Esc");
    window.until("Steered");
    assert_eq!(peer.received("/v1/cancel")[0]["continue_queued"], true);
    proxy.stall(true);
    window.press("Esc");
    window.until("The stop is unconfirmed");
    window.until_idle();
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn on_a_bad_link_no_event_is_lost_or_repeated_and_no_request_is_sent_again() {
    let messages: Vec<_> = (1..=3).map(|number| said("assistant", &format!("Part {number}"))).collect();
    let (peer, proxy, mut window) = open(
        json!({"turns": [messages, [{"event": "approval_required", "command": "make"}, said("assistant", "Ran")]]}),
    );
    proxy.inject("First", Fault::LoseReply);
    proxy.inject("events?after=1", Fault::LoseReply);
    proxy.inject("events?after=2", Fault::LoseRequest);
    window.send("First");
    window.until("Part 3");
    assert_eq!(window.until_idle().matches("Part ").count(), 3);

    proxy.inject("Second", Fault::LoseRequest);
    window.send("Second");
    window.until("is not sent again");
    window.until_idle();
    assert_eq!((window.app.draft(), proxy.count("First"), proxy.count("Second")), ("Second", 1, 1));

    proxy.inject("/v1/approval", Fault::LoseRequest);
    window.press("Enter");
    window.until_armed("Run this command?");
    window.allow();
    assert_lacks(&window.until_idle(), "Ran");
    assert_eq!((proxy.count("/v1/approval"), peer.received("/v1/cancel").len()), (1, 1));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn piped_lines_keep_their_order_and_none_is_taken_for_an_answer() {
    let turns = json!([[{"event": "approval_required", "command": "make"}, said("assistant", "One")], [said("assistant", "Two")]]);
    let project = Project::new(&[("lines", "Go\n/new\ny\n")]);
    let peer = Peer::new(&project, json!({"turns": turns}));
    let lines = std::fs::File::open(project.root.join("lines")).unwrap();
    assert_eq!(finish(client(&project, &peer.host).arg("--repl").stdin(lines)).succeeded().stdout, "One\nTwo\n");
    assert_eq!(
        (&peer.received("/v1/approval")[0]["decision"], peer.received("/v1/session/new").len()),
        (&json!("n"), 2)
    );
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn escape_while_the_receipt_is_stalled_finds_the_turn_and_stops_just_that() {
    let (peer, proxy, mut window) = open(json!({"turns": [[{"wait": "cancel"}]]}));
    proxy.inject("Delete the logs", Fault::StallReply);
    window.send("Delete the logs");
    wait_for("the prompt", || peer.received("/v1/turn").pop());
    window.press("Esc");
    window.until("confirmed the stop");
    window.until_idle();
    assert!(window.app.draft().is_empty() && peer.received("/v1/cancel")[0]["turn_id"].is_string());
}
