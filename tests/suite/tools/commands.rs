//! Commands on real processes: the model's and the user's.

use serde_json::json;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest};
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::canvas::theme::Theme;

use crate::support::assert_has;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish, wait_until_dead};

const UNTIL_GO: &str = "until test -e go; do sleep .02; done";

fn run(project: &Project, command: &str) -> String {
    project.call("run_command", json!({"command": command})).text
}

#[test]
fn the_exact_command_is_asked_about_and_its_output_merged() {
    let project = Project::new(&[("sub/f", "")]);
    let line = "ls; echo 'e  r' >&2; cat; exit 3";
    let report = project.call_reviewed("run_command", json!({"command": line, "cwd": "./sub"}), |subject| {
        assert!(
            matches!(subject, ApprovalRequest::Command { command, directory, .. } if command == line && directory == "sub")
        );
        ApprovalDecision::Once
    });
    assert_eq!(
        (report.succeeded, report.outcome.as_str(), report.text.as_str()),
        (false, "exit 3", "Exit code: 3\nf\ne  r\n")
    );
}

#[test]
fn it_returns_when_the_shell_exits_and_takes_its_children_along() {
    let project = Project::new(&[]);
    for start in ["sleep 600", "nohup sleep 600 > /dev/null 2>&1", "timeout 600 sleep 600"] {
        let text = run(&project, &format!("{start} & echo $! > child; sleep .1"));
        assert_eq!(text, "Exit code: 0\n[Jobs started with & were stopped when it ended.]");
        wait_until_dead(&project, "child");
    }
    // One that has left the session lives until its output is closed, and holds nothing up.
    assert_has(&run(&project, "setsid yes & echo $! > child; sleep .1"), "Exit code: 0\n");
    wait_until_dead(&project, "child");
}

#[test]
fn endless_output_is_bounded_and_even_a_stubborn_command_times_out() {
    for flood in
        ["yes | cat", "yes | tr -d '\\n'", "trap '' TERM HUP; cat /dev/urandom", "exec >&- 2>&-; kill -STOP $$"]
    {
        let arguments = json!({"command": format!("echo start; {flood}"), "timeout_seconds": 1});
        let report = Project::new(&[]).call("run_command", arguments);
        assert_eq!(report.outcome, "timed out");
        assert!(report.text.len() < 4096 + 128);
        assert_has(&report.text, if flood.contains("urandom") { "omitted" } else { "Output so far:\nstart\n" });
    }
}

#[test]
fn it_has_a_terminal_of_its_own_at_which_nothing_waits() {
    let project = Project::new(&[("f", "")]);
    assert_eq!(run(&project, "test -t 1 && test ! -t 0 && echo private > /dev/tty"), "Exit code: 0\nprivate\n");
    assert_eq!(run(&project, "read -p 'Password: ' word < /dev/tty"), "Exit code: 1\nPassword: ");
    project.shell("git init -q; git config user.name x; git config user.email x; for n in $(seq 30); do git commit -q --allow-empty -m $n; done");
    assert_has(&run(&project, "git -c core.pager='sleep 600' log"), "Exit code: 0\ncommit ");
    assert_eq!(run(&project, "seq 99 | less -R | more | tail -1; set -u; seq 1 | less"), "Exit code: 0\n99\n1\n");
    assert_has(&run(&project, "git add f; git commit"), "Exit code: 1");
}

#[test]
fn the_card_shows_live_output_in_colour_and_the_model_gets_plain_text() {
    let command = format!(r"printf '10%%\r\033[31mfailing\033[0m\n'; {UNTIL_GO}; printf '\tdone'");
    let mut driver = Driver::new(&[], &["--yes"], [calls("run_command", json!({"command": command})), says("Fine")]);
    driver.send("go");
    assert_has(&driver.until("● running · "), "│     failing");
    let frame = driver.frame();
    let cells = frame.panes.iter().flat_map(|pane| &pane.rows).flat_map(|row| &row.cells);
    assert_eq!(cells.filter(|cell| cell.fg == Theme::default().colour(Role::Error)).count(), "failing".len());
    driver.project.write("go", "");
    assert_has(&driver.until_idle(), "✓ exit 0 · ");
    assert_eq!(driver.model.last_history()[2], "tool: Exit code: 0\nfailing\n\tdone");
}

#[test]
fn a_typed_command_follows_the_policy_and_joins_the_history_without_a_request() {
    let project = Project::new(&[]);
    project.write_program("../own-shell", "#!/bin/sh\necho \"own $2\"");
    let model = Model::new([says("Seen")]);
    project.run(&model, &["-p", "! touch ran"]).failed_with("nobody can be asked");
    project.run(&model, &["--yes", "--deny-commands", "-p", "! touch ran"]).failed_with("commands are denied");
    assert!(!project.has("ran"));
    let own = finish(
        project.zcoder(&model.host).env("SHELL", project.outside.join("own-shell")).args(["--yes", "-p", "!hello"]),
    );
    assert_eq!(own.succeeded().stdout, "own hello\n");
    let failed = project.run(&model, &["--yes", "--continue", "-p", "! echo oops; exit 3"]);
    assert_eq!((failed.status, failed.stdout.as_str(), model.chats().len()), (1, "oops\n", 0));
    project.run(&model, &["--continue", "-p", "well?"]).succeeded();
    assert_has(&model.last_history()[0], "$ echo oops; exit 3\nExit code: 3\noops");
    assert_eq!(project.sessions(&["export", &project.newest_session()])["entries"][1]["user_initiated"], true);
}

#[test]
fn a_typed_command_waits_for_the_task_and_holds_back_what_follows_it() {
    let mut driver =
        Driver::new(&[], &["--yes"], [calls("run_command", json!({"command": UNTIL_GO})), says("Done"), says("Later")]);
    driver.send("start");
    driver.until("● running");
    driver.send("! echo mine");
    driver.send("after that");
    assert_has(&driver.until("steering: after that"), "follow-up: ! echo mine");
    driver.project.write("go", "");
    driver.until("Later");
    let history = driver.model.last_history();
    assert_eq!(history[3], "assistant: Done");
    assert!(history[4].contains("$ echo mine") && history[4].ends_with("\n\nafter that"), "{history:?}");
}
