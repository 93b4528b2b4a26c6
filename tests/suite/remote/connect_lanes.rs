//! Clients that have a lane each, and so work in several sessions of one server at once.

use std::process::Stdio;
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;

use crate::support::driver::{Driver, until_marked};
use crate::support::http::ClosedPort;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::proxy::Proxy;
use crate::support::remote::*;
use crate::support::{assert_has, assert_lacks, wait_for};

/// A site whose model takes several requests at once.
fn site(project: Project, script: impl IntoIterator<Item = Step>, variables: &[(&str, &str)]) -> Site {
    let model = Model::new(script);
    let mut command = server_command(&project, &model);
    command.env("ZCODER_VERIFY", "false").env("ZCODER_SLOTS", "4").envs(variables.iter().copied());
    let server = Server::start(&mut command);
    Site { proxy: Proxy::new(&server.host), project: project.into(), model: Arc::new(model), server }
}

fn until_asked(site: &Site, count: usize) {
    wait_for("the request", || (site.model.chats().len() == count).then_some(()));
}

fn start_new_session(window: &mut Driver) -> String {
    window.press("Ctrl+N");
    window.until("send a request")
}

#[test]
fn a_window_a_run_and_a_client_of_protocol_1_work_at_once_and_each_gets_its_own_answer() {
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let script = [says("For the window.").after(gate.clone()), says("For zsh.").after(gate), says("For the run.")];
    let site = site(project, script, &[]);
    let mut window = site.window();
    window.send("First");
    until_asked(&site, 1);
    let working = site.project.newest_session();
    assert_eq!(site.server.post("/v1/session/select", json!({"id": working})).status, 409);
    site.server.begin("Second");
    until_asked(&site, 2);
    assert_eq!(site.server.post("/v1/session/new", json!({})).status, 409);

    let run = || client(&site.project, &site.server.host);
    assert_eq!(finish(run().args(["-p", "Third"])).succeeded().stdout, "For the run.\n");
    finish(run().args(["--resume", &working, "-p", "Me too"])).failed_with("busy");
    site.project.write("gate", "");
    assert_lacks(&window.until("For the window."), "For zsh.");
    let events = json!(site.server.until("complete", 0)).to_string();
    assert!(events.contains("For zsh.") && !events.contains("For the"), "{events}");
    assert!(site.model.chats().iter().all(|chat| history(chat).len() == 1));
}

#[test]
fn a_window_leaves_its_work_sees_marks_and_answers_each_approval_in_its_own_session() {
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let script = [runs("touch a"), runs("touch b"), says("Made b.").after(gate), says("Left a.")];
    let site = site(project, script, &[]);
    let mut window = site.window();
    window.send("Alpha");
    window.until_armed("touch a");
    assert_lacks(&start_new_session(&mut window), "Run this command?");
    until_marked(&mut window, "Alpha", "needs you");
    window.send("Beta");
    window.until("touch b");
    window.until_armed("Run this command?");
    window.allow();
    until_asked(&site, 3);
    assert!(site.project.has("b") && !site.project.has("a"));

    window.press("Ctrl+Tab");
    window.until("touch a");
    window.until_armed("Run this command?");
    until_marked(&mut window, "Beta", "working");
    window.refuse();
    window.until("Left a.");
    site.project.write("gate", "");
    assert_lacks(&until_marked(&mut window, "Beta", "done"), "Made b.");
    window.press("Ctrl+Tab");
    window.until("Made b.");
    assert!(!site.project.has("a"));
}

#[test]
fn a_second_window_joins_a_turn_and_its_question_and_leaves_it_running() {
    let question = json!({"questions": [{"question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]}]});
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let script = [says("Hello."), calls("ask_user", question), says("Painted.").after(gate)];
    let site = site(project, script, &[]);
    let mut first = site.window();
    first.ask("Hi");
    // The shared lane now watches the session too, and must leave the question to the windows.
    site.server.ok("/v1/session/select", json!({"id": site.project.newest_session()}));
    first.send("Paint");
    first.until("Which?");
    let mut second = Driver::connect(site.project.clone(), site.model.clone(), &site.proxy.host);
    until_marked(&mut second, "Hi", "needs you");
    second.press("Ctrl+Tab");
    second.until_armed("Which?");
    second.enter("2");
    second.enter("1");
    until_asked(&site, 3);
    assert_has(&site.model.last_history().concat(), "Blue");
    quit(&mut second);
    wait_for("the farewell", || (site.proxy.count("/v1/lane/close") == 1).then_some(()));
    site.project.write("gate", "");
    first.until("Painted.");
}

#[test]
fn an_approval_that_nobody_can_see_times_out() {
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let site =
        site(project, [runs("touch a").after(gate), says("Gave up.")], &[("ZCODER_REMOTE_APPROVAL_TIMEOUT", "1")]);
    let mut window = site.window();
    window.send("Alpha");
    until_asked(&site, 1);
    start_new_session(&mut window);
    site.project.write("gate", "");
    until_marked(&mut window, "Alpha", "done");
    assert!(!site.project.has("a") && site.model.chats().len() == 2);
}

#[test]
fn a_window_that_quits_stops_its_own_work_in_every_session_and_no_other() {
    let site = site(Project::new(&[]), [hangs_after("One"), hangs_after("Two"), hangs_after("Three")], &[]);
    let mut window = site.window();
    window.send("Alpha");
    window.until("One");
    start_new_session(&mut window);
    window.send("Beta");
    window.until("Two");
    site.server.begin("Theirs");
    until_asked(&site, 3);
    quit(&mut window);
    wait_for("both requests to be dropped", || (site.model.hang_ups() == 2).then_some(()));
    site.server.ok("/v1/cancel", json!({}));
}

#[test]
fn a_run_that_is_killed_leaves_its_work_running_and_one_that_ends_frees_its_session() {
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let site = site(project, [says("One."), says("Two."), writes("a").after(gate)], &[]);
    finish(client(&site.project, &site.server.host).args(["-p", "Remote"])).succeeded();
    let continue_locally = || site.project.run(&site.model, &["--continue", "-p", "Local"]);
    wait_for("the lock", || (continue_locally().stdout == "Two.\n").then_some(()));

    let mut run = Running::start(client(&site.project, &site.server.host).args(["-p", "Go"]).stderr(Stdio::null()));
    until_asked(&site, 3);
    run.signal(Signal::KILL);
    run.exit_status();
    site.project.write("gate", "");
    let mut window = Driver::connect(site.project.clone(), site.model.clone(), &site.server.host);
    until_marked(&mut window, "Go", "needs you");
}

#[test]
fn after_a_restart_each_window_is_back_in_its_session_and_still_sees_marks() {
    let script = [says("One."), says("Two."), runs("touch a")];
    let Site { project, model, server, proxy } = site(Project::new(&[]), script, &[]);
    let [mut used, mut empty] = [(); 2].map(|()| Driver::connect(project.clone(), model.clone(), &proxy.host));
    empty.until("● Ready");
    used.until("● Ready");
    used.ask("Alpha");
    let nowhere = ClosedPort::new();
    proxy.lead_to(&nowhere.host());
    server.kill();
    for window in [&mut used, &mut empty] {
        window.until("Reconnecting");
    }
    empty.types("Beta");
    let server = Server::new(&project, &model, &[]);
    proxy.lead_to(&server.host);
    for window in [&mut used, &mut empty] {
        window.until("Connected again");
    }
    used.send("Again");
    used.until("Two.");
    assert_eq!(model.last_history(), ["user: Alpha", "assistant: One.", "user: Again"]);
    empty.press("Enter");
    empty.until("Run this command?");
    until_marked(&mut used, "Beta", "needs you");
}

#[test]
fn lanes_are_bounded_and_a_request_on_one_that_is_closed_is_refused() {
    let site = site(Project::new(&[]), [], &[]);
    let open = |body| site.server.post("/v1/lane/open", body).status;
    assert_eq!(open(json!({"client": "plain"})), 400);
    assert_eq!(open(json!({"client": "lane_a", "session": "../x"})), 400);
    assert_eq!(open(json!({"client": "lane_a", "session": "1_1"})), 404);
    let session_of = |number: u32| site.server.ok("/v1/lane/open", json!({"client": format!("lane_{number}")}));
    let sessions: Vec<_> = (0..17).map(session_of).collect();
    assert_eq!(session_of(1), sessions[1]);
    assert_ne!(session_of(0), sessions[0]);

    site.server.ok("/v1/lane/close", json!({"client": "lane_0"}));
    let refused = site.server.post("/v1/op", json!({"client": "lane_0", "number": 1, "after": 1, "op": "\"sync\""}));
    assert_eq!(refused.status, 409);
}
