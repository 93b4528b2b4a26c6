//! `--connect` to our own server: the window and `--prompt`, on a good link and on a bad one.

use std::process::Stdio;
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::effect::FileRequest;

use crate::support::display::Display;
use crate::support::driver::Driver;
use crate::support::http::ClosedPort;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish, json_lines};
use crate::support::proxy::Fault;
use crate::support::remote::*;
use crate::support::{assert_has, wait_for};

#[test]
fn the_window_reviews_answers_undoes_and_browses_on_the_server() {
    let question =
        json!({"questions": [{"question": "Which port?", "options": [{"label": "9090"}, {"label": "7070"}]}]});
    let edit = calls("replace_text", json!({"path": "a.txt", "old_text": "8080", "new_text": "7070"}));
    let site = Site::new(
        Project::new(&[("a.txt", "8080\n"), ("notes.md", "# Remote notes")]),
        [calls("ask_user", question), edit, says("Changed.")],
    );
    let mut window = site.window();
    let screen = window.screen();
    assert!(
        screen.contains(" REMOTE ")
            && screen.contains("qwen3-coder:latest@workshop │ shop")
            && !screen.contains("choose a model"),
        "{screen}"
    );
    window.send("Move the port");
    window.until_armed("Which port?");
    window.enter("2");
    window.enter("1");
    assert_has(&window.until_armed("Apply this edit?"), "7070");
    window.allow();
    window.until("Changed.");
    window.until_idle();
    assert_eq!(site.project.read("a.txt"), "7070\n");
    assert_has(&site.model.last_history()[2], "7070");

    window.send("/undo");
    window.until_armed("Undo 1 turn");
    window.allow();
    window.until("/redo reverses");
    window.until_idle();
    assert_eq!((site.project.read("a.txt").as_str(), window.app.draft()), ("8080\n", "Move the port"));
    window.press("Ctrl+N");
    window.until("send a request");
    window.click("  Move the port");
    window.until("/redo reverses");
    window.press("Alt+2");
    // The session has kept its draft.
    assert_eq!(window.app.draft(), "Move the port");
    window.press("Ctrl+U");
    window.types("/open notes.md");
    window.press("Enter");
    window.until("Remote notes");
    window.project.write("far.py", "x = 1\n".repeat(300_000));
    window.press("Alt+2");
    window.send("/open far.py:250000");
    window.until("line 250000 of 300000");
}

#[test]
fn deleting_a_session_takes_its_prompts_out_of_the_history_of_each_window() {
    let site = Site::new(Project::new(&[]), [says("Heard.")]);
    let mut other = site.window();
    let mut window = site.window();
    window.send("A private request");
    window.until("Heard.");
    window.until_idle();
    window.send("/delete");
    window.until("Delete");
    window.allow();
    window.until("Deleted the session");
    let forget = FileRequest::Forget(vec!["A private request".into()]);
    assert!(window.saved.contains(&forget), "{:?}", window.saved);
    wait_for("the other window", || {
        other.screen();
        other.saved.contains(&forget).then_some(())
    });
}

#[test]
fn only_the_commands_that_the_server_offers_are_shown_or_taken() {
    let site = Site::new(Project::new(&[]), []);
    let mut window = site.window();
    window.types("/m");
    assert!(!window.screen().contains("/model") && !window.screen().contains("/mcp"));
    window.types("odel other");
    window.press("Enter");
    assert_has(&window.screen(), "The server does not offer /model");
    assert_eq!(window.app.draft(), "/model other");
    window.press("Ctrl+U");
    window.send("/context 8192");
    window.until("The server does not offer that");
    window.send("/status");
    window.until("Session");

    // Nor does a client that ignores the list get past the server.
    for op in
        [r#"{"order":{"choose":"same"}}"#, r#"{"order":{"read_only":false}}"#, r#"{"order":"debug"}"#, r#"{"mark":1}"#]
    {
        assert_eq!(site.server.post("/v1/op", json!({"client": "c", "number": 1, "after": 0, "op": op})).status, 400);
    }
}

#[test]
fn text_streams_steering_is_queued_and_a_stop_is_confirmed() {
    let site = Site::new(Project::new(&[]), [hangs_after("First words"), hangs_after("Steered")]);
    let mut window = site.window();
    window.send("Go");
    window.until("First words");
    window.send("Rather this");
    window.until("steering");
    window.press("Esc");
    window.until("Steered");
    window.press("Esc");
    window.until_idle();
    window.until("confirmed the stop");
    wait_for("both requests to be dropped", || (site.model.hang_ups() == 2).then_some(()));
}

#[test]
fn a_link_that_is_cut_again_and_again_loses_and_repeats_nothing() {
    let text: String = (0..300).map(|number| format!("w{number} ")).collect();
    let site = Site::new(Project::new(&[("a", "")]), [calls("read_file", json!({"path": "a"})), says(&text)]);
    site.proxy.delay(1);
    let mut command = client(&site.project, &site.proxy.host);
    let output = std::fs::File::create(site.project.outside.join("out")).unwrap();
    let mut run = Running::start(command.args(["--json", "-p", "Go"]).stdout(output));
    wait_for("the turn", || site.project.read("../out").contains("turn_started").then_some(()));
    let mut random = fastrand::Rng::with_seed(7);
    // A cut leaves time for more and more, so that even the longest line gets through.
    for round in (1..).take_while(|_| run.0.try_wait().unwrap().is_none()) {
        site.proxy.cut();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(0..40 * round)));
    }
    let events = json_lines(&site.project.read("../out"));
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    assert_eq!(of("delta").map(|delta| delta["text"].as_str().unwrap()).collect::<String>(), text);
    assert_eq!(["user", "tool", "assistant", "turn_ended"].map(|kind| of(kind).count()), [1, 3, 1, 1]);
    assert!(run.exit_status() == Some(0) && site.proxy.count("/v1/stream") > 1 && site.proxy.count("submit") == 1);
}

#[test]
fn a_request_of_unknown_fate_is_never_sent_again_and_its_fate_is_found_out() {
    let site = Site::new(Project::new(&[]), [says("Arrived.")]);
    let mut window = site.window();
    site.proxy.inject("Reply lost", Fault::LoseReply);
    window.send("Reply lost");
    window.until("Arrived.");
    window.until_idle();
    assert_eq!(window.app.draft(), "");
    for (text, fault) in [("Request lost", Fault::LoseRequest), ("Request late", Fault::Hold)] {
        site.proxy.inject(text, fault);
        window.pause(7000);
        window.send(text);
        window.until("It did not reach the server");
        window.until_idle();
        assert_eq!((window.app.draft(), site.proxy.count(text)), (text, 1));
        window.press("Ctrl+U");
    }
    assert_has(&site.proxy.release(), "409 Conflict");
    assert_eq!((site.model.chats().len(), site.proxy.count("Reply lost")), (1, 1));
}

#[test]
fn a_lost_answer_is_asked_for_again_and_not_sent_again() {
    let site = Site::new(Project::new(&[]), [runs("touch a"), says("Refused, then.")]);
    let mut window = site.window();
    window.send("Go");
    window.until_armed("Run this command?");
    site.proxy.inject("answer", Fault::LoseRequest);
    window.allow();
    // The notice's end is cut off if the question is back before it is painted.
    window.until("The answer may not have reached");
    window.until_armed("Run this command?");
    window.refuse();
    window.until("Refused, then.");
    assert!(!site.project.has("a"));
}

#[test]
fn on_a_stalled_link_typing_goes_on_a_stop_is_unconfirmed_and_the_window_catches_up() {
    let project = Project::new(&[]);
    let gate = project.root.join("gate");
    let site = Site::new(project, [says("Finished anyway.").after(gate)]);
    let mut window = site.window();
    window.send("Go");
    wait_for("the request", || site.model.chats().pop());
    window.until("Waiting for the model");
    site.proxy.stall(true);
    window.press("Esc");
    window.types("Still typing");
    assert_has(&window.screen(), "Still typing");
    window.until("The stop is unconfirmed");
    window.until_idle();

    site.proxy.stall(false);
    site.proxy.cut();
    window.until("Esc stop");
    site.project.write("gate", "");
    window.until("Finished anyway.");
    assert_eq!((window.until_idle().matches("Finished anyway.").count(), window.app.draft()), (1, "Still typing"));
}

#[test]
fn a_silent_link_is_noticed_and_one_that_stays_silent_ends_the_run() {
    let site = Site::new(Project::new(&[]), [hangs_after("Wait")]);
    let mut command = client(&site.project, &site.proxy.host);
    let run = command
        .env("ZCODER_REMOTE_REQUEST_TIMEOUT", "2")
        .args(["--json", "-p", "Go"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("the request", || site.model.chats().pop());
    site.proxy.stall(true);
    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(1) && said.contains("has not answered in time") && said.contains("not known"),
        "{said}"
    );
}

#[test]
fn after_a_restart_of_the_server_the_window_shows_the_turn_as_interrupted() {
    let Site { project, model, server, proxy } = Site::new(Project::new(&[]), [runs("touch a"), says("Back.")]);
    let mut window = Driver::connect(project.clone(), model.clone(), &proxy.host);
    window.until("● Ready");
    window.send("Go");
    window.until("Run this command?");
    let nowhere = ClosedPort::new();
    proxy.lead_to(&nowhere.host());
    server.kill();
    window.until("Reconnecting. ");
    window.pause(7000);
    assert_has(&window.screen(), "◌ Reconnecting");
    window.allow();

    let server = Server::new(&project, &model, &[]);
    proxy.lead_to(&server.host);
    window.until("interrupted");
    window.until_idle();
    window.send("Again");
    window.until("Back.");
    assert!(!project.has("a"));
}

#[test]
fn a_window_waits_for_its_server_with_the_draft_kept_and_escape_gives_up() {
    let project = Arc::new(Project::new(&[]));
    let port = ClosedPort::new();
    let mut window = Driver::connect(project, Model::new([]).into(), &port.host());
    assert_has(&window.until("Cannot reach"), "Connecting");
    window.send("Too early");
    assert_eq!((window.screen().contains("Still connecting"), window.app.draft()), (true, "Too early"));
    window.press("Esc");
    assert!(window.has_quit);
}

#[test]
fn a_prompt_prints_the_answer_refuses_what_needs_asking_resumes_and_stops_with_a_signal() {
    let site =
        Site::new(Project::new(&[]), [runs("touch a"), says("Could not."), says("Same session."), hangs_after("Wait")]);
    let command = |arguments: &[&str]| {
        let mut command = client(&site.project, &site.server.host);
        command.args(arguments);
        command
    };
    let first = finish(&mut command(&["-p", "Go"])).succeeded();
    assert!(
        first.stdout == "Could not.\n" && first.stderr.contains("nobody can be asked") && !site.project.has("a"),
        "{}",
        first.stderr
    );
    let session = site.project.newest_session();
    assert_eq!(finish(&mut command(&["--resume", &session, "-p", "More"])).succeeded().stdout, "Same session.\n");
    assert_eq!(site.model.last_history()[0], "user: Go");
    finish(&mut command(&["--resume", "1_1", "-p", "More"])).failed_with("no such session");
    finish(&mut command(&["-p", "/model other"])).failed_with("does not offer");
    site.project.run(&site.model, &["token", "../other"]).succeeded();
    finish(&mut command(&["--token-file", "../other", "-p", "Hi"])).failed_with("refused the token");
    finish(client(&site.project, &site.model.host).args(["-p", "Hi"])).failed_with("has refused");

    let mut run = Running::start(command(&["-p", "Wait"]).stderr(Stdio::null()));
    wait_for("the request", || (site.model.chats().len() == 4).then_some(()));
    run.signal(Signal::INT);
    assert_eq!(run.exit_status(), Some(130));
    wait_for("the request to be dropped", || (site.model.hang_ups() == 1).then_some(()));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_real_window_has_the_remote_colours_and_prints_how_to_resume() {
    let site = Site::new(Project::new(&[]), [says("Hello.")]);
    let display = Display::new();
    let output = std::fs::File::create(site.project.outside.join("out")).unwrap();
    let mut window = display.open(client(&site.project, &site.server.host).stdout(output));
    window.until_titled("shop");
    window.send("Greet me");
    window.until_titled("Greet me | shop");
    let picture = window.until_shows(Role::Success);
    assert!(
        [0x2b2636, 0xb6a4cc, 0x97b995].iter().all(|colour| picture.pixels.contains(colour))
            && !picture.pixels.contains(&0x18212b)
    );
    let transcript = format!("/v1/session?id={}&", site.project.newest_session());
    wait_for("the answer", || (site.server.list(&transcript).len() == 2).then_some(()));
    window.process.signal(Signal::TERM);
    assert_eq!(window.process.exit_status(), Some(0));
    assert_has(
        &site.project.read("../out"),
        &format!("--resume {} --connect {} --token-file", site.project.newest_session(), site.server.host),
    );
}

#[test]
fn a_prompt_that_was_meant_for_a_new_session_comes_back_if_there_is_none() {
    let site = Site::new(Project::new(&[]), []);
    let mut window = site.window();
    site.proxy.inject("new_session", Fault::LoseRequest);
    // The request that finds out what has become of it.
    site.proxy.inject(r#""op":"""#, Fault::Wait);
    window.press("Ctrl+N");
    site.proxy.resume(|| window.send("Fresh topic"));
    window.until("could not be changed first");
    assert_eq!((window.app.draft(), site.proxy.count("Fresh topic")), ("Fresh topic", 0));
}

#[test]
fn a_run_ends_if_only_the_stream_gets_through_or_its_session_is_open_elsewhere() {
    let site = Site::new(Project::new(&[]), [says("One.")]);
    (0..100).for_each(|_| site.proxy.inject("/v1/op", Fault::LoseRequest));
    finish(client(&site.project, &site.proxy.host).env("ZCODER_REMOTE_REQUEST_TIMEOUT", "1").args(["-p", "Go"]))
        .failed_with("not sent again");

    let mut local = Driver::open(site.project.clone(), site.model.clone(), &[], None);
    local.ask("Mine");
    finish(client(&site.project, &site.server.host).args(["--continue", "-p", "Go"])).failed_with("In use");
}
