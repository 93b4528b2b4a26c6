//! `--acp` line by line: what no well-made client sends, and the queue extension.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use zcoder_gui::protocol::Blob;

use crate::support::http::ClosedPort;
use crate::support::model::*;
use crate::support::pictures::{RED, colours_in, plain_png};
use crate::support::process::Running;
use crate::support::project::{Project, wait_until_dead};
use crate::support::remote::{Peer, Server, Site, client, server_command, without_lanes};
use crate::support::{assert_has, assert_lacks, http, wait_for};

struct Agent {
    process: Running,
    stdout: BufReader<ChildStdout>,
}

impl Agent {
    fn start(command: &mut Command) -> Self {
        let mut process = Running::start(command.arg("--acp").stdin(Stdio::piped()).stdout(Stdio::piped()));
        Self { stdout: BufReader::new(process.0.stdout.take().unwrap()), process }
    }

    /// Returns the id of a new session with it.
    fn in_session(command: &mut Command, project: &Project) -> (Self, Value) {
        let mut agent = Self::start(command);
        agent.call("initialize", json!({"protocolVersion": 1}));
        let session = agent.call("session/new", json!({"cwd": project.root}))["sessionId"].take();
        (agent, session)
    }

    fn write(&mut self, text: &str) {
        self.process.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(&format!("{message}\n"));
    }

    fn next_message(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The next message that has an id: a request whole, and of a reply the result or the error's code.
    fn next(&mut self) -> Value {
        loop {
            let mut message = self.next_message();
            match (message.get("id"), message.get("method"), message.get("error")) {
                (None, ..) => {}
                (_, Some(_), _) => return message,
                (_, _, Some(error)) => return error["code"].clone(),
                _ => return message["result"].take(),
            }
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 0, "method": method, "params": params}));
        self.next()
    }

    fn prompt(&mut self, session: &Value, text: &str) {
        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        self.send(json!({"id": "prompt", "method": "session/prompt", "params": params}));
    }
}

#[test]
fn each_mistake_gets_its_code_and_the_connection_goes_on() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let mut agent = Agent::start(&mut project.zcoder(&model.host));
    for line in [
        "{",
        "[]",
        r#"{"id":1,"method":"initialize"}"#,
        r#"{"jsonrpc":"2.0","id":{},"method":"x"}"#,
        r#"{"jsonrpc":"2.0"}"#,
    ] {
        agent.write(&format!("\r\n{line}\n"));
        assert_eq!(agent.next(), -32700);
    }
    assert_eq!(agent.call("session/new", json!({"cwd": project.root})), -32600);
    assert_eq!(
        [json!(0), json!("1"), json!(null)]
            .map(|version| agent.call("initialize", json!({"protocolVersion": version}))),
        [-32602; 3]
    );
    let about = agent.call("initialize", json!({"protocolVersion": 70000}));
    assert_eq!((&about["protocolVersion"], &about["authMethods"]), (&json!(1), &json!([])));
    assert_eq!(about["agentCapabilities"]["mcpCapabilities"]["http"], true);
    assert_eq!(about["agentCapabilities"]["_meta"], json!({"zcoder/inputQueue": true}));

    agent.send(json!({"method": "session/cancel", "params": {"sessionId": "1_1"}}));
    agent.send(json!({"method": "unknown/notification"}));
    agent.send(json!({"id": "stray", "result": {}}));
    assert_eq!(agent.call("session/set_mode", json!({})), -32601);
    for params in [
        json!({}),
        json!({"cwd": "."}),
        json!({"cwd": "/no/such/folder"}),
        json!({"cwd": project.root, "mcpServers": "all"}),
    ] {
        assert_eq!(agent.call("session/new", params), -32602);
    }
    assert_eq!(agent.call("session/load", json!({"cwd": project.root, "sessionId": "1_1"})), -32602);
    agent.prompt(&json!("1_1"), "Hello");
    assert_eq!(agent.next(), -32602);

    agent.write("{\"unterminated\"");
    agent.process.0.stdin.take();
    assert_eq!((agent.next(), agent.process.exit_status()), (json!(-32700), Some(0)));
}

#[test]
fn a_line_that_cannot_be_used_is_answered_under_its_id_wherever_that_stands() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let mut agent = Agent::start(&mut project.zcoder(&model.host));
    let huge = "x".repeat(17 << 20);
    for (line, id) in [
        (format!(r#"{{"jsonrpc":"2.0","id":7,"method":"session/prompt","params":"{huge}"}}"#), json!(7)),
        (format!(r#"{{"params":{{"id":1,"text":"{huge}"}},"method":"x","jsonrpc":"2.0","id":"last"}}"#), json!("last")),
        (format!("no JSON {huge}"), Value::Null),
        (r#"{"jsonrpc":"2.0","method":"initialize","params":"half a pair: \ud83d","id":8}"#.to_owned(), json!(8)),
        (r#"{"id":9,"method":"initialize"}"#.to_owned(), json!(9)),
    ] {
        agent.write(&format!("{line}\n"));
        let reply = agent.next_message();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(-32700)));
    }
    let about = agent.call("initialize", json!({"protocolVersion": 1, "_meta": {"padding": huge[..3 << 20]}}));
    assert_eq!(about["protocolVersion"], 1);
}

#[test]
fn what_a_careless_editor_sends_still_opens_a_session_and_reaches_the_model() {
    let project = Project::new(&[]);
    let model = Model::new([says("Seen.")]);
    let mut agent = Agent::start(&mut project.zcoder(&model.host));
    agent.call("initialize", json!({"protocolVersion": 1}));
    let servers = json!([
        {"type": "websocket", "name": "new", "url": "ws://127.0.0.1:1"},
        {"type": "http", "name": "odd", "url": "http://127.0.0.1:1", "headers": {"Authorization": "letmein"}},
        7,
    ]);
    let session = agent.call("session/new", json!({"cwd": project.root, "mcpServers": servers}))["sessionId"].take();
    let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": "Caf~"}]});
    let line = json!({"jsonrpc": "2.0", "id": 1, "method": "session/prompt", "params": params}).to_string() + "\n";
    let latin_1: Vec<_> = line.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect();
    agent.process.0.stdin.as_mut().unwrap().write_all(&latin_1).unwrap();

    let mut thoughts = String::new();
    let reply = loop {
        let message = agent.next_message();
        if message["id"] == 1 {
            break message;
        } else if message["params"]["update"]["sessionUpdate"] == "agent_thought_chunk" {
            thoughts += message["params"]["update"]["content"]["text"].as_str().unwrap();
        }
    };
    assert_eq!(reply["result"]["stopReason"], "end_turn");
    assert_eq!(model.last_history(), ["user: Caf\u{fffd}"]);
    assert_eq!(thoughts.matches("is left out").count(), 3, "{thoughts}");
    assert_lacks(&thoughts, "letmein");
}

#[test]
fn the_commands_follow_the_reply_that_opens_a_session_and_come_again_for_an_editor_that_was_not_ready() {
    let project = Project::new(&[]);
    let model = Model::new([says("One.")]);
    project.run(&model, &["-p", "First"]).succeeded();
    let mut agent = Agent::start(&mut project.zcoder(&model.host));
    agent.call("initialize", json!({"protocolVersion": 1}));
    let session = project.newest_session();
    agent.call("session/load", json!({"cwd": project.root, "sessionId": session}));
    for _ in 0..2 {
        let params = agent.next_message()["params"].take();
        assert_eq!(params["sessionId"], session);
        assert_eq!(params["update"]["sessionUpdate"], "available_commands_update");
    }
}

#[test]
fn custom_commands_are_listed_and_run_and_a_new_one_is_announced() {
    let project = Project::new(&[(".claude/commands/greet.md", "Greet $0")]);
    let model = Model::new([says("One."), says("Two.")]);
    let (mut agent, session) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    let listed = |agent: &mut Agent| agent.next_message()["params"]["update"]["availableCommands"].to_string();
    assert_has(&listed(&mut agent), r#""name":"greet","description":"Greet $0""#);
    agent.prompt(&session, "/greet Ann");
    assert_eq!(agent.next()["stopReason"], "end_turn");
    assert_eq!(model.last_history(), ["user: Greet Ann"]);

    project.write(".claude/commands/wave.md", "Wave");
    agent.prompt(&session, "/wave");
    let mut before_reply =
        std::iter::repeat_with(|| agent.next_message()).take_while(|message| message["id"].is_null());
    assert!(before_reply.any(|message| message.to_string().contains(r#""name":"wave","description":"Wave""#)));
    assert_eq!(agent.next()["stopReason"], "end_turn");
    assert_eq!(model.last_history()[2], "user: Wave");
}

#[test]
fn a_queued_message_is_the_only_one_that_is_echoed() {
    let project = Project::new(&[]);
    let model = Model::new([says("One.").after(project.root.join("gate")), says("Two.")]);
    let (mut agent, session) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    agent.prompt(&session, "Go");
    wait_for("the request", || (!model.chats().is_empty()).then_some(()));
    let mut echoed = Vec::new();
    let mut reply_to = |agent: &mut Agent, id: &str| loop {
        let mut message = agent.next_message();
        if message["id"] == id {
            break message["result"].take();
        } else if message["params"]["update"]["sessionUpdate"] == "user_message_chunk" {
            echoed.push(message["params"]["update"]["content"]["text"].take());
        }
    };
    agent.send(json!({"id": "list", "method": "_zcoder/input", "params": {"sessionId": session, "action": "list"}}));
    let turn = reply_to(&mut agent, "list")["turn_id"].take();
    let steering = json!({"sessionId": session, "turnId": turn, "messageId": "a", "text": "Faster"});
    agent.send(json!({"id": "steer", "method": "_zcoder/input", "params": steering}));
    reply_to(&mut agent, "steer");
    project.write("gate", "");
    reply_to(&mut agent, "prompt");
    assert_eq!(echoed, ["Faster"]);
}

#[test]
fn a_saved_session_is_prompted_unloaded_and_each_session_works_in_its_own_folder() {
    let project = Project::new(&[("sub/a", "")]);
    let model = Model::new([says("One."), says("Two.")]);
    project.run(&model, &["-p", "First"]).succeeded();
    let mut agent = Agent::start(project.zcoder(&model.host).arg("--yes"));
    agent.call("initialize", json!({"protocolVersion": 1}));
    let saved = json!(project.newest_session());
    agent.prompt(&saved, "Second");
    assert_eq!((agent.next(), model.last_history().len()), (json!({"stopReason": "end_turn"}), 3));

    let inner = agent.call("session/new", json!({"cwd": project.root.join("sub")}))["sessionId"].take();
    for session in [&inner, &saved] {
        agent.prompt(session, "! touch here; false");
        assert_eq!(agent.next()["stopReason"], "end_turn");
    }
    assert!(project.has("here") && project.has("sub/here"));
    assert_eq!(agent.call("session/load", json!({"cwd": project.root, "sessionId": inner})), -32602);
    let other = json!([{"name": "other", "command": "false"}]);
    assert_eq!(
        agent.call("session/load", json!({"cwd": project.root, "sessionId": saved, "mcpServers": other})),
        json!({})
    );
    agent.prompt(&saved, "! echo $$ >pid; sleep 100");
    wait_for("the command", || (project.has("pid") && project.read("pid").ends_with('\n')).then_some(()));
    agent.process.0.stdin.take();
    assert_eq!(agent.process.exit_status(), Some(0));
    wait_until_dead(&project, "pid");
}

#[test]
fn a_fetch_is_asked_about_with_its_whole_address() {
    let site = http::Server::new(|_| http::Response::new(200, "text/plain", "Hello".into()));
    let url = format!("http://{}/page?q={}", site.host, "x".repeat(400));
    let project = Project::new(&[]);
    let model = Model::new([calls("web_fetch", json!({"url": url})), says("Done.")]);
    let (mut agent, session) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    agent.prompt(&session, "Go");
    let request = agent.next();
    let call = &request["params"]["toolCall"];
    assert_has(call["title"].as_str().unwrap(), "Fetch this page from 127.0.0.1? `http://");
    assert_has(&call["content"].to_string(), &url);
    agent.send(json!({"id": request["id"], "result": {"outcome": {"outcome": "selected", "optionId": "allow-once"}}}));
    assert_eq!(agent.next()["stopReason"], "end_turn");
    assert_has(&model.last_history().pop().unwrap(), "\nHello\n");
}

#[test]
fn only_a_nested_answer_to_the_right_request_allows() {
    let project = Project::new(&[]);
    let model = Model::new([
        runs("touch a"),
        runs("touch b"),
        runs("touch b d"),
        runs("touch b e"),
        runs("touch c"),
        says("Done."),
    ]);
    let (mut agent, session) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    agent.prompt(&session, "Go");
    let allow = json!({"outcome": "selected", "optionId": "allow-once"});
    for mut answer in [
        json!({"result": allow}),
        json!({"result": {"outcome": ["selected", "allow-once"]}}),
        json!({"error": {"code": 1, "message": "no"}}),
        json!({"result": {"outcome": allow, "padding": "x".repeat(17 << 20)}}),
        json!({"result": {"outcome": allow}}),
    ] {
        answer["id"] = agent.next()["id"].take();
        agent.send(json!({"id": "another", "result": {"outcome": allow}}));
        agent.send(answer);
    }
    assert_eq!(agent.next()["stopReason"], "end_turn");
    assert_eq!(["a", "b", "c"].map(|file| project.has(file)), [false, false, true]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn input_is_taken_during_a_prompt_locally_and_through_each_kind_of_server() {
    for way in ["local", "ours", "shared", "plain"] {
        let project = Project::new(&[]);
        let gate = project.root.join("gate");
        let model = Model::new([says("One.").after(gate.clone()), says("Two.")]);
        let server = Server::new(&project, &model, &[]);
        let peer = Peer::new(&project, json!({"turns": [[{"wait": "file", "path": gate}]]}));
        let mut command = match way {
            "local" => project.zcoder(&model.host),
            "ours" => client(&project, &server.host),
            "shared" => client(&project, &without_lanes(&server.host)),
            _ => client(&project, &peer.host),
        };
        let (mut agent, session) = Agent::in_session(&mut command, &project);
        agent.prompt(&session, "Go");
        let mut input = |mut params: Value| {
            params.as_object_mut().unwrap().entry("sessionId").or_insert(session.clone());
            agent.call("_zcoder/input", params)
        };
        let turn =
            wait_for("the turn", || Some(input(json!({"action": "list"}))["turn_id"].take()).filter(|turn| turn != ""));
        let message = |id: &str| json!({"turnId": turn, "messageId": id, "text": "More", "mode": "follow_up"});
        for id in ["a", "a", "b"] {
            assert_eq!(input(message(id)), json!({"message_id": id, "state": "accepted"}), "{way}");
        }
        assert_eq!(input(json!({"action": "drop", "messageId": "b"}))["state"], "discarded");
        assert_eq!(input(json!({"action": "list"}))["pending"], "[a] follow_up: More\n");
        let refused = [
            json!({"action": "shout"}),
            json!({"action": "status", "messageId": "c"}),
            json!({"text": 1}),
            json!({"sessionId": "1_1"}),
        ];
        assert_eq!(refused.map(&mut input), [-32000, -32000, -32602, -32602]);
        let has_one_channel = ["shared", "plain"].contains(&way);
        assert_eq!(agent.call("session/new", json!({"cwd": project.root})) == -32600, has_one_channel, "{way}");
        assert!(agent.call("session/list", json!({}))["sessions"].is_array(), "{way}");
        agent.send(json!({"method": "session/cancel", "params": {"sessionId": "1_1"}}));

        project.write("gate", "");
        assert_eq!(agent.next()["stopReason"], "end_turn");
        assert_eq!(
            agent.call("_zcoder/input", json!({"sessionId": session, "action": "status", "messageId": "a"}))["state"],
            "consumed"
        );
        assert!(way != "plain" || peer.received("/v1/input").len() == 3);
    }
}

#[test]
fn sessions_ask_and_are_cancelled_apart_and_each_takes_one_prompt_at_a_time() {
    for is_remote in [false, true] {
        let project = Project::new(&[]);
        let model = Model::new([says("Saved."), runs("touch a"), runs("touch b"), says("Made b.")]);
        project.run(&model, &["-p", "Earlier"]).succeeded();
        let saved = json!(project.newest_session());
        let server = Server::start(server_command(&project, &model).env("ZCODER_VERIFY", "false"));
        let mut command = if is_remote { client(&project, &server.host) } else { project.zcoder(&model.host) };
        let (mut agent, first) = Agent::in_session(command.env("ZCODER_VERIFY", "false"), &project);
        agent.prompt(&first, "One");
        let for_a = agent.next();
        agent.prompt(&first, "Another");
        assert_eq!(agent.next(), -32600);
        let other_servers = json!([{"name": "other", "command": "false"}]);
        for servers in [json!([]), other_servers] {
            let load = json!({"cwd": project.root, "sessionId": first, "mcpServers": servers});
            assert_eq!(agent.call("session/load", load), -32600);
        }

        assert_eq!(agent.call("session/load", json!({"cwd": project.root, "sessionId": saved})), json!({}));
        agent.prompt(&saved, "Two");
        let for_b = agent.next();
        assert_eq!([&for_a, &for_b].map(|asked| &asked["params"]["sessionId"]), [&first, &saved]);
        agent.send(json!({"method": "session/cancel", "params": {"sessionId": first}}));
        assert_eq!(agent.next()["stopReason"], "cancelled");
        for asked in [for_a, for_b] {
            agent.send(
                json!({"id": asked["id"], "result": {"outcome": {"outcome": "selected", "optionId": "allow-once"}}}),
            );
        }
        assert_eq!(agent.next()["stopReason"], "end_turn");
        assert_eq!(["a", "b"].map(|file| project.has(file)), [false, true]);
    }
}

#[test]
fn a_cancel_that_follows_its_prompt_at_once_is_not_lost_while_the_session_opens() {
    let project = Project::new(&[]);
    let model = Model::new([hangs_after("Wait")]);
    let (mut agent, first) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    agent.call("session/new", json!({"cwd": project.root}));
    agent.prompt(&first, "Go");
    agent.send(json!({"method": "session/cancel", "params": {"sessionId": first}}));
    assert_eq!(agent.next()["stopReason"], "cancelled");
}

#[test]
fn an_idle_session_is_left_to_other_processes_and_comes_back_with_their_turns_and_the_chosen_model() {
    let project = Project::new(&[]);
    let model = Model::new([says("One."), says("Two."), says("Three.")]);
    let (mut agent, first) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    agent.prompt(&first, "Editor");
    agent.next();
    let second = agent.call("session/new", json!({"cwd": project.root}))["sessionId"].take();
    let resume = || project.run(&model, &["--resume", first.as_str().unwrap(), "-p", "Terminal"]);
    wait_for("the lock", || (resume().stdout == "Two.\n").then_some(()));

    agent.prompt(&second, "/model plain:1b");
    assert_eq!(agent.next()["stopReason"], "end_turn");
    agent.prompt(&first, "Editor again");
    assert_eq!(agent.next()["stopReason"], "end_turn");
    assert_has(&model.last_history().concat(), "Terminal");
    assert_eq!(model.chats()[2]["model"], "plain:1b");
}

#[test]
fn a_session_that_is_still_empty_outlasts_a_restart_of_its_server() {
    let Site { project, model, server, proxy } = Site::new(Project::new(&[]), [says("Back.")]);
    let (mut agent, session) = Agent::in_session(&mut client(&project, &proxy.host), &project);
    let nowhere = ClosedPort::new();
    proxy.lead_to(&nowhere.host());
    server.kill();
    let server = Server::new(&project, &model, &[]);
    proxy.lead_to(&server.host);
    let sync = format!(r#"sync\"","session":{session}"#);
    wait_for("the session's channel", || (proxy.count(&sync) > 0).then_some(()));
    agent.prompt(&session, "Go");
    assert_eq!(agent.next()["stopReason"], "end_turn");
    assert_eq!(session, project.newest_session());
}

#[test]
fn an_attachment_never_becomes_part_of_a_command() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let (mut agent, session) = Agent::in_session(project.zcoder(&model.host).arg("--yes"), &project);
    let file = json!({"type": "resource", "resource": {"uri": "file:///a.sh", "text": "touch ran\n"}});
    for command in ["! wc -l a.sh", "/remember this", "/rename it"] {
        let prompt = json!([{"type": "text", "text": command}, file]);
        assert_eq!(agent.call("session/prompt", json!({"sessionId": session, "prompt": prompt})), -32602);
    }
    assert!(!project.has("ran"));
}

#[test]
fn an_editors_picture_reaches_the_model_and_comes_back_when_the_session_is_loaded() {
    let project = Project::new(&[]);
    let model = Model::new([says("Red")]);
    let start = || Agent::start(project.zcoder(&model.host).args(["--model", SEEING_MODEL]));
    let mut agent = start();
    let capabilities = agent.call("initialize", json!({"protocolVersion": 1}))["agentCapabilities"].take();
    assert_eq!(capabilities["promptCapabilities"]["image"], true);
    let session = agent.call("session/new", json!({"cwd": project.root}))["sessionId"].take();
    // Bytes after its end make it as long as a real screenshot, which is more than a line of text may be.
    let file = Blob::from([plain_png([40, 30], RED), vec![0; 3 << 20]].concat());
    let blocks = json!([{"type": "image", "mimeType": "image/jpeg", "data": file.to_base64()}, {"type": "text", "text": "Colour?"}]);
    assert_eq!(agent.call("session/prompt", json!({"sessionId": session, "prompt": blocks}))["stopReason"], "end_turn");
    assert_eq!(colours_in(&model.chats()[0]), [RED]);
    drop(agent.process.0.stdin.take());
    agent.process.exit_status();

    let mut agent = start();
    agent.call("initialize", json!({"protocolVersion": 1}));
    let params = json!({"sessionId": session, "cwd": project.root, "mcpServers": []});
    agent.send(json!({"id": 0, "method": "session/load", "params": params}));
    let messages = std::iter::repeat_with(|| agent.next_message()).take_while(|message| message.get("id").is_none());
    let contents = messages.map(|mut message| message["params"]["update"]["content"].take());
    let images: Vec<_> = contents.filter(|content| content["type"] == "image").collect();
    assert_eq!(
        json!(images),
        json!([{"type": "image", "mimeType": "image/png", "data": model.chats()[0]["messages"][1]["images"][0]}])
    );
}
