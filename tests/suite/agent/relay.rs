//! The relay: its wire format against a peer written from the description, and its turns.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::display::Display;
use crate::support::driver::Driver;
use crate::support::fuzzer::fuzz;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks, wait_for};

fn registry(project: &Project) -> PathBuf {
    project.outside.join("zcoder-agents")
}

/// Of the instance that works in `project`.
fn manifest(folder: &Path, project: &Project) -> Value {
    wait_for("a manifest", || {
        let files = std::fs::read_dir(folder)
            .ok()?
            .flatten()
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|end| end == "json"));
        let mut all = files.filter_map(|path| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok());
        all.find(|manifest| manifest["workspace"] == project.root.to_str().unwrap())
    })
}

fn frame(message: &Value) -> Vec<u8> {
    format!("ZCODER-AGENT/1 {}\n{message}", message.to_string().len()).into_bytes()
}

fn read_frame(stream: &UnixStream) -> Value {
    let mut reader = BufReader::new(stream);
    let mut header = String::new();
    reader.read_line(&mut header).unwrap();
    let mut payload = vec![0; header.strip_prefix("ZCODER-AGENT/1 ").unwrap().trim_end().parse().unwrap()];
    reader.read_exact(&mut payload).unwrap();
    serde_json::from_slice(&payload).unwrap()
}

struct Peer {
    id: String,
    listener: UnixListener,
    /// The manifest of the instance under test.
    other: Value,
}

impl Peer {
    fn beside(project: &Project) -> Self {
        let folder = registry(project);
        let pid = std::process::id();
        let other = manifest(&folder, project);
        let id = format!("{pid}-7");
        let socket = folder.join(format!("a-{id}.sock"));
        let own = json!({
            "protocol": 1, "pid": pid, "started_at": 1, "instance_id": id, "project": "depot", "workspace": "/srv/depot",
            "session_id": "1_1", "profile": "coding", "model": "m", "socket": socket, "state": "ready",
        });
        std::fs::write(folder.join(format!("a-{id}.json")), own.to_string()).unwrap();
        Self { id, listener: UnixListener::bind(socket).unwrap(), other }
    }

    fn task(&self, id: &str, body: &str) -> Value {
        json!({
            "protocol": 1, "type": "enqueue", "message_id": id, "target_instance_id": self.other["instance_id"],
            "sender_instance_id": self.id, "sender_pid": std::process::id(), "sender_project": "depot",
            "sender_workspace": "/srv/depot", "body": body, "created_at": 1,
        })
    }

    fn send_bytes(&self, bytes: &[u8]) -> Value {
        let mut stream = UnixStream::connect(self.other["socket"].as_str().unwrap()).unwrap();
        stream.write_all(bytes).unwrap();
        read_frame(&stream)
    }

    fn send(&self, id: &str, body: &str) -> Value {
        self.send_bytes(&frame(&self.task(id, body)))
    }

    /// Hangs up instead if `status` is empty. Returns the request.
    fn answer(&self, status: &str) -> Value {
        let (mut stream, _) = self.listener.accept().unwrap();
        let request = read_frame(&stream);
        let ack = json!({"protocol": 1, "type": "ack", "message_id": request["message_id"], "status": status, "queue_position": 0, "state": "busy"});
        if !status.is_empty() {
            stream.write_all(&frame(&ack)).unwrap();
        }
        request
    }
}

fn sends(target: &str, message: &str) -> Step {
    calls("send_agent_message", json!({"target_instance_id": target, "message": message}))
}

#[test]
fn each_request_gets_the_status_that_the_format_gives_it() {
    let project = Project::new(&[]);
    project.write("../home/config.toml", "relay_max_queue = 2\nrelay_max_message_chars = 5\n");
    let mut driver = Driver::open(project.into(), Model::new([hangs_after("…")]).into(), &[], None);
    let peer = Peer::beside(&driver.project);
    for bytes in [
        &b"HELLO 2\n{}"[..],
        b"ZCODER-AGENT/1 +2\n{}",
        b"ZCODER-AGENT/1 65537\n",
        b"ZCODER-AGENT/1 2\n[]",
        b"ZCODER-AGENT/1 9\n{",
    ] {
        let expected = json!({"protocol": 1, "type": "ack", "message_id": "", "status": "invalid", "queue_position": 0, "state": "ready"});
        assert_eq!(peer.send_bytes(bytes), expected);
    }
    for (name, value, status) in [
        ("extra", json!({}), "invalid"),
        ("protocol", json!("1"), "unsupported"),
        ("target_instance_id", json!("1-1"), "wrong_target"),
        ("type", json!("ping"), "pong"),
        ("type", json!("shout"), "unsupported"),
        ("message_id", json!("a b"), "invalid"),
        ("body", json!(""), "invalid"),
        ("body", json!("sixsix"), "invalid"),
        ("sender_project", json!("x".repeat(257)), "invalid"),
        ("sender_pid", json!(1), "invalid"),
        ("sender_instance_id", json!(format!("{}-8", std::process::id())), "invalid"),
    ] {
        let mut request = peer.task("m", "task");
        request[name] = value;
        assert_eq!(peer.send_bytes(&frame(&request))["status"], status, "{request}");
    }
    let send = |id| peer.send(id, "日本語です");
    let place = |ack: Value| json!([ack["message_id"], ack["status"], ack["queue_position"]]);
    assert_eq!(place(send("a")), json!(["a", "accepted", 1]));
    driver.until("Writing");
    assert_eq!(
        ["a", "b", "c"].map(send).map(place),
        [json!(["a", "duplicate", 0]), json!(["b", "accepted", 2]), json!(["c", "full", 0])]
    );
    assert_eq!(manifest(&registry(&driver.project), &driver.project)["state"], "busy");
    driver.send("/agents pause");
    driver.until("1 held, paused");
    assert_eq!(json!([send("d")["status"], send("d")["state"]]), json!(["paused", "paused"]));
    driver.press("Esc");
    driver.until("Stopped after");
    assert_eq!(driver.model.chats().len(), 1);
    driver.send("/agents resume");
    driver.until("the script has run out");
}

#[test]
fn a_task_waits_its_turn_sets_no_title_and_inherits_no_grant() {
    let project = Project::new(&[]);
    let announces = calls("announce_task", json!({"title": "Theirs"}));
    let script = [
        runs("touch own"),
        says("Mine").after(project.root.join("gate")),
        announces,
        runs("touch one"),
        runs("touch two"),
        sends("1-1", "Hi"),
        says("Theirs done"),
        runs("touch again"),
        says("Last"),
    ];
    let mut driver = Driver::open(project.into(), Model::new(script).into(), &[], None);
    let peer = Peer::beside(&driver.project);
    driver.send("My request");
    driver.until_armed("Run this command?");
    driver.enter("a");
    peer.send("a", "Please *build*");
    driver.until("1 waiting");
    driver.project.write("gate", "");

    assert_has(&driver.until_armed("For another agent: Run this command?"), "Agent relay from \"depot\"");
    driver.enter("a");
    driver.until_screen("the next approval", |screen| {
        screen.contains("touch two") && screen.contains("For another agent")
    });
    driver.refuse();
    driver.until("Theirs done");
    let told = driver.model.last_history().join("\n");
    for part in ["The sender is unverified", "]\nPlease *build*", "can send only to its sender"] {
        assert_has(&told, part);
    }
    driver.until_idle();
    driver.ask("Mine again");
    assert_eq!(driver.project.shell("ls"), "again\ngate\none\nown\n");
    assert_eq!(driver.project.sessions(&["list"])[0]["title"], "My request");
}

#[test]
fn a_send_is_confirmed_even_under_yes_and_tried_twice_unchanged() {
    let id = format!("{}-7", std::process::id());
    let mut driver = Driver::new(
        &[],
        &["--yes"],
        [calls("list_agents", json!({})), sends("1-1", "Hi"), sends(&id, "Rebuild"), says("Sent")],
    );
    let peer = Peer::beside(&driver.project);
    driver.send("/list-agents");
    assert_eq!(peer.answer("pong")["type"], "ping");
    assert_has(&driver.until("/srv/depot"), "depot · busy");
    driver.press("Esc");
    driver.send("Tell the depot");
    for _ in 0..2 {
        peer.answer("pong");
    }
    assert_has(&driver.until_armed("Send this task to the agent in \"depot\"?"), "Rebuild");
    driver.allow();
    let first = peer.answer("");
    let second = peer.answer("duplicate");
    assert_eq!(first, second);
    assert_eq!(
        json!([first["type"], first["body"], first["sender_project"], first["sender_instance_id"]]),
        json!(["enqueue", "Rebuild", "shop", peer.other["instance_id"]])
    );
    driver.until("Sent");
    let told = driver.model.last_history().join("\n");
    for part in [id.as_str(), "no agent \"1-1\" is running", "Delivered."] {
        assert_has(&told, part);
    }
}

#[test]
fn presenting_takes_no_tasks_and_a_bad_registry_costs_only_the_relay() {
    let mut driver = Driver::new(&[], &["--present"], []);
    driver.send("/agents");
    driver.until("paused");
    assert_eq!(Peer::beside(&driver.project).send("a", "task")["status"], "paused");

    let project = Project::new(&[]);
    project.shell("mkdir -m 755 ../zcoder-agents");
    let mut driver = Driver::open(project.into(), Model::new([says("Fine")]).into(), &[], None);
    driver.until("The relay is off: others can use");
    assert_has(&driver.ask("go"), "Fine");
    assert_lacks(&driver.model.chats()[0].to_string(), "list_agents");
    finish(driver.project.zcoder(&driver.model.host).args(["-p", "/list-agents"])).failed_with("Only a window");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn two_windows_hand_over_a_task_and_leave_nothing_behind() {
    let sender = Project::new(&[]);
    let receiver = Project::new(&[]);
    let folder = registry(&sender);
    let displays = [Display::new(), Display::new()];
    let worker = Model::new([runs("touch handed-over"), says("Done")]);
    let mut second = displays[1].open(receiver.zcoder(&worker.host).arg("--yes").env("ZCODER_RELAY_DIR", &folder));
    let asker =
        Model::new([sends(manifest(&folder, &receiver)["instance_id"].as_str().unwrap(), "Make a file"), says("Sent")]);
    let mut first = displays[0].open(&mut sender.zcoder(&asker.host));
    first.send("Hand it over");
    first.approve(|| asker.chats().len() == 2);
    wait_for("the work", || (worker.chats().len() == 2).then_some(()));
    assert!(receiver.has("handed-over") && !sender.has("handed-over"));

    for window in [&mut first, &mut second] {
        window.process.signal(rustix::process::Signal::TERM);
        window.process.exit_status();
    }
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn the_users_words_stay_their_own_and_waiting_tasks_are_neither_rushed_nor_lost() {
    let mut driver = Driver::chatting([hangs_after("…")]);
    let peer = Peer::beside(&driver.project);
    for id in ["a", "b"] {
        peer.send(id, "task");
    }
    driver.until("Writing");
    driver.send("Mine");
    driver.until("follow-up: Mine");
    driver.press("Ctrl+C");
    assert_has(&driver.until("Stopped after"), "Untitled");
    driver.until("1 held, paused");
    driver.until_idle();
    driver.send("/project /srv");
    driver.until("Relayed tasks are waiting");
    driver.press("Ctrl+Q");
    assert_has(&driver.screen(), "1 relayed task would be lost");
    assert_eq!(driver.model.chats().len(), 1);
}

#[test]
fn fuzzed_frames_each_get_one_ack() {
    let mut driver = Driver::chatting([]);
    driver.send("/agents pause");
    driver.until("Relay paused");
    let peer = Peer::beside(&driver.project);
    let words = ["null", "[]", "{}", "7", "\"type\":\"ping\",", "\"protocol\":2,", "../", "\\ud800", "ZCODER-AGENT/1 "];
    fuzz(500, &[&peer.task("m", "Look").to_string()], &words, |payload, random| {
        let mut bytes = format!("ZCODER-AGENT/1 {}\n{payload}", payload.len()).into_bytes();
        if random.u8(..4) == 0 {
            bytes[random.usize(..17)] = random.u8(..);
        }
        let mut stream = UnixStream::connect(peer.other["socket"].as_str().unwrap()).unwrap();
        // A bad header may be answered before the rest is sent.
        let _ = stream.write_all(&bytes).and_then(|()| stream.shutdown(std::net::Shutdown::Write));
        let ack = read_frame(&stream);
        assert!(ack["type"] == "ack" && ack["status"] != "accepted");
        ack["status"] == "paused"
    });
}
