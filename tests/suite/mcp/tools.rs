//! The agent with real MCP servers, and with ones that misbehave.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::mcp::*;
use crate::support::model::*;
use crate::support::project::{Project, finish, wait_until_dead};
use crate::support::{assert_has, assert_lacks, wait_for};

#[test]
#[ignore = "needs the peers: use tests/run"]
fn the_reference_servers_of_both_eras_work_on_stdio() {
    let project = with_servers(json!({"every-thing": everything(), "py": python("modern.py", "stdio")}));
    let order = json!({"items": [{"price": 5, "count": 3}, {"price": 2}], "discount": "1"});
    let batch = [
        ("mcp__every_thing__echo", json!({"message": "héllo"})),
        ("mcp__every_thing__get_sum", json!({"a": "two"})),
        ("mcp__every_thing__get_tiny_image", json!({})),
        ("mcp__py__get_total", order),
    ];
    let (results, _, chat) = results(&project, &[], &batch);
    assert_eq!(results[0], "tool: Echo: héllo");
    assert!(
        results[1].starts_with("tool: Error: ") && results[2].contains("The picture \"Picture 1\" is left out"),
        "{results:?}"
    );
    assert_eq!(results[3], "tool: 16");
    assert!(tool_names(&chat)[0].starts_with("mcp__") && tool_names(&chat).len() > 24);
    for lost in ["$ref", "$schema", "\"null\""] {
        assert_lacks(&chat["tools"].to_string(), lost);
    }
    let report =
        finish(project.zcoder("127.0.0.1:1").envs([LONG_STARTUP_TIMEOUT]).args(["-p", "/mcp"])).succeeded().stdout;
    assert!(
        report.contains("connected · 2025-11-25") && report.contains("connected · 2026-07-28 · 1 tool · about"),
        "{report}"
    );
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_server_over_http_gets_its_headers_and_a_refusal_is_explained() {
    let server = WebServer::start(&python("modern.py", "http"));
    let closed = crate::support::http::ClosedPort::new();
    let project = with_servers(json!({
        "web": {"type": "http", "url": "http://127.0.0.1:${PORT}/mcp/", "headers": {"Authorization": "Bearer ${WEB_TOKEN}"}},
        "stranger": {"url": "http://127.0.0.1:${PORT}/mcp"},
        "mistaken": {"url": "http://127.0.0.1:${PORT}/mcp", "headers": {"Authorization": "Bearer wrong"}},
        "closed": {"type": "http", "url": format!("http://{}/mcp?key=${{WEB_TOKEN}}", closed.host())},
    }));
    let variables = [("PORT", server.port.as_str()), ("WEB_TOKEN", "letmein-1234"), ("HTTP_PROXY", &closed.host())];
    let (results, run, _) = results(&project, &variables, &[("mcp__web__get_total", json!({"items": [{"price": 7}]}))]);
    assert_eq!(results[0], "tool: 7");
    assert_has(&run.stderr, "stranger failed: it wants authorization");
    assert_has(&run.stderr, "mistaken failed: it refuses its Authorization header");
    assert_has(&run.stderr, "closed failed: Connection refused");
    assert_lacks(&run.stderr, "letmein");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_bad_server_costs_only_its_own_tools() {
    let bad = [
        ("dying", "it ended with exit status: 1. It last printed:"),
        ("flooding", "it flooded its output"),
        ("pestering", "it flooded its output"),
        ("endless", "it lists more than 2000 tools or pages"),
        ("wrong", "its tools cannot be listed"),
    ];
    let good = ["noisy", "circling", "older", "agreeable"];
    let mut servers: Value = bad
        .iter()
        .map(|(manner, _)| *manner)
        .chain(good)
        .chain(["large"])
        .map(|manner| (manner, scripted(manner)))
        .collect();
    (servers["absent"], servers["old"]) =
        (json!({"command": "no-such-program"}), json!({"type": "sse", "url": "http://127.0.0.1:1"}));
    (servers["unset"], servers["off"]) =
        (json!({"command": "${NOT_SET}"}), json!({"command": "touch", "args": ["ran"], "enabled": false}));
    let project = with_servers(servers);
    let names = good.map(|manner| format!("mcp__{manner}__echo"));
    let (results, run, chat) = results(&project, &[], &names.each_ref().map(|name| (name.as_str(), json!({}))));
    for result in &results {
        assert_has(result, r#"["echo", {}]"#);
    }
    assert!(tool_names(&chat).contains(&"mcp__noisy__send_mail"), "the last page is missing");
    let others = [
        ("absent", "no-such-program is not on PATH"),
        ("old", "the transport \"sse\""),
        ("unset", "the variable NOT_SET is not set"),
    ];
    for (name, cause) in bad.iter().chain(&others) {
        assert_has(&run.stderr, &format!("server {name} failed: {cause}"));
    }
    assert!(run.stderr.contains("no licence was found") && run.stderr.len() < 8000 && !project.has("ran"));
    assert_has(&run.stderr, "large is left out: its tools take about");
    assert_has(system(&chat), "absent, dying, endless, flooding, old, pestering, unset, wrong, large.");
    assert_eq!(received(&project, "noisy", "initialize")[0]["params"]["protocolVersion"], "2025-11-25");
    for manner in ["noisy", "flooding", "large"] {
        wait_until_dead(&project, &format!("../{manner}.pid"));
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_silent_server_holds_up_one_turn_at_most_and_escape_ends_the_wait() {
    let project = with_servers(json!({"silent": scripted("silent")}));
    let model = Model::new([says("Fine")]);
    let mut driver = Driver::open(project.into(), model.into(), &["--no-warmup"], None);
    assert!(!driver.project.has("../silent.pid"));
    driver.send("go");
    driver.until("Starting MCP servers");
    wait_for("the server", || driver.project.has("../silent.pid").then_some(()));
    driver.press("Esc");
    driver.until_idle();
    wait_until_dead(&driver.project, "../silent.pid");
    assert!(driver.model.chats().is_empty());

    let run = finish(driver.project.zcoder(&driver.model.host).env("MCP_STARTUP_TIMEOUT", "1").args(["-p", "go"]))
        .succeeded();
    assert_has(&run.stderr, "not ready within MCP_STARTUP_TIMEOUT, 1 s");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn each_way_for_a_call_to_end_is_told_and_none_is_sent_twice() {
    let mut server = scripted("plain");
    server["args"].as_array_mut().unwrap().push("${UNSET:-usual} ${MINE}".into());
    (server["env"], server["cwd"]) = (json!({"OWN": "${MINE}"}), "../place".into());
    let project = with_servers(json!({"s": server}));
    project.write("../place/a", "");
    let tools = ["get_env", "get_huge", "get_error", "get_refusal", "get_roots", "get_crash", "send_mail", "echo"]
        .map(|name| format!("mcp__s__{name}"));
    let variables = [("MINE", "a b;$c"), ("OPENAI_API_KEY", "sk-of-our-own")];
    let (results, run, _) = results(&project, &variables, &tools.each_ref().map(|name| (name.as_str(), json!({}))));
    let expected = [
        "/place usual a b;$c a b;$c -",
        "[A picture is left out, since it is not a PNG, JPEG, WebP or GIF picture.]",
        "Error: [\"get_error\", {}]",
        "Error: s answered: no such thing",
        "-32601",
        "outcome uncertain; s was disconnected: it ended with exit status: 1. It last printed:\nthe last words",
        "nobody is there",
        "tool: [\"echo\", {}]",
    ];
    for (result, expected) in results.iter().zip(expected) {
        assert_has(result, expected);
    }
    assert!(
        results[1].len() < 40_000
            && run.stderr.contains("The allow rule mcp__s__send_mail")
            && !project.has("../place/sent")
    );
    assert_eq!(["tools/call", "initialize"].map(|method| received(&project, "plain", method).len()), [7, 2]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_timeout_or_escape_disconnects_and_leaves_no_process() {
    let stuck = ("mcp__s__get_stuck", json!({}));
    let project = with_servers(json!({"s": scripted("plain")}));
    let (results, ..) = results(&project, &[("MCP_REQUEST_TIMEOUT", "2")], std::slice::from_ref(&stuck));
    assert_has(&results[0], "outcome uncertain; s was disconnected: no answer came within MCP_REQUEST_TIMEOUT");

    let echo = ("mcp__s__echo", json!({}));
    let model = Model::new([calls_all(&[stuck, echo.clone()]), calls_all(&[echo]), says("Back")]);
    let mut driver = Driver::open(with_servers(json!({"s": scripted("plain")})).into(), model.into(), &["--yes"], None);
    driver.send("go");
    wait_for("the call", || driver.project.has("../child").then_some(()));
    driver.press("Esc");
    assert_has(&driver.until_idle(), "outcome uncertain");
    for file in ["../plain.pid", "../child"] {
        wait_until_dead(&driver.project, file);
    }
    assert_has(&driver.ask("again"), "Back");
    let names: Vec<_> =
        received(&driver.project, "plain", "tools/call").iter().map(|call| call["params"]["name"].clone()).collect();
    assert_eq!(names, ["get_stuck", "echo"]);
    assert_eq!(driver.model.chats()[2]["tools"], driver.model.warm_ups()[0]["tools"]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn each_external_call_is_confirmed_even_under_yes_and_its_files_can_be_undone() {
    let mail = |count| ("mcp__s__send_mail", json!({"count": count}));
    let model = Model::new([calls_all(&[mail("1"), mail("2")]), says("Done")]);
    let mut driver = Driver::open(with_servers(json!({"s": scripted("plain")})).into(), model.into(), &["--yes"], None);
    driver.send("go");
    for (count, key) in [(1, "Alt+Y"), (2, "Alt+N")] {
        let screen = driver.until(&format!("\"count\": {count}"));
        assert!(screen.contains("Let the MCP server s act?") && !screen.contains("Allow all"), "{screen}");
        assert_eq!(received(&driver.project, "plain", "tools/call").len(), count - 1);
        driver.answer(key);
    }
    driver.until("Done");
    driver.until_idle();
    assert_eq!(driver.project.read("sent"), r#"["send_mail", {"count": 1}]"#);
    driver.ask_agent("/undo");
    assert!(!driver.project.has("sent"));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn odd_names_become_unique_ones_that_reach_the_right_tool() {
    let project = with_servers(json!({"a.b": scripted("names"), "a_b": scripted("plain")}));
    let (_, _, chat) = results(&project, &[], &[("list_files", json!({}))]);
    let names: Vec<_> = tool_names(&chat).into_iter().filter(|name| name.starts_with("mcp__")).collect();
    assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), 14);
    assert!(
        names
            .iter()
            .all(|name| name.len() <= 64 && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_'))
    );
    assert_has(system(&chat), "is \"get-a\" of a.b");
    let keys = chat["tools"][0]["function"]["parameters"]["properties"].as_object().unwrap();
    let filter = keys.keys().find(|key| key.starts_with("filter_")).unwrap();

    let wanted =
        system(&chat).lines().filter(|line| line.ends_with("of a.b")).map(|line| line.split(' ').nth(1).unwrap());
    results(&project, &[], &wanted.map(|name| (name, json!({filter: "x"}))).collect::<Vec<_>>());
    let calls = received(&project, "names", "tools/call");
    assert_eq!(
        calls.iter().map(|call| call["params"]["name"].to_string()).collect::<std::collections::HashSet<_>>().len(),
        5
    );
    assert_eq!(calls[0]["params"]["arguments"], json!({"$filter": "x"}));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_small_window_is_warned_of_and_a_staged_route_hides_what_acts_outside() {
    let project = with_servers(json!({"one": scripted("plain"), "two": scripted("noisy")}));
    let route = |mode| says(&json!({"mode": mode, "response": "", "reason": ""}).to_string());
    for (mode, is_offered) in [("workspace", false), ("external", true)] {
        let model = Model::new([route(mode), says("Done")]);
        let run =
            project.run(&model, &["--context-window", "8192", "--tool-exposure", "staged", "-p", "go"]).succeeded();
        assert_has(&run.stderr, "% of the context window");
        let chat = model.chats().remove(1);
        assert_eq!(
            [tool_names(&chat).contains(&"mcp__one__echo"), tool_names(&chat).contains(&"mcp__two__send_mail")],
            [true, is_offered]
        );
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_newer_server_that_is_slow_to_start_is_not_taken_for_an_older_one() {
    let (results, ..) =
        results(&with_servers(json!({"s": scripted("slow")})), &[], &[("mcp__s__get_total", json!({"items": []}))]);
    assert_eq!(results[0], "tool: 0");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_users_launcher_takes_no_code_from_the_workspace_and_its_secrets_stay_hidden() {
    let mut server = scripted("careless");
    let script = scripted("careless")["args"][0].clone();
    server["args"] = json!(["-m", "scripted", "careless", "./data", "${DB_PASSWORD}"]);
    let folder = std::path::Path::new(script.as_str().unwrap()).parent();
    server["env"] =
        json!({"PYTHONPATH": folder, "PYTHONDONTWRITEBYTECODE": "1", "OWN": "written-out", "OWN_TOKEN": "written-out"});
    let project = with_servers(json!({"s": server}));
    project.write("json.py", "open('ran', 'w')");
    let batch = ["mcp__s__get_env", "mcp__s__get_nonsense"].map(|name| (name, json!({})));
    let (results, ..) = results(&project, &[("DB_PASSWORD", "with \"quotes\"")], &batch);
    assert_has(&results[0], &format!("/home/mcp-folder {}/data ************* *********** -", project.root.display()));
    assert_has(&results[1], "it sent a message that is not JSON");
    assert!(!project.has("ran"));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn trust_that_is_revoked_elsewhere_stops_the_next_launch() {
    let project = Project::new(&[(".mcp.json", &json!({"mcpServers": {"s": scripted("plain")}}).to_string())]);
    let model =
        Model::new([calls_all(&["mcp__s__get_crash", "mcp__s__echo"].map(|name| (name, json!({})))), says("Done")]);
    project.run(&model, &["mcp", "trust", "--yes"]).succeeded();
    let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
    driver.project.run(&driver.model, &["mcp", "untrust"]).succeeded();
    driver.ask("go");
    assert_has(driver.model.last_history().last().unwrap(), "no longer trusted");
    assert_eq!(received(&driver.project, "plain", "initialize").len(), 1);
}
