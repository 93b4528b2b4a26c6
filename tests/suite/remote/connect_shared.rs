//! Several clients with one selected session between them, of which none may take another's session, turn or approval for its own.

use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::proxy::{Fault, Proxy};
use crate::support::remote::*;
use crate::support::{assert_has, assert_lacks, wait_for};

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Its exit status, its answer and its last line on stderr.
fn outcome(run: Child) -> (i32, String, String) {
    let output = run.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr.lines().last().unwrap_or_default().to_owned())
}

#[test]
fn two_windows_share_the_turn_and_its_approval_but_not_each_others_answers() {
    let site = Site::shared(Project::new(&[]), [runs("touch a"), says("Touched.")]);
    let mut first = site.window();
    first.send("Go");
    first.until("Run this command?");
    let mut second = Driver::connect(site.project.clone(), site.model.clone(), &site.server.host);
    assert_has(&second.until_armed("Run this command?"), "touch a");
    finish(client(&site.project, &site.server.host).args(["--continue", "-p", "Me too"])).failed_with("busy");
    second.allow();
    assert_lacks(&first.until("Touched."), "Run this command?");
    second.until("Touched.");
    second.send("/copy");
    second.until_copied("Touched.");
    first.send("/plan");
    first.until("There is no plan");
    assert!(first.clipboard.is_empty() && site.project.has("a"));
}

#[test]
fn a_prompt_goes_to_its_own_session_and_gets_its_own_answer_whatever_runs_before_it() {
    let site = Site::shared(Project::new(&[]), [says("First."), says("For the other."), says("For me.")]);
    let other = |prompt| finish(client(&site.project, &site.server.host).args(["-p", prompt])).succeeded();
    other("Old topic");
    site.proxy.inject("Mine", Fault::Wait);
    let run = start(client(&site.project, &site.proxy.host).args(["--continue", "-p", "Mine"]));
    site.proxy.resume(|| _ = other("Another topic"));
    assert_eq!(outcome(run), (0, "For me.\n".into(), "No files changed".into()));
    assert_eq!(site.model.last_history(), ["user: Old topic", "assistant: First.", "user: Mine"]);
}

#[test]
fn a_run_neither_answers_nor_stops_a_turn_that_is_not_its_own() {
    let site =
        Site::shared(Project::new(&[]), [runs("touch a"), says("Touched."), hangs_after("Mine"), hangs_after("Other")]);
    site.proxy.inject("Too late", Fault::Wait);
    let run = start(client(&site.project, &site.proxy.host).args(["-p", "Too late"]));
    site.proxy.resume(|| _ = (site.server.begin("Go"), site.server.until("approval_required", 0)));
    assert_eq!(
        outcome(run),
        (1, String::new(), "Error: The server has refused: the server is busy with a turn".into())
    );
    site.server.ok(
        "/v1/approval",
        json!({"id": site.server.until("approval_required", 0).pop().unwrap()["id"], "decision": "y"}),
    );
    site.server.until("complete", 0);

    site.proxy.inject("cancel", Fault::Hold);
    let mut run = Running::start(client(&site.project, &site.proxy.host).args(["-p", "Wait"]).stderr(Stdio::null()));
    wait_for("the request", || (site.model.chats().len() == 3).then_some(()));
    run.signal(Signal::INT);
    assert_eq!(run.exit_status(), Some(130));
    site.server.post("/v1/cancel", json!({}));
    site.server.begin("Another");
    site.proxy.release();
    site.server.ok("/v1/cancel", json!({}));
}

#[test]
fn a_window_whose_session_another_client_changes_hands_the_next_prompt_back_once() {
    let site = Site::shared(Project::new(&[]), [says("For the other."), says("For me.")]);
    let mut window = site.window();
    window.types("Half typed");
    finish(client(&site.project, &site.server.host).args(["-p", "Another topic"])).succeeded();
    window.until("For the other.");
    window.until_idle();
    window.press("Enter");
    window.until("Have a look first");
    window.until_idle();
    assert_eq!((window.app.draft(), site.model.chats().len()), ("Half typed", 1));
    window.press("Enter");
    window.until("For me.");
}

#[test]
fn a_window_on_the_shared_lane_cannot_leave_its_work_and_stops_it_by_quitting() {
    let site = Site::shared(Project::new(&[]), [hangs_after("First words")]);
    let mut window = site.window();
    window.send("Go");
    window.until("First words");
    window.press("Ctrl+N");
    assert_eq!(site.server.post("/v1/session/new", json!({})).status, 409);
    assert_eq!((window.screen().contains("First words"), site.proxy.count("new_session")), (true, 0));
    quit(&mut window);
    wait_for("the request to be dropped", || (site.model.hang_ups() == 1).then_some(()));
    assert_eq!(site.proxy.count("lane"), 0);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn on_a_plain_server_a_run_keeps_to_its_own_session_and_turn() {
    let said = |text| said("assistant", text);
    let approval = json!({"event": "approval_required", "command": "make"});
    let project = Project::new(&[]);
    let peer =
        Peer::new(&project, json!({"turns": [[said("One")], [said("Two"), said("Three")], [said("Other"), approval]]}));
    let proxy = Proxy::new(&peer.host);
    let other = |prompt| finish(client(&project, &peer.host).args(["-p", prompt])).succeeded().stdout;

    proxy.inject("/v1/model/ensure", Fault::Wait);
    let run = start(client(&project, &proxy.host).args(["--json", "-p", "Mine"]));
    proxy.resume(|| _ = other("/session"));
    let (status, events, _) = outcome(run);
    assert!(status == 0 && events.contains(peer.received("/v1/session/select")[0]["id"].as_str().unwrap()));

    // Its turn ends, and another runs, while one poll is on its way.
    proxy.inject("events?after=1 ", Fault::Wait);
    let run = start(client(&project, &proxy.host).args(["-p", "Mine"]));
    proxy.resume(|| {
        other("Theirs");
        // The client checks whose turn it follows only after a gap of 400 ms. Any longer wait does as well.
        std::thread::sleep(std::time::Duration::from_millis(500));
    });
    let (status, answer, complaint) = outcome(run);
    assert_eq!((status, answer.as_str()), (1, ""));
    assert_has(&complaint, "not known");
}
