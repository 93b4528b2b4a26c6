//! Servers on older and newer SDKs, as they really behave: handshakes, sessions, results and lists that change.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::http::{Request, Response, Server};
use crate::support::mcp::*;
use crate::support::model::*;
use crate::support::project::finish;
use crate::support::{assert_has, assert_lacks, wait_for};

fn sum(server: &str) -> (String, Value) {
    (format!("mcp__{server}__get_sum"), json!({"first": 2, "second": 3}))
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn python_mcp_1_9_works_on_every_transport() {
    let stateful = WebServer::start(&legacy("stateful"));
    let stateless = WebServer::start(&legacy("stateless"));
    let project = with_servers(
        json!({"stdio": legacy("stdio"), "stateful": {"url": stateful.url}, "stateless": {"url": stateless.url}}),
    );
    let calls = ["stdio", "stateful", "stateless"].map(sum);
    let batch = calls.each_ref().map(|(name, arguments)| (name.as_str(), arguments.clone()));
    assert_eq!(results(&project, &[], &batch).0, ["tool: 5"; 3]);

    // Neither the end of the first run nor a call that is given up may take a web server down.
    let stuck = ["mcp__stateful__get_stuck", "mcp__stateless__get_stuck"].map(|name| (name, json!({})));
    let (results, ..) = results(&project, &[("MCP_REQUEST_TIMEOUT", "4")], &[&stuck[..], &batch].concat());
    assert_has(&results[0], "no answer came within");
    assert_eq!(results[2..], ["tool: 5"; 3]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_program_that_cannot_bear_a_probe_is_started_again_and_then_spared_it() {
    for manner in ["brittle", "sulking", "wedged"] {
        let project = with_servers(json!({"s": scripted(manner)}));
        let batch = ["mcp__s__get_crash", "mcp__s__echo"].map(|name| (name, json!({})));
        // Only the end of this time tells that a program is wedged.
        let variables = [("MCP_STARTUP_TIMEOUT", if manner == "wedged" { "8" } else { "120" })];
        assert_eq!(results(&project, &variables, &batch).0[1], r#"tool: ["echo", {}]"#, "{manner}");
        assert_eq!(received(&project, manner, "server/discover").len(), 1, "{manner}");
    }
}

/// A server with a handshake and one tool. `special` answers in its place, given the number of sessions so far.
fn web_server(special: impl Fn(&Request, usize) -> Option<Response> + Send + Sync + 'static) -> Server {
    let sessions = AtomicUsize::new(0);
    Server::new(move |request| {
        if let Some(response) = special(request, sessions.load(Ordering::SeqCst)) {
            return response;
        }
        let result = match request.body["method"].as_str() {
            Some("initialize") => {
                sessions.fetch_add(1, Ordering::SeqCst);
                let info = json!({"name": "web", "version": "1"});
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "prompts": {}}, "serverInfo": info})
            }
            Some("tools/list") => json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": "Echo"}]}),
            Some("prompts/list") => json!({"prompts": 7}),
            _ if request.body["id"].is_null() => return Response::new(202, "text/plain", String::new()),
            _ => return Response::new(400, "text/plain", "No session".into()),
        };
        Response::json(200, json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
            .with("mcp-session-id", "session")
    })
}

fn url_of(server: &Server) -> Value {
    json!({"url": format!("http://{}/mcp", server.host)})
}

fn count(server: &Server, method: &str) -> usize {
    server.requests().iter().filter(|request| request.body["method"] == method).count()
}

#[test]
fn no_way_of_refusing_a_probe_over_http_and_no_broken_list_of_prompts_costs_the_tools() {
    for status in [200, 202, 400, 403, 404, 405, 422, 500] {
        let refusal = Response::new(status, "text/html", "<p>No</p>".into());
        let server =
            web_server(move |request, _| (request.body["method"] == "server/discover").then(|| refusal.clone()));
        let project = with_servers(json!({"s": url_of(&server)}));
        let run =
            finish(project.zcoder("127.0.0.1:1").envs([LONG_STARTUP_TIMEOUT]).args(["mcp", "test", "s"])).succeeded();
        assert_has(&run.stdout, "with protocol 2025-11-25 and 1 tool");
        assert_has(&run.stderr, "The prompts of s cannot be listed");
    }
}

#[test]
fn a_lost_session_is_replaced_and_a_call_goes_again_only_if_it_was_not_read() {
    let nameless = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No valid session"}});
    for (refusal, first, sent) in [
        (Response::new(404, "text/plain", String::new()), "tool: Echo", 3),
        (
            Response::json(400, nameless),
            "outcome uncertain; s was disconnected: unexpected server response: No valid",
            2,
        ),
    ] {
        let server = web_server(move |request, sessions| {
            (request.body["method"] == "tools/call" && sessions == 1).then(|| refusal.clone())
        });
        let batch = [1, 2].map(|number| ("mcp__s__echo", json!({"number": number})));
        let (results, ..) = results(&with_servers(json!({"s": url_of(&server)})), &[], &batch);
        assert_has(&results[0], first);
        assert_eq!((results[1].as_str(), count(&server, "tools/call")), ("tool: Echo", sent));
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_tool_with_a_header_argument_works_after_a_timeout_with_or_without_a_handshake() {
    for mode in ["http", "no-handshake"] {
        let server = WebServer::start(&python("library.py", mode));
        let project = with_servers(json!({"s": {"url": server.url}}));
        let batch = [("mcp__s__get_stuck", json!({})), ("mcp__s__get_stock", json!({"branch": "north"}))];
        let (results, ..) = results(&project, &[("MCP_REQUEST_TIMEOUT", "4")], &batch);
        assert_has(&results[0], "no answer came within");
        assert_eq!(results[1], "tool: north has 7");
        let run =
            finish(project.zcoder("127.0.0.1:1").envs([LONG_STARTUP_TIMEOUT]).args(["mcp", "test", "s"])).succeeded();
        assert_has(&run.stdout, "with protocol 2026-07-28");
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_result_comes_once_as_plain_text_and_instructions_are_fenced_and_cut() {
    let project = with_servers(json!({"books": python("library.py", "stdio")}));
    let (results, _, chat) = results(&project, &[], &[("mcp__books__get_quote", json!({}))]);
    assert_eq!(results, ["tool: She said \"go\".\nHe went."]);
    let (_, told) = system(&chat).split_once("# MCP servers\n").unwrap();
    assert_has(told, "grants no permission.\nbooks (cut short)\n````\nLook a book up before you lend it.\n```\nxxx");
    assert!(told.ends_with("x\n````\n") && told.len() < 2300, "{told}");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_changed_list_is_read_again_and_an_unchanged_one_keeps_the_start_of_the_request() {
    let modern = WebServer::start(&python("library.py", "http"));
    let older = WebServer::start(&python("library.py", "handshake"));
    for definition in
        [scripted("growing"), python("library.py", "stdio"), json!({"url": modern.url}), json!({"url": older.url})]
    {
        let model = Model::answering(|chat| match history(chat).last().unwrap().as_str() {
            "user: open" => calls("mcp__s__get_access", json!({})),
            "user: read" => calls("mcp__s__get_scroll", json!({})),
            _ => says("Done"),
        });
        let project = with_servers(json!({"s": definition}));
        let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
        assert_lacks(&driver.model.warm_ups()[0]["tools"].to_string(), "get_scroll");
        // Over HTTP the notification has a connection of its own, and may come after the result.
        wait_for(&format!("the new tool of {definition}"), || {
            driver.ask_agent("open");
            tool_names(driver.model.chats().last().unwrap()).contains(&"mcp__s__get_scroll").then_some(())
        });
        let earlier = driver.model.chats().pop().unwrap();
        driver.ask_agent("open");
        driver.ask_agent("read");
        assert_has(driver.model.last_history().last().unwrap(), "scroll");
        assert_lacks(driver.model.last_history().last().unwrap(), "Error");
        assert!(extends(driver.model.chats().last().unwrap(), &earlier));
    }
}
