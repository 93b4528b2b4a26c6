//! `--repl`, `--json` and a request on stdin.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Finished, Project, finish, json_lines};
use crate::support::terminal::Terminal;
use crate::support::{assert_has, assert_lacks};

fn piped(project: &Project, model: &Model, flags: &[&str], input: impl AsRef<[u8]>) -> Finished {
    project.write("../input", input);
    finish(project.zcoder(&model.host).args(flags).stdin(File::open(project.outside.join("input")).unwrap()))
}

fn write() -> Step {
    calls("write_file", json!({"path": "new", "content": "x"}))
}

#[test]
fn on_a_pipe_each_line_is_a_turn_and_none_is_an_approval() {
    let project = Project::new(&[]);
    let model = Model::new([write(), says("One"), says("Two"), says("Three")]);
    let run = piped(&project, &model, &["--repl"], "\u{feff}first\r\n\r\ny\n/new\nthird\nexit\nnever").succeeded();
    assert_eq!((run.stdout.as_str(), project.has("new")), ("One\nTwo\nThree\n", false));
    assert_eq!(
        (history(&model.chats()[2])[0].as_str(), model.last_history()),
        ("user: first", vec!["user: third".to_owned()])
    );

    let run =
        piped(&project, &Model::new([fails(500, "out of memory"), says("Fine")]), &["--repl"], "/nope\nfirst\nsecond");
    assert_eq!((run.status, run.stdout.as_str()), (1, "Fine\n"));
    assert_has(&run.stderr, "Unknown command /nope");
}

#[test]
fn on_a_terminal_it_asks_streams_and_survives_ctrl_c() {
    let project = Project::new(&[]);
    let model = Model::new([
        write().after(project.root.join("gate")),
        write(),
        calls("git_diff", json!({})),
        says("All done"),
        hangs_after("Half\x1b"),
    ]);
    let mut terminal = Terminal::start(project.zcoder(&model.host).arg("--repl"));
    terminal.enter("go\ny");
    terminal.until("go\r\ny\r\n");
    project.write("gate", "");
    assert_has(&terminal.until("Allow?"), "+++ b/new");
    terminal.enter("n Not yet");
    terminal.until("Allow?");
    assert_has(&model.last_history().pop().unwrap(), "Not yet");
    terminal.enter("y");
    assert_eq!((terminal.until("> ").matches("All done").count(), project.has("new")), (1, true));

    terminal.enter("again");
    terminal.until("Half<U+001B>");
    terminal.process.signal(Signal::INT);
    assert_has(&terminal.until("> "), "Cancelled.");
    terminal.process.signal(Signal::INT);
    terminal.until("--resume");
    assert_eq!(terminal.process.exit_status(), Some(130));
}

#[test]
fn json_has_every_event_in_order_with_whole_outputs() {
    let text = "line\n".repeat(3000);
    let model = Model::new([calls("read_file", json!({"path": "big"})), thinks_then_says("Hm", "Done")]);
    let project = Project::new(&[("big", &text)]);
    let run = project.run(&model, &["--json", "-p", "go"]).succeeded();
    let (waits, events): (Vec<_>, Vec<_>) =
        json_lines(&run.stdout).into_iter().partition(|event| event["type"] == "waiting");
    assert_has(waits.last().unwrap()["for"].as_str().unwrap(), "new tokens");
    let outline = |event: &Value| {
        ["type", "state", "channel", "outcome"]
            .iter()
            .filter_map(|member| event[member].as_str())
            .take(2)
            .collect::<Vec<_>>()
            .join(":")
    };
    let expected = "turn_started user tool:pending tool:running tool:done delta:reasoning delta:text assistant:complete summary:complete turn_ended:complete";
    assert_eq!(
        (events.iter().map(outline).collect::<Vec<_>>().join(" ").as_str(), run.stderr.as_str()),
        (expected, "")
    );
    assert_eq!(json!([events[4]["subject"], events[4]["output"], events[9]["answer"]]), json!(["big", text, "Done"]));
    assert!(events.iter().all(|event| event["session"] == events[0]["session"]));
    assert_eq!(events[0]["session"], project.newest_session());

    let failed =
        piped(&project, &Model::new([fails(500, "out of memory")]), &["--repl", "--json"], "go\n/status\n/nope");
    let last: Vec<_> = json_lines(&failed.stdout).iter().rev().take(5).rev().map(outline).collect();
    assert_eq!(last, ["notice", "summary:failed", "turn_ended:failed", "response", "response"]);
    for flags in [&["--json"][..], &["--repl", "-p", "go"]] {
        assert_eq!(project.run(&model, flags).status, 2);
    }
}

#[test]
fn a_request_on_stdin_is_read_whole_or_refused() {
    let project = Project::new(&[]);
    let model = Model::new([says("Fine")]);
    piped(&project, &model, &["-p", "-"], "\u{feff}one\ntwo").succeeded();
    assert_eq!(model.last_history(), ["user: one\ntwo"]);
    piped(&project, &Model::new([says("Fine")]), &["--yes", "-p", "-"], "! Undefined.\ntouch ran").succeeded();
    assert_eq!((project.has("ran"), project.run(&model, &["-p", "/key sk-secret"]).status), (false, 2));
    for (input, cause) in [(vec![b'a', 0xff], "not UTF-8"), (vec![b'a'; 17 << 20], "longer than 16 MiB")] {
        let run = piped(&project, &model, &["-p", "-"], input);
        assert_eq!((run.status, run.stderr.contains(cause)), (2, true));
        assert_lacks(&run.stderr, "aaa");
    }

    let mut process = Running::start(project.zcoder(&model.host).args(["-p", "-"]).stdin(Stdio::piped()));
    // More than a pipe holds, so it is being read when this returns.
    process.0.stdin.as_mut().unwrap().write_all(&vec![b'a'; 2 << 20]).unwrap();
    process.signal(Signal::INT);
    assert_eq!(process.exit_status(), Some(130));
}

#[test]
fn a_signal_ends_it_even_if_nobody_reads_the_answer() {
    let project = Project::new(&[]);
    let model = Model::new([lines([content(&("word ".repeat(40_000) + "end")), done("stop", 10)])]);
    let mut process = Running::start(project.zcoder(&model.host).args(["-p", "go"]).stdout(Stdio::piped()));
    process.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    process.signal(Signal::TERM);
    assert_eq!(process.exit_status(), Some(130));
}

#[test]
fn a_terminal_is_warned_when_a_built_in_command_hides_the_users_own() {
    let project = Project::new(&[(".claude/commands/cost.md", "Estimate the cost")]);
    let model = Model::new([]);
    let mut terminal = Terminal::start(project.zcoder(&model.host).arg("--repl"));
    terminal.enter("/cost");
    terminal.until("This is the built-in /cost. Yours is /project:cost");
}
