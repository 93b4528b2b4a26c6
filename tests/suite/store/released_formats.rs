//! What a release has stored, or said on the remote link, which every later one has to read whole.
//!
//! The files in `fixtures/` never change. A new schema gets files and a test of its own.

use rusqlite::Connection;
use serde::Deserialize;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use zcoder_gui::agent::{Resume, agent_commands};
use zcoder_gui::frontends::remote::link::{LinkOp, ServerMessage};
use zcoder_gui::protocol::{ActiveSkill, Message, Note, NoteKind, SessionId};
use zcoder_gui::store::Database;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::pictures::{BLUE, RED, colours_in};
use crate::support::project::{Project, finish, json_lines};
use crate::support::remote::{Server, server_command};
use crate::support::strict::{self, Service, Strict};
use crate::support::{assert_has, assert_lacks};

fn schema_1() -> Project {
    let project = Project::new(&[("config.toml", "port = 9090\n")]);
    project.shell("chmod 644 config.toml");
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-1.db"));
    project.write(project.snapshot_store().to_str().unwrap(), include_bytes!("../fixtures/snapshots-1.db"));
    adopt(&project);
    project
}

/// Moves the stored sessions to the project's workspace, whose path differs from run to run.
fn adopt(project: &Project) -> Connection {
    let store = Connection::open(project.store()).unwrap();
    store.execute("UPDATE sessions SET workspace = ?", [project.root.as_os_str().as_encoded_bytes()]).unwrap();
    store
}

/// Later releases may add keys.
#[track_caller]
fn assert_holds(found: &Value, expected: &Value) {
    match (found, expected) {
        (_, Value::Object(expected)) => expected.iter().for_each(|(key, value)| assert_holds(&found[key], value)),
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            for (found, expected) in found.iter().zip(expected) {
                assert_holds(found, expected);
            }
        }
        _ => assert_eq!(found, expected),
    }
}

/// Returns stored messages as they are sent, with the user and the assistant taking turns.
fn alternating(messages: &Value) -> Value {
    let mut sent: Vec<Value> = Vec::new();
    for message in messages.as_array().unwrap() {
        match sent.last_mut().filter(|_| message["role"] == "user") {
            Some(last) if last["role"] == "user" => {
                let texts = [&last["content"], &message["content"]].map(|text| text.as_str().unwrap());
                last["content"] = texts.join("\n\n").into();
            }
            Some(last) if last["role"] == "tool" => sent.extend([json!({"content": "I see."}), message.clone()]),
            _ => sent.push(message.clone()),
        }
    }
    sent.into()
}

#[test]
fn a_store_of_schema_1_opens_whole() {
    let expected: Value = serde_json::from_str(include_str!("../fixtures/sessions-1.json")).unwrap();
    let project = schema_1();
    let model = Model::new([says("Resumed")]);
    assert_holds(&project.sessions(&["export", &project.newest_session()]), &expected["export"]);
    assert_eq!(project.run(&model, &["--continue", "-p", "/queue resume"]).succeeded().stdout, "Resumed\n");
    let chat = model.chats().remove(0);
    assert_holds(&chat["messages"].as_array().unwrap()[1..].into(), &alternating(&expected["messages"]));
    assert_has(chat["messages"][0]["content"].as_str().unwrap(), "- The port is in config.toml");
    assert_eq!(chat["options"]["num_ctx"], 8192);
}

#[test]
fn a_store_of_schema_1_keeps_its_view_its_index_and_its_snapshots() {
    let mut driver = Driver::open(schema_1().into(), Model::new([]).into(), &["--yes"], Some(Resume::Newest));
    driver.resize(100, 90);
    assert_lacks(&driver.until("Weighing the ports"), "Make a note");
    driver.send("/search 日本語");
    driver.until("line 700 日本語");
    driver.press("Esc");
    assert_has(&driver.ask_agent("/redo"), "Make a note");
    assert_eq!(driver.project.read("note"), "remember\n");
    driver.ask_agent("/rewind 1");
    assert_eq!(driver.project.shell("cat *"), "port = 8080\n");
}

#[test]
fn a_store_of_schema_2_keeps_its_provider_and_its_signed_reasoning() {
    let project = Project::new(&[]);
    let server = Strict::new(Service::Anthropic, [strict::answer("Resumed")]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-2.db"));
    adopt(&project)
        .execute("UPDATE history SET record = replace(record, '127.0.0.1:1 ', ? || ' ')", [&server.server.host])
        .unwrap();
    assert_eq!(project.sessions(&["list"])[0]["provider"], "anthropic");
    assert_eq!(finish(server.zcoder(&project).args(["--continue", "-p", "more"])).succeeded().stdout, "Resumed\n");
    for kept in ["Which letter?", &strict::signature("Look first."), "alpha", "The first."] {
        assert_has(&server.conversations()[0], kept);
    }
}

#[test]
fn a_store_of_schema_3_keeps_its_goal_its_plan_its_mode_and_its_quotes() {
    let project = Project::new(&[]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-3.db"));
    adopt(&project);
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &[], Some(Resume::Newest));
    driver.resize(140, 70);
    for kept in ["goal out of tokens", "read-only", "● Fix it", "Second opinion", "Not fixed"] {
        driver.until(kept);
    }
    driver.send("/goal");
    driver.until("4904 of 4000");
}

#[test]
fn a_store_of_schema_4_keeps_its_times_and_its_receipts() {
    let project = Project::new(&[]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-4.db"));
    adopt(&project).execute("UPDATE sessions SET created = 0", []).unwrap();
    let server = Server::start(server_command(&project, &Model::new([])).env("TZ", "UTC"));
    let session = project.newest_session();
    assert_holds(&server.list(&format!("/v1/session?id={session}&"))[0], &json!({"content": "Go", "time": "03:45"}));
    let state = |id| server.ok("/v1/input/status", json!({"session_id": session, "message_id": id}))["state"].take();
    assert_eq!(["a", "b"].map(state), ["consumed", "discarded"]);
}

#[test]
fn what_schema_4_told_by_its_wording_is_given_types() {
    let project = Project::new(&[]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-4.db"));
    let read_only =
        "[The session is read-only: edits and commands are refused. Explore, and answer or propose a plan.]";
    let skill = |name: &str| format!("[Skill {name} is active. Follow it.]\nThe body of {name} is active. 日本");
    let result =
        |content: String| json!({"tool_result": {"call_id": "1", "name": "activate_skill", "content": content}});
    let checkpoint =
        json!({"summary": "", "requests": [], "skills": [skill("één")], "standing": ["A plan", read_only]});
    let messages = [
        json!({"user": "a\u{0}\"b"}),
        json!({"note": read_only}),
        json!({"note": "[The session is no longer read-only.]"}),
        json!({"note": skill("two")}),
        json!({"note": "[This note has been saved to your memory: use [tabs]]"}),
        json!({"note": "[I removed this note from your memory, so disregard it: é]"}),
        json!({"note": "[I ran a command myself.]"}),
        json!({"note": "Your reply was empty."}),
        result(skill("three")),
        result("The Skill three is active already.".into()),
    ];
    let store = adopt(&project);
    let insert = "INSERT INTO history (session, entry, is_checkpoint, record) SELECT id, 0, ?, ? FROM sessions";
    store.execute(insert, (false, r#"{"note":"a damaged row"#)).unwrap();
    store.execute(insert, (true, checkpoint.to_string())).unwrap();
    for message in messages {
        store.execute(insert, (false, message.to_string())).unwrap();
    }
    drop(store);

    let session = SessionId(project.newest_session());
    let history = Database::open(project.store().parent().unwrap()).unwrap().contents(&session).unwrap().history;
    let checkpoint = history.checkpoint.unwrap();
    assert_eq!(
        (checkpoint.skills, checkpoint.read_only),
        (vec![ActiveSkill { name: "één".into(), text: skill("één") }], true)
    );
    assert_eq!(history.messages[0], Message::User("a\u{0}\"b".to_owned().into()));
    assert_eq!(history.messages[3], Message::Note(Note::new(NoteKind::Skill("two".into()), skill("two"))));
    let kind_of = |message: &Message| match message {
        Message::Note(note) => Some(note.kind.clone()),
        Message::ToolResult { skill, .. } => skill.clone().map(NoteKind::Skill),
        _ => None,
    };
    let expected = [
        NoteKind::ReadOnly(true),
        NoteKind::ReadOnly(false),
        NoteKind::Skill("two".into()),
        NoteKind::Remembered("use [tabs]".into()),
        NoteKind::Forgotten("é".into()),
        NoteKind::Fact,
        NoteKind::Instruction,
        NoteKind::Skill("three".into()),
    ];
    assert_eq!(history.messages.iter().filter_map(kind_of).collect::<Vec<_>>(), expected);
}

#[test]
fn a_quote_of_schema_3_is_given_the_name_of_its_harness() {
    let project = Project::new(&[]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-3.db"));
    adopt(&project);
    let server = Server::start(&mut server_command(&project, &Model::new([])));
    let messages = server.list(&format!("/v1/session?id={}&", project.newest_session()));
    assert!(messages.iter().any(|message| message["role"] == "claude"), "{messages:?}");
}

#[test]
fn a_store_of_schema_5_keeps_its_hunks_its_skill_and_its_notes() {
    let project = Project::new(&[]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-5.db"));
    adopt(&project);
    let model = Model::new([says("Resumed")]);
    assert_eq!(project.run(&model, &["--continue", "-p", "more"]).succeeded().stdout, "Resumed\n");
    let sent = model.chats()[0].to_string();
    for kept in ["Change the port to 9090", "Ports are set in config.toml.", "The session is read-only"] {
        assert_eq!(sent.matches(kept).count(), 1, "{kept}");
    }
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &[], Some(Resume::Newest));
    driver.resize(140, 70);
    for kept in ["port = 8080", "port = 9090", "Remembered: Use tabs", "read-only"] {
        driver.until(kept);
    }
}

#[test]
fn a_store_of_schema_6_keeps_its_pictures_and_its_attached_file() {
    let project = Project::new(&[]);
    project.write("../home/sessions/zcoder-gui.db", include_bytes!("../fixtures/sessions-6.db"));
    adopt(&project);
    let model = Model::new([says("Resumed")]);
    project.run(&model, &["--model", SEEING_MODEL, "--continue", "-p", "more"]).succeeded();
    assert_eq!(colours_in(&model.chats()[0]), [BLUE, RED]);
    assert_has(&model.chats()[0].to_string(), "Ports are in the nine thousands.");
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &[], Some(Resume::Newest));
    driver.resize(140, 70);
    driver.until_rows_of(BLUE, 3);
    driver.until_rows_of(RED, 3);
}

fn assert_said_again<T: Serialize + DeserializeOwned>(old: &Value) {
    let read: T = serde_json::from_str(&old.to_string()).unwrap_or_else(|error| panic!("{old}: {error}"));
    assert_holds(&serde_json::from_str(&serde_json::to_string(&read).unwrap()).unwrap(), old);
}

#[test]
fn the_ops_and_events_of_link_1_keep_their_json() {
    for line in json_lines(include_str!("../fixtures/link-1.jsonl")) {
        match line.get("op") {
            Some(json) => {
                let op = LinkOp::deserialize(json).unwrap().into_op(&agent_commands()).unwrap();
                assert_holds(&json!(LinkOp::of(op).unwrap()), json);
            }
            None => assert_said_again::<ServerMessage>(&line["news"]),
        }
    }
}
