//! The binary without a display.

use std::process::Stdio;
use zcoder_gui::protocol::Permission;

use rustix::process::Signal;
use serde_json::json;

use crate::support::http::ClosedPort;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish, wait_until_dead};
use crate::support::{assert_has, wait_for};

fn edit_then_run() -> Model {
    let edit = json!({"path": "a.txt", "old_text": "old", "new_text": "new"});
    Model::new([
        calls("replace_text", edit),
        calls("run_command", json!({"command": "touch ran"})),
        says("All **done** 日本."),
    ])
}

#[test]
fn stdout_holds_the_answer_alone() {
    let project = Project::new(&[("a.txt", "old\n")]);
    let model = edit_then_run();
    let run = finish(project.zcoder(&model.host).args(["--yes", "--prompt", "go"]));
    assert_eq!((run.status, run.stdout.as_str()), (0, "All **done** 日本.\n"));
    assert_eq!(
        run.stderr,
        "▸ replace_text a.txt\n  ✓ 1 file changed, +1 -1\n▸ run_command touch ran\n  ✓ exit 0\n\
         Changed a.txt, ran · ran 1 command · not checked\n"
    );
    assert_eq!(project.read("a.txt"), "new\n");
    assert!(model.warm_ups().is_empty());
}

#[test]
fn flags_decide_what_happens_with_nobody_to_ask() {
    for (flags, edited, ran, hint) in [
        (&[][..], false, false, "--edits allow or --yes would allow it"),
        (&["--edits", "allow"], true, false, "A command was refused because nobody can be asked. --yes"),
        (&["--deny-commands", "--yes"], true, false, "no tool \"run_command\""),
        (&["--edits", "deny", "--yes"], false, true, "no tool \"replace_text\""),
    ] {
        let project = Project::new(&[("a.txt", "old\n")]);
        let model = edit_then_run();
        let run = finish(project.zcoder(&model.host).args(flags).args(["-p", "go"]));
        assert_eq!((run.status, project.read("a.txt") == "new\n", project.has("ran")), (0, edited, ran), "{flags:?}");
        assert_has(&run.stderr, hint);
        assert!(model.last_history().iter().any(|message| message.starts_with("tool: Error: ")));
    }
}

#[test]
fn failures_name_their_cause_and_remedy() {
    let project = Project::new(&[("file", "")]);
    let model = Model::new([]);
    let closed = ClosedPort::new();
    let closed_host = closed.host();
    for (flags, status, cause, remedy) in [
        (&["-p", "hi", "--host", &closed_host][..], 1, "Cannot reach Ollama at 127.0.0.1", "ollama serve"),
        (&["-p", "hi", "--model", "nope"], 1, "Model nope is not installed", "ollama pull nope"),
        (&["-p", "hi", "-w", "missing"], 2, "\"missing\" does not exist", "--workspace DIR"),
        (&["-p", "hi", "-w", "file"], 2, "is not a folder", "--workspace DIR"),
        (&["--worksapce", "."], 2, "unexpected argument '--worksapce'", "'--workspace'"),
        (&["--context-window", "100"], 2, "--context-window: invalid value \"100\"", "from 4096"),
        (&["--edits", "maybe"], 2, "--edits: invalid value", "ask, allow or deny"),
        (&["-p", " "], 2, "--prompt is empty", "Give it the request"),
        (&[], 1, "no display", "--prompt"),
    ] {
        let run = finish(project.zcoder(&model.host).args(flags));
        assert_eq!((run.status, run.stdout.as_str()), (status, ""), "{flags:?}");
        assert_has(&run.stderr, cause);
        assert_has(&run.stderr, remedy);
    }
}

#[test]
fn a_blocked_finish_prints_its_response_and_fails() {
    let model = Model::new([calls("finish", json!({"status": "blocked", "response": "I need a key."}))]);
    let run = finish(Project::new(&[]).zcoder(&model.host).args(["-p", "go"]));
    assert_eq!((run.status, run.stdout.as_str()), (1, "I need a key.\n"));
}

#[test]
fn a_model_cannot_steer_the_terminal_through_stderr() {
    let model = Model::new([calls("read_file", json!({"path": "\x1b]0;title\x07"})), says("ok")]);
    let run = finish(Project::new(&[]).zcoder(&model.host).args(["-p", "go"]));
    assert_has(&run.stderr, "<U+001B>]0;title<U+0007>");
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn a_signal_cancels_with_130_and_leaves_no_child() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let project = Project::new(&[]);
        let model =
            Model::new([calls("run_command", json!({"command": "sleep 600 & echo $! > new; mv new child; wait"}))]);
        let mut process = Running::start(project.zcoder(&model.host).args(["--yes", "-p", "go"]).stderr(Stdio::null()));
        wait_for("the command", || project.has("child").then_some(()));
        process.signal(signal);
        assert_eq!(process.exit_status(), Some(130));
        wait_until_dead(&project, "child");
    }
}

#[test]
fn a_silent_server_times_out_once_and_is_not_asked_again() {
    let model = Model::new([hangs_after("Half")]);
    let run = finish(Project::new(&[]).zcoder(&model.host).env("ZCODER_HTTP_READ_TIMEOUT", "4").args(["-p", "go"]));
    assert_eq!((run.status, run.stdout.as_str(), model.chats().len()), (1, "", 1));
    assert_has(&run.stderr, "ZCODER_HTTP_READ_TIMEOUT");
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let project = Project::new(&[]);
    let model = Model::new(vec![says("ok"); 4]);
    project.write(
        "../home/config.toml",
        "\u{feff}# As Notepad saves it\r\ncontext_window = 5_000\r\nthink = false\r\ntemperature = 0.2\r\n",
    );
    for (variable, flags) in [("", &[][..]), ("6000", &[]), ("6000", &["--context-window", "7000"])] {
        assert_eq!(
            finish(project.zcoder(&model.host).env("ZCODER_CONTEXT_WINDOW", variable).args(flags).args(["-p", "go"]))
                .status,
            0
        );
    }
    let windows: Vec<_> = model.chats().iter().map(|chat| chat["options"]["num_ctx"].clone()).collect();
    assert_eq!(windows, [5000, 6000, 7000]);
    assert_eq!(json!([model.chats()[0]["think"], model.chats()[0]["options"]["temperature"]]), json!([false, 0.2]));

    project.write("../home/config.toml", "edit_policy = \"deny\"");
    assert_eq!(project.settings(&model.host, &["--yes"]).edits, Permission::Allow);
    project.write("../home/config.toml", "\n\nmodle = \"x\"\n");
    assert_has(
        &finish(project.zcoder(&model.host).args(["-p", "go"])).stderr,
        "config.toml:3: unknown key \"modle\"; the nearest is \"model\"",
    );
}

#[test]
fn the_status_promises_no_reply_as_long_as_the_window() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let status = |window| project.run(&model, &["--context-window", window, "-p", "/status"]).succeeded().stdout;
    assert_has(&status("8192"), "what is left of the context");
    assert_has(&status("32768"), "8192 tokens");
}

#[test]
fn a_commit_outside_any_session_is_not_continued_but_can_be_undone() {
    let project = Project::new(&[("a", "one\n")]);
    project.shell(
        "git init -q; git config user.name A; git config user.email a@example.com; git add a; git commit -qm start",
    );
    let model = Model::new([writes("b"), says("Written"), says("Again")]);
    let run = |flags: &[&str]| project.run(&model, &[&["--yes"], flags].concat()).succeeded();
    run(&["-p", "The real work"]);
    run(&["-p", "/stage b"]);
    run(&["-p", "/commit Add b"]);
    for (command, commits) in [("/undo", "1\n"), ("/redo", "2\n")] {
        run(&["--continue", "-p", command]);
        assert_eq!((project.shell("git rev-list --count HEAD").as_str(), project.has("b")), (commits, true));
    }
    run(&["--continue", "-p", "Go on"]);
    assert_has(&model.last_history()[0], "The real work");
}

#[test]
fn an_unknown_command_goes_to_the_model_with_a_warning() {
    let project = Project::new(&[(".claude/commands/greet.md", "Say hello")]);
    let model = Model::answering(|_| says("Fine"));
    for (prompt, warns) in [
        ("/nope", true),
        ("/theme dark", true),
        (" /nope", false),
        ("/etc/hosts what is this", false),
        ("/greet", false),
    ] {
        let run = project.run(&model, &["-p", prompt]).succeeded();
        assert_eq!((run.stdout.as_str(), run.stderr.contains("goes to the model")), ("Fine\n", warns), "{prompt}");
    }
}
