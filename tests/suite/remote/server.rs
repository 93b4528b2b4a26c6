//! `--server` in raw HTTP: its start, its transport, and the routes that need no turn.

use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::http::{Request, Response};
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::remote::*;
use crate::support::{assert_has, assert_lacks, wait_for};

fn settled_model(server: &Server) -> Value {
    wait_for("the check", || Some(server.get("/v1/model")).filter(|model| model["model_status"] != "warming"))
}

#[test]
fn a_token_file_is_private_regular_and_long_enough() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let refusal = |file: &str| {
        let run = finish(server_command(&project, &model).args(["--token-file", file]));
        assert_eq!(run.status, 2, "{}", run.stderr);
        run.stderr
    };
    project.shell(
        "printf short >short; echo 'with a space and long enough for the rest' >spaced; mkfifo pipe; chmod 600 *",
    );
    project.shell("echo 0123456789012345678901234567890123 >open; chmod 640 open; ln -s open link");
    assert_has(&refusal("short"), "32 or more");
    assert_has(&refusal("spaced"), "32 or more");
    assert_has(&refusal("pipe"), "not a regular file");
    assert_has(&refusal("link"), "chmod 600");
    assert_has(&refusal("absent"), "No such file");
    assert_has(&project.run(&model, &["--connect", "127.0.0.1:1", "-p", "hi"]).stderr, "need --token-file");

    project.run(&model, &["token", "keys/new"]).succeeded();
    let token = project.read("keys/new");
    assert_eq!((token.len(), project.root.join("keys/new").metadata().unwrap().mode() & 0o777), (65, 0o600));
    project.run(&model, &["token", "keys/new"]).failed_with("delete the file first");
    let server = Server::new(&project, &model, &["--token-file", "keys/new"]);
    assert_eq!(
        server.raw(format!("GET /v1/model HTTP/1.1\r\nAuthorization: Bearer {}\r\n\r\n", token.trim())).status,
        200
    );
}

#[test]
fn flags_that_cannot_go_together_and_hosts_that_are_none_are_refused() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let lines = ["--server a --connect b", "--server a --acp", "--server a -p hi", "--acp -p hi", "--acp --resume 1_1"];
    for line in lines.into_iter().chain(["--server a --resume 1_1", "--connect b --yes", "--connect b --read-only"]) {
        assert_has(&project.run(&model, &line.split(' ').collect::<Vec<_>>()).stderr, "cannot be used with");
    }
    for host in ["ftp://127.0.0.1", "127.0.0.1/agent", "::1", "me@127.0.0.1", "127.0.0.1:port", ""] {
        assert_has(&project.run(&model, &["--connect", host, "-p", "hi"]).stderr, "--connect: invalid value");
    }
}

#[test]
fn it_listens_on_loopback_loads_nothing_and_keeps_its_name_and_selection() {
    let project = Project::new(&[]);
    let model = Model::new([says("One.")]);
    let mut server = Server::new(&project, &model, &["--server", "my shop"]);
    assert!(server.host.starts_with("127.0.0.1:") && !server.said.contains("Warning"), "{}", server.said);
    assert_eq!((&server.get("/v1/model")["model_status"], model.server.requests().len()), (&json!("warming"), 0));
    assert_eq!(project.outside.join("home/remote/my_shop").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    finish(server_command(&project, &model).args(["--server", "my/shop"])).failed_with("is running as process");

    server.begin("First");
    server.until("complete", 0);
    server.process.signal(Signal::TERM);
    assert_eq!((server.process.exit_status(), project.has("../home/remote/my_shop/server.pid")), (Some(0), false));
    let server = Server::new(&project, &model, &["--server", "my shop"]);
    assert_eq!(server.list("/v1/sessions?")[0]["current"], 1);
    let empty = server.ok("/v1/session/new", json!({}));
    // Killed, it leaves the id of a dead process.
    server.kill();
    Server::new(&project, &model, &["--server", "my shop"]).ok("/v1/session/select", empty);
    let _dots = Server::new(&project, &model, &["--server", ".."]);
    assert!(project.has("../home/remote/__/server.pid"));
}

#[test]
fn the_token_comes_before_the_route_and_the_body() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let server = Server::new(&project, &model, &[]);
    let right = format!("Authorization: Bearer {TOKEN}\r\n");
    let wrong = [
        String::new(),
        right.replace("Bearer", "bearer"),
        right.replace("Bearer ", "Bearer  "),
        right.replace("._~-", "._~"),
        right.replace("._~-", "._~-x"),
        format!("{right}Authorization: Bearer other\r\n"),
    ];
    for header in wrong {
        // No body follows, so a server that waited for one would not answer.
        let reply = server.raw(format!("POST /nowhere HTTP/1.1\r\n{header}Content-Length: 99999999\r\n\r\n"));
        assert_eq!(reply.status, 401, "{header}");
    }
    assert_eq!(server.raw(format!("GET /v1/model HTTP/1.1\r\n{}\r\n", right.replace("Auth", "auth"))).status, 200);
}

#[test]
fn targets_are_literal_and_bad_requests_get_their_status_in_json() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let server = Server::start(server_command(&project, &model).env("ZCODER_REMOTE_MAX_REQUEST_BYTES", "100"));
    let cases = [
        ("GET /v1/turn", 404),
        ("POST /v1/hello", 404),
        ("DELETE /v1/hello", 404),
        ("GET /v1/hello/", 404),
        ("GET /v1/hello?x=1", 404),
        ("GET /v1/%68ello", 404),
        ("GET /v1/events", 404),
        ("GET /v1/events?x=1&after=0", 404),
        ("GET /v1/events?after=0&x=1", 400),
        ("GET /v1/events?after=-1", 400),
        ("GET /v1/events?after=%30", 400),
        ("GET /v1/events?after=", 400),
        ("GET /v1/events?after=18446744073709551615", 200),
        ("GET /v1/sessions?after=x", 400),
        ("GET /v1/sessions?after=18446744073709551615", 200),
        ("GET /v1/session?after=0&id=1_1", 404),
        ("GET /v1/session?id=1_1&after=0", 404),
        ("GET /v1/session?id=../x&after=0", 404),
    ];
    for (line, status) in cases {
        let (method, target) = line.split_once(' ').unwrap();
        assert_eq!(server.request(method, target, "").status, status, "{line}");
    }
    let head = format!("POST /v1/turn HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n");
    assert_eq!(server.raw("not http at all\r\n\r\n").status, 400);
    assert_eq!(server.raw(format!("{head}Content-Length: many\r\n\r\n")).status, 400);
    assert_eq!(server.raw(format!("{head}Content-Length: 101\r\n\r\n")).status, 413);
    assert_eq!(server.request("POST", "/v1/turn", &"x".repeat(300_000)).status, 413);
    assert_eq!(server.request("POST", "/v1/turn", &" ".repeat(100)).status, 400);
    assert_eq!(
        server.raw(format!("{head}Transfer-Encoding: chunked\r\n\r\nf\r\n{{\"prompt\":\"hi\"}}\r\n0\r\n\r\n")).status,
        400
    );
    let padded = |bytes: usize| format!("{head}X: {}\r\n\r\n", "x".repeat(bytes - head.len() - 7));
    assert_eq!([65536, 65537, 200_000].map(|bytes| server.raw(padded(bytes)).status), [400, 413, 413]);
    assert!(model.chats().is_empty());
}

#[test]
fn slow_requests_are_closed_and_connections_past_sixteen_get_no_answer() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let server = Server::new(&project, &model, &[]);
    let starts = [
        "",
        "GET /v1/hel",
        &format!("POST /v1/turn HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n\r\n{{"),
    ];
    let mut slow: Vec<_> = (0..16).map(|_| server.dial()).collect();
    for (stream, start) in slow.iter_mut().zip(starts.iter().cycle()) {
        stream.write_all(start.as_bytes()).unwrap();
    }
    assert_eq!(server.dial().read(&mut [0]).unwrap(), 0);
    for mut stream in slow {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
    assert_eq!(server.get("/v1/hello")["protocol"], 1);
}

#[test]
fn the_handshake_describes_the_server_and_begins_a_check_that_warms_the_model() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let server = Server::new(&project, &model, &["--profile", "sysadmin", "--deny-commands"]);
    let mut hello = server.get("/v1/hello");
    assert!(hello["harnesses"].take().is_string() && hello["model_status"].take().is_string());
    let expected = json!({
        "protocol": 1, "server_name": "workshop", "workspace": project.root, "model": "qwen3-coder:latest",
        "profile": "sysadmin", "command_policy": "deny", "harnesses": null, "model_status": null, "model_error": "",
        "git_status": "No Git", "sessions": true, "goals": true, "input_queue": true, "documents": true,
        "document_context": true, "link": 1, "lanes": true, "attachments": true,
    });
    assert_eq!(hello, expected);
    assert_eq!((&settled_model(&server)["model_status"], model.warm_ups().len()), (&json!("ready"), 1));

    project.shell("git init -q -b main; git commit -q --allow-empty -m first");
    assert_eq!(server.get("/v1/events?after=0"), json!({"event": "none", "git_status": "Git: main"}));
    let commit = project.shell("git checkout -q --detach; git rev-parse HEAD");
    assert_eq!(server.get("/v1/model")["git_status"], format!("Git: detached {}", &commit[..8]));
}

#[test]
fn a_loaded_model_is_not_warmed_and_a_missing_one_is_an_error() {
    let loaded = |request: &Request| {
        let models =
            json!({"models": [{"name": "qwen3-coder:latest", "model": "qwen3-coder:latest", "context_length": 32768}]});
        (request.path == "/api/ps").then(|| Response::json(200, models))
    };
    let project = Project::new(&[]);
    let model = Model::special(|_| says("No."), loaded);
    let server = Server::new(&project, &model, &[]);
    for _ in 0..2 {
        server.ok("/v1/model/ensure", json!({}));
        assert_eq!((&settled_model(&server)["model_status"], model.warm_ups().len()), (&json!("ready"), 0));
    }

    let server = Server::new(&project, &model, &["--server", "other", "--model", "absent"]);
    server.get("/v1/hello");
    let failed = settled_model(&server);
    assert_eq!(failed["model_status"], "error");
    assert_has(failed["model_error"].as_str().unwrap(), "absent");
    server.begin("Hello");
    let events = server.until("complete", 0);
    assert!(
        events.iter().any(|event| event["role"] == "error") && events.last().unwrap()["exit_code"] == 1,
        "{events:?}"
    );

    let server = Server::new(&project, &model, &["--server", "third", "--provider", "openai"]);
    assert_eq!(server.post("/v1/turn", json!({"prompt": "Hello"})).status, 503);
}

#[test]
fn sessions_are_listed_read_created_and_selected_within_their_scope() {
    let project = Project::new(&[("a.txt", "old\n")]);
    let edit = calls("replace_text", json!({"path": "a.txt", "old_text": "old", "new_text": "new"}));
    let model = Model::new([says("Elsewhere."), edit, thinks_then_says("Hm.", "Done."), says("Second.")]);
    project.run(&model, &["--profile", "sysadmin", "-p", "Foreign"]).succeeded();
    let foreign = project.sessions(&["list", "--profile", "sysadmin"])[0]["id"].clone();
    let server = Server::unchecked(&project, &model, &["--yes"]);
    let first = server.ok("/v1/session/new", json!({}))["id"].take();
    let empty = server.ok("/v1/session/new", json!({}))["id"].take();
    assert!(server.list(&format!("/v1/session?id={}&", empty.as_str().unwrap())).is_empty());
    for (id, prompt) in [(&first, "Change\nit"), (&empty, "Again")] {
        server.ok("/v1/session/select", json!({"id": id}));
        server.begin(prompt);
        server.until("complete", 0);
    }
    let row = |seq, id: &Value, title, current| json!({"event": "session", "seq": seq, "id": id, "title": title, "model": "qwen3-coder:latest", "current": current, "empty": 0});
    assert_eq!(server.list("/v1/sessions?"), [row(1, &empty, "Again", 1), row(2, &first, "Change it", 0)]);

    let entries = server.list(&format!("/v1/session?id={}&", first.as_str().unwrap()));
    assert_eq!(
        entries.iter().map(|entry| entry["role"].as_str().unwrap()).collect::<Vec<_>>(),
        ["user", "tool", "assistant"]
    );
    assert_eq!(
        (&entries[2]["seq"], &entries[2]["thinking"], &entries[2]["reasoning_open"]),
        (&json!(3), &json!("Hm."), &json!(0))
    );
    assert!(matches!(entries[0]["time"].as_str().unwrap().as_bytes(), [b'0'..=b'2', _, b':', b'0'..=b'5', _]));
    let call: Value = serde_json::from_str(entries[1]["metadata"].as_str().unwrap()).unwrap();
    assert_eq!([&call["name"], &call["state"], &call["open"]], ["replace_text", "completed", "1"]);
    assert_eq!(call["args"], r#"{"path":"a.txt","old_text":"old","new_text":"new"}"#);
    assert_has(call["diff"].as_str().unwrap(), "-old\n+new\n");

    let select = |body| server.post("/v1/session/select", body);
    assert_eq!(
        [json!({}), json!({"id": 7}), json!({"id": "0_1"}), json!({"id": "1_1"})].map(|body| select(body).status),
        [400, 400, 400, 404]
    );
    let refusal = select(json!({"id": foreign}));
    assert_eq!(refusal.status, 404);
    assert_lacks(&refusal.body.to_string(), "sysadmin");
    assert_eq!(server.request("GET", &format!("/v1/session?id={}&after=0", foreign.as_str().unwrap()), "").status, 404);
    assert_eq!(server.request("GET", &format!("/v1/session?id={}&after=x", first.as_str().unwrap()), "").status, 404);
}

#[test]
fn the_selected_session_is_always_listed_and_an_empty_one_is_not_continued() {
    let project = Project::new(&[]);
    let model = Model::new([says("One."), says("Two.")]);
    let server = Server::new(&project, &model, &[]);
    let rows = || {
        let rows = server.list("/v1/sessions?");
        json!(rows.iter().map(|row| [&row["id"], &row["title"], &row["current"], &row["empty"]]).collect::<Vec<_>>())
    };
    let at_start = server.list("/v1/sessions?");
    let used = &at_start[0]["id"];
    let expected = json!({
        "event": "session", "seq": 1, "id": used, "title": "New Job", "model": "qwen3-coder:latest",
        "current": 1, "empty": 1,
    });
    assert_eq!(at_start, [expected]);
    finish(client(&project, &server.host).args(["--continue", "-p", "More"])).failed_with("no session to continue");
    server.begin("First");
    server.until("complete", 0);
    assert_eq!(rows(), json!([[used, "First", 1, 0]]));

    let empty = server.ok("/v1/session/new", json!({}))["id"].take();
    assert_eq!(rows(), json!([[used, "First", 0, 0], [empty, "New Job", 1, 1]]));
    server.ok("/v1/session/select", json!({"id": used}));
    assert_eq!(rows(), json!([[used, "First", 1, 0]]));
    server.ok("/v1/session/select", json!({"id": empty}));
    assert_eq!(rows(), json!([[used, "First", 0, 0], [empty, "New Job", 1, 1]]));

    finish(client(&project, &server.host).args(["--continue", "-p", "More"])).succeeded();
    assert_eq!(model.last_history()[0], "user: First");
}

#[test]
fn a_session_of_many_pages_is_read_whole_in_order_and_from_anywhere() {
    let project = Project::new(&[("a.txt", "a\n")]);
    let reads: Vec<_> =
        (1..=250).map(|line| ("read_file", json!({"path": "a.txt", "start_line": 1, "end_line": line}))).collect();
    let model = Model::new([calls_all(&reads), says("Read.")]);
    project.run(&model, &["--context-window", "262144", "-p", "Read"]).succeeded();
    let server = Server::new(&project, &model, &[]);
    let target = format!("/v1/session?id={}&", project.newest_session());
    let entries = server.list(&target);
    assert_eq!(entries.len(), 252);
    for cursor in [251, 3, 120, 99, 100] {
        assert_eq!(server.get(&format!("{target}after={cursor}")), entries[cursor]);
        assert!(cursor == 251 || entries[cursor]["content"].as_str().unwrap().contains(&format!("end_line {cursor} ")));
    }
}

#[test]
fn a_document_is_markdown_inside_the_workspace() {
    let project = Project::new(&[("docs/A.MD", "# A\n"), ("a.txt", "a"), ("../out.md", "x"), ("nul.md", "\0")]);
    project.write("large.md", "x".repeat(262_145));
    project.shell("ln -s docs/A.MD in.md; ln -s ../out.md out.md");
    let server = Server::new(&project, &Model::new([]), &[]);
    for path in ["in.md", project.root.join("docs/A.MD").to_str().unwrap()] {
        assert_eq!(server.ok("/v1/document", json!({"path": path})), json!({"path": "docs/A.MD", "text": "# A\n"}));
    }
    for path in
        [json!("a.txt"), json!("../out.md"), json!("out.md"), json!("nul.md"), json!("large.md"), json!(""), json!(1)]
    {
        assert_eq!(server.post("/v1/document", json!({"path": path})).status, 400, "{path}");
    }
}
