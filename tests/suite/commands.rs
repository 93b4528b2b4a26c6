//! `run_command` on real processes.

use serde_json::json;
use zcoder_gui::protocol::{Answer, Subject};

use crate::support::assert_has;
use crate::support::project::{Project, wait_until_dead};

#[test]
fn the_exact_command_is_asked_about_and_its_output_merged() {
    let (project, command) = (Project::new(&[("sub/f", "")]), "ls; echo 'e  r' >&2; cat; exit 3");
    let report = project.call_reviewed("run_command", json!({"command": command, "cwd": "./sub"}), |subject| {
        assert_eq!(subject, Subject::Command { command: command.into(), directory: "sub".into() });
        Answer::Once
    });
    assert_eq!(
        (report.succeeded, report.outcome.as_str(), report.text.as_str()),
        (false, "exit 3", "Exit code: 3\nf\ne  r\n")
    );
}

#[test]
fn it_returns_when_the_shell_exits_and_takes_its_children_along() {
    let project = Project::new(&[]);
    let report = project.call("run_command", json!({"command": "sleep 600 & echo $! > child"}));
    assert_eq!(report.text, "Exit code: 0\n[Its background processes were stopped when it ended.]");
    wait_until_dead(&project, "child");
}

#[test]
fn endless_output_is_bounded_and_times_out() {
    let report =
        Project::new(&[]).call("run_command", json!({"command": "echo start; yes | cat", "timeout_seconds": 2}));
    assert_eq!(report.outcome, "timed out");
    assert_has(&report.text, "Output so far:\nstart\ny\n");
    assert_has(&report.text, "bytes omitted");
    assert!(report.text.len() < 4096 + 128);
}

#[test]
fn the_model_gets_plain_text() {
    let report =
        Project::new(&[]).call("run_command", json!({"command": r"printf '10%%\r\033[32m100%%\033[0m\r\n\tdone\377'"}));
    assert_eq!(report.text, "Exit code: 0\n100%\n\tdone\u{fffd}");
}
