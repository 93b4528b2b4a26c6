//! What the program depends on goes away in the middle of a turn.

use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::display::Display;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish, wait_until_dead};
use crate::support::{assert_has, wait_for};

/// No hang-up ends it.
const LINGERS: &str = "trap '' HUP; sleep 600 & echo $! > new; mv new child; wait";

fn stderr_of(process: &mut Running) -> String {
    let mut text = String::new();
    process.0.stderr.take().unwrap().read_to_string(&mut text).unwrap();
    text
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_window_that_loses_its_display_or_is_told_to_end_keeps_the_turn_and_the_draft_and_leaves_no_child() {
    for signal in [None, Some(Signal::TERM), Some(Signal::HUP)] {
        let project = Project::new(&[]);
        let model = Model::new([runs(LINGERS)]);
        let display = Display::new();
        let mut window =
            display.open(project.zcoder(&model.host).arg("--yes").stdout(Stdio::null()).stderr(Stdio::piped()));
        window.send("go");
        wait_for("the command", || project.has("child").then_some(()));
        window.types("unsent");
        let has_draft = || !project.shell("grep -rls unsent ../home").is_empty();
        wait_for("the draft", || has_draft().then_some(()));
        match signal {
            Some(signal) => window.process.signal(signal),
            None => display.server.signal(Signal::TERM),
        }
        assert_eq!(window.process.exit_status(), Some(i32::from(signal.is_none())));
        if signal.is_none() {
            let said = stderr_of(&mut window.process);
            assert!(said.contains("display was lost") || said.contains("X connection to"), "{said}");
            assert!(!said.contains("panicked"), "{said}");
        }
        wait_until_dead(&project, "child");
        assert_has(&project.sessions(&["export", &project.newest_session()]).to_string(), "sleep 600");
        assert!(has_draft());
    }
}

#[test]
fn every_tool_says_so_when_the_workspace_is_gone() {
    let batch = [
        ("list_files", json!({})),
        ("search", json!({"query": "x"})),
        ("read_file", json!({"path": "a"})),
        ("write_file", json!({"path": "d/b", "content": "x"})),
        ("git_diff", json!({})),
        ("run_command", json!({"command": "true"})),
    ];
    let project = Project::new(&[("a", "x")]);
    let model = Model::new([runs("rm -r ../shop"), calls_all(&batch), says("Gone")]);
    let run = project.run(&model, &["--yes", "-p", "go"]).succeeded();
    assert_eq!(run.stdout, "Gone\n");
    assert_has(&run.stderr, "no undo for the last call: the workspace folder");
    let history = model.last_history();
    for result in &history[history.len() - batch.len()..] {
        assert_has(result, "the workspace folder");
    }
    assert!(!project.root.exists());
}

#[test]
fn a_closed_stdout_ends_the_run_and_its_command() {
    let project = Project::new(&[]);
    let model = Model::new([runs(LINGERS)]);
    let mut command = project.zcoder(&model.host);
    let mut process =
        Running::start(command.args(["--yes", "--json", "-p", "go"]).stdout(Stdio::piped()).stderr(Stdio::piped()));
    wait_for("the command", || project.has("child").then_some(()));
    drop(process.0.stdout.take());
    assert_eq!(process.exit_status(), Some(1));
    assert_has(&stderr_of(&mut process), "cannot write the answer: Broken pipe");
    wait_until_dead(&project, "child");
}

#[test]
fn a_dozen_processes_on_a_new_home_each_save_their_session() {
    let project = Project::new(&[]);
    let model = Model::answering(|chat| if history(chat).len() == 1 { runs("echo $$ >> log") } else { says("Done") });
    std::thread::scope(|scope| {
        for number in 0..12 {
            let project = &project;
            let model = &model;
            scope.spawn(move || {
                let run = project.run(model, &["--yes", "-p", &format!("task {number}")]).succeeded();
                assert!(!run.stderr.contains("Warning"), "{}", run.stderr);
            });
        }
    });
    assert_eq!((project.sessions(&["list"]).as_array().unwrap().len(), project.read("log").lines().count()), (12, 12));
}

#[test]
fn a_full_file_system_changes_no_file_and_is_named() {
    let edit = calls("replace_text", json!({"path": "a", "old_text": "old", "new_text": "new\n".repeat(5000)}));
    let project = Project::new(&[]);
    let model = Model::new([edit, says("Full")]);
    let script = "echo old > a; cat /dev/zero > filler 2> /dev/null; \"$@\" && cat a && ls -A";
    let root = project.root.to_str().unwrap();
    let mut sandbox = project.program("bwrap");
    sandbox.args([
        "--dev-bind",
        "/",
        "/",
        "--size",
        "65536",
        "--tmpfs",
        root,
        "--chdir",
        root,
        "sh",
        "-c",
        script,
        "sh",
    ]);
    let run = finish(sandbox.args([env!("CARGO_BIN_EXE_zcoder-gui"), "--host", &model.host, "--yes", "-p", "go"]))
        .succeeded();
    assert_eq!(run.stdout, "Full\nold\na\nfiller\n");
    assert_has(&run.stderr, "No space left on device");
}

#[test]
fn a_window_whose_agent_has_gone_stops_waiting_and_says_so() {
    let mut driver = Driver::chatting([hangs_after("Half")]);
    driver.send("go");
    driver.until("Half");
    driver.app.agent_lost();
    let screen = driver.screen();
    assert_has(&screen, "The agent is not responding");
    assert!(!screen.contains(|cell| ('⠁'..='⣿').contains(&cell)), "the spinner is still there:\n{screen}");
}
