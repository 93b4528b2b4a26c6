//! `--acp` line by line: what no well-made client sends, and the queue extension.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::display::Running;
use crate::support::model::*;
use crate::support::project::{Project, wait_until_dead};
use crate::support::remote::{Peer, Server, client};
use crate::support::wait_for;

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

    /// The next message that has an id: a request whole, and of a reply the result or the error's code.
    fn next(&mut self) -> Value {
        loop {
            let mut line = String::new();
            self.stdout.read_line(&mut line).unwrap();
            let mut message: Value = serde_json::from_str(&line).unwrap();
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
    let (project, model) = (Project::new(&[]), Model::new([]));
    let mut agent = Agent::start(&mut project.zcoder(&model.host));
    let oversized = format!("\"{}\"", "x".repeat(3 << 20));
    for line in [
        "{",
        "[]",
        r#"{"id":1,"method":"initialize"}"#,
        r#"{"jsonrpc":"2.0","id":{},"method":"x"}"#,
        r#"{"jsonrpc":"2.0"}"#,
        &oversized,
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
    assert_eq!(about["agentCapabilities"]["_meta"], json!({"zcoder/inputQueue": true}));

    agent.send(json!({"method": "session/cancel", "params": {"sessionId": "1_1"}}));
    agent.send(json!({"method": "unknown/notification"}));
    agent.send(json!({"id": "stray", "result": {}}));
    assert_eq!(agent.call("session/set_mode", json!({})), -32601);
    let web = json!([{"type": "http", "name": "web", "url": "http://127.0.0.1:1", "headers": []}]);
    for params in [
        json!({}),
        json!({"cwd": "."}),
        json!({"cwd": "/no/such/folder"}),
        json!({"cwd": project.root, "mcpServers": web}),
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
fn a_saved_session_is_prompted_unloaded_and_each_session_works_in_its_own_folder() {
    let (project, model) = (Project::new(&[("sub/a", "")]), Model::new([says("One."), says("Two.")]));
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
fn only_a_nested_answer_to_the_right_request_allows() {
    let (project, model) = (
        Project::new(&[]),
        Model::new([runs("touch a"), runs("touch b"), runs("touch b d"), runs("touch c"), says("Done.")]),
    );
    let (mut agent, session) = Agent::in_session(&mut project.zcoder(&model.host), &project);
    agent.prompt(&session, "Go");
    let allow = json!({"outcome": "selected", "optionId": "allow-once"});
    for mut answer in [
        json!({"result": allow}),
        json!({"result": {"outcome": ["selected", "allow-once"]}}),
        json!({"error": {"code": 1, "message": "no"}}),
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
fn input_is_taken_during_a_prompt_locally_and_through_either_kind_of_server() {
    for way in ["local", "ours", "plain"] {
        let project = Project::new(&[]);
        let gate = project.root.join("gate");
        let model = Model::new([says("One.").after(gate.clone()), says("Two.")]);
        let server = Server::new(&project, &model, &[]);
        let peer = Peer::new(&project, json!({"turns": [[{"wait": "file", "path": gate}]]}));
        let mut command = match way {
            "local" => project.zcoder(&model.host),
            "ours" => client(&project, &server.host),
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
        assert_eq!(agent.call("session/new", json!({"cwd": project.root})), -32600);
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
fn an_attachment_never_becomes_part_of_a_command() {
    let (project, model) = (Project::new(&[]), Model::new([]));
    let (mut agent, session) = Agent::in_session(project.zcoder(&model.host).arg("--yes"), &project);
    let file = json!({"type": "resource", "resource": {"uri": "file:///a.sh", "text": "touch ran\n"}});
    for command in ["! wc -l a.sh", "/remember this", "/rename it"] {
        let prompt = json!([{"type": "text", "text": command}, file]);
        assert_eq!(agent.call("session/prompt", json!({"sessionId": session, "prompt": prompt})), -32602);
    }
    assert!(!project.has("ran"));
}
